"""Poisson sampling of a whole plan: the pair (P, Q) becomes ((1 - rate) Q + rate P, Q).

The result is that of Zhu, Dong and Wang (2022). docs/method-guarantees.md derives it.
"""

import math
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from fractions import Fraction

from flint import arb

from symdp.accounting.laws.base import Law, Piece, Real, as_ball
from symdp.accounting.laws.discrete import Finite
from symdp.accounting.laws.kept import kept_by_precision
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import exact_log, noiseless
from symdp.accounting.laws.moments import Listed, Moments, knots_under
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.ratio import Mixture, NormalRatio
from symdp.accounting.laws.subsampled import Excess, SubsampledNormal
from symdp.numeric.balls import ball, ends, precision

_MOST_PRODUCTS = 40_000  # to list the outcomes of a plan
_ORDERS = (*range(2, 64), *(round(64 * 2 ** (k / 6)) for k in range(25)))  # whole orders up to 1024
_MOMENT_BITS = 256

SAMPLED_ORDERS = _ORDERS[0], _ORDERS[-1]
"""The least and the greatest order at which ``sampled_moments`` asks, all in the remove direction."""


@dataclass(frozen=True)
class SampledNormal(NormalRatio):
    """A sampled Gaussian whose shift, the root of ``variance``, is irrational."""

    rate: Fraction
    variance: Fraction

    def mixtures(self) -> tuple[Mixture, Mixture]:
        sampled = [(ball(1 - self.rate), arb(0)), (ball(self.rate), ball(self.variance).sqrt())]
        return sampled, [(arb(1), arb(0))]

    def support(self) -> tuple[Real, None]:
        return exact_log(1 - self.rate), None

    def pieces(self) -> Sequence[Piece]:
        return (Excess(self.rate, self.variance),)


@dataclass(frozen=True)
class SampledFinite(Finite):
    """Finite steps with their counts, all run on one sample."""

    rate: Fraction
    steps: tuple[tuple[Finite, int], ...]

    def _inner_escape(self, add: bool) -> Fraction:
        return 1 - math.prod(((1 - law.escape[add]) ** n for law, n in self.steps), start=Fraction(1))

    @property
    def escape(self) -> tuple[Fraction, Fraction]:
        return self.rate * self._inner_escape(False), Fraction(0)

    @kept_by_precision
    def atoms(self) -> Sequence[tuple[Real, arb]]:
        inner = [(arb(0), arb(1))]
        for law, count in self.steps:
            own = _repeated(law, count)
            inner = [(loss + other, mass * weight) for loss, mass in inner for other, weight in own]
        rate, rest = ball(self.rate), ball(1 - self.rate)
        atoms: list[tuple[Real, arb]] = [
            ((rate * loss.expm1()).log1p(), mass * (rate + rest * (-loss).exp())) for loss, mass in inner
        ]
        if lone := self._inner_escape(True):
            # What only Q gives, P now gives too: whenever the record is left out.
            atoms.append((exact_log(1 - self.rate), rest * ball(lone)))
        return atoms


def _repeated(law: Finite, count: int) -> list[tuple[arb, arb]]:
    """The atoms of a sum of equal steps: one for each way to share them among the outcomes."""
    *others, (last, rest) = ((as_ball(loss), mass) for loss, mass in law.atoms())
    ways = [(count, arb(0), arb(1))]
    for loss, mass in others:
        ways = [
            (left - k, total + k * loss, weight * math.comb(left, k) * mass**k)
            for left, total, weight in ways
            for k in range(left + 1)
        ]
    return [(total + left * last, weight * rest**left) for left, total, weight in ways]


def _few_outcomes(steps: Iterable[tuple[Finite, int]]) -> bool:
    products = 1
    for law, count in steps:
        values = len(law.table[0])
        if count * values > _MOST_PRODUCTS:
            return False
        products *= math.comb(count + values - 1, count) * count
    return products <= _MOST_PRODUCTS


def _sampled_normal(rate: Fraction, variance: Fraction) -> Law:
    mu = Fraction(math.isqrt(variance.numerator), math.isqrt(variance.denominator))
    return SubsampledNormal.of(rate, mu) if mu * mu == variance else SampledNormal(rate, variance)


def sampled_law(steps: Sequence[tuple[Law, int]], rate: Fraction) -> Law | None:
    """The exact law of these steps on one sample, for 0 < rate < 1, or None if it has no form here."""
    if any(1 in law.escape for law, _ in steps):
        return noiseless(rate, replace=False)
    finite = tuple((law, count) for law, count in steps if isinstance(law, Finite))
    if len(finite) == len(steps):
        return SampledFinite(rate, finite) if _few_outcomes(finite) else None
    match steps:
        case [(Normal(variance), count)]:
            return _sampled_normal(rate, count * variance)
        case [(SampledNormal(own, variance), 1)]:
            return SampledNormal(own * rate, variance)
        case [(SubsampledNormal(parts=((_, 0), (own, mu))), 1)]:
            return SubsampledNormal.of(own * rate, mu)
        case [(LaplaceLoss(s, own), 1)]:
            return LaplaceLoss(s, own * rate)
    return None


def sampled_excess(rate: arb, order: int, excesses: Sequence[arb]) -> arb:
    """M(order - 1) - 1 after sampling, by the binomial theorem. ``excesses[k]`` is M(k - 1) - 1 before it."""
    total, weight, rest = arb(0), order * rate, 1 - rate
    for k in range(2, order + 1):
        weight = weight * rate * (order - k + 1) / k
        total = total * rest + weight * excesses[k]
    return total


def sampled_add_excess(rate: arb, t: arb, chi_square: arb) -> arb:
    """A bound on M(-1 - t) - 1 after sampling, given M(1) - 1 <= chi_square before it. Our own.

    f(x) = (1 - rate + rate x)^-t has a falling second derivative, so it lies under the parabola that touches
    it at 1 and meets it at 0. Claim: ``accounting.guarantee.sampled-add-moments``.
    """
    return chi_square * ((1 - rate) ** -t - 1 - t * rate)


def sampled_moments(inner: Moments, rate: Fraction) -> Moments | None:
    """Bounds at whole orders after sampling, from one that is quick to ask. None without one at order 2."""
    remove, add = [], []
    with precision(_MOMENT_BITS):
        chance, excesses = ball(rate), [arb(0), arb(0)]
        for order in _ORDERS:
            excesses += [inner.bound(Fraction(k - 1), 0).expm1() for k in range(len(excesses), order + 1)]
            if not excesses[-1].is_finite():
                break
            t = Fraction(order - 1)
            remove.append((t, Fraction(ends(sampled_excess(chance, order, excesses).log1p())[1])))
            # Sampling also caps the loss of the add direction at -log(1 - rate).
            bounds = sampled_add_excess(chance, ball(t), excesses[2]).log1p(), -ball(t) * (-chance).log1p()
            add.append((t, Fraction(min(ends(bound)[1] for bound in bounds))))
    return Listed(knots_under(remove), knots_under(add)) if remove else None
