"""A ledger at revision 0001 opens whole. Beside each dump is what the server that wrote it showed of it."""

import json
import sqlite3
from contextlib import closing
from pathlib import Path

import psycopg
from alembic.autogenerate import compare_metadata
from alembic.migration import MigrationContext

from support.meter import CHARGE, Account, metered, model_table, write_settings
from support.upstream import CHAT
from zenbat import Settings
from zenbat_meter.config import Config
from zenbat_meter.ledger import Ledger, schema

RELEASED = Path(__file__).with_name("released")


def restore(url, folder):
    kind = url.partition(":")[0]
    dump = (RELEASED / f"{kind}.sql").read_text()
    if kind == "sqlite":
        with closing(sqlite3.connect(folder / "meter.db")) as connection:
            connection.executescript(dump)
    else:
        with psycopg.connect(url) as connection:
            connection.execute(dump)
    return json.loads((RELEASED / f"{kind}.json").read_text())


def assert_keeps(now, before):
    assert [{name: row[name] for name in old} for row, old in zip(now, before, strict=True)] == before


def test_a_released_ledger_opens_whole(tmp_path, new_database, upstream, narrow_upstream):
    url = new_database()
    shown = restore(url, tmp_path)
    config = write_settings(tmp_path, upstream.url, model_table("narrow", narrow_upstream.url, "concurrency = 1"), url)
    with metered(config) as meter:
        accounts = {name: Account(meter, name, old["key"]) for name, old in shown["accounts"].items()}
        # The request that was open when its server was killed.
        ana = shown["accounts"]["Ana"]
        ana["requests"][0]["status"] = "lost"
        ana["account"] |= {"reserved": 0, "spendable": ana["account"]["spendable"] + 4096}
        for name, old in shown["accounts"].items():
            now = accounts[name].get("/v1/account")
            assert_keeps(now["keys"], old["account"].pop("keys"))
            assert_keeps([now], [old["account"]])
            assert_keeps(accounts[name].requests(), old["requests"])
            assert_keeps(meter.admin.get(f"/accounts/{name}/entries").json()["data"], old["entries"])
        days = [(row["day"], row["requests"], row["billed_tokens"]) for row in accounts["Ana"].get("/v1/usage")["data"]]
        assert days == [("2030-05-09", 1, CHARGE), ("2030-05-10", 5, 2 * CHARGE)]
        assert Account(meter, "Ana", shown["revoked_key"]).post(CHAT).status_code == 401
        assert accounts["Ana"].top_up(10**6, "payment-1").json()["repeated"]
        assert [account.post(CHAT, "narrow").status_code for account in accounts.values()] == [200, 429]
        assert meter.account().post(CHAT).status_code == 200
        assert meter.audit() == []
    with closing(Ledger(Config(Settings.load(config))).database) as database, database.reading() as connection:
        context = MigrationContext.configure(connection, opts={"compare_server_default": True})
        assert compare_metadata(context, schema.metadata) == []
