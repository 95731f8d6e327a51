"""What the settings say about one model."""

import os
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, Literal
lazy from decimal import Decimal

type PathName = str | os.PathLike[str]


@dataclass(frozen=True)
class Price:
    """Dollars per 1,000,000 tokens."""

    input: Decimal
    cached_input: Decimal | None = None
    output: Decimal | None = None


@dataclass(frozen=True)
class ModelSettings:
    options: dict[str, Any] = field(default_factory=dict)
    context_length: int | None = None
    display_name: str | None = None
    price: Price | None = None
    # A hub repository, a folder or a GGUF file, for a model that no plugin declares.
    source: str | None = None
    # "engine" sets aside the rules that the model's plugin declares.
    rules: Literal["engine"] | None = None
    # The keys that other packages have claimed, by the name of the table that they go with. They may hold secrets.
    tables: dict[str, dict[str, Any]] = field(default_factory=dict, repr=False)


def expand_home(path: PathName) -> Path:
    # Path.expanduser raises for a name, such as ~old, that is no user's.
    return Path(os.path.expanduser(path))  # noqa: PTH111
