"""Starts on what loads soonest, and moves to a faster engine once its loading time pays off."""

import threading
from collections.abc import Callable, Iterable, Sequence
from contextlib import suppress
from itertools import product
from pathlib import Path
from typing import Self

import msgspec

from zenbat.errors import ModelUnavailable
from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.encoder import Encoder, ForwardingEncoder
from zenbat.tokenizers.spelling import to_byte_level
from zenbat.tokenizers.token_index import TokenIndex, cached_index
from zenbat.tokenizers.tokenizer_json import JsonEncoder
lazy from zenbat.memory import trim
lazy from zenbat.tokenizers.fast import FastEncoder

# fastokens takes a second longer to load than `tokenizers`.
CHARS_WORTH_FASTOKENS = 100_000_000
_ALPHABET = to_byte_level(bytes(range(256)))
# With any of these, a token is not simply the symbols that it stands for.
_OTHER_SPELLINGS = ("dropout", "unk_token", "continuing_subword_prefix", "end_of_word_suffix", "byte_fallback")
# Engines skip a line of merges that starts with this.
_HEADER = "#version"
_FAULTS = (msgspec.MsgspecError, ValueError, LookupError, TypeError, AttributeError, OverflowError)
# Past either, in all, compiling the whole is sooner.
MOST_COUNTS, MOST_CHARS = 5, 100_000


class StagedEncoder(ForwardingEncoder):
    """The stages are `first`, then `tokenizers` when that is outgrown, then fastokens for a vocabulary that has been
    compared. `warm` goes straight to the last. One engine is held at a time.

    `define` gives the vocabulary, and `source` names its file in errors. It warms itself after `cold_chars`
    characters. An `Encoder` as `first` stays for good if the next engine does not agree with it on the `trial` texts.
    """

    def __init__(
        self,
        source: Path,
        define: Callable[[], Definition],
        first: Encoder | PartialBpe,
        cold_chars: int,
        trial: Sequence[str] = (),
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

    def settle(self) -> None:
        self._promote(last=True, fast=False)

    def _promote(self, *, last: bool, fast: bool = True) -> None:
        with self._promoting:
            if self._define is None or not (last or isinstance(self._stage, PartialBpe)):
                return
            definition = self._define()
            if isinstance(self._stage, PartialBpe):
                # Their many small objects must go first, or what is made meanwhile would pin their pages.
                self._stage.index = None
                try:
                    self._stage = (last and fast and FastEncoder.of(definition)) or JsonEncoder(definition)
                except Exception as error:
                    message = f"cannot compile {self._source} ({error}); replace the file and restart"
                    raise ModelUnavailable(message) from error
            else:
                with suppress(ValueError):
                    self._try(definition, self._stage, fast=fast)
            if last:
                self._define = None
                # Loading leaves as much free memory behind as the engine needs.
                del definition
                trim()

    def _try(self, definition: Definition, current: Encoder, *, fast: bool) -> None:
        faster: Encoder | None = FastEncoder.of(definition) if fast else None
        if faster is None and not isinstance(current, JsonEncoder):
            faster = JsonEncoder(definition)
        trials = product(self._trial, (True, False))
        if faster and all(faster.encode(*trial) == current.encode(*trial) for trial in trials):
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

    def frame(self) -> tuple[list[int], list[int]]:
        # A file states these ids outright, so they need none of its vocabulary.
        stage = self._stage
        return (stage.speller if isinstance(stage, PartialBpe) else stage).frame()


class _Merge(msgspec.Struct, array_like=True, forbid_unknown_fields=True, gc=False):
    left: str
    right: str


def _index(vocab: msgspec.Raw, merges: msgspec.Raw) -> TokenIndex[str]:
    try:
        pairs = msgspec.json.decode(merges, type=list[_Merge])
    except msgspec.ValidationError:
        lines = msgspec.json.decode(merges, type=list[str])
        pairs = [_Merge(*line.split(" ")) for line in lines if not line.startswith(_HEADER)]
    vocabulary = msgspec.json.decode(vocab, type=dict[str, int])
    return TokenIndex.of(vocabulary, (pair.left + pair.right for pair in pairs), (len(pair.left) for pair in pairs))


class FirstCounts:
    """Those that are done sooner with just the tokens that they can use."""

    _counts = _chars = 0

    def include(self, texts: Sequence[str]) -> bool:
        self._counts += 1
        self._chars += sum(map(len, texts))
        return self._counts <= MOST_COUNTS and self._chars <= MOST_CHARS


class PartialBpe:
    """Counts with just the part of a byte-level BPE that a text can use."""

    def __init__(self, definition: Definition) -> None:
        self._definition = definition
        # This shows the symbols that the model gets. Compiling it checks the file's other sections.
        self.speller = self._compile(_ALPHABET, [])
        self.added_tokens = self.speller.added_tokens
        self.index: TokenIndex[str] | None = None
        self._first_counts = FirstCounts()

    @classmethod
    def of(cls, definition: Definition) -> Self | None:
        """None for any other kind of file, a broken one too: the engine is the judge of those."""
        with suppress(*_FAULTS):
            splitter = definition.sections["pre_tokenizer"]
            if (
                definition.model.get("type") == "BPE"
                and not any(map(definition.model.get, _OTHER_SPELLINGS))
                and splitter.get("pretokenizers", [splitter])[-1]["type"] == "ByteLevel"
            ):
                return cls(definition)
        return None

    def count_each(self, texts: Sequence[str], special: bool) -> list[int] | None:
        """None where the whole vocabulary must count them."""
        if not self._first_counts.include(texts):
            return None
        ids = [token for text in texts for token in self.speller.encode(text, special)]
        try:
            encoder = self._for_symbols("".join(self.speller.token_strings(ids)))
        except _FAULTS:
            return None
        return encoder.count_each(texts, special)

    def _for_symbols(self, symbols: str) -> JsonEncoder:
        tables = self._definition.tables
        index = self.index = self.index or cached_index(_index, tables["vocab"], tables["merges"])
        vocabulary = index.spelled_by(symbols + _ALPHABET)
        if not vocabulary.keys() >= set(symbols).intersection(_ALPHABET):
            raise ValueError("the engine drops a byte that has no token, which joins its neighbours")
        return self._compile(vocabulary, index.merges_within(vocabulary))

    def _compile(self, tokens: Iterable[str], merges: list[tuple[str, str]]) -> JsonEncoder:
        """Its ids are its own."""
        ids = {token: index for index, token in enumerate(tokens)}
        added = self._definition.sections.get("added_tokens") or []
        added = [token | {"id": ids.get(token["content"], len(ids) + index)} for index, token in enumerate(added)]
        return JsonEncoder(self._definition.text({"vocab": ids, "merges": merges}, added_tokens=added))


def load_definition(path: Path, definition: Definition) -> Encoder:
    if first := PartialBpe.of(definition):
        return StagedEncoder(path, lambda: definition, first, CHARS_WORTH_FASTOKENS)
    return JsonEncoder(definition)
