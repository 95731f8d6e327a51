"""fastokens gives the ids of the makers' own engine, or is not used.

To admit a vocabulary, name its file below and add the digest that the test then shows to `fast.COMPARED`. For that, and
before moving to another release of fastokens, set ZENBAT_EVERY_CHARACTER=1, which takes ten times as long.
"""

import json
import multiprocessing
import os
import random
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from importlib.resources import files
from importlib.util import find_spec
from itertools import product

import pytest
import tiktoken
from mistral_common.tokens.tokenizers.tekken import Tekkenizer
from tiktoken.load import load_tiktoken_bpe

import zenbat
from support import reference as ref
from support.tiny import BYTE_LEVEL, added, counter_of, tokenizer_json
from zenbat.tokenizers import fast, fast_threads, staged
from zenbat.tokenizers.definition import Definition
from zenbat.tokenizers.encoder import HURRIED, WouldWait
from zenbat.tokenizers.fast import FastEncoder
from zenbat.tokenizers.spelling import to_byte_level
from zenbat.tokenizers.tokenizer_json import JsonEncoder
from zenbat_models.kimi import PATTERN

pytestmark = pytest.mark.skipif(not find_spec("fastokens"), reason="fastokens is for Linux on x86-64")

EVERY_CHARACTER = bool(os.environ.get("ZENBAT_EVERY_CHARACTER"))
REPOSITORIES = [
    "deepseek-ai/DeepSeek-V4-Pro-0813",
    "meta-llama/Llama-3.1-8B-Instruct",
    "MiniMaxAI/MiniMax-M3",
    "mistralai/Mistral-Nemo-Instruct-2407",
    "nvidia/NVIDIA-Nemotron-3-Ultra-550B-A55B-NVFP4",
    "openai/gpt-oss-20b",
    "Qwen/Qwen3-0.6B",
    "thinkingmachines/Inkling",
    "XiaomiMiMo/MiMo-V2.5",
    "XiaomiMiMo/MiMo-V2.5-Pro",
    "zai-org/GLM-5.2",
]
CHARACTERS = [chr(code) for code in range(sys.maxunicode + 1) if not 0xD800 <= code < 0xE000]
ASCII = [*" \n\r\t'sStTlLdmrevRVEaAzZ019./!_-<|>\x0b\x1c\x00\x7f", "  ", "\n\n", "\r\n", "'ll", " the", "123"]
OTHERS = [" 'ſ", *"ſé\u0301ǅʰ你好あアー한Яя٣²Ⅷ\u00a0\u3000\u2028\x85。，’🙂\u200d\ufe0fกั々〇\U00020000İK\ufeff"]


def in_context(c):
    return f"a{c}a A{c}Ab 1{c}1 .{c}. it'{c}'LL {c}{c}\n{c} 你{c}好 x'l{c}s x'{c}e e{c}\u0301  {c}1234\n"


def hard_texts(encoder, vocabulary_size):
    """Characters beside every kind of neighbour, dense mixtures of a few of them, long runs, and tokens in a row."""
    rng, added_tokens = random.Random(0), [token.text for token in encoder.added_tokens]
    sample = CHARACTERS if EVERY_CHARACTER else CHARACTERS[:0x900] + CHARACTERS[0x900::211]
    texts = ["".join(map(in_context, sample[start : start + 8])) for start in range(0, len(sample), 8)]
    for _ in range(5000 if EVERY_CHARACTER else 300):
        atoms = rng.sample(ASCII, rng.randint(2, 20)) + rng.sample(OTHERS, rng.choice([0, 0, 1, 3, 10]))
        atoms += [token[: rng.choice([None, -1])] for token in rng.choices(added_tokens, k=rng.choice([0, 2]))]
        texts.append("".join(rng.choices(atoms, [rng.random() ** 3 for _ in atoms], k=rng.choice([5, 50, 1500]))))
    texts += [
        f"x{unit * (70_001 if EVERY_CHARACTER else 3001)}y" for unit in ("a", " ", "\n", "_", "7", "你", "A", " \t")
    ]
    ids = rng.sample(range(vocabulary_size), vocabulary_size if EVERY_CHARACTER else min(vocabulary_size, 20_000))
    return texts + [encoder.decode(ids[start : start + 100]) for start in range(0, len(ids), 100)]


def check(encoder, expected, vocabulary_size):
    """`expected` takes a text and `special`, and gives ids."""
    assert isinstance(encoder, FastEncoder)
    texts = hard_texts(encoder, vocabulary_size)
    taken = [text for text in texts if not fast._misreads(text)]
    assert len(taken) > 0.9 * len(texts)
    for special in (True, False):
        counts = []
        for text in taken:
            counts.append(len(ids := expected(text, special)))
            assert encoder.encode(text, special) == ids, ascii(text)
        assert encoder.count_each(taken, special) == counts


@pytest.mark.parametrize("repository", ref.with_data(REPOSITORIES))
def test_it_agrees_with_tokenizers(repository):
    definition = Definition((ref.MODEL_DIR / repository / "tokenizer.json").read_bytes())
    encoder, expected = FastEncoder(definition), JsonEncoder(definition)
    check(encoder, expected.encode, expected._size)
    assert sorted(encoder.added_tokens) == sorted(expected.added_tokens)
    assert encoder.frame() == expected.frame()
    ids = expected.encode(f"é你🙂 a{expected.added_tokens[0].text}\n\U000e0041")
    for method in ("decode", "token_strings", "token_bytes"):
        assert getattr(encoder, method)(ids) == getattr(expected, method)(ids)
        assert getattr(encoder, method)(ids[:-1]) == getattr(expected, method)(ids[:-1])
    assert definition.digest() in fast.COMPARED


@ref.needs_data
def test_it_agrees_with_tiktoken(registry, monkeypatch):
    monkeypatch.setenv("TIKTOKEN_CACHE_DIR", "")
    counter = registry.counter(ref.KIMI_K3)
    counter.load()
    encoder = counter.encoder.engine.engine
    ranks = load_tiktoken_bpe(str(counter.files["tiktoken.model"].path))
    special_tokens = {token.text: encoder.encode(token.text)[0] for token in encoder.added_tokens}
    engine = tiktoken.Encoding("r", pat_str=PATTERN, mergeable_ranks=ranks, special_tokens=special_tokens)

    def expected(text, special):
        return engine.encode(text, allowed_special="all" if special else set(), disallowed_special=())

    check(encoder, expected, len(ranks))


def test_it_agrees_with_tekken(tmp_path):
    source = files("mistral_common") / "data/tekken_240718.json"
    (tmp_path / "tekken.json").write_bytes(source.read_bytes())
    counter = zenbat.counter(str(tmp_path))
    counter.load(chat=False)
    tekken, encoder = Tekkenizer.from_file(source), counter.encoder.engine
    assert isinstance(encoder, FastEncoder)
    for text in hard_texts(encoder, tekken.n_words):
        assert encoder.encode(text, False) == tekken.encode(text, bos=False, eos=False), ascii(text)


def pairs_file(folder, pattern=PATTERN, **sections):
    """Many pairs of bytes merge, in a random order, so that a word that ends elsewhere shows in the count."""
    alphabet = list(to_byte_level(bytes(range(256))))
    merges = random.Random(0).sample(list(product(alphabet, repeat=2)), 16_000)
    vocabulary = {token: index for index, token in enumerate([*alphabet, *map("".join, merges)])}
    split = {"type": "Split", "pattern": {"Regex": pattern}, "behavior": "Isolated", "invert": False}
    definition = json.loads(tokenizer_json(**sections)) | {
        "added_tokens": [added("<s>", id=len(vocabulary))],
        "pre_tokenizer": {"type": "Sequence", "pretokenizers": [split, BYTE_LEVEL | {"use_regex": False}]},
        "model": {"type": "BPE", "vocab": vocabulary, "merges": merges},
    }
    (path := folder / "tokenizer.json").write_text(json.dumps(definition))
    return path


@pytest.fixture(scope="module")
def pairs(tmp_path_factory):
    definition = Definition(pairs_file(tmp_path_factory.mktemp("pairs"), normalizer={"type": "NFC"}).read_bytes())
    return FastEncoder(definition), JsonEncoder(definition)


def test_words_end_where_tokenizers_ends_them(pairs):
    encoder, expected = pairs
    check(encoder, expected.encode, 16_000)


def test_a_long_s_is_left_to_tokenizers(pairs):
    encoder, expected = pairs
    text = "".join(f"it'ſ{letter}{letter} " for letter in "abcdefgh")
    assert encoder.encode(text) == expected.encode(text) != encoder._engine.encode(text).ids
    assert [encoder.count(text), *encoder.count_each(["a", text])] == expected.count_each([text, "a", text])


def test_a_caller_in_a_hurry_does_not_wait_for_tokenizers_to_load():
    encoder = FastEncoder(Definition(tokenizer_json().encode()))
    with HURRIED.set(True):
        assert encoder.count("it's") == 4
        with pytest.raises(WouldWait):
            encoder.count("it'ſ")
    assert encoder.count("it'ſ") == 5
    with HURRIED.set(True):
        assert encoder.count("it'ſ") == 5


def count_on_a_thread(encoder, text):
    with ThreadPoolExecutor(1) as thread:
        return thread.submit(encoder.count, text).result()


def test_an_error_leaves_the_shared_thread_free(pairs):
    encoder, _ = pairs
    with pytest.raises(UnicodeError):
        count_on_a_thread(encoder, "a \ud800")
    assert count_on_a_thread(encoder, "a") == 1


def test_new_words_end_the_thread_that_keeps_them(pairs, monkeypatch):
    monkeypatch.setattr(fast_threads, "MOST_GROWTH", 4 * 2**20)
    encoder, expected = pairs
    text = random.Random(0).randbytes(6_000_000).translate(b"abcdefghijklmnopqrstuvwxyz      " * 8).decode()
    thread = fast_threads._shared.call(threading.current_thread)
    for start in range(0, len(text), 500_000):
        part = text[start : start + 500_000]
        assert count_on_a_thread(encoder, part) == expected.count(part)
    assert not thread.is_alive()
    assert encoder.count(text) == expected.count(text)


@pytest.mark.filterwarnings("ignore:.*multi-threaded:DeprecationWarning")
def test_a_forked_process_gets_a_shared_thread_of_its_own(pairs):
    encoder, _ = pairs
    count_on_a_thread(encoder, "a")
    child = multiprocessing.get_context("fork").Process(target=count_on_a_thread, args=(encoder, "a"), daemon=True)
    child.start()
    child.join(30)
    assert child.exitcode == 0


@pytest.fixture
def encoder_of(tmp_path, monkeypatch):
    """For changes to one small vocabulary that counts as compared."""
    monkeypatch.setattr(fast, "COMPARED", {Definition(tokenizer_json().encode()).digest()})

    def make(*added_tokens, **sections):
        text = json.dumps(json.loads(tokenizer_json(added_tokens, **sections)), indent=2)
        (tmp_path / "tokenizer.json").write_text(text)
        file = zenbat.LocalFolder(tmp_path).file("tokenizer.json")
        return counter_of(zenbat.Model("m", zenbat.TokenizerJson(file))).encoder

    return make


def warm_engine(encoder):
    encoder.warm()
    return type(encoder.engine)


def test_only_a_compared_vocabulary_gets_it(encoder_of):
    model = json.loads(tokenizer_json())["model"]
    assert warm_engine(encoder_of(added("<s>"))) is FastEncoder
    assert warm_engine(encoder_of(added("<s>", lstrip=True))) is JsonEncoder
    assert warm_engine(encoder_of(normalizer={"type": "NFC"})) is JsonEncoder
    assert warm_engine(encoder_of(pre_tokenizer=BYTE_LEVEL | {"use_regex": False})) is JsonEncoder
    assert warm_engine(encoder_of(model=model | {"merges": model["merges"][:-1]})) is JsonEncoder


def test_the_library_moves_to_it_after_much_text(encoder_of, monkeypatch):
    monkeypatch.setattr(staged, "CHARS_WORTH_FASTOKENS", 500_000)
    encoder, engines = encoder_of(), []
    for _ in range(3):
        assert encoder.count("x ab" * 50_000) == 100_000
        engines.append(type(encoder.engine))
    assert engines == [JsonEncoder, JsonEncoder, FastEncoder]


def test_a_broken_install_leaves_tokenizers(encoder_of, monkeypatch, caplog):
    monkeypatch.delattr("fastokens.Tokenizer")
    encoder = encoder_of()
    assert warm_engine(encoder) is JsonEncoder and "AttributeError" in caplog.text
    assert encoder.count("x ab") == 2
