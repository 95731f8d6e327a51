"""What the callers' and the operators' routes share."""

from typing import Any

from litestar import Request, Response, Router
from litestar.datastructures import CacheControlHeader
from litestar.types import ControllerRouterHandler, Guard

from zenbat import InvalidRequest, ZenbatError
from zenbat_meter.ledger.reports import LARGEST_PAGE, PAGE
from zenbat_meter.refusals import as_refusal

AnyRequest = Request[Any, Any, Any]


def private_router(path: str, handlers: list[ControllerRouterHandler], guards: list[Guard] | None = None) -> Router:
    """Its replies hold keys and balances, which no cache may keep."""
    return Router(
        path,
        route_handlers=handlers,
        guards=guards,
        cache_control=CacheControlHeader(no_store=True),
        exception_handlers={ZenbatError: _refuse},
    )


def paging(request: AnyRequest) -> tuple[int, str | None]:
    try:
        return int(request.query_params.get("limit", PAGE)), request.query_params.get("after")
    except ValueError:
        raise InvalidRequest(f"limit: should be from 1 to {LARGEST_PAGE}") from None


def _refuse(_: AnyRequest, error: Exception) -> Response[Any]:
    refusal = as_refusal(error)
    return Response(refusal.body, status_code=refusal.status, headers=refusal.headers)
