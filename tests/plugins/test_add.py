import base64
import json
from dataclasses import replace

import pytest
from huggingface_hub import hf_hub_download

from support.checkpoints import HI, TURNS, byte_tokenizer, checkpoint
from support.command import zenbat
from support.reference import (
    DATA,
    DEEPSEEK,
    GLM,
    HY3,
    INKLING,
    KIMI_K3,
    KIMI_K26,
    MIMO,
    STARTER,
    needs_data,
    vectors,
)
from zenbat import ModelUnavailable, Registry, Settings, ZenbatError, prompt_text
from zenbat.requests import read_request
from zenbat.scaffold.plugin import add_model
from zenbat.testing import counter_for

STARTER_REPO = "HuggingFaceTB/SmolLM2-135M-Instruct"
STARTER_COMMIT = "12fd25f77366fa6b3b4b768ec3050bf629380bac"
CONFIG = "tokenizer_config.json"
NO_JINJA = {"chat_template.jinja": None}
RANKS = "".join(f"{base64.b64encode(bytes([byte])).decode()} {byte}\n" for byte in range(256)) + "aGk= 256\n"


@pytest.fixture
def add(tmp_path):
    """Adds a checkpoint, and gives the result with a counter from the file that was written."""
    folder = tmp_path / "plugins"
    folder.mkdir()

    def run(files=None, source=None, **options):
        settings = Settings(plugin_dir=folder, aliases={"small": STARTER})
        source = source or checkpoint(tmp_path / "tiny", files)
        added = add_model(str(source), folder, Registry.discover(settings), **options)
        assert len(added.path.read_text(encoding="utf-8").splitlines()) <= 20
        return added, Registry.discover(settings).counter(added.model.id)

    return run


def test_a_hub_repository_end_to_end(tmp_path):
    options = ["--plugin-dir", tmp_path / "new" / "plugins"]
    result = zenbat("add", STARTER_REPO, "--id", "Mine", *options)
    assert result.returncode == 0, result.stderr
    source = (options[1] / "Mine.py").read_text()
    assert len(source.splitlines()) <= 20
    assert STARTER_COMMIT in source
    assert "9ca9acddb6525a194ec8ac7a87f24fbba7232a9a15ffa1af0c1224fcd888e47c" in source
    assert "context_length=8_192" in source
    result = zenbat("count", "-m", "mine", "--chat", "--json", *options, input=json.dumps({"messages": HI}))
    # From transformers' apply_chat_template.
    assert json.loads(result.stdout)["tokens"] == 31


def test_the_command_needs_a_plugin_folder(tmp_path):
    result = zenbat("add", checkpoint(tmp_path), cwd=tmp_path)
    assert (result.returncode, list(tmp_path.glob("*.py"))) == (2, [])
    assert "--plugin-dir" in result.stderr


def test_a_checkpoint_is_not_run_as_the_plugin_folder(tmp_path):
    checkpoint(tmp_path, {"modeling.py": "open(__file__ + '.ran', 'w')"})
    assert zenbat("add", tmp_path, "--plugin-dir", tmp_path).returncode == 2
    assert not (tmp_path / "modeling.py.ran").exists()


@needs_data
@pytest.mark.parametrize(
    ("folder", "model_id"),
    [
        ("XiaomiMiMo/MiMo-V2.5", MIMO),
        ("zai-org/GLM-5.2", GLM),
    ],
)
def test_real_checkpoints_match_the_vectors(add, registry, folder, model_id):
    check_vectors(add(source=DATA / "models" / folder)[0].model, registry, model_id)


def check_vectors(model, registry, model_id):
    """The vectors are those of the hosted id, so they need its rules."""
    counter = counter_for(replace(model, rules=registry.resolve(model_id).rules))
    for case in vectors(model_id):
        body = case["body"]
        format = "chat" if case["endpoint"] == "/v1/tokenize" else "messages"
        assert counter.count(body.get("text", body), format) == case["tokens"], case["name"]


@needs_data
def test_every_known_template_counts_chats(tmp_path):
    templates, noted = sorted((DATA / "models/templates").glob("*.jinja")), {}
    for path in templates:
        files = {"chat_template.jinja": path.read_bytes(), CONFIG: {"bos_token": "<s>", "eos_token": "</s>"}}
        added = add_model(str(checkpoint(tmp_path / path.stem, files)), tmp_path / "plugins", Registry([]))
        assert added.model.template, path.name
        noted |= dict.fromkeys(added.notes, path.stem)
    assert (len(templates), len(noted)) == (61, 2), noted


@pytest.mark.parametrize(
    ("opening", "note"),
    [
        ("{% for tool in tools %}{% endfor %}", "only requests that have tools"),
        ("{% if messages[0].role != 'system' %}{{ raise_exception('no') }}{% endif %}", "have a system message"),
        ("{{ 'a' + functions + today }}", "needs functions and today"),
    ],
)
def test_a_template_that_takes_only_some_requests_is_added_with_a_note(add, opening, note):
    assert note in add({"chat_template.jinja": opening + TURNS})[0].notes[0]


def test_the_command_fails_where_it_makes_no_working_model(tmp_path):
    source = checkpoint(tmp_path / "tiny", {"chat_template.jinja": "{{ raise_exception('never') }}"})
    result = zenbat("add", source, "--plugin-dir", tmp_path / "plugins")
    assert (result.returncode, result.stdout, "never" in result.stderr) == (1, "", True)


# As the first `zenbat add` wrote them.
EARLIER_PLUGIN = """
from zenbat import JinjaTemplate, LocalFolder, Model, TokenizerJson, hookimpl
from zenbat.scaffold import TransformersTokenizer, template_like

FOLDER = LocalFolder({folder!r})
TOKENIZER, TEMPLATE = FOLDER.file("tokenizer.json"), FOLDER.file("chat_template.jinja")

@hookimpl
def zenbat_models() -> list[Model]:
    tokenizer = TransformersTokenizer(TOKENIZER, [FOLDER.file("tokenizer_config.json")], "GPT2Tokenizer")
    return [Model("earlier", tokenizer, {template}, context_length=8_192)]
"""


@pytest.mark.parametrize(
    ("template", "prompt"),
    [
        ('JinjaTemplate(TEMPLATE, parts="joined", later_system="merged", variables={"bos_token": "<s>"})', "<user>hi"),
        *((f"template_like({model_id!r}, TEMPLATE)", "<user>") for model_id in (GLM, HY3, KIMI_K26)),
        (f"template_like({INKLING!r}, TEMPLATE)", "<|message_user|>"),
    ],
)
def test_plugins_that_were_written_earlier_still_load(tmp_path, template, prompt):
    checkpoint(tmp_path, {CONFIG: {}, "earlier.py": EARLIER_PLUGIN.format(folder=str(tmp_path), template=template)})
    counter = Registry.discover(Settings(plugin_dir=tmp_path)).counter("earlier")
    assert prompt in prompt_text(counter.render(read_request(HI)))
    assert counter.count(HI) >= len(prompt)


@needs_data
@pytest.mark.parametrize(
    ("upstream", "architecture", "model_id"),
    [
        ("deepseek-ai/DeepSeek-V4-Pro-0813", "DeepseekV4ForCausalLM", DEEPSEEK),
        ("moonshotai/Kimi-K3", "KimiK3ForConditionalGeneration", KIMI_K3),
        ("moonshotai/Kimi-K2.6", "KimiK25ForConditionalGeneration", KIMI_K26),
    ],
)
def test_a_fine_tune_gets_its_familys_format(add, registry, tmp_path, upstream, architecture, model_id):
    folder = (DATA / "models" / upstream).copy(tmp_path / "tuned")
    (folder / "config.json").write_text(json.dumps({"architectures": [architecture]}))
    check_vectors(add(source=folder)[0].model, registry, model_id)


@needs_data
def test_a_format_that_is_an_object_is_imported_by_its_name(add, registry):
    folder = DATA / "models/openai/gpt-oss-20b"
    model = add(source=folder)[0].model
    assert model.template == registry.resolve(str(folder)).template
    assert model.training_template.file.name == "chat_template.jinja"


@pytest.mark.parametrize(
    ("files", "written"),
    [
        ({"chat_template.json": {"chat_template": "a"}, CONFIG: {"chat_template": "b"}}, "<user>hi"),
        (NO_JINJA | {"chat_template.json": {"chat_template": "j" + TURNS}}, "j<user>hi"),
        (NO_JINJA | {"chat_template.json": {"chat_template": "a"}, CONFIG: {"chat_template": TURNS}}, "<user>hi"),
        (
            NO_JINJA
            | {"chat_template.json": {"chat_template": "j" + TURNS}, CONFIG: {"chat_template": TURNS}}
            | {"preprocessor_config.json": {}},
            "j<user>hi",
        ),
        (NO_JINJA | {CONFIG: {"chat_template": [{"name": "default", "template": TURNS}]}}, "<user>hi"),
        (NO_JINJA | {CONFIG: "\ufeff" + json.dumps({"chat_template": TURNS})}, "<user>hi"),
    ],
)
def test_which_template_wins(add, files, written):
    assert add(files)[1].count(HI) == len(written)


@pytest.mark.parametrize(
    "configs",
    [
        {CONFIG: {"bos_token": "<start>", "eos_token": None}},
        {CONFIG: {"bos_token": {"__type": "AddedToken", "content": "<start>"}}},
        {CONFIG: {}, "special_tokens_map.json": {"bos_token": "<start>"}},
        {CONFIG: {"bos_token": "<start>", "added_tokens_decoder": {"256": {"content": "<start>", "special": True}}}},
    ],
)
def test_special_tokens_reach_the_template_and_the_tokenizer(add, configs):
    _, counter = add(configs | {"chat_template.jinja": "{{ bos_token }}{{ eos_token }}" + TURNS})
    assert (counter.count("a<start>"), counter.count(HI)) == (2, 1 + len("<user>hi"))


def test_the_context_length_is_read(add):
    _, counter = add({"config.json": {"text_config": {"max_position_embeddings": 4096}}})
    assert (counter.model.id, counter.model.context_length) == ("tiny", 4096)


# The counts are from transformers 5.27, on the same files.
@pytest.mark.parametrize(
    ("config", "model_type", "tokens"),
    [
        ({"tokenizer_class": "PreTrainedTokenizerFast"}, "llama", 17),
        ({"tokenizer_class": "GPT2Tokenizer"}, "gpt2", 5),
        ({"tokenizer_class": "GPT2TokenizerFast", "add_prefix_space": True}, "llama", 6),
        ({"tokenizer_class": "GPT2Tokenizer", "add_prefix_space": True}, "granite", 17),
        ({"tokenizer_class": "Qwen2Tokenizer"}, "qwen3", 4),
        ({"tokenizer_class": "LlamaTokenizer"}, "qwen2", 4),
        ({"tokenizer_class": "LlamaTokenizer"}, "llama", 17),
    ],
)
def test_a_class_changes_the_tokenizer_as_in_transformers(add, config, model_type, tokens):
    _, counter = add({CONFIG: config, "config.json": {"model_type": model_type}})
    assert counter.count("e\u0301x<|endoftext|>") == tokens


def test_as_saved_sets_the_class_aside(add):
    assert add({CONFIG: {"tokenizer_class": "Qwen2Tokenizer"}}, as_saved=True)[1].count("e\u0301") == 3


def test_a_sentencepiece_model(add, tmp_path):
    path = hf_hub_download("google-t5/t5-small", "spiece.model", revision="df1b051c49625cf57a3d0d8d3863ed4d13564fe4")
    folder = checkpoint(tmp_path / "t5", {"tokenizer.json": None, CONFIG: {"tokenizer_class": "T5Tokenizer"}})
    (folder / "spiece.model").symlink_to(path)
    # From transformers.
    assert add(source=folder)[1].count("The <extra_id_0> walks in Bilbao</s>") == 9


def test_tiktoken_ranks_with_their_pattern(add):
    config = {"added_tokens_decoder": {"257": {"content": "<user>"}}}
    _, counter = add({"tokenizer.json": None, "tiktoken.model": RANKS, CONFIG: config}, pattern=r"\w+|\W")
    assert (counter.count("hi hi"), counter.count(HI)) == (3, 2)


def test_a_base_model_counts_text_only(add):
    added, counter = add(NO_JINJA)
    assert "no chat template" in added.notes[0]
    assert (counter.model.template, counter.count("abc")) == (None, 3)


def test_a_format_that_is_kept_in_a_script_is_added_only_for_text(add):
    files = NO_JINJA | {"encoding/encoding_x.py": "raise SystemExit"}
    with pytest.raises(ZenbatError, match=r"encoding/encoding_x\.py.*--text-only"):
        add(files)
    assert add(files, text_only=True)[1].count("abc") == 3


@pytest.mark.parametrize("variable", ["preamble", "bos_token"])
def test_a_variable_that_no_file_supplies_is_empty_as_in_the_engine(add, variable):
    assert add({"chat_template.jinja": "{{ " + variable + " }}" + TURNS})[1].count(HI) == len("<user>hi")


@pytest.mark.parametrize(
    "files",
    [
        {"additional_chat_templates/tool_use.jinja": "tools" + TURNS},
        NO_JINJA
        | {"chat_template.json": {"chat_template": TURNS}, CONFIG: {"chat_template": "tools" + TURNS}}
        | {"processor_config.json": {}},
    ],
)
def test_a_second_template_for_tools(add, files):
    _, counter = add(files)
    tools = [{"type": "function", "function": {"name": "f"}}]
    assert (counter.count(HI), counter.count({"messages": HI, "tools": tools})) == (8, 13)


def test_a_templates_options_need_no_code(add):
    template = "{% if enable_thinking %}T{% endif %}{{ identity | default('me') }}{{ tools | tojson }}" + TURNS
    assert add({"chat_template.jinja": template})[0].notes == []


@pytest.mark.parametrize(
    ("files", "options", "message"),
    [
        ({}, {"model_id": STARTER.upper()}, "already taken by plugin zenbat_models.smollm"),
        ({}, {"model_id": "Small"}, "already taken by an alias"),
        ({}, {"model_id": "../up"}, "cannot be a model's id"),
        ({}, {"model_id": ""}, "cannot be a model's id"),
        ({}, {"model_id": "a\nb"}, "cannot be a model's id"),
        ({}, {"source": "./no/such/folder"}, "neither a folder nor a hub repository"),
        ({"tokenizer.json": None}, {}, "no tokenizer.json"),
        ({CONFIG: "{"}, {}, "not valid JSON"),
        ({"tokenizer.json": {}}, {}, "not a Hugging Face tokenizer"),
        ({"tokenizer.json": byte_tokenizer() | {"normalizer": {"type": "New"}}}, {}, "cannot load"),
        ({"tokenizer.json": "version https://git-lfs.github.com/spec/v1"}, {}, "Git LFS pointer"),
        ({"tokenizer.json": None, "tokenizer.model": "junk"}, {}, "neither a SentencePiece model nor"),
        ({"tokenizer.json": None, "tiktoken.model": RANKS}, {}, "needs code of its own.*--pattern"),
        ({CONFIG: {"auto_map": {"AutoTokenizer": ["own.Own", None]}}, "own.py": "exit()"}, {}, "code of its own"),
        ({CONFIG: {"added_tokens_decoder": [1]}}, {}, "not laid out as transformers saves it"),
        ({"chat_template.jinja": "\n{% for %}"}, {}, "not valid Jinja: line 2"),
        ({"chat_template.jinja": "{{ ''.__class__.__mro__ }}"}, {}, "refused"),
        ({"chat_template.jinja": "nothing"}, {}, "loses text"),
    ],
)
def test_what_cannot_be_added_leaves_nothing(add, tmp_path, files, options, message):
    with pytest.raises(ZenbatError, match=message):
        add(files, **options)
    assert list((tmp_path / "plugins").iterdir()) == []


def test_nothing_is_overwritten(add, tmp_path):
    (tmp_path / "plugins" / "TINY.py").write_text("# mine")
    with pytest.raises(ZenbatError, match="already exists"):
        add()
    assert [path.read_text() for path in (tmp_path / "plugins").iterdir()] == ["# mine"]


def test_the_sources_text_stays_data(add, tmp_path):
    odd = '"""\'); raise SystemExit #{x}\\'
    files = {CONFIG: {"bos_token": f"{odd}\n"}, "chat_template.jinja": "{{ bos_token }}" + TURNS}
    added, counter = add(source=checkpoint(tmp_path / f"{odd}\né", files), model_id=f"_org/{odd}")
    assert added.path.parent == tmp_path / "plugins"
    assert counter.count(HI) == 1 + len("<user>hi")


def test_a_file_that_changes_afterwards_is_not_used(add, tmp_path):
    _, counter = add()
    (tmp_path / "tiny" / "chat_template.jinja").write_text("x" + TURNS)
    with pytest.raises(ModelUnavailable, match="not the pinned one"):
        counter.count(HI)
