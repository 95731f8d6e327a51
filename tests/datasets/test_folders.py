import os
import random
import subprocess
from pathlib import Path

import pytest

from support.dataset_files import bare_count
from zenbat.datasets import Reading, count_dataset, find_sources

NAMES = ["a", "b", "build", "a.log", "b.py", "A.py", "x y", "#c", "!d", "été", "[e]"]
GLOBS = ["*", "*", "**", "**", "*.log", "*.py", "?", "[ab]", "[!a]*", "[^b]", "b*", r"\#c", r"\!d", r"\[e]"]
SEGMENTS = [*NAMES[:7], *GLOBS]


def make(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content if isinstance(content, bytes) else content.encode())


def found(folder, *others, **reading):
    sources = find_sources([folder, *others], Reading(**reading))
    return [os.path.relpath(source.name, folder) for source in sources if not source.skipped and not source.error]


def git(folder, *arguments):
    command = ["git", "-c", f"core.excludesFile={os.devnull}", "-C", folder, *arguments]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout


def grow(rng, folder, depth):
    folder.mkdir(exist_ok=True)
    lines = [
        rng.choice(["", "", "!"])
        + rng.choice(["", "", "/"])
        + "/".join(rng.choices(SEGMENTS, k=rng.choice([1, 1, 1, 2, 2, 3])))
        + rng.choice(["", "", "", "/", "  "])
        for _ in range(rng.choice([0, 2, 6]))
    ]
    (folder / ".gitignore").write_text("\n".join(["# b.py", "", *lines]), "utf-8", newline=rng.choice(["\n", "\r\n"]))
    for name in rng.sample(NAMES, 5):
        if depth and rng.random() < 0.5:
            grow(rng, folder / name, depth - 1)
        else:
            (folder / name).write_text("text")


@pytest.mark.parametrize("seed", range(3))
def test_the_files_are_those_that_git_lists(tmp_path, seed):
    rng = random.Random(seed)
    git(tmp_path, "init")
    make(tmp_path, {".gitignore": "\ufeffA.py\n", ".git/info/exclude": "été\n!A.py\n"})
    for tree in range(12):
        grow(rng, tmp_path / f"tree{tree}", 3)
    listed = git(tmp_path, "ls-files", "-z", "--others", "--exclude-standard").split("\0")
    expected = sorted(name for name in listed if name and not name.endswith(".gitignore"))
    assert sorted(found(tmp_path)) == expected
    assert len(found(tmp_path, ignore=False)) > len(expected) > 20
    for inner in rng.sample(sorted({Path(name).parent for name in expected}), 10):
        assert sorted(f"{inner}/{name}" for name in found(tmp_path / inner)) == [
            name for name in expected if name.startswith(f"{inner}/")
        ]


def test_an_ignored_folder_that_is_named_is_counted(tmp_path):
    make(tmp_path, {".git/HEAD": "", ".gitignore": "data/\n*.jsonl\n", "data/a.jsonl": "", "more/a.jsonl": ""})
    assert found(tmp_path / "data") == ["a.jsonl"]
    assert "--no-ignore" in find_sources([tmp_path / "more"])[0].error


def test_each_file_counts_once_and_under_its_own_name(tmp_path):
    make(tmp_path, {"repo/src/a.py": "", "repo/build/b.py": "", "repo/.store/c": "", "outside/d.py": ""})
    repo = tmp_path / "repo"
    make(repo, {".gitignore": "/build\n"})
    for link, target in {
        "a": "src",
        "b": "build",
        "c": ".store/c",
        "d": "../outside",
        "e": "d",
        "f": "src/a.py",
    }.items():
        (repo / link).symlink_to(target)
    assert found(repo, repo / "src", repo / "f", repo / "src/a.py") == ["c", "d/d.py", "src/a.py"]
    assert not any(source.error for source in find_sources([repo / "src/a.py", repo / "src", repo]))


def test_hard_links_count_once(tmp_path):
    make(tmp_path, {"a/a.log": "a", "a/copy": "a", "b/.keep": "", ".gitignore": "*.log\n"})
    for name in ("a/first", "a/second", "b/third"):
        (tmp_path / name).hardlink_to(tmp_path / "a/a.log")
    assert found(tmp_path, tmp_path / "b/third") == ["a/copy", "a/first"]
    sources = find_sources([tmp_path / "a/second", tmp_path / "a/first", tmp_path / "b"])
    assert [(source.name, source.error) for source in sources] == [(str(tmp_path / "a/second"), None)]


@pytest.mark.parametrize(
    ("globs", "expected"),
    [
        ({"include": "*.py"}, ["a.py", "src/b.py", "src/tests/c.py"]),
        ({"include": ["src/*.py", "*.md"]}, ["src/b.py", "src/d.md"]),
        ({"include": "src", "exclude": ["tests/", "*.md"]}, ["src/b.py"]),
        ({"exclude": "./src/**"}, ["a.py"]),
    ],
)
def test_globs_choose_files(tmp_path, globs, expected):
    make(tmp_path, dict.fromkeys(["a.py", "src/b.py", "src/tests/c.py", "src/d.md"], ""))
    assert found(tmp_path, **globs) == expected


def test_globs_that_match_nothing_are_an_error(tmp_path):
    make(tmp_path, {"a.py": ""})
    assert [source.error for source in find_sources([tmp_path], Reading(include="*.rs"))] == ["no file matches"]


def test_binary_files_are_skipped_and_text_in_another_encoding_is_reported(counter, tmp_path, small_blocks):
    binary = {"a.png": b"\x89PNG\r\n\x1a\n\0\0", "b.bin": b"text " * 5_000 + b"\0", "c.der": b"0\x82\x01\x02"}
    other = {"d.txt": "café".encode("latin-1"), "e.txt": "text".encode("utf-16")}
    make(
        tmp_path, {**binary, **other, "src/deep/f.py": "one two", "src/g.py": "three", "out/h": "", ".gitignore": "out"}
    )
    summary = count_dataset(counter, tmp_path, skip_bad=True, workers=1)
    assert summary.skipped == {"binary": 3, "ignored": 1}
    assert [Path(row.file).name for row in summary.problems] == list(other)
    assert list(summary.folders().items()) == [
        (f"{tmp_path}/src", bare_count("one two") + bare_count("three")),
        (f"{tmp_path}/src/deep", bare_count("one two")),
    ]
