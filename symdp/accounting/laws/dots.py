"""A dominating pair from upper bounds on delta, after Doroshenko et al., "Connect the Dots" (2022).

H(g) = sup of P(S) - g Q(S) is convex and falls from H(0) = 1. It is delta at g = e^epsilon, and
1 - g + g delta of the add direction at g = e^-epsilon. So it lies under any broken line through bounds on it.
A convex such line is the H of a pair, whose Q has at each corner a mass equal to the change of slope.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from fractions import Fraction
from operator import itemgetter

from flint import arb, ctx

from symdp.accounting.laws.base import Law, Real
from symdp.accounting.laws.lattice import FiniteLattice, Revealing
from symdp.numeric.balls import ball, precision
from symdp.numeric.turns import cached_property

_GUARD_BITS = 320  # a mass of 1e-30 is a second difference of numbers near 1, as little as 1e-25 apart
_NUDGE = 2.0**-44  # a few roundings of a float
_PAST = 1.02  # times its reach is a pair drawn, so that its errors are less than what that last stretch gains
_LEAST_PLACES, _MOST_PLACES = 1000, 6000  # on one side; the time of an exact sum grows with them
_PLACES_IN_THE_BODY = 30  # in one total variation distance: the variance then grows by 1 in 30,000


def chance_above(value: arb, most: float = 1.0) -> float:
    """A float that is at least everything in the ball, or else ``most``."""
    if value.is_zero():
        return 0.0
    return math.nextafter(float(value.upper()), most) if value < most else most


def _corner(spacing: arb, k: int, delta: float) -> tuple[arb, arb]:
    """(g, H(g) - 1) for a delta at the loss k * spacing. H itself would cancel where g is tiny."""
    ratio = (k * spacing).exp()
    return ratio, (arb(delta) - 1) * (1 if k >= 0 else ratio)


def corner_mass(left: tuple[arb, arb], middle: tuple[arb, arb], right: tuple[arb, arb]) -> arb:
    """P's mass at the middle one of three corners of the curve."""
    (g0, h0), (g1, h1), (g2, h2) = left, middle, right
    return g1 * ((h2 - h1) / (g2 - g1) - (h1 - h0) / (g1 - g0))


@dataclass(frozen=True)
class Dots(FiniteLattice):
    """The pair with delta(k * spacing) = d for each corner (k, d), in the add direction if k < 0."""

    unit: Fraction
    corners: tuple[tuple[int, float], ...]

    @cached_property
    def symmetric(self) -> bool:
        return self.corners == self._turned

    @property
    def escape(self) -> tuple[Fraction, Fraction]:
        return Fraction(self.corners[-1][1]), Fraction(self.corners[0][1])

    def origin(self) -> Fraction:
        return self.corners[0][0] * self.unit

    def spacing(self) -> Fraction:
        return self.unit

    def support(self) -> tuple[Real, Real]:
        return self.origin(), self.corners[-1][0] * self.unit

    def indices(self, nats: float, t: float = 0.0) -> range:
        return range(self.corners[-1][0] - self.corners[0][0] + 1)

    @cached_property
    def _turned(self) -> tuple[tuple[int, float], ...]:
        return tuple((-k, delta) for k, delta in reversed(self.corners))

    def delta(self, epsilon: Fraction, add: bool) -> arb:
        """The curve of one step at an epsilon >= 0, which is the chord between two corners."""
        corners = self._turned if add else self.corners
        place = bisect_right(corners, epsilon // self.unit, key=itemgetter(0))
        if place == len(corners):
            return arb(corners[-1][1])
        (k, before), (later, after), unit = corners[place - 1], corners[place], ball(self.unit)
        left = arb(before) if k >= 0 else 1 + _corner(unit, k, before)[1]
        share = (ball(epsilon) - k * unit).expm1() / ((later - k) * unit).expm1()
        return left + share * (after - left)

    @cached_property
    def _masses(self) -> dict[int, list[arb]]:
        return {}

    def _corner_masses(self) -> list[arb]:
        bits = _GUARD_BITS * (ctx.prec // _GUARD_BITS + 2)
        if bits not in self._masses:
            with precision(bits):
                unit = ball(self.unit)
                points = [(arb(0), arb(0)), *(_corner(unit, *corner) for corner in self.corners)]
                points.append((2 * points[-1][0], points[-1][1]))
                self._masses[bits] = list(map(corner_mass, points, points[1:], points[2:]))
        return self._masses[bits]

    def atoms(self) -> list[tuple[Real, arb]]:
        unit = ball(self.unit)
        return [(k * unit, mass) for (k, _), mass in zip(self.corners, self._corner_masses(), strict=True)]

    def all_masses(self) -> list[arb]:
        masses = [arb(0)] * len(self.indices(0))
        for (k, _), mass in zip(self.corners, self._corner_masses(), strict=True):
            masses[k - self.corners[0][0]] = mass
        return masses


def connected(spacing: Fraction, bounds: Iterable[tuple[int, float]]) -> Law:
    """The pair of the lowest convex line through bounds (k, delta). Each corner is proved to be one."""
    least = dict(sorted(bounds, reverse=True))
    with precision(2 * _GUARD_BITS):
        unit, kept, points = ball(spacing), list[tuple[int, float]](), [(arb(0), arb(0))]
        for k, delta in sorted(item for item in least.items() if item[1] < 1):
            point = _corner(unit, k, delta)
            while kept and not corner_mass(*points[-2:], point) > 0:  # type: ignore[call-arg]
                del kept[-1], points[-1]
            kept.append((k, delta))
            points.append(point)
        while kept and not points[-1][1] < points[-2][1]:
            del kept[-1], points[-1]
    return Dots(spacing, tuple(kept)) if kept and kept[0][0] <= 0 <= kept[-1][0] else Revealing()


def _next_place(place: int, density: int) -> int:
    return place + 1 + place // density


def lattice_for(reach: float, body: float, density: int) -> tuple[Fraction, list[int]]:
    """A spacing, and the places from 0 to ``reach`` at which to bound delta.

    ``body`` is about delta(0). Each place is beyond the one before by at most 1/density of itself, or by 1.
    """
    wanted = min(max(body / _PLACES_IN_THE_BODY, reach / _MOST_PLACES), reach / _LEAST_PLACES)
    # Spacings with a common divisor let several such laws add up on one lattice.
    spacing = Fraction(2) ** round(math.log2(wanted))
    places, last = [0], reach / float(spacing)
    while places[-1] <= last:
        places.append(_next_place(places[-1], density))
    return spacing, places


def dominating(deltas: Callable[[list[Fraction], bool], list[float]], reach: float, density: int) -> Law:
    """A pair that dominates every step under ``deltas(epsilons, add)``, drawn as far as ``reach``."""
    spacing, places = lattice_for(reach, deltas([Fraction(0)], False)[0], density)
    while places[-1] * spacing < _PAST * reach:
        places.append(_next_place(places[-1], density))
    remove, add = (deltas([k * spacing for k in places], side) for side in (False, True))
    # Where a curve is flat, this keeps a corner at 0, so that the masses at infinity stay exact.
    remove, add = ([side[0], *(delta * (1 + _NUDGE) for delta in side[1:])] for side in (remove, add))
    return connected(
        spacing, [*zip(places, remove, strict=True), *zip((-k for k in places), add, strict=True)]
    )
