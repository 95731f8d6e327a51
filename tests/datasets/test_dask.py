import os
import pickle
import subprocess
import sys
from pathlib import Path

import pyarrow as pa
import pyarrow.parquet as pq

from support.dataset_files import bare_count
from support.reference import STARTER

EXAMPLE = Path(__file__).parents[2] / "examples" / "dask_count.py"
# The starter's tokenizer, which notes each process that loads it.
PLUGIN = f"""
import os
from dataclasses import dataclass

from zenbat import Model, TokenizerJson, hookimpl
from zenbat_models.smollm import TOKENIZER


@dataclass(frozen=True)
class Noted(TokenizerJson):
    def load(self, paths):
        with open(os.environ["LOADS"], "a") as loads:
            print(os.getpid(), file=loads)
        return super().load(paths)


@hookimpl
def zenbat_models():
    return [Model("noted-{STARTER}", Noted(TOKENIZER))]
"""


def test_a_loaded_counter_pickles_small(counter):
    counter.load()
    assert len(pickle.dumps(counter)) < 1_000


def test_the_example_counts_exactly_and_each_worker_loads_once(tmp_path):
    texts = [f"Text number {n}: Grüße\u2028und so weiter" for n in range(240)]
    for part in range(24):
        pq.write_table(pa.table({"text": texts[part::24]}), tmp_path / f"part{part}.parquet")
    (tmp_path / "README.md").write_text("Not a part of the total")
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "noted.py").write_text(PLUGIN)
    result = subprocess.run(
        [sys.executable, EXAMPLE, f"noted-{STARTER}", tmp_path],
        env=os.environ | {"ZENBAT_PLUGIN_DIR": str(tmp_path / "plugins"), "LOADS": str(tmp_path / "loads")},
        capture_output=True,
        text=True,
        timeout=120,
        check=False,
    )
    assert result.stdout == f"{sum(map(bare_count, texts))}\n", result.stderr
    loads = (tmp_path / "loads").read_text().split()
    assert len(loads) == len(set(loads))
