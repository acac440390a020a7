"""Losses that take equally spaced values."""

from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate, pairwise
from operator import mul

from flint import acb, arb, arb_poly, ctx, fmpz_poly

from symdp.accounting import costs
from symdp.accounting.laws.base import Law, Real, Recurrence, add_reals, as_ball
from symdp.accounting.laws.discrete import Discrete, Finite
from symdp.accounting.laws.discrete import dip as dip
from symdp.numeric.balls import ball, precision
from symdp.numeric.convolution import chirp_sums
from symdp.numeric.expsums import Blocks
from symdp.numeric.turns import cached_property

_LEAST_BITS = 192  # of a recurrence: those that a scan asks for, so that its plan can share it
_LONG = 64  # gaps; on a shorter lattice the two simple bounds are about as good
_LAG_RATIO, _LAG_BITS = 1.3, 40  # of the distances at which pairs are counted, and the bits of each weight


class Lattice(Discrete):
    """The loss is origin + k * spacing for an integer k, with spacing >= 0."""

    @abstractmethod
    def origin(self) -> Real:
        """The loss at k = 0."""

    @abstractmethod
    def spacing(self) -> Real:
        """The distance between neighbouring values."""

    @abstractmethod
    def indices(self, nats: float, t: float = 0.0) -> range:
        """Values of k that give all but about exp(-nats) of M(t): of P's mass for 0, and of Q's for -1."""

    @abstractmethod
    def masses(self, indices: range) -> list[arb]:
        """P(L = origin + k * spacing) for each k."""

    def tilted_masses(self, indices: range, t: float) -> list[arb]:
        """Those masses, each times exp(t L)."""
        masses, origin, rise = self.masses(indices), t * as_ball(self.origin()), t * as_ball(self.spacing())
        if not t:
            return masses
        return [
            mass if mass.is_zero() else mass * (origin + k * rise).exp()
            for k, mass in zip(indices, masses, strict=True)
        ]

    def index_spread(self) -> float:
        """About the standard deviation of k, or more."""
        return len(self.indices(1.0)) / 2


def rounded_down(masses: Sequence[arb], bits: int) -> fmpz_poly:
    """Integers that are at most these masses times 2^bits. A mass of which nothing is known gives 0."""
    scale = arb(2) ** bits
    floors = ((mass * scale).lower().floor().unique_fmpz() if mass > 0 else 0 for mass in masses)
    return fmpz_poly([own or 0 for own in floors])


def lag_loss(lags: int, angle: arb) -> arb:
    """At most the sum of 1 - cos(j a) over j = 1, ..., lags, for every a from ``angle`` > 0 to pi.

    That sum is (m - sin(m a/2)/sin(a/2))/2 with m = 2 lags + 1. It rises until m a = pi.
    """
    size = 2 * lags + 1
    return (size - ((size * angle).min(arb.pi()) / 2).sin() / (angle / 2).sin()) / 2


def _layers(weights: Sequence[arb], total: arb) -> list[tuple[int, arb]]:
    """Pairs (K, h), such that the products of the weights j apart add up to at least the h of all K >= j."""
    row = rounded_down([weight / total for weight in weights], _LAG_BITS).coeffs()
    products = (fmpz_poly(row) * fmpz_poly(row[::-1])).coeffs()[len(row) :]
    floors, lags = list(accumulate(products, min)), [1]
    while (lag := max(int(_LAG_RATIO * lags[-1]), lags[-1] + 1)) <= len(floors) and floors[lag - 1]:
        lags.append(lag)
    heights, unit = [*(int(floors[lag - 1]) for lag in lags if floors), 0], (total / 2**_LAG_BITS) ** 2
    return [(lag, unit * (high - low)) for lag, (high, low) in zip(lags, pairwise(heights), strict=False)]


def lattice_modulus(weights: Sequence[arb], rest: arb | int = 0) -> Callable[[arb, float], arb]:
    """``Recurrence.modulus`` for these tilted masses at k = 0, 1, ..., and others of a total ``rest``.

    Neighbours are always the angle apart. While the angle times the number of gaps is below pi, all pairs
    count: 1 - cos(j angle) >= (j/gaps)^2 (1 - cos(gaps angle)). On a long lattice, the pairs that are up to
    some distance apart also count together at any angle.
    """
    total, gaps = sum(weights, arb(0)), max(len(weights) - 1, 1)
    neighbours = sum(map(mul, weights, weights[1:]), arb(0))
    first, second = (sum((w * k**power for k, w in enumerate(weights)), arb(0)) for power in (1, 2))
    every = (total * second - first * first) / (gaps * gaps)
    layers = _layers(weights, total) if gaps >= _LONG else []

    def modulus(angle: arb, height: float) -> arb:
        beyond = dip(total, neighbours, angle.max(arb.pi() / gaps))
        bound = dip(total, every, (gaps * angle).min(arb.pi())).max(beyond).min(dip(total, neighbours, angle))
        if layers and angle > 0:
            lost = sum((pairs * lag_loss(lags, angle) for lags, pairs in layers), arb(0))
            bound = bound.min((total * total - 2 * lost).nonnegative_part().sqrt())
        return bound + rest

    return modulus


class FiniteLattice(Lattice, Finite):
    """A lattice with k = 0, ..., size - 1. Subclasses give ``origin``, ``spacing`` and ``all_masses``."""

    @abstractmethod
    def all_masses(self) -> list[arb]:
        """P(L = origin + k * spacing) for each k. The first and the last are not 0."""

    def atoms(self) -> list[tuple[Real, arb]]:
        origin, spacing = as_ball(self.origin()), as_ball(self.spacing())
        return [(origin + k * spacing, mass) for k, mass in enumerate(self.all_masses())]

    def indices(self, nats: float, t: float = 0.0) -> range:
        return range(len(self.table[0]))

    def masses(self, indices: range) -> list[arb]:
        return self.all_masses()[indices.start : indices.stop]

    def mgf_bound(self, t: float, nats: float) -> arb:
        first, ratio = ((t * as_ball(loss)).exp() for loss in (self.origin(), self.spacing()))
        return first * arb_poly(self.all_masses())(ratio)

    def blocks_cost(
        self, t: float, height: float, span: int, count: float, nats: float, bits: float
    ) -> float:
        at_once = costs.chirp_sums(len(self.indices(nats)), span, bits)
        return min(at_once, self.line_seconds(t, count, nats, bits))

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        """Atom by atom, or for a long lattice at all the nodes at once."""
        indices, each = self.indices(nats), self.line_seconds(t, len(blocks), nats, ctx.prec)
        if each <= costs.chirp_sums(len(indices), blocks.stop, ctx.prec):
            return super().mgf_blocks(t, step, blocks, nats)
        weights = list(map(acb, self.tilted_masses(indices, t)))
        row = chirp_sums(weights, step * as_ball(self.origin()), step * as_ball(self.spacing()), blocks.stop)
        return [row[k] for k in blocks]

    def recurrence(self, t: float, nats: float) -> Recurrence:
        # A long lattice takes a while, and each comb that is planned on a line asks again.
        if (key := (t, max(ctx.prec, _LEAST_BITS))) not in self._recurrences:
            with precision(key[1]):
                modulus = lattice_modulus(self.tilted_masses(self.indices(nats), t))
                self._recurrences[key] = Recurrence(self.spacing(), modulus)
        return self._recurrences[key]

    @cached_property
    def _recurrences(self) -> dict[tuple[float, int], Recurrence]:
        return {}

    def support(self) -> tuple[Real, Real]:
        return self.origin(), add_reals(self.origin(), self.spacing(), len(self.table[0]) - 1)


@dataclass(frozen=True)
class RationalLattice(FiniteLattice):
    """P gives outcome k the mass ``probabilities[k]``, and there P/Q = least_ratio * growth**k.

    What P or Q has left over lies where the other has no mass.
    """

    probabilities: tuple[Fraction, ...]
    least_ratio: Fraction
    growth: Fraction = Fraction(1)

    @cached_property
    def _others(self) -> tuple[Fraction, ...]:
        return tuple(p / (self.least_ratio * self.growth**k) for k, p in enumerate(self.probabilities))

    @property
    def symmetric(self) -> bool:
        return self._others == self.probabilities[::-1]

    @property
    def escape(self) -> tuple[Fraction, Fraction]:
        return 1 - sum(self.probabilities, Fraction(0)), 1 - sum(self._others, Fraction(0))

    def origin(self) -> Real:
        return exact_log(self.least_ratio)

    def spacing(self) -> Real:
        return exact_log(self.growth)

    def all_masses(self) -> list[arb]:
        return [ball(p) for p in self.probabilities]


def exact_log(ratio: Fraction) -> Real:
    """log(ratio), accurate also for a ratio near 1."""
    if ratio == 1:
        return Fraction(0)
    return ball(ratio - 1).log1p() if ratio > 0.5 else ball(ratio).log()


@dataclass(frozen=True)
class Revealing(FiniteLattice):
    """A step whose output always tells whether the record was there: no finite loss has any mass."""

    @property
    def symmetric(self) -> bool:
        return True

    @property
    def escape(self) -> tuple[Fraction, Fraction]:
        return Fraction(1), Fraction(1)

    def origin(self) -> Real:
        return Fraction(0)

    def spacing(self) -> Real:
        return Fraction(0)

    def all_masses(self) -> list[arb]:
        return [arb(0)]


def noiseless(rate: Fraction, replace: bool) -> Law:
    """A step that adds no noise, and so reveals the record whenever it samples it."""
    if rate == 1:
        return Revealing()
    return RationalLattice((1 - rate,), Fraction(1) if replace else 1 - rate)
