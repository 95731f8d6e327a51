"""Decides what freed memory a worker keeps. The allocator's settings apply to glibc only."""

import ctypes
import gc
import platform

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None
_M_TRIM_THRESHOLD, _M_MMAP_THRESHOLD, _M_ARENA_MAX = -1, -3, -8


def tune() -> None:
    # What has been imported stays for good, and would make every full collection a pause.
    gc.freeze()
    # A parsed request is many objects and no cycle. The default would walk a large one again and again.
    gc.set_threshold(100_000)
    if _libc:
        # A usual request's buffers are reused, not mapped and faulted in anew; larger ones go back when freed.
        _libc.mallopt(_M_MMAP_THRESHOLD, 32 * 2**20)
        _libc.mallopt(_M_TRIM_THRESHOLD, 64 * 2**20)
        # Each thread would keep an arena, and its leftovers, of its own.
        _libc.mallopt(_M_ARENA_MAX, 2)


def trim(generation: int = 1) -> None:
    """Gives freed memory back to the system. Parsing a vocabulary or a large body leaves much of it behind."""
    # The collector counts objects, not bytes, so a cycle around one huge text would wait long for it.
    # As a rule only the young: walking the caches too would hold up every request for 50 ms.
    gc.collect(generation)
    if _libc:
        _libc.malloc_trim(0)
