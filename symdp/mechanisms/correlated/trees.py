"""The sensitivity of a binary tree: the greatest sum, over complete nodes, of (participations under it)^2."""

from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from symdp.mechanisms.correlated.patterns import Schedule, Squared

MOST_WORK = 3_000_000
"""The search gives up after this many elementary steps, which take about a second."""

_CALL_WORK = 3  # a look-up of one subtree costs about as much as three sums

_Front: TypeAlias = dict[int, int]
"""The best sum for each overhang: the number of steps after a block in which the record must still rest."""


def packed_sum(size: int, count: int, gap: int) -> int:
    """Bound the sum for ``count`` participations in ``size`` steps, by filling each level's nodes in turn.

    A node over w steps holds at most ceil(w/gap) of them, and a sum of squares is greatest when they crowd.
    """
    total = 0
    for height in range(size.bit_length()):
        room = -(-(1 << height) // gap)
        full, rest = divmod(min(count, room * (size >> height)), room)
        total += full * room * room + rest * rest
    return total


def _earliest_sum(schedule: Schedule) -> int:
    """The sum for the pattern 0, gap, 2 gap, ... On a level, a node that it spans holds n or n + 1 steps."""
    total, end = 0, schedule.most * schedule.gap
    for height in range(schedule.steps.bit_length()):
        width = 1 << height
        nodes = min(end, schedule.steps) // width
        inside, least = -(-nodes * width // schedule.gap), width // schedule.gap
        total += nodes * least * least + (inside - nodes * least) * (2 * least + 1)
        if (nodes + 1) * width <= schedule.steps:
            total += (schedule.most - inside) ** 2
    return total


class _TooLong(Exception):
    """The search is past its limit."""


class _Search:
    """A dynamic programme over blocks of steps, which meets only the offsets that best patterns have."""

    def __init__(self, gap: int) -> None:
        self._gap, self._work = gap, 0
        self._fronts: dict[tuple[int, int, int], _Front] = {}
        self._bounds: dict[tuple[int, int], int] = {}

    def _spend(self, work: int) -> None:
        self._work += work
        if self._work > MOST_WORK:
            raise _TooLong

    def _bound(self, size: int, count: int) -> int:
        if (size, count) not in self._bounds:
            self._spend(_CALL_WORK * size.bit_length())
            self._bounds[size, count] = packed_sum(size, count, self._gap)
        return self._bounds[size, count]

    def front(self, size: int, count: int, start: int) -> _Front:
        """For exactly ``count`` participations in a block of ``size`` steps, none before step ``start``."""
        least_overhang = max(start + count * self._gap - size, 0)
        if count == 0:
            return {least_overhang: 0}
        if start + (count - 1) * self._gap >= size:
            return {}
        if count == 1:
            # The earliest step lies under the most complete nodes.
            return {least_overhang: (start ^ size).bit_length()}
        if (key := (size, count, start)) not in self._fronts:
            self._fronts[key] = self._split(*key, least_overhang)
        return self._fronts[key]

    def _split(self, size: int, count: int, start: int, least_overhang: int) -> _Front:
        gap, left = self._gap, 1 << (size - 1).bit_length() - 1
        right = size - left
        best: _Front = {}
        for taken in range(min(count, -((start - left) // gap)), max(count + (-right // gap), 0) - 1, -1):
            self._spend(_CALL_WORK)
            if self._bound(left, taken) + self._bound(right, count - taken) <= best.get(least_overhang, -1):
                continue
            for middle, first in self.front(left, taken, start).items():
                ends = self.front(right, count - taken, middle)
                self._spend(_CALL_WORK + len(ends))
                for overhang, second in ends.items():
                    if first + second > best.get(overhang, -1):
                        best[overhang] = first + second
        front, record, own = {}, -1, count * count if left == right else 0
        for overhang in sorted(best):
            if best[overhang] > record:
                record = best[overhang]
                front[overhang] = record + own
        return front


@lru_cache(maxsize=256)
def tree_sensitivity(schedule: Schedule) -> Squared:
    """The squared sensitivity: exact, or between two bounds if the search is past ``MOST_WORK``.

    Fewer participations can reach more, because they leave room to crowd under the same nodes.
    """
    steps, gap = schedule.steps, schedule.gap
    lower, search = _earliest_sum(schedule), _Search(gap)
    for count in range(schedule.most, 0, -1):
        if (upper := packed_sum(steps, count, gap)) <= lower:
            break
        try:
            lower = max(lower, *search.front(steps, count, 0).values())
        except _TooLong:
            return Squared(Fraction(lower), Fraction(upper))
        if schedule.all_grow_to(count):
            break
    return Squared(Fraction(lower), Fraction(lower))
