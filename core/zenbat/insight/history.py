"""What each item of a request's history is, and which items can be dropped together."""

from collections.abc import Sequence

from msgspec import Struct

from zenbat.conversation import TOP_LEVEL, Conversation, Message
from zenbat.requests.editing import SentHistory


class Item(Struct, gc=False):
    # "user" is what a user wrote, even beside tool results. "tool" is results alone. "system" belongs to no turn.
    role: str = "system"
    messages: list[Message] = []
    # The ids of the calls that it makes and answers, uncounted ones too.
    calls: list[str | None] = []
    answers: list[str | None] = []
    is_empty: bool = True


def items_of(conversation: Conversation, history: SentHistory) -> list[Item]:
    # The spare last place takes what stands outside the history.
    items = [Item() for _ in range(len(history) + 1)]
    for message in conversation.messages:
        item = items[message.origin]
        item.messages.append(message)
        if message.role == "tool":
            item.answers.append(message.call_id)
        elif message.calls:
            item.calls += [call.id for call in message.calls]
        elif any(message.parts):
            item.is_empty = False
    for image in conversation.images:
        items[image.origin].is_empty = False
    for entry in conversation.uncounted:
        item = items[entry.origin]
        item.is_empty = False
        if entry.role in ("assistant", "tool"):
            (item.calls if entry.role == "assistant" else item.answers).append(entry.call_id)
    del items[TOP_LEVEL]
    for origin, item in enumerate(items):
        # A user's text follows the results that were sent with it.
        role = item.messages[-1].role if item.messages else "tool" if item.answers else history.label(origin)
        item.role = role if role in ("user", "assistant", "tool") else "assistant" if item.calls else "system"
    return items


def droppable(items: Sequence[Item], keep_final: bool, keep_first: bool, keep_answer: bool) -> list[list[int]]:
    """Groups of indexes, oldest first. Dropping any number of the first groups leaves a valid history.

    A turn runs from one user message to the next, and is one group, so a history still starts with its user. Where
    the opening message stays, each step (what the assistant said, and the results) is a group. `keep_answer` keeps
    the first turn's last step too, so that two user messages do not meet.
    """
    indexes = [index for index, item in enumerate(items) if item.role != "system"]
    tied = _tied_to_earlier(items)
    users = [index for index in indexes if items[index].role == "user"]
    # An empty message never reaches the model, so it cannot stand in for the question before it.
    spoken = [index for index in users if not items[index].is_empty]
    last_opener = max((index for index in spoken if not tied[index]), default=-1)
    kept = {last_opener, *users[-1:], *spoken[-1:]}
    if keep_final or not spoken:
        kept.update(indexes[-1:])

    first_steps = range(0)
    if keep_first and spoken:
        # Agents send their task after other user messages, such as a description of the machine.
        reply = next((at for at in indexes if at > spoken[0] and items[at].role == "assistant"), spoken[0] + 1)
        kept.update([index for index in spoken if index < reply])
        first_steps = range(reply, next((at for at in users if at >= reply and not tied[at]), len(items)))
        if keep_answer and last_opener >= first_steps.stop:
            kept.add(max(index for index in indexes if index < first_steps.stop))

    groups: list[list[int]] = []
    previous = None
    for index in indexes:
        role = items[index].role
        starts_step = role == "assistant" and previous != "assistant" and (index > last_opener or index in first_steps)
        if not groups or (not tied[index] and (role == "user" or starts_step)):
            groups.append([])
        groups[-1].append(index)
        previous = role
    return [group for group in groups if kept.isdisjoint(group)]


def _tied_to_earlier(items: Sequence[Item]) -> list[bool]:
    """For each item, whether it or a later one answers a call that was made before it."""
    made_at: dict[str | None, int] = {}
    latest_caller, answered = None, False
    reaches = list(range(len(items)))
    for index, item in enumerate(items):
        # A server tool's result stands in the same message as its call.
        for call_id in set(item.answers).difference(item.calls) if item.answers else ():
            # Formats match a result whose id is unknown by its position, within its turn.
            if (caller := made_at.get(call_id, latest_caller)) is not None:
                reaches[index], answered = min(reaches[index], caller), True
        if answered and item.role == "user" and not item.answers:
            latest_caller = None
        for call_id in item.calls:
            made_at[call_id] = latest_caller = index
            answered = False
    tied, earliest = [False] * len(items), len(items)
    for index in reversed(range(len(items))):
        earliest = min(earliest, reaches[index])
        tied[index] = earliest < index
    return tied
