import gc
import json
import sys
from itertools import product

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import zenbat
from support import reference as ref
from support.strategies import json_values, twins
from support.tiny import calling, jinja_counter, prompt, texts, tool, user
from zenbat.requests import read_request
from zenbat.templates.jinja import read_sources
from zenbat.templates.jinja.messages import template_messages
from zenbat.templates.jinja.sandbox import ChatEnvironment, QuickEnvironment

PLAIN = "{% for m in messages %}[{{ m.role }}:{{ m.content }}]{% endfor %}"
EXPRESSIONS = [
    "{{ x.type }}|{{ x['read'] }}|{{ x.read.write }}",
    "{{ x.items is defined }}|{{ x['items'] is string }}|{{ x.pop is defined }}|{{ x._a is defined }}",
    "{{ x is mapping }}{{ x is none }}{{ x is string }}{{ x.type is not defined }}{{ y is defined }}",
    "{{ 'a' ~ x ~ 1 ~ x.type ~ '$' }}{{ x['$'] }}",
    "{{ x.get('type', 1) }}{{ x.items() | list }}",
    "{{ x.strip().split('a')[-1].replace('b', x) }}",
    "{{ x.get() }}",
    "{% for i in x %}{{ loop.index }}{{ loop.previtem }}{{ loop.last }}{{ loop.cycle(1, 2) }}{% endfor %}",
    "{% macro m(a, b=2) %}<{{ a }}{{ b }}>{% endmacro %}{{ m(x) }}{{ m(x, x) }}{{ m(b=x) }}{{ m() }}",
    "{% macro m(a) %}{{ varargs }}{{ caller() }}{% endmacro %}{% call m(x, 1) %}in{% endcall %}{{ m(x) }}",
    "{% set ns = namespace(a=x, f='{0.type}'.format) %}{% set ns.b = x %}{{ ns.a }}{{ ns.b }}{{ ns.c }}{{ ns.f(x) }}",
    "{% autoescape true %}{% macro m(a) %}{{ a }}<{% endmacro %}{{ m(x) ~ '<' ~ x }}{% endautoescape %}",
    "{{ (x | safe).strip() + '<' }}",
    "{% for i in [1, 2] %}{{ y }}{% block b scoped %}{{ i }}{{ x }}{{ z }}{% endblock %}{% endfor %}{% set y = x %}",
    "{% macro m() %}{{ y }}{% endmacro %}{{ m() }}{% set y = x %}{{ m() }}{% block b %}{{ y }}{% endblock %}",
    "{{ '<' + x + '>' }}",
    "{{ x + x }}{{ x + (x + x) }}{{ 1 + x }}",
    "{{ '<' + (x | string | safe) + '<' }}{{ 'a' + 'b' }}{{ x ~ ('a' + x.type) }}",
    "{% filter upper %}{{ 'a' + x }}{% endfilter %}{% set y %}{{ x + 'b' }}{% endset %}{{ y }}",
    "{% for i in x %}{{ loop.index0 }}{{ loop.first }}{{ i }}{% else %}none{{ loop is defined }}{% endfor %}",
    "{% for a, b in x %}{{ loop.index0 + 1 }}{{ a }}{% if not loop.first %}{% break %}{% endif %}{% endfor %}",
    "{% for i in x %}{% for j in [loop.index0, 7] %}{{ loop.first }}{{ j }}{% endfor %}{{ loop.first }}{% endfor %}",
    "{% for i in x %}{% for j in 'a' if loop.first %}{{ loop }}{% else %}{{ loop.index0 }}{% endfor %}{% endfor %}",
    "{% for i in x if i %}{{ loop.index0 }}{% endfor %}{% for i in x %}{{ loop.first }}{{ loop['last'] }}{% endfor %}",
    "{% for i in x %}{% macro m() %}{{ loop.index0 }}{% endmacro %}{{ m() }}{% endfor %}",
    "{% for i in x %}{% if loop.first %}{% set y = i %}{% endif %}{{ y }}{{ y.a }}{% endfor %}",
    "{% set ns = namespace({'a': 1}, b=x, class=2) %}{{ ns.a }}{{ ns.b }}{{ ns.class }}{{ x.split(sep='a') }}",
    "{% macro m(a, b) %}{{ a }}{{ b }}{% endmacro %}{{ m(b=1, a=x) }}{{ m(x, b=2) }}{{ m(x, c=2) }}",
    "<{{ x }}{{ x ~ 1 }}{{ (x ~ 'b' * 2000) ~ '>' }}{{ '<' + x * 2000 + '>' if x is string }}{{ 'b' * 2000 + x }}",
    "{{ x is iterable }}{{ x is sequence }}{{ x.a is sequence }}{{ x | string }}{{ x | trim }}{{ x | trim('a') }}",
    "{% filter trim %} {{ x | string | safe | trim + '<' }} {% endfilter %}{{ () }}{{ -1 + 2 }}{{ [x] + [] }}",
    "{{ 1e999 }}{{ 'inf' | float }}{{ '<' | safe }}" + "{{ x }}" * 3500,
    "{{ x.update({}) }}",
    "{{ x.__class__.__name__ }}",
]


def both_ways(source):
    templates = [kind().from_string(source) for kind in (ChatEnvironment, QuickEnvironment)]

    def render(template, variables):
        try:
            return template.render(variables)
        except Exception as error:
            return type(error), str(error)

    return lambda variables: [render(template, variables) for template in templates]


@pytest.mark.parametrize("render", list(map(both_ways, EXPRESSIONS)), ids=range(len(EXPRESSIONS)))
@given(json_values)
def test_shortcuts_do_what_the_sandbox_does(render, value):
    sandboxed, quick = render({"x": value})
    assert quick == sandboxed


@pytest.mark.parametrize(
    "model_id",
    ref.with_data([ref.GLM, ref.HY3, ref.KIMI_K26, ref.LAGUNA, ref.MIMO, ref.MINIMAX, ref.NEMOTRON]),
)
def test_shortcuts_change_no_real_template(registry, model_id):
    file = registry.resolve(model_id).template.file
    path = registry.store.fetch(model_id, file).path
    render = both_ways(read_sources(path, is_json=path.suffix == ".json")["default"])

    @given(twins())
    @settings(max_examples=20)
    def check(bodies):
        conversation = read_request(bodies[0])
        messages = template_messages(conversation, as_lists=False, result_joiner="\n")
        sandboxed, quick = render({"messages": messages, "tools": conversation.tools, "add_generation_prompt": True})
        assert isinstance(sandboxed, str)
        assert quick == sandboxed

    check()


TOOL_LOOPS = [
    "{% for t in tools %}{{ t }}{{ loop.last }}{% endfor %}{% for t in tools %}{{ t | tojson }}{% endfor %}",
    "{% for t in tools if t != x %}{% if t %}{% set x = 1 %}{% endif %}{{ x }}{{ y is none }}{% endfor %}",
    "{% set ns = namespace(n=0) %}{% for t in tools %}{% set ns.n = ns.n + 1 %}{% endfor %}{{ ns.n }}",
    "{% macro m(a) %}{{ a }}{{ x }}{% endmacro %}{% for t in tools %}{{ m(t) }}{% endfor %}",
    "{% macro n() %}{{ x }}{% endmacro %}{% macro m() %}{{ n() }}{% endmacro %}"
    "{% for t in tools %}{{ m() }}{% endfor %}",
    "{% macro m(tool_list, y) %}{% for t in tool_list %}{{ t }}{{ y }}{% endfor %}{% endmacro %}{{ m(tools, x) }}",
    "{% macro m() %}{% for t in tools %}{{ varargs }}{% endfor %}{% endmacro %}{{ m(x) }}",
    "{% set range = x %}{% for t in tools %}{{ range }}{% break %}{% endfor %}",
    "{% for t in tools %}{{ x }}{% endfor %}{% set x = 2 %}{{ x }}",
    "{% set p = x %}{% for t in tools %}{% set p %}{{ p }}:{{ t }}{% endset %}{{ p }}{% endfor %}",
    "{{ x }}{% for t in tools %}{% for i in 'a' %}{{ x }}{% endfor %}{% set x = '' %}{% endfor %}",
    "{% set p = x %}{% macro m() %}{{ p }}{% endmacro %}{% with p = 0 %}{% for t in tools %}{{ m() }}{% endfor %}"
    "{% endwith %}",
    "{% for i in [x, 0] %}{% for t in tools if loop.first %}{{ t }}{% endfor %}{% endfor %}",
    "{% set p = x %}{% block b %}{% for t in tools %}{{ p }}{% endfor %}{% endblock %}",
]


@pytest.mark.parametrize("source", TOOL_LOOPS, ids=range(len(TOOL_LOOPS)))
def test_a_loop_over_tools_is_not_taken_for_another(source):
    render, alike = both_ways(source), [1, 1.0, True, "1", 2**70, None, {"a": 1, "b": 2}, {"b": 2, "a": 1}]
    for first, x, more in product(alike, alike, [{}, {"y": None}]):
        sandboxed, quick = render({"tools": [first, 0], "x": x, **more})
        assert isinstance(sandboxed, str)
        assert quick == sandboxed


def test_the_same_tools_are_written_once():
    environment, written = QuickEnvironment(), []
    environment.filters["noted"] = written.append
    template = environment.from_string(
        "{% macro m(a) %}{{ a | noted }}{% endmacro %}{% for t in tools %}{{ m(t) }}{% endfor %}{{ messages }}"
    )
    for messages, tools in enumerate([["a", "b"], ["a", "b"], ["c"], ["a", "b"]]):
        template.render(tools=tools, messages=messages)
    assert written == ["a", "b", "c"]


@given(json_values | st.text() | st.just("".join(map(chr, range(0x2100)))), st.booleans())
def test_tojson_is_pythons_json(value, ensure_ascii):
    for options in ({}, {"sort_keys": True, "separators": (",", ":")}, {"indent": 2}):
        assert zenbat.to_json(value, ensure_ascii, **options) == json.dumps(value, ensure_ascii=ensure_ascii, **options)


def test_the_environment_is_that_of_transformers(tmp_path):
    source = (
        "  {% for m in messages %}\n{% generation %}{{ m | tojson }}{% endgeneration %}\n{% break %}{% endfor %}\n"
        "{{ {'b': 1, 'a': 'é'} | tojson(ensure_ascii=true, sort_keys=true, separators=(',', ':')) }}"
    )
    rendered = prompt(jinja_counter(tmp_path, source, parts="joined"), [user("<é>"), user("second")])
    assert rendered == '{"role": "user", "content": "<é>"}{"a":"\\u00e9","b":1}'


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        ("{{ raise_exception('No users') }}", "No users"),
        ("{{ messages.append(1) }}", "unsafe"),
        ("{{ messages[0].content.__class__.__mro__ }}", "unsafe"),
    ],
)
def test_a_refusal_gives_the_templates_reason(tmp_path, source, reason):
    with pytest.raises(zenbat.FormatRefused, match=reason):
        jinja_counter(tmp_path, source).count([user("Hi")])


def test_a_requests_options_are_text_and_replace_no_messages_or_tools(tmp_path):
    source = PLAIN + "{{ bos }}{{ tools }}{{ add_generation_prompt }}{{ range(1) | list }}{{ mine }}"
    counter = jinja_counter(tmp_path, source, variables={"bos": "B"})
    options = dict.fromkeys(["messages", "tools", "add_generation_prompt", "range"], "x")
    body = {"messages": [user("{{ 1 }}")], "chat_template_kwargs": options | {"mine": "{{ 2 }}"}}
    assert prompt(counter, body) == "[user:{{ 1 }}]BNoneTrue[0]{{ 2 }}"
    assert [line.partition(":")[0] for line in counter.count(body).uncounted] == [
        "chat_template_kwargs.messages",
        "chat_template_kwargs.tools",
    ]


def test_a_patch_that_matches_nothing_is_an_error(tmp_path):
    assert prompt(jinja_counter(tmp_path, PLAIN, patches={"[": "("}), [user("Hi")]) == "(user:Hi]"
    with pytest.raises(zenbat.ModelUnavailable, match="matches nothing"):
        jinja_counter(tmp_path, PLAIN, patches={"absent": ""}).count([user("Hi")])


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        ("{{ m.content }}", "a\nb"),
        ("{{ '' + m.content }}", "a\nb"),
        ("{{ m.content if m.content is string }}", "a\nb"),
        ("{{ m.content if m.content is string else m.content[0].text }}", "a\nb"),
        ("{% for p in m.content %}({{ p.text }}){% endfor %}", "(a)(b)"),
        ("{{ m.content if m.content is string else m.content | map(attribute='text') | join }}", "a\nb"),
    ],
)
def test_only_a_template_that_loops_over_content_gets_lists(tmp_path, content, expected):
    counter = jinja_counter(tmp_path, f"{{% for m in messages %}}{content}{{% endfor %}}")
    assert prompt(counter, [user(texts("a", "b"))]) == expected
    assert "only" in prompt(counter, [user("only")])


def test_a_later_system_message_that_the_template_loses_is_listed(tmp_path):
    source = PLAIN.replace("in messages", "in messages if m == messages[0] or m.role != 'system'")
    counter, rules = jinja_counter(tmp_path, source), [{"role": "system", "content": "A"}, user("Hi")]
    later, developer = ([*rules, {"role": role, "content": "B"}] for role in ("system", "developer"))
    assert prompt(counter, later) == "[system:A][user:Hi]"
    assert counter.count(later).uncounted == ["messages[2]: some of its text is not in this model's format"]
    # The engine merges system messages only beside a developer message.
    assert (prompt(counter, developer), counter.count(developer).uncounted) == ("[system:A\n\nB][user:Hi]", [])


def test_tools_that_a_format_has_no_place_for_are_reported(registry):
    count = registry.counter(ref.STARTER).count({"messages": [user("Hi"), calling("{}")], "tools": [tool()]})
    assert [line.partition(":")[0] for line in count.uncounted] == ["tools[0]", "messages[1]"]


def test_a_render_leaves_no_cycle_that_holds_the_request(tmp_path):
    counter = jinja_counter(tmp_path, "{% macro m() %}{{ messages[0].content }}{% endmacro %}{{ m() }}!")
    text = "".join(["a long ", "prompt"])
    prompt(counter, [user("load")])
    gc.disable()
    try:
        holders = sys.getrefcount(text)
        assert prompt(counter, [user(text)]) == "a long prompt!"
        assert sys.getrefcount(text) == holders
    finally:
        gc.enable()


def test_a_template_saved_on_windows(tmp_path):
    source = "\ufeff{% for m in messages %}\r\n{{ m.content }}\r\n{% endfor %}\r\n"
    assert prompt(jinja_counter(tmp_path, source), [user("Hi")]) == "Hi\n"


def test_named_templates(tmp_path):
    named = [{"name": name, "template": name} for name in ("rag", "default", "tool_use")]
    (tmp_path / "config.json").write_text(json.dumps({"chat_template": named}))
    file = zenbat.LocalFolder(tmp_path).file("config.json")
    render = zenbat.JinjaTemplate(file).load({file: tmp_path / "config.json"})
    bodies = [{"messages": [user("Hi")], "tools": tools} for tools in ([], [tool()])]
    assert [zenbat.prompt_text(render(read_request(body))) for body in bodies] == ["default", "tool_use"]
