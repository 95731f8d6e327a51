import pytest

import zenbat
from support.recipes import recipe
from support.reference import COUNTING_MODELS
from support.toy_models import call, say

langchain = pytest.importorskip("langchain_core.messages", reason="langchain-core is not installed")


@pytest.fixture(params=COUNTING_MODELS[:3])
def code(request, registry, monkeypatch):
    """The recipe's names, with another model in place of its own."""
    monkeypatch.setattr("zenbat.api.installed", lambda: registry)
    names = {}
    exec(recipe("LangChain", "python"), names)
    names["MODEL"] = request.param
    return names


def histories():
    """One chat as LangChain holds it, and as it is sent."""
    held, sent = [langchain.SystemMessage("Be brief.")], [say("system", "Be brief.")]
    for turn in range(4):
        question, call_id, arguments = f"What is the weather in town {turn}?", f"call_{turn}", {"town": turn}
        held += [
            langchain.HumanMessage(question),
            langchain.AIMessage("", tool_calls=[{"id": call_id, "name": "weather", "args": arguments}]),
            langchain.ToolMessage("Light rain", tool_call_id=call_id),
            langchain.AIMessage("It rains."),
        ]
        sent += [
            say("user", question),
            say("assistant", None, tool_calls=[call(call_id, "weather", **arguments)]),
            say("tool", "Light rain", tool_call_id=call_id),
            say("assistant", "It rains."),
        ]
    return [*held, langchain.HumanMessage("Thanks")], [*sent, say("user", "Thanks")]


def test_counts_the_request_that_would_be_sent(code):
    held, sent = histories()
    assert code["count_tokens"](held) == zenbat.count(code["MODEL"], sent)


def test_keeps_the_system_message_and_the_latest_whole_turns_within_the_budget(code):
    held, _ = histories()
    count, lengths = code["count_tokens"], set()
    least = count(held[:1]) + count(held[-1:])
    for budget in range(least, count(held) + least, 3):
        kept = code["trim"](held, budget)
        assert count(kept) <= budget
        assert kept == [held[0], *held[1 - len(kept) :]]
        lengths.add(len(kept))
    assert lengths == {2, 6, 10, 14, 18}
