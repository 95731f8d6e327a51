"""Parts of the settings file that belong to other packages, which claim them through a hook."""

from collections.abc import Collection, Iterable
from dataclasses import dataclass

import pluggy

ENTRY_POINTS = "zenbat_settings"

hookspec = pluggy.HookspecMarker("zenbat")


@dataclass(frozen=True)
class SettingsTable:
    """A top-level table, and the keys that `[models."ID"]` may have beside it. Its owner checks the values."""

    name: str
    model_keys: Collection[str] = ()


class _Hooks:
    @hookspec
    def zenbat_settings_tables(self) -> Iterable[SettingsTable]:
        """Claim parts of the settings file. Every command that reads such a file imports this, so keep it light."""
        raise NotImplementedError


def claimed_tables() -> list[SettingsTable]:
    manager = pluggy.PluginManager(hookspec.project_name)
    manager.add_hookspecs(_Hooks)
    manager.load_setuptools_entrypoints(ENTRY_POINTS)
    return [table for tables in manager.hook.zenbat_settings_tables() for table in tables]
