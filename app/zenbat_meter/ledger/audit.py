"""Checks every running total against the rows that it sums up."""

from collections import Counter

from sqlalchemy import ColumnElement, func, select

from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.schema import accounts, daily_usage, entries, keys, queue, requests

_IS_OPEN = requests.c.status == "open"


def audit(ledger: Ledger) -> list[str]:
    """One line for each figure that is wrong. Each check is one statement, so a server may be running."""
    return [*_check_accounts(ledger), *_check_caps(ledger), *_check_queue(ledger)]


def _total(column: ColumnElement[int], *conditions: ColumnElement[bool]) -> ColumnElement[int]:
    return select(func.coalesce(func.sum(column), 0)).where(*conditions).scalar_subquery()


def _check_accounts(ledger: Ledger) -> list[str]:
    own_entries, own_requests = entries.c.account_id == accounts.c.id, requests.c.account_id == accounts.c.id
    checks = [
        ("allowance", "entries", _total(entries.c.allowance, own_entries)),
        ("credit", "entries", _total(entries.c.credit, own_entries)),
        (
            "charged",
            "entries",
            _total(-entries.c.allowance - entries.c.credit, own_entries, entries.c.kind == "charge"),
        ),
        ("charged", "requests", _total(requests.c.billed_tokens, own_requests)),
        ("charged", "days", _total(daily_usage.c.billed_tokens, daily_usage.c.account_id == accounts.c.id)),
        ("reserved", "open requests", _total(requests.c.reserved, own_requests, _IS_OPEN)),
        ("reserved_input", "open requests", _total(requests.c.reserved_input, own_requests, _IS_OPEN)),
    ]
    with ledger.database.reading() as connection:
        return [
            f"{row.name}: {figure} is {getattr(row, figure)}, but its {source} add up to {found}"
            for row in connection.execute(select(accounts, *[check[2] for check in checks]))
            for (figure, source, _), found in zip(checks, row[-len(checks) :], strict=True)
            if getattr(row, figure) != found
        ]


def _check_caps(ledger: Ledger) -> list[str]:
    own_days = (daily_usage.c.account_id == keys.c.account_id, daily_usage.c.key_id == keys.c.id)
    own_open = (requests.c.worker.is_not(None), requests.c.key_id == keys.c.id)
    spent = _total(daily_usage.c.billed_tokens, *own_days).label("spent")
    held = _total(requests.c.cap_held, *own_open).label("held")
    with ledger.database.reading() as connection:
        capped = connection.execute(select(keys, spent, held).where(keys.c.caps.is_not(None))).all()
    found: Counter[tuple[str, str]] = Counter()
    for key in capped:
        for cap in key.caps:
            found.update({(cap, "cap_spent"): int(key.spent), (cap, "cap_held"): int(key.held)})
    return [
        f"{key.id}: {figure} is {getattr(key, figure)}, but its requests add up to {found[key.id, figure]}"
        for key in capped
        for figure in ("cap_spent", "cap_held")
        if getattr(key, figure) != found[key.id, figure]
    ]


def _check_queue(ledger: Ledger) -> list[str]:
    stale = select(queue.c.request_id).join(requests, requests.c.id == queue.c.request_id).where(~_IS_OPEN)
    with ledger.database.reading() as connection:
        return [f"{request_id}: has ended, but keeps its place in a queue" for request_id in connection.scalars(stale)]
