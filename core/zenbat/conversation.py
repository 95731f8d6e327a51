"""The one inner request type: every wire format is read into it, and every template is given it."""

from typing import Any, Literal, NamedTuple

from msgspec import Struct, field

Role = Literal["system", "user", "assistant", "tool"]
JsonObject = dict[str, Any]

# The origin of what stands outside the request's list of messages, such as a top-level `system`.
TOP_LEVEL = -1


# These hold no cycles, and a long chat has so many that the garbage collector would slow it more than linearly.
class ToolCall(Struct, frozen=True, gc=False):
    id: str
    name: str
    arguments: JsonObject


class Message(Struct, frozen=True, gc=False):
    role: Role
    parts: tuple[str, ...] = ()
    reasoning: str | None = None
    calls: tuple[ToolCall, ...] = ()
    name: str | None = None
    # On a tool result: the call that it answers.
    call_id: str | None = None
    # On a tool result: the tools that it points to. Their names are also its first parts.
    references: tuple[str, ...] = ()
    # The index of the request's message that this one came from.
    origin: int = TOP_LEVEL


class Image(Struct, frozen=True):
    path: str
    tokens: int
    origin: int


class Conversation(Struct, frozen=True):
    """Templates must not change it, or anything in it."""

    messages: list[Message] = field(default_factory=list)
    # Each is {"type": "function", "function": {name, description, parameters, strict, defer_loading}}, without nulls.
    tools: list[JsonObject] = field(default_factory=list)
    # For each tool, its index in the request's `tools`.
    tool_origins: list[int] = field(default_factory=list)
    options: JsonObject = field(default_factory=dict)
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    tool_choice: str | JsonObject | None = None
    response_format: JsonObject | None = None
    images: list[Image] = field(default_factory=list)
    uncounted: list[str] = field(default_factory=list)
    # The request's field that `origin` is an index into.
    messages_key: str = "messages"
    # For a caller that wants a render to give up early: what takes the place of limits.FREE_PROMPT_CHARS.
    free_prompt_chars: int | None = None


class Segment(NamedTuple):
    """Text that is encoded alone. Where `special` is false, a special token's spelling is ordinary text."""

    text: str
    special: bool = True


# A string is one segment that may yield special tokens. An int is a token's id.
Prompt = str | list[Segment] | list[Segment | int]
# A string that has not been joined yet. Where one fragment ends means nothing.
Fragments = tuple[str, ...]
Rendered = Prompt | Fragments


def joined(rendered: Rendered) -> Prompt:
    return "".join(rendered) if isinstance(rendered, tuple) else rendered


def prompt_text(rendered: Rendered) -> str:
    """Token ids are left out, since only the tokenizer can spell them: see `Counter.segments`."""
    prompt = joined(rendered)
    return prompt if isinstance(prompt, str) else "".join([part.text for part in prompt if not isinstance(part, int)])
