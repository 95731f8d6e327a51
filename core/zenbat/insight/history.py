"""A request's list of messages, as it was sent: what each item is, and which items can be dropped together."""

from collections.abc import Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from zenbat.conversation import JsonObject

if TYPE_CHECKING:
    from zenbat.requests import Format


class _Item(NamedTuple):
    # "user" is what a user wrote, even beside tool results. "result" is results alone.
    role: Literal["system", "user", "assistant", "result"]
    calls: Sequence[object] = ()
    answers: Sequence[object] = ()


_SYSTEM, _USER, _ASSISTANT = _Item("system"), _Item("user"), _Item("assistant")


def history_of(body: Mapping[str, Any], format: Format) -> tuple[str, list[JsonObject]]:
    """The field that holds the history, and its items. The body has been validated."""
    key = "input" if format == "responses" else "messages"
    items = body.get(key) or []
    return key, [{"role": "user", "content": items}] if isinstance(items, str) else items


def droppable(history: list[JsonObject], format: Format, *, keep_final: bool) -> list[list[int]]:
    """Groups of indexes, oldest first. Dropping any number of the first groups leaves a valid history.

    A turn runs from one user message to the next, and is one group, so a history still starts with its user. In the
    last turn the opening message stays, and each step (what the assistant said, and the results) is a group.
    """
    items = list(map(_READERS[format], history))
    indexes = [index for index, item in enumerate(items) if item.role != "system"]
    tied = _tied_to_earlier(items)
    users = [index for index in indexes if items[index].role == "user"]
    # An empty message never reaches the model, so it cannot stand in for the question before it.
    spoken = [index for index in users if not _is_empty(history[index])]
    last_opener = max((index for index in spoken if not tied[index]), default=-1)

    groups: list[list[int]] = []
    previous = None
    for index in indexes:
        role = items[index].role
        starts_step = index > last_opener and role == "assistant" and previous != "assistant"
        if not groups or (not tied[index] and (role == "user" or starts_step)):
            groups.append([])
        groups[-1].append(index)
        previous = role

    kept = {last_opener, *users[-1:], *spoken[-1:]}
    if keep_final or not spoken:
        kept.update(indexes[-1:])
    return [group for group in groups if kept.isdisjoint(group)]


def _is_empty(message: JsonObject) -> bool:
    content = message.get("content") or ""
    parts = [content] if isinstance(content, str) else content
    return not any(
        part if isinstance(part, str) else part.get("text") or part["type"] not in ("text", "input_text")
        for part in parts
    )


def _tied_to_earlier(items: list[_Item]) -> list[bool]:
    """For each item, whether it or a later one answers a call that was made before it."""
    made_at: dict[object, int] = {}
    latest_caller, answered = None, False
    reaches = list(range(len(items)))
    for index, item in enumerate(items):
        for call_id in item.answers:
            # Formats match a result whose id is unknown by its position, within its turn.
            if (caller := made_at.get(call_id, latest_caller)) is not None:
                reaches[index], answered = min(reaches[index], caller), True
        if answered and item.role == "user" and not item.answers:
            latest_caller = None
        for call_id in item.calls:
            made_at[call_id] = latest_caller = index
            answered = False
    tied, earliest = [False] * len(items), len(items)
    for index in reversed(range(len(items))):
        earliest = min(earliest, reaches[index])
        tied[index] = earliest < index
    return tied


def _chat_item(message: JsonObject) -> _Item:
    role = message["role"]
    if role in ("tool", "function"):
        return _Item("result", answers=[message.get("tool_call_id")])
    if role != "assistant":
        return _USER if role == "user" else _SYSTEM
    calls = [_id(call, "id") for call in message.get("tool_calls") or ()]
    return _Item("assistant", [*calls, None] if message.get("function_call") else calls)


def _messages_item(message: JsonObject) -> _Item:
    role, content = message["role"], message.get("content")
    if role not in ("user", "assistant"):
        return _SYSTEM
    if not isinstance(content, list):
        return _USER if role == "user" else _ASSISTANT
    blocks = [block for block in content if isinstance(block, dict)]
    calls = [_id(block, "id") for block in blocks if block["type"].endswith("tool_use")]
    answers = [_id(block, "tool_use_id") for block in blocks if block["type"].endswith("tool_result")]
    if role == "assistant":
        # A server tool's result stands in the same message as its call.
        return _Item("assistant", calls, list(set(answers) - set(calls)))
    blank = sum(block["type"] == "text" and not block.get("text") for block in blocks)
    return _Item("result" if answers and len(answers) + blank == len(content) else "user", answers=answers)


def _responses_item(item: JsonObject) -> _Item:
    kind = "message" if item.get("type") is None else item["type"]
    if kind == "message":
        return {"user": _USER, "assistant": _ASSISTANT}.get(item["role"], _SYSTEM)
    if kind.endswith(("_output", "_response")):
        return _Item("result", answers=[_id(item, "call_id") or _id(item, "approval_request_id") or _id(item, "id")])
    if kind == "compaction":
        # It stands for all the history before it.
        return _SYSTEM
    if kind == "mcp_approval_request":
        return _Item("assistant", [_id(item, "id")])
    return _Item("assistant", [_id(item, "call_id")]) if "call_id" in item else _ASSISTANT


def _id(item: JsonObject, key: str) -> str | None:
    """Kinds that are not counted are not validated either."""
    value = item.get(key)
    return value if isinstance(value, str) else None


_READERS = {"chat": _chat_item, "messages": _messages_item, "responses": _responses_item}
