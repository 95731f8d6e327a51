"""Every reference count, over HTTP."""

import pytest

from support.reference import COMPLETE, MIMO_PRO, needs_data, vectors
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
