"""A GGUF file counts as a running llama-server does."""

import random
from collections import Counter
from contextlib import contextmanager
from itertools import islice

import httpx
import pytest

import zenbat
from support import reference as ref
from support.gguf_files import CONTROL, NORMAL, USER_DEFINED, byte_pairs, bytes_vocabulary
from support.llama import needs_llama, serve_file, write_model
from support.meter import free_port
from support.tiny import calling, texts, tool, user
from zenbat.insight import explain
from zenbat.requests import read_request
from zenbat.testing.generator import cases
from zenbat.tokenizers.gguf.splits import SPLITS

pytestmark = needs_llama

ASCII = [
    *" \n\r\t'sStTlLdmrevRVEaAzZ019./!_-<|>~`$+(,?\x0b\x1c\x7f",
    "  ",
    "\n\n",
    "\r\n",
    "'ll",
    " the",
    "1234",
    "    ",
]
OTHERS = ["'ſ", *"ſéÉ\u0301ǅʰ你好あアー한ㄅЯя٣²Ⅷ\u00a0\u3000\u2028\x85。，’…！🙂\u200d\ufe0fกั々〇\U00020000İ€।\uf900"]
# Names that are later than the llama-server that CI installs, and whose patterns no earlier name has.
LATER = {"granite-embed-multi-97m", "minicpm5", "laguna", "glm5", "ufakzeka"}
# One name for each way of splitting.
NAMES = sorted(set({split: name for name, split in reversed(SPLITS.items()) if split.byte_level}.values()) - LATER)

TEMPLATE = """{{ bos_token }}{% if documents %}{{ documents[0].text }}{% endif %}
{#- #}{% if tools %}{{ tools | tojson }}{{ tools[0].function.parameters | string }}{% endif %}
{%- for m in messages %}<{{ m.role }} {{ m.name }}{{ m.tool_call_id }}>
{%- if m.reasoning_content %}<think>{{ m.reasoning_content }}</think>{% endif %}{{ m.content | trim }}
{%- for call in m.tool_calls %}{{ call | tojson }}{% endfor %}{{ eos_token }}
{%- endfor %}{% if add_generation_prompt %}<assistant>{{ '<think></think>' if not enable_thinking }}{% endif %}"""
# One for each thing that llama-server finds out about a template, or knows it by.
MAKERS = """Qwen-Qwen3-0.6B Qwen3.5-4B GLM-4.7-Flash MiniMax-M2 Kimi-K2-Instruct meta-llama-Llama-3.1-8B-Instruct
    openai-gpt-oss-120b google-gemma-2-2b-it google-gemma-4-31B-it-interleaved mistralai-Ministral-3-14B-Reasoning-2512
    mistralai-Mistral-Nemo-Instruct-2407 deepseek-ai-DeepSeek-V3.2 HuggingFaceTB-SmolLM3-3B"""


@contextmanager
def both(folder, keys):
    """Our counter, and a client of llama-server, for one file."""
    path = write_model(folder / "m.gguf", keys)
    with serve_file(path, free_port(), "--no-warmup") as url, httpx.Client(base_url=url, trust_env=False) as client:
        client.timeout = 120
        yield zenbat.Registry.discover(zenbat.Settings()).counter(str(path)), client


def check_texts(counter, client, more=(), rounds=60):
    rng = random.Random(0)
    for _ in range(rounds):
        atoms = [*rng.sample(ASCII, rng.randint(2, 20)), *rng.sample(OTHERS, rng.choice([0, 1, 3, 10])), *more]
        text, special = "".join(rng.choices(atoms, k=rng.choice([3, 30, 300]))), rng.random() < 0.7
        expected = client.post("/tokenize", json={"content": text, "parse_special": special}).json()["tokens"]
        assert counter.encoder.encode(text, special) == expected, ascii(text)


@pytest.mark.parametrize("name", NAMES)
def test_each_split_pattern(tmp_path, name):
    with both(tmp_path, bytes_vocabulary(byte_pairs("".join(ASCII + OTHERS)), user_defined=["<u>"], pre=name)) as (
        counter,
        client,
    ):
        check_texts(counter, client, ["</s>", "<u>"])
        framed = client.post("/tokenize", json={"content": "a", "add_special": True}).json()["tokens"]
        before, after = counter.encoder.frame()
        assert [*before, *counter.encoder.encode("a"), *after] == framed


@pytest.mark.parametrize(("kind", "name"), [("llama", "tiny"), ("llama", "Phi-3"), ("gemma4", "tiny"), ("t5", "tiny")])
def test_vocabularies_in_sentencepieces_spelling(tmp_path, kind, name):
    letters = [*"▁\nsStTlLaAé你'1."]
    pairs = random.Random(0).sample([(a, b) for a in letters for b in letters if (a == "\n") == (b == "\n")], 150)
    added = ["<unk>", "<s>", "</s>", "<|endoftext|>", "<|end|>", "<u>"]
    tokens = [*added, *(f"<0x{byte:02X}>" for byte in range(256)), *letters, *map("".join, pairs)]
    keys = {
        "model": kind,
        "general.name": name,
        "tokens": tokens,
        "token_type": [2, *[CONTROL] * 4, USER_DEFINED, *[6] * 256, *[NORMAL] * (len(letters) + len(pairs))],
        "scores": [-float(index) for index in range(len(tokens))],
        "merges": [" ".join(pair) for pair in pairs],
        "unknown_token_id": 0,
        "bos_token_id": 1,
        "eos_token_id": 2,
    }
    with both(tmp_path, keys) as (counter, client):
        check_texts(counter, client, ["<s>", "<|end|>", "<u>"], rounds=200)
        counter.load(chat=False)
        check_texts(counter, client, ["<s>", "<|end|>", "<u>"], rounds=200)


@pytest.mark.parametrize(
    ("shape", "is_merged"), [("words", True), ("phrases", True), ("equal scores", False), ("lost letter", False)]
)
def test_sentencepiece_as_merges(tmp_path, shape, is_merged):
    rng = random.Random(0)
    groups = ["aAé", "1.^]-\\\n"] if shape == "words" else ["aAé1^]-\\\n"]
    made = {lead + "".join(rng.choices(g, k=k)) for g in groups for lead in ("", "▁") for k in [1, 2, 3, 4] * 25}
    made |= {"▁▁a", *(["]▁", "]▁a", "^▁", "\\▁▁"] if shape == "phrases" else [])}
    plain = sorted({"▁", *"".join(groups), *made} - ({"é"} if shape == "lost letter" else set()))
    ranks = rng.sample(range(len(plain)), len(plain))
    scores = {
        text: -float(rank // 50 if shape == "equal scores" else rank) for text, rank in zip(plain, ranks, strict=True)
    }
    scores |= {"▁" * length: -20.5 for length in range(2, 6)}
    added = ["<unk>", "<s>", "</s>", *(f"<0x{byte:02X}>" for byte in range(256))]
    keys = {
        "model": "llama",
        "tokens": [*added, *scores],
        "token_type": [2, CONTROL, CONTROL, *[6] * 256, *[NORMAL] * len(scores)],
        "scores": [0.0] * len(added) + list(scores.values()),
    }
    with both(tmp_path, keys) as (counter, client):
        counter.load(chat=False)
        assert (counter.encoder._faster is not None) == is_merged
        check_texts(counter, client, [*"".join(groups) * 5, *"▁      "], rounds=300)


def chat_keys(template):
    return bytes_vocabulary([("Ġ", "a")], add_bos_token=True) | {"tokenizer.chat_template": template}


def engine_count(client, body, format):
    """None if it refuses."""
    if format == "messages":
        return client.post("/v1/messages/count_tokens", json=body).json().get("input_tokens")
    # The bias makes the reply a word, which llama-server can parse.
    path, limit = (
        ("/v1/responses", "max_output_tokens") if format == "responses" else ("/v1/chat/completions", "max_tokens")
    )
    usage = client.post(path, json=body | {limit: 1, "logit_bias": [[256, 100]]}).json().get("usage", {})
    return usage.get("input_tokens", usage.get("prompt_tokens"))


def check_prompts(counter, client, number):
    outcomes = Counter()
    for _, body in islice(cases(0, ["chat"]), number):
        if (expected := client.post("/apply-template", json=body).json().get("prompt")) is not None:
            try:
                assert counter.render(read_request(body)) == f"<s>{expected}", body
                outcomes["same"] += 1
            except zenbat.FormatRefused as error:
                assert "how llama-server continues it is unknown" in str(error), body
    assert outcomes["same"] > number / 4


@pytest.fixture(scope="module")
def own_template(tmp_path_factory):
    with both(tmp_path_factory.mktemp("gguf"), chat_keys(TEMPLATE)) as pair:
        yield pair


def test_generated_chats(own_template):
    check_prompts(*own_template, 200)


@pytest.mark.parametrize("name", ref.with_data(MAKERS.split()))
def test_generated_chats_on_makers_templates(tmp_path, name):
    template = (ref.MODEL_DIR / f"templates/{name}.jinja").read_text(encoding="utf-8")
    with both(tmp_path, chat_keys(template)) as pair:
        check_prompts(*pair, 20)


SCHEMA = {"type": "object", "properties": {"n": {"type": "number", "default": 1.0, "maximum": 0.123456789}}}
BILLING = "x-anthropic-billing-header: cc_version=2.1; cch=a1 a1;"
RESULT = {"type": "tool_result", "tool_use_id": "c1", "content": texts("one", "two")}
DOCUMENT = {"type": "document", "source": {"type": "text", "media_type": "text/plain", "data": "Dropped"}}
AGENT_REQUESTS = {
    "chat": {
        "messages": [user("Hi"), calling('{"n": 2.50}') | {"reasoning": "Dropped"}, user(texts("a", "b\u3000"))],
        "tools": [tool(parameters=SCHEMA, strict=True), tool("bare")],
        "reasoning_effort": "none",
        "documents": [{"title": "Dropped", "text": "Dropped"}],
        "truncate_prompt_tokens": 5,
    },
    "messages": {
        "system": texts(BILLING, "Rules", "More"),
        "messages": [
            user([*texts("Hi"), DOCUMENT]),
            {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "find", "input": {"n": 1e22}}]},
            user([RESULT, *texts("Go on")]),
            {"role": "system", "content": texts("Late", "rules")},
            {"role": "assistant", "content": "Well,"},
        ],
        "tools": [{"name": "find", "input_schema": SCHEMA}, {"name": "untyped", "input_schema": {"required": []}}],
        "thinking": {"type": "disabled"},
    },
    "responses": {
        "instructions": "Rules",
        "input": [
            {"role": "developer", "content": "More"},
            user("Hi"),
            {"type": "reasoning", "summary": [], "content": [{"type": "reasoning_text", "text": "Hm"}]},
            *[{"type": "message", "role": "assistant", "content": text} for text in ("One", "Two")],
            {"type": "function_call", "call_id": "c1", "name": "find", "arguments": "{}"},
            {"type": "function_call_output", "call_id": "c1", "output": "Found"},
        ],
        "tools": [
            {"type": "function", "name": "find", "parameters": SCHEMA},
            {"type": "custom", "name": "patch"},
            {
                "type": "namespace",
                "name": "files",
                "description": "Files",
                "tools": [{"type": "function", "name": "ls"}],
            },
        ],
    },
}


@pytest.mark.parametrize("format", AGENT_REQUESTS)
def test_an_agents_request_is_converted_as_llama_server_does(own_template, format):
    counter, client = own_template
    body = AGENT_REQUESTS[format]
    assert counter.count(body, format) == engine_count(client, body, format)
    assert explain(counter, body, format=format).tokens == counter.count(body, format)


@pytest.mark.parametrize(
    ("body", "format", "cause"),
    [
        ({"messages": [user("Hi"), calling("{not json"), user("Hi")]}, "chat", "not JSON"),
        ({"messages": [user("Hi"), *[{"role": "assistant", "content": "A"}] * 2]}, "chat", "at most one"),
        (
            {"input": [{"type": "custom_tool_call", "call_id": "c", "name": "n", "input": ""}]},
            "responses",
            r"input\[0\]",
        ),
    ],
)
def test_what_llama_server_refuses(own_template, body, format, cause):
    counter, client = own_template
    assert engine_count(client, body, format) is None
    with pytest.raises(zenbat.FormatRefused, match=cause):
        counter.count(body, format)


def test_an_empty_text_block_gets_no_count(own_template):
    with pytest.raises(zenbat.FormatRefused, match=r"messages\[0\].content\[1\]: an empty text block"):
        own_template[0].count([user(texts("a", "", "b"))], "messages")
