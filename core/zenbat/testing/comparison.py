"""Sets our prompt for a request beside a serving engine's."""

import re
import zlib
from collections import Counter as Tally
from collections.abc import Callable, Sequence
from difflib import unified_diff
from itertools import groupby
from typing import Literal, NamedTuple

from zenbat.counting import Counter
from zenbat.errors import FormatRefused, InvalidRequest, ModelUnavailable
from zenbat.requests import read_request
from zenbat.testing.generator import Case
from zenbat.testing.shrinking import shrink

# vLLM's words for a request that it refuses whatever the model. We count the nearest one that it takes.
_NOT_IN_SCHEMA = re.compile(
    r"validation errors?(:| for ValidatorIterator)|Encrypted content is not supported"
    r"|Unsupported (input item|chat content part) type|`tools` must not be an empty array"
    r"|The tool with name .* is not found in the tools list|truncate_prompt_tokens=.* cannot be greater than"
    # A bare string among the parts, in the formats that are not a template.
    r"|'str' object has no attribute 'get'"
    # A reply that starts with a refusal part, in Responses.
    r"|'ResponseOutputRefusal' object has no attribute 'text'"
)

type Outcome = Literal[
    "same",
    "both refuse",
    "outside the engine's schema",
    "differs by the hosted rules",
    "differs",
    "only we refuse",
    "only we count",
    "we crash",
]
FAULTS: frozenset[Outcome] = frozenset({"differs", "only we refuse", "only we count", "we crash"})


class Answer(NamedTuple):
    """A count, with the prompt's token ids where they are known, or the reason for a refusal."""

    tokens: int | None = None
    ids: list[int] | None = None
    refusal: str | None = None
    crashed: bool = False


type Ask = Callable[[Case], Answer]


class Comparison(NamedTuple):
    case: Case
    ours: Answer
    engine: Answer
    outcome: Outcome


def our_answer(counter: Counter, case: Case) -> Answer:
    try:
        conversation = read_request(case.body, case.format)
        ids = counter.encode_prompt(counter.render(conversation))
        return Answer(int(counter.count(case.body, case.format)), ids)
    except (FormatRefused, InvalidRequest) as error:
        return Answer(refusal=str(error))
    except ModelUnavailable:
        raise
    except Exception as error:
        return Answer(refusal=f"{type(error).__name__}: {error}", crashed=True)


def compare(case: Case, ours: Ask, engine: Ask, without_rules: Ask | None = None) -> Comparison:
    """`without_rules` gives our answer for a model with a host's rules, when these are left out."""
    answer, reference = ours(case), engine(case)
    outcome = _outcome(answer, reference)
    if without_rules and outcome in FAULTS - {"we crash"} and _outcome(without_rules(case), reference) not in FAULTS:
        outcome = "differs by the hosted rules"
    return Comparison(case, answer, reference, outcome)


def _outcome(ours: Answer, engine: Answer) -> Outcome:
    if ours.crashed:
        return "we crash"
    if engine.refusal is not None:
        if ours.refusal is not None:
            return "both refuse"
        return "outside the engine's schema" if _NOT_IN_SCHEMA.search(engine.refusal) else "only we count"
    if ours.refusal is not None:
        return "only we refuse"
    if ours.tokens != engine.tokens:
        return "differs"
    if ours.ids is None or engine.ids is None or ours.ids == engine.ids:
        return "same"
    # The engine repeats an image's placeholder, where we write it once and add the image's tokens to the count.
    has_images = len(ours.ids) != ours.tokens
    return "same" if has_images and _without_repeats(ours.ids) == _without_repeats(engine.ids) else "differs"


def _without_repeats(ids: list[int]) -> list[int]:
    return [token for token, _ in groupby(ids)]


def checksum(ids: list[int]) -> int:
    """The same for our ids and the engine's, if they agree but for the repeats of an image's placeholder."""
    return zlib.crc32(repr(_without_repeats(ids)).encode())


def smallest(found: Comparison, judge: Callable[[Case], Comparison]) -> Comparison:
    """The smallest request in reach that has the same outcome."""
    format = found.case.format
    body = shrink(found.case.body, lambda body: judge(Case(format, body)).outcome == found.outcome)
    return judge(Case(format, body))


def summary(results: Sequence[Comparison]) -> str:
    outcomes = ", ".join(f"{times} {outcome}" for outcome, times in Tally(r.outcome for r in results).most_common())
    refused = sum(result.engine.refusal is not None for result in results)
    return f"{len(results)} requests, {refused} refused by the engine ({refused / len(results):.0%}): {outcomes}"


def describe(found: Comparison, counter: Counter) -> list[str]:
    """Both answers, and a diff of the prompts if both are known."""
    lines = [
        f"{side}: {answer.tokens} tokens" if answer.refusal is None else f"{side} refuses: {answer.refusal}"
        for side, answer in (("engine", found.engine), ("zenbat", found.ours))
    ]
    if found.ours.ids is None or found.engine.ids is None:
        return lines
    prompts = [counter.encoder.decode(ids).splitlines(keepends=True) for ids in (found.engine.ids, found.ours.ids)]
    if prompts[0] == prompts[1]:
        prompts = [
            [f"{token} {counter.encoder.decode([token])}" for token in ids]
            for ids in (found.engine.ids, found.ours.ids)
        ]
    changes = list(unified_diff(prompts[0], prompts[1], n=1))[2:]
    return lines + [f"{line[0]} {line[1:]!r}" for line in changes if not line.startswith("@@")]
