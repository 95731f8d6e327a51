"""GET /v1/models, in one body that both official SDKs read."""

from collections.abc import Iterable
from typing import Annotated, Any, Literal, cast

from litestar import get
from litestar.params import PathParameter
from msgspec import Struct
from msgspec.structs import asdict

from zenbat import Model
from zenbat_app.http.errors import ApiError, echo
from zenbat_app.http.service import AnyRequest, Service, require_key


class ModelEntry(Struct):
    id: str
    display_name: str
    owned_by: str
    max_input_tokens: int | None
    endpoints: list[str]
    object: Literal["model"] = "model"
    type: Literal["model"] = "model"
    # Plugins give no release date. The epoch is what Anthropic's SDK documents for an unknown one.
    created: int = 0
    created_at: str = "1970-01-01T00:00:00Z"


class ModelList(Struct):
    data: list[ModelEntry]
    first_id: str | None = None
    last_id: str | None = None
    object: Literal["list"] = "list"
    has_more: bool = False


@get("/v1/models", summary="List the models", guards=[require_key])
async def list_models(request: AnyRequest) -> ModelList:
    data = await _entries(request, Service.of(request).registry)
    return ModelList(data, data[0]["id"], data[-1]["id"]) if data else ModelList([])


@get("/v1/models/{model_id:path}", summary="Describe a model", guards=[require_key])
async def get_model(request: AnyRequest, model_id: Annotated[str, PathParameter()]) -> ModelEntry:
    registry, model_id = Service.of(request).registry, model_id.removeprefix("/")
    if model_id in registry and (entries := await _entries(request, [registry.resolve(model_id)])):
        return cast(ModelEntry, entries[0])
    raise ApiError(404, f"unknown model: {echo(model_id)}")


async def _entries(request: AnyRequest, models: Iterable[Model]) -> list[Any]:
    """As dicts, which plugins may edit."""
    entries = [asdict(_entry(model)) for model in models]
    for extension in Service.of(request).extensions:
        if extension.edit_models:
            entries = await extension.edit_models(request, entries)
    return entries


def _entry(model: Model) -> ModelEntry:
    name, owner = model.display_name or model.id, model.owned_by or "zenbat"
    return ModelEntry(model.id, name, owner, model.context_length, list(model.served_endpoints))


HANDLERS = (list_models, get_model)
