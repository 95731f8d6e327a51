"""Finds plugins, in entry points and the plugin folder, and asks each for its models."""

import hashlib
import importlib
import pkgutil
import sys
import threading
import traceback
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import nullcontext, redirect_stdout
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import distributions
from pathlib import Path
from types import ModuleType

import pluggy

from zenbat.errors import InvalidSettings
from zenbat.files.sources import File
from zenbat.plugin import hooks
from zenbat.plugin.model import Model
from zenbat.settings import Settings

# Standard output is redirected for the whole process, so two threads must not do it at once.
_importing = threading.RLock()


@dataclass(frozen=True)
class Plugin:
    name: str
    # The distribution and its version, or the file.
    origin: str
    built_in: bool = False
    models: tuple[Model, ...] = ()
    disabled: bool = False
    error: str | None = None
    # The distribution's name or the file's. It tells apart two plugins with one name.
    provider: str = ""
    # Its `zenbat_checkpoint` hook, if it has one.
    claims: Callable[..., list[object]] | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.origin})"

    def is_called(self, name: str) -> bool:
        return name.casefold() in (self.name.casefold(), self.provider.casefold())


def discover_plugins(settings: Settings) -> list[Plugin]:
    """Every plugin, the broken and the disabled too. A disabled plugin is not imported."""
    with _importing:
        return [plugin for found in _candidates(settings) for plugin in _load(*found, settings.disabled_plugins)]


def built_in_models() -> list[Model]:
    """As they are declared, whatever the settings say. No other plugin is imported."""
    own = [found for found in _candidates(Settings()) if found[0].built_in]
    return [model for found in own for plugin in _load(*found, ()) for model in plugin.models]


def _candidates(settings: Settings) -> Iterator[tuple[Plugin, Callable[[], object]]]:
    yield from sorted(_installed(), key=lambda found: (found[0].name, found[0].origin))
    try:
        paths = sorted(Path(settings.plugin_dir).iterdir()) if settings.plugin_dir else []
    except OSError as error:
        raise InvalidSettings(f"the plugin folder {settings.plugin_dir} cannot be read: {error.strerror}") from None
    for path in paths:
        if path.suffix.lower() == ".py" and not path.name.startswith(("_", ".")):
            yield Plugin(path.stem, str(path), provider=path.name), partial(_import_file, path)


def _installed() -> Iterator[tuple[Plugin, Callable[[], object]]]:
    # Not pluggy's loader: there one broken pack ends the search, and two with one name displace each other.
    # Nor `entry_points()`, which one malformed file, in any distribution, breaks.
    seen = set()
    for distribution in distributions():
        if f"[{hooks.PROJECT}]" not in (distribution.read_text("entry_points.txt") or ""):
            continue
        metadata = distribution.metadata
        name = metadata.get("Name", "unnamed")
        # As for imports, the first copy on the path hides the others.
        if name.casefold() in seen:
            continue
        seen.add(name.casefold())
        pack = Plugin(name, f"{name} {metadata.get('Version')}", built_in=name == hooks.PROJECT, provider=name)
        try:
            entries = distribution.entry_points.select(group=hooks.PROJECT)
        except TypeError, ValueError:
            yield replace(pack, error="its entry_points.txt is malformed"), object
        else:
            yield from ((replace(pack, name=entry.name), entry.load) for entry in entries)


def _load(plugin: Plugin, import_plugin: Callable[[], object], disabled: Iterable[str]) -> list[Plugin]:
    if any(map(plugin.is_called, disabled)):
        return [replace(plugin, disabled=True, error=None)]
    if plugin.error:
        return [plugin]
    try:
        # What a plugin prints must not end up in a command's result.
        with nullcontext() if plugin.built_in else redirect_stdout(sys.stderr):
            module = import_plugin()
            if declared := _with_hooks(plugin, module):
                return [declared]
        # A package with no hook of its own is a pack: each of its public modules is a plugin.
        names = [found.name for found in pkgutil.iter_modules(getattr(module, "__path__", [])) if found.name[0] != "_"]
        if not names or not isinstance(module, ModuleType):
            raise TypeError("no function `zenbat_models` is marked with @hookimpl")
    except KeyboardInterrupt:
        raise
    except BaseException as error:
        return [replace(plugin, error=_describe(error, plugin.origin))]
    return [
        loaded
        for name in names
        for loaded in _load(
            replace(plugin, name=f"{plugin.name}.{name}"),
            partial(importlib.import_module, f"{module.__name__}.{name}"),
            disabled,
        )
    ]


def _describe(error: BaseException, path: str) -> str:
    lines = [line for frame, line in traceback.walk_tb(error.__traceback__) if frame.f_code.co_filename == path]
    place = f" (line {lines[-1]})" if lines else ""
    return " ".join(f"{type(error).__name__}: {error}{place}".split())


def _with_hooks(plugin: Plugin, module: object) -> Plugin | None:
    # A manager for each plugin, so that a fault or a model is known to be that plugin's.
    manager = pluggy.PluginManager(hooks.PROJECT)
    manager.add_hookspecs(hooks)
    manager.register(module)
    try:
        manager.check_pending()
    except pluggy.PluginValidationError:
        unknown = [hook.name for hook in manager.get_hookcallers(module) or () if not hook.has_spec()]
        raise TypeError(
            f"unknown hook `{unknown[0]}`; the hook is called `zenbat_models`, or `zenbat_checkpoint`"
        ) from None
    if manager.hook.zenbat_checkpoint.get_hookimpls():
        plugin = replace(plugin, claims=manager.hook.zenbat_checkpoint)
    if not manager.hook.zenbat_models.get_hookimpls():
        return plugin if plugin.claims else None
    results = manager.hook.zenbat_models()
    if not results or not all(isinstance(result, Iterable) for result in results):
        raise TypeError("zenbat_models must return a list of models")
    return replace(plugin, models=tuple(_checked(model) for result in results for model in result))


def _checked(model: object) -> Model:
    """Refuses here what would otherwise fail later, in a listing of everyone's models."""
    if not isinstance(model, Model):
        raise TypeError(f"zenbat_models returned a {type(model).__name__}, not a Model")
    if not isinstance(model.options, Mapping):
        raise TypeError(f"{model.id}: options must be a mapping")
    if not all(isinstance(text, str | None) for text in (model.display_name, model.owned_by)):
        raise TypeError(f"{model.id}: display_name and owned_by must be strings")
    if not all(isinstance(file, File) for file in model.files):
        raise TypeError(f"{model.id}: `files` must come from HubRepo(...).file() or LocalFolder(...).file()")
    return model


def _import_file(path: Path) -> ModuleType:
    # A name of its own, so that a file called json.py shadows nothing.
    name = "zenbat_drop_in_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    module = sys.modules[name] = ModuleType(name)
    module.__file__ = str(path)
    # Compiled afresh: cached bytecode misses an edit that keeps the file's size within one second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
