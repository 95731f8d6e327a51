"""Carries one accepted request to its upstream and the reply back, and settles it however it ends."""

import asyncio
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from time import monotonic
from typing import Any

from aiohttp import ClientResponse

from zenbat_app import ApiError, ClientGone, Service, as_api_error
from zenbat_meter.gateway.billing import write_bill
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.events import KEEP_ALIVE, EventSplitter, to_json
from zenbat_meter.gateway.formats.reader import UsageReader
from zenbat_meter.gateway.queue import RequestQueue
from zenbat_meter.gateway.replicas import Replica, best_first
from zenbat_meter.gateway.shutdown import ShutdownDeadline
from zenbat_meter.gateway.upstream import NotTaken, UnreadableReply
from zenbat_meter.ledger.records import Bill, Status
from zenbat_meter.pricing import Usage
from zenbat_meter.refusals import NO_RETRY

# After a hang-up, how long we wait for the upstream's first figures, which may bring a cache discount.
LINGER_SECONDS = 1
# The events before a reply's first output are held back, up to this size, while another replica could take over.
OPENING_BYTES = 1024 * 1024


@dataclass
class Exchange:
    service: Service
    reader: UsageReader
    caller: Downstream
    call_upstream: Callable[[Replica], AbstractAsyncContextManager[ClientResponse]]
    settle: Callable[[Bill], Awaitable[None]]
    keep_alive: float
    shutdown: ShutdownDeadline
    # The request's place in its upstream's queue, if that has one.
    place: tuple[RequestQueue, int] | None
    # Some replica has had the request; the current one has answered with a success; the caller has had its events.
    _reached: bool = False
    _taken: bool = False
    _relayed: bool = False

    async def run(self) -> None:
        await (self._stream() if self.reader.request.stream else self._plain())

    async def _plain(self) -> None:
        """Once started it runs to its end, also for a caller that has left: only then is its usage known."""
        try:
            async with self.shutdown.enforced():
                if self.place:
                    await self._while_connected(self._await_turn())
                raw = await self._try_replicas(self._read_reply)
        except Exception as error:
            await self._refund("cancelled" if isinstance(error, ClientGone) else "failed")
            raise
        reply = self.reader.reply
        changed = self.reader.put_usage(reply, await self._charge("completed"))
        await self.caller.reply(to_json(reply) if changed else raw)

    async def _stream(self) -> None:
        try:
            async with self.shutdown.enforced():
                await self._while_connected(self._relay_in_turn())
        except ClientGone:
            await (self._charge("hung_up") if self._taken else self._refund("cancelled"))
            if not self.caller.streaming:
                raise
        except Exception as error:
            await (self._charge("cut") if self.reader.has_output else self._refund("failed"))
            if not self.caller.streaming:
                raise
            await self._write(self.reader.failure or self.reader.error_event(as_api_error(error)), last=True)
        else:
            await self._write(self.reader.ending(await self._charge("completed")), last=True)

    async def _charge(self, status: Status) -> Usage | None:
        """Gives the usage to show, if it is known."""
        bill = await write_bill(self.service, self.reader, status)
        await self.settle(bill)
        if status != "completed":
            self.caller.headers |= NO_RETRY
        return None if bill.basis == "reservation" else bill.usage

    async def _refund(self, status: Status) -> None:
        keeps_calls = self._reached and status != "cancelled"
        await self.settle(Bill(status, returns_calls=not keeps_calls))
        if keeps_calls and self.reader.request.calls:
            self.caller.headers |= NO_RETRY

    async def _while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Raises ClientGone if the caller leaves first. Meanwhile a silent stream gets keep-alives."""
        working, gone = asyncio.create_task(work), asyncio.create_task(self.caller.gone())
        try:
            while not (working.done() or gone.done()):
                pause = self.caller.last_write + self.keep_alive - monotonic() if self.reader.request.stream else None
                if pause is not None and pause <= 0:
                    await self._write(KEEP_ALIVE)
                    pause = self.keep_alive
                await asyncio.wait([working, gone], timeout=pause, return_when=asyncio.FIRST_COMPLETED)
            if self._taken and self.reader.report_may_follow:
                await asyncio.wait([working], timeout=LINGER_SECONDS)
            if not (working.done() or (self._taken and self.reader.must_be_finished)):
                raise ClientGone
            await working
        finally:
            gone.cancel()
            if working.cancel():
                # This closes the connection to the upstream, which then stops generating.
                await asyncio.gather(working, return_exceptions=True)

    async def _await_turn(self) -> None:
        if self.place:
            queue, ticket = self.place
            if not await queue.may_start(ticket, wait=False):
                if self.reader.request.stream:
                    await self._write(KEEP_ALIVE)
                await queue.may_start(ticket, wait=True)

    async def _relay_in_turn(self) -> None:
        await self._await_turn()
        await self._try_replicas(self._relay)

    async def _try_replicas[T](self, read: Callable[[ClientResponse, bool], Awaitable[T]]) -> T:
        faults: list[ApiError] = []
        for replica, is_last in best_first(self.reader.request.upstream.replicas):
            self.reader, self._taken = type(self.reader)(self.reader.request), False
            try:
                async with self.call_upstream(replica) as response:
                    self._reached = self._taken = True
                    return await read(response, is_last)
            except ApiError as fault:
                faults.append(fault)
                self._reached |= not isinstance(fault, NotTaken)
                another_may_do = isinstance(fault, NotTaken) or fault.status >= 500 or fault.status == 429
                if self._relayed or self.caller.has_left or not another_may_do:
                    raise
        # That one replica is down says less than what another answered.
        raise min(reversed(faults), key=lambda fault: isinstance(fault, NotTaken))

    async def _read_reply(self, response: ClientResponse, _: bool) -> bytes:
        raw = await response.read()
        self.reader.read_plain(raw)
        return raw

    async def _relay(self, response: ClientResponse, is_last: bool) -> None:
        reader, splitter, passing = self.reader, EventSplitter(), bytearray()
        while not reader.ended:
            chunk = await response.content.readany()
            try:
                # Some servers leave out the blank line after their last event.
                for event in splitter.feed(chunk or b"\n"):
                    if not reader.ended:
                        passing += reader.read(event)
                # Some end a complete reply without its last event.
                reader.ended |= reader.stopped and not chunk
            finally:
                # Output that came just before an error has been noted, so it must also be delivered.
                if passing and (is_last or reader.has_output or reader.ended or len(passing) > OPENING_BYTES):
                    self._relayed = True
                    await self._write(bytes(passing))
                    passing.clear()
            if not (chunk or reader.ended):
                raise UnreadableReply
            if self.caller.has_left and not (reader.ended or reader.must_be_finished or reader.report_may_follow):
                raise ClientGone

    async def _write(self, events: bytes, *, last: bool = False) -> None:
        await self.caller.write(events, self.reader.request.upstream.model.table.timeout, last=last)
