"""Divides a request's count among its system prompt, tools, messages, images and the template."""

from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from itertools import accumulate, pairwise
from typing import Any, Literal

from msgspec import Struct
from msgspec.structs import astuple

from zenbat.conversation import TOP_LEVEL, Conversation, JsonObject, Prompt, Segment, prompt_text
from zenbat.counting import Counter
from zenbat.insight.history import history_of
from zenbat.insight.marking import Span, find_spans
from zenbat.insight.tool_sizes import reference_sizes, references, tool_sizes
from zenbat.requests import Format

_PREVIEW = 60


class Part(Struct, gc=False):
    kind: Literal["system", "tool", "message", "image", "template", "text"]
    # Its place in the request, such as `messages[2]`.
    path: str
    # A role, or a tool's name.
    label: str
    preview: str = ""
    tokens: int = 0


def preview(text: str) -> str:
    return " ".join(text[: 2 * _PREVIEW].split())[:_PREVIEW]


def divide(
    counter: Counter, body: Mapping[str, Any], format: Format, conversation: Conversation, prompt: Prompt, tokens: int
) -> list[Part]:
    """`tokens` is the count of `prompt`. The parts add up to that, plus the images."""
    key, history = history_of(body, format)
    paths = [key] if isinstance(body.get(key), str) else [f"{key}[{index}]" for index in range(len(history))]
    items = {index: _item_part(item, path) for index, (item, path) in enumerate(zip(history, paths, strict=False))}
    top_level = "instructions" if format == "responses" else "system"
    system = Part("system", top_level, "system")
    _measure_messages(counter, conversation, prompt, {**items, TOP_LEVEL: system})

    sizes = tool_sizes(counter, conversation)
    tools = [
        Part("tool", path, tool["function"]["name"], preview(tool["function"]["description"] or ""), size)
        for path, tool, size in zip(conversation.tool_paths, conversation.tools, sizes, strict=True)
    ]

    template = Part("template", "template", "template", tokens=_settle([system, *tools, *items.values()], tokens))
    images = defaultdict(list)
    for image in counter.images(conversation):
        images[image.origin].append(Part("image", image.path, "image", tokens=image.tokens or 0))
    parts = [system, *images[TOP_LEVEL]] if body.get(top_level) else []
    # Tools stand after the opening system messages, as in most prompts.
    for index, part in items.items():
        if part.kind != "system":
            parts += tools
            tools = []
        parts += (part, *images.get(index, ()))
    return [*parts, *tools, template]


def _item_part(item: JsonObject, path: str) -> Part:
    label = role if isinstance(role := item.get("role"), str) else item["type"]
    return Part("system" if label in ("system", "developer") else "message", path, label[:_PREVIEW])


def _measure_messages(counter: Counter, conversation: Conversation, prompt: Prompt, parts: dict[int, Part]) -> None:
    messages = conversation.messages
    spelled = counter.segments(prompt)
    spans = find_spans(counter, conversation, prompt_text(spelled))
    written: defaultdict[int, list[Segment]] = defaultdict(list)
    for span, segments in zip(spans, _slices(spelled, spans), strict=True):
        written[messages[span.source[0]].origin] += segments
    for origin, segments in written.items():
        parts[origin].tokens = counter.count_prompt(segments)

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


def _settle(parts: list[Part], tokens: int) -> int:
    """What is left for the template. If it writes so little that the parts share tokens, they shrink in proportion."""
    sums = list(accumulate([part.tokens for part in parts], initial=0))
    if sums[-1] <= tokens:
        return tokens - sums[-1]
    for part, (before, after) in zip(parts, pairwise(sums), strict=True):
        part.tokens = after * tokens // sums[-1] - before * tokens // sums[-1]
    return 0
