"""Large, many, slow and oversized requests. What needs a clock is in benchmarks/load.py."""

import asyncio
import json
import resource
import socket
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from support.reference import GLM, STARTER, needs_data
from support.server import KEY, chat, serve, wait_for
from zenbat_app.http import budget
from zenbat_app.http.config import MIB
from zenbat_app.http.errors import ApiError

TOKENIZE = "/v1/tokenize"


def head(length):
    headers = f"Host: localhost\r\nx-api-key: {KEY}\r\nContent-Type: application/json\r\nContent-Length: {length}"
    return f"POST {TOKENIZE} HTTP/1.1\r\n{headers}\r\nConnection: close\r\n\r\n".encode()


def test_a_thousand_at_once(server):
    async def count(size):
        raw = json.dumps(chat("Org/Bytes", "a" * size)).encode()
        reader, writer = await asyncio.open_connection("127.0.0.1", server.port)
        writer.write(head(len(raw)) + raw)
        reply = await reader.read()
        writer.close()
        return json.loads(reply.partition(b"\r\n\r\n")[2])["tokens"]

    async def count_all():
        return await asyncio.gather(*map(count, sizes))

    soft, hard = resource.getrlimit(resource.RLIMIT_NOFILE)
    resource.setrlimit(resource.RLIMIT_NOFILE, (max(soft, 2048), hard))
    sizes = range(0, 30_000, 30)
    assert asyncio.run(count_all()) == list(sizes)


def test_large_requests_hold_up_no_smaller_one_and_a_vanished_one_is_dropped(server, tmp_path):
    running, abandoned = tmp_path / "running", tmp_path / "abandoned"
    with ThreadPoolExecutor() as pool:
        first = pool.submit(server.post, TOKENIZE, chat("Moody", f"wait {running}".ljust(6 * MIB)))
        wait_for(running.exists)
        try:
            raw = json.dumps(chat("Moody", f"wait {abandoned}".ljust(6 * MIB))).encode()
            with socket.create_connection(("127.0.0.1", server.port)) as link:
                link.sendall(head(len(raw)) + raw)
                for size in (1, 100_000, 4_000_000):
                    assert server.post(TOKENIZE, chat("Org/Bytes", "a" * size)).json()["tokens"] == size
            wait_for(lambda: 'status="499"' in server.get("/metrics").text, 20)
        finally:
            running.unlink()
        assert first.result().status_code == 200
    assert server.post(TOKENIZE, chat("Org/Bytes", "a" * 6 * MIB)).status_code == 200
    assert not abandoned.exists()


def test_stalled_clients_hold_up_nobody(server):
    with ExitStack() as links:
        for length in [100] * 100 + [32 * MIB] * 20:
            links.enter_context(socket.create_connection(("127.0.0.1", server.port))).sendall(head(length) + b"{")
        for size in (1, 6 * MIB):
            assert server.post(TOKENIZE, chat("Org/Bytes", "a" * size), timeout=20).json()["tokens"] == size


async def sender(chunks, then_stall=False):
    for _ in range(chunks):
        await asyncio.sleep(0)
        yield bytes(MIB)
    await asyncio.sleep(3600 if then_stall else 0)


async def upload(bodies, chunks, seen, owner=None, hold=0.005):
    async with bodies.hold(chunks, 8 * MIB, owner) as raw:
        await asyncio.sleep(hold)
        seen.append(bodies.total)
        return len(raw)


def test_bytes_in_flight_are_bounded_even_beside_stalled_uploads():
    async def main():
        bodies, seen = budget.BodyBudget(32 * MIB), []
        stalled = [asyncio.create_task(upload(bodies, sender(7, then_stall=True), seen)) for _ in range(5)]
        await asyncio.sleep(0.01)
        assert await asyncio.gather(*[upload(bodies, sender(8), seen) for _ in range(20)]) == [8 * MIB] * 20
        assert 32 * MIB < max(seen) <= 64 * MIB
        for task in stalled:
            task.cancel()
        await asyncio.gather(*stalled, return_exceptions=True)
        assert bodies.total == 0 and not bodies.turns and not bodies.held

    asyncio.run(asyncio.wait_for(main(), 60))


def test_one_owner_that_fills_the_budget_shuts_no_other_out():
    async def main():
        bodies = budget.BodyBudget(32 * MIB, own=8 * MIB)
        greedy = [asyncio.create_task(upload(bodies, sender(8), [], "a", hold=3600)) for _ in range(20)]
        await asyncio.sleep(0.05)
        assert await asyncio.gather(*[upload(bodies, sender(8), [], "b") for _ in range(5)]) == [8 * MIB] * 5
        assert 32 * MIB <= bodies.total <= 64 * MIB and not any(task.done() for task in greedy)

    asyncio.run(asyncio.wait_for(main(), 30))


def test_stalled_uploads_cannot_pile_up_past_twice_the_budget(monkeypatch):
    monkeypatch.setattr(budget, "TURN_LAG_SECONDS", 0.01)

    async def main():
        bodies = budget.BodyBudget(32 * MIB)
        stalled = [asyncio.create_task(upload(bodies, sender(7, then_stall=True), [])) for _ in range(20)]
        done, _ = await asyncio.wait(stalled, return_when=asyncio.FIRST_COMPLETED)
        assert done.pop().exception().status == 408 and bodies.total <= 72 * MIB

    asyncio.run(asyncio.wait_for(main(), 30))


def test_an_upload_that_trickles_loses_its_turn(monkeypatch):
    monkeypatch.setattr(budget, "TURN_LAG_SECONDS", 0.05)

    async def trickle():
        while True:
            await asyncio.sleep(0.01)
            yield b" "

    with pytest.raises(ApiError, match="too slowly"):
        asyncio.run(asyncio.wait_for(upload(budget.BodyBudget(0, own=0), trickle(), []), 30))


def test_an_idle_upload_ends(monkeypatch):
    monkeypatch.setattr(budget, "IDLE_SECONDS", 0.01)
    with pytest.raises(ApiError) as refusal:
        asyncio.run(upload(budget.BodyBudget(), sender(1, then_stall=True), []))
    assert refusal.value.status == 408


def test_an_endless_header_is_refused(server):
    with socket.create_connection(("127.0.0.1", server.port)) as link, pytest.raises(ConnectionError):
        link.sendall(b"GET /health HTTP/1.1\r\nHost: localhost\r\nx-note: " + b"a" * 64 * MIB)


@pytest.fixture(scope="module")
def capped(registry):
    """A server whose worker may take 1 GB."""
    if not hasattr(resource, "prlimit"):
        pytest.skip("needs Linux to cap another process's memory")
    with serve("--preload", STARTER) as running:
        resource.prlimit(running.worker_pids[0], resource.RLIMIT_DATA, (2**30, 2**30))
        yield running


def references():
    tool = {"name": "t", "description": "word " * 4000, "input_schema": {"type": "object"}, "defer_loading": True}
    result = {"type": "tool_result", "content": [{"type": "tool_reference", "tool_name": "t"}] * 50_000}
    return json.dumps(chat(GLM, [result]) | {"tools": [tool]})


def with_field(field):
    return lambda: f'{{"model": "{STARTER}", "messages": [], {field()}}}'


@pytest.mark.parametrize(
    ("make", "limit"),
    [
        (with_field(lambda: '"messages": ' + json.dumps([{"role": "user"}] * 100_001)), "100,000"),
        (with_field(lambda: '"tools": ' + json.dumps([{"name": "t"}] * 10_001)), "10,000"),
        (with_field(lambda: '"x": ' + "[" * 100_000 + "]" * 100_000), "200 levels"),
        (with_field(lambda: '"x": [' + "[]," * 10_000_000 + "[]]"), "2,000,000"),
        pytest.param(references, "characters", marks=needs_data),
    ],
)
def test_limits_hold_under_a_memory_cap(capped, make, limit):
    reply = capped.client.post(
        "/v1/messages/count_tokens", content=make(), headers={"content-type": "application/json"}
    )
    assert reply.status_code == 400 and limit in reply.text
    assert len(capped.worker_pids) == 1
