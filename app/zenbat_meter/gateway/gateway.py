"""Admits requests: the key, the flood check, then the reservation."""

import asyncio
import secrets
import time
from collections.abc import AsyncIterator, Coroutine
from contextlib import AsyncExitStack, asynccontextmanager
from functools import partial
from typing import Any

from litestar import Request

from zenbat import InvalidRequest, Registry
from zenbat_app import Service, echo
from zenbat_meter.callers import Callers
from zenbat_meter.errors import Forbidden, LedgerUnavailable, OutOfCalls, OutOfTokens, OverQuota
from zenbat_meter.gateway.counts import Counts
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.exchange import Exchange
from zenbat_meter.gateway.formats import READERS
from zenbat_meter.gateway.queue import RequestQueue
from zenbat_meter.gateway.replicas import Replica
from zenbat_meter.gateway.request import ModelRequest, read_request
from zenbat_meter.gateway.shutdown import ShutdownDeadline
from zenbat_meter.gateway.upstream import Upstream, new_session
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.records import Bill, Caller, Reservation
from zenbat_meter.ledger.transaction import Transaction
from zenbat_meter.ledger.writer import LedgerWriter
from zenbat_meter.pricing import Usage, cost_of, tokens_for

# Larger bodies are parsed off the event loop.
INLINE_BYTES = 128 * 1024
SMALL_BYTES = 16 * 1024


class Gateway:
    def __init__(self, ledger: Ledger, registry: Registry, writer: LedgerWriter, callers: Callers, worker: int) -> None:
        config, models = ledger.config, ledger.config.models.values()
        self._settings = config.meter
        self._registry = registry
        self._writer = writer
        self._callers = callers
        self._worker = worker
        replicas = {url: Replica(url) for model in models for url in model.table.upstream}
        self.upstreams = {
            registry.resolve(model.name).id: Upstream(
                registry.counter(model.name),
                model,
                [replicas[url] for url in model.table.upstream],
                config.upstream_key(model.name),
            )
            for model in models
            if model.name in registry
        }
        self._queues = {
            model.table.queue_name: RequestQueue(ledger.database, model.table.queue_name, model.concurrency)
            for model in models
            if model.concurrency
        }
        self._running: set[asyncio.Task[None]] = set()
        self._counts = Counts()
        self._shutdown = ShutdownDeadline()

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        self._shutdown.watch_signals()
        async with new_session() as self._session:
            queues = [asyncio.create_task(queue.run()) for queue in self._queues.values()]
            yield
            # The server does not wait for requests whose callers have left, and those must still be settled.
            await asyncio.gather(*self._running, return_exceptions=True)
            for queue in queues:
                queue.cancel()

    async def serve(self, endpoint: str, http: Request[Any, Any, Any], downstream: Downstream) -> None:
        # Shielded, so that no server's way of ending a request can come between reserving and settling.
        await asyncio.shield(self._spawn(self._serve(endpoint, http, downstream)))

    def _spawn(self, work: Coroutine[Any, Any, None]) -> asyncio.Task[None]:
        task = asyncio.create_task(work)
        self._running.add(task)
        task.add_done_callback(self._running.discard)
        return task

    async def _serve(self, endpoint: str, http: Request[Any, Any, Any], downstream: Downstream) -> None:
        service, headers = Service.of(http), dict(http.scope["headers"])
        caller = await self._callers.identify(headers)
        arrive = partial(self._writer.do, caller.account_id, lambda transaction: transaction.arrive(caller))
        # A small body is less work than a transaction, so its flood check shares the reservation's.
        arrived = b"content-encoding" in headers or not 0 < int(headers.get(b"content-length", 0)) <= SMALL_BYTES
        if arrived:
            await arrive()
        async with AsyncExitStack() as stack:
            try:
                raw = await stack.enter_async_context(service.body(http, owner=caller.account_id))
                read = partial(read_request, raw, endpoint, partial(self._find_upstream, endpoint, caller))
                request = read() if len(raw) <= INLINE_BYTES else await service.run(len(raw), read)
                request.take_count(await self._counts.count_input(http, request))
            except Exception:
                if not arrived:
                    await arrive()
                raise
            body, reservation = request.upstream_body(), _reservation(request, caller)
            ticket = await self._accept(reservation, request.upstream, arrived)
            downstream.headers |= dict.fromkeys(("x-request-id", "request-id"), reservation.request_id)
            await Exchange(
                service,
                READERS[endpoint](request),
                downstream,
                partial(request.upstream.call, self._session, endpoint, body, headers),
                partial(self._settle, reservation),
                self._settings.keep_alive,
                self._shutdown,
                (self._queues[reservation.queue], ticket) if reservation.queue and ticket else None,
            ).run()

    def _find_upstream(self, endpoint: str, caller: Caller, name: str) -> Upstream:
        upstream = self.upstreams.get(self._registry.resolve(name).id) if name in self._registry else None
        if upstream is None:
            raise InvalidRequest(f"{endpoint} is available for the models that list it; unknown model: {echo(name)}")
        model = upstream.model
        if not caller.limits.allows(model.name):
            raise Forbidden(f"This key cannot call {model.name}, only {', '.join(caller.limits.models or ())}")
        if endpoint not in model.endpoints:
            raise upstream.lacks(endpoint)
        return upstream

    async def _accept(self, reservation: Reservation, upstream: Upstream, arrived: bool) -> int | None:
        begun = False

        def accept(transaction: Transaction) -> int | None:
            nonlocal begun
            begun = True
            if not arrived:
                transaction.arrive(reservation.caller)
            return transaction.accept(reservation, self._worker)

        upgrade = f"Upgrade your plan at {self._settings.plan_page}"
        try:
            return await self._writer.do(reservation.caller.account_id, accept)
        except OutOfTokens:
            raise OverQuota(f"Quota exceeded. {upgrade}") from None
        except OutOfCalls:
            model = upstream.counter.model
            raise OverQuota(f"{model.display_name or model.id} call quota reached. {upgrade}") from None
        except LedgerUnavailable:
            if begun:
                # The commit may have gone through, with only its answer lost.
                self._spawn(self._settle(reservation, Bill("failed", returns_calls=True)))
            raise

    async def _settle(self, reservation: Reservation, bill: Bill) -> None:
        queued = reservation.queue is not None
        await self._writer.settle(reservation.caller.account_id, reservation.request_id, bill, queued=queued)
        if reservation.queue:
            self._queues[reservation.queue].look_again()


def _reservation(request: ModelRequest, caller: Caller) -> Reservation:
    model = request.upstream.model
    most = Usage() if request.calls else Usage(input=request.largest_input, output=request.budget * request.choices)
    return Reservation(
        # Ids that grow with time give the list its order, and keep the index's writes in one place.
        f"req_{time.time_ns():016x}{secrets.token_hex(6)}",
        caller,
        request.endpoint,
        request.upstream.counter.model.id,
        tokens=most.output,
        calls=request.calls,
        input_cost=tokens_for(cost_of(Usage(input=most.input), model.price)),
        largest_charge=tokens_for(cost_of(most, model.price)),
        queue=model.table.queue_name if model.concurrency else None,
    )
