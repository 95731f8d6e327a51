"""A plugin of the app, and what its routes rely on: streams and hang-ups."""

import httpx
import pytest

from support.command import zenbat
from support.server import KEY, chat, serve_odd_models, wait_for

STAND_IN = """
import asyncio, contextlib, logging, os
import click
from litestar import Request, post
from litestar.response import Stream
from zenbat_app import Command, Extension, Service, hookimpl

note = logging.getLogger("zenbat.stand_in").info

@post("/stream", status_code=200)
async def stream(request: Request) -> Stream:
    async with Service.of(request).body(request) as ending:
        pass
    async def chunks():
        try:
            yield b"first\\n"
            await asyncio.sleep(60 if ending == b"never" else 0.05)
            assert ending != b"badly"
            yield b"last\\n"
        finally:
            note("stream ended " + ending.decode())
    return Stream(chunks())

@contextlib.asynccontextmanager
async def lifespan():
    note("entered")
    assert not os.environ.get("FAIL_TO_START")
    yield
    note("left")

async def accepts_key(key):
    return key == "an-account"

async def edit_models(request, entries):
    return [entry | {"endpoints": [*entry["endpoints"], "/stream"]} for entry in entries if entry["id"] != "Moody"]

@click.command()
def command():
    print("greetings")

@hookimpl
def zenbat_commands():
    return [Command("greet", __name__, "Say hello."), Command("serve", __name__, "Displace a command.")]

@hookimpl
def zenbat_issues_keys(settings):
    return True

@hookimpl
def zenbat_prepare(settings):
    note("prepared")

@hookimpl
def zenbat_extension():
    return Extension([stream], lifespan=lifespan, accepts_key=accepts_key, edit_models=edit_models)
"""
JSON = {"content-type": "application/json"}


def with_plugin(folder):
    (folder / "stand_in.py").write_text(STAND_IN)
    (info := folder / "stand_in-1.dist-info").mkdir()
    (info / "METADATA").write_text("Name: stand_in\nVersion: 1\n")
    (info / "entry_points.txt").write_text("[zenbat_app]\nstand_in = stand_in\n")
    return {"PYTHONPATH": str(folder)}


@pytest.fixture(scope="module")
def extended(tmp_path_factory):
    with serve_odd_models(env=with_plugin(tmp_path_factory.mktemp("plugin"))) as server:
        yield server


def test_accounts_count_but_see_no_metrics(tmp_path):
    account = {"x-api-key": "an-account"}
    with serve_odd_models("--workers", 2, key=None, env=with_plugin(tmp_path)) as server:
        assert "#key" not in server.output
        assert server.post("/v1/tokenize", chat("Org/Bytes", "abc"), headers=account).json()["tokens"] == 3
        assert server.post("/v1/tokenize", chat("Org/Bytes", "abc"), headers={"x-api-key": KEY}).status_code == 401
        assert server.get("/metrics", headers=account).status_code == 401
        assert server.get("/v1/models/Only-Batch", headers=account).json()["endpoints"] == ["/v1/batch", "/stream"]
        assert server.get("/v1/models/Moody", headers=account).status_code == 404
        wait_for(lambda: server.log.count('"entered"') == 2)
        assert {"/stream", "/v1/tokenize"} <= set(server.get("/openapi.json").json()["paths"])
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert [server.log.count(f'"{event}"') for event in ("prepared", "entered", "left")] == [1, 2, 2]


def test_a_stream_arrives_whole(extended):
    assert extended.client.post("/stream", content=b"well", headers=JSON).text == "first\nlast\n"


def test_a_broken_stream_does_not_look_complete(extended):
    with pytest.raises(httpx.TransportError):
        extended.client.post("/stream", content=b"badly", headers=JSON)


def test_a_stream_learns_of_a_hang_up(extended):
    with extended.client.stream("POST", "/stream", content=b"never", headers=JSON) as reply:
        assert next(reply.iter_lines()) == "first"
    wait_for(lambda: "stream ended never" in extended.log, 20)


def test_a_command_arrives_by_a_hook(tmp_path):
    env = with_plugin(tmp_path)
    assert zenbat("greet", env=env).stdout == "greetings\n" and "Say hello." in zenbat("--help", env=env).stdout


def test_a_worker_that_cannot_start_ends_the_server(tmp_path):
    result = zenbat("serve", "--port", 0, env=with_plugin(tmp_path) | {"FAIL_TO_START": "1"})
    assert result.returncode == 1 and "could not start" in result.stderr
