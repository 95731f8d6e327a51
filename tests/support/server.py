"""Starts a real `zenbat serve` on a free port."""

import os
import re
import shutil
import signal
import subprocess
import tempfile
import time
from contextlib import contextmanager, suppress
from pathlib import Path

import httpx

from support.command import ZENBAT
from support.reference import MODEL_DIR

KEY = "test-key"


def wait_for(condition, timeout=60):
    """The first true value of `condition()`. A refused connection counts as false."""
    deadline = time.monotonic() + timeout
    while time.monotonic() < deadline:
        with suppress(httpx.TransportError):
            if value := condition():
                return value
        time.sleep(0.05)
    raise TimeoutError(f"not true within {timeout} s")


class Server:
    def __init__(self, process, folder, key):
        self.process = process
        self.key = key
        self._folder = folder
        self.url = wait_for(self._announced_url)
        self.port = int(self.url.rpartition(":")[2])
        headers = {"authorization": f"Bearer {key}"} if key else {}
        # It sends the key with every request.
        self.client = httpx.Client(base_url=self.url, headers=headers, timeout=120, trust_env=False)

    def _announced_url(self):
        assert self.process.poll() is None, f"the server exited:\n{self.log}"
        match = re.search(r"listening on (\S+)\n", self.output)
        return match and match[1]

    @property
    def output(self):
        return (self._folder / "stdout").read_text(encoding="utf-8")

    @property
    def log(self):
        return (self._folder / "stderr").read_text(encoding="utf-8")

    @property
    def worker_pids(self):
        """Of every worker so far, oldest first."""
        return [int(pid) for pid in re.findall(r'"worker started", "worker": (\d+)', self.log)]

    def post(self, path, body, **options):
        return self.client.post(path, json=body, **options)

    def get(self, path, **options):
        return self.client.get(path, **options)

    def wait_until_ready(self):
        wait_for(lambda: self.get("/ready").status_code == 200)


@contextmanager
def serve(*arguments, key=KEY, env=None, model_dir=MODEL_DIR, ready=True, **popen):
    """`with serve("--workers", 2) as server: server.post(path, body)`. `key=None` sets no key."""
    environment = os.environ | {"ZENBAT_API_KEYS": key or "", "ZENBAT_MODEL_DIR": str(model_dir or "")} | (env or {})
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (folder / "stdout").open("w") as stdout, (folder / "stderr").open("w") as stderr:
            process = subprocess.Popen(
                [ZENBAT, "serve", "--port", "0", *map(str, arguments)],
                env=environment,
                stdout=stdout,
                stderr=stderr,
                start_new_session=True,
                **popen,
            )
        try:
            server = Server(process, folder, key)
            with server.client:
                if ready:
                    server.wait_until_ready()
                yield server
        finally:
            process.terminate()
            with suppress(subprocess.TimeoutExpired):
                process.wait(10)
            with suppress(ProcessLookupError):
                os.killpg(process.pid, signal.SIGKILL)
            process.wait()


@contextmanager
def serve_odd_models(*arguments, env=None, **options):
    """With the models of `http_models` too, and no hub."""
    with tempfile.TemporaryDirectory() as plugins:
        shutil.copy(Path(__file__).with_name("http_models.py"), plugins)
        with serve("--plugin-dir", plugins, *arguments, env={"HF_HUB_OFFLINE": "1"} | (env or {}), **options) as server:
            yield server


def chat(model, text):
    return {"model": model, "messages": [{"role": "user", "content": text}]}
