"""A binary search that steps over what it cannot judge."""

from __future__ import annotations

from collections.abc import Callable
from enum import Enum
from itertools import pairwise


class Rating(Enum):
    GOOD = "good"
    BAD = "bad"
    SKIPPED = "skipped"


def narrow(good: int, bad: int, judge: Callable[[int, int], Rating]) -> tuple[int, int]:
    """Return the indices of a good and a later bad version, with only skipped ones between them.

    `judge` is called with an index, and the number of versions that are still in question.
    """
    skipped: list[int] = []
    while True:
        skipped = sorted(place for place in skipped if good < place < bad)
        still_open = bad - good - 1 - len(skipped)
        if not still_open:
            return good, bad
        # Broken nights come in rows, so the widest gap is a better bet than the neighbour of one.
        place = sum(max(pairwise([good, *skipped, bad]), key=lambda gap: gap[1] - gap[0])) // 2
        rating = judge(place, still_open)
        if rating is Rating.GOOD:
            good = place
        elif rating is Rating.BAD:
            bad = place
        else:
            skipped.append(place)
