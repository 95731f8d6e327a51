"""Starts `vllm launch render` when an answer is first needed, and keeps its answers for the day."""

import dbm.sqlite3
import hashlib
import json
import os
import signal
import socket
import subprocess
import time
from contextlib import suppress
from datetime import date
from functools import cache, cached_property
from pathlib import Path

import httpx

from parity.targets import WORK, Target
from zenbat.testing.comparison import Answer
from zenbat.testing.generator import Case
from zenbat_app.cli.engine import Engine

_PYTHON = WORK.parent / ".tools/vllm/bin/python"
_ENVIRONMENT = {
    "VLLM_TARGET_DEVICE": "cpu",
    "CUDA_VISIBLE_DEVICES": "",
    "HF_HUB_OFFLINE": "1",
    "VLLM_NO_USAGE_STATS": "1",
}


class Server:
    def __init__(self, target: Target, *, keep: bool = False) -> None:
        self._target = target
        self._keep = keep
        self._folder = target.checkpoint()
        self._started = False
        # Some prompts hold the date.
        state = [
            str(date.today()),
            target.parser,
            target.tokenizer_mode,
            *(path.read_bytes().hex() for path in self._small_files()),
        ]
        self._salt = hashlib.sha256("".join(state).encode()).digest()
        self._answers = dbm.sqlite3.open(target.home / "answers.db", "c")  # noqa: SIM115

    def ask(self, case: Case) -> Answer:
        key = hashlib.sha256(self._salt + json.dumps(case).encode()).digest()
        if (known := self._answers.get(key)) is not None:
            return Answer(*json.loads(known))
        answer = self._engine.render(self._target.name, case)
        self._answers[key] = json.dumps(answer)
        return answer

    def close(self) -> None:
        self._answers.close()
        if self._started and not self._keep:
            stop(self._target)

    def _small_files(self) -> list[Path]:
        return [path for path in sorted(self._folder.iterdir()) if path.stat().st_size < 1_000_000]

    @cached_property
    def _engine(self) -> Engine:
        return Engine(_running(self._target) or self._start(), None)

    def _start(self) -> str:
        target, log = self._target, self._target.home / "engine.log"
        with socket.create_server(("127.0.0.1", 0)) as free:
            port = free.getsockname()[1]
        arguments = [str(log), "launch", "render", str(self._folder), "--host", "127.0.0.1", "--port", str(port)]
        arguments += ["--served-model-name", target.name, "--tokenizer-mode", target.tokenizer_mode]
        arguments += ["--enable-auto-tool-choice", "--tool-call-parser", target.parser, "--disable-uvicorn-access-log"]
        launcher = _launcher()
        print(json.dumps(arguments), file=launcher.stdin, flush=True)
        if not (line := launcher.stdout.readline()):
            raise SystemExit(f"vLLM does not start; see {WORK / 'launcher.log'}")
        (target.home / "server.json").write_text(json.dumps({"pid": int(line), "url": f"http://127.0.0.1:{port}"}))
        self._started = True
        while not (url := _running(target)):
            try:
                os.kill(int(line), 0)
            except ProcessLookupError:
                raise SystemExit(f"vLLM does not start for {target.name}; see {log}") from None
            time.sleep(0.2)
        return url


def stop(target: Target) -> None:
    # A process id is trusted only while its server answers: it may be another program's by now.
    if _running(target):
        os.kill(json.loads((target.home / "server.json").read_text())["pid"], signal.SIGKILL)
    (target.home / "server.json").unlink(missing_ok=True)


def _running(target: Target) -> str | None:
    with suppress(FileNotFoundError, httpx.HTTPError, ValueError, LookupError):
        url = json.loads((target.home / "server.json").read_text())["url"]
        if httpx.get(f"{url}/v1/models", verify=False, timeout=60).json()["data"][0]["id"] == target.name:
            return url
    return None


@cache
def _launcher() -> subprocess.Popen[str]:
    """It ends with this process, when its input closes."""
    with (WORK / "launcher.log").open("w") as log:
        return subprocess.Popen(
            [_PYTHON, "-P", Path(__file__).with_name("launcher.py")],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            stderr=log,
            text=True,
            env=os.environ
            | _ENVIRONMENT
            | {"PYTHONPYCACHEPREFIX": str(WORK / "pycache"), "PYTHONDONTWRITEBYTECODE": ""},
        )
