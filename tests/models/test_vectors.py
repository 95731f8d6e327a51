"""Prompts and counts against outside references."""

import json
from pathlib import Path

import pytest

import zenbat
from support import reference as ref
from support.tiny import prompt, user
from zenbat.requests import read_request
from zenbat_models.kimi.k26 import prepare

DATA = Path(__file__).parents[1] / "data"
FORMATS = {"/v1/tokenize": "chat", "/v1/messages/count_tokens": "messages"}
MAKERS = ["makers/deepseek-v4-api", "makers/deepseek-v4-fixtures", "makers/kimi-k3"]


def committed(model_id):
    with (DATA / f"{model_id}.jsonl").open(encoding="utf-8") as lines:
        return [json.loads(line) for line in lines]


@pytest.mark.parametrize("name", ref.with_data([*ref.COMPLETE, ref.HY3, ref.LAGUNA, ref.MIMO_PRO, *MAKERS]))
def test_every_vector(registry, name):
    cases = ref.vectors(name)
    assert cases
    for case in cases:
        body, format = case["body"], FORMATS[case["endpoint"]]
        counter = registry.counter(body["model"])
        subject = body.get("text", json.dumps(body).encode())
        if "text" not in body:
            assert prompt(counter, subject, format) == case["prompt"], case["name"]
        if case["tokens"] is not None:
            assert counter.count(subject, format) == case["tokens"], case["name"]


@ref.needs_data
def test_long_texts_are_cut_as_kimi_cuts_them_by_both_engines():
    registry = zenbat.Registry.discover(zenbat.Settings(model_dir=ref.MODEL_DIR))
    for compiled in (False, True):
        for case in ref.vectors("long/kimi"):
            counter, text = registry.counter(case["model"]), case["unit"] * case["repeat"]
            if compiled:
                counter.load()
            assert (counter.count(text), counter.count([user(text)])) == (case["text_tokens"], case["chat_tokens"])


@ref.needs_data
def test_declared_files_are_those_of_the_manifest(registry):
    for model_id, entry in json.loads((ref.MODEL_DIR / "manifest.json").read_text()).items():
        model = registry.resolve(model_id)
        expected = {
            (f["repo"], f["revision"], f["file"], f["sha256"] or f["chat_template_sha256"]) for f in entry["files"]
        }
        if model_id == ref.INKLING:
            # The engine does not read its template.
            expected = {file for file in expected if file[2] != "chat_template.jinja"}
        assert {(f.source.id, f.source.revision, f.name, f.sha256) for f in model.files} == expected
        assert (model.id, model.context_length) == (model_id, entry["context_length"])


@pytest.mark.parametrize("model_id", [ref.DEEPSEEK, ref.KIMI_K3])
def test_formats_written_in_code(registry, model_id):
    for case in committed(model_id):
        assert prompt(registry.counter(model_id), case["body"], FORMATS[case["endpoint"]]) == case["prompt"], case[
            "name"
        ]


def test_kimi_k26_tool_declarations():
    for case in committed(ref.KIMI_K26):
        variables = {}
        prepare(variables, read_request(case["body"], FORMATS[case["endpoint"]]))
        declared = variables["tools_ts_str"] or zenbat.to_json(variables["tools"], separators=zenbat.COMPACT)
        assert case["prompt"].startswith(f"<|im_system|>tool_declare<|im_middle|>{declared}<|im_end|>"), case["name"]


def test_the_starter_agrees_with_transformers(registry):
    answers = json.loads((DATA / "transformers.json").read_text(encoding="utf-8"))
    counter = registry.counter(ref.STARTER)
    for text, ids in answers["starter_texts"].items():
        assert (counter.encoder.encode(text), counter.count(text)) == (ids, len(ids))
    for case in answers["starter_chats"]:
        assert (prompt(counter, case["body"]), counter.count(case["body"])) == (case["prompt"], case["tokens"])
