"""Puts a real server under bounded load, and checks each promise of docs/deployment.md. Needs Linux.

    python benchmarks/load.py [--model ID] [SCENARIO ...]

With no scenario it runs all but `linear`, which takes minutes. Expected counts come from the library in this process.
The exit status is 1 if a promise is not kept.
"""

import argparse
import asyncio
import itertools
import json
import random
import resource
import statistics
import sys
import time
from contextlib import suppress
from pathlib import Path

import servers
import workloads

import zenbat

MB, MIB = 10**6, 2**20
PATH = "/v1/tokenize"


class Load:
    def __init__(self, server, model, models):
        self.server, self.model, self.models = server, model, models
        self.counter = zenbat.counter(model)

    def text(self, text):
        return workloads.encode({"model": self.model, "text": text})

    def chat(self, text):
        return workloads.encode({"model": self.model, "messages": [{"role": "user", "content": text}]})

    async def start(self, length, line=f"POST {PATH}"):
        reader, writer = await asyncio.open_connection("127.0.0.1", self.server.port)
        head = f"{line} HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {servers.KEY}\r\nConnection: close\r\n"
        writer.write(f"{head}Content-Type: application/json\r\nContent-Length: {length}\r\n\r\n".encode())
        return reader, writer

    async def send(self, body=b"", line=f"POST {PATH}"):
        """The status and the reply."""
        reader, writer = await self.start(len(body), line)
        for start in range(0, len(body), MIB):
            writer.write(body[start : start + MIB])
            await writer.drain()
        head, _, reply = (await reader.read()).partition(b"\r\n\r\n")
        writer.close()
        return int(head.split()[1]), json.loads(reply)

    async def count(self, body):
        status, reply = await self.send(body)
        assert status == 200, reply
        return reply["tokens"]

    async def model_ids(self):
        return self.models or [entry["id"] for entry in (await self.send(line="GET /v1/models"))[1]["data"]]

    async def tiny_p99_ms(self, until):
        times, tiny = [], self.text("Hello, world")
        while not until():
            started = time.perf_counter()
            await self.count(tiny)
            times.append(time.perf_counter() - started)
            assert (await self.send(line="GET /health"))[0] == 200
            await asyncio.sleep(0.005)
        return sorted(times)[len(times) * 99 // 100] * 1000

    def memory_mb(self, field="VmRSS"):
        """Of all the server's processes. VmHWM is the peak."""
        files = [Path(f"/proc/{pid}/status") for pid in servers._family(self.server.pid)]
        lines = [line for file in files for line in file.read_text().splitlines()]
        return sum(int(line.split()[1]) for line in lines if line.startswith(field)) * 1024 / MB


def unseen_texts(size):
    """Rotations of one long text: quick to make, and never equal."""
    text = workloads.text(1, size)
    for step in range(1, sys.maxsize):
        cut = step * 7919 % len(text)
        yield f"{step} {text[cut:]}{text[:cut]}"


async def stall(load):
    texts = [*(workloads.text(seed, 4 * MB) for seed in range(3)), "a" * 4 * MB]
    bodies = [load.text(text.encode()[: 4 * MB].decode(errors="ignore")) for text in texts]
    end = time.monotonic() + 8

    async def repeat(body):
        while time.monotonic() < end:
            await load.count(body)

    p99, *_ = await asyncio.gather(load.tiny_p99_ms(lambda: time.monotonic() > end), *map(repeat, bodies))
    yield "a tiny count's p99 beside four 4 MB texts, ms", p99, 50


async def parallel(load):
    texts = [workloads.text(seed, 20 + seed % 10 * 4000) for seed in range(1000)]
    replies = await asyncio.gather(*[load.send(load.text(text)) for text in texts])
    expected = [(200, {"model": load.counter.model.id, "tokens": load.counter.count(text)}) for text in texts]
    yield "wrong or refused of 1,000 at once", sum(a != b for a, b in zip(replies, expected, strict=True)), 0


async def huge(load):
    ordinary = load.chat(workloads.text(1, 3 * MB) * 10)
    padded = ordinary + b" " * (32 * MIB - len(ordinary))
    repeated = load.chat("a" * (32 * MIB - len(load.chat(""))))
    answers = asyncio.gather(*[load.send(repeated if index % 16 == 1 else padded) for index in range(32)])
    p99 = await load.tiny_p99_ms(answers.done)
    yield "refused of 32 bodies of 32 MiB at once", sum(status != 200 for status, _ in await answers), 0
    yield "peak memory meanwhile, MB", load.memory_mb("VmHWM"), 3000
    yield "a tiny count's p99 meanwhile, ms", p99, None
    yield "memory afterwards, MB", load.memory_mb(), None


async def slow_clients(load):
    """Some clients send nothing, and some stop near the end of a body that fills the budget."""
    stalled = []
    for length, sent in [(100, 1)] * 200 + [(32 * MIB, 0)] * 50 + [(32 * MIB, 31 * MIB)] * 12:
        _, writer = await load.start(length)
        writer.write(b" " * sent)
        with suppress(TimeoutError):
            await asyncio.wait_for(writer.drain(), 3)
        stalled.append(writer)
    for name, size in (("tiny", 10), ("4 MB", 3_900_000), ("10 MB", 10 * MB)):
        body, started = load.chat(workloads.text(2, min(size, MB)) * max(1, size // MB)), time.perf_counter()
        await load.count(body)
        yield f"a {name} count beside {len(stalled)} stalled clients, s", time.perf_counter() - started, 3
    for writer in stalled:
        writer.transport.abort()


async def memory(load):
    await load.count(load.chat("Hello"))
    yield "memory with one model, MB", load.memory_mb(), 450
    texts, levels = unseen_texts(400_000), []
    for _ in range(4):
        for _ in range(310):
            await asyncio.gather(load.count(load.text(next(texts))), load.count(load.chat(next(texts))))
        levels.append(load.memory_mb())
    yield "after 1 GB of unseen text, MB", levels[-1], 450
    yield "growth over its last 0.75 GB, MB", levels[-1] - levels[0], 20
    for seed in range(100):
        for body in workloads.growing_chat(seed, load.model, 380_000, 410_000):
            await load.count(workloads.encode(body))
    yield "after 100 agents' sessions too, MB", load.memory_mb(), 450


async def all_models(load):
    loaded = 0
    for model in await load.model_ids():
        for body in ({"text": "Hello"}, {"messages": [{"role": "user", "content": "Hello"}]}):
            status, _ = await load.send(workloads.encode({"model": model, **body}))
        loaded += status == 200
    yield f"memory with the {loaded} models whose files are here, MB", load.memory_mb(), 1500
    yield "peak while they loaded, MB", load.memory_mb("VmHWM"), None


def shapes(size, salt, text):
    """Requests that grow in one way each. The salt keeps the caches out of it."""
    words = [f"word {salt} {index:05}" for index in range(size)]
    user = [{"role": "user", "content": words[0]}]
    calls = [{"id": word, "type": "function", "function": {"name": "f", "arguments": "{}"}} for word in words]
    results = [{"role": "tool", "tool_call_id": word, "content": word} for word in words]
    pairs = [turn for call, result in zip(calls, results, strict=True) for turn in (calling([call]), result)]
    schema = {"type": "object", "properties": {"a": {"type": "string"}}}
    # Each definition refers to the next one twice, and the last to the first.
    links = [{"$ref": f"#/$defs/d{(index + 1) % size}"} for index in range(size)]
    ring = {f"d{i}": {"type": "object", "properties": {"a": link, "b": link}} for i, link in enumerate(links)}
    return {
        "messages": {"messages": [{"role": ("user", "assistant")[i % 2], "content": w} for i, w in enumerate(words)]},
        "tool loops": {"messages": user + pairs},
        "parallel calls": {"messages": [*user, calling(calls), *reversed(results)]},
        "tools": {"messages": user, "tools": [tool(word, schema) for word in words]},
        "$refs": {"messages": user, "tools": [tool(words[0], schema | {"properties": {"a": links[0]}, "$defs": ring})]},
        "parts": {"messages": [{"role": "user", "content": [{"type": "text", "text": word} for word in words]}]},
        "bytes": {"messages": [{"role": "user", "content": text}]},
    }


def calling(calls):
    return {"role": "assistant", "tool_calls": calls}


def tool(name, parameters):
    return {"type": "function", "function": {"name": name.replace(" ", "_"), "parameters": parameters}}


def nested(depth, inner):
    return inner if depth == 0 else {"a": nested(depth - 1, inner)}


async def costly(load):
    """Four clients send what costs most for its size, just under the size that may be counted on the event loop."""

    def with_arguments(value):
        call = {"id": "1", "type": "function", "function": {"name": "f", "arguments": json.dumps(value)}}
        return {"messages": [{"role": "user", "content": "Go"}, calling([call])]}

    rng = random.Random(0)
    requests = {
        **{
            f"{size} {name}": body
            for size in (2_900, 6_000)
            for name, body in shapes(size, size, "a" * MB).items()
            if fits(body)
        },
        "nested arguments": with_arguments(nested(50, [1] * 300_000)),
        "many arguments": with_arguments(dict.fromkeys(range(70_000), 1)),
        "random letters": {"text": "".join(rng.choices("abcdefghijklmnopqrstuvwxyz", k=MB))},
    }
    chats = (workloads.encode(workloads.agent_chat(seed, load.model, 100_000)) for seed in itertools.count())
    for model in await load.model_ids():
        hello, waits, times = workloads.encode({"model": model, **shapes(1, 0, "Hello")["bytes"]}), [], []
        if (await load.send(hello))[0] != 200:
            continue
        for name, request in requests.items():
            chat, body = next(chats), workloads.encode({"model": model, **request})
            # These put bodies of both sizes back on the event loop.
            for _ in range(8):
                await asyncio.gather(load.send(hello.ljust(len(body))), load.send(load.chat("Hi").ljust(len(chat))))
            cpu = load.server.cpu_seconds()
            others = asyncio.gather(*[load.send(body) for _ in range(4)])
            await asyncio.sleep(0.01)
            started = time.perf_counter()
            await load.count(chat)
            waits.append((time.perf_counter() - started, name))
            await others
            times.append(((load.server.cpu_seconds() - cpu) / 4, name))
        yield f"a chat's worst wait, {model[:16]}: {max(waits)[1]}, s", max(waits)[0], 1
        yield f"  the most CPU for one request: {max(times)[1]}, s", max(times)[0], None


def fits(body):
    return len(workloads.encode(body)) < MIB - 100


async def linear(load):
    """The server's CPU time for a request, over that for a tenth of its size. A quadratic cost would show as 100."""
    # All of one length.
    salts, texts = itertools.count(10_000), unseen_texts(5 * MB)

    def cost(model, shape, size, repeats):
        text = next(texts) if shape == "bytes" else ""
        parts = [text[len(text) * index // repeats : len(text) * (index + 1) // repeats] for index in range(repeats)]
        bodies = [workloads.encode({"model": model, **shapes(size, next(salts), part)[shape]}) for part in parts]
        return load.server.measure(PATH, bodies)[1] / repeats

    def ratio(model, shape, rounds):
        return statistics.median(cost(model, shape, 10_000, 1) / cost(model, shape, 1000, 10) for _ in range(rounds))

    for model in await load.model_ids():
        if (await load.send(workloads.encode({"model": model, **shapes(1, 0, next(texts))["bytes"]})))[0] == 200:
            # The highest of seven noisy figures is too high, so the two that look worst are measured again.
            suspects = sorted(shapes(1, 0, ""), key=lambda shape, model=model: ratio(model, shape, 5))[-2:]
            worst, shape = max((ratio(model, shape, 21), shape) for shape in suspects)
            yield f"cost of ten times the {shape}, {model[:24]}", worst, 12


SCENARIOS = {run.__name__: run for run in (stall, parallel, huge, slow_clients, memory, all_models, costly, linear)}


async def run(scenario, load):
    await load.count(load.chat("Hello"))
    kept = True
    async for label, value, limit in scenario(load):
        verdict = "" if limit is None else f"(at most {limit}) {'ok' if value <= limit else 'MISSED'}"
        print(f"{label:<62}{value:>9.2f} {verdict}", flush=True)
        kept &= limit is None or value <= limit
    return kept


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("scenarios", nargs="*", metavar="SCENARIO", help=", ".join(SCENARIOS))
    parser.add_argument("--model", default="GLM-5.2-3BIT-REAP")
    parser.add_argument("--models", nargs="+", help="for the scenarios that go through every model")
    options = parser.parse_args()
    hard = resource.getrlimit(resource.RLIMIT_NOFILE)[1]
    resource.setrlimit(resource.RLIMIT_NOFILE, (hard, hard))
    kept = []
    for name in options.scenarios or [name for name in SCENARIOS if name != "linear"]:
        with servers.zenbat("--preload", options.model, "--load-timeout", 300) as server:
            server.wait_until_ready()
            kept.append(asyncio.run(run(SCENARIOS[name], Load(server, options.model, options.models))))
    sys.exit(not all(kept))


if __name__ == "__main__":
    main()
