"""Fit drops the fewest oldest turns, and leaves a history that can be sent."""

import copy
import json
import re
from copy import replace
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from support.reference import COUNTING_MODELS
from support.toy_models import Words, call, say, tagged, tool, toy
from zenbat import FormatRefused, InvalidField, InvalidRequest
from zenbat.insight import DoesNotFit, NotAllCounted, fit

TOY = toy(tagged, context_length=1000)


def use(call_id):
    return {"type": "tool_use", "id": call_id, "name": "run", "input": {}}


def result(call_id, text="done"):
    return {"type": "tool_result", "tool_use_id": call_id, "content": text}


def step(format, ids, text):
    """The assistant calls tools and gets their results, or with no ids just answers."""
    if format == "chat":
        results = [say("tool", text, tool_call_id=call_id) for call_id in reversed(ids)]
        return [say("assistant", text, tool_calls=list(map(call, ids))), *results]
    if format == "messages":
        results = [say("user", [result(call_id, text) for call_id in ids])] if ids else []
        return [say("assistant", [{"type": "text", "text": text}, *map(use, ids)]), *results]
    return [
        {"type": "reasoning", "summary": [{"type": "summary_text", "text": "hm"}]},
        say("assistant", text),
        *[{"type": "function_call", "call_id": call_id, "name": "run", "arguments": "{}"} for call_id in ids],
        *[{"type": "function_call_output", "call_id": call_id, "output": text} for call_id in ids],
    ]


texts = st.builds(str.__mul__, st.sampled_from(["a ", "你", "xyz"]), st.sampled_from([1, 2, 5, 40, 300]))
turns = st.tuples(texts, st.lists(st.tuples(st.integers(1, 2), texts), max_size=3), st.booleans())


@pytest.mark.parametrize("format", ["chat", "messages", "responses"])
@pytest.mark.parametrize("model", [None, *COUNTING_MODELS[:2]])
@given(st.lists(turns, min_size=1, max_size=6), st.data())
def test_the_result_is_the_longest_history_that_fits(registry, model, format, turns, data):
    counter = registry.counter(model) if model else TOY
    built = []
    for question, steps, answered in turns:
        # Ids repeat from step to step, as some clients' do.
        loop = [step(format, [f"id{n}" for n in range(calls)], text) for calls, text in steps]
        built.append([[say("user", question)], *loop, *([step(format, [], "Done")] if answered else [])])
    opener, *steps = built[-1]
    allowed = [[group for turn in built[start:] for group in turn] for start in range(len(built))]
    allowed += [[opener, *steps[start:]] for start in range(1, len(steps) + 1)]
    key = "input" if format == "responses" else "messages"
    bodies = [{key: [say("system", "Rules"), *[item for group in kept for item in group]]} for kept in allowed]
    counts = [counter.count(body, format) for body in bodies]

    budget = data.draw(st.sampled_from(counts)) - data.draw(st.integers(0, 1))
    if budget < min(counts):
        with pytest.raises(DoesNotFit, match=f"takes {counts[-1]} tokens, 1 over the budget of {budget}$"):
            fit(counter, bodies[0], budget, format)
    else:
        fitted = fit(counter, bodies[0], budget, format, allow_uncounted=True)
        assert (fitted.request, fitted.tokens) == next(
            pair for pair in zip(bodies, counts, strict=True) if pair[1] <= budget
        )


def shortenings(request, counter=TOY, **options):
    """Every history that fit gives as the budget falls, as the indexes that stay."""
    history = request if isinstance(request, list) else request.get("messages") or request["input"]
    found, budget = [], counter.count(request) - 1
    while True:
        try:
            fitted = fit(counter, request, budget, allow_uncounted=True, **options)
        except DoesNotFit:
            return found
        found.append(
            [index for index in range(len(history)) if not any(p.endswith(f"[{index}]") for p in fitted.dropped)]
        )
        budget = fitted.tokens - 1


def test_results_beside_the_latest_text_keep_their_call():
    messages = [say("user", "Old"), say("assistant", "Ok"), say("user", "Task")]
    messages += [*step("messages", ["a"], "one"), say("assistant", [use("b")])]
    messages += [say("user", [result("b"), {"type": "text", "text": "Also this"}]), *step("messages", ["c"], "three")]
    assert shortenings(messages) == [[2, 3, 4, 5, 6, 7, 8], [2, 5, 6, 7, 8], [2, 5, 6]]


def test_a_user_message_between_a_call_and_its_result_does_not_part_them():
    messages = [say("user", "Task"), say("assistant", None, tool_calls=[call("a")]), say("user", "Hurry")]
    messages += [say("tool", "done", tool_call_id="a"), say("assistant", "Done"), say("user", "Thanks")]
    assert shortenings(messages) == [[5]]


def test_system_messages_stay_wherever_they_are():
    roles = ["system", "assistant", "user", "developer", "assistant", "user", "system"]
    assert shortenings([say(role, "text") for role in roles]) == [[0, 2, 3, 4, 5, 6], [0, 3, 5, 6]]


def test_calls_of_kinds_that_are_not_counted_keep_their_results():
    items = [say("user", "Task"), say("assistant", "One"), {"type": "computer_call", "call_id": "a"}]
    items += [{"type": "computer_call_output", "call_id": "a"}, say("assistant", "Two")]
    assert shortenings({"input": items}) == [[0, 4], [0]]


def test_a_message_that_is_being_continued_stays():
    messages = [say("user", "Task"), *step("chat", ["a"], "one"), say("assistant", "So")]
    request = {"messages": messages, "continue_final_message": True, "add_generation_prompt": False}
    assert shortenings(request) == [[0, 3]]


def test_histories_that_the_format_refuses_are_passed_over():
    def picky(conversation):
        if conversation.messages[0].parts in (("2",), ("4",)):
            raise FormatRefused("no")
        return tagged(conversation)

    assert shortenings([say("user", str(n)) for n in range(5)], toy(picky)) == [[1, 2, 3, 4], [3, 4]]


IMAGE = say("user", [{"type": "image_url", "image_url": {"url": "https://example.com/a.png"}}])


def test_images_count_and_go_with_their_turn():
    counter = toy(tagged, rules=lambda read: replace(read, images=[replace(i, tokens=1024) for i in read.images]))
    fitted = fit(counter, [IMAGE, say("assistant", "A cat"), IMAGE], 2000)
    assert (fitted.request, fitted.tokens) == ([IMAGE], 1024 + len("<user>|<reply>"))


def test_a_request_with_uncounted_parts_is_not_said_to_fit():
    with pytest.raises(NotAllCounted, match=r"messages\[0\].content\[0\]: image.*allow_uncounted") as raised:
        fit(TOY, [IMAGE], 1000)
    assert fit(TOY, [IMAGE], 1000, allow_uncounted=True).uncounted == raised.value.uncounted
    assert fit(TOY, [IMAGE, say("assistant", "A cat"), say("user", "Hi")], 20).request == [say("user", "Hi")]


def test_items_that_change_the_tools_stay():
    added = {"type": "additional_tools", "tools": [{"type": "function", "name": "late"}]}
    assert shortenings({"input": [say("user", "Old"), added, say("user", "New")]}) == [[1, 2]]
    removal = say("system", [{"type": "tool_removal", "tool": {"type": "tool_reference", "name": "a"}}])
    messages = [say("user", "Old"), removal, say("user", "New")]
    assert shortenings({"messages": messages, "tools": [{"name": "a", "input_schema": {}}]}) == [[1, 2]]


def test_a_question_that_is_only_a_file_stays():
    pdf = {"type": "document", "source": {"type": "base64", "data": ""}}
    assert shortenings([say("user", "Old"), say("assistant", "Ok"), say("user", [pdf])]) == [[2]]


def test_keep_first_keeps_the_task_and_what_was_sent_before_it():
    messages = [say("user", "Machine"), say("user", "Task"), *step("chat", ["a"], "one"), say("assistant", "Done")]
    messages += [say("user", "More"), say("assistant", "Ok"), say("user", "Last")]
    assert shortenings(messages, keep_first=True) == [[0, 1, 4, 5, 6, 7], [0, 1, 5, 6, 7], [0, 1, 7]]
    assert shortenings([say("user", text) for text in "abc"], keep_first=True) == [[0, 2]]


def test_keep_first_keeps_an_answer_where_roles_must_alternate():
    def alternating(conversation):
        if any(one.role == other.role for one, other in pairwise(conversation.messages)):
            raise FormatRefused("roles must alternate")
        return tagged(conversation)

    messages = [say(role, "text") for role in ["user", "assistant"] * 2 + ["user"]]
    assert shortenings(messages, toy(alternating), keep_first=True) == [[0, 1, 4]]


@pytest.mark.parametrize("format", ["chat", "messages", "responses"])
def test_the_longest_results_lose_their_middles_before_a_step_goes(format):
    def body(*results):
        steps = [json.dumps(step(format, ["a"], "TEXT")).replace("TEXT", "Go", 1) for _ in results]
        items = [
            item for one, text in zip(steps, results, strict=True) for item in json.loads(one.replace("TEXT", text))
        ]
        return {"input" if format == "responses" else "messages": [say("user", "Task " * 200), *items]}

    request = body("a" * 500, "start" + "b" * 9000 + "end", "c" * 5000)
    before = copy.deepcopy(request)
    for budget, cut in [(14_000, 1), (8_000, 2), (2_300, 3)]:
        fitted = fit(TOY, request, budget, format, shorten_results=True)
        assert (fitted.dropped, len(fitted.shortened)) == ([], cut)
        assert budget - 200 <= fitted.tokens == TOY.count(fitted.request, format) <= budget
        start, lost, end = re.search(
            r'"(startb+)\\n\[... ([\d,]+) characters cut ...]\\n(b+end)"', json.dumps(fitted.request)
        ).groups()
        assert len(start) + int(lost.replace(",", "")) + len(end) == 9008
        assert "Task " * 200 in json.dumps(fitted.request)
    fitted = fit(TOY, request, 1_750, format, shorten_results=True)
    assert fitted.dropped and "aaa" not in json.dumps(fitted.request)
    assert 1_550 <= fitted.tokens <= 1_750
    assert request == before


@pytest.mark.parametrize("steps", [8, 60])
def test_the_results_that_the_model_has_not_read_keep_more_than_the_others(steps):
    messages = [say("user", "Task")]
    for _ in range(steps):
        messages += [say("assistant", None, tool_calls=[call("a")]), say("tool", "the fox " * 2000, tool_call_id="a")]
    fitted = fit(toy(tagged, Words), messages, 1500, shorten_results=True)
    *older, newest = [len(message["content"]) for message in fitted.request if message["role"] == "tool"]
    assert max(older) < 1000 < 1500 < newest
    assert (bool(fitted.dropped), 1300 <= fitted.tokens <= 1500) == (steps == 60, True)


def test_very_many_results_still_fill_the_budget():
    messages = [say("user", "Task"), *step("chat", [f"id{n}" for n in range(500)], "你" * 400)]
    assert 499_800 <= fit(TOY, messages, 500_000, shorten_results=True).tokens <= 500_000


def test_only_the_texts_of_results_are_shortened():
    text = {"type": "text", "text": "x" * 1000}
    messages = [say("user", "Task"), say("assistant", [use("a")]), say("user", [result("a", [text, "y" * 1000]), text])]
    fitted = fit(TOY, messages, 2000, shorten_results=True)
    assert fitted.shortened == [f"messages[2].content[0].content{end}" for end in ("[0].text", "[1]")]
    assert fitted.request[2]["content"][1] == text


def test_all_else_is_untouched():
    messages = [say("user", "x" * 900), {"z": 2**70, "content": "Hi", "role": "user", "name": None}]
    request = {
        "zeta": [1.0],
        "budget": 500,
        "messages": messages,
        "format": "chat",
        "tools": [tool("a")],
        "seed": 2**65,
    }
    before = copy.deepcopy(request)
    expected = {"zeta": [1.0], "messages": messages[1:], "tools": [tool("a")], "seed": 2**65}
    assert json.dumps(fit(TOY, request).request) == json.dumps(expected)
    assert request == before


@pytest.mark.parametrize("field", ["max_tokens", "max_completion_tokens", "max_output_tokens"])
def test_the_default_budget_leaves_room_for_the_reply(field):
    assert fit(TOY, {"messages": [say("user", "Hi")], field: 300}).budget == 700
    with pytest.raises(InvalidField, match=field):
        fit(TOY, {"messages": [], field: "300"})
    with pytest.raises(DoesNotFit, match="16 tokens, 116 over"):
        fit(TOY, {"messages": [say("user", "Hi")], field: 1100})


def test_a_budget_is_required_without_a_context_length():
    with pytest.raises(InvalidRequest, match="`budget` is required"):
        fit(toy(tagged), [say("user", "Hi")])


def test_a_long_history_takes_few_renders():
    rendered = []
    counter = toy(lambda conversation: rendered.append(len(conversation.messages)) or tagged(conversation))
    messages = [say("user", "word " * (1 + index % 17)) for index in range(20_000)]
    fit(counter, messages, 400_000)
    assert sum(rendered) < 5 * len(messages)


def test_an_item_of_the_empty_type_is_not_a_message():
    assert shortenings({"input": [say("user", "Old"), {"type": ""}, say("user", "New")]}) == [[2]]


@pytest.mark.parametrize("content", ["", None, [], [""], [{"type": "text", "text": ""}]])
def test_an_empty_user_message_does_not_displace_the_question(content):
    messages = [say("user", "Old"), say("user", "Question"), say("assistant", "Hm"), say("user", content)]
    assert shortenings(messages) == [[1, 2, 3], [1, 3]]


def test_a_stray_result_does_not_tie_up_the_turns_before_it():
    messages = [say("user", "One"), *step("chat", ["a"], "one"), say("user", "Two")]
    messages += [say("tool", "stray", tool_call_id="lost"), say("user", "Three")]
    assert shortenings(messages) == [[3, 4, 5], [5]]


def test_a_reply_longer_than_the_window_is_named_as_the_cause():
    with pytest.raises(DoesNotFit, match="the reply's 1100 tokens pass the context window of 1000"):
        fit(TOY, {"messages": [say("user", "Hi")], "max_tokens": 1100})


def test_a_list_sent_as_json_comes_back_as_a_list():
    assert fit(TOY, json.dumps([say("user", "Hi")]).encode()).request == [say("user", "Hi")]
