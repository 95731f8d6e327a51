"""Reads and checks the settings file."""

import tomllib
from decimal import Decimal
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, Field, ValidationError

from zenbat.errors import InvalidSettings
from zenbat.settings import ModelSettings, Price, Settings

Dollars = Annotated[Decimal, Field(ge=0)]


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
    model_dir: Path | None = None
    plugin_dir: Path | None = None
    disabled_plugins: tuple[str, ...] = ()
    aliases: dict[str, str] = {}
    models: dict[str, _Model] = {}
    meter: dict[str, Any] | None = None


def read_settings(path: Path) -> Settings:
    try:
        file = _File.model_validate(tomllib.loads(path.read_text(encoding="utf-8-sig")))
    except ValidationError as error:
        first = error.errors()[0]
        raise InvalidSettings(f"{path}: {'.'.join(map(str, first['loc']))}: {first['msg']}") from None
    except OSError as error:
        raise InvalidSettings(f"{path}: {error.strerror}") from None
    except ValueError as error:
        raise InvalidSettings(f"{path}: {error}") from None

    models: dict[str, ModelSettings] = {}
    for model_id, model in file.models.items():
        others = model.model_extra or {}
        if others and file.meter is None:
            raise InvalidSettings(f"{path}: models.{model_id}.{next(iter(others))}: unknown, or it needs [meter]")
        if model_id.casefold() in map(str.casefold, models):
            raise InvalidSettings(f"{path}: models.{model_id}: this id has two tables")
        price = Price(**dict(model.price)) if model.price else None
        models[model_id] = ModelSettings(model.options, model.context_length, model.display_name, price, others)
    return Settings(
        model_dir=file.model_dir and path.parent / file.model_dir.expanduser(),
        plugin_dir=file.plugin_dir and path.parent / file.plugin_dir.expanduser(),
        disabled_plugins=file.disabled_plugins,
        aliases=file.aliases,
        models=models,
        meter=file.meter,
        path=path,
    )
