"""Starts servers on loopback, and measures the CPU time and the rate with which they answer."""

import json
import os
import socket
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager
from dataclasses import dataclass
from http.client import HTTPConnection
from pathlib import Path

KEY = "benchmark"
QUIET = {"VLLM_NO_USAGE_STATS": "1", "DO_NOT_TRACK": "1", "HF_HUB_OFFLINE": "1", "RUST_LOG": "error"}
# vllm-rs wants a model's configuration, though it runs none.
DUMMY_CONFIG = {"model_type": "llama", "architectures": ["LlamaForCausalLM"], "max_position_embeddings": 4_000_000}


@dataclass
class Server:
    pid: int
    port: int

    def cpu_seconds(self):
        """Of the process and its workers, from Linux's per-process CPU clocks."""
        return sum(time.clock_gettime((~pid << 3) | 2) for pid in _family(self.pid))

    def wait_until_ready(self):
        while True:
            with closing(HTTPConnection("127.0.0.1", self.port, timeout=120)) as link:
                link.request("GET", "/ready")
                if link.getresponse().status == 200:
                    return
            time.sleep(0.2)

    def measure(self, path, bodies, connections=1):
        """The replies, the server's CPU seconds and the wall-clock seconds."""
        shares = [bodies[start::connections] for start in range(connections)]
        cpu, wall = self.cpu_seconds(), time.perf_counter()
        with ThreadPoolExecutor(connections) as pool:
            answered = list(pool.map(lambda share: self.post_each(path, share), shares))
        wall, cpu = time.perf_counter() - wall, self.cpu_seconds() - cpu
        return [answered[index % connections][index // connections] for index in range(len(bodies))], cpu, wall

    def post_each(self, path, bodies):
        """A bare keep-alive client, so that it takes little of the machine."""
        head = f"POST {path} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {KEY}\r\n"
        head = (head + "Content-Type: application/json\r\nContent-Length: %d\r\n\r\n").encode()
        replies = []
        with socket.create_connection(("127.0.0.1", self.port), timeout=120) as link, link.makefile("rb") as reader:
            link.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            for body in bodies:
                link.sendall(head % len(body) + body)
                status = reader.readline()
                headers = dict(line.lower().split(b":", 1) for line in iter(reader.readline, b"\r\n"))
                replies.append(reader.read(int(headers[b"content-length"])))
                if b" 200 " not in status:
                    raise RuntimeError(f"{path}: {status} {replies[-1][:300]}")
        return replies


def _family(pid):
    children = [int(n) for file in Path(f"/proc/{pid}/task").glob("*/children") for n in file.read_text().split()]
    return [pid, *(member for child in children for member in _family(child))]


def _is_listening(port):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def serve(*command, env=None):
    """Runs `command --host 127.0.0.1 --port PORT` until the block ends."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    arguments = [*map(str, command), "--host", "127.0.0.1", "--port", str(port)]
    silent = subprocess.DEVNULL
    with subprocess.Popen(arguments, env=os.environ | QUIET | (env or {}), stdout=silent, stderr=silent) as process:
        try:
            deadline = time.monotonic() + 120
            while not _is_listening(port):
                if process.poll() is not None or time.monotonic() > deadline:
                    raise RuntimeError(f"did not start: {' '.join(arguments)}")
                time.sleep(0.1)
            yield Server(process.pid, port)
        finally:
            process.terminate()


def zenbat(*options, program=None):
    """`program` is the command of another installation."""
    return serve(program or Path(sys.executable).with_name("zenbat"), "serve", *options, env={"ZENBAT_API_KEYS": KEY})


def checkpoint(counter, folder):
    """A folder with the very files that `counter` reads, as peers expect them."""
    counter.load()
    folder.mkdir()
    for name, found in counter.files.items():
        (folder / name).symlink_to(found.path.resolve())
    (folder / "config.json").write_text(json.dumps(DUMMY_CONFIG | {"vocab_size": 400_000}))
    if not (folder / "tokenizer_config.json").exists():
        (folder / "tokenizer_config.json").write_text(json.dumps({"tokenizer_class": "PreTrainedTokenizerFast"}))
    return folder
