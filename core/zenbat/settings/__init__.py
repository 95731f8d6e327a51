"""The operator's choices, from arguments, the environment and one TOML file, in that order of rank."""

import os
from collections.abc import Iterable
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import Any, Self

from zenbat.errors import InvalidSettings
from zenbat.ids import check_model_id
from zenbat.settings.values import ModelSettings, PathName, Price, expand_home
lazy from zenbat.settings.file import read_settings

__all__ = ["ModelSettings", "PathName", "Price", "Settings", "expand_home"]


@dataclass(frozen=True)
class Settings:
    model_dir: Path | None = None
    plugin_dir: Path | None = None
    disabled_plugins: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    # The origins whose pages may call the server from a browser.
    cors_origins: tuple[str, ...] = ()
    # The tables that other packages have claimed, as written. They may hold secrets.
    tables: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)
    # The file that these came from.
    path: Path | None = None

    def with_sources(self, sources: Iterable[str]) -> Self:
        """With a model for each hub repository, folder or GGUF file, whose id is the source as it is written."""
        models = dict(self.models)
        for source in sources:
            try:
                check_model_id(source, may_be_path=True)
            except ValueError as error:
                raise InvalidSettings(str(error)) from None
            table = next((name for name in models if name.casefold() == source.casefold()), source)
            chosen = models.pop(table, ModelSettings())
            models[source] = replace(chosen, source=chosen.source or source)
        return replace(self, models=models)

    @classmethod
    def load(
        cls,
        config: PathName | None = None,
        *,
        model_dir: PathName | None = None,
        plugin_dir: PathName | None = None,
        plugin_dir_may_be_new: bool = False,
    ) -> Self:
        """Each argument that is not given comes from ZENBAT_CONFIG, ZENBAT_MODEL_DIR or ZENBAT_PLUGIN_DIR."""
        path = _chosen(config, "ZENBAT_CONFIG")
        values = read_settings(path) if path else {}
        for kind, argument in (("model", model_dir), ("plugin", plugin_dir)):
            key = f"{kind}_dir"
            folder = values[key] = _chosen(argument, f"ZENBAT_{key.upper()}") or values.get(key)
            # A misspelt folder would silently give the upstream files' counts in place of the operator's.
            if folder is None or folder.is_dir():
                continue
            if folder.exists():
                raise InvalidSettings(f"the {kind} folder {folder} is a file; name the folder that holds it")
            if not (kind == "plugin" and plugin_dir_may_be_new):
                raise InvalidSettings(f"the {kind} folder {folder} does not exist")
        return cls(**values, path=path)


def _chosen(argument: PathName | None, variable: str) -> Path | None:
    value = argument or os.environ.get(variable)
    return expand_home(value).absolute() if value else None
