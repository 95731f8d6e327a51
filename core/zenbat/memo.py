"""Carries one request's work over to the next of its session, which repeats most of it."""

from collections.abc import Callable, Hashable, Iterable, Sequence
from itertools import chain
from operator import indexOf
from typing import Any


class Memo:
    """What each step of a count made of a session's last request. It is only a hint: a step first checks how much of
    its input is the same. Threads share it, so what is kept is replaced, never changed."""

    def __init__(self) -> None:
        self.kept: dict[Hashable, Any] = {}
        # The bytes that its owner has set aside for it.
        self.size = 0
        self._model: object = None

    def copy(self) -> Memo:
        other = Memo()
        other.kept, other.size, other._model = dict(self.kept), self.size, self._model
        return other

    def for_model(self, model: object) -> Memo:
        """One model's work is kept at a time."""
        if model is not self._model:
            self.kept, self._model = {}, model
        return self

    def each[T, R](self, step: Hashable, make: Callable[[T], R], items: Sequence[T]) -> list[R]:
        """`map`, which gives the last result again where the very same object stands in the same place."""
        earlier, made = self.kept.get(step, ((), ()))
        results = [one if new is old else make(new) for new, old, one in zip(items, earlier, made, strict=False)]
        results += map(make, items[len(results) :])
        self.kept[step] = items, tuple(results)
        return results


def same_length[T](is_same: Callable[[T, T], bool], one: Iterable[T], other: Iterable[T]) -> int:
    """For how many items two sequences start alike."""
    return indexOf(chain(map(is_same, one, other, strict=False), [False]), False)
