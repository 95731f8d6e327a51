"""Counts files, folders and datasets, in constant memory on all cores."""

lazy from zenbat.datasets.batches import Batch, Row
lazy from zenbat.datasets.folders import find_sources
lazy from zenbat.datasets.job import count_dataset, count_rows, count_sources
lazy from zenbat.datasets.reading import Reading
lazy from zenbat.datasets.sources import Source
lazy from zenbat.datasets.summary import Summary
lazy from zenbat.datasets.writing import FittingRows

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
