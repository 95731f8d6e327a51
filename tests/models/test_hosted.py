"""The five rules of the hosted ids. Each says that two requests have one prompt, or how far their counts differ."""

import base64
import io

import pytest
from PIL import Image

from support import reference as ref
from support.tiny import calling, prompt, texts, tool, user

EVERY = [ref.DEEPSEEK, ref.KIMI_K3, *ref.with_data([ref.GLM, ref.INKLING, ref.KIMI_K26, ref.MINIMAX, ref.NEMOTRON])]
QUESTION, ANSWER = user("Hi"), {"role": "assistant", "content": "Hello"}


def system(text, role="system"):
    return {"role": role, "content": text}


@pytest.fixture(params=EVERY)
def counter(registry, request):
    return registry.counter(request.param)


def test_developer_is_system_where_it_stands(counter):
    developer, plain = ([system("A", role), QUESTION, system("B", role), QUESTION] for role in ("developer", "system"))
    assert prompt(counter, developer) == prompt(counter, plain)


@pytest.mark.parametrize("format", ["chat", "messages"])
def test_an_empty_message_adds_nothing(counter, format):
    padded = [user(""), QUESTION, {"role": "assistant", "content": []}, user(texts(""))]
    assert prompt(counter, padded, format) == prompt(counter, [QUESTION], format)
    assert prompt(counter, [user("")], format) == ""


def test_an_empty_result_stays_and_tools_alone_are_counted(counter):
    asked = [QUESTION, calling("{}")]
    assert len(prompt(counter, [*asked, {"role": "tool", "tool_call_id": "c1"}])) > len(prompt(counter, asked))
    assert "lone_tool" in prompt(counter, {"messages": [], "tools": [tool("lone_tool", parameters={})]})


@pytest.mark.parametrize("format", ["chat", "messages"])
def test_every_system_message_is_counted(counter, format):
    shown = prompt(counter, [system("FIRST"), QUESTION, ANSWER, system("LATER"), QUESTION], format)
    assert (shown.count("FIRST"), shown.count("LATER")) == (1, 1)


def test_settings_change_nothing_on_count_tokens(counter):
    body = {"messages": [QUESTION], "tools": [{"name": "find", "input_schema": {}}]}
    settings = {"tool_choice": {"type": "none"}, "thinking": {"type": "disabled"}, "max_tokens": 5, "stream": True}
    assert prompt(counter, body | settings, "messages") == prompt(counter, body, "messages")


@ref.needs_data
def test_an_image_adds_its_patches_and_a_url_adds_1024(counter):
    Image.new("1", (1024, 768)).save(file := io.BytesIO(), "PNG")
    inline = f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
    for url, tokens in ((inline, 1036), ("https://example.com/a.png", 1024)):
        chat = [user([*texts("Hi"), {"type": "image_url", "image_url": {"url": url}}])]
        responses = {"input": [user([*texts("Hi"), {"type": "input_image", "image_url": url}])]}
        assert counter.count(chat) == counter.count([QUESTION]) + tokens
        assert counter.count(responses) == counter.count({"input": "Hi"}) + tokens


@ref.needs_data
def test_the_upstream_name_has_the_engines_rules(registry):
    hosted, upstream = registry.counter(ref.GLM), registry.counter("zai-org/GLM-5.2")
    assert prompt(hosted, [user(""), QUESTION]).count("<|user|>") == 1
    assert prompt(upstream, [user(""), QUESTION]).count("<|user|>") == 2
