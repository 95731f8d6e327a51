"""What `zenbat count` prints for programs: JSON, JSON Lines and CSV."""

import csv
import json
import sys
from collections.abc import Callable
from typing import Any

import click

from zenbat.datasets import Batch, Row, Summary
from zenbat_app.cli.spreadsheet import text_cell
from zenbat_app.cli.terminal import printable

PERCENTILES = {"min": 0, "p50": 50, "p90": 90, "p95": 95, "p99": 99, "max": 100}


def plural(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def print_json(value: Any) -> None:
    click.echo(json.dumps(value, indent=2 if sys.stdout.isatty() else None))


def single_json(model: str, summary: Summary) -> dict[str, Any]:
    uncounted = {"uncounted": summary.problems[0].uncounted} if summary.problems else {}
    return {"model": model, "tokens": summary.tokens, **uncounted}


def summary_json(model: str, summary: Summary, *, training: bool) -> dict[str, Any]:
    assistant = {
        "assistant_tokens": summary.assistant_tokens,
        "rows_with_assistant_count": summary.rows_with_assistant_count,
    }
    return {
        "model": model,
        "tokens": summary.tokens,
        "rows": summary.rows,
        "mean": summary.mean,
        "percentiles": {name: summary.percentile(percent) for name, percent in PERCENTILES.items()},
        "histogram": [bin._asdict() for bin in summary.histogram()],
        "limit": summary.limit,
        "rows_over_limit": summary.rows_over_limit,
        "tokens_over_limit": summary.tokens_over_limit,
        "tokens_in_rows_over_limit": summary.tokens_in_rows_over_limit,
        "over_limit": list(map(_row_json, summary.over_limit)),
        "bad_rows": summary.bad_rows,
        "rows_with_uncounted": summary.rows_with_uncounted,
        "problems": list(map(_row_json, summary.problems)),
        "pairs": summary.pairs,
        "files": [
            {"file": file, "rows": total.rows, "tokens": total.tokens}
            | {"container": total.container, "shapes": sorted(total.shapes)}
            for file, total in summary.files.items()
        ],
        "folders": [{"folder": folder, "tokens": tokens} for folder, tokens in summary.folders().items()],
        "skipped": dict(summary.skipped),
    } | (assistant if training else {})


def _row_json(row: Row) -> dict[str, Any]:
    extras = row._asdict() | {"uncounted": row.uncounted or None}
    present = {key: value for key, value in extras.items() if value is not None}
    return {"file": row.file, "line": row.line, "tokens": row.tokens, **present}


def row_writer(kind: str, *, training: bool) -> Callable[[Batch], None]:
    if kind == "jsonl":
        return _write_json_lines
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["file", "line", "tokens", "id", "uncounted", "error", *["assistant"] * training])

    def write_csv(batch: Batch) -> None:
        file = _cell(batch.file)
        if batch.is_plain and not training:
            writer.writerows([(file, line, tokens, "", "", "") for line, tokens in batch.numbered()])
            return
        writer.writerows(
            [file, row.line, row.tokens, *map(_cell, (row.id, "; ".join(row.uncounted), row.error))]
            + [row.assistant] * training
            for row in batch.rows()
        )

    return write_csv


def _write_json_lines(batch: Batch) -> None:
    if batch.is_plain:
        file = json.dumps(batch.file)
        lines = [f'{{"file": {file}, "line": {line}, "tokens": {tokens}}}\n' for line, tokens in batch.numbered()]
    else:
        lines = [json.dumps(_row_json(row)) + "\n" for row in batch.rows()]
    sys.stdout.write("".join(lines))


def _cell(text: str | None) -> str:
    """Text that stays text, in a terminal and in a spreadsheet."""
    return text_cell(printable(text or ""))
