import pytest

import zenbat.api
from support.mock_model import mock_model
from support.toy_models import Bytes, InCode, tagged
from zenbat import Model, PythonTemplate, Registry


@pytest.fixture(autouse=True)
def toy_is_installed(monkeypatch):
    template = PythonTemplate(lambda conversation: f"{conversation.options}{tagged(conversation)}")
    registry = Registry([Model("toy", InCode(Bytes), template)])
    monkeypatch.setattr(zenbat.api, "installed", lambda: registry)


@pytest.fixture
def bodies(monkeypatch):
    """What the SDKs send to a mock model, which makes 20 calls."""
    with mock_model(steps=20) as (url, received):
        monkeypatch.setenv("NO_PROXY", "127.0.0.1")
        for sdk in ("OPENAI", "ANTHROPIC"):
            monkeypatch.setenv(f"{sdk}_BASE_URL", url)
            monkeypatch.setenv(f"{sdk}_API_KEY", "test-key")
        yield received
