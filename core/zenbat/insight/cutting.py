"""Cuts and splits text between characters, at the ends of tokens where it can."""

from collections.abc import Iterator

from msgspec import Struct

from zenbat.counting import Counter
from zenbat.errors import InvalidRequest
from zenbat.insight.budget import DoesNotFit, choose_budget, whole_number
from zenbat.insight.offsets import cutting_points

# The last tokens of a window may differ from those of the whole text, so no piece ends among them.
_UNSETTLED_TOKENS = 16
_CHARACTERS_PER_TOKEN = 5
_SPLIT_WINDOW = 65_536
_LENGTHS_TRIED = 8


class Piece(Struct, frozen=True, gc=False):
    text: str
    tokens: int


class Cut(Struct, frozen=True):
    model: str
    text: str
    tokens: int
    budget: int


def cut(counter: Counter, text: str, budget: int | None = None) -> Cut:
    """The start of `text` that holds its first `budget` tokens; by default, a context window's worth."""
    budget = choose_budget(counter.model, budget, {})
    try:
        piece = next(_pieces(counter, text, budget, shortest_window=256), Piece("", 0))
    except DoesNotFit:
        piece = Piece("", 0)
    return Cut(counter.model.id, piece.text, piece.tokens, budget)


def split(counter: Counter, text: str, budget: int) -> list[Piece]:
    """Pieces that join to `text`. Each, counted alone, has at most `budget` tokens."""
    whole_number(budget, "budget", least=1)
    return list(_pieces(counter, text, budget, _SPLIT_WINDOW))


def _pieces(counter: Counter, text: str, budget: int, shortest_window: int) -> Iterator[Piece]:
    position, size = 0, max(shortest_window, _CHARACTERS_PER_TOKEN * budget)
    if 0 < len(text) <= max(size, _SPLIT_WINDOW) and (tokens := counter.count_text(text)) <= budget:
        yield Piece(text, tokens)
        return
    while position < len(text):
        before = position
        for piece in _pieces_of_window(counter, text[position : position + size], position, len(text), budget):
            position += len(piece.text)
            yield piece
        if position == before:
            size *= 2


def _pieces_of_window(counter: Counter, window: str, offset: int, text_length: int, budget: int) -> Iterator[Piece]:
    try:
        window.encode()
    except UnicodeEncodeError as error:
        raise InvalidRequest(f"the text holds a lone surrogate at character {offset + error.start}") from None
    starts = cutting_points(counter.encoder, window)
    count, last = counter.encoder.count, len(starts) - 1
    is_final = offset + len(window) == text_length
    position = first = next_start = 0
    while position < len(window) and (is_final or first + budget + _UNSETTLED_TOKENS <= last):
        end = min(first + budget, last)
        # Alone, a piece may take more tokens than it did in the text.
        while end > first:
            if starts[end] <= position:
                end -= 1
            elif (tokens := count(piece := window[position : starts[end]])) > budget:
                end -= max(1, (tokens - budget) // 2)
            else:
                first = end
                break
        else:
            # The search goes on from where it stopped, since that token can lie many pieces ahead.
            next_start = next(index for index in range(max(first, next_start), last + 1) if starts[index] > position)
            stop = min(starts[next_start], position + _CHARACTERS_PER_TOKEN * (budget + _UNSETTLED_TOKENS))
            piece, tokens = _some_characters(counter, window[position:stop], offset + position, budget)
            if position + len(piece) == starts[next_start]:
                first = next_start
        position += len(piece)
        while first < last and starts[first + 1] == position:
            first += 1
        yield Piece(piece, tokens)


def _some_characters(counter: Counter, text: str, offset: int, budget: int) -> tuple[str, int]:
    """For where no token ends between two characters within the budget."""
    fitting, end = 0, len(text)
    # A longer text can take fewer tokens, so the last few lengths are each tried.
    while end - fitting > _LENGTHS_TRIED:
        middle = (fitting + end) // 2
        fitting, end = (middle, end) if counter.count_text(text[:middle]) <= budget else (fitting, middle)
    while (tokens := counter.count_text(text[:end])) > budget:
        if end == 1:
            raise DoesNotFit(f"character {offset:,} of the text (U+{ord(text[0]):04X}) alone takes", tokens, budget)
        end -= 1
    return text[:end], tokens
