"""Anthropic Messages -> Conversation."""

from collections.abc import Mapping
from typing import Any

from zenbat import images
from zenbat.conversation import TOP_LEVEL, Conversation, ToolCall
from zenbat.errors import InvalidField
from zenbat.requests.builder import BILLING_HEADER, NO_EARLIER, Builder, Earlier, check_lengths, without_billing_line
from zenbat.requests.messages_schema import AnthropicTool, MessagesRequest
from zenbat.requests.validation import validate


def read_messages(body: Mapping[str, Any], earlier: Earlier = NO_EARLIER) -> Conversation:
    check_lengths(body, "messages")
    request = validate(MessagesRequest, body)
    builder = Builder()
    _read_turn(builder, "system", request.get("system"), TOP_LEVEL)
    builder.resume(earlier)
    for index, (message, sent) in enumerate(zip(request["messages"], body["messages"], strict=True), earlier.length):
        _read_turn(builder, message["role"], message.get("content"), index)
        # Chat Completions fields, which would otherwise go missing in silence.
        for key in ("tool_calls", "reasoning", "reasoning_content") if len(sent) > len(message) else ():
            if sent.get(key):
                builder.skip(f"messages[{index}].{key}", "not a field of the Messages format")
    for index, tool in enumerate(request.get("tools") or ()):
        _read_tool(builder, tool, index)
    return builder.finish()


def _read_tool(builder: Builder, tool: AnthropicTool, index: int) -> None:
    kind, schema = tool.get("type") or "custom", tool.get("input_schema")
    if schema is None and (kind != "custom" or tool.get("name") is None):
        builder.skip(f"tools[{index}]", kind)
    elif tool.get("name") is None:
        raise InvalidField(f"tools[{index}].name: Field required")
    else:
        builder.add_tool({**tool, "parameters": schema}, index)


def _read_turn(builder: Builder, role: str, content: Any, origin: int) -> None:
    parts: list[str] = []
    thoughts: list[str] = []
    calls: list[ToolCall] = []
    has_image = False
    if isinstance(content, str):
        content = [without_billing_line(content) if role in ("system", "developer") else content]
    for position, block in enumerate(content or ()):
        if isinstance(block, str) or (kind := block["type"]) == "text":
            _read_text(block, parts)
        elif kind == "tool_result" and origin != TOP_LEVEL:
            result: list[str] = []
            references: list[str] = []
            if isinstance(inner := block.get("content"), str):
                _read_text(inner, result)
            else:
                _read_content(builder, inner, f"{_path(origin)}[{position}].content", origin, result, references)
            builder.add_result(result, references, block.get("tool_use_id"), None, origin)
        elif kind == "tool_use" and role == "assistant":
            calls.append(builder.call(block.get("id"), block["name"], block.get("input"), "messages", origin))
        elif kind == "thinking" and role == "assistant":
            thoughts.append(block.get("thinking") or "")
        else:
            images_before = len(builder.images)
            _read_block(builder, block, _path(origin), position, origin, parts, parts)
            has_image = has_image or len(builder.images) > images_before

    if role == "assistant":
        builder.add_turn("assistant", parts, origin, has_image, "".join(thoughts) if thoughts else None, calls)
    elif role == "user":
        builder.add_turn("user", parts, origin, has_image)
    else:
        text = "".join([part for part in parts if not part.startswith(BILLING_HEADER)])
        builder.add_turn("system", [text], origin, has_image)


def _path(origin: int) -> str:
    return "system" if origin == TOP_LEVEL else f"messages[{origin}].content"


def _read_text(block: Any, parts: list[str]) -> None:
    if text := (block if isinstance(block, str) else block.get("text")):
        parts.append(text)


def _read_content(
    builder: Builder, content: Any, path: str, origin: int, parts: list[str], references: list[str]
) -> None:
    for position, block in enumerate([content] if isinstance(content, str) else content or ()):
        _read_block(builder, block, path, position, origin, parts, references)


def _read_block(
    builder: Builder, block: Any, parent: str, position: int, origin: int, parts: list[str], references: list[str]
) -> None:
    if isinstance(block, str) or block["type"] == "text":
        _read_text(block, parts)
        return
    path = f"{parent}[{position}]"
    # Validation leaves only `type` in a block that has no place where it stands.
    match block:
        case {"type": "image", "source": {"type": "base64", "data": data}}:
            builder.add_image(path, images.base64_tokens(data, path), origin)
        case {"type": "image", "source": {"type": "url", "url": url}}:
            builder.add_image(path, images.url_tokens(url, path), origin)
        case {"type": "document", "source": {"type": "text", "data": data}}:
            _read_content(builder, data, path, origin, parts, references)
        case {"type": "document", "source": {"type": "content", "content": content}}:
            _read_content(builder, content, f"{path}.source.content", origin, parts, references)
        case {"type": "search_result", "content": content}:
            _read_content(builder, content, f"{path}.content", origin, parts, references)
        case {"type": "tool_reference", "tool_name": name}:
            references.append(name)
        case _:
            builder.skip(path, block["type"])
