"""Chat Completions -> Conversation."""

from collections.abc import Mapping
from typing import Any

from zenbat.conversation import Conversation, JsonObject, Message, Part, PartKind, ToolCall
from zenbat.errors import InvalidRequest
from zenbat.images import image_size
from zenbat.requests import known_fields as known
from zenbat.requests.builder import Builder, check_lengths, checked_effort
from zenbat.requests.chat_schema import ChatRequest
from zenbat.requests.marks import is_messages_block, top_level_messages_mark
from zenbat.requests.schema import check, required

_KNOWN_BY_ROLE = {"assistant": known.CHAT_REPLY, "tool": known.CHAT_RESULT, "developer": known.CHAT_DEVELOPER}
_STANDS_FOR = {"developer": "system", "function": "tool"}
# By a part's type: the key of its text, and its kind.
_TEXTS: dict[str | None, tuple[str, PartKind]] = {
    **dict.fromkeys(("text", "input_text", "output_text"), ("text", "text")),
    "refusal": ("refusal", "refusal"),
    "thinking": ("thinking", "thinking"),
    "tool_reference": ("name", "reference"),
}
# The engine passes a part's other keys on to the template.
_NOT_PASSED_ON = frozenset(
    ("type", "text", "refusal", "thinking", "closed", "name", "image_url", "uuid", "data", "prompt_cache_breakpoint")
)


def read_chat(body: Mapping[str, Any], builder: Builder) -> Conversation:
    check_lengths(body, "messages")
    if mark := top_level_messages_mark(body):
        raise _belongs_to_messages(mark)
    check(ChatRequest, body)
    add = builder.messages.append
    for index, message in enumerate(body["messages"], builder.start):
        role, content = message["role"], message.get("content")
        if len(message) == 2 and type(content) is str and role not in _STANDS_FOR:
            add(Message(role, (content,), index))
        else:
            add(_read_message(builder, message, index))
    builder.end_history()

    for index, tool in enumerate(body.get("tools") or ()):
        path = f"tools[{index}]"
        if tool.get("type") in (None, "function"):
            builder.add_tool(required(tool, "function", path), path, defer_loading=tool.get("defer_loading"))
            builder.skip_unknown(tool, known.CHAT_TOOL, path)
            builder.skip_unknown(tool["function"], known.FUNCTION, f"{path}.function")
        else:
            builder.skip(path, tool["type"])

    continues, opens = bool(body.get("continue_final_message")), body.get("add_generation_prompt") is not False
    if continues and opens:
        raise InvalidRequest("continue_final_message needs add_generation_prompt to be false")
    limit = body.get("truncate_prompt_tokens")
    return builder.finish(
        body,
        known.CHAT_REQUEST,
        documents=body.get("documents"),
        effort=checked_effort(body.get("reasoning_effort"), "reasoning_effort"),
        add_generation_prompt=opens,
        continue_final_message=continues,
        tool_types=("function",) if body.get("tools") else None,
        tool_choice=body.get("tool_choice"),
        response_format=body.get("response_format"),
        add_special_tokens=bool(body.get("add_special_tokens")),
        truncate_to=limit if limit and limit > 0 else None,
    )


def _read_message(builder: Builder, sent: JsonObject, index: int) -> Message:
    get, role, path = sent.get, sent["role"], f"messages[{index}]"
    if not (names := _KNOWN_BY_ROLE.get(role, known.CHAT_MESSAGE)).issuperset(sent):
        builder.skip_unknown(sent, names, path, index)
    content, listed = get("content"), False
    if isinstance(content, str):
        parts: tuple[str, ...] = (content,)
    else:
        parts, listed = read_parts(builder, content or (), f"{path}.content", index), content is not None

    reasoning = call_id = fields = None
    calls: tuple[ToolCall, ...] = ()
    if role == "assistant":
        if (reasoning := get("reasoning")) is None:
            reasoning = get("reasoning_content")
        elif get("reasoning_content") not in (None, "", reasoning):
            builder.skip(f"{path}.reasoning_content", "the engine reads only `reasoning`", index)
        if get("tool_calls"):
            calls = _read_calls(builder, sent["tool_calls"], path, index)
        if (refusal := get("refusal")) and content:
            builder.skip(f"{path}.refusal", "the engine reads it only where there is no content", index)
        elif refusal:
            parts, listed = (Part(refusal, "refusal"),), False
    elif role == "tool":
        call_id = get("tool_call_id")
    elif role == "developer" and get("tools") is not None:
        fields = {"tools": _in_schemas_order(sent["tools"])}
    if get("task") is not None:
        fields = {"task": sent["task"], **(fields or {})}
    if stands_for := _STANDS_FOR.get(role):
        return Message(stands_for, parts, index, listed, name=get("name"), sent_role=role, fields=fields)
    key = "reasoning_content" if reasoning == get("reasoning_content") else "reasoning"
    return Message(
        role, parts, index, listed, reasoning, calls, call_id, get("name"), None, "message", fields, False, key
    )


def _in_schemas_order(tools: list[JsonObject]) -> list[JsonObject]:
    """The engine's schema orders the keys of a message's own tools. If one does not fit it, all stay as they are."""
    functions = [tool.get("function") or {"description": None} for tool in tools]
    if any(None in (function.get("description", ""), function.get("parameters", "")) for function in functions):
        return tools
    return [
        _keys_first(
            tool | {"function": _keys_first(function, "name", "description", "parameters", "strict")}, "function"
        )
        for tool, function in zip(tools, functions, strict=True)
    ]


def _keys_first(sent: JsonObject, *keys: str) -> JsonObject:
    return {key: sent[key] for key in keys if key in sent} | sent


def read_parts(builder: Builder, content: Any, parent: str, origin: int) -> tuple[str, ...]:
    """The engine reads the parts of Responses items in this way too."""
    parts = []
    for position, part in enumerate(content):
        if isinstance(part, str):
            parts.append(part)
        elif len(part) == 2 and part.get("type") in ("text", "input_text") and type(text := part.get("text")) is str:
            parts.append(text)
        elif (read := _read_part(builder, part, f"{parent}[{position}]", origin)) is not None:
            parts.append(read)
    return tuple(parts)


def _read_part(builder: Builder, part: JsonObject, path: str, origin: int) -> str | None:
    sent_type = part.get("type")
    if is_messages_block(part) and sent_type != "thinking":
        raise _belongs_to_messages(f"{path} ({part['type'][:100]})")
    fields = {key: value for key, value in part.items() if key not in _NOT_PASSED_ON}
    if sent_type in (None, "image_url", "input_image") and (url := part.get("image_url")) is not None:
        return builder.image(path, origin, image_size(url if isinstance(url, str) else url["url"], path), fields)
    if sent_type is None and part.get("text") is None:
        media = next((key for key in part if key.endswith(("_url", "_audio", "_embeds"))), None)
        builder.skip(path, media or required(part, "type", path), origin)
        return None
    if (found := _TEXTS.get("text" if sent_type is None else sent_type)) is None:
        builder.skip(path, part["type"], origin)
        return None
    key, kind = found
    builder.skip_unknown(part, known.PART | {key}, path, origin)
    text = required(part, key, path) if kind == "reference" else part.get(key)
    return text if text is None or (kind == "text" and not fields) else Part(text, kind, fields)


def _read_calls(builder: Builder, sent: list[JsonObject], path: str, origin: int) -> tuple[ToolCall, ...]:
    calls = []
    for position, call in enumerate(sent):
        if call.get("type") not in (None, "function"):
            builder.skip(f"{path}.tool_calls[{position}]", call["type"], origin, "assistant", call.get("id"))
            continue
        function = call.get("function") or required(call, "function", f"{path}.tool_calls[{position}]")
        calls.append(builder.call(call.get("id") or "", function["name"], function.get("arguments"), path))
        if not (known.CHAT_CALL.issuperset(call) and known.CHAT_FUNCTION_CALL.issuperset(function)):
            builder.skip_unknown(call, known.CHAT_CALL, f"{path}.tool_calls[{position}]", origin)
            builder.skip_unknown(function, known.CHAT_FUNCTION_CALL, f"{path}.tool_calls[{position}].function", origin)
    return tuple(calls)


def _belongs_to_messages(mark: str) -> InvalidRequest:
    """Read as Chat Completions, such a request would be counted with parts left out."""
    return InvalidRequest(
        f"{mark} belongs to the Anthropic Messages format; send the request to /v1/messages/count_tokens, "
        "or give the format `messages`"
    )
