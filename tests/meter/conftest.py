from contextlib import closing

import pytest
from tokenizers import Tokenizer

from support.meter import NOON, PROMPT, free_port, metered, model_table, write_settings
from support.postgres import needs_postgres, postgres_server
from support.reference import STARTER
from support.upstream import mock_upstream
from zenbat import Settings
from zenbat_meter.config import Config
from zenbat_meter.ledger import Ledger


@pytest.fixture(scope="package")
def upstream():
    with mock_upstream() as server:
        yield server


@pytest.fixture(scope="package")
def narrow_upstream():
    """For the models that have a concurrency limit, which is the whole upstream's."""
    with mock_upstream() as server:
        yield server


@pytest.fixture(scope="package")
def shared_meter(tmp_path_factory, upstream, narrow_upstream):
    more = (
        model_table("impatient", upstream.url, "timeout = 1")
        + model_table("unreachable", f"http://127.0.0.1:{free_port()}")
        + model_table("untokenized", upstream.url)
        + model_table("dead-by-the-call", f"http://127.0.0.1:{free_port()}", "metered_in = 'calls'")
        + model_table("roomy", upstream.url, "default_output = 32_000", "max_output = 128_000")
        + model_table("narrow", narrow_upstream.url, "concurrency = 1")
        + model_table("narrow-twin", narrow_upstream.url)
    )
    with metered(write_settings(tmp_path_factory.mktemp("meter"), upstream.url, more, keep_alive=2)) as meter:
        yield meter


@pytest.fixture
def meter(shared_meter):
    shared_meter.set_time(NOON)
    return shared_meter


@pytest.fixture
def account(meter):
    return meter.account()


@pytest.fixture(scope="package")
def postgres():
    with postgres_server() as server:
        yield server


@pytest.fixture(scope="module", params=["sqlite", pytest.param("postgresql", marks=needs_postgres)])
def new_database(request):
    """Gives the URL of an empty database. SQLite's is beside the settings file."""
    if request.param == "sqlite":
        return lambda: "sqlite:///meter.db"
    return request.getfixturevalue("postgres").new_database


@pytest.fixture
def ledger(tmp_path, new_database):
    opened = Ledger(Config(Settings.load(write_settings(tmp_path, "http://127.0.0.1:1", database=new_database()))))
    with closing(opened.database):
        opened.database.migrate()
        yield opened


@pytest.fixture(scope="package")
def tokens(registry):
    """Counts a text with the bare tokenizer library."""
    counter = registry.counter(STARTER)
    counter.load()
    tokenizer = Tokenizer.from_file(str(counter.files["tokenizer.json"].path))
    tokenizer = tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer
    return lambda text: len(tokenizer.encode(text, add_special_tokens=False).ids)


@pytest.fixture(scope="package")
def prompt_tokens(tokens):
    system = "You are a helpful AI assistant named SmolLM, trained by Hugging Face"
    user = PROMPT[0]["content"]
    return tokens(
        f"<|im_start|>system\n{system}<|im_end|>\n<|im_start|>user\n{user}<|im_end|>\n<|im_start|>assistant\n"
    )
