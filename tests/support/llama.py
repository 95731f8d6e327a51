"""A real llama-server, running a tiny model with random weights."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import httpx
import numpy
import pytest

from support.gguf_files import CONTROL, NORMAL, WIDTH, write_gguf
from support.reference import STARTER

LLAMA_SERVER = shutil.which("llama-server")

needs_llama = pytest.mark.skipif(LLAMA_SERVER is None, reason="llama.cpp is not installed: no llama-server on PATH")


def starter_keys(registry):
    """The starter's vocabulary and template."""
    counter = registry.counter(STARTER)
    counter.count([{"role": "user", "content": "Hi"}])
    tokenizer, config = (
        json.loads(counter.files[name].path.read_bytes()) for name in ("tokenizer.json", "tokenizer_config.json")
    )
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}
    return {
        "model": "gpt2",
        "pre": "smollm",
        "tokens": tokens,
        "token_type": [CONTROL if token in special else NORMAL for token in tokens],
        "merges": tokenizer["model"]["merges"],
        "bos_token_id": ids[config["bos_token"]],
        "eos_token_id": ids[config["eos_token"]],
        "add_bos_token": False,
        "tokenizer.chat_template": config["chat_template"],
    }


def write_model(path, keys):
    tokens, random = keys["tokens"], numpy.random.default_rng(0)
    # Only whole words are ever likely, so a reply is valid text and runs to the end of its budget.
    words = numpy.array([token[0] in "Ġ▁" and token[1:].isascii() and token[1:].isalpha() for token in tokens])
    tensors = {
        "token_embd": random.standard_normal((len(tokens), WIDTH), dtype="float32"),
        "output": random.standard_normal((len(tokens), WIDTH), dtype="float32") * words[:, None],
    }
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        tensors[name] = numpy.ones(WIDTH, dtype="float32")
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        tensors[f"blk.0.{name}"] = random.standard_normal((WIDTH, WIDTH), dtype="float32") / WIDTH
    return write_gguf(path, keys, {f"{name}.weight": tensor for name, tensor in tensors.items()})


def llama_server(folder, registry, port, key):
    return serve_file(write_model(folder / "tiny.gguf", starter_keys(registry)), port, "--api-key", key)


@contextmanager
def serve_file(path, port, *more):
    """Yields the server's address."""
    options = {"--model": path, "--host": "127.0.0.1", "--port": port}
    options |= {"--threads": 1, "--parallel": 2, "--ctx-size": 16384}
    command = [LLAMA_SERVER, "--jinja", "--offline", *(str(word) for pair in options.items() for word in pair), *more]
    log = path.with_suffix(".log")
    with log.open("wb") as output, subprocess.Popen(command, stdout=output, stderr=output) as process:
        try:
            url = f"http://127.0.0.1:{port}"
            deadline = time.monotonic() + 60
            while not _is_ready(url):
                assert process.poll() is None and time.monotonic() < deadline, log.read_text(errors="replace")
                time.sleep(0.05)
            yield url
        finally:
            process.kill()


def _is_ready(url):
    try:
        return httpx.get(f"{url}/health", trust_env=False, verify=False).is_success
    except httpx.TransportError:
        return False
