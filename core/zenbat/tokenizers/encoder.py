from abc import ABC, abstractmethod
from collections.abc import Sequence
from contextvars import ContextVar
from typing import NamedTuple

# A caller that must not be held up sets this. An encoder then raises `WouldWait` where it would load for seconds.
HURRIED = ContextVar("hurried", default=False)


class WouldWait(Exception):
    pass


class AddedToken(NamedTuple):
    text: str
    # True if the tokenizer always ends a stretch of text right before this token: it matches the raw text, takes
    # no space from its left and needs no word boundary.
    separates: bool


class Encoder(ABC):
    """A loaded tokenizer, safe to use from many threads. It never adds a start or end token, truncates or pads.

    A new kind needs only `encode` and `decode`; the rest makes it faster or more precise. With `special` false,
    a special token's spelling is ordinary text.
    """

    added_tokens: Sequence[AddedToken] = ()

    @abstractmethod
    def encode(self, text: str, special: bool = True) -> list[int]: ...

    @abstractmethod
    def decode(self, ids: Sequence[int]) -> str:
        """The text of `ids`, special tokens included. Raises `LookupError` for an id outside the vocabulary."""

    def count(self, text: str, special: bool = True) -> int:
        return len(self.encode(text, special))

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        return [self.count(text, special) for text in texts]

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        """Each token as the vocabulary spells it."""
        return [self.decode([token]) for token in ids]

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        """The UTF-8 that each token stands for, after any normalisation. It may be part of a character."""
        return [self.decode([token]).encode() for token in ids]

    def frame(self) -> tuple[list[int], list[int]]:
        """The ids that the tokenizer would put before and after a text if it were asked to. No count includes them."""
        return [], []

    def last_break(self, text: str) -> int:
        """A place near the end where `text` can be cut and the sides counted apart, whatever follows. 0 if none."""
        return 0

    def warm(self) -> None:  # noqa: B027
        """Do now any slow set-up that pays off only over many counts."""

    def settle(self) -> None:
        """As `warm`, but for good and on the engine that needs the least memory in each process that shares it."""
        self.warm()


class ForwardingEncoder(Encoder):
    """Encodes in a way of its own, and leaves all else to another encoder."""

    @property
    @abstractmethod
    def engine(self) -> Encoder: ...

    def decode(self, ids: Sequence[int]) -> str:
        return self.engine.decode(ids)

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        return self.engine.token_strings(ids)

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        return self.engine.token_bytes(ids)

    def frame(self) -> tuple[list[int], list[int]]:
        return self.engine.frame()

    def last_break(self, text: str) -> int:
        return self.engine.last_break(text)

    def warm(self) -> None:
        self.engine.warm()

    def settle(self) -> None:
        self.engine.settle()
