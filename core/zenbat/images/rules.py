"""The ways in which transformers' image processors choose a size, each as a few numbers.

The order of the arithmetic is theirs, since the rounding of a float can move a side by a whole cell.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from math import ceil, floor, sqrt
from typing import ClassVar

from zenbat.errors import FormatRefused
from zenbat.files.sources import File, Paths
from zenbat.images import ImageTokens

_LONGEST_RATIO = 200


@dataclass(frozen=True, kw_only=True)
class PixelRange:
    """Sides are rounded to whole cells, a token each, and the image is scaled if its area is then out of range."""

    cell: int
    min_pixels: int
    max_pixels: int
    # The image is taken as this many frames of a video, whose pixels all count towards the range.
    frames: int = 1
    # First scales up an image that is less than one cell wide or high.
    enlarge_thin: bool = False
    files: ClassVar[Sequence[File]] = ()

    def load(self, paths: Paths) -> ImageTokens:
        return self.tokens

    def tokens(self, width: int, height: int) -> int:
        cell, sides = self.cell, (width, height)
        if self.enlarge_thin and min(sides) < cell:
            scale = cell / min(sides)
            sides = int(width * scale), int(height * scale)
        if max(sides) / min(sides) > _LONGEST_RATIO:
            raise FormatRefused(
                f"an image is {width} x {height}; this model takes an aspect ratio of at most {_LONGEST_RATIO}"
            )
        pixels = self.frames * sides[0] * sides[1]
        columns, rows = (round(side / cell) for side in sides)
        rounded = self.frames * columns * rows * cell**2
        if rounded > self.max_pixels:
            columns, rows = (max(1, floor(side / sqrt(pixels / self.max_pixels) / cell)) for side in sides)
        elif rounded < self.min_pixels:
            columns, rows = (ceil(side * sqrt(self.min_pixels / pixels) / cell) for side in sides)
        return columns * rows


@dataclass(frozen=True, kw_only=True)
class CellBudget:
    """Every image is scaled, up or down, to as many whole cells as the budget holds, a token each."""

    cell: int
    max_cells: int
    # The tokens that the processor writes around the cells.
    markers: int = 0
    files: ClassVar[Sequence[File]] = ()

    def load(self, paths: Paths) -> ImageTokens:
        return self.tokens

    def tokens(self, width: int, height: int) -> int:
        scale = sqrt(self.max_cells * self.cell**2 / (width * height))
        columns, rows = (floor(scale * side / self.cell) for side in (width, height))
        return (columns * rows or min(max(width, height) // min(width, height), self.max_cells)) + self.markers
