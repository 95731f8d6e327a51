"""Resolves ids, in any letter case, to models and their counters."""

import difflib
import logging
import pickle
from collections import defaultdict
from collections.abc import Iterable, Iterator
from dataclasses import replace
from functools import lru_cache, partial
from itertools import accumulate
from typing import Self

from zenbat.counting import Counter
from zenbat.errors import UnknownModel
from zenbat.files.store import FileStore
from zenbat.plugin.discovery import Plugin, discover_plugins
from zenbat.plugin.loading import Loader
from zenbat.plugin.model import Model
from zenbat.settings import ModelSettings, Settings

logger = logging.getLogger("zenbat")


class Registry:
    """An ordinary, thread-safe object. `Registry.discover()` holds the installed models; `Registry(models)`, yours."""

    def __init__(
        self, models: Iterable[Model] = (), settings: Settings | None = None, *, plugins: Iterable[Plugin] = ()
    ) -> None:
        self.settings = settings or Settings()
        self.store = FileStore(self.settings.model_dir)
        self.plugins = list(plugins)
        # One line for each plugin, id or setting that could not be used. The other models are served all the same.
        self.problems = [f"plugin {plugin} failed: {plugin.error}" for plugin in self.plugins if plugin.error]
        self._loader = Loader(self.store)
        self._counters: dict[str, Counter] = {}
        self._by_name: dict[str, Counter] = {}
        # The plugin whose model is served, by the id's published spelling.
        self.served_by: dict[str, Plugin] = {}
        # The aliases that are in use, each with the published id that it stands for.
        self.aliases: dict[str, str] = {}

        claims: defaultdict[str, list[tuple[Plugin, Model]]] = defaultdict(list)
        own = Plugin("Registry(models)", "this program", models=tuple(models))
        for plugin in (*self.plugins, own):
            for model in plugin.models:
                claims[model.id.casefold()].append((plugin, model))
        for key in sorted(claims):
            if winner := self._settle(claims[key]):
                self._add(winner[1], discovered=winner[0] is not own)
                self.served_by[winner[1].id] = winner[0]
        self._check_settings(set(claims))
        self._add_aliases()
        for problem in self.problems:
            logger.warning("%s", problem)

    @classmethod
    def discover(cls, settings: Settings | None = None) -> Self:
        """The built-in models, installed packs and the plugin folder. Settings default to the environment's."""
        settings = settings or Settings.load()
        return cls(settings=settings, plugins=discover_plugins(settings))

    def counter(self, model_id: str) -> Counter:
        counter = self._by_name.get(model_id.casefold())
        if counter is None:
            raise UnknownModel(model_id, self._suggest(model_id))
        return counter

    def resolve(self, model_id: str) -> Model:
        return self.counter(model_id).model

    def __iter__(self) -> Iterator[Model]:
        return (counter.model for counter in self._counters.values())

    def __len__(self) -> int:
        return len(self._counters)

    def __contains__(self, model_id: str) -> bool:
        return model_id.casefold() in self._by_name

    def _settle(self, claims: list[tuple[Plugin, Model]]) -> tuple[Plugin, Model] | None:
        """A model that says it replaces another wins, then a built-in. Among equals nobody wins."""
        replacing = [claim for claim in claims if claim[1].replaces]
        best = replacing or [claim for claim in claims if claim[0].built_in] or claims
        winner = best[0] if len(best) == 1 else None
        if len(claims) > (2 if replacing and winner else 1):
            names = " and ".join(str(plugin) for plugin, _ in claims)
            ids = " or ".join(dict.fromkeys(model.id for _, model in claims))
            outcome = f"{winner[0].name}'s is served" if winner else "none of them is served"
            hint = "" if replacing else ", pass replaces=True"
            self.problems.append(f"duplicate id {ids}, declared by {names}: {outcome}; rename one{hint} or disable one")
        elif replacing and len(claims) == 1 and not any(plugin.disabled or plugin.error for plugin in self.plugins):
            # Probably a misspelt id, which leaves the other model in use.
            plugin, model = claims[0]
            if plugin in self.plugins:
                self.problems.append(f"plugin {plugin} says that {model.id} replaces a model, but no other has that id")
        return winner

    def _add(self, declared: Model, *, discovered: bool) -> None:
        key = declared.id.casefold()
        chosen = next((own for name, own in self.settings.models.items() if name.casefold() == key), ModelSettings())
        model = replace(
            declared,
            options={**declared.options, **chosen.options},
            context_length=chosen.context_length or declared.context_length,
            display_name=chosen.display_name or declared.display_name,
            rules=None if chosen.rules == "engine" else declared.rules,
        )
        # Other packages' tables may hold secrets, which workers must not be sent.
        portable = replace(self.settings, tables={}, aliases={}, models={declared.id: replace(chosen, tables={})})
        recipe = partial(_reduce_counter, portable, declared.id if discovered else declared)
        self._counters[key] = self._by_name[key] = Counter(model, self._loader, chosen.price, recipe)

    def _check_settings(self, declared: set[str]) -> None:
        for name in self.settings.disabled_plugins:
            # A disabled pack is not imported, so the plugins inside it are not known.
            packs = accumulate(name.split("."), "{}.{}".format)
            if self.plugins and not any(p.disabled and p.is_called(pack) for pack in packs for p in self.plugins):
                self.problems.append(f"disabled_plugins: there is no plugin named {name}")
        for model_id, chosen in self.settings.models.items():
            if model_id.casefold() in declared:
                continue
            if chosen.tables:
                # Another package has a use for this model, though no plugin can count it.
                self._add(Model(model_id, tokenizer=None), discovered=False)
            else:
                self.problems.append(f"settings for an {UnknownModel(model_id, self._suggest(model_id))}")

    def _add_aliases(self) -> None:
        for alias, target in self.settings.aliases.items():
            if alias in self:
                self.problems.append(f"alias {alias} is not used: it already names {self.resolve(alias).id}")
            elif target.casefold() not in self._counters:
                self.problems.append(f"alias {alias} is not used: {UnknownModel(target, self._suggest(target))}")
            else:
                self._by_name[alias.casefold()] = self._counters[target.casefold()]
                self.aliases[alias] = self.resolve(alias).id

    def _suggest(self, model_id: str) -> list[str]:
        wanted = model_id[:200].rpartition("/")[2].casefold().strip()
        keys = [key for key in self._counters if wanted and wanted in key]
        return [
            self._counters[key].model.id for key in keys[:3] or difflib.get_close_matches(wanted, self._counters, 2)
        ]


def _reduce_counter(settings: Settings, model: str | Model) -> tuple[object, ...]:
    return _restore_counter, (pickle.dumps((settings, model)),)


@lru_cache(maxsize=64)
def _restore_counter(recipe: bytes) -> Counter:
    """Cached, so that a worker that is sent a counter with every task loads its tokenizer once."""
    settings, model = pickle.loads(recipe)
    if isinstance(model, str):
        return Registry.discover(settings).counter(model)
    return Registry([model], settings).counter(model.id)
