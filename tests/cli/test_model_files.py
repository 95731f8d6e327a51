"""`zenbat pull` and `zenbat models`, with drop-in models and a hub on loopback."""

import hashlib
import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.command import zenbat
from support.dataset_files import HELLO, chat_count
from support.reference import STARTER

OLD, NEW = "a" * 40, "b" * 40
HOSTED = {
    f"/org/repo/resolve/{OLD}/tokenizer.json": b"old vocabulary",
    f"/org/repo/resolve/{NEW}/tokenizer.json": b"new vocabulary",
    f"/org/repo/resolve/{NEW}/chat.jinja": b"template",
    f"/org/forged/resolve/{NEW}/tokenizer.json": b"forged vocabulary",
}
PLUGIN = f"""
from hashlib import sha256

from zenbat import HubRepo, JinjaTemplate, Model, TokenizerJson, hookimpl


def file(repo, revision, name, content):
    return HubRepo(repo, revision).file(name, sha256=sha256(content).hexdigest())


@hookimpl
def zenbat_models():
    template = JinjaTemplate(file("org/repo", "{NEW}", "chat.jinja", b"template"))
    return [
        Model("Old", TokenizerJson(file("org/repo", "{OLD}", "tokenizer.json", b"old vocabulary"))),
        Model("New", TokenizerJson(file("org/repo", "{NEW}", "tokenizer.json", b"new vocabulary")), template),
        Model("Gone", TokenizerJson(file("org/gone", "{NEW}", "tokenizer.json", b"gone"))),
        Model("Forged", TokenizerJson(file("org/forged", "{NEW}", "tokenizer.json", b"true vocabulary"))),
    ]
"""


class Hub(BaseHTTPRequestHandler):
    def do_HEAD(self):
        self.server.requests.append(self.path)
        content = HOSTED.get(self.path, b"")
        self.send_response(200 if content else 404)
        self.send_header("Content-Length", str(len(content)))
        self.send_header("ETag", f'"{hashlib.sha256(content).hexdigest()}"')
        self.send_header("X-Repo-Commit", OLD if OLD in self.path else NEW)
        self.end_headers()

    def do_GET(self):
        self.do_HEAD()
        self.wfile.write(HOSTED.get(self.path, b""))

    def log_message(self, *arguments):
        pass


@pytest.fixture
def hub():
    with ThreadingHTTPServer(("127.0.0.1", 0), Hub) as server:
        server.requests = []
        thread = threading.Thread(target=server.serve_forever, args=[0.01])
        thread.start()
        yield server
        server.shutdown()
        thread.join()


@pytest.fixture
def run(hub, tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "toys.py").write_text(PLUGIN)
    env = {
        "HF_ENDPOINT": f"http://127.0.0.1:{hub.server_port}",
        "HF_HUB_CACHE": str(tmp_path / "cache"),
        "HF_HUB_OFFLINE": "0",
        "ZENBAT_PLUGIN_DIR": str(tmp_path / "plugins"),
    }
    return lambda *arguments, **more: zenbat(*arguments, env=env | more, cwd=tmp_path)


def contents(folder):
    assert not any(path.is_symlink() for path in folder.rglob("*"))
    return {str(path.relative_to(folder)): path.read_bytes() for path in folder.rglob("*") if path.is_file()}


def test_one_failing_model_does_not_stop_the_rest(run, tmp_path):
    result = run("pull", "gone", "old", "forged", "new", ZENBAT_MODEL_DIR="made/here")
    assert result.returncode == 1
    assert [line.split()[:2] for line in result.stdout.splitlines()] == [["Old", "ready"], ["New", "ready"]]
    for message in ("Gone: cannot download", "Forged: tokenizer.json", "2 of 4 models"):
        assert f"error: {message}" in result.stderr
    assert contents(tmp_path / "made" / "here") == {
        "Old/tokenizer.json": b"old vocabulary",
        "New/tokenizer.json": b"new vocabulary",
        "New/chat.jinja": b"template",
    }


@pytest.mark.parametrize("own", ["New", "new", "org/repo"])
def test_the_operators_file_is_neither_replaced_nor_hidden(run, tmp_path, own):
    path = tmp_path / "models" / own / "tokenizer.json"
    path.parent.mkdir(parents=True)
    path.write_bytes(b"mine")
    result = run("pull", "new", "--model-dir", "models")
    assert result.returncode == 0
    assert "differs from the pin" in result.stdout
    assert sorted(contents(tmp_path / "models").values()) == [b"mine", b"template"]
    listed = {model["id"]: model for model in json.loads(run("models", "--json", "--model-dir", "models").stdout)}
    assert [file["state"] for file in listed["New"]["files"]] == ["differs from the pin", "model folder"]


def test_a_folder_that_cannot_be_written_is_that_models_error(run, tmp_path):
    (tmp_path / "models" / "Old" / "tokenizer.json").mkdir(parents=True)
    result = run("pull", "old", "--model-dir", "models")
    assert (result.returncode, contents(tmp_path / "models")) == (1, {})
    assert "error: Old: cannot write" in result.stderr


def test_models_tells_each_state_without_the_network(run, hub, tmp_path):
    assert run("pull", "new").returncode == 0
    hub.requests.clear()
    for model, content in {"Old": b"old vocabulary", "Forged": b"mine"}.items():
        (tmp_path / "models" / model).mkdir(parents=True)
        (tmp_path / "models" / model / "tokenizer.json").write_bytes(content)
    lines = {line.split()[0]: line for line in run("models", "--model-dir", "models").stdout.splitlines()}
    assert lines["New"].endswith("  cached")
    assert lines["Gone"].endswith("  missing")
    assert lines["Old"].endswith("  model folder")
    assert "differs from the pin: tokenizer.json" in lines["Forged"]
    assert "already in the hub cache" in run("pull", "new").stdout
    assert hub.requests == []


def test_an_unknown_id_pulls_nothing(run, hub):
    result = run("pull", "old", "forgd")
    assert (result.returncode, result.stderr) == (1, "error: unknown model: forgd; did you mean Forged?\n")
    assert hub.requests == []


def test_a_filled_folder_counts_with_no_network_and_no_cache(tmp_path):
    assert zenbat("pull", STARTER, "--model-dir", tmp_path / "here").returncode == 0
    folder = (tmp_path / "here").rename(tmp_path / "there")
    offline = {"HF_HUB_OFFLINE": "1", "HF_HUB_CACHE": str(tmp_path / "empty")}
    result = zenbat("count", "-m", STARTER, "--chat", "--model-dir", folder, input=json.dumps(HELLO), env=offline)
    assert result.stdout == f"{chat_count()}\n"
