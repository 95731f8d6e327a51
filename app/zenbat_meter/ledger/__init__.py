"""Accounts, keys, requests and every change to a balance, in SQLite or PostgreSQL."""

import logging
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from functools import cache

from zenbat_meter.config import Config, Plan
from zenbat_meter.ledger.account import Account
from zenbat_meter.ledger.database import Database
from zenbat_meter.ledger.transaction import Transaction

logger = logging.getLogger("zenbat.meter")

# Seconds since 1970 UTC.
type Clock = Callable[[], float]


class Ledger:
    def __init__(self, config: Config, clock: Clock = time.time) -> None:
        self.config = config
        self.database = Database(config.database)
        self._clock = clock

    def now(self) -> int:
        return round(self._clock() * 1000)

    def plan_of(self, account: Account) -> Plan:
        return self.config.meter.plans.get(account.plan) or _missing_plan(account.plan)

    @contextmanager
    def transaction(self, account_ids: Collection[int], *, quick: bool = False) -> Iterator[Transaction]:
        with self.database.writing(quick=quick) as connection:
            transaction = Transaction(connection, account_ids, self.config.meter, self.plan_of, self.now)
            yield transaction
            transaction.write()


@cache
def _missing_plan(name: str) -> Plan:
    logger.warning("meter.plans has no plan %r, so its accounts get no allowance; add it and restart", name)
    return Plan(daily_tokens=0)
