import pickle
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
        ("[metre]", "metre: unknown setting"),
        ("meter = 1", "meter: should be a table"),
        ("[meter]\n[models.a]\nupstrem = 'x'", "models.a.upstrem: unknown setting"),
        ("[models.a]\nupstream = 'x'", r"models.a.upstream: this setting needs \[meter\]"),
        ("[models.a]\nrules = 'hosted'", "models.a.rules"),
        ("cors_origins = ['https://example.com/app']", "cors_origins.0: should be an origin"),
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


def test_claimed_tables_are_kept_but_never_shown_or_sent_to_workers(load):
    settings = load(f"[meter]\nadmin_key = 'SECRET'\n[models.{STARTER}]\nupstream_key = 'SECRET'\ncontext_length = 5")
    assert settings.tables == {"meter": {"admin_key": "SECRET"}}
    assert settings.models[STARTER].tables == {"meter": {"upstream_key": "SECRET"}}
    pickled = pickle.dumps(Registry.discover(settings).counter(STARTER))
    assert ("SECRET" in repr(settings), b"SECRET" in pickled) == (False, False)
    assert pickle.loads(pickled).model.context_length == 5


def test_origins_are_kept_as_browsers_send_them(load):
    origins = load("cors_origins = ['https://App.example.com:443/', 'http://localhost:8080', '*']").cors_origins
    assert (origins, load("").cors_origins) == (("https://app.example.com", "http://localhost:8080", "*"), ())
