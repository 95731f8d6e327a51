"""Who may count."""

import hashlib
import hmac
from collections.abc import Iterable, Mapping

from zenbat_app.extension import Extension
from zenbat_app.http.errors import ApiError

# `dict(scope["headers"])`: names are in lower case.
Headers = Mapping[bytes, bytes]


def presented_keys(headers: Headers) -> list[bytes]:
    """One key or two, since a client may fill both headers. Raises the 401 for none."""
    scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
    keys = [bearer.strip()] if scheme.lower() == b"bearer" and bearer.strip() else []
    if api_key := headers.get(b"x-api-key"):
        keys.append(api_key)
    if not keys:
        raise _unauthorized("Missing authentication")
    return keys


def invalid_key() -> ApiError:
    return _unauthorized("Invalid API key")


def _unauthorized(message: str) -> ApiError:
    return ApiError(401, message, "authentication_error", headers={"www-authenticate": "Bearer"})


class Keys:
    def __init__(self, keys: Iterable[str] | None, extension: Extension | None = None) -> None:
        self.required = keys is not None
        # Digests have one length, so that a comparison does not give away a key's.
        self._digests = [hashlib.sha256(key.encode()).digest() for key in keys or ()]
        self._extension = extension

    def is_operators(self, headers: Headers) -> bool:
        """Whether the request has one of the server's own keys, rather than an account's."""
        if not self.required:
            return True
        found = False
        for key in presented_keys(headers):
            digest = hashlib.sha256(key).digest()
            for known in self._digests:
                found |= hmac.compare_digest(digest, known)
        return found

    async def check(self, headers: Headers) -> None:
        if self.is_operators(headers):
            return
        if self._extension:
            for key in presented_keys(headers):
                if await self._extension.accepts(key.decode("latin-1")):
                    return
        raise invalid_key()
