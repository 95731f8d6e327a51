"""One worker's state. Litestar handlers get it with `Service.of(request)`."""

import asyncio
import logging
from collections.abc import AsyncIterator, Callable, Hashable
from contextlib import asynccontextmanager
from time import perf_counter
from typing import Any

from litestar.connection import ASGIConnection

from zenbat import Counter, Registry
from zenbat_app.hooks import Plugins
from zenbat_app.http.body import Upload, require_json
from zenbat_app.http.config import ServerConfig
from zenbat_app.http.keys import Keys
from zenbat_app.http.lanes import Lanes
from zenbat_app.http.loads import Loads
from zenbat_app.http.metrics import Metrics
from zenbat_app.http.readiness import Readiness
from zenbat_app.http.work import Work

Connection = ASGIConnection[Any, Any, Any, Any]

logger = logging.getLogger("zenbat.access")


class Service:
    def __init__(self, config: ServerConfig) -> None:
        self.config = config
        self.registry = Registry.discover(config.settings)
        self.extensions = Plugins().extensions(config.settings, self.registry)
        self.keys = Keys(config.keys, self.extensions)
        self.lanes = Lanes()
        self.loads = Loads(config.load_timeout)
        self.work = Work(self.loads)
        self.metrics = Metrics(config.run_dir)
        self.readiness = Readiness(config, self.registry, self.loads)

    @staticmethod
    def of(request: Connection) -> Service:
        service: Service = request.app.state.service
        return service

    async def read_body(self, request: Connection) -> bytes:
        """A JSON request's bytes, for a Litestar handler. Raises the 408, the 413 and the 415."""
        headers = dict(request.scope["headers"])
        require_json(headers)
        upload = Upload(self.lanes, request.receive)
        try:
            return await upload.read(headers)
        finally:
            upload.release()

    @asynccontextmanager
    async def body(self, request: Connection, owner: Hashable = None) -> AsyncIterator[bytes]:
        """A JSON request's bytes, which count against the worker's budget until the block ends."""
        yield await self.read_body(request)

    async def run[T](self, size: int, work: Callable[[], T]) -> T:
        """Does work on `size` bytes of input, off the event loop."""
        return await asyncio.wrap_future(self.lanes.for_size(size).threads.submit(work))

    async def load(self, counter: Counter, *, chat: bool = True) -> bool:
        """Whether the counter is ready within the load timeout. If not, the cause is in the log."""
        return await self.loads.load(counter, chat=chat)

    def record(self, route: str, model: str, status: int, size: int, started: float) -> None:
        seconds = perf_counter() - started
        self.metrics.record(route, model, status, size, seconds)
        if self.config.access_log:
            fields = {"route": route, "model": model, "status": status, "bytes": size, "seconds": round(seconds, 6)}
            logger.info("request", extra=fields)
