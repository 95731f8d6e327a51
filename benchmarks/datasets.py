"""Times `zenbat count` on large files beside the bare tokenizer on all cores, and checks that the totals agree.

    python benchmarks/datasets.py [--model MODEL] [--megabytes 1000] [--shapes text,rows]

The bare figure is `encode_batch` alone, on texts that are already in memory, with the tokenizer loaded. zenbat's is
the whole command: starting, loading, reading, parsing and summing up. "Running" leaves out what the command takes on
an empty file. Memory is the peak proportional set size of all its processes together, which needs Linux.
"""

import argparse
import gzip
import json
import random
import resource
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import workloads
from tokenizers import Tokenizer

import zenbat

ZENBAT = Path(sys.executable).with_name("zenbat")
SLAB = 10_000_000
# Shape -> the file's name, and the median length of a row.
SHAPES = {
    "text": ("corpus.txt", None),
    "rows": ("rows.jsonl", 1_500),
    "short-rows": ("short.jsonl", 150),
    "gzip": ("rows.jsonl.gz", 1_500),
    "requests": ("requests.jsonl", 1_500),
}


def cut(text, median, rng):
    start = 0
    while start < len(text):
        end = start + 1 + int(median * rng.lognormvariate(0, 0.8))
        yield text[start:end]
        start = end


def make_slab(shape, seed):
    """About SLAB bytes of text: as the tokenizer gets it, and as it stands in the file."""
    text, median = workloads.text(seed, SLAB), SHAPES[shape][1]
    if median is None:
        # Each piece starts and ends at the edge of a word, so their counts add up to the file's.
        texts = [f" and {piece} end" for piece in cut(text, 100_000, random.Random(seed))]
        return texts, "".join(texts)
    texts = list(cut(text, median, random.Random(seed)))
    if shape == "requests":
        rows = [{"messages": [{"role": "user", "content": text}]} for text in texts]
    else:
        rows = [{"id": index, "text": text} for index, text in enumerate(texts)]
    return texts, "".join(json.dumps(row, ensure_ascii=False) + "\n" for row in rows)


def write_and_time_bare(path, shape, slabs, tokenizer):
    size = tokens = seconds = cpu = 0
    with gzip.open(path, "wb", 1) if path.suffix == ".gz" else path.open("wb") as file:
        for seed in range(slabs):
            texts, content = make_slab(shape, seed)
            file.write(content.encode())
            size += sum(len(text.encode()) for text in texts)
            wall_start, cpu_start = time.perf_counter(), time.process_time()
            tokens += sum(map(len, tokenizer.encode_batch(texts, add_special_tokens=False)))
            seconds += time.perf_counter() - wall_start
            cpu += time.process_time() - cpu_start
    return size / 1e6, tokens, seconds, cpu


def megabytes_in_use(pid):
    total = 0
    with suppress(OSError, IndexError):
        total += int(Path(f"/proc/{pid}/smaps_rollup").read_text().split("Pss:")[1].split()[0]) / 1024
        for children in Path(f"/proc/{pid}/task").glob("*/children"):
            total += sum(map(megabytes_in_use, children.read_text().split()))
    return total


def time_command(model, path):
    cpu_before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    start, peak = time.perf_counter(), 0
    with subprocess.Popen([ZENBAT, "count", "-m", model, "--json", path], stdout=subprocess.PIPE) as process:
        while process.returncode is None:
            peak = max(peak, megabytes_in_use(process.pid))
            with suppress(subprocess.TimeoutExpired):
                output, _ = process.communicate(timeout=0.25)
    seconds = time.perf_counter() - start
    if process.returncode:
        sys.exit(f"zenbat count ended with status {process.returncode}")
    cpu = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - cpu_before
    return json.loads(output)["tokens"], seconds, cpu, peak


def bare_tokenizer(model_id):
    registry = zenbat.Registry.discover()
    model = registry.resolve(model_id)
    if not isinstance(model.tokenizer, zenbat.TokenizerJson):
        sys.exit(f"{model.id} has no tokenizer.json for the bare tokenizer to read")
    tokenizer = Tokenizer.from_file(str(registry.store.fetch(model.id, model.tokenizer.file).path))
    tokenizer.truncation = tokenizer.padding = None
    return tokenizer.compile()


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="SmolLM2-135M-Instruct")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shapes", default=",".join(SHAPES))
    arguments = parser.parse_args()
    tokenizer = bare_tokenizer(arguments.model)

    print("| Shape | Text, MB | Bare, MB/s | zenbat, MB/s | Of bare | Running | By CPU time | Memory, MB | Totals |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|---|")
    with tempfile.TemporaryDirectory() as folder:
        (empty := Path(folder, "empty.txt")).touch()
        _, start_up, _, _ = time_command(arguments.model, empty)
        for shape in arguments.shapes.split(","):
            path = Path(folder, SHAPES[shape][0])
            slabs = max(1, arguments.megabytes * 1_000_000 // SLAB)
            size, expected, bare, bare_cpu = write_and_time_bare(path, shape, slabs, tokenizer)
            tokens, seconds, cpu, peak = time_command(arguments.model, path)
            path.unlink()
            # The bare tokenizer was given the requests' texts without the template.
            if tokens != expected and shape != "requests":
                sys.exit(f"{shape}: zenbat counted {tokens:,} tokens, and the bare tokenizer {expected:,}")
            shares = f"{bare / seconds:.0%} | {bare / (seconds - start_up):.0%} | {bare_cpu / cpu:.0%}"
            print(
                f"| {shape} | {size:,.0f} | {size / bare:.0f} | {size / seconds:.0f} | {shares} | {peak:.0f} | "
                f"{'not compared' if shape == 'requests' else 'equal'} |",
                flush=True,
            )


if __name__ == "__main__":
    main()
