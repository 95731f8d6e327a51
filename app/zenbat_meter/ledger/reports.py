"""Reads accounts and their histories. Each report on one account is a few index look-ups, however long its history."""

from collections.abc import Callable, Mapping
from typing import Any, cast

from sqlalchemy import ColumnElement, Row, Select, select, tuple_

from zenbat import InvalidRequest
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.account import DAY, PERIOD, Account
from zenbat_meter.ledger.keys import KeyRow, limits_of
from zenbat_meter.ledger.records import Caller
from zenbat_meter.ledger.schema import IS_PAYMENT, accounts, entries, keys, requests
from zenbat_meter.ledger.transaction import Transaction
from zenbat_meter.ledger.usage import filters
from zenbat_meter.ledger.views import (
    AccountSummary,
    AccountView,
    Balance,
    EntryView,
    KeyView,
    Page,
    PlanView,
    RequestView,
    TopUpView,
    spell_time,
)
from zenbat_meter.pricing import spell_tokens

PAGE, LARGEST_PAGE = 50, 1000
# Well within what a date can spell.
_FARTHEST_DAYS = 365_000

type AnyRow = Row[*tuple[Any, ...]]


def balance(account: Account) -> Balance:
    return {"spendable": account.spendable, "allowance": account.allowance, "credit": account.credit}


def overview(ledger: Ledger, transaction: Transaction, account_id: int, caller: Caller | None = None) -> AccountView:
    account, now, connection = transaction.accounts[account_id], transaction.now, transaction.connection
    plan = ledger.plan_of(account)
    before = select(entries.c.charged).where(entries.c.account_id == account_id, entries.c.at < now - 30 * DAY)
    spent = account.charged - (connection.scalar(before.order_by(*_newest_entry_first()).limit(1)) or 0)
    own_keys = select(keys).where(keys.c.account_id == account_id).order_by(keys.c.created_at, keys.c.id)
    by_id = {key.id: key for key in connection.execute(own_keys)}
    days = account.debt // plan.daily_tokens + 1 if plan.daily_tokens else _FARTHEST_DAYS
    return {
        **_summary(account),
        "now": spell_time(now),
        "plan_page": ledger.config.meter.plan_page,
        "daily_tokens": plan.daily_tokens,
        "allowance_renews": spell_time((account.day + 1) * DAY),
        "spendable_after_renewal": max(0, plan.daily_tokens + account.credit),
        "debt": account.debt,
        "max_debt": ledger.config.meter.max_debt,
        "spendable_again": spell_time((account.day + days) * DAY) if days < _FARTHEST_DAYS else None,
        "calls_left": max(0, plan.calls_per_period - account.period_calls),
        "calls_per_period": plan.calls_per_period,
        "calls_renew": spell_time((account.period + 1) * PERIOD),
        "spend_30_days": {"tokens": spent, "dollars": spell_tokens(spent)},
        "key_id": caller.key_id if caller else None,
        "keys": [_key_view(key, by_id, caller, now) for key in by_id.values()],
    }


def read_overview(ledger: Ledger, account_id: int) -> AccountView:
    with ledger.transaction([account_id]) as transaction:
        return overview(ledger, transaction, account_id)


def list_plans(ledger: Ledger) -> list[PlanView]:
    return [
        {"name": name, "daily_tokens": plan.daily_tokens, "calls_per_period": plan.calls_per_period}
        for name, plan in ledger.config.meter.plans.items()
    ]


def plans_in_use(ledger: Ledger) -> list[str]:
    with ledger.database.reading() as connection:
        return list(connection.scalars(select(accounts.c.plan).distinct()))


def list_accounts(ledger: Ledger, limit: int = PAGE, after: str | None = None) -> Page[AccountSummary]:
    def view(row: AnyRow) -> AccountSummary:
        account = Account(*row)
        # Not written: a list locks nothing.
        account.renew(ledger.plan_of(account).daily_tokens, ledger.now())
        return _summary(account)

    query = select(accounts).where(accounts.c.folded_name > _cursor(after).casefold()).order_by(accounts.c.folded_name)
    return _page(ledger, query, limit, view, cursor="name")


def list_requests(
    ledger: Ledger,
    account_id: int,
    limit: int = PAGE,
    after: str | None = None,
    *,
    model: str | None = None,
    key: str | None = None,
) -> Page[RequestView]:
    query = select(requests).where(*filters(ledger, requests, account_id, model, key)).order_by(requests.c.id.desc())
    return _page(ledger, query.where(requests.c.id < _cursor(after)) if after else query, limit, _request_view)


def list_entries(ledger: Ledger, account_id: int, limit: int = PAGE, after: str | None = None) -> Page[EntryView]:
    return _page(ledger, _entries(account_id, after), limit, lambda row: cast(EntryView, _columns(row, EntryView)))


def list_top_ups(ledger: Ledger, account_id: int, limit: int = PAGE, after: str | None = None) -> Page[TopUpView]:
    def view(row: AnyRow) -> TopUpView:
        return cast(TopUpView, _columns(row, TopUpView) | {"tokens": row.credit, "dollars": spell_tokens(row.credit)})

    return _page(ledger, _entries(account_id, after).where(IS_PAYMENT), limit, view)


def _summary(account: Account) -> AccountSummary:
    return {
        "name": account.name,
        "plan": account.plan,
        **balance(account),
        "reserved": account.reserved,
        "suspended": account.suspended,
    }


def _key_view(key: KeyRow, by_id: Mapping[str, KeyRow], caller: Caller | None, now: int) -> KeyView:
    limits = limits_of(key)
    caps = [by_id[key_id] for key_id in limits.caps]
    return {
        "id": key.id,
        "label": key.label,
        "state": "revoked" if key.revoked_at else "expired" if limits.has_expired(now) else "active",
        "created": spell_time(key.created_at),
        "made_by": key.made_by,
        "revoked": key.revoked_at and spell_time(key.revoked_at),
        "expires": key.expires_at and spell_time(key.expires_at),
        "models": key.models,
        "spending_cap": caps[-1].spending_cap if caps else None,
        "cap_left": min((max(0, cap.spending_cap - cap.cap_spent - cap.cap_held) for cap in caps), default=None),
        "revocable": not key.revoked_at and (caller is None or caller.limits.covers(limits)),
    }


def _request_view(row: AnyRow) -> RequestView:
    paid_with = "calls" if row.calls else "tokens" if row.billed_tokens else None
    return cast(
        RequestView, _columns(row, RequestView) | {"paid_with": paid_with, "paid": spell_tokens(row.billed_tokens)}
    )


def _columns(row: AnyRow, view: type) -> dict[str, Any]:
    """The row's time, and those of its columns that the view names."""
    columns = row._asdict() | {"time": spell_time(row.at)}
    return {name: columns[name] for name in view.__annotations__ if name in columns}


def _entries(account_id: int, after: str | None) -> Select[*tuple[Any, ...]]:
    query = select(entries).where(entries.c.account_id == account_id).order_by(*_newest_entry_first())
    if not after:
        return query
    if not (after.isascii() and after.isdigit() and len(after) < 19):
        raise InvalidRequest("after: should be an entry's id")
    at = select(entries.c.at).where(entries.c.id == int(after)).correlate(None).scalar_subquery()
    return query.where(tuple_(entries.c.at, entries.c.id) < tuple_(at, int(after)))


def _newest_entry_first() -> tuple[ColumnElement[int], ...]:
    return entries.c.at.desc(), entries.c.id.desc()


def _cursor(after: str | None) -> str:
    if after and not after.isprintable():
        raise InvalidRequest("after: should be the `last_id` of the page before")
    return after or ""


def _page[T](
    ledger: Ledger, query: Select[*tuple[Any, ...]], limit: int, view: Callable[[AnyRow], T], cursor: str = "id"
) -> Page[T]:
    if not 1 <= limit <= LARGEST_PAGE:
        raise InvalidRequest(f"limit: should be from 1 to {LARGEST_PAGE}")
    with ledger.database.reading() as connection:
        # One more than the page holds, to show whether there is another.
        rows = connection.execute(query.limit(limit + 1)).all()
    shown = rows[:limit]
    last_id = str(getattr(shown[-1], cursor)) if shown else None
    return {"data": list(map(view, shown)), "has_more": len(rows) > limit, "last_id": last_id}
