"""GGUF files made on the spot."""

import random
from itertools import product

import gguf

from zenbat.tokenizers.spelling import to_byte_level

NORMAL, CONTROL, USER_DEFINED = (int(gguf.TokenType[name]) for name in ("NORMAL", "CONTROL", "USER_DEFINED"))
WIDTH = 32


def write_gguf(path, keys, tensors=None):
    """`keys` without a dot are the tokenizer's."""
    writer = gguf.GGUFWriter(path, "llama")
    sizes = {"context_length": 8192, "embedding_length": WIDTH, "feed_forward_length": WIDTH, "block_count": 1}
    keys = {f"llama.{name}": size for name, size in (sizes | {"attention.head_count": 2}).items()} | keys
    for key, value in ({"llama.attention.layer_norm_rms_epsilon": 1e-5} | keys).items():
        name = key if "." in key else f"tokenizer.ggml.{key}"
        kind = gguf.GGUFValueType.UINT32 if type(value) is int else gguf.GGUFValueType.get_type(value)
        writer.add_key_value(name, value, gguf.GGUFValueType.ARRAY if isinstance(value, bytes) else kind)
    for name, tensor in (tensors or {}).items():
        writer.add_tensor(name, tensor)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.write_tensors_to_file()
    writer.close()
    return path


def bytes_vocabulary(merges=(), control=("<s>", "</s>"), user_defined=(), **keys):
    alphabet = list(to_byte_level(bytes(range(256))))
    merges = merges or [("a", "b")]
    plain = [*alphabet, *map("".join, merges)]
    return {
        "model": "gpt2",
        "pre": "gpt-2",
        "tokens": [*plain, *control, *user_defined],
        "token_type": [NORMAL] * len(plain) + [CONTROL] * len(control) + [USER_DEFINED] * len(user_defined),
        "merges": [" ".join(merge) for merge in merges],
        "bos_token_id": len(plain),
        "eos_token_id": len(plain) + 1,
    } | keys


def byte_pairs(text):
    """All pairs of its bytes, in a random order, so that a word that ends elsewhere shows in the ids."""
    pairs = list(product(sorted(set(to_byte_level(text.encode()))), repeat=2))
    return random.Random(0).sample(pairs, len(pairs))
