"""Counts the texts in JSON Lines files on a Dask cluster.

    pip install "dask[distributed]"
    python examples/dask_count.py MODEL 'corpus/*.jsonl' [--scheduler tcp://HOST:8786]

A counter pickles as the model's id and settings, and each worker process loads the tokenizer once, however many tasks
it is sent. So every worker needs zenbat, the same plugins, and the hub or the model folder at the same path.
"""

import argparse
import json
from collections.abc import Iterable

import dask.bag
from dask.distributed import Client

import zenbat


def count_partition(lines: Iterable[str], counter: zenbat.Counter) -> list[int]:
    counter.load(chat=False)
    return counter.count_texts([json.loads(line)["text"] for line in lines if line.strip()])


def count_tokens(counter: zenbat.Counter, files: str, blocksize: str = "32MiB") -> int:
    lines = dask.bag.read_text(files, blocksize=blocksize, encoding="utf-8-sig", linedelimiter="\n")
    return lines.map_partitions(count_partition, counter).sum().compute()


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("files", help="a path or a pattern")
    parser.add_argument("--scheduler", help="a running cluster's address; by default one is started on this machine")
    arguments = parser.parse_args()
    with Client(arguments.scheduler) if arguments.scheduler else Client(dashboard_address=None):
        print(count_tokens(zenbat.counter(arguments.model), arguments.files))
