import base64
import struct
import zlib
from io import BytesIO

import pytest
from PIL import Image

import zenbat
from support.reference import STARTER
from support.tiny import texts, user
from zenbat.requests import read_request


def picture(format, size=(1024, 768), mode="RGB", **options):
    buffer = BytesIO()
    Image.new(mode, size).save(buffer, format, **options)
    return buffer.getvalue()


def block(data):
    text = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/bmp", "data": text}}


def tokens(part):
    return sum(image.tokens for image in read_request([user([part])]).images)


@pytest.mark.parametrize(
    "options",
    [
        {"format": "PNG"},
        {"format": "GIF"},
        {"format": "JPEG"},
        {"format": "JPEG", "progressive": True, "icc_profile": b"p" * 300_000},
        {"format": "WEBP"},
        {"format": "WEBP", "lossless": True},
        {"format": "WEBP", "mode": "RGBA"},
    ],
)
def test_every_kind_whatever_its_media_type_wrapping_or_padding(options):
    data = picture(**options)
    plain = base64.b64encode(data).decode()
    wrapped = base64.encodebytes(data).decode().replace("\n", "\r\n")
    for text in (plain, plain.rstrip("="), wrapped, base64.urlsafe_b64encode(data).decode()):
        assert tokens(block(text)) == 1036
        assert tokens({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{text}"}}) == 1036
    assert [tokens(block(picture(size=size, **options))) for size in [(28, 28), (29, 28), (1, 57)]] == [1, 2, 3]


@pytest.mark.filterwarnings("error")
def test_a_jpegs_metadata_is_not_read():
    def segment(content):
        return b"\xff\xe1" + struct.pack(">H", len(content) + 2) + content

    damaged_exif = segment(b"Exif\0\0II*\0\x08\0\0\0\xff\x7f")
    thumbnail = segment(picture("JPEG", (8, 8)))
    assert tokens(block(b"\xff\xd8" + damaged_exif + thumbnail * 20 + b"\xff" + picture("JPEG")[2:])) == 1036


def test_a_header_that_claims_50_000_pixels_a_side():
    png, gif, jpeg = (bytearray(picture(format, (1, 1))) for format in ("PNG", "GIF", "JPEG"))
    struct.pack_into(">II", png, 16, 50_000, 50_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into("<HH", gif, 6, 50_000, 50_000)
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 50_000, 50_000)
    webp = b"RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0" + (49_999).to_bytes(3, "little") * 2
    assert [tokens(block(data)) for data in (png, gif, jpeg, webp)] == [1786 * 1786] * 4


@pytest.mark.parametrize(
    "part",
    [
        block(""),
        block("not base64!"),
        block(b"plain text"),
        *(block(picture(format)[:9]) for format in ("PNG", "GIF", "JPEG")),
        block(picture("WEBP")[:20]),
        {"type": "image_url", "image_url": "file:///picture.png"},
    ],
)
def test_an_unreadable_image_names_its_place(part):
    with pytest.raises(zenbat.InvalidRequest, match=r"^messages\[0\]\.content\[0\]: cannot read the image: ."):
        tokens(part)


def test_an_image_adds_to_the_same_request_without_it(registry):
    count = registry.counter(STARTER).count
    url = {"type": "image", "source": {"type": "url", "url": "https://example.com/cat.png"}}

    def in_result(*content):
        return [user([{"type": "tool_result", "tool_use_id": "c", "content": [*texts("Map"), *content]}])]

    assert count(in_result(block(picture("PNG")), url)) == count(in_result()) + 1036 + 1024
