"""One text or request, counted on many models."""

import logging
from collections.abc import Sequence
from decimal import Decimal
from typing import Literal
lazy from concurrent.futures import ThreadPoolExecutor

from msgspec import Struct

from zenbat import endpoints
from zenbat.conversation import Conversation
from zenbat.counting import Count, Counter
from zenbat.errors import InvalidRequest, ModelUnavailable
from zenbat.insight.explaining import context_share, input_cost
from zenbat.registry import Registry
from zenbat.requests import Format, Request, read_request
from zenbat.requests.sdk import wire_body

logger = logging.getLogger("zenbat")

# Threads mostly wait for downloads.
_THREADS = 8

# "loading" comes only from a service, which does not wait long for a model.
Status = Literal["ok", "refused", "unavailable", "loading"]


class Row(Struct, frozen=True, omit_defaults=True):
    model: str
    status: Status
    tokens: int | None
    context_length: int | None
    context_share: float | None
    cost: Decimal | None
    error: str | None = None
    uncounted: list[str] = []


def compare(
    registry: Registry, subject: str | Request, format: Format | None = None, *, models: Sequence[str] | None = None
) -> list[Row]:
    """A row for each of `models`, or for every model that takes part in comparisons."""
    counters = compared_counters(registry, models)
    read = subject if isinstance(subject, str) else read_request(wire_body(subject), format)
    if all(counter.is_loaded(chat=not isinstance(read, str)) for counter in counters):
        return [counted_row(counter, read) for counter in counters]
    with ThreadPoolExecutor(_THREADS) as pool:
        return list(pool.map(lambda counter: counted_row(counter, read), counters))


def compared_counters(registry: Registry, models: Sequence[str] | None) -> list[Counter]:
    if models is None:
        models = [model.id for model in registry if endpoints.COMPARE in model.served_endpoints]
    return list(dict.fromkeys(map(registry.counter, models)))


def counted_row(counter: Counter, subject: str | Conversation) -> Row:
    try:
        count = counter.count(subject) if isinstance(subject, str) else counter.count_conversation(subject)
    except ModelUnavailable as error:
        return marked_row(counter, "unavailable", str(error))
    except InvalidRequest as error:
        return marked_row(counter, "refused", str(error))
    except Exception as error:
        # One plugin's fault must not cost the other rows. Its message could quote the prompt.
        fault = f"{counter.model.id}'s plugin failed with {type(error).__name__}"
        logger.error("%s", fault)
        return marked_row(counter, "unavailable", fault)
    return _row(counter, count)


def marked_row(counter: Counter, status: Status, error: str) -> Row:
    return Row(counter.model.id, status, None, counter.model.context_length, None, None, error)


def _row(counter: Counter, count: Count) -> Row:
    model, tokens = counter.model, int(count)
    share, cost = context_share(counter, tokens), input_cost(counter, tokens)
    return Row(model.id, "ok", tokens, model.context_length, share, cost, None, list(count.uncounted))
