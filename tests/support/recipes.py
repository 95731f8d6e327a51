"""The recipes, as the manual prints them."""

import os
import re
import shutil
import socket
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx
import pytest

from support.server import wait_for

ROOT = Path(__file__).parents[2]
NGINX = shutil.which("nginx", path=os.pathsep.join([os.environ["PATH"], "/usr/sbin"]))
TEMPORARY = ("client_body", "proxy", "fastcgi", "uwsgi", "scgi")


def recipe(heading, language):
    """The first block in that language under the heading."""
    section = (ROOT / "docs/recipes.md").read_text(encoding="utf-8").split(f"\n## {heading}")[1]
    return re.search(rf"^```{language}\n(.*?)^```", section, re.DOTALL | re.MULTILINE)[1]


def free_ports():
    with socket.create_server(("127.0.0.1", 0)) as first, socket.create_server(("127.0.0.1", 0)) as second:
        return first.getsockname()[1], second.getsockname()[1]


@contextmanager
def nginx(folder, zenbat_port):
    """Runs the recipe, with a stand-in for the engine. Gives its URL."""
    if NGINX is None:
        pytest.skip("nginx is not installed")
    front, engine = free_ports()
    rule = recipe("nginx", "nginx")
    for printed, port in ((8000, zenbat_port), (8080, front), (9000, engine)):
        rule = rule.replace(f":{printed};", f":{port};")
    (folder / "nginx.conf").write_text(
        "daemon off; master_process off; pid nginx.pid; events {} http { access_log off;"
        + "".join(f"{name}_temp_path {name};" for name in TEMPORARY)
        + f'{rule} server {{ listen 127.0.0.1:{engine}; return 200 "engine"; }} }}',
        encoding="utf-8",
    )
    with subprocess.Popen([NGINX, "-p", folder, "-c", "nginx.conf", "-e", "stderr"]) as process:
        try:
            url = f"http://127.0.0.1:{front}"
            wait_for(lambda: httpx.get(url, trust_env=False), timeout=10)
            yield url
        finally:
            process.terminate()
