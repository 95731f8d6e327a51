"""Carries one accepted request to its upstream and the reply back, and settles it however it ends."""

import asyncio
import json
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass
from time import monotonic
from typing import Any

from aiohttp import ClientResponse

from zenbat import JsonObject
from zenbat_app.http.errors import ClientGone, as_api_error
from zenbat_app.http.service import Service
from zenbat_meter.gateway.billing import CANCELLED, COMPLETED, CUT, FAILED, HUNG_UP, defies_counting, write_bill
from zenbat_meter.gateway.closing import ClosingTime
from zenbat_meter.gateway.downstream import Downstream
from zenbat_meter.gateway.events import KEEP_ALIVE, Event, EventSplitter, to_json, write_event
from zenbat_meter.gateway.formats.reading import Reading, as_object
from zenbat_meter.gateway.line import Line
from zenbat_meter.gateway.upstream import UnreadableReply
from zenbat_meter.ledger.books import Bill
from zenbat_meter.pricing import Usage


@dataclass
class Exchange:
    service: Service
    reading: Reading
    caller: Downstream
    call_upstream: Callable[[], AbstractAsyncContextManager[ClientResponse]]
    settle: Callable[[Bill], Awaitable[None]]
    keep_alive: float
    closing_time: ClosingTime
    # The request's place in its upstream's queue, if that has one.
    place: tuple[Line, int] | None
    _started: bool = False
    # The upstream's own last event, where it ended its stream with an error.
    _failure: bytes = b""
    # Set when the caller hangs up. The relay reads no further until it is done.
    _pause: asyncio.Future[None] | None = None

    async def run(self) -> None:
        await (self._stream() if self.reading.order.stream else self._plain())

    async def _plain(self) -> None:
        """Once started it runs to its end, also for a caller that has left: only then is its usage known."""
        try:
            async with self.closing_time.enforced():
                if self.place:
                    await self._while_connected(self._await_turn())
                async with self.call_upstream() as response:
                    raw = await response.read()
                    reply = _parse(raw)
                    self.reading.read_reply(reply)
                    if not self.reading.has_output and reply.get("error"):
                        raise self.reading.order.upstream.own_error(502, reply)
        except Exception as error:
            await self.settle(Bill(CANCELLED if isinstance(error, ClientGone) else FAILED))
            raise
        changed = self.reading.put_usage(reply, await self._charge(COMPLETED))
        await self.caller.reply(200, to_json(reply) if changed else raw, {})

    async def _stream(self) -> None:
        try:
            async with self.closing_time.enforced():
                await self._while_connected(self._relay())
        except ClientGone:
            await (self._charge(HUNG_UP) if self._started else self.settle(Bill(CANCELLED)))
            raise
        except Exception as error:
            await (self._charge(CUT) if self.reading.has_output else self.settle(Bill(FAILED)))
            if not self.caller.streaming:
                raise
            await self._write(self._failure or self.reading.error_event(as_api_error(error)), last=True)
        else:
            await self._write(self.reading.ending(await self._charge(COMPLETED)), last=True)

    async def _charge(self, status: str) -> Usage | None:
        bill = await write_bill(self.service, self.reading, status)
        await self.settle(bill)
        return bill.usage if bill.usage.input else None

    async def _while_connected(self, work: Coroutine[Any, Any, None]) -> None:
        """Raises ClientGone if the caller leaves first. Meanwhile a silent stream gets keep-alives."""
        working, gone = asyncio.create_task(work), asyncio.create_task(self.caller.gone())
        try:
            while not (working.done() or gone.done()):
                pause = self.caller.last_write + self.keep_alive - monotonic() if self.reading.order.stream else None
                if pause is not None and pause <= 0:
                    await self._write(KEEP_ALIVE)
                    pause = self.keep_alive
                await asyncio.wait([working, gone], timeout=pause, return_when=asyncio.FIRST_COMPLETED)
            if not working.done():
                if self._started:
                    await self._finish_if_uncountable(working)
                raise ClientGone
        finally:
            gone.cancel()
            # This closes the connection to the upstream, which then stops generating.
            working.cancel()
            await asyncio.gather(working, return_exceptions=True)
        working.result()

    async def _finish_if_uncountable(self, relay: asyncio.Task[None]) -> None:
        """Otherwise a long prompt that we cannot read would cost only its reservation, to one who leaves in time."""
        self._pause = pause = asyncio.get_running_loop().create_future()
        if await defies_counting(self.service, self.reading.order, self.reading.format):
            pause.set_result(None)
            # Its failure is raised: an error before any output is refunded, whether or not the caller stayed for it.
            await relay

    async def _await_turn(self) -> None:
        if self.place:
            line, ticket = self.place
            if not await line.may_start(ticket, wait=False):
                if self.reading.order.stream:
                    await self._write(KEEP_ALIVE)
                await line.may_start(ticket, wait=True)

    async def _relay(self) -> None:
        await self._await_turn()
        self._started = True
        reading, splitter = self.reading, EventSplitter()
        async with self.call_upstream() as response:
            while not reading.ended:
                chunk = await response.content.readany()
                if self._pause:
                    await self._pause
                passing: list[bytes] = []
                try:
                    # Some servers leave out the blank line after their last event.
                    for event in splitter.feed(chunk or b"\n"):
                        if not reading.ended:
                            passing.append(self._read_event(event))
                finally:
                    # Output that came just before an error has been noted, so it must also be delivered.
                    if events := b"".join(passing):
                        await self._write(events)
                if not chunk:
                    # Some servers end a complete reply without its last event.
                    if not (reading.stopped or reading.ended):
                        raise UnreadableReply
                    return

    def _read_event(self, event: Event) -> bytes:
        if event.data is None:
            return event.raw if event.raw.startswith(b":") else b""
        if event.data.strip() == b"[DONE]":
            # A chat stream may lack a finish reason, but one with nothing at all has failed in a way we did not read.
            answered = self.reading.format == "chat" and (self.reading.has_output or self.reading.usage)
            if not (self.reading.stopped or answered):
                raise UnreadableReply
            self.reading.ended = True
            return b""
        value = _parse(event.data)
        kind = value.get("type")
        if value.get("error") or kind == "error":
            raise self.reading.order.upstream.own_error(502, value)
        passed = self.reading.read_event(event, value)
        if kind == "response.failed":
            upstream = self.reading.order.upstream
            self._failure = write_event(upstream.own_error(502, value).reply)
            raise upstream.own_error(502, {"error": as_object(value.get("response")).get("error")})
        return passed

    async def _write(self, events: bytes, *, last: bool = False) -> None:
        await self.caller.write(events, self.reading.order.upstream.offer.table.timeout, last=last)


def _parse(text: bytes) -> JsonObject:
    try:
        value = json.loads(text.decode(errors="replace"))
    except ValueError, RecursionError:
        raise UnreadableReply from None
    if not isinstance(value, dict):
        raise UnreadableReply
    return value
