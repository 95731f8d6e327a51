"""Answers the usual count from Granian's own callbacks, without the event loop.

Each hop between Granian's thread and the loop costs more than a small count. Whatever is unusual in its headers, or
has to wait for a model, goes the ordinary way, through `Bridge`.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from granian.rsgi import Headers, RSGIProtocolClosed, Scope, impl
from granian.rsgi._impl._asyncio import AsyncIORSGIHTTPProtocol

from zenbat_app.http.body import IDLE_SECONDS, is_json, too_slow
from zenbat_app.http.bridge import Bridge
from zenbat_app.http.errors import ApiError, ClientGone
from zenbat_app.http.lanes import MIB
from zenbat_app.http.route import Call
from zenbat_app.http.work import Outcome, encode_json

# These bodies are read whole, outside the lanes' budgets, so their size and number have limits of their own.
LARGEST_BODY, MOST_AT_ONCE = MIB, 64

_HEADERS = [("content-type", "application/json")]


def install() -> None:
    """Granian has no setting for this class. A version that ignores it serves the same replies, more slowly."""
    impl.AsyncIORSGIApp = _Dispatcher  # type: ignore[misc]


class _Request:
    __slots__ = ("call", "proto", "raw", "scope", "started", "stop_reading")

    def __init__(self, proto: Any, scope: Scope, call: Call) -> None:
        self.proto = proto
        self.scope = scope
        self.call = call
        self.started = perf_counter()
        self.raw = b""
        self.stop_reading: Callable[[], None] | None = None


class _Dispatcher(impl.AsyncIORSGIApp):
    def __init__(self, app: Any, loop: asyncio.AbstractEventLoop, *more: Any) -> None:
        super().__init__(app, loop, *more)  # type: ignore[no-untyped-call]
        self._bridge: Bridge = app.__self__
        self._service = self._bridge.front.service
        self._routes = {path: route for path, route in self._bridge.front.routes.items() if route.quick}
        self._open: set[Any] = set()
        # Several threads may end a read. The one that takes the request out of here answers it.
        self._reading: dict[Any, _Request] = {}
        loop.call_soon(self._end_stalled)

    def on_request(self, proto: Any, scope: Scope) -> None:
        route = self._routes.get(scope.path)
        if route and scope.method == "POST" and len(self._open) < MOST_AT_ONCE and self._is_usual(scope.headers):
            self._open.add(proto)
            request = self._reading[proto] = _Request(proto, scope, Call(route, self._service.registry))
            request.stop_reading = proto.read(partial(self._on_body, proto), partial(self._give_up, proto, ClientGone))
        else:
            super().on_request(proto, scope)

    def _is_usual(self, headers: Headers) -> bool:
        get = headers.get
        length = get("content-length", "")
        return (
            length.isdigit()
            and int(length) <= LARGEST_BODY
            and get("transfer-encoding") is None
            and is_json(get("content-type", "").encode())
            and self._service.keys.has_operators(get("authorization", "").encode(), get("x-api-key", "").encode())
        )

    def _on_body(self, proto: Any, raw: bytes) -> None:
        if request := self._reading.pop(proto, None):
            request.raw = raw
            service = self._service
            if outcome := service.work.attempt_here(request.call, raw):
                self._finish(request, outcome)
            else:
                job = service.work.submit(request.call, raw, service.lanes.for_size(len(raw)))
                job.add_done_callback(lambda done: self._finish(request, done.result()))

    def _finish(self, request: _Request, outcome: Outcome) -> None:
        proto = request.proto
        self._open.remove(proto)
        if not isinstance(outcome, bytes | ApiError):
            ordinary_way = partial(self._go_ordinary_way, request.raw)
            self._loop.call_soon_threadsafe(self._create_task, ordinary_way, proto, request.scope)
            return
        status, body = (200, outcome) if isinstance(outcome, bytes) else (outcome.status, encode_json(outcome.body))
        call = request.call
        self._service.record(call.route.path, call.model_id, status, len(request.raw), request.started)
        try:
            proto.write_bytes(status, _HEADERS, body)
        except RSGIProtocolClosed:
            return
        finally:
            proto.close()

    async def _go_ordinary_way(self, raw: bytes, proto: Any, scope: Scope) -> None:
        try:
            await self._bridge.__rsgi__(scope, AsyncIORSGIHTTPProtocol(proto), raw)
        finally:
            proto.close()

    def _give_up(self, proto: Any, error: Callable[[], ApiError]) -> None:
        if request := self._reading.pop(proto, None):
            if request.stop_reading:
                request.stop_reading()
            self._finish(request, error())

    def _end_stalled(self) -> None:
        self._loop.call_later(IDLE_SECONDS / 10, self._end_stalled)
        for proto, request in self._reading.copy().items():
            if perf_counter() - request.started > IDLE_SECONDS:
                self._give_up(proto, too_slow)
