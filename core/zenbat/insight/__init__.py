"""More than a number: where the tokens go, what fits a budget, and how models compare."""

lazy from zenbat.insight.budget import DoesNotFit
lazy from zenbat.insight.comparing import Row, compare
lazy from zenbat.insight.cutting import Cut, Piece, cut, split
lazy from zenbat.insight.explaining import Explanation, explain
lazy from zenbat.insight.fitting import Fit, FitOptions, NotAllCounted, fit
lazy from zenbat.insight.parts import Part
lazy from zenbat.insight.token_pieces import TokenPiece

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
