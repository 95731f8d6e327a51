"""The batch route, and vLLM's two."""

import pytest

from support.reference import STARTER
from support.server import chat

BYTES = "Org/Bytes"


def test_batch_counts_what_it_can(server):
    items = [
        "abc",
        chat("a-model-that-we-lack", "de"),
        {"system": "f", "messages": [{"role": "user", "content": [{"type": "redacted_thinking"}]}]},
        # The engine puts the tokenizer's start token in front of this format.
        {"input": "ghij"},
        5,
        {"messages": [{"role": 5}]},
        chat(STARTER, "a"),
    ]
    reply = server.post("/v1/batch", {"model": BYTES.lower(), "items": items}).json()
    assert (reply["model"], reply["tokens"], reply["errors"]) == (BYTES, 11, 3)
    assert [result.get("tokens") for result in reply["results"]] == [3, 2, 1, 5, None, None, None]
    assert reply["results"][2]["uncounted"] == ["messages[0].content[0]: redacted_thinking"]
    assert "messages[0].role" in reply["results"][5]["error"]["message"]


def test_batch_limit(server):
    assert server.post("/v1/batch", {"model": "Only-Batch", "items": ["a"] * 10_000}).json()["tokens"] == 10_000
    reply = server.post("/v1/batch", {"model": BYTES, "items": ["a"] * 10_001})
    assert reply.status_code == 400 and "10,000" in reply.text


@pytest.mark.parametrize("path", ["/v1/batch", "/tokenize", "/detokenize", "/v1/responses/input_tokens"])
def test_an_undeclared_path_is_like_an_unknown_model(server, path):
    reply = server.post(path, {"model": "Only-Tokenize", "items": [], "prompt": "", "tokens": [], "input": ""})
    assert reply.status_code == 400 and reply.json()["error"]["message"].endswith("unknown model: Only-Tokenize")


def test_ids_and_back(server, bare_tokenizer):
    text = "Hello, 世界<|im_end|>"
    ids = bare_tokenizer.encode(text).ids
    reply = server.post("/tokenize", {"model": STARTER, "prompt": text}).json()
    assert reply == {"count": len(ids), "max_model_len": 8192, "tokens": ids, "token_strs": None}
    assert server.post("/detokenize", {"model": STARTER, "tokens": ids}).json() == {"prompt": text}


def test_messages_and_token_strings(server, bare_tokenizer, hello_ids):
    reply = server.post("/tokenize", chat(STARTER, "Hello") | {"return_token_strs": True}).json()
    assert reply["tokens"] == hello_ids
    assert reply["token_strs"] == [bare_tokenizer.id_to_token(token) for token in hello_ids]


@pytest.mark.parametrize(
    ("body", "tokens"),
    [
        ({"prompt": "a"}, [1, 97]),
        ({"prompt": "a", "add_special_tokens": False}, [97]),
        (chat(BYTES, "a"), [97]),
        (chat(BYTES, "a") | {"add_special_tokens": True}, [1, 97]),
    ],
)
def test_start_tokens_follow_vllms_defaults(server, body, tokens):
    assert server.post("/tokenize", {"model": BYTES} | body).json()["tokens"] == tokens


@pytest.mark.parametrize(
    ("path", "body", "status", "named"),
    [
        ("/tokenize", {}, 400, "`prompt` or `messages`"),
        ("/tokenize", chat(STARTER, "a") | {"chat_template": "{{ 1 }}"}, 400, "chat_template"),
        ("/tokenize", chat(STARTER, [{"type": "image_url", "image_url": "https://example.com/a"}]), 400, "image"),
        ("/detokenize", {"tokens": [1, 2**40]}, 400, str(2**40)),
        ("/detokenize", {"tokens": [1, -1]}, 422, "tokens[1]"),
    ],
)
def test_refusals(server, path, body, status, named):
    reply = server.post(path, {"model": STARTER} | body)
    assert reply.status_code == status and named in reply.json()["error"]["message"]
