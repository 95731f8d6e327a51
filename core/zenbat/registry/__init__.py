"""Resolves names to models and their counters."""

import logging
import os
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from pathlib import Path
from typing import Self
lazy import pickle

from zenbat.counting import Counter
from zenbat.errors import ModelUnavailable, UnknownModel
from zenbat.files.sources import HubRepo
from zenbat.files.store import FileStore
from zenbat.plugin.checkpoint import Checkpoint
from zenbat.plugin.discovery import Plugin, discover_plugins
from zenbat.plugin.loading import Loader, Unavailable
from zenbat.plugin.model import Model
from zenbat.registry.clashes import plugin_problems, settle_ids
from zenbat.registry.names import Names, spellings
from zenbat.registry.overrides import overridden
from zenbat.settings import ModelSettings, Settings
lazy from zenbat.checkpoints.locate import find_on_disk, is_on_this_machine, locate, remember, repository
lazy from zenbat.checkpoints.opening import build_model

logger = logging.getLogger("zenbat")

_OTHER_NAMES = "give a registered id, a hub repository as OWNER/NAME, a folder or a .gguf file"

type ModelName = str | os.PathLike[str]
# A name, and the working folder that it was given in.
type _Opened = tuple[str, str | None]
# How a worker gets the model again: as it is declared, by its id from the plugins, or from its checkpoint.
type _Recipe = Model | str | tuple[str, Checkpoint | Path]


class Registry:
    """An ordinary, thread-safe object. `Registry.discover()` holds the installed models; `Registry(models)`, yours."""

    def __init__(
        self,
        models: Iterable[Model] = (),
        settings: Settings | None = None,
        *,
        plugins: Iterable[Plugin] = (),
        on_demand: bool = False,
    ) -> None:
        self.settings = settings or Settings()
        self.store = FileStore(self.settings.model_dir)
        self.plugins = list(plugins)
        # One line for each plugin, id or setting that could not be used. The other models are served all the same.
        self.problems = list(plugin_problems(self.plugins, self.settings.disabled_plugins))
        # The plugin whose model is served, by the id's published spelling.
        self.served_by: dict[str, Plugin] = {}
        # The aliases that are in use, each with the published id that it stands for.
        self.aliases: dict[str, str] = {}
        # Why a model with a `source` could not be built, by its id.
        self.unavailable: dict[str, str] = {}
        # What each model that no plugin declares was built from, by its id.
        self.checkpoints: dict[str, Checkpoint | Path] = {}
        self._on_demand = on_demand
        self._loader = Loader(self.store)
        self._chosen = {name.casefold(): chosen for name, chosen in self.settings.models.items()}
        self._names = Names()
        self._opened: dict[_Opened, Counter] = {}
        self._opening: dict[_Opened, threading.Lock] = {}

        own = Plugin("Registry(models)", "this program", models=tuple(models))
        for plugin, model in settle_ids([*self.plugins, own], self.problems):
            self._names.ids[model.id.casefold()] = self._new_counter(model, model if plugin is own else model.id)
            self.served_by[model.id] = plugin
        declared = {model.id.casefold() for plugin in (*self.plugins, own) for model in plugin.models}
        self._add_upstream_names(declared)
        self._add_tables(declared)
        for alias, target in self.settings.aliases.items():
            try:
                self.aliases[alias] = self._names.add_alias(alias, target).model.id
            except (ValueError, UnknownModel) as error:
                self.problems.append(f"alias {alias} is not used: {error}")
        for problem in self.problems:
            logger.warning("%s", problem)

    @classmethod
    def discover(cls, settings: Settings | None = None, *, on_demand: bool = True) -> Self:
        """The built-in models, installed packs and the plugin folder. Settings default to the environment's.

        `on_demand` lets a name also be a hub repository, a folder or a GGUF file. Turn it off where names come from
        others, as in a server.
        """
        settings = settings or Settings.load()
        return cls(settings=settings, plugins=discover_plugins(settings), on_demand=on_demand)

    def counter(self, model_id: ModelName) -> Counter:
        name = model_id if isinstance(model_id, str) else str(Path(model_id).absolute())
        return self._names.ids.get(name.casefold()) or self._find(name)

    def resolve(self, model_id: ModelName) -> Model:
        return self.counter(model_id).model

    def store_for(self, model: Model) -> FileStore:
        """A checkpoint is taken whole: no file of the model folder's is mixed into it."""
        return FileStore() if model.origin else self.store

    def __iter__(self) -> Iterator[Model]:
        return (counter.model for counter in self._names.ids.values())

    def __len__(self) -> int:
        return len(self._names.ids)

    def __contains__(self, model_id: str) -> bool:
        """Whether the name leads to a model without anything being built."""
        return self._names.find(model_id) is not None

    def _find(self, name: str) -> Counter:
        if self._on_demand:
            # A relative path is another model once the program has changed its working folder.
            key = name, _working_folder()
            try:
                if counter := self._opened.get(key) or self._find_or_open(key):
                    return counter
            except ModelUnavailable as error:
                raise ModelUnavailable(f"{name} is unavailable: {error}") from error
            except UnknownModel as error:
                raise UnknownModel(error.model, self._names.similar(name), error.advice) from error
        elif known := self._names.find(name):
            return known
        similar = self._names.similar(name)
        raise UnknownModel(name, similar, _OTHER_NAMES if self._on_demand and not similar else "")

    def _find_or_open(self, key: _Opened) -> Counter | None:
        name = key[0]
        with self._opening.setdefault(key, threading.Lock()):
            counter = self._opened.get(key)
            if not counter and (counter := self._names.find(name)) and self._is_openais_own(name):
                counter = None
            counter = counter or self._open(name)
            return counter and self._opened.setdefault(key, counter)

    def _is_openais_own(self, name: str) -> bool:
        """Whether `openai/` is the owner of a repository here, though what follows it leads to a registered model."""
        if not (whole := self._names.unregistered_repository(name)):
            return False
        if self._names.is_spelled_out(name):
            return find_on_disk(whole, self.settings.model_dir) is not None
        # A wildcard such as gpt-* must not swallow openai/gpt-oss-20b, so this is worth asking the hub.
        try:
            return locate([whole], self.settings.model_dir) is not None
        except UnknownModel:
            return False

    def _open(self, name: str, model_id: str | None = None) -> Counter | None:
        if not (located := locate(spellings(name), self.settings.model_dir)):
            return None
        origin, found = located
        model_id = model_id or origin
        notes: list[str] = []
        model = replace(build_model(model_id, found, self.plugins, notes), origin=origin)
        remember(origin, found)
        for note in notes:
            logger.warning("%s: %s", model_id, note)
        self.checkpoints[model_id] = found
        return self._new_counter(model, (model_id, found))

    def _new_counter(self, model: Model, recipe: _Recipe) -> Counter:
        chosen, store = self._chosen.get(model.id.casefold(), ModelSettings()), self.store_for(model)
        reduce = partial(_reduce_counter, self.settings, model.id, chosen, recipe)
        return Counter(overridden(model, chosen, store), self._loader.with_store(store), chosen.price, reduce)

    def _add_upstream_names(self, declared: set[str]) -> None:
        """A built-in model also answers, with the engine's rules, to the repository that its files are from."""
        for model in (model for plugin in self.plugins if plugin.built_in for model in plugin.models):
            if model.files and isinstance(repo := model.files[0].source, HubRepo):
                names = {repo.id.casefold(), repo.id.rpartition("/")[2].casefold()} - declared
                counter = self._new_counter(replace(model, id=repo.id, rules=None), repo.id)
                self._names.upstream |= dict.fromkeys(names, counter)

    def _add_tables(self, declared: set[str]) -> None:
        listed = self._names.ids
        for model_id, chosen in self.settings.models.items():
            key = model_id.casefold()
            if key in declared:
                if chosen.source not in (None, model_id):
                    self.problems.append(f"models.{model_id}.source is not used: a plugin declares that id")
            elif chosen.source or key in self._names.upstream:
                listed[key] = self._from_source(model_id, chosen.source or model_id)
            elif chosen.tables:
                # Another package has a use for this model, though no plugin can count it.
                listed[key] = self._new_counter(model := Model(model_id, tokenizer=None), model)
            elif not is_on_this_machine(model_id, self.settings.model_dir):
                # Only the hub could tell a slip from a repository that has not been used yet.
                advice = f"if the name is right, run: zenbat pull {model_id}" if repository(model_id) else ""
                self.problems.append(f"settings for an {UnknownModel(model_id, self._names.similar(model_id), advice)}")

    def _from_source(self, model_id: str, source: str) -> Counter:
        try:
            if upstream := self._names.upstream.get(source.casefold()):
                return self._new_counter(model := replace(upstream.model, id=model_id), model)
            if counter := self._open(source, model_id):
                return counter
            raise ModelUnavailable(f"{source} is neither a folder, a .gguf file nor a hub repository (OWNER/NAME)")
        except (ModelUnavailable, UnknownModel) as error:
            cause = self.unavailable[model_id] = str(error)
            self.problems.append(f"{model_id} is unavailable: {cause}")
            broken = Unavailable(cause)
            return self._new_counter(model := Model(model_id, broken, broken, origin=source), model)


def _working_folder() -> str | None:
    try:
        return os.getcwd()  # noqa: PTH109 - a Path would slow every count
    except FileNotFoundError:
        return None


def _reduce_counter(settings: Settings, model_id: str, chosen: ModelSettings, recipe: _Recipe) -> tuple[object, ...]:
    # Other packages' tables may hold secrets, which workers must not be sent.
    own = replace(chosen, source=None, tables={})
    settings = replace(settings, tables={}, aliases={}, models={} if own == ModelSettings() else {model_id: own})
    return _restore_counter, (pickle.dumps((settings, recipe)),)


@lru_cache(maxsize=64)
def _restore_counter(pickled: bytes) -> Counter:
    """Cached, so that a worker that is sent a counter with every task loads its tokenizer once."""
    settings, recipe = pickle.loads(pickled)
    if isinstance(recipe, str):
        return Registry.discover(settings, on_demand=False).counter(recipe)
    if isinstance(recipe, tuple):
        model_id, found = recipe
        recipe = build_model(model_id, found, discover_plugins(settings), [])
    return Registry([recipe], settings).counter(recipe.id)
