import os
import shutil
import socket
import subprocess
from contextlib import contextmanager

import httpx
import pytest

from support.recipes import recipe
from support.reference import STARTER
from support.server import KEY, serve, wait_for

NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
pytestmark = pytest.mark.skipif(NGINX is None, reason="nginx is not installed")

TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")
HELLO = [{"role": "user", "content": "Hello"}]


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextmanager
def nginx(folder, zenbat_port):
    """Runs the recipe, with a stand-in for the engine. Gives its URL."""
    front, engine = free_ports()
    rule = recipe("nginx")
    for printed, port in ((8000, zenbat_port), (8080, front), (9000, engine)):
        rule = rule.replace(f":{printed};", f":{port};")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{name}_temp_path {name};" for name in TEMPORARY)
        + f'{rule} server {{ listen 127.0.0.1:{engine}; return 200 "engine"; }} }}',
        encoding="utf-8",
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            url = f"http://127.0.0.1:{front}"
            wait_for(lambda: httpx.get(url, trust_env=False), timeout=10)
            yield url
        finally:
            process.terminate()


@pytest.fixture(scope="module")
def server():
    with serve() as server:
        yield server


@pytest.fixture(scope="module")
def front(server, tmp_path_factory):
    with (
        nginx(tmp_path_factory.mktemp("nginx"), server.port) as url,
        httpx.Client(base_url=url, headers={"x-api-key": KEY}, timeout=60, trust_env=False) as client,
    ):
        yield client


@pytest.mark.parametrize(
    ("path", "fields"),
    [
        ("/v1/tokenize", {"text": "Hello"}),
        ("/v1/messages/count_tokens?beta=true", {"messages": HELLO}),
        ("/v1/messages/count_tokens", {"messages": HELLO, "metadata": {"padding": "x" * 30_000_000}}),
        ("/v1/responses/input_tokens", {"input": "Hello"}),
    ],
)
def test_counts_go_to_zenbat(front, server, path, fields):
    body = {"model": STARTER, **fields}
    reply = front.post(path, json=body)
    assert reply.status_code == 200
    assert reply.json() == server.post(path, body).json()


@pytest.mark.parametrize("path", ["/v1/messages?beta=true", "/v1/responses", "/v1/models", "/metrics", "/v1/tokenizer"])
def test_all_else_goes_to_the_engine(front, path):
    assert front.post(path, json={}).text == "engine"


def test_the_clients_key_is_still_checked(front):
    assert front.post("/v1/tokenize", json={}, headers={"x-api-key": "wrong"}).status_code == 401
