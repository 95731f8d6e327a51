"""Counts a folder of Parquet files, or of any other dataset files, on a Dask cluster: a task for each file.

    pip install 'zenbat[arrow]' 'dask[distributed]'
    python examples/dask_count.py MODEL corpus/ [--scheduler tcp://HOST:8786]

A counter pickles as the model's id and settings, and each worker process loads the tokenizer once, however many tasks
it is sent. So every worker needs zenbat, the same plugins, the files at the same path, and the hub or the model folder.
"""

import argparse
import sys
from glob import glob

from dask.distributed import Client

import zenbat
from zenbat.datasets import count_dataset, find_sources


def count_file(file: str, counter: zenbat.Counter) -> int:
    return count_dataset(counter, file, workers=1).tokens


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("model")
    parser.add_argument("files", help="a folder or a pattern")
    parser.add_argument("--scheduler", help="a running cluster's address; by default one is started on this machine")
    arguments = parser.parse_args()
    sources = find_sources(glob(arguments.files))  # noqa: PTH207
    # A dataset's folder also holds its README.
    files = [source.name for source in sources if source.has_rows or source.error]
    if not files:
        sys.exit(f"{arguments.files} has no dataset files")
    with Client(arguments.scheduler) if arguments.scheduler else Client(dashboard_address=None) as client:
        print(sum(client.gather(client.map(count_file, files, counter=zenbat.counter(arguments.model), pure=False))))
