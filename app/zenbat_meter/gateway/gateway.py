"""Admits requests: the key, the flood check, then the reservation."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Callable, Coroutine, Mapping
from contextlib import asynccontextmanager
from functools import partial
from typing import Any

from litestar import Request, asgi
from litestar.handlers import ASGIRouteHandler
from litestar.types import Receive, Scope, Send

from zenbat import Registry
from zenbat_app.http.errors import ApiError
from zenbat_app.http.service import Service
from zenbat_meter.callers import Callers
from zenbat_meter.errors import LedgerUnavailable, OutOfCalls, OutOfTokens
from zenbat_meter.gateway.billing import FAILED
from zenbat_meter.gateway.closing import ClosingTime
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.events import to_json
from zenbat_meter.gateway.exchange import Exchange
from zenbat_meter.gateway.formats import READINGS
from zenbat_meter.gateway.line import Line
from zenbat_meter.gateway.order import Order, read_order
from zenbat_meter.gateway.room import Room
from zenbat_meter.gateway.upstream import Upstream, UpstreamError, new_session
from zenbat_meter.ledger.books import Bill, Caller, Claim, Ledger
from zenbat_meter.ledger.clerk import Clerk
from zenbat_meter.refusals import as_refusal, rate_limited

# Larger bodies are read off the event loop.
INLINE_BYTES = 128 * 1024


class Gateway:
    def __init__(self, ledger: Ledger, registry: Registry, clerk: Clerk, callers: Callers, worker: int) -> None:
        config = ledger.config
        self._settings = config.meter
        self._registry = registry
        self._clerk = clerk
        self._callers = callers
        self._worker = worker
        self.upstreams: Mapping[str, Upstream] = {
            registry.resolve(name).id: Upstream(registry.counter(name), offer, config.upstream_key(name))
            for name, offer in config.offers.items()
            if name in registry
        }
        self._lines = {
            offer.table.upstream: Line(ledger.database, offer.table.upstream, offer.concurrency)
            for offer in config.offers.values()
            if offer.concurrency
        }
        self._running: set[asyncio.Task[None]] = set()
        self._room = Room()
        self._closing_time = ClosingTime()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._closing_time.watch_signals()
        async with new_session() as self._session:
            lines = [asyncio.create_task(line.run()) for line in self._lines.values()]
            yield
            # The server does not wait for requests whose callers have left, and those must still be settled.
            await asyncio.gather(*self._running, return_exceptions=True)
            for line in lines:
                line.cancel()

    def route(self, endpoint: str) -> ASGIRouteHandler:
        async def handle(scope: Scope, receive: Receive, send: Send) -> None:
            # Shielded, so that no server's way of ending a request can come between reserving and settling.
            await asyncio.shield(
                self._spawn(self._answer(endpoint, Request(scope, receive), Downstream(receive, send)))
            )

        return asgi(endpoint, copy_scope=False)(handle)

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _answer(self, endpoint: str, request: Request[Any, Any, Any], downstream: Downstream) -> None:
        try:
            caller = await self._arrive(request)
            async with self._room.hold(caller.account_id, dict(request.scope["headers"])) as resize:
                await (await self._admit(endpoint, request, downstream, caller, resize)).run()
        except Exception as error:
            refusal = as_refusal(error)
            if not downstream.streaming:
                body = refusal.reply if isinstance(refusal, UpstreamError) else READINGS[endpoint].error_body(refusal)
                await downstream.reply(refusal.status, to_json(body), refusal.headers)

    async def _arrive(self, request: Request[Any, Any, Any]) -> Caller:
        if request.method != "POST":
            raise ApiError(405, "Method Not Allowed", headers={"allow": "POST"})
        caller = await self._callers.identify(dict(request.scope["headers"]))
        await self._clerk.do(caller.account_id, lambda books: books.arrive(caller))
        return caller

    async def _admit(
        self,
        endpoint: str,
        request: Request[Any, Any, Any],
        downstream: Downstream,
        caller: Caller,
        resize: Callable[[int], None],
    ) -> Exchange:
        service, headers = Service.of(request), dict(request.scope["headers"])
        raw = await service.read_body(request)
        resize(len(raw))
        read = partial(read_order, raw, endpoint, self._registry, self.upstreams)
        threads = service.lanes.for_size(len(raw)).threads
        order = read() if len(raw) <= INLINE_BYTES else await asyncio.wrap_future(threads.submit(read))

        claim = _claim(order, caller)
        line = self._lines.get(order.upstream.offer.table.upstream)
        ticket = await self._accept(claim, order)
        downstream.headers = {"x-request-id": claim.request_id, "request-id": claim.request_id}
        return Exchange(
            service,
            READINGS[endpoint](order),
            downstream,
            partial(order.upstream.call, self._session, endpoint, order.body, headers),
            partial(self._settle, claim),
            self._settings.keep_alive,
            self._closing_time,
            (line, ticket) if line and ticket else None,
        )

    async def _accept(self, claim: Claim, order: Order) -> int | None:
        upgrade = f"Upgrade your plan at {self._settings.plan_page}"
        try:
            return await self._clerk.do(claim.caller.account_id, lambda books: books.accept(claim, self._worker))
        except OutOfTokens:
            raise rate_limited(f"Quota exceeded. {upgrade}") from None
        except OutOfCalls:
            model = order.upstream.counter.model
            raise rate_limited(f"{model.display_name or model.id} call quota reached. {upgrade}") from None
        except LedgerUnavailable:
            # The commit may have gone through, with only its answer lost.
            self._spawn(self._settle(claim, Bill(FAILED)))
            raise

    async def _settle(self, claim: Claim, bill: Bill) -> None:
        await self._clerk.settle(claim.caller.account_id, claim.request_id, bill, queued=claim.queue is not None)
        if claim.queue:
            self._lines[claim.queue].look_again()


def _claim(order: Order, caller: Caller) -> Claim:
    # Ids that grow with time give the list its order, and keep the index's writes in one place.
    request_id = f"req_{time.time_ns():016x}{secrets.token_hex(6)}"
    upstream = order.upstream
    queue = upstream.offer.table.upstream if upstream.offer.concurrency else None
    return Claim(request_id, caller, order.endpoint, upstream.counter.model.id, order.tokens, order.calls, queue)
