"""Finds what is amiss among plugins, and decides whose model is served where several declare one id."""

from collections import defaultdict
from collections.abc import Iterator, Sequence
from itertools import accumulate

from zenbat.plugin.discovery import Plugin
from zenbat.plugin.model import Model


def plugin_problems(plugins: Sequence[Plugin], disabled: Sequence[str]) -> Iterator[str]:
    yield from (f"plugin {plugin} failed: {plugin.error}" for plugin in plugins if plugin.error)
    for name in disabled if plugins else ():
        # A disabled pack is not imported, so the plugins inside it are not known.
        packs = accumulate(name.split("."), "{}.{}".format)
        if not any(plugin.disabled and plugin.is_called(pack) for pack in packs for plugin in plugins):
            yield f"disabled_plugins: there is no plugin named {name}"


def settle_ids(plugins: Sequence[Plugin], problems: list[str]) -> Iterator[tuple[Plugin, Model]]:
    """A model that says it replaces another wins, then a built-in. Among equals nobody wins."""
    by_id: defaultdict[str, list[tuple[Plugin, Model]]] = defaultdict(list)
    for plugin in plugins:
        for model in plugin.models:
            by_id[model.id.casefold()].append((plugin, model))
    all_loaded = not any(plugin.disabled or plugin.error for plugin in plugins)
    for _, rivals in sorted(by_id.items()):
        replacing = [rival for rival in rivals if rival[1].replaces]
        best = replacing or [rival for rival in rivals if rival[0].built_in] or rivals
        winner = best[0] if len(best) == 1 else None
        plugin, model = rivals[0]
        if len(rivals) > (2 if replacing and winner else 1):
            names = " and ".join(str(plugin) for plugin, _ in rivals)
            ids = " or ".join(dict.fromkeys(model.id for _, model in rivals))
            outcome = f"{winner[0].name}'s is served" if winner else "none of them is served"
            hint = "" if replacing else ", pass replaces=True"
            problems.append(f"duplicate id {ids}, declared by {names}: {outcome}; rename one{hint} or disable one")
        elif replacing and len(rivals) == 1 and all_loaded and plugin.provider:
            # Probably a misspelt id, which leaves the other model in use.
            problems.append(f"plugin {plugin} says that {model.id} replaces a model, but no other has that id")
        if winner:
            yield winner
