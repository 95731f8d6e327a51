"""Small conversations that show how a format behaves, tried once when it is loaded."""

from collections.abc import Mapping
from typing import Any, NamedTuple, Self

from zenbat.conversation import Conversation, Message, ToolCall, prompt_text
from zenbat.errors import FormatRefused
from zenbat.templates import Renderer

SAMPLE_TURNS = 3

_SCHEMA = {"type": "object", "properties": {"key": {"type": "string", "description": "A key"}}, "required": ["key"]}
_TOOL = {"type": "function", "function": {"name": "declared_tool", "description": "A tool", "parameters": _SCHEMA}}
_QUESTION = Message("user", ("Question",))
_CALL = Message("assistant", calls=(ToolCall("call00001", "called_tool", {"key": "call_argument"}),))
_RESULT = Message("tool", ("Result",), call_id="call00001")


class Samples(NamedTuple):
    prompts: list[str]
    show_tools: bool
    show_calls: bool

    @classmethod
    def of(cls, render: Renderer, options: Mapping[str, Any]) -> Self:
        chat = [_QUESTION, *[Message("assistant", ("Answer",)), _QUESTION] * SAMPLE_TURNS]
        plain, offer, loop = (
            try_render(render, Conversation(messages, tools, options=dict(options)))
            for messages, tools in (
                (chat, []),
                ([_QUESTION], [_TOOL]),
                ([_QUESTION, *[_CALL, _RESULT] * SAMPLE_TURNS], [_TOOL]),
            )
        )
        return cls(
            [prompt for prompt in (plain, loop) if prompt],
            # What a format refuses is not lost: the caller gets an error.
            show_tools=offer is None or "declared_tool" in offer,
            show_calls=loop is None or "called_tool" in loop or "call_argument" in loop,
        )


def try_render(render: Renderer, conversation: Conversation) -> str | None:
    """The prompt's text, or None if the format refuses."""
    try:
        return prompt_text(render(conversation))
    except FormatRefused:
        return None
