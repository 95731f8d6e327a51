import doctest
import hashlib
import json
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from pathlib import Path

import pytest

import zenbat
from support.reference import STARTER
from support.tiny import added, tokenizer_json, user
from zenbat.files import once


class Bytes(zenbat.Encoder):
    def encode(self, text, special=True):
        return list(text.encode())

    def decode(self, ids):
        return bytes(ids).decode()


@dataclass
class Scripted:
    on_load: object
    files = ()

    def load(self, paths):
        self.on_load()
        return Bytes()


def test_one_load_under_parallel_requests_shared_by_models_and_holding_up_no_other():
    loads, started, release = [], threading.Event(), threading.Event()

    def slow():
        loads.append(1)
        started.set()
        assert release.wait(60)

    declared = {"a": Scripted(slow), "b": Scripted(slow), "other": Scripted(lambda: None)}
    registry = zenbat.Registry([zenbat.Model(name, tokenizer) for name, tokenizer in declared.items()])
    assert loads == []
    with ThreadPoolExecutor(8) as pool:
        waiting = [pool.submit(registry.counter(name).count, "four") for name in "abABabAB"]
        assert started.wait(60)
        assert registry.counter("other").count("abc") == 3
        release.set()
    assert ([future.result() for future in waiting], loads) == ([4] * 8, [1])


def test_a_failed_load_is_tried_again_after_a_pause(monkeypatch):
    now, attempts = [100.0], []
    monkeypatch.setattr(once, "monotonic", lambda: now[0])

    def fail_once():
        attempts.append(1)
        if len(attempts) == 1:
            raise OSError("disk on fire")

    counter = zenbat.Registry([zenbat.Model("m", Scripted(fail_once))]).counter("m")
    for _ in range(3):
        with pytest.raises(zenbat.ModelUnavailable, match=r"^m is unavailable.*disk on fire"):
            counter.count("x")
    now[0] += 2
    assert (counter.count("x"), len(attempts)) == (1, 2)


def write(path, text):
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8")
    return hashlib.sha256(path.read_bytes()).hexdigest()


def test_the_model_folder_wins_and_shows_that_it_differs(tmp_path):
    pin = write(tmp_path / "org/repo/tokenizer.json", tokenizer_json())
    write(tmp_path / "OWN/tokenizer.json", "\ufeff" + tokenizer_json([added("<own>")]))
    tokenizer = zenbat.TokenizerJson(zenbat.HubRepo("org/repo", "0" * 40).file("tokenizer.json", sha256=pin))
    models = [zenbat.Model(name, tokenizer) for name in ("Own", "upstream", "twin")]
    own, upstream, twin = map(zenbat.Registry(models, zenbat.Settings(tmp_path)).counter, ("own", "upstream", "twin"))
    assert [(c.count("<own>"), c.files["tokenizer.json"].matches_pin) for c in (own, upstream)] == [
        (1, False),
        (5, True),
    ]
    assert twin.encoder is upstream.encoder


@pytest.mark.parametrize(
    ("text", "pin", "cause"),
    [("{}", "0" * 64, "not the pinned one"), ("{", None, "cannot load"), (None, None, "not exist")],
)
def test_a_bad_file_names_the_cause(tmp_path, text, pin, cause):
    if text:
        write(tmp_path / "tokenizer.json", text)
    model = zenbat.Model("m", zenbat.TokenizerJson(zenbat.LocalFolder(tmp_path).file("tokenizer.json", sha256=pin)))
    with pytest.raises(zenbat.ModelUnavailable, match=cause):
        zenbat.Registry([model]).counter("m").count("x")


def test_a_pin_on_one_string_of_a_json_file(tmp_path):
    pin = hashlib.sha256(b"T").hexdigest()
    file = zenbat.LocalFolder(tmp_path).file("c.json", sha256=pin, hashed_key="chat_template")
    for content, matches in [({"chat_template": "T", "other": 1}, True), ({"chat_template": "U"}, False), ({}, False)]:
        assert file.matches(tmp_path / "c.json", write(tmp_path / "c.json", json.dumps(content))) is matches


def test_text_counts_need_no_template(tmp_path):
    missing = zenbat.JinjaTemplate(zenbat.LocalFolder(tmp_path).file("chat.jinja"))
    tokenizer = Scripted(lambda: None)
    registry = zenbat.Registry([zenbat.Model("broken", tokenizer, missing), zenbat.Model("text", tokenizer)])
    for name, error in (("broken", zenbat.ModelUnavailable), ("text", zenbat.FormatRefused)):
        assert registry.counter(name).count("abc") == 3
        with pytest.raises(error):
            registry.counter(name).count([user("Hi")])


def test_a_count_is_one_import_and_one_call_and_the_import_is_light():
    heavy = {"litestar", "uvicorn", "tokenizers", "tiktoken", "sentencepiece", "jinja2", "pydantic", "PIL", "httpx"}
    script = (
        f"import sys, zenbat; zenbat.Registry.discover(); print(sorted({heavy} & set(sys.modules)));"
        f"print(zenbat.count({STARTER.upper()!r}, 'Hello, world!'))"
    )
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == ["[]", "4"]


def test_the_librarys_documented_examples():
    results = doctest.testfile(str(Path(__file__).parents[2] / "docs/library.md"), module_relative=False)
    assert (results.failed, results.attempted > 5) == (0, True)
