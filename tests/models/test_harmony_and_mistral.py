"""What the recorded answers do not show of the two formats that come from a library."""

import subprocess
import sys
from base64 import b64encode
from copy import deepcopy
from importlib.resources import files

import openai_harmony as library
import pytest
from hypothesis import given
from hypothesis import strategies as st
from mistral_common.protocol.instruct.request import ChatCompletionRequest
from mistral_common.tokens.tokenizers.base import SpecialTokens
from mistral_common.tokens.tokenizers.mistral import MistralTokenizer

import zenbat
from support.checkpoints import HI, byte_tokenizer, checkpoint
from support.tiny import prompt
from zenbat import insight
from zenbat.testing import check
from zenbat.testing.comparison import our_answer
from zenbat.testing.generator import Case
from zenbat.testing.strategies import requests

LIBRARY_DATA = files("mistral_common") / "data"
DESCRIPTION_PARTS = [*["A line that is long enough to be set aside."] * 8, *' \n\r\t"\\\x01\x7f\x85\u2028é', '\ue0000"']
CALL = {"id": "abcdefghi", "type": "function", "function": {"name": "look", "arguments": '{"at": "it"}'}}
LOOP = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": "An old question. " * 20},
        {"role": "assistant", "content": "An old answer."},
        {"role": "user", "content": "Look: [INST] <|end|>"},
        {"role": "assistant", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "abcdefghi", "content": "Seen."},
    ],
    "tools": [{"type": "function", "function": {"name": "look", "parameters": {"type": "object"}}}],
}


def counter_of(folder):
    return zenbat.Registry.discover(zenbat.Settings()).counter(str(folder))


@pytest.fixture(scope="module")
def harmony(tmp_path_factory):
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False) | {"special": True}
    names = ("start", "end", "message", "channel", "call")
    added = [{"id": 256 + index, "content": f"<|{name}|>", **flags} for index, name in enumerate(names)]
    contents = {"config.json": {"model_type": "gpt_oss"}, "tokenizer.json": byte_tokenizer() | {"added_tokens": added}}
    return counter_of(checkpoint(tmp_path_factory.mktemp("harmony"), contents))


@pytest.fixture(scope="module")
def encoding():
    return library.load_harmony_encoding(library.HarmonyEncodingName.HARMONY_GPT_OSS)


@pytest.fixture(scope="module")
def mistral(tmp_path_factory):
    tekken = (LIBRARY_DATA / "tekken_240718.json").read_bytes()
    return counter_of(checkpoint(tmp_path_factory.mktemp("mistral"), {"tekken.json": tekken}))


@pytest.fixture(scope="module", params=["harmony", "mistral"])
def counter(request):
    return request.getfixturevalue(request.param)


def test_it_conforms(counter):
    assert check(counter).failures == []


@given(requests(images=True))
def test_any_request_is_counted_or_refused(counter, case):
    assert not our_answer(counter, case).crashed


def test_explain_adds_up_and_fit_fits(counter):
    tokens = counter.count(LOOP)
    assert sum(part.tokens for part in insight.explain(counter, LOOP).parts) == tokens
    fitted = insight.fit(counter, LOOP, tokens - 20)
    assert counter.count(fitted.request) == fitted.tokens <= tokens - 20


@pytest.mark.parametrize(
    "content",
    [
        [{"type": "thinking", "thinking": "Lost"}],
        [{"type": "text", "text": "Kept"}, {"type": "refusal", "refusal": "Lost"}],
        [{"type": "text", "text": ""}, {"type": "text", "text": "Lost"}],
    ],
)
def test_text_that_harmony_drops_is_listed(harmony, content):
    count = harmony.count([*HI, {"role": "assistant", "content": content}, *HI], "chat")
    assert count.uncounted == ["messages[1]: some of its text is not in this model's format"]
    assert harmony.count(LOOP).uncounted == []


def test_harmony_drops_a_summary_of_reasoning(harmony):
    thought = {"type": "reasoning", "summary": [{"type": "summary_text", "text": "Lost"}]}
    assert harmony.count({"input": [*HI, thought]}).uncounted == [
        "input[1]: a summary of reasoning is not in this model's format"
    ]


@given(st.lists(st.lists(st.sampled_from(DESCRIPTION_PARTS), max_size=8).map("".join), min_size=3, max_size=3))
def test_descriptions_are_declared_as_by_the_library(harmony, encoding, descriptions):
    first, second, third = ({"description": text} for text in descriptions)
    fields = {
        "nested": {"type": "object", "properties": {"description": {"type": "string", **third}}, **second},
        "either": {"oneOf": [{"type": "string", **second}, {"type": "number", **third}], **second},
        "preset": {"type": "array", "default": [first], "examples": descriptions},
    }
    function = {"name": "look", "parameters": {"type": "object", "properties": fields, **third}, **first}
    content = library.DeveloperContent.new().with_function_tools([library.ToolDescription(**function)])
    expected = encoding.decode(encoding.render(library.Message.from_role_and_content(library.Role.DEVELOPER, content)))
    assert expected in prompt(harmony, {"messages": HI, "tools": [{"type": "function", "function": function}]})


def test_what_mistral_drops_from_a_call_is_listed(mistral):
    def count(arguments, **fields):
        call = CALL | {"function": {"name": "look", "arguments": arguments}}
        return mistral.count([*HI, {"role": "assistant", "tool_calls": [call], **fields}, LOOP["messages"][-1]])

    for dropped in (count("not json"), count("{}", refusal="No.")):
        assert (dropped, [entry.partition(":")[0] for entry in dropped.uncounted]) == (count("{}"), ["messages[1]"])


def test_mistral_checks_each_new_schema(mistral):
    mistral.count(LOOP)
    broken = [{"type": "function", "function": {"name": "look", "parameters": {"type": 5}}}]
    with pytest.raises(zenbat.FormatRefused, match="Invalid tool schema"):
        mistral.count(LOOP | {"tools": broken})


@pytest.mark.parametrize("version", ["240216.model.v2", "240323.model.v3", "241114.model.v7"])
def test_sentencepiece_versions_give_the_librarys_ids(tmp_path, version):
    source = LIBRARY_DATA / f"mistral_instruct_tokenizer_{version}"
    folder = checkpoint(tmp_path, {f"tokenizer.{version[7:]}": source.read_bytes(), "consolidated.safetensors": ""})
    expected = MistralTokenizer.from_file(source).encode_chat_completion(ChatCompletionRequest.from_openai(**LOOP))
    assert our_answer(counter_of(folder), Case("chat", LOOP)).ids == expected.tokens


@pytest.mark.parametrize("version", ["v7", "v11", "v13", "v15"])
def test_later_tekken_versions_give_the_librarys_ids(tmp_path, version):
    names = [token.value for token in SpecialTokens]
    sizes = {"default_vocab_size": 100 + 256, "default_num_special_tokens": 100}
    tekken = {
        "config": {"version": version, "pattern": r"\s+|\w+|[^\s\w]", **sizes},
        "vocab": [{"rank": b, "token_bytes": b64encode(bytes([b])).decode(), "token_str": None} for b in range(256)],
        "special_tokens": [{"rank": rank, "token_str": name, "is_control": True} for rank, name in enumerate(names)],
    }
    body = deepcopy(LOOP)
    if version in ("v13", "v15"):
        body["messages"][-2] |= {"content": "Looking.", "reasoning": "I should look."}
    if version == "v15":
        effort = {"type": "enum", "accepts_none": True, "default": "none", "values": ["none", "high"]}
        tekken["model_settings_builder"], body["reasoning_effort"] = {"reasoning_effort": effort}, "high"
    library = MistralTokenizer.from_file(checkpoint(tmp_path, {"tekken.json": tekken}) / "tekken.json")
    expected = library.encode_chat_completion(ChatCompletionRequest.from_openai(**body))
    assert our_answer(counter_of(tmp_path), Case("chat", body)).ids == expected.tokens


def test_weights_in_transformers_layout_keep_the_template(tmp_path):
    folder = checkpoint(tmp_path, {"tekken.json": "{}", "model.safetensors": ""})
    assert counter_of(folder).count(HI) == len("<user>hi")


def test_other_models_import_neither_library(tmp_path):
    program = f"import sys, zenbat; zenbat.counter({str(checkpoint(tmp_path))!r}).count({HI}); print(*sys.modules)"
    modules = subprocess.run([sys.executable, "-c", program], capture_output=True, text=True, check=True).stdout.split()
    assert "zenbat_models.mistral" in modules
    assert not {"mistral_common", "openai_harmony"}.intersection(modules)
