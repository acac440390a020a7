"""The best (epsilon, delta) that bounds on M allow, after Asoodeh, Liao, Calmon, Kosut and Sankar (2021).

A test accepts with chance p under P and q under Q. Its verdict is a pair on two outcomes, with losses u > 0
and -v < 0, and its M is at most the step's. So each bound on M confines (p, q) to a convex region, and delta
is the greatest p - e^epsilon q in all of them. Every tangent to one region is a proved (epsilon, delta).

``Region`` searches for the best tangents, with balls as long floats. Only ``tangent`` and the chords prove.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import arb

from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats

LEAST_LOG = -300_000.0  # of v, which is about p, and of u: below the least delta that symdp returns
_GREATEST_LOG = 100.0  # of v, which is about rho at most, and that is below 1e33
_MOST_STEPS = 30_000  # of one search: enough to bisect to the most digits that may be asked for
_FIRST_STRIDE, _NEAR_STRIDE = 0.25, 0.01  # of a search on a logarithmic scale: from a guess, and from nearby
MOST_EXCHANGES = 60  # of the order that binds; a handful is usual
_FAR = 30.0  # an exponent past which floats must work with logarithms
_ALONE = 40.0  # a float does not see 1 added to the exponential of this
_SUSPECTS = 3  # two orders meet at a corner, and floats may rank a third among them


def masses(u: arb, v: arb) -> tuple[arb, arb]:
    """P's masses at the losses u and -v, in the one pair that has no other loss."""
    both = (-u - v).expm1()
    return (-v).expm1() / both, (-v).exp() * (-u).expm1() / both


def log_moment(t: arb, u: arb, v: arb) -> arb:
    """log M(t) of that pair."""
    if t < 0:
        t, u, v = -1 - t, v, u
    high, low = masses(u, v)
    return (high * (t * u).expm1() + low * (-t * v).expm1()).log1p()


def tangent_gap(t: arb, width: arb) -> arb:
    """u - epsilon for the tangent at a pair with u + v = width."""
    return ((t + 1) * (-t * width).expm1() / (t * (-(t + 1) * width).expm1())).log()


def tangent_delta(t: arb, log_bound: arb, u: arb, v: arb) -> arb:
    """A delta at epsilon = u - tangent_gap(t, u + v), given log M(t) <= log_bound. Any u > -v will do.

    x^(1 + t) y^-t is convex and homogeneous, so it lies above its tangent planes through 0. Those at the
    ratios e^u and e^-v, one for each verdict, add up to a bound on p - e^epsilon q. With v infinite this is
    the conversion of Canonne, Kamath and Steinke. Claim: ``accounting.guarantee.tangent``.
    """
    spare = log_bound.expm1() - (t + 1) * (-t * v).expm1() + t * (-(t + 1) * v).expm1()
    return spare / ((t + 1) * ((t * u).exp() - (-t * v).exp()))


def chord_delta(first: "Edge", second: "Edge", epsilon: arb) -> arb:
    """A delta between two proved points: delta is convex in e^epsilon."""
    share = (epsilon - first.epsilon).expm1() / (second.epsilon - first.epsilon).expm1()
    return first.delta + share * (second.delta - first.delta)


def chord_epsilon(first: "Edge", second: "Edge", delta: arb) -> arb:
    """The inverse of ``chord_delta``."""
    share = (first.delta - delta) / (first.delta - second.delta)
    return first.epsilon + (share * (second.epsilon - first.epsilon).expm1()).log1p()


@dataclass(frozen=True)
class Edge:
    """A pair (u, v) near the edge of the region, the t that binds there, and the proved point it gives."""

    u: arb
    v: arb
    t: arb
    epsilon: arb
    delta: arb


def tangent(t: arb, log_bound: arb, u: arb, v: arb) -> Edge:
    """The tangent at a pair, rounded to the safe side."""
    return Edge(u, v, t, (u - tangent_gap(t, u + v)).upper(), tangent_delta(t, log_bound, u, v).upper())


def rising_root(
    f: Callable[[arb], arb],
    start: arb,
    tolerance: arb,
    limits: tuple[float | arb, float | arb],
    stride: float | arb = _FIRST_STRIDE,
) -> tuple[arb, arb]:
    """Two points within ``tolerance`` between which f seems to rise through 0, or twice the limit reached.

    It steps outwards from ``start``, at first by ``stride``, and then uses false position, with a bisection
    whenever that stalls.
    """
    x = start.mid()
    fx = f(x).mid()
    stride = arb(-stride if fx > 0 else stride)
    while True:
        y = (x + stride).mid().max(arb(limits[0])).min(arb(limits[1])).mid()
        if y == x or not y.is_finite():
            return x, x
        fy = f(y).mid()
        if (fy > 0) != (fx > 0):
            break
        x, fx, stride = y, fy, 4 * stride
    before = arb.pos_inf()
    for step in range(_MOST_STEPS):
        width = abs(y - x)
        if not width > tolerance:
            break
        z = (y - fy * (y - x) / (fy - fx)).mid()
        if abs(z - y) < tolerance / 2:
            z = (y + (x - y) / width * tolerance / 2).mid()
        stalled = step % 4 == 3 and not width < before / 8
        before = width if step % 4 == 3 or not step else before
        if stalled or not (z - x) * (z - y) < 0:
            z = ((x + y) / 2).mid()
        fz = f(z).mid()
        if (fz > 0) != (fy > 0):
            x, fx = y, fy
        else:
            shrink = (1 - fz / fy).mid()
            fx = (fx * (shrink if shrink > 0 else 0.5)).mid()
        y, fy = z, fz
    return (x, y) if x < y else (y, x)


class Region(ABC):
    """The pairs that some bounds on M allow, searched to a relative ``tolerance``.

    A search starts at the edge ``near``, if that of a like region is known.
    """

    def __init__(self, tolerance: arb, near: Edge | None = None) -> None:
        self.tolerance, self._near = tolerance.mid(), near

    @abstractmethod
    def first(self, v: arb) -> tuple[arb, arb]:
        """A t > 0 that is likely to bind at this v, and its bound."""

    @abstractmethod
    def suspects(self, u: arb, v: arb) -> Iterable[tuple[arb, arb]]:
        """The values of t whose bounds the pair is likeliest to break, with those bounds."""

    def _greatest(self, t: arb, log_bound: arb, v: arb, u: arb) -> arb:
        """The u at which the pair meets one bound, given a larger one."""
        low, _ = rising_root(
            lambda x: (log_moment(t, x.exp(), v) / log_bound).log(),
            u.log(),
            self.tolerance / 8,
            (LEAST_LOG, u.log() + 1),
        )
        return low.exp().mid()

    def edge(self, v: arb) -> Edge:
        """The pair with the greatest u for this v."""
        t, log_bound = self.first(v)
        u = self._greatest(t, log_bound, v, (log_bound + rarity(v)) / t)
        for _ in range(MOST_EXCHANGES):
            before = u
            for other, bound in self.suspects(u, v):
                if log_moment(other, u * (1 - self.tolerance), v) > bound:
                    t, log_bound, u = other, bound, self._greatest(other, bound, v, u)
            if u is before or u == before:
                break
        return tangent(t, log_bound, u, v)

    def around(self, miss: Callable[[Edge], arb], start: arb) -> tuple[Edge, Edge]:
        """The edges on both sides of where ``miss``, which rises with v, passes 0, in order of epsilon."""
        edges: dict[arb, Edge] = {}

        def missed(x: arb) -> arb:
            edges[x] = self.edge(x.exp().mid())
            return miss(edges[x])

        start, stride = (self._near.v.log(), _NEAR_STRIDE) if self._near else (start, _FIRST_STRIDE)
        low, high = rising_root(missed, start, self.tolerance * 64, (LEAST_LOG, _GREATEST_LOG), stride)
        return edges[high], edges[low]

    def delta(self, epsilon: arb) -> tuple[arb, tuple[Edge, Edge]]:
        """A proved delta at epsilon, and the two edges that it rests on."""
        first, second = edges = self.around(lambda edge: epsilon - edge.epsilon, arb(-3))
        if first.epsilon <= epsilon <= second.epsilon and first.epsilon < second.epsilon:
            return chord_delta(first, second, epsilon), edges
        proved = [edge.delta for edge in edges if edge.epsilon <= epsilon and edge.delta.is_finite()]
        return min([arb(1), *proved]), edges

    def epsilon(self, delta: arb) -> tuple[arb, tuple[Edge, Edge]]:
        """A proved epsilon at delta > 0, which may be negative or infinite, and the two edges."""
        first, second = edges = self.around(lambda edge: (edge.delta / delta).log(), delta.log())
        if second.delta <= delta <= first.delta and second.delta < first.delta:
            return chord_epsilon(first, second, delta), edges
        proved = [edge.epsilon for edge in edges if edge.delta <= delta and edge.epsilon.is_finite()]
        return min(proved, default=arb.pos_inf()), edges


def rarity(v: arb) -> arb:
    """A bound on -log p, whatever u is."""
    return -(-(-v).exp()).log1p() if v > 1 else -(-(-v).expm1()).log()


class Orders(Region):
    """The region of finitely many t, one of them positive with a finite bound.

    ``bound`` proves the bound at a t. Without it the floats ``rough`` stand in, and nothing is proved.
    """

    def __init__(
        self,
        tilts: list[Fraction] | list[float],
        rough: Iterable[float],
        tolerance: arb,
        bound: Callable[[Fraction], arb] | None = None,
        near: Edge | None = None,
    ) -> None:
        super().__init__(tolerance, near)
        self._tilts, self._bound = tilts, bound
        self._t, self._rough = np.array(tilts, dtype=float), np.fmax(np.fromiter(rough, float), 1e-300)
        self._own = np.array([max(t, -1 - t) for t in tilts], dtype=float)
        self._sides = [np.flatnonzero(side & (self._rough < math.inf)) for side in (self._t > 0, self._t < 0)]
        self._known: dict[int, tuple[arb, arb]] = {}

    def _order(self, place: int) -> tuple[arb, arb]:
        if place not in self._known:
            t = Fraction(self._tilts[place])
            self._known[place] = ball(t), self._bound(t) if self._bound else arb(self._rough[place])
        return self._known[place]

    def _first_place(self, rare: float) -> int:
        return int(np.where(self._t > 0, (self._rough + rare) / self._own, math.inf).argmin())

    def first(self, v: arb) -> tuple[arb, arb]:
        return self._order(self._first_place(float(rarity(v))))

    def _likeliest(self, u: float, v: float, *log_masses: Sequence[float]) -> list[int]:
        """The places of the suspects, given the logarithms of ``masses`` in each direction."""
        shares = np.zeros(len(self._t))
        with np.errstate(all="ignore"):
            for places, pair, logs in zip(self._sides, ((u, v), (v, u)), log_masses, strict=True):
                if len(places):
                    moments = _rough_moments(self._own[places], *pair, *logs)
                    shares[places] = np.fmax(moments / self._rough[places], 0)
        found = []
        for _ in range(min(_SUSPECTS, len(shares))):
            found.append(place := int(shares.argmax()))
            shares[place] = -1
        return found

    def suspects(self, u: arb, v: arb) -> Iterable[tuple[arb, arb]]:
        if len(self._t) <= _SUSPECTS:
            return map(self._order, range(len(self._t)))
        logs = ([float(mass.log()) for mass in masses(*pair)] for pair in ((u, v), (v, u)))
        return map(self._order, self._likeliest(float(u), float(v), *logs))


def _rough_moments(t: Floats, u: float, v: float, log_high: float, log_low: float) -> Floats:
    up, down = t * u, -t * v
    far = log_high + up
    # Most orders are so high that the rare loss is all that counts, and need no exponential.
    near, both = (up < _FAR).nonzero()[0], ((up >= _FAR) & ~(far > _ALONE)).nonzero()[0]
    far[both] = np.logaddexp(far[both], log_low + down[both])
    far[near] = np.log1p(math.exp(log_high) * np.expm1(up[near]) + math.exp(log_low) * np.expm1(down[near]))
    return far
