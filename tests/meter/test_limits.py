"""The balance, the flood check, calls and waiting, under a clock that the tests set."""

from concurrent.futures import ThreadPoolExecutor

import anthropic
import openai
import pytest

from support.meter import CHARGE, QUOTA, read_until
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS, MESSAGES, RESPONSES

NO_CALLS = "Big Model call quota reached. Upgrade your plan at example.com/plan"


def refusal(account, endpoint, message, *arguments, **options):
    with pytest.raises(anthropic.RateLimitError if endpoint == MESSAGES else openai.RateLimitError) as caught:
        account.call(endpoint, *arguments, **options)
    error = {"type": "rate_limit_error", "message": message}
    shapes = {
        CHAT: {"error": error},
        MESSAGES: {"type": "error", "error": error},
        RESPONSES: {"error": error | {"code": None, "param": None}},
    }
    assert caught.value.response.json() == shapes[endpoint]
    return caught.value.response


def spend(account, tokens, **script):
    return account.call(CHAT, budget=1, usage=[5 * tokens, 0, 0], pieces=[], **script)


def figures(account):
    return tuple(account.balance().values())


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_request_is_accepted_only_if_its_reservation_fits(account, endpoint):
    spend(account, 96_000)
    refusal(account, endpoint, QUOTA, budget=4001)
    refusal(account, endpoint, QUOTA, budget=4001, stream=True)
    account.call(endpoint, budget=4000)
    assert len(account.requests()) == 2


def test_keys_share_one_balance(meter, account):
    spend(meter.new_key(account.name), 1234)
    assert figures(account) == (98_766, 98_766, 0)


def test_the_allowance_is_spent_first_and_only_it_expires(meter, account):
    account.top_up(1_000_000).raise_for_status()
    spend(account, 60_000)
    assert figures(account) == (1_040_000, 40_000, 1_000_000)
    spend(account, 60_000)
    meter.set_time("2030-05-10T23:59:59.999")
    assert figures(account) == (980_000, 0, 980_000)
    for day in ("2030-05-11", "2030-05-12", "2040-01-01"):
        meter.set_time(f"{day}T00:00:00")
        assert figures(account) == (1_080_000, 100_000, 980_000)
        spend(account, 10)


def test_credit_works_without_an_allowance(meter):
    account = meter.account("none")
    refusal(account, CHAT, QUOTA, budget=1)
    account.top_up(1_000_000).raise_for_status()
    account.call(CHAT)
    assert figures(account) == (1_000_000 - CHARGE, 0, 1_000_000 - CHARGE)


def test_a_charge_above_the_balance_is_a_debt_that_allowances_repay(meter, account):
    spend(account, 430_000)
    assert figures(account) == (0, 0, -330_000)
    meter.set_time("2030-05-11T00:00:00")
    refusal(account, CHAT, QUOTA, budget=1)
    assert figures(account) == (0, 0, -230_000)
    meter.set_time("2030-05-14T00:00:00")
    assert figures(account) == (70_000, 70_000, 0)


@pytest.mark.parametrize("model", [STARTER, "untokenized"])
def test_a_burst_of_long_prompts_runs_up_no_more_than_max_debt(meter, account, upstream, model):
    spend(account, 100_000 - 120)
    # Each costs 30,000 tokens. Without a tokenizer, its bytes stand for its tokens.
    text = "1" * 150_000
    fields = {"messages": [{"role": "user", "content": text}], "max_tokens": 1}
    script = {"hold": account.name, "usage": [len(text), 0, 1]}
    with ThreadPoolExecutor(10) as pool:
        replies = [pool.submit(account.post, CHAT, model, mock=script, **fields) for _ in range(10)]
        try:
            wait_for(lambda: sum(reply.done() for reply in replies) + len(upstream.holding(account.name)) == 10)
        finally:
            upstream.release(account.name)
    refused = [reply.result().json()["error"]["message"] for reply in replies if reply.result().status_code != 200]
    assert refused == [QUOTA] * 7
    assert figures(account) == (0, 0, 120 - 3 * 30_001)
    assert meter.audit() == []


def test_the_sdks_do_not_resend_what_was_charged_or_is_over_quota(meter, upstream):
    def attempts(account, endpoint, *arguments, **script):
        """With their own retries on. Each attempt carries its number."""
        account.openai, account.anthropic = (
            sdk.with_options(max_retries=2) for sdk in (account.openai, account.anthropic)
        )
        with pytest.raises((openai.APIStatusError, anthropic.APIStatusError)) as caught:
            account.call(endpoint, *arguments, **script)
        return 1 + int(caught.value.request.headers["x-stainless-retry-count"])

    for endpoint in (CHAT, MESSAGES):
        account, broke = meter.account(), meter.account("none")
        assert attempts(broke, endpoint) == attempts(broke, endpoint, "by-the-call") == 1
        assert attempts(account, endpoint, "by-the-call", status=500) == 1
        assert attempts(account, endpoint, "by-the-call", cut=True) == 1
        assert account.get("/v1/account")["calls_left"] == 3
    # What was refunded is worth another try.
    assert attempts(account, CHAT, cut=True) == 3


@pytest.mark.parametrize("stream", [False, True])
def test_a_dead_upstream_takes_no_call(account, stream):
    assert [account.post(CHAT, "dead-by-the-call", stream=stream).status_code for _ in range(6)] == [503] * 6
    assert account.get("/v1/account")["calls_left"] == 5


def test_a_top_up_repays_a_debt_first(account):
    spend(account, 130_000)
    account.top_up(1_000_000).raise_for_status()
    assert figures(account) == (970_000, 0, 970_000)


def test_a_request_that_spans_midnight_is_held_and_charged_on_the_new_day(meter, account, upstream):
    meter.set_time("2030-05-10T23:59:59")
    events = account.call(CHAT, budget=60_000, stream=True, hold=account.name, after=1)
    meter.set_time("2030-05-11T00:00:01")
    assert figures(account) == (40_000, 100_000, 0)
    upstream.release(account.name)
    list(events)
    assert figures(account) == (100_000 - CHARGE, 100_000 - CHARGE, 0)


def test_a_clock_that_is_behind_renews_nothing(meter, account):
    spend(account, 1000)
    for time in ("2030-05-09T23:59:59", "2030-05-10T00:00:01"):
        meter.set_time(time)
        assert figures(account) == (99_000, 99_000, 0)


def test_changing_plans_back_and_forth_gives_nothing(meter, account):
    spend(account, 30_000)
    for plan, allowance in (("pro", 9_970_000), ("none", 0), ("free", 70_000)):
        meter.admin.patch(f"/accounts/{account.name}", json={"plan": plan}).raise_for_status()
        assert account.balance()["allowance"] == allowance


def test_the_flood_check(meter, upstream):
    account, neighbour = meter.account("pro"), meter.account()
    meter.set_time("2030-05-10T12:00:30")
    account.call(CHAT)
    meter.set_time("2030-05-10T12:00:50")
    # A request counts when it arrives, whatever becomes of it. Counting and the balance are exempt.
    for _ in range(118):
        assert account.post(CHAT, max_tokens=0).status_code == 400
    assert account.post("/v1/tokenize").status_code == 200
    account.call(MESSAGES)
    before = (account.balance(), account.requests(), len(upstream.seen))

    for endpoint, time, seconds in zip(ENDPOINTS, ("00:30", "01:05.5", "01:29.999"), (60, 25, 1), strict=True):
        meter.set_time(f"2030-05-10T12:{time}")
        reply = refusal(meter.new_key(account.name), endpoint, f"Too many requests. Retry in {seconds}s.")
        assert reply.headers["retry-after"] == str(seconds)
    assert account.post(CHAT, "no such model").status_code == 429
    assert account.post("/v1/tokenize").status_code == 200
    assert (account.balance(), account.requests(), len(upstream.seen)) == before
    neighbour.call(CHAT)

    meter.set_time("2030-05-10T12:01:30")
    assert [account.post(CHAT, max_tokens=0).status_code for _ in range(121)] == [400] * 120 + [429]


def test_calls_are_counted_per_period_and_take_no_tokens(meter, account, upstream):
    meter.set_time("2030-05-10T15:59:59")
    account.post(CHAT, "by-the-call").raise_for_status()
    assert upstream.seen[-1].body["max_tokens"] == 65_536
    assert account.post(MESSAGES, "by-the-call", mock={"status": 500}).status_code == 500
    assert account.post(CHAT, "by-the-call", max_tokens=0).status_code == 400
    with account.call(MESSAGES, "by-the-call", stream=True, hold=account.name, after=1):
        assert figures(account) == (100_000, 100_000, 0)
    account.call(CHAT, "by-the-call")
    account.call(MESSAGES, "by-the-call")
    refusal(account, CHAT, NO_CALLS, "by-the-call")
    refusal(account, MESSAGES, NO_CALLS, "by-the-call")
    request = account.settled()
    assert request == request | {"input_tokens": 1000, "output_tokens": 500, "billed_tokens": 0, "cost": "0.012"}
    assert figures(account) == (100_000, 100_000, 0)

    for time in ("2030-05-10T16:00:00", "2030-05-11T04:00:00"):
        meter.set_time(time)
        assert account.get("/v1/account")["calls_left"] == 5
        account.call(CHAT, "by-the-call")


def test_calls_need_no_balance(account):
    spend(account, 200_000)
    account.call(CHAT, "by-the-call")


def test_on_responses_a_call_model_is_charged_in_tokens(meter, account, upstream):
    account.post(RESPONSES, "by-the-call").raise_for_status()
    assert upstream.seen[-1].body["max_output_tokens"] == 4096
    assert (account.balance()["spendable"], account.get("/v1/account")["calls_left"]) == (100_000 - 2400, 5)
    refusal(meter.account("none"), RESPONSES, QUOTA, "by-the-call")


def test_requests_past_the_concurrency_wait_in_order(account, narrow_upstream):
    holds = [f"{account.name}-{number}" for number in range(6)]
    models = ["narrow", "narrow-twin"] * 3
    streams = [
        account.call(CHAT, model, stream=True, hold=hold, after=0) for model, hold in zip(models, holds, strict=True)
    ]
    for number, stream in enumerate(streams):
        wait_for(lambda number=number: narrow_upstream.holding(holds[number]))
        assert [seen.script["hold"] for seen in narrow_upstream.seen[-number - 1 :]] == holds[: number + 1]
        narrow_upstream.release(holds[number])
        assert list(stream)[-1].usage.prompt_tokens == 1000


def test_while_they_wait_a_stream_gets_keep_alives_and_a_plain_request_nothing(account, narrow_upstream):
    running = account.call(CHAT, "narrow", stream=True, hold=account.name, after=0)
    with account.open(CHAT, "narrow") as plain, account.open(MESSAGES, "narrow", stream=True) as stream:
        read_until(stream, b": keep-alive\n\n", times=2)
        plain.settimeout(0.01)
        with pytest.raises(TimeoutError):
            plain.recv(1)
        plain.settimeout(30)
        narrow_upstream.release(account.name)
        list(running)
        read_until(plain, b"prompt_tokens")
        read_until(stream, b"message_stop")


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_a_waiting_stream_whose_upstream_fails_is_refunded(meter, account, narrow_upstream, endpoint):
    running = meter.account().call(CHAT, "narrow", stream=True, hold=account.name, after=0)
    waiting = account.call(endpoint, "narrow", stream=True, status=500)
    assert account.reserved() == 4096
    narrow_upstream.release(account.name)
    list(running)
    with pytest.raises((openai.APIError, anthropic.APIError), match="refused"):
        list(waiting)
    assert figures(account) == (100_000, 100_000, 0)


@pytest.mark.parametrize("stream", [False, True])
def test_a_caller_that_leaves_the_queue_pays_nothing(meter, account, narrow_upstream, stream):
    with meter.account().call(CHAT, "narrow", stream=True, hold=f"before {account.name}", after=0):
        with account.open(CHAT, "narrow", stream=stream, mock={"hold": account.name}):
            wait_for(account.reserved)
        assert account.settled()["status"] == "cancelled"
        narrow_upstream.release(f"before {account.name}")
    assert figures(account) == (100_000, 100_000, 0)
    account.call(CHAT, "narrow")
    assert not narrow_upstream.holding(account.name)
