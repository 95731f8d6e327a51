"""Turns a model's tokens into dollars, and dollars into the balance's tokens. No float takes part."""

from decimal import ROUND_HALF_UP, Decimal
from typing import NamedTuple

from zenbat import Price

MILLION = 1_000_000
DOLLARS_PER_MILLION = 5
SMALLEST_TOP_UP, LARGEST_TOP_UP = MILLION, 100 * MILLION


class Usage(NamedTuple):
    """In the model's tokens. `input` includes `cached`."""

    input: int = 0
    cached: int = 0
    output: int = 0


def cost_of(usage: Usage, price: Price) -> Decimal:
    cached_price = price.input if price.cached_input is None else price.cached_input
    assert price.output is not None, "the settings require it"
    uncached = usage.input - usage.cached
    return (uncached * price.input + usage.cached * cached_price + usage.output * price.output) / MILLION


def tokens_for(dollars: Decimal) -> int:
    return int((dollars * MILLION / DOLLARS_PER_MILLION).to_integral_value(ROUND_HALF_UP))


def dollars_for(tokens: int) -> Decimal:
    return Decimal(tokens * DOLLARS_PER_MILLION) / MILLION


def spell_tokens(tokens: int) -> str:
    return spell(dollars_for(tokens))


def spell(dollars: Decimal) -> str:
    """Exact, with no exponent and at least two decimals."""
    whole, _, fraction = f"{dollars:f}".partition(".")
    return f"{whole}.{fraction.rstrip('0'):0<2}"
