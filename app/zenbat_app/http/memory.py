"""Decides what freed memory a worker keeps. The allocator's settings apply to glibc only."""

import ctypes
import gc
import platform
import threading
from collections.abc import Iterator
from contextlib import contextmanager

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def keep_buffers() -> None:
    """A usual request's buffers are reused, not mapped and faulted in anew; larger ones go back when freed."""
    if _libc:
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
        # Each thread would keep an arena, and its leftovers, of its own.
        _libc.mallopt(_M_ARENA_MAX, 2)


class CollectorPause:
    """A parsed request is many objects and no cycle, so the collector would walk a large one in vain."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._holders = 0

    @contextmanager
    def hold(self) -> Iterator[None]:
        self._add_holders(1)
        try:
            yield
        finally:
            self._add_holders(-1)

    def _add_holders(self, change: int) -> None:
        with self._lock:
            self._holders += change
            (gc.disable if self._holders else gc.enable)()


def trim(generation: int = 1) -> None:
    """Gives freed memory back to the system. Parsing a vocabulary or a large body leaves much of it behind."""
    # The collector counts objects, not bytes, so a cycle around one huge text would wait long for it.
    # As a rule only the young: walking the caches too would hold up every request for 50 ms.
    gc.collect(generation)
    if _libc:
        _libc.malloc_trim(0)
