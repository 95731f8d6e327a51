"""Two worker processes on one ledger, in SQLite and in PostgreSQL."""

import asyncio
import json
import os
import signal
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager, suppress
from random import Random

import httpx
import openai
import pytest

from support.command import zenbat
from support.meter import (
    CHARGE,
    PROMPT,
    QUOTA,
    Account,
    metered,
    model_table,
    price,
    read_until,
    scripted,
    write_settings,
)
from support.postgres import needs_postgres
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS


@pytest.fixture(scope="module")
def pair(tmp_path_factory, new_database, upstream, narrow_upstream):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 2")
    with metered(write_settings(tmp_path_factory.mktemp("pair"), upstream.url, narrow, new_database()), 2) as meter:
        yield meter


def in_parallel(account, count, model=STARTER, budget=100, **script):
    """Counts the outcomes: "ok", or a refusal's message."""

    async def one(client):
        try:
            await client.chat.completions.create(
                model=model, messages=PROMPT, max_tokens=budget, extra_body=scripted(script)
            )
        except openai.RateLimitError as error:
            return error.body["message"]
        return "ok"

    async def run():
        http = openai.DefaultAsyncHttpxClient(trust_env=False, headers={"connection": "close"})
        url = f"{account.meter.url}/v1"
        async with openai.AsyncOpenAI(base_url=url, api_key=account.key, max_retries=0, http_client=http) as client:
            return Counter(await asyncio.gather(*[one(client) for _ in range(count)]))

    return asyncio.run(run())


def test_of_400_parallel_requests_120_pass_the_flood_check(pair):
    account = pair.account()
    assert in_parallel(account, 400) == {"ok": 120, "Too many requests. Retry in 60s.": 280}
    assert account.balance()["spendable"] == 100_000 - 120 * CHARGE
    for pid in pair.server.worker_pids:
        assert any(f'"pid": {pid},' in line and '"status": 429' in line for line in pair.server.log.splitlines())
    assert pair.audit() == []


def test_parallel_reservations_never_exceed_the_balance(pair, upstream):
    account, refused_before = pair.account(), pair.server.log.count('"status": 429')
    with ThreadPoolExecutor() as pool:
        outcomes = pool.submit(in_parallel, account, 60, budget=4096, hold=account.name)
        try:
            wait_for(lambda: pair.server.log.count('"status": 429') - refused_before == 36)
            assert account.reserved() == 24 * 4096
        finally:
            upstream.release(account.name)
        assert outcomes.result() == {"ok": 24, QUOTA: 36}
    assert account.balance()["spendable"] == 100_000 - 24 * CHARGE


def test_parallel_calls_never_exceed_the_plan(pair):
    assert in_parallel(pair.account(), 40, "by-the-call")["ok"] == 5


def test_parallel_top_ups_with_one_key_add_once(pair):
    accounts = [pair.account(), pair.account()]
    with ThreadPoolExecutor(16) as pool:
        replies = list(pool.map(lambda account: account.top_up(10**6, "one payment"), accounts * 8))
    assert Counter(reply.status_code for reply in replies) == {200: 8, 409: 8}
    assert sum(account.balance()["credit"] for account in accounts) == 10**6


def test_the_workers_share_one_queue(pair, narrow_upstream):
    account, before = pair.account(), len(narrow_upstream.seen)
    holds = [f"{account.name}-{number}" for number in range(12)]
    with ExitStack() as stack:
        for hold in holds:
            link = stack.enter_context(account.open(CHAT, "narrow", stream=True, mock={"hold": hold, "after": 0}))
            read_until(link, b"200 OK")
        for number, hold in enumerate(holds):
            wait_for(lambda number=number: len(narrow_upstream.seen) - before >= min(number + 2, 12))
            assert [seen.script["hold"] for seen in narrow_upstream.seen[before:]] == holds[: number + 2]
            narrow_upstream.release(hold)
        account.settled()


def test_a_revocation_reaches_every_worker(pair):
    account = pair.account()

    def statuses(path):
        found = set()
        for _ in range(20):
            with account.open(path, "uncountable", max_tokens=0) as link:
                found.add(int(read_until(link, b"\r\n").split()[1]))
        return found

    assert statuses(CHAT) == statuses("/v1/tokenize") == {400}
    pair.admin.delete(f"/keys/{account.key[:15]}").raise_for_status()
    assert statuses(CHAT) == {401}
    wait_for(lambda: statuses("/v1/tokenize") == {401})


@contextmanager
def under_load(account, models):
    """Gives a function that waits for more whole replies, and the growing list of their ids."""
    ids, stopping = [], threading.Event()

    def keep_calling(number):
        while not stopping.is_set():
            with suppress(httpx.TransportError):
                reply = account.post(CHAT, models[number % len(models)], stream=number % 4 < 2)
                assert reply.status_code in (200, 503), reply.text
                if reply.status_code == 200:
                    assert "prompt_tokens" in reply.text
                    ids.append(reply.headers["x-request-id"])
                    continue
            time.sleep(0.02)

    def await_more(count):
        wanted = len(ids) + count
        wait_for(lambda: len(ids) >= wanted)

    with ThreadPoolExecutor(12) as pool:
        callers = pool.map(keep_calling, range(12))
        try:
            yield await_more, ids
        finally:
            stopping.set()
        list(callers)


def charged_ids(account):
    return Counter(request["id"] for request in account.requests() if request["billed_tokens"])


@needs_postgres
def test_a_database_restart_under_load_loses_no_charge_and_no_place(tmp_path, postgres, upstream, narrow_upstream):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 3")
    config = write_settings(tmp_path, upstream.url, narrow, postgres.new_database(), requests_per_minute=10**6)
    with metered(config, workers=2) as meter, ExitStack() as links:
        account = meter.account("pro")
        with under_load(account, ["narrow", "uncountable"]) as (await_more, ids):
            for mode in ("fast", "immediate", "immediate"):
                await_more(30)
                postgres.stop(mode)
                postgres.start()
            await_more(30)
        account.settled()
        assert charged_ids(account) == Counter(ids)
        assert account.balance()["spendable"] == 10_000_000 - len(ids) * price(1000, 500)
        for _ in range(5):
            read_until(
                links.enter_context(account.open(CHAT, "narrow", stream=True, mock={"hold": "x", "after": 0})), b"200"
            )
        assert wait_for(lambda: len(held := narrow_upstream.holding("x")) >= 3 and len(held)) == 3
        assert meter.audit() == []
        assert "upkeep failed" not in meter.server.log


def test_a_crash_under_load_loses_no_charge_and_leaves_nothing_reserved(
    tmp_path, new_database, upstream, narrow_upstream
):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 1")
    config = write_settings(tmp_path, upstream.url, narrow, new_database(), requests_per_minute=10**6)
    with metered(config, workers=2) as meter, ExitStack() as links:
        account = meter.account()
        account.call(CHAT)
        for model in [STARTER] * 6 + ["narrow"] * 2:
            link = links.enter_context(account.open(CHAT, model, stream=True, mock={"hold": "for ever", "after": 2}))
            read_until(link, b"lo the" if model == STARTER else b"200 OK")
        assert account.reserved() == 8 * 4096
        busy = meter.new_key(meter.account("pro").name, spending_cap=10**7)
        with under_load(busy, [STARTER]) as (await_more, ids):
            await_more(40)
            os.killpg(meter.server.process.pid, signal.SIGKILL)

    with metered(config, workers=2) as meter:
        account, busy = (Account(meter, old.name, old.key) for old in (account, busy))
        busy.settled()
        # A reply is charged before its last byte, so each of the 12 callers may have missed one.
        assert Counter(ids) <= charged_ids(busy)
        assert (len(charged_ids(busy)) <= len(ids) + 12, busy.reserved()) == (True, 0)
        assert account.balance() == {"spendable": 100_000 - CHARGE, "allowance": 100_000 - CHARGE, "credit": 0}
        assert Counter(request["status"] for request in account.requests()) == {"lost": 8, "completed": 1}
        account.call(CHAT, "narrow")
        assert meter.audit() == []


def test_a_server_that_is_told_to_stop_settles_first(tmp_path, upstream):
    config = write_settings(tmp_path, upstream.url)
    with metered(config) as meter:
        account = meter.account()
        events = account.call(CHAT, stream=True, hold=f"{account.name} streams", after=1)
        with account.open(CHAT, mock={"hold": account.name}):
            wait_for(lambda: upstream.holding(account.name))
        meter.server.process.terminate()
        wait_for(lambda: "worker stopping" in meter.server.log)
        upstream.release(f"{account.name} streams")
        assert list(events)[-1].usage.prompt_tokens == 1000
        upstream.release(account.name)
        assert meter.server.process.wait(30) == 0
    shown = json.loads(zenbat("account", "requests", account.name, "--json", "--config", config).stdout)
    assert [request["billed_tokens"] for request in shown] == [CHARGE, CHARGE]


def test_hang_ups_and_faults_at_any_moment_leave_nothing_open(tmp_path, upstream, narrow_upstream):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 2")
    with metered(write_settings(tmp_path, upstream.url, narrow, keep_alive=0.001)) as meter:
        accounts = [meter.account("pro") for _ in range(3)]

        def come_and_go(seed):
            choose = Random(seed).choice
            script = choose([{}, {"usage": None}, {"status": 500}, {"cut": True, "after": choose([None, 0, 2])}])
            request = (choose(ENDPOINTS), choose([STARTER, "narrow"]))
            with accounts[seed % 3].open(*request, stream=choose([True, True, False]), mock=script):
                time.sleep(choose(range(50)) / 1000)

        with ThreadPoolExecutor(12) as pool:
            list(pool.map(come_and_go, range(330)))
        for account in accounts:
            account.settled()
            account.call(CHAT, "narrow")
            wait_for(lambda account=account: not account.reserved())
        assert meter.audit() == []
        assert "internal fault" not in meter.server.log


@needs_postgres
def test_a_reply_that_ends_while_the_database_is_down_is_charged_once(tmp_path, postgres, upstream):
    with metered(write_settings(tmp_path, upstream.url, database=postgres.new_database())) as meter:
        account = meter.account()
        events = account.call(CHAT, stream=True, hold=account.name, after=1)
        postgres.stop()
        try:
            upstream.release(account.name)
            reply = account.post(CHAT)
            assert (reply.status_code, reply.json()["error"]["type"]) == (503, "api_error")
            # Counting asks the database nothing.
            assert account.post("/v1/tokenize").status_code == 200
        finally:
            postgres.start()
        assert list(events)[-1].usage.prompt_tokens == 1000
        assert account.balance()["spendable"] == 100_000 - CHARGE
        assert meter.audit() == []
