"""An encoder that moves on to an engine that is slower to load and faster to count, once that pays."""

import threading
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path

from zenbat.errors import ModelUnavailable
from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.partial_bpe import PartialBpe
from zenbat.tokenizers.tokenizer_json import JsonEncoder
lazy from zenbat.tokenizers.fast import FastEncoder

# fastokens takes a second longer to load than `tokenizers`.
CHARS_WORTH_FASTOKENS = 100_000_000


class StagedEncoder(Encoder):
    """The stages are `first`, then `tokenizers` when that is outgrown, then fastokens for a vocabulary that has been
    compared. `warm` goes straight to the last. One engine is held at a time.

    `define` gives the vocabulary, and `source` names its file in errors. It warms itself after `cold_chars`
    characters. An `Encoder` as `first` stays for good if the next engine does not agree with it on `trial`.
    """

    def __init__(
        self,
        source: Path,
        define: Callable[[], Definition],
        first: Encoder | PartialBpe,
        cold_chars: int,
        trial: str = "",
    ) -> None:
        self.added_tokens = first.added_tokens
        self._source = source
        # None at the last stage.
        self._define: Callable[[], Definition] | None = define
        self._stage = first
        self._chars_left = cold_chars
        self._trial = trial
        self._promoting = threading.Lock()

    @property
    def engine(self) -> Encoder:
        """The stage that counts now, if it knows the whole vocabulary; else the next."""
        while isinstance(stage := self._stage, PartialBpe):
            self._promote(last=False)
        return stage

    def warm(self) -> None:
        self._promote(last=True)

    def _promote(self, *, last: bool) -> None:
        with self._promoting:
            if self._define is None or not (last or isinstance(self._stage, PartialBpe)):
                return
            definition = self._define()
            if isinstance(self._stage, PartialBpe):
                self._stage.forget_tables()
                try:
                    self._stage = (last and FastEncoder.of(definition)) or JsonEncoder(definition)
                except Exception as error:
                    message = f"cannot compile {self._source} ({error}); replace the file and restart"
                    raise ModelUnavailable(message) from error
            else:
                with suppress(ValueError):
                    self._try(definition, self._stage)
            if last:
                self._define = None

    def _try(self, definition: Definition, current: Encoder) -> None:
        faster: Encoder | None = FastEncoder.of(definition)
        if faster is None and not isinstance(current, JsonEncoder):
            faster = JsonEncoder(definition)
        if faster and faster.encode(self._trial) == current.encode(self._trial):
            self._stage = faster

    def _engine_for(self, texts: Sequence[str]) -> Encoder:
        self._chars_left -= sum(map(len, texts))
        if self._chars_left < 0:
            self.warm()
        return self.engine

    def count(self, text: str, special: bool = True) -> int:
        return self.count_each([text], special)[0] if self._define else self.engine.count(text, special)

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        stage = self._stage
        if isinstance(stage, PartialBpe) and (counts := stage.count_each(texts, special)) is not None:
            return counts
        return (self._engine_for(texts) if self._define else self.engine).count_each(texts, special)

    def encode(self, text: str, special: bool = True) -> list[int]:
        return self.engine.encode(text, special)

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


def load_definition(path: Path, definition: Definition) -> Encoder:
    if first := PartialBpe.of(definition):
        return StagedEncoder(path, lambda: definition, first, CHARS_WORTH_FASTOKENS)
    return JsonEncoder(definition)
