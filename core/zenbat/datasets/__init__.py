"""Counts files, folders and datasets, in constant memory on all cores."""

from zenbat.datasets.batches import Batch, Row
from zenbat.datasets.folders import find_sources
from zenbat.datasets.job import count_dataset, count_rows, count_sources
from zenbat.datasets.reading import Reading
from zenbat.datasets.sources import Source
from zenbat.datasets.summary import Summary
from zenbat.datasets.writing import FittingRows

__all__ = [
    "Batch",
    "FittingRows",
    "Reading",
    "Row",
    "Source",
    "Summary",
    "count_dataset",
    "count_rows",
    "count_sources",
    "find_sources",
]
