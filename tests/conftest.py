"""Fixtures for every test. Model files that the hub may not serve are optional: see `support.reference`."""

import os

import pytest
from hypothesis import HealthCheck, settings

import zenbat
from support.reference import MODEL_DIR

settings.register_profile(
    "seeded", derandomize=True, database=None, deadline=None, max_examples=50, suppress_health_check=list(HealthCheck)
)
settings.load_profile("seeded")

# The developer's own settings must not reach the tests.
for name in [name for name in os.environ if name.startswith("ZENBAT_") and not name.startswith("ZENBAT_TEST_")]:
    del os.environ[name]


@pytest.fixture(scope="session")
def registry():
    """The built-in models, loaded once for the whole run."""
    return zenbat.Registry.discover(zenbat.Settings(model_dir=MODEL_DIR))
