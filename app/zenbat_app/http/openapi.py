"""The OpenAPI document, which Litestar generates from the handlers.

Litestar never sees a body that a handler reads as bytes. Such a handler names its type, or a list of them, as
`opt["body"]`: any type of msgspec's, or a flat pydantic model. `opt["example"]` is an example of that body, and
`opt["open"]` says that the handler needs no key.
"""

from functools import cache
from importlib.metadata import version
from operator import methodcaller
from typing import Any

from litestar import Litestar, get
from litestar.handlers import HTTPRouteHandler
from litestar.openapi import OpenAPIConfig
from msgspec.json import schema_components

from zenbat import JsonObject
from zenbat_app.hooks import Routes
from zenbat_app.http.errors import OpenAIError
from zenbat_app.http.service import Service

KEYS = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "apiKey": {"type": "apiKey", "name": "x-api-key", "in": "header"},
}


def handler(routes: Routes, service: Service) -> HTTPRouteHandler:
    made = cache(lambda: _document(routes, service))

    @get("/openapi.json", sync_to_thread=True)
    def document() -> JsonObject:
        return made()

    return document


def _document(routes: Routes, service: Service) -> JsonObject:
    config = OpenAPIConfig("zenbat", version("zenbat"), summary="Exact token counts.")
    app = Litestar(routes, openapi_config=config, logging_config=None)
    document = app.openapi_schema.to_schema()
    document["components"]["securitySchemes"] = KEYS
    document["security"] = [{name: []} for name in KEYS if service.keys.required]

    def content(types: Any, **more: Any) -> JsonObject:
        schemas, named = schema_components(
            types if isinstance(types, list) else [types],
            schema_hook=methodcaller("model_json_schema"),
            ref_template="#/components/schemas/{name}",
        )
        document["components"]["schemas"] |= named
        return {"application/json": {"schema": {"anyOf": schemas} if schemas[1:] else schemas[0], **more}}

    for route in app.routes:
        for method, operation in document["paths"].get(route.path_format, {}).items():
            options = app.route_handler_method_map[route.path][method.upper()].opt
            if "parameters" in operation or "requestBody" in operation:
                # Litestar adds its own shape of a 400 to these.
                operation["responses"].pop("400", None)
            for status, description in (("4XX", "A refusal"), ("503", "A model or a service cannot be had now")):
                operation["responses"].setdefault(status, {"description": description, "content": content(OpenAIError)})
            if "body" in options:
                # A loaded model if there is one, so that trying the example downloads nothing.
                ids = [model.id for model in service.registry if route.path in model.served_endpoints]
                model = {"model": max(ids, key=lambda id: service.registry.counter(id).is_loaded())} if ids else {}
                example = {"example": model | options["example"]} if "example" in options else {}
                operation["requestBody"] = {"required": True, "content": content(options["body"], **example)}
            if options.get("open"):
                operation["security"] = []
    return document
