"""Drops a request's oldest turns until it fits a budget."""

from bisect import bisect_left
from collections.abc import Callable, Sequence
from itertools import accumulate, chain
from typing import Any

from msgspec import Struct
from msgspec.structs import replace

from zenbat.conversation import Conversation, Image
from zenbat.counting import Counter
from zenbat.errors import FormatRefused
from zenbat.insight.budget import DoesNotFit, below_zero, choose_budget
from zenbat.insight.history import droppable, history_of
from zenbat.requests import Format, Request, as_body, detect_format, parse_json, read_request

_OWN_FIELDS = ("budget", "format")
# A format that refuses this many shorter histories is not asked about more.
_MOST_REFUSALS = 32
# Sizes only steer the search. Every number that decides is a count.
_FRAME_CHARACTERS = 24
_CHARACTERS_PER_TOKEN = 4
_GUESSES_BEFORE_HALVING = 4


class Fit(Struct, frozen=True, omit_defaults=True):
    model: str
    # A body, or a list of messages if that is what was given. It shares its messages with the original.
    request: Any
    tokens: int
    budget: int
    # Paths in the original request.
    dropped: list[str]
    # Paths in the fitted request.
    uncounted: list[str] = []


def fit(counter: Counter, request: Request, budget: int | None = None, format: Format | None = None) -> Fit:
    """The request less the fewest of its oldest turns. Raises `DoesNotFit` if what must stay is too much."""
    request = parse_json(request) if isinstance(request, bytes) else request
    given = as_body(request)
    format = detect_format(given, format)
    body = {key: value for key, value in given.items() if key not in _OWN_FIELDS}
    conversation = read_request(body, format)
    budget = choose_budget(counter.model, budget, given)
    count = counter.count_conversation(conversation)
    key, history = history_of(body, format)
    dropped: set[int] = set()
    if count > budget:
        groups = droppable(history, format, keep_final=conversation.continue_final_message)

        def count_without(number: int) -> int:
            return counter.count_conversation(_without(conversation, set(chain(*groups[:number]))))

        sizes = _sizes(conversation, counter.images(conversation), len(history))
        removed = list(accumulate([sum([sizes[index] for index in group]) for group in groups], initial=0))
        number, tokens = _fewest(count_without, removed, int(count), budget)
        if tokens > budget:
            subject = f"{below_zero(counter.model, budget)}with every older turn dropped, the request takes"
            raise DoesNotFit(subject, tokens, budget)
        dropped = set(chain(*groups[:number]))
        body[key] = [item for index, item in enumerate(history) if index not in dropped]
        count = counter.count_conversation(read_request(body, format))
    fitted = body[key] if isinstance(request, list | tuple) else body
    paths = [f"{key}[{index}]" for index in sorted(dropped)]
    return Fit(counter.model.id, fitted, int(count), budget, paths, list(count.uncounted))


def _without(conversation: Conversation, dropped: set[int]) -> Conversation:
    messages = [message for message in conversation.messages if message.origin not in dropped]
    images = [image for image in conversation.images if image.origin not in dropped]
    return replace(conversation, messages=messages, images=images)


def _sizes(conversation: Conversation, images: list[Image], items: int) -> list[int]:
    # The spare last place takes what stands outside the history.
    sizes = [_FRAME_CHARACTERS] * (items + 1)
    for message in conversation.messages:
        sizes[message.origin] += sum(map(len, message.parts)) + sum([len(str(c.arguments)) for c in message.calls])
    for image in images:
        sizes[image.origin] += _CHARACTERS_PER_TOKEN * (image.tokens or 0)
    return sizes


def _fewest(count_without: Callable[[int], int], removed: Sequence[int], whole: int, budget: int) -> tuple[int, int]:
    """The fewest groups to drop, and the tokens left, which pass the budget if nothing fits.

    `removed[n]` is the size of the first n groups, from which the next try is interpolated.
    """
    # The first is known to be too long. The last, once `fitting` is set, is known to fit.
    candidates = list(range(len(removed)))
    too_long, fitting = whole, None
    refusals = tries = 0
    while len(candidates) > (1 if fitting is None else 2) and refusals < _MOST_REFUSALS:
        if fitting is None:
            at = len(candidates) - 1
        elif (tries := tries + 1) > _GUESSES_BEFORE_HALVING and tries % 2:
            at = len(candidates) // 2
        else:
            low, high = removed[candidates[0]], removed[candidates[-1]]
            needed = low + (high - low) * (too_long - budget) / (too_long - fitting)
            at = bisect_left(candidates, needed, 1, len(candidates) - 2, key=removed.__getitem__)
        try:
            tokens = int(count_without(candidates[at]))
        except FormatRefused:
            del candidates[at]
            refusals += 1
            continue
        if tokens <= budget:
            candidates, fitting = candidates[: at + 1], tokens
        else:
            candidates, too_long = candidates[at:], tokens
    return candidates[-1], too_long if fitting is None else fitting
