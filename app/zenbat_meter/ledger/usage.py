"""Usage over a range of days, as JSON or CSV. It reads the days' sums, so its time does not grow with the requests."""

import csv
import io
from datetime import date, timedelta
from typing import Any, cast

from sqlalchemy import ColumnElement, Table, func, select

from zenbat import InvalidRequest
from zenbat_app import text_cell
from zenbat_meter.errors import NotFound
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.account import DAY
from zenbat_meter.ledger.keys import find_key
from zenbat_meter.ledger.schema import USAGE_FIGURES, accounts, daily_usage, keys
from zenbat_meter.ledger.views import UsageReport, UsageRow
from zenbat_meter.pricing import spell_tokens

_EPOCH = date(1970, 1, 1)
_GROUPS = frozendict(
    account=[accounts.c.name.label("account")],
    day=[daily_usage.c.day.label("day")],
    model=[daily_usage.c.model.label("model")],
    key=[daily_usage.c.key_id.label("key"), keys.c.label.label("label")],
)


def read_usage(
    ledger: Ledger,
    account_id: int | None,
    *,
    first: str | None = None,
    last: str | None = None,
    by: str = "day",
    model: str | None = None,
    key: str | None = None,
) -> UsageReport:
    """Both days are included. A request belongs to the day on which it was accepted, once it has ended."""
    last_day = _read_day("to", last) if last else ledger.now() // DAY
    first_day = _read_day("from", first) if first else max(0, last_day - 29)
    if first_day > last_day:
        raise InvalidRequest(f"from: should not be after {_spell_day(last_day)}")
    groups = list(dict.fromkeys(name.strip().lower() for name in by.split(",")))
    if not set(groups) <= _GROUPS.keys():
        raise InvalidRequest(f"by: should be some of {', '.join(_GROUPS)}, with commas between them")
    columns = [column for name in groups for column in _GROUPS[name]]
    query = (
        select(*columns, *(func.sum(daily_usage.c[name]).label(name) for name in USAGE_FIGURES))
        .select_from(daily_usage.join(accounts).outerjoin(keys, keys.c.id == daily_usage.c.key_id))
        .where(daily_usage.c.day.between(first_day, last_day), *filters(ledger, daily_usage, account_id, model, key))
        .group_by(*columns)
        .order_by(*columns)
    )
    with ledger.database.reading() as connection:
        rows = [row._asdict() for row in connection.execute(query)]
    return {
        "from": _spell_day(first_day),
        "to": _spell_day(last_day),
        "by": groups,
        "data": list(map(_usage_row, rows)),
        "total": _usage_row({name: sum(row[name] for row in rows) for name in USAGE_FIGURES}),
    }


def column_names(report: UsageReport) -> list[str]:
    return [*(column.name for name in report["by"] for column in _GROUPS[name]), *USAGE_FIGURES, "dollars"]


def as_csv(report: UsageReport) -> str:
    text = io.StringIO()
    writer = csv.DictWriter(text, column_names(report), quoting=csv.QUOTE_STRINGS)
    writer.writeheader()
    writer.writerows({name: _as_cell(value) for name, value in row.items()} for row in report["data"])
    return text.getvalue()


def filters(
    ledger: Ledger, table: Table, account_id: int | None, model: str | None, key: str | None
) -> list[ColumnElement[bool]]:
    """Raises for a model or a key that does not exist, since an empty list would pass for no usage."""
    conditions = [] if account_id is None else [table.c.account_id == account_id]
    if key:
        conditions.append(table.c.key_id == find_key(ledger, key, account_id).id)
    if model:
        name = ledger.config.find_model(model) or _model_of_the_past(ledger, account_id, model)
        conditions.append(func.lower(table.c.model) == func.lower(name))
    return conditions


def _model_of_the_past(ledger: Ledger, account_id: int | None, model: str) -> str:
    used = select(daily_usage.c.model).where(*filters(ledger, daily_usage, account_id, None, None)).distinct()
    with ledger.database.reading() as connection:
        names: dict[str, str] = {name.casefold(): name for name in connection.scalars(used)}
    if model.casefold() not in names:
        raise NotFound(f"unknown model: {model[:128]}")
    return names[model.casefold()]


def _usage_row(row: dict[str, Any]) -> UsageRow:
    # PostgreSQL's sums are decimals.
    row |= {name: int(row[name]) for name in USAGE_FIGURES}
    if "day" in row:
        row["day"] = _spell_day(row["day"])
    return cast(UsageRow, row | {"dollars": spell_tokens(row["billed_tokens"])})


def _as_cell(value: object) -> object:
    """A spreadsheet would run a text that starts like a formula."""
    return text_cell(value) if isinstance(value, str) else value


def _read_day(field: str, text: str) -> int:
    try:
        return (date.fromisoformat(text) - _EPOCH).days
    except ValueError:
        raise InvalidRequest(f"{field}: should be a date, such as 2030-05-31") from None


def _spell_day(day: int) -> str:
    return (_EPOCH + timedelta(days=day)).isoformat()
