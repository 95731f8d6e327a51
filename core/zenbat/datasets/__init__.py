"""Counts files, folders and JSON Lines datasets, in constant memory on all cores."""

from zenbat.datasets.batches import Batch, Row
from zenbat.datasets.job import count_dataset, count_rows, count_sources
from zenbat.datasets.rows import Reading
from zenbat.datasets.sources import Source, find_sources
from zenbat.datasets.summary import Summary

__all__ = [
    "Batch",
    "Reading",
    "Row",
    "Source",
    "Summary",
    "count_dataset",
    "count_rows",
    "count_sources",
    "find_sources",
]
