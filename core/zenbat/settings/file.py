"""Reads and checks the settings file."""

import re
import tomllib
from collections.abc import Sequence
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BaseModel, Field, ValidationError

from zenbat.errors import InvalidSettings
from zenbat.ids import check_model_id
from zenbat.settings.tables import SettingsTable, claimed_tables
from zenbat.settings.values import ModelSettings, Price, expand_home

_QUOTE_IT = "a name with a dot in it needs quotes"


def _origin(text: str) -> str:
    """As browsers send it: in lower case, and with no path or default port."""
    origin = text.lower().removesuffix("/")
    if origin != "*" and not re.fullmatch(r"[a-z][a-z0-9+.-]*://[a-z0-9_.:\[\]-]+", origin):
        raise ValueError('should be an origin, such as "https://app.example.com", or "*"')
    return origin.removesuffix(":443" if origin.startswith("https:") else ":80")


Dollars = Annotated[Decimal, Field(ge=0)]
# An empty name would mean the settings file's own folder, and run whatever code is in it.
Name = Annotated[str, Field(min_length=1)]


class _Price(BaseModel, extra="forbid"):
    input: Dollars
    cached_input: Dollars | None = None
    output: Dollars | None = None


class _Model(BaseModel, extra="allow"):
    options: dict[str, Any] = {}
    context_length: Annotated[int, Field(gt=0, strict=True)] | None = None
    display_name: str | None = None
    price: _Price | None = None
    source: Name | None = None
    rules: Literal["engine"] | None = None


class _File(BaseModel, extra="allow"):
    model_dir: Name | None = None
    plugin_dir: Name | None = None
    disabled_plugins: list[str] = []
    aliases: dict[str, str] = {}
    models: dict[str, _Model] = {}
    cors_origins: list[Annotated[str, AfterValidator(_origin)]] = []


def read_settings(path: Path) -> dict[str, Any]:
    """The arguments of `Settings`."""
    try:
        return _arguments(_File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig"))), path.parent)
    except ValidationError as error:
        first = error.errors()[0]
        cause = "unknown setting" if first["type"] == "extra_forbidden" else first["msg"].removeprefix("Value error, ")
        if first["loc"][0] == "aliases" and isinstance(first["input"], dict):
            cause = _QUOTE_IT
        raise InvalidSettings(f"{path}: {'.'.join(map(str, first['loc']))}: {cause}") from None
    except OSError as error:
        raise InvalidSettings(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InvalidSettings(f"{path}: it is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise InvalidSettings(f"{path}: {error}") from None


def _arguments(file: _File, folder: Path) -> dict[str, Any]:
    tables = file.model_extra or {}
    claims = claimed_tables() if tables or any(model.model_extra for model in file.models.values()) else []
    for name, table in tables.items():
        if all(claim.name != name for claim in claims):
            raise ValueError(f"{name}: unknown setting")
        if not isinstance(table, dict):
            raise ValueError(f"{name}: should be a table")

    models: dict[str, ModelSettings] = {}
    for model_id, model in file.models.items():
        check_model_id(model_id, may_be_path=model.source is not None)
        if model_id.casefold() in map(str.casefold, models):
            raise ValueError(f"models.{model_id}: this id has two tables")
        own = {key: getattr(model, key) for key in _Model.model_fields}
        own["price"] = Price(**dict(model.price)) if model.price else None
        # A relative path starts from the file's folder. Anything else is a repository.
        if model.source and (model.source.startswith((".", "~")) or (folder / model.source).exists()):
            own["source"] = str(folder / expand_home(model.source))
        models[model_id] = ModelSettings(**own, tables=_claimed_keys(f"models.{model_id}", model, claims, tables))
    return {
        "model_dir": folder / expand_home(file.model_dir) if file.model_dir else None,
        "plugin_dir": folder / expand_home(file.plugin_dir) if file.plugin_dir else None,
        "disabled_plugins": tuple(file.disabled_plugins),
        "aliases": file.aliases,
        "models": models,
        "cors_origins": tuple(file.cors_origins),
        "tables": tables,
    }


def _claimed_keys(
    place: str, model: _Model, claims: Sequence[SettingsTable], tables: dict[str, Any]
) -> dict[str, dict[str, Any]]:
    claimed: dict[str, dict[str, Any]] = {}
    for key, value in (model.model_extra or {}).items():
        owner = next((claim.name for claim in claims if key in claim.model_keys), None)
        if owner is None:
            raise ValueError(f"{place}.{key}: unknown setting" + (f"; {_QUOTE_IT}" if isinstance(value, dict) else ""))
        if owner not in tables:
            raise ValueError(f"{place}.{key}: this setting needs [{owner}]")
        claimed.setdefault(owner, {})[key] = value
    return claimed
