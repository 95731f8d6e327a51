"""Puts one worker's application together."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import AsyncExitStack, asynccontextmanager
from typing import Any

from litestar import Litestar, Request, Response
from litestar.datastructures import State
from litestar.exceptions import HTTPException

from zenbat_app import page
from zenbat_app.http import models, operations
from zenbat_app.http.config import ServerConfig
from zenbat_app.http.errors import ApiError, OpenAIError, as_api_error, echo
from zenbat_app.http.front import Front
from zenbat_app.http.lanes import MAX_BODY_BYTES
from zenbat_app.http.routes import json_routes
from zenbat_app.http.service import Service


def create_app(config: ServerConfig) -> Front:
    service = Service(config)

    @asynccontextmanager
    async def lifespan(_: Litestar) -> AsyncIterator[None]:
        async with AsyncExitStack() as stack:
            for extension in service.extensions:
                await stack.enter_async_context(extension.lifespan())
            preload = asyncio.create_task(service.readiness.preload())
            yield
            preload.cancel()

    added = [route for extension in service.extensions for route in extension.routes]
    litestar = Litestar(
        [
            *models.HANDLERS,
            *operations.HANDLERS,
            *page.HANDLERS,
            *added,
        ],
        state=State({"service": service}),
        lifespan=[lifespan],
        exception_handlers={Exception: _error_response},
        request_max_body_size=MAX_BODY_BYTES,
        openapi_config=None,
        logging_config=None,
    )
    return Front(service, json_routes(), litestar)


def _error_response(_: Request[Any, Any, Any], error: Exception) -> Response[OpenAIError]:
    if isinstance(error, HTTPException) and error.status_code < 500:
        error = ApiError(error.status_code, echo(error.detail), headers=error.headers)
    refusal = as_api_error(error)
    return Response(refusal.body, status_code=refusal.status, headers=refusal.headers, media_type="application/json")
