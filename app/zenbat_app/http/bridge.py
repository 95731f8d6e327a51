"""Runs the ASGI application on RSGI, Granian's own interface, which `shortcut` needs."""

import asyncio
from contextlib import suppress
from typing import Any

from granian.rsgi import RSGIProtocolClosed, RSGIReadError, Scope

from zenbat_app.http.front import Front


class Bridge:
    def __init__(self, front: Front) -> None:
        self.front = front
        self._stop = asyncio.Event()

    def __rsgi_init__(self) -> None:
        loop = asyncio.get_event_loop()
        started = loop.create_future()
        self._lifespan = loop.create_task(self._live(started))
        loop.run_until_complete(asyncio.wait([started, self._lifespan], return_when=asyncio.FIRST_COMPLETED))
        if self._lifespan.done():
            self._lifespan.result()

    def __rsgi_del__(self) -> None:
        self._stop.set()
        self._lifespan.get_loop().run_until_complete(self._lifespan)

    async def _live(self, started: asyncio.Future[None]) -> None:
        async with self.front.litestar.lifespan():
            started.set_result(None)
            await self._stop.wait()

    async def __rsgi__(self, scope: Scope, protocol: Any, body: bytes | None = None) -> None:
        """`body` is given where it has been read already."""
        exchange = _Exchange(protocol, body)
        try:
            await self.front(_asgi_scope(scope), exchange.receive, exchange.send)
        finally:
            exchange.abort_unfinished()


def _asgi_scope(scope: Scope) -> dict[str, Any]:
    headers = [(name.encode(), value.encode()) for name, value in scope.headers.items()]
    # Granian leaves out a value that is not ASCII. A key pasted with a curly quote is a wrong key, not a missing one.
    for name in ("authorization", "x-api-key"):
        if name in scope.headers and scope.headers.get(name) is None:
            headers.append((name.encode(), b"Bearer \xff"))
    return {
        "type": "http",
        "asgi": {"version": "3.0", "spec_version": "2.3"},
        "http_version": "1.0" if scope.http_version == "1" else scope.http_version,
        "method": scope.method,
        "scheme": scope.scheme,
        "path": scope.path,
        "raw_path": None,
        "root_path": "",
        "query_string": scope.query_string.encode(),
        "headers": headers,
        "server": _address(scope.server),
        "client": _address(scope.client),
    }


def _address(text: str) -> tuple[str, int]:
    host, _, port = text.rpartition(":")
    return host.strip("[]"), int(port)


class _Exchange:
    def __init__(self, protocol: Any, body: bytes | None) -> None:
        self._protocol = protocol
        self._body = body
        self._reader: Any = None
        self._writer: Any = None
        self._read_all = False
        self._head: tuple[int, list[tuple[str, str]]] = (500, [])

    async def receive(self) -> dict[str, Any]:
        if self._read_all:
            await self._protocol.watch()
            return {"type": "http.disconnect"}
        if self._body is not None:
            chunk, self._body, self._read_all = self._body, None, True
        else:
            self._reader = self._reader or self._protocol.reader()
            try:
                chunk, self._read_all = await self._reader.read()
            except RSGIReadError, RSGIProtocolClosed:
                return {"type": "http.disconnect"}
        return {"type": "http.request", "body": chunk, "more_body": not self._read_all}

    async def send(self, message: dict[str, Any]) -> None:
        if message["type"] == "http.response.start":
            headers = [(name.decode(), value.decode("latin-1")) for name, value in message.get("headers", ())]
            self._head = (message["status"], headers)
            return
        body, more = message.get("body", b""), message.get("more_body")
        # As in ASGI, it is `receive` that tells of a client that has gone.
        with suppress(RSGIProtocolClosed):
            if not more and self._writer is None:
                self._protocol.write_bytes(*self._head, body)
                return
            self._writer = self._writer or self._protocol.writer(*self._head)
            if body:
                await self._writer.write_bytes(body)
        if not more:
            self._writer = None

    def abort_unfinished(self) -> None:
        """A stream that was cut short must not look complete."""
        if self._writer:
            self._writer.abort()
