"""Chooses among the servers that run one model. Each worker judges them by its own requests."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from time import monotonic

# For this long after a fault, a replica gets only the requests that no other has answered.
AVOID_SECONDS = 10


@dataclass(eq=False)
class Replica:
    url: str
    open_requests: int = 0
    avoid_until: float = 0

    def note_fault(self) -> None:
        self.avoid_until = monotonic() + AVOID_SECONDS


def best_first(replicas: Sequence[Replica]) -> Iterator[tuple[Replica, bool]]:
    """Each replica once, chosen when it is asked for, and whether it is the last. Ties keep one prompt cache warm."""
    untried = list(replicas)
    while untried:
        now = monotonic()
        replica = min(untried, key=lambda replica: (replica.avoid_until > now, replica.open_requests))
        untried.remove(replica)
        yield replica, not untried
