"""The stored format and its bookkeeping, on both databases."""

import asyncio
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import event, make_url, text

from support.meter import write_settings
from support.postgres import needs_postgres
from support.server import wait_for
from zenbat import Settings
from zenbat_meter.callers import Callers
from zenbat_meter.config import Config
from zenbat_meter.errors import LedgerUnavailable
from zenbat_meter.ledger import keys, operations, reports, schema
from zenbat_meter.ledger.account import DAY, Account
from zenbat_meter.ledger.audit import audit
from zenbat_meter.ledger.database import Database
from zenbat_meter.ledger.presence import new_presence, release_orphans
from zenbat_meter.ledger.records import Bill, Caller, Reservation


def test_the_migrations_build_the_tables_that_the_code_uses(ledger):
    with ledger.database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert context.get_current_revision() == schema.HEAD
        assert compare_metadata(context, schema.metadata) == []
    assert Account.__struct_fields__ == (*schema.accounts.c.keys(), "new_entries")


def test_several_processes_may_make_the_first_connection(tmp_path, new_database):
    url = Config(Settings.load(write_settings(tmp_path, "http://127.0.0.1:1", database=new_database()))).database

    def migrate(_):
        with closing(Database(url)) as database:
            database.migrate()

    with ThreadPoolExecutor(4) as pool:
        assert list(pool.map(migrate, range(4))) == [None] * 4


def test_a_newer_schema_is_refused(ledger):
    with ledger.database.writing() as connection:
        connection.execute(text("UPDATE alembic_version SET version_num = '9999'"))
    with pytest.raises(LedgerUnavailable, match=r"schema version 9999.*upgrade zenbat"):
        ledger.database.migrate()


def accept(ledger, account_id, request_id, worker):
    with ledger.transaction([account_id]) as transaction:
        transaction.accept(Reservation(request_id, Caller(account_id, "key"), "/v1/messages", "model", 4096, 0), worker)


def figures(ledger, account_id):
    assert audit(ledger) == []
    overview = reports.read_overview(ledger, account_id)
    return overview["allowance"], overview["reserved"]


def test_settling_twice_charges_once(ledger):
    account_id = operations.add_account(ledger, "ana", "free")
    accept(ledger, account_id, "r1", worker=1)
    for _ in range(2):
        with ledger.transaction([account_id]) as transaction:
            transaction.settle(account_id, "r1", Bill("completed", tokens=700))
            transaction.settle(account_id, "r1", Bill("completed", tokens=700))
            transaction.settle(account_id, "never accepted", Bill("completed", tokens=700))
    assert figures(ledger, account_id) == (99_300, 0)


def test_only_a_dead_workers_reservations_are_released(ledger):
    account_id = operations.add_account(ledger, "ana", "free")
    survivor, living, dying = workers = [new_presence(ledger.database) for _ in range(3)]
    for presence in workers:
        presence.announce()
        accept(ledger, account_id, f"r{presence.worker}", presence.worker)
    assert release_orphans(ledger, survivor) == 0
    dying.close()
    wait_for(lambda: release_orphans(ledger, survivor) == 1)
    assert figures(ledger, account_id) == (100_000, 2 * 4096)
    # It was only cut off, and comes back with its charge.
    with ledger.transaction([account_id]) as transaction:
        transaction.settle(account_id, f"r{dying.worker}", Bill("completed", tokens=700))
    assert figures(ledger, account_id) == (99_300, 2 * 4096)
    survivor.close()
    living.close()


@needs_postgres
def test_a_worker_takes_its_lock_again_after_a_restart_that_it_met_in_a_query(postgres):
    database = Database(make_url(postgres.new_database()).set(drivername="postgresql+psycopg"))
    with closing(database), closing(new_presence(database)) as worker, closing(new_presence(database)) as other:
        worker.announce()
        postgres.stop()
        postgres.start()
        with pytest.raises(LedgerUnavailable):
            worker.is_alive(other.worker)
        worker.announce()
        other.announce()
        assert other.is_alive(worker.worker)


def test_the_audit_finds_a_balance_that_was_edited(ledger):
    operations.top_up(ledger, operations.add_account(ledger, "ana", "free"), 10**6, None)
    with ledger.database.writing() as connection:
        connection.execute(schema.accounts.update().values(credit=5))
    assert audit(ledger) == ["ana: credit is 5, but its entries add up to 1000000"]


def test_a_key_is_looked_up_once(ledger):
    key = keys.add_key(ledger, operations.add_account(ledger, "ana", "free"))["key"]
    callers, queries = Callers(ledger), []
    with ledger.database.reading() as connection:
        event.listen(connection.engine, "before_cursor_execute", lambda *arguments: queries.append(arguments))

    async def ask():
        return [await callers.find(asked) is not None for asked in [key, key[:-48] + "0" * 48, "other"] * 50]

    assert asyncio.run(ask()) == [True, False, False] * 50
    assert len(queries) == 2


STEPS = st.tuples(st.sampled_from(["charge", "credit", "wait"]), st.integers(0, 300))


@given(st.lists(STEPS, max_size=30))
def test_the_balance_does_not_depend_on_how_often_it_is_read(steps):
    watched, unwatched = (Account(1, "a", "a", "free", 0) for _ in range(2))
    now = 1000 * DAY
    for kind, amount in [("wait", 0), *steps]:
        for _ in range(amount // 10 if kind == "wait" else 0):
            now += DAY // 4
            watched.renew(100, now)
        for account in (watched, unwatched):
            account.renew(100, now)
            if kind == "charge":
                account.charge(amount, "request", now)
            elif kind == "credit":
                account.enter("top-up", now, credit=amount)
            assert account.allowance == sum(entry["allowance"] for entry in account.new_entries) >= 0
            assert account.credit == sum(entry["credit"] for entry in account.new_entries)
        assert (watched.allowance, watched.credit) == (unwatched.allowance, unwatched.credit)
