"""Checks a parsed body against its schema, and names the field that fails."""

from collections.abc import Iterable
from functools import cache
from typing import Annotated, Any, TypedDict, TypeVar, Union, cast

from pydantic import (
    ConfigDict,
    Discriminator,
    Field,
    GetPydanticSchema,
    Tag,
    TypeAdapter,
    ValidationError,
    WithJsonSchema,
    with_config,
)

from zenbat.errors import InvalidField

T = TypeVar("T")
# Only the first error is reported, and collecting all would take hundreds of times the body's size.
Items = Annotated[list[T], Field(fail_fast=True)]

# Union tags appear in pydantic's error paths. The mark tells them from the request's own keys.
_TAG = "\0"
_STRING, _OTHER = f"{_TAG}string", f"{_TAG}other"


@with_config(ConfigDict(strict=True))
class Wire(TypedDict):
    """The base of every schema. Unknown fields are ignored; known ones are never coerced."""


class OtherBlock(Wire):
    """A kind that no model receives. It is listed in `uncounted`."""

    type: str


def validate[T](schema: type[T], body: object) -> T:
    try:
        return cast(T, _adapter(cast(type, schema)).validate_python(body))
    except ValidationError as error:
        first = error.errors(include_url=False, include_input=False)[0]
        raise InvalidField(f"{_path(first['loc'])}: {first['msg']}") from None


@cache
def _adapter(schema: type) -> TypeAdapter[Any]:
    return TypeAdapter(schema)


def _path(location: Iterable[int | str]) -> str:
    steps = [f"[{step}]" if isinstance(step, int) else f".{step}" for step in location if str(step)[:1] != _TAG]
    return "".join(steps).removeprefix(".")[:300] or "the body"


def by_type(schemas: dict[str | None, Any], *, strings: bool = False) -> GetPydanticSchema:
    """A union whose member is picked by the `type` field. The key None stands for an object without one."""
    tags = {kind: f"{_TAG}{kind}" for kind in schemas}

    def pick(value: object) -> str:
        if isinstance(value, dict):
            kind = value.get("type")
            return tags.get(kind, _OTHER) if kind is None or isinstance(kind, str) else _OTHER
        return _STRING if strings and isinstance(value, str) else _OTHER

    other_type = {"type": "string", "not": {"enum": [kind for kind in schemas if kind]}}
    described = {"description": OtherBlock.__doc__, "type": "object", "properties": {"type": other_type}}
    members = {tags[kind]: schema for kind, schema in schemas.items()}
    members[_OTHER] = Annotated[OtherBlock, WithJsonSchema(described | {"required": ["type"]})]
    return _union(members | ({_STRING: str} if strings else {}), Discriminator(pick))


def string_or_list(items: GetPydanticSchema) -> GetPydanticSchema:
    return _string_or(Items[Annotated[Any, items]], list, "an array")


def string_or_object(schema: Any) -> GetPydanticSchema:
    return _string_or(schema, dict, "an object")


def _string_or(schema: Any, kind: type, noun: str) -> GetPydanticSchema:
    """Unlike a plain union, its errors come only from the member that the value looks like."""

    def pick(value: object) -> str | None:
        return _STRING if isinstance(value, str) else _OTHER if isinstance(value, kind) else None

    message = f"Input should be a string or {noun}"
    discriminator = Discriminator(pick, custom_error_type="wrong_type", custom_error_message=message)
    return _union({_STRING: str, _OTHER: schema}, discriminator)


def _union(members: dict[str, Any], discriminator: Discriminator) -> GetPydanticSchema:
    tagged = tuple(Annotated[schema, Tag(tag)] for tag, schema in members.items())
    return GetPydanticSchema(lambda _, handler: handler.generate_schema(Annotated[Union[tagged], discriminator]))  # noqa: UP007
