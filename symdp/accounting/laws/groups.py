"""What a group of records leaks in one step. docs/groups.md has the proofs.

``chances[j]`` is the probability that the step uses j records of the group.
"""

import math
from bisect import bisect_right
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import accumulate, pairwise
from typing import Any, TypeAlias

import numpy as np
from flint import arb, fmpq

from symdp.accounting.laws.base import Law, Real
from symdp.accounting.laws.coarse import lattice_below
from symdp.accounting.laws.dots import chance_above, dominating
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.lattice import exact_log
from symdp.accounting.laws.moments import Listed, Moments, knots_under, quotient
from symdp.accounting.laws.ratio import Mixture, NormalRatio, mirror
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.cells import Floats

Chances: TypeAlias = tuple[Fraction, ...]

_BITS = 512  # a delta of 1e-30 is a difference of numbers near 1, at a shift as small as 1e-20
# Renyi orders from 1.06 to 4,097. They are short, so that -1 - t is a float too.
_TILTS = [Fraction(round(2 ** (k / 4 + 40)), 2**40) for k in range(-16, 49)]
_MOST_KNOTS = 200  # of a listed curve, that get an order of their own in the group's
_CHAIN_NATS = 40  # a Renyi divergence may be tiny, and is then a small excess of M over 1
_CHAIN_SHARE = 18  # a larger one is found to exp(-18) of itself, far less than the chords between orders lose
_LEAST_NATS = 10  # fewer save a law no time, and may cost it some
_APART_NATS = 2  # the add direction is found to exp(-2) of its distance below the other
_DENSITY = 1000  # the last corner of a drawn pair is then within 0.1% of the greatest loss
_CELLS = 2000  # between the first two shifts of a Laplace mixture; later gaps hold less mass


def binomial(size: int, rate: Any) -> tuple[Any, ...]:
    """The chances when each record is sampled independently."""
    return tuple(math.comb(size, j) * rate**j * (1 - rate) ** (size - j) for j in range(size + 1))


def hypergeometric(size: int, records: int, batch: int) -> Chances:
    """The chances when ``batch`` of the ``records`` are drawn without replacement."""
    return tuple(
        Fraction(
            math.comb(size, j) * math.perm(batch, j) * math.perm(records - batch, size - j),
            math.perm(records, size),
        )
        for j in range(size + 1)
    )


@dataclass(frozen=True)
class CountedNormals(NormalRatio):
    """With j records in the batch, P has the mean j ``up`` mu and Q the mean -j ``down`` mu.

    mu is the root of ``variance``. Claim: ``accounting.groups.mixture-dominates``.
    """

    chances: Chances
    variance: Fraction
    up: int
    down: int

    @property
    def symmetric(self) -> bool:
        return self.up == self.down

    def _side(self, multiple: int) -> Mixture:
        if not multiple:
            return [(arb(1), arb(0))]
        mu = multiple * ball(self.variance).sqrt()
        return [(ball(chance), j * mu) for j, chance in enumerate(self.chances) if chance]

    def mixtures(self) -> tuple[Mixture, Mixture]:
        return self._side(self.up), mirror(self._side(self.down))

    def support(self) -> tuple[Real | None, Real | None]:
        none = self.chances[0]
        return (
            exact_log(none) if none and not self.down else None,
            exact_log(1 / none) if none and not self.up else None,
        )


def chain_divergence(divergence: Callable[[Any], Any], order: Any, size: int) -> Any:
    """Bound the Renyi divergence of this order across ``size`` neighbours in a row, by Hölder's inequality.

    ``divergence(a)`` bounds that of order a between two neighbours. Claim: ``accounting.groups.chain``.
    """
    top = size * order
    return sum(divergence(top - link) * top / (top - link) for link in range(size))


def _nats(error: Floats) -> list[float]:
    return list(np.ceil(np.fmax(np.fmin(-np.log(error), _CHAIN_NATS), _LEAST_NATS)).tolist())


def listed(moments: Moments, orders: tuple[int, int] | None = None) -> Listed | None:
    """A bound that is the same both ways round and quick to evaluate, or None if it has no finite order.

    With a least and a greatest of the ``orders`` that will be asked for, it bounds only the remove direction.
    """
    if isinstance(moments, Listed) and moments.symmetric:
        return moments
    points, both = [], not (orders or moments.symmetric)
    least, greatest = (orders[0] - 1, orders[1]) if orders else (0, math.inf)
    with precision(128):
        if not all(moments.kept(add) == 1 for add in (False, True)):
            return None
        tilts = sorted(t for t in {*_TILTS, *moments.tilts()} if t > 0 and least <= t <= greatest)
        with np.errstate(all="ignore"):
            rough = moments.rough(floats := np.array(tilts, float))
            error = rough * math.exp(-_CHAIN_SHARE)
            gap = (rough - moments.rough(-1 - floats)) * math.exp(-_APART_NATS) if both else error
            wanted = list(zip(tilts, _nats(error), _nats(np.fmax(error, gap)), strict=True))
        slope = arb.pos_inf()
        for t, nats, add_nats in reversed(wanted):
            bound = moments.bound(t, nats).upper()
            # The add direction is seldom the worse. By convexity, a higher order often shows that it is not.
            if both and bound.is_finite() and not slope * ball(t) <= bound:
                other = moments.bound(-1 - t, add_nats).upper()
                if add_nats < nats and not other <= bound:
                    other = moments.bound(-1 - t, nats).upper()
                bound, slope = bound.max(other), other / ball(t)
            if bound.is_finite():
                points.append((t, Fraction(ends(bound)[1])))
    knots = knots_under(points)
    return Listed(knots, knots[:1] if orders else knots) if points else None


def chained(moments: Listed, size: int) -> Listed | None:
    """The bound for a group from that for one record, or None if that has no order above ``size``."""
    own = [(1 + t) / size - 1 for t, _ in moments.remove if 1 + t > size]
    if not own:
        return None
    tilts = {*own[:: -(len(own) // _MOST_KNOTS + 1)], *(t for t in _TILTS if t < own[-1])}

    def divergence(order: fmpq) -> arb:
        return moments.bound(_fraction(order - 1), 0) / (order - 1)

    with precision(128):
        points = [(t, ends(ball(t) * chain_divergence(divergence, quotient(1 + t), size))[1]) for t in tilts]
    return Listed(*[knots_under((t, Fraction(value)) for t, value in points)] * 2)


def _fraction(value: fmpq) -> Fraction:
    return Fraction(int(value.p), int(value.q))


def _broken_line(xs: Sequence[fmpq], ys: Sequence[fmpq]) -> Callable[[fmpq], fmpq]:
    """The function through these points, which is level beyond them. ``xs`` never falls."""

    @cache
    def at(x: fmpq) -> fmpq:
        right = bisect_right(xs, x)
        if right in (0, len(xs)):
            return ys[-1 if right else 0]
        left = right - 1
        return ys[left] + (ys[right] - ys[left]) * (x - xs[left]) / (xs[right] - xs[left])

    return at


def iterated_pair(p: Sequence[Fraction], q: Sequence[Fraction], chances: Chances) -> Law | None:
    """The worst pair for a group, if (p, q) is the worst for one record. It is attained.

    A test that accepts with chance x without a record accepts with at most f(x) with it, and so with at most
    f(f(x)) with two. The pair is the one whose best tests have the mean of these powers.
    Claim: ``accounting.groups.iterated-power``.
    """
    outcomes = sorted(zip(p, q, strict=True), key=lambda own: -own[0] / own[1] if own[1] else -math.inf)
    ys, xs = ([fmpq(0), *accumulate(map(quotient, side))] for side in zip(*outcomes, strict=True))
    power, before = _broken_line(xs, ys), _broken_line(ys, xs)
    corners = latest = set(xs)
    for _ in chances[2:]:
        latest = set(map(before, latest)) - corners
        corners = corners | latest
    weights, places, means = list(map(quotient, chances)), sorted(corners), []
    for x in places:
        powers = accumulate(weights[1:], lambda y, _: power(y), initial=x)
        means.append(sum((weight * y for weight, y in zip(weights, powers, strict=True) if weight), fmpq(0)))
    new_p, new_q = ([_fraction(b - a) for a, b in pairwise([fmpq(0), *side])] for side in (means, places))
    return pair_law(new_p, new_q)


def laplace_excess(beyond: arb, near: arb, far: arb, gain: arb) -> arb:
    """The greatest P(X > x) - gain Q(X > x) between two shifts of a ``LaplaceMixture``.

    There P(X > x) is beyond + near e^-x/2 - far e^x/2. Claim: ``accounting.groups.laplace-curve``.
    """
    return beyond - (far * (gain - near)).sqrt()


@dataclass(frozen=True)
class LaplaceMixture:
    """Q is the standard Laplace law, and P is Q moved by j ``shift`` with ``chances[j]``, which are not 0."""

    chances: Chances
    shift: Fraction

    def _gaps(self) -> list[tuple[arb, arb, arb]]:
        """``beyond``, ``near`` and ``far`` for the outputs that follow each shift."""
        parts = [(ball(chance), ball(j * self.shift).exp()) for j, chance in enumerate(self.chances)]
        near = accumulate(chance * growth for chance, growth in parts)
        beyond = [*accumulate((chance for chance, _ in parts[:0:-1]), initial=arb(0))][::-1]
        far = [*accumulate((chance / growth for chance, growth in parts[:0:-1]), initial=arb(0))][::-1]
        return list(zip(beyond, near, far, strict=True))

    def above(self) -> Law:
        """A pair on a lattice that dominates this one."""
        with precision(_BITS):
            gaps = self._gaps()
            ratios = [near + far * ball(2 * j * self.shift).exp() for j, (_, near, far) in enumerate(gaps)]
            reach = float(ratios[-1].log().max(-ratios[0].log()))

        def delta(epsilon: Fraction, add: bool) -> float:
            gain = ball(-epsilon if add else epsilon).exp()
            if gain <= ratios[0] or gain >= ratios[-1]:
                return 0.0
            # The best threshold lies where P/Q is the gain. The first two terms are for one at either end.
            excess = arb(0).max(1 - gain)
            for (beyond, near, far), (low, high) in zip(gaps, pairwise(ratios), strict=False):
                if not (gain < low or gain > high):
                    own = laplace_excess(beyond, near, far, gain)
                    excess = excess.max(own if own.is_finite() else beyond)
            return chance_above((excess - 1 + gain) / gain if add else excess)

        def deltas(epsilons: list[Fraction], add: bool) -> list[float]:
            with precision(_BITS):
                return [delta(epsilon, add) for epsilon in epsilons]

        return dominating(deltas, reach, _DENSITY)

    @lru_cache(maxsize=32)  # noqa: B019
    def below(self, count: int, depth: float) -> Law | None:
        """A pair on a lattice that is a post-processing of this one."""
        with precision(_BITS):
            tails = [(arb(1), arb(1))]
            for j, (beyond, near, far) in enumerate(self._gaps()):
                cells = _CELLS // (j + 1) ** 2 + 4 if j + 1 < len(self.chances) else 1
                for cell in range(cells):
                    growth = ball((j + Fraction(cell, cells)) * self.shift).exp()
                    tails.append((beyond + (near / growth - far * growth) / 2, 1 / (2 * growth)))
            events = [(p - p2, q - q2) for (p, q), (p2, q2) in pairwise([*tails, (arb(0), arb(0))])]
            return lattice_below(events, count, depth + math.log(count))
