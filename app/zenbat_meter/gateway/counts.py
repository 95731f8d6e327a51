"""Our own counts of a request's input and output. Where there is none, the request goes on without it."""

import asyncio
import logging
import time
from collections.abc import Callable, Sequence

from zenbat import Counter, ZenbatError
from zenbat_app import Service
from zenbat_meter.gateway.request import ModelRequest

logger = logging.getLogger("zenbat.meter")

RELOAD_SECONDS = 60


class Counts:
    def __init__(self) -> None:
        # By counter: the first attempt to load it, then the latest one and when that began.
        self._first_loads: dict[Counter, asyncio.Task[bool]] = {}
        self._reloads: dict[Counter, tuple[asyncio.Task[bool], float]] = {}

    async def count_input(self, service: Service, request: ModelRequest) -> None:
        counter, count = request.upstream.counter, None
        if request.upstream.has_tokenizer and await self._is_ready(service, counter):
            count = await _attempt(service, len(request.raw), lambda: counter.count(request.raw, request.format))
        request.take_count(count)

    async def _is_ready(self, service: Service, counter: Counter) -> bool:
        """Requests wait for the first attempt only, so that files which cannot be had do not slow every one."""
        if counter.is_loaded():
            return True
        if counter not in self._first_loads:
            self._first_loads[counter] = asyncio.create_task(service.load(counter))
            self._reloads[counter] = (self._first_loads[counter], time.monotonic())
        elif time.monotonic() - self._reloads[counter][1] > RELOAD_SECONDS:
            self._reloads[counter] = (asyncio.create_task(service.load(counter)), time.monotonic())
        return await asyncio.shield(self._first_loads[counter])


async def count_output(service: Service, request: ModelRequest, texts: Sequence[str]) -> int | None:
    counter = request.upstream.counter
    if not (request.upstream.has_tokenizer and counter.is_loaded()):
        return None
    return await _attempt(service, sum(map(len, texts)), lambda: sum(map(counter.count_text, texts)))


async def _attempt[T](service: Service, size: int, count: Callable[[], T]) -> T | None:
    try:
        return await service.run(size, count)
    except ZenbatError:
        return None
    except Exception:
        logger.exception("a request could not be counted")
        return None
