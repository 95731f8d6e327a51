"""Puts one worker's application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager, suppress
from time import perf_counter
from typing import Any

from litestar import Litestar, Response
from litestar.config.cors import CORSConfig
from litestar.datastructures import State
from litestar.exceptions import HTTPException
from litestar.types import ASGIApp

from zenbat_app import page
from zenbat_app.http import openapi
from zenbat_app.http.config import MAX_BODY_BYTES, ServerConfig
from zenbat_app.http.errors import ApiError, OpenAIError, as_api_error, echo
from zenbat_app.http.routes import HANDLERS
from zenbat_app.http.service import AnyRequest, Service

DRAIN_SECONDS, DRAIN_IDLE_SECONDS, DRAIN_BYTES = 60, 1, 8 * MAX_BODY_BYTES


def create_app(config: ServerConfig | None = None) -> ASGIApp:
    """For any ASGI server. With no `config`, the settings and the keys come from the environment."""
    config = config or ServerConfig.from_environment()
    service = Service(config)
    origins = list(config.settings.cors_origins)
    api = [*HANDLERS, *(route for extension in service.extensions for route in extension.routes)]
    app = Litestar(
        [*api, openapi.handler(api, service), *page.HANDLERS],
        state=State({"service": service}),
        lifespan=[_lifespan],
        exception_handlers={Exception: _error_response},
        request_max_body_size=MAX_BODY_BYTES,
        cors_config=CORSConfig(allow_origins=origins) if origins else None,
        openapi_config=None,
        logging_config=None,
    )
    return _observed(app, service)


@asynccontextmanager
async def _lifespan(app: Litestar) -> AsyncIterator[None]:
    service: Service = app.state["service"]
    async with AsyncExitStack() as stack:
        for extension in service.extensions:
            await stack.enter_async_context(extension.lifespan())
        stack.callback(asyncio.create_task(service.readiness.preload()).cancel)
        yield


def _error_response(_: AnyRequest, error: Exception) -> Response[OpenAIError]:
    if isinstance(error, HTTPException) and error.status_code < 500:
        error = ApiError(error.status_code, echo(error.detail), headers=error.headers)
    refusal = as_api_error(error)
    return Response(refusal.body, status_code=refusal.status, headers=refusal.headers, media_type="application/json")


def _observed(app: Litestar, service: Service) -> ASGIApp:
    """Records each reply, and drains a refused body. It wraps the app, as a 404 never reaches Litestar's middleware."""

    async def observe(scope: Any, receive: Any, send: Any) -> None:
        started, size, complete = perf_counter(), 0, False

        async def receive_and_measure() -> Any:
            nonlocal size, complete
            message = await receive()
            size, complete = size + len(message.get("body", b"")), not message.get("more_body")
            return message

        async def send_and_record(message: Any) -> None:
            if message["type"] == "http.response.start":
                # A client that is refused while it still writes would see only a broken pipe.
                if message["status"] >= 400 and (size or b"expect" not in dict(scope["headers"])):
                    with suppress(TimeoutError):
                        while not complete and size < DRAIN_BYTES and perf_counter() - started < DRAIN_SECONDS:
                            await asyncio.wait_for(receive_and_measure(), DRAIN_IDLE_SECONDS)
                route, model = scope.get("path_template") or "other", scope["state"].get("model", "")
                service.metrics.record(route, model, message["status"], size, perf_counter() - started)
            await send(message)

        await app(scope, receive_and_measure, send_and_record)

    return observe
