"""Finds the text and tools that a format leaves out of its prompt, by rendering with markers in their place."""

import re
from collections.abc import Callable, Iterator
from functools import cache

from msgspec.structs import replace

from zenbat.conversation import Conversation, Format, JsonObject, Message, Part, Traits, Uncounted, with_text
from zenbat.templates.samples import samples

_MARKER = re.compile(r"zb9q(\d+)q")
_TOOLS, _RARE = ("tools",), ("rare parts",)

type _Shape = tuple[object, ...]


class Losses:
    """`show` gives a conversation's prompt as text, or None if the format refuses it.

    A second render would double a count's cost. So each format is tried once on samples, and a request is rendered
    again only if it has a shape of message that was lost there, or that no sample has.
    """

    def __init__(self, show: Callable[[Conversation], str | None], traits: Traits) -> None:
        self._show = show
        self._traits = traits
        self._safe_shapes = cache(self._find_safe_shapes)

    def find(self, conversation: Conversation) -> list[Uncounted]:
        shapes = _shapes(conversation)
        doubtful = {*shapes, *([_TOOLS] if conversation.tools else [])} - self._safe_shapes(conversation.format)
        lost = self._lost(conversation, shapes, doubtful) if doubtful or conversation.documents else None
        found = list(dict.fromkeys([entry for _, entry in lost or ()]))
        if not self._traits.takes_items:
            found += _broken_arguments(conversation)
        if self._traits.drops_summaries:
            found += _summaries(conversation)
        return found

    def _find_safe_shapes(self, format: Format) -> set[_Shape]:
        shown: set[_Shape] = set()
        missing: set[_Shape] = set()
        for sample in samples(format):
            shapes = _shapes(sample)
            tried = {*shapes, *([_TOOLS] if sample.tools else [])}
            if (lost := self._lost(sample, shapes, tried)) is not None:
                shown |= tried
                missing.update(shape for shape, _ in lost)
        return shown - missing

    def _lost(
        self, conversation: Conversation, shapes: list[_Shape], doubtful: set[_Shape]
    ) -> list[tuple[_Shape, Uncounted]] | None:
        marked: list[tuple[_Shape, Uncounted]] = []

        def marker(shape: _Shape, path: str, what: str, origin: int = -1) -> str:
            marked.append((shape, Uncounted(path, f"{what} not in this model's format", origin)))
            return f"zb9q{len(marked) - 1}q"

        def mark_message(message: Message, shape: _Shape) -> Message:
            def mark(what: str) -> str:
                return marker(shape, conversation.path_of(message.origin), what, message.origin)

            parts = [with_text(p, mark("some of its text is")) if _is_prose(p) else p for p in message.parts]
            calls = [
                replace(call, name=(name := mark("tool calls are")), arguments={"key": name}, text=None)
                for call in message.calls
            ]
            fields = message.fields
            if fields and fields.get("tools"):
                fields = fields | {"tools": [_renamed({"type": "function", "function": {}}, mark("its tools are"))]}
            return replace(message, parts=tuple(parts), calls=tuple(calls), fields=fields)

        tools, documents = conversation.tools, conversation.documents
        if _TOOLS in doubtful:
            # A format may hold a deferred tool back on purpose.
            tools = [
                tool if tool["function"].get("defer_loading") else _renamed(tool, marker(_TOOLS, path, "tools are"))
                for tool, path in zip(tools, conversation.tool_paths, strict=False)
            ]
        if documents:
            text = marker((), "documents", "documents are")
            documents = [{"title": text, "text": text}]
        pairs = zip(conversation.messages, shapes, strict=True)
        messages = [mark_message(message, shape) if shape in doubtful else message for message, shape in pairs]
        trial = replace(conversation, messages=messages, tools=tools, documents=documents, memo=None)
        prompt = self._show(trial) if marked else ""
        if prompt is None:
            return None
        seen = set(_MARKER.findall(prompt))
        return [entry for number, entry in enumerate(marked) if str(number) not in seen]


def _shapes(conversation: Conversation) -> list[_Shape]:
    messages = conversation.messages
    shapes = conversation.memo.each(_shape, _shape, messages) if conversation.memo else list(map(_shape, messages))
    # A first system message may give way to a later one, so alone it has a shape of its own.
    if messages and messages[0].role == "system" and [m.role for m in messages].count("system") == 1:
        shapes[0] += ("alone",)
    return shapes


def _shape(m: Message) -> _Shape:
    shape = m.sent_role or m.role, len(m.parts) > 1, len(m.calls) > 0, m.fields is None, m.kind == "message"
    return shape + _RARE if m.parts and (m.listed or type(m.parts[0]) is not str) and _has_rare_parts(m) else shape


def _has_rare_parts(message: Message) -> bool:
    """Harmony drops thinking and refusal parts, and all of a reply whose first part is empty."""
    for part in message.parts:
        if isinstance(part, Part) and part.kind in ("thinking", "refusal"):
            return True
    return message.role == "assistant" and not message.parts[0]


def _is_prose(part: str) -> bool:
    return part != "" and not part.isspace() and not (isinstance(part, Part) and part.kind in _NOT_PROSE)


_NOT_PROSE = ("reference", "loaded_tools")


def _renamed(tool: JsonObject, name: str) -> JsonObject:
    return tool | {"function": tool["function"] | {"name": name}}


def _summaries(conversation: Conversation) -> Iterator[Uncounted]:
    for item in conversation.messages:
        if item.kind == "reasoning_summary" and item.reasoning:
            path = conversation.path_of(item.origin)
            yield Uncounted(path, "a summary of reasoning is not in this model's format", item.origin)


def _broken_arguments(conversation: Conversation) -> list[Uncounted]:
    cause = "a call's arguments are not a JSON object, so the engine drops them"
    origins = {
        message.origin: None
        for message in conversation.messages
        for call in message.calls
        if not call.arguments and (call.text or "").strip("{} \t\r\n") not in ("", "null")
    }
    return [Uncounted(conversation.path_of(origin), cause, origin) for origin in origins]
