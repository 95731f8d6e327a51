"""Images' sizes, and the rules that turn a size into tokens."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Protocol

from zenbat.files.sources import File, Paths
from zenbat.images.sizes import base64_size, image_size

__all__ = ["ImageRule", "ImageTokens", "PythonImageRule", "base64_size", "image_size"]

# From a width and a height, the number of tokens that an image's one placeholder token grows into. It raises
# `FormatRefused` for a size that the model's processor does not take.
type ImageTokens = Callable[[int, int], int]


class ImageRule(Protocol):
    @property
    def files(self) -> Sequence[File]: ...

    def load(self, paths: Paths) -> ImageTokens: ...


@dataclass(frozen=True)
class PythonImageRule:
    """An image rule written as a function."""

    tokens: ImageTokens
    files: Sequence[File] = field(default=(), init=False)

    def load(self, paths: Paths) -> ImageTokens:
        return self.tokens
