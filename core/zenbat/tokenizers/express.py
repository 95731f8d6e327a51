"""A second engine for long texts: fastokens, which needs a third less CPU than `tokenizers`.

It is kept on a short lead. It counts only with files on which it has been tested, and on one thread of its own, since
each thread that calls it keeps a table of words that grows to hundreds of megabytes and is freed only with the thread.
"""

import logging
import mmap
import os
import threading
import weakref
from array import array
from collections.abc import Callable, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from functools import partial
from importlib.util import find_spec
from itertools import pairwise
from pathlib import Path
from typing import Any, TypeVar

from zenbat.files.sources import Paths, sha256_of
from zenbat.tokenizers.encoder import Encoder
from zenbat.tokenizers.long_text import has_huge_word

T = TypeVar("T")

logger = logging.getLogger("zenbat")

# Less does not pay for the hop to its thread.
LEAST_CHARS = 32_000
# Long enough for a usual request's count to end, and too short to stall behind a large one.
PATIENCE_SECONDS = 0.01
# The thread is replaced once its counts have added this much to the process.
MOST_GROWTH = 14 * 2**20
_STATM = Path("/proc/self/statm")


class Express:
    def __init__(self, engine: Any) -> None:
        self._engine = engine
        self._free = threading.Lock()
        self._this_thread = threading.local()
        self._statm = os.open(_STATM, os.O_RDONLY)
        weakref.finalize(self, os.close, self._statm)
        self._start_thread()

    def submit(self, job: Callable[[], T], patience: float = 0) -> Future[T] | None:
        """Runs `job` on the engine's thread, where its counts need no hop. None if that stays busy for too long."""
        if not self._free.acquire(timeout=patience):
            return None
        future = self._thread.submit(self._run, job)
        future.add_done_callback(self._release_if_cancelled)
        return future

    def count_each(self, texts: Sequence[str], special: bool) -> list[int] | None:
        """None where the first engine must count them, or would be sooner."""
        is_here = hasattr(self._this_thread, "is_express")
        if not is_here and sum(map(len, texts)) < LEAST_CHARS:
            return None
        if any(_has_long_s_contraction(text) or has_huge_word(text) for text in texts):
            return None
        if is_here:
            return self._count_each(texts, special)
        job = self.submit(partial(self._count_each, texts, special), PATIENCE_SECONDS)
        return job.result() if job else None

    def _start_thread(self) -> None:
        self._growth = 0
        self._thread = ThreadPoolExecutor(1, "express")
        self._thread.submit(self._engine.encode, "The first call fills the thread's table.")

    def _run(self, job: Callable[[], T]) -> T:
        self._this_thread.is_express = True
        try:
            return job()
        finally:
            self._release()

    def _release(self) -> None:
        try:
            if self._growth > MOST_GROWTH:
                self._thread.shutdown(wait=False)
                self._start_thread()
        except RuntimeError as error:
            logger.warning("fastokens is no longer used, as its thread cannot be replaced: %s", error)
        else:
            self._free.release()

    def _release_if_cancelled(self, future: Future[Any]) -> None:
        if future.cancelled():
            self._release()

    def _count_each(self, texts: Sequence[str], special: bool) -> list[int]:
        before = self._resident_bytes()
        if len(texts) == 1:
            counts = [len(self._engine.encode(texts[0], split_special_tokens=not special))]
        else:
            # This copies the ids, but `encode` would hold the GIL for each text under 32 KB.
            ends = self._engine.encode_batch_flat(texts, split_special_tokens=not special)[1]
            counts = [end - start for start, end in pairwise(memoryview(ends).cast("Q"))]
        self._growth = max(0, self._growth + self._resident_bytes() - before)
        return counts

    def _resident_bytes(self) -> int:
        return int(os.pread(self._statm, 100, 0).split()[1]) * mmap.PAGESIZE


def _has_long_s_contraction(text: str) -> bool:
    """Patterns that ignore case read 'ſ as 's, and fastokens does not. After a space, the apostrophe joins that."""
    return "ſ" in text and text.count("'ſ") > text.count(" 'ſ")


def can_start(paths: Paths) -> bool:
    """Whether fastokens runs here, and these are the very files that their plugin pins."""
    is_here = find_spec("fastokens") is not None and _STATM.exists()
    return is_here and all(file.sha256 and file.matches(path, sha256_of(path)) for file, path in paths.items())


def start_express(definition: str, first: Encoder) -> Express | None:
    """None unless it agrees with `first`, which has the same tokenizer.json."""
    # Its own pool would only add CPU time, and a table for each thread.
    os.environ["FASTOKENS_BPE_THREADS"] = "1"
    try:
        import fastokens

        engine = fastokens.Tokenizer.from_json_str(definition)
        with ThreadPoolExecutor(1) as short_lived:
            short_lived.submit(_try_out, engine, first).result()
        return Express(engine)
    except BaseException as error:  # A panic in Rust is not an Exception. The model counts without this engine.
        logger.warning("fastokens is not used (%s: %s)", type(error).__name__, error)
        return None


def _try_out(engine: Any, first: Encoder) -> None:
    """Its code differs from one CPU to another, so tests elsewhere are not enough."""
    characters = [chr(code) for code in (*range(0x2100), *range(0x2100, 0xD800, 37)) if chr(code) != "ſ"]
    texts = [
        "".join(f"it'{c}LL {c}{c}\n{c}  e{c}\u0301 12{c}3456.{c}\r\n" for c in characters),
        "".join(f"{text}{text} a {text[:-1]}\n" for text, _ in first.added_tokens),
        first.decode(range(min(engine.vocab_size, 30_000))).replace("ſ", ""),
    ]
    for text in texts:
        for special in (True, False):
            ids = engine.encode_batch_flat([text], split_special_tokens=not special)[0]
            if ids != array("I", first.encode(text, special)).tobytes():
                raise ValueError("its ids differ")
