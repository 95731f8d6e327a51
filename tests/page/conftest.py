from pathlib import Path

import pytest

from support.browser import BROWSERS, launch, visit
from support.page import open_page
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


@pytest.fixture(scope="package", params=BROWSERS)
def browser(request):
    with launch(request.param) as tab:
        yield tab


@pytest.fixture
def blank(browser):
    with visit(browser):
        yield browser


@pytest.fixture
def page(blank, server):
    return open_page(blank, server)


@pytest.fixture(scope="package")
def open_server():
    with serve("--no-keys", key=None) as server:
        yield server
