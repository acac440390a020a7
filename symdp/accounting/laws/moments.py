"""Bounds on M(t) for real t: the form in which Renyi guarantees compose.

For t > 0, log M(t) is t times the Renyi divergence of order 1 + t of P from Q. For t < -1 it is -1 - t times
that of order -t of Q from P. Bounds at one t add up over the steps of a plan, adaptive or not.
"""

import math
from abc import ABC, abstractmethod
from bisect import bisect_left
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import TypeAlias

import numpy as np
from flint import arb, fmpq

from symdp.accounting.laws.base import Law
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats
from symdp.numeric.turns import cached_property

Knots: TypeAlias = tuple[tuple[Fraction, Fraction], ...]
"""Points (t, bound on log M(t)), from (0, 0) on, on a convex line."""

_SKETCH_NOISE = 1e-12  # what a law's float transform may be short by, which would lure the search to t = 0


class Moments(ABC):
    """An upper bound on log M(t), for t > 0 and for t < -1. It is infinite where nothing is known."""

    @property
    def symmetric(self) -> bool:
        """Whether the bound is the same at t and at -1 - t."""
        return True

    @property
    def quick(self) -> bool:
        """Whether the bound is symmetric, in closed form, and of a step with no mass at infinity."""
        return self.symmetric

    def tilts(self) -> Iterable[Fraction]:
        """The values of t at which the bound has a corner."""
        return ()

    def kept(self, add: bool) -> arb:
        """1 less the mass at infinity, which M leaves out."""
        return arb(1)

    @abstractmethod
    def rough(self, t: Floats) -> Floats:
        """The bound in floats, to plan with."""

    @abstractmethod
    def bound(self, t: Fraction, nats: float) -> arb:
        """A ball whose upper end bounds log M(t). It aims at an error of exp(-nats)."""


def quotient(value: Fraction) -> fmpq:
    """The same number in FLINT's form, whose arithmetic is many times quicker."""
    return fmpq(value.numerator, value.denominator)


def concentrated_bound(rho: arb, xi: arb, t: arb) -> arb:
    """log M(t) for t > 0, if the divergence of each order a is xi + rho a."""
    return t * (xi + rho * (t + 1))


@dataclass(frozen=True)
class Concentrated(Moments):
    """Zero-concentrated DP, with rho > 0."""

    rho: Fraction
    xi: Fraction = Fraction(0)

    def rough(self, t: Floats) -> Floats:
        own = np.maximum(t, -1 - t)
        return np.asarray(own * (float(self.xi) + float(self.rho) * (own + 1)))

    def bound(self, t: Fraction, nats: float) -> arb:
        return concentrated_bound(ball(self.rho), ball(self.xi), ball(max(t, -1 - t)))


def knots_under(points: Iterable[tuple[Fraction, Fraction]]) -> Knots:
    """The greatest convex line from (0, 0) that stays under the points. log M is convex, so it is a bound."""
    hull = [(Fraction(0), Fraction(0))]
    for t, value in sorted(dict(sorted(points, reverse=True)).items()):
        while len(hull) > 1:
            (t0, v0), (t1, v1) = hull[-2:]
            if (v1 - v0) * (t - t0) < (value - v0) * (t1 - t0):
                break
            hull.pop()
        hull.append((t, value))
    return tuple(hull)


@dataclass(frozen=True)
class Listed(Moments):
    """Bounds at finitely many orders, joined by chords. ``add`` holds those on log M(-1 - t)."""

    remove: Knots
    add: Knots

    @property
    def symmetric(self) -> bool:
        return self.remove == self.add

    def tilts(self) -> Iterable[Fraction]:
        return [t for t, _ in self.remove[1:]] + [-1 - t for t, _ in self.add[1:]]

    @cached_property
    def _floats(self) -> list[Floats]:
        return [np.array(knots, dtype=float).T for knots in (self.remove, self.add)]

    def rough(self, t: Floats) -> Floats:
        # -1 - t is rounded, and must not fall off the last knot.
        remove, add = (
            np.where(own <= tilts[-1] + 4e-16 * (1 + tilts[-1]), np.interp(own, tilts, values), math.inf)
            for own, (tilts, values) in zip((t, -1 - t), self._floats, strict=True)
        )
        return np.where(t > 0, remove, add)

    def bound(self, t: Fraction, nats: float) -> arb:
        own = quotient(t)
        (tilts, values), own = (self._quotients[0], own) if own > 0 else (self._quotients[1], -1 - own)
        place = bisect_left(tilts, own)
        if place == len(tilts):
            return arb.pos_inf()
        (t0, t1), (v0, v1) = tilts[place - 1 : place + 1], values[place - 1 : place + 1]
        return arb(v0 + (v1 - v0) * (own - t0) / (t1 - t0))

    @cached_property
    def _quotients(self) -> list[list[list[fmpq]]]:
        return [
            [[*map(quotient, row)] for row in zip(*knots, strict=True)] for knots in (self.remove, self.add)
        ]


@dataclass(frozen=True)
class OfLaw(Moments):
    """The transform of a dominating pair."""

    law: Law

    @property
    def symmetric(self) -> bool:
        return self.law.symmetric

    @property
    def quick(self) -> bool:
        return False

    def kept(self, add: bool) -> arb:
        return 1 - ball(self.law.escape[add])

    def rough(self, t: Floats) -> Floats:
        return self.law.log_mgf(t) + _SKETCH_NOISE

    def bound(self, t: Fraction, nats: float) -> arb:
        # M is convex, so between two floats it is at most its larger value at them.
        near = float(t)
        around = [near] if near == t else [near, math.nextafter(near, math.inf if near < t else -math.inf)]
        bounds = [self.law.mgf_bound(own, nats).upper().log() for own in around]
        return bounds[0].max(bounds[-1])


@dataclass(frozen=True)
class Total(Moments):
    """Steps with their counts. Build one with ``summed``."""

    steps: tuple[tuple[Moments, int], ...]

    @property
    def symmetric(self) -> bool:
        return all(part.symmetric for part, _ in self.steps)

    @property
    def quick(self) -> bool:
        return all(part.quick for part, _ in self.steps)

    def tilts(self) -> Iterable[Fraction]:
        return {t for part, _ in self.steps for t in part.tilts()}

    def kept(self, add: bool) -> arb:
        return math.prod((part.kept(add) ** count for part, count in self.steps), start=arb(1))

    def rough(self, t: Floats) -> Floats:
        return sum((count * part.rough(t) for part, count in self.steps), np.zeros(len(t)))

    def bound(self, t: Fraction, nats: float) -> arb:
        return sum((count * part.bound(t, nats + math.log(count)) for part, count in self.steps), arb(0))


def summed(steps: Sequence[tuple[Moments, int]]) -> Moments:
    """The bound for a plan. Its zCDP steps merge into one."""
    zcdp = [(part, count) for part, count in steps if isinstance(part, Concentrated)]
    rest = [(part, count) for part, count in steps if not isinstance(part, Concentrated)]
    if zcdp:
        rho = sum((count * part.rho for part, count in zcdp), Fraction(0))
        rest.append((Concentrated(rho, sum((count * part.xi for part, count in zcdp), Fraction(0))), 1))
    return rest[0][0] if len(rest) == 1 and rest[0][1] == 1 else Total(tuple(rest))
