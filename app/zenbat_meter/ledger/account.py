"""The rules of one account's balance and limits. Nothing here touches the database."""

from typing import Any

from msgspec import Struct

from zenbat_meter.errors import Flooded, OutOfCalls, OutOfTokens

MINUTE = 60_000
PERIOD = 4 * 60 * MINUTE
DAY = 24 * 60 * MINUTE


class Account(Struct):
    """A row of `accounts`. A method that refuses changes nothing."""

    id: int
    folded_name: str
    name: str
    plan: str
    created_at: int
    # What is left of today's.
    allowance: int = 0
    # Below zero, a debt.
    credit: int = 0
    # The sum over the open requests.
    reserved: int = 0
    # All charges ever.
    charged: int = 0
    # The day, counted from 1970, that `allowance` and `allowance_used` belong to.
    day: int = 0
    allowance_used: int = 0
    minute_start: int = 0
    minute_requests: int = 0
    # The 4-hour period, counted from 1970, that `period_calls` belongs to.
    period: int = 0
    period_calls: int = 0
    # The most that the open requests' input can cost.
    reserved_input: int = 0
    suspended: bool = False
    # Not a column: the rows of `entries` that this transaction adds.
    new_entries: list[dict[str, Any]] = []

    @property
    def spendable(self) -> int:
        return max(0, self.allowance + self.credit - self.reserved)

    @property
    def debt(self) -> int:
        return max(0, -self.credit)

    def renew(self, daily_tokens: int, now: int) -> None:
        """Bring the account up to `now`. A replica whose clock is behind never turns it back."""
        if now // PERIOD > self.period:
            self.period, self.period_calls = now // PERIOD, 0
        kind = "plan change"
        if (days := now // DAY - self.day) > 0:
            kind = "allowance"
            self.day, self.allowance_used = now // DAY, 0
            self.enter("expiry", now, allowance=-self.allowance)
            # The days on which the account was not seen had allowances too.
            self.enter("repayment", now, credit=min(self.debt, (days - 1) * daily_tokens))
        # What was used today stays used, so that changing plans back and forth gives nothing.
        self.enter(kind, now, allowance=max(0, daily_tokens - self.allowance_used) - self.allowance)
        repaid = min(self.debt, self.allowance)
        self.allowance_used += repaid
        self.enter("repayment", now, allowance=-repaid, credit=repaid)

    def count_arrival(self, limit: int, now: int) -> None:
        # A minute that starts far ahead was opened by a clock that has since been set right.
        if not -MINUTE < now - self.minute_start < MINUTE:
            self.minute_start, self.minute_requests = now, 0
        if self.minute_requests >= limit:
            raise Flooded(min(60, -((now - self.minute_start - MINUTE) // 1000)))
        self.minute_requests += 1

    def reserve(self, tokens: int, input_cost: int, max_debt: int) -> None:
        left = self.spendable - tokens
        if left < 0 or left - self.reserved_input - input_cost < -max_debt:
            raise OutOfTokens
        self.reserved += tokens
        self.reserved_input += input_cost

    def release(self, tokens: int, input_cost: int) -> None:
        self.reserved -= tokens
        self.reserved_input -= input_cost

    def take_calls(self, calls: int, limit: int) -> None:
        if self.period_calls + calls > limit:
            raise OutOfCalls
        self.period_calls += calls

    def return_calls(self, calls: int, taken_at: int) -> None:
        if taken_at // PERIOD == self.period:
            self.period_calls -= calls

    def charge(self, tokens: int, request_id: str, now: int) -> None:
        from_allowance = min(tokens, self.allowance)
        self.allowance_used += from_allowance
        self.charged += tokens
        self.enter("charge", now, allowance=-from_allowance, credit=from_allowance - tokens, request_id=request_id)

    def enter(
        self,
        kind: str,
        now: int,
        *,
        allowance: int = 0,
        credit: int = 0,
        request_id: str | None = None,
        idempotency_key: str | None = None,
    ) -> None:
        """The only way to change the balance."""
        if allowance or credit:
            self.allowance += allowance
            self.credit += credit
            self.new_entries.append(
                {
                    "account_id": self.id,
                    "kind": kind,
                    "at": now,
                    "allowance": allowance,
                    "credit": credit,
                    "charged": self.charged,
                    "request_id": request_id,
                    "idempotency_key": idempotency_key,
                }
            )
