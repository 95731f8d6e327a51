"""Usage reports, over HTTP and from the command line."""

import csv
import json

import pytest
from click.testing import CliRunner

from support.meter import CHARGE, NOON
from support.reference import STARTER
from support.upstream import CHAT, MESSAGES
from zenbat_app.cli import cli
from zenbat_meter.errors import NotFound

FORMULA = '=HYPERLINK("a", "b"), é'


@pytest.fixture(scope="module")
def spender(shared_meter):
    shared_meter.set_time("2030-05-08T23:59:59")
    account = shared_meter.account()
    account.post(CHAT)
    shared_meter.set_time(NOON)
    shared_meter.new_key(account.name, label=FORMULA).post(MESSAGES)
    account.post(CHAT, "by-the-call")
    account.post(CHAT, mock={"status": 500})
    shared_meter.account().post(CHAT)
    return account


def run(meter, line):
    return CliRunner().invoke(cli, [*line.split(), "--config", str(meter.config)], catch_exceptions=False).stdout


def test_an_owner_sees_usage_by_day_model_and_key(meter, spender):
    def rows(*columns, **query):
        return [tuple(row[name] for name in columns) for row in spender.get("/v1/usage", **query)["data"]]

    assert rows("day", "model", "requests", "calls", "billed_tokens", by="day,model") == [
        ("2030-05-08", STARTER, 1, 0, CHARGE),
        ("2030-05-10", STARTER, 2, 0, CHARGE),
        ("2030-05-10", "by-the-call", 1, 1, 0),
    ]
    assert set(rows("label", "requests", by="key")) == {("", 3), (FORMULA, 1)}
    assert rows("day", **{"from": "2030-05-08", "to": "2030-05-08"}) == [("2030-05-08",)]
    assert rows("day", **{"from": "2030-05-09"}) == [("2030-05-10",)]
    assert rows("requests", model="Small", key=spender.key[:15]) == [(1,), (1,)]
    assert spender.get("/v1/usage", by="account")["total"] == {
        "requests": 4,
        "calls": 1,
        "input_tokens": 3000,
        "cached_tokens": 1200,
        "output_tokens": 1500,
        "billed_tokens": 2 * CHARGE,
        "dollars": "0.00536",
    }


def test_the_operator_gets_the_same_report_in_every_way(meter, spender):
    query = {"by": "account,day,key", "from": "2030-05-01", "to": "2030-05-31"}
    report = spender.get("/v1/usage", **query)
    assert meter.admin.get("/usage", params=query | {"account": spender.name}).json() == report
    options = "usage " + " ".join(f"--{name} {value}" for name, value in query.items())
    assert json.loads(run(meter, f"{options} --account {spender.name} --json")) == report
    assert run(meter, f"{options} --account {spender.name}").split()[-2:] == ["1,072", "0.00536"]
    assert len({row["account"] for row in json.loads(run(meter, f"{options} --json"))["data"]}) > 1

    reply = meter.server.get("/v1/usage", params=query | {"format": "csv"}, headers=spender.headers)
    assert reply.headers["content-type"] == "text/csv; charset=utf-8"
    lines = reply.text.splitlines()
    assert run(meter, f"{options} --account {spender.name} --csv").splitlines() == lines
    table = list(csv.DictReader(lines))
    assert {row["label"] for row in table} == {"", f"'{FORMULA}"}
    assert [int(row["billed_tokens"]) for row in table] == [row["billed_tokens"] for row in report["data"]]


def test_a_spreadsheet_that_divides_at_semicolons_finds_no_formula(meter, account):
    meter.new_key(account.name, label="a; b;=1+1; @c;").post(CHAT)
    reply = meter.server.get("/v1/usage?by=day,key&format=csv", headers=account.headers)
    assert list(csv.reader(reply.text.splitlines(), delimiter=";"))[1][1:4] == [" b", "'=1+1", "' @c"]


@pytest.mark.parametrize(
    "query", ["from=yesterday", "from=2030-05-11&to=2030-05-10", "to=2030-02-30", "by=colour", "by=", "format=xml"]
)
def test_a_bad_query_is_named(meter, spender, query):
    reply = meter.server.get(f"/v1/usage?{query}", headers=spender.headers)
    assert reply.status_code == 400
    assert reply.json()["error"]["message"].startswith(f"{query.partition('=')[0]}: ")


@pytest.mark.parametrize(
    ("line", "path", "message"),
    [
        ("usage --account nobody", "/usage?account=nobody", "unknown account: nobody"),
        ("usage --model nothing", "/usage?model=nothing", "unknown model: nothing"),
        ("usage --key zk-1", "/usage?key=zk-1", "there is no key with this id"),
        ("account requests nobody", "/accounts/nobody/requests", "unknown account: nobody"),
        ("account requests {} --model nothing", "/accounts/{}/requests?model=nothing", "unknown model: nothing"),
    ],
)
def test_an_unknown_filter_is_an_error_and_no_empty_list(meter, spender, line, path, message):
    with pytest.raises(NotFound, match=message):
        run(meter, line.format(spender.name))
    reply = meter.admin.get(path.format(spender.name))
    assert (reply.status_code, reply.json()["error"]["message"]) == (404, message)


def test_a_request_that_took_a_call_was_not_paid_for(spender):
    assert [(row["paid_with"], row["paid"], row["cost"]) for row in spender.requests()[:3]] == [
        (None, "0.00", "0.00"),
        ("calls", "0.00", "0.012"),
        ("tokens", "0.00268", "0.00268"),
    ]


def test_top_ups_are_listed(account):
    for tokens in (10**6, 2 * 10**6):
        account.top_up(tokens)
        account.post(CHAT)
    assert [row["dollars"] for row in account.get("/v1/top-ups")["data"]] == ["10.00", "5.00"]
