"""The settings file and the operator's commands."""

import json
import subprocess
import sys

import pytest
from click.testing import CliRunner

from support.command import zenbat
from support.meter import Account, free_port, write_settings
from support.server import serve
from support.upstream import CHAT
from zenbat import InvalidSettings, Settings, ZenbatError
from zenbat_app.cli import cli
from zenbat_meter.errors import LedgerUnavailable
from zenbat_meter.extension import prepare

MODEL = '[meter]\n[models.m]\nupstream = "http://127.0.0.1:1"\n'
PRICED = MODEL + "price = { input = 1, output = 4 }\n"


@pytest.fixture
def run(tmp_path):
    config = write_settings(tmp_path, "http://127.0.0.1:1")
    return lambda line: CliRunner().invoke(cli, [*line.split(), "--config", str(config)], catch_exceptions=False).stdout


def test_the_smallest_settings_serve_a_model(tmp_path, upstream):
    config = tmp_path / "meter.toml"
    config.write_text(f"""
        [meter]
        database = "sqlite:///meter.db"
        plan_page = "example.com/plan"

        [meter.plans.free]
        daily_tokens = 100_000
        calls_per_period = 5

        [models."glm-5.2-3bit-reap"]
        upstream = "{upstream.url}"
        price = {{ input = 1.00, cached_input = 0.20, output = 4.00 }}  # dollars per 1M
    """)
    assert zenbat("account", "add", "ana", "--plan", "free", "--config", config).returncode == 0
    [key] = zenbat("key", "add", "ana", "--config", config).stdout.splitlines()
    assert (tmp_path / "meter.db").stat().st_mode & 0o077 == 0
    with serve("--config", config, key=key) as server:
        server.post(CHAT, {"model": "GLM-5.2-3BIT-REAP", "messages": []}).raise_for_status()
        assert server.get("/v1/requests").json()["data"][0]["billed_tokens"] == 536
        assert list(server.get("/v1/balance").json()) == ["spendable", "allowance", "credit"]
        # No admin key is set, so none opens the admin API.
        assert server.get("/admin/accounts").status_code == 401


def test_a_key_from_the_command_line_works_at_once(meter, account):
    key = CliRunner().invoke(cli, ["key", "add", account.name, "--config", str(meter.config)]).stdout.strip()
    assert Account(meter, account.name, key).post("/v1/tokenize").status_code == 200


@pytest.mark.parametrize(
    ("text", "field"),
    [
        ("[meter]\ndatabse = 'x'", "meter.databse"),
        ("[meter]\ndatabase = 'meter.db'", "meter.database"),
        ("[meter]\ndatabase = 'sqlite://'", "meter.database"),
        ("[meter]\ndatabase = 'mysql://u:s3cret@h/d'", "meter.database"),
        ("[meter]\nadmin_key = 'a s3cret'", "meter.admin_key"),
        ("[meter.plans.free]\ndaily_tokens = -1", "meter.plans.free.daily_tokens"),
        ("[meter.plans.free]\ndaily_tokens = 'many'", "meter.plans.free.daily_tokens"),
        ("[meter.plans.free]\ndaily_token = 1", "meter.plans.free.daily_token"),
        (MODEL, "models.m.price"),
        (MODEL + "price = { input = 1 }", "models.m.price.output"),
        (MODEL + "price = { input = 1e9, output = 1 }", "models.m.price.input"),
        (PRICED.replace("upstream", "upstraem"), "models.m.upstraem"),
        (PRICED.replace("http://", ""), "models.m.upstream"),
        (PRICED.replace(":1", ":port"), "models.m.upstream"),
        (PRICED.replace("http://", "http://u:s3cret@"), "models.m.upstream"),
        (PRICED + "concurrency = 0", "models.m.concurrency"),
        (PRICED + "concurrency = 1\n" + PRICED[8:].replace(".m]", ".n]") + "concurrency = 2", "models.n.concurrency"),
        (PRICED + "metered_in = 'euros'", "models.m.metered_in"),
        (PRICED + "endpoints = ['/v1/embeddings']", "models.m.endpoints.0"),
        (PRICED + "upstream_key_env = 's3cret'", "models.m.upstream_key_env"),
    ],
)
def test_a_bad_setting_is_named(tmp_path, text, field):
    (path := tmp_path / "bad.toml").write_text(text)
    with pytest.raises(InvalidSettings) as caught:
        prepare(Settings.load(path))
    assert str(caught.value).startswith(f"{path}: {field}: ")
    assert "s3cret" not in str(caught.value)


@pytest.mark.parametrize(
    "url", ["sqlite:///no/folder.db", "sqlite:///bad.toml", "postgresql://u:s3cret@127.0.0.1:{}/d"]
)
def test_a_database_that_cannot_be_used_is_named(tmp_path, url):
    (path := tmp_path / "bad.toml").write_text(f"[meter]\ndatabase = '{url.format(free_port())}'")
    with pytest.raises(LedgerUnavailable, match=r"meter\.database: cannot use") as caught:
        prepare(Settings.load(path))
    assert "s3cret" not in str(caught.value)


def test_a_plan_that_is_in_use_cannot_be_dropped(tmp_path, run):
    run("account add ana --plan pro")
    (path := tmp_path / "later.toml").write_text("[meter]")
    served = zenbat("serve", "--port", 0, "--config", path)
    assert served.returncode == 1
    assert served.stderr.startswith(f"error: {path}: meter.plans.pro: accounts are on this plan")


def test_accounts_keys_and_credit(run):
    run("account add Ana --plan Free")
    run("account set ana --plan none")
    first = run("key add ana --label laptop").strip()
    second = run(f"key rotate {first[:15]}").strip()
    assert run(f"key revoke {second}") == f"Revoked {second[:15]}.\n"
    assert [(key["label"], bool(key["revoked"])) for key in json.loads(run("key list ana --json"))] == [
        ("laptop", True)
    ] * 2
    assert "2,000,000 tokens ($10.00)" in run("credit add ana 2,000,000 --idempotency-key p1")
    assert "nothing changed" in run("credit add ana 2000000 --idempotency-key p1")
    run("credit remove ana 500")
    assert run("account list").splitlines()[1].split() == ["Ana", "none", "1,999,500", "0", "1,999,500", "0", "no"]
    assert json.loads(run("account show ana --json"))["credit"] == 1_999_500
    assert "1,999,500" in run("account show ana")
    assert [line.split()[1] for line in run("credit history ana --limit 2").splitlines()[1:]] == [
        "correction",
        "top-up",
    ]
    assert run("account requests ana --json") == "[]\n"
    assert run("plan list").splitlines()[1].split() == ["free", "100,000", "5"]


@pytest.mark.parametrize(
    ("line", "message"),
    [
        ("account add ANA --plan free", "already exists"),
        ("account add bo --plan gold", "unknown plan: gold; meter.plans has free, pro, none"),
        ("key add bo", "unknown account: bo"),
        ("key revoke zk-1", "no key with this id"),
        ("credit add ana 5", "from 1,000,000 to 100,000,000"),
    ],
)
def test_a_command_that_cannot_be_done_says_why(run, line, message):
    run("account add ana --plan free")
    with pytest.raises(ZenbatError, match=message):
        run(line)


@pytest.mark.parametrize(
    ("start", "message"),
    [("", "the meter needs a settings file"), ("sys.modules['sqlalchemy'] = None", "pip install 'zenbat[meter]'")],
)
def test_without_settings_or_the_extra_there_is_one_clear_line(start, message):
    program = f"import sys\n{start}\nfrom zenbat_app.cli import main\nmain()"
    done = subprocess.run([sys.executable, "-c", program, "key", "add", "ana"], capture_output=True, text=True)
    [line] = done.stderr.splitlines()
    assert (done.returncode, done.stdout) == (1, "")
    assert message in line
