import pytest

from support.reference import STARTER
from zenbat.datasets import job, tasks


@pytest.fixture
def counter(registry):
    return registry.counter(STARTER)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few kilobytes a large job."""
    for module in (job, tasks):
        monkeypatch.setattr(module, "BLOCK_BYTES", 1_000)
