"""Narrow down where a falling function crosses a level, from balls around its values.

Midpoints choose the next point. Only a proved comparison moves an end of the bracket.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import NamedTuple

from flint import arb

from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.exact import Extended

_MOST_STEPS = 400  # every second one at least halves the bracket
_MOST_WIDENINGS = 12  # of a step away from an undecided point, by a factor of 2^66 in all
_BLUR_MARGIN = 1.2  # on the estimated distance at which a comparison is decided again
_BLIND_HALVINGS = 5  # a ball too wide to tell that distance may be so only beside a sharp bend
_SPARE_BITS = 8  # of a point, beyond those of the tolerance


class _Sample(NamedTuple):
    """A point, the ball around f there, and about the logarithm of that over the level."""

    x: Fraction
    value: arb
    height: arb


@dataclass
class Crossing:
    """What is proved of the least x with f(x) <= level, for an f that never rises: lower <= x <= upper."""

    lower: Fraction
    upper: Extended

    def within(self, tolerance: Fraction) -> bool:
        """Whether the bracket is at most ``tolerance`` wide, relative to its lower end."""
        return isinstance(self.upper, Fraction) and self.upper - self.lower <= tolerance * self.lower

    def record(self, x: Fraction, value: arb, level: arb) -> bool:
        """Move an end to x if the ball ``value`` around f(x) proves that it may. Say whether it did."""
        if value > level:
            self.lower = max(self.lower, x)
        elif value <= level:
            self.upper = min(self.upper, x)
        else:
            return False
        return True

    def narrow(
        self, f: Callable[[Fraction], arb], level: arb, window: tuple[Fraction, Fraction], tolerance: Fraction
    ) -> arb | None:
        """Search inside ``window`` until the bracket is within ``tolerance`` or f's balls are too wide.

        In the second case, return their radius there. The search is Brent's, on the logarithm of f.
        """
        bits = (tolerance.denominator // tolerance.numerator).bit_length() + _SPARE_BITS

        def sample(x: Fraction) -> _Sample:
            return _Sample(x, value := f(x), _log_ratio(value, level))

        points = [sample(x) for x in dict.fromkeys(window)]
        undecided = [point for point in points if not self.record(point.x, point.value, level)]
        if self.upper <= window[0] or self.lower >= window[1]:
            return None
        miss, stalled, stride = arb.pos_inf(), False, tolerance / 4
        for _ in range(_MOST_STEPS):
            if undecided or self.within(tolerance):
                break
            assert isinstance(self.upper, Fraction)
            points = sorted(points, key=lambda point: abs(point.height).mid())[:3]
            near, before, miss = points[0], miss, abs(points[0].height)
            # A step that did not halve the miss is followed by a bisection.
            stalled = not stalled and not miss < before / 2
            roots = (_short(root, bits) for root in _roots(points, level))
            x = next((root for root in roots if root and self.lower <= root <= self.upper), None)
            if x is not None and abs(x - near.x) < stride * x:
                x = _short(ball(x) * ball(1 + stride if near.value > level else 1 - stride), bits)
            elif stalled:
                x = None
            if x is None or not self.lower < x < self.upper:
                x = (self.lower + self.upper) / 2
            points.append(sample(x))
            if not self.record(x, points[-1].value, level):
                undecided.append(points[-1])
        if not undecided:
            return None
        point = undecided[0]
        self._step_outwards(f, level, point.x, *_distances(points, point, level, window[1] * tolerance))
        return point.value.rad() + level.rad()

    def _step_outwards(
        self, f: Callable[[Fraction], arb], level: arb, x: Fraction, first: Fraction, powers: Sequence[int]
    ) -> None:
        for side in (-1, 1):
            for power in powers:
                if not self.lower < (probe := x + first * side * Fraction(2) ** power) < self.upper:
                    break
                self.record(probe, f(probe), level)


def _log_ratio(value: arb, level: arb) -> arb:
    return (value.mid() / level.mid()).log().mid() if value.mid() > 0 else arb.neg_inf()


def _short(value: arb, bits: int) -> Fraction | None:
    """About the ball's midpoint, in few bits, which keeps the exact arithmetic on the ends quick."""
    with precision(bits):
        point = ends((+value).mid())[0]
    return point if isinstance(point, Fraction) else None


def _roots(points: list[_Sample], level: arb) -> list[arb]:
    """Guesses of the crossing, the better first: by inverse interpolation through three points, and two."""
    xs, ys = [ball(point.x) for point in points], [point.height for point in points]
    if not ys[1].is_finite():
        ys = [point.value.mid() - level.mid() for point in points[:2]]
    secants = [xs[0] - ys[0] * (x - xs[0]) / (y - ys[0]).mid() for x, y in zip(xs[1:], ys[1:], strict=False)]
    if len(secants) == 1:
        return secants
    return [secants[0] - ys[1] * (secants[1] - secants[0]) / (ys[2] - ys[1]).mid(), secants[0]]


def _distances(
    points: list[_Sample], undecided: _Sample, level: arb, least: Fraction
) -> tuple[Fraction, list[int]]:
    """About how far from a point a comparison can be decided again, and the powers of 2 to try it at."""
    x, value, _ = undecided
    near = min((point for point in points if point.x != x), key=lambda point: abs(point.x - x), default=None)
    first, halvings = least, 0
    if near is not None:
        change = abs(near.height * level.mid() if near.height.is_finite() else level.mid())
        doubt, gap = value.rad() + level.rad() + abs(value.mid() - level.mid()), abs(near.x - x)
        blur = _short((_BLUR_MARGIN * doubt * ball(gap) / change).upper(), _SPARE_BITS)
        first, halvings = min(blur, gap / 2) if blur else gap / 2, _BLIND_HALVINGS * (doubt > level)
    return first, [*range(-halvings, 0), *(k * (k + 1) // 2 for k in range(_MOST_WIDENINGS))]
