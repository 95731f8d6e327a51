"""The same conversation gives the same count in each shape."""

import json

import pytest

from support.dataset_files import bare_count, write_with
from support.toy_models import call, say, tool
from zenbat.datasets import Reading, count_dataset, count_rows

SYSTEM, QUESTION, ANSWER = say("system", "Be brief."), say("user", "Add.\n1 2"), say("assistant", "3")
TURNS = [SYSTEM, QUESTION, ANSWER]
SHAREGPT = [{"from": "human", "value": "Add.\n1 2"}, {"from": "gpt", "value": "3"}]
PROMPT = "<system>Be brief.</><user>Add.\n1 2</><assistant>3</><assistant>"
SHAPES = [
    {"messages": TURNS, "source": "a column of the dataset's own", "format": "markdown"},
    {"messages": json.dumps(TURNS), "tools": "", "system": ""},
    {"conversations": [{"from": "system", "value": "Be brief."}, *SHAREGPT]},
    {"conversations": SHAREGPT, "system": "Be brief."},
    {"conversations": TURNS},
    {"instruction": "Add.", "input": "1 2", "output": "3", "system": "Be brief."},
    {"instruction": "Add.\n1 2", "input": "", "output": "3", "system": "Be brief."},
    {"prompt": [SYSTEM, QUESTION], "completion": [ANSWER]},
]
WRONG = say("assistant", "Twelve")
PAIRS = [
    {"prompt": [SYSTEM, QUESTION], "chosen": [ANSWER], "rejected": [WRONG]},
    {"chosen": TURNS, "rejected": [SYSTEM, QUESTION, WRONG]},
    {"prompt": "Add.\n1 2", "chosen": TURNS, "rejected": [SYSTEM, QUESTION, WRONG]},
    {"system": "Be brief.", "question": "Add.\n1 2", "chosen": "3", "rejected": "Twelve"},
    {"system": "Be brief.", "conversations": SHAREGPT[:1], "chosen": SHAREGPT[1], "rejected": WRONG},
]


def count_one(counter, row, **reading):
    (result,) = count_rows(counter, [row], reading=Reading(**reading))
    return result


@pytest.mark.parametrize("writer", ["json rows.json", "pandas rows.parquet", "pandas rows.csv", "pandas rows.jsonl"])
@pytest.mark.parametrize("row", SHAPES)
def test_a_conversation(toy_counter, tmp_path, row, writer):
    (result,) = count_rows(toy_counter, write_with(writer, tmp_path, [row]))
    assert (result.tokens, result.uncounted, result.error) == (len(PROMPT), (), None)


@pytest.mark.parametrize("writer", ["json rows.json", "pandas rows.parquet", "excel rows.csv"])
@pytest.mark.parametrize("row", PAIRS)
def test_a_pair_has_both_sides(toy_counter, tmp_path, row, writer):
    (result,) = count_rows(toy_counter, write_with(writer, tmp_path, [row]))
    assert (result.pair, result.tokens) == ((len(PROMPT), len(PROMPT) + 5), 2 * len(PROMPT) + 5)


@pytest.mark.parametrize(("slack", "over", "lost"), [(5, 0, 0), (3, 1, 2), (-1, 1, 7)])
def test_each_side_of_a_pair_must_fit_alone(toy_counter, slack, over, lost):
    summary = count_dataset(toy_counter, PAIRS[:1], limit=len(PROMPT) + slack)
    assert (summary.rows_over_limit, summary.tokens_over_limit, summary.mean) == (over, lost, len(PROMPT) + 5)


def test_trls_strings_are_plain_text_unless_chat_is_asked_for(toy_counter):
    row = {"prompt": "The sky is", "completion": " blue"}
    assert count_one(toy_counter, row).tokens == len("The sky is blue")
    assert count_one(toy_counter, row, chat=True).tokens == len("<user>The sky is</><assistant> blue</><assistant>")
    assert count_one(toy_counter, {"prompt": "a", "chosen": "bc", "rejected": "d"}).pair == (3, 2)


def test_alpacas_history_comes_first(toy_counter):
    row = {"instruction": "c", "output": "d", "history": [["a", "b"]]}
    assert count_one(toy_counter, row).tokens == len("<user>a</><assistant>b</><user>c</><assistant>d</><assistant>")


ADD = tool("add", a={"type": "integer"})
CALLING = [QUESTION, say("assistant", "", tool_calls=[call("c", "add", a=1)]), say("tool", "3", tool_call_id="c")]
CALL = {"from": "function_call", "value": '{"name": "add", "arguments": {"a": 1}}'}


@pytest.mark.parametrize(
    ("row", "field"),
    [
        ({"messages": CALLING, "tools": [ADD]}, None),
        ({"messages": CALLING, "tools": json.dumps([ADD])}, None),
        ({"dialogue": CALLING, "tools": [ADD], "messages": [ANSWER]}, "dialogue"),
        ({"data": {"dialogue": CALLING}, "tools": json.dumps([ADD])}, "data.dialogue"),
        (
            {
                "conversations": [SHAREGPT[0], CALL, {"from": "observation", "value": "3"}],
                "tools": json.dumps([ADD["function"]]),
            },
            None,
        ),
    ],
)
def test_tools_are_counted_with_the_conversation_beside_them(toy_counter, row, field):
    prompt = '<user>Add.\n1 2</><assistant>add{"a": 1}</><tool>3</><assistant>'
    assert count_one(toy_counter, row, field=field).tokens == len(json.dumps([ADD["function"]["parameters"]]) + prompt)


def test_several_fields_add_up(counter):
    row = {"title": "one two", "body": "three four five"}
    assert count_one(counter, row, field=["title", "body"]).tokens == sum(map(bare_count, row.values()))


@pytest.mark.parametrize(
    ("row", "cause"),
    [
        ({"prompt": "a", "response": "b"}, "found prompt, response"),
        ({"conversations": [{"from": "narrator", "value": "a"}]}, "conversations[0]: needs"),
        ({"conversations": 7}, "conversations: should be"),
        ({"messages": [ANSWER], "tools": "[{"}, "tools: the string is not valid JSON"),
        ({"instruction": ["a"], "output": "b"}, "should be strings"),
        ({"instruction": "a", "output": "b", "history": ["c"]}, "history: should be"),
        ({"query": "a", "chosen": [ANSWER], "rejected": [WRONG]}, "no `prompt`"),
    ],
)
def test_a_row_of_no_usable_shape_says_why(toy_counter, row, cause):
    assert cause in count_one(toy_counter, row).error


def test_a_cell_that_python_would_warn_of_is_read_in_silence(counter, tmp_path, recwarn):
    (tmp_path / "a.csv").write_text("text\n['\\d']\n")
    (row,) = count_rows(counter, tmp_path / "a.csv", reading=Reading(field=("text",)))
    assert row.tokens == bare_count("['\\d']")
    assert not [warning for warning in recwarn if warning.category is SyntaxWarning]
