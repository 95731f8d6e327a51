"""What the three formats have in common."""

import json
from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Hashable
from typing import Any, ClassVar

from zenbat import JsonObject
from zenbat_app import ApiError
from zenbat_meter.gateway.events import Event, write_event
from zenbat_meter.gateway.request import ModelRequest
from zenbat_meter.gateway.upstream import UnreadableReply
from zenbat_meter.pricing import Usage

# No request has this many tokens, and the ledger's columns must not overflow.
_ABSURD = 10**10


class UsageReader(ABC):
    """What one reply has shown so far. The output is kept only until the request is settled."""

    def __init__(self, request: ModelRequest) -> None:
        self.request = request
        # The upstream's latest figures, and how many pieces of output had come by then.
        self.reported: Usage | None = None
        self._reported_at = self.pieces = 0
        # The last event closed a part of the output; the model has stopped; the stream's last event has come.
        self.part_closed = self.stopped = self.ended = False
        # A plain reply, and the upstream's own last event where it ended its stream with a failure.
        self.reply: JsonObject = {}
        self.failure = b""
        self._output: defaultdict[Hashable, list[str]] = defaultdict(list)

    @property
    def has_output(self) -> bool:
        return self.pieces > 0

    @property
    def is_fully_reported(self) -> bool:
        """Whether the upstream's figures cover all the output so far. With several choices they may cover one."""
        if self.reported is None or self.request.choices > 1 or self._reported_at < self.pieces:
            return False
        return self.reported.output > 0 or not self.has_output

    @property
    def must_be_finished(self) -> bool:
        """Whether a hang-up now is billed by what comes later. A part that has just closed may have been the last."""
        request = self.request
        lacks_figures = request.hides_tokens or (request.input_tokens is None and not self.is_fully_reported)
        return self.stopped or self.part_closed or (lacks_figures and not request.calls)

    @property
    def report_may_follow(self) -> bool:
        """An engine sends its headers at once, and its first figures when it has read the prompt."""
        return not (self.reported or self.has_output)

    def report(self, usage: Usage | None) -> None:
        if usage is None:
            return
        if self.reported and self.reported.input == usage.input and not usage.cached:
            # vLLM names the cached part in its first running total only.
            usage = usage._replace(cached=self.reported.cached)
        self.reported, self._reported_at = usage, self.pieces

    def read_plain(self, raw: bytes) -> None:
        self.reply = _parse(raw)
        self.read_reply(self.reply)
        if not self.has_output and self.reply.get("error"):
            raise self.request.upstream.own_error(502, self.reply)

    def read(self, event: Event) -> bytes:
        """What to pass on now. The events that close a stream are held for `ending`."""
        if event.data is None:
            return event.raw if event.raw.startswith(b":") else b""
        if event.data.strip() == b"[DONE]":
            # A chat stream may lack a finish reason, but one with nothing at all has failed in a way we did not read.
            answered = self.has_output or (self.reported and self.reported.output)
            if not (self.stopped or (answered and self.request.format == "chat")):
                raise UnreadableReply
            self.ended = True
            return b""
        value = _parse(event.data)
        if value.get("error") or value.get("type") == "error":
            raise self.request.upstream.own_error(502, value)
        return self.read_event(event, value)

    def output_texts(self) -> list[str]:
        """Pieces are joined first, since a token may span two."""
        return ["".join(pieces) for pieces in self._output.values()]

    def note(self, place: Hashable, text: Any) -> None:
        if text and isinstance(text, str):
            self._output[place].append(text)
            self.pieces += 1
            self.part_closed = False

    @abstractmethod
    def read_reply(self, reply: JsonObject) -> None: ...

    @abstractmethod
    def read_event(self, event: Event, value: JsonObject) -> bytes: ...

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


def _parse(text: bytes) -> JsonObject:
    try:
        value = json.loads(text.decode(errors="replace"))
    except ValueError, RecursionError:
        raise UnreadableReply from None
    if not isinstance(value, dict):
        raise UnreadableReply
    return value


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


class OpenAIReader(UsageReader):
    """Chat Completions and Responses give the same figures under other names."""

    input_field: ClassVar[str]
    output_field: ClassVar[str]

    def find_usage(self, holder: JsonObject) -> Usage | None:
        """`cache_write_tokens` are a part of the input, and ordinary input here."""
        given = as_object(holder.get("usage"))
        cached = as_object(given.get(f"{self.input_field}_details")).get("cached_tokens")
        # DeepSeek's name for it.
        cached = cached or given.get("prompt_cache_hit_tokens")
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
