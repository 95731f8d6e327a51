"""The counting API's replies and errors, word for word."""

import http.client
import json

import httpx
import pytest

from support.reference import STARTER
from support.server import KEY, chat

TOKENIZE, COUNT = "/v1/tokenize", "/v1/messages/count_tokens"
BYTES = "Org/Bytes"
JSON = {"content-type": "application/json"}
DESERIALIZE = "Failed to deserialize the JSON body into the target type: "
UNAVAILABLE = "token counting is temporarily unavailable for this model"
MIB = 2**20
both = pytest.mark.parametrize("path", [TOKENIZE, COUNT])


def openai_error(message, kind="invalid_request_error"):
    return {"error": {"type": kind, "message": message}}


def own_error(path, *error):
    return ({"type": "error"} if path == COUNT else {}) | openai_error(*error)


def unknown(path, model):
    return own_error(path, f"{path.split('/')[-1]} is available for the hosted open models; unknown model: {model}")


@pytest.fixture(params=["whole", "chunked"])
def post(server, request):
    """A body with a length and a chunked one must agree."""

    def send(path, body):
        raw = body if isinstance(body, bytes) else json.dumps(body, ensure_ascii=False).encode()
        reply = server.client.post(path, content=raw if request.param == "whole" else iter([raw]), headers=JSON)
        assert reply.headers["content-type"] == "application/json"
        return reply.status_code, reply.json()

    return send


def test_counts_stay_the_same_once_a_model_is_counted_in_place(post):
    for size in range(20):
        assert post(TOKENIZE, {"model": "org/BYTES", "text": "é" * size}) == (200, {"model": BYTES, "tokens": 2 * size})
        assert post(COUNT + "?beta=true", chat(BYTES, "a" * size)) == (200, {"input_tokens": size})


def test_text_wins_and_nulls_are_absent(post):
    assert post(TOKENIZE, chat(BYTES, "long text") | {"text": ""})[1]["tokens"] == 0
    assert post(TOKENIZE, chat(BYTES, "abc") | {"text": None, "tools": None})[1]["tokens"] == 3


@both
def test_a_growing_history_is_counted_whole(post, path):
    body = {"model": BYTES, "messages": []}
    for turn in range(1, 12):
        body["messages"].append({"role": "user", "content": chr(96 + turn) * 20_000})
        assert turn * 20_000 in post(path, body)[1].values()


def test_uncounted_parts_are_listed(post):
    pdf = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "AAAA"}}
    reply = post(COUNT, chat(BYTES, [{"type": "text", "text": "abc"}, pdf]))
    assert reply == (200, {"input_tokens": 3, "uncounted": ["messages[0].content[1]: document"]})


@both
@pytest.mark.parametrize("model", ["Gpt-5", "", "Only-Batch"])
def test_unknown_model(post, path, model):
    assert post(path, chat(model, "a")) == (400, unknown(path, model))


def test_no_model(post):
    assert post(COUNT, {"messages": []}) == (400, unknown(COUNT, ""))
    assert post(TOKENIZE, {"text": "a"}) == (422, openai_error(DESERIALIZE + "model: Field required"))


def test_a_long_id_is_not_echoed_whole(post):
    status, reply = post(TOKENIZE, {"model": "m" * 100_000, "text": ""})
    assert status == 400 and len(reply["error"]["message"]) < 1200


def test_neither_text_nor_messages(post):
    assert post(TOKENIZE, {"model": BYTES}) == (400, openai_error("send `text` or `messages`"))


@pytest.mark.parametrize("rest", [{"text": "a"}, {"messages": []}])
def test_system_points_to_count_tokens(post, rest):
    status, reply = post(TOKENIZE, {"model": BYTES, "system": "s", **rest})
    assert status == 400 and COUNT in reply["error"]["message"]


@pytest.mark.parametrize(
    ("path", "body", "place"),
    [
        (COUNT, {"model": BYTES}, "messages"),
        (COUNT, {"model": "nope"}, "messages"),
        (COUNT, {"model": 1, "messages": []}, "model"),
        (COUNT, chat("Missing", 5), "messages[0].content"),
        (TOKENIZE, {"model": BYTES, "text": 5}, "text"),
        (TOKENIZE, {"model": BYTES, "messages": "a"}, "messages"),
        (TOKENIZE, {"model": BYTES, "text": "a", "tools": {}}, "tools"),
        (TOKENIZE, [], "the body"),
    ],
)
def test_wrong_fields(post, path, body, place):
    status, reply = post(path, body)
    assert (status, list(reply)) == (422, ["error"])
    assert reply["error"]["message"].startswith(f"{DESERIALIZE}{place}: ")


@both
@pytest.mark.parametrize("raw", [b"", b"{", b'{"model": "\\ud800"}', b'{"model": "\xff"}'])
def test_not_json(post, path, raw):
    status, reply = post(path, raw)
    assert (status, list(reply)) == (400, ["error"])
    assert "not valid JSON" in reply["error"]["message"]


def test_text_limit_is_in_bytes(post):
    assert post(TOKENIZE, {"model": BYTES, "text": "é" * 2_000_000})[1]["tokens"] == 4_000_000
    for text in ("é" * 2_000_000 + "a", "a" * 4_000_001):
        assert post(TOKENIZE, {"model": "Missing", "text": text}) == (413, openai_error("text too long"))


def test_body_limit(post):
    body = json.dumps(chat(BYTES, "abc")).encode()
    assert post(COUNT, body.ljust(32 * MIB)) == (200, {"input_tokens": 3})
    status, reply = post(COUNT, body.ljust(32 * MIB + 1))
    assert (status, list(reply)) == (413, ["error"])


@both
def test_refused_unavailable_and_crashed(server, post, path):
    assert post(path, chat("Moody", "refuse")) == (400, own_error(path, "this format refuses that"))
    assert post(path, chat("Missing", "a")) == (503, own_error(path, UNAVAILABLE, "api_error"))
    assert post(path, chat("Moody", "crash s3cret")) == (500, openai_error("internal server error", "api_error"))
    assert "absent.json" in server.log and "ZeroDivisionError" in server.log and "s3cret" not in server.log


@pytest.mark.parametrize(("method", "path"), [("POST", TOKENIZE), ("POST", COUNT), ("GET", "/v1/models/x")])
@pytest.mark.parametrize(
    ("headers", "message"),
    [
        ({}, "Missing authentication"),
        ({"authorization": "Bearer"}, "Missing authentication"),
        ({"authorization": f"Bearer {KEY}x"}, "Invalid API key"),
        ({"x-api-key": KEY[:-1]}, "Invalid API key"),
        ({"x-api-key": b"\xff\xfe"}, "Invalid API key"),
        ({"authorization": "Bearer “key”".encode()}, "Invalid API key"),
    ],
)
def test_bad_keys(server, method, path, headers, message):
    request = httpx.Request(method, server.url + path, headers=headers | JSON, content=b"{}")
    reply = server.client.send(request)
    assert (reply.status_code, reply.json()) == (401, openai_error(message, "authentication_error"))


@pytest.mark.parametrize(
    "headers",
    [
        {"authorization": f"bearer  {KEY}"},
        {"authorization": "Bearer other", "x-api-key": KEY},
        {"content-type": "Application/JSON; charset=utf-8", "anthropic-version": "x", "x-note": b"\xe9"},
        # As Java's HttpClient and `curl --http2` send.
        {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""},
    ],
)
def test_accepted_headers(server, headers):
    assert server.post(COUNT, chat(BYTES, "abc"), headers=headers).json() == {"input_tokens": 3}
    assert server.get("/v1/models", headers=headers).status_code == 200


@both
@pytest.mark.parametrize("headers", [{}, {"content-type": "text/plain"}, {"content-type": b"\xff"}])
def test_content_type(server, path, headers):
    reply = server.client.post(path, content=json.dumps(chat(BYTES, "a")), headers=headers)
    expected = openai_error("Expected request with `Content-Type: application/json`")
    assert (reply.status_code, reply.json()) == (415, expected)


@pytest.mark.parametrize(
    ("path", "key", "status"), [(TOKENIZE, "bad", 401), (TOKENIZE, KEY, 413), ("/no", KEY, 404), ("/health", KEY, 405)]
)
def test_an_early_refusal_reaches_a_client_that_is_still_writing(server, path, key, status):
    connection = http.client.HTTPConnection("127.0.0.1", server.port)
    connection.request("POST", path, b" " * 40 * MIB, JSON | {"x-api-key": key})
    reply = connection.getresponse()
    assert (reply.status, list(json.load(reply))) == (status, ["error"])
    connection.close()


def test_wrong_method(server):
    reply = server.get(TOKENIZE)
    assert (reply.status_code, reply.headers["allow"], list(reply.json())) == (405, "POST, OPTIONS", ["error"])


def test_models(server):
    listed = server.get("/v1/models").json()
    ids = [entry["id"] for entry in listed["data"]]
    assert listed | {"data": 0} == {
        "object": "list",
        "data": 0,
        "has_more": False,
        "first_id": ids[0],
        "last_id": ids[-1],
    }
    entries = dict(zip(ids, listed["data"], strict=True))
    assert entries["Only-Tokenize"]["endpoints"] == [TOKENIZE]
    assert (entries[BYTES]["max_input_tokens"], entries[STARTER]["max_input_tokens"]) == (None, 8192)
    for spelling in ("org/bytes", "Org%2FBytes"):
        assert server.get(f"/v1/models/{spelling}").json() == entries[BYTES]


def test_health_needs_no_key(server):
    assert server.client.send(httpx.Request("GET", server.url + "/health")).json() == {"status": "ok"}
