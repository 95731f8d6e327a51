"""The bounds on a worker's memory and on its time to stop, made small."""

import json
from contextlib import ExitStack

import openai
import pytest

from support.command import zenbat
from support.meter import body_for, metered, read_until, write_settings
from support.server import wait_for
from support.upstream import CHAT, PIECES

SMALL_BOUNDS = """
from functools import partial

from zenbat import hookimpl
from zenbat_app.http import service
from zenbat_meter.gateway import shutdown

service.BodyBudget = partial(service.BodyBudget, shared=1, own=5000)
shutdown.FINISH_SECONDS = 0.3


@hookimpl
def zenbat_models():
    return []
"""


@pytest.fixture
def bounded(tmp_path, upstream):
    (tmp_path / "plugins").mkdir()
    (tmp_path / "plugins" / "bounds.py").write_text(SMALL_BOUNDS)
    with metered(write_settings(tmp_path, upstream.url)) as meter:
        yield meter


def test_bodies_that_find_no_room_wait_unread_and_hold_up_no_other_account(bounded, upstream):
    account, other = bounded.account(), bounded.account()
    long = [{"role": "user", "content": "x" * 10_000}]
    with ExitStack() as stack:
        links = []
        for _ in range(8):
            links.append(stack.enter_context(account.open(CHAT, messages=long, mock={"hold": account.name})))
            wait_for(lambda: upstream.holding(account.name))
        other.post(CHAT, messages=long).raise_for_status()
        chunked = iter([json.dumps(body_for(CHAT)).encode()])
        headers = other.headers | {"content-type": "application/json"}
        bounded.server.client.post(CHAT, content=chunked, headers=headers).raise_for_status()
        assert account.reserved() == 4096
        upstream.release(account.name)
        for link in links:
            read_until(link, b"200 OK")
    assert [request["status"] for request in account.requests()] == ["completed"] * 8


def test_requests_that_outlast_a_stopping_server_are_settled(bounded, upstream, tokens):
    account = bounded.account()
    events = account.call(CHAT, stream=True, hold=account.name, after=3)
    with account.open(CHAT, mock={"hold": account.name}) as plain:
        wait_for(lambda: len(upstream.holding(account.name)) == 2)
        bounded.server.process.terminate()
        with pytest.raises(openai.APIError, match="the server is stopping"):
            list(events)
        assert read_until(plain, b"the server is stopping").startswith(b"HTTP/1.1 503")
    assert bounded.server.process.wait(30) == 0
    failed, cut = json.loads(zenbat("account", "requests", account.name, "--json", "--config", bounded.config).stdout)
    assert (failed["status"], failed["billed_tokens"]) == ("failed", 0)
    assert (cut["status"], cut["output_tokens"]) == ("cut", tokens("".join(PIECES[:3])))
    assert cut["billed_tokens"] > 0
