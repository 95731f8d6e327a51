"""Files for the dataset tests, and their counts from the bare tokenizer library."""

import csv
import gzip
import json
from functools import cache
from pathlib import Path

from tokenizers import Tokenizer
lazy import pandas

import zenbat
from support.reference import STARTER
lazy import datasets

HELLO = [{"role": "user", "content": "Hello there"}]
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERg=="}}
WITH_PDF = {"messages": [{"role": "user", "content": [{"type": "text", "text": "Hello there"}, PDF]}]}
# What transformers says of some rows.
TRAINING = json.loads((Path(__file__).parents[1] / "data/training.json").read_text("utf-8"))


@cache
def _starter():
    registry = zenbat.Registry.discover(zenbat.Settings())
    path = registry.store.fetch(STARTER, registry.resolve(STARTER).tokenizer.file).path
    definition = json.loads(path.read_bytes())
    # transformers drops the step for digits.
    definition["pre_tokenizer"] = definition["pre_tokenizer"]["pretokenizers"][-1]
    tokenizer = Tokenizer.from_str(json.dumps(definition))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


def bare_count(text):
    return len(_starter().encode(text, add_special_tokens=False).ids)


def chat_count(user="Hello there", system="You are a helpful AI assistant named SmolLM, trained by Hugging Face"):
    """The starter's prompt, as its template writes it."""
    return bare_count(
        f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n"
    )


def write_rows(path, rows):
    """A row that is bytes is written as it is."""
    data = b"".join(
        (row if isinstance(row, bytes) else json.dumps(row, ensure_ascii=False).encode()) + b"\n" for row in rows
    )
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_bytes(gzip.compress(data, 1) if path.suffix.lower() == ".gz" else data)
    return path


def write_with(writer, folder, rows):
    """`rows` in a file, as one of the tools in `WRITERS` writes it."""
    tool, name = writer.split()
    path = folder / name
    if tool == "pandas":
        frame = pandas.DataFrame(rows)
        match path.name.split(".")[1]:
            case "jsonl" | "json" as kind:
                lines = kind == "jsonl" or path.suffix != ".json"
                frame.to_json(path, orient="records", lines=lines, indent=None if lines else 2)
            case "csv" | "tsv" as kind:
                frame.to_csv(path, sep="," if kind == "csv" else "\t")
            case kind:
                getattr(frame, f"to_{kind}")(path)
    elif tool == "json":
        with (gzip.open if path.suffix == ".gz" else open)(path, "wt", encoding="utf-8") as file:
            json.dump(rows, file)
    elif tool == "excel":
        with path.open("w", encoding="utf-8-sig", newline="") as file:
            csv.writer(file, delimiter=";").writerows(
                [map(str.title, rows[0]), *(map(_cell, r.values()) for r in rows)]
            )
    else:
        dataset = datasets.Dataset.from_list(rows)
        if tool == "loaded":
            source = str(write_rows(folder / "source.jsonl", rows))
            dataset = datasets.Dataset.from_json(source, cache_dir=str(folder / "cache"))
        {"": dataset.save_to_disk, ".parquet": dataset.to_parquet, ".json": dataset.to_json}[path.suffix](str(path))
    return path


def _cell(value):
    return value if isinstance(value, str) else json.dumps(value)


WRITERS = [
    *[f"pandas rows.{kind}" for kind in ("jsonl", "json", "csv", "tsv", "parquet", "feather")],
    *[f"pandas rows.{kind}" for kind in ("json.gz", "jsonl.zst", "csv.bz2", "tsv.xz")],
    *["json rows.json", "json rows.json.gz", "excel ROWS.CSV"],
    # From a list, `datasets` pads nested objects with nulls. From a file, it stores those that vary as JSON.
    *["datasets rows.parquet", "datasets saved", "loaded rows.parquet", "loaded saved", "loaded rows.json"],
]
