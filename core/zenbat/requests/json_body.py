"""Parses JSON, keeping key order and exact integers, within the stated limits."""

import codecs
import re
from typing import Any

from jiter import from_json

from zenbat.conversation import JsonObject
from zenbat.errors import InvalidField, InvalidJson, LimitExceeded
from zenbat.limits import MAX_JSON_VALUES, MAX_NESTING

# The parser's two ways to say it.
LONE_SURROGATE_ERROR = re.compile("unexpected end of hex escape|lone leading surrogate in hex escape")
_STRING = re.compile(rb'"[^"]*+"')


def parse_body(body: bytes) -> JsonObject:
    value = parse_json(body)
    if not isinstance(value, dict):
        raise InvalidField("the body: should be a JSON object")
    return value


def parse_json(text: bytes) -> Any:
    # A value takes two bytes at least, with its comma or its bracket.
    if len(text) > 2 * MAX_JSON_VALUES and count_values(text) > MAX_JSON_VALUES:
        raise too_many_values("the body")
    try:
        # jiter is pydantic's parser. Its own package is built to run a third faster than the copy in pydantic-core.
        return from_json(text.removeprefix(codecs.BOM_UTF8), allow_inf_nan=False, cache_mode="keys")
    except ValueError as error:
        refuse_deep_nesting(error, "the body")
        cause = LONE_SURROGATE_ERROR.sub("a lone surrogate escape", str(error))
        raise InvalidJson(f"the body is not valid JSON: {cause}") from None


def count_values(text: bytes) -> int:
    """At least the number of values in a JSON text, and no more than that where it would pass the limit."""
    if (most := _count_openers(text)) <= MAX_JSON_VALUES:
        return most
    unescaped = text.replace(b"\\\\", b"").replace(b'\\"', b"")
    # A member of an object has two strings at most.
    if (quotes := unescaped.count(b'"')) > 4 * MAX_JSON_VALUES:
        return quotes // 4 + 1
    return _count_openers(_STRING.sub(b"", unescaped))


def _count_openers(text: bytes) -> int:
    return text.count(b",") + text.count(b"[") + text.count(b"{")


def too_many_values(place: str) -> LimitExceeded:
    return LimitExceeded(f"{place}: more than {MAX_JSON_VALUES:,} JSON values")


def refuse_deep_nesting(error: ValueError, place: str) -> None:
    if str(error).startswith("recursion limit exceeded"):
        raise LimitExceeded(f"{place}: nested more than {MAX_NESTING} levels deep") from None
