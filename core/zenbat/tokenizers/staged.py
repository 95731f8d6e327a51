"""A byte-level BPE that is compiled only when it is worth it.

Compiling a large vocabulary takes a second. The first few small counts compile just the tokens that they can use.
"""

import codecs
import threading
from collections.abc import Callable, Sequence

from zenbat.errors import ModelUnavailable
from zenbat.files.sources import Paths
from zenbat.tokenizers import TokenizerJson
from zenbat.tokenizers.bpe_file import BpeFile
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.express import Express, can_start
from zenbat.tokenizers.tokenizer_json import JsonEncoder

# Past either, in all, compiling the whole is sooner.
EARLY_COUNTS, EARLY_CHARS = 3, 100_000


def load_tokenizer_json(declared: TokenizerJson, paths: Paths) -> Encoder:
    definition = paths[declared.file].read_bytes().removeprefix(codecs.BOM_UTF8)
    file = BpeFile.read(definition)
    return StagedEncoder(declared, paths, file) if file else JsonEncoder(definition.decode())


class StagedEncoder(Encoder):
    def __init__(self, declared: TokenizerJson, paths: Paths, file: BpeFile) -> None:
        self._declared, self._paths = declared, paths
        # This shows the symbols that the model gets. Compiling it checks the file's other sections.
        self._speller = JsonEncoder(file.without_merges())
        self.added_tokens = self._speller.added_tokens
        self._stage: BpeFile | str | JsonEncoder = file
        self._early_counts = self._early_chars = 0
        self._compiling = threading.Lock()

    def count(self, text: str, special: bool = True) -> int:
        stage = self._stage
        return stage.count(text, special) if type(stage) is JsonEncoder else self.count_each([text], special)[0]

    def count_each(self, texts: Sequence[str], special: bool = True) -> list[int]:
        stage = self._stage
        if isinstance(stage, BpeFile) and self._is_early(texts) and stage.is_sound:
            ids = [token for text in texts for token in self._speller.encode(text, special)]
            if definition := stage.for_symbols("".join(self._speller.token_strings(ids))):
                return JsonEncoder(definition).count_each(texts, special)
        return self._whole.count_each(texts, special)

    def _is_early(self, texts: Sequence[str]) -> bool:
        self._early_counts += 1
        self._early_chars += sum(map(len, texts))
        return self._early_counts <= EARLY_COUNTS and self._early_chars <= EARLY_CHARS

    @property
    def _whole(self) -> JsonEncoder:
        """Someone is waiting, so the file is compiled as it is."""
        return self._compile(lambda file: file.definition.decode())

    def _compile(self, write: Callable[[BpeFile], str], *, express: bool = False) -> JsonEncoder:
        with self._compiling:
            if isinstance(self._stage, BpeFile):
                # Its many small objects go before the engines come, or what is made meanwhile would pin their pages.
                self._stage = write(self._stage)
            if isinstance(self._stage, str):
                try:
                    self._stage = JsonEncoder(self._stage, express=express)
                except Exception as error:
                    path = self._paths[self._declared.file]
                    raise ModelUnavailable(f"cannot compile {path} ({error}); replace the file and restart") from error
            return self._stage

    def warm(self) -> None:
        self._compile(lambda file: file.whole(lean=False))

    def warm_with_express(self) -> Express | None:
        if self._declared.express and can_start(self._paths):
            return self._compile(lambda file: file.whole(lean=True), express=True).express
        return None

    def encode(self, text: str, special: bool = True) -> list[int]:
        return self._whole.encode(text, special)

    def decode(self, ids: Sequence[int]) -> str:
        return self._whole.decode(ids)

    def token_strings(self, ids: Sequence[int]) -> list[str]:
        return self._whole.token_strings(ids)

    def token_bytes(self, ids: Sequence[int]) -> list[bytes]:
        return self._whole.token_bytes(ids)

    def frame(self) -> tuple[list[int], list[int]]:
        return self._whole.frame()

    def last_break(self, text: str) -> int:
        return self._whole.last_break(text)
