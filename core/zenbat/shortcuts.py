"""One-call functions, for programs that have no use for a Registry of their own."""

import os
import threading
from functools import lru_cache
from typing import TYPE_CHECKING

from zenbat.counting import Count, Counter
from zenbat.registry import Registry

if TYPE_CHECKING:
    from zenbat.wire import Format, Request

_lock = threading.Lock()


def count(model: str, subject: "str | Request", format: "Format | None" = None) -> Count:
    """The tokens of a text, or of a request: its body as a mapping or as JSON bytes, or a list of messages."""
    return counter(model).count(subject, format)


def counter(model: str) -> Counter:
    return installed().counter(model)


def installed() -> Registry:
    """The installed models under the environment's settings. Kept between calls, so that tokenizers load once."""
    variables = os.environ
    key = variables.get("ZENBAT_CONFIG"), variables.get("ZENBAT_MODEL_DIR"), variables.get("ZENBAT_PLUGIN_DIR")
    with _lock:
        return _discover(key)


@lru_cache(maxsize=1)
def _discover(environment: tuple[str | None, ...]) -> Registry:
    return Registry.discover()
