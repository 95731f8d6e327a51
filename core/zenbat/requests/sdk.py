"""Turns the arguments of an SDK's `create()` into the body that it would send. It imports no SDK."""

import json
from collections.abc import Iterator, Mapping, MappingView, Sequence, Set
from datetime import date
from typing import Any

from msgspec import Raw

from zenbat.conversation import JsonObject
from zenbat.errors import InvalidField, LimitExceeded
from zenbat.limits import MAX_NESTING
from zenbat.requests import Request, as_body

_NOT_IN_BODY = ("extra_body", "extra_headers", "extra_query", "timeout")
# Each SDK has two classes of its own with these names.
_ABSENT = ("NotGiven", "Omit")
_SCALARS = frozenset((str, int, float, bool, type(None), Raw))


class _NotJson(Exception):
    path = ""


def wire_body(request: Request) -> JsonObject:
    """JSON is a body already, so an `extra_body` in it is a field like any other."""
    if isinstance(request, bytes):
        return as_body(request)
    if not isinstance(request, Mapping):
        return as_body(plain({"messages": request}) if _is_list(request) else request)
    body = {key: value for key, value in request.items() if key not in _NOT_IN_BODY}
    if not isinstance(extra := request.get("extra_body") or {}, Mapping):
        raise InvalidField("extra_body: should be a mapping")
    # `omit` takes a field away, and NOT_GIVEN leaves it.
    return dict(plain(body | {key: value for key, value in extra.items() if type(value).__name__ != "NotGiven"}))


def is_in_extra_body(request: Request, key: str) -> bool:
    return isinstance(request, Mapping) and _is_list((request.get("extra_body") or {}).get(key))


def plain(value: object) -> Any:
    """A copy that holds only what JSON does."""
    try:
        return _copy(value)
    except _NotJson as error:
        raise InvalidField(f"{error.path.removeprefix('.')[:300]}: {error}") from None
    except RecursionError:
        raise LimitExceeded(f"the body: nested more than {MAX_NESTING} levels deep") from None


def _copy(value: Any) -> Any:
    kind = type(value)
    if kind is not dict and kind is not list:
        return _convert(value)
    copy = value.copy()
    for key, item in value.items() if kind is dict else enumerate(value):
        if type(item) not in _SCALARS:
            try:
                copy[key] = _copy(item)
            except _NotJson as error:
                if kind is dict and type(item).__name__ in _ABSENT:
                    del copy[key]
                    continue
                error.path = (f".{key}" if kind is dict else f"[{key}]") + error.path
                raise
    return copy


def _convert(value: Any) -> Any:
    kind = type(value)
    if hasattr(kind, "model_dump"):
        # What `parse()` adds to a reply is not sent back.
        exclude = value.__api_exclude__ if hasattr(kind, "__api_exclude__") else None
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=exclude)
    if isinstance(value, str | int | float):
        return json.loads(json.dumps(value))
    if isinstance(value, Mapping):
        return _copy(dict(value))
    if _is_list(value):
        return _copy(list(value))
    if hasattr(kind, "to_dict"):
        # Such as a function under Anthropic's `beta_tool`.
        return _copy(value.to_dict())
    if isinstance(value, date):
        return value.isoformat()
    if isinstance(value, Iterator):
        raise _NotJson("a count would use this iterator up; give a list")
    raise _NotJson(f"should be JSON data or an SDK's object, not {kind.__name__}")


def _is_list(value: object) -> bool:
    return isinstance(value, Sequence | Set | MappingView) and not isinstance(value, str | bytes | bytearray)
