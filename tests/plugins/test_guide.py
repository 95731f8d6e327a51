"""Runs the examples in the docs. A block whose first line names a file is saved, and a console block is run."""

import doctest
import os
import re
import subprocess
import sys
from pathlib import Path

import pytest

DOCS = Path(__file__).parents[2] / "docs"


@pytest.mark.parametrize(("page", "least"), [("plugins.md", 6), ("settings.md", 2), ("cli.md", 4), ("models.md", 1)])
def test_the_examples_work(tmp_path, page, least):
    environment = os.environ | {"PATH": f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}"}
    commands = []
    for language, block in re.findall(r"^```(\w+)\n(.*?)^```", (DOCS / page).read_text("utf-8"), re.M | re.S):
        if named := re.match(r"# (\S+\.(?:py|toml))\n", block):
            (tmp_path / named[1]).parent.mkdir(exist_ok=True)
            (tmp_path / named[1]).write_text(block, "utf-8")
            if named[1].startswith("test_"):
                commands.append((f"pytest -q {named[1]}", "... passed ..."))
        elif language == "console":
            commands += re.findall(r"^\$ (.*)\n((?:(?!\$ ).*\n)*)", block, re.M)
        else:
            assert language != "python", f"this example is not run:\n{block}"
    assert len(commands) >= least

    for command, expected in commands:
        if exported := re.fullmatch(r"export (\w+)=(\S+)", command):
            environment[exported[1]] = exported[2]
            continue
        result = subprocess.run(
            command, shell=True, cwd=tmp_path, env=environment, capture_output=True, text=True, check=False
        )
        assert result.returncode == 0, result.stdout + result.stderr
        assert "warning" not in result.stderr
        assert doctest.OutputChecker().check_output(expected, result.stdout, doctest.ELLIPSIS), result.stdout
