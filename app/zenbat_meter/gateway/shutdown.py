"""Ends open requests shortly before a stopping worker would be killed, so that they are settled and not lost."""

import asyncio
import signal
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager
from functools import partial
from threading import current_thread, main_thread
from types import FrameType

from zenbat_app import GRACE_SECONDS, ApiError

# The rest of the grace is for counting and settling.
FINISH_SECONDS = GRACE_SECONDS - 5


class ShutdownDeadline:
    def __init__(self) -> None:
        self._when: float | None = None
        self._limits: set[asyncio.Timeout] = set()

    def watch_signals(self) -> None:
        """The server tells of a stop only once its requests have ended, so we listen beside its own handlers."""
        loop = asyncio.get_running_loop()

        def notice(then: Callable[[int, FrameType | None], object], number: int, frame: FrameType | None) -> None:
            loop.call_soon_threadsafe(self._announce)
            then(number, frame)

        for number in (signal.SIGINT, signal.SIGTERM):
            if callable(handler := signal.getsignal(number)) and current_thread() is main_thread():
                signal.signal(number, partial(notice, handler))

    def _announce(self) -> None:
        if self._when is None:
            self._when = asyncio.get_running_loop().time() + FINISH_SECONDS
            for limit in self._limits:
                limit.reschedule(self._when)

    @asynccontextmanager
    async def enforced(self) -> AsyncIterator[None]:
        limit = asyncio.timeout_at(self._when)
        self._limits.add(limit)
        try:
            async with limit:
                yield
        except TimeoutError:
            raise ApiError(503, "the server is stopping; send the request again", "api_error") from None
        finally:
            self._limits.discard(limit)
