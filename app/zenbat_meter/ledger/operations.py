"""What operators do to accounts, from the command line or the admin API."""

import re

from msgspec.structs import asdict
from sqlalchemy import select
from sqlalchemy.exc import IntegrityError

from zenbat import InvalidRequest
from zenbat_meter.errors import Conflict, NotFound
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.account import Account
from zenbat_meter.ledger.schema import accounts, entries
from zenbat_meter.ledger.views import Receipt
from zenbat_meter.pricing import LARGEST_TOP_UP, SMALLEST_TOP_UP, spell_tokens

_NAME = re.compile(r"\w[\w.@+:-]{0,127}")
_IDEMPOTENCY_KEY = re.compile(r"[ -~]{1,255}")


def find_account(ledger: Ledger, name: str) -> int:
    if _NAME.fullmatch(name):
        with ledger.database.reading() as connection:
            found: int | None = connection.scalar(
                select(accounts.c.id).where(accounts.c.folded_name == name.casefold())
            )
        if found is not None:
            return found
    raise NotFound(f"unknown account: {name[:128]}")


def add_account(ledger: Ledger, name: str, plan: str) -> int:
    if not _NAME.fullmatch(name):
        raise InvalidRequest("name: should be 1 to 128 letters, digits or _ . @ + : -, starting with a letter or digit")
    row = asdict(Account(0, name.casefold(), name, _known_plan(ledger, plan), ledger.now()))
    del row["id"], row["new_entries"]
    try:
        with ledger.database.writing() as connection:
            account_id: int = connection.execute(accounts.insert().returning(accounts.c.id), row).scalar_one()
    except IntegrityError:
        raise Conflict(f"the account {name} already exists") from None
    return account_id


def change_account(ledger: Ledger, account_id: int, *, plan: str | None = None, suspended: bool | None = None) -> None:
    with ledger.transaction([account_id]) as transaction:
        account = transaction.accounts[account_id]
        if plan is not None:
            account.plan = _known_plan(ledger, plan)
            transaction.renew(account)
        if suspended is not None:
            account.suspended = suspended


def top_up(ledger: Ledger, account_id: int, tokens: int, idempotency_key: str | None) -> Receipt:
    if not SMALLEST_TOP_UP <= tokens <= LARGEST_TOP_UP:
        raise InvalidRequest(f"tokens: should be from {SMALLEST_TOP_UP:,} to {LARGEST_TOP_UP:,}")
    return _enter_once(ledger, account_id, "top-up", tokens, idempotency_key)


def correct(ledger: Ledger, account_id: int, tokens: int, idempotency_key: str | None) -> Receipt:
    """Any amount, up or down: for a mistaken top-up, a chargeback or goodwill."""
    if not 0 < abs(tokens) <= LARGEST_TOP_UP:
        raise InvalidRequest(f"tokens: should be from -{LARGEST_TOP_UP:,} to {LARGEST_TOP_UP:,}, and not 0")
    return _enter_once(ledger, account_id, "correction", tokens, idempotency_key)


def _enter_once(ledger: Ledger, account_id: int, kind: str, tokens: int, idempotency_key: str | None) -> Receipt:
    if idempotency_key is not None and not _IDEMPOTENCY_KEY.fullmatch(idempotency_key):
        raise InvalidRequest("the idempotency key should be 1 to 255 printable ASCII characters")
    reused = Conflict("this idempotency key was already used for another account or amount")
    same_key = select(entries.c.account_id, entries.c.kind, entries.c.credit).where(
        entries.c.idempotency_key == idempotency_key
    )
    try:
        with ledger.transaction([account_id]) as transaction:
            account = transaction.accounts[account_id]
            earlier = transaction.connection.execute(same_key).first() if idempotency_key else None
            if earlier is None:
                account.enter(kind, transaction.now, credit=tokens, idempotency_key=idempotency_key)
                transaction.renew(account)
            elif tuple(earlier) != (account_id, kind, tokens):
                raise reused
    except IntegrityError:
        raise reused from None
    return {
        "account": account.name,
        "tokens": tokens,
        "dollars": spell_tokens(tokens),
        "repeated": earlier is not None,
        "credit": account.credit,
    }


def _known_plan(ledger: Ledger, name: str) -> str:
    plans = ledger.config.meter.plans
    if found := name if name in plans else next((plan for plan in plans if plan.casefold() == name.casefold()), None):
        return found
    raise InvalidRequest(f"unknown plan: {name[:128]}; meter.plans has {', '.join(plans) or 'none'}")
