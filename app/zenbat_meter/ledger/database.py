"""Opens the database, brings its schema up to date, and holds what differs between SQLite and PostgreSQL."""

import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext
from pathlib import Path

from filelock import FileLock
from sqlalchemy import URL, Connection, Engine, create_engine, event, func, inspect, select, text
from sqlalchemy.engine.interfaces import DBAPIConnection
from sqlalchemy.exc import DataError, DBAPIError, IntegrityError
lazy from alembic import command
lazy from alembic.config import Config
lazy from alembic.util import CommandError

from zenbat_meter.errors import LedgerUnavailable
from zenbat_meter.ledger.schema import HEAD

LOCK_WAIT_SECONDS = 30
# PostgreSQL's advisory locks are named by numbers. These are "zenb" in ASCII, and a count.
_MIGRATION_LOCK, QUEUE_LOCK = (0x7A656E62, 1), (0x7A656E62, 2)

# A replica that vanishes must not keep its locks for the hours that TCP would wait.
_POSTGRESQL_SESSION = f"""
    SET tcp_keepalives_idle = 15; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
    SET lock_timeout = '{LOCK_WAIT_SECONDS}s'; SET idle_in_transaction_session_timeout = '{LOCK_WAIT_SECONDS}s'
"""


class Database:
    def __init__(self, url: URL) -> None:
        self._name = url.set(query={}).render_as_string(hide_password=True)
        self.file = Path(str(url.database)) if url.drivername == "sqlite" else None
        self._engine = _sqlite(url, "FULL") if self.file else _postgresql(url)
        # A flush to disk per request would cost more than the whole gateway. Without one, SQLite loses nothing in a
        # crash, and in a power cut only the last moments' charges. Top-ups and keys are always flushed.
        self._quick_engine = _sqlite(url, "NORMAL") if self.file else self._engine

    @contextmanager
    def reading(self) -> Iterator[Connection]:
        with self.reporting_faults(), self._engine.connect() as connection:
            yield connection

    @contextmanager
    def writing(self, *, quick: bool = False) -> Iterator[Connection]:
        """A transaction. SQLite admits one at a time; on PostgreSQL the writer locks the rows that it reads."""
        with self.reporting_faults(), (self._quick_engine if quick else self._engine).begin() as connection:
            if self.file:
                connection.exec_driver_sql("BEGIN IMMEDIATE")
            yield connection

    def session(self) -> Connection:
        """A connection outside the pool and outside any transaction, for as long as the caller keeps it."""
        connection = self._engine.connect().execution_options(isolation_level="AUTOCOMMIT")
        connection.detach()
        return connection

    @contextmanager
    def reporting_faults(self) -> Iterator[None]:
        try:
            yield
        except IntegrityError, DataError:
            raise
        except (DBAPIError, OSError) as error:
            cause = " ".join(str(getattr(error, "orig", error)).split())
            raise LedgerUnavailable(f"meter.database: cannot use {self._name}: {cause}") from None

    @property
    def lock_folder(self) -> Path:
        return Path(f"{self.file}-locks")

    def migrate(self) -> None:
        """Safe to call from several processes at once."""
        with self.reporting_faults():
            if self.file and not self.file.exists():
                self.file.touch(mode=0o600)
            # SQLite does not wait for its own locks while it changes its journal mode.
            with FileLock(self.lock_folder / "migration") if self.file else nullcontext():
                with self.reading() as connection:
                    if self.file:
                        connection.exec_driver_sql("PRAGMA journal_mode = WAL")
                    if _version(connection) == HEAD:
                        return
                with self.writing() as connection:
                    lock(connection, _MIGRATION_LOCK)
                    self._upgrade(connection)

    def _upgrade(self, connection: Connection) -> None:
        config = Config(attributes={"connection": connection})
        config.set_main_option("script_location", "zenbat_meter.ledger:migrations")
        try:
            command.upgrade(config, "head")
        except CommandError:
            raise LedgerUnavailable(
                f"meter.database: {self._name} has schema version {_version(connection)}, which this zenbat does not"
                f" know (its newest is {HEAD}); upgrade zenbat"
            ) from None

    def close(self) -> None:
        self._engine.dispose()
        self._quick_engine.dispose()


def lock(connection: Connection, name: tuple[int, int]) -> None:
    """Until the transaction ends. On SQLite, the one writer holds every lock."""
    if connection.dialect.name == "postgresql":
        connection.execute(select(func.pg_advisory_xact_lock(*name)))


def _version(connection: Connection) -> str | None:
    if not inspect(connection).has_table("alembic_version"):
        return None
    version: str | None = connection.scalar(text("SELECT version_num FROM alembic_version"))
    return version


def _sqlite(url: URL, synchronous: str) -> Engine:
    # With no isolation level, the driver begins no transaction by itself.
    arguments = {"timeout": LOCK_WAIT_SECONDS, "isolation_level": None}
    engine = create_engine(url, connect_args=arguments, hide_parameters=True, max_overflow=-1)

    @event.listens_for(engine, "connect")
    def set_up(connection: sqlite3.Connection, _: object) -> None:
        connection.executescript(f"PRAGMA synchronous = {synchronous}; PRAGMA foreign_keys = ON")

    return engine


def _postgresql(url: URL) -> Engine:
    url = url.set(query={"connect_timeout": "10", "tcp_user_timeout": "30000", **url.query})
    engine = create_engine(
        url, isolation_level="READ COMMITTED", pool_pre_ping=True, hide_parameters=True, max_overflow=-1
    )

    @event.listens_for(engine, "connect")
    def set_up(connection: DBAPIConnection, _: object) -> None:
        connection.cursor().execute(_POSTGRESQL_SESSION)
        connection.commit()

    return engine
