"""Loads models off the event loop: each once, however many requests wait, and none waits for long."""

import asyncio
import logging
import threading
import time
from concurrent.futures import Future

from zenbat import Counter, ModelUnavailable
from zenbat_app.http import memory

logger = logging.getLogger("zenbat.http")

# While a model stays unavailable, its requests log the same cause no more often than this.
REPEAT_SECONDS = 10


class Loads:
    def __init__(self, timeout: float) -> None:
        self._timeout = timeout
        self._running: dict[tuple[Counter, bool], tuple[asyncio.Future[None], float]] = {}
        self._logged: dict[Counter, tuple[str, float]] = {}

    def is_loading(self, counter: Counter, *, chat: bool) -> bool:
        """Whether a load goes on, and is not yet overdue."""
        running = self._running.get((counter, chat))
        return running is not None and time.monotonic() < running[1]

    async def load(self, counter: Counter, *, chat: bool = True, patience: float | None = None) -> bool:
        """Whether the counter is ready. If not, the cause is in the log."""
        if counter.is_loaded(chat=chat):
            return True
        done, deadline = self._running.get((counter, chat)) or self._start(counter, chat)
        left = max(0, deadline - time.monotonic())
        wait = left if patience is None else min(left, patience)
        await asyncio.wait([done], timeout=wait)
        if not done.done() and wait == left:
            self._log_failure(
                counter,
                f"{counter.model.id} has not loaded within {self._timeout:g} s and is still being tried; "
                "check the network, or fetch its files ahead of use with `zenbat pull`",
            )
        return counter.is_loaded(chat=chat)

    def _start(self, counter: Counter, chat: bool) -> tuple[asyncio.Future[None], float]:
        outcome: Future[None] = Future()
        done = asyncio.wrap_future(outcome)
        done.add_done_callback(lambda _: self._running.pop((counter, chat)))
        running = self._running[counter, chat] = (done, time.monotonic() + self._timeout)
        # Its own thread, so that a download that hangs holds up neither another model nor the process's exit.
        threading.Thread(target=self._load, args=(counter, chat, outcome), name="load", daemon=True).start()
        return running

    def _load(self, counter: Counter, chat: bool, outcome: Future[None]) -> None:
        started = time.monotonic()
        try:
            counter.load(chat=chat)
        except ModelUnavailable as error:
            self._log_failure(counter, str(error))
        except BaseException:
            logger.exception("model unavailable", extra={"model": counter.model.id})
        else:
            seconds = round(time.monotonic() - started, 3)
            logger.info("model loaded", extra={"model": counter.model.id, "chat": chat, "seconds": seconds})
            memory.trim(generation=2)
        outcome.set_result(None)

    def _log_failure(self, counter: Counter, cause: str) -> None:
        last_cause, logged_at = self._logged.get(counter, ("", 0))
        if cause != last_cause or time.monotonic() - logged_at > REPEAT_SECONDS:
            self._logged[counter] = (cause, time.monotonic())
            logger.error("model unavailable", extra={"model": counter.model.id, "cause": cause})
