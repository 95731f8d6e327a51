"""Bounds the memory that request bodies take. One that finds no room waits unread, in its connection."""

import asyncio
from collections.abc import AsyncIterator, Hashable

from zenbat_app.http.config import MAX_BODY_BYTES, MIB
from zenbat_app.http.errors import ApiError
from zenbat_app.http.pool import cost_of

IDLE_SECONDS = 60
# Others wait for the upload that has the turn, so it may fall only this far behind this pace.
TURN_LAG_SECONDS, TURN_BYTES_A_SECOND = 2.0, MIB / 8


class BodyBudget:
    """Only bytes that have arrived count, so a client that announces a body and stalls holds up nobody.

    When the shared room is full each owner still has a little, so that none can shut the others out. Past that its
    uploads take turns, since bodies that had all arrived in part would wait for each other for ever.
    """

    def __init__(self, shared: int = 256 * MIB, own: int = MAX_BODY_BYTES) -> None:
        self.shared, self.own, self.total = shared, own, 0
        self.held: dict[Hashable, int] = {}
        self.turns: dict[Hashable, Upload] = {}
        self.freed = asyncio.Event()

    def hold(self, chunks: AsyncIterator[bytes], declared: int, owner: Hashable = None) -> Upload:
        return Upload(self, chunks, declared, owner)

    def add(self, owner: Hashable, size: int) -> None:
        self.total += size
        if held := self.held.pop(owner, 0) + size:
            self.held[owner] = held


class Upload:
    """A body, whose bytes count until its block ends. With no owner, it belongs with the others of its size."""

    def __init__(self, budget: BodyBudget, chunks: AsyncIterator[bytes], declared: int, owner: Hashable) -> None:
        self._budget, self._chunks, self._size = budget, chunks, 0
        self._is_by_size, self._declared = owner is None, declared
        self._owner = cost_of(declared) if owner is None else owner

    async def __aenter__(self) -> bytes:
        try:
            async with asyncio.timeout(None) as limit:
                return await self._read(limit)
        except BaseException:
            self._leave()
            if limit.expired():
                raise ApiError(408, "the request body arrived too slowly") from None
            raise

    async def __aexit__(self, *_: object) -> None:
        self._leave()

    async def _read(self, limit: asyncio.Timeout) -> bytes:
        budget, now, parts, slack = self._budget, asyncio.get_running_loop().time, list[bytes](), TURN_LAG_SECONDS
        while True:
            while budget.total >= budget.shared and budget.held.get(self._owner, 0) >= budget.own:
                if budget.turns.setdefault(self._owner, self) is self:
                    break
                limit.reschedule(None)
                await budget.freed.wait()
            has_turn, asked = budget.turns.get(self._owner) is self, now()
            # A timer for each chunk would cost more than the rest of reading it.
            if has_turn or (limit.when() or asked) - asked < IDLE_SECONDS:
                limit.reschedule(asked + (max(slack, 0.001) if has_turn else IDLE_SECONDS * 1.01))
            if (chunk := await anext(self._chunks, None)) is None:
                return b"".join(parts)
            if has_turn:
                slack = min(TURN_LAG_SECONDS, slack - (now() - asked) + len(chunk) / TURN_BYTES_A_SECOND)
            parts.append(chunk)
            self._size += len(chunk)
            budget.add(self._owner, len(chunk))
            if self._size > self._declared and self._is_by_size and cost_of(self._size) != self._owner:
                self._leave()
                self._owner = cost_of(self._size)
                budget.add(self._owner, self._size)

    def _leave(self) -> None:
        budget = self._budget
        budget.add(self._owner, -self._size)
        if budget.turns.get(self._owner) is self:
            del budget.turns[self._owner]
        # Wakes those that wait now, and no later one.
        budget.freed.set()
        budget.freed.clear()
