"""The admin API. It answers only to the admin key, and to none if no such key is set."""

import hmac
from asyncio import to_thread
from typing import Annotated, Any, NotRequired, TypedDict, TypeVar

from litestar import Router, delete, get, patch, post
from litestar.connection import ASGIConnection
from litestar.params import PathParameter
from pydantic import ConfigDict, with_config

from zenbat import InvalidRequest, JsonObject
from zenbat.requests import parse_body
from zenbat.requests.validation import validate
from zenbat_app.http.keys import invalid_key, presented_keys
from zenbat_app.http.service import Service
from zenbat_meter.api.common import AnyRequest, paging, private_router
from zenbat_meter.ledger import keys, office, reports
from zenbat_meter.ledger.books import Ledger

T = TypeVar("T")
Name = Annotated[str, PathParameter()]


@with_config(ConfigDict(strict=True, extra="forbid"))
class _Body(TypedDict):
    """A misspelt field is refused, since these move money."""


class PlanChoice(_Body):
    plan: str


class NewAccount(PlanChoice):
    name: str


class NewKey(_Body):
    label: NotRequired[str]


class Amount(_Body):
    tokens: int


def admin_router(ledger: Ledger) -> Router:
    admin_key = ledger.config.admin_key()

    async def check_key(connection: ASGIConnection[Any, Any, Any, Any], _: object) -> None:
        given = [keys.digest(key.decode("latin-1")) for key in presented_keys(dict(connection.scope["headers"]))]
        if admin_key is None or not any(hmac.compare_digest(key, keys.digest(admin_key)) for key in given):
            raise invalid_key()

    async def find(name: str) -> int:
        return await to_thread(office.find_account, ledger, name)

    @get("/plans")
    async def list_plans() -> JsonObject:
        return {"data": reports.list_plans(ledger)}

    @get("/accounts")
    async def list_accounts(request: AnyRequest) -> JsonObject:
        return await to_thread(reports.list_accounts, ledger, *paging(request))

    @post("/accounts")
    async def add_account(request: AnyRequest) -> JsonObject:
        body = await _read(request, NewAccount)
        account_id = await to_thread(office.add_account, ledger, body["name"], body["plan"])
        return await to_thread(reports.read_overview, ledger, account_id)

    @get("/accounts/{name:str}")
    async def show_account(name: Name) -> JsonObject:
        return await to_thread(reports.read_overview, ledger, await find(name))

    @patch("/accounts/{name:str}")
    async def set_plan(request: AnyRequest, name: Name) -> JsonObject:
        account_id = await find(name)
        await to_thread(office.set_plan, ledger, account_id, (await _read(request, PlanChoice))["plan"])
        return await to_thread(reports.read_overview, ledger, account_id)

    @get("/accounts/{name:str}/requests")
    async def list_requests(request: AnyRequest, name: Name) -> JsonObject:
        return await to_thread(reports.list_requests, ledger, await find(name), *paging(request))

    @get("/accounts/{name:str}/entries")
    async def list_entries(request: AnyRequest, name: Name) -> JsonObject:
        return await to_thread(reports.list_entries, ledger, await find(name), *paging(request))

    @post("/accounts/{name:str}/credit", status_code=200)
    async def top_up(request: AnyRequest, name: Name) -> JsonObject:
        return await to_thread(office.top_up, ledger, await find(name), *await _payment(request))

    @post("/accounts/{name:str}/corrections", status_code=200)
    async def correct(request: AnyRequest, name: Name) -> JsonObject:
        return await to_thread(office.correct, ledger, await find(name), *await _payment(request))

    @post("/accounts/{name:str}/keys")
    async def add_key(request: AnyRequest, name: Name) -> JsonObject:
        has_body = request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers
        body = await _read(request, NewKey) if has_body else NewKey()
        return await to_thread(keys.add_key, ledger, await find(name), body.get("label", ""))

    @post("/keys/{key_id:str}/rotate")
    async def rotate_key(key_id: Name) -> JsonObject:
        return await to_thread(keys.rotate_key, ledger, key_id)

    @delete("/keys/{key_id:str}", status_code=200)
    async def revoke_key(key_id: Name) -> JsonObject:
        return await to_thread(keys.revoke_key, ledger, key_id)

    reads = (list_plans, list_accounts, show_account, list_requests, list_entries)
    changes = (add_account, set_plan, top_up, correct, add_key, rotate_key, revoke_key)
    return private_router("/admin", [*reads, *changes], guards=[check_key])


async def _read[T](request: AnyRequest, schema: type[T]) -> T:
    return validate(schema, parse_body(await Service.of(request).read_body(request)))


async def _payment(request: AnyRequest) -> tuple[int, str]:
    tokens = (await _read(request, Amount))["tokens"]
    if not (idempotency_key := request.headers.get("idempotency-key")):
        raise InvalidRequest("send an Idempotency-Key header, such as the payment's id, so that a retry adds nothing")
    return tokens, idempotency_key
