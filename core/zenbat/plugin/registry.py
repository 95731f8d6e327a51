"""Resolves names, in any letter case, to models and their counters."""

import logging
import threading
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fnmatch import fnmatchcase
from functools import lru_cache, partial
from itertools import accumulate
from pathlib import Path
from typing import Self
lazy import difflib
lazy import pickle

from zenbat.checkpoints.checkpoint import Checkpoint
from zenbat.counting import Counter
from zenbat.errors import ModelUnavailable, UnknownModel
from zenbat.files.hub import NotOnTheHub
from zenbat.files.sources import HubRepo
from zenbat.files.store import FileStore
from zenbat.ids import LONGEST_ID
from zenbat.plugin.clashes import settle_ids
from zenbat.plugin.discovery import Plugin, discover_plugins
from zenbat.plugin.loading import Loader, Unavailable
from zenbat.plugin.model import Model
from zenbat.plugin.names import as_glob, readings
from zenbat.settings import ModelSettings, Settings
lazy from zenbat.checkpoints.locate import find_on_disk, find_on_hub, remember, repository
lazy from zenbat.checkpoints.opening import build_model
lazy from zenbat.checkpoints.template import operators_template

logger = logging.getLogger("zenbat")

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
        self.problems = [f"plugin {plugin} failed: {plugin.error}" for plugin in self.plugins if plugin.error]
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
        self._listed: dict[str, Counter] = {}
        self._aliased: dict[str, Counter] = {}
        self._wildcards: list[tuple[str, Counter]] = []
        self._upstream: dict[str, Counter] = {}
        self._opened: dict[str, Counter] = {}
        self._opening: dict[str, threading.Lock] = {}

        own = Plugin("Registry(models)", "this program", models=tuple(models))
        for plugin, model in settle_ids([*self.plugins, own], self.problems):
            self._listed[model.id.casefold()] = self._new_counter(model, model if plugin is own else model.id)
            self.served_by[model.id] = plugin
        declared = {model.id.casefold() for plugin in (*self.plugins, own) for model in plugin.models}
        self._add_upstream_names(declared)
        self._check_disabled_plugins()
        self._add_tables(declared)
        self._add_aliases()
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

    def counter(self, model_id: str) -> Counter:
        counter = self._listed.get(model_id.casefold()) or self._opened.get(model_id) or self._find(model_id)
        if counter is None:
            raise UnknownModel(model_id, self._suggest(model_id))
        return counter

    def resolve(self, model_id: str) -> Model:
        return self.counter(model_id).model

    def store_for(self, model: Model) -> FileStore:
        """A checkpoint is taken whole: no file of the model folder's is mixed into it."""
        return FileStore() if model.origin else self.store

    def __iter__(self) -> Iterator[Model]:
        return (counter.model for counter in self._listed.values())

    def __len__(self) -> int:
        return len(self._listed)

    def __contains__(self, model_id: str) -> bool:
        """Whether the name leads to a model without anything being built."""
        return model_id.casefold() in self._listed or self._known(model_id) is not None

    def _known(self, name: str) -> Counter | None:
        keys = [reading.casefold() for reading in readings(name)] if len(name) <= LONGEST_ID else []
        for key in keys:
            if counter := self._listed.get(key) or self._aliased.get(key):
                return counter
        for pattern, counter in self._wildcards:
            if any(fnmatchcase(key, pattern) for key in keys):
                return counter
        return next((self._upstream[key] for key in keys if key in self._upstream), None)

    def _find(self, name: str) -> Counter | None:
        known = self._known(name)
        if not self._on_demand or len(name) > LONGEST_ID or not name.isprintable():
            return known
        # openai/NAME may be a repository of its own, though NAME is registered.
        may_be_whole = name.lower().startswith("openai/") and name.casefold() not in self._aliased
        if known and not (may_be_whole and find_on_disk(name, self.settings.model_dir)):
            return known
        with self._opening.setdefault(name, threading.Lock()):
            try:
                if name not in self._opened and (found := self._locate(name)):
                    self._opened[name] = self._opened.get(found[0]) or self._build(*found, found[0])
            except ModelUnavailable as error:
                raise ModelUnavailable(f"{name} is unavailable: {error}") from error
        return self._opened.get(name)

    def _locate(self, name: str) -> tuple[str, Checkpoint | Path] | None:
        """The name without what clients add to it, and what it stands for."""
        for reading in readings(name):
            if found := find_on_disk(reading, self.settings.model_dir):
                return reading, found
        for reading in readings(name):
            if repo := repository(reading):
                try:
                    return reading, find_on_hub(*repo)
                except NotOnTheHub as error:
                    raise NotOnTheHub(error.model, self._suggest(name)) from error
        return None

    def _build(self, model_id: str, found: Checkpoint | Path, source: str) -> Counter:
        notes: list[str] = []
        model = replace(build_model(model_id, found, self.plugins, notes), origin=source)
        remember(source, found)
        for note in notes:
            logger.warning("%s: %s", model_id, note)
        self.checkpoints[model_id] = found
        return self._new_counter(model, (model_id, found))

    def _new_counter(self, declared: Model, recipe: _Recipe, *, engine_rules: bool = False) -> Counter:
        chosen = self._chosen.get(declared.id.casefold(), ModelSettings())
        store = self.store_for(declared)
        model = replace(
            declared,
            options={**declared.options, **chosen.options},
            context_length=chosen.context_length or declared.context_length,
            display_name=chosen.display_name or declared.display_name,
            template=operators_template(declared.template, declared.id, store)
            if store.model_dir
            else declared.template,
        )
        if model.rules and (engine_rules or chosen.rules == "engine"):
            # Where a host has rules of its own, the image rule is one of them.
            model = replace(model, rules=None, images=None)
        # Other packages' tables may hold secrets, which workers must not be sent.
        models = (
            {declared.id: replace(chosen, source=None, tables={})} if declared.id.casefold() in self._chosen else {}
        )
        reduce = partial(_reduce_counter, replace(self.settings, tables={}, aliases={}, models=models), recipe)
        return Counter(model, self._loader.with_store(store), chosen.price, reduce)

    def _add_upstream_names(self, declared: set[str]) -> None:
        """A built-in model also answers, with the engine's rules, to the repository that its files are from."""
        for model in (model for plugin in self.plugins if plugin.built_in for model in plugin.models):
            if model.files and isinstance(repo := model.files[0].source, HubRepo):
                last_part = repo.id.rpartition("/")[2].casefold()
                counter = self._new_counter(replace(model, id=repo.id), repo.id, engine_rules=True)
                self._upstream |= dict.fromkeys({repo.id.casefold(), last_part} - declared, counter)

    def _check_disabled_plugins(self) -> None:
        for name in self.settings.disabled_plugins:
            # A disabled pack is not imported, so the plugins inside it are not known.
            packs = accumulate(name.split("."), "{}.{}".format)
            if self.plugins and not any(p.disabled and p.is_called(pack) for pack in packs for p in self.plugins):
                self.problems.append(f"disabled_plugins: there is no plugin named {name}")

    def _add_tables(self, declared: set[str]) -> None:
        for model_id, chosen in self.settings.models.items():
            key = model_id.casefold()
            if key in declared:
                if chosen.source not in (None, model_id):
                    self.problems.append(f"models.{model_id}.source is not used: a plugin declares that id")
            elif chosen.source:
                self._listed[key] = self._from_source(model_id, chosen.source)
            elif (upstream := self._upstream.get(key)) and upstream.model.id.casefold() == key:
                self._listed[key] = upstream
            elif chosen.tables:
                # Another package has a use for this model, though no plugin can count it.
                self._listed[key] = self._new_counter(model := Model(model_id, tokenizer=None), model)
            elif not repository(model_id) and not Path(model_id).exists():
                self.problems.append(f"settings for an {UnknownModel(model_id, self._suggest(model_id))}")

    def _from_source(self, model_id: str, source: str) -> Counter:
        try:
            if upstream := self._upstream.get(source.casefold()):
                model = replace(upstream.model, id=model_id)
                return self._new_counter(model, model)
            if found := self._locate(source):
                return self._build(model_id, found[1], found[0])
            raise ModelUnavailable(f"{source} is neither a folder, a .gguf file nor a hub repository (OWNER/NAME)")
        except (ModelUnavailable, UnknownModel) as error:
            cause = self.unavailable[model_id] = str(error)
            self.problems.append(f"{model_id} is unavailable: {cause}")
            broken = Unavailable(cause)
            return self._new_counter(model := Model(model_id, broken, broken, origin=source), model)

    def _add_aliases(self) -> None:
        for alias, target in self.settings.aliases.items():
            key = alias.casefold()
            counter = self._listed.get(target.casefold()) or self._upstream.get(target.casefold())
            if taken := self._listed.get(key) or self._aliased.get(key):
                self.problems.append(f"alias {alias} is not used: it already names {taken.model.id}")
            elif counter is None:
                self.problems.append(f"alias {alias} is not used: {UnknownModel(target, self._suggest(target))}")
            else:
                self._aliased[key], self.aliases[alias] = counter, counter.model.id
        # The alias that spells out the most wins.
        starred = sorted((key for key in self._aliased if "*" in key), key=lambda key: key.count("*") - len(key))
        self._wildcards = [(as_glob(key), self._aliased[key]) for key in starred]

    def _suggest(self, model_id: str) -> list[str]:
        wanted = model_id[:200].rpartition("/")[2].casefold().strip()
        keys = [key for key in self._listed if wanted and wanted in key]
        return [self._listed[key].model.id for key in keys[:3] or difflib.get_close_matches(wanted, self._listed, 2)]


def _reduce_counter(settings: Settings, recipe: _Recipe) -> tuple[object, ...]:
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
