import threading
from collections import OrderedDict
from collections.abc import Hashable
from typing import TypeVar

T = TypeVar("T")

_ENTRY_OVERHEAD = 800


class ByteCache[T]:
    """Keeps the most recently used values, up to a number of bytes. Thread-safe."""

    def __init__(self, max_bytes: int) -> None:
        self._max_bytes = max_bytes
        self._entries: OrderedDict[Hashable, tuple[T, int]] = OrderedDict()
        self._lock = threading.Lock()
        self.bytes = 0

    def get(self, key: Hashable) -> T | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None:
                return None
            self._entries.move_to_end(key)
            return entry[0]

    def put(self, key: Hashable, value: T, size: int) -> None:
        size += _ENTRY_OVERHEAD
        # One huge value must not push out all the others.
        if size > self._max_bytes // 4:
            return
        with self._lock:
            if replaced := self._entries.pop(key, None):
                self.bytes -= replaced[1]
            self._entries[key] = value, size
            self.bytes += size
            while self.bytes > self._max_bytes:
                self.bytes -= self._entries.popitem(last=False)[1][1]
