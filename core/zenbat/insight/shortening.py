"""Cuts the middle out of the longest tool results."""

from collections.abc import Sequence

from zenbat.requests.editing import ResultText

FEWEST_KEPT = 200
_MARK = "\n[... {:,} characters cut ...]\n"


def spare_characters(results: Sequence[ResultText]) -> int:
    return sum([max(0, len(result.text) - FEWEST_KEPT) for result in results])


def shortened(results: Sequence[ResultText], characters: int | None) -> list[ResultText]:
    """The texts that change when so many characters go, or all that can. They are cut to one length."""
    long = sorted([one for one in results if len(one.text) > FEWEST_KEPT], key=lambda one: len(one.text))
    room = FEWEST_KEPT * len(long) + (0 if characters is None else spare_characters(long) - characters)
    changed = []
    for index, (origin, keys, text) in enumerate(long):
        kept = min(len(text), room // (len(long) - index))
        room -= kept
        if len(text) - kept > len(mark := _MARK.format(len(text) - kept)):
            changed.append(ResultText(origin, keys, text[: kept - kept // 2] + mark + text[-(kept // 2) :]))
    return changed
