"""Tells glibc's allocator what to keep. With another C library these do nothing."""

import ctypes
import platform

_libc = ctypes.CDLL(None) if platform.libc_ver()[0] == "glibc" else None


def trim() -> None:
    """Gives freed memory back to the system. Parsing a vocabulary or a large body leaves much of it behind."""
    if _libc:
        _libc.malloc_trim(0)
