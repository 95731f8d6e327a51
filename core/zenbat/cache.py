"""What the caches of requests, prompts and counts have in common."""

import threading
from collections.abc import Hashable
from operator import itemgetter

from cachetools import LRUCache

# What an entry takes apart from its value's contents.
_ENTRY_BYTES = 800


class SizedCache[T]:
    """Thread-safe. Holds the most recently used values, up to `max_bytes` of the sizes that they were kept with."""

    def __init__(self, max_bytes: int) -> None:
        self.entries = LRUCache[Hashable, tuple[T, int]](max_bytes, getsizeof=itemgetter(1))
        self._largest = max_bytes // 4
        self._lock = threading.Lock()

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            return self.entries[key][0] if key in self.entries else None

    def keep(self, key: Hashable, value: T, size: int) -> None:
        # One huge value must not push out all the others.
        if (size := size + _ENTRY_BYTES) <= self._largest:
            with self._lock:
                self.entries[key] = value, size
