"""Runs the scenarios on one model."""

from collections.abc import Callable, Iterator
from copy import deepcopy
from dataclasses import dataclass, field
from functools import partial
from typing import NamedTuple

from zenbat.conversation import JsonObject, Prompt, prompt_text
from zenbat.counting import Counter
from zenbat.errors import FormatRefused, ModelUnavailable
from zenbat.requests import read_request
from zenbat.templates.jinja import JinjaTemplate
from zenbat.testing.scenarios import KINDS, SCENARIOS, TEXTS, marks

# Where `Counter.uncounted` lists these, they are not lost in silence: every count says that they are left out.
_REPORTED_AS = {
    KINDS["ZBTOOL"]: ": tools are not",
    KINDS["ZBCALL"]: ": tool calls are not",
    KINDS["ZBLATE"]: ": some of its text is not",
}
# Longer than any length at which a tokenizer file is likely to truncate.
_MANY_WORDS = 40_000


class Finding(NamedTuple):
    scenario: str
    message: str

    def __str__(self) -> str:
        return f"{self.scenario}: {self.message}"


@dataclass
class Report:
    model: str
    checked: int = 0
    failures: list[Finding] = field(default_factory=list)
    # What the format refuses or has no place for. Callers are told of these, so they are not failures.
    notes: list[Finding] = field(default_factory=list)
    # Why the model's files could not be loaded.
    unavailable: str | None = None

    @property
    def ok(self) -> bool:
        return not self.failures and self.unavailable is None


def check(counter: Counter) -> Report:
    """Looks for lost text, answers that vary and crashes. It cannot know the right count."""
    report = Report(counter.model.id)
    checks: dict[str, Callable[[], Iterator[str]]] = {
        f"text_{name}": partial(_check_text, counter, text) for name, text in TEXTS.items()
    }
    checks["text_lengths"] = partial(_check_lengths, counter)
    if counter.model.template:
        checks |= {name: partial(_check_chat, counter, name, body, report.notes) for name, body in SCENARIOS.items()}
    for name, run in checks.items():
        try:
            for message in run():
                report.failures.append(Finding(name, message))
        except ModelUnavailable as error:
            report.unavailable = str(error)
            break
        except FormatRefused as error:
            # A Jinja template refuses with raise_exception. Any other error in it is a fault.
            broke = isinstance(counter.model.template, JinjaTemplate) and error.__cause__ is not None
            findings = report.failures if broke or name == "user" else report.notes
            findings.append(Finding(name, f"refused: {error}"))
        except Exception as error:
            report.failures.append(Finding(name, f"crashes with {type(error).__name__}: {error}"))
        report.checked += 1
    return report


def _check_text(counter: Counter, text: str) -> Iterator[str]:
    ids = counter.encoder.encode(text)
    if not ids:
        yield "the tokenizer gives no tokens"
    if counter.encoder.encode(text) != ids:
        yield "the same text gives different tokens"
    elif [counter.count(text), *counter.count_texts([text])] != [len(ids)] * 2:
        yield "`count` and `count_each` do not agree with `encode`"
    if not isinstance(counter.encoder.decode(ids), str):
        yield "`decode` does not give a string"


def _check_lengths(counter: Counter) -> Iterator[str]:
    if tokens := counter.count(""):
        yield f"the empty text counts {tokens}: the tokenizer adds a start or end token, or pads"
    if counter.count("one word " * _MANY_WORDS) <= counter.count("one word " * (_MANY_WORDS // 2)):
        yield "a longer text does not count more: the tokenizer truncates"


def _check_chat(counter: Counter, name: str, body: JsonObject, notes: list[Finding]) -> Iterator[str]:
    # Copies, so that a template that edits its input cannot spoil the scenario.
    conversation, untouched = (read_request(deepcopy(body), "chat") for _ in range(2))
    prompt = counter.render(conversation)
    if conversation != untouched:
        yield "the template changes the conversation that it is given"
        return

    text, uncounted = prompt_text(prompt), counter.uncounted(conversation)
    for kind in dict.fromkeys(kind for mark, kind in marks(body).items() if mark not in text):
        if kind in _REPORTED_AS and any(_REPORTED_AS[kind] in path for path in uncounted):
            notes.append(Finding(name, f"the format has no place for {kind}; counts list it as uncounted"))
        else:
            yield f"loses text: {kind} is missing from the prompt"

    if any(counter.render(conversation) != prompt for _ in range(3)):
        yield "is not deterministic: the same request gives different prompts"
        return
    yield from _check_count(counter, prompt)


def _check_count(counter: Counter, prompt: Prompt) -> Iterator[str]:
    # The second count comes from the cache of pieces, which trusts the encoder's `added_tokens`.
    counts, tokens = [counter.count_prompt(prompt) for _ in range(2)], len(counter.encode_prompt(prompt))
    if counts != [tokens, tokens]:
        yield f"the prompt has {tokens} tokens, but counts {counts[0]} and then {counts[1]}"
