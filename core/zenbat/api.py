"""One-call functions, for programs that have no use for a Registry of their own."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import TYPE_CHECKING, overload

from zenbat.counting import Count, Counter
from zenbat.registry import Registry

if TYPE_CHECKING:
    from zenbat.insight import Cut, Explanation, Fit, Row
    from zenbat.requests import Format, Request

# Reentrant, since a plugin may count while it is being imported.
_lock = threading.RLock()


def count(model: str, subject: str | Request, format: Format | None = None) -> Count:
    """The tokens of a text, or of a request: its body as a mapping or as JSON bytes, or a list of messages."""
    return counter(model).count(subject, format)


def explain(model: str, subject: str | Request, format: Format | None = None, *, pieces: int = 0) -> Explanation:
    """Where the tokens go. `pieces` asks for that many of the prompt's first tokens, as text."""
    from zenbat import insight

    return insight.explain(counter(model), subject, format, pieces=pieces)


@overload
def fit(model: str, subject: str, budget: int | None = None) -> Cut: ...
@overload
def fit(model: str, subject: Request, budget: int | None = None, format: Format | None = None) -> Fit: ...
def fit(model: str, subject: str | Request, budget: int | None = None, format: Format | None = None) -> Cut | Fit:
    """A request less its oldest turns, or the start of a text, in at most `budget` tokens."""
    from zenbat import insight

    if isinstance(subject, str):
        return insight.cut(counter(model), subject, budget)
    return insight.fit(counter(model), subject, budget, format)


def split(model: str, text: str, budget: int) -> list[str]:
    """Pieces of at most `budget` tokens that join to `text`."""
    from zenbat import insight

    return [piece.text for piece in insight.split(counter(model), text, budget)]


def compare(subject: str | Request, format: Format | None = None, *, models: Sequence[str] | None = None) -> list[Row]:
    """A row for each model. One that is unavailable, or refuses the request, is a marked row."""
    from zenbat import insight

    return insight.compare(installed(), subject, format, models=models)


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
