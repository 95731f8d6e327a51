"""Keys, the callers' own figures and the admin API."""

import anthropic
import httpx
import openai
import pytest
import schemathesis

from support.meter import ADMIN_KEY, CHARGE, PROMPT, Account, body_for
from support.reference import STARTER
from support.server import KEY, wait_for
from support.upstream import CHAT, ENDPOINTS, MESSAGES, RESPONSES


@pytest.mark.parametrize("endpoint", ENDPOINTS)
@pytest.mark.parametrize("key", [KEY, ADMIN_KEY, f"zk-{'0' * 12}-{'0' * 48}"])
def test_only_an_accounts_key_may_call_a_model(meter, endpoint, key):
    with pytest.raises((openai.AuthenticationError, anthropic.AuthenticationError), match="Invalid API key"):
        Account(meter, "", key).call(endpoint)
    for path in ("/v1/balance", "/v1/account", "/v1/requests"):
        assert meter.server.get(path, headers={"authorization": f"Bearer {key}"}).status_code == 401


def test_no_key_and_a_wrong_method(meter, account):
    reply = httpx.post(meter.url + CHAT, json=body_for(CHAT), trust_env=False)
    assert reply.json() == {"error": {"type": "authentication_error", "message": "Missing authentication"}}
    assert meter.server.get(CHAT, headers=account.headers).status_code == 405


def test_the_openapi_document_describes_the_meter(meter, account):
    document = meter.server.get("/openapi.json").json()
    api = schemathesis.openapi.from_dict(document)
    api.validate()
    top_up = document["paths"]["/admin/accounts/{name}/credit"]["post"]
    assert [parameter["name"] for parameter in top_up["parameters"]] == ["name", "Idempotency-Key"]
    assert "requestBody" in top_up
    replies = {(path, "POST"): meter.account("none").post(path) for path in ENDPOINTS}
    replies |= {
        (path, "GET"): meter.server.get(path, headers=account.headers) for path in ("/v1/balance", "/v1/requests")
    }
    replies["/admin/accounts", "GET"] = meter.admin.get("/accounts")
    for (path, method), reply in replies.items():
        assert str(reply.status_code) in document["paths"][path][method.lower()]["responses"]
        api[path][method].validate_response(reply)


def test_counting_is_free_and_unlisted(meter, prompt_tokens):
    account = meter.account("none")
    assert account.anthropic.messages.count_tokens(model=STARTER, messages=PROMPT).input_tokens == prompt_tokens
    assert meter.server.post("/v1/tokenize", body_for(CHAT)).json()["tokens"] == prompt_tokens
    assert account.requests() == []


def test_models_list_what_can_be_called(account):
    endpoints = {model.id: model.endpoints for model in account.openai.models.list()}
    assert {"/v1/tokenize", *ENDPOINTS} <= set(endpoints[STARTER])
    assert endpoints["uncountable"] == [CHAT, MESSAGES]
    assert CHAT not in endpoints["GLM-5.2-3BIT-REAP"]
    models = list(account.anthropic.models.list())
    flags = [model.callable for model in models]
    assert flags == sorted(flags, reverse=True) == [CHAT in endpoints[model.id] for model in models]
    largest = {model.id: model.max_tokens for model in models}
    assert (largest[STARTER], largest["roomy"], largest["GLM-5.2-3BIT-REAP"]) == (65_536, 128_000, None)
    for endpoint, model in ((CHAT, "GLM-5.2-3BIT-REAP"), ("/v1/tokenize", "uncountable")):
        reply = account.post(endpoint, model)
        assert reply.status_code == 400
        assert reply.json()["error"]["message"].endswith(f"unknown model: {model}")


def test_a_format_that_the_upstream_lacks_is_named(account):
    message = account.post(RESPONSES, "uncountable").json()["error"]["message"]
    assert message.startswith(f"the server of uncountable does not speak {RESPONSES}")
    assert message.endswith(f"try {CHAT} or {MESSAGES}")
    # As FastAPI and llama.cpp say it. It takes no call.
    for said in ({"detail": "Not Found"}, {"error": {"message": "File Not Found", "code": 404}}):
        reply = account.post(MESSAGES, "by-the-call", mock={"status": 404, "reply": said})
        assert (reply.status_code, f"does not speak {MESSAGES}" in reply.text) == (400, True)
    assert account.get("/v1/account")["calls_left"] == 5
    said = {"error": {"message": "The model `m` was not found"}}
    assert account.post(CHAT, mock={"status": 404, "reply": said}).json() == said


def test_requests_are_paged_newest_first_and_private(meter, account):
    neighbour = meter.account()
    ids = [account.post(CHAT).headers["x-request-id"] for _ in range(5)][::-1]
    first = account.get("/v1/requests", limit=3)
    second = account.get("/v1/requests", limit=3, after=first["last_id"])
    assert [request["id"] for request in first["data"] + second["data"]] == ids
    assert (first["has_more"], second["has_more"]) == (True, False)
    assert neighbour.get("/v1/requests", after=ids[0], account=account.name)["data"] == []
    assert neighbour.get("/v1/account", name=account.name)["name"] == neighbour.name
    for query in ("limit=0", "limit=1001", "limit=x", "after=%00"):
        assert meter.server.get(f"/v1/requests?{query}", headers=account.headers).status_code == 400


def test_the_spend_is_that_of_the_last_30_days(meter, account):
    account.call(CHAT)
    meter.set_time("2030-06-09T12:00:00")
    account.call(CHAT)
    assert account.get("/v1/account")["spend_30_days"] == {"tokens": 2 * CHARGE, "dollars": "0.00536"}
    meter.set_time("2030-06-09T12:00:01")
    assert account.get("/v1/account")["spend_30_days"] == {"tokens": CHARGE, "dollars": "0.00268"}


def test_the_admin_api_takes_only_its_own_key(meter, account):
    for key in (account.key, KEY, ADMIN_KEY + "x"):
        for method, path in (("GET", "/accounts"), ("POST", f"/accounts/{account.name}/credit"), ("DELETE", "/keys/k")):
            assert meter.admin.request(method, path, headers={"x-api-key": key}).status_code == 401
    assert Account(meter, "", ADMIN_KEY).post("/v1/tokenize").status_code == 401


@pytest.mark.parametrize(
    ("tokens", "dollars"),
    [(10**6, "5.00"), (2 * 10**6, "10.00"), (5 * 10**6, "25.00"), (1_000_001, "5.000005"), (10**8, "500.00")],
)
def test_credit_is_sold_at_one_rate(account, tokens, dollars):
    assert account.top_up(tokens).json()["dollars"] == dollars
    assert account.balance() == {"spendable": tokens + 100_000, "allowance": 100_000, "credit": tokens}


@pytest.mark.parametrize("tokens", [999_999, 10**8 + 1, 0, -(10**6), 10**30, 1e6, "1000000", True])
def test_other_amounts_are_refused(account, tokens):
    reply = account.top_up(tokens)
    assert reply.status_code == (400 if type(tokens) is int else 422)
    assert "tokens: " in reply.json()["error"]["message"]
    assert account.balance()["credit"] == 0


def test_a_top_up_is_applied_once(meter, account):
    payment = f"payment of {account.name}"
    assert [account.top_up(10**6, payment).json()["repeated"] for _ in range(2)] == [False, True]
    assert account.top_up(2 * 10**6, payment).status_code == 409
    assert meter.account().top_up(10**6, payment).status_code == 409
    assert meter.admin.post(f"/accounts/{account.name}/credit", json={"tokens": 10**6}).status_code == 400
    assert account.balance()["credit"] == 10**6


def test_the_entries_add_up_to_the_balance(meter, account):
    account.top_up(10**6)
    account.call(CHAT)
    meter.set_time("2030-05-11T00:00:00")
    path = f"/accounts/{account.name}"
    meter.admin.post(f"{path}/corrections", json={"tokens": -1_000_007}, headers={"idempotency-key": account.name})
    first = meter.admin.get(f"{path}/entries", params={"limit": 3}).json()
    entries = first["data"] + meter.admin.get(f"{path}/entries", params={"after": first["last_id"]}).json()["data"]
    kinds = ["allowance", "top-up", "charge", "expiry", "allowance", "correction", "repayment"]
    assert [entry["kind"] for entry in reversed(entries)] == kinds
    assert sum(entry["allowance"] for entry in entries) == account.balance()["allowance"] == 99_993
    assert sum(entry["credit"] for entry in entries) == account.balance()["credit"] == 0


def test_accounts_and_plans(meter, account):
    for body, status in (
        ({"name": account.name.upper(), "plan": "free"}, 409),
        ({"name": "a/b", "plan": "free"}, 400),
        ({"name": "new", "plan": "gold"}, 400),
        ({"name": "new", "plan": "free", "credit": 5}, 422),
    ):
        assert meter.admin.post("/accounts", json=body).status_code == status
    assert meter.admin.get("/accounts/new").status_code == 404
    assert meter.admin.get(f"/accounts/{account.name.upper()}").json()["spendable"] == 100_000
    assert account.name in [row["name"] for row in meter.admin.get("/accounts?limit=1000").json()["data"]]
    assert meter.admin.get("/plans").json()["data"][0] == {"name": "free", "daily_tokens": 10**5, "calls_per_period": 5}


def test_a_rotated_or_revoked_key_stops_working(meter, account):
    account.call(CHAT)
    [listed] = account.get("/v1/account")["keys"]
    rotated = meter.admin.post(f"/keys/{listed['id']}/rotate")
    assert rotated.headers["cache-control"] == "no-store"
    successor = Account(meter, account.name, rotated.json()["key"])
    assert (account.post(CHAT).status_code, successor.post(CHAT).status_code) == (401, 200)
    assert meter.admin.post(f"/keys/{listed['id']}/rotate").status_code == 409
    assert successor.key not in meter.admin.get(f"/accounts/{account.name}").text

    meter.admin.delete(f"/keys/{rotated.json()['id']}").raise_for_status()
    assert meter.server.get("/v1/balance", headers=successor.headers).status_code == 401
    wait_for(lambda: successor.post("/v1/tokenize").status_code == account.post("/v1/tokenize").status_code == 401)
    assert meter.admin.delete("/keys/none").status_code == 404
    assert meter.admin.post(f"/accounts/{account.name}/keys").status_code == 201
