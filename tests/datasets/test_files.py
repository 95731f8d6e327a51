import gzip
import random
import threading

import pytest

from support.dataset_files import HELLO, bare_count, chat_count, write_rows
from zenbat import InvalidRequest
from zenbat.datasets import Reading, count_dataset, count_rows, sources


def mixed_rows(count):
    """Rows of every kind, and for each line what it should give: a count, None for an error, or nothing."""
    rng, written, expected = random.Random(1), [], []
    for line in range(1, count + 1):
        text = "wörd \u2028" * rng.choice([0, 1, 5, 40, 400])
        row, tokens = rng.choices(
            [({"text": text}, bare_count(text)), ({"messages": HELLO}, chat_count()), (b"{", None), (b"", None)],
            [30, 1, 1, 1],
        )[0]
        written.append(row)
        expected += [(line, tokens)] if row != b"" else []
    return written, expected


@pytest.mark.parametrize("workers", [1, 2])
@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_every_row_keeps_its_line_across_blocks_and_files(counter, tmp_path, small_blocks, name, workers):
    written, expected = mixed_rows(300)
    path = write_rows(tmp_path / name, written)
    assert [(row.line, row.tokens) for row in count_rows(counter, path, path, workers=workers)] == expected * 2


def test_workers_start_afresh_where_threads_make_forking_unsafe(counter, tmp_path, small_blocks):
    written, expected = mixed_rows(100)
    path, results = write_rows(tmp_path / "rows.jsonl", written), []
    thread = threading.Thread(target=lambda: results.extend(count_rows(counter, path, workers=2)))
    thread.start()
    thread.join()
    assert [(row.line, row.tokens) for row in results] == expected


def test_a_bom_crlf_and_blank_lines_change_no_count(counter, tmp_path):
    path = tmp_path / "ROWS.JSONL"
    path.write_bytes(b'\xef\xbb\xbf{"text": "one two"}\r\n\r\n \t\r\n{"text": "three"}')
    assert [(row.line, row.tokens) for row in count_rows(counter, path)] == [
        (1, bare_count("one two")),
        (4, bare_count("three")),
    ]


def test_utf_16_is_one_error_for_the_file(counter, tmp_path):
    path = tmp_path / "rows.jsonl"
    path.write_text('{"text": "a"}\n' * 3, encoding="utf-16")
    (row,) = count_rows(counter, path)
    assert row.line is None
    assert "UTF-16" in row.error


def test_a_cut_archive_gives_its_whole_rows_and_an_error(counter, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl.gz", [{"text": f"row {n}"} for n in range(5_000)])
    path.write_bytes(path.read_bytes()[:-2_000])
    *good, last = count_rows(counter, path)
    assert len(good) > 1_000
    assert [row.tokens for row in good] == [bare_count(f"row {n}") for n in range(len(good))]
    assert "cannot unpack" in last.error


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_a_row_past_the_limit_spoils_only_itself(counter, tmp_path, small_blocks, monkeypatch, name):
    monkeypatch.setattr(sources, "MAX_ROW_BYTES", 3_000)
    texts = ["a", "b " * 10_000, "c " * 1_400, "d " * 1_500, "e"]
    results = list(count_rows(counter, write_rows(tmp_path / name, texts), workers=1))
    assert [(row.line, row.tokens) for row in results] == [
        (line, bare_count(text) if len(text) < 3_000 else None) for line, text in enumerate(texts, 1)
    ]
    assert results[1].error == "the row is longer than 3,000 bytes"


@pytest.mark.parametrize("name", ["rows.jsonl", "rows.jsonl.gz"])
def test_raw_counts_the_json_itself(counter, tmp_path, name):
    path = write_rows(tmp_path / name, [{"text": "a"}, {"text": "b"}])
    assert count_dataset(counter, path, reading=Reading(raw=True)).tokens == bare_count(
        '{"text": "a"}\n{"text": "b"}\n'
    )


def test_a_folder_is_walked_in_order_without_hidden_files_or_loops(counter, tmp_path):
    write_rows(tmp_path / "b" / "rows.jsonl", ["one", "two"])
    write_rows(tmp_path / ".git" / "hidden.jsonl", ["no"])
    (tmp_path / "a.txt").write_text("some words")
    (tmp_path / "b" / "loop").symlink_to(tmp_path)
    (tmp_path / "c.png").write_bytes(b"\x89PNG")
    (tmp_path / "d.txt.gz").write_bytes(gzip.compress(b"packed words"))
    (tmp_path / "e").symlink_to(tmp_path / "gone")
    assert [(row.file.removeprefix(f"{tmp_path}/"), row.line, row.tokens) for row in count_rows(counter, tmp_path)] == [
        ("a.txt", None, bare_count("some words")),
        ("b/rows.jsonl", 1, bare_count("one")),
        ("b/rows.jsonl", 2, bare_count("two")),
        ("c.png", None, None),
        ("d.txt.gz", None, bare_count("packed words")),
        ("e", None, None),
    ]


def test_a_total_leaves_bad_rows_out_only_when_told_to(counter, tmp_path):
    path = write_rows(tmp_path / "rows.jsonl", ["one two", b"{", "three"])
    with pytest.raises(InvalidRequest, match=r"rows\.jsonl:2: not valid JSON"):
        count_dataset(counter, path)
    summary = count_dataset(counter, path, skip_bad=True)
    assert (summary.tokens, summary.bad_rows) == (bare_count("one two") + bare_count("three"), 1)


def test_an_empty_folder_is_an_error(counter, tmp_path):
    assert [row.error for row in count_rows(counter, tmp_path)] == ["the folder holds no files"]
