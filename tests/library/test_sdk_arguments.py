"""The arguments of `create()` count as the body that the SDK sends for them."""

import asyncio
import enum
import json
import subprocess
import sys
import threading
from collections import deque
from pathlib import Path
from types import MappingProxyType

import anthropic
import openai
import pydantic
import pytest

import zenbat
from support.toy_models import Bytes, InCode, say
from zenbat.requests.sdk import wire_body

TASK = say("user", "Explain classes.")
SCHEMA = {"type": "object", "properties": {"topic": {"enum": ["class", "with"]}}}


class Role(enum.StrEnum):
    USER = "user"


class Manual(pydantic.BaseModel):
    topic: str


def options(sdk):
    return {
        "model": "toy",
        "metadata": sdk.NOT_GIVEN,
        "tool_choice": sdk.omit,
        "service_tier": "auto",
        "timeout": sdk.Timeout(60),
        "extra_headers": {"x-note": "not prompt text"},
        "extra_query": {"note": "not prompt text"},
        "extra_body": {"chat_template_kwargs": {"enable_thinking": False}, "service_tier": sdk.omit},
    }


def chat(method):
    completions = openai.OpenAI().chat.completions
    tools = (openai.pydantic_function_tool(Manual, name="manual"),)
    reply = getattr(completions, method)(model="toy", messages=[TASK], tools=list(tools)).choices[0].message
    result = say("tool", "x" * 2000, tool_call_id=reply.tool_calls[0].id)
    again = say("assistant", None, tool_calls=reply.tool_calls, name=openai.omit)
    last = MappingProxyType(say(Role.USER, ({"type": "text", "text": "And?"},)))
    return completions.create, {"messages": deque([TASK, reply, result, again, result, last]), "tools": tools}


def responses(method):
    resource = openai.OpenAI().responses
    tools = [{"type": "function", "name": "manual", "parameters": SCHEMA, "strict": True, "description": openai.omit}]
    output = getattr(resource, method)(model="toy", input=[TASK], tools=tools).output
    result = {"type": "function_call_output", "call_id": output[-1].call_id, "output": "x" * 2000}
    return resource.create, {"input": [TASK, *output, result], "tools": tools, "instructions": openai.omit}


def messages(method):
    @anthropic.beta_tool
    def manual(topic: str) -> str:
        """Python's manual."""

    client = anthropic.Anthropic()
    resource = client.beta.messages if method == "parse" else client.messages
    tools = [manual] if method == "parse" else [{"name": "manual", "input_schema": SCHEMA, "strict": anthropic.omit}]
    content = getattr(resource, method)(model="toy", messages=[TASK], max_tokens=9).content
    result = {"type": "tool_result", "tool_use_id": content[-1].id, "content": "x" * 2000}
    history = [TASK, say("assistant", content), say("user", [result])]
    return resource.create, {"messages": history, "tools": tools, "system": anthropic.NOT_GIVEN, "max_tokens": 9}


@pytest.fixture(params=[(make, method) for make in (chat, responses, messages) for method in ("create", "parse")])
def call(request, bodies):
    """A `create`, and arguments that hold what the SDK's `create` or `parse` gave back."""
    make, method = request.param
    create, arguments = make(method)
    return create, arguments | options(anthropic if make is messages else openai)


def test_the_count_is_that_of_the_body_that_is_sent(call, bodies):
    create, arguments = call
    count, explanation = zenbat.count(**arguments), zenbat.explain(**arguments)
    create(**arguments)
    sent, ours = json.loads(bodies[-1]), wire_body(arguments)
    # A template writes keys in their order, which matters below the top.
    assert {key: json.dumps(value) for key, value in ours.items()} == {k: json.dumps(v) for k, v in sent.items()}
    assert explanation == zenbat.explain("toy", bodies[-1])
    assert (count, count.uncounted) == (explanation.tokens, [])
    assert zenbat.compare(arguments)[0].tokens == asyncio.run(zenbat.acount(**arguments)) == count


def test_what_fit_gives_goes_to_create(call, bodies):
    create, arguments = call
    fitted = zenbat.fit(**arguments, budget=zenbat.count(**arguments) - 1000, shorten_results=True)
    create(**fitted.request)
    assert fitted.shortened
    assert zenbat.count("toy", bodies[-1]) == fitted.tokens <= fitted.budget
    assert fitted.request["extra_headers"] is arguments["extra_headers"]


@pytest.mark.parametrize("sdk", [openai, anthropic])
def test_extra_body_wins(sdk, bodies):
    create = openai.OpenAI().chat.completions.create if sdk is openai else anthropic.Anthropic().messages.create
    extra = {"messages": [say("user", "x" * 500), say("user", "New")]}
    arguments = {"model": "toy", "messages": [TASK], "max_tokens": 9, "extra_body": extra}
    create(**arguments)
    assert zenbat.count(**arguments) == zenbat.count("toy", bodies[-1]) > 500
    create(**zenbat.fit(**arguments, budget=100).request)
    assert json.loads(bodies[-1])["messages"] == [say("user", "New")]


def image(data):
    return [say("user", [{"type": "image", "source": {"type": "base64", "data": data}}])]


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"messages": iter([TASK])}, "messages: a count would use this iterator up"),
        ({"messages": image(Path("cat.png"))}, r"messages\[0\].content\[0\].source.data: should be JSON .*Path"),
        ({"messages": [TASK], "response_format": Manual}, "response_format: should be JSON"),
        ({"messages": [TASK, openai.omit]}, r"messages\[1\]: should be JSON"),
        ({"messages": [TASK], "extra_body": "a"}, "extra_body: should be a mapping"),
        ({}, "messages: Field required"),
    ],
)
def test_what_has_no_body_is_refused_with_its_path(arguments, message):
    with pytest.raises(zenbat.InvalidField, match=message):
        zenbat.count("toy", **arguments)


def test_a_history_that_holds_itself_is_refused():
    history = [TASK]
    history.append(history)
    with pytest.raises(zenbat.LimitExceeded, match="nested"):
        zenbat.count("toy", history)


def test_a_misspelt_option_is_not_taken_for_a_field():
    with pytest.raises(TypeError, match="keepfirst"):
        zenbat.fit("toy", [TASK], 100, keepfirst=True)


def test_no_sdk_is_imported():
    script = "import sys; from zenbat.requests.sdk import wire_body; wire_body([{}]); print(*sys.modules)"
    modules = subprocess.check_output([sys.executable, "-c", script], text=True).split()
    assert {"openai", "anthropic", "pydantic"}.isdisjoint(modules)


def test_acount_leaves_the_loop_free_while_models_are_found_and_loaded(monkeypatch):
    async def count():
        loop = asyncio.get_running_loop()

        def wait_for_the_loop():
            loop.call_soon_threadsafe((ran := threading.Event()).set)
            assert ran.wait(30)

        class Waiting(Bytes):
            def __init__(self):
                wait_for_the_loop()

        registry = zenbat.Registry([zenbat.Model("toy", InCode(Waiting))])
        monkeypatch.setattr(zenbat.api, "installed", lambda: wait_for_the_loop() or registry)
        return await zenbat.acount("toy", "four")

    assert asyncio.run(count()) == 4
