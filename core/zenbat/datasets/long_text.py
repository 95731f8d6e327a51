"""Cuts a stream of text into pieces whose counts add up to the count of the whole."""

from collections.abc import Iterable, Iterator

from zenbat.errors import LimitExceeded
from zenbat.tokenizers.encoder import Encoder

# A stretch that cannot be cut is held and tokenized whole, which can take fifty times its size in memory.
MAX_UNBROKEN_CHARS = 64_000_000


def cut_at_breaks(encoder: Encoder, texts: Iterable[str]) -> Iterator[str]:
    held = ""
    for text in texts:
        # Cut only once more has come, so that a short text is never searched.
        if held and (cut := encoder.last_break(held)):
            yield held[:cut]
            held = held[cut:]
        held += text
        if len(held) > MAX_UNBROKEN_CHARS:
            raise LimitExceeded(
                f"over {MAX_UNBROKEN_CHARS:,} characters with no place at which this tokenizer lets the text be cut"
            )
    yield held
