"""Kimi K3's prompt format: a list of segments, each encoded alone. Only the format's own markers are special."""

import re
from collections.abc import Callable, Sequence
from functools import cache, partial
from itertools import batched, groupby

from zenbat import COMPACT, Conversation, FormatRefused, JsonObject, Message, Segment, ToolCall, to_json

LEVELS = ("low", "high", "max")

_TOOLS = "# Tools\nHere are the available tools, described in JSONSchema.\n\n```json\n{}\n```"
_EFFORT = (
    "`thinking_effort` guides on how much to think in your thinking channel (not including the response channel), "
    "supported values include `low`, `medium`, `high`, and `max`.\nNow the system is invoked with `thinking_effort={}`."
)
_CHOICES = {
    "required": "The system is invoked with `tool_choice=required`.\nYou MUST call tools in the next message.",
    "none": "The system is invoked with `tool_choice=none`.\nYou MUST NOT call any tools in the next message.",
}
_RAW_JSON = (
    "The system is invoked with `response_format={}`.\n"
    "Your response must be raw JSON data without markdown code blocks (```json) or any additional formatting."
)
_SCHEMA = "\nThe JSON data must match the following schema:\n```json\n{}\n```"
_TYPE_NAMES = {str: "string", bool: "boolean", int: "number", float: "number", type(None): "null", dict: "object"}
# The tokenizer's pattern ends a word at each edge of such a value, so its whole tag may be one segment.
_PLAIN_VALUE = re.compile(r"[A-Za-z0-9](?:[\w.-]{0,62}[A-Za-z0-9])?", re.ASCII)

# A tag's name lies between two markers, so they may share a segment without changing how it is encoded.
_OPEN_THINK = Segment("<|open|>think<|sep|>")
_CLOSE_THINK = Segment("<|close|>think<|sep|>")
_OPEN_RESPONSE = Segment("<|open|>response<|sep|>")
_CLOSE_RESPONSE = Segment("<|close|>response<|sep|>")
_OPEN_TOOLS = Segment("<|open|>tools<|sep|>")
_CLOSE_TOOLS = Segment("<|close|>tools<|sep|>")
_CLOSE_CALL = Segment("<|close|>call<|sep|>")
_CLOSE_ARGUMENT = Segment("<|close|>argument<|sep|>")
_END_MESSAGE = Segment("<|close|>message<|sep|><|end_of_msg|>")
_SEP, _EQUALS, _QUOTE = Segment("<|sep|>"), Segment('="', False), Segment('"', False)


def render(conversation: Conversation) -> list[Segment]:
    thinking, level = _mode(conversation.options)
    writer = _Writer(thinking)
    if conversation.tools:
        writer.note("tool-declare", _TOOLS.format(to_json(conversation.tools, separators=COMPACT, sort_keys=True)))
    if thinking:
        writer.note("thinking-effort", _EFFORT.format(level))
    writer.messages(conversation.messages)
    choice = conversation.tool_choice
    if conversation.tools and isinstance(choice, str) and choice in _CHOICES:
        writer.note("tool-choice", _CHOICES[choice])
    if text := _response_format(conversation.response_format or {}):
        writer.note("response-format", text)
    if conversation.add_generation_prompt:
        writer.out += (*writer.tag("message", "role", "assistant"), _OPEN_THINK if thinking else _OPEN_RESPONSE)
    return writer.out


def _mode(options: JsonObject) -> tuple[bool, str]:
    options = {key: value for key, value in options.items() if value is not None}
    effort = options.get("reasoning_effort")
    thinking = options.get("thinking", options.get("enable_thinking", effort != "none"))
    level = options.get("thinking_effort", "max" if effort in (None, "none") else effort)
    if level not in LEVELS:
        raise FormatRefused(f"reasoning_effort: this model takes {', '.join(LEVELS)}, or none for no thinking")
    return bool(thinking), level


def _response_format(response_format: JsonObject) -> str | None:
    kind = response_format.get("type")
    if kind == "json_object":
        return _RAW_JSON.format(kind)
    if kind != "json_schema":
        return None
    if not isinstance(wrapper := response_format.get("json_schema"), dict):
        raise FormatRefused("response_format.json_schema: should be an object")
    return _RAW_JSON.format(kind) + _SCHEMA.format(to_json(wrapper.get("schema"), separators=COMPACT, sort_keys=True))


class _Writer:
    def __init__(self, thinking: bool) -> None:
        self.out: list[Segment] = []
        # Tags repeat, and so does a name in all its results. The caches go with the request, so they need no bound.
        self.tag: Callable[..., list[Segment]] = cache(partial(_opening_tag, cache(_attribute)))
        self._thinking = thinking
        self._calls: Sequence[ToolCall] = ()
        self._by_id: dict[str | None, int] = {}
        self._results = 0

    def note(self, kind: str, text: str) -> None:
        self.out += (*self.tag("message", "role", "system", "type", kind), Segment(text, False), _END_MESSAGE)

    def messages(self, messages: Sequence[Message]) -> None:
        previous_role = None
        for role, run in groupby(messages, lambda message: message.sent_role or message.role):
            if role == "tool":
                self._write_results(list(run), follows_calls=previous_role == "assistant")
            # The maker's encoder passes over any other role.
            elif role in ("system", "user", "assistant"):
                for message in run:
                    self._write_message(message)
            previous_role = role

    def _write_message(self, message: Message) -> None:
        out = self.out
        out += self.tag("message", "role", message.role, *(("name", message.name) if message.name else ()))
        parts = [Segment(part, False) for part in message.parts]
        if message.role != "assistant":
            out += (*parts, _END_MESSAGE)
            return
        if self._thinking:
            thought = "" if not message.reasoning or message.reasoning.isspace() else message.reasoning
            out += (_OPEN_THINK, Segment(thought, False), _CLOSE_THINK)
        out += (_OPEN_RESPONSE, *parts, _CLOSE_RESPONSE)
        self._calls, self._by_id, self._results = message.calls, {}, 0
        if message.calls:
            out.append(_OPEN_TOOLS)
            for position, call in enumerate(message.calls):
                if call.id:
                    self._by_id.setdefault(call.id, position)
                self._write_call(call, position + 1)
            out.append(_CLOSE_TOOLS)
        out.append(_END_MESSAGE)

    def _write_call(self, call: ToolCall, index: int) -> None:
        out = self.out
        out += self.tag("call", "tool", call.name, "index", str(index))
        for key, value in call.arguments.items():
            out += self.tag("argument", "key", key, "type", _TYPE_NAMES.get(type(value), "array"))
            out += (Segment(value if isinstance(value, str) else to_json(value), False), _CLOSE_ARGUMENT)
        out.append(_CLOSE_CALL)

    def _write_results(self, results: list[Message], *, follows_calls: bool) -> None:
        known = self._by_id
        if follows_calls and any(result.call_id not in known for result in results):
            known = {f"{call.name}:{position}": position for position, call in enumerate(self._calls)} | known
        matched = all(result.call_id in known for result in results)
        if matched:
            results.sort(key=lambda result: known[result.call_id])
        for result in results:
            self._results += 1
            name = self._calls[known[result.call_id]].name if matched else self._unmatched_name(result)
            self.out += self.tag("message", "role", "tool", "tool", name, "index", str(self._results))
            self.out += (*[Segment(part, False) for part in result.parts], _END_MESSAGE)

    def _unmatched_name(self, result: Message) -> str:
        if result.name:
            return result.name
        if self._results <= len(self._calls):
            return self._calls[self._results - 1].name
        raise FormatRefused(f"messages[{result.origin}]: this tool result answers no call, and has no `name`")


def _opening_tag(attribute: Callable[[str, str], list[Segment]], name: str, *attributes: str) -> list[Segment]:
    """`attributes` are keys and values in turn."""
    pairs = list(batched(attributes, 2, strict=True))
    if all(_PLAIN_VALUE.fullmatch(value) for _, value in pairs):
        return [Segment(f"<|open|>{name}{''.join([f' {key}="{value}"' for key, value in pairs])}<|sep|>")]
    segments = [Segment(f"<|open|>{name}")]
    for key, value in pairs:
        segments += attribute(key, value)
    segments.append(_SEP)
    return segments


def _attribute(key: str, value: str) -> list[Segment]:
    escaped = value.replace("&", "&amp;").replace('"', "&quot;")
    return [Segment(f" {key}", False), _EQUALS, Segment(escaped, False), _QUOTE]
