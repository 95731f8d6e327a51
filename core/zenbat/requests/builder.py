"""What the readers of all three formats share."""

import json
from bisect import bisect_left
from collections.abc import Mapping
from operator import attrgetter
from typing import Any, NamedTuple, Self

from jiter import from_json

from zenbat.conversation import TOP_LEVEL, Conversation, Image, JsonObject, Message, Part, ToolCall, Uncounted
from zenbat.errors import InvalidRequest, LimitExceeded
from zenbat.limits import MAX_JSON_VALUES, MAX_MESSAGES, MAX_TOOLS
from zenbat.requests.json_body import LONE_SURROGATE_ERROR, count_values, refuse_deep_nesting, too_many_values

BILLING_HEADER = "x-anthropic-billing-header"
EFFORTS = ("none", "minimal", "low", "medium", "high", "xhigh", "max")

_origin = attrgetter("origin")


class ToolEdit(NamedTuple):
    """A place in the history that changes the request's tools, in its format's own terms."""

    origin: int
    path: str
    edit: JsonObject


class History(NamedTuple):
    """What was read from a request's first `length` messages. Each list is in the order of its origins."""

    length: int
    messages: list[Message]
    images: list[Image]
    uncounted: list[Uncounted]
    tool_edits: list[ToolEdit]
    blanks: list[Uncounted]

    def first(self, length: int) -> Self:
        lists: list[Any] = [items[: bisect_left(items, length, key=_origin)] for items in self[1:]]
        return type(self)(length, *lists)


class Builder:
    """Gathers one request. With `earlier`, which it takes over, the body holds only the messages that follow those."""

    def __init__(self, earlier: History | None = None) -> None:
        self.history = earlier or History(0, [], [], [], [], [])
        self.start, self.messages, self._images, self._uncounted, self.tool_edits, self.blanks = self.history
        self._head: list[Message] = []
        self._tools: list[JsonObject] = []
        self._tool_paths: list[str] = []
        self._argument_chars = self._argument_values = 0

    def end_history(self) -> None:
        """What is read from here on stands outside the list of messages."""
        self._images, self._uncounted = list(self._images), list(self._uncounted)

    def add_head(self, text: str) -> None:
        self._head.append(Message("system", (text,)))

    def image(self, path: str, origin: int, size: tuple[int, int] | None, fields: Mapping[str, Any] = {}) -> Part:
        self._images.append(image := Image(path, origin, size))
        return Part("", "image", fields, image)

    def add_tool(self, function: Mapping[str, Any], path: str, *, defer_loading: bool | None = None) -> None:
        get = function.get
        written = {"name": function["name"], "description": get("description"), "parameters": get("parameters")}
        tool: JsonObject = {"type": "function", "function": written}
        if (strict := get("strict")) is not None:
            written["strict"] = strict
        if defer_loading is not None:
            tool["defer_loading"] = written["defer_loading"] = defer_loading
        if (deferred := get("defer_loading")) is not None:
            written["defer_loading"] = deferred
        self._tools.append(tool)
        self._tool_paths.append(path)

    def skip(
        self, path: str, cause: str, origin: int = TOP_LEVEL, role: str | None = None, call_id: object = None
    ) -> None:
        self._uncounted.append(Uncounted(path, cause[:100], origin, role, call_id if type(call_id) is str else None))

    def skip_unknown(self, sent: Mapping[str, Any], known: frozenset[str], path: str, origin: int = TOP_LEVEL) -> None:
        for key, value in () if known.issuperset(sent) else sent.items():
            if key not in known and _holds_text(value):
                self.skip(f"{path}.{str(key)[:100]}".removeprefix("."), "a field that the engine does not read", origin)

    def call(self, call_id: str, name: str, arguments: object, path: str, namespace: str | None = None) -> ToolCall:
        if isinstance(arguments, dict):
            return ToolCall(call_id, name, arguments, None, namespace)
        text = arguments if isinstance(arguments, str) else "" if arguments is None else json.dumps(arguments)
        parsed = self._parse_arguments(text, path)
        return ToolCall(call_id, name, parsed if isinstance(parsed, dict) else {}, text, namespace)

    def _parse_arguments(self, text: str, path: str) -> object:
        # Values are counted only once the arguments are long enough, together, to hold too many.
        self._argument_chars += len(text)
        if self._argument_chars > MAX_JSON_VALUES:
            self._argument_values += count_values(text.encode(errors="replace"))
            if self._argument_values > MAX_JSON_VALUES:
                raise too_many_values(f"{path}: the calls' arguments")
        try:
            return from_json(text.encode(), cache_mode="keys")
        except UnicodeEncodeError:
            raise InvalidRequest(f"{path}: a call's arguments hold a lone surrogate") from None
        except ValueError as error:
            refuse_deep_nesting(error, f"{path}: a call's arguments")
            # Engines parse such arguments, so they are not `{}`, but no tokenizer takes the result.
            if LONE_SURROGATE_ERROR.match(str(error)) and _is_object_for_python(text):
                raise InvalidRequest(f"{path}: a call's arguments hold a lone surrogate escape") from None
            return None

    def finish(self, body: Mapping[str, Any], known: frozenset[str], **settings: Any) -> Conversation:
        options = dict(body.get("chat_template_kwargs") or {})
        for path, holder in (("", body), ("chat_template_kwargs.", options)):
            if holder.get("chat_template") is not None:
                raise InvalidRequest(f"{path}chat_template: a request cannot supply a template")
        for key in ("messages", "tools"):
            if options.pop(key, None):
                self.skip(f"chat_template_kwargs.{key}", f"an option cannot replace the {key}")
        if self._images and body.get("mm_processor_kwargs"):
            self.skip("mm_processor_kwargs", "images are counted by the model's own settings")
        self.skip_unknown(body, known, "")
        for what, size, limit in (
            ("messages and tool results", len(self.messages), MAX_MESSAGES),
            ("tools", len(self._tools), MAX_TOOLS),
        ):
            if size > limit:
                raise LimitExceeded(f"the request holds more than {limit:,} {what}")
        return Conversation(
            self._head + self.messages,
            self._tools,
            options,
            sends_options=body.get("chat_template_kwargs") is not None,
            tool_paths=self._tool_paths,
            edits_tools=bool(self.tool_edits),
            images=self._images,
            uncounted=self._uncounted,
            blanks=self.blanks,
            **settings,
        )


def check_lengths(body: Mapping[str, Any], history_key: str) -> None:
    """Before validation, which would spend time on every item."""
    for key, limit in ((history_key, MAX_MESSAGES), ("tools", MAX_TOOLS)):
        if isinstance(items := body.get(key), list) and len(items) > limit:
            raise LimitExceeded(f"{key}: {len(items):,} items, and the limit is {limit:,}")


def checked_effort(effort: str | None, path: str) -> str | None:
    if effort is not None and effort not in EFFORTS:
        raise InvalidRequest(f"{path}: {effort[:40]!r} is not one of {', '.join(EFFORTS)}")
    return effort


def _holds_text(value: object) -> bool:
    if isinstance(value, dict | list):
        return any(map(_holds_text, value.values() if isinstance(value, dict) else value))
    return isinstance(value, str) and value != ""


def _is_object_for_python(text: str) -> bool:
    try:
        return isinstance(json.loads(text), dict)
    except ValueError, RecursionError:
        return False
