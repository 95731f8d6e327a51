"""The one inner request type: every wire format is read into it, and every template is given it."""

from collections.abc import Mapping
from typing import Any, Literal, NamedTuple, Self

from msgspec import Struct, field

from zenbat.memo import Memo

Format = Literal["chat", "messages", "responses"]
JsonObject = dict[str, Any]

# The origin of what stands outside the request's list of messages, such as a top-level `system`.
TOP_LEVEL = -1


class Image(Struct, frozen=True):
    path: str
    origin: int
    # Width and height. None for a URL, which is never fetched.
    size: tuple[int, int] | None
    # What it adds to the prompt's own tokens. Where a model's rules set this, the template is not shown the image.
    tokens: int | None = None


PartKind = Literal["text", "thinking", "refusal", "reference", "loaded_tools", "image"]


class Part(str):
    """A part that is more than plain text. As a string it is what a format without a place for its kind writes.

    A `reference` is a tool's name. `loaded_tools` is the JSON of the tools that a search found, with their `names`
    in `fields`. An `image` is empty. Otherwise `fields` holds the keys that the engine passes on unread.
    """

    kind: PartKind
    fields: Mapping[str, Any]
    image: Image | None

    def __new__(
        cls, text: str, kind: PartKind = "text", fields: Mapping[str, Any] = frozendict(), image: Image | None = None
    ) -> Self:
        part = super().__new__(cls, text)
        part.kind, part.fields, part.image = kind, fields, image
        return part

    def holding(self, text: str) -> Part:
        return Part(text, self.kind, self.fields, self.image)


def kind_of(part: str) -> PartKind:
    return part.kind if isinstance(part, Part) else "text"


def with_text(part: str, text: str) -> str:
    """Another text in the place of `part`, of the same kind."""
    return part.holding(text) if isinstance(part, Part) else text


# These hold no cycles, and a long chat has so many that the garbage collector would slow it more than linearly.
class ToolCall(Struct, frozen=True, gc=False):
    id: str
    name: str
    # Empty where the request's are not a JSON object.
    arguments: JsonObject
    # The arguments as they were sent, if that was as a string.
    text: str | None = None
    # Only in a Responses item. A format that does not take items finds it in front of the name.
    namespace: str | None = None


class Message(Struct, frozen=True, gc=False):
    # system, user, assistant or tool; or a role that only some formats know, as it was sent.
    role: str
    parts: tuple[str, ...] = ()
    # The index of the request's message or item that this one came from.
    origin: int = TOP_LEVEL
    # Whether the content was sent as a list.
    listed: bool = False
    reasoning: str | None = None
    calls: tuple[ToolCall, ...] = ()
    # On a tool result: the call that it answers.
    call_id: str | None = None
    name: str | None = None
    # `developer` for a system message that was sent as one, and `function` for such a result.
    sent_role: str | None = None
    # For a Responses item: its type, or `reasoning_summary` for reasoning that has no content.
    kind: str = "message"
    # What few formats read: a `task`, or a developer message's `tools`.
    fields: JsonObject | None = None
    # Whether the request marks it as one to be continued.
    unfinished: bool = False
    # The key that held `reasoning` in a Chat Completions message. llama-server reads only this one.
    reasoning_key: str = "reasoning_content"


class Uncounted(Struct, frozen=True):
    """A part of a request that adds nothing to its count."""

    path: str
    cause: str
    origin: int = TOP_LEVEL
    # Where it has a place in the history: whose turn it is part of, and the call that it makes or answers.
    role: str | None = None
    call_id: str | None = None

    def __str__(self) -> str:
        return f"{self.path}: {self.cause}"


class Conversation(Struct, frozen=True):
    """Templates must not change it, or anything in it."""

    messages: list[Message] = field(default_factory=list)
    # Each is {"type": "function", "function": {name, description, parameters}}, with None for either of the last
    # two if it was not sent, and with `strict` and `defer_loading` after them if they were.
    tools: list[JsonObject] = field(default_factory=list)
    options: JsonObject = field(default_factory=dict)
    add_generation_prompt: bool = True
    continue_final_message: bool = False
    tool_choice: str | JsonObject | None = None
    response_format: JsonObject | None = None
    # A template finds these among the options.
    documents: list[JsonObject] | None = None
    # The request's own reasoning effort. A template finds it among the options too.
    effort: str | None = None
    # Whether a Messages request turns thinking off. The effort that stands for this depends on the model.
    thinking_disabled: bool = False
    # The types of all the tools that were sent. None, unlike (), means that a template gets no list of tools at all.
    tool_types: tuple[str, ...] | None = None
    add_special_tokens: bool = False
    # Whether the request has `chat_template_kwargs`, even an empty one.
    sends_options: bool = False
    # The blocks of a Messages request's `system` that vLLM drops and llama-server keeps.
    billing_line: str = ""
    # The number of tokens to which the engine is asked to cut the prompt.
    truncate_to: int | None = None

    format: Format = "chat"
    # For each tool, where it stands in the request.
    tool_paths: list[str] = field(default_factory=list)
    # Whether the history adds or removes tools. `tools` is then the list as it stands at the end.
    edits_tools: bool = False
    images: list[Image] = field(default_factory=list)
    uncounted: list[Uncounted] = field(default_factory=list)
    # The empty text blocks of a Messages request's turns. vLLM drops them, so they are in no message.
    blanks: list[Uncounted] = field(default_factory=list)
    # For a caller that wants a render to give up early: what takes the place of limits.FREE_PROMPT_CHARS.
    free_prompt_chars: int | None = None
    # For a caller that knows the request's session.
    memo: Memo | None = None

    def path_of(self, origin: int) -> str:
        history, head = ("input", "instructions") if self.format == "responses" else ("messages", "system")
        return head if origin == TOP_LEVEL else f"{history}[{origin}]"


class Traits:
    """Where the engine converts a request differently from one format to another. A renderer may inherit this."""

    # Whether it stands for another engine than vLLM, and so takes the conversation as it was read.
    converts_itself: bool = False
    # Whether a Messages request's system messages are joined into one at the start. None: found by trying.
    merges_system: bool | None = None
    # Whether the result of a tool search is given as references, not as the tools' JSON.
    shows_references: bool = False
    # Whether a system message keeps the billing line that Claude Code starts it with.
    keeps_billing_line: bool = False
    # Whether Responses items come one to a message, and arguments are written as they were sent.
    takes_items: bool = False
    # Whether a reasoning item that has only a summary is written empty.
    drops_summaries: bool = False
    # Whether `add_special_tokens` puts the tokenizer's own start and end tokens around a prompt that is one text.
    is_framed: bool = True
    # Whether `truncate_prompt_tokens` cuts the prompt.
    truncates: bool = True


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
