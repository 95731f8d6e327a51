"""Texts and agent chats for the benchmarks. Each seed gives a different one, so that no cache has seen it.

The material is this Python's own standard library: code, and English prose from its help topics. CJK, accents,
typographic marks and emoji are mixed in, as in real chats, where one such character makes a Python string wider.
"""

import json
import random
import sysconfig
from functools import cache
from pathlib import Path
from pydoc_data.topics import topics

_CJK = "请读取文件并总结其中的要点模型在发送之前需要准确数量日本語の文章も少し混ぜておきます한국어문장도조금들어갑니다"
_MARKS = ["— ", "→ ", "“so” ", "it’s ", "… ", "café ", "größer ", "✓ ", "├── ", "✅ ", "🚀 "]
_TYPES = ["string", "string", "integer", "boolean", "number"]


@cache
def _code_lines():
    root = Path(sysconfig.get_path("stdlib"))
    files = sorted([*root.glob("*.py"), *root.glob("[a-r]*/*.py")])
    return [line for file in files for line in file.read_text(encoding="utf-8", errors="ignore").splitlines(True)]


@cache
def _prose_words():
    return " ".join(topics.values()).split()


def prose(rng, size):
    words, out, length = _prose_words(), [], 0
    while length < size:
        start = rng.randrange(len(words) - 20)
        sentence = " ".join(words[start : start + rng.randint(6, 20)]) + rng.choice([". ", ". ", ".\n\n"])
        if rng.random() < 0.03:
            sentence += "".join(rng.choices(_CJK, k=20)) + "。"
        if rng.random() < 0.1:
            sentence += rng.choice(_MARKS)
        out.append(sentence)
        length += len(sentence.encode())
    return "".join(out)


def code(rng, size):
    lines, out, length = _code_lines(), [], 0
    while length < size:
        start = rng.randrange(len(lines) - 12)
        out.append("".join(lines[start : start + 12]))
        length += len(out[-1])
    return "".join(out)


def text(seed, size=100_000):
    """About `size` bytes, half prose and half code."""
    rng = random.Random(seed)
    step = min(size // 2, 2_500)
    return "".join(prose(rng, step) + code(rng, step) for _ in range(size // (2 * step)))


def tools(rng, count=15):
    def schema():
        fields = {f"field_{i}": {"type": rng.choice(_TYPES), "description": prose(rng, 50)} for i in range(4)}
        return {"type": "object", "properties": fields, "required": ["field_0"]}

    return [
        {"type": "function", "function": {"name": f"tool_{i}", "description": prose(rng, 700), "parameters": schema()}}
        for i in range(count)
    ]


def turn(rng, index):
    """A call and its result, about 7.5 KB. Every tenth ends with an answer and a new question."""
    arguments = json.dumps({"field_0": prose(rng, 100), "field_1": index}, ensure_ascii=False)
    call = {"id": f"call_{index}", "type": "function", "function": {"name": "tool_1", "arguments": arguments}}
    messages = [
        {"role": "assistant", "content": prose(rng, 300), "reasoning_content": prose(rng, 400), "tool_calls": [call]},
        {"role": "tool", "tool_call_id": call["id"], "content": code(rng, rng.randint(1_000, 10_000))},
    ]
    if index % 10 == 9:
        messages += [{"role": "assistant", "content": prose(rng, 600)}, {"role": "user", "content": prose(rng, 300)}]
    return messages


def growing_chat(seed, model, start=200_000, stop=600_000):
    """The Chat Completions requests of one agent session, from `start` bytes to `stop`. Each adds a turn."""
    rng = random.Random(seed)
    declared = tools(rng)
    messages = [{"role": "system", "content": prose(rng, 8_000)}, {"role": "user", "content": prose(rng, 500)}]
    size, index = len(encode([declared, messages])), 0
    while size < stop:
        added = turn(rng, index)
        messages, size, index = messages + added, size + len(encode(added)), index + 1
        if size >= start:
            yield {"model": model, "messages": messages, "tools": declared}


def agent_chat(seed, model, size=400_000):
    return next(growing_chat(seed, model, size, size + 1))


def short_chats(seed, model, count):
    """Conversations of one to three turns that share an agent's system prompt and tools, about 15,000 tokens."""
    agent, rng = random.Random("one agent"), random.Random(seed)
    system, declared = {"role": "system", "content": prose(agent, 24_000)}, tools(agent, 29)
    for _ in range(count):
        messages = [system, {"role": "user", "content": prose(rng, 300)}]
        for _ in range(rng.randrange(3)):
            messages += [
                {"role": "assistant", "content": prose(rng, 600)},
                {"role": "user", "content": prose(rng, 200)},
            ]
        yield {"model": model, "messages": messages, "tools": declared}


def as_messages(request):
    """The Anthropic Messages twin of one of the requests above, with cache marks where Claude Code puts them."""
    system, *history = request["messages"]
    messages = []
    for message in history:
        if message["role"] == "tool":
            result = {"type": "tool_result", "tool_use_id": message["tool_call_id"], "content": message["content"]}
            messages.append({"role": "user", "content": [result]})
            continue
        blocks = [{"type": "text", "text": message["content"]}]
        if "reasoning_content" in message:
            blocks.insert(0, {"type": "thinking", "thinking": message["reasoning_content"], "signature": "c2ln"})
        for call in message.get("tool_calls", ()):
            name, arguments = call["function"]["name"], json.loads(call["function"]["arguments"])
            blocks.append({"type": "tool_use", "id": call["id"], "name": name, "input": arguments})
        messages.append({"role": message["role"], "content": blocks})
    mark = {"cache_control": {"type": "ephemeral"}}
    messages[-1]["content"][-1] |= mark
    functions = [tool["function"] for tool in request["tools"]]
    return {
        "model": request["model"],
        "messages": messages,
        "system": [{"type": "text", "text": system["content"], **mark}],
        "tools": [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ],
    }


def as_responses(request):
    """The OpenAI Responses twin of one of the requests above, with its fields in Codex's order."""
    system, *history = request["messages"]
    items = []
    for message in history:
        role, content = message["role"], message["content"]
        if role == "tool":
            items.append({"type": "function_call_output", "call_id": message["tool_call_id"], "output": content})
            continue
        if "reasoning_content" in message:
            thought = {"type": "reasoning_text", "text": message["reasoning_content"]}
            items.append({"type": "reasoning", "id": f"rs_{len(items)}", "summary": [], "content": [thought]})
        part = {"type": "input_text" if role == "user" else "output_text", "text": content}
        items.append({"type": "message", "role": role, "content": [part]})
        for call in message.get("tool_calls", ()):
            items.append({"type": "function_call", **call["function"], "call_id": call["id"]})
    declared = [{"type": "function", **tool["function"]} for tool in request["tools"]]
    return {"model": request["model"], "instructions": system["content"], "input": items, "tools": declared}


def encode(body):
    """As the official SDKs send it."""
    return json.dumps(body, ensure_ascii=False, separators=(",", ":")).encode()
