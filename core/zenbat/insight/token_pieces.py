"""The first tokens of a prompt, in a form that can be shown."""

from collections.abc import Iterator
from itertools import islice

from msgspec import Struct

from zenbat.conversation import Prompt, Segment
from zenbat.insight.offsets import INSIDE, encode_with_starts
from zenbat.tokenizers.encoder import Encoder

_CHARACTERS_PER_PIECE = 32
_SHORTEST_WINDOW = 4096


class TokenPiece(Struct, frozen=True):
    """One token, or the tokens that share a character."""

    text: str
    tokens: int
    ids: list[int]


def first_pieces(encoder: Encoder, prompt: Prompt, limit: int) -> list[TokenPiece]:
    segments = [Segment(prompt)] if isinstance(prompt, str) else prompt
    window = _SHORTEST_WINDOW + _CHARACTERS_PER_PIECE * limit
    pieces: list[TokenPiece] = []
    for segment in segments:
        if (wanted := limit - len(pieces)) == 0:
            break
        if isinstance(segment, int):
            pieces.append(TokenPiece(encoder.decode([segment]), 1, [segment]))
            continue
        text, special = segment
        # Only the start of a long text is encoded, where the tokenizer knows a place at which that changes nothing.
        end = encoder.last_break(text[:window]) if len(text) > window and special else 0
        found = list(islice(_pieces(encoder, text[:end], special), wanted)) if end else []
        pieces += found if len(found) == wanted else islice(_pieces(encoder, text, special), wanted)
    return pieces


def _pieces(encoder: Encoder, text: str, special: bool) -> Iterator[TokenPiece]:
    ids, starts = encode_with_starts(encoder, text, special)
    first = 0
    for index in range(1, len(starts)):
        if starts[index] != INSIDE:
            yield TokenPiece(text[starts[first] : starts[index]], index - first, ids[first:index])
            first = index
