"""What the owners' and the operators' routes share."""

from asyncio import to_thread
from dataclasses import dataclass
from typing import Annotated, Any, Literal

from litestar import Request, Response, Router
from litestar.datastructures import CacheControlHeader
from litestar.exceptions import ValidationException
from litestar.params import FromQuery, QueryParameter
from litestar.types import ControllerRouterHandler, Guard
from pydantic import ValidationError

from zenbat import InvalidField, InvalidRequest, ZenbatError, parse_body
from zenbat_app import Service, echo
from zenbat_meter.ledger import Ledger, keys
from zenbat_meter.ledger.records import Caller
from zenbat_meter.ledger.reports import LARGEST_PAGE
from zenbat_meter.ledger.usage import as_csv, read_usage
from zenbat_meter.ledger.views import UsageReport
from zenbat_meter.refusals import as_refusal
from zenbat_meter.validation import Strict, first_fault

AnyRequest = Request[Any, Any, Any]
Limit = Annotated[int, QueryParameter(ge=1, le=LARGEST_PAGE)]
After = Annotated[str | None, QueryParameter(description="The `last_id` of the page before")]
Filter = FromQuery[str | None]

# These bodies are a few short fields.
LARGEST_BODY = 64 * 1024


class NewKey(Strict):
    label: str = ""
    spending_cap: int | None = None
    expires: str | None = None
    models: list[str] | None = None


@dataclass
class UsageQuery:
    """A dependency: Litestar fills it from the query string."""

    first: Annotated[str | None, QueryParameter(name="from", description="The first day, in UTC")] = None
    last: Annotated[str | None, QueryParameter(name="to", description="The last day; today by default")] = None
    by: Annotated[str, QueryParameter(description="Some of account, day, model and key, with commas")] = "day"
    model: Filter = None
    key: Filter = None
    format: FromQuery[Literal["json", "csv"]] = "json"

    async def answer(self, ledger: Ledger, account_id: int | None) -> Response[UsageReport]:
        report = await to_thread(
            read_usage, ledger, account_id, first=self.first, last=self.last, by=self.by, model=self.model, key=self.key
        )
        if self.format == "json":
            return Response(report)
        attachment = f'attachment; filename="usage-{report["from"]}-{report["to"]}.csv"'
        table: Any = await to_thread(as_csv, report)
        return Response(table, media_type="text/csv", headers={"content-disposition": attachment})


def private_router(
    path: str, tag: str, handlers: list[ControllerRouterHandler], guards: list[Guard] | None = None
) -> Router:
    """Its replies hold keys and balances, which no cache may keep."""
    return Router(
        path,
        route_handlers=handlers,
        guards=guards,
        tags=[tag],
        cache_control=CacheControlHeader(no_store=True),
        exception_handlers={ZenbatError: _refuse, ValidationException: _refuse},
    )


async def read_body[T: Strict](request: AnyRequest, schema: type[T]) -> T:
    """No body is an empty object."""
    body = {}
    if request.headers.get("content-length", "0") != "0" or "transfer-encoding" in request.headers:
        async with Service.of(request).body(request) as raw:
            if len(raw) > LARGEST_BODY:
                raise InvalidField(f"the body: should be at most {LARGEST_BODY:,} bytes")
            body = parse_body(raw)
    try:
        return schema.model_validate(body)
    except ValidationError as error:
        raise InvalidField(": ".join(first_fault(error))) from None


async def make_key(request: AnyRequest, ledger: Ledger, account_id: int, by: Caller | None = None) -> keys.MadeKey:
    wishes = await read_body(request, NewKey)
    return await to_thread(keys.add_key, ledger, account_id, **wishes.model_dump(), by=by)


def _refuse(_: AnyRequest, error: Exception) -> Response[Any]:
    match error:
        case ValidationException(extra=[{"key": parameter, "message": cause}, *_]):
            error = InvalidRequest(echo(f"{parameter}: {cause}"))
        case ValidationException():
            error = InvalidRequest(echo(error.detail))
    refusal = as_refusal(error)
    return Response(refusal.body, status_code=refusal.status, headers=refusal.headers)
