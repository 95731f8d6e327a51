"""Every model that loads here, on the same chats: server CPU per request, and the command line's start-up.

Run: python benchmarks/models.py
"""

import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack
from pathlib import Path

import servers
import workloads

import zenbat

ZENBAT = Path(sys.executable).with_name("zenbat")
WARM_UP, BATCHES = 2, 15


def has_files(registry, model):
    return all(registry.store.find(model.id, file) for file in model.files)


def take_turns(contenders, make_batch):
    """Each model's median CPU ms. They take turns, batch by batch, so that a noisy moment hits them all."""
    samples = {model: [] for model in contenders}
    for seed in range(WARM_UP + BATCHES):
        bodies = make_batch(seed * 1000)
        for model, server in contenders.items():
            sent = [workloads.encode(body | {"model": model}) for body in bodies]
            samples[model].append(server.measure("/v1/tokenize", sent)[1] / len(sent) * 1000)
    return {model: statistics.median(times[WARM_UP:]) for model, times in samples.items()}


def command_seconds(*arguments):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([ZENBAT, *arguments], check=True, capture_output=True)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    registry = zenbat.Registry.discover()
    models = [model.id for model in registry if has_files(registry, model)]
    with ExitStack() as stack:
        # A server for each, since they get the same chats, and a worker has one express engine.
        contenders = {model: stack.enter_context(servers.zenbat()) for model in models}
        growing = take_turns(contenders, lambda seed: list(workloads.growing_chat(seed, "")))
        unseen = take_turns(contenders, lambda seed: [workloads.agent_chat(seed + n, "") for n in range(1, 21)])
    print(f"`zenbat --help`: {command_seconds('--help'):.2f} s\n")
    print(
        "| Model | Growing chat, ms | Unseen chat, ms | `zenbat count`, s | With `--chat`, s |\n|---|--:|--:|--:|--:|"
    )
    with tempfile.NamedTemporaryFile(buffering=0) as request:
        request.write(workloads.encode(workloads.agent_chat(0, "", 50_000)))
        for model in models:
            text, chat = (command_seconds("count", "-m", model, *x) for x in ([__file__], ["--chat", request.name]))
            print(f"| {model} | {growing[model]:.2f} | {unseen[model]:.2f} | {text:.2f} | {chat:.2f} |")


if __name__ == "__main__":
    main()
