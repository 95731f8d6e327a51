"""A request within a budget, in the form in which it was given."""

import json
from collections.abc import Mapping, Sequence
from typing import Any, TypedDict

from msgspec import Raw, Struct

from zenbat.conversation import JsonObject
from zenbat.counting import Counter
from zenbat.errors import InvalidRequest
from zenbat.insight.budget import choose_budget
from zenbat.insight.trimming import trim
from zenbat.requests import Format, Request, detect_format, parse_json, read_request
from zenbat.requests.editing import ResultText, SentHistory
from zenbat.requests.schema import check
from zenbat.requests.sdk import is_in_extra_body, wire_body


class FitOptions(TypedDict, total=False):
    keep_first: bool | None
    shorten_results: bool | None
    allow_uncounted: bool | None


_OWN_FIELDS = ("budget", "format", *FitOptions.__annotations__)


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
        dropped, texts, count = trim(counter, body, conversation, count, budget, bool(first), bool(shorten))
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
