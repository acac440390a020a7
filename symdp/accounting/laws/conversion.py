"""From bounds on M to what the accountant needs: an epsilon or a delta, a pair above, and a pair below."""

import math
from dataclasses import dataclass, field
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise

import numpy as np
from flint import arb

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.concentrated import ConcentratedRegion
from symdp.accounting.laws.dots import chance_above, connected, lattice_for
from symdp.accounting.laws.finite import TwoPoint
from symdp.accounting.laws.moments import Concentrated, Listed, Moments
from symdp.accounting.laws.region import Edge, Orders, Region, log_moment, masses, tangent_delta, tangent_gap
from symdp.accounting.laws.region_sketch import Sketch
from symdp.numeric.balls import ball, bits_for, ends, precision
from symdp.numeric.cells import Floats
from symdp.numeric.exact import Extended


@dataclass(frozen=True)
class _Question:
    """``quantity`` at the ``given`` value of the other one, which is ``level`` for the scaled pair."""

    quantity: str
    given: Extended
    level: arb = field(compare=False)

    def put_to(self, region: Region) -> tuple[arb, tuple[Edge, Edge]]:
        return (region.delta if self.quantity == "delta" else region.epsilon)(self.level)


@dataclass(frozen=True)
class _Sketched:
    """What floats found: the values of t that matter, an edge near the answer, and about that answer."""

    tilts: list[float]
    near: Edge | None = None
    value: arb | None = None


_OCTAVES = 60  # t runs from 2^-60 to 2^60, which covers the best order of any plan within the limits
_LEAST_TILT = 1e-9  # where both directions are searched: a float -1 - t keeps few digits of a smaller t
_ZOOMS = 2.0 ** -np.array([5, 9, 13])  # in octaves; the last leaves epsilon within 1e-9 of its least value
_SPARE_DIGITS = 8  # delta changes by log(1/delta) times the relative change of u, and more near a corner
_GUARD_BITS = 400  # for exponents up to 1e33, and for moments as little as 1e-40 above 1
_SKETCH = 1e-7  # the tolerance of a search that only chooses orders
_DEPTH = 75.0  # a pair is drawn down to a delta of about exp(-75), which is left as its mass at infinity
_EDGES = 120  # that guide the tangents of a pair; an error in them counts only by its square
_JUMP, _LEAST_JUMP = 1.15, 1e-6  # a larger step in t marks a corner, unless both orders are next to 1
_CORNER_SPLITS = 7  # halvings of the gap around a corner
_ORDERS_PER_OCTAVE = 48  # for a pair: the best order between them gains about 1e-5 of epsilon
_SPARE_ORDERS = 2  # those orders end at this many times the best one for the least delta,
_FINE_RANGE = 2.0**-12  # and start at this share of that or of 1: lower orders all say much the same
_PAIR_BITS = 256  # for deltas that end as floats, from exponents up to 1e33
_DENSITY = 600  # see ``lattice_for``: the chords between corners then add about 1e-4 to epsilon at most
_MOST_SHRINKS = 12  # of a witness, each a hundred times the one before


def working_bits(digits: int) -> int:
    """The precision for a search to these digits. An order within 10^-digits of 1 cancels as many again."""
    return 2 * bits_for(digits + _SPARE_DIGITS) + _GUARD_BITS


def _tolerance(digits: int) -> arb:
    return arb(10) ** -(digits + _SPARE_DIGITS)


def _powers(per_octave: int) -> Floats:
    return 2.0 ** (np.arange(-_OCTAVES * per_octave, _OCTAVES * per_octave) / per_octave)


def _grid(moments: Moments) -> list[float]:
    """Positive values of t over all scales, with the corners of the bound."""
    return [*_powers(2).tolist(), *(float(t) for t in moments.tilts() if t > 0)]


def _around(t: float, octaves: float) -> list[float]:
    own = max(t, -1 - t) * 2.0 ** (octaves * np.arange(-16, 17))
    return list((own if t > 0 else -1 - own).tolist())


class Conversion:
    """The best conversion in one direction, for the part of a pair that has a finite loss.

    Use it at ``working_bits``. The part is scaled to be a pair of distributions, and the result scaled back.
    A ``guess`` is what floats expect of the result, and proves nothing.
    """

    def __init__(self, moments: Moments, add: bool, digits: int) -> None:
        self._moments, self._add, self._digits = moments, add, digits
        self._kept = moments.kept(add)
        self._logs = self._kept.log(), moments.kept(not add).log()
        self._corners = {float(t): t for t in (-1 - t if add else t for t in moments.tilts())}
        self._sketches: dict[_Question, _Sketched] = {}

    def _first_tilts(self) -> list[float]:
        """Where a search starts: all scales on both sides, and the corners of the bound."""
        own = [t for t in _grid(self._moments) if t > _LEAST_TILT]
        return [*own, *(-1 - t for t in own), *self._corners]

    def _exact_tilt(self, t: float) -> Fraction:
        return self._corners.get(t, Fraction(t))

    def _level(self, epsilon: Extended) -> arb:
        """The epsilon of the scaled pair."""
        return ball(epsilon) + self._logs[1] - self._logs[0]

    def _rough(self, t: Floats) -> Floats:
        own, other = map(float, self._logs)
        with np.errstate(all="ignore"):
            values = self._moments.rough(-1 - t if self._add else t)
            return np.nan_to_num(values - (1 + t) * own + t * other, nan=math.inf, posinf=math.inf)

    def _bound(self, t: Fraction) -> arb:
        nats = self._digits * math.log(10) + 5 + max(-math.log(max(t, -1 - t)), 0)
        value = self._moments.bound(-1 - t if self._add else t, nats)
        return (value - ball(1 + t) * self._logs[0] + ball(t) * self._logs[1]).upper()

    def _sketched(self, question: _Question) -> _Sketched:
        if question not in self._sketches:
            self._sketches[question] = self._binding(question)
        return self._sketches[question]

    def _binding(self, question: _Question) -> _Sketched:
        tilts, binding, near = self._first_tilts(), set[float](), None
        rough = self._rough(np.array(tilts))
        if not np.isfinite(rough[np.array(tilts) > 0]).any():
            return _Sketched([])
        for zoom in (None, *_ZOOMS):
            more = [own for t in binding for own in _around(t, zoom)] if zoom else []
            tilts, rough = tilts + more, np.concatenate((rough, self._rough(np.array(more)) if more else []))
            sketch = Sketch(tilts, rough, arb(_SKETCH), near=near)
            value, edges = question.put_to(sketch)
            binding, near = {float(edge.t) for edge in edges}, edges[0]
        # The order of Canonne, Kamath and Steinke is safe from noise in the floats, and is positive.
        return _Sketched([*binding, float(sketch.first(edges[0].v)[0])], near, value)

    def _region(self, question: _Question) -> Region | None:
        """The region of the orders that matter to a question, or None if no order has a finite bound."""
        moments, tolerance = self._moments, _tolerance(self._digits)
        if isinstance(moments, Concentrated):
            return ConcentratedRegion(moments, tolerance)
        # Between its corners a listed bound is a chord, and says nothing more.
        found = _Sketched([]) if isinstance(moments, Listed) else self._sketched(question)
        chosen = {*map(self._exact_tilt, found.tilts), *(self._corners.values() if moments.quick else ())}
        bounds = {t: bound for t in sorted(chosen) if (bound := self._bound(t)).is_finite() and bound > 0}
        if not any(t > 0 for t in bounds):
            return None
        return Orders(list(bounds), map(float, bounds.values()), tolerance, bounds.__getitem__, found.near)

    def _answer(self, question: _Question, guess: bool) -> arb | None:
        if guess:
            return self._sketched(question).value
        return question.put_to(region)[0] if (region := self._region(question)) else None

    def edges(self, epsilon: Fraction) -> tuple[Edge, Edge] | None:
        """The pairs of the region that leak most at epsilon."""
        question = _Question("delta", epsilon, ball(epsilon))
        return question.put_to(region)[1] if (region := self._region(question)) else None

    def delta(self, epsilon: Extended, guess: bool = False) -> arb:
        """A ball around a proved delta."""
        if epsilon == math.inf or not self._kept > 0:
            return 1 - self._kept
        found = self._answer(_Question("delta", epsilon, self._level(epsilon)), guess)
        return 1 - self._kept + self._kept * (1 if found is None else found)

    def epsilon(self, delta: Fraction, guess: bool = False) -> arb:
        """A ball around a proved epsilon, which may be negative or infinite."""
        level = (ball(delta) - (1 - self._kept)) / self._kept
        found = self._answer(_Question("epsilon", delta, level), guess) if level > 0 else None
        return arb.pos_inf() if found is None else found - self._logs[1] + self._logs[0]


def likely_tilt(moments: Moments, epsilon: float, log_delta: float | None) -> float:
    """About the t > 0 of the least Chernoff bound: on epsilon if a delta is given, and else on delta."""
    t = np.array(_grid(moments))
    for zoom in (*_ZOOMS[:2], 1):
        with np.errstate(all="ignore"):
            logs = moments.rough(t) - np.log1p(t) - t * np.log1p(1 / t)
            costs = logs - t * epsilon if log_delta is None else (logs - log_delta) / t
        best = float(t[np.nan_to_num(costs, nan=math.inf).argmin()])
        t = np.array(_around(best, zoom))
    return best


def _outline(moments: Moments) -> tuple[list[Edge], Fraction, list[int]]:
    """Edges in order of epsilon, and a lattice for them: its spacing and places.

    The edges are closer together where the order that binds jumps near a place: at a corner.
    """
    most = _SPARE_ORDERS * likely_tilt(moments, 0, -_DEPTH)
    fine = _powers(_ORDERS_PER_OCTAVE)
    tilts = [*_grid(moments), *fine[(min(most, 1) * _FINE_RANGE < fine) & (fine < most)].tolist()]
    region = Sketch(tilts, moments.rough(np.array(tilts)), arb(_SKETCH))
    depths = np.linspace(0, math.sqrt(_DEPTH + 4), _EDGES)
    edges = [region.edge(arb(4 - x * x).exp().mid()) for x in depths]
    known = np.maximum.accumulate([float(edge.epsilon) for edge in edges])
    spacing, places = lattice_for(known[-1], np.interp(0, known, [float(e.delta) for e in edges]), _DENSITY)
    points = np.array(places) * float(spacing)
    for _ in range(_CORNER_SPLITS):
        passed = np.searchsorted(points, [float(edge.epsilon) for edge in edges])
        jumps = [
            (a, b)
            for (a, b), between in zip(pairwise(edges), np.diff(passed), strict=True)
            if between and b.t > _JUMP * a.t and b.t > _LEAST_JUMP
        ]
        edges += [region.edge((a.v * b.v).sqrt().mid()) for a, b in jumps[:_EDGES]]
        edges.sort(key=lambda edge: -edge.v)
    return edges, spacing, places


@lru_cache(maxsize=32)
def converted_pair(moments: Moments) -> Law:
    """A pair that dominates every step under a ``quick`` bound: one tangent at each point of a lattice."""
    with precision(_PAIR_BITS):
        edges, spacing, places = _outline(moments)
        known = np.maximum.accumulate([float(edge.epsilon) for edge in edges])
        epsilons = np.array(places) * float(spacing)
        t = np.exp(np.interp(epsilons, known, [float(edge.t.log()) for edge in edges]))
        widths = _widths(
            t, np.exp(np.interp(epsilons, known, [float(edge.v.log()) for edge in edges])), epsilons
        )
        # An order just past the last one listed has no bound, so keep a hair below it.
        t = np.minimum(t, max(float(edge.t) for edge in edges) * (1 - 1e-14))
        bounds, unit, log_bound = [], ball(spacing), cache(lambda own: moments.bound(Fraction(own), _DEPTH))
        for k, near, width in zip(places, t.tolist(), map(arb, widths.tolist()), strict=True):
            u = k * unit + tangent_gap(arb(near), width)
            bounds.append((k, chance_above(tangent_delta(arb(near), log_bound(near), u, width - u))))
    return connected(spacing, [*bounds, *((-k, delta) for k, delta in bounds)])


def _widths(t: Floats, v: Floats, epsilons: Floats) -> Floats:
    """The u + v at which the tangent of order t has each epsilon, by bisection."""
    low, high = np.maximum(epsilons + v, 1e-300), epsilons + v + np.log1p(1 / t)
    for _ in range(70):
        width = (low + high) / 2
        gap = np.log((t + 1) * np.expm1(-t * width) / (t * np.expm1(-(t + 1) * width)))
        short = width - v - gap < epsilons
        low, high = np.where(short, width, low), np.where(short, high, width)
    return high


def _witness(moments: Concentrated | Listed, edge: Edge, digits: int) -> TwoPoint | None:
    """The pair at an edge, moved inwards until it is proved to keep every bound."""
    tolerance = _tolerance(digits)
    region = ConcentratedRegion(moments, tolerance) if isinstance(moments, Concentrated) else None
    for shrinks in range(1, _MOST_SHRINKS):
        factor = 1 - (region.tolerance if region else tolerance) * 100**shrinks
        u, v = (edge.u * factor).mid(), (edge.v * factor).mid()
        high, low = ends(u), ends(v)
        if not (factor > 0 and high[0] == high[1] > 0 and low[0] == low[1] > 0):
            break
        if (
            region.holds(u, v)
            if region
            else all(log_moment(ball(t), u, v) < moments.bound(t, 0) for t in moments.tilts())
        ):
            return TwoPoint(-Fraction(low[0]), Fraction(high[0]))
    return None


@lru_cache(maxsize=32)
def worst_pair(moments: Concentrated | Listed, epsilon: Fraction, digits: int) -> TwoPoint | None:
    """A pair within the bound whose delta at epsilon is the greatest possible, to the digits."""
    with precision(working_bits(digits)):
        edges = Conversion(moments, False, digits).edges(epsilon)
        if edges is None:
            return None
        leaks = [(-masses(edge.u, edge.v)[0] * (ball(epsilon) - edge.u).expm1()).mid() for edge in edges]
        return _witness(moments, edges[leaks[1] > leaks[0]], digits)


def pair_for_tilt(moments: Concentrated | Listed, t: float) -> TwoPoint | None:
    """A pair within the bound that suits a plan whose Chernoff bound is least at t.

    Its rare loss u has about the chance p that makes log p + t u a tangent to the bound at t.
    """
    before, at = moments.rough(np.array([0.999 * t, t]))
    log_chance = min(at - (at - before) * 1000, math.log(0.5))
    if not math.isfinite(log_chance):
        return None
    digits = 6
    with precision(working_bits(digits)):
        tilts = list(moments.tilts())
        region = (
            ConcentratedRegion(moments, _tolerance(digits))
            if isinstance(moments, Concentrated)
            else Orders(
                tilts,
                moments.rough(np.array(tilts, float)),
                _tolerance(digits),
                lambda own: moments.bound(own, 0),
            )
        )
        return _witness(moments, region.edge((-(-arb(log_chance).exp()).log1p()).mid()), digits)
