"""Turns declarations into encoders, renderers and image rules, once for each set of equal files."""

import copy
import threading
from collections.abc import Callable, Sequence
from dataclasses import dataclass, fields, is_dataclass
from typing import Any, NoReturn, Self

lazy from jinja2 import TemplateSyntaxError

from zenbat.errors import ModelUnavailable
from zenbat.files.once import Once
from zenbat.files.sources import File, Paths
from zenbat.files.store import FileStore, FoundFile
from zenbat.images import ImageRule
from zenbat.templates import Template
from zenbat.tokenizers import Tokenizer
from zenbat.tokenizers.count_cache import CountCache


@dataclass(frozen=True)
class Unavailable:
    """A tokenizer or a template that cannot be had. Whatever needs it fails with the cause."""

    cause: str
    files: Sequence[File] = ()

    def load(self, paths: Paths) -> NoReturn:
        raise ModelUnavailable(self.cause)


class Loader:
    """What the counters of one registry share."""

    def __init__(self, store: FileStore) -> None:
        self.store = store
        self.cache = CountCache()
        # A list, since a pack's declarations need not be hashable.
        self._loaded: list[tuple[object, Once[Any]]] = []
        self._lock = threading.Lock()

    def with_store(self, store: FileStore) -> Self:
        """A loader that shares all else with this one."""
        loader = copy.copy(self)
        loader.store = store
        return loader

    def load[T](
        self, model_id: str, part: Tokenizer | Template | ImageRule, load: Callable[[Paths], T]
    ) -> tuple[T, list[FoundFile]]:
        found = [self.store.fetch(model_id, file) for file in part.files]
        if fingerprint := getattr(part, "fingerprint", None):
            key = type(part), _load(fingerprint, found)
        else:
            key = _without_pins(part), [file.sha256 or file.path.resolve() for file in found]
        with self._lock:
            once: Once[T] | None = next((once for known, once in self._loaded if known == key), None)
            if once is None:
                once = Once()
                self._loaded.append((key, once))
        return once.get(lambda: _load(load, found)), found


def _without_pins(part: Any) -> Any:
    """A file that is pinned in one declaration and not in another is the same file, if its bytes are."""
    if not is_dataclass(part):
        return part
    values = [getattr(part, field.name) for field in fields(part) if field.compare]
    return type(part), [value.name if isinstance(value, File) else value for value in values]


def _load[T](load: Callable[[Paths], T], found: list[FoundFile]) -> T:
    try:
        return load({file.file: file.path for file in found})
    except ModelUnavailable:
        raise
    except Exception as error:
        paths = ", ".join(str(file.path) for file in found) or "the plugin's code"
        cause = " ".join(str(error).split())
        if isinstance(error, TemplateSyntaxError):
            cause = f"not valid Jinja: line {error.lineno}: {error.message}"
        raise ModelUnavailable(
            f"cannot load {paths} ({type(error).__name__}: {cause}); replace the file, or correct the plugin"
        ) from error
