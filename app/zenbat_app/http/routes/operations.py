"""The routes for operators and their tools."""

from litestar import Response, get, route
from litestar.openapi import ResponseSpec

from zenbat_app.http.readiness import ReadyReply
from zenbat_app.http.service import AnyRequest, Service

METRICS_TYPE = "text/plain; version=0.0.4"
LOADING = {503: ResponseSpec(ReadyReply, generate_examples=False, description="Models are still loading")}


@route("/health", http_method=["GET", "HEAD"], summary="Whether the server runs", open=True)
async def health() -> dict[str, str]:
    return {"status": "ok"}


@route("/ready", http_method=["GET", "HEAD"], summary="Whether the models are loaded", responses=LOADING, open=True)
async def ready(request: AnyRequest) -> Response[ReadyReply]:
    report = Service.of(request).readiness.report()
    return Response(report, status_code=200 if report["status"] == "ready" else 503)


@get("/metrics", summary="Prometheus metrics", media_type=METRICS_TYPE)
async def metrics(request: AnyRequest) -> bytes:
    service = Service.of(request)
    await service.keys.check(dict(request.scope["headers"]), own_only=True)
    return service.metrics.text()


HANDLERS = (health, ready, metrics)
