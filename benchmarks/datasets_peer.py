"""Counts a file with `datasets.map` and transformers on all cores, and prints the total and the seconds that it took.

The time is that of `map` alone: it leaves out the imports, loading the tokenizer, and converting the file to Arrow.
"""

import sys
import tempfile
import time

from transformers import PreTrainedTokenizerFast

import datasets

tokenizer_file, path, template = sys.argv[1:]
tokenizer = PreTrainedTokenizerFast(tokenizer_file=tokenizer_file, chat_template=template or None)


def lengths(rows):
    if "text" in rows:
        encoded = tokenizer(rows["text"], add_special_tokens=False, return_attention_mask=False)
    else:
        encoded = tokenizer.apply_chat_template(rows["messages"], add_generation_prompt=True)
    return {"tokens": list(map(len, encoded["input_ids"]))}


if __name__ == "__main__":
    datasets.disable_progress_bars()
    with tempfile.TemporaryDirectory() as cache:
        kind = "parquet" if path.endswith(".parquet") else "json"
        rows = getattr(datasets.Dataset, f"from_{kind}")(path, cache_dir=cache)
        start = time.perf_counter()
        # The tokenizer spreads a batch over the cores.
        counted = rows.map(lengths, batched=True, remove_columns=rows.column_names)
        print(sum(counted["tokens"]), time.perf_counter() - start)
