"""Counts a conversation as a trainer sees it, and the assistant's part of it."""

from itertools import accumulate
from secrets import token_hex

from zenbat.conversation import JsonObject
from zenbat.counting import Count, Counter
from zenbat.datasets.turn_headers import TurnHeaders, shared_start
from zenbat.requests.dataset_rows import Chat, template_variables

_MARK = token_hex(16)
# Enough on each side of the start of the assistant's text to show which token it starts in.
_EDGE_CHARS = 64


class TrainingCount(Count):
    # How many of the tokens are the assistant's, if the template shows where they are.
    assistant: int | None = None


class TrainingCounter:
    """The assistant's part is what the template marks with `{% generation %}`, or else what follows its headers."""

    def __init__(self, counter: Counter) -> None:
        self._counter = counter
        self._headers = TurnHeaders(counter.render_as_is)

    def count(self, chat: Chat) -> TrainingCount:
        variables, uncounted = template_variables(chat)
        text, spans = self._render(variables)
        count = TrainingCount.of(self._counter.count_text(text), uncounted)
        if spans is not None:
            count.assistant = sum(self._tokens_in(text, *span) for span in spans)
        return count

    def _render(self, variables: JsonObject) -> tuple[str, list[tuple[int, int]] | None]:
        marked = self._counter.render_as_is(**variables | {"zenbat_generation_mark": _MARK})
        if _MARK not in marked:
            return marked, self._headers.assistant_spans(marked, variables)
        # A mark may stand in the way of a filter such as `trim`.
        text, pieces = self._counter.render_as_is(**variables), marked.split(_MARK)
        edges = list(accumulate(map(len, pieces[:-1])))
        return text, list(zip(edges[::2], edges[1::2], strict=False)) if "".join(pieces) == text else None

    def _tokens_in(self, text: str, start: int, end: int) -> int:
        """As in transformers' mask, a token that is partly the assistant's is the assistant's."""
        lead, encode = max(0, start - _EDGE_CHARS), self._counter.encoder.encode
        before = shared_start(encode(text[lead:start]), encode(text[lead : min(end, start + _EDGE_CHARS)]))
        return self._counter.count_text(text[lead:end]) - len(before)
