"""Who may count."""

import hmac
import os
import re
from collections.abc import Iterable, Mapping
from pathlib import Path

from zenbat import InvalidSettings
from zenbat_app.hooks import Extension
from zenbat_app.http.errors import ApiError

# `dict(scope["headers"])`: names are in lower case.
type Headers = Mapping[bytes, bytes]

# A `#` inside a key is part of it.
_COMMENT = re.compile(r"(^|[\s,])#.*")


def configured_keys(keys_file: str | Path | None) -> tuple[str, ...]:
    # The environment files of Docker and systemd leave a comment in the value.
    keys = [key.strip() for key in _COMMENT.sub("", os.environ.get("ZENBAT_API_KEYS", "")).split(",")]
    if keys_file:
        lines = Path(keys_file).read_text(encoding="utf-8-sig", errors="replace").split("\n")
        listed = [_COMMENT.sub("", line).strip() for line in lines]
        if not any(listed):
            raise InvalidSettings(f"{keys_file} holds no key")
        if number := next((number for number, key in enumerate(listed, 1) if "," in key), None):
            raise InvalidSettings(f"{keys_file}, line {number}: put one key on a line, and ` #` before a comment")
        keys += listed
    if not all(key.isascii() and key.isprintable() for key in keys):
        raise InvalidSettings("a key holds characters that no header can carry; use ASCII, in a UTF-8 file")
    return tuple(filter(None, keys))


def presented_keys(headers: Headers) -> list[bytes]:
    """One key or two, since a client may fill both headers. Raises the 401 for none."""
    scheme, _, bearer = headers.get(b"authorization", b"").partition(b" ")
    keys = [bearer.strip() if scheme.lower() == b"bearer" else b"", headers.get(b"x-api-key", b"").strip()]
    if not any(keys):
        raise _unauthorized("Missing authentication")
    return list(filter(None, keys))


def invalid_key() -> ApiError:
    return _unauthorized("Invalid API key")


def _unauthorized(message: str) -> ApiError:
    return ApiError(401, message, "authentication_error", headers={"www-authenticate": "Bearer"})


class Keys:
    def __init__(self, keys: Iterable[str] | None, extensions: Iterable[Extension]) -> None:
        self.required = keys is not None
        self._own = [key.encode() for key in keys or ()]
        self._accepters = [extension.accepts_key for extension in extensions if extension.accepts_key]

    async def check(self, headers: Headers, *, own_only: bool = False) -> None:
        if not self.required:
            return
        keys = presented_keys(headers)
        # Its time depends only on the length of its second argument.
        if sum([hmac.compare_digest(own, key) for key in keys for own in self._own]):
            return
        for key in () if own_only else keys:
            for accepts in self._accepters:
                if await accepts(key.decode("latin-1")):
                    return
        raise invalid_key()
