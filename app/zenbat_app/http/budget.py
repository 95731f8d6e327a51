"""Bounds the memory that request bodies take. One that finds no room waits unread, in its connection."""

import asyncio
from collections import Counter
from collections.abc import AsyncIterator, Hashable
from contextlib import asynccontextmanager
from dataclasses import dataclass

from zenbat_app.http.config import MAX_BODY_BYTES, MIB
from zenbat_app.http.errors import ApiError
from zenbat_app.http.pool import cost_of

IDLE_SECONDS = 60
# Others wait for the upload that has the turn, so it may fall only this far behind this pace.
TURN_LAG_SECONDS, TURN_BYTES_A_SECOND = 2.0, MIB / 8


@dataclass(eq=False)
class _Upload:
    owner: Hashable = None
    size: int = 0


class BodyBudget:
    """Only bytes that have arrived count, so a client that announces a body and stalls holds up nobody.

    When the shared room is full each owner still has a little, so that none can shut the others out. Past that its
    uploads take turns, since bodies that had all arrived in part would wait for each other for ever.
    """

    def __init__(self, shared: int = 256 * MIB, own: int = MAX_BODY_BYTES) -> None:
        self.shared, self.own, self.total = shared, own, 0
        self.held: Counter[Hashable] = Counter()
        self.turns: dict[Hashable, _Upload] = {}
        self._freed = asyncio.Event()

    @asynccontextmanager
    async def hold(self, chunks: AsyncIterator[bytes], declared: int, owner: Hashable = None) -> AsyncIterator[bytes]:
        """A body, whose bytes count until the block ends. With no owner, it belongs with the others of its size."""
        upload = _Upload()
        try:
            yield await self._read(upload, chunks, declared, owner)
        finally:
            self._move(upload, None)

    async def _read(self, upload: _Upload, chunks: AsyncIterator[bytes], declared: int, owner: Hashable) -> bytes:
        now, parts, slack = asyncio.get_running_loop().time, list[bytes](), TURN_LAG_SECONDS
        while True:
            self._move(upload, cost_of(max(declared, upload.size)) if owner is None else owner)
            while self.total >= self.shared and self.held[upload.owner] >= self.own:
                if self.turns.setdefault(upload.owner, upload) is upload:
                    break
                await self._freed.wait()
            has_turn, asked = self.turns.get(upload.owner) is upload, now()
            try:
                chunk = await asyncio.wait_for(anext(chunks, None), max(slack, 0.001) if has_turn else IDLE_SECONDS)
            except TimeoutError:
                raise ApiError(408, "the request body arrived too slowly") from None
            if chunk is None:
                return b"".join(parts)
            if has_turn:
                slack = min(TURN_LAG_SECONDS, slack - (now() - asked) + len(chunk) / TURN_BYTES_A_SECOND)
            parts.append(chunk)
            upload.size += len(chunk)
            self.held[upload.owner] += len(chunk)
            self.total += len(chunk)

    def _move(self, upload: _Upload, owner: Hashable) -> None:
        """To another owner's part, or with None, out of the budget."""
        if owner == upload.owner:
            return
        if self.turns.get(upload.owner) is upload:
            del self.turns[upload.owner]
        self.held -= {upload.owner: upload.size}
        if owner is None:
            self.total -= upload.size
        else:
            self.held[owner] += upload.size
        if upload.owner is not None:
            # Wakes those that wait now, and no later one.
            self._freed.set()
            self._freed.clear()
        upload.owner = owner
