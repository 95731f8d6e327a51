"""A request's body as it arrives: its type, its size limit and its encoding."""

import asyncio
import zlib
from collections.abc import AsyncIterator, Callable
from compression import zstd
from functools import partial
from typing import Any

from litestar.types import Receive

from zenbat_app.http.config import MAX_BODY_BYTES, MIB
from zenbat_app.http.errors import ApiError, ClientGone, echo
from zenbat_app.http.keys import Headers

_GZIP = partial(zlib.decompressobj, wbits=zlib.MAX_WBITS | 16)
DECOMPRESSORS: dict[str, Callable[[], Any]] = {"gzip": _GZIP, "x-gzip": _GZIP, "zstd": zstd.ZstdDecompressor}
# A frame can be empty, and starting one costs as much as unpacking many kilobytes.
MAX_FRAMES = 1024


def declared_size(headers: Headers) -> int:
    return check_size(int(headers.get(b"content-length", 0)))


def check_size(size: int) -> int:
    if size > MAX_BODY_BYTES:
        raise ApiError(413, f"request body too large: the limit is {MAX_BODY_BYTES:,} bytes (32 MiB)")
    return size


def json_chunks(headers: Headers, receive: Receive) -> AsyncIterator[bytes]:
    kind = headers.get(b"content-type", b"").partition(b";")[0].strip().lower()
    if kind != b"application/json" and not (kind.startswith(b"application/") and kind.endswith(b"+json")):
        raise ApiError(415, "Expected request with `Content-Type: application/json`")
    encoding = headers.get(b"content-encoding", b"").decode("latin-1").strip().lower()
    if encoding in ("", "identity"):
        return _received(receive)
    if encoding not in DECOMPRESSORS:
        message = f"Content-Encoding {echo(encoding)} is not supported; send gzip, zstd or none"
        raise ApiError(415, message, headers={"accept-encoding": "gzip, zstd"})
    return _unpacked(_received(receive), encoding)


async def _received(receive: Receive) -> AsyncIterator[bytes]:
    size, more = 0, True
    while more:
        message = await receive()
        if message["type"] != "http.request":
            raise ClientGone
        chunk, more = message.get("body", b""), message.get("more_body", False)
        size = check_size(size + len(chunk))
        yield chunk


async def _unpacked(chunks: AsyncIterator[bytes], encoding: str) -> AsyncIterator[bytes]:
    """A megabyte at a time, so that the limit and the budget apply to what a small body becomes."""
    frame, frames, size = DECOMPRESSORS[encoding](), 1, 0
    try:
        async for packed in chunks:
            chunk = b""
            while packed or (chunk and not frame.eof):
                if frame.eof:
                    frame, frames = DECOMPRESSORS[encoding](), frames + 1
                    if frames > MAX_FRAMES:
                        raise ApiError(400, f"the {encoding} body has more than {MAX_FRAMES:,} frames")
                chunk = frame.decompress(packed, min(MIB, MAX_BODY_BYTES + 1 - size))
                size = check_size(size + len(chunk))
                # zlib hands back the input that it has not reached, and zstd keeps it.
                packed = frame.unused_data if frame.eof else getattr(frame, "unconsumed_tail", b"")
                yield chunk
                await asyncio.sleep(0)
            # Tells the reader that the client is not idle.
            yield b""
    except (zlib.error, zstd.ZstdError) as error:
        raise ApiError(400, f"the body is not valid {encoding}: {error}") from None
    if not frame.eof:
        raise ApiError(400, f"the body is not valid {encoding}: it is cut short")
