import pytest

from support.reference import STARTER
from zenbat.datasets import sources


@pytest.fixture
def counter(registry):
    return registry.counter(STARTER)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few kilobytes a large job."""
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1_000)
