"""What the three formats have in common."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, ClassVar

from zenbat import JsonObject
from zenbat.requests import Format
from zenbat_app.http.errors import ApiError
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.order import Order
from zenbat_meter.pricing import Usage

# No request has this many tokens, and the ledger's columns must not overflow.
_ABSURD = 10**10


class Reading(ABC):
    """What one reply has shown so far. The output is kept only until the request is settled."""

    format: ClassVar[Format]

    def __init__(self, order: Order) -> None:
        self.order = order
        # The upstream's figures for the whole reply, and those for the input that it gave at the start.
        self.usage: Usage | None = None
        self.early_usage: Usage | None = None
        # The model has stopped; the stream's last event has come.
        self.stopped = self.ended = False
        self.pieces = 0
        self._output: defaultdict[Hashable, list[str]] = defaultdict(list)

    @property
    def has_output(self) -> bool:
        return self.pieces > 0

    def output_texts(self) -> list[str]:
        """Pieces are joined first, since a token may span two."""
        return ["".join(pieces) for pieces in self._output.values()]

    def note(self, place: Hashable, text: Any) -> None:
        if text and isinstance(text, str):
            self._output[place].append(text)
            self.pieces += 1

    @abstractmethod
    def read_reply(self, reply: JsonObject) -> None: ...

    @abstractmethod
    def read_event(self, event: Event, value: JsonObject) -> bytes:
        """What to pass on now. The events that close a stream are held for `ending`."""

    @abstractmethod
    def ending(self, usage: Usage | None) -> bytes:
        """The last events of a stream that was complete, with the usage that was charged."""

    @abstractmethod
    def put_usage(self, holder: JsonObject, usage: Usage | None) -> bool:
        """Make `holder["usage"]` say this. Gives whether it had to change."""

    @staticmethod
    def error_body(error: ApiError) -> JsonObject:
        return {"error": dict(error.detail)}

    def error_event(self, error: ApiError) -> bytes:
        return write_event(self.error_body(error))


def usage_of(input: Any, cached: Any, output: Any) -> Usage | None:
    """None unless these are figures. No prompt is empty: engines write 0 where they have not counted."""
    figures = (input, cached or 0, output)
    if any(type(figure) is not int or not 0 <= figure < _ABSURD for figure in figures) or not input:
        return None
    return Usage(input, min(cached or 0, input), output)


def as_object(value: Any) -> JsonObject:
    return value if isinstance(value, dict) else {}


def objects(value: Any) -> list[JsonObject]:
    return [item for item in value if isinstance(item, dict)] if isinstance(value, list) else []


class OpenAIReading(Reading):
    """Chat Completions and Responses give the same figures under other names."""

    input_field: ClassVar[str]
    output_field: ClassVar[str]

    def find_usage(self, holder: JsonObject) -> Usage | None:
        given = as_object(holder.get("usage"))
        cached = as_object(given.get(f"{self.input_field}_details")).get("cached_tokens")
        return usage_of(given.get(self.input_field), cached, given.get(self.output_field))

    def put_usage(self, holder: JsonObject, usage: Usage | None) -> bool:
        if usage is None or usage == self.find_usage(holder):
            return False
        holder["usage"] = {
            self.input_field: usage.input,
            f"{self.input_field}_details": {"cached_tokens": usage.cached},
            self.output_field: usage.output,
            "total_tokens": usage.input + usage.output,
        }
        return True
