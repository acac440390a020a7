"""The delta of a Renyi bound at many epsilons, for little more than the cost of one."""

import math
from bisect import bisect_right
from collections.abc import Iterable, Mapping
from fractions import Fraction
from functools import cache

import numpy as np
from flint import arb

from symdp.accounting.laws.conversion import Conversion
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.region import Edge, chord_delta, masses, tangent
from symdp.accounting.laws.region_sketch import Sketch
from symdp.numeric.balls import ball, ends
from symdp.numeric.exact import Extended

RENYI_DIGITS = 6
"""Of each bound on M. The choice of orders and edges loses more than this."""
_ORDERS_PER_OCTAVE = 96  # the best order between them gains about 1e-5 of epsilon
_FIRST_EDGES = 24  # they find the orders that matter
_GAP = 1e-4  # between a chord and what the pairs at its ends leak; epsilon moves by far less than delta
_MOST_SPLITS = 20  # for one point: each halves the gap at a corner, and quarters it elsewhere
_TOLERANCE = 1e-7  # of the searches, which prove nothing


class RenyiCurve(Conversion):
    """One direction, for epsilons from 0 to ``end``. Use it at ``working_bits(RENYI_DIGITS)``.

    Edges are found with floats. Only the two around a point are proved, and then the chord between them.
    """

    def __init__(self, moments: Moments, add: bool, end: Fraction) -> None:
        super().__init__(moments, add, RENYI_DIGITS)
        self._proved_bound, self._edges = cache(self._bound), list[Edge]()
        tilts = self._first_tilts()
        if not self._kept > 0 or not np.isfinite(self._rough(np.array([t for t in tilts if t > 0]))).any():
            return
        self._sketch = self._orders(tilts)
        near, far = (self._sketch.delta(self._level(x))[1] for x in (Fraction(0), end))
        # Epsilon grows about as the root of -log v.
        top, bottom = float(near[0].v.log()), float(far[1].v.log())
        places = top - (top - bottom) * np.linspace(0, 1, _FIRST_EDGES) ** 2
        self._add_edges(places)
        self._sketch = self._orders([*{*tilts, *(t for edge in self._edges for t in _beside(float(edge.t)))}])
        self._edges = []
        self._add_edges(places)

    def _orders(self, tilts: list[float]) -> Sketch:
        return Sketch(tilts, self._rough(np.array(tilts)), arb(_TOLERANCE))

    def _add_edges(self, log_places: Iterable[float]) -> None:
        found = (self._sketch.edge(arb(x).exp().mid()) for x in set(log_places))
        self._edges += [edge for edge in found if edge.epsilon.is_finite() and edge.delta.is_finite()]
        self._edges.sort(key=lambda edge: edge.epsilon)

    def deltas(self, known: Mapping[Fraction, Extended]) -> dict[Fraction, Extended]:
        """At each epsilon, a proved delta that is at most the ``known`` one."""
        found = dict(known)
        for x in known:
            level = self._level(x)
            if edges := self._narrowed(level, (ball(known[x]) - 1) / self._kept + 1):
                delta = _chord([self._proved(edge) for edge in edges], level)
                found[x] = min(known[x], ends(1 - self._kept + self._kept * delta)[1])
        return found

    def _narrowed(self, level: arb, to_beat: arb) -> list[Edge]:
        """Edges close around ``level``, or none if their pairs already leak more than ``to_beat``."""
        for _ in range(_MOST_SPLITS):
            place = bisect_right(self._edges, level, key=lambda edge: edge.epsilon)
            edges = self._edges[max(place - 1, 0) : place + 1]
            leaks = [(-masses(edge.u, edge.v)[0] * (level - edge.u).expm1()).mid() for edge in edges]
            if not edges or max(leaks) > to_beat:
                return []
            if _chord(edges, level) < max(leaks) * (1 + _GAP):
                break
            # Halve the gap, or step past the edge that is outermost.
            outwards = 0 if len(edges) == 2 else -1 if place else 1
            self._add_edges([float((edges[0].v * edges[-1].v).log()) / 2 + outwards])
        return edges

    def _proved(self, edge: Edge) -> Edge:
        t = self._exact_tilt(float(edge.t))
        return tangent(ball(t), self._proved_bound(t), edge.u, edge.v)


def _chord(edges: list[Edge], level: arb) -> arb:
    """The delta that one or two edges, in order of epsilon, give at ``level``."""
    first, last = edges[0], edges[-1]
    if not first.epsilon <= level:
        return arb(1)
    return chord_delta(first, last, level) if level < last.epsilon else first.delta


def _beside(t: float) -> list[float]:
    """The orders of a fixed fine grid within half an octave of t, on its side."""
    middle, reach = round(_ORDERS_PER_OCTAVE * math.log2(max(t, -1 - t))), _ORDERS_PER_OCTAVE // 2
    own = 2.0 ** (np.arange(middle - reach, middle + reach + 1) / _ORDERS_PER_OCTAVE)
    return list((own if t > 0 else -1 - own).tolist())
