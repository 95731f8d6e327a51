"""`zenbat serve` as a process: keys, logs, signals and workers."""

import asyncio
import json
import os
import re
import shlex
import signal
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor

import httpx
import pytest
from prometheus_client.parser import text_string_to_metric_families

from support.command import zenbat
from support.reference import STARTER
from support.server import KEY, chat, serve, serve_odd_models, wait_for
from zenbat import InvalidSettings
from zenbat_app import create_app

TOKENIZE = "/v1/tokenize"


def refuses_connections(server):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", server.port)) != 0


def test_a_made_key_is_printed_ready_to_paste_and_never_logged(bare_tokenizer):
    with serve("--access-log", key=None) as server:
        curl = shlex.split(re.search(r"curl .*", server.output)[0])
        headers = dict(curl[index].split(": ") for index in (3, 5))
        reply = server.client.post(curl[1], headers=headers, content=curl[7])
        assert reply.json() == {"model": STARTER, "tokens": len(bare_tokenizer.encode("Hello, world").ids)}
        key = headers["Authorization"].removeprefix("Bearer ")
        assert f"{server.url}/#key={key}\n" in server.output and server.url.startswith("http://127.0.0.1:")
        assert server.get("/v1/models").status_code == server.get("/metrics").status_code == 401
        events = [json.loads(line) for line in server.log.splitlines()]
        assert {"route": TOKENIZE, "model": STARTER, "status": 200}.items() <= next(
            event for event in events if event.get("route") == TOKENIZE
        ).items()
        assert key not in server.log and "Hello" not in server.log


def test_keys_from_both_places_and_a_broken_plugin(tmp_path):
    (tmp_path / "keys").write_bytes(b"\xef\xbb\xbfkey-c\r\n\r\n# a note\r\n key-d  # shared by ana, bob\r\nkey#e")
    (tmp_path / "broken.py").write_text("raise ValueError('no good')")
    env = {"ZENBAT_API_KEYS": "key-a, key-b, # for ana, eve", "PYTHONPROFILEIMPORTTIME": "1"}
    with serve("--keys-file", tmp_path / "keys", "--plugin-dir", tmp_path, key=None, env=env) as server:
        keys = ["key-a", "key-b", "key-c", "key-d", "key#e", "# a note", "bob", "eve", "key"]
        statuses = [server.get("/v1/models", headers={"x-api-key": key}).status_code for key in keys]
        assert statuses == [200] * 5 + [401] * 4
        assert "key-" not in server.output and "#key" not in server.output
        assert "no good" in server.log
        assert "litestar" in server.log and "aiohttp" not in server.log and "sqlalchemy" not in server.log


def test_no_keys_and_no_orphans():
    with serve_odd_models("--no-keys", key=None) as server:
        assert server.post(TOKENIZE, chat("Org/Bytes", "abc")).json()["tokens"] == 3
        server.process.kill()
        wait_for(lambda: refuses_connections(server), 20)


def test_mistakes_are_one_line(server, tmp_path):
    (tmp_path / "empty").write_text("\n")
    (tmp_path / "unmarked").write_text("key-a\nkey-b# shared by ana, bob\n")
    for arguments, cause in [
        (["--port", server.port], "already in use"),
        (["--port", 0, "--preload", "smollm2"], f"did you mean {STARTER}"),
        (["--port", 0, "--keys-file", tmp_path / "empty"], "holds no key"),
        (["--port", 0, "--keys-file", tmp_path / "unmarked"], "line 2"),
        (["--port", 0, "--no-keys"], "keys are set too"),
    ]:
        result = zenbat("serve", *arguments, env={"ZENBAT_API_KEYS": KEY})
        assert result.returncode != 0 and cause in result.stderr and result.stderr.count("\n") == 1


def test_sigterm_finishes_the_requests_in_flight(tmp_path):
    gates = [tmp_path / "small", tmp_path / "large"]
    with serve_odd_models() as server, ThreadPoolExecutor() as pool:
        assert server.post(TOKENIZE, chat("Moody", "a")).status_code == 200
        bodies = [chat("Moody", f"wait {gate}{' ' * size}") for gate, size in zip(gates, (0, 2_000_000), strict=True)]
        replies = [pool.submit(server.post, TOKENIZE, body) for body in bodies]
        wait_for(lambda: all(gate.exists() for gate in gates))
        server.process.terminate()
        wait_for(lambda: refuses_connections(server))
        # As make does.
        server.process.terminate()
        with pytest.raises(subprocess.TimeoutExpired):
            server.process.wait(0.5)
        for gate in gates:
            gate.unlink()
        assert [reply.result().json()["tokens"] for reply in replies] == [4, 4]
        assert server.process.wait(20) == 0


def test_the_app_runs_without_our_server(monkeypatch):
    monkeypatch.delenv("ZENBAT_API_KEYS", raising=False)
    with pytest.raises(InvalidSettings, match="ZENBAT_API_KEYS"):
        create_app()
    monkeypatch.setenv("ZENBAT_API_KEYS", KEY)

    async def statuses():
        async with httpx.AsyncClient(transport=httpx.ASGITransport(create_app()), base_url="http://test") as client:
            return [(await client.get("/v1/models", headers={"x-api-key": key})).status_code for key in (KEY, "no")]

    assert asyncio.run(statuses()) == [200, 401]


def requests_by_labels(server):
    families = text_string_to_metric_families(server.get("/metrics", headers={"connection": "close"}).text)
    samples = [sample for family in families for sample in family.samples if sample.name == "zenbat_requests_total"]
    counted = [sample for sample in samples if sample.labels["route"] not in ("/ready", "/metrics")]
    return {tuple(sample.labels[name] for name in ("route", "model", "status")): sample.value for sample in counted}


def test_dead_workers_are_replaced_and_metrics_add_up():
    fresh = httpx.Headers({"connection": "close"})
    with serve_odd_models("--workers", 2, "--preload", "Org/Bytes") as server:
        for index in range(30):
            server.post(TOKENIZE, {"model": "org/bytes", "text": "a"}, headers=fresh)
            server.post(TOKENIZE, {"model": f"invented-{index}", "text": "a"}, headers=fresh)
            server.get(f"/invented-{index}", headers=fresh)
        expected = {(TOKENIZE, "Org/Bytes", "200"): 30, (TOKENIZE, "", "400"): 30, ("other", "", "404"): 30}
        assert [requests_by_labels(server) for _ in range(6)] == [expected] * 6

        for workers in (3, 4):
            os.kill(server.worker_pids[-1], signal.SIGKILL)
            wait_for(lambda: len(server.worker_pids) == workers, 20)  # noqa: B023
            server.wait_until_ready()
        assert [requests_by_labels(server) for _ in range(6)] == [expected] * 6
