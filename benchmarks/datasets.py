"""Times `zenbat count` on large files beside the bare tokenizer on all cores, and checks that the totals agree.

    python benchmarks/datasets.py [--model MODEL] [--megabytes 1000] [--shapes parquet,gzip] [--peer PYTHON]

The text is real: the code and documents under --corpus, which is by default this environment's packages. It is cut
into rows afresh each time that it runs out.

The bare figure is `encode_batch` alone, on texts that are already in memory, with the tokenizer loaded. For chats it
is given the messages' contents and no template. zenbat's is the whole command: starting, loading, reading, parsing,
rendering and summing up. Memory is the peak proportional set size of all its processes together, which needs Linux.
--peer names a Python that has `datasets` and transformers, whose `map` gets the first 20 MB of the same rows.
"""

import argparse
import gzip
import io
import json
import random
import resource
import subprocess
import sys
import sysconfig
import tempfile
import time
from compression import zstd
from contextlib import ExitStack, suppress
from functools import partial
from itertools import batched, cycle, islice
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq
from tokenizers import Tokenizer

import zenbat
from zenbat.templates.jinja import read_sources

ZENBAT = Path(sys.executable).with_name("zenbat")
SLAB = 10_000_000
# Shape -> the file's name, the median length of a text, and for chats the number of messages in a row.
SHAPES = {
    "text": ("corpus.txt", 100_000, 0),
    "rows": ("rows.jsonl", 1_500, 0),
    "short-rows": ("short.jsonl", 150, 0),
    "parquet": ("rows.parquet", 1_500, 0),
    "gzip": ("rows.jsonl.gz", 1_500, 0),
    "zstd": ("rows.jsonl.zst", 1_500, 0),
    "requests": ("requests.jsonl", 1_500, 1),
    "chats": ("chats.jsonl", 700, 6),
}
OPENERS = {".gz": partial(gzip.open, compresslevel=3), ".zst": zstd.open}


def read_corpus(folder):
    paths = sorted(path for path in Path(folder).rglob("*") if path.suffix in (".py", ".md", ".rst", ".txt"))
    random.Random(0).shuffle(paths)
    slabs, slab = [], io.StringIO()
    for path in filter(Path.is_file, paths):
        slab.write(path.read_text("utf-8", "ignore").replace("\0", ""))
        if slab.tell() >= SLAB:
            slabs.append(slab.getvalue())
            slab = io.StringIO()
    return slabs or [slab.getvalue()]


def cut(text, median, rng):
    start = 0
    while start < len(text):
        end = start + 1 + int(median * rng.lognormvariate(0, 0.8))
        yield text[start:end]
        start = end


def write(path, shape, slabs):
    """Gives each slab's texts once it has written them."""
    _, median, turns = SHAPES[shape]
    rng, roles = random.Random(0), ("user", "assistant") * turns
    with ExitStack() as stack:
        if shape == "parquet":
            file = stack.enter_context(pq.ParquetWriter(path, pa.schema({"id": pa.int64(), "text": pa.string()})))
        else:
            file = stack.enter_context(OPENERS.get(path.suffix, open)(path, "wb"))
        for slab in slabs:
            texts = list(cut(slab, median, rng))
            rows = [{"id": index, "text": text} for index, text in enumerate(texts)]
            if turns:
                chats = (zip(roles, chat, strict=False) for chat in batched(texts, turns, strict=False))
                rows = [{"messages": [{"role": role, "content": text} for role, text in chat]} for chat in chats]
            if shape == "text":
                # Each piece starts and ends at the edge of a word, so their counts add up to the file's.
                texts = [f" and {text} end" for text in texts]
                file.write("".join(texts).encode())
            elif shape == "parquet":
                file.write_table(pa.Table.from_pylist(rows))
            else:
                file.write(b"".join(json.dumps(row, ensure_ascii=False).encode() + b"\n" for row in rows))
            yield texts


def time_bare(tokenizer, slabs):
    size = tokens = seconds = cpu = 0
    for texts in slabs:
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


def model_files(model_id):
    """The path of its tokenizer.json, and its Jinja template if it has one."""
    registry = zenbat.Registry.discover()
    model = registry.resolve(model_id)
    if not isinstance(model.tokenizer, zenbat.TokenizerJson | zenbat.TransformersTokenizer):
        sys.exit(f"{model.id} has no tokenizer.json for the bare tokenizer to read")
    template = ""
    if isinstance(model.template, zenbat.JinjaTemplate):
        path = registry.store.fetch(model.id, model.template.file).path
        template = read_sources(path, is_json=model.template.file.name.endswith(".json"))["default"]
    return str(registry.store.fetch(model.id, model.tokenizer.file).path), template


def peer_rate(arguments, path, shape, corpus):
    tokenizer_file, template = model_files(arguments.model)
    if not arguments.peer or shape not in ("parquet", "chats") or (shape == "chats" and not template):
        return None
    size = sum(len(text.encode()) for texts in write(path, shape, corpus[:2]) for text in texts)
    # -P keeps this file from being imported as `datasets`.
    command = [arguments.peer, "-P", Path(__file__).with_name("datasets_peer.py"), tokenizer_file, path, template]
    expected, seconds = subprocess.run(command, check=True, stdout=subprocess.PIPE).stdout.split()
    if (tokens := time_command(arguments.model, path)[0]) != int(expected):
        sys.exit(f"{shape}: zenbat counted {tokens:,} tokens, and transformers {int(expected):,}")
    return size / 1e6 / float(seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default="GLM-5.2-3BIT-REAP")
    parser.add_argument("--megabytes", type=int, default=1000)
    parser.add_argument("--shapes", default="parquet,gzip,chats", help=f"of {', '.join(SHAPES)}")
    parser.add_argument("--corpus", default=sysconfig.get_path("purelib"))
    parser.add_argument("--peer", metavar="PYTHON")
    arguments = parser.parse_args()
    tokenizer = Tokenizer.from_file(model_files(arguments.model)[0])
    tokenizer.truncation = tokenizer.padding = None
    tokenizer, corpus = tokenizer.compile(), read_corpus(arguments.corpus)

    print("| Shape | Text, MB | Bare, MB/s | zenbat, MB/s | Of bare | By CPU time | Memory, MB | Beside `map` |")
    print("|---|--:|--:|--:|--:|--:|--:|--:|")
    for shape in arguments.shapes.split(","):
        with tempfile.TemporaryDirectory() as folder:
            path = Path(folder, SHAPES[shape][0])
            slabs = islice(cycle(corpus), max(1, arguments.megabytes * 1_000_000 // SLAB))
            size, expected, bare, bare_cpu = time_bare(tokenizer, write(path, shape, slabs))
            tokens, seconds, cpu, peak = time_command(arguments.model, path)
            if tokens != expected and not SHAPES[shape][2]:
                sys.exit(f"{shape}: zenbat counted {tokens:,} tokens, and the bare tokenizer {expected:,}")
            peer = peer_rate(arguments, path, shape, corpus)
        rates = f"{size / bare:.0f} | {size / seconds:.0f} | {bare / seconds:.0%} | {bare_cpu / cpu:.0%}"
        beside = f"{size / seconds / peer:.0f}x" if peer else ""
        print(f"| {shape} | {size:,.0f} | {rates} | {peak:.0f} | {beside} |", flush=True)


if __name__ == "__main__":
    main()
