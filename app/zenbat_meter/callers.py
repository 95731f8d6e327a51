"""Tells which account a key belongs to, from memory wherever it can."""

import asyncio
from collections.abc import Mapping

from zenbat_app import invalid_key, presented_keys
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.keys import KEY_FORM, count_revoked, digest, find_caller
from zenbat_meter.ledger.records import Caller

# Keys that were looked up in vain are remembered too, and anyone can make those up.
MOST_REMEMBERED = 100_000


class Callers:
    def __init__(self, ledger: Ledger) -> None:
        self._ledger = ledger
        self._known: dict[str, Caller | None] = {}
        self._revoked = 0

    async def find(self, key: str, *, fresh: bool = False) -> Caller | None:
        if not KEY_FORM.fullmatch(key):
            return None
        # Taken before the look-up: an answer from before a revocation then lands in the table that was dropped.
        known, hashed = self._known, digest(key)
        if hashed not in known or (fresh and known[hashed]):
            known[hashed] = await asyncio.to_thread(find_caller, self._ledger, key)
            if len(known) > MOST_REMEMBERED:
                self._known = {}
        caller = known[hashed]
        return None if caller is None or caller.limits.has_expired(self._ledger.now()) else caller

    async def identify(self, headers: Mapping[bytes, bytes], *, fresh: bool = False) -> Caller:
        for key in presented_keys(headers):
            if caller := await self.find(key.decode("latin-1"), fresh=fresh):
                return caller
        raise invalid_key()

    async def notice_revocations(self) -> None:
        revoked = await asyncio.to_thread(count_revoked, self._ledger)
        if revoked != self._revoked:
            self._revoked, self._known = revoked, {}
