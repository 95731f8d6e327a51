"""Every way in which a stream can end: who stops, at which event, and with what reported so far."""

import re
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from random import Random

import pytest

from support.meter import BUDGET_FIELD, PROMPT, price, read_until
from support.reference import STARTER
from support.server import wait_for
from support.upstream import CHAT, ENDPOINTS, MESSAGES, PIECES, RESPONSES, sse

BUDGET = 900
# The meter passes a comment on, which shows that it has read all that came before.
MARK = ": mark\n\n"
REQUESTS = {
    "counted": {"model": STARTER},
    "token ids": {"model": STARTER, "input_ids": [1, 2, 3]},
    "no tokenizer": {"model": "untokenized"},
}
ERROR = {"type": "error", "error": {"type": "api_error", "message": "out of memory"}}


@dataclass(frozen=True)
class Step:
    """One event, and what it adds to what a reader knows."""

    event: str
    text: str = ""
    # Input, cached input and output so far.
    report: tuple[int, int, int] | None = None
    finishes: bool = False


def chat_steps(pieces, usage, reporting):
    """As vLLM streams: only the first running total names the cached part."""
    input, cached, output = usage

    def step(choices, output=None, details=False, **more):
        figures = {"prompt_tokens": input, "completion_tokens": output}
        figures |= {"prompt_tokens_details": {"cached_tokens": cached}} if details else {}
        if output is None:
            return Step(sse({"choices": choices}), **more)
        return Step(sse({"choices": choices, "usage": figures}), report=(input, cached, output), **more)

    def running(output):
        return output if reporting == "running" else None

    yield step([{"index": 0, "delta": {"role": "assistant"}}], running(0), details=True)
    for number, piece in enumerate(pieces, 1):
        yield step([{"index": 0, "delta": {"content": piece}}], running(7 * number), text=piece)
    yield step([{"index": 0, "delta": {}, "finish_reason": "stop"}], running(output), finishes=True)
    if reporting != "never":
        yield step([], output, details=True)
    yield Step("data: [DONE]\n\n")


def messages_steps(pieces, usage, reporting):
    input, cached, output = usage
    figures = {"input_tokens": input - cached, "cache_read_input_tokens": cached}
    early, late = reporting == "running", reporting != "never"
    first = figures | {"output_tokens": 0} if early else {"input_tokens": 0, "output_tokens": 0}
    yield Step(
        sse({"type": "message_start", "message": {"usage": first}}), report=(input, cached, 0) if early else None
    )
    yield Step(sse({"type": "content_block_start", "index": 0, "content_block": {"type": "text", "text": ""}}))
    for piece in pieces:
        yield Step(sse({"type": "content_block_delta", "index": 0, "delta": {"text": piece}}), piece)
    yield Step(sse({"type": "content_block_stop", "index": 0}), finishes=True)
    last = {"usage": ({} if early else figures) | {"output_tokens": output}} if late else {}
    yield Step(
        sse({"type": "message_delta", "delta": {"stop_reason": "end_turn"}} | last), report=usage if late else None
    )
    yield Step(sse({"type": "message_stop"}))


def responses_steps(pieces, usage, reporting):
    figures = {"input_tokens": usage[0], "input_tokens_details": {"cached_tokens": usage[1]}, "output_tokens": usage[2]}
    yield Step(sse({"type": "response.created", "response": {}}))
    for piece in pieces:
        yield Step(sse({"type": "response.output_text.delta", "item_id": "a", "delta": piece}), piece)
    yield Step(sse({"type": "response.output_text.done"}), finishes=True)
    yield Step(sse({"type": "response.output_item.done"}))
    reported = reporting != "never"
    completed = {"type": "response.completed", "response": {"usage": figures} if reported else {}}
    yield Step(sse(completed), report=usage if reported else None)


STEPS = {CHAT: chat_steps, MESSAGES: messages_steps, RESPONSES: responses_steps}


@dataclass
class Ending:
    endpoint: str
    request: str
    steps: list[Step]
    # After step `at`: "caller" hangs up, "connection" breaks, "error" is sent, or "nobody" stops.
    stopper: str
    at: int
    fields: dict | None = None

    @property
    def seen(self):
        return self.steps[: self.at + 1]

    @property
    def runs_to_its_end(self):
        if self.stopper != "caller":
            return self.stopper == "nobody"
        if any(step.finishes for step in self.seen) or self.request not in ("counted", "no tokenizer"):
            return True
        return self.request == "no tokenizer" and not is_all_reported(self.seen)

    def right_bill(self, tokens, prompt_tokens):
        """The status, the usage and the charge, by the rules of docs/balance.md."""
        steps = self.steps if self.runs_to_its_end else self.seen
        text = "".join(step.text for step in steps)
        status = "completed" if self.runs_to_its_end else "hung_up" if self.stopper == "caller" else "cut"
        if status == "cut" and not text:
            return "failed", (0, 0, 0), 0
        has_tokenizer = self.request != "no tokenizer"
        reports = [(prompt_tokens * has_tokenizer, 0, 0), *(step.report for step in steps if step.report)]
        input, cached, output = reports[-1]
        if not is_all_reported(steps):
            output = tokens(text) if has_tokenizer else BUDGET if status == "completed" else len(text)
        # The model that has no tokenizer has no price for cached input either.
        return status, (input, cached, output), price(input, output, cached * has_tokenizer)

    def play(self, account, upstream, name):
        """Gives the request's id."""
        events = [step.event for step in self.steps]
        events[self.at] += MARK
        if self.stopper == "error":
            events.insert(self.at + 1, sse(ERROR))
        script = {"raw": events, "after": self.at, "hold": name, "cut": self.stopper == "connection"}
        fields = (self.fields or REQUESTS[self.request]) | {BUDGET_FIELD[self.endpoint]: BUDGET}
        with account.open(self.endpoint, stream=True, mock=script, **fields) as link:
            head = read_until(link, MARK.encode())
            if self.stopper != "caller":
                upstream.release(name)
                read_until(link, b"0\r\n\r\n")
        if self.stopper == "caller" and self.runs_to_its_end:
            # Lets the meter notice the hang-up first. The right bill is the same if it does not.
            time.sleep(0.1)
            upstream.release(name)
        elif self.stopper == "caller":
            wait_for(lambda: upstream.holding(name)[0].dropped)
        return re.search(rb"x-request-id: (\w+)", head)[1].decode()


def is_all_reported(steps):
    return next((bool(step.report) for step in reversed(steps) if step.report or step.text), False)


def random_ending(endpoint, seed):
    random = Random(seed)
    pieces, input = PIECES[: random.randint(1, 4)], random.choice([9, 5000, 60_000])
    usage = (input, random.choice([0, input - 3]), 7 * len(pieces) + 1)
    steps = list(STEPS[endpoint](pieces, usage, random.choice(["never", "at the end", "running"])))
    stopper = random.choice(["caller"] * 4 + ["connection", "error", "nobody"])
    return Ending(endpoint, random.choice(list(REQUESTS)), steps, stopper, random.randrange(len(steps) - 1))


def bill_of(request):
    usage = (request["input_tokens"], request["cached_tokens"], request["output_tokens"])
    return request["status"], usage, request["billed_tokens"]


@pytest.mark.parametrize("endpoint", ENDPOINTS)
def test_however_a_stream_ends_its_bill_is_right(meter, upstream, endpoint, tokens, prompt_tokens):
    account, endings = meter.account("pro"), [random_ending(endpoint, seed) for seed in range(120)]
    with ThreadPoolExecutor(12) as pool:
        ids = list(pool.map(lambda n: endings[n].play(account, upstream, f"{account.name}-{n}"), range(len(endings))))
    account.settled()
    bills = {request["id"]: bill_of(request) for request in account.requests()}
    for ending, id in zip(endings, ids, strict=True):
        assert bills[id] == ending.right_bill(tokens, prompt_tokens), ending
    assert {status for status, _, _ in bills.values()} == {"completed", "hung_up", "cut", "failed"}
    assert account.balance()["spendable"] == 10_000_000 - sum(charge for _, _, charge in bills.values())
    assert meter.audit() == []


CACHED, LARGE, SMALL = (100_000, 99_000, 50), (250_000, 0, 50), (15, 0, 5)
PDF = {"type": "document", "source": {"type": "base64", "media_type": "application/pdf", "data": "JVBERi0="}}
WITH_PDF = {"model": STARTER, "messages": [{"role": "user", "content": [PDF, {"type": "text", "text": "Sum up"}]}]}
LONG = {"model": STARTER, "messages": [*PROMPT, {"role": "user", "content": " word" * 100_000}]}


@pytest.mark.parametrize(
    ("endpoint", "request_kind", "fields", "usage", "reporting", "at", "charge"),
    [
        pytest.param(CHAT, "counted", LONG, CACHED, "at the end", 2, 4200, id="finish_reason, cached"),
        pytest.param(CHAT, "counted", None, LARGE, "at the end", 2, 50_040, id="finish_reason, larger input"),
        pytest.param(CHAT, "no tokenizer", None, SMALL, "at the end", 2, 7, id="finish_reason, no tokenizer"),
        pytest.param(MESSAGES, "counted", None, LARGE, "running", 1, 50_000, id="message_start, larger input"),
        pytest.param(MESSAGES, "a PDF", WITH_PDF, LARGE, "at the end", 2, 50_040, id="a PDF"),
        pytest.param(CHAT, "token ids", None, LARGE, "at the end", 1, 50_040, id="input_ids"),
        pytest.param(MESSAGES, "counted", LONG, CACHED, "running", 1, 4160, id="message_start, cached"),
        pytest.param(CHAT, "counted", LONG, CACHED, "running", 1, 4166, id="running totals, cached"),
    ],
)
def test_a_caller_that_leaves(account, upstream, endpoint, request_kind, fields, usage, reporting, at, charge):
    steps = list(STEPS[endpoint](PIECES[:1], usage, reporting))
    Ending(endpoint, request_kind, steps, "caller", at, fields).play(account, upstream, account.name)
    assert account.settled()["billed_tokens"] == charge
    assert account.balance()["spendable"] == 100_000 - charge


@pytest.mark.parametrize("endpoint", ENDPOINTS)
@pytest.mark.parametrize("model", [STARTER, "untokenized", "by-the-call"])
def test_a_hang_up_before_the_upstream_took_the_request_is_free(account, upstream, endpoint, model):
    with account.open(endpoint, model, stream=True, mock={"hold": account.name}):
        wait_for(lambda: upstream.holding(account.name))
    assert bill_of(account.settled()) == ("cancelled", (0, 0, 0), 0)
    assert (account.balance()["spendable"], account.get("/v1/account")["calls_left"]) == (100_000, 5)
    wait_for(lambda: upstream.holding(account.name)[0].dropped)
