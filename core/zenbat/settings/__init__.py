"""The operator's choices, from arguments, the environment and one TOML file, in that order of rank."""

import os
from dataclasses import dataclass, field, replace
from decimal import Decimal
from pathlib import Path
from typing import Any

from zenbat.errors import InvalidSettings

PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Price:
    """Dollars per 1,000,000 tokens."""

    input: Decimal
    cached_input: Decimal | None = None
    output: Decimal | None = None


@dataclass(frozen=True)
class ModelSettings:
    options: dict[str, Any] = field(default_factory=dict)
    context_length: int | None = None
    display_name: str | None = None
    price: Price | None = None
    # The table's other keys. They are allowed only beside [meter], which checks them.
    meter: dict[str, Any] = field(default_factory=dict)


@dataclass(frozen=True)
class Settings:
    model_dir: Path | None = None
    plugin_dir: Path | None = None
    disabled_plugins: tuple[str, ...] = ()
    aliases: dict[str, str] = field(default_factory=dict)
    models: dict[str, ModelSettings] = field(default_factory=dict)
    # The [meter] table as written, if there is one.
    meter: dict[str, Any] | None = None
    # The file that these came from.
    path: Path | None = None

    @classmethod
    def load(
        cls,
        config: PathName | None = None,
        *,
        model_dir: PathName | None = None,
        plugin_dir: PathName | None = None,
        plugin_dir_may_be_new: bool = False,
    ) -> Settings:
        """Each argument that is not given comes from ZENBAT_CONFIG, ZENBAT_MODEL_DIR or ZENBAT_PLUGIN_DIR."""
        settings = cls()
        if path := _chosen(config, "ZENBAT_CONFIG"):
            from zenbat.settings.file import read_settings

            settings = read_settings(path)
        settings = replace(
            settings,
            model_dir=_chosen(model_dir, "ZENBAT_MODEL_DIR") or settings.model_dir,
            plugin_dir=_chosen(plugin_dir, "ZENBAT_PLUGIN_DIR") or settings.plugin_dir,
        )
        # A misspelt folder would silently give the upstream files' counts in place of the operator's.
        for kind, folder in (("model", settings.model_dir), ("plugin", settings.plugin_dir)):
            if folder is None or folder.is_dir():
                continue
            if folder.exists():
                raise InvalidSettings(f"the {kind} folder {folder} is a file; name the folder that holds it")
            if not (kind == "plugin" and plugin_dir_may_be_new):
                raise InvalidSettings(f"the {kind} folder {folder} does not exist")
        return settings


def _chosen(argument: PathName | None, variable: str) -> Path | None:
    value = argument or os.environ.get(variable)
    return expand_home(value).absolute() if value else None


def expand_home(path: PathName) -> Path:
    # Path.expanduser raises for a name, such as ~old, that is no user's.
    return Path(os.path.expanduser(path))  # noqa: PTH111
