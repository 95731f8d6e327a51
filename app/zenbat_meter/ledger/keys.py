"""Makes accounts' keys and looks them up. Only a key's hash is stored."""

import hashlib
import re
import secrets

from sqlalchemy import Connection, func, select

from zenbat import InvalidRequest, JsonObject
from zenbat_meter.errors import Conflict, NotFound
from zenbat_meter.ledger.books import Caller, Ledger
from zenbat_meter.ledger.schema import accounts, keys

# A key starts with its id, so that whoever holds one can tell which it is in a list.
KEY_FORM = re.compile(r"(zk-[0-9a-f]{12})-[0-9a-f]{48}")
LONGEST_LABEL = 200


def digest(key: str) -> str:
    """A key has 192 random bits, so a slow hash would add nothing."""
    return hashlib.sha256(key.encode()).hexdigest()


def find_caller(ledger: Ledger, key: str) -> Caller | None:
    query = select(keys.c.account_id, keys.c.id).where(keys.c.sha256 == digest(key), keys.c.revoked_at.is_(None))
    with ledger.database.reading() as connection:
        row = connection.execute(query).first()
    return Caller(*row) if row else None


def count_revoked(ledger: Ledger) -> int:
    with ledger.database.reading() as connection:
        return connection.execute(select(func.count()).where(keys.c.revoked_at.is_not(None))).scalar_one()


def add_key(ledger: Ledger, account_id: int, label: str = "") -> JsonObject:
    if len(label) > LONGEST_LABEL or not label.isprintable():
        raise InvalidRequest(f"label: should be one line of at most {LONGEST_LABEL} characters")
    with ledger.database.writing() as connection:
        return _insert(connection, account_id, label, ledger.now())


def revoke_key(ledger: Ledger, key_id: str) -> JsonObject:
    """`key_id` may be the key itself, as when one has leaked. Revoking again changes nothing."""
    with ledger.database.writing() as connection:
        key_id = _find(connection, key_id)
        _revoke(connection, key_id, ledger.now())
    return {"id": key_id, "revoked": True}


def rotate_key(ledger: Ledger, key_id: str) -> JsonObject:
    with ledger.database.writing() as connection:
        key_id = _find(connection, key_id)
        if (owner := _revoke(connection, key_id, ledger.now())) is None:
            raise Conflict(f"the key {key_id} is already revoked; add a new one")
        return _insert(connection, *owner, ledger.now())


def _find(connection: Connection, key_id: str) -> str:
    key_id = whole[1] if (whole := KEY_FORM.fullmatch(key_id)) else key_id
    if not key_id.isprintable() or connection.scalar(select(keys.c.id).where(keys.c.id == key_id)) is None:
        # Not echoed: it may be a mistyped secret.
        raise NotFound("there is no key with this id")
    return key_id


def _revoke(connection: Connection, key_id: str, now: int) -> tuple[int, str] | None:
    live = keys.update().where(keys.c.id == key_id, keys.c.revoked_at.is_(None))
    row = connection.execute(live.values(revoked_at=now).returning(keys.c.account_id, keys.c.label)).first()
    return (row.account_id, row.label) if row else None


def _insert(connection: Connection, account_id: int, label: str, now: int) -> JsonObject:
    key_id = f"zk-{secrets.token_hex(6)}"
    key = f"{key_id}-{secrets.token_hex(24)}"
    connection.execute(
        keys.insert().values(id=key_id, account_id=account_id, sha256=digest(key), label=label, created_at=now)
    )
    name = connection.scalar(select(accounts.c.name).where(accounts.c.id == account_id))
    return {"id": key_id, "account": name, "label": label, "key": key}
