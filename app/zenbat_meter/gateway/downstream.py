"""The connection to the caller."""

import asyncio
from collections.abc import Mapping
from time import monotonic

from litestar.types import Receive, Send

# nginx holds a stream back unless it is told not to.
_STREAM_HEADERS = {"content-type": "text/event-stream", "cache-control": "no-cache", "x-accel-buffering": "no"}


class Downstream:
    def __init__(self, receive: Receive, send: Send) -> None:
        self._receive = receive
        self._send = send
        self._writing = asyncio.Lock()
        self._left = asyncio.Event()
        self.headers: dict[str, str] = {}
        self.streaming = False
        self.last_write = monotonic()

    @property
    def has_left(self) -> bool:
        return self._left.is_set()

    async def gone(self) -> None:
        """Returns when the caller hangs up. Call it once the body has been read."""
        listening = asyncio.create_task(self._listen())
        try:
            await self._left.wait()
        finally:
            listening.cancel()

    async def _listen(self) -> None:
        while (await self._receive())["type"] != "http.disconnect":
            pass
        self._left.set()

    async def reply(self, body: bytes) -> None:
        await self._start({"content-type": "application/json", "content-length": str(len(body))})
        await self._send({"type": "http.response.body", "body": body, "more_body": False})

    async def write(self, events: bytes, patience: float, *, last: bool = False) -> None:
        """A caller that reads nothing for `patience` seconds has hung up: it would keep its place on the upstream."""
        if self.has_left:
            return
        try:
            async with asyncio.timeout(patience), self._writing:
                if not self.streaming:
                    self.streaming = True
                    await self._start(_STREAM_HEADERS)
                await self._send({"type": "http.response.body", "body": events, "more_body": not last})
        except OSError:
            self._left.set()
        self.last_write = monotonic()

    async def _start(self, headers: Mapping[str, str]) -> None:
        pairs = [(name.encode(), value.encode()) for name, value in {**self.headers, **headers}.items()]
        await self._send({"type": "http.response.start", "status": 200, "headers": pairs})
