"""What a plugin can add to the app. Its module is named by an entry point in the group `zenbat_app`."""

import sys
from collections.abc import Awaitable, Callable, Iterable, Sequence
from contextlib import AbstractAsyncContextManager, nullcontext
from dataclasses import dataclass
from typing import Any, NamedTuple

import pluggy
lazy from litestar import Request
lazy from litestar.types import ControllerRouterHandler

lazy from zenbat import JsonObject, Registry, Settings

PROJECT = "zenbat_app"

hookspec = pluggy.HookspecMarker(PROJECT)
hookimpl = pluggy.HookimplMarker(PROJECT)

# A dataclass reads its annotations, which would import Litestar for every command.
type Routes = Sequence[ControllerRouterHandler]
type ModelsEditor = Callable[[Request[Any, Any, Any], list[JsonObject]], Awaitable[list[JsonObject]]]


class Command(NamedTuple):
    name: str
    # The module whose `command` is the click command. It is imported only when it runs, so that `--help` is quick.
    module: str
    summary: str


@dataclass(frozen=True)
class Extension:
    """A plugin's part of one worker."""

    # Litestar handlers and routers, which check their own keys.
    routes: Routes = ()
    # Entered when the worker starts, left once its requests have finished.
    lifespan: Callable[[], AbstractAsyncContextManager[None]] = nullcontext
    # Whether a key that is not one of the server's own may count. Asked on every such request.
    accepts_key: Callable[[str], Awaitable[bool]] | None = None
    # Gets a request to /v1/models and the entries of its reply, and gives the entries to send.
    edit_models: ModelsEditor | None = None


@hookspec
def zenbat_commands() -> Iterable[Command]:
    """Add commands to `zenbat`."""
    raise NotImplementedError


@hookspec
def zenbat_prepare(settings: Settings) -> None:
    """Runs once, before any worker starts. A ZenbatError or a ClickException stops the server with one line."""


@hookspec
def zenbat_issues_keys(settings: Settings) -> bool:
    """Whether callers get their keys from this plugin, so that the server needs none of its own."""
    raise NotImplementedError


@hookspec
def zenbat_extension(settings: Settings, registry: Registry) -> Extension | None:
    """Runs in each worker, before it serves."""


class Plugins:
    """The installed plugins, with pluggy's untyped calls behind typed methods."""

    def __init__(self) -> None:
        manager = pluggy.PluginManager(PROJECT)
        manager.add_hookspecs(sys.modules[__name__])
        manager.load_setuptools_entrypoints(PROJECT)
        manager.check_pending()
        self._hook = manager.hook

    def commands(self) -> list[Command]:
        return [command for commands in reversed(self._hook.zenbat_commands()) for command in commands]

    def prepare(self, settings: Settings) -> None:
        self._hook.zenbat_prepare(settings=settings)

    def issue_keys(self, settings: Settings) -> bool:
        return any(self._hook.zenbat_issues_keys(settings=settings))

    def extensions(self, settings: Settings, registry: Registry) -> list[Extension]:
        return list(reversed(self._hook.zenbat_extension(settings=settings, registry=registry)))
