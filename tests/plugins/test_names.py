"""What a name can stand for, with no hub."""

import pickle
from dataclasses import dataclass
from pathlib import Path

import pytest

import zenbat
from support.checkpoints import HI, TURNS, checkpoint, plugin_source
from support.reference import GLM, MIMO, MODEL_DIR, STARTER, needs_data
from zenbat import ModelSettings, ModelUnavailable, Registry, Settings, UnknownModel

CONFIG = "tokenizer_config.json"
CLAIM = """
from zenbat import Claim, PythonTemplate, hookimpl

def render(conversation):
    return "abc"

@hookimpl
def zenbat_checkpoint(checkpoint):
    if "Broken" in checkpoint.architectures:
        raise KeyError("oops")
    return Claim(template=PythonTemplate(render)) if "ErgoForCausalLM" in checkpoint.architectures else None
"""


def discover(**settings):
    return Registry.discover(Settings(**settings))


def test_a_folder_in_the_library(tmp_path, monkeypatch):
    checkpoint(tmp_path / "tiny")
    (tmp_path / "here").mkdir()
    monkeypatch.chdir(tmp_path / "here")
    assert [zenbat.count(name, HI) for name in (str(tmp_path / "tiny"), "../tiny")] == [8, 8]


def test_a_relative_name_follows_the_working_folder(tmp_path, monkeypatch):
    registry, counts = discover(), []
    for word in ("a", "bbb"):
        checkpoint(tmp_path / word / "tiny", {"chat_template.jinja": word + TURNS})
        monkeypatch.chdir(tmp_path / word)
        counts.append(registry.counter("./tiny").count(HI))
    assert counts == [len("a<user>hi"), len("bbb<user>hi")]


def test_a_path_object_is_always_a_path(tmp_path, monkeypatch):
    checkpoint(tmp_path / STARTER)
    monkeypatch.chdir(tmp_path)
    assert zenbat.count(Path(STARTER), messages=[{"role": "user", "content": "hi"}]) == len("<user>hi")


def test_one_name_is_not_read_as_a_list_of_letters():
    with pytest.raises(TypeError, match="list of names"):
        zenbat.compare("x", models=STARTER)


def test_an_alias_for_a_repository_says_what_it_needs():
    assert "`source`" in discover(aliases={"q": "org/tiny"}).problems[0]


def test_a_registered_id_wins_over_a_folder(tmp_path, monkeypatch):
    checkpoint(tmp_path / STARTER)
    monkeypatch.chdir(tmp_path)
    registry = discover()
    assert [registry.counter(name).count("Hello world") for name in (STARTER, f"./{STARTER}")] == [2, 11]


def test_a_checkpoint_is_not_mixed_with_the_model_folders_files(tmp_path, monkeypatch):
    checkpoint(tmp_path / "tiny")
    checkpoint(tmp_path / "models/tiny", {"chat_template.jinja": "other" + TURNS})
    monkeypatch.chdir(tmp_path)
    assert discover(model_dir=tmp_path / "models").counter("tiny").count(HI) == 8


def test_a_closed_registry_builds_nothing(tmp_path):
    folder = checkpoint(tmp_path / "org/tiny")
    settings = Settings(model_dir=tmp_path)
    for name in (str(folder), "org/tiny"):
        assert name not in Registry.discover(settings)
        for registry in (Registry.discover(settings, on_demand=False), Registry([], settings)):
            with pytest.raises(UnknownModel):
                registry.counter(name)


@pytest.mark.parametrize("name", ["", " ", "a\0b", "a/b/c", "./none", "none.gguf", "x" * 5000, "x/" * 400, "a/b@"])
def test_a_name_that_is_nothing(name):
    with pytest.raises(UnknownModel, match=r"OWNER/NAME|did you mean"):
        discover().counter(name)


def test_upstream_names_have_the_pinned_files_and_the_engines_rules(registry):
    hosted, upstream = registry.resolve(GLM), registry.resolve("glm-5.2")
    assert (upstream.id, upstream.rules, upstream.images) == ("zai-org/GLM-5.2", None, None)
    assert (upstream.files, upstream is registry.resolve("ZAI-org/glm-5.2")) == (hosted.files, True)
    assert upstream not in list(registry)
    assert discover(aliases={"glm-5.2": STARTER}).resolve("glm-5.2").id == STARTER


@pytest.mark.parametrize(
    ("name", "model_id"),
    [
        ("claude-opus-5", GLM),
        ("Claude-Haiku-4-5[1M]", STARTER),
        ("anthropic/claude-haiku-4-5", STARTER),
        ("claude-haiku-exact", MIMO),
        ("what?[x]-1", MIMO),
        (f"{GLM}[1m]", GLM),
        (f"hosted_vllm/{GLM}", GLM),
        (f"openai/{STARTER}[1m]", STARTER),
        ("hosted_vllm/zai-org/GLM-5.2", "zai-org/GLM-5.2"),
        ("openai/whole", MIMO),
        ("whatsx-1", None),
        ("my-claude-1", None),
        (f"other/{GLM}", None),
    ],
)
def test_wildcards_and_ids_as_clients_send_them(name, model_id):
    aliases = {"claude-*": GLM, "claude-haiku-*": STARTER, "claude-haiku-exact": MIMO, "what?[x]-*": MIMO}
    registry = Registry.discover(Settings(aliases=aliases | {"openai/whole": MIMO, "whole": GLM}), on_demand=False)
    assert (registry.resolve(name).id if name in registry else None) == model_id


@pytest.mark.parametrize("alias", ["small", "sm*"])
@pytest.mark.parametrize("name", ["openai/small", "openai/small[1m]", "hosted_vllm/openai/small"])
def test_a_repository_of_openais_is_not_taken_for_a_prefixed_id(tmp_path, alias, name):
    checkpoint(tmp_path / "openai/small")
    assert discover(model_dir=tmp_path, aliases={alias: STARTER}).resolve(name).id == "openai/small"
    assert discover(model_dir=tmp_path, aliases={f"openai/{alias}": STARTER}).resolve(name).id == STARTER


def test_sources_are_listed_and_a_bad_one_spoils_no_other(tmp_path):
    folder = str(checkpoint(tmp_path / "tiny"))
    tables = "[models.ours]\nsource = 'tiny'\ncontext_length = 7\n[models.gone]\nsource = './gone'"
    (tmp_path / "zenbat.toml").write_text(f"[aliases]\n'o*' = 'ours'\n{tables}")
    settings = Settings.load(tmp_path / "zenbat.toml").with_sources([folder, "zai-org/GLM-5.2", "glm-5.2", STARTER])
    registry = Registry.discover(settings, on_demand=False)
    assert {"ours", folder, "zai-org/GLM-5.2", "glm-5.2", STARTER} <= {model.id for model in registry}
    assert (registry.counter("other").count(HI), registry.resolve("ours").context_length) == (8, 7)
    assert (list(registry.unavailable), len(registry.problems)) == (["gone"], 1)
    with pytest.raises(ModelUnavailable, match="neither a folder"):
        registry.counter("gone").count("x")


@pytest.mark.parametrize("config", [{}, {"tokenizer_class": "Qwen2Tokenizer"}])
def test_equal_tokenizer_files_are_loaded_once(tmp_path, config):
    folders = [checkpoint(tmp_path / name, {CONFIG: config | {"chat_template": name}}) for name in "ab"]
    other = checkpoint(tmp_path / "c", {CONFIG: config | {"bos_token": "<start>"}})
    registry = discover()
    first, second, third = (registry.counter(str(folder)).encoder for folder in (*folders, other))
    assert (first is second, first is third) == (True, False)


@needs_data
def test_a_checkpoint_shares_a_built_in_models_tokenizer(registry):
    folder = MODEL_DIR / "MiniMaxAI/MiniMax-M3"
    assert registry.counter(str(folder)).encoder is registry.counter("minimax-m3").encoder


def test_a_plugin_claims_a_checkpoint_also_in_a_worker(tmp_path):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins/claim.py").write_text(CLAIM)
    claimed, broken, plain = (
        str(checkpoint(tmp_path / name, {"config.json": {"architectures": [name]}}))
        for name in ("ErgoForCausalLM", "Broken", "Plain")
    )
    registry = discover(plugin_dir=tmp_path / "plugins")
    counters = [pickle.loads(pickle.dumps(registry.counter(name))) for name in (claimed, plain)]
    assert ([counter.count(HI) for counter in counters], registry.problems) == ([3, 8], [])
    with pytest.raises(ModelUnavailable, match=r"plugin claim .*oops"):
        registry.counter(broken)
    # The engine does not use this architecture's Jinja template, so with no plugin for it there is no count.
    with pytest.raises(ModelUnavailable, match="code of its own"):
        discover().counter(claimed).count(HI)


@pytest.mark.parametrize(
    ("named", "own", "written"),
    [
        (CONFIG, {"chat_template.jinja": "j" + TURNS, CONFIG: {"chat_template": "cc" + TURNS}}, "j"),
        ("chat_template.jinja", {"chat_template.jinja": None, CONFIG: {"chat_template": "cc" + TURNS}}, "cc"),
        ("chat_template.jinja", {"chat_template.jinja": None, CONFIG: {}}, ""),
        ("special.jinja", {"chat_template.jinja": "j" + TURNS}, "j"),
        ("special.jinja", {"chat_template.jinja": "j" + TURNS, "special.jinja": "sss" + TURNS}, "sss"),
    ],
)
def test_the_template_in_the_operators_folder_wins_whatever_its_name(tmp_path, named, own, written):
    plugin = plugin_source("Mine").replace("chat_template.jinja", named)
    checkpoint(tmp_path / "p", {"mine.py": plugin, "special.jinja": TURNS, CONFIG: {"chat_template": TURNS}})
    checkpoint(tmp_path / "models/mine", own)
    counter = discover(plugin_dir=tmp_path / "p", model_dir=tmp_path / "models").counter("mine")
    assert counter.count(HI) == len(f"{written}<user>hi")


def test_mimo_follows_the_operators_template(tmp_path):
    checkpoint(tmp_path / MIMO, {"chat_template.jinja": "newer", CONFIG: {"chat_template": "old"}})
    assert discover(model_dir=tmp_path).counter(MIMO).count(HI) == len("newer")


def test_a_broken_file_of_the_operators_spoils_only_that_model(tmp_path):
    checkpoint(tmp_path / MIMO, {"chat_template.jinja": None, CONFIG: "{"})
    registry = discover(model_dir=tmp_path)
    assert registry.counter(STARTER).count("Hello world") == 2
    with pytest.raises(ModelUnavailable, match="not valid JSON"):
        registry.counter(MIMO).count(HI)


def test_rules_engine_sets_a_hosts_rules_aside(tmp_path):
    def rules(conversation):
        return conversation

    model = zenbat.Model("m", None, rules=rules)
    chosen = Settings(models={"M": ModelSettings(rules="engine")})
    assert [Registry([model], settings).resolve("m").rules for settings in (Settings(), chosen)] == [rules, None]


@dataclass(frozen=True)
class Mirror:
    remote: Path
    local: Path
    place = "mirror"

    def find(self, name):
        return self.local / name if (self.local / name).exists() else None

    def fetch(self, file):
        return (self.remote / file.name).copy_into(self.local)


def test_a_packs_own_file_source(tmp_path):
    mirror = Mirror(checkpoint(tmp_path / "remote"), tmp_path)

    def counter(name, pin=None):
        return Registry([zenbat.Model("m", zenbat.TokenizerJson(zenbat.File(name, pin, mirror)))]).counter("m")

    assert counter("tokenizer.json").count("abc") == 3
    for failing, cause in [(counter("tokenizer.json", "0" * 64), "not the pinned"), (counter("none"), "cannot fetch")]:
        with pytest.raises(ModelUnavailable, match=cause):
            failing.count("abc")
