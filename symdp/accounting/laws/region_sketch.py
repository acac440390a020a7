"""A region of ``region.py`` in floats, to choose orders and edges with. Nothing here is proved."""

import math
from contextlib import suppress

import numpy as np
from flint import arb

from symdp.accounting.laws.region import MOST_EXCHANGES, Edge, Orders, rarity, tangent

_LEAST_V = 1e-290  # below it the chance of the high loss is no longer a normal float
_LEAST_WIDTH = 1e-6  # of u + v: log M cancels by this factor, which leaves a float ten digits
_OVERFLOW = 700.0  # exp fits a float up to here
_TOLERANCE = 1e-9  # the last step in log u; the error after it is far smaller
_LONGEST_STEP, _MOST_STEPS = 4.0, 40  # in log u; five steps are usual
_FAR_STEPS = 5  # each divides the error by t u, which is several hundred


def _log_masses(u: float, v: float) -> tuple[float, float]:
    both = math.expm1(-u - v)
    return math.log(math.expm1(-v) / both), math.log(math.expm1(-u) / both) - v


def _log_moment(t: float, u: float, v: float) -> float:
    if t < 0:
        t, u, v = -1 - t, v, u
    both = math.expm1(-u - v)
    high, low = math.expm1(-v) / both, math.exp(-v) * math.expm1(-u) / both
    if t * u < _OVERFLOW:
        return math.log1p(high * math.expm1(t * u) + low * math.expm1(-t * v))
    return math.log(high) + t * u


def _meeting(t: float, bound: float, v: float, u: float) -> float:
    """The u at which the pair meets one bound, by secants on log(M - 1) against log u."""

    def excess(x: float) -> float:
        own = _log_moment(t, math.exp(x), v)
        return own - bound + math.log(math.expm1(-own) / math.expm1(-bound))

    x, slope, low, high = math.log(u), 2 + max(t, 0) * u, -math.inf, math.inf
    y = excess(x)
    for _ in range(_MOST_STEPS):
        low, high = (low, x) if y > 0 else (x, high)
        step = max(min(-y / slope, _LONGEST_STEP), -_LONGEST_STEP)
        if abs(step) < _TOLERANCE:
            return math.exp(x + step)
        new = x + step if low < x + step < high else (low + high) / 2
        found = excess(new)
        x, y, slope = new, found, (found - y) / (new - x)
    raise FloatingPointError


class Sketch(Orders):
    """The region of rough bounds. An edge is found with floats, or with balls where floats give out."""

    def edge(self, v: arb) -> Edge:
        with suppress(ArithmeticError, ValueError):
            rare = float(rarity(v))
            place, u = self._edge_in_floats(float(v), rare) if v > _LEAST_V else self._far_edge(rare)
            if u + v > _LEAST_WIDTH:
                return tangent(*self._order(place), arb(u), v)
        return super().edge(v)

    def _far_edge(self, rare: float) -> tuple[int, float]:
        """For so small a v only a t > 0 can bind, and M - 1 is v exp(t u)/(1 - exp(-u))."""
        places, u = self._sides[0], math.inf
        room = self._rough[places] + np.log(-np.expm1(-self._rough[places])) + rare
        for _ in range(_FAR_STEPS):
            reaches = (room + math.log(-math.expm1(-u))) / self._t[places]
            u = reaches.item(best := int(reaches.argmin()))
        return int(places[best]), u

    def _edge_in_floats(self, v: float, rare: float) -> tuple[int, float]:
        def order(place: int) -> tuple[float, float]:
            return self._t.item(place), self._rough.item(place)

        t, bound = order(place := self._first_place(rare))
        u, inside = _meeting(t, bound, v, (bound + rare) / t), 1 - float(self.tolerance)
        for _ in range(MOST_EXCHANGES):
            before = place
            for other in self._likeliest(u, v, _log_masses(u, v), _log_masses(v, u)):
                t, bound = order(other)
                if _log_moment(t, u * inside, v) > bound:
                    place, u = other, _meeting(t, bound, v, u)
            if place == before:
                break
        return place, u
