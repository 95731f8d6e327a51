"""What the meter adds to a request, on SQLite: with an empty ledger, with a million requests in it, and beside LiteLLM.

    python benchmarks/meter.py [--litellm PYTHON]

Each gateway has one worker and the same mock upstream. LiteLLM's proxy runs with a master key and no database, so it
keeps no accounts. The exit status is 1 if a target is missed.
"""

import argparse
import asyncio
import json
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import ExitStack, closing
from pathlib import Path
from statistics import median
from typing import NamedTuple

import aiohttp
import servers
import uvloop
from sqlalchemy import text

from zenbat import Settings
from zenbat_meter.config import Config
from zenbat_meter.ledger import Ledger, keys, operations, reports
from zenbat_meter.ledger.audit import audit

ROUNDS, CONNECTIONS, ROWS = 3, 32, 1_000_000
# It has a tokenizer, so that the meter counts each request's input.
MODEL = "SmolLM2-135M-Instruct"
# The mock's 30 and 20 tokens at $1 and $4.
CHARGE = 22
TURN = {"role": "user", "content": "Say twenty words about the harbour of Bilbao. " * 4}
BODIES = {
    name: json.dumps({"model": MODEL, "max_tokens": 100, "messages": [TURN] * turns, "stream": stream}).encode()
    for name, turns, stream in (("plain", 1, False), ("stream", 1, True), ("400 KB", 1850, False))
}
USAGE_PAGE = [("GET", path) for path in ("account", "requests", "top-ups", "usage?by=day,model")]
SETTINGS = """
[meter]
requests_per_minute = 1_000_000_000
plans.large = {{ daily_tokens = 1_000_000_000_000 }}

[models."{model}"]
upstream = "{upstream}"
context_length = 1_000_000
price = {{ input = 1, output = 4 }}
"""
# One account's history, as the gateway would have written it: a request every two seconds, each with its entry.
HISTORY = f"""
WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :rows)
INSERT INTO requests (id, account_id, key_id, endpoint, model, status, at, reserved, calls, input_tokens, cached_tokens,
    output_tokens, billed_tokens, cost, basis)
SELECT printf('req_%016x%012x', (:now - 2000 * (:rows - n)) * 1000000, n), :account, 'zk-000000000000',
    '/v1/chat/completions', '{MODEL}', 'completed', :now - 2000 * (:rows - n), 100, 0, 30, 0, 20, {CHARGE}, '0.00011',
    'upstream' FROM numbers;
INSERT INTO entries (account_id, kind, at, allowance, credit, charged, request_id)
SELECT account_id, 'charge', at, 0, -{CHARGE}, rowid * {CHARGE}, id FROM requests;
INSERT INTO daily_usage SELECT account_id, at / 86400000, model, key_id, count(*), 0, sum(input_tokens), 0,
    sum(output_tokens), sum(billed_tokens) FROM requests GROUP BY 1, 2, 3, 4;
UPDATE accounts SET credit = credit - :rows * {CHARGE}, charged = :rows * {CHARGE}
"""


class Target(NamedTuple):
    server: servers.Server
    key: str
    ledger: Ledger | None = None


def start_meter(stack, folder, upstream, rows):
    folder.mkdir()
    (config := folder / "meter.toml").write_text(SETTINGS.format(model=MODEL, upstream=upstream))
    ledger = Ledger(Config(Settings.load(config)))
    stack.enter_context(closing(ledger.database)).migrate()
    account = operations.add_account(ledger, "benchmark", "large")
    operations.top_up(ledger, account, 100_000_000, None)
    with ledger.database.writing() as connection:
        for statement in HISTORY.split(";") if rows else ():
            connection.execute(text(statement), {"rows": rows, "now": ledger.now(), "account": account})
    return Target(stack.enter_context(servers.zenbat("--config", config)), keys.add_key(ledger, account)["key"], ledger)


def start_litellm(stack, folder, upstream, python):
    key = f"sk-{servers.KEY}-of-the-meter-on-loopback-only"
    model = {"model": "openai/mock", "api_base": f"{upstream}/v1", "api_key": "none"}
    settings = {
        "model_list": [{"model_name": MODEL, "litellm_params": model}],
        "general_settings": {"master_key": key},
        "litellm_settings": {"telemetry": False},
    }
    (config := folder / "litellm.yaml").write_text(json.dumps(settings))
    env = {"LITELLM_LOCAL_MODEL_COST_MAP": "True", "LITELLM_LOCAL_ANTHROPIC_BETA_HEADERS": "True"}
    env |= {"LITELLM_LOCAL_BLOG_POSTS": "True", "LITELLM_LOG": "ERROR", "LITELLM_MODE": "PRODUCTION"}
    command = (Path(python).with_name("litellm"), "--config", config)
    return Target(stack.enter_context(servers.serve(*command, env=env)), key)


async def hammer(target, body, connections, seconds):
    """Each request's seconds, and the seconds of them all. With no body, it asks for the usage page's figures."""
    headers = {"authorization": f"Bearer {target.key}", "content-type": "application/json"}
    times = []

    async def one_connection(session):
        while (start := time.perf_counter()) < started + seconds:
            for method, path in [("POST", "chat/completions")] if body else USAGE_PAGE:
                async with session.request(method, f"/v1/{path}", data=body) as response:
                    reply = await response.read()
                if response.status != 200 or (body and b" word" not in reply):
                    sys.exit(f"{path}: {response.status} {reply[:300]}")
            times.append(time.perf_counter() - start)

    async with aiohttp.ClientSession(f"http://127.0.0.1:{target.server.port}", headers=headers) as session:
        started = time.perf_counter()
        await asyncio.gather(*[one_connection(session) for _ in range(connections)])
    return times, time.perf_counter() - started


async def measure(targets):
    """The median over the rounds. The targets take turns, so that a slow spell of the machine hits them all."""
    samples, answered = defaultdict(lambda: defaultdict(list)), defaultdict(int)
    for target in targets.values():
        for body in BODIES.values():
            answered[target.key] += len((await hammer(target, body, 2, 0.5))[0])
    for _ in range(ROUNDS):
        for name, target in targets.items():
            for kind, body in BODIES.items():
                times, _ = await hammer(target, body, 1, 1)
                samples[name][f"{kind} ms"].append(1000 * median(times))
                answered[target.key] += len(times)
            for kind in ("plain", "stream"):
                cpu = target.server.cpu_seconds()
                times, seconds = await hammer(target, BODIES[kind], CONNECTIONS, 2)
                samples[name][f"{kind} /s"].append(len(times) / seconds)
                samples[name][f"{kind} CPU ms"].append(1000 * (target.server.cpu_seconds() - cpu) / len(times))
                answered[target.key] += len(times)
            if target.ledger:
                samples[name]["usage page ms"].append(1000 * median((await hammer(target, None, 1, 0.3))[0]))
    return {name: {column: median(values) for column, values in row.items()} for name, row in samples.items()}, answered


def check(results):
    empty, full = results["zenbat"], results["zenbat, 1M rows"]
    added = empty["plain ms"] - results["upstream alone"]["plain ms"]
    kept = full["plain /s"] / empty["plain /s"]
    yield added <= 2, f"{added:.2f} ms added at the median (at most 2)"
    yield empty["plain /s"] >= 500, f"{empty['plain /s']:,.0f} requests a second (at least 500)"
    yield kept >= 0.9, f"{kept:.0%} of that rate with a million rows (at least 90%, to allow for noise)"
    if "LiteLLM" in results:
        ratio = empty["plain /s"] / results["LiteLLM"]["plain /s"]
        yield ratio >= 10, f"{ratio:.1f} times LiteLLM's rate (at least 10)"


def main():
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--litellm", help="a Python that has litellm[proxy]")
    options = parser.parse_args()
    with ExitStack() as stack:
        folder = Path(stack.enter_context(tempfile.TemporaryDirectory()))
        mock = stack.enter_context(servers.serve(sys.executable, Path(__file__).with_name("meter_upstream.py")))
        upstream = f"http://127.0.0.1:{mock.port}"
        targets = {"upstream alone": Target(mock, "none")}
        for name, rows in (("zenbat", 0), ("zenbat, 1M rows", ROWS)):
            targets[name] = start_meter(stack, folder / str(rows), upstream, rows)
        if options.litellm:
            targets["LiteLLM"] = start_litellm(stack, folder, upstream, options.litellm)
        results, answered = uvloop.run(measure(targets))

        for name, rows in (("zenbat", 0), ("zenbat, 1M rows", ROWS)):
            _, key, ledger = targets[name]
            spent = reports.read_overview(ledger, operations.find_account(ledger, "benchmark"))["spend_30_days"]
            if audit(ledger) or spent["tokens"] != (rows + answered[key]) * CHARGE:
                sys.exit(f"{name}: the ledger does not hold one charge for each reply")

    columns = list(results["zenbat"])
    print(f"Median times on one connection; rates and the server's CPU per request on {CONNECTIONS}.\n")
    print(f"{'':<16}", *(f"{column:>13}" for column in columns))
    for name, row in results.items():
        cells = [f"{row[column]:,.{0 if '/s' in column else 2}f}" if column in row else "" for column in columns]
        print(f"{name:<16}", *(f"{cell:>13}" for cell in cells))
    verdicts = list(check(results))
    print(*(f"\n{'met   ' if met else 'MISSED'} {line}" for met, line in verdicts), sep="")
    sys.exit(not all(met for met, _ in verdicts))


if __name__ == "__main__":
    main()
