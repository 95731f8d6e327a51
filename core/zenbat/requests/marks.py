"""The fields that belong to one wire format only. Each function gives the path of the first that it finds."""

from collections.abc import Iterator, Mapping
from typing import Any

_MESSAGES_BLOCKS = ("thinking", "redacted_thinking", "image", "document", "search_result")
_MESSAGES_ENDINGS = ("tool_use", "tool_result", "tool_addition", "tool_removal")
_CHAT_PARTS = ("image_url", "input_audio", "file", "refusal")
_CHAT_ROLES = ("tool", "function", "developer")
_CHAT_MESSAGE_FIELDS = ("tool_calls", "function_call", "reasoning", "reasoning_content", "refusal")
_CHAT_FIELDS = ("reasoning_effort", "add_generation_prompt", "response_format")


def top_level_messages_mark(body: Mapping[str, Any]) -> str | None:
    if body.get("system") is not None:
        return "the top-level `system`"
    for index, tool in objects(body.get("tools")):
        if "function" not in tool and (key := next((k for k in ("input_schema", "inputSchema") if k in tool), None)):
            return f"tools[{index}].{key}"
    return None


def messages_marks(body: Mapping[str, Any]) -> Iterator[tuple[str, bool]]:
    """Each with whether it rules Chat Completions out. The engine takes a thinking part in both."""
    if mark := top_level_messages_mark(body):
        yield mark, True
    for index, message in objects(body.get("messages")):
        if isinstance(content := message.get("content"), list):
            for position, block in objects(content):
                if is_messages_block(block):
                    yield f"messages[{index}].content[{position}] ({block['type'][:100]})", block["type"] != "thinking"


def chat_mark(body: Mapping[str, Any]) -> str | None:
    for index, message in objects(body.get("messages")):
        if message.get("role") in _CHAT_ROLES:
            return f"messages[{index}].role ({message['role']})"
        if len(message) > 2 and (field := next((field for field in _CHAT_MESSAGE_FIELDS if message.get(field)), None)):
            return f"messages[{index}].{field}"
        for position, part in objects(message.get("content")):
            if part.get("type") in _CHAT_PARTS:
                return f"messages[{index}].content[{position}] ({part['type']})"
    for index, tool in objects(body.get("tools")):
        if tool.get("function") is not None:
            return f"tools[{index}].function"
    return next((f"the top-level `{field}`" for field in _CHAT_FIELDS if body.get(field) is not None), None)


def is_messages_block(block: dict[str, Any]) -> bool:
    kind = block.get("type")
    if kind == "text" or not isinstance(kind, str):
        return False
    return (
        kind in _MESSAGES_BLOCKS
        or kind.endswith(_MESSAGES_ENDINGS)
        or (kind == "tool_reference" and "tool_name" in block)
    )


def objects(items: object) -> Iterator[tuple[int, dict[str, Any]]]:
    """The body has not been validated yet."""
    if isinstance(items, list):
        for index, item in enumerate(items):
            if isinstance(item, dict):
                yield index, item
