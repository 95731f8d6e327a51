"""Lets requests wait for a place on an upstream. The queue is in the database, so it is one for all workers."""

import asyncio
from contextlib import suppress

from sqlalchemy import bindparam, select

from zenbat_meter.errors import LedgerUnavailable
from zenbat_meter.ledger.database import Database
from zenbat_meter.ledger.schema import queue

# A place that another worker frees is noticed within this time; one of our own, at once.
POLL_SECONDS = 0.02

_FIRST_WAITING = (
    select(queue.c.ticket)
    .where(queue.c.upstream == bindparam("upstream"))
    .order_by(queue.c.ticket)
    .offset(bindparam("places"))
    .limit(1)
)


class RequestQueue:
    def __init__(self, database: Database, upstream: str, places: int) -> None:
        self._database = database
        self._query = {"upstream": upstream, "places": places}
        # By ticket: the answer, and whether it is only wanted once it is yes.
        self._asking: dict[int, tuple[asyncio.Future[bool], bool]] = {}
        self._changed = asyncio.Event()

    async def may_start(self, ticket: int, *, wait: bool) -> bool:
        answer: asyncio.Future[bool] = asyncio.get_running_loop().create_future()
        self._asking[ticket] = (answer, wait)
        self.look_again()
        try:
            return await answer
        finally:
            del self._asking[ticket]

    def look_again(self) -> None:
        self._changed.set()

    async def run(self) -> None:
        while True:
            with suppress(TimeoutError):
                async with asyncio.timeout(POLL_SECONDS if self._asking else None):
                    await self._changed.wait()
            self._changed.clear()
            # Taken first: the answer says nothing of a ticket that was issued after the query.
            if asking := sorted(self._asking.items()):
                first_waiting = await asyncio.to_thread(self._first_waiting)
                for ticket, (answer, wait) in asking:
                    admitted = first_waiting is None or ticket < first_waiting
                    if not answer.done() and (admitted or not wait):
                        answer.set_result(admitted)

    def _first_waiting(self) -> int | None:
        try:
            with self._database.reading() as connection:
                ticket: int | None = connection.scalar(_FIRST_WAITING, self._query)
        except LedgerUnavailable:
            return 0
        return ticket
