"""What an owner sees of an account, and does with its keys. The key alone picks the account: no route takes a name."""

from asyncio import to_thread
from functools import partial

from litestar import Response, Router, delete, get, post
from litestar.di import NamedDependency, Provide
from litestar.params import FromPath

from zenbat_meter.api.common import After, AnyRequest, Filter, Limit, NewKey, UsageQuery, make_key, private_router
from zenbat_meter.callers import Callers
from zenbat_meter.ledger import Ledger, keys, reports
from zenbat_meter.ledger.records import Caller
from zenbat_meter.ledger.reports import PAGE
from zenbat_meter.ledger.views import AccountView, Balance, KeyView, Listing, Page, RequestView, TopUpView, UsageReport
from zenbat_meter.ledger.writer import LedgerWriter


def owner_router(ledger: Ledger, writer: LedgerWriter, callers: Callers) -> Router:
    async def identify(request: AnyRequest) -> Caller:
        return await callers.identify(dict(request.scope["headers"]), fresh=True)

    async def overview(request: AnyRequest) -> AccountView:
        caller = await identify(request)
        return await writer.do(
            caller.account_id, partial(reports.overview, ledger, account_id=caller.account_id, caller=caller)
        )

    @get("/balance", summary="The account's balance, in tokens")
    async def balance(request: AnyRequest) -> Balance:
        account_id = (await identify(request)).account_id
        return await writer.do(account_id, lambda transaction: reports.balance(transaction.accounts[account_id]))

    @get("/account", summary="The account's balance, plan, calls, spend and keys")
    async def account(request: AnyRequest) -> AccountView:
        return await overview(request)

    @get("/requests", summary="The account's requests, newest first")
    async def requests(
        request: AnyRequest, limit: Limit = PAGE, after: After = None, model: Filter = None, key: Filter = None
    ) -> Page[RequestView]:
        account_id = (await identify(request)).account_id
        return await to_thread(reports.list_requests, ledger, account_id, limit, after, model=model, key=key)

    @get("/top-ups", summary="The account's top-ups and corrections, newest first")
    async def top_ups(request: AnyRequest, limit: Limit = PAGE, after: After = None) -> Page[TopUpView]:
        return await to_thread(reports.list_top_ups, ledger, (await identify(request)).account_id, limit, after)

    @get("/usage", summary="The account's usage", dependencies={"wanted": Provide(UsageQuery, sync_to_thread=False)})
    async def usage(request: AnyRequest, wanted: NamedDependency[UsageQuery]) -> Response[UsageReport]:
        return await wanted.answer(ledger, (await identify(request)).account_id)

    @get("/keys", summary="The account's keys")
    async def list_keys(request: AnyRequest) -> Listing[KeyView]:
        return {"data": (await overview(request))["keys"]}

    @post("/keys", summary="Make a key that is at least as limited as this one", opt={"body": NewKey})
    async def add_key(request: AnyRequest) -> keys.MadeKey:
        caller = await identify(request)
        return await make_key(request, ledger, caller.account_id, caller)

    @post("/keys/{key_id:str}/rotate", summary="Revoke a key and make its successor")
    async def rotate_key(request: AnyRequest, key_id: FromPath[str]) -> keys.MadeKey:
        return await to_thread(keys.rotate_key, ledger, key_id, await identify(request))

    @delete("/keys/{key_id:str}", status_code=200, summary="Revoke a key")
    async def revoke_key(request: AnyRequest, key_id: FromPath[str]) -> keys.RevokedKey:
        return await to_thread(keys.revoke_key, ledger, key_id, await identify(request))

    reads = (balance, account, requests, top_ups, usage, list_keys)
    return private_router("/v1", "An account, with one of its keys", [*reads, add_key, rotate_key, revoke_key])
