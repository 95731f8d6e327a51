"""Checks the meter's part of the settings file."""

import os
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlsplit

from pydantic import AfterValidator, BeforeValidator, Field, ValidationError
from sqlalchemy import URL, make_url
from sqlalchemy.exc import ArgumentError

from zenbat import InvalidSettings, ModelSettings, Price, Settings
from zenbat_meter.pricing import MILLION
from zenbat_meter.validation import Strict, first_fault

CHAT, MESSAGES, RESPONSES = "/v1/chat/completions", "/v1/messages", "/v1/responses"
DEFAULT_OUTPUT, MAX_OUTPUT = 4096, 65_536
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


def _check_replicas(given: Any) -> tuple[str, ...]:
    urls = given if isinstance(given, list) else [given]
    if not urls or not all(isinstance(url, str) for url in urls):
        raise ValueError("should be a server's address, or a list of its replicas' addresses")
    return tuple(dict.fromkeys(map(_check_upstream, urls)))


Key = Annotated[str, AfterValidator(_check_key)]
Seconds = Annotated[float, Field(gt=0, le=86_400)]
Amount = Annotated[int, Field(ge=0, le=10**15)]
Limit = Annotated[int, Field(ge=1, le=10**9)]


class Plan(Strict):
    daily_tokens: Amount
    calls_per_period: Amount = 0


class MeterTable(Strict):
    database: str = Field("sqlite:///meter.db", repr=False)
    plan_page: Annotated[str, Field(min_length=1)] = "/usage"
    plans: dict[str, Plan] = Field({"free": Plan(daily_tokens=100_000, calls_per_period=5)})
    admin_key: Key | None = Field(None, repr=False)
    requests_per_minute: Limit = 120
    max_debt: Amount = 100_000
    keep_alive: Seconds = 5


class UpstreamTable(Strict):
    upstream: Annotated[tuple[str, ...], BeforeValidator(_check_replicas)]
    upstream_model: Annotated[str, Field(min_length=1)] | None = None
    upstream_key: Key | None = Field(None, repr=False)
    upstream_key_env: str | None = None
    endpoints: list[Literal["/v1/chat/completions", "/v1/messages", "/v1/responses"]] | None = None
    metered_in: Literal["tokens", "calls"] = "tokens"
    concurrency: Limit | None = None
    timeout: Seconds = 600
    default_output: Limit | None = None
    max_output: Limit = MAX_OUTPUT
    running_usage: bool = True

    @property
    def queue_name(self) -> str:
        return " ".join(sorted(self.upstream))


@dataclass(frozen=True)
class MeteredModel:
    """A model that can be called."""

    # Its id as the file spells it.
    name: str
    table: UpstreamTable
    price: Price
    # Of its upstream, whichever of that upstream's models sets it.
    concurrency: int | None

    @property
    def endpoints(self) -> list[str]:
        chosen = self.table.endpoints
        return [path for path in (CHAT, MESSAGES, RESPONSES) if chosen is None or path in chosen]

    def takes_calls(self, endpoint: str) -> bool:
        return self.table.metered_in == "calls" and endpoint != RESPONSES

    def default_output(self, endpoint: str) -> int:
        usual = MAX_OUTPUT if self.takes_calls(endpoint) else DEFAULT_OUTPUT
        return self.table.default_output or min(usual, self.table.max_output)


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
        for name, table in tables.items():
            if (table.default_output or 0) > table.max_output:
                raise self.error(f"models.{name}.default_output", f"should be at most max_output, {table.max_output}")
        self._aliases = {alias.casefold(): model for alias, model in settings.aliases.items()}
        self.models = {
            name: MeteredModel(name, table, self._price(name, settings.models[name]), limits.get(table.queue_name))
            for name, table in tables.items()
        }

    def error(self, field: str, cause: str) -> InvalidSettings:
        return InvalidSettings(f"{self._path or 'settings'}: {field}: {cause}")

    def find_model(self, name: str) -> str | None:
        """The file's own spelling of a model that can be called."""
        wanted = self._aliases.get(name.casefold(), name).casefold()
        return next((known for known in self.models if known.casefold() == wanted), None)

    def admin_key(self) -> str | None:
        return self._key_from(ADMIN_KEY_VARIABLE, "meter.admin_key") or self.meter.admin_key

    def upstream_key(self, name: str) -> str | None:
        """Read only by the server, so that the commands need none of its secrets."""
        table, field = self.models[name].table, f"models.{name}.upstream_key_env"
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

    def _read[Table: Strict](self, schema: type[Table], table: dict[str, Any], place: str) -> Table:
        try:
            return schema.model_validate(table)
        except ValidationError as error:
            field, cause = first_fault(error)
            raise self.error(f"{place}.{field}", cause) from None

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
            if not table.concurrency:
                continue
            if limits.setdefault(table.queue_name, table.concurrency) != table.concurrency:
                raise self.error(f"models.{name}.concurrency", "differs from that of another model on this upstream")
            for other, its in tables.items():
                if its.queue_name != table.queue_name and set(its.upstream) & set(table.upstream):
                    raise self.error(f"models.{name}.concurrency", f"cannot hold, as {other} has some of its replicas")
        return limits
