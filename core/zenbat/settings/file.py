"""Reads and checks the settings file."""

import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from zenbat.errors import InvalidSettings
from zenbat.settings import ModelSettings, Price, Settings, expand_home

Dollars = Annotated[Decimal, Field(ge=0)]
# An empty name would mean the settings file's own folder, and run whatever code is in it.
Folder = Annotated[str, Field(min_length=1)]

_QUOTE_IT = "a name with a dot in it needs quotes"


class _Price(BaseModel, extra="forbid"):
    input: Dollars
    cached_input: Dollars | None = None
    output: Dollars | None = None


class _Model(BaseModel, extra="allow"):
    options: dict[str, Any] = {}
    context_length: Annotated[int, Field(gt=0, strict=True)] | None = None
    display_name: str | None = None
    price: _Price | None = None


class _File(BaseModel, extra="forbid"):
    model_dir: Folder | None = None
    plugin_dir: Folder | None = None
    disabled_plugins: list[str] = []
    aliases: dict[str, str] = {}
    models: dict[str, _Model] = {}
    meter: dict[str, Any] | None = None


def read_settings(path: Path) -> Settings:
    try:
        file = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        cause = "unknown setting" if first["type"] == "extra_forbidden" else first["msg"]
        if first["loc"][0] == "aliases" and isinstance(first["input"], dict):
            cause = _QUOTE_IT
        raise InvalidSettings(f"{path}: {'.'.join(map(str, first['loc']))}: {cause}") from None
    except OSError as error:
        raise InvalidSettings(f"{path}: {error.strerror}") from None
    except UnicodeError:
        raise InvalidSettings(f"{path}: it is not UTF-8; save it as UTF-8") from None
    except ValueError as error:
        raise InvalidSettings(f"{path}: {error}") from None

    models: dict[str, ModelSettings] = {}
    for model_id, model in file.models.items():
        others = model.model_extra or {}
        if others and file.meter is None:
            key, value = next(iter(others.items()))
            hint = f"; {_QUOTE_IT}" if isinstance(value, dict) else ""
            raise InvalidSettings(f"{path}: models.{model_id}.{key}: unknown setting, or it needs [meter]{hint}")
        if not model_id or model_id != model_id.strip() or ".." in model_id.split("/"):
            raise InvalidSettings(f"{path}: models: {model_id!r} cannot be a model's id")
        if model_id.casefold() in map(str.casefold, models):
            raise InvalidSettings(f"{path}: models.{model_id}: this id has two tables")
        price = Price(**dict(model.price)) if model.price else None
        models[model_id] = ModelSettings(model.options, model.context_length, model.display_name, price, others)
    return Settings(
        model_dir=path.parent / expand_home(file.model_dir) if file.model_dir else None,
        plugin_dir=path.parent / expand_home(file.plugin_dir) if file.plugin_dir else None,
        disabled_plugins=tuple(file.disabled_plugins),
        aliases=file.aliases,
        models=models,
        meter=file.meter,
        path=path,
    )
