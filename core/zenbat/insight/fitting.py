"""Shortens a request's tool results and drops its oldest turns until it fits a budget."""

import json
from collections.abc import Mapping, Sequence
from functools import cache, partial
from itertools import accumulate, chain
from typing import Any, TypedDict

from msgspec import Raw, Struct

from zenbat.conversation import Conversation, JsonObject, Message
from zenbat.counting import Count, Counter
from zenbat.errors import InvalidRequest
from zenbat.insight.budget import DoesNotFit, below_zero, choose_budget
from zenbat.insight.history import droppable, items_of
from zenbat.insight.search import least_cut
from zenbat.insight.shortening import FEWEST_KEPT, shortened, spare_characters
from zenbat.requests import Format, Request, detect_format, parse_json, read_request
from zenbat.requests.editing import ResultText, SentHistory
from zenbat.requests.schema import check
from zenbat.requests.sdk import is_in_extra_body, wire_body


class FitOptions(TypedDict, total=False):
    keep_first: bool | None
    shorten_results: bool | None
    allow_uncounted: bool | None


_OWN_FIELDS = ("budget", "format", *FitOptions.__annotations__)
_SPARE_TOKENS = 40
# Sizes only steer the search. Every number that decides is a count.
_FRAME_CHARACTERS = 24
_CHARACTERS_PER_TOKEN = 4


class Fit(Struct, frozen=True, omit_defaults=True):
    model: str
    # A body, or a list of messages if that is what was given. It shares its unchanged messages with the original.
    request: Any
    tokens: int
    budget: int
    # Paths in the original request.
    dropped: list[str]
    shortened: list[str] = []
    # Paths in the fitted request.
    uncounted: list[str] = []


class NotAllCounted(InvalidRequest):
    """Parts of the fitted request have no count, so nothing shows that it fits."""

    def __init__(self, uncounted: Sequence[str]) -> None:
        super().__init__(uncounted)
        self.uncounted = uncounted

    def __str__(self) -> str:
        first, more = self.uncounted[0], f", and {len(self.uncounted) - 1:,} more" if self.uncounted[1:] else ""
        return f"cannot tell whether it fits, since not all is counted ({first}{more}); allow_uncounted fits the rest"


def fit(
    counter: Counter,
    request: Request,
    budget: int | None = None,
    format: Format | None = None,
    *,
    keep_first: bool = False,
    shorten_results: bool = False,
    allow_uncounted: bool = False,
    raw_numbers: bool = False,
) -> Fit:
    """The request less the fewest of its oldest turns. Raises `DoesNotFit` if what must stay is too much.

    With `raw_numbers`, the numbers of a request in JSON come back as `msgspec.Raw`: a float cannot hold every one.
    """
    given = wire_body(request)
    asked, format = check(FitOptions, given), detect_format(given, format)
    body = _without_own_fields(given)
    conversation, history = read_request(body, format), SentHistory(body, format)
    budget = choose_budget(counter.model, budget, given)
    count = counter.count_conversation(conversation)
    dropped: set[int] = set()
    texts: list[ResultText] = []
    if count > budget:
        first, shorten = keep_first or asked.get("keep_first"), shorten_results or asked.get("shorten_results")
        dropped, texts, count = _trim(counter, body, conversation, count, budget, bool(first), bool(shorten))
    if count.uncounted and not (allow_uncounted or asked.get("allow_uncounted")):
        raise NotAllCounted(count.uncounted)

    fitted: Any = request
    if isinstance(request, bytes):
        fitted = json.loads(request, parse_float=Raw, parse_int=Raw) if raw_numbers else parse_json(request)
    fitted = _without_own_fields(fitted) if isinstance(fitted, Mapping) else list(fitted)
    if (dropped or texts) and is_in_extra_body(request, history.key):
        fitted["extra_body"] = history.edited(fitted["extra_body"], dropped, texts)
    elif dropped or texts:
        fitted = history.edited(fitted, dropped, texts)
    return Fit(
        counter.model.id,
        fitted,
        int(count),
        budget,
        [history.path(origin) for origin in sorted(dropped)],
        [history.path(origin, keys) for origin, keys, _ in sorted(texts)],
        list(count.uncounted),
    )


def _without_own_fields(body: Mapping[str, Any]) -> JsonObject:
    return {key: value for key, value in body.items() if key not in _OWN_FIELDS}


def _trim(
    counter: Counter,
    body: JsonObject,
    conversation: Conversation,
    whole: Count,
    budget: int,
    keep_first: bool,
    shorten: bool,
) -> tuple[set[int], list[ResultText], Count]:
    """Drops what must go even with every result at its shortest, then gives the results the room that is left."""
    history = SentHistory(body, conversation.format)
    items = items_of(conversation, history)
    keep_answer = keep_first and counter.prompter.show(Conversation([Message("user", ("?",))] * 2)) is None
    groups = droppable(items, conversation.continue_final_message, keep_first, keep_answer)
    answering = {message.origin for message in conversation.messages if shorten and message.role == "tool"}
    results = [text for origin in sorted(answering) for text in history.result_texts(origin)]

    def edits(number: int, characters: int | None) -> tuple[set[int], list[ResultText]]:
        dropped = set(chain(*groups[:number]))
        return dropped, shortened([text for text in results if text.origin not in dropped], characters)

    @cache
    def count(number: int, characters: int | None = None) -> Count:
        """Each try is read anew, so it is counted just as it will be sent."""
        if not any(changes := edits(number, characters)):
            return whole
        return counter.count_conversation(read_request(history.edited(body, *changes), conversation.format))

    sizes = _sizes(counter, conversation, len(items), answering)
    removed = list(accumulate([sum([sizes[index] for index in group]) for group in groups], initial=0))
    number = least_cut(count, removed, budget)
    if count(number) > budget:
        subject = f"{below_zero(counter.model, budget)}with every older turn dropped, the request takes"
        raise DoesNotFit(subject, int(count(number)), budget)
    dropped, shortest = edits(number, None)
    if not shortest:
        return dropped, [], count(number)
    most = spare_characters([text for text in results if text.origin not in dropped])
    characters = least_cut(partial(count, number), range(most + 1), budget, _SPARE_TOKENS)
    return *edits(number, characters), count(number, characters)


def _sizes(counter: Counter, conversation: Conversation, items: int, shortened: set[int]) -> list[int]:
    # The spare last place takes what stands outside the history.
    sizes = [_FRAME_CHARACTERS] * (items + 1)
    for message in conversation.messages:
        size = sum(map(len, message.parts)) + sum([len(call.text or str(call.arguments)) for call in message.calls])
        sizes[message.origin] += min(size, FEWEST_KEPT) if message.origin in shortened else size
    for image in counter.images(conversation):
        sizes[image.origin] += _CHARACTERS_PER_TOKEN * (image.tokens or 0)
    return sizes
