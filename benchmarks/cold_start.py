"""Whole commands with their files cached, beside a transformers script and, if given, another zenbat.

Run: python benchmarks/cold_start.py --transformers PYTHON [--baseline ZENBAT] [MODEL]...
PYTHON has transformers and jinja2. A MODEL is a hub repository, which may be in ZENBAT_MODEL_DIR.
"""

import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from pathlib import Path
from resource import RUSAGE_CHILDREN, getrusage

import click

import zenbat

ZENBAT = Path(sys.executable).with_name("zenbat")
SCRIPT = """
import json, sys
from transformers import AutoTokenizer
tokenizer = AutoTokenizer.from_pretrained(sys.argv[1])
messages = json.load(open(sys.argv[2]))["messages"]
print(len(tokenizer.apply_chat_template(messages, add_generation_prompt=True).input_ids))
"""
# The first run leaves bytecode, as an installer would.
ENVIRONMENT = {name: value for name, value in os.environ.items() if name != "PYTHONDONTWRITEBYTECODE"}


def run(command, environment):
    """Its output, its wall-clock seconds and its CPU seconds."""
    start, cpu = time.perf_counter(), sum(getrusage(RUSAGE_CHILDREN)[:2])
    output = subprocess.run(command, env=environment, check=True, capture_output=True, text=True).stdout
    return output, time.perf_counter() - start, sum(getrusage(RUSAGE_CHILDREN)[:2]) - cpu


def commands(model, request, transformers, baseline):
    registry = zenbat.Registry.discover()
    files = registry.resolve(model).files
    # An older zenbat knows only the built-in ids.
    old_id = next((built_in.id for built_in in registry if built_in.files == files), None)
    for arguments in (["count"], ["count", "--chat"], ["explain"]):
        yield f"zenbat {' '.join(arguments)}", [ZENBAT, *arguments, "-m", model, request]
        if baseline and old_id:
            yield f"baseline {' '.join(arguments)}", [baseline, *arguments, "-m", old_id, request]
    folder = Path(os.environ.get("ZENBAT_MODEL_DIR", ""), model)
    yield "transformers", [transformers, "-c", SCRIPT, folder if folder.is_dir() else model, request]


@click.command()
@click.argument("models", nargs=-1)
@click.option("--transformers", required=True, metavar="PYTHON")
@click.option("--baseline", metavar="ZENBAT")
@click.option("--rounds", default=5)
def main(models, transformers, baseline, rounds):
    text = Path(__file__).read_text()
    turns = [("system", "You review code."), ("user", text), ("assistant", "It looks fine."), ("user", "Are you sure?")]
    print("| Model | Command | Wall, s | CPU, s |\n|---|---|--:|--:|")
    with tempfile.NamedTemporaryFile("w", suffix=".json") as request:
        json.dump({"messages": [{"role": role, "content": content} for role, content in turns]}, request)
        request.flush()
        for model in models or ["HuggingFaceTB/SmolLM2-135M-Instruct"]:
            contenders = dict(commands(model, request.name, transformers, baseline))
            outputs = {name: run(command, ENVIRONMENT)[0] for name, command in contenders.items()}
            assert outputs["zenbat count --chat"] == outputs["transformers"], "the counts differ"
            # They take turns, so that a noisy moment hits them all. Offline, transformers does not wait for the hub.
            offline = ENVIRONMENT | {"HF_HUB_OFFLINE": "1"}
            samples = [[run(command, offline)[1:] for command in contenders.values()] for _ in range(rounds)]
            for name, times in zip(contenders, zip(*samples, strict=True), strict=True):
                wall, cpu = map(statistics.median, zip(*times, strict=True))
                print(f"| {model} | {name} | {wall:.2f} | {cpu:.2f} |", flush=True)


if __name__ == "__main__":
    main()
