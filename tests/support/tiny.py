"""Tiny models made on the spot, and short ways to write requests."""

import json

import zenbat
from zenbat.requests import read_request
from zenbat.tokenizers.spelling import to_byte_level

BYTE_LEVEL = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": False, "use_regex": True}
MERGES = [["Ġ", "a"], ["a", "b"], ["Ġ", "Ġ"], ["Ġa", "b"]]


def added(content, **flags):
    defaults = {"special": True, "normalized": False, "lstrip": False, "rstrip": False, "single_word": False}
    return {"content": content, **defaults, **flags}


AWKWARD_TOKENS = [
    added("<s>"),
    added("<left>", lstrip=True),
    added("<right>", rstrip=True),
    added("<both>", lstrip=True, rstrip=True),
    added("<word>", single_word=True),
    added("ba", single_word=True),
    added("<n>", normalized=True, special=False),
    added("]x]"),
    added("]y]"),
    added("a<"),
    added("<t>"),
    added("<t>>", lstrip=True),
]
AWKWARD_SECTIONS = {
    "plain": {},
    "prefix space": {"pre_tokenizer": BYTE_LEVEL | {"add_prefix_space": True}},
    "first only": {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "first"}},
    "always": {"pre_tokenizer": {"type": "Metaspace", "replacement": "▁", "prepend_scheme": "always"}},
    "prepend": {"normalizer": {"type": "Prepend", "prepend": "▁"}},
    "strip": {"normalizer": {"type": "Strip", "strip_left": True, "strip_right": True}},
}


def tokenizer_json(added_tokens=(), **sections):
    """A byte-level BPE with four merges."""
    pieces = [*to_byte_level(bytes(range(256))), "▁", *map("".join, MERGES)]
    definition = {
        "version": "1.0",
        "added_tokens": [{"id": len(pieces) + index, **token} for index, token in enumerate(added_tokens)],
        "pre_tokenizer": BYTE_LEVEL,
        "decoder": BYTE_LEVEL,
        "model": {"type": "BPE", "vocab": {piece: index for index, piece in enumerate(pieces)}, "merges": MERGES},
    }
    return json.dumps(definition | sections)


def jinja_counter(folder, source, **options):
    (folder / "tokenizer.json").write_text(tokenizer_json(), encoding="utf-8")
    (folder / "chat.jinja").write_text(source, encoding="utf-8")
    files = zenbat.LocalFolder(folder)
    template = zenbat.JinjaTemplate(files.file("chat.jinja"), **options)
    return counter_of(zenbat.Model("tiny", zenbat.TokenizerJson(files.file("tokenizer.json")), template))


def counter_of(model):
    return zenbat.Registry([model]).counter(model.id)


def prompt(counter, request, format=None):
    return zenbat.prompt_text(counter.render(read_request(request, format)))


def user(content):
    return {"role": "user", "content": content}


def texts(*parts):
    return [{"type": "text", "text": part} for part in parts]


def calling(arguments, call_id="c1", name="find"):
    call = {"id": call_id, "type": "function", "function": {"name": name, "arguments": arguments}}
    return {"role": "assistant", "tool_calls": [call]}


def tool(name="find", **fields):
    return {"type": "function", "function": {"name": name, **fields}}
