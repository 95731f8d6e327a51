"""Every reference count, over HTTP."""

import json
from concurrent.futures import ThreadPoolExecutor

import pytest

from support.reference import COMPLETE, DEEPSEEK, GLM, MIMO_PRO, needs_data, vectors
from support.server import chat

pytestmark = needs_data
MAKERS = ["makers/deepseek-v4-api", "makers/deepseek-v4-fixtures", "makers/kimi-k3"]


@pytest.mark.parametrize("name", [*COMPLETE, MIMO_PRO, *MAKERS])
def test_vectors(server, name):
    cases = vectors(name)
    replies = [server.post(case["endpoint"], case["body"]).json() for case in cases]
    counts = [reply.get("tokens", reply.get("input_tokens", reply)) for reply in replies]
    assert cases and counts == [case["tokens"] for case in cases]


def test_long_vectors(server):
    for case in vectors("long/kimi"):
        text = case["unit"] * case["repeat"]
        bodies = [{"model": case["model"], "text": text}, chat(case["model"], text)]
        counts = [server.post("/v1/tokenize", body).json()["tokens"] for body in bodies]
        assert counts == [case["text_tokens"], case["chat_tokens"]], case["name"]


def test_vectors_on_the_pools_threads(server):
    """Padding makes each body too large for the event loop."""

    def count(case):
        raw = json.dumps(case["body"]).encode().ljust(20_000)
        reply = server.client.post(case["endpoint"], content=raw, headers={"content-type": "application/json"}).json()
        return reply.get("tokens", reply.get("input_tokens", reply))

    cases = vectors(GLM) + vectors(DEEPSEEK)
    with ThreadPoolExecutor(4) as pool:
        assert list(map(count, cases)) == list(pool.map(count, cases)) == [case["tokens"] for case in cases]
