"""Writes training.json: for each row and model, transformers' length and how much of it is the assistant's.

    python make_training.py FOLDER_OF_MAKERS_MODELS

The share is transformers' own mask. Most makers' templates have no `{% generation %}`, so their assistant's turns are
found by rendering the messages before each turn and up to its end. Where the template writes a turn differently once
another follows, that fails: Qwen3 gets the marks by hand, and the others no answer.
"""

import json
import sys
from itertools import takewhile
from pathlib import Path

from transformers import AutoTokenizer

CITY = {"type": "object", "properties": {"city": {"type": "string", "description": "Its name"}}, "required": ["city"]}
WEATHER = {"type": "function", "function": {"name": "weather", "description": "Today's weather.", "parameters": CITY}}
CALL = {"id": "call00001", "type": "function", "function": {"name": "weather", "arguments": {"city": "Zürich"}}}


def say(role, content, **fields):
    return {"role": role, "content": content, **fields}


PRIME = [say("user", "Name a prime."), say("assistant", "Seven is one.")]
ROWS = [
    {"messages": PRIME},
    {"messages": [say("system", "Be brief."), *PRIME, say("user", " 再来一个 "), say("assistant", "\n\nEleven.\n")]},
    {"messages": [*PRIME, say("user", "Thanks")]},
    {"messages": [PRIME[0], say("assistant", "Two.", reasoning="The least will do.", tool_calls=None)]},
    {"messages": [*PRIME, say("assistant", "And so is five.")]},
    {"messages": PRIME, "chat_template_kwargs": {"enable_thinking": False}},
    {
        "messages": [
            say("user", "Is it warm in Zürich?"),
            say("assistant", "", tool_calls=[CALL], reasoning_content="I should look."),
            say("tool", "21 °C", tool_call_id="call00001", name="weather"),
            say("assistant", "Yes, fairly."),
            *PRIME,
        ],
        "tools": [WEATHER],
    },
]
FOLDERS = ["Qwen/Qwen3-0.6B", "meta-llama/Llama-3.1-8B-Instruct", "openai/gpt-oss-20b"]
BUILT_IN = {
    "GLM-5.2-3BIT-REAP": "zai-org/GLM-5.2",
    "MiniMax-M3-3BIT-REAP": "MiniMaxAI/MiniMax-M3",
    "Nemotron3Ultra-3BIT-REAP": "nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4",
    "MiMo-V2.5-W8A16": "XiaomiMiMo/MiMo-V2.5",
}
# Around each message of a ChatML template, with marks that hold its header too.
MARKED = (
    "{% for m in messages %}{% if m.role == 'assistant' %}{% generation %}<|im_start|>bot: {{ m.content }}<|im_end|>"
    "{% endgeneration %} {% else %}<|im_start|>{{ m.role }}: {{ m.content }}<|im_end|> {% endif %}{% endfor %}"
)


def apply(tokenizer, row, end=None, **options):
    variables = row.get("chat_template_kwargs", {})
    return tokenizer.apply_chat_template(row["messages"][:end], tools=row.get("tools"), **variables, **options)


def by_prefixes(tokenizer, row, ids):
    share = 0
    for index, message in enumerate(row["messages"]):
        if message["role"] == "assistant":
            before = apply(tokenizer, row, index, add_generation_prompt=True)["input_ids"]
            through = apply(tokenizer, row, index + 1)["input_ids"]
            if ids[: len(through)] != through:
                return None
            shared = takewhile(lambda pair: pair[0] == pair[1], zip(before, through, strict=False))
            share += len(through) - len(list(shared))
    return share


def answer(tokenizer, row, marked=None):
    ids = apply(tokenizer, row)["input_ids"]
    share = None if marked == MARKED else by_prefixes(tokenizer, row, ids)
    if share is not None or marked is None:
        return [len(ids), share]
    masked = apply(tokenizer, row, chat_template=marked, return_assistant_tokens_mask=True)
    assert masked["input_ids"] == ids
    return [len(ids), sum(masked["assistant_masks"])]


def mark_qwen(template):
    before, rest = template.split("""{%- elif message.role == "assistant" %}""")
    turn, after = rest.split("""{%- elif message.role == "tool" %}""")
    turn = turn.replace(r"'<|im_start|>' + message.role + '\n", "'")
    header = r"""{%- elif message.role == "assistant" %}{{- '<|im_start|>assistant\n' }}{% generation %}"""
    return before + header + turn + """{%- endgeneration %}{%- elif message.role == "tool" %}""" + after


def load(folder):
    return AutoTokenizer.from_pretrained(Path(sys.argv[1], folder))


starter = AutoTokenizer.from_pretrained(
    "HuggingFaceTB/SmolLM2-135M-Instruct", revision="12fd25f77366fa6b3b4b768ec3050bf629380bac"
)
answers = {"SmolLM2-135M-Instruct": [answer(starter, row) for row in ROWS]}
for name, folder in (BUILT_IN | {folder: folder for folder in FOLDERS}).items():
    tokenizer = load(folder)
    marked = mark_qwen(tokenizer.chat_template) if "Qwen3" in name else None
    answers[name] = [answer(tokenizer, row, marked) for row in ROWS]
starter.chat_template = MARKED
recorded = {
    "rows": ROWS,
    "answers": answers,
    "marked": {"template": MARKED, "answers": [answer(starter, row, MARKED) for row in ROWS]},
}
Path(__file__).with_name("training.json").write_text(json.dumps(recorded, ensure_ascii=False) + "\n", "utf-8")
