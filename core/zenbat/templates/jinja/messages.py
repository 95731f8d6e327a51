"""A conversation's messages, in the shape that vLLM and transformers give to a Jinja template."""

from functools import partial
from typing import Any

from zenbat.conversation import Conversation, JsonObject, Message, Part, kind_of
from zenbat.memo import Memo


def template_messages(
    conversation: Conversation, *, as_lists: bool, result_joiner: str, memo: Memo | None = None
) -> list[JsonObject]:
    """With a `memo`, other requests share the objects."""
    # A template may write a call as JSON, and its keys are in the order of the engine's schema for the format.
    style = as_lists, result_joiner, conversation.format == "responses"
    shape = partial(_shaped, *style)
    return memo.each(style, shape, conversation.messages) if memo else list(map(shape, conversation.messages))


def _shaped(as_lists: bool, result_joiner: str, name_first: bool, message: Message) -> JsonObject:
    role, parts = message.sent_role or message.role, message.parts
    content: Any
    if len(parts) == 1 and type(content := parts[0]) is str:
        if as_lists and role != "tool":
            content = [{"type": "text", "text": content}]
    elif not as_lists:
        content = (result_joiner if role == "tool" else "\n").join(filter(None, parts))
    elif role == "tool" and not any(kind_of(part) in ("image", "reference") for part in parts):
        content = result_joiner.join(parts)
    else:
        content = list(map(_part, parts))
    item = {"role": role, "content": content}
    if message.calls:
        item["tool_calls"] = [
            {
                "id": call.id,
                "function": {"name": call.name, "arguments": call.arguments}
                if name_first
                else {"arguments": call.arguments, "name": call.name},
                "type": "function",
            }
            for call in message.calls
        ]
    if (reasoning := message.reasoning) is not None:
        item = {"thinking": reasoning, **item, "reasoning": reasoning, "reasoning_content": reasoning}
    if message.call_id is not None:
        item["tool_call_id"] = message.call_id
    if message.name is not None:
        item["name"] = message.name
    return item | message.fields if message.fields else item


def _part(part: str) -> JsonObject:
    if not isinstance(part, Part):
        return {"type": "text", "text": part}
    if part.kind == "reference":
        return {"type": "tool_reference", "name": str(part)}
    return (
        {"type": "image", **part.fields} if part.kind == "image" else {"type": "text", "text": str(part), **part.fields}
    )


def merge_system(messages: list[Message], *, as_lists: bool) -> list[Message] | None:
    """All system text in one first message, or None if there is at most one and it is first."""
    system = [message for message in messages if message.role == "system"]
    if not system or (len(system) == 1 and messages[0].role == "system"):
        return None
    texts = ["\n".join([p for p in m.parts if (kind_of(p) not in _NO_TEXT if as_lists else p)]) for m in system]
    merged = Message("system", ("\n\n".join(filter(None, texts)),), system[0].origin)
    return [merged, *[message for message in messages if message.role != "system"]]


_NO_TEXT = ("image", "reference")
