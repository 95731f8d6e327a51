"""Every model that loads here, on the same chats: server CPU per request.

Run: python benchmarks/models.py
"""

import statistics
from contextlib import ExitStack

import servers
import workloads

import zenbat

WARM_UP, BATCHES = 2, 5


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


def main():
    registry = zenbat.Registry.discover()
    models = [model.id for model in registry if has_files(registry, model)]
    with ExitStack() as stack:
        # A server for each, since they get the same chats, which a server remembers.
        contenders = {model: stack.enter_context(servers.zenbat()) for model in models}
        growing = take_turns(contenders, lambda seed: list(workloads.growing_chat(seed, "")))
        unseen = take_turns(contenders, lambda seed: [workloads.agent_chat(seed + n, "") for n in range(1, 21)])
    print("| Model | Growing chat, ms | Unseen chat, ms |\n|---|--:|--:|")
    for model in models:
        print(f"| {model} | {growing[model]:.2f} | {unseen[model]:.2f} |")


if __name__ == "__main__":
    main()
