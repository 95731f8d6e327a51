"""Whatever is in the cache of indexes, or becomes of it, counts stay the same."""

import base64
from concurrent.futures import ThreadPoolExecutor

import pytest

import zenbat
from support.tiny import counter_of
from zenbat.tokenizers import tiktoken_ranks, token_index


@pytest.fixture
def cache(tmp_path, monkeypatch):
    monkeypatch.setenv("XDG_CACHE_HOME", str(tmp_path / "cache"))
    monkeypatch.setattr(token_index, "BYTES_WORTH_KEEPING", 0)
    return tmp_path / "cache/zenbat"


@pytest.fixture
def count(tmp_path):
    """Counts as a new process would, with these tokens beside the bytes."""

    def count(*tokens, name="ranks"):
        tokens = [*(bytes([byte]) for byte in range(256)), *tokens]
        (tmp_path / name).write_bytes(b"".join(b"%s %d\n" % (base64.b64encode(t), n) for n, t in enumerate(tokens)))
        tokenizer = zenbat.TiktokenRanks(zenbat.LocalFolder(tmp_path).file(name), r"\w+")
        return counter_of(zenbat.Model("m", tokenizer)).count("abab")

    return count


def test_a_vocabulary_is_indexed_once(cache, count, monkeypatch):
    assert count(b"ab") == 2
    monkeypatch.setattr(tiktoken_ranks, "_index", None)
    assert count(b"ab") == 2


def test_a_changed_file_has_another_index(cache, count):
    assert [count(b"ab"), count(b"ba"), count(b"ab")] == [2, 3, 2]
    assert len(list(cache.iterdir())) == 2


@pytest.mark.parametrize("damage", [lambda data: b"", lambda data: data[:-1], lambda data: data.replace(b"ab", b"ba")])
def test_a_damaged_index_is_replaced(cache, count, damage):
    count(b"ab")
    (path,) = cache.iterdir()
    whole = path.read_bytes()
    path.write_bytes(damage(whole))
    assert (count(b"ab"), path.read_bytes()) == (2, whole)


def test_another_vocabularys_index_is_not_used(cache, count):
    count(b"ab")
    (first,) = cache.iterdir()
    count(b"ba")
    (second,) = set(cache.iterdir()) - {first}
    second.replace(first)
    assert count(b"ab") == 2


def test_a_cache_that_cannot_be_written_is_left_alone(cache, count):
    count(b"ab")
    (path,) = cache.iterdir()
    path.unlink()
    path.mkdir()
    assert (count(b"ab"), list(cache.iterdir())) == (2, [path])


@pytest.mark.parametrize("folder", ["/dev/null", "relative"])
def test_counts_need_no_cache(cache, count, tmp_path, monkeypatch, folder):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CACHE_HOME", folder)
    assert (count(b"ab"), [path.name for path in tmp_path.iterdir()]) == (2, ["ranks"])


def test_many_may_write_at_once(cache, count):
    with ThreadPoolExecutor(8) as pool:
        assert set(pool.map(lambda number: count(b"ab", name=str(number)), range(16))) == {2}
    assert len(list(cache.iterdir())) == 1
