"""Times explain, fit, split and compare against a plain count, in the library, over HTTP and on the command line.

    python benchmarks/insight.py [--model ID] [--compare ID,ID] [--only library,http,command,scaling]

Figures are CPU milliseconds for one call. "unseen" inputs are all different. "repeated" ones are sent again, so a plain
count finds them in its caches. Fit's budget is half the count, and compare's plain count is on one model only.
"""

import argparse
import itertools
import json
import resource
import statistics
import subprocess
import sys
import time
from pathlib import Path

import servers
import workloads

import zenbat

STARTER = "SmolLM2-135M-Instruct"
PIECE_TOKENS = 512
seeds = itertools.count()


def small_chat(seed, model):
    roles = ["user", "assistant"] * 5 + ["user"]
    messages = [{"role": role, "content": workloads.text(f"{seed} {at}", 200)} for at, role in enumerate(roles)]
    return {"model": model, "messages": messages}


def long_chat(model, messages):
    turns = [{"role": ("user", "assistant")[at % 2], "content": f"Message number {at}."} for at in range(messages)]
    return {"model": model, "messages": turns}


def inputs(model):
    """Name, a maker of bodies, and the number of calls to time."""
    return [
        ("1 KB chat", lambda: small_chat(next(seeds), model), 100),
        ("400 KB chat", lambda: workloads.agent_chat(next(seeds), model), 10),
        ("400 KB Messages", lambda: workloads.as_messages(workloads.agent_chat(next(seeds), model)), 10),
        ("1 KB text", lambda: {"model": model, "text": workloads.text(next(seeds), 1_000)}, 100),
        ("3 MB text", lambda: {"model": model, "text": workloads.text(next(seeds), 3_000_000)}, 2),
    ]


def features(body):
    return ["count", "explain", "fit", "compare", *(["split"] if "text" in body else [])]


def budget_for(feature, body):
    """From the size, since a count would fill the caches."""
    return PIECE_TOKENS if feature == "split" else len(workloads.encode(body)) // 8


def in_library(feature, bodies, compared):
    seconds = []
    for body in bodies:
        subject, budget = body.get("text") or workloads.encode(body), budget_for(feature, body)
        arguments = (body["model"], subject, budget) if feature in ("fit", "split") else (body["model"], subject)
        started = time.process_time()
        if feature == "compare":
            zenbat.compare(subject, models=compared)
        else:
            getattr(zenbat, feature)(*arguments)
        seconds.append(time.process_time() - started)
    return statistics.median(seconds)


def over_http(server):
    def measure(feature, bodies, compared):
        counting = "/v1/messages/count_tokens" if "system" in bodies[0] else "/v1/tokenize"
        sent = [workloads.encode(body | {"budget": budget_for(feature, body), "models": compared}) for body in bodies]
        return server.measure(counting if feature == "count" else f"/v1/{feature}", sent)[1] / len(bodies)

    return measure


def on_command_line(feature, bodies, compared):
    body = bodies[0]
    command = [Path(sys.executable).with_name("zenbat"), feature]
    command += [f"--model={model}" for model in (compared if feature == "compare" else [body["model"]])]
    command += [f"--budget={budget_for(feature, body)}"] if feature in ("fit", "split") else []
    command += ["--chat"] if "text" not in body else ["--text"] if feature in ("explain", "fit") else []
    before = resource.getrusage(resource.RUSAGE_CHILDREN)
    done = subprocess.run(command, input=(body.get("text") or json.dumps(body)).encode(), capture_output=True)
    after = resource.getrusage(resource.RUSAGE_CHILDREN)
    # A count that has uncounted parts is printed all the same.
    if not done.stdout:
        raise RuntimeError(done.stderr.decode())
    return after.ru_utime + after.ru_stime - before.ru_utime - before.ru_stime


def report(name, seconds):
    cells = [f"{feature} {1000 * spent:9.2f} ({spent / seconds['count']:4.1f}x)" for feature, spent in seconds.items()]
    print(f"  {name:26}", "  ".join(cells), flush=True)


def run(title, measure, model, compared, *, cached=True):
    print(title)
    for name, make, calls in inputs(model):
        body = make()
        if not cached:
            report(name, {feature: measure(feature, [body], compared) for feature in features(body)})
            continue
        for feature in features(body):
            measure(feature, [body], compared)
        report(f"{name}, unseen", {f: measure(f, [make() for _ in range(calls)], compared) for f in features(body)})
        report(f"{name}, repeated", {feature: measure(feature, [body] * calls, compared) for feature in features(body)})


def scaling(model):
    print("Scaling, in the library")
    for messages in (10_000, 100_000):
        body = long_chat(model, messages)
        seconds = {feature: in_library(feature, [body], [model]) for feature in ("count", "explain", "fit")}
        report(f"{messages:,} messages", seconds)
    for size in (400_000, 4_000_000):
        text = workloads.text(next(seeds), size)
        seconds = {"count": in_library("count", [{"model": model, "text": text}], [model])}
        for budget in (8, 512, 50_000):
            started = time.process_time()
            zenbat.split(model, text, budget)
            seconds[f"split at {budget}"] = time.process_time() - started
        report(f"{size / 1e6} MB text", seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=STARTER)
    parser.add_argument("--compare", default=STARTER, help="the models to compare beside --model")
    parser.add_argument("--only", default="library,http,command,scaling")
    options = parser.parse_args()
    model, compared = options.model, list(dict.fromkeys([options.model, *options.compare.split(",")]))
    for name in compared:
        zenbat.counter(name).load()
    print(f"{model}; compare counts on {len(compared)} models; CPU milliseconds")
    if "library" in options.only:
        run("Library", in_library, model, compared)
    if "http" in options.only:
        with servers.zenbat("--workers", 1) as server:
            run("HTTP, the server's CPU", over_http(server), model, compared)
    if "command" in options.only:
        run("Command line, start-up included", on_command_line, model, compared, cached=False)
    if "scaling" in options.only:
        scaling(model)


if __name__ == "__main__":
    main()
