"""What a plugin declares. A declaration does no I/O; `load` is called when a count first needs it."""

from collections.abc import Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from zenbat import endpoints
from zenbat.files.sources import File
from zenbat.templates import Template
from zenbat.tokenizers import Tokenizer


@dataclass(frozen=True)
class Model:
    id: str
    # None for a model that is listed but cannot be counted.
    tokenizer: Tokenizer | None
    # None for a model that counts text only.
    template: Template | None = None
    _: KW_ONLY
    # None for all that the declaration can serve.
    endpoints: Sequence[str] | None = None
    context_length: int | None = None
    # Template options for requests that do not set them, such as the default thinking mode.
    options: Mapping[str, Any] = field(default_factory=dict)
    display_name: str | None = None
    owned_by: str | None = None
    # Takes the place of the built-in model with this id.
    replaces: bool = False

    def __post_init__(self) -> None:
        if not isinstance(self.id, str) or not self.id or self.id != self.id.strip() or ".." in self.id.split("/"):
            raise ValueError(f"{self.id!r} cannot be a model's id")
        for role, part in (("tokenizer", self.tokenizer), ("template", self.template)):
            if part is not None and not (hasattr(part, "files") and hasattr(part, "load")):
                raise TypeError(f"{self.id}: a {role} needs `files` and `load`, which {type(part).__name__} lacks")
        if self.context_length is not None and (type(self.context_length) is not int or self.context_length < 1):
            raise ValueError(f"{self.id}: context_length must be a positive integer")
        if isinstance(self.endpoints, str):
            raise TypeError(f"{self.id}: endpoints must be a list of paths")
        if impossible := [path for path in self.endpoints or () if path not in self._possible_endpoints]:
            raise ValueError(f"{self.id} cannot serve {impossible[0]}; it can serve {list(self._possible_endpoints)}")

    @property
    def _possible_endpoints(self) -> tuple[str, ...]:
        if self.tokenizer is None:
            return ()
        return tuple(path for path in endpoints.ALL if self.template or path not in endpoints.NEED_A_TEMPLATE)

    @property
    def served_endpoints(self) -> tuple[str, ...]:
        return self._possible_endpoints if self.endpoints is None else tuple(self.endpoints)

    @property
    def files(self) -> tuple[File, ...]:
        return tuple(dict.fromkeys(file for part in (self.tokenizer, self.template) if part for file in part.files))
