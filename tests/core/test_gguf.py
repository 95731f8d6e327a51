"""GGUF files: their vocabularies, their errors, and each interface. test_gguf_llama.py compares with llama-server."""

import json

import numpy
import pytest

import zenbat
from support import command
from support import reference as ref
from support.gguf_files import bytes_vocabulary, write_gguf
from support.server import serve
from support.tiny import user

TEMPLATE = "{{ bos_token }}{% for m in messages %}{{ m.content }}</s>{% endfor %}{{ ':' if add_generation_prompt }}"
KEYS = bytes_vocabulary(add_bos_token=True) | {"tokenizer.chat_template": TEMPLATE}
WEIGHTS = {"output.weight": numpy.zeros((64, 32), dtype="float32")}


def counter_of(path):
    return zenbat.Registry.discover(zenbat.Settings()).counter(str(path))


@pytest.mark.parametrize("name", ref.with_data(["deepseek-coder", "gpt-2", "llama-spm", "mpt", "phi-3", "starcoder"]))
def test_the_vocabularies_of_llama_cpps_own_tests(name):
    path = ref.MODEL_DIR / f"gguf/ggml-vocab-{name}.gguf"
    *texts, _ = path.with_suffix(".gguf.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    expected = [list(map(int, line.split())) for line in path.with_suffix(".gguf.out").read_text().splitlines()]
    encoder = counter_of(path).encoder
    assert encoder.count_each(texts, special=False) == list(map(len, expected))
    assert [encoder.encode(text, special=False) for text in texts] == expected
    encoder.warm()
    assert [encoder.encode(text, special=False) for text in texts] == expected


def test_the_library_the_command_and_the_server(tmp_path):
    path = str(write_gguf(tmp_path / "My Model.Q4_K_M.GGUF", KEYS, WEIGHTS))
    counter = counter_of(path)
    assert (counter.count("ab c"), counter.count([user("ab c")]), counter.model.context_length) == (3, 6, 8192)
    assert command.zenbat("count", "-m", path, input="ab c").stdout.split()[0] == "3"
    with serve("--model", path) as server:
        answer = server.post("/v1/messages/count_tokens", {"model": path, "messages": [user("ab c")]})
    assert answer.json()["input_tokens"] == 6


def test_add_writes_a_plugin_for_it(tmp_path):
    path, folder = write_gguf(tmp_path / "tiny.gguf", KEYS), tmp_path / "plugins"
    assert command.zenbat("add", path, "--plugin-dir", folder).returncode == 0
    assert zenbat.Registry.discover(zenbat.Settings(plugin_dir=folder)).counter("tiny").count([user("ab c")]) == 6


def test_without_a_template_it_counts_text_only(tmp_path):
    counter = counter_of(write_gguf(tmp_path / "m.gguf", bytes_vocabulary()))
    assert counter.count("ab</s>") == 2
    with pytest.raises(zenbat.FormatRefused, match="no chat template"):
        counter.count([user("Hi")])


@pytest.mark.parametrize(
    ("keys", "cause"),
    [
        ({"split.count": 3}, "one of 3 parts.*llama-gguf-split"),
        ({"pre": "unheard"}, "unknown split pattern 'unheard'"),
        ({"model": "rwkv"}, "kind 'rwkv'"),
        ({"model": "none"}, "no vocabulary"),
        ({"pre": 7}, "tokenizer.ggml.pre is not of the type"),
        ({"tokens": [*KEYS["tokens"][:-1], "ab"]}, "a token twice"),
        ({"tokenizer.chat_template": "{% for %}"}, "not valid Jinja"),
    ],
)
def test_a_file_that_cannot_be_counted_says_why(tmp_path, keys, cause):
    with pytest.raises(zenbat.ModelUnavailable, match=rf"m\.gguf.*{cause}"):
        counter_of(write_gguf(tmp_path / "m.gguf", KEYS | keys)).count([user("Hi")])


def test_a_cut_or_foreign_file_says_so(tmp_path):
    whole = write_gguf(tmp_path / "whole.gguf", KEYS, WEIGHTS).read_bytes()
    damaged = {whole[:length]: "cut short" for length in (4, 9, 30, 700, len(whole) - 8300, len(whole) - 100)} | {
        b"": "not a GGUF file",
        b"version https://git-lfs.github.com/spec/v1": "git lfs pull",
        whole[:4] + b"\1\0\0\0" + whole[8:]: "of version 1",
        whole[:16] + b"\xff" * 8 + whole[24:]: "cut short",
    }
    for number, (data, cause) in enumerate(damaged.items()):
        (path := tmp_path / f"{number}.gguf").write_bytes(data)
        with pytest.raises(zenbat.ModelUnavailable, match=cause):
            counter_of(path).count("Hi")


def test_a_template_cannot_change_the_request(tmp_path):
    source = "{% set _ = tools[0].function.parameters.required.append('b') if tools %}{{ messages[0].content }}"
    counter = counter_of(write_gguf(tmp_path / "m.gguf", KEYS | {"tokenizer.chat_template": source}))
    tools = [{"type": "function", "function": {"name": "f", "parameters": {"required": ["a"]}}}]
    sent = json.dumps(tools)
    with pytest.raises(zenbat.FormatRefused, match="unsafe"):
        counter.count({"messages": [user("Hi")], "tools": tools})
    assert json.dumps(tools) == sent
