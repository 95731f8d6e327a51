from pathlib import Path

import pytest

from support.browser import CHROMIUM, chromium, new_page
from support.page import visit
from support.reference import STARTER
from support.server import serve

HERE = Path(__file__).parent


@pytest.fixture(scope="package")
def server(registry, tmp_path_factory):
    # The server stays off the hub, so the starter must be in the cache by then.
    registry.counter(STARTER).load()
    config = tmp_path_factory.mktemp("page") / "zenbat.toml"
    config.write_text("[models.bytes]\nprice = { input = 2000, output = 0 }\n", encoding="utf-8")
    env = {"HF_HUB_OFFLINE": "1", "ZENBAT_PLUGIN_DIR": str(HERE / "plugins"), "PYTHONPATH": str(HERE.parent)}
    with serve("--config", config, env=env, model_dir=None) as server:
        yield server


@pytest.fixture(scope="module")
def browser():
    """Playwright holds the thread's event loop, so it must end before other modules' tests run."""
    if CHROMIUM is None:
        pytest.skip("Chromium is not installed: no chromium on PATH")
    with chromium() as browser:
        yield browser


@pytest.fixture
def blank(browser):
    with new_page(browser, permissions=["clipboard-read", "clipboard-write"]) as page:
        yield page


@pytest.fixture
def page(blank, server):
    return visit(blank, server)
