"""A real llama-server, running a tiny model with the starter's vocabulary and template, and random weights."""

import json
import shutil
import subprocess
import time
from contextlib import contextmanager

import httpx
import pytest

from support.reference import STARTER

LLAMA_SERVER = shutil.which("llama-server")

needs_llama = pytest.mark.skipif(LLAMA_SERVER is None, reason="llama.cpp is not installed: no llama-server on PATH")

WIDTH, HEADS = 32, 2


def write_model(path, registry):
    import gguf
    import numpy

    counter = registry.counter(STARTER)
    counter.load()
    tokenizer, config = (
        json.loads(counter.files[name].path.read_bytes()) for name in ("tokenizer.json", "tokenizer_config.json")
    )
    ids = tokenizer["model"]["vocab"]
    tokens = sorted(ids, key=ids.get)
    special = {token["content"] for token in tokenizer["added_tokens"]}

    writer = gguf.GGUFWriter(path, "llama")
    writer.add_context_length(8192)
    writer.add_embedding_length(WIDTH)
    writer.add_feed_forward_length(WIDTH)
    writer.add_block_count(1)
    writer.add_head_count(HEADS)
    writer.add_layer_norm_rms_eps(1e-5)
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre("smollm")
    writer.add_token_list(tokens)
    writer.add_token_types([gguf.TokenType.CONTROL if token in special else gguf.TokenType.NORMAL for token in tokens])
    writer.add_token_merges(tokenizer["model"]["merges"])
    writer.add_bos_token_id(ids[config["bos_token"]])
    writer.add_eos_token_id(ids[config["eos_token"]])
    writer.add_add_bos_token(False)
    writer.add_chat_template(config["chat_template"])

    random = numpy.random.default_rng(0)
    writer.add_tensor("token_embd.weight", random.standard_normal((len(tokens), WIDTH), dtype="float32"))
    # Only whole words are ever likely, so a reply is valid text and runs to the end of its budget.
    words = numpy.array([token[0] == "Ġ" and token[1:].isascii() and token[1:].isalpha() for token in tokens])
    writer.add_tensor("output.weight", random.standard_normal((len(tokens), WIDTH), dtype="float32") * words[:, None])
    for name in ("output_norm", "blk.0.attn_norm", "blk.0.ffn_norm"):
        writer.add_tensor(f"{name}.weight", numpy.ones(WIDTH, dtype="float32"))
    for name in ("attn_q", "attn_k", "attn_v", "attn_output", "ffn_gate", "ffn_up", "ffn_down"):
        writer.add_tensor(f"blk.0.{name}.weight", random.standard_normal((WIDTH, WIDTH), dtype="float32") / WIDTH)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()


@contextmanager
def llama_server(folder, registry, port, key):
    """Yields the server's address."""
    write_model(folder / "tiny.gguf", registry)
    options = {"--model": folder / "tiny.gguf", "--host": "127.0.0.1", "--port": port, "--api-key": key}
    options |= {"--threads": 1, "--parallel": 2, "--ctx-size": 16384}
    command = [LLAMA_SERVER, "--jinja", "--offline", *(str(word) for pair in options.items() for word in pair)]
    log = folder / "llama.log"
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
        return httpx.get(f"{url}/health", trust_env=False).is_success
    except httpx.TransportError:
        return False
