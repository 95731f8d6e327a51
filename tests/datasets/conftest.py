import pytest

from support.reference import STARTER
from support.toy_models import jinja_toy
from zenbat.datasets import sources


@pytest.fixture
def counter(registry):
    return registry.counter(STARTER)


@pytest.fixture
def small_blocks(monkeypatch):
    """Makes a few kilobytes a large job."""
    monkeypatch.setattr(sources, "BLOCK_BYTES", 1_000)


@pytest.fixture
def toy_counter(tmp_path_factory):
    """A token for each byte, with a template that writes tools and calls in full."""
    return jinja_toy(
        tmp_path_factory.mktemp("toy"),
        "{{ tools | map(attribute='function.parameters') | list | tojson if tools }}"
        "{% for m in messages %}<{{ m.role }}>{{ m.content or '' }}"
        "{% for c in m.tool_calls or [] %}{{ c.function.name }}{{ c.function.arguments | tojson }}{% endfor %}"
        "</>{% endfor %}{{ '<assistant>' if add_generation_prompt }}",
    )
