"""Bounds on the integrand phi U^(1 + z) V^(-z) of a ratio of normal mixtures, on a box of complex outputs.

At any one output only a few neighbouring terms of U matter: its *window*. Their spread, and not that of the
whole sum, limits how far from the real axis the box may reach. Every window gives a true bound.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

from flint import acb, arb, ctx

from symdp.accounting.laws.tilted import ExpSum, TiltedDensity

Parts: TypeAlias = Sequence[tuple[arb, arb]]
Window: TypeAlias = tuple[int, int]
"""The places of the first and the last of some neighbouring terms."""


@dataclass(frozen=True)
class Box:
    """The outputs x + iy with start <= x <= end and low <= y <= high, and a window for each of U and V."""

    start: float
    end: float
    low: float
    high: float
    windows: tuple[Window, Window]

    @property
    def places(self) -> tuple[int, int]:
        """The term of each window whose mean is nearest to 0."""
        return self.windows[0][0], self.windows[1][1]


def greatest_average(side: ExpSum, start: float, end: float, place: int, values: list[arb]) -> arb:
    """Bound ``side.average`` on a cell, for values that fall to 0 at one place and rise after it.

    The shares move to later terms as x rises. So the average of the earlier values falls, and that of the
    later ones rises.
    """
    total = arb(0)
    if place:
        total += side.average(start, values[:place]) if start > -math.inf else values[0]
    if place + 1 < len(values):
        later = [arb(0)] * place + values[place:]
        total += side.average(end, later) if end < math.inf else values[-1]
    return total


def sector(side: ExpSum, start: float, end: float, window: Window, reach: arb) -> tuple[arb, arb]:
    """Bound |U(x + iy)|/U(x) from below, and how far arg U lies outside the arguments of the window's terms.

    Both hold for start <= x <= end and |y| <= reach, where U then has no zero. Otherwise they are NaN.
    """
    (first, last), count = window, len(side.slopes)
    if 0 <= first <= last < count:
        outside = greatest_average(
            side, start, end, first, [arb(not first <= k <= last) for k in range(count)]
        )
        angle = reach * (side.slopes[last] - side.slopes[first]) / 2
        kept = (1 - outside) * angle.cos() - outside
        if angle < arb.pi() / 2 and kept > 0:
            return kept, outside / kept
    return arb.nan(), arb.nan()


def low_modulus(side: ExpSum, start: float, end: float, place: int, reach: arb) -> arb:
    """Another bound on |U(x + iy)|/U(x) from below, which is near 1 close to the axis."""
    turns = [reach * (slope - side.slopes[place]) for slope in side.slopes]
    return 1 - greatest_average(side, start, end, place, [turn * turn / 2 for turn in turns])


def least_sine(slope: arb, high: float) -> arb:
    """At most sin(slope y)/y, for slope >= 0 and 0 < y <= high."""
    angle = slope * high
    return slope * angle.sinc() if angle < arb.pi() else -slope / 4


class Boxes:
    """The integrand for Re z = t."""

    def __init__(self, mixtures: tuple[Parts, Parts], t: float) -> None:
        self.sums = [ExpSum.of_normals(parts) for parts in mixtures]
        self.powers = [arb(t) + 1, arb(-t)]
        self.density = TiltedDensity(list(zip(self.sums, self.powers, strict=True)))

    def sectors(self, box: Box) -> list[tuple[arb, arb]]:
        """``sector`` for U and for V, in the box and between it and the real axis."""
        reach, found = abs(arb(box.low)).max(abs(arb(box.high))), []
        for side, power, window, place in zip(self.sums, self.powers, box.windows, box.places, strict=True):
            kept, turn = sector(side, box.start, box.end, window, reach)
            if power < -1 and kept < 1:
                kept = kept.max(low_modulus(side, box.start, box.end, place, reach))
            found.append((kept, turn))
        return found

    def bounds(self, box: Box) -> tuple[arb, arb]:
        """At z = t, bound the integrand's modulus over its value on the axis. And bound Im L from below."""
        (upper, first_turn), (lower, second_turn) = self.sectors(box)
        if not (upper > 0 and lower > 0 and box.start < box.end and box.low <= box.high):
            return arb.nan(), arb.nan()
        ups, downs = ([side.slopes[k] for k in own] for side, own in zip(self.sums, box.windows, strict=True))
        low, high, zero = arb(box.low), arb(box.high), arb(0)
        growth = (low * low).max(high * high) / 2
        growth += self.powers[0].min(zero) * upper.log() + self.powers[1].min(zero) * lower.log()
        least = (low * (ups[0] - downs[1])).min(low * (ups[1] - downs[0]))
        return growth.exp(), least - first_turn - second_turn

    def damped(self, box: Box) -> bool:
        """Whether Im L >= 0 is proved for a box whose bounds are finite, by the signs of Im U and Im V.

        The terms that turn the wrong way are the steepest. So they weigh most at the box's outer end.
        """
        return box.low >= 0 and all(
            side.average(x, [least_sine(abs(slope), box.high) for slope in side.slopes]) >= 0
            for side, x in zip(self.sums, (box.end, box.start), strict=True)
        )

    def logs(self, points: Sequence[acb], box: Box) -> list[list[acb]]:
        """log U and log V at points of a box whose bounds are finite."""
        rows, anywhere = [], acb(arb(box.start).union(box.end), arb(box.low).union(box.high))
        for side, place in zip(self.sums, box.places, strict=True):
            # With a slope of the window taken out, the sum stays off the negative axis.
            slope, first, terms = side.slopes[place], acb(side.weights[place]), []
            unseen = side.weights[place] * arb(2) ** (-2 * ctx.prec)
            for other, weight in enumerate(side.weights):
                if other != place:
                    gap = side.slopes[other] - slope
                    # If a term is far below the rounding all over the box, one ball serves every point.
                    if (term := (anywhere * gap).exp() * weight).abs_upper() < unseen:
                        first += term
                    else:
                        terms.append((acb(gap), acb(weight)))
            rest = [first] * len(points)
            for rate, own in terms:
                rest = [total + (x * rate).exp() * own for total, x in zip(rest, points, strict=True)]
            logs = map(acb.log, rest) if len(side.slopes) > 1 else [acb(side.weights[0].log())] * len(points)
            rows.append([x * slope + log for x, log in zip(points, logs, strict=True)])
        return rows
