"""gpt-oss, Mistral Nemo and a SentencePiece GGUF beside GLM, in the library: median CPU ms for a 400 KB agent chat.

Run: ZENBAT_MODEL_DIR=FOLDER python benchmarks/library_formats.py
"""

import os
import statistics
import time
from copy import deepcopy
from pathlib import Path
from tempfile import TemporaryDirectory

import gguf
import workloads

import zenbat
from zenbat.tokenizers.gguf.header import read_header

MODELS = ("zai-org/GLM-5.2", "openai/gpt-oss-20b", "mistralai/Mistral-Nemo-Instruct-2407")
WARM_UP, BATCHES = 2, 5


def plain(body):
    """Mistral Nemo takes no reasoning, no text beside a call, and only ids of nine letters and digits."""
    body = deepcopy(body)
    for message in body["messages"]:
        message.pop("reasoning_content", None)
        for call in message.get("tool_calls", ()):
            message["content"], call["id"] = None, call["id"].removeprefix("call_").zfill(9)
        if message["role"] == "tool":
            message["tool_call_id"] = message["tool_call_id"].removeprefix("call_").zfill(9)
    return workloads.encode(body)


def write_gguf(path):
    """Llama 2's vocabulary with ChatML's two tokens, as many fine-tunes have it, and a template that takes tools."""
    folder = Path(os.environ["ZENBAT_MODEL_DIR"])
    array = read_header(folder / "gguf/ggml-vocab-llama-spm.gguf").array
    writer = gguf.GGUFWriter(path, "llama")
    writer.add_tokenizer_model("llama")
    writer.add_token_list([*array("tokenizer.ggml.tokens"), "<|im_start|>", "<|im_end|>"])
    writer.add_token_scores([*array("tokenizer.ggml.scores"), 0.0, 0.0])
    writer.add_token_types([*array("tokenizer.ggml.token_type"), *[int(gguf.TokenType.CONTROL)] * 2])
    writer.add_chat_template((folder / "templates/Qwen-Qwen2.5-7B-Instruct.jinja").read_text(encoding="utf-8"))
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return str(path)


def main():
    known = {"tools": workloads.agent_chat(0, "")["tools"]}
    loads = {
        "Growing chat": lambda seed: workloads.growing_chat(1000 + seed, ""),
        "Unseen chat, known tools": lambda seed: [
            workloads.agent_chat(2000 + 5 * seed + n, "") | known for n in range(5)
        ],
        "Unseen chat and tools": lambda seed: [workloads.agent_chat(3000 + 5 * seed + n, "") for n in range(5)],
    }
    with TemporaryDirectory() as folder:
        counters = [zenbat.counter(model) for model in (*MODELS, write_gguf(Path(folder, "llama-spm.gguf")))]
        for counter in counters:
            counter.load()
    print(f"| | {' | '.join(MODELS)} | GGUF |\n|---|{'--:|' * len(counters)}")
    for name, make_batch in loads.items():
        samples = {counter: [] for counter in counters}
        for seed in range(WARM_UP + BATCHES):
            bodies = list(map(plain, make_batch(seed)))
            for counter, times in samples.items():
                start = time.process_time()
                for body in bodies:
                    counter.count(body)
                times.append((time.process_time() - start) / len(bodies) * 1000)
        print(f"| {name} | {' | '.join(f'{statistics.median(times[WARM_UP:]):.1f}' for times in samples.values())} |")


if __name__ == "__main__":
    main()
