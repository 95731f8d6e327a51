"""Random choices, made so that Hypothesis shrinks each towards its first option."""

from collections.abc import Callable
from random import Random
from typing import Any

from zenbat.conversation import JsonObject


class Dice:
    """The choices for one request."""

    def __init__(self, random: Random, *, images: bool, strict: bool) -> None:
        self._random = random
        self.images = images
        # Strict formats refuse most oddities, so these are kept to some of the requests.
        self.is_plain = strict and self.chance(75)
        self._is_odd = self.chance(15 if self.is_plain else 45)

    def between(self, low: int, high: int) -> int:
        return self._random.randint(low, high)

    def chance(self, percent: int) -> bool:
        return self.between(1, 100) > 100 - percent

    def odd(self, percent: int) -> bool:
        return self._is_odd and self.chance(percent)

    def rich(self, percent: int) -> bool:
        """For what agents commonly send, but the strictest formats refuse, such as reasoning."""
        return not self.is_plain and self.chance(percent)

    def pick(self, *options: Any) -> Any:
        return options[self.between(0, len(options) - 1)]

    def some[T](self, make: Callable[[Dice], T], low: int, high: int) -> list[T]:
        return [make(self) for _ in range(self.between(low, high))]

    def maybe(self, percent: int, **fields: Any) -> JsonObject:
        return fields if self.chance(percent) else {}

    def richly(self, percent: int, **fields: Any) -> JsonObject:
        return fields if self.rich(percent) else {}

    def oddly(self, percent: int, **fields: Any) -> JsonObject:
        return fields if self.odd(percent) else {}

    def shuffled[T](self, items: list[T]) -> list[T]:
        left = list(items)
        return [left.pop(self.between(0, len(left) - 1)) for _ in items]

    def reordered(self, fields: JsonObject) -> JsonObject:
        """Templates print some objects as they were sent, and others in the order of the engine's schema."""
        return dict(self.shuffled(list(fields.items()))) if self.chance(20) else fields

    def disturbed[T](self, items: list[T], make: Callable[[Dice], T]) -> list[T]:
        """A history as few clients send it: with an item lost, or one out of place."""
        if len(items) > 1 and self.odd(10):
            del items[self.between(0, len(items) - 1)]
        if self.odd(30):
            items.insert(self.between(0, len(items)), make(self))
        return items
