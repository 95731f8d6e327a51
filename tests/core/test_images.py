import base64
import struct
import zlib
from dataclasses import replace
from io import BytesIO

import pytest
from PIL import Image

import zenbat
from support.reference import GLM, STARTER
from support.tiny import texts, user
from zenbat.requests import read_request
from zenbat.testing import counter_for


def picture(format, size=(1024, 768), mode="RGB", **options):
    buffer = BytesIO()
    Image.new(mode, size).save(buffer, format, **options)
    return buffer.getvalue()


def block(data):
    text = data if isinstance(data, str) else base64.b64encode(data).decode()
    return {"type": "image", "source": {"type": "base64", "media_type": "image/bmp", "data": text}}


def size(part):
    [image] = read_request([user([part])]).images
    return image.size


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
        assert size(block(text)) == (1024, 768)
        assert size({"type": "image_url", "image_url": {"url": f"data:image/png;base64,{text}"}}) == (1024, 768)
    assert size(block(picture(size=(1, 57), **options))) == (1, 57)


@pytest.mark.filterwarnings("error")
def test_a_jpegs_metadata_is_not_read():
    def segment(content):
        return b"\xff\xe1" + struct.pack(">H", len(content) + 2) + content

    damaged_exif = segment(b"Exif\0\0II*\0\x08\0\0\0\xff\x7f")
    thumbnail = segment(picture("JPEG", (8, 8)))
    assert size(block(b"\xff\xd8" + damaged_exif + thumbnail * 20 + b"\xff" + picture("JPEG")[2:])) == (1024, 768)


def test_a_header_that_claims_50_000_pixels_a_side():
    png, gif, jpeg = (bytearray(picture(format, (1, 1))) for format in ("PNG", "GIF", "JPEG"))
    struct.pack_into(">II", png, 16, 50_000, 50_000)
    struct.pack_into(">I", png, 29, zlib.crc32(png[12:29]))
    struct.pack_into("<HH", gif, 6, 50_000, 50_000)
    struct.pack_into(">HH", jpeg, jpeg.index(b"\xff\xc0") + 5, 50_000, 50_000)
    webp = b"RIFF\0\0\0\0WEBPVP8X\n\0\0\0\0\0\0\0" + (49_999).to_bytes(3, "little") * 2
    assert [size(block(data)) for data in (png, gif, jpeg, webp)] == [(50_000, 50_000)] * 4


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
        size(part)


def test_the_hosted_rule_adds_to_the_same_request_without_the_image(registry):
    count = counter_for(replace(registry.resolve(STARTER), rules=registry.resolve(GLM).rules)).count
    url = {"type": "image", "source": {"type": "url", "url": "https://example.com/cat.png"}}

    def in_result(*content):
        return [user([{"type": "tool_result", "tool_use_id": "c", "content": [*texts("Map"), *content]}])]

    assert count(in_result(block(picture("PNG")), url)) == count(in_result()) + 1036 + 1024
    sizes = [(28, 28), (29, 28), (1, 57)]
    assert [count(in_result(block(picture("PNG", size)))) - count(in_result()) for size in sizes] == [1, 2, 3]
