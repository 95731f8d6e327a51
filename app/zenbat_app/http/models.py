"""GET /v1/models, in one body that both official SDKs read."""

from typing import Annotated, Any, Literal, TypedDict

from litestar import Request, get
from litestar.params import PathParameter

from zenbat import Model
from zenbat_app.http.errors import ApiError, echo
from zenbat_app.http.service import Service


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


@get("/v1/models")
async def list_models(request: Request[Any, Any, Any]) -> ModelList:
    service = Service.of(request)
    await service.keys.check(dict(request.scope["headers"]))
    data = [_entry(service, model) for model in service.registry]
    first, last = (data[0]["id"], data[-1]["id"]) if data else (None, None)
    return {"object": "list", "data": data, "has_more": False, "first_id": first, "last_id": last}


@get("/v1/models/{model_id:path}")
async def get_model(request: Request[Any, Any, Any], model_id: Annotated[str, PathParameter()]) -> ModelEntry:
    service = Service.of(request)
    await service.keys.check(dict(request.scope["headers"]))
    model_id = model_id.removeprefix("/")
    if model_id not in service.registry:
        raise ApiError(404, f"unknown model: {echo(model_id)}")
    return _entry(service, service.registry.resolve(model_id))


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
