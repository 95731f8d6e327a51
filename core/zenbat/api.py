"""One-call functions, for programs that have no use for a Registry of their own."""

import os
import threading
from collections.abc import Sequence
from functools import lru_cache
from typing import Any, overload
lazy import asyncio

from zenbat.counting import Count, Counter
from zenbat.registry import ModelName, Registry
lazy import zenbat.insight as insight
lazy from zenbat.requests import Format, Request

# Reentrant, since a plugin may count while it is being imported.
_lock = threading.RLock()


def count(model: ModelName, subject: str | Request | None = None, format: Format | None = None, **fields: Any) -> Count:
    """The tokens of a text, or of a request: its body as a mapping or as JSON bytes, or a list of messages.

    In place of `subject`, this, `acount`, `explain` and `fit` take the keyword arguments of an SDK's `create()`.
    """
    return counter(model).count(_subject(model, subject, fields), format)


async def acount(
    model: ModelName, subject: str | Request | None = None, format: Format | None = None, **fields: Any
) -> Count:
    """`count` on a thread, where any download and load happen too."""
    return await asyncio.to_thread(count, model, subject, format, **fields)


def explain(
    model: ModelName,
    subject: str | Request | None = None,
    format: Format | None = None,
    *,
    pieces: int = 0,
    **fields: Any,
) -> insight.Explanation:
    """Where the tokens go. `pieces` asks for that many of the prompt's first tokens, as text."""
    return insight.explain(counter(model), _subject(model, subject, fields), format, pieces=pieces)


@overload
def fit(model: ModelName, subject: str, budget: int | None = None) -> insight.Cut: ...
@overload
def fit(
    model: ModelName,
    subject: Request | None = None,
    budget: int | None = None,
    format: Format | None = None,
    *,
    keep_first: bool = False,
    shorten_results: bool = False,
    allow_uncounted: bool = False,
    **fields: Any,
) -> insight.Fit: ...
def fit(
    model: ModelName,
    subject: str | Request | None = None,
    budget: int | None = None,
    format: Format | None = None,
    **fields: Any,
) -> insight.Cut | insight.Fit:
    """A request less its oldest turns, or the start of a text, in at most `budget` tokens."""
    options = {name: fields.pop(name) for name in insight.FitOptions.__annotations__ if name in fields}
    if isinstance(subject := _subject(model, subject, fields), str):
        return insight.cut(counter(model), subject, budget)
    return insight.fit(counter(model), subject, budget, format, **options)


def split(model: ModelName, text: str, budget: int) -> list[str]:
    """Pieces of at most `budget` tokens that join to `text`."""
    return [piece.text for piece in insight.split(counter(model), text, budget)]


def compare(
    subject: str | Request, format: Format | None = None, *, models: Sequence[str] | None = None
) -> list[insight.Row]:
    """A row for each model. One that is unavailable, or refuses the request, is a marked row."""
    if isinstance(models, str):
        raise TypeError("models should be a list of names, not one name")
    return insight.compare(installed(), subject, format, models=models)


def _subject(model: ModelName, subject: str | Request | None, fields: dict[str, Any]) -> str | Request:
    if subject is not None and fields:
        raise TypeError(f"unexpected keyword argument {next(iter(fields))!r}: give a subject or its fields, not both")
    return {"model": str(model), **fields} if subject is None else subject


def counter(model: ModelName) -> Counter:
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
