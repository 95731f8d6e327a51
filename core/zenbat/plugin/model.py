"""What a plugin declares. A declaration does no I/O; `load` is called when a count first needs it."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import KW_ONLY, dataclass, field
from typing import Any

from zenbat import endpoints
from zenbat.conversation import Conversation
from zenbat.files.sources import File
from zenbat.ids import check_model_id
from zenbat.images import ImageRule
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
    # The makers' Jinja template, where trainers use it and the engine does not.
    training_template: Template | None = None
    # None for a model whose images are listed as uncounted.
    images: ImageRule | None = None
    # What a host does to a conversation before its engine sees it. None for the engine's number.
    rules: Callable[[Conversation], Conversation] | None = None
    # None for all that the declaration can serve.
    endpoints: Sequence[str] | None = None
    context_length: int | None = None
    # Template options for requests that do not set them, such as the default thinking mode.
    options: Mapping[str, Any] = field(default_factory=dict)
    display_name: str | None = None
    owned_by: str | None = None
    # Takes the place of the built-in model with this id.
    replaces: bool = False
    # Set by zenbat on a model that it built from a checkpoint: the name that it was found by.
    origin: str | None = None

    def __post_init__(self) -> None:
        check_model_id(self.id, may_be_path=self.origin is not None)
        if self.rules is not None and not callable(self.rules):
            raise TypeError(f"{self.id}: rules must be a function from a Conversation to a Conversation")
        for role, part in (
            ("tokenizer", self.tokenizer),
            ("template", self.template),
            ("image rule", self.images),
        ):
            if part is not None and not (hasattr(part, "files") and hasattr(part, "load")):
                raise TypeError(f"{self.id}: its {role} needs `files` and `load`, which {type(part).__name__} lacks")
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
        parts = (self.tokenizer, self.template, self.training_template, self.images)
        return tuple(dict.fromkeys(file for part in parts if part for file in part.files))
