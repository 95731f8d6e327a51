"""Checks a parsed body against its schema, and names the field that fails."""

import re
from typing import Any

import msgspec

from zenbat.errors import InvalidField

_MISSING = re.compile(r"Object missing required field `(.*)`")


def check[T](schema: type[T], value: object, path: str = "") -> T:
    """Unknown fields are left out of the answer; known ones are never coerced. `path` is where `value` stands."""
    try:
        return msgspec.convert(value, schema)
    except msgspec.ValidationError as error:
        cause, _, place = str(error).partition(" - at `$")
        path += place.removesuffix("`")
        if missing := _MISSING.fullmatch(cause):
            path, cause = f"{path}.{missing[1]}", "Field required"
        raise InvalidField(f"{path.removeprefix('.')[:300] or 'the body'}: {cause[:300]}") from None


def required(holder: Any, key: str, path: str) -> Any:
    """A field that only some kinds of part, tool or item must have."""
    if (value := holder.get(key)) is None:
        raise InvalidField(f"{path}.{key}: Field required")
    return value
