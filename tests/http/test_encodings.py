"""Compressed bodies."""

import asyncio
import gzip
import json
import random
from compression import zstd

import pytest

from support.server import chat
from zenbat_app import MAX_BODY_BYTES, ApiError
from zenbat_app.http.body import json_chunks

COUNT = "/v1/messages/count_tokens"
PACK = {"gzip": gzip.compress, "zstd": zstd.compress}
both = pytest.mark.parametrize("encoding", PACK)


def post(server, content, encoding):
    headers = {"content-type": "application/json", "content-encoding": encoding}
    reply = server.client.post(COUNT, content=content, headers=headers)
    return reply.status_code, reply.json()


def raw_chat(text):
    return json.dumps(chat("Org/Bytes", text)).encode()


@both
@pytest.mark.parametrize("size", [2, 100_000, 3_000_000])
def test_whole_in_frames_and_in_chunks(server, encoding, size):
    raw, pack = raw_chat(random.Random(size).randbytes(size // 2).hex()), PACK[encoding]
    packed = pack(raw)
    for content in (packed, pack(raw[:9]) + pack(b"") + pack(raw[9:]), iter([packed[:5], packed[5:-1], packed[-1:]])):
        assert post(server, content, encoding.upper()) == (200, {"input_tokens": size})


@both
def test_the_limit_is_on_the_unpacked_bytes(server, encoding):
    assert post(server, PACK[encoding](raw_chat("abc").ljust(MAX_BODY_BYTES)), encoding) == (200, {"input_tokens": 3})
    assert post(server, PACK[encoding](raw_chat("abc").ljust(MAX_BODY_BYTES + 1)), encoding)[0] == 413


@both
def test_no_more_than_the_limit_is_unpacked(encoding):
    sizes = []

    async def receive():
        return {"type": "http.request", "body": PACK[encoding](bytes(20 * 2**20)) * 500}

    async def read():
        headers = {b"content-type": b"application/json", b"content-encoding": encoding.encode()}
        async for chunk in json_chunks(headers, receive):
            sizes.append(len(chunk))

    with pytest.raises(ApiError, match="too large"):
        asyncio.run(read())
    assert sum(sizes) == MAX_BODY_BYTES and max(sizes) == 2**20


@both
def test_a_broken_body_names_its_encoding(server, encoding):
    packed = PACK[encoding](raw_chat("abc"))
    for content in (b"", raw_chat("abc"), packed[:-1], packed + b"trailing", PACK[encoding](b"") * 2000 + packed):
        status, reply = post(server, content, encoding)
        assert status == 400 and encoding in reply["error"]["message"]


@pytest.mark.parametrize("encoding", ["br", "deflate", "gzip, zstd"])
def test_any_other_encoding_is_a_415(server, encoding):
    status, reply = post(server, raw_chat("abc"), encoding)
    assert status == 415 and encoding in reply["error"]["message"]
    assert post(server, raw_chat("abc"), "identity")[0] == 200
