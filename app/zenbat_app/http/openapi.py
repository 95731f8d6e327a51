"""The OpenAPI document, which Litestar generates from the handlers.

Litestar never sees a body that a handler reads as bytes. Such a handler names its type, or a list of them, as
`opt["body"]`: any type of msgspec's, or a flat pydantic model. `opt["example"]` is an example of that body, and
`opt["open"]` says that the handler needs no key.
"""

from collections.abc import Mapping
from functools import cache
from importlib.metadata import version
from typing import Any

from litestar import Litestar, Router, get
from litestar.exceptions import NotFoundException
from litestar.openapi import OpenAPIConfig
from litestar.openapi.plugins import JsonRenderPlugin
from litestar.openapi.spec import Components, SecurityScheme
from litestar.routes import HTTPRoute
from msgspec.json import schema_components

from zenbat import JsonObject, Registry
from zenbat_app.http.errors import OpenAIError
from zenbat_app.http.service import AnyRequest, Service


def config() -> OpenAPIConfig:
    async def hide(*_: object) -> None:
        raise NotFoundException

    bearer = SecurityScheme("http", scheme="bearer")
    api_key = SecurityScheme("apiKey", name="x-api-key", security_scheme_in="header")
    return OpenAPIConfig(
        "zenbat",
        version("zenbat"),
        summary="Exact token counts.",
        components=Components(security_schemes={"bearer": bearer, "apiKey": api_key}),
        render_plugins=[JsonRenderPlugin()],
        # Litestar's own copy lacks the bodies.
        openapi_router=Router("/schema", route_handlers=[], guards=[hide], include_in_schema=False),
    )


@get("/openapi.json", sync_to_thread=True, include_in_schema=False)
def document(request: AnyRequest) -> JsonObject:
    return _document(request.app, Service.of(request))


@cache
def _document(app: Litestar, service: Service) -> JsonObject:
    document = app.openapi_schema.to_schema()
    document["security"] = [{name: []} for name in document["components"]["securitySchemes"] if service.keys.required]
    operations = [
        (route.path_format, document["paths"][route.path_format][method.lower()], handler.opt)
        for route in app.routes
        if isinstance(route, HTTPRoute)
        for handler in route.route_handlers
        if handler.resolve_include_in_schema()
        for method in handler.http_methods
    ]
    types = list({OpenAIError, *(kind for _, _, options in operations for kind in _bodies(options))})
    references, named = schema_components(
        types, schema_hook=lambda model: model.model_json_schema(), ref_template="#/components/schemas/{name}"
    )
    schemas = dict(zip(types, references, strict=True))
    document["components"]["schemas"] |= named
    for path, operation, options in operations:
        responses = operation["responses"]
        if "parameters" in operation or "requestBody" in operation:
            # Litestar adds its own shape of a 400 to these.
            responses.pop("400", None)
        responses["default"] = {"description": "An error", "content": _json(schemas[OpenAIError])}
        if bodies := [schemas[kind] for kind in _bodies(options)]:
            example = _example(service.registry, path, options.get("example"))
            content = _json({"anyOf": bodies} if len(bodies) > 1 else bodies[0], **example)
            operation["requestBody"] = {"required": True, "content": content}
        if options.get("open"):
            operation["security"] = []
    return document


def _bodies(options: Mapping[str, Any]) -> list[Any]:
    body = options.get("body", [])
    return body if isinstance(body, list) else [body]


def _json(schema: JsonObject, **more: Any) -> JsonObject:
    return {"application/json": {"schema": schema, **more}}


def _example(registry: Registry, path: str, example: JsonObject | None) -> JsonObject:
    """With a model that serves the path: a loaded one if there is one, so that trying it downloads nothing."""
    ids = [model.id for model in registry if path in model.served_endpoints]
    model = {"model": max(ids, key=lambda model_id: registry.counter(model_id).is_loaded())} if ids else {}
    return {"example": model | example} if example else {}
