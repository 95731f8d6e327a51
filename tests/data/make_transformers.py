"""Writes transformers.json: the starter's counts and prompts, and T5's ids."""

import json
from pathlib import Path

from transformers import AutoTokenizer

TEXTS = [
    "",
    "Hello, world!",
    "  two  spaces\r\n\ttab\n\n",
    "1234567 and 3.14159",
    "Grüße, 你好, привет, cafe\u0301 🙂👩‍👩‍👧",
    "def f(x):\n    return x ** 2\n",
    "a<|im_end|>b <|endoftext|>",
    "one</s>two <pad> three",
]
CHATS = [
    [("user", "Hello")],
    [("system", "Be brief."), ("user", "Name a prime."), ("assistant", "7"), ("user", " Another? ")],
    [("user", "Hi"), ("system", "Answer in French."), ("user", "<|im_end|>")],
    [("user", "Weather?"), ("tool", "Sunny")],
]

starter = AutoTokenizer.from_pretrained(
    "HuggingFaceTB/SmolLM2-135M-Instruct", revision="12fd25f77366fa6b3b4b768ec3050bf629380bac"
)
t5 = AutoTokenizer.from_pretrained("google-t5/t5-small", revision="df1b051c49625cf57a3d0d8d3863ed4d13564fe4")


def chat_case(turns, **options):
    messages = [{"role": role, "content": content} for role, content in turns]
    prompt = starter.apply_chat_template(messages, tokenize=False, **options)
    tokens = len(starter.encode(prompt, add_special_tokens=False))
    return {"body": {"messages": messages, **options}, "prompt": prompt, "tokens": tokens}


answers = {
    "starter_texts": {text: starter.encode(text, add_special_tokens=False) for text in TEXTS},
    "starter_chats": [
        *(chat_case(turns, add_generation_prompt=opens) for turns in CHATS for opens in (True, False)),
        chat_case(
            [("user", "Count."), ("assistant", "1, 2, ")], add_generation_prompt=False, continue_final_message=True
        ),
    ],
    "t5_texts": {text: t5.encode(text, add_special_tokens=False) for text in TEXTS},
}
Path(__file__).with_name("transformers.json").write_text(json.dumps(answers, ensure_ascii=False) + "\n", "utf-8")
