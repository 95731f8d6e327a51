import base64
import json
import struct
import zlib
from dataclasses import replace
from io import BytesIO
from pathlib import Path

import pytest
from PIL import Image

import zenbat
from support.checkpoints import checkpoint
from support.reference import GLM, STARTER, needs_data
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


PARTS = "{% for m in messages %}{% for p in m.content %}{{ p.text or '#' }}{% endfor %}{% endfor %}"
PROCESSORS = json.loads((Path(__file__).parents[1] / "data/images.json").read_text())


def vision_counter(folder, model_type, settings):
    files = {"config.json": {"model_type": model_type}, "preprocessor_config.json": settings}
    return zenbat.counter(str(checkpoint(folder, files | {"chat_template.jinja": PARTS})))


@pytest.mark.parametrize("case", PROCESSORS, ids=lambda case: case["model_type"])
def test_a_checkpoints_rule_is_its_processors(tmp_path, case):
    counter = vision_counter(tmp_path, case["model_type"], case["settings"])
    for width, height, tokens in case["counts"]:
        request = [user([block(picture("PNG", (width, height), "1"))])]
        if tokens is None:
            with pytest.raises(zenbat.FormatRefused, match=r"content\[0\].*aspect ratio"):
                counter.count(request)
        else:
            assert (count := counter.count(request), count.uncounted) == (tokens, []), (width, height)


@pytest.mark.parametrize(
    ("model_type", "source", "cause"),
    [
        ("llava", block(picture("PNG"))["source"], "no rule"),
        ("qwen3_vl", {"type": "url", "url": "https://example.com/cat.png"}, "not fetched"),
    ],
)
def test_an_image_that_no_rule_counts_is_listed(tmp_path, model_type, source, cause):
    request = [user([*texts("abc"), {"type": "image", "source": source}])]
    count = vision_counter(tmp_path, model_type, {"patch_size": 16}).count(request)
    assert (count, [cause in entry for entry in count.uncounted]) == (3, [True])


@needs_data
def test_qwen3_vl_agrees_with_the_engine(registry):
    def request(size):
        url = "data:image/png;base64," + block(picture("PNG", size, "1"))["source"]["data"]
        return [user([{"type": "image_url", "image_url": {"url": url}}, *texts("What is this?")])]

    counter = registry.counter("Qwen/Qwen3-VL-2B-Instruct")
    assert [counter.count(request(size)) for size in [(1024, 768), (5000, 4000)]] == [782, 16_316]
