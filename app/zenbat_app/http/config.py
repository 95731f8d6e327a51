"""What `zenbat serve` hands to each worker."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Literal, Self

from zenbat import InvalidSettings, Settings
from zenbat_app.hooks import Plugins
from zenbat_app.http.keys import configured_keys

LogFormat = Literal["json", "text"]

MIB = 2**20
MAX_BODY_BYTES = 32 * MIB
# How long requests in flight may take after SIGTERM.
GRACE_SECONDS = 60


@dataclass(frozen=True)
class ServerConfig:
    settings: Settings
    # None where the operator asked for no keys.
    keys: tuple[str, ...] | None = field(repr=False)
    workers: int = 1
    # Ids that must be loaded before the server is ready.
    preload: tuple[str, ...] = ()
    # Every model is tried before the server is ready, and some may fail.
    preload_all: bool = False
    load_timeout: float = 30
    log_format: LogFormat = "json"
    access_log: bool = False
    # Where several workers keep their metrics and their readiness.
    run_dir: Path | None = None

    @classmethod
    def from_environment(cls) -> Self:
        """For another ASGI server, where nobody would see a key that was made for the run."""
        settings, keys, plugins = Settings.load(), configured_keys(os.environ.get("ZENBAT_API_KEYS_FILE")), Plugins()
        if not keys and not plugins.issue_keys(settings):
            raise InvalidSettings("set ZENBAT_API_KEYS or ZENBAT_API_KEYS_FILE")
        plugins.prepare(settings)
        return cls(settings, keys)
