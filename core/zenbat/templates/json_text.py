"""JSON as chat formats write it: Python's own spelling of numbers, with non-ASCII text kept."""

import json
from collections.abc import Callable, Sequence
from functools import lru_cache
from typing import Any

import msgspec

from zenbat.errors import FormatRefused

COMPACT = (",", ":")

_encode_scalar = msgspec.json.Encoder().encode


def to_json(
    value: Any,
    ensure_ascii: bool = False,
    indent: int | None = None,
    separators: Sequence[str] | None = None,
    sort_keys: bool = False,
) -> str:
    """The same as the `tojson` filter of transformers."""
    if type(value) is int or (type(value) is str and not ensure_ascii):
        # The same text, several times as fast. Floats, and so containers, would be spelled differently.
        return _encode_scalar(value).decode()
    try:
        return _encoder(ensure_ascii, indent, separators and tuple(separators), sort_keys)(value)
    except TypeError as error:
        raise FormatRefused(f"the model's format cannot write a value as JSON: {error}") from None


@lru_cache(maxsize=32)
def _encoder(
    ensure_ascii: bool, indent: int | None, separators: tuple[str, str] | None, sort_keys: bool
) -> Callable[[Any], str]:
    return json.JSONEncoder(
        ensure_ascii=ensure_ascii, indent=indent, separators=separators, sort_keys=sort_keys, check_circular=False
    ).encode
