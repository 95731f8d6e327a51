"""The shapes in which the API and the commands show the ledger. Times are ISO 8601 in UTC; dollars are exact."""

from datetime import UTC, datetime
from typing import Literal, NotRequired, TypedDict

from zenbat_meter.ledger.records import Basis, Status


def spell_time(milliseconds: int) -> str:
    return datetime.fromtimestamp(milliseconds // 1000, UTC).strftime("%Y-%m-%dT%H:%M:%SZ")


class Listing[T](TypedDict):
    data: list[T]


class Page[T](TypedDict):
    data: list[T]
    has_more: bool
    last_id: str | None


class Balance(TypedDict):
    spendable: int
    allowance: int
    credit: int


class AccountSummary(Balance):
    name: str
    plan: str
    reserved: int
    suspended: bool


class Spend(TypedDict):
    tokens: int
    dollars: str


class KeyView(TypedDict):
    id: str
    label: str
    state: Literal["active", "revoked", "expired"]
    created: str
    made_by: str | None
    revoked: str | None
    expires: str | None
    models: list[str] | None
    spending_cap: int | None
    cap_left: int | None
    revocable: bool


class AccountView(AccountSummary):
    now: str
    plan_page: str
    daily_tokens: int
    allowance_renews: str
    spendable_after_renewal: int
    debt: int
    max_debt: int
    spendable_again: str | None
    calls_left: int
    calls_per_period: int
    calls_renew: str
    spend_30_days: Spend
    key_id: str | None
    keys: list[KeyView]


class RequestView(TypedDict):
    id: str
    time: str
    endpoint: str
    model: str
    key_id: str
    status: Status
    basis: Basis | None
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    billed_tokens: int
    calls: int
    cost: str
    paid_with: Literal["tokens", "calls"] | None
    paid: str


class EntryView(TypedDict):
    id: int
    time: str
    kind: str
    allowance: int
    credit: int
    request_id: str | None
    idempotency_key: str | None


class TopUpView(Spend):
    id: int
    time: str
    kind: Literal["top-up", "correction"]


class Receipt(Spend):
    account: str
    repeated: bool
    credit: int


class PlanView(TypedDict):
    name: str
    daily_tokens: int
    calls_per_period: int


class UsageRow(TypedDict):
    account: NotRequired[str]
    day: NotRequired[str]
    model: NotRequired[str]
    key: NotRequired[str]
    label: NotRequired[str]
    requests: int
    calls: int
    input_tokens: int
    cached_tokens: int
    output_tokens: int
    billed_tokens: int
    dollars: str


UsageReport = TypedDict(
    "UsageReport", {"from": str, "to": str, "by": list[str], "data": list[UsageRow], "total": UsageRow}
)
