"""Sizes come from headers: pixels are never decoded, and URLs never fetched."""

import base64
import re
import struct
from contextlib import suppress

from zenbat.errors import InvalidRequest

# Holds the header of all but a JPEG with much metadata.
_HEAD_CHARS = 4096
# The markers that a length follows, and those among them that start a frame.
_JPEG_SEGMENT = re.compile(rb"\xff[\xc0-\xcf\xda-\xfe]")
_JPEG_FRAMES = set(range(0xC0, 0xD0)) - {0xC4, 0xC8, 0xCC}
_UNREADABLE = (ValueError, struct.error)


def image_size(url: str, path: str) -> tuple[int, int] | None:
    """The width and height of the image in a data URL. None for an http(s) URL. `path` is for error messages."""
    start = url[:8].lower()
    if start.startswith(("http://", "https://")):
        return None
    header, _, data = url.partition(",")
    if not start.startswith("data:") or not header.lower().endswith(";base64"):
        raise InvalidRequest(f"{path}: cannot read the image: its URL is neither http(s) nor data:...;base64,")
    return base64_size(data, path)


def base64_size(data: str, path: str) -> tuple[int, int]:
    size = None
    with suppress(*_UNREADABLE):
        size = _size(_decode(data[:_HEAD_CHARS]))
    try:
        width, height = size or _size(_decode(data))
    except _UNREADABLE as error:
        raise InvalidRequest(f"{path}: cannot read the image: {error}") from None
    if not width or not height:
        raise InvalidRequest(f"{path}: cannot read the image: its header gives a size of {width} x {height}")
    return width, height


def _decode(data: str) -> bytes:
    text = "".join(data.split()).rstrip("=")
    # The last character of a cut or unpadded text may hold less than a byte.
    text = text[:-1] if len(text) % 4 == 1 else text + "=" * (-len(text) % 4)
    try:
        return base64.b64decode(text.replace("-", "+").replace("_", "/"), validate=True)
    except ValueError:
        raise ValueError("its data is not base64") from None


def _size(data: bytes) -> tuple[int, int]:
    # Not Pillow, which refuses a large size, inflates metadata and sets up a canvas even where no pixel is read.
    if data.startswith(b"\x89PNG") and data[12:16] == b"IHDR":
        return struct.unpack_from(">II", data, 16)
    if data.startswith(b"\xff\xd8"):
        height, width = struct.unpack_from(">HH", _jpeg_frame_header(data), 5)
        return width, height
    if data.startswith((b"GIF87a", b"GIF89a")):
        return struct.unpack_from("<HH", data, 6)
    if data.startswith(b"RIFF") and data[8:12] == b"WEBP":
        return _webp_size(data)
    raise ValueError("it is not a PNG, JPEG, GIF or WebP file")


def _jpeg_frame_header(data: bytes) -> bytes:
    position = 2
    while marker := _JPEG_SEGMENT.search(data, position):
        position = marker.end() + int.from_bytes(data[marker.end() : marker.end() + 2])
        if data[marker.end() - 1] in _JPEG_FRAMES and position <= len(data):
            return data[marker.start() : position]
    raise ValueError("its JPEG header is cut or damaged")


def _webp_size(data: bytes) -> tuple[int, int]:
    """RFC 9649: the lossy, lossless and extended headers."""
    kind = data[12:16]
    if kind == b"VP8 " and data[23:26] == b"\x9d\x01\x2a":
        width, height = struct.unpack_from("<HH", data, 26)
        return width & 0x3FFF, height & 0x3FFF
    if kind == b"VP8L" and data[20:21] == b"\x2f":
        (bits,) = struct.unpack_from("<I", data, 21)
        return (bits & 0x3FFF) + 1, (bits >> 14 & 0x3FFF) + 1
    if kind == b"VP8X":
        width, height = (int.from_bytes(side, "little") + 1 for side in struct.unpack_from("3s3s", data, 24))
        return width, height
    raise ValueError("its WebP header is damaged")
