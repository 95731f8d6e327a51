"""One transaction on some accounts: they are locked and read once, changed in memory, and written once."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import Connection, bindparam, select

from zenbat_meter.config import Config, Plan
from zenbat_meter.errors import KeyRevoked
from zenbat_meter.ledger.account import Account
from zenbat_meter.ledger.database import QUEUE_LOCK, Database
from zenbat_meter.ledger.schema import accounts, entries, keys, queue, requests
from zenbat_meter.pricing import Usage, spell

logger = logging.getLogger("zenbat.meter")

# Seconds since 1970 UTC.
Clock = Callable[[], float]

_LOCK_ACCOUNT = select(accounts).where(accounts.c.id == bindparam("account")).with_for_update(key_share=True)
_SAVE_ACCOUNT = accounts.update().where(accounts.c.id == bindparam("account"))
_CHANGING = [column.name for column in accounts.c if column.name not in ("id", "folded_name", "name", "created_at")]
_REVOKED_AT = select(keys.c.revoked_at).where(keys.c.id == bindparam("key"))
_REQUEST_STATE = select(requests.c.status, requests.c.reserved).where(requests.c.id == bindparam("request"))
_CLOSE_REQUEST = requests.update().where(requests.c.id == bindparam("request"))
_ADD_REQUEST, _ADD_ENTRY = requests.insert(), entries.insert()
_JOIN_QUEUE = queue.insert().returning(queue.c.ticket)
_LEAVE_QUEUE = queue.delete().where(queue.c.request_id == bindparam("request"))


class Caller(NamedTuple):
    account_id: int
    key_id: str


class Claim(NamedTuple):
    """What a request asks of its account: tokens or calls."""

    request_id: str
    caller: Caller
    endpoint: str
    model: str
    tokens: int
    calls: int
    # The upstream, if it has a concurrency limit.
    queue: str | None = None


class Bill(NamedTuple):
    status: str
    basis: str | None = None
    usage: Usage = Usage()
    cost: Decimal = Decimal(0)
    tokens: int = 0


class Ledger:
    def __init__(self, config: Config, clock: Clock = time.time) -> None:
        self.config = config
        self.database = Database(config.database)
        self._clock = clock

    def now(self) -> int:
        return round(self._clock() * 1000)

    def plan_of(self, account: Account) -> Plan:
        return self.config.meter.plans.get(account.plan) or _missing_plan(account.plan)

    @contextmanager
    def books(self, account_ids: Collection[int], *, quick: bool = False) -> Iterator[Books]:
        with self.database.writing(quick=quick) as connection:
            books = Books(self, connection, account_ids)
            yield books
            books.write()


@cache
def _missing_plan(name: str) -> Plan:
    logger.warning("meter.plans has no plan %r, so its accounts get no allowance; add it and restart", name)
    return Plan(daily_tokens=0)


class Books:
    def __init__(self, ledger: Ledger, connection: Connection, account_ids: Collection[int]) -> None:
        self.connection = connection
        self._ledger = ledger
        # Locked in one order everywhere, so that no two transactions wait for each other.
        self._rows = {id: connection.execute(_LOCK_ACCOUNT, {"account": id}).one() for id in sorted(account_ids)}
        self.accounts = {id: Account(*row) for id, row in self._rows.items()}
        # Read after the locks are held, so that an account's times never run backwards.
        self.now = ledger.now()
        self._live_keys: set[str] = set()
        self._opened: list[dict[str, Any]] = []
        self._closed: dict[str, dict[str, Any]] = {}
        self._dequeued: list[dict[str, str]] = []
        for account in self.accounts.values():
            self.renew(account)

    def renew(self, account: Account) -> None:
        account.renew(self._ledger.plan_of(account).daily_tokens, self.now)

    def arrive(self, caller: Caller) -> None:
        """The flood check. It also reads the key afresh: a revoked one must not spend while a cache catches up."""
        if caller.key_id not in self._live_keys:
            if self.connection.scalar(_REVOKED_AT, {"key": caller.key_id}) is not None:
                raise KeyRevoked
            self._live_keys.add(caller.key_id)
        self.accounts[caller.account_id].count_arrival(self._ledger.config.meter.requests_per_minute, self.now)

    def accept(self, claim: Claim, worker: int) -> int | None:
        """Reserve the tokens or take the calls. Gives the request's ticket, if its upstream has a queue."""
        account = self.accounts[claim.caller.account_id]
        if claim.calls:
            account.take_calls(claim.calls, self._ledger.plan_of(account).calls_per_period)
        else:
            account.reserve(claim.tokens)
        self._opened.append(
            _bill_columns(Bill("open"))
            | {"id": claim.request_id, "account_id": account.id, "key_id": claim.caller.key_id, "worker": worker}
            | {"endpoint": claim.endpoint, "model": claim.model, "at": self.now}
            | {"reserved": claim.tokens, "calls": claim.calls}
        )
        if claim.queue is None:
            return None
        # Tickets must become visible in their order, or a later one could start in an earlier one's place.
        self._ledger.database.lock(self.connection, QUEUE_LOCK)
        ticket: int = self.connection.scalar(_JOIN_QUEUE, {"upstream": claim.queue, "request_id": claim.request_id})
        return ticket

    def settle(self, account_id: int, request_id: str, bill: Bill, queued: bool = True) -> None:
        """Replace the reservation by the charge. Settling again changes nothing.

        A request that was released as "lost" can still be settled: its worker was only cut off from the database.
        """
        state = self.connection.execute(_REQUEST_STATE, {"request": request_id}).first()
        if state is None or state.status not in ("open", "lost") or request_id in self._closed:
            return
        account = self.accounts[account_id]
        if state.status == "open":
            account.reserved -= state.reserved
        account.charge(bill.tokens, request_id, self.now)
        self._closed[request_id] = _bill_columns(bill) | {"request": request_id, "worker": None}
        if queued:
            self._dequeued.append({"request": request_id})

    def write(self) -> None:
        changed = [
            {"account": id} | {name: getattr(account, name) for name in _CHANGING}
            for id, account in self.accounts.items()
            if account != Account(*self._rows[id])
        ]
        new_entries = [entry for account in self.accounts.values() for entry in account.new_entries]
        for statement, rows in (
            (_SAVE_ACCOUNT, changed),
            (_ADD_REQUEST, self._opened),
            (_CLOSE_REQUEST, list(self._closed.values())),
            (_ADD_ENTRY, new_entries),
            (_LEAVE_QUEUE, self._dequeued),
        ):
            if rows:
                self.connection.execute(statement, rows)


def _bill_columns(bill: Bill) -> dict[str, Any]:
    return {
        "status": bill.status,
        "basis": bill.basis,
        "input_tokens": bill.usage.input,
        "cached_tokens": bill.usage.cached,
        "output_tokens": bill.usage.output,
        "billed_tokens": bill.tokens,
        "cost": spell(bill.cost),
    }
