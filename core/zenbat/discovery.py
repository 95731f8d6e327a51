"""Finds plugins, in entry points and the plugin folder, and asks each for its models."""

import hashlib
import importlib
import pkgutil
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, replace
from functools import partial
from importlib.metadata import entry_points
from importlib.util import module_from_spec, spec_from_file_location
from pathlib import Path
from types import ModuleType

import pluggy

from zenbat import hookspecs
from zenbat.model import Model
from zenbat.settings import Settings


@dataclass(frozen=True)
class Plugin:
    name: str
    # The distribution and its version, or the file.
    origin: str
    built_in: bool = False
    models: tuple[Model, ...] = ()
    disabled: bool = False
    error: str | None = None

    def __str__(self) -> str:
        return f"{self.name} ({self.origin})"


def discover_plugins(settings: Settings) -> list[Plugin]:
    """Every plugin, the broken and the disabled too. A disabled plugin is not imported."""
    disabled = {name.casefold() for name in settings.disabled_plugins}
    return [plugin for candidate in _candidates(settings) for plugin in _load(*candidate, disabled)]


def _candidates(settings: Settings) -> Iterator[tuple[Plugin, Callable[[], object]]]:
    # Not pluggy's loader: there one broken pack ends the search, and two with one name displace each other.
    for entry in sorted(entry_points(group=hookspecs.PROJECT), key=lambda entry: (entry.name, entry.value)):
        name, version = (entry.dist.name, entry.dist.version) if entry.dist else (entry.module, "")
        yield Plugin(entry.name, f"{name} {version}", built_in=name == hookspecs.PROJECT), entry.load
    for path in sorted(settings.plugin_dir.iterdir()) if settings.plugin_dir else ():
        if path.suffix.lower() == ".py" and not path.name.startswith(("_", ".")):
            yield Plugin(path.stem, str(path)), partial(_import_file, path)


def _load(plugin: Plugin, import_plugin: Callable[[], object], disabled: set[str]) -> list[Plugin]:
    if plugin.name.casefold() in disabled:
        return [replace(plugin, disabled=True)]
    try:
        module = import_plugin()
        models = _declared_models(module)
        if models is not None:
            return [replace(plugin, models=models)]
        # A package with no hook of its own is a pack: each of its public modules is a plugin.
        names = [found.name for found in pkgutil.iter_modules(getattr(module, "__path__", [])) if found.name[0] != "_"]
        if not names or not isinstance(module, ModuleType):
            raise TypeError("no function `zenbat_models` is marked with @hookimpl")
    except (Exception, SystemExit) as error:
        return [replace(plugin, error=" ".join(f"{type(error).__name__}: {error}".split()))]
    return [
        loaded
        for name in names
        for loaded in _load(
            replace(plugin, name=f"{plugin.name}.{name}"),
            partial(importlib.import_module, f"{module.__name__}.{name}"),
            disabled,
        )
    ]


def _declared_models(module: object) -> tuple[Model, ...] | None:
    # A manager for each plugin, so that a fault or a model is known to be that plugin's.
    manager = pluggy.PluginManager(hookspecs.PROJECT)
    manager.add_hookspecs(hookspecs)
    manager.register(module)
    manager.check_pending()
    if not manager.hook.zenbat_models.get_hookimpls():
        return None
    results = manager.hook.zenbat_models()
    if not results or any(isinstance(result, Model) for result in results):
        raise TypeError("zenbat_models must return a list of models")
    models = tuple(model for result in results for model in result)
    for model in models:
        if not isinstance(model, Model):
            raise TypeError(f"zenbat_models returned a {type(model).__name__}, not a Model")
    return models


def _import_file(path: Path) -> ModuleType:
    # A name of its own, so that a file called json.py shadows nothing.
    name = "zenbat_drop_in_" + hashlib.sha256(bytes(path)).hexdigest()[:12]
    spec = spec_from_file_location(name, path.with_suffix(".py"))
    assert spec is not None
    module = sys.modules[name] = module_from_spec(spec)
    module.__file__ = str(path)
    # Compiled afresh: cached bytecode misses an edit that keeps the file's size within one second.
    exec(compile(path.read_bytes(), path, "exec"), module.__dict__)
    return module
