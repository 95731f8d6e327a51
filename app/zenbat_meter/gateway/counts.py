"""Our own counts of a request's input and output. Where there is none, the request goes on without it."""

import asyncio
import logging
import time
from collections.abc import Sequence
from typing import Any

from litestar import Request

from zenbat import Count, Counter, ZenbatError
from zenbat_app import ApiError, ClientGone, Service, count_request
from zenbat_meter.gateway.request import ModelRequest

logger = logging.getLogger("zenbat.meter")

RELOAD_SECONDS = 60


class Counts:
    def __init__(self) -> None:
        # By counter: the first attempt to load it, then the latest one and when that began.
        self._first_loads: dict[Counter, asyncio.Task[bool]] = {}
        self._reloads: dict[Counter, tuple[asyncio.Task[bool], float]] = {}

    async def count_input(self, http: Request[Any, Any, Any], request: ModelRequest) -> Count | None:
        counter = request.upstream.counter
        if request.upstream.has_tokenizer and await self._is_ready(Service.of(http), counter):
            try:
                return await count_request(http, request.raw, request.format, counter)
            except ClientGone:
                raise
            except ApiError:
                # The upstream may take what we refuse.
                pass
        return None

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
    try:
        return await service.run(sum(map(len, texts)), lambda: sum(map(counter.count_text, texts)))
    except ZenbatError:
        return None
    except Exception:
        logger.exception("a reply could not be counted")
        return None
