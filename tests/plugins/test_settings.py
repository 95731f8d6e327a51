from decimal import Decimal

import pytest

from support.checkpoints import HI, checkpoint, plugin_source
from support.reference import STARTER
from zenbat import InvalidSettings, Registry, Settings


@pytest.fixture
def load(tmp_path):
    def run(content, **arguments):
        path = tmp_path / "zenbat.toml"
        path.write_bytes(content if isinstance(content, bytes) else content.encode())
        return Settings.load(path, **arguments)

    return run


def test_an_argument_wins_over_a_variable_and_that_over_the_file(load, tmp_path, monkeypatch):
    for name in "abc":
        (tmp_path / name).mkdir()
    assert load('\ufeffmodel_dir = "a"\r\n').model_dir == tmp_path / "a"
    monkeypatch.setenv("ZENBAT_MODEL_DIR", str(tmp_path / "b"))
    assert load('model_dir = "a"').model_dir == tmp_path / "b"
    assert load('model_dir = "a"', model_dir=tmp_path / "c").model_dir == tmp_path / "c"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ("modeldir = 'x'", "modeldir: unknown setting"),
        ("model_dir = 'missing'", "missing does not exist"),
        ("model_dir = '~no-such-user/x'", "does not exist"),
        ("plugin_dir = 'zenbat.toml'", "is a file"),
        ("plugin_dir = ''", "plugin_dir: String should have at least 1"),
        ("disabled_plugins = 'one'", "disabled_plugins: Input should be a valid list"),
        ("[aliases]\ngpt-4.1 = 'x'", "aliases.gpt-4: a name with a dot in it needs quotes"),
        ("[models.GLM-5.2]\ncontext_length = 1", "needs quotes"),
        ("[models.a]\ncontext_lenght = 1", "models.a.context_lenght: unknown"),
        ("[models.a]\ncontext_length = 0", "models.a.context_length"),
        ("[models.a]\nprice = { input = -1 }", "models.a.price.input"),
        ("[models.a]\nprice = { input = nan }", "models.a.price.input"),
        ("[models.a]\n[models.A]", "two tables"),
        ("[meter]\n[models.' a']\nupstream = 'x'", "cannot be a model's id"),
        ("a = ", "Invalid value"),
        ("a = 1".encode("utf-16"), "not UTF-8"),
    ],
)
def test_a_bad_file_names_the_place_and_the_cause(load, content, message):
    with pytest.raises(InvalidSettings, match=message):
        load(content)


def test_a_missing_file_is_an_error(tmp_path):
    with pytest.raises(InvalidSettings, match="No such file"):
        Settings.load(tmp_path / "none.toml")


def test_a_models_table(load, tmp_path):
    plugin = plugin_source("Mine", "options={'a': 'plugin', 'b': 'plugin', 'c': 'plugin'}, context_length=5")
    checkpoint(tmp_path / "p", {"mine.py": plugin, "chat_template.jinja": "{{ a }} {{ b }} {{ c }}"})
    table = "[models.MINE]\noptions = { b = 'file', c = 'file' }\ncontext_length = 9\nprice = { input = 0.10 }"
    registry = Registry.discover(load(f"plugin_dir = 'p'\n{table}\n[models.Mien]"))
    counter = registry.counter("mine")
    assert counter.count({"messages": HI, "chat_template_kwargs": {"c": "request"}}) == len("plugin file request")
    assert (counter.model.context_length, counter.price.input) == (9, Decimal("0.1"))
    assert registry.problems == ["settings for an unknown model: Mien; did you mean Mine?"]


def test_a_checkpoint_linked_into_the_model_folder_wins(load, tmp_path):
    (tmp_path / "models").mkdir()
    (tmp_path / "models" / STARTER.lower()).symlink_to(checkpoint(tmp_path / "own"))
    assert Registry.discover(load("model_dir = 'models'")).counter(STARTER).count("Hello world") == 11
