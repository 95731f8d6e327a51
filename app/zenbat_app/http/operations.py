"""The routes for operators and their tools."""

from typing import Any, Literal, TypedDict

from litestar import Request, Response, route
from litestar.handlers import get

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
    await service.keys.check(dict(request.scope["headers"]), accounts=False)
    return service.metrics.text()


@get("/openapi.json", sync_to_thread=True, media_type="application/json")
def openapi(request: Request[Any, Any, Any]) -> bytes:
    # Imported on first use, as it builds every schema.
    from zenbat_app.http.openapi import document

    return document(Service.of(request))


HANDLERS = (health, ready, metrics, openapi)
