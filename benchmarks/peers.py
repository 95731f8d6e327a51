"""zenbat beside its peers, in one run, on the same files and the same bodies. `make bench` sets the peers up.

Contenders take turns, batch by batch, so that a noisy moment hits them all. A figure is the median batch.
"""

import argparse
import json
import os
import statistics
import subprocess
import sys
import tempfile
import time
from contextlib import ExitStack, contextmanager
from pathlib import Path

import servers
import tokenizers
import workloads

import zenbat

HERE = Path(__file__).parent
BATCHES = 15
WARM_UP = 2


def batches(model):
    """For each kind of work, a function from a seed to one batch of bodies."""

    def unseen(seed):
        return [workloads.agent_chat(seed + index, model) for index in range(20)]

    def growing(seed):
        return list(workloads.growing_chat(seed, model))

    return {
        "Growing chat, 200 to 600 KB": growing,
        "Growing chat, Messages format": growing,
        "Unseen 400 KB chat": unseen,
        "Unseen 400 KB chat, Messages format": unseen,
        "Unseen 100 KB text": lambda seed: [{"model": model, "text": workloads.text(seed + n)} for n in range(60)],
        "Tiny text": lambda seed: [{"model": model, "text": f"Hello, world {seed + n}"} for n in range(2000)],
    }


# A contender takes bodies and whether to send their Messages twins. It gives counts, CPU seconds and wall seconds.
def over_http(server, connections):
    def run(bodies, as_messages):
        path = "/v1/messages/count_tokens" if as_messages else "/v1/tokenize"
        sent = [workloads.encode(workloads.as_messages(body) if as_messages else body) for body in bodies]
        replies, cpu, wall = server.measure(path, sent, connections)
        return [json.loads(reply)["input_tokens" if as_messages else "tokens"] for reply in replies], cpu, wall

    return run


def vllm_rs(server, connections):
    """It has no Messages route, so it always gets the Chat Completions twin."""

    def run(bodies, _):
        is_text = "text" in bodies[0]
        sent = [workloads.encode({"model": b["model"], "prompt": b["text"]} if is_text else b) for b in bodies]
        replies, cpu, wall = server.measure(f"/v1/{'' if is_text else 'chat/'}completions/render", sent, connections)
        return [len((reply[0] if is_text else reply)["token_ids"]) for reply in map(json.loads, replies)], cpu, wall

    return run


def in_process(count):
    def run(bodies, as_messages):
        twins = map(workloads.as_messages, bodies) if as_messages else bodies
        fresh = [json.loads(workloads.encode(body)) for body in twins]
        cpu, wall = time.process_time(), time.perf_counter()
        return [count(body) for body in fresh], time.process_time() - cpu, time.perf_counter() - wall

    return run


@contextmanager
def python_peer(python, name, folder):
    env = os.environ | servers.QUIET | {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "TRANSFORMERS_VERBOSITY": "error"}
    command = [python, HERE / "python_peer.py", name, folder]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, env=env) as process:

        def ask(body):
            process.stdin.write(workloads.encode(body) + b"\n")
            process.stdin.flush()
            return json.loads(process.stdout.readline())

        def run(bodies, _):
            # They are slow and keep nothing between requests, so they count one large body in eight.
            step = 8 if len(bodies) < 100 else 1
            counts, cpu, wall = zip(*map(ask, bodies[step // 2 :: step]), strict=True)
            spread = [None] * len(bodies)
            spread[step // 2 :: step] = counts
            return spread, statistics.mean(cpu) * len(bodies), statistics.mean(wall) * len(bodies)

        yield run


def compare(work, make_batch, contenders, first_seed):
    samples = {name: [] for name in contenders}
    equal = dict.fromkeys(contenders, True)
    for batch in range(WARM_UP + BATCHES):
        bodies, expected = make_batch(first_seed + batch * 10_000), None
        for name, run in contenders.items():
            counts, cpu, wall = run(bodies, "Messages" in work)
            expected = expected or counts
            equal[name] &= all(count in (None, ours) for count, ours in zip(counts, expected, strict=True))
            samples[name].append((cpu / len(bodies) * 1000, len(bodies) / wall))
    medians = {
        name: [statistics.median(x) for x in zip(*rows[WARM_UP:], strict=True)] for name, rows in samples.items()
    }
    return {name: {"cpu_ms": cpu, "per_second": rate, "equal": equal[name]} for name, (cpu, rate) in medians.items()}


def main():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--model", default="GLM-5.2-3BIT-REAP", help="one with tokenizer.json and chat_template.jinja")
    parser.add_argument("--vllm-rs", help="the program")
    parser.add_argument("--transformers", help="a Python that has it")
    parser.add_argument("--litellm", help="a Python that has it")
    parser.add_argument("--connections", type=int, default=1)
    parser.add_argument("--workers", type=int, default=1, help="zenbat's; vllm-rs always uses every core")
    parser.add_argument("--json", type=Path, help="also write the results here, for plot.py")
    options = parser.parse_args()

    counter = zenbat.counter(options.model)
    with ExitStack() as stack:
        folder = servers.checkpoint(counter, Path(stack.enter_context(tempfile.TemporaryDirectory()), "model"))
        ours = stack.enter_context(servers.zenbat("--workers", options.workers))
        everywhere = {
            "zenbat, HTTP": over_http(ours, options.connections),
            "zenbat, library": in_process(lambda body: counter.count(body.get("text", body))),
        }
        if options.vllm_rs:
            flags = ("--tool-call-parser", "hermes", "--served-model-name", options.model)
            server = stack.enter_context(servers.serve(options.vllm_rs, "render", folder, *flags))
            everywhere["vllm-rs"] = vllm_rs(server, options.connections)
        for name, python in (("transformers", options.transformers), ("LiteLLM", options.litellm)):
            if python:
                everywhere[name] = stack.enter_context(python_peer(python, name, folder))
        bare = tokenizers.Tokenizer.from_file(str(folder / "tokenizer.json")).compile()
        tokenizers.set_max_threads(1)
        granian = (sys.executable, "-m", "granian", "--interface", "asgi", "--working-dir", HERE, "empty_app:app")
        empty = stack.enter_context(servers.serve(*granian))
        floors = {
            "Unseen 100 KB text": {
                "bare tokenizer": in_process(lambda body: len(bare.encode(body["text"], add_special_tokens=False)))
            },
            "Tiny text": {"empty handler": over_http(empty, options.connections)},
        }

        results = {}
        print("| Work | Contender | CPU ms | Per second | CPU against zenbat, HTTP | Equal counts |")
        print("|---|---|--:|--:|--:|---|")
        for index, (work, make_batch) in enumerate(batches(options.model).items()):
            rows = results[work] = compare(work, make_batch, everywhere | floors.get(work, {}), index * 10**6)
            for name, row in rows.items():
                ratio = row["cpu_ms"] / rows["zenbat, HTTP"]["cpu_ms"]
                same = "" if name == "empty handler" else "yes" if row["equal"] else "no"
                print(f"| {work} | {name} | {row['cpu_ms']:.3g} | {row['per_second']:,.0f} | {ratio:.2f}x | {same} |")
    if options.json:
        options.json.write_text(json.dumps(results))
    # LiteLLM estimates a chat without its template.
    wrong = {name for rows in results.values() for name, row in rows.items() if not row["equal"]}
    if wrong := wrong - {"LiteLLM", "empty handler"}:
        sys.exit(f"counts differ: {', '.join(wrong)}")


if __name__ == "__main__":
    main()
