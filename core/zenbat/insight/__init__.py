"""More than a number: where the tokens go, what fits a budget, and how models compare."""

from zenbat.insight.budget import DoesNotFit
from zenbat.insight.comparing import Row, compare
from zenbat.insight.cutting import Cut, Piece, cut, split
from zenbat.insight.explaining import Explanation, explain
from zenbat.insight.fitting import Fit, FitOptions, NotAllCounted, fit
from zenbat.insight.parts import Part
from zenbat.insight.token_pieces import TokenPiece

__all__ = [
    "Cut",
    "DoesNotFit",
    "Explanation",
    "Fit",
    "FitOptions",
    "NotAllCounted",
    "Part",
    "Piece",
    "Row",
    "TokenPiece",
    "compare",
    "cut",
    "explain",
    "fit",
    "split",
]
