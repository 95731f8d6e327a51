"""The counting rules that hold for every wire format."""

import json
import re
from bisect import bisect_left
from collections.abc import Mapping, Sequence
from operator import attrgetter
from typing import Any, NamedTuple

from jiter import from_json

from zenbat.conversation import TOP_LEVEL, Conversation, Image, JsonObject, Message, Role, ToolCall
from zenbat.errors import InvalidRequest, LimitExceeded
from zenbat.limits import MAX_JSON_VALUES, MAX_MESSAGES, MAX_TOOLS
from zenbat.requests.json_body import LONE_SURROGATE_ERROR, count_values, refuse_deep_nesting, too_many_values

BILLING_HEADER = "x-anthropic-billing-header"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_IN_MESSAGE = re.compile(r"messages\[(\d+)\]")
_origin = attrgetter("origin")
_FUNCTION_KEYS = ("name", "description", "parameters", "strict", "defer_loading")


class Earlier(NamedTuple):
    """A request that began with the same `length` messages. The body being read holds only those that follow."""

    conversation: Conversation
    length: int


NO_EARLIER = Earlier(Conversation(), 0)


def check_lengths(body: Mapping[str, Any], messages_key: str) -> None:
    """Before validation, which would spend time on every item."""
    for key, limit in ((messages_key, MAX_MESSAGES), ("tools", MAX_TOOLS)):
        if isinstance(items := body.get(key), list) and len(items) > limit:
            raise LimitExceeded(f"{key}: {len(items):,} items, and the limit is {limit:,}")


def without_billing_line(text: str) -> str:
    """For a system prompt sent as one string, where vLLM drops only the header's line."""
    return text.partition("\n")[2] if text.startswith(BILLING_HEADER) else text


def read_options(kwargs: JsonObject | None, effort: str | None, effort_path: str) -> JsonObject:
    options = {key: value for key, value in kwargs.items() if value is not None} if kwargs else {}
    if effort is not None:
        if effort not in EFFORTS:
            raise InvalidRequest(f"{effort_path}: {effort[:40]!r} is not one of {', '.join(EFFORTS)}")
        options["reasoning_effort"] = effort
        options.setdefault("enable_thinking", effort != "none")
    return options


def _is_object_for_python(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError, RecursionError:
        return False


class Builder:
    def __init__(self) -> None:
        self.messages: list[Message] = []
        self.images: list[Image] = []
        self.uncounted: list[str] = []
        self._tools: list[JsonObject] = []
        self._tool_origins: list[int] = []
        self._argument_chars = 0
        self._argument_values = 0

    def resume(self, earlier: Earlier) -> None:
        """Take over what was read from the request's first messages."""
        known, count = earlier
        start, end = (bisect_left(known.messages, origin, key=_origin) for origin in (0, count))
        self.messages += known.messages[start:end]
        self.images += [image for image in known.images if 0 <= image.origin < count]
        for line in known.uncounted:
            if (match := _IN_MESSAGE.match(line)) and int(match[1]) < count:
                self.uncounted.append(line)

    def add_turn(
        self,
        role: Role,
        parts: Sequence[str],
        origin: int,
        has_image: bool = False,
        reasoning: str | None = None,
        calls: Sequence[ToolCall] = (),
        name: str | None = None,
    ) -> None:
        has_text = any(parts)
        if has_text or has_image or reasoning or calls:
            self.messages.append(
                Message(role, tuple(parts) if has_text else (), reasoning, tuple(calls), name, None, (), origin)
            )

    def add_result(
        self, parts: Sequence[str], references: Sequence[str], call_id: str | None, name: str | None, origin: int
    ) -> None:
        self.messages.append(Message("tool", (*references, *parts), None, (), name, call_id, tuple(references), origin))

    def add_image(self, path: str, tokens: int, origin: int) -> None:
        self.images.append(Image(path, tokens, origin))

    def add_tool(self, function: Mapping[str, Any], origin: int) -> None:
        ordered = {key: value for key in _FUNCTION_KEYS if (value := function.get(key)) is not None}
        self._tools.append({"type": "function", "function": ordered})
        self._tool_origins.append(origin)

    def skip(self, path: str, kind: str) -> None:
        self.uncounted.append(f"{path}: {kind[:100]}")

    def call(self, call_id: str | None, name: str, arguments: object, place: str, index: int) -> ToolCall:
        if isinstance(arguments, str):
            arguments = self._parse_arguments(arguments, place, index)
        return ToolCall(call_id or "", name, arguments if isinstance(arguments, dict) else {})

    def _parse_arguments(self, text: str, place: str, index: int) -> object:
        # Values are counted only once the arguments are long enough, together, to hold too many.
        self._argument_chars += len(text)
        if self._argument_chars > MAX_JSON_VALUES:
            self._argument_values += count_values(text.encode(errors="replace"))
            if self._argument_values > MAX_JSON_VALUES:
                raise too_many_values(f"{place}[{index}]: the calls' arguments")
        try:
            return from_json(text.encode(), cache_mode="keys")
        except UnicodeEncodeError:
            raise InvalidRequest(f"{place}[{index}]: a call's arguments hold a lone surrogate") from None
        except ValueError as error:
            refuse_deep_nesting(error, f"{place}[{index}]: a call's arguments")
            # Engines parse such arguments, so they are not `{}`, but no tokenizer takes the result.
            if LONE_SURROGATE_ERROR.match(str(error)) and _is_object_for_python(text):
                raise InvalidRequest(f"{place}[{index}]: a call's arguments hold a lone surrogate escape") from None
            return None

    def finish(self, **settings: Any) -> Conversation:
        if self._tools and not self.messages:
            self.messages.append(Message("user", origin=TOP_LEVEL))
        if len(self.messages) > MAX_MESSAGES + 1:
            raise LimitExceeded(f"the request holds more than {MAX_MESSAGES:,} messages and tool results")
        return Conversation(
            self.messages, self._tools, self._tool_origins, images=self.images, uncounted=self.uncounted, **settings
        )
