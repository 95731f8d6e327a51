"""Small conversations that show how a format behaves."""

from msgspec.structs import replace

from zenbat.conversation import Conversation, Format, Message, Part, ToolCall

SAMPLE_TURNS = 3

_SCHEMA = {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}}, "required": ["key"]}
_TOOL = {"type": "function", "function": {"name": "declared_tool", "description": "A tool", "parameters": _SCHEMA}}
_RULES, _QUESTION, _ANSWER = (Message(role, ("Text",)) for role in ("system", "user", "assistant"))
_CALLS = tuple(ToolCall(f"call0000{number}", "declared_tool", {"key": "value"}) for number in (1, 2))
_CALL = Message("assistant", calls=_CALLS[:1])
_RESULT, _SECOND_RESULT = (Message("tool", ("Text",), call_id=call.id) for call in _CALLS)


def long_samples() -> list[Conversation]:
    """A chat and an agent's loop, of SAMPLE_TURNS turns each."""
    chat, loop = [_QUESTION, *[_ANSWER, _QUESTION] * SAMPLE_TURNS], [_QUESTION, *[_CALL, _RESULT] * SAMPLE_TURNS]
    return [Conversation(chat), Conversation(loop, [_TOOL])]


def samples(format: Format) -> list[Conversation]:
    """The shapes of message that requests commonly have, each without tools and with them."""
    talking_call = replace(_CALL, parts=("Text",))
    chat = [_QUESTION, _ANSWER, _QUESTION, _ANSWER, _QUESTION]
    histories = [
        chat,
        [_RULES, *chat],
        [_in_parts(message) for message in (_RULES, *chat)],
        [_QUESTION, _QUESTION, _ANSWER, _ANSWER, _QUESTION, _ANSWER],
        [_QUESTION, _CALL, _RESULT, talking_call, _RESULT, _ANSWER, _QUESTION, talking_call, _RESULT],
        [_QUESTION, replace(_CALL, calls=_CALLS), _RESULT, _SECOND_RESULT],
        [_QUESTION, _CALL, replace(_RESULT, parts=(Part("declared_tool", "reference"), "Text"))],
        [_QUESTION, _CALL, _in_parts(_RESULT)],
    ]
    for rules in (_RULES, replace(_RULES, sent_role="developer"))[: 1 if format == "messages" else 2]:
        histories += [[rules, *chat], [_in_parts(rules), *chat], [_RULES, rules, _in_parts(rules), *chat]]
        histories += [[rules, _QUESTION, _ANSWER, rules, _QUESTION, rules], [_QUESTION, rules]]
    if format == "responses":
        histories = [[item for message in history for item in _as_items(message)] for history in histories]
    return [
        Conversation(history, tools, format=format, tool_paths=["tools[0]"] * len(tools))
        for history in histories
        for tools in ([], [_TOOL])
    ]


def _in_parts(message: Message) -> Message:
    return replace(message, parts=("Text", "Text"), listed=True)


def _as_items(message: Message) -> list[Message]:
    if message.role == "tool":
        return [replace(message, kind="function_call_output")]
    calls = [Message("assistant", calls=(call,), kind="function_call") for call in message.calls]
    thought = [Message("assistant", reasoning="Text", kind="reasoning")] if calls else []
    return [*thought, *([replace(message, calls=())] if message.parts else []), *calls]
