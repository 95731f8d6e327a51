import pytest
from zenbat_example_pack import zenbat_models

from zenbat.testing import assert_conforms, counter_for


@pytest.mark.parametrize("model", zenbat_models(), ids=lambda model: model.id)
def test_conforms(model):
    assert_conforms(model)


# Conformance cannot know the right numbers. These are from transformers' tokenizer for google-t5/t5-small.
@pytest.mark.parametrize(("text", "tokens"), [("Hello world", 2), ("The <extra_id_0> walks in Bilbao</s>", 9)])
def test_counts_text_as_transformers_does(text, tokens):
    assert counter_for("example-t5-text").count(text) == tokens


def test_counts_each_turn_its_end_and_the_opener():
    counter = counter_for("example-t5-chat")
    expected = counter.count("user: Hello world") + 1 + counter.count("assistant:")
    assert counter.count([{"role": "user", "content": "Hello world"}]) == expected
