"""Decides which thread calls fastokens.

For each thread that calls it, it keeps a table of words for each of the last four vocabularies. A table starts at
16 MB, grows to about 130 MB on random words, and is freed only with its thread. So just the main thread calls it
directly. All others share one thread, which is replaced when it has grown, and a large text gets one that ends with it.
"""

import mmap
import os
import threading
from collections.abc import Callable
from pathlib import Path
lazy from concurrent.futures import ThreadPoolExecutor

# The worst text of this length holds the shared thread for 0.3 s. A usual one takes as long as a new table.
LARGE_CHARS = 1_000_000
MOST_GROWTH = 48 * 2**20
# fastokens is installed on Linux only.
_STATM = Path("/proc/self/statm")


class _SharedThread:
    def __init__(self) -> None:
        self.reset()
        os.register_at_fork(after_in_child=self.reset)

    def reset(self) -> None:
        self._lock = threading.Lock()
        self._thread: ThreadPoolExecutor | None = None
        self._growth = 0

    def call[T](self, job: Callable[[], T]) -> T:
        with self._lock:
            self._thread = self._thread or ThreadPoolExecutor(1, "fastokens")
            before = _resident_bytes()
            try:
                return self._thread.submit(job).result()
            finally:
                self._growth = max(0, self._growth + _resident_bytes() - before)
                if self._growth > MOST_GROWTH:
                    self._thread.shutdown()
                    self._thread, self._growth = None, 0


_shared = _SharedThread()


def call_fastokens[T](job: Callable[[], T], chars: int) -> T:
    if chars > LARGE_CHARS:
        with ThreadPoolExecutor(1, "fastokens") as thread:
            return thread.submit(job).result()
    return job() if threading.current_thread() is threading.main_thread() else _shared.call(job)


def _resident_bytes() -> int:
    return int(_STATM.read_bytes().split()[1]) * mmap.PAGESIZE
