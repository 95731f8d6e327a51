"""What a caller sees of its own account. The key alone picks the account: no route here takes a name."""

import asyncio
from importlib.resources import files
from pathlib import PurePath

from litestar import Response, Router, get
from litestar.handlers import HTTPRouteHandler

from zenbat import JsonObject
from zenbat_app.page import HEADERS, MEDIA_TYPES
from zenbat_meter.api.common import AnyRequest, paging, private_router
from zenbat_meter.callers import Callers
from zenbat_meter.ledger import reports
from zenbat_meter.ledger.books import Ledger
from zenbat_meter.ledger.clerk import Clerk


def own_router(ledger: Ledger, clerk: Clerk, callers: Callers) -> Router:
    async def account_of(request: AnyRequest) -> int:
        return (await callers.identify(dict(request.scope["headers"]), fresh=True)).account_id

    @get("/v1/balance")
    async def balance(request: AnyRequest) -> JsonObject:
        account_id = await account_of(request)
        return await clerk.do(account_id, lambda books: reports.balance(books.accounts[account_id]))

    @get("/v1/account")
    async def account(request: AnyRequest) -> JsonObject:
        account_id = await account_of(request)
        overview = await clerk.do(account_id, lambda books: reports.overview(ledger, books, account_id))
        return overview | {"plan_page": ledger.config.meter.plan_page}

    @get("/v1/requests")
    async def requests(request: AnyRequest) -> JsonObject:
        return await asyncio.to_thread(reports.list_requests, ledger, await account_of(request), *paging(request))

    page = [
        _page_file("/usage", "usage.html", "text/html"),
        _page_file("/usage.css", "usage.css", "text/css"),
        _page_file("/usage.js", "usage.js", "text/javascript"),
        *(
            _page_file(f"/usage/{file.name}", file.name, MEDIA_TYPES[suffix])
            for file in (files("zenbat_meter") / "page").iterdir()
            if (suffix := PurePath(file.name).suffix) in MEDIA_TYPES
        ),
    ]
    return private_router("/", [balance, account, requests, *page])


def _page_file(path: str, name: str, media_type: str) -> HTTPRouteHandler:
    content = (files("zenbat_meter") / "page" / name).read_bytes()

    async def serve() -> Response[bytes]:
        return Response(content, media_type=media_type, headers=HEADERS)

    return get(path)(serve)
