"""The copied line is run in a real shell."""

import json
import os
import shutil
import subprocess

import pytest

from support.page import copied, enter, expect_count, settled
from support.server import KEY

pytestmark = pytest.mark.skipif(shutil.which("curl") is None, reason="curl is not installed")

AWKWARD = "it's \"$HOME\" `touch ran` $(touch ran) '; touch ran; ' \\n \\ !! %s 🦜\nJSON\n\t"
# JavaScript would round the integer, drop the `.0` and put "1" first.
SCHEMA = '{"type": "object", "z": 18446744073709551617, "2": 1.0, "1": {"model": "a,}\\"\\\\"}}'


def run(command, folder, **env):
    environment = {"PATH": os.environ["PATH"], **env}
    done = subprocess.run(["sh"], input=command.encode(), cwd=folder, env=environment, capture_output=True, check=True)
    assert not list(folder.iterdir())
    return json.loads(done.stdout)


@pytest.mark.parametrize("repeats", [1, 3000])
def test_a_text_reaches_the_server_unchanged(page, tmp_path, repeats):
    text = AWKWARD * repeats
    enter(page, text)
    expect_count(page, len(text.encode()))
    command = copied(page, "#copy-curl")
    assert KEY not in command
    assert run(command, tmp_path, KEY=KEY) == {"model": "bytes", "tokens": len(text.encode())}


@pytest.mark.parametrize(
    ("request_text", "path"),
    [
        (
            '"messages": MESSAGES, "tools": [{"type": "function", "function": {"name": "f", "parameters": SCHEMA}}]',
            "tokenize",
        ),
        ('"messages": MESSAGES, "tools": [{"name": "f", "input_schema": SCHEMA}]', "messages/count_tokens"),
        (
            '"input": MESSAGES, "tools": [{"type": "function", "name": "f", "parameters": SCHEMA}]',
            "responses/input_tokens",
        ),
    ],
)
def test_a_request_keeps_its_own_spelling(page, tmp_path, request_text, path):
    messages = json.dumps([{"role": "user", "content": AWKWARD}])
    members = request_text.replace("SCHEMA", SCHEMA).replace("MESSAGES", messages)
    enter(page, f'{{"model": "other", {members}, "mod\\u0065l": "another"}}')
    settled(page)
    prompt = page.text("#prompt")
    assert str(json.loads(SCHEMA)) in prompt
    page.click("#with-key")
    command = copied(page, "#copy-curl")
    assert SCHEMA in command
    assert f"/v1/{path}'" in command
    reply = run(command, tmp_path)
    assert reply.get("tokens", reply.get("input_tokens")) == len(prompt.encode())


def test_copies_where_there_is_no_clipboard_api(page):
    enter(page, "four")
    settled(page)
    page.run("delete Navigator.prototype.clipboard")
    assert copied(page, "#copy-curl") == page.text("#curl")
