"""zenbat beside its peers, in one run, on the same files and the same bodies. `make bench` sets the peers up.

Contenders take turns, batch by batch, so that a noisy moment hits them all. A time is the median batch's, and a speed
is the median of the batches' ratios. The exit status is 1 if counts differ.
"""

import argparse
import json
import os
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable
from contextlib import ExitStack, contextmanager
from functools import cache
from pathlib import Path
from statistics import mean, median
from typing import NamedTuple

import servers
import workloads

import zenbat

HERE = Path(__file__).parent
WARM_UP = 2
OURS, REFERENCE = "zenbat, HTTP", "vllm-rs"
EMPTY, BARE = "empty handler", "parsing and tokenizing alone"
# By format: the path, the reply's field, and what makes the twin of a Chat Completions request.
FORMATS = {
    "Chat Completions": ("/v1/tokenize", "tokens", dict),
    "Messages": ("/v1/messages/count_tokens", "input_tokens", workloads.as_messages),
    "Responses": ("/v1/responses/input_tokens", "input_tokens", workloads.as_responses),
}


class Workload(NamedTuple):
    # From a seed to one batch of bodies.
    make: Callable[[int], list[dict]]
    format: str = "Chat Completions"
    connections: int = 1


def all_workloads(model):
    def growing(seed):
        return list(workloads.growing_chat(seed, model))

    def short(seed):
        return list(workloads.short_chats(seed, model, 60))

    def unseen(count):
        return lambda seed: [workloads.agent_chat(seed + n, model) for n in range(count)]

    def texts(count, make):
        return lambda seed: [{"model": model, "text": make(seed + n)} for n in range(count)]

    return {
        **{f"Growing chat, {name}": Workload(growing, name) for name in FORMATS},
        **{f"Shared prefix, {name}": Workload(short, name) for name in FORMATS},
        "Unseen 400 KB chat": Workload(unseen(20)),
        "Unseen 100 KB text": Workload(texts(60, workloads.text)),
        "Unseen chats, 8 connections": Workload(unseen(64), connections=8),
        "Tiny text": Workload(texts(1000, "Hello, world {}".format)),
    }


# A contender takes a workload, a batch of its bodies, and their bytes in the workload's format.
# It gives counts, CPU seconds and wall seconds.
def over_http(server):
    def run(workload, _, sent):
        path, field, _ = FORMATS[workload.format]
        replies, cpu, wall = server.measure(path, sent, workload.connections)
        return [json.loads(reply)[field] for reply in replies], cpu, wall

    return run


def vllm_rs(server):
    """It renders no other format, so it always gets the Chat Completions twin."""

    def run(workload, bodies, _):
        is_text = "text" in bodies[0]
        sent = [workloads.encode({"model": b["model"], "prompt": b["text"]} if is_text else b) for b in bodies]
        path = "/v1/completions/render" if is_text else "/v1/chat/completions/render"
        replies, cpu, wall = server.measure(path, sent, workload.connections)
        return [reply.partition(b'"token_ids":[')[2].partition(b"]")[0].count(b",") + 1 for reply in replies], cpu, wall

    return run


def library(counter):
    """The hardest case for a cache: equal strings, but none that it has seen as objects."""

    def run(_, __, sent):
        bodies = list(map(json.loads, sent))
        cpu, wall = time.process_time(), time.perf_counter()
        counts = [counter.count(body.get("text", body)) for body in bodies]
        return counts, time.process_time() - cpu, time.perf_counter() - wall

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

        def run(_, bodies, __):
            # They are slow and keep nothing between requests, so they count one large body in 32.
            step = 32 if len(bodies) < 100 else 1
            counts, cpu, wall = zip(*map(ask, bodies[step // 4 :: step]), strict=True)
            spread = [None] * len(bodies)
            spread[step // 4 :: step] = counts
            return spread, mean(cpu) * len(bodies), mean(wall) * len(bodies)

        yield run


def compare(workload, contenders, seeds):
    """For each contender, its figures. Speeds and counts are held against vllm-rs, or else against zenbat."""
    batches = []
    for seed in seeds:
        bodies = workload.make(seed)
        sent = [workloads.encode(FORMATS[workload.format][2](body)) for body in bodies]
        batches.append({name: run(workload, bodies, sent) for name, run in contenders.items()})
    reference = REFERENCE if REFERENCE in contenders else OURS

    def figures(name):
        pairs = [(batch[name], batch[reference]) for batch in batches]
        timed = pairs[WARM_UP:]
        return {
            "cpu_ms": median(cpu / len(counts) * 1000 for (counts, cpu, _), _ in timed),
            "per_second": median(len(counts) / wall for (counts, _, wall), _ in timed),
            "by_cpu": median(theirs[1] / own[1] for own, theirs in timed),
            "by_rate": median(theirs[2] / own[2] for own, theirs in timed),
            "equal": all(a in (None, b) for own, theirs in pairs for a, b in zip(own[0], theirs[0], strict=True)),
        }

    return {name: figures(name) for name in contenders}


def arguments():
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("only", nargs="*", metavar="WORD", help="only the workloads with one of these in their name")
    parser.add_argument("--model", default="GLM-5.2-3BIT-REAP", help="for peers, one with a Jinja template")
    parser.add_argument("--vllm-rs", help="the program")
    parser.add_argument("--transformers", help="a Python that has it")
    parser.add_argument("--litellm", help="a Python that has it")
    parser.add_argument("--other", help="the `zenbat` program of another installation")
    parser.add_argument("--floor", action="store_true", help="also the handlers of bare_app.py")
    parser.add_argument("--batches", type=int, default=9)
    parser.add_argument("--json", type=Path, help="also write the results here, for plot.py")
    return parser.parse_args()


def main():
    options, results = arguments(), {}
    counter = zenbat.counter(options.model)
    with ExitStack() as stack:
        enter = stack.enter_context
        folder = servers.checkpoint(counter, Path(enter(tempfile.TemporaryDirectory()), "model"))

        @cache
        def installation(program, workers):
            server = enter(servers.zenbat("--workers", workers, "--preload", options.model, program=program))
            server.wait_until_ready()
            return over_http(server)

        peers, in_process = {}, {"zenbat, library": library(counter)}
        if options.vllm_rs:
            flags = ("--tool-call-parser", "hermes", "--served-model-name", options.model)
            peers[REFERENCE] = vllm_rs(enter(servers.serve(options.vllm_rs, "render", folder, *flags)))
        for name, factory in ((EMPTY, "reading"), (BARE, "tokenizing")) if options.floor else ():
            uvicorn = (sys.executable, "-m", "uvicorn", "--no-access-log", "--app-dir", HERE, "--factory")
            server = servers.serve(*uvicorn, f"bare_app:{factory}", env={"TOKENIZER_JSON": f"{folder}/tokenizer.json"})
            peers[name] = over_http(enter(server))
        for name, python in (("transformers", options.transformers), ("LiteLLM", options.litellm)):
            if python:
                in_process[name] = enter(python_peer(python, name, folder))

        print("| Work | Contender | CPU ms | Per second | Speed by CPU | Speed by rate | Equal counts |")
        print("|---|---|--:|--:|--:|--:|---|")
        for index, (title, workload) in enumerate(all_workloads(options.model).items()):
            if options.only and not any(word.lower() in title.lower() for word in options.only):
                continue
            # vllm-rs uses every core, and zenbat does so with a worker for each.
            workers = min(workload.connections, os.process_cpu_count())
            contenders = {OURS: installation(None, workers)}
            if options.other:
                contenders["other zenbat, HTTP"] = installation(options.other, workers)
            contenders |= peers | (in_process if workload.connections == 1 else {})
            if not title.startswith("Unseen") or workload.connections > 1:
                contenders.pop(BARE, None)
            seeds = [index * 10**7 + batch * 10**4 for batch in range(WARM_UP + options.batches)]
            rows = results[title] = compare(workload, contenders, seeds)
            for name, row in rows.items():
                figures = "{cpu_ms:.3g} | {per_second:,.0f} | {by_cpu:.2f}x | {by_rate:.2f}x".format_map(row)
                same = "" if name in (EMPTY, BARE) else "yes" if row["equal"] else "no"
                print(f"| {title} | {name} | {figures} | {same} |", flush=True)
    if options.json:
        options.json.write_text(json.dumps(results))
    # LiteLLM estimates a chat without its template.
    wrong = {name for rows in results.values() for name, row in rows.items() if not row["equal"]}
    if wrong := wrong - {"LiteLLM", EMPTY, BARE}:
        sys.exit(f"counts differ: {'; '.join(wrong)}")


if __name__ == "__main__":
    main()
