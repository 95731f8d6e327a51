"""`zenbat check --against`, with a mock engine that answers from a model of its own."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from support.checkpoints import TURNS, checkpoint, plugin_source
from support.command import zenbat
from zenbat import Registry, Settings
from zenbat.testing.comparison import our_answer
from zenbat.testing.generator import Case

KEY = "engine-secret"
FORMATS = {"/v1/chat/completions": "chat", "/v1/messages": "messages", "/v1/responses": "responses"}
HOSTED = plugin_source("Hosted", "rules=hosted", "from zenbat_models._hosted import hosted")
ROLES = TURNS + "{% if enable_thinking is false %}<quick>{% endif %}"


class Engine(ThreadingHTTPServer):
    """As `vllm serve`, which turns its render routes off unless it is told otherwise."""

    renders = False
    routes = FORMATS

    def serve(self, template):
        folder = checkpoint(self.folder / "engine", {"chat_template.jinja": template})
        self.counter = Registry.discover(Settings()).counter(str(folder))

    def answer(self, path, body):
        route = path.removesuffix("/render")
        if route not in self.routes or (route != path and not self.renders):
            return 403 if route in self.routes else 404, {"error": {"message": "not here"}}
        tokens, ids, refusal, _ = our_answer(self.counter, Case(FORMATS[route], body))
        if refusal:
            return 400, {"error": {"message": refusal}}
        if route == "/v1/messages":
            usage = {"input_tokens": 1, "cache_read_input_tokens": tokens - 1, "cache_creation_input_tokens": None}
        else:
            usage = {"input_tokens" if route == "/v1/responses" else "prompt_tokens": tokens}
        return 200, {"usage": usage} if route == path else {"token_ids": ids}

    def check(self, *arguments, path="", key=KEY):
        options = ["--against", f"http://127.0.0.1:{self.server_port}{path}", "--plugin-dir", self.folder]
        environment = {"ZENBAT_ENGINE_KEY": key, "NO_PROXY": "127.0.0.1"}
        return zenbat("check", *arguments, *options, "--requests", 60, env=environment)


class Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        self.reply(200, {"data": [{"id": "other"}, {"id": "mine"}]})

    def do_POST(self):
        body = json.loads(self.rfile.read(int(self.headers["content-length"])))
        self.server.requests.append((self.path, body))
        key = self.headers["authorization"]
        if key != f"Bearer {KEY}":
            return self.reply(401, {"error": f"bad key {key}"})
        return self.reply(*self.server.answer(self.path, body))

    def reply(self, status, body):
        self.send_response(status)
        self.end_headers()
        self.wfile.write(json.dumps(body).encode())

    def log_message(self, *arguments):
        pass


@pytest.fixture
def engine(tmp_path):
    checkpoint(tmp_path, {"mine.py": plugin_source("Mine"), "hosted.py": HOSTED, "chat_template.jinja": ROLES})
    with Engine(("127.0.0.1", 0), Handler) as server:
        server.folder, server.requests = tmp_path, []
        server.serve(ROLES)
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def compared(result):
    return json.loads(result.stdout)["models"][0]["engine"]


def test_only_the_hosted_rules_may_differ(engine):
    result = engine.check("hosted", "--json", "--engine-model", "org/served", path="/v1/")
    assert result.returncode == 0
    assert compared(result)["outcomes"].keys() >= {"same", "differs by the hosted rules"}
    assert {body["model"] for _, body in engine.requests} == {"org/served"}
    assert {body["max_tokens"] for path, body in engine.requests if path == "/v1/chat/completions"} == {1}

    engine.serve(ROLES.replace("{{ m.role }}", "{{ m.role[:4] }}"))
    assert engine.check("hosted").returncode == 1


def test_a_difference_in_the_ids_alone_is_shrunk_and_shown(engine):
    engine.renders = True
    engine.serve(ROLES.replace("quick", "brisk"))
    result = engine.check()
    lines = [line.strip() for line in result.stdout.partition("Differs, in ")[2].splitlines()]
    assert result.returncode == 1
    assert len(json.loads(lines[1]).get("messages", "?")) == 1
    assert [line[0] + line[-8:-1] for line in lines[4:6]] == ["-<brisk>", "+<quick>"]


def test_formats_that_the_engine_lacks_are_left_out(engine):
    engine.routes = ["/v1/chat/completions"]
    result = engine.check("mine", "--json")
    assert (result.returncode, compared(result)["formats"]) == (0, ["chat"])
    assert sum(compared(result)["outcomes"].values()) == 60


@pytest.mark.parametrize(
    ("answer", "key", "message"),
    [
        (None, "wrong-secret", "ZENBAT_ENGINE_KEY"),
        ((404, {"error": "no such model"}), KEY, "--engine-model"),
        ((500, {}), KEY, "HTTP 500"),
        ((200, {"usage": None}), KEY, "without usage.prompt_tokens"),
    ],
)
def test_an_engine_that_gives_no_counts_is_one_error(engine, answer, key, message):
    engine.answer = lambda path, body: answer
    result = engine.check("mine", key=key)
    assert (result.returncode, len(engine.requests), result.stderr.count("\n")) == (1, 2, 1)
    assert message in result.stderr
    assert "secret" not in result.stderr


def test_an_engine_that_has_stopped(engine):
    engine.shutdown()
    engine.server_close()
    assert "cannot reach the engine" in engine.check("mine").stderr
