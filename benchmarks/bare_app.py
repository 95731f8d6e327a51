"""The least that a request can cost on this stack. Neither handler gives a right count."""

import os

import fastokens
import jiter
from litestar import Litestar, post


@post("/v1/{path:path}", status_code=200)
async def read(body: bytes) -> dict[str, int]:
    return {"tokens": 0, "input_tokens": 0}


def reading():
    return Litestar([read])


def tokenizing():
    """Parses the body, and tokenizes its text or its messages' contents. It checks and renders nothing."""
    os.environ["FASTOKENS_BPE_THREADS"] = "1"
    tokenizer = fastokens.Tokenizer.from_file(os.environ["TOKENIZER_JSON"])

    @post("/v1/tokenize", status_code=200)
    async def tokenize(body: bytes) -> dict[str, int]:
        request = jiter.from_json(body, cache_mode="keys")
        texts = [request["text"]] if "text" in request else [message["content"] for message in request["messages"]]
        return {"tokens": len(tokenizer.encode_batch_flat(texts)[0]) // 4}

    return Litestar([tokenize])
