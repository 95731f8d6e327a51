"""Turns a conversation into a prompt, with a Jinja template or a format written in Python."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from zenbat.conversation import Conversation, Rendered
from zenbat.files.sources import File, Paths

Renderer = Callable[[Conversation], Rendered]


class Template(Protocol):
    @property
    def files(self) -> Sequence[File]: ...

    def load(self, paths: Paths) -> Renderer: ...


@dataclass(frozen=True)
class PythonTemplate:
    """A chat format written as a function. It raises `FormatRefused` for a conversation that it does not take."""

    render: Renderer
    files: Sequence[File] = field(default=(), init=False)

    def load(self, paths: Paths) -> Renderer:
        return self.render
