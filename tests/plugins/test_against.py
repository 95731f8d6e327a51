"""`zenbat check --against`, with a mock engine that lays out the same format in code of its own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.checkpoints import TURNS, checkpoint, plugin_source
from support.command import zenbat

KEY = "engine-secret"


def prompt_tokens(body):
    def text(content):
        return "\n".join(part.get("text", "") for part in content) if isinstance(content, list) else content or ""

    return len("".join(f"<{message['role']}>{text(message['content'])}" for message in body["messages"]).encode())


def counts(body):
    return 200, {"usage": {"prompt_tokens": prompt_tokens(body)}}


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": "other"}, {"id": "mine"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, body))
        key = self.headers["authorization"]
        self.reply(*(self.server.answer(body) if key == f"Bearer {KEY}" else (401, {"error": f"bad key {key}"})))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def engine(tmp_path):
    checkpoint(tmp_path, {"mine.py": plugin_source("Mine")})
    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:

        def check(*arguments, path="", key=KEY):
            url = f"http://127.0.0.1:{server.server_port}{path}"
            environment = {"ZENBAT_ENGINE_KEY": key, "NO_PROXY": "127.0.0.1"}
            return zenbat("check", *arguments, "--against", url, "--plugin-dir", tmp_path, env=environment)

        server.requests, server.answer, server.check = [], counts, check
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_differences_on_purpose_are_set_apart(engine):
    result = engine.check("mine", "--json", "--engine-model", "org/served", path="/v1/")
    compared = json.loads(result.stdout)["models"][0]["engine"]
    assert (result.returncode, compared["differ"]) == (0, [])
    assert {"developer", "empty_messages"} <= {case["scenario"] for case in compared["on_purpose"]}
    sent = {(path, body["model"], body["max_tokens"]) for path, body in engine.requests}
    assert sent == {("/v1/chat/completions", "org/served", 1)}


def test_each_other_difference_is_shown(engine):
    def answer(body):
        if body.get("reasoning_effort"):
            return 400, {"error": "no efforts here"}
        is_late = body["messages"][-1]["role"] == "system"
        return 200, {"usage": {"prompt_tokens": prompt_tokens(body) + 3 * is_late}}

    engine.answer = answer
    result = engine.check()
    differ = result.stdout.partition("Counts differ:\n")[2].partition("  Set apart")[0].splitlines()
    assert result.returncode == 1
    assert [line.split(":")[0].strip() for line in differ] == ["system_last", "effort_high"]
    assert differ[0].endswith("(+3)")
    assert "no efforts here" in differ[1]


def test_system_text_that_we_move_differs_on_purpose(engine, tmp_path):
    first_only = TURNS.replace("in messages", "in messages if m.role != 'system' or m is sameas messages[0]")
    (tmp_path / "chat_template.jinja").write_text(first_only)
    result = engine.check("mine")
    assert result.returncode == 0
    assert "system_late: zenbat" in result.stdout.partition("on purpose:")[2]


@pytest.mark.parametrize(
    ("answer", "key", "message"),
    [
        (counts, "wrong-secret", "ZENBAT_ENGINE_KEY"),
        (lambda body: (404, {"error": "no such model"}), KEY, "--engine-model"),
        (lambda body: (500, {}), KEY, "HTTP 500"),
        (lambda body: (200, {"usage": None}), KEY, "without usage.prompt_tokens"),
    ],
)
def test_an_engine_that_gives_no_counts_is_one_error(engine, answer, key, message):
    engine.answer = answer
    result = engine.check("mine", key=key)
    assert (result.returncode, len(engine.requests), result.stderr.count("\n")) == (1, 1, 1)
    assert message in result.stderr
    assert "secret" not in result.stderr


def test_an_engine_that_has_stopped(engine):
    engine.shutdown()
    engine.server_close()
    assert "cannot reach the engine" in engine.check("mine").stderr
