"""A made-up chat format. Each turn is `role: text`, and ends with the special token `</s>`."""

from zenbat import Conversation, Message, Segment, to_json


def render(conversation: Conversation) -> list[Segment]:
    turns = [f"tools: {to_json(conversation.tools)}"] if conversation.tools else []
    turns += map(_turn, conversation.messages)
    # With special=False, a `</s>` that a user types is ordinary text.
    segments = [segment for turn in turns for segment in (Segment(turn, special=False), Segment("</s>"))]
    if conversation.continue_final_message:
        segments.pop()
    if conversation.add_generation_prompt:
        segments.append(Segment("assistant:"))
    return segments


def _turn(message: Message) -> str:
    thoughts = [f"({message.reasoning})"] if message.reasoning else []
    calls = [f"call {call.name} {to_json(call.arguments)}" for call in message.calls]
    return " ".join([f"{message.role}:", *thoughts, *message.parts, *calls])
