"""The recipes for other people's programs, run with those programs. `make clients` installs them in .tools."""

import json
import os
import socket
import subprocess
import sys
from compression import zstd
from pathlib import Path

import httpx
import pytest
from huggingface_hub.constants import HF_HUB_CACHE

from support.command import zenbat
from support.recipes import ROOT, free_ports, nginx, recipe
from support.reference import MODEL_DIR, STARTER
from support.server import KEY, serve, wait_for
from support.upstream import mock_upstream

HELLO = [{"role": "user", "content": "Hello"}]


@pytest.fixture
def offline(tmp_path):
    """An environment in which a client reaches only loopback: its proxy is a port of ours that refuses."""
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        proxy = f"http://127.0.0.1:{closed.getsockname()[1]}"
        path = [ROOT / ".tools/clients/node_modules/.bin", Path(sys.executable).parent, os.environ["PATH"]]
        yield {
            "HF_HUB_CACHE": HF_HUB_CACHE,
            **dict.fromkeys(["HTTP_PROXY", "HTTPS_PROXY"], proxy),
            "NO_PROXY": "127.0.0.1",
            "PATH": os.pathsep.join(map(str, path)),
            "HOME": str(tmp_path),
            "KEY": KEY,
        }


def needs(program):
    return pytest.mark.skipif(not (ROOT / ".tools" / program).exists(), reason="run `make clients`")


def shell(script, env):
    result = subprocess.run(
        ["sh", "-ec", script], env=env, cwd=env["HOME"], input="", capture_output=True, text=True, timeout=240
    )
    assert result.returncode == 0, result.stderr
    return result.stdout


def statuses(server, route):
    events = map(json.loads, server.log.splitlines())
    return [(event["model"], event["status"]) for event in events if event.get("route") == route]


@needs("clients/node_modules/.bin/claude")
def test_claude_code_counts_through_one_alias(tmp_path, offline):
    (config := tmp_path / "settings.toml").write_text(recipe("Claude Code", "toml"))
    with serve("--config", config, "--access-log", "--preload", STARTER) as server, nginx(tmp_path, server.port) as url:
        script = recipe("Claude Code", "sh").replace("http://127.0.0.1:8080", url)
        assert "System prompt" in shell(script, offline | {"CLAUDE_CODE_DISABLE_NONESSENTIAL_TRAFFIC": "1"})
        assert set(statuses(server, "/v1/messages/count_tokens")) == {(STARTER, 200)}


@needs("clients/node_modules/.bin/codex")
def test_codex_is_metered_and_its_request_counts(tmp_path, offline):
    with mock_upstream() as upstream:
        model = f'[models."{STARTER}"]\nupstream = "{upstream.url}"\nprice = {{ input = 1, output = 4 }}\n'
        (config := tmp_path / "meter.toml").write_text(f"[meter]\n{model}default_output = 32_000\nmax_output = 128_000")
        zenbat("account", "add", "ana", "--plan", "free", "--config", config).check_returncode()
        key = zenbat("key", "add", "ana", "--config", config).stdout.strip()
        with serve("--config", config, "--preload", STARTER) as server:
            (tmp_path / ".codex").mkdir()
            settings = recipe("Codex", "toml").replace("http://127.0.0.1:8000", server.url)
            (tmp_path / ".codex/config.toml").write_text(settings)
            shell("codex exec --skip-git-repo-check Hello", offline | {"KEY": key})
            balance = server.get("/v1/balance", headers={"authorization": f"Bearer {key}"}).json()
            assert 0 < balance["spendable"] < 100_000
            headers = {"content-type": "application/json", "content-encoding": "zstd"}
            body = zstd.compress(upstream.seen[0].raw)
            counted = server.client.post("/v1/responses/input_tokens", content=body, headers=headers)
            assert counted.json()["input_tokens"] > 1000
    assert "Fix the tests" in shell(recipe("Codex", "sh"), offline | {"ZENBAT_MODEL_DIR": str(MODEL_DIR or "")})


@needs("litellm/bin/litellm")
def test_litellm_gets_its_counts_from_us(tmp_path, offline):
    port, master_key = free_ports()[0], "sk-the-proxys-own-key-on-loopback"
    env = offline | {"LITELLM_MASTER_KEY": master_key, "LITELLM_LOCAL_MODEL_COST_MAP": "True"}
    command = [ROOT / ".tools/litellm/bin/litellm", "--config", "litellm.yaml", "--host", "127.0.0.1", f"--port={port}"]
    requests = {
        "/v1/messages/count_tokens": {"messages": HELLO},
        "/v1/responses/input_tokens": {"input": HELLO},
        "/utils/token_counter?call_endpoint=true": {"messages": HELLO},
    }
    client = httpx.Client(base_url=f"http://127.0.0.1:{port}", headers={"x-api-key": master_key}, trust_env=False)
    client.timeout = 120
    with serve("--access-log", "--preload", STARTER) as server, nginx(tmp_path, server.port) as url, client:
        (tmp_path / "litellm.yaml").write_text(recipe("LiteLLM", "yaml").replace("http://127.0.0.1:8080", url))
        with subprocess.Popen(command, env=env, cwd=tmp_path) as proxy:
            try:
                wait_for(lambda: client.get("/health/liveliness"), 300)
                replies = [client.post(path, json={"model": "small", **body}).json() for path, body in requests.items()]
                assert statuses(server, "/v1/responses/input_tokens") == [(STARTER, 200)] * 3
                expected = server.post("/v1/tokenize", {"model": STARTER, "messages": HELLO}).json()["tokens"]
                assert [reply.get("input_tokens") or reply["total_tokens"] for reply in replies] == [expected] * 3

                server.process.terminate()
                server.process.wait(20)
                assert client.post("/v1/messages/count_tokens", json={"model": "small", "messages": HELLO}).is_error
            finally:
                proxy.kill()
