"""Every model that loads here, on the same chats: server CPU per request, and the command line's start-up.

Run: python benchmarks/models.py
"""

import statistics
import subprocess
import sys
import time
from pathlib import Path

import servers
import workloads

import zenbat

ZENBAT = Path(sys.executable).with_name("zenbat")


def has_files(registry, model):
    return all(registry.store.find(model.id, file) for file in model.files)


def cpu_ms(server, bodies):
    return server.measure("/v1/tokenize", list(map(workloads.encode, bodies)))[1] / len(bodies) * 1000


def command_seconds(*arguments):
    times = []
    for _ in range(5):
        start = time.perf_counter()
        subprocess.run([ZENBAT, *arguments], check=True, stdout=subprocess.DEVNULL)
        times.append(time.perf_counter() - start)
    return statistics.median(times)


def main():
    registry = zenbat.Registry.discover()
    print(f"`zenbat --help`: {command_seconds('--help'):.2f} s\n")
    print("| Model | Growing chat, ms | Unseen chat, ms | `zenbat count`, s |\n|---|--:|--:|--:|")
    for model in (model.id for model in registry if has_files(registry, model)):
        # A server of its own, since the others have seen these chats.
        with servers.zenbat() as server:
            growing = [cpu_ms(server, list(workloads.growing_chat(seed, model))) for seed in range(7)]
            unseen = [
                cpu_ms(server, [workloads.agent_chat(s * 100 + n, model) for n in range(20)]) for s in range(1, 8)
            ]
        seconds = command_seconds("count", "-m", model, __file__)
        print(
            f"| {model} | {statistics.median(growing[2:]):.2f} | {statistics.median(unseen[2:]):.2f} | {seconds:.2f} |"
        )


if __name__ == "__main__":
    main()
