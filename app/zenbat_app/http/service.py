"""One worker's state. A handler gets it with `Service.of(request)`."""

from collections.abc import Hashable
from contextlib import AbstractAsyncContextManager
from typing import Any

from litestar import Request
from litestar.connection import ASGIConnection

from zenbat import Registry
from zenbat.requests.sessions import Sessions
from zenbat_app.hooks import Plugins
from zenbat_app.http.body import declared_size, json_chunks
from zenbat_app.http.budget import BodyBudget
from zenbat_app.http.config import ServerConfig
from zenbat_app.http.keys import Keys
from zenbat_app.http.loads import Loads
from zenbat_app.http.metrics import Metrics
from zenbat_app.http.pool import Pool
from zenbat_app.http.readiness import Readiness

AnyRequest = Request[Any, Any, Any]
Connection = ASGIConnection[Any, Any, Any, Any]


class Service:
    """Plugins may use `registry`, `body`, `run` and `load`."""

    def __init__(self, config: ServerConfig) -> None:
        self.registry = Registry.discover(config.settings, on_demand=False)
        self.extensions = Plugins().extensions(config.settings, self.registry)
        self.keys = Keys(config.keys, self.extensions)
        self.loads = Loads(config.load_timeout)
        self.load = self.loads.load
        self.run = Pool().run
        self.sessions = Sessions()
        # For each kind of request, how many more must be quick on a thread before the event loop takes them.
        self.trials: dict[Hashable, int] = {}
        self.metrics = Metrics(config)
        self.readiness = Readiness(config, self.registry, self.loads)
        self._budget = BodyBudget()

    @staticmethod
    def of(request: Connection) -> Service:
        service: Service = request.app.state["service"]
        return service

    def body(self, request: Connection, owner: Hashable = None) -> AbstractAsyncContextManager[bytes]:
        """A JSON request's bytes, unpacked. They count against the budget, and `owner`'s part, until the block ends."""
        headers = dict(request.scope["headers"])
        return self._budget.hold(json_chunks(headers, request.receive), declared_size(headers), owner)


async def require_key(request: Connection, _: object) -> None:
    await Service.of(request).keys.check(dict(request.scope["headers"]))
