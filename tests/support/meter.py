"""A real metered server with a clock that the tests set, and its accounts as the official SDKs see them."""

import json
import socket
import uuid
from contextlib import closing, contextmanager
from datetime import UTC, datetime
from functools import cached_property

import anthropic
import httpx
import openai

from support.reference import STARTER
from support.server import serve, wait_for
from support.upstream import CHAT, MESSAGES, RESPONSES, SCRIPT
from zenbat import Settings
from zenbat_meter.config import Config
from zenbat_meter.ledger import Ledger
from zenbat_meter.ledger.audit import audit

ADMIN_KEY, UPSTREAM_KEY = "admin-key-of-the-tests", "upstream/key-of-the-tests"
QUOTA = "Quota exceeded. Upgrade your plan at example.com/plan"
PROMPT = [{"role": "user", "content": "a private prompt about zebras"}]
BUDGET_FIELD = {CHAT: "max_tokens", MESSAGES: "max_tokens", RESPONSES: "max_output_tokens"}
# The mock's usage at these prices: (600 * $1.00 + 400 * $0.20 + 500 * $4.00) / $5.00.
CHARGE = 536

SETTINGS = """
aliases = {{ small = "SmolLM2-135M-Instruct" }}

[meter]
database = "{database}"
plan_page = "example.com/plan"
keep_alive = {keep_alive}
requests_per_minute = {requests_per_minute}
plans.free = {{ daily_tokens = 100_000, calls_per_period = 5 }}
plans.pro = {{ daily_tokens = 10_000_000, calls_per_period = 50 }}
plans.none = {{ daily_tokens = 0 }}

[models."SmolLM2-135M-Instruct"]
upstream = "{upstream}"
upstream_key_env = "UPSTREAM_KEY"
context_length = 160_000
price = {{ input = 1.00, cached_input = 0.20, output = 4.00 }}

[models.uncountable]
upstream = "{upstream}/v1/"
upstream_model = "its-own-name"
endpoints = ["/v1/chat/completions", "/v1/messages"]
price = {{ input = 1.00, output = 4.00 }}

[models.by-the-call]
display_name = "Big Model"
upstream = "{upstream}"
metered_in = "calls"
price = {{ input = 8.00, output = 8.00 }}
"""

# A plugin is the one piece of a test that runs inside the workers.
CLOCK_PLUGIN = """
from functools import partial
from pathlib import Path

from zenbat import hookimpl
from zenbat_meter import extension

extension.create = partial(extension.create, clock=lambda: float(Path(__file__).with_name("now").read_text()))


@hookimpl
def zenbat_models():
    return []
"""


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def model_table(name, upstream, *lines):
    return "\n".join(
        [f"[models.{name}]", f"upstream = {json.dumps(upstream)}", "price = { input = 1, output = 4 }", *lines, ""]
    )


def write_settings(folder, upstream, more="", database="sqlite:///meter.db", keep_alive=5, requests_per_minute=120):
    path = folder / "zenbat.toml"
    limits = {"keep_alive": keep_alive, "requests_per_minute": requests_per_minute}
    path.write_text(SETTINGS.format(upstream=upstream, database=database, **limits) + more)
    return path


def scripted(mock=None, **fields):
    return fields | ({SCRIPT: mock} if mock else {})


def price(input, output, cached=0):
    """At $1.00, $0.20 and $4.00, rounded half up."""
    return (100 * (input - cached) + 20 * cached + 400 * output + 250) // 500


def body_for(endpoint, model=STARTER, **fields):
    return {"model": model, "input" if endpoint == RESPONSES else "messages": PROMPT, **scripted(**fields)}


class Account:
    def __init__(self, meter, name, key):
        self.meter, self.name, self.key = meter, name, key
        self.headers = {"authorization": f"Bearer {key}"}

    @cached_property
    def openai(self):
        http = self.meter.sdk_clients[openai]
        return openai.OpenAI(base_url=f"{self.meter.url}/v1", api_key=self.key, max_retries=0, http_client=http)

    @cached_property
    def anthropic(self):
        http = self.meter.sdk_clients[anthropic]
        return anthropic.Anthropic(
            base_url=self.meter.url, api_key=self.key, max_retries=0, http_client=http, timeout=60
        )

    def call(self, endpoint, model=STARTER, *, budget=4096, stream=False, extra=None, **script):
        """Through the endpoint's SDK. `script` goes to the mock upstream."""
        client = self.anthropic if endpoint == MESSAGES else self.openai
        resource = client.chat.completions if endpoint == CHAT else getattr(client, endpoint.removeprefix("/v1/"))
        body = body_for(endpoint, model, stream=stream, **{BUDGET_FIELD[endpoint]: budget})
        return resource.create(**body, extra_body=scripted(script, **(extra or {})))

    def post(self, endpoint, model=STARTER, **fields):
        return self.meter.server.post(endpoint, body_for(endpoint, model, **fields), headers=self.headers)

    @contextmanager
    def open(self, endpoint, model=STARTER, **fields):
        """Sends a request on a connection of its own, and hangs up when the block ends."""
        request = httpx.Request("POST", self.meter.url + endpoint, json=body_for(endpoint, model, **fields))
        head = "".join(f"{name}: {value}\r\n" for name, value in {**request.headers, **self.headers}.items())
        with socket.create_connection(("127.0.0.1", self.meter.server.port), timeout=30) as link:
            link.sendall(f"POST {endpoint} HTTP/1.1\r\n{head}\r\n".encode() + request.content)
            yield link

    def get(self, path, **params):
        return self.meter.server.get(path, params=params, headers=self.headers).raise_for_status().json()

    def balance(self):
        return self.get("/v1/balance")

    def reserved(self):
        return self.get("/v1/account")["reserved"]

    def requests(self):
        pages = [self.get("/v1/requests", limit=1000)]
        while pages[-1]["has_more"]:
            pages.append(self.get("/v1/requests", limit=1000, after=pages[-1]["last_id"]))
        return [request for page in pages for request in page["data"]]

    def settled(self):
        """The newest request, once none is open."""
        wait_for(lambda: (requests := self.requests()) and all(row["status"] != "open" for row in requests))
        return self.requests()[0]

    def top_up(self, tokens, payment=None):
        headers = {"idempotency-key": payment or uuid.uuid4().hex}
        return self.meter.admin.post(f"/accounts/{self.name}/credit", json={"tokens": tokens}, headers=headers)


def read_until(link, wanted, times=1):
    received = b""
    while received.count(wanted) < times:
        chunk = link.recv(65536)
        assert chunk, received
        received += chunk
    return received


class Meter:
    def __init__(self, server, config, admin):
        self.server, self.config, self.admin = server, config, admin
        self.url = server.url
        # Making one takes longer than most tests.
        self.sdk_clients = {sdk: sdk.DefaultHttpxClient(trust_env=False) for sdk in (openai, anthropic)}

    def account(self, plan="free"):
        name = f"user-{uuid.uuid4().hex[:8]}"
        self.admin.post("/accounts", json={"name": name, "plan": plan}).raise_for_status()
        return self.new_key(name)

    def new_key(self, name, **fields):
        made = self.admin.post(f"/accounts/{name}/keys", json=fields).raise_for_status().json()
        return Account(self, name, made["key"])

    def audit(self):
        with closing((ledger := Ledger(Config(Settings.load(self.config)))).database):
            return audit(ledger)

    def set_time(self, iso):
        _set_time(self.config.parent, iso)


NOON = "2030-05-10T12:00:00"


def _set_time(folder, iso):
    (folder / "next").write_text(str(datetime.fromisoformat(iso).replace(tzinfo=UTC).timestamp()))
    (folder / "next").replace(folder / "plugins" / "now")


@contextmanager
def metered(config, workers=1):
    plugins = config.parent / "plugins"
    plugins.mkdir(exist_ok=True)
    (plugins / "clock.py").write_text(CLOCK_PLUGIN)
    _set_time(config.parent, NOON)
    env = {"ZENBAT_ADMIN_KEY": ADMIN_KEY, "UPSTREAM_KEY": UPSTREAM_KEY}
    with (
        serve("--config", config, "--plugin-dir", plugins, "--workers", workers, "--access-log", env=env) as server,
        httpx.Client(base_url=f"{server.url}/admin", headers={"x-api-key": ADMIN_KEY}, trust_env=False) as admin,
    ):
        admin.timeout = 60
        meter = Meter(server, config, admin)
        try:
            yield meter
        finally:
            for client in meter.sdk_clients.values():
                client.close()
