"""The fields that belong to one wire format only. Each function gives the path of the first that it finds."""

from collections.abc import Iterator, Mapping
from typing import Any

_MESSAGES_BLOCKS = ("tool_use", "tool_result", "thinking", "redacted_thinking", "image", "document", "search_result")
_CHAT_PARTS = ("image_url", "input_audio", "file", "refusal")
_CHAT_ROLES = ("tool", "function", "developer")
_CHAT_MESSAGE_FIELDS = ("tool_calls", "function_call", "reasoning", "reasoning_content", "refusal")
_CHAT_FIELDS = ("reasoning_effort", "chat_template_kwargs", "add_generation_prompt", "response_format")


def messages_mark(body: Mapping[str, Any]) -> str | None:
    if body.get("system") is not None:
        return "the top-level `system`"
    for index, message in objects(body.get("messages")):
        if isinstance(content := message.get("content"), list):
            for position, block in objects(content):
                if _is_messages_block(block):
                    return f"messages[{index}].content[{position}] ({block['type'][:100]})"
    for index, tool in objects(body.get("tools")):
        if tool.get("input_schema") is not None:
            return f"tools[{index}].input_schema"
    return None


def chat_mark(body: Mapping[str, Any]) -> str | None:
    for index, message in objects(body.get("messages")):
        if message.get("role") in _CHAT_ROLES:
            return f"messages[{index}].role ({message['role']})"
        if field := next((field for field in _CHAT_MESSAGE_FIELDS if message.get(field)), None):
            return f"messages[{index}].{field}"
        for position, part in objects(message.get("content")):
            if part.get("type") in _CHAT_PARTS:
                return f"messages[{index}].content[{position}] ({part['type']})"
    for index, tool in objects(body.get("tools")):
        if tool.get("function") is not None:
            return f"tools[{index}].function"
    return next((f"the top-level `{field}`" for field in _CHAT_FIELDS if body.get(field) is not None), None)


def _is_messages_block(block: dict[str, Any]) -> bool:
    kind = block.get("type")
    if kind == "text" or not isinstance(kind, str):
        return False
    return (
        kind in _MESSAGES_BLOCKS
        or kind.endswith(("_tool_use", "_tool_result"))
        or (kind == "tool_reference" and "tool_name" in block)
    )


def objects(items: object) -> Iterator[tuple[int, dict[str, Any]]]:
    """The body has not been validated yet."""
    if isinstance(items, list):
        for index, item in enumerate(items):
            if isinstance(item, dict):
                yield index, item
