"""The threads that count. Each cost has a share of them, so no request waits behind a much costlier one."""

import asyncio
import os
import sys
from collections.abc import Awaitable, Callable
from concurrent.futures import ThreadPoolExecutor
from typing import Any

from litestar import Request

from zenbat import memory
from zenbat_app.http.config import MIB
from zenbat_app.http.errors import ClientGone

ORDINARY_BYTES, LARGE_BYTES, TRIM_BYTES = MIB, 5 * MIB, 60 * MIB
# A costly body is small, but asks for more than one count, or makes a long prompt.
# One repeated character takes 50 times its size in the tokenizer, so huge bodies run one at a time.
THREADS = frozendict(ordinary=2, costly=2, large=2, huge=1)


def cost_of(size: int, *, costly: bool = False) -> str:
    return "huge" if size > LARGE_BYTES else "large" if size > ORDINARY_BYTES else "costly" if costly else "ordinary"


def _give_way() -> None:
    """With every core busy, the event loop would wait for these threads. Only on Linux is niceness a thread's own."""
    if sys.platform == "linux":
        os.nice(10)


class Pool:
    def __init__(self) -> None:
        self._threads = ThreadPoolExecutor(sum(THREADS.values()), "count", _give_way)
        self._shares = {cost: asyncio.Semaphore(threads) for cost, threads in THREADS.items()}
        self._running = self._untrimmed = 0

    async def run[T](self, size: int, work: Callable[[], T], *, costly: bool = False) -> T:
        async with self._shares[cost_of(size, costly=costly)]:
            job = asyncio.get_running_loop().run_in_executor(self._threads, work)
            self._running += 1
            try:
                return await asyncio.shield(job)
            finally:
                # Work that has begun cannot be cancelled, and keeps its share and its bytes until it ends.
                await asyncio.gather(job, return_exceptions=True)
                self._running, self._untrimmed = self._running - 1, self._untrimmed + size
                # Trimming holds up the event loop too, so it is put off while other work runs.
                if self._untrimmed > TRIM_BYTES * (4 if self._running else 1):
                    self._untrimmed = 0
                    self._threads.submit(memory.trim)


async def unless_client_leaves[T](request: Request[Any, Any, Any], work: Awaitable[T]) -> T:
    """For a request whose body has been read, so that the next message can only be a hang-up."""
    job, gone = asyncio.ensure_future(work), asyncio.ensure_future(request.receive())
    gone.add_done_callback(lambda _: job.cancel())
    await asyncio.wait([job])
    gone.cancel()
    if job.cancelled():
        raise ClientGone
    return job.result()
