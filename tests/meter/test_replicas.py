"""A model with several upstreams."""

from contextlib import ExitStack

import openai
import pytest

from support.meter import free_port, metered, model_table, read_until, write_settings
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS, PIECES, mock_upstream

FAULTS = {
    "an error status": {"status": 500},
    "too busy": {"status": 429},
    "no reply": {"cut": True},
    "a reply that breaks before any output": {"cut": True, "after": 0},
}


@pytest.fixture(scope="module")
def replicas():
    with mock_upstream() as first, mock_upstream() as second:
        yield first, second


@pytest.fixture(scope="module")
def meter(tmp_path_factory, replicas):
    """A replica that failed is avoided for a while, so each test has a model with addresses of its own."""
    names = ["even", "cut", "refusing", *(f"fault-{n}" for n in range(2 * len(FAULTS) * len(ENDPOINTS)))]
    tables = [model_table(name, [f"{replica.url}/{name}" for replica in replicas]) for name in names]
    dead = [f"http://127.0.0.1:{free_port()}" for _ in range(2)]
    tables += [model_table("half-dead", [dead[0], replicas[1].url], "metered_in = 'calls'"), model_table("dead", dead)]
    with metered(write_settings(tmp_path_factory.mktemp("replicas"), replicas[0].url, "".join(tables))) as meter:
        yield meter


@pytest.fixture(autouse=True)
def healthy(replicas):
    for replica in replicas:
        replica.script, replica.seen = {}, []


def calls(replicas):
    return [len(replica.seen) for replica in replicas]


def test_a_request_goes_to_the_replica_with_the_fewest_open(account, replicas):
    with ExitStack() as stack:
        for _ in range(6):
            link = stack.enter_context(account.open(CHAT, "even", stream=True, mock={"hold": account.name, "after": 1}))
            read_until(link, b"Hel")
        assert calls(replicas) == [3, 3]
        replicas[1].release(account.name)
        wait_for(lambda: account.reserved() == 3 * 4096)
        account.call(CHAT, "even")
        assert calls(replicas) == [3, 4]
        replicas[0].release(account.name)


def test_one_dead_replica_costs_no_request(account):
    assert [account.post(CHAT, "half-dead").status_code for _ in range(6)] == [200] * 5 + [429]
    assert {request["status"] for request in account.requests()} == {"completed"}
    assert account.post(CHAT, "dead").status_code == 503


@pytest.mark.parametrize(
    ("number", "fault", "endpoint", "stream"),
    [(n, *case) for n, case in enumerate((f, e, s) for f in FAULTS for e in ENDPOINTS for s in (False, True))],
)
def test_before_any_output_a_request_moves_on(account, replicas, number, fault, endpoint, stream):
    replicas[0].script = FAULTS[fault]
    first = account.post(endpoint, f"fault-{number}", stream=stream)
    assert calls(replicas) == [1, 1]
    # The caller sees nothing of the first attempt, and the next request avoids a replica that is broken.
    replicas[0].script = {}
    assert first.text == account.post(endpoint, f"fault-{number}", stream=stream).text
    assert calls(replicas) == ([2, 1] if fault == "too busy" else [1, 2])
    assert [request["billed_tokens"] for request in account.requests()] == [600, 600]


def test_after_some_output_it_does_not(account, replicas):
    events = account.call(CHAT, "cut", stream=True, hold=account.name, cut=True, after=1)
    assert [next(events).choices[0].delta.content for _ in range(2)] == [None, PIECES[0]]
    replicas[0].release(account.name)
    with pytest.raises(openai.APIError, match="broke off"):
        list(events)
    assert calls(replicas) == [1, 0]


def test_a_request_that_is_at_fault_is_sent_once(account, replicas):
    assert account.post(CHAT, "refusing", mock={"status": 400}).status_code == 400
    assert calls(replicas) == [1, 0]
