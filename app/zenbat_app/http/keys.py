"""Who may count."""

import hmac
from collections.abc import Iterable, Mapping

from zenbat_app.hooks import Extension
from zenbat_app.http.errors import ApiError

# `dict(scope["headers"])`: names are in lower case.
Headers = Mapping[bytes, bytes]


def presented_keys(headers: Headers) -> list[bytes]:
    """One key or two, since a client may fill both headers. Raises the 401 for none."""
    if keys := _keys_in(headers.get(b"authorization", b""), headers.get(b"x-api-key", b"")):
        return keys
    raise _unauthorized("Missing authentication")


def _keys_in(authorization: bytes, api_key: bytes) -> list[bytes]:
    keys = [api_key] if api_key else []
    if authorization[:7].lower() == b"bearer " and (bearer := authorization[7:].strip()):
        keys.insert(0, bearer)
    return keys


def invalid_key() -> ApiError:
    return _unauthorized("Invalid API key")


def _unauthorized(message: str) -> ApiError:
    return ApiError(401, message, "authentication_error", headers={"www-authenticate": "Bearer"})


class Keys:
    def __init__(self, keys: Iterable[str] | None, extensions: Iterable[Extension]) -> None:
        self.required = keys is not None
        self._keys = [key.encode() for key in keys or ()]
        self._accepters = [extension.accepts_key for extension in extensions if extension.accepts_key]

    def has_operators(self, authorization: bytes, api_key: bytes) -> bool:
        """Whether these headers hold one of the server's own keys, rather than an account's."""
        found = not self.required
        for key in _keys_in(authorization, api_key):
            for known in self._keys:
                # Its time depends only on the length of its second argument.
                found |= hmac.compare_digest(known, key)
        return found

    async def check(self, headers: Headers, *, accounts: bool = True) -> None:
        if self.has_operators(headers.get(b"authorization", b""), headers.get(b"x-api-key", b"")):
            return
        for key in presented_keys(headers):
            for accepts in self._accepters if accounts else ():
                if await accepts(key.decode("latin-1")):
                    return
        raise invalid_key()
