"""The meter's hook, with a stand-in for the meter, and what its routes rely on: streams and hang-ups."""

import httpx
import pytest

from support.command import zenbat
from support.server import KEY, chat, serve_odd_models, wait_for

STAND_IN = """
import asyncio, contextlib, logging
from litestar import Request, post
from litestar.response import Stream
from zenbat_app.http.service import Service

note = logging.getLogger("zenbat_meter").info

@post("/stream", status_code=200)
async def stream(request: Request) -> Stream:
    ending = await Service.of(request).read_body(request)
    async def chunks():
        try:
            yield b"first\\n"
            await asyncio.sleep(60 if ending == b"never" else 0.05)
            assert ending != b"badly"
            yield b"last\\n"
        finally:
            note("stream ended " + ending.decode())
    return Stream(chunks())

class Meter:
    route_handlers = [stream]

    @contextlib.asynccontextmanager
    async def lifespan(self):
        note("entered")
        yield
        note("left")

    async def accepts(self, key):
        return key == "an-account"

    def endpoints(self, model_id):
        return ["/stream"]

    def openapi_paths(self):
        return {"/stream": {}}

def prepare(settings):
    note("prepared")

def create(settings, registry):
    return Meter()
"""
JSON = {"content-type": "application/json"}


def with_meter(folder, source):
    (folder / "zenbat_meter").mkdir()
    (folder / "zenbat_meter" / "__init__.py").touch()
    (folder / "zenbat_meter" / "extension.py").write_text(source)
    (folder / "zenbat.toml").write_text("[meter]\n")
    return {"PYTHONPATH": str(folder), "ZENBAT_CONFIG": str(folder / "zenbat.toml")}


@pytest.fixture(scope="module")
def metered(tmp_path_factory):
    with serve_odd_models(env=with_meter(tmp_path_factory.mktemp("meter"), STAND_IN)) as server:
        yield server


def test_accounts_count_but_see_no_metrics(tmp_path):
    account = {"x-api-key": "an-account"}
    with serve_odd_models("--workers", 2, key=None, env=with_meter(tmp_path, STAND_IN)) as server:
        assert "#key" not in server.output
        assert server.post("/v1/tokenize", chat("Org/Bytes", "abc"), headers=account).json()["tokens"] == 3
        assert server.post("/v1/tokenize", chat("Org/Bytes", "abc"), headers={"x-api-key": KEY}).status_code == 401
        assert server.get("/metrics", headers=account).status_code == 401
        assert server.get("/v1/models/Only-Batch", headers=account).json()["endpoints"] == ["/v1/batch", "/stream"]
        assert {"/stream", "/v1/tokenize"} <= set(server.get("/openapi.json").json()["paths"])
        server.process.terminate()
        assert server.process.wait(20) == 0
        assert [server.log.count(f'"{event}"') for event in ("prepared", "entered", "left")] == [1, 2, 2]


def test_a_stream_arrives_whole(metered):
    assert metered.client.post("/stream", content=b"well", headers=JSON).text == "first\nlast\n"


def test_a_broken_stream_does_not_look_complete(metered):
    with pytest.raises(httpx.TransportError):
        metered.client.post("/stream", content=b"badly", headers=JSON)


def test_a_stream_learns_of_a_hang_up(metered):
    with metered.client.stream("POST", "/stream", content=b"never", headers=JSON) as reply:
        assert next(reply.iter_lines()) == "first"
    wait_for(lambda: "stream ended never" in metered.log, 20)


def test_a_missing_extra_is_one_line(tmp_path):
    result = zenbat("serve", "--port", 0, env=with_meter(tmp_path, "import a_missing_library"))
    assert result.returncode == 1 and result.stderr.count("\n") == 1 and "zenbat[meter]" in result.stderr
