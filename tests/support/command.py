"""Runs the installed `zenbat` command."""

import os
import subprocess
import sys
from pathlib import Path

ZENBAT = str(Path(sys.executable).with_name("zenbat"))


def zenbat(*arguments, input=None, env=None, cwd=None):
    return subprocess.run(
        [ZENBAT, *map(str, arguments)],
        input=input or "",
        env=os.environ | (env or {}),
        cwd=cwd,
        capture_output=True,
        encoding="utf-8",
        timeout=180,
        check=False,
    )
