"""Preloads models, and knows when every worker has them."""

import asyncio
import os
from pathlib import Path
from typing import Literal, TypedDict

from filelock import FileLock, Timeout

from zenbat import Registry
from zenbat_app.http.config import ServerConfig
from zenbat_app.http.loads import Loads

RETRY_SECONDS = 2


class ReadyReply(TypedDict):
    status: Literal["ready", "loading"]
    # The preloaded models that this worker does not have.
    missing: list[str]


class Readiness:
    def __init__(self, config: ServerConfig, registry: Registry, loads: Loads) -> None:
        self._config = config
        self._loads = loads
        self._required = [registry.counter(model_id) for model_id in config.preload]
        others = [registry.counter(model.id) for model in registry if model.tokenizer and config.preload_all]
        self._wanted = list(dict.fromkeys(self._required + others))
        self._ready = not self._wanted

    async def preload(self) -> None:
        # One at a time, since a vocabulary takes several times its final size while it is parsed.
        while not self._ready:
            loaded = [counter for counter in self._wanted if await self._loads.load(counter, chat=True)]
            self._ready = bool(loaded) and all(counter in loaded for counter in self._required)
            if not self._ready:
                await asyncio.sleep(RETRY_SECONDS)
        if self._config.run_dir:
            # The system frees the lock when this worker dies.
            self._marker = FileLock(self._config.run_dir / f"{os.getpid()}.ready")
            self._marker.acquire()

    def report(self) -> ReadyReply:
        ready = self._ready
        if ready and self._config.run_dir:
            # The next connection may reach any worker.
            ready = sum(map(_is_running, self._config.run_dir.glob("*.ready"))) >= self._config.workers
        missing = [counter.model.id for counter in self._wanted if not counter.is_loaded()]
        return {"status": "ready" if ready else "loading", "missing": missing}


def _is_running(marker: Path) -> bool:
    try:
        with FileLock(marker, blocking=False):
            return False
    except Timeout:
        return True
