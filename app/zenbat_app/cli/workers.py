"""Runs the workers, each a uvicorn server on the one listening socket.

uvicorn's own supervisor does not fit: it goes on accepting connections while it stops, leaves its workers running
if it is killed, and exits with status 0 when they cannot start.
"""

import logging.config
import multiprocessing
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack, suppress
from dataclasses import replace
from multiprocessing.connection import wait
from multiprocessing.process import BaseProcess
from pathlib import Path
from typing import Any
lazy import resource

lazy import tokenizers
lazy import uvicorn

from zenbat import InvalidSettings, ZenbatError, memory
from zenbat_app.cli.logs import log_config
from zenbat_app.http.config import GRACE_SECONDS, ServerConfig
lazy from zenbat_app.http.app import create_app

logger = logging.getLogger("zenbat.http")

BACKLOG = 4096
# Longer than load balancers and SDKs keep an idle connection, so that none sends on one that we are closing.
KEEP_ALIVE_SECONDS = 620
CANNOT_START = 3


def listen(host: str, port: int) -> socket.socket:
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        return socket.create_server(address, family=family, backlog=BACKLOG, dualstack_ipv6=address[0] == "::")
    except (OSError, UnicodeError) as error:
        cause = os.strerror(error.errno) if type(error) is OSError and error.errno else error
        raise InvalidSettings(f"cannot listen on {host} port {port}: {cause}; choose with --host and --port") from None


def run_workers(config: ServerConfig, listener: socket.socket, on_started: Callable[[], None]) -> None:
    """Until SIGTERM or Ctrl-C. A worker that dies is replaced."""
    context = multiprocessing.get_context("spawn")
    # Workers stop when this pipe closes, which it also does when we are killed.
    stop_reader, stop_writer = context.Pipe(duplex=False)

    def start() -> BaseProcess:
        worker = context.Process(target=_work, args=(config, listener, stop_reader))
        worker.start()
        logger.info("worker started", extra={"worker": worker.pid})
        return worker

    with ExitStack() as stack, suppress(KeyboardInterrupt):
        # prometheus_client reads this on import. One that is meant for another program must not reach it.
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        if config.workers > 1:
            run_dir = stack.enter_context(tempfile.TemporaryDirectory(prefix="zenbat-"))
            os.environ["PROMETHEUS_MULTIPROC_DIR"] = run_dir
            config = replace(config, run_dir=Path(run_dir))
        workers: list[BaseProcess] = []
        stack.callback(_join, workers)
        stack.callback(stop_writer.close)
        stack.enter_context(listener)
        _on_stop_signals(_interrupt_once)
        workers += [start() for _ in range(config.workers)]
        on_started()
        while True:
            ended = wait([worker.sentinel for worker in workers])
            for index, worker in enumerate(workers):
                if worker.sentinel in ended:
                    worker.join()
                    if worker.exitcode == CANNOT_START:
                        raise ZenbatError("a worker could not start; the log above has the cause")
                    logger.error("worker died", extra={"worker": worker.pid, "status": worker.exitcode})
                    workers[index] = start()


def _on_stop_signals(handler: Any) -> None:
    for number in (signal.SIGINT, signal.SIGTERM):
        signal.signal(number, handler)


def _interrupt_once(*_: object) -> None:
    """`make` and some service managers send a signal twice."""
    _on_stop_signals(signal.SIG_IGN)
    raise KeyboardInterrupt


def _join(workers: list[BaseProcess]) -> None:
    deadline = time.monotonic() + GRACE_SECONDS
    for worker in workers:
        worker.join(max(0, deadline - time.monotonic()))
        worker.kill()


def _work(config: ServerConfig, listener: socket.socket, stop: Any) -> None:
    def stop_when_told() -> None:
        wait([stop])
        logger.info("worker stopping")
        signal.raise_signal(signal.SIGTERM)

    # Before and after uvicorn handles them, these end the worker at once, and with no traceback.
    _on_stop_signals(signal.SIG_DFL)
    threading.Thread(target=stop_when_told, daemon=True).start()
    logging.config.dictConfig(log_config(config.log_format))
    try:
        app = create_app(config)
    except Exception as error:
        logger.exception("worker cannot start", extra={"cause": str(error)})
        sys.exit(CANNOT_START)
    _tune_process()
    settings = uvicorn.Config(
        app,
        # On Windows this selects an event loop that can share a socket.
        workers=config.workers,
        ws="none",
        lifespan="on",
        log_config=None,
        access_log=False,
        proxy_headers=False,
        server_header=False,
        backlog=BACKLOG,
        timeout_keep_alive=KEEP_ALIVE_SECONDS,
        timeout_graceful_shutdown=GRACE_SECONDS,
    )
    server = uvicorn.Server(settings)
    server.run([listener])
    sys.exit(0 if server.started else CANNOT_START)


def _tune_process() -> None:
    # A busy thread gives the event loop its turn this often.
    sys.setswitchinterval(0.001)
    memory.tune()
    # Requests run side by side, so splitting one over the library's own pool only adds CPU time.
    if hasattr(tokenizers, "set_max_threads"):
        tokenizers.set_max_threads(1)
    if sys.platform != "win32":
        # The usual soft limit of 1,024 open files is less than a busy gateway's connections.
        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, min(hard, 10_240)), hard))
