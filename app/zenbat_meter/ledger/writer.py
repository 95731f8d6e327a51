"""Writes a worker's changes on one thread. Jobs that arrive during a transaction share the next one."""

import asyncio
import logging
import threading
from collections.abc import Callable
from queue import SimpleQueue
from typing import Any, NamedTuple

from zenbat_meter.errors import LedgerUnavailable, Refused
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.records import Bill
from zenbat_meter.ledger.transaction import Transaction

logger = logging.getLogger("zenbat.meter")


LARGEST_BATCH = 256
RETRY_SECONDS = 0.5


class _Job(NamedTuple):
    account_id: int
    work: Callable[[Transaction], Any]
    outcome: asyncio.Future[Any]


class LedgerWriter:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._jobs: SimpleQueue[_Job | None] = SimpleQueue()
        self._thread = threading.Thread(target=self._serve, name="ledger", daemon=True)

    def start(self) -> None:
        self._thread.start()

    def stop(self) -> None:
        self._jobs.put(None)
        self._thread.join()

    async def do[T](self, account_id: int, work: Callable[[Transaction], T]) -> T:
        """Jobs run in the order of these calls. The result comes once it is committed."""
        outcome: asyncio.Future[T] = asyncio.get_running_loop().create_future()
        self._jobs.put(_Job(account_id, work, outcome))
        return await outcome

    async def settle(self, account_id: int, request_id: str, bill: Bill, *, queued: bool) -> None:
        """Waits out a database that is down: to give up would leave the reservation held and the reply free."""
        while True:
            try:
                return await self.do(
                    account_id, lambda transaction: transaction.settle(account_id, request_id, bill, queued)
                )
            except LedgerUnavailable:
                await asyncio.sleep(RETRY_SECONDS)

    def _serve(self) -> None:
        while (first := self._jobs.get()) is not None:
            batch = [first]
            while len(batch) < LARGEST_BATCH and not self._jobs.empty():
                if (job := self._jobs.get()) is None:
                    self._jobs.put(None)
                    break
                batch.append(job)
            first.outcome.get_loop().call_soon_threadsafe(_deliver, batch, self._run(batch))

    def _run(self, batch: list[_Job]) -> list[Any]:
        try:
            with self._ledger.transaction({job.account_id for job in batch}, quick=True) as transaction:
                return [_attempt(job, transaction) for job in batch]
        except LedgerUnavailable as error:
            logger.error("ledger unavailable", extra={"cause": str(error)})
            return [LedgerUnavailable(str(error)) for _ in batch]
        except Exception as error:
            # One job's fault must not fail those that happened to share its transaction.
            return [error] if len(batch) == 1 else [self._run([job])[0] for job in batch]


def _attempt(job: _Job, transaction: Transaction) -> Any:
    try:
        return job.work(transaction)
    except Refused as refusal:
        return refusal.with_traceback(None)


def _deliver(batch: list[_Job], results: list[Any]) -> None:
    for job, result in zip(batch, results, strict=True):
        if job.outcome.cancelled():
            continue
        if isinstance(result, Exception):
            job.outcome.set_exception(result)
        else:
            job.outcome.set_result(result)
