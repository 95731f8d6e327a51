"""One transaction on some accounts: they are locked and read once, changed in memory, and written once."""

from collections.abc import Callable, Collection, Iterable
from typing import Any

from sqlalchemy import Connection, Insert, bindparam, select
from sqlalchemy.dialects import postgresql, sqlite

from zenbat_meter.config import MeterTable, Plan
from zenbat_meter.errors import KeyRevoked, OverCap, Suspended
from zenbat_meter.ledger.account import DAY, Account
from zenbat_meter.ledger.database import QUEUE_LOCK, lock
from zenbat_meter.ledger.records import Bill, Caller, Reservation
from zenbat_meter.ledger.schema import USAGE_FIGURES, accounts, daily_usage, entries, keys, queue, requests
from zenbat_meter.pricing import spell


def _adding_up(insert: postgresql.Insert | sqlite.Insert) -> Insert:
    sums = {name: daily_usage.c[name] + insert.excluded[name] for name in USAGE_FIGURES}
    return insert.on_conflict_do_update(index_elements=daily_usage.primary_key, set_=sums)


_LOCK_ACCOUNT = select(accounts).where(accounts.c.id == bindparam("account")).with_for_update(key_share=True)
_SAVE_ACCOUNT = accounts.update().where(accounts.c.id == bindparam("account"))
_CHANGING = [column.name for column in accounts.c if column.name not in ("id", "folded_name", "name", "created_at")]
_REVOKED_AT = select(keys.c.revoked_at).where(keys.c.id == bindparam("key"))
_READ_CAP = select(keys.c.spending_cap, keys.c.cap_spent, keys.c.cap_held).where(keys.c.id == bindparam("key"))
_SAVE_CAP = keys.update().where(keys.c.id == bindparam("key"))
_READ_REQUEST = (
    select(requests, keys.c.caps)
    .outerjoin(keys, keys.c.id == requests.c.key_id)
    .where(requests.c.id == bindparam("request"))
)
_CLOSE_REQUEST = requests.update().where(requests.c.id == bindparam("request"))
_ADD_REQUEST, _ADD_ENTRY = requests.insert(), entries.insert()
_ADD_USAGE = {
    "postgresql": _adding_up(postgresql.insert(daily_usage)),
    "sqlite": _adding_up(sqlite.insert(daily_usage)),
}
_JOIN_QUEUE = queue.insert().returning(queue.c.ticket)
_LEAVE_QUEUE = queue.delete().where(queue.c.request_id == bindparam("request"))


class Transaction:
    def __init__(
        self,
        connection: Connection,
        account_ids: Collection[int],
        settings: MeterTable,
        plan_of: Callable[[Account], Plan],
        clock: Callable[[], int],
    ) -> None:
        self.connection = connection
        self._settings = settings
        self._plan_of = plan_of
        # Locked in one order everywhere, so that no two transactions wait for each other.
        self._rows = {id: connection.execute(_LOCK_ACCOUNT, {"account": id}).one() for id in sorted(account_ids)}
        self.accounts = {id: Account(*row) for id, row in self._rows.items()}
        # Read after the locks are held, so that an account's times never run backwards.
        self.now = clock()
        self._live_keys: set[str] = set()
        # By key. An account's lock guards its keys' figures too.
        self._caps: dict[str, dict[str, Any]] = {}
        self._opened: list[dict[str, Any]] = []
        self._closed: dict[str, dict[str, Any]] = {}
        self._usage: dict[tuple[Any, ...], dict[str, Any]] = {}
        self._dequeued: list[dict[str, str]] = []
        for account in self.accounts.values():
            self.renew(account)

    def renew(self, account: Account) -> None:
        account.renew(self._plan_of(account).daily_tokens, self.now)

    def check_key(self, caller: Caller) -> None:
        """Reads the key afresh: a revoked one must not act while a cache catches up."""
        if caller.limits.has_expired(self.now):
            raise KeyRevoked
        if caller.key_id not in self._live_keys:
            if self.connection.scalar(_REVOKED_AT, {"key": caller.key_id}) is not None:
                raise KeyRevoked
            self._live_keys.add(caller.key_id)

    def arrive(self, caller: Caller) -> None:
        """The flood check, and whether this caller may call models at all."""
        self.check_key(caller)
        account = self.accounts[caller.account_id]
        account.count_arrival(self._settings.requests_per_minute, self.now)
        if account.suspended:
            raise Suspended

    def accept(self, reservation: Reservation, worker: int) -> int | None:
        """Reserve the tokens or take the calls. Gives the request's ticket, if its upstream has a queue."""
        caller = reservation.caller
        account = self.accounts[caller.account_id]
        # Its body may have taken a while since it arrived.
        self.check_key(caller)
        if account.suspended:
            raise Suspended
        if reservation.calls:
            account.take_calls(reservation.calls, self._plan_of(account).calls_per_period)
        else:
            caps, held = self._read_caps(caller.limits.caps), reservation.largest_charge
            for cap in caps:
                if held > (left := cap["spending_cap"] - cap["cap_spent"] - cap["cap_held"]):
                    raise OverCap(held, max(0, left))
            account.reserve(reservation.tokens, reservation.input_cost, self._settings.max_debt)
            for cap in caps:
                cap["cap_held"] += held
        self._opened.append(
            _bill_columns(Bill("open"))
            | {"id": reservation.request_id, "account_id": account.id, "key_id": caller.key_id, "worker": worker}
            | {"endpoint": reservation.endpoint, "model": reservation.model, "at": self.now}
            | {"reserved": reservation.tokens, "reserved_input": reservation.input_cost, "calls": reservation.calls}
            | {"cap_held": reservation.largest_charge}
        )
        if reservation.queue is None:
            return None
        # Tickets must become visible in their order, or a later one could start in an earlier one's place.
        lock(self.connection, QUEUE_LOCK)
        place = {"upstream": reservation.queue, "request_id": reservation.request_id}
        ticket: int = self.connection.scalar(_JOIN_QUEUE, place)
        return ticket

    def settle(self, account_id: int, request_id: str, bill: Bill, queued: bool = True) -> None:
        """Replace the reservation by the charge. Settling again changes nothing.

        A request that was released as "lost" can still be settled: its worker was only cut off from the database.
        """
        request = self.connection.execute(_READ_REQUEST, {"request": request_id}).first()
        if request is None or request.status not in ("open", "lost") or request_id in self._closed:
            return
        account, was_open = self.accounts[account_id], request.status == "open"
        if was_open:
            account.release(request.reserved, request.reserved_input)
        account.charge(bill.tokens, request_id, self.now)
        for cap in self._read_caps(request.caps or ()):
            cap["cap_held"] -= request.cap_held if was_open else 0
            cap["cap_spent"] += bill.tokens
        calls = 0 if bill.returns_calls else request.calls
        account.return_calls(request.calls - calls, request.at)

        closed = _bill_columns(bill) | {"request": request_id, "worker": None, "calls": calls}
        self._closed[request_id] = closed
        # A lost request is in its day's figures already, with no tokens.
        added = closed | ({"requests": 1} if was_open else {"requests": 0, "calls": calls - request.calls})
        self._add_usage(added, account_id=account_id, day=request.at // DAY, model=request.model, key_id=request.key_id)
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
            (_SAVE_CAP, list(self._caps.values())),
            (_ADD_REQUEST, self._opened),
            (_CLOSE_REQUEST, list(self._closed.values())),
            (_ADD_ENTRY, new_entries),
            (_ADD_USAGE[self.connection.dialect.name], list(self._usage.values())),
            (_LEAVE_QUEUE, self._dequeued),
        ):
            if rows:
                self.connection.execute(statement, rows)

    def _read_caps(self, key_ids: Iterable[str]) -> list[dict[str, Any]]:
        for key_id in key_ids:
            if key_id not in self._caps:
                row = self.connection.execute(_READ_CAP, {"key": key_id}).one()
                self._caps[key_id] = row._asdict() | {"key": key_id}
        return [self._caps[key_id] for key_id in key_ids]

    def _add_usage(self, figures: dict[str, Any], **group: Any) -> None:
        row = self._usage.setdefault(tuple(group.values()), group | dict.fromkeys(USAGE_FIGURES, 0))
        for name in USAGE_FIGURES:
            row[name] += figures[name]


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
