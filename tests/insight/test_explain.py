"""Parts add up, and land where they belong."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.reference import (
    COMPLETE,
    COUNTING_MODELS,
    DEEPSEEK,
    GLM,
    KIMI_K3,
    KIMI_K26,
    MINIMAX,
    STARTER,
    vectors,
    with_data,
)
from support.toy_models import Words, call, jinja_toy, say, tagged, tool, toy
from zenbat import FormatRefused, Segment
from zenbat.insight import explain

WORDS = "the quick brown fox jumps over the lazy dog".split() * 60  # noqa: SIM905
LONG = " ".join(WORDS)


def sizes(counter, request):
    explanation = explain(counter, request)
    assert sum(part.tokens for part in explanation.parts) == explanation.tokens == counter.count(request)
    assert min(part.tokens for part in explanation.parts) >= 0
    return {part.path: part.tokens for part in explanation.parts}


@pytest.mark.parametrize("model", with_data(COMPLETE))
def test_parts_and_pieces_agree_with_every_vector(registry, model):
    for case in vectors(model):
        if case.get("tokens") and "text" not in case["body"]:
            format = "messages" if "count_tokens" in case["endpoint"] else "chat"
            explanation = explain(registry.counter(model), case["body"], format, pieces=100_000)
            images = sum(part.tokens for part in explanation.parts if part.kind == "image")
            assert sum(part.tokens for part in explanation.parts) == case["tokens"], case["name"]
            assert sum(piece.tokens for piece in explanation.pieces) + images == case["tokens"], case["name"]
            assert "".join(piece.text for piece in explanation.pieces) == case["prompt"], case["name"]


@pytest.mark.parametrize("model", COUNTING_MODELS)
def test_repeated_and_late_texts_cost_what_they_do_alone(registry, model):
    counter = registry.counter(model)
    texts = [("system", "Be brief"), ("user", LONG), ("assistant", LONG), ("system", "user"), ("user", LONG)]
    found = sizes(counter, [say(*text) for text in texts])
    assert [found[f"messages[{index}]"] for index in range(5)] == [counter.count(text) for _, text in texts]


@pytest.mark.parametrize("model", with_data(COMPLETE))
@pytest.mark.parametrize("odd_schema", [{"type": "string"}, {"oneOf": [{"type": "string"}]}])
def test_a_large_schema_lands_on_its_tool(registry, model, odd_schema):
    counter = registry.counter(model)
    large = tool("large", **{f"f{i}": {"type": "integer", "enum": list(range(i, i + 20))} for i in range(30)})
    tools = [tool("first", a=odd_schema), large, tool("last")]
    found = sizes(counter, {"messages": [say("user", "Hi")], "tools": tools})
    without = counter.count({"messages": [say("user", "Hi")], "tools": tools[::2]})
    assert found["tools[1]"] == pytest.approx(sum(found.values()) - without, abs=2)
    assert 0 < found["tools[2]"] < found["tools[0]"] < 70


@pytest.mark.parametrize("model", with_data(COMPLETE))
@pytest.mark.parametrize("value", [list(range(500)), {"z": [{"a": 1.5, "b": None}] * 100}, f'"{LONG}"\n'])
def test_arguments_and_reordered_results_land_on_their_messages(registry, model, value):
    counter = registry.counter(model)

    def request(value):
        calls = [call("a", zeta=value, alpha=True), call("b", only=value)]
        results = [say("tool", LONG, tool_call_id="b"), say("tool", "ok", tool_call_id="a")]
        return [say("user", "Go"), say("assistant", None, tool_calls=calls), *results]

    found, small = sizes(counter, request(value)), sizes(counter, request("x"))
    assert found["template"] == pytest.approx(small["template"], abs=8)
    assert (found["messages[2]"], found["messages[3]"]) == (counter.count(LONG), 1)


@pytest.mark.parametrize("model", with_data([GLM, DEEPSEEK, KIMI_K26]))
def test_dropped_reasoning_costs_nothing(registry, model):
    counter = registry.counter(model)
    reply = say("assistant", "Yes", reasoning=LONG)
    found = sizes(counter, [say("user", "A"), reply, say("user", "B"), reply | {"tool_calls": [call("a")]}])
    assert found["messages[1]"] == 1
    assert found["messages[3]"] > counter.count(LONG)


@pytest.mark.parametrize("model", with_data([GLM]))
def test_inline_reasoning_and_blank_replies(registry, model):
    counter = registry.counter(model)
    replies = [f"<think>{LONG}</think>\n\nHello there", "\n\n"]
    found = sizes(counter, [say("user", "A"), *[say("assistant", reply) for reply in replies], say("user", LONG)])
    assert [found[f"messages[{index}]"] for index in (1, 2, 3)] == [2, 0, counter.count(LONG)]


@pytest.mark.parametrize("model", with_data([GLM]))
def test_a_hidden_tool_costs_only_where_a_result_refers_to_it(registry, model):
    counter = registry.counter(model)
    tools = [tool("search"), tool("hidden", LONG) | {"defer_loading": True}]
    result = say("tool", [{"type": "tool_reference", "name": "hidden"}], tool_call_id="a")
    messages = [say("user", "Go"), say("assistant", None, tool_calls=[call("a", "search")]), result]
    found = sizes(counter, {"messages": messages, "tools": tools})
    assert found["tools[1]"] == 0
    assert found["messages[2]"] > counter.count(LONG) > found["template"]


@pytest.mark.parametrize("model", with_data([KIMI_K3]))
def test_special_spellings_in_plain_segments(registry, model):
    counter, text = registry.counter(model), "<|open|>" * 20
    assert sizes(counter, [say("user", text)])["messages[0]"] == counter.encoder.count(text, special=False) > 20


@pytest.mark.parametrize("model", [STARTER, *with_data([MINIMAX])])
def test_paths_kinds_and_order(registry, model):
    image = {"type": "image", "source": {"type": "url", "url": "https://example.com/a.png"}}
    request = {
        "system": "Be brief",
        "tools": [{"name": "run", "input_schema": {}}, {"type": "web_search_20250305", "name": "web_search"}],
        "messages": [say("user", [image, {"type": "text", "text": "Look"}]), say("assistant", "")],
    }
    explanation = explain(registry.counter(model), request)
    assert [(part.kind, part.path, part.label) for part in explanation.parts] == [
        ("system", "system", "system"),
        ("tool", "tools[0]", "run"),
        ("message", "messages[0]", "user"),
        ("image", "messages[0].content[0]", "image"),
        ("message", "messages[1]", "assistant"),
        ("template", "template", "template"),
    ]
    assert explanation.parts[3].tokens == (1024 if model == MINIMAX else 0)
    assert "tools[1]: web_search_20250305" in explanation.uncounted


def described(request):
    return [(part.label, *part.holds, *part.tools) for part in explain(toy(tagged), request).parts[:-1]]


def test_parts_say_what_they_are_in_every_format():
    chat = [say("developer", "Rules"), say("assistant", "So", reasoning="Hm", tool_calls=[call("a", "ls"), call("b")])]
    chat += [say("tool", "ok", tool_call_id="b"), say("tool", "ok", tool_call_id="lost")]
    assert described(chat) == [
        ("developer", "text"),
        ("assistant", "reasoning", "text", "tool_call", "ls", "run"),
        ("tool", "tool_result", "run"),
        ("tool", "tool_result"),
    ]
    result = {"type": "tool_result", "tool_use_id": "a", "content": "ok"}
    uses = [say("assistant", [{"type": "tool_use", "id": "a", "name": name, "input": {}}]) for name in ("ls", "cat")]
    assert described([uses[0], say("user", [result]), uses[1], say("user", [result, "And?"]), say("user", [])]) == [
        ("assistant", "tool_call", "ls"),
        ("tool", "tool_result", "ls"),
        ("assistant", "tool_call", "cat"),
        ("user", "tool_result", "text", "cat"),
        ("user",),
    ]
    items = [{"type": "reasoning", "summary": []}, {"type": "custom_tool_call", "call_id": "a", "name": "patch"}]
    items += [{"type": "custom_tool_call_output", "call_id": "a", "output": "ok"}, {"type": "web_search_call"}]
    assert described({"input": items}) == [
        ("assistant", "reasoning"),
        ("assistant", "tool_call", "patch"),
        ("tool", "tool_result", "patch"),
        ("web_search_call",),
    ]


def test_parts_add_up_to_a_truncated_count():
    assert sum(sizes(toy(tagged), {"messages": [say("user", LONG)], "truncate_prompt_tokens": 50}).values()) == 50


def test_each_responses_item_has_its_own_tokens():
    items = [
        say("user", "one"),
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "think"}]},
        say("assistant", "four"),
        {"type": "function_call", "call_id": "a", "name": "ab", "arguments": "{}"},
        {"type": "function_call", "call_id": "b", "name": "abcdef", "arguments": "{}"},
        {"type": "function_call_output", "call_id": "a", "output": "result!"},
    ]
    assert list(sizes(toy(tagged), {"instructions": "x", "input": items}).values())[:-1] == [1, 3, 5, 4, 2, 6, 7]
    assert sizes(toy(tagged), {"input": "hello"})["input"] == 5


@pytest.mark.parametrize(
    ("expression", "written"),
    [
        ("m.content", lambda text: text),
        ("m.content | trim", str.strip),
        ("m.content | upper", str.upper),
        ("m.content | tojson(ensure_ascii=True)", lambda text: json.dumps(text)[1:-1]),
        ("m.content ~ '|' ~ m.content", lambda text: text * 2),
        ("('!' * 40 if m.content.startswith('/') else '') ~ m.content", lambda text: text),
        ("m.content if m.content[-1] not in '0123456789' else raise_exception('no digits')", lambda text: text),
    ],
)
def test_text_that_a_jinja_template_rewrites(tmp_path, expression, written):
    counter = jinja_toy(tmp_path, "{% for m in messages %}[{{ m.role }}]{{ " + expression + " }};{% endfor %}")
    texts = ['\n  say "é"\t\n', "/command", "user", "/command"]
    found = sizes(counter, [say("user", text) for text in texts])
    assert list(found.values())[:-1] == [len(written(text).encode()) for text in texts]


@pytest.mark.parametrize(
    ("expression", "size"),
    [
        ("m.content", 32),
        ("m.content.split('</think>')[-1].strip()", 5),
        ("m.content.split('</think>')[0].split('<think>')[-1].strip() ~ '|' ~ m.content.split('</think>')[-1][2:]", 13),
    ],
)
def test_inline_reasoning_that_is_kept_dropped_or_moved(tmp_path, expression, size):
    counter = jinja_toy(tmp_path, "{% for m in messages %}[{{ " + expression + " }}]{% endfor %}")
    assert sizes(counter, [say("assistant", "<think>\nI wonder\n</think>\n\nHello")])["messages[0]"] == size


def test_tools_that_a_template_sorts_or_repeats(tmp_path):
    source = "{% for t in (tools or []) | sort(attribute='function.name') %}{{ t.function.name }}="
    source += "{{ t.function.description }};{{ t.function.name }}{% endfor %}{{ messages[-1].content }}"
    counter = jinja_toy(tmp_path, source)
    found = sizes(counter, {"messages": [say("user", "Hi")], "tools": [tool("zz", "12345"), tool("a", "1")]})
    assert (found["tools[0]"], found["tools[1]"]) == (11, 5)


def bare(conversation):
    return "".join(part for message in conversation.messages for part in message.parts)


TEMPLATES = [
    tagged,
    bare,
    lambda conversation: bare(conversation)[::-1],
    lambda conversation: "|".join("".join(message.parts)[:20] for message in conversation.messages),
    lambda conversation: [Segment(line, len(line) % 2 == 0) for line in tagged(conversation).split("<")],
]
texts = st.text(' \n"<>ab9é🙂', max_size=12)


@given(
    st.sampled_from(TEMPLATES),
    st.lists(st.tuples(st.sampled_from(["system", "user", "assistant", "tool"]), texts, texts), max_size=8),
    st.lists(texts, max_size=3),
)
def test_parts_add_up_under_any_template(render, turns, tool_names):
    messages = [
        say(role, text, reasoning=other, tool_calls=[call("a", **{other: text})]) for role, text, other in turns
    ]
    found = sizes(toy(render, Words), {"messages": messages, "tools": list(map(tool, tool_names))})
    assert len(found) == len(messages) + len(tool_names) + 1


def test_a_model_without_a_template_explains_only_text():
    assert [(part.kind, part.tokens) for part in explain(toy(), "héllo").parts] == [("text", 6)]
    with pytest.raises(FormatRefused, match="no chat template"):
        explain(toy(), [say("user", "Hi")])


def test_a_long_option_is_not_rendered_again_for_each_tool():
    rendered = []

    def render(conversation):
        # Sorted tools are measured one by one.
        names = sorted(entry["function"]["name"] for entry in conversation.tools)
        rendered.append(f"{conversation.options}{conversation.tool_choice}{''.join(names)}")
        return rendered[-1]

    request = {
        "messages": [say("user", "Hi")],
        "tools": [tool(f"t{index:03}") for index in range(200)],
        "chat_template_kwargs": {"identity": "x" * 50_000},
        "tool_choice": {"type": "function", "function": {"name": "y" * 50_000}},
    }
    assert {part.tokens for part in explain(toy(render), request).parts if part.kind == "tool"} == {4}
    assert sum(map(len, rendered)) < 500_000
