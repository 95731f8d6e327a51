"""A session's memo never changes a prompt or a count."""

import json
import random
from contextlib import suppress
from itertools import islice

import pytest
from msgspec.structs import replace

import zenbat
from support import reference as ref
from support.tiny import AWKWARD_SECTIONS, AWKWARD_TOKENS, jinja_counter, tokenizer_json, tool, user
from zenbat.memo import Memo
from zenbat.requests import FORMATS, read_request
from zenbat.requests.sessions import Sessions
from zenbat.templates.jinja.history_loops import MEMO
from zenbat.templates.jinja.renderer import run_template
from zenbat.templates.jinja.sandbox import ChatEnvironment, QuickEnvironment
from zenbat.templates.llama_cpp.dialect import compile_template
from zenbat.testing.generator import cases
from zenbat.tokenizers.count_cache import CountCache, PromptCounter
from zenbat.tokenizers.stretches import separators
from zenbat.tokenizers.tokenizer_json import JsonEncoder

NS = "{% set ns = namespace(n=0) %}"
READ_BEFORE_SET = [
    "{% for m in items %}{% set x %}{{ x }}:{{ m }}{% endset %}{{ x }}{% endfor %}",
    "{% for m in items %}{% for i in 'a' %}{{ x }}{% endfor %}{% set x = '' %}{% endfor %}",
    "{% macro f() %}{% for i in 'a' %}{{ x }}{% endfor %}{% set x = 1 %}{% endmacro %}"
    "{% for m in items %}{{ f() }}{% endfor %}",
]
RESUMED = [
    "{% for m in items %}{{ loop.index0 }}{{ loop.index }}{{ loop.first }}{{ loop.last }}{{ m }}{{ x }}{% endfor %}",
    "{% for m in items %}{{ loop.previtem }}<{{ loop.nextitem }}{{ loop.previtem is defined }}{% endfor %}",
    "{% for m in items %}{{ items[loop.index0 - 1] }}{{ items[loop.index0 + 1] }}{{ items[0] }}{% endfor %}",
    NS + "{% for m in items %}{% set ns.n = ns.n + 1 %}{% set ns.last = m %}{{ ns.n }}{% endfor %}{{ ns }}",
    NS + "{% set ns.n = x %}{% for m in items %}{{ ns.n }}{% endfor %}{% set ns.n = 9 %}",
    NS + "{% macro m(a) %}{% set ns.n = a %}{{ x }}{% endmacro %}{% for i in items %}{{ m(i) }}{% endfor %}{{ ns.n }}",
    "{% if x %}{% macro m() %}a{% endmacro %}{% endif %}{% for i in items %}{{ m is defined }}{% endfor %}",
    "{% if x %}{% elif 1 %}{% for m in items %}{% if m %}{% continue %}{% endif %}{{ m }}{% endfor %}{% endif %}",
    "{% set r = items[1:] %}{% for m in r %}{% for i in [loop.last] %}{{ i }}{{ loop.last }}{% endfor %}{% endfor %}",
    "{% for m in items %}{{ x }}{% set x = m %}{{ x }}{% endfor %}{% set x = 2 %}{{ x }}",
    *[start + loop for start in ("", "{{ x }}", "{% set x = x %}") for loop in READ_BEFORE_SET],
    NS + "{% set o = ns if x else namespace(n=0) %}{% for m in items %}{% set o.n = m %}{{ ns.n }}{% endfor %}",
]
NOT_RESUMED = [
    "{% for m in items %}{{ loop.length }}{% endfor %}{% for m in items %}{{ loop.revindex }}{% endfor %}",
    "{% for m in items %}{{ items[-1] }}{% endfor %}{% for m in items %}{{ items[loop.index0 + 2] }}{% endfor %}",
    "{% for m in items %}{% for i in 'abcd' %}{{ items[loop.index0 + 1] }}{% endfor %}{% endfor %}",
    "{% macro n() %}{{ items | length }}{% endmacro %}{% for m in items %}{{ n() }}{% endfor %}",
    "{% set all = items %}{% for m in items %}{{ all | length }}{% endfor %}",
    "{% for m in items %}{{ m }}{% if m == x %}{% break %}{% endif %}{% endfor %}",
    "{% for m in items if m != x %}{{ loop.index }}{% endfor %}{% for m in items %}{{ loop.changed(m) }}{% endfor %}",
    "{% set c = cycler(1, 2) %}{% for m in items %}{{ c.next() }}{% endfor %}{{ c.next() }}",
    "{% set rest = items | select %}{% for m in rest %}{{ m }}{{ loop.last }}{% endfor %}",
    NS + "{% for m in items %}{% set ns.n = [m] | select %}a{% endfor %}{{ (ns.n or []) | list }}",
    NS + "{% set o = namespace(ns=ns) %}{% for m in items %}{% set i = o.ns %}{% set i.n = m %}a{% endfor %}{{ ns.n }}",
]
ALIKE = [1, 1.0, True, "1", 2**70, None, {"a": 1, "b": 2}, {"b": 2, "a": 1}]


def render(template, memo, **variables):
    return "".join(run_template(template, variables | {MEMO: memo}, zenbat.PromptBudget(zenbat.Conversation())))


def changed(rng, items, new):
    """As a history changes: it mostly grows."""
    place = rng.randrange(len(items) + 1)
    edits = [items[:place], [*items[:place], new(), *items[place + 1 :]], items]
    return rng.choice(edits) if rng.random() < 0.3 else items + [new() for _ in range(rng.randint(1, 3))]


@pytest.mark.parametrize("source", RESUMED + NOT_RESUMED, ids=range(len(RESUMED + NOT_RESUMED)))
def test_a_loop_writes_what_jinja2_does(source):
    plain, quick = ChatEnvironment().from_string(source), QuickEnvironment().from_string(source)
    rng, memo, items, x = random.Random(0), Memo(), [], 0
    for _ in range(600):
        items = changed(rng, items[:12] if len(items) > 20 else items, lambda: rng.choice(ALIKE[:4] * 5 + ALIKE))
        x = rng.choice([0, *ALIKE]) if rng.random() < 0.2 else x
        assert render(quick, memo, items=items, x=x) == plain.render(items=items, x=x)
    assert memo.kept or source in NOT_RESUMED


def test_only_the_first_and_the_last_messages_are_written_again():
    environment, written, memo = QuickEnvironment(), [], Memo()
    environment.filters["noted"] = written.append
    template = environment.from_string("{% for m in messages %}{{ m | noted }}{% endfor %}")
    render(template, memo, messages=list(range(50)))
    written.clear()
    render(template, memo, messages=list(range(52)))
    assert written == [0, 48, 49, 50, 51]


@pytest.mark.parametrize("name", ["tools", "messages"])
def test_a_list_that_a_llama_cpp_template_fills_is_filled_each_time(name):
    template = compile_template(
        f"{{% set all = [] %}}{{% for m in {name} %}}{{{{ all.append(m) }}}}{{% endfor %}}{{{{ all | length }}}}"
    )
    memo = Memo()
    assert [render(template, memo, **{name: list("abcdef")})[-1] for _ in range(3)] == ["6"] * 3


@pytest.mark.parametrize("sections", AWKWARD_SECTIONS.values(), ids=AWKWARD_SECTIONS)
@pytest.mark.parametrize("kind", [tuple, list])
def test_a_count_goes_on_from_the_last(sections, kind):
    encoder, rng = JsonEncoder(tokenizer_json(AWKWARD_TOKENS, **sections)), random.Random(0)
    tokens = [token.text for token in encoder.added_tokens]
    atoms = [*tokens * 3, *[cut for token in tokens for cut in (token[:-1], token[1:])], *" \nab>"]

    def new():
        text = "".join(rng.choices(atoms, k=rng.randrange(4)))
        return text if kind is tuple else rng.choice([7, zenbat.Segment(text), zenbat.Segment(text, False)])

    counter = PromptCounter(encoder, CountCache(), separators(encoder, tokens), stretch_chars=1)
    memo, parts = Memo(), []
    for _ in range(600):
        parts = changed(rng, parts, new) or [new()]
        alone = [("".join(parts),)] if kind is tuple else parts
        expected = sum(1 if part == 7 else len(encoder.encode(*part)) for part in alone)
        assert counter.count(kind(parts), memo) == expected, parts


def outcome(counter, conversation):
    try:
        count = counter.count_conversation(conversation)
        return count, count.uncounted, zenbat.prompt_text(counter.render(conversation))
    except zenbat.InvalidRequest as error:
        return str(error)


def check_sessions(counter, format, seed, rounds):
    """Generated histories, sent as they grow. Gives how many were counted with a memo."""
    key, sessions, counted = "input" if format == "responses" else "messages", Sessions(block_bytes=1), 0
    bodies = (case.body for case in cases(seed, [format]) if isinstance(case.body.get(key), list))
    for _ in range(rounds):
        first, *others = islice(bodies, 3)
        history = first[key] + [item for body in others for item in body[key]]
        for length in range(1, len(history) + 1):
            raw = json.dumps(first | {key: history[:length]}).encode()
            with suppress(zenbat.InvalidRequest):
                parsed = sessions.parse(raw, format)
                resumed = outcome(counter, replace(parsed.read(), memo=parsed.memo))
                assert resumed == outcome(counter, read_request(raw, format))
                counted += parsed.memo is not None and not isinstance(resumed, str)
    return counted


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("model_id", ref.COUNTING_MODELS)
def test_a_session_counts_as_single_requests_do(registry, model_id, format):
    assert check_sessions(registry.counter(model_id), format, seed=0, rounds=6) > 10


def test_what_a_plugin_edits_is_not_shared(tmp_path):
    def prepare(variables, conversation):
        for message in variables["messages"]:
            message["content"] += "!"
        variables["tools"][0]["function"]["parameters"]["title"] += "?"

    source = "{{ tools[0].function.parameters.title }}{% for m in messages %}{{ m.content }}{% endfor %}"
    body = {"messages": [user(letter) for letter in "abcd"], "tools": [tool(parameters={"title": ""})]}
    conversation = replace(read_request(body), memo=Memo())
    edited, plain = jinja_counter(tmp_path, source, prepare=prepare), jinja_counter(tmp_path, source)
    assert [edited.render(conversation) for _ in range(2)] == ["?a!b!c!d!"] * 2
    continued = replace(conversation, continue_final_message=True, add_generation_prompt=False)
    assert [plain.render(each) for each in (conversation, continued, conversation)] == ["abcd"] * 3
