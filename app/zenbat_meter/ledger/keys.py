"""Makes accounts' keys and looks them up. Only a key's hash is stored.

Where a function takes `by`, an owner acts with that key. Without it, the operator does.
"""

import hashlib
import re
import secrets
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from datetime import UTC, datetime
from typing import Any, TypedDict

from sqlalchemy import Row, func, select

from zenbat import InvalidRequest
from zenbat_meter.errors import Conflict, Forbidden, NotFound, OverQuota
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.account import DAY
from zenbat_meter.ledger.records import Caller, KeyLimits
from zenbat_meter.ledger.schema import keys
from zenbat_meter.ledger.transaction import Transaction

# A key starts with its id, so that whoever holds one can tell which it is in a list.
KEY_FORM = re.compile(r"(zk-[0-9a-f]{12})-[0-9a-f]{48}")
LONGEST_LABEL = 200
LARGEST_CAP = 10**15
# What an owner can make. The operator has no limit.
KEYS_A_DAY, MOST_CAPS = 100, 8

type KeyRow = Row[*tuple[Any, ...]]


class MadeKey(TypedDict):
    id: str
    account: str
    label: str
    key: str


class RevokedKey(TypedDict):
    id: str
    revoked: bool


def digest(key: str) -> str:
    """A key has 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()


def limits_of(key: KeyRow) -> KeyLimits:
    return KeyLimits(key.expires_at, key.models, key.caps or ())


def find_caller(ledger: Ledger, key: str) -> Caller | None:
    with ledger.database.reading() as connection:
        row = connection.execute(select(keys).where(keys.c.sha256 == digest(key), keys.c.revoked_at.is_(None))).first()
    return Caller(row.account_id, row.id, limits_of(row)) if row else None


def find_key(ledger: Ledger, key_id: str, account_id: int | None = None) -> KeyRow:
    """`key_id` may be the key itself, as when one has leaked."""
    key_id = whole[1] if (whole := KEY_FORM.fullmatch(key_id)) else key_id
    with ledger.database.reading() as connection:
        key = connection.execute(select(keys).where(keys.c.id == key_id)).first() if key_id.isprintable() else None
    if key is None or account_id not in (None, key.account_id):
        # Not echoed: it may be a mistyped secret.
        raise NotFound("there is no key with this id")
    return key


def count_revoked(ledger: Ledger) -> int:
    with ledger.database.reading() as connection:
        return connection.execute(select(func.count()).where(keys.c.revoked_at.is_not(None))).scalar_one()


def add_key(
    ledger: Ledger,
    account_id: int,
    label: str = "",
    *,
    spending_cap: int | None = None,
    expires: str | None = None,
    models: Sequence[str] | None = None,
    by: Caller | None = None,
) -> MadeKey:
    """The new key inherits each limit that is not given, and what it spends counts against its maker's caps too."""
    if len(label) > LONGEST_LABEL or not label.isprintable():
        raise InvalidRequest(f"label: should be one line of at most {LONGEST_LABEL} characters")
    if spending_cap is not None and not 0 <= spending_cap <= LARGEST_CAP:
        raise InvalidRequest(f"spending_cap: should be from 0 to {LARGEST_CAP:,} tokens")
    inherited = limits = by.limits if by else KeyLimits()
    if expires is not None:
        limits = limits._replace(expires_at=_read_expiry(expires, ledger.now()))
    if models is not None:
        limits = limits._replace(models=_read_models(ledger, models))
    if not inherited.covers(limits):
        raise Forbidden("a key cannot make one that expires later or calls other models")
    if spending_cap is not None and inherited.caps:
        if spending_cap > find_key(ledger, inherited.caps[-1]).spending_cap:
            raise Forbidden("a key cannot make one with a higher spending cap")
        if len(inherited.caps) >= MOST_CAPS:
            raise Forbidden(
                f"this key is under {MOST_CAPS} spending caps already; leave out spending_cap to share them"
            )
    with ledger.transaction([account_id]) as transaction:
        if by:
            transaction.check_key(by)
        return _insert(transaction, account_id, label, limits, spending_cap, by)


def revoke_key(ledger: Ledger, key_id: str, by: Caller | None = None) -> RevokedKey:
    """Revoking again changes nothing."""
    with _revoking(ledger, key_id, by) as (_, key, _):
        return {"id": key.id, "revoked": True}


def rotate_key(ledger: Ledger, key_id: str, by: Caller | None = None) -> MadeKey:
    """The successor has the same limits, and what is left of the same caps."""
    with _revoking(ledger, key_id, by) as (transaction, key, was_live):
        if not was_live:
            raise Conflict(f"the key {key.id} is already revoked; add a new one")
        if limits_of(key).has_expired(transaction.now):
            raise Conflict(f"the key {key.id} has expired; add a new one")
        return _insert(transaction, key.account_id, key.label, limits_of(key), None, by)


@contextmanager
def _revoking(ledger: Ledger, key_id: str, by: Caller | None) -> Iterator[tuple[Transaction, KeyRow, bool]]:
    key = find_key(ledger, key_id, by.account_id if by else None)
    if by and not by.limits.covers(limits_of(key)):
        raise Forbidden("a key cannot revoke one that is less limited than itself")
    with ledger.transaction([key.account_id]) as transaction:
        if by:
            transaction.check_key(by)
        live = keys.update().where(keys.c.id == key.id, keys.c.revoked_at.is_(None))
        yield transaction, key, transaction.connection.execute(live.values(revoked_at=transaction.now)).rowcount > 0


def _insert(
    transaction: Transaction,
    account_id: int,
    label: str,
    limits: KeyLimits,
    spending_cap: int | None,
    by: Caller | None,
) -> MadeKey:
    recent = (keys.c.account_id == account_id, keys.c.made_by.is_not(None), keys.c.created_at > transaction.now - DAY)
    if by and transaction.connection.execute(select(func.count()).where(*recent)).scalar_one() >= KEYS_A_DAY:
        raise OverQuota(f"This account has made {KEYS_A_DAY} keys within a day. Ask the server's operator for more.")
    key_id = f"zk-{secrets.token_hex(6)}"
    key = f"{key_id}-{secrets.token_hex(24)}"
    caps = [*limits.caps, *([] if spending_cap is None else [key_id])]
    row = {"id": key_id, "account_id": account_id, "sha256": digest(key), "label": label}
    transaction.connection.execute(
        keys.insert(),
        row
        | {"created_at": transaction.now, "made_by": by.key_id if by else None}
        | {
            "expires_at": limits.expires_at,
            "models": limits.models,
            "caps": caps or None,
            "spending_cap": spending_cap,
        },
    )
    return {"id": key_id, "account": transaction.accounts[account_id].name, "label": label, "key": key}


def _read_expiry(text: str, now: int) -> int:
    try:
        given = datetime.fromisoformat(text)
        expires_at = int(given.replace(tzinfo=given.tzinfo or UTC, microsecond=0).astimezone(UTC).timestamp()) * 1000
    except ValueError, OverflowError:
        raise InvalidRequest("expires: should be a date or a time, such as 2030-06-01 or 2030-06-01T12:00Z") from None
    if expires_at <= now:
        raise InvalidRequest("expires: should be in the future")
    return expires_at


def _read_models(ledger: Ledger, names: Sequence[str]) -> list[str]:
    if not names:
        raise InvalidRequest("models: should name a model; leave it out to allow all")
    found = {name: ledger.config.find_model(name) for name in names}
    if unknown := [name for name, model in found.items() if model is None]:
        raise InvalidRequest(f"models: unknown model: {unknown[0][:128]}")
    return list(dict.fromkeys(filter(None, found.values())))
