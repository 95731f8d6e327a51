"""The routes for operators and their tools."""

from typing import Any, Literal

from litestar import Request, Response, route
from litestar.handlers import get
from typing_extensions import TypedDict

from zenbat_app.http.keys import invalid_key
from zenbat_app.http.readiness import ReadyReply
from zenbat_app.http.service import Service

METRICS_TYPE = "text/plain; version=0.0.4"


class HealthReply(TypedDict):
    status: Literal["ok"]


@route("/health", http_method=["GET", "HEAD"])
async def health() -> HealthReply:
    return {"status": "ok"}


@route("/ready", http_method=["GET", "HEAD"])
async def ready(request: Request[Any, Any, Any]) -> Response[ReadyReply]:
    report = Service.of(request).readiness.report()
    return Response(report, status_code=200 if report["status"] == "ready" else 503)


@get("/metrics", media_type=METRICS_TYPE)
async def metrics(request: Request[Any, Any, Any]) -> bytes:
    service = Service.of(request)
    if not service.keys.is_operators(dict(request.scope["headers"])):
        raise invalid_key()
    return service.metrics.text()


HANDLERS = (health, ready, metrics)
