"""OpenAI Responses -> Conversation, with a message for each item."""

from collections.abc import Mapping
from itertools import groupby
from typing import Any

from zenbat.conversation import Conversation, JsonObject, Message, Part, kind_of
from zenbat.errors import InvalidRequest
from zenbat.images import image_size
from zenbat.requests import known_fields as known
from zenbat.requests.builder import Builder, ToolEdit, check_lengths, checked_effort
from zenbat.requests.chat import read_parts
from zenbat.requests.responses_schema import ItemPart, ResponsesRequest
from zenbat.requests.responses_tools import SEARCH_TOOL, add_tools, checked_tools, loaded_tools
from zenbat.requests.schema import check, required

_OUTPUT: Any = str | list[str | ItemPart] | None
_STORED_STATE = ("previous_response_id", "conversation", "prompt")
# By a part's type, the key of its text, where the engine takes nothing else from a part.
_TEXT_KEYS = {
    **dict.fromkeys(("text", "input_text", "output_text", "reasoning_text", "summary_text"), "text"),
    "refusal": "refusal",
    "encrypted_content": "encrypted_content",
}
_PART_FIELDS = {key: known.PART | {key} for key in _TEXT_KEYS.values()}


def read_responses(body: Mapping[str, Any], builder: Builder) -> Conversation:
    for key in _STORED_STATE:
        if body.get(key) is not None:
            raise _needs_stored_state(key)
    if body.get("messages") is not None:
        raise InvalidRequest("messages: the Responses format has no such field; send `input`")
    check_lengths(body, "input")
    check(ResponsesRequest, body)
    items = body.get("input")
    items = [{"role": "user", "content": items}] if isinstance(items, str) else items or []
    for index, item in enumerate(items, builder.start):
        if message := _read_item(builder, item, index):
            builder.messages.append(message)
    builder.end_history()

    if body.get("instructions") is not None:
        builder.add_head(body["instructions"])
    continues = bool(builder.messages) and builder.messages[-1].unfinished
    return builder.finish(
        body,
        known.RESPONSES_REQUEST,
        format="responses",
        tool_types=add_tools(builder, body.get("tools") or []) or None,
        effort=checked_effort((body.get("reasoning") or {}).get("effort"), "reasoning.effort"),
        tool_choice=body.get("tool_choice"),
        add_generation_prompt=not continues,
        continue_final_message=continues,
        # On this route alone the engine does so unasked, even where the template has written a start token.
        add_special_tokens=True,
    )


def _read_item(builder: Builder, item: JsonObject, index: int) -> Message | None:
    get, path = item.get, f"input[{index}]"
    kind = "message" if get("type") is None else item["type"]
    if (names := known.ITEMS.get(kind)) is None:
        _skip_item(builder, item, path, index)
        return None
    if not names.issuperset(item):
        builder.skip_unknown(item, names, path, index)
    call_id, unfinished = get("call_id"), get("status") in ("in_progress", "incomplete")
    match kind:
        case "message":
            return _read_message(builder, item, path, index, unfinished)
        case "function_call" | "custom_tool_call":
            arguments = get("arguments") if kind == "function_call" else {"input": get("input") or ""}
            call = builder.call(call_id or "", required(item, "name", path), arguments, path, get("namespace"))
            return Message("assistant", (), index, calls=(call,), kind=kind)
        case "function_call_output" | "custom_tool_call_output":
            if isinstance(output := get("output"), str):
                return Message("tool", (output,), index, call_id=call_id, kind=kind)
            check(_OUTPUT, output, f"{path}.output")
            parts = read_parts(builder, output or (), f"{path}.output", index)
            return Message("tool", parts, index, output is not None, call_id=call_id, kind=kind)
        case "reasoning":
            key = "content" if get("content") else "summary"
            first, *others = _read_texts(builder, get(key), f"{path}.{key}", index) or ("",)
            kind = "reasoning" if key == "content" else "reasoning_summary"
            return Message("assistant", tuple(others), index, reasoning=first, kind=kind, unfinished=unfinished)
        case "tool_search_call":
            call = builder.call(call_id or get("id") or "", SEARCH_TOOL, get("arguments") or {}, path)
            return Message("assistant", (), index, calls=(call,), kind=kind)
        case "tool_search_output":
            found = loaded_tools(builder, item, path, index)
            return Message("tool", (found,), index, call_id=call_id or _unanswered_search(builder), kind=kind)
        case "agent_message":
            runs = groupby(_read_texts(builder, get("content"), f"{path}.content", index), kind_of)
            parts = tuple(part for run_kind, run in runs for part in (run if run_kind == "image" else ["".join(run)]))
            return Message("user", parts, index, True)
    builder.tool_edits += [ToolEdit(index, *tool) for tool in checked_tools(required(item, "tools", path), path)]
    return None


def _read_message(builder: Builder, item: JsonObject, path: str, index: int, unfinished: bool) -> Message:
    role, content = item.get("role"), item.get("content")
    # A reference may leave its type out.
    if role is None and [key for key in item if item[key] is not None] == ["id"]:
        raise _needs_stored_state(f"{path} (item_reference)")
    if isinstance(content, str):
        parts: tuple[str, ...] = (content,)
    else:
        parts = (_read_texts if role == "assistant" else read_parts)(builder, content or (), f"{path}.content", index)
    return Message(
        "system" if role == "developer" else required(item, "role", path),
        parts,
        index,
        isinstance(content, list),
        name=None if role == "assistant" else item.get("name"),
        sent_role=role if role == "developer" else None,
        unfinished=unfinished,
    )


def _read_texts(builder: Builder, content: Any, parent: str, origin: int) -> tuple[str, ...]:
    texts = []
    for position, part in enumerate([content] if isinstance(content, str) else content or ()):
        if isinstance(part, str):
            texts.append(part)
        elif key := _TEXT_KEYS.get(part["type"]):
            texts.append(Part(part.get(key) or "", "refusal") if key == "refusal" else part.get(key) or "")
            if not _PART_FIELDS[key].issuperset(part):
                builder.skip_unknown(part, _PART_FIELDS[key], f"{parent}[{position}]", origin)
        elif part["type"] == "input_image" and part.get("image_url"):
            texts.append(builder.image(path := f"{parent}[{position}]", origin, image_size(part["image_url"], path)))
        else:
            builder.skip(f"{parent}[{position}]", part["type"], origin)
    return tuple(texts)


def _unanswered_search(builder: Builder) -> str:
    """A result without a `call_id` answers the search that stands before it."""
    last = builder.messages[-1] if builder.messages else None
    return last.calls[0].id if last and last.kind == "tool_search_call" else ""


def _skip_item(builder: Builder, item: JsonObject, path: str, index: int) -> None:
    kind = item["type"]
    if kind == "item_reference":
        raise _needs_stored_state(f"{path} (item_reference)")
    # A compaction stands for all the history before it, so it belongs to no turn.
    role = "tool" if kind.endswith(("_output", "_response")) else "system" if kind == "compaction" else "assistant"
    builder.skip(path, kind, index, role, item.get("call_id") or item.get("approval_request_id") or item.get("id"))


def _needs_stored_state(path: str) -> InvalidRequest:
    return InvalidRequest(f"{path} refers to stored state, and none is kept here; send the whole history in `input`")
