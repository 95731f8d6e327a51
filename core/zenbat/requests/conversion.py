"""The steps of the engine's conversion to Chat Completions that depend on the model's format."""

from bisect import bisect_left
from collections.abc import Callable, Iterator, Mapping
from functools import cached_property
from itertools import groupby, pairwise
from operator import is_
from typing import Any

from msgspec.structs import replace

from zenbat.conversation import TOP_LEVEL, Conversation, JsonObject, Message, Part, Traits, kind_of, with_text
from zenbat.memo import same_length
from zenbat.requests.builder import BILLING_HEADER
from zenbat.requests.responses_tools import flat_name

_ANTHROPIC_EFFORTS = ("low", "medium", "high", "xhigh", "max")
# What joins the text blocks of a Messages request, by their role.
_JOINERS = {"system": "", "tool": "\n"}
_TRIAL = ("SYSA", "USRA", "SYSB", "USRB")


class Conversion:
    """`show` gives the prompt of a converted conversation as text, or None if the format refuses it."""

    def __init__(self, traits: Traits, defaults: Mapping[str, Any], show: Callable[[Conversation], str | None]) -> None:
        self._traits = traits
        self._defaults = defaults
        self._show = show

    def __call__(self, conversation: Conversation) -> Conversation:
        if self._traits.converts_itself:
            return replace(conversation, options={**self._defaults, **conversation.options})
        messages, tools = conversation.messages, conversation.tools
        if conversation.format == "messages":
            tools = list(map(_with_schema_type, tools))
            messages = [_as_one_text(m) if len(m.parts) > 1 and m.role in _JOINERS else m for m in messages]
        if conversation.format == "responses" and not self._traits.takes_items:
            messages = self._joined(conversation)
        elif conversation.format == "messages" and conversation.images:
            messages = list(_images_after_results(messages))
        system = [index for index, message in enumerate(messages) if message.role == "system"]
        if conversation.format == "messages" and system and system != [0] and self._merges_system:
            text = "".join([part for index in system for part in messages[index].parts])
            messages = [replace(messages[system[0]], parts=(text,)), *[m for m in messages if m.role != "system"]]
            system = [0]
        if not self._traits.keeps_billing_line and (billed := [at for at in system if _is_billed(messages[at])]):
            messages = list(messages)
            for index in billed:
                messages[index] = _without_billing_line(messages[index])
        effort = self._effort_without_thinking if conversation.thinking_disabled else conversation.effort
        options = self._options(conversation, effort)
        return replace(conversation, messages=messages, tools=tools, effort=effort, options=options)

    def _options(self, conversation: Conversation, effort: str | None) -> JsonObject:
        options = conversation.options
        if conversation.documents is not None:
            options = options | {"documents": conversation.documents}
        if effort is not None:
            options = {"enable_thinking": effort != "none", **options, "reasoning_effort": effort}
        if conversation.format == "responses" and not self._defaults:
            return options
        # To the engine, these two values mean that an option is not set.
        return {**self._defaults, **{key: value for key, value in options.items() if value not in (None, "auto")}}

    def _joined(self, conversation: Conversation) -> list[Message]:
        names = {tool["function"]["name"] for tool in conversation.tools} if self._traits.shows_references else set()
        items, memo = conversation.messages, conversation.memo
        if memo is None:
            return _join_items(items, names)
        # The instructions are read anew for each request.
        head = items[:1] if items and items[0].role == "system" else []
        items = items[len(head) :]
        # Nothing is joined across an item of another role. At each, `ends` has the items and messages so far.
        earlier_names, earlier, joined, ends = memo.kept.get(self) or (names, (), [], [(0, 0)])
        same = same_length(is_, items, earlier) if names == earlier_names else 0
        ends = ends[: bisect_left(ends, (same + 1,))]
        done, joined = ends[-1][0], joined[: ends[-1][1]]
        for is_reply, run in groupby(items[done:], lambda item: item.role == "assistant"):
            joined += _join_items(alike := list(run), names)
            done += len(alike)
            ends += [] if is_reply else [(done, len(joined))]
        memo.kept[self] = names, items, joined, ends
        return _join_items(head, names) + joined

    @cached_property
    def _merges_system(self) -> bool:
        """Unless the format says: yes, if a later system message does not stand out as a turn of its own."""
        if self._traits.merges_system is not None:
            return self._traits.merges_system

        def show(*roles: str) -> str | None:
            return self._try([Message(role, (text,)) for role, text in zip(roles, _TRIAL, strict=False)])

        def gap(prompt: str) -> str:
            return prompt.partition(_TRIAL[1])[2].partition(_TRIAL[2])[0]

        whole, trailing = show("system", "user", "system", "user"), show("system", "user", "system")
        as_user = show("system", "user", "user")
        if whole is None or trailing is None or as_user is None:
            return True
        in_order = all(0 <= one < other for one, other in pairwise(map(whole.find, _TRIAL)))
        opens_reply = trailing.endswith(_TRIAL[2] + whole.partition(_TRIAL[3])[2])
        return not (in_order and gap(whole).strip() and gap(whole) != gap(as_user) and opens_reply)

    @cached_property
    def _effort_without_thinking(self) -> str:
        """`none`, if the format takes it and tells it from every other effort."""
        greeting = [Message("user", ("Hi",))]
        off = self._try(greeting, "none")
        return "low" if off is None or off in (self._try(greeting, e) for e in _ANTHROPIC_EFFORTS) else "none"

    def _try(self, messages: list[Message], effort: str | None = None) -> str | None:
        return self._show(self(Conversation(messages, effort=effort)))


def _join_items(items: list[Message], names: set[str]) -> list[Message]:
    """Reasoning, text and calls in a row are one message, until a second reasoning or text starts the next."""
    joined: list[Message] = []
    calls: dict[int, list[Any]] = {}
    for item in items:
        if item.role != "assistant":
            if item.kind == "tool_search_output":
                joined.append(_as_references(item, names))
            elif item.origin != TOP_LEVEL or item.parts != ("",):
                joined.append(item)
            continue
        last = joined[-1] if joined and joined[-1].role == "assistant" else None
        if item.calls:
            if last is None:
                joined.append(Message("assistant", (), item.origin))
            calls.setdefault(len(joined) - 1, []).extend(
                [replace(c, name=flat_name(c.namespace, c.name), namespace=None) for c in item.calls]
            )
        elif item.reasoning is not None:
            if last is None or last.reasoning is not None:
                joined.append(Message("assistant", (), item.origin, reasoning=item.reasoning))
            else:
                joined[-1] = replace(last, reasoning=item.reasoning)
        elif last is None or last.parts:
            joined.append(Message("assistant", (str(item.parts[0]) if item.parts else "",), item.origin))
        else:
            joined[-1] = replace(last, parts=(str(item.parts[0]) if item.parts else "",))
    for index, made in calls.items():
        joined[index] = replace(joined[index], calls=tuple(made))
    return joined


def _with_schema_type(tool: JsonObject) -> JsonObject:
    schema = tool["function"]["parameters"]
    if schema is None or "type" in schema:
        return tool
    return tool | {"function": tool["function"] | {"parameters": schema | {"type": "object"}}}


def _as_one_text(message: Message) -> Message:
    parts: list[str] = []
    for kind, run in groupby(message.parts, kind_of):
        alike = list(run)
        parts += [_JOINERS[message.role].join(alike)] if kind == "text" else alike
    return replace(message, parts=tuple(parts))


def _images_after_results(messages: list[Message]) -> Iterator[Message]:
    for message in messages:
        images = tuple([part for part in message.parts if kind_of(part) == "image"]) if message.role == "tool" else ()
        yield replace(message, parts=message.parts[: -len(images)]) if images else message
        if images:
            yield Message("user", images, message.origin, True)


def _as_references(result: Message, declared: set[str]) -> Message:
    found = result.parts[0]
    names = found.fields["names"] if isinstance(found, Part) else ()
    if names and declared.issuperset(names):
        return replace(result, parts=tuple([Part(name, "reference") for name in names]), listed=True)
    return replace(result, parts=(str(found),))


def _is_billed(message: Message) -> bool:
    return message.sent_role is None and any(part.startswith(BILLING_HEADER) for part in message.parts)


def _without_billing_line(message: Message) -> Message:
    parts = []
    for part in message.parts:
        if not part.startswith(BILLING_HEADER):
            parts.append(part)
        elif rest := part.partition("\n")[2]:
            parts.append(with_text(part, rest))
    return replace(message, parts=tuple(parts))
