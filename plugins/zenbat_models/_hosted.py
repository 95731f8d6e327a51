"""The five rules that the contract of the twelve hosted ids adds to the engine's. docs/counting-rules.md lists them."""

from copy import replace

from zenbat import Conversation, Image, Message, kind_of

PATCH_PIXELS = 28
URL_IMAGE_TOKENS = 1024


def hosted(conversation: Conversation) -> Conversation:
    if conversation.images:
        conversation = replace(conversation, images=list(map(_with_tokens, conversation.images)))
    if conversation.format == "responses":
        return conversation
    messages = [
        replace(message, sent_role=None, fields=None) if message.sent_role == "developer" else message
        for message in conversation.messages
        if any(message.parts) or message.calls or message.role == "tool" or message.reasoning or _has_image(message)
    ]
    if conversation.tools and not messages:
        messages = [Message("user", ("",), listed=True)]
    return replace(
        conversation,
        messages=messages,
        # With no message and no reply to open, there is no prompt.
        add_generation_prompt=conversation.add_generation_prompt and bool(messages),
        tool_choice=None if conversation.format == "messages" else conversation.tool_choice,
        thinking_disabled=False,
    )


def hosted_with_one_system_message(conversation: Conversation) -> Conversation:
    """For a template that would lose a later system message."""
    conversation = hosted(conversation)
    system = [message for message in conversation.messages if message.role == "system"]
    if conversation.format == "responses" or system in ([], conversation.messages[:1]):
        return conversation
    texts = [text for message in system if (text := "".join(map(_without_billing_line, message.parts)))]
    images = [part for message in system for part in message.parts if kind_of(part) == "image"]
    first = replace(system[0], parts=("\n\n".join(texts), *images))
    return replace(conversation, messages=[first, *[m for m in conversation.messages if m.role != "system"]])


def _with_tokens(image: Image) -> Image:
    if image.size is None:
        return replace(image, tokens=URL_IMAGE_TOKENS)
    width, height = image.size
    return replace(image, tokens=-(-width // PATCH_PIXELS) * -(-height // PATCH_PIXELS))


def _has_image(message: Message) -> bool:
    return "image" in map(kind_of, message.parts)


def _without_billing_line(text: str) -> str:
    return text.partition("\n")[2] if text.startswith("x-anthropic-billing-header") else text
