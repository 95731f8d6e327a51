"""Keys' limits, what an owner may do with keys, and suspension."""

import json
from contextlib import ExitStack, closing

import pytest
from sqlalchemy import select

from support.meter import CHARGE, Account, body_for, price
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS
from zenbat import Settings
from zenbat_meter.config import Config
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.schema import accounts


def send(account, method, path, /, **body):
    return account.meter.server.client.request(method, path, json=body or None, headers=account.headers)


def made_by(account, **fields):
    return Account(account.meter, account.name, send(account, "POST", "/v1/keys", **fields).json()["key"])


def id_of(account):
    return account.key[:15]


def listed(account):
    return next(key for key in account.get("/v1/keys")["data"] if key["id"] == id_of(account))


def test_a_spending_cap_holds_the_most_that_open_requests_can_cost(meter, account, upstream, prompt_tokens):
    most = price(prompt_tokens, 1000)
    capped = meter.new_key(account.name, spending_cap=3 * most)
    with ExitStack() as stack:
        for _ in range(3):
            stack.enter_context(capped.open(CHAT, max_tokens=1000, mock={"hold": account.name}))
        wait_for(lambda: len(upstream.holding(account.name)) == 3)
        reply = capped.post(CHAT, max_tokens=1)
        assert (reply.status_code, reply.headers["x-should-retry"]) == (429, "false")
        assert "spending cap has 0 tokens left" in reply.text
        assert meter.audit() == []
        upstream.release(account.name)
        account.settled()
    assert listed(capped)["cap_left"] == 3 * (most - CHARGE)
    meter.set_time("2030-05-11T12:00:00")
    assert capped.post(CHAT, max_tokens=2000).status_code == 429
    assert account.post(CHAT, max_tokens=2000).status_code == 200


def test_a_cap_counts_the_output_at_its_price(meter, account):
    # At $8.00, 1,000 tokens of output are 1,600 of the balance.
    capped = meter.new_key(account.name, spending_cap=1500)
    assert capped.post("/v1/responses", "by-the-call", max_output_tokens=1000).status_code == 429


def test_a_key_expires(meter, account):
    brief = meter.new_key(account.name, expires="2030-05-10T14:30:00+02:00")
    meter.set_time("2030-05-10T12:29:59")
    assert brief.post(CHAT).status_code == 200
    meter.set_time("2030-05-10T12:30:00")
    assert [brief.post(path).status_code for path in (CHAT, "/v1/tokenize", "/v1/keys")] == [401] * 3
    assert {key["state"] for key in account.get("/v1/keys")["data"]} == {"active", "expired"}


def test_a_key_calls_only_its_models(meter, account):
    narrow = meter.new_key(account.name, models=["SMALL"])
    assert [narrow.post(CHAT, model).status_code for model in (STARTER.lower(), "small")] == [200, 200]
    reply = narrow.post(CHAT, "by-the-call")
    assert (reply.status_code, reply.json()["error"]["type"]) == (403, "permission_error")
    assert [model.id for model in narrow.openai.models.list() if model.callable or CHAT in model.endpoints] == [STARTER]


@pytest.mark.parametrize(
    ("fields", "status"),
    [
        ({"spending_cap": -1}, 400),
        ({"spending_cap": "5"}, 422),
        ({"expires": "soon"}, 400),
        ({"expires": "2030-05-10"}, 400),
        ({"models": []}, 400),
        ({"models": ["nobody"]}, 400),
        ({"label": "two\nlines"}, 400),
        ({"account": "another"}, 422),
    ],
    ids=str,
)
def test_a_bad_limit_is_named(account, fields, status):
    reply = send(account, "POST", "/v1/keys", **fields)
    assert (reply.status_code, f"{next(iter(fields))}: " in reply.text) == (status, True)
    assert len(account.get("/v1/keys")["data"]) == 1


def test_an_owner_replaces_a_leaked_key(account):
    successor = made_by(account, label="new laptop")
    assert send(successor, "DELETE", f"/v1/keys/{id_of(account)}").json() == {"id": id_of(account), "revoked": True}
    assert (account.post(CHAT).status_code, successor.post(CHAT).status_code) == (401, 200)
    assert send(account, "POST", "/v1/keys").status_code == 401
    assert (listed(successor)["label"], listed(successor)["made_by"]) == ("new laptop", id_of(account))


def test_the_last_key_may_revoke_itself(account):
    assert send(account, "DELETE", f"/v1/keys/{id_of(account)}").status_code == 200
    assert send(account, "GET", "/v1/balance").status_code == 401


def test_another_accounts_key_is_as_if_it_did_not_exist(meter, account):
    neighbour = meter.account()
    for method, path in (("DELETE", "/v1/keys/{}"), ("POST", "/v1/keys/{}/rotate"), ("GET", "/v1/usage?key={}")):
        theirs, unknown = (send(account, method, path.format(id)) for id in (id_of(neighbour), f"zk-{'0' * 12}"))
        assert (theirs.status_code, theirs.text) == (404, unknown.text)
    assert neighbour.post(CHAT).status_code == 200


def test_a_limited_key_makes_no_less_limited_one(meter, account):
    limits = {"spending_cap": 5000, "expires": "2030-06-01T00:00:00Z", "models": [STARTER]}
    limited = meter.new_key(account.name, **limits)
    for wider in ({"spending_cap": 5001}, {"expires": "2030-06-02"}, {"models": [STARTER, "uncountable"]}):
        assert send(limited, "POST", "/v1/keys", **wider).status_code == 403
    child = listed(made_by(limited, spending_cap=None, expires=None, models=None))
    assert child == child | limits
    for method, path in (("DELETE", ""), ("POST", "/rotate")):
        assert send(limited, method, f"/v1/keys/{id_of(account)}{path}").status_code == 403


def test_new_keys_do_not_renew_a_cap(meter, account):
    capped = meter.new_key(account.name, spending_cap=2 * CHARGE)
    made_by(capped, spending_cap=2 * CHARGE).post(CHAT, max_tokens=500).raise_for_status()
    rotated = Account(meter, account.name, send(capped, "POST", f"/v1/keys/{id_of(capped)}/rotate").json()["key"])
    rotated.post(CHAT, max_tokens=500).raise_for_status()
    assert made_by(rotated, spending_cap=2 * CHARGE).post(CHAT, max_tokens=1).status_code == 429
    assert meter.audit() == []


def test_a_suspended_account_calls_no_model_and_keeps_its_balance(meter, account, upstream):
    def suspend(suspended):
        meter.admin.patch(f"/accounts/{account.name}", json={"suspended": suspended}).raise_for_status()

    events = account.call(CHAT, stream=True, hold=account.name, after=1)
    suspend(True)
    for endpoint in ENDPOINTS:
        reply = account.post(endpoint, "by-the-call")
        assert (reply.status_code, "suspended" in reply.json()["error"]["message"]) == (403, True)
    upstream.release(account.name)
    assert list(events)[-1].usage.prompt_tokens == 1000
    assert (account.get("/v1/account")["suspended"], account.balance()["spendable"]) == (True, 100_000 - CHARGE)
    suspend(False)
    assert account.post(CHAT).status_code == 200


@pytest.mark.parametrize(("change", "status"), [("revoked", 401), ("expired", 401), ("suspended", 403)])
def test_a_key_that_ends_while_its_body_arrives_calls_no_model(meter, account, change, status):
    caller = meter.new_key(account.name, expires="2030-05-10T12:00:10Z")
    ledger = Ledger(Config(Settings.load(meter.config)))

    def has_arrived():
        with ledger.database.reading() as connection:
            return connection.scalar(select(accounts.c.minute_requests).where(accounts.c.name == account.name))

    def slow_body():
        yield b" "
        wait_for(has_arrived)
        match change:
            case "revoked":
                send(account, "DELETE", f"/v1/keys/{id_of(caller)}").raise_for_status()
            case "expired":
                meter.set_time("2030-05-10T12:00:10")
            case "suspended":
                meter.admin.patch(f"/accounts/{account.name}", json={"suspended": True}).raise_for_status()
        yield json.dumps(body_for(CHAT)).encode()

    with closing(ledger.database):
        headers = caller.headers | {"content-type": "application/json"}
        assert meter.server.client.post(CHAT, content=slow_body(), headers=headers).status_code == status
    assert account.requests() == []
