"""Bound |M(t + is)|/M(t) for all s above a height, and for all the steps of a group at once.

On the line Im w = shift, the density grows by exp(``log_lift``) and the integrand is damped the more, the
greater w is. So the mean damping is bounded on slices of the normal law, at the least w of each.
"""

import math
from itertools import pairwise

import numpy as np
from flint import arb

from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.schedule.cells import Groups
from symdp.accounting.laws.schedule.formulas import damping, log_lift
from symdp.numeric.balls import least_bound
from symdp.numeric.cells import Floats

_CUTS = np.concatenate(([-6, -4.5, -3.5], np.arange(-3, 4, 0.2), [4, 4.5, 5, 6]))  # in standard deviations
_CHANCES = -np.diff([math.erfc(cut / math.sqrt(2)) / 2 for cut in _CUTS])
_HIGHEST = 1.5  # below pi/2
_SHIFTS = 0.6 ** np.arange(9)  # shares of the shift that is best for a small loss


class Decay:
    """The bound on the line Re z = t, in floats and in balls."""

    def __init__(self, groups: Groups, t: float) -> None:
        self._groups, self._t, self._deficit = groups, t, max(-1 - t, 0)
        least, most, low, high = (row[:, None] for row in groups.ranges)
        moves = _CUTS / least, _CUTS / most
        lowest = np.log(low / (1 - low)) - least**-2 / 2 + np.minimum(*moves)[:, :-1]
        highest = np.log(high / (1 - high)) - most**-2 / 2 + np.maximum(*moves)[:, 1:]
        self._shares = np.exp(-np.logaddexp(0, -lowest))
        above, below = (_CHANCES * np.exp(-self._deficit * np.logaddexp(0, w)) for w in (lowest, highest))
        self._weights = below / (above.sum(axis=1, keepdims=True) + 1 - _CHANCES.sum())

    def _best(self, height: float) -> tuple[Floats, Floats]:
        """For each group, a shift and the logarithm of its bound."""
        most = self._groups.ranges[1]
        guess = height * (self._weights * self._shares).sum(axis=1) / most**2
        shifts = _SHIFTS[:, None] * guess.clip(max=_HIGHEST)
        rates = damping(height, shifts, self._deficit).clip(0)
        lost = (self._weights * np.expm1(-rates[..., None] * self._shares)).sum(axis=-1)
        logs = log_lift(most, shifts) + np.log1p(lost)
        return shifts[logs.argmin(axis=0), np.arange(len(most))], logs.min(axis=0).clip(max=0)

    def expected(self, height: float) -> float:
        """About the logarithm of ``proved``."""
        return float(self._best(height)[1] @ self._groups.counts)

    def proved(self, height: float) -> arb:
        """A ball whose upper end bounds |M(t + is)|/M(t) of all the steps, for every s >= height."""
        shifts, _ = self._best(height)
        cuts = list(map(arb, _CUTS.tolist()))
        chances = [first - second for first, second in pairwise(map(normal_tail, cuts))]
        deficit, total = (-1 - arb(self._t)).max(arb(0)), arb(1)
        groups = zip(
            self._groups.ranges.T.tolist(), shifts.tolist(), self._groups.counts.tolist(), strict=True
        )
        for ranges, shift, count in groups:
            own = group_bound(list(map(arb, ranges)), arb(height), arb(shift), deficit, cuts, chances)
            total *= least_bound([own, arb(1)]) ** count
        return total


def group_bound(
    ranges: list[arb], height: arb, shift: arb, deficit: arb, cuts: list[arb], chances: list[arb]
) -> arb:
    """The bound for one step whose noise and rate are within the ranges, from slices between the cuts."""
    least, most, low, high = ranges
    rate = damping(height, shift, deficit)
    if not (rate > 0 and 0 < shift < arb.pi() / 2):
        return arb(1)
    bottom = (low / (1 - low)).log() - 1 / (2 * least * least)
    top = (high / (1 - high)).log() - 1 / (2 * most * most)
    lost, mass = arb(0), arb(1)
    for (start, end), chance in zip(pairwise(cuts), chances, strict=True):
        lowest = (bottom + start / (most if start > 0 else least)).exp()
        # A rising weight only moves the mass to where more is lost. A falling one is bounded on each slice.
        if not deficit.is_zero():
            mass += chance * (-deficit * lowest.log1p()).expm1()
            chance *= (-deficit * (top + end / (least if end > 0 else most)).exp().log1p()).exp()
        lost -= chance * (-rate * lowest / (1 + lowest)).expm1()
    bound: arb = log_lift(most, shift).exp() * (1 - lost / mass)
    return bound
