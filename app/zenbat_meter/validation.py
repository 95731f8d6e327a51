"""Strict tables and bodies, and the one line that says what is wrong with one."""

from pydantic import BaseModel, ConfigDict, ValidationError


class Strict(BaseModel):
    """A misspelt field is refused, since these move money."""

    model_config = ConfigDict(extra="forbid", strict=True, frozen=True)


def first_fault(error: ValidationError) -> tuple[str, str]:
    """The field and the cause, without the value, which may be a secret."""
    # A misspelt field is also a missing one, and the misspelling is what its writer must see.
    first = min(error.errors(), key=lambda fault: fault["type"] != "extra_forbidden")
    cause = "unknown field" if first["type"] == "extra_forbidden" else first["msg"]
    return ".".join(map(str, first["loc"])), cause.removeprefix("Value error, ")
