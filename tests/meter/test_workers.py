"""Two worker processes on one ledger, in SQLite and in PostgreSQL."""

import asyncio
import json
import os
import signal
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from random import Random

import openai
import pytest

from support.command import zenbat
from support.meter import CHARGE, PROMPT, QUOTA, Account, metered, model_table, read_until, scripted, write_settings
from support.postgres import needs_postgres
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS


@pytest.fixture(scope="module")
def pair(tmp_path_factory, new_database, upstream, narrow_upstream):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 2")
    with metered(write_settings(tmp_path_factory.mktemp("pair"), upstream.url, narrow, new_database()), 2) as meter:
        yield meter


def assert_adds_up(meter):
    assert zenbat("credit", "audit", "--config", meter.config).stdout == "The ledger adds up.\n"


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
    assert_adds_up(pair)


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


def test_after_a_crash_nothing_stays_reserved(tmp_path, new_database, upstream, narrow_upstream):
    narrow = model_table("narrow", narrow_upstream.url, "concurrency = 1")
    config = write_settings(tmp_path, upstream.url, narrow, new_database())
    with metered(config, workers=2) as meter, ExitStack() as links:
        account = meter.account()
        account.call(CHAT)
        for model in [STARTER] * 6 + ["narrow"] * 2:
            link = links.enter_context(account.open(CHAT, model, stream=True, mock={"hold": "for ever", "after": 2}))
            read_until(link, b"lo the" if model == STARTER else b"200 OK")
        assert account.reserved() == 8 * 4096
        os.killpg(meter.server.process.pid, signal.SIGKILL)

    with metered(config, workers=2) as meter:
        account = Account(meter, account.name, account.key)
        assert account.balance() == {"spendable": 100_000 - CHARGE, "allowance": 100_000 - CHARGE, "credit": 0}
        assert Counter(request["status"] for request in account.requests()) == {"lost": 8, "completed": 1}
        account.call(CHAT, "narrow")
        assert_adds_up(meter)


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
        assert_adds_up(meter)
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
        assert_adds_up(meter)
