"""The example pack, built and installed into a folder of its own."""

import json
import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from support.checkpoints import HI
from support.command import zenbat
from support.server import serve

PACK = Path(__file__).parents[2] / "plugins" / "example-pack"


def python(*arguments, **options):
    result = subprocess.run([sys.executable, "-m", *arguments], capture_output=True, text=True, check=False, **options)
    assert result.returncode == 0, result.stdout + result.stderr


@pytest.fixture(scope="module")
def installed(tmp_path_factory):
    """The environment variables under which the pack is installed."""
    folder = tmp_path_factory.mktemp("pack")
    source = shutil.copytree(PACK, folder / "source")
    python("pip", "install", "--no-deps", "--no-index", "--no-build-isolation", "--target", folder / "site", source)
    return {"PYTHONPATH": str(folder / "site")}


def test_it_is_found_by_its_entry_point(installed):
    plugins = json.loads(zenbat("plugins", "--json", env=installed).stdout)["plugins"]
    [pack] = [plugin for plugin in plugins if plugin["origin"] == "zenbat-example-pack 0.1.0"]
    assert pack["models"] == ["example-t5-chat", "example-t5-text"]


def test_its_own_tests_pass(installed):
    python("pytest", "-p", "no:cacheprovider", cwd=PACK, env=os.environ | installed)


def test_its_models_serve_the_endpoints_that_they_declare(installed):
    with serve(env=installed) as server:
        assert server.get("/v1/models/example-t5-text").json()["endpoints"] == ["/v1/tokenize", "/v1/split"]
        assert server.post("/v1/tokenize", {"model": "example-t5-text", "text": "Hello world"}).json()["tokens"] == 2
        for model, status in (("example-t5-chat", 200), ("example-t5-text", 400)):
            assert server.post("/v1/messages/count_tokens", {"model": model, "messages": HI}).status_code == status
