"""The threads that count. Each cost has a share of them, so no request waits behind a much costlier one."""

import asyncio
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from enum import Enum, auto
from functools import partial

from zenbat_app.http import memory
from zenbat_app.http.config import MIB

TRIM_BYTES = 60 * MIB


class Cost(Enum):
    ORDINARY = auto()
    # A small body that asks for more than one count, or that a format makes a long prompt of.
    COSTLY = auto()
    LARGE = auto()
    HUGE = auto()

    @classmethod
    def of(cls, size: int, *, costly: bool = False) -> Cost:
        return cls.HUGE if size > 5 * MIB else cls.LARGE if size > MIB else cls.COSTLY if costly else cls.ORDINARY


# One repeated character takes 50 times its size in the tokenizer, so huge bodies run one at a time.
THREADS = frozendict({Cost.ORDINARY: 2, Cost.COSTLY: 2, Cost.LARGE: 2, Cost.HUGE: 1})


class Pool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(sum(THREADS.values()), "count")
        self._shares = {cost: asyncio.Semaphore(threads) for cost, threads in THREADS.items()}
        self._collector_pause = memory.CollectorPause()
        self._untrimmed = 0

    async def run[T](self, size: int, work: Callable[[], T], *, costly: bool = False) -> T:
        async with self._shares[Cost.of(size, costly=costly)]:
            job = asyncio.get_running_loop().run_in_executor(self._threads, partial(self._run, size, work))
            try:
                return await asyncio.shield(job)
            except asyncio.CancelledError:
                # Work that has begun cannot be stopped, and keeps its thread and its bytes until it ends.
                await asyncio.gather(job, return_exceptions=True)
                raise

    def _run[T](self, size: int, work: Callable[[], T]) -> T:
        # Smaller bodies leave less behind, in the holes between what the caches keep.
        self._untrimmed += size if size > MIB else size // 3
        try:
            if size <= MIB:
                return work()
            with self._collector_pause.hold():
                return work()
        finally:
            if self._untrimmed > TRIM_BYTES:
                self._untrimmed = 0
                memory.trim()
