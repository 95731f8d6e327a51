"""Reads the ledger as JSON. Each report on one account is a few index look-ups, however long its history."""

from datetime import UTC, datetime
from typing import Any

from sqlalchemy import ColumnElement, Row, Select, func, select, tuple_

from zenbat import InvalidRequest, JsonObject
from zenbat_meter.ledger.account import DAY, PERIOD, Account
from zenbat_meter.ledger.books import Books, Ledger
from zenbat_meter.ledger.schema import accounts, entries, keys, requests
from zenbat_meter.pricing import dollars_for, spell

PAGE, LARGEST_PAGE = 50, 1000
_SHOWN = ("id", "endpoint", "model", "key_id", "status", "basis", "calls", "cost")
_TOKENS = ("input_tokens", "cached_tokens", "output_tokens", "billed_tokens")


def balance(account: Account) -> JsonObject:
    return {"spendable": account.spendable, "allowance": account.allowance, "credit": account.credit}


def overview(ledger: Ledger, books: Books, account_id: int) -> JsonObject:
    account = books.accounts[account_id]
    plan = ledger.plan_of(account)
    before = select(entries.c.charged).where(entries.c.account_id == account_id, entries.c.at < books.now - 30 * DAY)
    spent = account.charged - (books.connection.scalar(before.order_by(*_newest_entry_first()).limit(1)) or 0)
    own_keys = select(keys).where(keys.c.account_id == account_id).order_by(keys.c.created_at, keys.c.id)
    return {
        "name": account.name,
        "plan": account.plan,
        **balance(account),
        "reserved": account.reserved,
        "daily_tokens": plan.daily_tokens,
        "allowance_renews": _time((account.day + 1) * DAY),
        "calls_left": max(0, plan.calls_per_period - account.period_calls),
        "calls_per_period": plan.calls_per_period,
        "calls_renew": _time((account.period + 1) * PERIOD),
        "spend_30_days": {"tokens": spent, "dollars": spell(dollars_for(spent))},
        "keys": [
            {"id": key.id, "label": key.label, "created": _time(key.created_at), "revoked": _time(key.revoked_at)}
            for key in books.connection.execute(own_keys)
        ],
    }


def read_overview(ledger: Ledger, account_id: int) -> JsonObject:
    with ledger.books([account_id]) as books:
        return overview(ledger, books, account_id)


def list_plans(ledger: Ledger) -> list[JsonObject]:
    return [{"name": name, **plan.model_dump()} for name, plan in ledger.config.meter.plans.items()]


def list_accounts(ledger: Ledger, limit: int = PAGE, after: str | None = None) -> JsonObject:
    query = select(accounts).where(accounts.c.folded_name > _cursor(after).casefold()).order_by(accounts.c.folded_name)
    items = []
    for row in _rows(ledger, query, limit):
        account = Account(*row)
        # Not written: a list locks nothing.
        account.renew(ledger.plan_of(account).daily_tokens, ledger.now())
        items.append({"name": account.name, "plan": account.plan, **balance(account), "reserved": account.reserved})
    return _page(items, limit, "name")


def list_requests(ledger: Ledger, account_id: int, limit: int = PAGE, after: str | None = None) -> JsonObject:
    query = select(requests).where(requests.c.account_id == account_id).order_by(requests.c.id.desc())
    rows = _rows(ledger, query.where(requests.c.id < _cursor(after)) if after else query, limit)
    items = [{"time": _time(row.at)} | {name: row._mapping[name] for name in (*_SHOWN, *_TOKENS)} for row in rows]
    return _page(items, limit, "id")


def list_entries(ledger: Ledger, account_id: int, limit: int = PAGE, after: str | None = None) -> JsonObject:
    query = select(entries).where(entries.c.account_id == account_id).order_by(*_newest_entry_first())
    if after:
        if not (after.isascii() and after.isdigit() and len(after) < 19):
            raise InvalidRequest("after: should be an entry's id")
        at = select(entries.c.at).where(entries.c.id == int(after)).correlate(None).scalar_subquery()
        query = query.where(tuple_(entries.c.at, entries.c.id) < tuple_(at, int(after)))
    shown = ("id", "kind", "allowance", "credit", "request_id", "idempotency_key")
    rows = _rows(ledger, query, limit)
    return _page([{"time": _time(row.at)} | {name: row._mapping[name] for name in shown} for row in rows], limit, "id")


def audit(ledger: Ledger) -> list[str]:
    """One line for each figure that its rows do not add up to. It is one statement, so a server may be running."""

    def total(column: ColumnElement[int], *conditions: ColumnElement[bool]) -> ColumnElement[int]:
        return select(func.coalesce(func.sum(column), 0)).where(*conditions).scalar_subquery()

    own_entries, own_requests = entries.c.account_id == accounts.c.id, requests.c.account_id == accounts.c.id
    charges = total(-entries.c.allowance - entries.c.credit, own_entries, entries.c.kind == "charge")
    checks = [
        ("allowance", "entries", total(entries.c.allowance, own_entries)),
        ("credit", "entries", total(entries.c.credit, own_entries)),
        ("charged", "entries", charges),
        ("charged", "requests", total(requests.c.billed_tokens, own_requests)),
        ("reserved", "open requests", total(requests.c.reserved, own_requests, requests.c.status == "open")),
    ]
    with ledger.database.reading() as connection:
        return [
            f"{row.name}: {figure} is {row._mapping[figure]}, but its {source} add up to {found}"
            for row in connection.execute(select(accounts, *[check[2] for check in checks]))
            for (figure, source, _), found in zip(checks, row[-len(checks) :], strict=True)
            if row._mapping[figure] != found
        ]


def plans_in_use(ledger: Ledger) -> list[str]:
    with ledger.database.reading() as connection:
        return list(connection.scalars(select(accounts.c.plan).distinct()))


def _newest_entry_first() -> tuple[ColumnElement[int], ...]:
    return entries.c.at.desc(), entries.c.id.desc()


def _cursor(after: str | None) -> str:
    if after and not after.isprintable():
        raise InvalidRequest("after: should be the `last_id` of the page before")
    return after or ""


def _rows(ledger: Ledger, query: Select[*tuple[Any, ...]], limit: int) -> list[Row[*tuple[Any, ...]]]:
    """One more than the page holds, to show whether there is another."""
    if not 1 <= limit <= LARGEST_PAGE:
        raise InvalidRequest(f"limit: should be from 1 to {LARGEST_PAGE}")
    with ledger.database.reading() as connection:
        return list(connection.execute(query.limit(limit + 1)))


def _page(items: list[JsonObject], limit: int, cursor: str) -> JsonObject:
    data = items[:limit]
    return {"data": data, "has_more": len(items) > limit, "last_id": str(data[-1][cursor]) if data else None}


def _time(milliseconds: int | None) -> str | None:
    if milliseconds is None:
        return None
    return datetime.fromtimestamp(milliseconds // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")
