"""Tells a live worker from a dead one, and releases what the dead left open.

Each worker holds a lock that the operating system or the database server lets go of when the process ends, however it
ends. Unlike a heartbeat, this needs no waiting, and never mistakes a busy worker for a dead one.
"""

import secrets
import time
from contextlib import suppress
from typing import Protocol

from filelock import FileLock, Timeout
from sqlalchemy import BigInteger, Connection, cast, func, select
from sqlalchemy.exc import SQLAlchemyError

from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.database import Database
from zenbat_meter.ledger.records import Bill
from zenbat_meter.ledger.schema import requests

# A database that restarts lets go of every worker's lock. The living have this long to take theirs again.
RECONNECT_SECONDS = 15


class Presence(Protocol):
    worker: int

    def announce(self) -> None:
        """Take this worker's lock, or take it again if it was lost."""

    def is_alive(self, worker: int) -> bool: ...

    def close(self) -> None: ...


def new_presence(database: Database) -> Presence:
    worker = secrets.randbits(63)
    return _FilePresence(database, worker) if database.file else _SessionPresence(database, worker)


class _FilePresence:
    def __init__(self, database: Database, worker: int) -> None:
        self.worker = worker
        self._folder = database.lock_folder
        self._own = FileLock(self._folder / str(worker), thread_local=False)

    def announce(self) -> None:
        if not self._own.is_locked:
            self._own.acquire()

    def is_alive(self, worker: int) -> bool:
        try:
            with FileLock(self._folder / str(worker), blocking=False):
                pass
        except Timeout:
            return True
        self._remove(worker)
        return False

    def close(self) -> None:
        self._own.release()
        self._remove(self.worker)

    def _remove(self, worker: int) -> None:
        with suppress(OSError):
            (self._folder / str(worker)).unlink()


class _SessionPresence:
    def __init__(self, database: Database, worker: int) -> None:
        self.worker = worker
        self._database = database
        self._session: Connection | None = None
        self._was_cut_off = False
        self._trust_until = 0.0

    def announce(self) -> None:
        if self._session is not None:
            with suppress(SQLAlchemyError):
                self._session.execute(select(1))
                return
            self.close()
            self._was_cut_off = True
        with self._database.reporting_faults():
            session = self._database.session()
            session.execute(select(func.pg_advisory_lock(cast(self.worker, BigInteger))))
            self._session = session
        if self._was_cut_off:
            self._trust_until = time.monotonic() + RECONNECT_SECONDS

    def is_alive(self, worker: int) -> bool:
        if self._session is None or time.monotonic() < self._trust_until:
            return True
        # Asked on our own session, so that the answer never comes from a database that has restarted unnoticed.
        with self._database.reporting_faults():
            return not self._session.scalar(select(func.pg_try_advisory_xact_lock_shared(cast(worker, BigInteger))))

    def close(self) -> None:
        if self._session is not None:
            self._session.close()
            self._session = None


def release_orphans(ledger: Ledger, presence: Presence) -> int:
    """Close the open requests of dead workers, at no charge. Gives their number."""
    released = 0
    others = requests.c.worker.is_not(None) & (requests.c.worker != presence.worker)
    with ledger.database.reading() as connection:
        workers = connection.scalars(select(requests.c.worker).where(others).distinct()).all()
    for worker in workers:
        if presence.is_alive(worker):
            continue
        with ledger.database.reading() as connection:
            its_own = select(requests.c.account_id, requests.c.id).where(requests.c.worker == worker)
            orphans = connection.execute(its_own).all()
        with ledger.transaction({account_id for account_id, _ in orphans}) as transaction:
            for account_id, request_id in orphans:
                transaction.settle(account_id, request_id, Bill("lost"))
        released += len(orphans)
    return released
