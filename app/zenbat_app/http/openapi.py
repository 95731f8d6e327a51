"""The OpenAPI document. Its schemas come from the types that check the requests."""

import re
from collections.abc import Iterator
from functools import cache
from importlib.metadata import version
from typing import Any

from pydantic import TypeAdapter

from zenbat import JsonObject
from zenbat_app.http.errors import AnthropicError, OpenAIError
from zenbat_app.http.models import ModelEntry, ModelList
from zenbat_app.http.operations import HealthReply
from zenbat_app.http.readiness import ReadyReply
from zenbat_app.http.route import JsonRoute
from zenbat_app.http.routes import json_routes
from zenbat_app.http.service import Service
from zenbat_app.http.work import encode_json

ERRORS = {
    400: "Not JSON, an unknown model, a request past a limit, or one that the model's format refuses",
    401: "No key, or an invalid one",
    404: "An unknown model",
    408: "The body arrived too slowly",
    413: "The text or the body is too long",
    415: "No JSON content type",
    422: "A field is missing or has the wrong type",
    503: "The model's files cannot be had now",
}
SECURITY_SCHEMES = {
    "bearer": {"type": "http", "scheme": "bearer"},
    "apiKey": {"type": "apiKey", "in": "header", "name": "x-api-key"},
}


@cache
def document(service: Service) -> bytes:
    paths = dict(_get_paths()) | {route.path: {"post": _post(route, service)} for route in json_routes()}
    schemas = _resolve_types(paths)
    for path, operations in paths.items():
        for method, operation in operations.items():
            operation["operationId"] = "_".join([method, *re.findall(r"\w+", path)])
    return encode_json(
        {
            "openapi": "3.1.0",
            "info": {"title": "zenbat", "version": version("zenbat"), "summary": "Exact token counts."},
            "paths": paths,
            "components": {"schemas": schemas, "securitySchemes": SECURITY_SCHEMES},
            "security": [{name: []} for name in SECURITY_SCHEMES] if service.keys.required else [],
        }
    )


def json_content(schema: Any, description: str) -> JsonObject:
    return {"description": description, "content": {"application/json": {"schema": TypeAdapter(schema)}}}


def _responses(reply: Any, *errors: int) -> JsonObject:
    return {"200": json_content(reply, "OK")} | {
        str(status): json_content(OpenAIError, ERRORS[status]) for status in errors
    }


def _post(route: JsonRoute, service: Service) -> JsonObject:
    body = json_content(route.request, "The request")
    body["required"] = True
    models = [model for model in service.registry if route.path in model.served_endpoints]
    if route.example and models:
        chosen = next((model for model in models if service.registry.counter(model.id).is_loaded()), models[0])
        body["content"]["application/json"]["example"] = {"model": chosen.id, **route.example}
    responses = _responses(route.reply, 400, 401, 408, 413, 415, 422, 503)
    if route.anthropic:
        responses |= {
            "400": json_content(AnthropicError | OpenAIError, ERRORS[400]),
            "503": json_content(AnthropicError, ERRORS[503]),
        }
    return {"summary": route.summary, "requestBody": body, "responses": responses}


def _get_paths() -> Iterator[tuple[str, JsonObject]]:
    model_id = {"name": "model_id", "in": "path", "required": True, "schema": {"type": "string", "minLength": 1}}
    ready = _responses(ReadyReply) | {"503": json_content(ReadyReply, "Models are still loading")}
    metrics = _responses(str, 401) | {"200": {"description": "OK", "content": {"text/plain": {}}}}
    for path, summary, responses, more in (
        ("/v1/models", "List the models", _responses(ModelList, 401), {}),
        ("/v1/models/{model_id}", "Describe a model", _responses(ModelEntry, 401, 404), {"parameters": [model_id]}),
        ("/health", "Whether the server runs", _responses(HealthReply), {"security": []}),
        ("/ready", "Whether the preloaded models are loaded", ready, {"security": []}),
        ("/metrics", "Prometheus metrics", metrics, {}),
    ):
        yield path, {"get": {"summary": summary, "responses": responses, **more}}


def _resolve_types(paths: JsonObject) -> JsonObject:
    """Puts a schema in each TypeAdapter's place, and gives the named schemas that those refer to."""
    places = list(_typed_places(paths))
    schemas, named = TypeAdapter.json_schemas(
        [(index, "validation", place["schema"]) for index, place in enumerate(places)],
        ref_template="#/components/schemas/{model}",
    )
    for index, place in enumerate(places):
        place["schema"] = schemas[index, "validation"]
    definitions: JsonObject = named["$defs"]
    return definitions


def _typed_places(node: JsonObject) -> Iterator[JsonObject]:
    for child in node.values():
        if isinstance(child, TypeAdapter):
            yield node
        elif isinstance(child, dict):
            yield from _typed_places(child)
