"""Bounds the memory that open requests' bodies take. One that finds no room waits unread, in its connection."""

import asyncio
from collections import Counter, defaultdict, deque
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager

from zenbat_app.http.keys import Headers
from zenbat_app.http.lanes import MAX_BODY_BYTES, MIB

# A worker's room. When that is full each account may still hold one largest body, so that none can shut others out.
SHARED_BYTES, OWN_BYTES = 256 * MIB, MAX_BODY_BYTES


class Room:
    def __init__(self) -> None:
        self._total = 0
        self._held: Counter[int] = Counter()
        self._waiting: defaultdict[int, deque[tuple[int, asyncio.Future[None]]]] = defaultdict(deque)

    @asynccontextmanager
    async def hold(self, account: int, headers: Headers) -> AsyncIterator[Callable[[int], None]]:
        """Gives a function that takes the body's real size, which a chunked request does not announce."""
        size = min(int(headers.get(b"content-length", MAX_BODY_BYTES)), MAX_BODY_BYTES)

        def resize(new_size: int) -> None:
            nonlocal size
            self._add(account, new_size - size)
            size = new_size
            self._let_in()

        turn: asyncio.Future[None] = asyncio.get_running_loop().create_future()
        self._waiting[account].append((size, turn))
        self._let_in()
        try:
            await turn
            yield resize
        finally:
            if not turn.cancelled():
                resize(0)

    def _let_in(self) -> None:
        for account, line in list(self._waiting.items()):
            while line and self._fits(account, line[0][0]):
                size, turn = line.popleft()
                if not turn.cancelled():
                    self._add(account, size)
                    turn.set_result(None)
            if not line:
                del self._waiting[account]

    def _fits(self, account: int, size: int) -> bool:
        return self._total + size <= SHARED_BYTES or self._held[account] + size <= OWN_BYTES

    def _add(self, account: int, size: int) -> None:
        self._total += size
        self._held[account] += size
