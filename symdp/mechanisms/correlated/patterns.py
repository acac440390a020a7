"""The patterns in which a record may take part, and the heaviest of them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple


class Squared(NamedTuple):
    """A squared sensitivity: some record reaches ``lower``, and none exceeds ``upper``."""

    lower: Fraction
    upper: Fraction


@dataclass(frozen=True)
class Schedule:
    """Patterns of at most ``most`` of the ``steps``, any two at least ``gap`` apart. That many do fit."""

    steps: int
    most: int
    gap: int

    @classmethod
    def of(cls, steps: int, participations: int, min_separation: int) -> "Schedule":
        """The schedule for a user's limits, which may allow more participations than fit."""
        return cls(steps, min(participations, -(-steps // min_separation)), min(min_separation, steps))

    @property
    def earliest(self) -> range:
        """The pattern 0, gap, 2 gap, ..."""
        return range(0, self.most * self.gap, self.gap)

    def all_grow_to(self, count: int) -> bool:
        """Whether every shorter pattern can grow to ``count`` steps. A step rules out 2 gap - 1 at most."""
        return (count - 1) * (2 * self.gap - 1) < self.steps

    def has_at_most(self, limit: int) -> bool:
        """Whether there are no more than ``limit`` patterns."""
        for size in range(1, self.most + 1):
            limit -= math.comb(self.steps - (size - 1) * (self.gap - 1), size)
            if limit < 0:
                return False
        return True

    def patterns(self, start: tuple[int, ...] = ()) -> Iterator[tuple[int, ...]]:
        """Every pattern that begins with ``start`` and cannot be lengthened at its end."""
        free = range(start[-1] + self.gap if start else 0, self.steps)
        if len(start) == self.most or not free:
            yield start
        else:
            for step in free:
                yield from self.patterns((*start, step))

    def heaviest(self, weights: Sequence[int]) -> list[int]:
        """A pattern with the greatest sum of ``weights``, which are not negative.

        The greatest sum is concave in the number of steps taken. So a price on each step replaces the limit
        on their number, and the slope of a chord is the next price to try. Each try is one pass.
        """
        if self.most == 1:
            return [max(range(self.steps), key=weights.__getitem__)]
        few, many = list[int](), _best_at_price(weights, self.gap, Fraction(0))

        def total(pattern: list[int]) -> int:
            return sum(weights[step] for step in pattern)

        while len(many) > self.most:
            price = Fraction(total(many) - total(few), len(many) - len(few))
            found = _best_at_price(weights, self.gap, price)
            if total(found) - total(few) == price * (len(found) - len(few)):
                return _spliced(few, many, self.most)
            few, many = (found, many) if len(found) < self.most else (few, found)
        return many


def _best_at_price(weights: Sequence[int], gap: int, price: Fraction) -> list[int]:
    """A pattern of any length with the greatest sum of weight - price."""
    cost, scale = price.as_integer_ratio()
    best, last = [0] * gap, 0
    for step, weight in enumerate(weights):
        if (taken := best[step] + scale * weight - cost) > last:
            last = taken
        best.append(last)
    pattern, step = [], len(weights) - 1
    while step >= 0:
        if best[step + gap] > best[step + gap - 1]:
            pattern.append(step)
            step -= gap
        else:
            step -= 1
    return pattern[::-1]


def _spliced(few: list[int], many: list[int], size: int) -> list[int]:
    """A pattern of this size, from a shorter and a longer one that are both best at one price.

    At the cut both ways of swapping their ends give patterns, so both of those are best too.
    """
    extra = size - len(few)
    cut = next((j for j, step in enumerate(few) if many[j + extra] <= step), len(few))
    return many[: cut + extra] + few[cut:]
