import itertools
import json

import pytest
from msgspec.structs import replace

from support.checkpoints import TURNS, checkpoint, plugin_source
from support.command import zenbat
from support.reference import COUNTING_MODELS, STARTER
from zenbat import Encoder, FormatRefused, JinjaTemplate, LocalFolder, Model, PythonTemplate, to_json
from zenbat.testing import assert_conforms, check, counter_for


class Bytes(Encoder):
    files = ()

    def __init__(self, change=list):
        self.change = change

    def load(self, paths):
        return self

    def encode(self, text, special=True):
        return self.change(list(text.encode()))

    def decode(self, ids):
        return bytes(ids).decode(errors="replace")


def write(conversation):
    turns = [(m.role, m.parts, [(call.name, call.arguments) for call in m.calls]) for m in conversation.messages]
    return to_json([conversation.tools, turns])


def report_on(render):
    return check(counter_for(Model("m", Bytes(), PythonTemplate(render))))


def editing(edit):
    """A template that writes what `edit(index, message)` leaves of each message."""
    return lambda c: write(replace(c, messages=list(filter(None, itertools.starmap(edit, enumerate(c.messages))))))


def without_descriptions(conversation):
    return write(replace(conversation, tools=[{**tool["function"], "description": ""} for tool in conversation.tools]))


@pytest.mark.parametrize("model_id", COUNTING_MODELS)
def test_built_in_models_conform(registry, model_id):
    report = check(registry.counter(model_id))
    assert (report.failures, report.unavailable) == ([], None)
    assert bool(report.notes) == (model_id == STARTER)


def test_a_whole_template_passes():
    report = report_on(write)
    assert (report.ok, report.notes) == (True, [])


@pytest.mark.parametrize(
    ("render", "scenario", "message"),
    [
        (editing(lambda i, m: m.role != "user" and m), "user", "user text"),
        (editing(lambda i, m: m.role != "system" and m), "system", "system text"),
        (editing(lambda i, m: m.role != "assistant" and m), "multi_turn", "assistant text"),
        (editing(lambda i, m: m.role != "tool" and m), "tool_call", "a tool result"),
        (editing(lambda i, m: replace(m, parts=m.parts[:1])), "user_parts", "user text"),
        (editing(lambda i, m: replace(m, parts=m.parts[:1]) if m.call_id else m), "result_parts", "a tool result"),
        (editing(lambda i, m: replace(m, parts=[p[:2000] for p in m.parts])), "long_text", "user text"),
        (editing(lambda i, m: i < 20 and m), "long_history", "user text"),
        (
            editing(lambda i, m: replace(m, calls=[replace(call, arguments={}) for call in m.calls])),
            "tool_call",
            "a call's arguments",
        ),
        (without_descriptions, "tool", "a tool's declaration"),
        (lambda c: write(replace(c, tools=c.tools[:1])), "tools_and_system", "a tool's declaration"),
        (lambda c, calls=itertools.count(): write(c) + str(next(calls)), "user", "not deterministic"),  # noqa: B008
        (lambda c: c.tools.clear() or write(c), "tool", "changes the conversation"),
        (lambda c: write(c) + c.messages[-1].parts[0], "null_result", "crashes with IndexError"),
        (lambda c: None, "user", "crashes with"),
    ],
)
def test_a_faulty_template_is_caught(render, scenario, message):
    failures = report_on(render).failures
    assert any(found.scenario == scenario and message in found.message for found in failures), failures


def test_a_later_system_message_that_counts_list_as_lost_is_a_note():
    report = report_on(editing(lambda i, m: (m.role != "system" or i == 0) and m))
    assert report.ok
    assert "system_late" in [note.scenario for note in report.notes]


def test_a_refusal_is_a_note_unless_nothing_is_taken():
    def refusing(condition):
        def render(conversation):
            if condition(conversation):
                raise FormatRefused("no")
            return write(conversation)

        return report_on(render)

    report = refusing(lambda conversation: conversation.tools)
    assert report.ok
    assert "tool: refused: no" in map(str, report.notes)
    assert not refusing(lambda conversation: True).ok


@pytest.mark.parametrize(("ending", "ok"), [("raise_exception('no tools')", True), ("'text' + tools", False)])
def test_an_error_in_a_jinja_template_is_no_refusal(tmp_path, ending, ok):
    checkpoint(tmp_path, {"chat_template.jinja": TURNS + "{% if tools %}{{ " + ending + " }}{% endif %}"})
    model = Model("m", Bytes(), JinjaTemplate(LocalFolder(tmp_path).file("chat_template.jinja")))
    assert check(counter_for(model)).ok == ok


@pytest.mark.parametrize(
    ("change", "message"), [(lambda ids: [1, *ids], "start"), (lambda ids: ids[:8192], "truncates")]
)
def test_a_faulty_tokenizer_is_caught(change, message):
    with pytest.raises(AssertionError, match=message):
        assert_conforms(Model("m", Bytes(change)))


def test_the_command_reports_each_model(tmp_path):
    lossy = "{% for m in messages if m.role != 'system' %}{{ m.content }}{% endfor %}"
    files = {
        "good.py": plugin_source("Good"),
        "lossy.py": plugin_source("Lossy").replace("chat_template", "lossy"),
        "lossy.jinja": lossy,
        "absent.py": plugin_source("Absent").replace("tokenizer.json", "none.json"),
    }
    options = ["--plugin-dir", checkpoint(tmp_path, files)]
    assert zenbat("check", "good", *options).returncode == 0

    result = zenbat("check", "absent", "good", *options)
    assert result.returncode == 1
    assert all(text in result.stdout for text in ("Absent: UNAVAILABLE", "none.json", "Good: ok"))

    (tmp_path / "zenbat.toml").write_text("disabled_plugins = ['zenbat_models']")
    result = zenbat("check", "--json", "--config", tmp_path / "zenbat.toml", *options)
    models = {model["model"]: model for model in json.loads(result.stdout)["models"]}
    assert result.returncode == 1
    assert {name: model["ok"] for name, model in models.items()} == {"Absent": False, "Good": True, "Lossy": False}
    assert models["Lossy"]["failures"][0]["message"] == "loses text: system text is missing from the prompt"
