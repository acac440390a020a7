"""The number of runs in repeat and select, and what keeping only the best of them does to the loss.

Let K have the generating function f. An output that a share y of runs would beat is returned with
f'(1 - y) times its chance in one run, which is at most the mean of K times it. So the loss grows by
log f'(1 - y)/f'(1 - y'), where y and y' are the chances of one test under the two neighbours.
"""

import math
from collections.abc import Iterable
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, ctx

from symdp.accounting.laws.region import rising_root
from symdp.errors import NotCertified
from symdp.numeric.balls import ball
from symdp.numeric.exact import Extended


def _spread(shape: arb, x: arb) -> arb:
    """(1 - exp(-shape x))/shape, which is x at shape 0."""
    return x if shape == 0 else -(-shape * x).expm1() / shape


def mean_runs(shape: arb, odds: arb) -> arb:
    """The mean of the truncated negative binomial with gamma = 1/(1 + odds). It rises with the odds."""
    return odds / _spread(shape, odds.log1p())


def hit_chance(shape: arb, odds: arb, share: arb) -> arb:
    """1 - f(1 - share) for that distribution: the chance that some run falls in a set of that share."""
    return _spread(shape, (odds * share).log1p()) / _spread(shape, odds.log1p())


def binomial_shift(shape: arb, odds: arb, epsilon: arb, delta: arb) -> arb:
    """Bound the growth of the loss, given y' <= e^epsilon y + delta.

    It is (1 + shape) log((1 + odds y')/(1 + odds y)), and a quotient of sums is at most the larger quotient
    of their terms. Koskela, Redberg and Wang (2024) add the two. Claim: ``accounting.guarantee.selection-*``.
    """
    return (1 + shape) * epsilon.max((odds * delta).log1p())


def selected_bound(mean: arb, none: arb, t: arb, shift: arb, log_bound: arb) -> arb:
    """Bound log M(t) of the best run, given that of one run. ``none`` is the chance of no run at all."""
    return (none + mean * (t * shift + log_bound).exp()).log()


@dataclass(frozen=True)
class Runs:
    """Poisson if ``shape`` is infinite, and otherwise a truncated negative binomial with a mean above 1."""

    mean: Fraction
    shape: Extended

    @property
    def poisson(self) -> bool:
        """Whether the number is Poisson, and so may be 0."""
        return self.shape == math.inf

    def odds(self) -> arb:
        """A ball around (1 - gamma)/gamma, with about half the bits in force."""
        shape, mean, tolerance = ball(self.shape), ball(self.mean), arb(2) ** -(ctx.prec // 2)
        low, high = rising_root(
            lambda x: (mean_runs(shape, x.exp()) / mean).log(),
            ((mean - 1) / (1 + shape)).log(),
            tolerance,
            (-math.inf, math.inf),
        )
        low, high = (low - tolerance).exp().mid(), (high + tolerance).exp().mid()
        if not mean_runs(shape, low) < mean < mean_runs(shape, high):
            raise NotCertified(f"no distribution of runs with a mean of {self.mean} could be enclosed.")
        return low.union(high)

    def hits(self, shares: Iterable[tuple[arb, arb]]) -> list[arb]:
        """For two sets with the shares (ahead, own), the chance that no run is in the first and some in the
        second: f(1 - ahead) - f(1 - ahead - own), in a form that does not cancel."""
        if self.poisson:
            mean = ball(self.mean)
            return [-(-mean * own).expm1() * (-mean * ahead).exp() for ahead, own in shares]
        odds, shape = self.odds(), ball(self.shape)
        return [
            hit_chance(shape, odds, own / (1 + odds * ahead)) * (-shape * (odds * ahead).log1p()).exp()
            for ahead, own in shares
        ]
