"""Finds what each message wrote in a prompt, for any template, by rendering again with markers around its texts."""

import secrets
from collections.abc import Callable, Iterator, Sequence
from itertools import accumulate, islice, pairwise

from msgspec import Struct
from msgspec.structs import replace

from zenbat.conversation import Conversation, Message, ToolCall, kind_of, prompt_text, with_text
from zenbat.counting import Counter
from zenbat.templates.json_text import to_json

# Digits pass through JSON, escaping and changes of case. The one 9 keeps the marker from overlapping itself.
MARK = "9" + "".join(secrets.choice("012345678") for _ in range(17))
# A marker is MARK, a kind, and the number of its slot.
_OPEN, _CLOSE, _KEY, _VALUE = "1", "2", "3", "4"
_LABEL = 9
_SLACK = 256
_SEARCH_EFFORT = 16

# A message's index in the conversation, a field of it, and the position of a call.
Source = tuple[int, str, int]


class Span(Struct, gc=False):
    source: Source
    start: int
    end: int


def render_trial(counter: Counter, conversation: Conversation) -> str | None:
    """None if the template does not take this altered conversation. That must not fail one that it does take."""
    try:
        return prompt_text(counter.segments(counter.render(conversation)))
    except Exception:
        return None


def find_spans(counter: Counter, conversation: Conversation, prompt: str) -> list[Span]:
    """In the prompt's order, and never overlapping."""

    def render(messages: list[Message]) -> str:
        return render_trial(counter, replace(conversation, messages=messages)) or ""

    # A format may refuse a name as long as a marked one.
    for marks_names in (True, False):
        marker = _Marker(marks_names, counter.prompter.traits.takes_items)
        messages = [marker.message(message, index) for index, message in enumerate(conversation.messages)]
        if MARK in (marked := render(messages)):
            break
    else:
        # The texts are then looked for as they were sent.
        marked = "".join([text for m in messages for text in (m.reasoning or "", *m.parts)])
    labels, gaps = _take_apart(marked, len(marker.slots))
    spans = marker.spans(labels, gaps, lambda: render(list(map(_without_values, messages))))
    unmarked = "".join(gaps)
    return spans if unmarked == prompt else list(_relocate(spans, unmarked, prompt))


class _Marker:
    def __init__(self, marks_names: bool, arguments_as_sent: bool) -> None:
        self._name = self._text if marks_names else lambda name, _: name
        self._arguments_as_sent = arguments_as_sent
        # Each text's source, and what of it stands before, between and after its markers.
        self.slots: list[tuple[Source, str, str, str]] = []

    def message(self, message: Message, index: int) -> Message:
        source = (index, "parts", 0)
        mark = self._reply if message.role == "assistant" else self._text
        return replace(
            message,
            parts=tuple(
                [
                    part if kind_of(part) == "reference" else with_text(part, mark(part, source))
                    for part in message.parts
                ]
            ),
            reasoning=message.reasoning and self._text(message.reasoning, (index, "reasoning", 0)),
            calls=message.calls and tuple([self._call(c, (index, "calls", at)) for at, c in enumerate(message.calls)]),
            name=message.name and self._name(message.name, source),
        )

    def _slot(self, source: Source, lead: str = "", text: str = "", trail: str = "") -> str:
        self.slots.append((source, lead, text, trail))
        return str(len(self.slots) - 1).zfill(_LABEL - 1)

    def _text(self, text: str, source: Source, before: str = "", after: str = "") -> str:
        """The markers go inside any white space at the ends, so that a template can still trim it."""
        if not text:
            return before + after
        core = text.strip() or text
        start = text.find(core[0])
        lead, trail = before + text[:start], text[start + len(core) :] + after
        number = self._slot(source, lead, core, trail)
        return f"{lead}{MARK}{_OPEN}{number}{core}{MARK}{_CLOSE}{number}{trail}"

    def _reply(self, text: str, source: Source) -> str:
        """Many templates take inline reasoning out of a reply, so the two are marked apart."""
        thought, closer, answer = text.partition("</think>")
        if not closer:
            return self._text(text, source)
        spaces, opener, inside = thought.partition("<think>")
        before, thought = (spaces + opener, inside) if opener and not spaces.strip() else ("", thought)
        if not thought.strip():
            return self._text(answer, source, before + thought + closer)
        return self._text(thought, source, before, closer) + self._text(answer, source)

    def _call(self, call: ToolCall, source: Source) -> ToolCall:
        name = self._name(call.name, source)
        if self._arguments_as_sent and call.text is not None:
            return replace(call, name=name, text=self._text(call.text, source))
        # One prefix for all keys keeps their sorted order.
        prefix = f"{MARK}{_KEY}{self._slot(source)}"
        arguments = {f"{prefix}{key}": value for key, value in call.arguments.items()}
        return ToolCall(call.id, name, arguments, None, call.namespace)

    def spans(self, labels: list[str], gaps: list[str], render_without_values: Callable[[], str]) -> list[Span]:
        """Marker n stands between gaps n and n + 1. Offsets are into the joined gaps."""
        offsets = list(accumulate(map(len, gaps)))
        has_keys = any(label[0] == _KEY for label in labels)
        endings = _argument_endings(render_without_values(), len(self.slots)) if has_keys else {}
        spans: list[Span] = []
        named: set[str] = set()
        floor = 0
        for at, (label, following) in enumerate(pairwise([*labels, ""])):
            kind, number = label[0], label[1:]
            if kind == _CLOSE and at and labels[at - 1] == _OPEN + number:
                continue
            source, lead, text, trail = self.slots[int(number)]
            before, after = gaps[at], gaps[at + 1]
            start = end = offsets[at]
            if kind == _KEY:
                end += len(after) - (0 if following == label else _shared_end(after, endings.get(number, after)))
            elif source[1] == "calls" and number in named:
                # Some formats repeat a call's name in the frame of its result.
                continue
            elif following == _CLOSE + number:
                end += len(after)
                start -= _written(lead, before.endswith) if lead else 0
                end += _written(trail, gaps[at + 2].startswith) if trail else 0
            elif kind == _CLOSE:
                # The template kept only the end of the text.
                start -= _shared_end(before, text)
            else:
                end += _shared_start(after, text)
            named.add(number)
            if end > (start := max(start, floor)):
                spans.append(Span(source, start, end))
                floor = end
        return spans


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
    calls = []
    for call in message.calls:
        # The first key stays, with its own marker, of another kind, as its value.
        arguments = {key: MARK + _VALUE + key[len(MARK) + 1 : len(MARK) + _LABEL] for key in islice(call.arguments, 1)}
        calls.append(ToolCall(call.id, call.name, arguments))
    return replace(message, calls=tuple(calls))


def _argument_endings(marked: str, slots: int) -> dict[str, str]:
    labels, gaps = _take_apart(marked, slots)
    return {label[1:]: gap for label, gap in zip(labels, gaps[1:], strict=True) if label[0] == _VALUE}


def _shared_start(one: str, other: str) -> int:
    pairs = enumerate(zip(one, other, strict=False))
    return next((at for at, (left, right) in pairs if left != right), min(len(one), len(other)))


def _shared_end(one: str, other: str) -> int:
    return len(other) if one.endswith(other) else _shared_start(one[::-1], other[::-1])


def _written(edge: str, stands_there: Callable[[str], bool]) -> int:
    """The length of what stands outside a text's marker, as the template wrote it. 0 if it was trimmed."""
    if stands_there(edge):
        return len(edge)
    escaped = to_json(edge)[1:-1]
    return len(escaped) if stands_there(escaped) else 0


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
