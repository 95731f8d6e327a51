"""Puts the meter together for the counting service."""

import asyncio
import logging
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, closing, suppress

from litestar.types import ControllerRouterHandler

from zenbat import JsonObject, Registry, Settings
from zenbat_app import ApiError, Extension
from zenbat_meter.api.admin import admin_router
from zenbat_meter.api.calls import call_handler
from zenbat_meter.api.common import AnyRequest
from zenbat_meter.api.owner import owner_router
from zenbat_meter.api.page import page_handlers
from zenbat_meter.callers import Callers
from zenbat_meter.config import Config
from zenbat_meter.errors import LedgerUnavailable
from zenbat_meter.gateway.formats import READERS
from zenbat_meter.gateway.gateway import Gateway
from zenbat_meter.ledger import Clock, Ledger
from zenbat_meter.ledger.presence import new_presence, release_orphans
from zenbat_meter.ledger.records import KeyLimits
from zenbat_meter.ledger.reports import plans_in_use
from zenbat_meter.ledger.writer import LedgerWriter
from zenbat_meter.refusals import as_refusal

logger = logging.getLogger("zenbat.meter")

# How often a worker looks for revoked keys and for dead workers' reservations.
UPKEEP_SECONDS = 0.5


def prepare(settings: Settings) -> None:
    """Whatever would stop a worker is raised here, before any has started."""
    config = Config(settings)
    config.admin_key()
    for name in config.models:
        config.upstream_key(name)
    ledger = Ledger(config)
    with closing(ledger.database):
        ledger.database.migrate()
        for plan in plans_in_use(ledger):
            if plan not in config.meter.plans:
                cause = "accounts are on this plan; put it back, or move them with `zenbat account set`"
                raise config.error(f"meter.plans.{plan}", cause)


def create(settings: Settings, registry: Registry, clock: Clock = time.time) -> Extension:
    meter = Meter(Ledger(Config(settings), clock), registry)
    return Extension(meter.routes, meter.lifespan, meter.accepts, edit_models=meter.edit_models)


class Meter:
    def __init__(self, ledger: Ledger, registry: Registry) -> None:
        self._ledger = ledger
        self._presence = new_presence(ledger.database)
        self._writer = LedgerWriter(ledger)
        self._callers = Callers(ledger)
        self._gateway = Gateway(ledger, registry, self._writer, self._callers, self._presence.worker)
        self.routes: Sequence[ControllerRouterHandler] = [
            *(call_handler(self._gateway, endpoint) for endpoint in READERS),
            owner_router(ledger, self._writer, self._callers),
            admin_router(ledger),
            *page_handlers(),
        ]

    async def accepts(self, key: str) -> bool:
        try:
            return await self._callers.find(key) is not None
        except LedgerUnavailable as error:
            raise as_refusal(error) from None

    async def edit_models(self, request: AnyRequest, entries: list[JsonObject]) -> list[JsonObject]:
        """Those that this key can call come first, since clients offer the list as it is."""
        limits = KeyLimits()
        with suppress(ApiError, LedgerUnavailable):
            limits = (await self._callers.identify(dict(request.scope["headers"]))).limits
        for entry in entries:
            upstream = self._gateway.upstreams.get(entry["id"])
            model = upstream.model if upstream and limits.allows(upstream.model.name) else None
            entry["endpoints"] += model.endpoints if model else ()
            entry |= {"callable": bool(model and model.endpoints), "max_tokens": model and model.table.max_output}
        return sorted(entries, key=lambda entry: not entry["callable"])

    @asynccontextmanager
    async def lifespan(self) -> AsyncIterator[None]:
        with closing(self._ledger.database), closing(self._presence):
            await self._keep_up()
            self._writer.start()
            stopping = asyncio.Event()
            upkeep = asyncio.create_task(self._keep_up_until(stopping))
            async with self._gateway.lifespan():
                yield
            stopping.set()
            await upkeep
            self._writer.stop()

    async def _keep_up_until(self, stopping: asyncio.Event) -> None:
        while not stopping.is_set():
            try:
                await asyncio.wait_for(stopping.wait(), UPKEEP_SECONDS)
            except TimeoutError:
                await self._keep_up()

    async def _keep_up(self) -> None:
        try:
            await asyncio.to_thread(self._presence.announce)
            await self._callers.notice_revocations()
            if released := await asyncio.to_thread(release_orphans, self._ledger, self._presence):
                logger.warning("released the reservations of a dead worker", extra={"requests": released})
        except LedgerUnavailable as error:
            logger.error("ledger unavailable", extra={"cause": str(error)})
        except Exception:
            logger.exception("the ledger's upkeep failed")
