"""Loads models off the event loop: each once, however many requests wait, and none waits for long."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future

from cachetools.func import ttl_cache

from zenbat import Counter, ModelUnavailable, memory

logger = logging.getLogger("zenbat.http")


class Loads:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        # Each load, and the time at which it is overdue.
        self._running: dict[tuple[Counter, bool], tuple[asyncio.Future[None], float]] = {}

    def is_loading(self, counter: Counter, *, chat: bool) -> bool:
        """Whether a load goes on, and is not yet overdue."""
        return time.monotonic() < self._running.get((counter, chat), (0, 0))[1]

    async def load(self, counter: Counter, *, chat: bool = True, patience: float | None = None) -> bool:
        """Whether the counter is ready. If not, the cause is in the log."""
        if not counter.is_loaded(chat=chat):
            done, deadline = self._running.get((counter, chat)) or self._start(counter, chat)
            await asyncio.wait([done], timeout=min(deadline - time.monotonic(), patience or self._timeout))
            if not done.done() and not self.is_loading(counter, chat=chat):
                remedy = "check the network, or fetch its files ahead of use with `zenbat pull`"
                late = f"has not loaded within {self._timeout:g} s and is still being tried"
                _log_failure(counter.model.id, f"{counter.model.id} {late}; {remedy}")
        return counter.is_loaded(chat=chat)

    def _start(self, counter: Counter, chat: bool) -> tuple[asyncio.Future[None], float]:
        outcome: Future[None] = Future()
        done = asyncio.wrap_future(outcome)
        done.add_done_callback(lambda _: self._running.pop((counter, chat)))
        # Its own thread, so that a download that hangs holds up neither another model nor the process's exit.
        threading.Thread(target=_load, args=(counter, chat, outcome), name="load", daemon=True).start()
        return self._running.setdefault((counter, chat), (done, time.monotonic() + self._timeout))


def _load(counter: Counter, chat: bool, outcome: Future[None]) -> None:
    started, model = time.monotonic(), counter.model.id
    try:
        counter.load(chat=chat)
    except ModelUnavailable as error:
        _log_failure(model, str(error))
    except BaseException:
        logger.exception("model unavailable", extra={"model": model})
    else:
        seconds = round(time.monotonic() - started, 3)
        logger.info("model loaded", extra={"model": model, "chat": chat, "seconds": seconds})
        memory.trim(generation=2)
    outcome.set_result(None)


@ttl_cache(ttl=10)
def _log_failure(model: str, cause: str) -> None:
    """The cache keeps the requests for an unavailable model from filling the log."""
    logger.error("model unavailable", extra={"model": model, "cause": cause})
