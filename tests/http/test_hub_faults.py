"""A model whose files cannot be had is a 503 that heals by itself."""

import errno
import os
import resource
import shutil
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager

import pytest

from support import http_models
from support.hub_faults import FILE, MODEL, PLUGIN, faulty_hub
from support.server import serve, wait_for

UNLIMITED = resource.RLIM_INFINITY


@contextmanager
def served(folder, fault, *arguments):
    (folder / "plugins").mkdir()
    shutil.copy(http_models.__file__, folder / "plugins")
    (folder / "plugins" / "on_the_hub.py").write_text(PLUGIN)
    with faulty_hub(fault) as hub:
        env = {"HF_ENDPOINT": hub.url, "HF_HUB_CACHE": str(folder / "cache"), "HF_HUB_OFFLINE": "0"}
        env |= {"HF_HOME": str(folder / "home"), "HF_TOKEN": "", "NO_PROXY": "127.0.0.1"}
        with serve("--plugin-dir", folder / "plugins", *arguments, env=env, model_dir=None, ready=False) as server:
            yield hub, server


def count(server):
    return server.post("/v1/tokenize", {"model": MODEL, "text": "one two three"})


def cached(folder):
    return [path.read_bytes() == FILE for path in folder.glob("cache/*/snapshots/*/*") if path.exists()]


@pytest.mark.parametrize("fault", ["cut", "wrong hash", "unreachable", "hanging", "full disk"])
def test_a_fault_is_a_503_that_heals(tmp_path, fault):
    if fault == "full disk" and not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux to limit another process's files")
    with served(tmp_path, fault, "--load-timeout", 1.5) as (hub, server):
        if fault == "full disk":
            resource.prlimit(server.worker_pids[0], resource.RLIMIT_FSIZE, (len(FILE) // 2, UNLIMITED))
        assert [count(server).status_code for _ in range(20)] == [503] * 20
        assert hub.requests < 20
        assert server.post("/v1/tokenize", {"model": "Org/Bytes", "text": "abc"}).json()["tokens"] == 3
        assert '"message": "model unavailable"' in server.log and MODEL in server.log
        assert cached(tmp_path) == []

        if fault == "full disk":
            wait_for(lambda: count(server).status_code == 503 and os.strerror(errno.EFBIG) in server.log)
            resource.prlimit(server.worker_pids[0], resource.RLIMIT_FSIZE, (UNLIMITED, UNLIMITED))
        hub.mend()
        assert wait_for(lambda: count(server).json().get("tokens")) == 3
        assert cached(tmp_path) == [True]


def test_parallel_first_requests_share_one_download(tmp_path):
    with served(tmp_path, None) as (hub, server), ThreadPoolExecutor(30) as pool:
        server.get("/v1/models")
        assert hub.requests == 0
        assert [reply.json()["tokens"] for reply in pool.map(count, [server] * 30)] == [3] * 30
        assert hub.downloads == 1


def test_ready_waits_for_the_preloaded_model(tmp_path):
    with served(tmp_path, "hanging", "--preload", MODEL.lower()) as (hub, server):
        reply = server.get("/ready")
        assert (reply.status_code, reply.json()) == (503, {"status": "loading", "missing": [MODEL]})
        hub.mend()
        server.wait_until_ready()
        assert cached(tmp_path) == [True]
