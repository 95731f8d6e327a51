"""Turns declarations into encoders and renderers, once for each set of equal files."""

import threading
from collections.abc import Callable
from typing import Any

from zenbat.errors import ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import Paths
from zenbat.files.store import FileStore, FoundFile
from zenbat.images import ImageRule
from zenbat.templates import Template
from zenbat.tokenizers import Tokenizer
from zenbat.tokenizers.count_cache import PIECE_CACHE_BYTES, PieceCache


class Loader:
    """What the counters of one registry share."""

    def __init__(self, store: FileStore) -> None:
        self.store = store
        self.cache = PieceCache(PIECE_CACHE_BYTES)
        # A list, since a pack's declarations need not be hashable.
        self._loaded: list[tuple[object, Once[Any]]] = []
        self._lock = threading.Lock()

    def load[T](
        self, model_id: str, part: Tokenizer | Template | ImageRule, load: Callable[[Paths], T]
    ) -> tuple[T, list[FoundFile]]:
        found = [self.store.fetch(model_id, file) for file in part.files]
        key = (part, [file.sha256 for file in found])
        with self._lock:
            once: Once[T] | None = next((once for known, once in self._loaded if known == key), None)
            if once is None:
                once = Once()
                self._loaded.append((key, once))
        return once.get(lambda: _load(load, found)), found


def _load[T](load: Callable[[Paths], T], found: list[FoundFile]) -> T:
    try:
        return load({file.file: file.path for file in found})
    except Exception as error:
        paths = ", ".join(str(file.path) for file in found) or "the plugin's code"
        cause = " ".join(str(error).split())
        raise ModelUnavailable(
            f"cannot load {paths} ({type(error).__name__}: {cause}); replace the file, or correct the plugin"
        ) from error
