"""Checks that time is linear: what ten times the messages, tools, parts or bytes costs, on every model here.

Run: python benchmarks/scaling.py
"""

import gc
import time

import workloads

import zenbat


def _user(content):
    return {"role": "user", "content": content}


def _calls(ids, arguments="{}"):
    calls = [{"id": id, "type": "function", "function": {"name": "f", "arguments": arguments}} for id in ids]
    results = [{"role": "tool", "tool_call_id": id, "content": f"Result of {id}"} for id in reversed(ids)]
    return [{"role": "assistant", "tool_calls": calls}, *results]


def _tools(size, tag):
    schema = {"type": "object", "properties": {"path": {"type": "string", "description": f"Path {tag}"}}}
    return [{"type": "function", "function": {"name": f"f{n}", "parameters": schema}} for n in range(size)]


def _references(size, tag):
    parts = [{"type": "tool_reference", "name": f"f{n}"} for n in range(size)]
    return {"tools": _tools(size, tag), "messages": [_calls(["a"])[0], {"role": "tool", "name": "f", "content": parts}]}


# Each makes a request from a size and a tag that no cache has seen.
SHAPES = {
    "messages": lambda size, tag: [m for n in range(size) for m in _calls([f"{tag}_{n}"])],
    "system": lambda size, tag: [{"role": "system", "content": f"Rule {tag} {n}. " * 9} for n in range(size)],
    "calls": lambda size, tag: _calls([f"{tag}_{n}" for n in range(size)]),
    "tools": lambda size, tag: {"messages": [], "tools": _tools(size // 2, tag)},
    "references": lambda size, tag: _references(size // 2, tag),
    "parts": lambda size, tag: [_user([{"type": "text", "text": f"Part {tag} {n}"} for n in range(size)])],
    "bytes": lambda size, tag: [_user(workloads.text(tag, size * 400))],
}


def seconds(counter, shape, size):
    times = []
    for tag in range(size, size + 5):
        body = workloads.encode(shape(size, tag))
        gc.collect()
        start = time.process_time()
        counter.count(body)
        times.append(time.process_time() - start)
    return min(times)


def main():
    registry = zenbat.Registry.discover()
    print("| Model |", " | ".join(SHAPES), "|\n|---" + "|--:" * len(SHAPES) + "|")
    for model in registry:
        counter = registry.counter(model.id)
        try:
            counter.load()
        except zenbat.ModelUnavailable:
            continue
        gc.freeze()
        ratios = [seconds(counter, shape, 10_000) / seconds(counter, shape, 1_000) for shape in SHAPES.values()]
        print(f"| {model.id} |", " | ".join(f"{ratio:.1f}" for ratio in ratios), "|")


if __name__ == "__main__":
    main()
