"""Runs the workers under Granian."""

import _thread
import gc
import os
import signal
import socket
import sys
import tempfile
import threading
import time
from collections.abc import Callable
from contextlib import ExitStack
from dataclasses import replace
from functools import partial
from multiprocessing import parent_process
from pathlib import Path
from typing import Any

from granian.constants import Interfaces
from granian.server.mp import MPServer

from zenbat import InvalidSettings
from zenbat_app.http.config import ServerConfig
from zenbat_app.http.logs import log_config

# How long requests in flight may take after SIGTERM.
GRACE_SECONDS = 60
BACKLOG = 4096


class _Supervisor(MPServer):
    def signal_handler_interrupt(self, *_: Any) -> None:
        """Granian's handler takes a lock that the code it interrupts may hold, as when make repeats a SIGTERM."""
        self.interrupt_signal = True
        # Unlike threading.Thread, this takes no lock either.
        _thread.start_new_thread(self.main_loop_interrupt.set, ())

    def _respawn_workers(self, workers: list[int], *arguments: Any, **options: Any) -> None:
        """Granian exits if a new worker soon dies. That suits one that cannot start, not one that is killed."""
        killed = [index for index in workers if (self.wrks[index].inner.exitcode or 0) < 0]
        super()._respawn_workers(workers, *arguments, **options)
        for index in killed:
            del self.respawned_wrks[index]


def free_address(host: str, port: int) -> tuple[str, int]:
    """Granian's sockets share their port, so a second server would silently take half of the first one's requests."""
    try:
        family, _, _, _, address = min(socket.getaddrinfo(host, port, type=socket.SOCK_STREAM))
        with socket.create_server((str(address[0]), port), family=family) as probe:
            return str(address[0]), probe.getsockname()[1]
    except (OSError, UnicodeError) as error:
        cause = os.strerror(error.errno) if type(error) is OSError and error.errno else error
        raise InvalidSettings(f"cannot listen on {host} port {port}: {cause}; choose with --host and --port") from None


def run(config: ServerConfig, address: str, port: int, on_listening: Callable[[], None]) -> None:
    server = _Supervisor(
        "zenbat",
        address,
        port,
        interface=Interfaces.RSGI,
        workers=config.workers,
        websockets=False,
        backlog=BACKLOG,
        # Past this, Granian answers 503 by itself. Requests wait in our lanes instead.
        backpressure=1_000_000,
        respawn_failed_workers=True,
        workers_kill_timeout=GRACE_SECONDS,
        log_dictconfig=log_config(config.log_format),
    )
    _allow_many_connections()
    threading.Thread(target=_await_listening, args=(address, port, on_listening), daemon=True).start()
    with ExitStack() as stack:
        # prometheus_client reads this on import. One that is meant for another program must not reach it.
        os.environ.pop("PROMETHEUS_MULTIPROC_DIR", None)
        if config.workers > 1:
            run_dir = os.environ["PROMETHEUS_MULTIPROC_DIR"] = stack.enter_context(
                tempfile.TemporaryDirectory(prefix="zenbat-")
            )
            config = replace(config, run_dir=Path(run_dir))
        server.serve(target_loader=partial(_start_worker, config), wrap_loader=False)


def _await_listening(address: str, port: int, then: Callable[[], None]) -> None:
    while True:
        try:
            socket.create_connection((local_address(address), port), timeout=1).close()
        except OSError:
            time.sleep(0.02)
        else:
            return then()


def local_address(address: str) -> str:
    """Where this machine reaches a server that listens on `address`."""
    return {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)


def _allow_many_connections() -> None:
    """The usual soft limit of 1,024 open files is less than a busy gateway's connections."""
    if sys.platform != "win32":
        import resource

        soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
        wanted = 10_240 if hard == resource.RLIM_INFINITY else hard
        if 0 <= soft < wanted:
            resource.setrlimit(resource.RLIMIT_NOFILE, (wanted, hard))


def _start_worker(config: ServerConfig) -> Any:
    import tokenizers

    from zenbat_app.http import memory, shortcut
    from zenbat_app.http.app import create_app
    from zenbat_app.http.bridge import Bridge

    threading.Thread(target=_stop_with_parent, daemon=True).start()
    # A busy thread gives the event loop its turn this often.
    sys.setswitchinterval(0.001)
    shortcut.install()
    memory.keep_buffers()
    # Requests run side by side, so splitting one over the library's own pool only adds CPU time.
    if hasattr(tokenizers, "set_max_threads"):
        tokenizers.set_max_threads(1)
    app = Bridge(create_app(config))
    # What has been imported stays for good, and would make every full collection a pause.
    gc.freeze()
    # A parsed request is many objects and no cycle. The default would walk a large one again and again.
    gc.set_threshold(100_000)
    return app


def _stop_with_parent() -> None:
    """A worker that outlived a killed parent would keep the port, and answer with the old settings."""
    if parent := parent_process():
        parent.join()
        os.kill(os.getpid(), signal.SIGTERM)
