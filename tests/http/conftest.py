import pytest

from support.reference import STARTER
from support.server import serve_odd_models


@pytest.fixture(scope="session")
def server(registry):
    """One server for the tests that leave it as they found it."""
    registry.counter(STARTER).load()
    with serve_odd_models() as running:
        yield running


@pytest.fixture(scope="session")
def bare_tokenizer(registry):
    """The starter's tokenizer, straight from the library."""
    from tokenizers import Tokenizer

    counter = registry.counter(STARTER)
    counter.load()
    tokenizer = Tokenizer.from_file(str(counter.files["tokenizer.json"].path))
    return tokenizer.compile() if hasattr(tokenizer, "compile") else tokenizer


@pytest.fixture(scope="session")
def hello_ids(bare_tokenizer):
    """The starter's prompt for the user message "Hello"."""
    return bare_tokenizer.encode(
        "<|im_start|>system\nYou are a helpful AI assistant named SmolLM, trained by Hugging Face<|im_end|>\n"
        "<|im_start|>user\nHello<|im_end|>\n<|im_start|>assistant\n"
    ).ids
