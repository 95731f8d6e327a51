"""Checks the meter's part of the settings file."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal, TypeVar
from urllib.parse import urlsplit

from pydantic import AfterValidator, BaseModel, ConfigDict, Field, ValidationError
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from zenbat import InvalidSettings, Settings
from zenbat.settings import ModelSettings, Price
from zenbat_meter.pricing import MILLION

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
ADMIN_KEY_VARIABLE = "ZENBAT_ADMIN_KEY"


def _check_key(key: str) -> str:
    if not re.fullmatch(r"[!-~]+", key):
        raise ValueError("a key should be printable ASCII, with no spaces")
    return key


def _check_upstream(url: str) -> str:
    parts = urlsplit(url)
    if parts.scheme not in ("http", "https") or not parts.hostname or parts.port == 0 or re.search(r"[\s?#]", url):
        raise ValueError("should be a server's address, such as http://127.0.0.1:8001")
    if "@" in parts.netloc:
        raise ValueError("should hold no credentials; set upstream_key")
    # The SDKs' base URLs end in /v1, and so do the ones that operators paste.
    return f"{parts.scheme}://{parts.netloc.lower()}{parts.path.rstrip('/').removesuffix('/v1')}"


Key = Annotated[str, AfterValidator(_check_key)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Amount = Annotated[int, Field(ge=0, le=10**15)]
Limit = Annotated[int, Field(ge=1, le=10**9)]


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


class Plan(_Table):
    daily_tokens: Amount
    calls_per_period: Amount = 0


class MeterTable(_Table):
    database: str = Field("sqlite:///meter.db", repr=False)
    plan_page: Annotated[str, Field(min_length=1)] = "/usage"
    plans: dict[str, Plan] = {"free": Plan(daily_tokens=100_000, calls_per_period=5)}
    admin_key: Key | None = Field(None, repr=False)
    requests_per_minute: Limit = 120
    keep_alive: Seconds = 5


class UpstreamTable(_Table):
    upstream: Annotated[str, AfterValidator(_check_upstream)]
    upstream_model: Annotated[str, Field(min_length=1)] | None = None
    upstream_key: Key | None = Field(None, repr=False)
    upstream_key_env: str | None = None
    endpoints: list[Literal["/v1/chat/completions", "/v1/messages", "/v1/responses"]] | None = None
    metered_in: Literal["tokens", "calls"] = "tokens"
    concurrency: Limit | None = None
    timeout: Seconds = 600


@dataclass(frozen=True)
class Offer:
    """A model that can be called."""

    table: UpstreamTable
    price: Price
    # Of its upstream, whichever of that upstream's models sets it.
    concurrency: int | None

    @property
    def endpoints(self) -> list[str]:
        chosen = self.table.endpoints
        return [path for path in (CHAT, MESSAGES, RESPONSES) if chosen is None or path in chosen]


Table = TypeVar("Table", bound=_Table)


class Config:
    def __init__(self, settings: Settings) -> None:
        self._path = settings.path
        if "meter" not in settings.tables:
            if settings.path is None:
                raise InvalidSettings("the meter needs a settings file: pass --config FILE or set ZENBAT_CONFIG")
            raise self.error("meter", "the file has no [meter] table")
        self.meter = self._read(MeterTable, settings.tables["meter"], "meter")
        self.database = self._database_url()
        tables = {
            name: self._read(UpstreamTable, model.tables["meter"], f"models.{name}")
            for name, model in settings.models.items()
            if model.tables.get("meter")
        }
        limits = self._concurrency_limits(tables)
        # By the id as the file spells it.
        self.offers = {
            name: Offer(table, self._price(name, settings.models[name]), limits.get(table.upstream))
            for name, table in tables.items()
        }

    def error(self, field: str, cause: str) -> InvalidSettings:
        return InvalidSettings(f"{self._path or 'settings'}: {field}: {cause}")

    def admin_key(self) -> str | None:
        return self._key_from(ADMIN_KEY_VARIABLE, "meter.admin_key") or self.meter.admin_key

    def upstream_key(self, name: str) -> str | None:
        """Read only by the server, so that the commands need none of its secrets."""
        table, field = self.offers[name].table, f"models.{name}.upstream_key_env"
        if table.upstream_key_env is None:
            return table.upstream_key
        if table.upstream_key:
            raise self.error(field, "set either this or upstream_key")
        if key := self._key_from(table.upstream_key_env, field):
            return key
        raise self.error(field, "the environment variable that it names is not set")

    def _key_from(self, variable: str, field: str) -> str | None:
        key = os.environ.get(variable, "").strip()
        try:
            return _check_key(key) if key else None
        except ValueError as error:
            raise self.error(field, f"{variable}: {error}") from None

    def _read(self, schema: type[Table], table: dict[str, Any], place: str) -> Table:
        try:
            return schema.model_validate(table)
        except ValidationError as error:
            # A misspelt field is also a missing one, and the misspelling is what the operator must see.
            first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
            cause = "unknown field" if first["type"] == "extra_forbidden" else first["msg"]
            field = ".".join([place, *map(str, first["loc"])])
            raise self.error(field, cause.removeprefix("Value error, ")) from None

    def _database_url(self) -> URL:
        try:
            url = make_url(self.meter.database)
        except ArgumentError, ValueError:
            url = URL.create("")
        if url.drivername in ("postgres", "postgresql", "postgresql+psycopg"):
            return url.set(drivername="postgresql+psycopg")
        if url.drivername == "sqlite" and url.database not in (None, "", ":memory:") and not (url.query or url.host):
            folder = self._path.parent if self._path else Path.cwd()
            return url.set(database=str((folder / Path(str(url.database)).expanduser()).resolve()))
        raise self.error("meter.database", "should be sqlite:///FILE or postgresql://USER:PASSWORD@HOST/NAME")

    def _price(self, name: str, model: ModelSettings) -> Price:
        if model.price is None or model.price.output is None:
            field = f"models.{name}.price" + (".output" if model.price else "")
            raise self.error(field, "a model with an upstream needs an input and an output price")
        for kind, dollars in vars(model.price).items():
            if dollars is not None and dollars > MILLION:
                raise self.error(f"models.{name}.price.{kind}", f"should be at most {MILLION:,} dollars")
        return model.price

    def _concurrency_limits(self, tables: dict[str, UpstreamTable]) -> dict[str, int]:
        limits: dict[str, int] = {}
        for name, table in tables.items():
            if table.concurrency and limits.setdefault(table.upstream, table.concurrency) != table.concurrency:
                raise self.error(f"models.{name}.concurrency", "differs from that of another model on this upstream")
        return limits
