"""A conversation's messages, in the shape that vLLM gives to a Jinja template."""

from collections.abc import Sequence
from typing import Any, Literal

from msgspec.structs import replace

from zenbat.conversation import JsonObject, Message

# "list if several" gives the prompt that "list" does, sooner, where a template takes a string as well.
Passing = Literal["joined", "list", "list if several"]


def template_messages(messages: Sequence[Message], passing: Passing, result_joiner: str) -> list[JsonObject]:
    shaped = []
    for message in messages:
        role, parts = message.role, message.parts
        content: Any
        if len(parts) == 1 and (passing != "list" or role == "tool"):
            content = parts[0]
        elif passing == "joined":
            content = (result_joiner if role == "tool" else "\n").join(filter(None, parts))
        elif role == "tool":
            content = result_joiner.join(parts)
        elif parts or passing == "list":
            content = [{"type": "text", "text": part} for part in parts]
        else:
            content = ""
        item = {"role": role, "content": content}
        if message.calls:
            item["tool_calls"] = [
                {"id": call.id, "type": "function", "function": {"name": call.name, "arguments": call.arguments}}
                for call in message.calls
            ]
        if message.reasoning is not None:
            # Templates read it under any of these names.
            item["reasoning_content"] = item["reasoning"] = item["thinking"] = message.reasoning
        if message.call_id is not None:
            item["tool_call_id"] = message.call_id
        if message.name is not None:
            item["name"] = message.name
        shaped.append(item)
    return shaped


def merge_system(messages: list[Message], part_joiner: str) -> list[Message]:
    system = [message for message in messages if message.role == "system"]
    if not system or (len(system) == 1 and messages[0].role == "system"):
        return messages
    text = "\n\n".join([part_joiner.join(filter(None, message.parts)) for message in system])
    return [replace(system[0], parts=(text,)), *[message for message in messages if message.role != "system"]]
