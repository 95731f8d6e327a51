"""Decides what a request that reached its upstream is charged."""

import asyncio
import logging
from collections.abc import Callable
from typing import TypeVar

from zenbat import ZenbatError
from zenbat.requests import Format
from zenbat_app.http.service import Service
from zenbat_meter.gateway.formats.reading import Reading, usage_of
from zenbat_meter.gateway.order import Order
from zenbat_meter.ledger.books import Bill
from zenbat_meter.pricing import Usage, cost_of, dollars_for, tokens_for

logger = logging.getLogger("zenbat.meter")

T = TypeVar("T")

COMPLETED, HUNG_UP, CUT, FAILED, CANCELLED = "completed", "hung_up", "cut", "failed", "cancelled"


async def write_bill(service: Service, reading: Reading, status: str) -> Bill:
    order, reported = reading.order, reading.usage
    if reported and not reported.output and reading.has_output:
        # Only its input was counted.
        reading.early_usage, reported = reported, None
    if reported and order.choices == 1:
        return _priced(reading, status, "upstream", reported)
    if counted := await _count(service, reading, reported, status):
        return _priced(reading, status, "upstream" if counted == reported else "tokenizer", counted)
    reservation = Bill(status, "reservation", cost=dollars_for(order.tokens), tokens=order.tokens)
    if reported is None:
        return reservation
    return max(_priced(reading, status, "upstream", reported), reservation, key=lambda bill: bill.tokens)


def _priced(reading: Reading, status: str, basis: str, usage: Usage) -> Bill:
    cost = cost_of(usage, reading.order.upstream.offer.price)
    return Bill(status, basis, usage, cost, 0 if reading.order.calls else tokens_for(cost))


async def defies_counting(service: Service, order: Order, format: Format) -> bool:
    """Whether the request itself keeps a model's working tokenizer from giving its size."""
    if not await _can_count(service, order):
        return False
    return order.opaque or not await _attempt(service, order, lambda: order.upstream.counter.count(order.body, format))


async def _count(service: Service, reading: Reading, reported: Usage | None, status: str) -> Usage | None:
    """None where this request cannot be counted."""
    order, early = reading.order, reading.early_usage
    counter = order.upstream.counter

    def count() -> Usage | None:
        output = sum(map(counter.count_text, reading.output_texts()))
        if reported:
            return reported._replace(output=max(output, reported.output))
        if early and status != HUNG_UP:
            return early._replace(output=output)
        input = int(counter.count(order.body, reading.format))
        # The cache discount holds if the upstream had granted it on this very input.
        return usage_of(input, early.cached if early and early.input == input else 0, output)

    return await _attempt(service, order, count) if await _can_count(service, order) else None


async def _can_count(service: Service, order: Order) -> bool:
    model = order.upstream.counter.model
    return bool(model.tokenizer and model.template) and await service.loads.load(order.upstream.counter, chat=True)


async def _attempt[T](service: Service, order: Order, count: Callable[[], T]) -> T | None:
    try:
        return await asyncio.wrap_future(service.lanes.for_size(len(order.body)).threads.submit(count))
    except ZenbatError:
        return None
    except Exception:
        logger.exception("a request could not be counted", extra={"model": order.upstream.counter.model.id})
        return None
