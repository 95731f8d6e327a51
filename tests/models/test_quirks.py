"""Behaviour that no vector covers. The expected texts are read off the upstream templates."""

import tracemalloc

import pytest
from hypothesis import given
from hypothesis import strategies as st

import zenbat
from support import reference as ref
from support.tiny import calling, prompt, texts, tool, user
from zenbat.requests import read_request

pytestmark = ref.needs_data

SCHEMA = {"type": "object"}


def searching(*result, references=1):
    tools = [
        {"name": "search", "input_schema": SCHEMA},
        {"name": "late", "description": "Hidden " * 1500, "input_schema": SCHEMA, "defer_loading": True},
    ]
    content = [*result, *[{"type": "tool_reference", "tool_name": "late"}] * references]
    call = {"role": "assistant", "content": [{"type": "tool_use", "id": "c1", "name": "search", "input": {}}]}
    answer = user([{"type": "tool_result", "tool_use_id": "c1", "content": content}])
    return {"tools": tools, "messages": [user("Go"), call, answer]}


def test_glm_hides_deferred_tools_and_expands_references(registry):
    head, result = prompt(registry.counter(ref.GLM), searching(*texts("left out"))).split("<|observation|>")
    assert "Hidden" not in head
    declared = '{"name": "late", "description": "' + "Hidden " * 1500 + '", "parameters": {"type": "object"}}'
    assert result == f"<tool_response><tools>\n{declared}\n</tools></tool_response><|assistant|><think>"


def test_repeated_references_are_refused_before_they_fill_memory(registry):
    with pytest.raises(zenbat.LimitExceeded, match="characters"):
        registry.counter(ref.GLM).count(searching(references=2000))


def test_a_long_name_in_many_results_is_refused_before_it_fills_memory(registry):
    messages = [calling("{}", name="&" * 50_000), *[{"role": "tool", "tool_call_id": "c1"}] * 2000]
    counter = registry.counter(ref.KIMI_K3)
    prompt(counter, [user("load")])
    tracemalloc.start()
    try:
        with pytest.raises(zenbat.LimitExceeded):
            prompt(counter, messages)
        assert tracemalloc.get_traced_memory()[1] < 20_000_000
    finally:
        tracemalloc.stop()


@given(st.text("aZ09_.-' \n=é<|>", min_size=1, max_size=5))
def test_a_kimi_k3_tag_has_the_ids_of_its_pieces(registry, name):
    counter = registry.counter(ref.KIMI_K3)
    encode = counter.encoder.encode
    pieces = ["message", " role", '="', "user", '"', " name", '="', name, '"']
    tag = [*encode("<|open|>"), *[id for piece in pieces for id in encode(piece, False)], *encode("<|sep|>")]
    body = {"messages": [user("Hi") | {"name": name}], "reasoning_effort": "none"}
    assert counter.encode_prompt(counter.render(read_request(body)))[: len(tag)] == tag


def test_inkling_continues_no_message(registry):
    body = {"messages": [user("Hi")], "continue_final_message": True, "add_generation_prompt": False}
    with pytest.raises(zenbat.FormatRefused, match="continue_final_message"):
        prompt(registry.counter(ref.INKLING), body)


def test_a_system_prompt_and_the_most_messages(registry):
    body = {"system": "S", "messages": [user("Hi")] * 100_000}
    assert prompt(registry.counter(ref.KIMI_K26), body).count("Hi") == 100_000


def test_deepseek_has_no_place_for_a_reference_and_writes_defer_loading_last(registry):
    rendered = prompt(registry.counter(ref.DEEPSEEK), searching(*texts("found")))
    assert "<tool_result>[Unsupported tool_reference]\n\nfound</tool_result>" in rendered
    assert '"parameters": {"type": "object"}, "defer_loading": true}' in rendered


@pytest.mark.parametrize(
    ("model_id", "fields", "levels"),
    [
        (ref.KIMI_K3, {"reasoning_effort": "medium"}, "low, high, max"),
        (ref.HY3, {"reasoning_effort": "none"}, "low or high, or no_think"),
        (ref.INKLING, {"chat_template_kwargs": {"reasoning_effort": 1.5}}, "0 to 0.99"),
        (ref.GLM, {"reasoning_effort": "extreme"}, "none, minimal, low"),
    ],
)
def test_a_refused_effort_names_the_levels(registry, model_id, fields, levels):
    with pytest.raises(zenbat.InvalidRequest, match=levels):
        prompt(registry.counter(model_id), {"messages": [user("Hi")], **fields})


@pytest.mark.parametrize(("model_id", "reason"), [(ref.MINIMAX, "no previous assistant"), (ref.KIMI_K3, "no call")])
def test_an_orphan_result_is_refused_with_the_formats_reason(registry, model_id, reason):
    with pytest.raises(zenbat.FormatRefused, match=reason):
        prompt(registry.counter(model_id), [user("Hi"), {"role": "tool", "tool_call_id": "c9", "content": "x"}])


def test_options_cannot_supply_kimis_tool_declarations(registry):
    body = {"messages": [user("Hi")], "tools": [tool(parameters={"properties": {"a": {"const": 1}}})]}
    counter = registry.counter(ref.KIMI_K26)
    assert prompt(counter, body | {"chat_template_kwargs": {"tools_ts_str": "mine"}}) == prompt(counter, body)


def test_kimi_does_not_follow_references_that_cycle_or_fan_out(registry):
    refs = [{"$ref": f"#/$defs/T{(n + 1) % 60}"} for n in range(60)]
    definitions = {f"T{n}": {"type": "object", "properties": {"a": to, "b": to}} for n, to in enumerate(refs)}
    body = {"messages": [user("Hi")], "tools": [tool(parameters={"$defs": definitions, "properties": {"x": refs[0]}})]}
    assert prompt(registry.counter(ref.KIMI_K26), body).count("interface T") == 60


@pytest.mark.parametrize("model_id", ref.COMPLETE)
def test_arguments_nested_to_the_limit_are_counted(registry, model_id):
    counter = registry.counter(model_id)
    deep, flat = ([user("Hi"), calling('{"a":' * depth + "1" + "}" * depth)] for depth in (190, 1))
    assert counter.count(deep) > counter.count(flat) + 190


def test_deepseek_drops_an_old_message_of_an_unknown_role(registry):
    result = {"role": "tool", "tool_call_id": "c1", "content": "a"}
    count = registry.counter("deepseek-ai/DeepSeek-V4-Flash-0731").count([{"role": "function", "content": "a"}, result])
    # vLLM's count.
    assert (count, [line.partition(":")[0] for line in count.uncounted]) == (92, ["messages[0]"])


def test_a_developer_messages_own_tools_pass_through_the_engines_schema(registry):
    def declaring(description):
        function = {"description": description, "name": "late"}
        return [{"role": "developer", "content": texts("a"), "tools": [{"type": "function", "function": function}]}]

    deepseek = registry.counter("deepseek-ai/DeepSeek-V4-Flash-0731")
    assert '{"name": "late", "description": "a"}' in prompt(deepseek, declaring("a"))
    count = registry.counter("openai/gpt-oss-20b").count(declaring(None))
    # vLLM's count.
    assert (count, count.uncounted[0].partition(":")[0]) == (63, "messages[0]")
