"""Runs work on all cores, in order, with a bounded amount in flight."""

import multiprocessing
import os
import signal
import sys
import threading
import warnings
from collections.abc import Iterable, Iterator
from concurrent.futures import ProcessPoolExecutor
from concurrent.futures.process import BrokenProcessPool

from zenbat import memory
from zenbat.counting import Counter
from zenbat.datasets.batches import Batch
from zenbat.datasets.reading import Reading
from zenbat.datasets.rows import RowCounter
from zenbat.datasets.tasks import Task, run
from zenbat.errors import ZenbatError

# Set in worker processes only.
_rows: RowCounter


def run_in_processes(rows: RowCounter, tasks: Iterable[Task], workers: int) -> Iterator[list[Batch]]:
    """For parsing and rendering, which hold the GIL."""
    # Forked workers share the loaded tokenizer, where under Python's default, a fork server, each loads its own.
    # Forking is safe only on Linux, and while no thread can hold a lock.
    method = "fork" if sys.platform == "linux" and threading.active_count() == 1 else None
    memory.trim()
    pool = ProcessPoolExecutor(workers, multiprocessing.get_context(method), _start, (rows.counter, rows.reading))
    try:
        if method == "fork":
            _fork_workers(pool)
        yield from pool.map(_run, tasks, buffersize=3 * workers)
    except BrokenProcessPool as error:
        raise ZenbatError("a worker process ended abruptly; if memory ran out, use fewer workers") from error
    finally:
        pool.shutdown(cancel_futures=True)


def _fork_workers(pool: ProcessPoolExecutor) -> None:
    """The first task forks them all. Python warns of pyarrow's native threads, which have handlers for a fork."""
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", ".* is multi-threaded, use of fork", DeprecationWarning)
        pool.submit(int)


def _start(counter: Counter, reading: Reading) -> None:
    global _rows
    _rows = RowCounter(counter, reading)
    # Ctrl-C is the parent's to handle.
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with_parent, daemon=True).start()
    counter.encoder.settle()
    memory.tune()
    # Every core already has a worker.
    if set_max_threads := getattr(sys.modules.get("tokenizers"), "set_max_threads", None):
        set_max_threads(1)


def _end_with_parent() -> None:
    if parent := multiprocessing.parent_process():
        parent.join()
        os._exit(1)


def _run(task: Task) -> list[Batch]:
    return run(_rows, task)
