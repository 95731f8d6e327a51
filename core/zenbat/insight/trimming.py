"""Chooses what a request must lose to fit a budget."""

from functools import cache, partial
from itertools import accumulate, chain

from zenbat.conversation import Conversation, JsonObject, Message
from zenbat.counting import Count, Counter
from zenbat.insight.budget import DoesNotFit, below_zero
from zenbat.insight.history import droppable, items_of
from zenbat.insight.search import least_cut
from zenbat.insight.shortening import FEWEST_KEPT, Shortening
from zenbat.requests import read_request
from zenbat.requests.editing import ResultText, SentHistory

_SPARE_TOKENS = 40
# Of the budget, for the results that the model has not read yet.
_UNREAD_SHARE = 0.25
# Sizes only steer the search. Every number that decides is a count.
_FRAME_CHARACTERS = 24
_CHARACTERS_PER_TOKEN = 4


def trim(
    counter: Counter,
    body: JsonObject,
    conversation: Conversation,
    whole: Count,
    budget: int,
    keep_first: bool,
    shorten: bool,
) -> tuple[set[int], list[ResultText], Count]:
    """The items to drop, the texts to put in, and the count that is left.

    It drops what must go even with the results at their shortest, then gives them the room that is left.
    """
    history = SentHistory(body, conversation.format)
    items = items_of(conversation, history)
    must_alternate = keep_first and counter.prompter.show(Conversation([Message("user", ("?",))] * 2)) is None
    groups = droppable(items, conversation.continue_final_message, keep_first, keep_answer=must_alternate)
    answering = {message.origin for message in conversation.messages if shorten and message.role == "tool"}
    results = [text for origin in sorted(answering) for text in history.result_texts(origin)]
    latest_reply = max((origin for origin, item in enumerate(items) if item.role == "assistant"), default=-1)
    sizes = _sizes(counter, conversation, len(items))
    unread = int(_UNREAD_SHARE * budget * sum(sizes) / max(1, whole))
    for origin in answering:
        sizes[origin] = min(sizes[origin], FEWEST_KEPT)

    @cache
    def without(number: int) -> tuple[set[int], Shortening]:
        dropped = set(chain(*groups[:number]))
        return dropped, Shortening([text for text in results if text.origin not in dropped], latest_reply, unread)

    @cache
    def count(number: int, characters: int) -> Count:
        """Each try is read anew, so it is counted just as it will be sent."""
        if not (number or characters):
            return whole
        dropped, shortening = without(number)
        edited = history.edited(body, dropped, shortening.without(characters))
        return counter.count_conversation(read_request(edited, conversation.format))

    def shortest(number: int) -> int:
        return int(count(number, without(number)[1].most))

    def sparing_unread(number: int) -> int:
        return count(number, without(number)[1].most_sparing_unread)

    removed = list(accumulate([sum([sizes[index] for index in group]) for group in groups], initial=0))
    number = least_cut(shortest, removed, budget)
    if shortest(number) > budget:
        subject = f"{below_zero(counter.model, budget)}with every older turn dropped, the request takes"
        raise DoesNotFit(subject, shortest(number), budget)
    if number and sparing_unread(number) > budget:
        # Since steps go anyway, a few more do, but not the newest.
        more = least_cut(lambda more: sparing_unread(number + more), removed[number:-1], budget)
        number += more if sparing_unread(number + more) <= budget else 0
    dropped, shortening = without(number)
    characters = least_cut(partial(count, number), range(shortening.most + 1), budget, _SPARE_TOKENS)
    return dropped, shortening.without(characters), count(number, characters)


def _sizes(counter: Counter, conversation: Conversation, items: int) -> list[int]:
    # The spare last place takes what stands outside the history.
    sizes = [_FRAME_CHARACTERS] * (items + 1)
    for message in conversation.messages:
        arguments = [call.text or str(call.arguments) for call in message.calls]
        sizes[message.origin] += sum(map(len, [*message.parts, *arguments]))
    for image in counter.images(conversation):
        sizes[image.origin] += _CHARACTERS_PER_TOKEN * (image.tokens or 0)
    return sizes
