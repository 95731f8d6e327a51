import json
import pickle

import pytest

from support.checkpoints import HI, checkpoint, plugin_source
from support.command import zenbat
from support.reference import STARTER
from support.server import serve
from zenbat import Registry, Settings, UnknownModel

GOOD = plugin_source("Good")


@pytest.fixture
def discover(tmp_path):
    def run(files, **settings):
        return Registry.discover(Settings(plugin_dir=checkpoint(tmp_path, files), **settings))

    return run


@pytest.fixture
def install(tmp_path, monkeypatch):
    """Lays a distribution out on the import path, as pip does."""

    def run(distribution, entry_point, files):
        metadata = f"{distribution.replace('-', '_')}-1.0.dist-info"
        files[f"{metadata}/METADATA"] = f"Metadata-Version: 2.1\nName: {distribution}\nVersion: 1.0\n"
        files[f"{metadata}/entry_points.txt"] = f"[zenbat]\n{entry_point}\n"
        monkeypatch.syspath_prepend(checkpoint(tmp_path / distribution, files))

    return run


def test_a_dropped_in_file_counts_on_the_command_line_and_over_http(tmp_path):
    checkpoint(tmp_path, {"good.py": GOOD, "broken.py": "1 / 0"})
    result = zenbat("count", "-m", "good", "--json", env={"ZENBAT_PLUGIN_DIR": str(tmp_path)}, input="héllo")
    assert json.loads(result.stdout)["tokens"] == 6
    assert "broken" in result.stderr
    with serve("--plugin-dir", tmp_path) as server:
        reply = server.post("/v1/tokenize", {"model": "GOOD", "messages": HI})
    assert reply.json() == {"model": "Good", "tokens": len("<user>hi")}


def test_the_current_folder_is_not_searched(tmp_path, monkeypatch):
    monkeypatch.chdir(checkpoint(tmp_path, {"good.py": GOOD, "plugins/good.py": GOOD}))
    monkeypatch.setenv("ZENBAT_PLUGIN_DIR", "")
    assert "Good" not in Registry.discover()


@pytest.mark.parametrize(
    ("source", "cause"),
    [
        ("x = 1\nraise RuntimeError('no\\nluck')", "RuntimeError: no luck (line 2)"),
        ("def (", "SyntaxError"),
        (b"\xff\xfe\x00", "Error"),
        ("import no_such_module", "no_such_module"),
        ("import sys; sys.exit(3)", "SystemExit: 3"),
        ("raise GeneratorExit", "GeneratorExit"),
        (GOOD.replace("def zenbat_models", "def zenbat_model"), "unknown hook `zenbat_model`"),
        (GOOD.replace("def zenbat_models", "def models"), "unknown hook `models`"),
        (GOOD.replace("@hookimpl", ""), "is marked with @hookimpl"),
        (GOOD.replace("zenbat_models()", "zenbat_models(registry)"), "registry"),
        (GOOD.replace("return [", "["), "must return a list"),
        (GOOD.replace("return [", "return (").replace(")]", "))"), "must return a list"),
        (GOOD.replace("return [", "return ['text', "), "a str, not a Model"),
        (plugin_source("Bad", "options=None"), "options must be a mapping"),
        (plugin_source("Bad", "display_name=b'x'"), "must be strings"),
        (plugin_source("Bad", "endpoints=['/v1/tokenise']"), "cannot serve /v1/tokenise"),
        (plugin_source("a\nb"), "cannot be a model's id"),
    ],
    ids=lambda value: str(value)[-30:],
)
def test_a_broken_plugin_is_named_and_the_rest_are_served(discover, source, cause):
    registry = discover({"bad.py": source, "other.py": plugin_source("Other")})
    [problem] = registry.problems
    assert "bad.py" in problem
    assert cause in problem
    assert registry.counter("other").count("abc") == 3
    assert STARTER in registry


def test_files_as_users_save_them(discover):
    saved = b"\xef\xbb\xbf" + GOOD.replace("\n", "\r\n").encode()
    registry = discover({"My Model v1.2.PY": saved, "json.py": plugin_source("J"), "_draft.py": "(", "._x.py": "("})
    assert registry.problems == []
    assert "good" in registry
    assert "j" in registry


def test_what_a_plugin_prints_stays_out_of_the_result(tmp_path):
    checkpoint(tmp_path, {"loud.py": plugin_source("Loud", before="print('hello')"), "quits.py": "exit()"})
    result = zenbat("plugins", "--json", "--plugin-dir", tmp_path)
    plugins = {plugin["name"]: plugin for plugin in json.loads(result.stdout)["plugins"]}
    assert (plugins["loud"]["status"], plugins["loud"]["models"]) == ("loaded", ["Loud"])
    assert plugins["loud"]["origin"] == str(tmp_path / "loud.py")
    assert plugins["quits"]["status"] == "failed"
    assert result.stderr == "hello\n"


def test_of_two_plugins_with_one_id_neither_wins(discover):
    registry = discover({"one.py": plugin_source("Twin"), "two.py": plugin_source("TWIN"), "good.py": GOOD})
    [problem] = registry.problems
    assert all(word in problem for word in ("duplicate id", "one.py", "two.py"))
    assert "twin" not in registry
    assert "good" in registry


def test_a_built_in_keeps_its_id_unless_it_is_replaced(discover):
    registry = discover({"mine.py": plugin_source(STARTER.lower())})
    assert registry.served_by[STARTER].built_in
    assert all(word in registry.problems[0] for word in ("zenbat_models.smollm", "mine.py", "replaces=True"))

    registry = discover({"mine.py": plugin_source(STARTER, "replaces=True")})
    assert registry.problems == []
    assert registry.counter(STARTER).count("Hello world") == 11

    registry = discover({"again.py": plugin_source(STARTER, "replaces=True")})
    assert STARTER not in registry
    assert all(word in registry.problems[0] for word in ("again.py", "mine.py"))


def test_another_plugins_model_can_be_replaced(discover):
    registry = discover({"a.py": GOOD, "b.py": plugin_source("good", "replaces=True, context_length=7")})
    assert (registry.problems, registry.resolve("Good").context_length) == ([], 7)


def test_replacing_a_misspelt_id_is_reported(discover):
    [problem] = discover({"mine.py": plugin_source("SmolLM2-135M", "replaces=True")}).problems
    assert "no other has that id" in problem


def test_the_listing_shows_what_is_not_served(tmp_path):
    files = {
        "a.py": GOOD,
        "b.py": GOOD,
        "c.py": plugin_source(STARTER, "replaces=True"),
        "d.py": "raise OSError('\\33')",
    }
    listing = zenbat("plugins", "--plugin-dir", checkpoint(tmp_path, files)).stdout
    assert listing.count("Good (not served: duplicate id)") == 2
    assert f"{STARTER} (not served: replaced by c)" in listing
    assert "d.py) failed: OSError: \\x1b" in listing


@pytest.mark.parametrize("name", ["Bomb", "bomb.py"])
def test_a_disabled_plugin_is_not_imported(discover, tmp_path, name):
    registry = discover({"bomb.py": "open(__file__ + '.ran', 'w')"}, disabled_plugins=(name,))
    assert registry.problems == []
    assert not (tmp_path / "bomb.py.ran").exists()


def test_built_ins_can_be_disabled(discover):
    registry = discover({}, disabled_plugins=("zenbat_models.smollm", "zenbat_models.smol"))
    assert STARTER not in registry
    assert len(registry) >= 12
    assert registry.problems == ["disabled_plugins: there is no plugin named zenbat_models.smol"]
    registry = discover({}, disabled_plugins=("zenbat_models", "zenbat_models.smollm"))
    assert (len(registry), registry.problems) == (0, [])


def test_two_packs_with_one_entry_point_name_both_load(install, discover):
    install("pack-a", "models = twin_a", {"twin_a.py": plugin_source("A")})
    install("pack-b", "models = twin_b", {"twin_b.py": plugin_source("B")})
    install("pack-c", "aaa = missing_module", {})
    registry = discover({})
    assert [str(registry.served_by[name]) for name in "AB"] == ["models (pack-a 1.0)", "models (pack-b 1.0)"]
    assert ["pack-c" in problem for problem in registry.problems] == [True]
    registry = discover({}, disabled_plugins=("pack-a",))
    assert ("A" in registry, "B" in registry) == (False, True)


def test_malformed_entry_points_harm_only_their_pack(install, discover):
    install("garbled", "nonsense", {})
    registry = discover({})
    assert registry.problems == ["plugin garbled (garbled 1.0) failed: its entry_points.txt is malformed"]
    assert STARTER in registry


def test_one_broken_module_leaves_the_rest_of_its_pack(install, discover):
    install("family", "family = family", {"family/__init__.py": "", "family/a.py": "1 / 0", "family/b.py": GOOD})
    registry = discover({})
    assert registry.served_by["Good"].name == "family.b"
    assert registry.problems[0].startswith("plugin family.a (family 1.0) failed")


def test_aliases(discover):
    aliases = {"gpt-4.1": "good", "GOOD": STARTER, "lost": "Goood", "chain": "gpt-4.1"}
    registry = discover({"good.py": GOOD}, aliases=aliases)
    assert registry.resolve("GPT-4.1").id == registry.resolve("good").id == "Good"
    assert registry.aliases == {"gpt-4.1": "Good"}
    assert [problem.split()[1] for problem in registry.problems] == ["GOOD", "lost", "chain"]
    assert "did you mean Good" in registry.problems[1]
    with pytest.raises(UnknownModel):
        registry.counter("lost")


def test_a_drop_ins_counter_can_be_sent_to_a_worker(discover):
    counter = pickle.loads(pickle.dumps(discover({"good.py": GOOD}).counter("good")))
    assert counter.count(HI) == len("<user>hi")
