"""What the gateway and the ledger tell each other."""

from collections.abc import Sequence
from decimal import Decimal
from typing import Literal, NamedTuple

from zenbat_meter.pricing import Usage

type Status = Literal["open", "completed", "hung_up", "cancelled", "failed", "cut", "lost"]
type Basis = Literal["upstream", "tokenizer", "reservation"]


class KeyLimits(NamedTuple):
    """They are fixed when a key is made, so they can be kept in memory."""

    expires_at: int | None = None
    # By their ids as the settings file spells them.
    models: Sequence[str] | None = None
    # The keys whose spending caps this key draws on: its makers', then its own.
    caps: Sequence[str] = ()

    def has_expired(self, now: int) -> bool:
        return self.expires_at is not None and now >= self.expires_at

    def allows(self, model: str) -> bool:
        return self.models is None or model.casefold() in map(str.casefold, self.models)

    def covers(self, other: KeyLimits) -> bool:
        """Whether a key with the other limits can do nothing that this one cannot."""
        return (
            (self.expires_at is None or other.has_expired(self.expires_at))
            and (self.models is None or (other.models is not None and all(map(self.allows, other.models))))
            and set(self.caps) <= set(other.caps)
        )


class Caller(NamedTuple):
    account_id: int
    key_id: str
    limits: KeyLimits = KeyLimits()


class Reservation(NamedTuple):
    """What a request asks of its account: tokens or calls."""

    request_id: str
    caller: Caller
    endpoint: str
    model: str
    tokens: int
    calls: int
    # The most that its input can cost, which counts against `max_debt` but not the balance.
    input_cost: int = 0
    # The most that all of it can cost, which counts against spending caps.
    largest_charge: int = 0
    # The upstream, if it has a concurrency limit.
    queue: str | None = None


class Bill(NamedTuple):
    status: Status
    basis: Basis | None = None
    usage: Usage = Usage()
    cost: Decimal = Decimal(0)
    tokens: int = 0
    # For a request that no upstream took.
    returns_calls: bool = False
