"""Where tokens start in the user's own text. The engines give no offsets, and may normalise what they encode."""

import codecs
import unicodedata
from collections.abc import Iterator
from functools import lru_cache
from itertools import accumulate
from weakref import WeakKeyDictionary

from zenbat.tokenizers.encoder import Encoder

# In place of an offset, for a token that starts inside a character.
INSIDE = -1

_CONTINUATION_BYTES = bytes(range(0x80, 0xC0))
_REPLACEMENT = "\ufffd"
# No character is spread over more tokens than this, unless the tokenizer has replaced it.
_LONGEST_GROUP = 24
_RESYNC_WINDOW = 256
# For each token that has been met, how many characters start in it. Spelling it costs more than encoding it.
_WIDTHS = WeakKeyDictionary[Encoder, dict[int, int]]()


def cutting_points(encoder: Encoder, text: str) -> list[int]:
    """As the offsets of `encode_with_starts`, but quick, for a caller that counts what it cuts.

    A token that starts inside a character may get that character's end.
    """
    ids, widths = encoder.encode(text), _WIDTHS.setdefault(encoder, {})
    try:
        starts = list(accumulate(map(widths.__getitem__, ids), initial=0))
    except KeyError:
        new = list(set(ids).difference(widths))
        widths.update(zip(new, map(_width, encoder.token_bytes(new)), strict=True))
        starts = list(accumulate(map(widths.__getitem__, ids), initial=0))
    return starts if starts[-1] == len(text) else encode_with_starts(encoder, text)[1]


def encode_with_starts(encoder: Encoder, text: str, special: bool = True) -> tuple[list[int], list[int]]:
    """The ids, and the offset at which each starts, followed by the text's length. Offsets never decrease."""
    ids = encoder.encode(text, special)
    distinct = list(set(ids))
    spelling = dict(zip(distinct, encoder.token_bytes(distinct), strict=True))
    spelled = list(map(spelling.__getitem__, ids))
    if b"".join(spelled) != text.encode():
        return ids, _aligned_starts(list(_groups(encoder, ids, spelling)), text, len(ids))
    starts = list(accumulate(map(_width, spelled), initial=0))
    for index in range(1, len(ids)):
        if spelled[index][:1] in _CONTINUATION_BYTES:
            starts[index] = INSIDE
    return ids, starts


def _width(spelled: bytes) -> int:
    return len(spelled.translate(None, _CONTINUATION_BYTES))


def _groups(encoder: Encoder, ids: list[int], spelling: dict[int, bytes]) -> Iterator[tuple[int, str]]:
    """Runs of tokens that spell whole characters: the first one's index, and the characters."""
    texts = {token: spelled.decode(errors="replace") for token, spelled in spelling.items()}
    index = 0
    while index < len(ids):
        text, size = texts[ids[index]], 1
        if _REPLACEMENT in text:
            text, size = _complete(encoder, ids[index : index + _LONGEST_GROUP], spelling)
        yield index, text
        index += size


def _complete(encoder: Encoder, ids: list[int], spelling: dict[int, bytes]) -> tuple[str, int]:
    # An encoder that only decodes spells a part of a character as U+FFFD, and needs the tokens together.
    has_bytes = type(encoder).token_bytes is not Encoder.token_bytes
    for size in range(1, len(ids) + 1):
        if has_bytes:
            data = b"".join([spelling[token] for token in ids[:size]])
            text, used = codecs.utf_8_decode(data, "replace", False)
            if used == len(data):
                return text, size
        elif not (text := encoder.decode(ids[:size])).endswith(_REPLACEMENT):
            return text, size
    return _REPLACEMENT, 1


def _aligned_starts(groups: list[tuple[int, str]], text: str, tokens: int) -> list[int]:
    starts = [INSIDE] * tokens + [len(text)]
    position = at = 0
    while at < len(groups):
        index, spelled = groups[at]
        starts[index] = position
        if text.startswith(spelled, position):
            position += len(spelled)
            at += 1
        else:
            position, used = _match(text, position, [spelled for _, spelled in groups[at : at + _LONGEST_GROUP]])
            at += used
    return starts


def _match(text: str, start: int, groups: list[str]) -> tuple[int, int]:
    """Where the fewest leading groups end in the text, and how many those are, given that they were normalised."""
    wanted = found = ""
    end = start
    for used, spelled in enumerate(groups, 1):
        wanted += "".join(map(_fold, spelled))
        while len(found) < len(wanted) and end < len(text):
            found += _fold(text[end])
            end += 1
        # Normalising reorders accents.
        if sorted(found) == sorted(wanted):
            return end, used
        if not set(wanted).issubset(found):
            break
    # The text was replaced, as by an unknown token. It reaches up to the next token's.
    following = next(filter(None, map(str.strip, groups[1:3])), "")
    resumes = text.find(following, start, start + _RESYNC_WINDOW) if following else -1
    return min(start + 1, len(text)) if resumes < 0 else start + len(text[start:resumes].rstrip()), 1


@lru_cache(maxsize=8192)
def _fold(character: str) -> str:
    """What is left of a character under any usual normaliser."""
    return "".join(filter(str.isprintable, unicodedata.normalize("NFKD", character).casefold())).replace(" ", "")
