"""The tables. They are a stored format: a change here needs a migration, and a new HEAD.

Times are milliseconds since 1970 UTC. Amounts are the balance's tokens.
"""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    MetaData,
    PrimaryKeyConstraint,
    Table,
    Text,
    false,
    text,
)
from sqlalchemy.types import TypeEngine

HEAD = "0002"

metadata = MetaData(
    naming_convention={
        "pk": "pk_%(table_name)s",
        "fk": "fk_%(table_name)s_%(column_0_name)s",
        "uq": "uq_%(table_name)s_%(column_0_name)s",
        "ix": "ix_%(table_name)s_%(column_0_name)s",
    }
)

# SQLite numbers rows only in a column that is declared INTEGER, which has 64 bits there.
_SERIAL: TypeEngine[int] = BigInteger().with_variant(Integer(), "sqlite")
# Ids sort by their bytes, whatever the database's locale.
_ID: TypeEngine[str] = Text().with_variant(Text(collation="C"), "postgresql")


def _numbers(*names: str) -> list[Column[int]]:
    return [Column(name, BigInteger, nullable=False) for name in names]


def _zeros(*names: str) -> list[Column[int]]:
    return [Column(name, BigInteger, nullable=False, server_default=text("0")) for name in names]


def _texts(*names: str) -> list[Column[str]]:
    return [Column(name, Text, nullable=False) for name in names]


def _owner() -> Column[int]:
    return Column("account_id", BigInteger, ForeignKey("accounts.id"), nullable=False)


# `zenbat_meter.ledger.account.Account` explains the columns.
accounts = Table(
    "accounts",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    Column("folded_name", _ID, nullable=False, unique=True),
    *_texts("name", "plan"),
    *_numbers("created_at", "allowance", "credit", "reserved", "charged", "day", "allowance_used"),
    *_numbers("minute_start", "minute_requests", "period", "period_calls"),
    *_zeros("reserved_input"),
    Column("suspended", Boolean, nullable=False, server_default=false()),
)

keys = Table(
    "keys",
    metadata,
    Column("id", _ID, primary_key=True),
    _owner(),
    Column("sha256", _ID, nullable=False, unique=True),
    *_texts("label"),
    *_numbers("created_at"),
    Column("revoked_at", BigInteger, index=True),
    # The key with which an owner made this one.
    Column("made_by", Text),
    # `zenbat_meter.ledger.records.KeyLimits` explains these three.
    Column("expires_at", BigInteger),
    Column("models", JSON(none_as_null=True)),
    Column("caps", JSON(none_as_null=True)),
    # This key's own cap, and what the keys that draw on it have spent and hold in open requests.
    Column("spending_cap", BigInteger),
    *_zeros("cap_spent", "cap_held"),
    Index(None, "account_id"),
)

# Every accepted request. While it is open, `worker` names the process that serves it and `reserved` is held.
requests = Table(
    "requests",
    metadata,
    Column("id", _ID, primary_key=True),
    _owner(),
    *_texts("key_id", "endpoint", "model", "status"),
    Column("worker", BigInteger),
    *_numbers("at", "reserved", "calls", "input_tokens", "cached_tokens", "output_tokens", "billed_tokens"),
    # In dollars. Text, because SQLite has no exact decimals.
    *_texts("cost"),
    # Where the figures come from: upstream, tokenizer or reservation.
    Column("basis", Text),
    # What it holds against `max_debt`, and against its key's caps.
    *_zeros("reserved_input", "cap_held"),
    Index(None, "account_id", "id"),
    Index(None, "worker", sqlite_where=text("worker IS NOT NULL"), postgresql_where=text("worker IS NOT NULL")),
)

IS_PAYMENT = text("kind IN ('top-up', 'correction')")

# Only ever added to. An account's `allowance` and `credit` are the sums of these columns.
entries = Table(
    "entries",
    metadata,
    Column("id", _SERIAL, primary_key=True),
    _owner(),
    *_texts("kind"),
    *_numbers("at", "allowance", "credit"),
    # The account's `charged` after this entry, so that the spend of any span is one subtraction.
    *_numbers("charged"),
    Column("request_id", _ID, ForeignKey("requests.id"), unique=True),
    Column("idempotency_key", _ID, unique=True),
    Index(None, "account_id", "at", "id"),
    Index("ix_entries_payments", "account_id", "at", "id", sqlite_where=IS_PAYMENT, postgresql_where=IS_PAYMENT),
)

USAGE_FIGURES = ("requests", "calls", "input_tokens", "cached_tokens", "output_tokens", "billed_tokens")

# The sums of the requests that have ended, by the day, counted from 1970, on which they were accepted.
daily_usage = Table(
    "daily_usage",
    metadata,
    _owner(),
    *_numbers("day"),
    Column("model", _ID, nullable=False),
    Column("key_id", _ID, nullable=False),
    *_numbers(*USAGE_FIGURES),
    PrimaryKeyConstraint("account_id", "day", "model", "key_id"),
)

# The open requests of upstreams that have a concurrency limit. The lowest tickets are running; the rest wait.
queue = Table(
    "queue",
    metadata,
    Column("ticket", _SERIAL, primary_key=True),
    *_texts("upstream"),
    Column("request_id", _ID, nullable=False, unique=True),
    Index(None, "upstream", "ticket"),
    sqlite_autoincrement=True,
)
