"""Cuts the middle out of the longest tool results."""

from collections.abc import Sequence

from zenbat.requests.editing import ResultText

FEWEST_KEPT = 200
_MARK = "\n[... {:,} characters cut ...]\n"


class Shortening:
    """The longest results are cut to one length, but an agent must be able to read the ones that it has just asked
    for: those after the item `latest_reply` keep `unread_characters` between them until all others are cut."""

    def __init__(self, results: Sequence[ResultText], latest_reply: int, unread_characters: int) -> None:
        self._results = sorted([one for one in results if len(one.text) > FEWEST_KEPT], key=lambda one: len(one.text))
        unread = [one for one in self._results if one.origin > latest_reply]
        read = [one for one in self._results if one.origin <= latest_reply]
        share = max(FEWEST_KEPT, unread_characters // max(1, len(unread)))
        # Each takes some results down to a length.
        self._stages = [(self._results, share), (read, FEWEST_KEPT), (unread, FEWEST_KEPT)]
        # How many characters can go in all, and how many before the last stage.
        self.most = sum([len(one.text) - FEWEST_KEPT for one in self._results])
        self.most_sparing_unread = self.most - sum([min(len(one.text), share) - FEWEST_KEPT for one in unread])

    def without(self, characters: int) -> list[ResultText]:
        """The texts that change when so many characters go."""
        lengths = {one: len(one.text) for one in self._results}
        for results, shortest in self._stages:
            longer = [one for one in results if lengths[one] > shortest]
            total = sum([lengths[one] for one in longer])
            room = max(total - characters, shortest * len(longer))
            characters -= total - room
            for index, one in enumerate(longer):
                lengths[one] = min(lengths[one], room // (len(longer) - index))
                room -= lengths[one]
        return [cut for one in self._results if (cut := _cut(one, lengths[one]))]


def _cut(result: ResultText, kept: int) -> ResultText | None:
    origin, keys, text = result
    mark = _MARK.format(len(text) - kept)
    if len(text) - kept <= len(mark):
        return None
    return ResultText(origin, keys, text[: kept - kept // 2] + mark + text[-(kept // 2) :])
