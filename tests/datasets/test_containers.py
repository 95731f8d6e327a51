"""The same rows give the same counts in every container, as the usual tools write it."""

import gzip
import json
import pickle
import random
import subprocess
import sys

import pandas
import pyarrow as pa
import pyarrow.parquet as pq
import pytest

import datasets
from support.dataset_files import HELLO, WRITERS, bare_count, chat_count, write_rows, write_with
from support.toy_models import call, say, tool
from zenbat import InvalidRequest
from zenbat.datasets import Reading, containers, count_dataset, count_rows, sources

TEXTS = ["Grüße, 世界", 'a "quoted"; word,\twith a tab', "two\nlines\r\nand more " * 300, "[1, 2]", "=1+1 \\n"]
FIND = tool("find", query={"type": "string"}, most={"type": "integer", "minimum": 1, "default": None})
WAIT = tool("wait", seconds={"type": "number"}, most={"type": "number", "minimum": 0.5, "default": None})
CHATS = [
    {
        "messages": [say("user", "Look"), say("assistant", "", tool_calls=[call("c", "find", query="a")])],
        "tools": [FIND],
    },
    {"messages": [say("user", "Hold"), say("assistant", "", tool_calls=[call("c", "wait", most=2)])], "tools": [WAIT]},
]
PROMPTS = [
    f"{json.dumps([FIND['function']['parameters']])}<user>Look</>" + '<assistant>find{"query": "a"}</><assistant>',
    f"{json.dumps([WAIT['function']['parameters']])}<user>Hold</>" + '<assistant>wait{"most": 2}</><assistant>',
]


def counts(counter, *inputs, workers=1, **reading):
    return [
        row.error or row.tokens for row in count_rows(counter, *inputs, reading=Reading(**reading), workers=workers)
    ]


@pytest.mark.parametrize("writer", WRITERS)
def test_texts(counter, tmp_path, small_blocks, writer):
    path = write_with(writer, tmp_path, [{"id": "x", "text": text} for text in TEXTS])
    assert counts(counter, path) == list(map(bare_count, TEXTS))


@pytest.mark.parametrize("writer", WRITERS)
def test_conversations_keep_the_tools_and_calls_that_they_were_written_with(toy_counter, tmp_path, writer):
    assert counts(toy_counter, write_with(writer, tmp_path, CHATS)) == list(map(len, PROMPTS))


@pytest.mark.parametrize(
    "make",
    [
        list,
        iter,
        datasets.Dataset.from_list,
        lambda rows: datasets.Dataset.from_list(rows[::-1]).select([1, 0]),
        lambda rows: datasets.Dataset.from_list(rows).to_iterable_dataset(),
        lambda rows: datasets.Dataset.from_dict({"n": [0, 1]}).with_transform(
            lambda some: {key: [rows[n][key] for n in some["n"]] for key in rows[0]}
        ),
        pandas.DataFrame,
        lambda rows: pandas.DataFrame(rows).assign(score=[1, "high"]),
        lambda rows: [row | {"messages": pandas.Series(row["messages"]).to_numpy()} for row in rows],
        pa.Table.from_pylist,
    ],
)
def test_the_library_takes_rows_themselves(toy_counter, make):
    assert counts(toy_counter, make(CHATS)) == list(map(len, PROMPTS))


def test_many_rows_in_memory_keep_their_order_across_workers(counter, small_blocks):
    texts = ["word " * (n % 40) for n in range(400)]
    assert counts(counter, iter(texts), workers=2) == list(map(bare_count, texts))


def test_a_mapping_of_splits_is_not_taken_for_its_keys(counter):
    with pytest.raises(TypeError, match="give one"):
        count_dataset(counter, {"train": ["a"]})


@pytest.mark.parametrize("group", [3, 200, 1_000])
def test_parquet_rows_keep_their_numbers_whatever_the_row_groups(counter, tmp_path, small_blocks, group):
    texts = [None if n == 333 else f"{n} " + "word " * (n % 50) for n in range(1, 601)]
    pq.write_table(pa.table({"image": [b"\0"] * 600, "text": texts}), tmp_path / "a.parquet", row_group_size=group)
    assert [(row.line, row.tokens) for row in count_rows(counter, tmp_path / "a.parquet", workers=2)] == [
        (line, text and bare_count(text)) for line, text in enumerate(texts, 1)
    ]


def test_without_pyarrow_the_error_is_the_install_command(counter, tmp_path, monkeypatch):
    path = write_with("pandas rows.parquet", tmp_path, [{"text": "a"}])
    monkeypatch.setitem(sys.modules, "pyarrow", None)
    monkeypatch.delitem(sys.modules, "zenbat.datasets.containers.arrow", raising=False)
    monkeypatch.delattr(containers, "arrow", raising=False)
    assert counts(counter, path) == ["reading Parquet needs pyarrow: pip install 'zenbat[arrow]'"]


@pytest.mark.parametrize(
    ("name", "cause"),
    [
        ("a.parquet", "cannot read it as Parquet"),
        ("a.arrow", "cannot read it as Arrow"),
        ("a.parquet.gz", "unpack it to a file"),
        *[(f"a.{kind}", "cannot unpack") for kind in ("json.gz", "jsonl.zst", "csv.bz2", "txt.xz")],
    ],
)
def test_a_damaged_file_does_not_lose_the_others(counter, tmp_path, name, cause):
    (tmp_path / name).write_bytes(b"version https://git-lfs.github.com/spec/v1\n")
    error, tokens = counts(counter, tmp_path / name, write_rows(tmp_path / "good.jsonl", ["one two"]))
    assert (cause in error, tokens) == (True, bare_count("one two"))


@pytest.mark.parametrize("name", ["a.txt", "a.jsonl", "a.json", "a.csv"])
@pytest.mark.parametrize("encoding", ["utf-16-le", "utf-16-be", "utf-16"])
def test_utf_16_is_refused_by_name(counter, tmp_path, name, encoding):
    (tmp_path / name).write_text('{"text": "a"}\n' * 3, encoding=encoding)
    (error,) = counts(counter, tmp_path / name)
    assert "UTF-16" in error


def test_a_folder_of_c4_shards_is_rows(counter, tmp_path):
    write_rows(tmp_path / "c4-train.00000-of-01024.json.gz", [b"{broken", {"text": "one two"}, {"text": "three"}])
    write_rows(tmp_path / "c4-train.00001-of-01024.json.gz", [{"text": "four"}])
    assert counts(counter, tmp_path)[1:] == list(map(bare_count, ["one two", "three", "four"]))


@pytest.mark.parametrize(
    ("name", "text"),
    [
        ("a.json", json.dumps({"text": "one object"})),
        ("a.json", json.dumps({"messages": HELLO}, indent=2)),
        ("a.json", json.dumps(HELLO)),
        ("a.json", '{"data": [\n{"text": "a"},\n{"text": "b"}\n]}'),
        ("a.json", '[{"width": 1}, {"width": 2}]'),
        ("a.json", "[1, 2, 3]"),
        ("a.json", "// settings\n{}"),
        ("a.csv", "width,height\n1,2\n"),
    ],
)
def test_a_named_file_with_no_known_rows_stays_a_text(counter, tmp_path, name, text):
    (tmp_path / name).write_text(text)
    assert counts(counter, tmp_path / name) == [bare_count(text)]


@pytest.mark.parametrize("writer", ["pandas rows.csv", "pandas rows.tsv", "json rows.json"])
def test_in_a_folder_tables_are_text_unless_a_field_is_named(counter, tmp_path, writer):
    path = write_with(writer, tmp_path, [{"text": "one two"}, {"text": "three"}])
    assert counts(counter, tmp_path) == counts(counter, path, raw=True) == [bare_count(path.read_text())]
    assert counts(counter, tmp_path, field="text") == [bare_count("one two"), bare_count("three")]


@pytest.mark.parametrize(
    "data",
    [
        b"Text\r\none, two\r\n\r\nthree\r\n",
        b'\xef\xbb\xbf"Id";" TEXT "\r\n1;one, two\r\n;\r\n2;three;\r\n',
        b"sep=|\nid|text\n1|one, two\n  \n2|three",
        b'\n,,\nid,text,text\r1,"one, two",no\r2,three,no\r',
    ],
)
def test_csv_as_spreadsheets_save_it(counter, tmp_path, data):
    (tmp_path / "a.csv").write_bytes(data)
    assert counts(counter, tmp_path / "a.csv") == [bare_count("one, two"), bare_count("three")]


@pytest.mark.parametrize(
    ("header", "delimiter"),
    [('"the\nid",text', ","), ('"a, b\r\n\r\nc";"text\n"', ";"), ('id,"text', ",")],
    ids=["one break", "several", "never closed"],
)
def test_a_csv_heading_may_hold_line_breaks(counter, tmp_path, header, delimiter):
    data = f'{header}\n1{delimiter}"one"\n2{delimiter}two\n'.encode()
    (tmp_path / "a.csv").write_bytes(data)
    first = header.count("\n") + 2
    rows = [(row.line, row.tokens) for row in count_rows(counter, tmp_path / "a.csv")]
    assert rows == [(first, bare_count("one")), (first + 1, bare_count("two"))]
    count_dataset(counter, tmp_path / "a.csv", write_fitting=tmp_path / "b.csv", limit=100)
    assert (tmp_path / "b.csv").read_bytes() == data


def test_a_bad_csv_row_names_its_line(counter, tmp_path):
    (tmp_path / "a.csv").write_bytes(b'id,text\n1,"one\ntwo"\n2,caf\xe9\n3,a,b\n4,"a"b\n5,three\n6,"open\n7,more\n')
    assert [(row.line, row.tokens or row.error[:22]) for row in count_rows(counter, tmp_path / "a.csv")] == [
        (2, bare_count("one\ntwo")),
        (4, "not UTF-8 text: byte 0"),
        (5, "the row has 3 cells, a"),
        (6, "not valid CSV: ',' exp"),
        (7, bare_count("three")),
        (8, "not valid CSV: unexpec"),
    ]


@pytest.mark.parametrize("block", [1, 2, 7, 100])
def test_an_arrays_elements_may_span_blocks(counter, tmp_path, monkeypatch, block):
    monkeypatch.setattr(sources, "BLOCK_BYTES", block)
    rng = random.Random(block)
    values = [True, None, -1.5e-7, 2**70, '🙂\\"]', [[], {}]]
    rows = [{"a": rng.choices(values, k=3), "text": rng.choice(TEXTS[:2])} for _ in range(40)]
    (tmp_path / "a.json").write_text(json.dumps([*rows, -12345.5e30, "end"], indent=1), "utf-8-sig")
    *good, number, end = counts(counter, tmp_path / "a.json")
    assert (good, end) == ([bare_count(row["text"]) for row in rows], bare_count("end"))
    assert "not a number" in number


def test_a_bad_element_names_its_line_and_a_broken_array_keeps_the_rows_before(counter, tmp_path):
    text = '[\n{"text": "one two"},\n\n{"text": 1},\n{"text": "three"},\n{"text" "a"},\n{"text": "lost"}]'
    (tmp_path / "a.json.gz").write_bytes(gzip.compress(text.encode()))
    one, bad, three, broken = counts(counter, tmp_path / "a.json.gz")
    assert (one, three) == (bare_count("one two"), bare_count("three"))
    assert bad.endswith("(row 2 starts on line 4)")
    assert broken.startswith("not valid JSON on line 6")


def test_a_list_of_messages_is_one_request_and_a_list_of_requests_is_rows(counter, tmp_path):
    (tmp_path / "one.json").write_text(json.dumps([say("system", "Be brief."), *HELLO]))
    (tmp_path / "two.json").write_text(json.dumps([HELLO, {"messages": HELLO}]))
    expected = [chat_count(system="Be brief."), chat_count(), chat_count()]
    assert counts(counter, tmp_path / "one.json", tmp_path / "two.json", chat=True) == expected


@pytest.mark.parametrize("writer", [writer for writer in WRITERS if "saved" not in writer])
def test_the_rows_that_fit_are_written_in_the_inputs_format(counter, tmp_path, small_blocks, writer):
    path = write_with(writer, tmp_path, [{"id": f"row {n}", "text": text} for n, text in enumerate(TEXTS)])
    before, target = path.read_bytes(), tmp_path / f"fit-{path.name}"
    summary = count_dataset(counter, path, limit=100, write_fitting=target)
    assert (summary.rows_over_limit, summary.tokens_over_limit) == (1, bare_count(TEXTS[2]) - 100)
    kind = path.name.split(".")[1].lower()
    if kind in ("csv", "tsv"):
        frame = pandas.read_csv(target, sep=None, engine="python", encoding="utf-8-sig").rename(columns=str.lower)
    elif kind.startswith("json"):
        frame = pandas.read_json(target, lines=not writer.startswith("json") and writer != "pandas rows.json")
    else:
        frame = getattr(pandas, f"read_{kind}")(target)
    assert list(zip(frame.id, frame.text, strict=True)) == [(f"row {n}", TEXTS[n]) for n in (0, 1, 3, 4)]
    assert path.read_bytes() == before


def test_workers_start_beside_pyarrows_threads_where_warnings_are_errors(counter, tmp_path):
    pq.write_table(pa.table({"text": ["one two"] * 3_000}), tmp_path / "rows.parquet")
    # In a process of its own, since one with other Python threads does not fork.
    script = (
        "import pickle, sys; from zenbat.datasets import count_dataset, sources; sources.BLOCK_BYTES = 1_000;"
        "print(count_dataset(pickle.load(sys.stdin.buffer), sys.argv[1], workers=2).tokens)"
    )
    command = [sys.executable, "-W", "error", "-c", script, tmp_path / "rows.parquet"]
    assert int(subprocess.check_output(command, input=pickle.dumps(counter))) == 3_000 * bare_count("one two")


def test_the_shards_of_a_folder_are_written_to_one_file(counter, tmp_path):
    datasets.Dataset.from_dict({"text": TEXTS}).save_to_disk(str(tmp_path / "saved"), num_shards=2)
    count_dataset(counter, tmp_path / "saved", limit=100, write_fitting=tmp_path / "fit.arrow")
    assert list(datasets.Dataset.from_file(str(tmp_path / "fit.arrow"))["text"]) == [*TEXTS[:2], *TEXTS[3:]]


@pytest.mark.parametrize(
    ("inputs", "target", "cause"),
    [
        (["a.jsonl"], "a.jsonl", "it exists"),
        (["a.jsonl"], "link.jsonl", "it exists"),
        (["a.jsonl"], "gone/fit.jsonl", "its folder is missing"),
        (["a.jsonl"], "a.txt/fit.jsonl", "its folder is missing"),
        (["a.jsonl"], "fit.parquet", "as JSON Lines"),
        (["a.jsonl", "a.csv"], "fit.jsonl", "mix JSON Lines and CSV"),
        (["a.csv", "b.csv"], "fit.csv", "another header"),
        (["a.jsonl", "cut.jsonl.gz"], "fit.jsonl", "cannot unpack"),
        (["a.txt"], "fit.txt", "only the rows of a dataset"),
    ],
)
def test_a_refused_write_changes_nothing(counter, tmp_path, inputs, target, cause):
    (tmp_path / "link.jsonl").symlink_to(write_rows(tmp_path / "a.jsonl", ["a"]))
    for name, data in {"a.csv": b"text\na", "b.csv": b"id,text\n1,a", "a.txt": b"a", "cut.jsonl.gz": b"\x1f"}.items():
        (tmp_path / name).write_bytes(data)
    before = {path: path.read_bytes() for path in tmp_path.iterdir()}
    with pytest.raises(InvalidRequest, match=cause):
        count_dataset(counter, *[tmp_path / name for name in inputs], skip_bad=True, write_fitting=tmp_path / target)
    assert {path: path.read_bytes() for path in tmp_path.iterdir()} == before
