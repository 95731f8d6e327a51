"""Tiny checkpoints and plugins, in which a token is a byte, so that a text's count is its length in UTF-8."""

import json

from zenbat.tokenizers.spelling import to_byte_level

TURNS = "{% for m in messages %}<{{ m.role }}>{{ m.content }}{% endfor %}"
HI = [{"role": "user", "content": "hi"}]


def byte_tokenizer():
    step = {"type": "ByteLevel", "add_prefix_space": False, "trim_offsets": True, "use_regex": True}
    vocabulary = {to_byte_level(bytes([byte])): byte for byte in range(256)}
    model = {"type": "BPE", "vocab": vocabulary, "merges": []}
    return {"version": "1.0", "added_tokens": [], "pre_tokenizer": step, "decoder": step, "model": model}


def checkpoint(folder, files=None):
    """Each value is a file's text, its bytes or its JSON. None leaves out a file that is there by default."""
    for name, content in ({"tokenizer.json": byte_tokenizer(), "chat_template.jinja": TURNS} | (files or {})).items():
        if content is not None:
            text = json.dumps(content) if isinstance(content, dict) else content
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            (folder / name).write_bytes(text if isinstance(text, bytes) else text.encode())
    return folder


def plugin_source(model_id, arguments="", before=""):
    """A plugin that reads a checkpoint in its own folder."""
    return f"""\
{before}
from pathlib import Path
from zenbat import JinjaTemplate, LocalFolder, Model, TokenizerJson, hookimpl

HERE = LocalFolder(Path(__file__).parent)
TEMPLATE = JinjaTemplate(HERE.file("chat_template.jinja"))

@hookimpl
def zenbat_models():
    return [Model({model_id!r}, TokenizerJson(HERE.file("tokenizer.json")), TEMPLATE, {arguments})]
"""
