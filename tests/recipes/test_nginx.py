import httpx
import pytest

from support.recipes import nginx
from support.reference import STARTER
from support.server import KEY, serve

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


@pytest.fixture(scope="module")
def front(server, tmp_path_factory):
    with (
        nginx(tmp_path_factory.mktemp("nginx"), server.port) as url,
        httpx.Client(base_url=url, headers={"x-api-key": KEY}, timeout=60, trust_env=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/tokenize", {"text": "Hello"}),
        ("/v1/messages/count_tokens?beta=true", {"messages": HELLO}),
        ("/v1/messages/count_tokens", {"messages": HELLO, "metadata": {"padding": "x" * 30_000_000}}),
        ("/v1/responses/input_tokens", {"input": "Hello"}),
    ],
)
def test_counts_go_to_zenbat(front, server, path, fields):
    body = {"model": STARTER, **fields}
    reply = front.post(path, json=body)
    assert reply.status_code == 200
    assert reply.json() == server.post(path, body).json()


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "/v1/responses", "/v1/models", "/metrics", "/v1/tokenizer"])
def test_all_else_goes_to_the_engine(front, path):
    assert front.post(path, json={}).text == "engine"


def test_the_clients_key_is_still_checked(front):
    assert front.post("/v1/tokenize", json={}, headers={"x-api-key": "wrong"}).status_code == 401
