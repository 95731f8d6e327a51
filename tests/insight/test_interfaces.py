"""The four features through the library, the command line and HTTP, on models from a drop-in plugin."""

import gzip
import hashlib
import json
from decimal import Decimal

import pytest

import zenbat
from support import command
from support.server import serve

PLUGIN = """
from pathlib import Path
from zenbat import *

class Bytes(Encoder):
    files = ()
    def load(self, paths): return self
    def encode(self, text, special=True): return list(text.encode())
    def decode(self, ids): return bytes(ids).decode(errors="replace")

def faulty(conversation):
    raise KeyError(conversation.messages[0].parts)

HERE = LocalFolder(Path(__file__).parent)

@hookimpl
def zenbat_models():
    template = JinjaTemplate(HERE.file("toy.jinja"))
    return [
        Model("Toy", Bytes(), template, context_length=100),
        Model("Gone", TokenizerJson(HERE.file("missing.json")), template),
        Model("Faulty", Bytes(), PythonTemplate(faulty)),
        Model("Plain", Bytes()),
        Model("Narrow", Bytes(), template, endpoints=["/v1/tokenize"]),
    ]
"""
HANGING = """
import threading

class Hanging(Bytes):
    def load(self, paths): threading.Event().wait()

@hookimpl
def zenbat_models():
    return [Model("Hung", Hanging()), Model("Toy", Bytes())]
"""
TEMPLATE = "{% for m in messages %}[{{ m.content }}]{% endfor %}"
MESSAGES = [
    {"role": "user", "content": "old"},
    {"role": "assistant", "content": "\x1b[2Jreply"},
    {"role": "user", "content": "é?"},
]
REQUEST = {"seed": 2**70, "messages": MESSAGES, "max_tokens": 90}
FITTED = {"seed": 2**70, "messages": MESSAGES[2:], "max_tokens": 90}
STATUSES = {"Faulty": "unavailable", "Gone": "unavailable", "Plain": "refused", "Toy": "ok"}


@pytest.fixture(scope="module")
def env(tmp_path_factory):
    folder = tmp_path_factory.mktemp("plugins")
    (folder / "toys.py").write_text(PLUGIN)
    (folder / "toy.jinja").write_text(TEMPLATE)
    (folder / "zenbat.toml").write_text(
        'disabled_plugins = ["zenbat_models"]\n[models.Toy]\nprice = { input = "2.50" }\n'
    )
    return {"ZENBAT_PLUGIN_DIR": str(folder), "ZENBAT_CONFIG": str(folder / "zenbat.toml"), "HF_HUB_OFFLINE": "1"}


@pytest.fixture(scope="module")
def server(env):
    with serve(env=env) as running:
        yield running


@pytest.fixture
def run(env):
    return lambda *arguments, input=REQUEST: command.zenbat(
        *arguments, input=input if isinstance(input, str) else json.dumps(input), env=env
    )


def test_library(env, monkeypatch):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    explanation = zenbat.explain("toy", REQUEST)
    assert (explanation.tokens, explanation.context_share, explanation.cost) == (21, 0.21, Decimal("0.0000525"))
    assert zenbat.fit("toy", REQUEST).request == FITTED
    assert zenbat.fit("toy", "aé", 2).text == "a"
    assert zenbat.split("toy", "aéb", 2) == ["a", "é", "b"]
    assert {row.model: row.status for row in zenbat.compare(REQUEST)} == STATUSES


def test_explain_command(run):
    lines = run("explain", "-m", "toy").stdout.splitlines()
    assert lines[2].split() == ["messages[1]", "assistant", "9", "42.9%", "█" * 16, r"\x1b[2Jreply"]
    assert lines[5].split() == ["total", "21"]
    assert "cost     $0.0000525" in lines
    assert run("explain", "-m", "toy", "--top", 1).stdout.splitlines()[2].split()[:3] == ["3", "more", "12"]
    assert run("explain", "-m", "toy", "--prompt").stdout == "[old][\x1b[2Jreply][é?]"


def test_fit_and_split_commands(run):
    assert json.loads(run("fit", "-m", "toy").stdout) == FITTED
    assert run("fit", "-m", "toy", "--text", "-b", 4, input="abcédef").stdout == "abc"
    failed = run("fit", "-m", "toy", "-b", 3)
    assert (failed.returncode, failed.stdout) == (1, "")
    assert "5 tokens, 2 over the budget of 3" in failed.stderr
    assert "add --text" in run("fit", "-m", "toy", input="prose").stderr
    lines = run("split", "-m", "toy", "-b", 2, input="a\né").stdout.splitlines()
    assert list(map(json.loads, lines)) == [{"text": "a\n", "tokens": 2}, {"text": "é", "tokens": 2}]


def test_compare_command(run):
    done = run("compare", "--chat")
    assert done.returncode == 0
    assert done.stdout.splitlines()[1].split()[:4] == ["Toy", "21", "21.0%", "$0.0000525"]
    assert ["Gone", "-", "unavailable"] in map(str.split, done.stdout.splitlines())
    assert "missing.json" in done.stderr


def test_explain_route(server, run):
    reply = server.post("/v1/explain", {"model": "toy", **REQUEST}).json()
    assert [part["tokens"] for part in reply["parts"]] == [3, 9, 3, 6]
    assert reply["files"] == {"toy.jinja": hashlib.sha256(TEMPLATE.encode()).hexdigest()}
    assert (reply["model"], reply["tokens"], reply["cost"]) == ("Toy", 21, "0.0000525")
    assert not {"pieces", "uncounted"} & set(reply)
    assert json.loads(run("explain", "-m", "toy", "--json").stdout) == reply

    reply = server.post("/v1/explain", {"model": "plain", "text": "éab", "pieces": 2, "include_prompt": False}).json()
    assert reply["pieces"] == [{"text": "é", "tokens": 2, "ids": [195, 169]}, {"text": "a", "tokens": 1, "ids": [97]}]
    assert "prompt" not in reply


def test_fit_and_split_routes(server):
    reply = server.post("/v1/fit", {"model": "toy", **REQUEST, "budget": 20, "format": "chat"}).json()
    assert json.dumps(reply["request"]) == json.dumps({"model": "toy", **FITTED})
    assert (reply["tokens"], reply["dropped"]) == (5, ["messages[0]", "messages[1]"])
    responses = {"model": "toy", "input": MESSAGES, "text": {"format": {"type": "text"}}, "budget": 20}
    assert server.post("/v1/fit", responses).json()["request"]["input"] == MESSAGES[2:]
    assert server.post("/v1/fit", {"model": "plain", "text": "aé", "budget": 2}).json()["text"] == "a"
    reply = server.post("/v1/split", {"model": "plain", "text": "aé", "budget": 2}).json()
    assert reply == {"model": "Plain", "pieces": [{"text": "a", "tokens": 1}, {"text": "é", "tokens": 2}]}


def test_fit_takes_its_options_everywhere(env, monkeypatch, run, server):
    for name, value in env.items():
        monkeypatch.setenv(name, value)
    messages = [*MESSAGES, {"role": "assistant", "content": "ok"}, {"role": "tool", "content": "x" * 999}]
    options = {"keep_first": True, "shorten_results": True, "allow_uncounted": True}
    request = {"model": "toy", "messages": messages, "notes": "unread"}
    fitted = zenbat.fit(**request, budget=250, **options)
    assert (fitted.dropped, fitted.shortened) == (["messages[1]"], ["messages[4].content"])
    assert server.post("/v1/fit", request | options | {"budget": 250}).json()["request"] == fitted.request
    done = run("fit", "-m", "toy", "-b", 250, *[f"--{name.replace('_', '-')}" for name in options], input=request)
    assert json.loads(done.stdout) == fitted.request
    assert "messages dropped: 1; results shortened: 1" in done.stderr

    refused = server.post("/v1/fit", request | {"budget": 9999})
    assert (refused.status_code, "notes: a field" in refused.text) == (400, True)
    assert server.post("/v1/fit", request | {"keep_first": "yes"}).status_code == 422


def test_fit_changes_no_number(run, server):
    numbers = '"numbers":[1e999,-1E-999,0.1234567890123456789012,1.10,1e0,-0,1180591620717411303424]'
    body = f'{{"model":"toy","budget":10,{numbers},"messages":{json.dumps(MESSAGES)}}}'
    assert numbers in run("fit", "-m", "toy", input=body).stdout
    assert numbers in server.client.post("/v1/fit", content=body, headers={"content-type": "application/json"}).text


def test_json_is_a_body_and_not_an_sdks_arguments(server):
    body = {"model": "toy", "messages": MESSAGES, "extra_body": {"messages": MESSAGES[:1]}}
    assert server.post("/v1/explain", body).json()["tokens"] == 21
    fitted = server.post("/v1/fit", body | {"budget": 10, "allow_uncounted": True}).json()
    assert fitted["request"] == body | {"messages": MESSAGES[2:]}


def test_compare_route(server):
    reply = server.post("/v1/compare", REQUEST)
    assert {row["model"]: row["status"] for row in reply.json()["rows"]} == STATUSES
    assert "missing.json" not in reply.text
    assert "old" not in server.log.split("Faulty", 1)[1].splitlines()[0]
    rows = server.post("/v1/compare", {"text": "abc", "models": ["toy", "plain"]}).json()["rows"]
    assert [(row["model"], row["tokens"]) for row in rows] == [("Toy", 3), ("Plain", 3)]


def test_a_load_that_hangs_does_not_hold_up_the_comparison(env, tmp_path):
    (tmp_path / "toys.py").write_text(PLUGIN + HANGING)
    with serve("--load-timeout", 2, env=env | {"ZENBAT_PLUGIN_DIR": str(tmp_path)}) as server:
        rows = server.post("/v1/compare", {"text": "abc"}).json()["rows"]
    assert [(row["model"], row["tokens"]) for row in rows] == [("Hung", None), ("Toy", 3)]


@pytest.mark.parametrize(
    ("route", "body", "status", "message"),
    [
        ("explain", {"text": "a"}, 422, "model"),
        ("explain", {"model": "toy"}, 400, "send `text`"),
        ("explain", {"model": "toy", "text": 1}, 422, "text"),
        ("explain", {"model": "toy", "text": "a", "pieces": -1}, 422, "pieces"),
        ("explain", {"model": "narrow", "text": "a"}, 400, "unknown model: narrow"),
        ("explain", {"model": "gone", "text": "a"}, 503, "temporarily unavailable"),
        ("explain", {"model": "plain", **REQUEST}, 400, "no chat template"),
        ("fit", {"model": "toy", **REQUEST, "budget": 3}, 400, "2 over the budget"),
        ("fit", {"model": "toy", **REQUEST, "budget": "3"}, 422, "budget"),
        ("fit", {"model": "plain", "text": "a"}, 400, "`budget` is required"),
        ("split", {"model": "toy", "text": "a", "budget": 0}, 422, "budget"),
        ("split", {"model": "toy", "text": "a" * 4_000_001, "budget": 9}, 413, "text too long"),
        ("compare", {"text": "a", "models": ["nobody"]}, 400, "unknown model: nobody"),
        ("compare", {"messages": [{"role": 1}]}, 422, "messages[0].role"),
    ],
)
def test_errors(server, route, body, status, message):
    reply = server.post(f"/v1/{route}", body)
    assert reply.status_code == status
    assert message in reply.json()["error"]["message"]


def test_commands_unpack_a_file_as_count_does(run, tmp_path):
    (tmp_path / "request.json.gz").write_bytes(gzip.compress(json.dumps(REQUEST).encode()))
    assert json.loads(run("fit", "-m", "toy", tmp_path / "request.json.gz").stdout) == FITTED


def test_the_fit_command_gives_a_list_for_a_list(run):
    assert json.loads(run("fit", "-m", "toy", "-b", 10, input=MESSAGES).stdout) == MESSAGES[2:]


def test_a_cut_leaves_room_for_the_reply(server):
    reply = server.post("/v1/fit", {"model": "toy", "text": "abcdef", "max_tokens": 96}).json()
    assert (reply["text"], reply["budget"]) == ("abcd", 4)
    reply = server.post("/v1/fit", {"model": "toy", "text": "abcdef", "max_tokens": 101})
    assert reply.status_code == 400
    assert "the reply's 101 tokens pass the context window of 100" in reply.text


def test_a_batch_item_is_read_as_it_is_alone(server):
    items = [{"text": "abc"}, {"text": "abc", "messages": MESSAGES}, MESSAGES]
    reply = server.post("/v1/batch", {"model": "toy", "items": items}).json()
    assert reply["results"] == [{"tokens": 3}, {"tokens": 3}, {"tokens": 21}]
