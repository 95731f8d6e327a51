"""GET /v1/models, in one body that both official SDKs read."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, TypedDict

from litestar import get
from litestar.params import PathParameter

from zenbat import Model
from zenbat_app.http.errors import ApiError, echo
from zenbat_app.http.service import AnyRequest, Service, require_key


class ModelEntry(TypedDict):
    id: str
    object: Literal["model"]
    created: int
    owned_by: str
    type: Literal["model"]
    created_at: str
    display_name: str
    max_input_tokens: int | None
    endpoints: list[str]


class ModelList(TypedDict):
    object: Literal["list"]
    data: list[ModelEntry]
    has_more: Literal[False]
    first_id: str | None
    last_id: str | None


@get("/v1/models", summary="List the models", guards=[require_key])
async def list_models(request: AnyRequest) -> ModelList:
    data = await _entries(request, Service.of(request).registry)
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}


@get("/v1/models/{model_id:path}", summary="Describe a model", guards=[require_key])
async def get_model(request: AnyRequest, model_id: Annotated[str, PathParameter()]) -> ModelEntry:
    registry, model_id = Service.of(request).registry, model_id.removeprefix("/")
    if model_id in registry and (entries := await _entries(request, [registry.resolve(model_id)])):
        return entries[0]
    raise ApiError(404, f"unknown model: {echo(model_id)}")


async def _entries(request: AnyRequest, models: Iterable[Model]) -> list[ModelEntry]:
    service = Service.of(request)
    entries: list[Any] = [_entry(service, model) for model in models]
    for extension in service.extensions:
        if extension.edit_models:
            entries = await extension.edit_models(request, entries)
    return entries


def _entry(service: Service, model: Model) -> ModelEntry:
    added = [path for extension in service.extensions for path in extension.endpoints(model.id)]
    return {
        "id": model.id,
        "object": "model",
        # Plugins give no release date. The epoch is what Anthropic's SDK documents for an unknown one.
        "created": 0,
        "owned_by": model.owned_by or "zenbat",
        "type": "model",
        "created_at": "1970-01-01T00:00:00Z",
        "display_name": model.display_name or model.id,
        "max_input_tokens": model.context_length,
        "endpoints": [
            *model.served_endpoints,
            *added,
        ],
    }


HANDLERS = (list_models, get_model)
