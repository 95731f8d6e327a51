"""Times explain, fit, split and compare against a plain count, in the library, over HTTP and on the command line.

    python benchmarks/insight.py [--model ID] [--compare ID,ID] [--only library,sdk,http,command,scaling]

Figures are CPU milliseconds for one call. "unseen" inputs are all different. "repeated" ones are sent again, so a plain
count finds them in its caches. Fit's budget is about half the count, "shorten" is fit with `shorten_results`, and
compare's plain count is on one model only.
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
from anthropic.types import Message
from openai.types.chat import ChatCompletionMessage
from openai.types.responses import Response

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
    return ["count", "explain", "fit", "compare", "split" if "text" in body else "shorten"]


def budget_for(feature, body):
    """From the size, since a count would fill the caches."""
    return PIECE_TOKENS if feature == "split" else len(workloads.encode(body)) // 8


def cpu(function, *arguments, **options):
    started = time.process_time()
    function(*arguments, **options)
    return time.process_time() - started


def in_library(feature, bodies, compared):
    def once(body):
        model, subject = body["model"], body.get("text") or workloads.encode(body)
        if feature == "compare":
            return cpu(zenbat.compare, subject, models=compared)
        if feature in ("count", "explain"):
            return cpu(getattr(zenbat, feature), model, subject)
        if feature == "split":
            return cpu(zenbat.split, model, subject, PIECE_TOKENS)
        options = {"allow_uncounted": True, "shorten_results": feature == "shorten"}
        return cpu(zenbat.fit, model, subject, budget_for(feature, body), **options)

    return statistics.median(map(once, bodies))


def with_objects(body):
    """The history as an SDK leaves it."""

    def received(item):
        if item.get("role") != "assistant" and item.get("type") not in ("reasoning", "function_call"):
            return item
        if "input" in body:
            return Response.construct(output=[item]).output[0]
        if "system" in body:
            return item | {"content": Message.construct(content=item["content"]).content}
        return ChatCompletionMessage.construct(**item)

    key = "input" if "input" in body else "messages"
    return body | {key: list(map(received, body[key]))}


def sdk_objects(model):
    print("A repeated count, of JSON, of dicts and of the SDKs' objects")
    chat = workloads.agent_chat(next(seeds), model)
    bodies = {"1 KB chat": small_chat(next(seeds), model), "400 KB chat": chat}
    bodies |= {"400 KB Messages": workloads.as_messages(chat), "400 KB Responses": workloads.as_responses(chat)}
    for name, body in bodies.items():
        forms = {"count": body, "JSON": workloads.encode(body), "objects": with_objects(body)}
        rounds = [{key: cpu(zenbat.count, model, form) for key, form in forms.items()} for _ in range(200)]
        report(name, {key: statistics.median(seconds[key] for seconds in rounds) for key in forms})


def over_http(server):
    def measure(feature, bodies, compared):
        counting = "/v1/messages/count_tokens" if "system" in bodies[0] else "/v1/tokenize"
        fields = {"budget": budget_for(feature, bodies[0]), "models": compared, "allow_uncounted": True}
        sent = [workloads.encode(body | fields | {"shorten_results": feature == "shorten"}) for body in bodies]
        route = {"count": counting, "shorten": "/v1/fit"}.get(feature, f"/v1/{feature}")
        return server.measure(route, sent)[1] / len(bodies)

    return measure


def on_command_line(feature, bodies, compared):
    body = bodies[0]
    shorten, feature = (["--shorten-results"], "fit") if feature == "shorten" else ([], feature)
    command = [Path(sys.executable).with_name("zenbat"), feature, *shorten]
    command += ["--allow-uncounted"] if feature == "fit" else []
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
        report(f"{messages:,} messages", {name: in_library(name, [body], [model]) for name in features(body)})
    for size in (400_000, 4_000_000):
        chats = [workloads.agent_chat(next(seeds), model, size) for _ in range(3)]
        report(f"{size / 1e6} MB chat", {name: in_library(name, chats, [model]) for name in features(chats[0])})
    for size in (400_000, 4_000_000):
        body = {"model": model, "text": workloads.text(next(seeds), size)}
        seconds = {name: in_library(name, [body] * 3, [model]) for name in features(body)}
        seconds |= {f"split at {budget}": cpu(zenbat.split, model, body["text"], budget) for budget in (8, 50_000)}
        report(f"{size / 1e6} MB text", seconds)


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--model", default=STARTER)
    parser.add_argument("--compare", default=STARTER, help="the models to compare beside --model")
    parser.add_argument("--only", default="library,sdk,http,command,scaling")
    options = parser.parse_args()
    model, compared = options.model, list(dict.fromkeys([options.model, *options.compare.split(",")]))
    for name in compared:
        zenbat.counter(name).load()
    print(f"{model}; compare counts on {len(compared)} models; CPU milliseconds")
    if "library" in options.only:
        run("Library", in_library, model, compared)
    if "sdk" in options.only:
        sdk_objects(model)
    if "http" in options.only:
        with servers.zenbat("--workers", 1, "--load-timeout", 300) as server:
            run("HTTP, the server's CPU", over_http(server), model, compared)
    if "command" in options.only:
        run("Command line, start-up included", on_command_line, model, compared, cached=False)
    if "scaling" in options.only:
        scaling(model)


if __name__ == "__main__":
    main()
