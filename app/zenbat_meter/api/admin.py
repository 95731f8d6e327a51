"""The admin API. It answers only to the admin key, and to none if no such key is set."""

import hmac
from asyncio import to_thread
from typing import Annotated, Any

from litestar import Response, Router, delete, get, patch, post
from litestar.connection import ASGIConnection
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath, HeaderParameter

from zenbat import InvalidRequest
from zenbat_app import invalid_key, presented_keys
from zenbat_meter.api.common import (
    After,
    AnyRequest,
    Filter,
    Limit,
    NewKey,
    UsageQuery,
    make_key,
    private_router,
    read_body,
)
from zenbat_meter.ledger import Ledger, keys, operations, reports, views
from zenbat_meter.ledger.reports import PAGE
from zenbat_meter.validation import Strict

Name = FromPath[str]
Once = Annotated[str | None, HeaderParameter(name="Idempotency-Key", description="Required, such as the payment's id")]


class NewAccount(Strict):
    name: str
    plan: str


class AccountChange(Strict):
    plan: str | None = None
    suspended: bool | None = None


class Amount(Strict):
    tokens: int


def admin_router(ledger: Ledger) -> Router:
    admin_key = ledger.config.admin_key()

    async def check_key(connection: ASGIConnection[Any, Any, Any, Any], _: object) -> None:
        given = [keys.digest(key.decode("latin-1")) for key in presented_keys(dict(connection.scope["headers"]))]
        if admin_key is None or not any(hmac.compare_digest(key, keys.digest(admin_key)) for key in given):
            raise invalid_key()

    async def find(name: str) -> int:
        return await to_thread(operations.find_account, ledger, name)

    @get("/plans", summary="List the plans")
    async def list_plans() -> views.Listing[views.PlanView]:
        return {"data": reports.list_plans(ledger)}

    @get("/accounts", summary="List the accounts")
    async def list_accounts(limit: Limit = PAGE, after: After = None) -> views.Page[views.AccountSummary]:
        return await to_thread(reports.list_accounts, ledger, limit, after)

    @post("/accounts", summary="Open an account", opt={"body": NewAccount})
    async def add_account(request: AnyRequest) -> views.AccountView:
        body = await read_body(request, NewAccount)
        account_id = await to_thread(operations.add_account, ledger, body.name, body.plan)
        return await to_thread(reports.read_overview, ledger, account_id)

    @get("/accounts/{name:str}", summary="Show an account")
    async def show_account(name: Name) -> views.AccountView:
        return await to_thread(reports.read_overview, ledger, await find(name))

    @patch("/accounts/{name:str}", summary="Change an account's plan, or suspend it", opt={"body": AccountChange})
    async def change_account(request: AnyRequest, name: Name) -> views.AccountView:
        account_id, change = await find(name), await read_body(request, AccountChange)
        await to_thread(operations.change_account, ledger, account_id, plan=change.plan, suspended=change.suspended)
        return await to_thread(reports.read_overview, ledger, account_id)

    @get("/accounts/{name:str}/requests", summary="List an account's requests")
    async def list_requests(
        name: Name, limit: Limit = PAGE, after: After = None, model: Filter = None, key: Filter = None
    ) -> views.Page[views.RequestView]:
        return await to_thread(reports.list_requests, ledger, await find(name), limit, after, model=model, key=key)

    @get("/accounts/{name:str}/entries", summary="List the changes to a balance")
    async def list_entries(name: Name, limit: Limit = PAGE, after: After = None) -> views.Page[views.EntryView]:
        return await to_thread(reports.list_entries, ledger, await find(name), limit, after)

    @get("/usage", summary="Every account's usage", dependencies={"wanted": Provide(UsageQuery, sync_to_thread=False)})
    async def usage(wanted: NamedDependency[UsageQuery], account: Filter = None) -> Response[views.UsageReport]:
        return await wanted.answer(ledger, None if account is None else await find(account))

    @post("/accounts/{name:str}/credit", status_code=200, summary="Top up", opt={"body": Amount})
    async def top_up(request: AnyRequest, name: Name, once: Once = None) -> views.Receipt:
        return await to_thread(operations.top_up, ledger, await find(name), *await _payment(request, once))

    @post("/accounts/{name:str}/corrections", status_code=200, summary="Correct the credit", opt={"body": Amount})
    async def correct(request: AnyRequest, name: Name, once: Once = None) -> views.Receipt:
        return await to_thread(operations.correct, ledger, await find(name), *await _payment(request, once))

    @post("/accounts/{name:str}/keys", summary="Make a key", opt={"body": NewKey})
    async def add_key(request: AnyRequest, name: Name) -> keys.MadeKey:
        return await make_key(request, ledger, await find(name))

    @post("/keys/{key_id:str}/rotate", summary="Revoke a key and make its successor")
    async def rotate_key(key_id: Name) -> keys.MadeKey:
        return await to_thread(keys.rotate_key, ledger, key_id)

    @delete("/keys/{key_id:str}", status_code=200, summary="Revoke a key")
    async def revoke_key(key_id: Name) -> keys.RevokedKey:
        return await to_thread(keys.revoke_key, ledger, key_id)

    reads = (list_plans, list_accounts, show_account, list_requests, list_entries, usage)
    changes = (add_account, change_account, top_up, correct, add_key, rotate_key, revoke_key)
    return private_router("/admin", "Every account, with the admin key", [*reads, *changes], guards=[check_key])


async def _payment(request: AnyRequest, idempotency_key: str | None) -> tuple[int, str]:
    amount = await read_body(request, Amount)
    if not idempotency_key:
        raise InvalidRequest("send an Idempotency-Key header, such as the payment's id, so that a retry adds nothing")
    return amount.tokens, idempotency_key
