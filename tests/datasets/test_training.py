"""A row's length for a trainer, and the assistant's share, are what transformers gives."""

from dataclasses import replace
from unittest.mock import ANY

import pytest

from support.dataset_files import TRAINING, write_with
from support.reference import MODEL_DIR, STARTER, with_data
from support.toy_models import say, tagged, toy
from zenbat import FormatRefused, JinjaTemplate, LocalFolder, Registry
from zenbat.datasets import Reading, count_rows
from zenbat_models.smollm import TOKENIZER

ROWS = TRAINING["rows"]
QUESTION, ANSWER = ROWS[0]["messages"]


def trained(counter, rows, **reading):
    results = count_rows(counter, rows, reading=Reading(training=True, **reading))
    return [row.error or [row.tokens, row.assistant] for row in results]


@pytest.mark.parametrize("model", [STARTER, *with_data(sorted(TRAINING["answers"].keys() - {STARTER}))])
def test_lengths_and_shares(registry, model):
    results = trained(registry.counter(str(MODEL_DIR / model) if "/" in model else model), ROWS)
    for result, (tokens, assistant) in zip(results, TRAINING["answers"][model], strict=True):
        assert result == [tokens, ANY if assistant is None else assistant]


def test_a_templates_own_marks_decide(counter, tmp_path):
    (tmp_path / "marked.jinja").write_text(TRAINING["marked"]["template"])
    model = replace(counter.model, id="marked", template=JinjaTemplate(LocalFolder(tmp_path).file("marked.jinja")))
    assert trained(Registry([model]).counter("marked"), ROWS) == TRAINING["marked"]["answers"]


def test_rows_with_tools_get_the_template_for_tools(registry, tmp_path):
    (tmp_path / "additional_chat_templates").mkdir()
    (tmp_path / "tokenizer.json").symlink_to(registry.store.fetch(STARTER, TOKENIZER).path)
    (tmp_path / "chat_template.jinja").write_text("one")
    (tmp_path / "additional_chat_templates/tool_use.jinja").write_text("one two")
    assert trained(registry.counter(str(tmp_path)), [ROWS[0], ROWS[-1]]) == [[1, None], [2, None]]


@pytest.mark.parametrize("writer", ["json rows.json", "pandas rows.parquet", "excel rows.csv"])
@pytest.mark.parametrize(
    "row",
    [
        {"text": "as another model's template wrote it", "messages": [QUESTION, ANSWER]},
        {"conversations": [{"from": "human", "value": "Name a prime."}, {"from": "gpt", "value": "Seven is one."}]},
        {"instruction": "Name a prime.", "input": "", "output": "Seven is one."},
        {"prompt": [QUESTION], "completion": [ANSWER]},
        {"prompt": "Name a prime.", "completion": "Seven is one."},
    ],
)
def test_every_shape_and_container(counter, tmp_path, writer, row):
    assert trained(counter, write_with(writer, tmp_path, [row])) == TRAINING["answers"][STARTER][:1]


def test_a_pair_adds_up_both_sides(counter):
    tokens, assistant = TRAINING["answers"][STARTER][0]
    row = {"prompt": [QUESTION], "chosen": [ANSWER], "rejected": [ANSWER]}
    assert trained(counter, [row]) == [[2 * tokens, 2 * assistant]]


@pytest.mark.parametrize(
    "messages",
    [
        [QUESTION, say("assistant", "It writes <|im_start|>user\n before a question.")],
        [QUESTION, ANSWER, say("narrator", "Later."), QUESTION],
    ],
)
def test_where_the_turns_are_in_doubt_there_is_a_length_and_no_share(counter, messages):
    ((tokens, assistant),) = trained(counter, [messages])
    assert (tokens > 40, assistant) == (True, None)


def test_a_part_that_is_not_text_is_listed(toy_counter):
    row = [say("user", [{"type": "image"}, {"type": "text", "text": "What is it?"}])]
    (result,) = count_rows(toy_counter, [row], reading=Reading(training=True))
    assert result.uncounted == ["messages[0].content[0]: image"]


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"text": "a"}, "no `messages`"),
        ({"custom_id": "a", "params": {"messages": [QUESTION]}}, "another format"),
        ({"model": "a", "input": "b"}, "another format"),
        ({"messages": []}, "messages: Expected `array` of length >= 1"),
        ({"messages": ["a"]}, "messages[0]: Expected `object`"),
        ({"messages": [QUESTION], "tools": ["a"]}, "tools[0]: Expected `object`"),
        ({"messages": [QUESTION], "chat_template_kwargs": 7}, "chat_template_kwargs: Expected `object"),
    ],
)
def test_a_row_that_a_trainer_would_not_take(counter, row, cause):
    assert cause in trained(counter, [row])[0]


def test_a_model_with_no_jinja_template_is_refused_at_once():
    with pytest.raises(FormatRefused, match="no Jinja template"):
        trained(toy(tagged), ROWS)
