"""Files for the dataset tests, and their counts from the bare tokenizer library."""

import gzip
import json
from functools import cache

from tokenizers import Tokenizer

import zenbat
from support.reference import STARTER

HELLO = [{"role": "user", "content": "Hello there"}]
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
WITH_PDF = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hello there"}, PDF]}]}


@cache
def _starter():
    registry = zenbat.Registry.discover(zenbat.Settings())
    path = registry.store.fetch(STARTER, registry.resolve(STARTER).tokenizer.file).path
    tokenizer = Tokenizer.from_file(str(path))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def bare_count(text):
    return len(_starter().encode(text, add_special_tokens=False).ids)


def chat_count(user="Hello there", system="You are a helpful AI assistant named SmolLM, trained by Hugging Face"):
    """The starter's prompt, as its template writes it."""
    return bare_count(
        f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n"
    )


def write_rows(path, rows):
    """A row that is bytes is written as it is."""
    data = b"".join(
        (row if isinstance(row, bytes) else json.dumps(row, ensure_ascii=False).encode()) + b"\n" for row in rows
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, 1) if path.suffix.lower() == ".gz" else data)
    return path
