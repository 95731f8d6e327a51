"""Answers the usual count from Granian's own callbacks, without the event loop.

Each hop between Granian's thread and the loop costs more than a small count. Whatever is unusual in its headers, or
has to wait for a model, goes the ordinary way, through `Bridge`.
"""

import asyncio
from collections.abc import Callable
from functools import partial
from time import perf_counter
from typing import Any

from granian.rsgi import RSGIProtocolClosed, Scope, impl
from granian.rsgi._impl._asyncio import AsyncIORSGIHTTPProtocol

from zenbat_app.http.body import IDLE_SECONDS, is_json, too_slow
from zenbat_app.http.bridge import Bridge
from zenbat_app.http.errors import ApiError, ClientGone
from zenbat_app.http.lanes import MIB
from zenbat_app.http.route import Call, JsonRoute
from zenbat_app.http.work import Outcome, encode_json

# These bodies are read whole, outside the lanes' budgets, so their size and number have limits of their own.
LARGEST_BODY, MOST_AT_ONCE = MIB, 64

_HEADERS = [("content-type", "application/json")]


def install() -> None:
    """Granian has no setting for this class. A version that ignores it serves the same replies, more slowly."""
    impl.AsyncIORSGIApp = _Dispatcher  # type: ignore[misc]


class _Dispatcher(impl.AsyncIORSGIApp):
    def __init__(self, app: Any, loop: asyncio.AbstractEventLoop, *more: Any) -> None:
        super().__init__(app, loop, *more)  # type: ignore[no-untyped-call]
        bridge: Bridge = app.__self__
        self._bridge, self._service = bridge, bridge.front.service
        self._routes = {path: route for path, route in bridge.front.routes.items() if route.quick}
        # Each open request's start. Whoever takes a request out of `_reading` answers it.
        self._open: dict[Any, float] = {}
        self._reading: dict[Any, JsonRoute] = {}
        loop.call_soon(self._end_stalled)

    def on_request(self, proto: Any, scope: Scope) -> None:
        route = self._routes.get(scope.path)
        if route and scope.method == "POST" and len(self._open) < MOST_AT_ONCE:
            header = scope.headers.get
            length = header("content-length", "")
            if (
                length.isdigit()
                and int(length) <= LARGEST_BODY
                and header("transfer-encoding") is None
                and is_json(header("content-type", "").encode())
                and self._service.keys.has_operators(
                    header("authorization", "").encode(), header("x-api-key", "").encode()
                )
            ):
                self._open[proto] = perf_counter()
                call = Call(route, self._service.registry)
                self._reading[proto] = route
                proto.read(partial(self._on_body, proto, scope, call), partial(self._give_up, proto, ClientGone))
                return
        super().on_request(proto, scope)

    def _on_body(self, proto: Any, scope: Scope, call: Call, raw: bytes) -> None:
        if not self._reading.pop(proto, None):
            return
        if outcome := self._service.work.attempt_here(call, raw, alone=len(self._open) == 1):
            self._finish(proto, scope, call, raw, outcome)
        else:
            self._service.lanes.for_size(len(raw)).threads.submit(self._on_thread, proto, scope, call, raw)

    def _on_thread(self, proto: Any, scope: Scope, call: Call, raw: bytes) -> None:
        self._finish(proto, scope, call, raw, self._service.work.attempt(call, raw))

    def _finish(self, proto: Any, scope: Scope, call: Call, raw: bytes, outcome: Outcome) -> None:
        if isinstance(outcome, bytes | ApiError):
            self._reply(proto, call.route, call.counter.model.id if call.counter else "", len(raw), outcome)
        else:
            del self._open[proto]
            self._loop.call_soon_threadsafe(self._create_task, partial(self._go_ordinary_way, raw), proto, scope)

    async def _go_ordinary_way(self, raw: bytes, proto: Any, scope: Scope) -> None:
        try:
            await self._bridge.__rsgi__(scope, AsyncIORSGIHTTPProtocol(proto), raw)
        finally:
            proto.close()

    def _reply(self, proto: Any, route: JsonRoute, model: str, size: int, outcome: bytes | ApiError) -> None:
        status, body = (200, outcome) if isinstance(outcome, bytes) else (outcome.status, encode_json(outcome.body))
        self._service.record(route.path, model, status, size, self._open.pop(proto))
        try:
            proto.write_bytes(status, _HEADERS, body)
        except RSGIProtocolClosed:
            return
        finally:
            proto.close()

    def _give_up(self, proto: Any, error: Callable[[], ApiError]) -> None:
        if route := self._reading.pop(proto, None):
            self._reply(proto, route, "", 0, error())

    def _end_stalled(self) -> None:
        for proto, started in self._open.copy().items():
            if perf_counter() - started > IDLE_SECONDS:
                self._give_up(proto, too_slow)
        self._loop.call_later(IDLE_SECONDS / 10, self._end_stalled)
