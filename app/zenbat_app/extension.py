"""What the meter adds to the counting service. The app knows the meter only through this protocol."""

from collections.abc import Sequence
from contextlib import AbstractAsyncContextManager
from typing import TYPE_CHECKING, Protocol

if TYPE_CHECKING:
    from litestar.types import ControllerRouterHandler

    from zenbat import JsonObject

# Imported only where the settings have a [meter] table. `prepare(settings)` is called once before the workers start,
# and `create(settings, registry) -> Extension` in each worker, before its event loop runs.
METER = "zenbat_meter.extension"


class Extension(Protocol):
    @property
    def route_handlers(self) -> Sequence[ControllerRouterHandler]:
        """Routes that check their own keys."""

    def lifespan(self) -> AbstractAsyncContextManager[None]:
        """Entered when a worker starts, left once its requests have finished."""

    async def accepts(self, key: str) -> bool:
        """Whether this key may count. Asked on every call whose key is not a counting key, so it must be cheap."""

    def endpoints(self, model_id: str) -> Sequence[str]:
        """The paths that the extension serves for this model."""

    def openapi_paths(self) -> JsonObject:
        """Its routes, as the OpenAPI document's `paths`. A pydantic TypeAdapter may stand for a body's schema."""
