import csv
import io
import json
import os
import pty
import signal
import subprocess
from contextlib import suppress
from functools import partial

import pytest

from support.command import ZENBAT, zenbat
from support.dataset_files import HELLO, TRAINING, WITH_PDF, bare_count, chat_count, write_rows
from support.reference import STARTER


def count(*arguments, **options):
    return zenbat("count", "-m", STARTER.lower(), *arguments, **options)


def outcome(result):
    return result.returncode, result.stdout, result.stderr


def test_a_text_gives_just_its_number():
    assert outcome(count(input="Grüße, 世界\n")) == (0, f"{bare_count('Grüße, 世界' + chr(10))}\n", "")


def test_no_text_is_no_tokens():
    assert outcome(count()) == (0, "0\n", "")


def test_a_file_keeps_its_line_ends_and_loses_its_bom(tmp_path):
    text = "one\r\ntwo\r\nthree\r\n"
    assert bare_count(text) != bare_count("one\ntwo\nthree\n")
    (tmp_path / "a.txt").write_bytes(text.encode("utf-8-sig"))
    assert json.loads(count("--json", tmp_path / "a.txt").stdout) == {"model": STARTER, "tokens": bare_count(text)}


def test_a_small_count_imports_nothing_heavy(tmp_path):
    (tmp_path / "a.txt").write_text("some words")
    bare_count("so that the files are cached")
    result = count(tmp_path / "a.txt", env={"PYTHONPROFILEIMPORTTIME": "1"})
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "tokenizers" in imported
    assert not imported & {"rich", "pydantic", "multiprocessing", "httpx", "httpx2", "jinja2", "litestar"}


def test_a_request_gives_just_its_number():
    body = json.dumps({"system": "Be brief.", "messages": HELLO}, indent=2)
    assert outcome(count("--chat", input=body)) == (0, f"{chat_count(system='Be brief.')}\n", "")


def test_a_request_reports_its_uncounted_parts():
    result = count("--format", "messages", "--json", input=json.dumps(WITH_PDF))
    part = "messages[0].content[1]: document"
    assert json.loads(result.stdout) == {"model": STARTER, "tokens": chat_count(), "uncounted": [part]}
    assert (result.returncode, result.stderr) == (0, f"warning: standard input: uncounted: {part}\n")


@pytest.mark.parametrize(
    ("arguments", "status", "message"),
    [
        (["gone.txt"], 1, "gone.txt: No such file or directory"),
        (["gone.jsonl"], 1, "gone.jsonl: No such file or directory"),
        (["latin.txt", "--json"], 1, "latin.txt: not UTF-8 text: byte 0xE9 on line 2, at offset 7"),
        (["--chat"], 1, "standard input: the body is not valid JSON"),
        (["-m", "smollm"], 1, f"did you mean {STARTER}?"),
        (["latin.txt", "--field", "body"], 2, "add --jsonl"),
        (["--raw", "--chat"], 2, "cannot be used together"),
    ],
)
def test_an_error_is_one_line(tmp_path, arguments, status, message):
    (tmp_path / "latin.txt").write_bytes(b"one\ncaf\xe9 ")
    result = count(*arguments, cwd=tmp_path)
    assert (result.returncode, result.stdout, result.stderr.count("\n")) == (status, "", 1)
    assert message in result.stderr


@pytest.mark.parametrize(("option", "slack", "status"), [("--max", 0, 0), ("--max", -1, 3), ("--max-row", 0, 0)])
def test_max_fails_only_past_the_number(option, slack, status):
    result = count(option, bare_count("one two three") + slack, input="one two three")
    assert (result.returncode, result.stdout) == (status, f"{bare_count('one two three')}\n")


def test_max_row_names_the_longest_row():
    result = count("--field", "q", "--max-row", 2, input='{"q": "a"}\n{"q": "a b c d"}\n')
    assert result.returncode == 3
    assert "1 row over --max-row 2; the longest is standard input:2" in result.stderr


@pytest.fixture
def dataset(tmp_path):
    batch_row = {"custom_id": "=1+1\x1b[2J", "url": "/v1/chat/completions", "body": {"messages": HELLO}}
    write_rows(tmp_path / "@rows.jsonl", [{"text": "one two"}, b"{", b"", WITH_PDF, batch_row])
    return tmp_path


def test_the_summary_reports_problems_and_counts_the_rest(dataset):
    result = count("@rows.jsonl", "--limit", 10, cwd=dataset)
    assert result.returncode == 1
    assert [line.split(": ")[:2] for line in result.stderr.splitlines()] == [
        ["error", "@rows.jsonl:2"],
        ["warning", "@rows.jsonl:4"],
    ]
    assert result.stdout.startswith(f"{bare_count('one two') + 2 * chat_count()} tokens in 3 rows")
    for expected in ("p99", "Histogram", "2 rows over 10 tokens", "@rows.jsonl:5  =1+1\\x1b[2J"):
        assert expected in result.stdout


def test_the_summary_as_json(dataset):
    summary = json.loads(count("@rows.jsonl", "--json", "--limit", 10, cwd=dataset).stdout)
    assert summary["tokens"] == bare_count("one two") + 2 * chat_count()
    assert (summary["rows"], summary["bad_rows"], summary["percentiles"]["p50"]) == (3, 1, chat_count())
    assert [[row["line"] for row in summary[key]] for key in ("problems", "over_limit")] == [[2, 4], [4, 5]]


def test_uncounted_parts_alone_have_a_status_of_their_own():
    assert count("--jsonl", input=json.dumps(WITH_PDF)).returncode == 4


def test_rows_as_json_lines(dataset):
    write_rows(dataset / "plain.jsonl", [{"text": "three"}])
    rows = map(json.loads, count(".", "--rows", "jsonl", cwd=dataset).stdout.splitlines())
    assert [(row["file"], row["line"], row["tokens"], "error" in row) for row in rows] == [
        ("./@rows.jsonl", 1, bare_count("one two"), False),
        ("./@rows.jsonl", 2, None, True),
        ("./@rows.jsonl", 4, chat_count(), False),
        ("./@rows.jsonl", 5, chat_count(), False),
        ("./plain.jsonl", 1, bare_count("three"), False),
    ]


def test_rows_as_csv_hold_no_formula(dataset):
    rows = list(csv.DictReader(io.StringIO(count("@rows.jsonl", "--rows", "csv", cwd=dataset).stdout)))
    assert [row["tokens"] for row in rows] == [str(bare_count("one two")), "", str(chat_count()), str(chat_count())]
    assert (rows[3]["file"], rows[3]["id"]) == ("'@rows.jsonl", "'=1+1\\x1b[2J")


def test_rows_as_csv_hold_no_formula_where_cells_divide_at_semicolons(tmp_path):
    (tmp_path / "a.jsonl").write_text(json.dumps({"custom_id": "a;=1+1;b", "body": HELLO}))
    lines = count("a.jsonl", "--rows", "csv", cwd=tmp_path).stdout.splitlines()
    assert list(csv.reader(lines, delimiter=";"))[1][1] == "'=1+1"


def test_several_requests_are_listed_by_file(tmp_path):
    (tmp_path / "a.json").write_text(json.dumps(HELLO))
    result = count("--chat", "a.json", "-", "gone.json", input=json.dumps(HELLO), cwd=tmp_path)
    assert result.stdout.startswith(f"{2 * chat_count()} tokens in 2 files")
    assert f"{chat_count()}  a.json" in result.stdout
    assert (result.returncode, result.stderr) == (1, "error: gone.json: No such file or directory\n")


def test_a_dataset_says_how_it_was_read_and_raw_counts_its_bytes(tmp_path):
    data = "Title;Text\r\none two;three\r\n"
    (tmp_path / "a.csv").write_bytes(data.encode("utf-8-sig"))
    assert count(tmp_path / "a.csv").stdout.splitlines()[:2] == [
        f"{bare_count('three')} token in 1 row, for {STARTER}",
        "Read as CSV: text",
    ]
    both = count(tmp_path / "a.csv", "--field", "title", "--field", "text").stdout
    assert both.startswith(f"{bare_count('one two') + bare_count('three')} tokens in 1 row")
    assert outcome(count(tmp_path / "a.csv", "--raw")) == (0, f"{bare_count(data)}\n", "")


@pytest.mark.parametrize(
    ("text", "hint"),
    [
        (json.dumps({"messages": HELLO}), "add --chat"),
        (json.dumps(HELLO, indent=1), "add --chat"),
        ('[{"query": "a"}, {"query": "b"}]', "(found query); choose a field with --field"),
    ],
)
def test_json_that_is_read_as_text_gets_a_hint(tmp_path, text, hint):
    (tmp_path / "a.json").write_text(text)
    result = count(tmp_path / "a.json")
    assert (result.returncode, result.stdout) == (0, f"{bare_count(text)}\n")
    assert hint in result.stderr


def test_a_fine_tuning_set_is_measured_and_cut_to_a_length(tmp_path):
    path = write_rows(tmp_path / "a.jsonl", TRAINING["rows"])
    lengths, shares = zip(*TRAINING["answers"][STARTER], strict=True)
    over = [length for length in lengths if length > 46]
    result = count(path, "--training", "--limit", 46, "--write-fitting", tmp_path / "fit.jsonl")
    assert (result.returncode, result.stderr) == (0, f"Wrote 4 of 7 rows to {tmp_path / 'fit.jsonl'}\n")
    assert result.stdout.startswith(f"{sum(lengths)} tokens in 7 rows")
    for expected in (
        "3 rows over 46 tokens",
        f"loses {sum(over) - 3 * 46} tokens",
        f"leaving them out loses {sum(over)} ",
    ):
        assert expected in result.stdout
    assert list(map(json.loads, (tmp_path / "fit.jsonl").read_text().splitlines())) == [
        row for row, length in zip(TRAINING["rows"], lengths, strict=True) if length <= 46
    ]
    assert f"The assistant's: {shares[0]} (" in count("--training", input=json.dumps(TRAINING["rows"][0])).stdout


def test_a_repository_shows_its_largest_files_and_what_was_skipped(tmp_path):
    files = {".gitignore": "build/", "build/a.js": "x", "src/a.py": "one two", "src/a.md": "three", "logo.png": "\0"}
    for name, text in files.items():
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text(text)
    result = count(".", cwd=tmp_path)
    lines = [" ".join(line.split()) for line in result.stdout.splitlines()]
    assert (result.returncode, lines[0]) == (0, f"3 tokens in 2 files, for {STARTER}")
    assert lines[1].startswith("Skipped: 1 binary file, 1 that .gitignore lists")
    assert {"2 ./src/a.py", "3 100.0% src"} <= set(lines)
    chosen = count(".", "--no-ignore", "--include", "a.*", "--exclude", "*.md", "--json", cwd=tmp_path)
    assert [file["file"] for file in json.loads(chosen.stdout)["files"]] == ["./build/a.js", "./src/a.py"]


@pytest.fixture(scope="module")
def large(tmp_path_factory):
    return write_rows(tmp_path_factory.mktemp("large") / "rows.jsonl", [{"text": "some words " * 20}] * 50_000)


def test_a_terminal_gets_a_bar_and_standard_output_only_the_result(large):
    screen, terminal = pty.openpty()
    command = [ZENBAT, "count", "-m", STARTER, "--json", large]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=terminal, env=os.environ | {"TERM": "xterm"}) as run:
        os.close(terminal)
        drawn = b""
        # Linux ends a terminal's output with an error.
        with os.fdopen(screen, "rb", buffering=0) as stream, suppress(OSError):
            while more := stream.read(4096):
                drawn += more
        assert json.load(run.stdout)["tokens"] == 50_000 * bare_count("some words " * 20)
    assert b"Counting" in drawn


@pytest.mark.parametrize("ending", ["closed pipe", "interrupt", "kill"])
def test_an_early_end_leaves_no_worker_and_no_traceback(large, ending):
    command = [ZENBAT, "count", "-m", STARTER, "--rows", "jsonl", "--workers", "2", large]
    # A shell's background job ignores Ctrl-C, and would pass that on.
    heed_interrupts = partial(signal.signal, signal.SIGINT, signal.SIG_DFL)
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, preexec_fn=heed_interrupts) as run:
        assert json.loads(run.stdout.readline())["line"] == 1
        if ending == "closed pipe":
            run.stdout.close()
        else:
            run.send_signal(signal.SIGINT if ending == "interrupt" else signal.SIGKILL)
        # The workers hold standard error too, so it ends only when they have.
        _, errors = run.communicate(timeout=60)
    assert run.returncode != 0
    assert errors.strip() == b""
