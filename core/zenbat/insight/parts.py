"""Divides a request's count among its system prompt, tools, messages, images and the template."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator
from itertools import accumulate, pairwise
from typing import Literal

from msgspec import Struct
from msgspec.structs import astuple

from zenbat.conversation import TOP_LEVEL, Conversation, Message, Prompt, Segment, prompt_text
from zenbat.counting import Counter
from zenbat.insight.history import items_of
from zenbat.insight.marking import Span, find_spans
from zenbat.insight.tool_sizes import reference_sizes, references, tool_sizes
from zenbat.requests.editing import SentHistory

_PREVIEW = 60

Content = Literal["text", "reasoning", "tool_call", "tool_result"]


class Part(Struct, gc=False):
    kind: Literal["system", "tool", "message", "image", "template", "text"]
    # Its place in the request, such as `messages[2]`.
    path: str
    # A role, or a tool's name. Results have the role `tool` in every format.
    label: str
    preview: str = ""
    tokens: int = 0
    # For a message: what is in it, and the tool of each call that it makes or answers.
    holds: tuple[Content, ...] = ()
    tools: tuple[str, ...] = ()


def preview(text: str) -> str:
    return " ".join(text[: 2 * _PREVIEW].split())[:_PREVIEW]


def divide(
    counter: Counter, conversation: Conversation, history: SentHistory, prompt: Prompt, tokens: int
) -> list[Part]:
    """`tokens` is the count of `prompt`. The parts add up to that, plus the images."""
    items = dict(enumerate(_item_parts(conversation, history)))
    system = Part("system", conversation.path_of(TOP_LEVEL), "system", holds=("text",))
    _measure_messages(counter, conversation, prompt, {**items, TOP_LEVEL: system})

    sizes = tool_sizes(counter, conversation)
    tools = [
        Part("tool", path, tool["function"]["name"], preview(tool["function"]["description"] or ""), size)
        for path, tool, size in zip(conversation.tool_paths, conversation.tools, sizes, strict=True)
    ]

    template = Part("template", "template", "template", tokens=settle([system, *tools, *items.values()], tokens))
    images = defaultdict(list)
    for image in counter.images(conversation):
        images[image.origin].append(Part("image", image.path, "image", tokens=image.tokens or 0))
    parts = [system for message in conversation.messages[:1] if message.origin == TOP_LEVEL]
    # Tools stand after the opening system messages, as in most prompts.
    for index, part in items.items():
        if part.kind != "system":
            parts += tools
            tools = []
        parts += (part, *images.get(index, ()))
    return [*parts, *tools, template]


def _item_parts(conversation: Conversation, history: SentHistory) -> Iterator[Part]:
    names: dict[str | None, str] = {}
    for origin, item in enumerate(items_of(conversation, history)):
        holds: list[Content] = []
        tools: list[str] = []
        for message in item.messages:
            holds += _contents(message)
            for call in message.calls:
                names[call.id] = call.name
                tools.append(call.name)
            if message.role == "tool" and (name := names.get(message.call_id) or message.name):
                tools.append(name)
        last = item.messages[-1] if item.messages else None
        label = (last.sent_role or last.role) if last else history.label(origin)
        kind: Literal["system", "message"] = "system" if label in ("system", "developer") else "message"
        yield Part(kind, history.path(origin), label[:_PREVIEW], "", 0, tuple(dict.fromkeys(holds)), tuple(tools))


def _contents(message: Message) -> Iterator[Content]:
    if message.role == "tool":
        yield "tool_result"
        return
    is_reasoning_item = message.kind.startswith("reasoning")
    if message.reasoning or is_reasoning_item:
        yield "reasoning"
    if any(message.parts) and not is_reasoning_item:
        yield "text"
    if message.calls:
        yield "tool_call"


def _measure_messages(counter: Counter, conversation: Conversation, prompt: Prompt, parts: dict[int, Part]) -> None:
    messages = conversation.messages
    spelled = counter.segments(prompt)
    spans = find_spans(counter, conversation, prompt_text(spelled))
    written: dict[bool, list[tuple[Part, str]]] = {True: [], False: []}
    for span, segments in zip(spans, _slices(spelled, spans), strict=True):
        for text, special in segments:
            written[special].append((parts[messages[span.source[0]].origin], text))
    # All at once: a vocabulary that is asked only a few times is not compiled whole, which takes a second.
    for special, found in written.items():
        counts = counter.encoder.count_each([text for _, text in found], special) if found else []
        for (part, _), tokens in zip(found, counts, strict=True):
            part.tokens += tokens

    shown = {span.source[0] for span in spans}
    expanded = [message for index, message in enumerate(messages) if references(message) and index not in shown]
    for message, size in zip(expanded, reference_sizes(counter, conversation, expanded), strict=True):
        parts[message.origin].tokens += size

    for message in messages:
        texts = [*message.parts[:1], *[f"{call.name}()" for call in message.calls], message.reasoning or ""]
        parts[message.origin].preview = parts[message.origin].preview or preview(next(filter(None, texts), ""))


def _slices(prompt: list[Segment], spans: list[Span]) -> list[list[Segment]]:
    starts = list(accumulate([len(text) for text, _ in prompt], initial=0))
    return [
        [
            Segment(prompt[at].text[max(0, start - starts[at]) : end - starts[at]], prompt[at].special)
            for at in range(bisect_right(starts, start) - 1, bisect_right(starts, end - 1))
        ]
        for _, start, end in map(astuple, spans)
    ]


def settle(parts: list[Part], tokens: int) -> int:
    """What is left for the template. If it writes so little that the parts share tokens, they shrink in proportion."""
    sums = list(accumulate([part.tokens for part in parts], initial=0))
    if sums[-1] <= tokens:
        return tokens - sums[-1]
    for part, (before, after) in zip(parts, pairwise(sums), strict=True):
        part.tokens = after * tokens // sums[-1] - before * tokens // sums[-1]
    return 0
