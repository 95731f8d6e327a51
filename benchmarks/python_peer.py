"""Times transformers or LiteLLM, in that library's own environment. peers.py runs it.

Arguments: the library and a checkpoint folder. Reads one body a line, and writes each one's count and CPU seconds.
"""

import json
import sys
import time
from pathlib import Path


def with_transformers(folder):
    from transformers import AutoTokenizer

    tokenizer = AutoTokenizer.from_pretrained(folder)

    def count(body):
        if "text" in body:
            return len(tokenizer.encode(body["text"], add_special_tokens=False))
        for call in (call for message in body["messages"] for call in message.get("tool_calls", ())):
            call["function"]["arguments"] = json.loads(call["function"]["arguments"])
        options = {"tools": body["tools"], "add_generation_prompt": True, "return_dict": False}
        return len(tokenizer.apply_chat_template(body["messages"], **options))

    return count


def with_litellm(folder):
    import litellm

    tokenizer = litellm.create_tokenizer(Path(folder, "tokenizer.json").read_text(encoding="utf-8"))
    return lambda body: litellm.token_counter(
        custom_tokenizer=tokenizer, text=body.get("text"), messages=body.get("messages"), tools=body.get("tools")
    )


if __name__ == "__main__":
    count = {"transformers": with_transformers, "LiteLLM": with_litellm}[sys.argv[1]](sys.argv[2])
    for line in sys.stdin.buffer:
        body = json.loads(line)
        cpu, wall = time.process_time(), time.perf_counter()
        print(json.dumps([count(body), time.process_time() - cpu, time.perf_counter() - wall]), flush=True)
