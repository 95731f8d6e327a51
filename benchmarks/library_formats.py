"""gpt-oss and Mistral Nemo beside GLM, in the library: median CPU ms for a 400 KB agent chat.

Run: ZENBAT_MODEL_DIR=FOLDER python benchmarks/library_formats.py
"""

import statistics
import time
from copy import deepcopy

import workloads

import zenbat

MODELS = ("zai-org/GLM-5.2", "openai/gpt-oss-20b", "mistralai/Mistral-Nemo-Instruct-2407")
WARM_UP, BATCHES = 2, 5


def plain(body):
    """Mistral Nemo takes no reasoning, no text beside a call, and only ids of nine letters and digits."""
    body = deepcopy(body)
    for message in body["messages"]:
        message.pop("reasoning_content", None)
        for call in message.get("tool_calls", ()):
            message["content"], call["id"] = None, call["id"].removeprefix("call_").zfill(9)
        if message["role"] == "tool":
            message["tool_call_id"] = message["tool_call_id"].removeprefix("call_").zfill(9)
    return workloads.encode(body)


def main():
    known = {"tools": workloads.agent_chat(0, "")["tools"]}
    loads = {
        "Growing chat": lambda seed: workloads.growing_chat(1000 + seed, ""),
        "Unseen chat, known tools": lambda seed: [
            workloads.agent_chat(2000 + 5 * seed + n, "") | known for n in range(5)
        ],
        "Unseen chat and tools": lambda seed: [workloads.agent_chat(3000 + 5 * seed + n, "") for n in range(5)],
    }
    counters = [zenbat.counter(model) for model in MODELS]
    for counter in counters:
        counter.load()
    print(f"| | {' | '.join(MODELS)} |\n|---|--:|--:|--:|")
    for name, make_batch in loads.items():
        samples = {counter: [] for counter in counters}
        for seed in range(WARM_UP + BATCHES):
            bodies = list(map(plain, make_batch(seed)))
            for counter, times in samples.items():
                start = time.process_time()
                for body in bodies:
                    counter.count(body)
                times.append((time.process_time() - start) / len(bodies) * 1000)
        print(f"| {name} | {' | '.join(f'{statistics.median(times[WARM_UP:]):.1f}' for times in samples.values())} |")


if __name__ == "__main__":
    main()
