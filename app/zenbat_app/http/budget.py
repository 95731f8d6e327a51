"""Bounds the memory that request bodies take. One that finds no room waits unread, in its connection."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable

from zenbat_app.http.config import MAX_BODY_BYTES, MIB
from zenbat_app.http.errors import ApiError
from zenbat_app.http.pool import Cost

IDLE_SECONDS = 60
# An upload keeps its owner's turn while it sends this much in each period.
TURN_SECONDS, TURN_BYTES = 0.5, MIB


class BodyBudget:
    """Only bytes that have arrived count, so a client that announces a body and stalls holds up nobody.

    When the shared room is full each owner still has a little, so that none can shut the others out. Past that its
    uploads are read one at a time, since bodies that had all arrived in part would wait for each other for ever.
    """

    def __init__(self, shared: int = 256 * MIB, own: int = MAX_BODY_BYTES) -> None:
        self.shared, self.own = shared, own
        self.total = 0
        self.held: Counter[Hashable] = Counter()
        self.turns: dict[Hashable, Upload] = {}
        self.freed = asyncio.Event()

    def has_room(self, owner: Hashable) -> bool:
        return self.total < self.shared or self.held[owner] < self.own

    def add(self, owner: Hashable, size: int) -> None:
        self.total += size
        self.held[owner] += size
        if not self.held[owner]:
            del self.held[owner]


class Upload:
    """One body, whose bytes count until `release`. With no owner, it belongs with the others of its size."""

    def __init__(self, budget: BodyBudget, owner: Hashable = None) -> None:
        self._budget = budget
        self._named_owner = self._owner = owner
        self._size = 0
        self._reading = True

    async def read(self, chunks: AsyncIterator[bytes], declared: int) -> bytes:
        budget, now = self._budget, asyncio.get_running_loop().time
        parts: list[bytes] = []
        try:
            async with asyncio.timeout(None) as self._deadline:
                while True:
                    if self._named_owner is None:
                        self._move_to(Cost.of(max(declared, self._size)))
                    if not budget.has_room(self._owner):
                        await self._wait_for_turn()
                    self._deadline.reschedule(now() + IDLE_SECONDS)
                    if (chunk := await anext(chunks, None)) is None:
                        return b"".join(parts)
                    parts.append(chunk)
                    self._size += len(chunk)
                    budget.add(self._owner, len(chunk))
        except TimeoutError:
            raise ApiError(408, "the request body arrived too slowly") from None
        finally:
            self._reading = False

    def release(self) -> None:
        self._budget.add(self._owner, -self._size)
        self._end_turn()

    def _move_to(self, owner: Hashable) -> None:
        if owner != self._owner:
            if self._size:
                self.release()
            self._owner = owner
            self._budget.add(owner, self._size)

    async def _wait_for_turn(self) -> None:
        budget = self._budget
        self._deadline.reschedule(None)
        while not budget.has_room(self._owner) and budget.turns.get(self._owner) is not self:
            if self._owner in budget.turns:
                await budget.freed.wait()
            else:
                budget.turns[self._owner] = self
                self._watch_pace()

    def _watch_pace(self) -> None:
        asyncio.get_running_loop().call_later(TURN_SECONDS, self._check_pace, self._size)

    def _check_pace(self, size_before: int) -> None:
        if not self._reading or self._budget.turns.get(self._owner) is not self:
            return
        if self._size - size_before >= TURN_BYTES:
            self._watch_pace()
            return
        self._end_turn()
        # Each slow client that passes the turn on leaves its bytes behind, and that must end somewhere.
        if self._budget.total > 2 * self._budget.shared and not self._deadline.expired():
            self._deadline.reschedule(0)

    def _end_turn(self) -> None:
        if self._budget.turns.get(self._owner) is self:
            del self._budget.turns[self._owner]
        # Wakes those that wait now, and no later one.
        self._budget.freed.set()
        self._budget.freed.clear()
