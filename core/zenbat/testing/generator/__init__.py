"""Requests in all three formats, most of them ordinary and some odd but valid.

They follow the SDKs' types, vLLM's request schemas, and the shapes that Claude Code and Codex send.
"""

from collections.abc import Iterator, Sequence
from itertools import count
from random import Random
from typing import NamedTuple

from zenbat.conversation import JsonObject
from zenbat.requests import Format
from zenbat.testing.generator.chat import chat_request
from zenbat.testing.generator.dice import Dice
from zenbat.testing.generator.messages import messages_request
from zenbat.testing.generator.responses import responses_request

_BUILDERS = frozendict(chat=chat_request, messages=messages_request, responses=responses_request)
FORMATS: tuple[Format, ...] = ("chat", "messages", "responses")


class Case(NamedTuple):
    format: Format
    # Without `model`.
    body: JsonObject


def draw_case(random: Random, format: Format, *, images: bool = False, strict: bool = False) -> Case:
    """Images are always inline, since an engine would fetch a URL.

    `strict` keeps most requests to what a format such as Mistral's takes.
    """
    return Case(format, _BUILDERS[format](Dice(random, images=images, strict=strict)))


def cases(
    seed: int, formats: Sequence[Format] = FORMATS, *, images: bool = False, strict: bool = False
) -> Iterator[Case]:
    """An endless series that the seed alone decides.

    Hypothesis mixes constants from the loaded source into what it draws, so under its own runner a seed would give
    other requests after every fix.
    """
    for number in count():
        for format in formats:
            yield draw_case(Random(f"{seed} {format} {number}"), format, images=images, strict=strict)
