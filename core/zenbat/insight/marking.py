"""Finds what each message wrote in a prompt, for any template, by rendering again with markers around its texts."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise
from typing import NamedTuple

from msgspec.structs import replace

from zenbat.conversation import Conversation, Message, ToolCall, prompt_text
from zenbat.counting import Counter
from zenbat.json_text import to_json

# Digits pass through JSON, escaping and changes of case. The one 9 keeps the marker from overlapping itself.
MARK = "9" + "".join(secrets.choice("012345678") for _ in range(17))
# A marker is MARK, a kind, and the number of its slot.
_OPEN, _CLOSE, _KEY, _VALUE = "1", "2", "3", "4"
_LABEL = 9
_SLACK = 256
_SEARCH_EFFORT = 16

# A message's index in the conversation, a field of it, and the position of a call.
Source = tuple[int, str, int]


class Span(NamedTuple):
    source: Source
    start: int
    end: int


def render_trial(counter: Counter, conversation: Conversation) -> str | None:
    """None if the template does not take this altered conversation. That must not fail one that it does take."""
    try:
        return prompt_text(counter.render(conversation))
    except Exception:
        return None


def find_spans(counter: Counter, conversation: Conversation, prompt: str) -> list[Span]:
    """In the prompt's order, and never overlapping."""
    marker = _Marker()
    messages = [marker.message(message, index) for index, message in enumerate(conversation.messages)]

    def render(messages: list[Message]) -> str:
        return render_trial(counter, replace(conversation, messages=messages)) or ""

    marked = render(messages)
    if MARK not in marked:
        # The texts are then looked for as they were sent.
        marked = "".join([text for m in messages for text in (m.reasoning or "", *m.parts)])
    labels, gaps = _take_apart(marked, len(marker.slots))
    spans = marker.spans(labels, gaps, lambda: render(list(map(_without_values, messages))))
    unmarked = "".join(gaps)
    return spans if unmarked == prompt else list(_relocate(spans, unmarked, prompt))


class _Slot(NamedTuple):
    source: Source
    text: str


class _Marker:
    def __init__(self) -> None:
        self.slots: list[_Slot] = []

    def message(self, message: Message, index: int) -> Message:
        source = (index, "parts", 0)
        return replace(
            message,
            parts=tuple([self._text(part, source) for part in message.parts]),
            reasoning=message.reasoning and self._text(message.reasoning, (index, "reasoning", 0)),
            calls=message.calls and tuple([self._call(c, (index, "calls", at)) for at, c in enumerate(message.calls)]),
            name=message.name and self._text(message.name, source),
        )

    def _slot(self, source: Source, text: str) -> str:
        self.slots.append(_Slot(source, text))
        return f"{len(self.slots) - 1:08}"

    def _text(self, text: str, source: Source) -> str:
        """The markers go inside any white space at the ends, so that a template can still trim it."""
        if not text:
            return text
        number = self._slot(source, text)
        core = text.strip() or text
        start = text.find(core[0])
        return f"{text[:start]}{MARK}{_OPEN}{number}{core}{MARK}{_CLOSE}{number}{text[start + len(core) :]}"

    def _call(self, call: ToolCall, source: Source) -> ToolCall:
        # One prefix for all keys keeps their sorted order.
        prefix = f"{MARK}{_KEY}{self._slot(source, '')}"
        arguments = {f"{prefix}{key}": value for key, value in call.arguments.items()}
        return ToolCall(call.id, self._text(call.name, source), arguments)

    def spans(self, labels: list[str], gaps: list[str], render_without_values: Callable[[], str]) -> list[Span]:
        """Marker n stands between gaps n and n + 1. Offsets are into the joined gaps."""
        offsets = list(accumulate(map(len, gaps)))
        endings = _argument_endings(render_without_values(), len(self.slots)) if _has_keys(labels) else {}
        spans: list[Span] = []
        named: set[str] = set()
        floor = 0
        for at, (label, following) in enumerate(pairwise([*labels, ""])):
            kind, number = label[0], label[1:]
            if kind == _CLOSE and at and labels[at - 1] == _OPEN + number:
                continue
            source, text = self.slots[int(number)]
            before, after = gaps[at], gaps[at + 1]
            start = end = offsets[at]
            if kind == _KEY:
                end += len(after) - (0 if following == label else _shared_end(after, endings.get(number, after)))
            elif source[1] == "calls" and number in named:
                # Some formats repeat a call's name in the frame of its result.
                continue
            elif following == _CLOSE + number:
                end += len(after)
                if text[0].isspace() or text[-1].isspace():
                    start, end = _with_spaces(text, before, gaps[at + 2], start, end)
            elif kind == _CLOSE:
                # The template kept only the end of the text, as it does after an inline `</think>`.
                start -= _shared_end(before, text.rstrip())
            else:
                end += _shared_start(after, text.lstrip())
            named.add(number)
            if end > (start := max(start, floor)):
                spans.append(Span(source, start, end))
                floor = end
        return spans


def _has_keys(labels: list[str]) -> bool:
    return any(label[0] == _KEY for label in labels)


def _take_apart(marked: str, slots: int) -> tuple[list[str], list[str]]:
    """The markers' labels, and the texts around them."""
    first, *rest = marked.split(MARK)
    labels, gaps = [], [first]
    for piece in rest:
        label = piece[:_LABEL]
        # A template that shortens texts can cut a marker.
        if len(label) == _LABEL and label.isdecimal() and int(label[1:]) < slots:
            labels.append(label)
            gaps.append(piece[_LABEL:])
        else:
            gaps[-1] += piece
    return labels, gaps


def _without_values(message: Message) -> Message:
    """A value of any type can end a call's arguments, so what follows them is learnt from a render without values."""
    if not message.calls:
        return message
    calls = [
        replace(call, arguments={key: f"{MARK}{_VALUE}{key[len(MARK) + 1 :][:8]}" for key in islice(call.arguments, 1)})
        for call in message.calls
    ]
    return replace(message, calls=tuple(calls))


def _argument_endings(marked: str, slots: int) -> dict[str, str]:
    labels, gaps = _take_apart(marked, slots)
    return {label[1:]: gap for label, gap in zip(labels, gaps[1:], strict=True) if label[0] == _VALUE}


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def _shared_end(one: str, other: str) -> int:
    return len(other) if one.endswith(other) else _shared_start(one[::-1], other[::-1])


def _with_spaces(text: str, before: str, after: str, start: int, end: int) -> tuple[int, int]:
    """Widens a span by the white space at its text's ends, where the template wrote that."""
    if text.isspace():
        return start, end
    lead, trail = text[: len(text) - len(text.lstrip())], text[len(text.rstrip()) :]
    start -= next((len(spaces) for spaces in _spellings(lead) if before.endswith(spaces)), 0)
    end += next((len(spaces) for spaces in _spellings(trail) if after.startswith(spaces)), 0)
    return start, end


def _spellings(spaces: str) -> Iterator[str]:
    yield spaces
    yield to_json(spaces)[1:-1]


def _relocate(spans: Sequence[Span], unmarked: str, prompt: str) -> Iterator[Span]:
    """Where the markers changed what the template did, each text is looked for in the true prompt, in order."""
    position = previous_end = 0
    effort = _SEARCH_EFFORT * len(prompt)
    surplus = max(0, len(prompt) - len(unmarked))
    for span in spans:
        text = unmarked[span.start : span.end]
        start = position + span.start - previous_end
        if not prompt.startswith(text, start):
            if text.isspace():
                continue
            # A search that fails costs its whole window, so once many have, only the neighbourhood is searched.
            near = start + len(text) + _SLACK
            low, high = (position, near + surplus) if effort > 0 else (max(position, start - _SLACK), near)
            if (start := prompt.find(text, low, high)) < 0:
                effort -= high - low
                continue
        position, previous_end = start + len(text), span.end
        yield Span(span.source, start, position)
