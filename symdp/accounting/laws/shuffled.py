"""Pairs that one shuffled epoch attains. docs/method-batches.md derives them.

In units of the noise, one of T standard normal coordinates, chosen at random, is shifted: by a under P and
by b under Q. Each law here is that of a statistic of the coordinates, whose chances are known exactly. Floats
only choose the statistic.
"""

import math
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import pairwise

import numpy as np
from flint import acb, arb

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.coarse import Coarse, Events, depth_for, lattice_below
from symdp.accounting.laws.finite import Outcomes
from symdp.accounting.laws.normal import normal_tail
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import Floats
from symdp.numeric.exact import Extended

_CELLS = 1200  # for the values of one coordinate, or of the largest
_MODULUS = 4096  # the sum of the scores is kept modulo this, so that a cyclic convolution gives it exactly
_MOST_SUMMED_SHIFT = 3.0  # for a. Past it the largest coordinate says more
_MOST_LEVEL = 1e7  # past it floats cannot place a level to within the noise
_MOST_DEPTH = 50  # nats; rarer events would stretch the lattice more than they are likely to matter
_UNSEEN_NATS = 10  # events this far past the depth are merged, which changes no digit that counts
_FEW_BATCHES = 8  # up to here either statistic may be the better one
_FEW_EPOCHS = 30  # up to here a test of each epoch composes in no time
_SECTIONS = 70  # golden sections, which leave 1e-14 of the range


def log_below(x: arb) -> arb:
    """log Phi(x), with relative accuracy in both tails."""
    return (-normal_tail(x)).log1p() if x > 0 else normal_tail(-x).log()


def log_all_below(level: arb, shift: arb, others: arb) -> arb:
    """log of the chance that no coordinate exceeds ``level``, given that of the unshifted ``others``."""
    return log_below(level - shift) + others


@dataclass(frozen=True)
class Epoch:
    """a and b are ``multiples`` of sqrt(``variance``), with a > b >= 0. ``swapped`` exchanges P and Q."""

    variance: Fraction
    multiples: tuple[int, int]
    batches: int
    swapped: bool = False

    def shifts(self) -> list[arb]:
        """a and b."""
        return [multiple * ball(self.variance).sqrt() for multiple in self.multiples]

    @property
    def bits(self) -> int:
        """The precision that tells P from Q, however close they are."""
        return 128 + 2 * self.batches.bit_length() + abs(round(math.log2(self.variance)))

    def log_largest_below(self, level: float, shifts: list[arb] | None = None) -> list[arb]:
        """The logarithms of the chances, under a and under b, that no coordinate exceeds ``level``.

        A caller with many levels can pass the ``shifts``.
        """
        point = arb(level)
        others = (self.batches - 1) * (one := log_below(point))
        return [
            one + others if shift.is_zero() else log_all_below(point, shift, others)
            for shift in shifts or self.shifts()
        ]

    def oriented(self, events: Events) -> Events:
        """Chances under a and b as chances under P and Q."""
        return [(q, p) for p, q in events] if self.swapped else events


@dataclass(frozen=True)
class LargestAbove(Outcomes):
    """Whether the largest coordinate exceeds ``level``: the test of Chua et al. (arXiv:2403.17673)."""

    epoch: Epoch
    level: float

    def rarity(self) -> int:
        """About -log of the chance that the shifted coordinate exceeds the level."""
        return int(max(self.level - self.epoch.multiples[0] * math.sqrt(self.epoch.variance), 0) ** 2 / 2)

    def outcomes(self) -> Iterable[tuple[arb, arb]]:
        first, second = self.epoch.log_largest_below(self.level)
        return self.epoch.oriented([(first.exp(), second.exp()), (-first.expm1(), -second.expm1())])


def _peak(score: Callable[[float], arb], low: float, high: float) -> float:
    """Where a function with one peak has it."""
    for _ in range(_SECTIONS):
        left, right = low + 0.382 * (high - low), high - 0.382 * (high - low)
        low, high = (left, high) if score(left).mid() < score(right).mid() else (low, right)
    return low


def best_for_delta(epoch: Epoch, delta: Fraction) -> LargestAbove:
    """The level that shows the greatest epsilon at this delta, which is positive."""
    with precision(epoch.bits):

        def ratio(level: float) -> arb:
            p, q = (-own.expm1() for own in epoch.log_largest_below(level))
            return (p - ball(delta)) / q

        shift, depth = float(epoch.shifts()[0]), float(-ball(delta).log())
        level = _peak(ratio, -8.0, shift + math.sqrt(2 * (depth + math.log(epoch.batches))) + 1)
        return LargestAbove(epoch, level)


def best_for_epsilon(epoch: Epoch, epsilon: float) -> LargestAbove:
    """The level that shows the greatest delta at this epsilon."""
    with precision(epoch.bits):
        a, b = map(float, epoch.shifts())

        def loss(level: float) -> arb:
            """The loss of the largest coordinate, from its densities. It rises with the level."""
            x = arb(level)
            hazard = (-x * x / 2 - log_below(x)).exp() * (epoch.batches - 1)
            p, q = ((-((x - m) ** 2) / 2).exp() + hazard * log_below(x - m).exp() for m in epoch.shifts())
            return (p / q).log()

        low, high = -8.0, a + 8 + (epsilon + math.log(epoch.batches)) / (a - b)
        for _ in range(_SECTIONS + int(math.log2(high))):
            middle = (low + high) / 2
            low, high = (middle, high) if loss(middle) < epsilon else (low, middle)
        return LargestAbove(epoch, low)


def _largest_between(epoch: Epoch, levels: Floats) -> list[tuple[arb, arb]]:
    """The chances that the largest coordinate lies between neighbouring levels, and above the last."""
    shifts = epoch.shifts()
    logs = [*(epoch.log_largest_below(level, shifts) for level in levels.tolist()), [arb(0), arb(0)]]
    return [
        (-high[0].exp() * (low[0] - high[0]).expm1(), -high[1].exp() * (low[1] - high[1]).expm1())
        for low, high in pairwise(logs)
    ]


def _scores(epoch: Epoch, top: float) -> tuple[Floats, list[int]]:
    """The upper ends of cells, and for each a whole score near a multiple of Y_a - Y_b.

    Y_m is the likelihood ratio of one coordinate for the shift m. The loss is the logarithm of the sum
    of Y_a over the sum of Y_b, and so near the mean of these differences. The cells end where a score would
    fill a quarter of the modulus.
    """
    a, b = map(float, epoch.shifts())

    def score(x: Floats) -> Floats:
        return np.expm1(a * x - a * a / 2) - np.expm1(b * x - b * b / 2)

    x = np.linspace(-5, top, _CELLS)
    usual = np.exp(-x * x / 2) * (x < math.sqrt(2 * math.log(epoch.batches)) + 1.5)
    mean = np.average(score(x), weights=usual)
    spread = math.sqrt(np.average((score(x) - mean) ** 2, weights=usual))
    sizes = np.abs(score(x) - mean)
    unit = max(24 * spread * epoch.batches**0.5 / _MODULUS, min(4 * sizes.max() / _MODULUS, spread / 3))
    ends = np.linspace(-5, x[np.maximum.accumulate(sizes) <= unit * _MODULUS / 4].max(initial=0), _CELLS)
    return ends, np.rint((score(ends - (ends[1] - ends[0]) / 2) - mean) / unit).astype(int).tolist()


def score_sums(epoch: Epoch, ends: Floats, scores: list[int]) -> list[tuple[arb, arb]]:
    """The chances that no coordinate is past the last end and the scores add up to each residue."""

    def spectrum(shift: arb) -> list[acb]:
        masses, below = [arb(0)] * _MODULUS, [arb(0), *(normal_tail(shift - end) for end in ends.tolist())]
        for score, (low, high) in zip(scores, pairwise(below), strict=True):
            masses[score % _MODULUS] += high - low
        return list(acb.dft(masses))

    plain = spectrum(arb(0))
    others = [value ** (epoch.batches - 1) for value in plain]
    # Both sets of chances are real, so one transform back gives the two.
    both = zip(others, *(plain if own.is_zero() else spectrum(own) for own in epoch.shifts()), strict=True)
    return [(z.real, z.imag) for z in acb.dft([own * (p + 1j * q) for own, p, q in both], True)]


def _bits(epoch: Epoch, depth: float) -> int:
    return epoch.bits + int(1.5 * min(depth, 100))


@lru_cache(maxsize=4)
def _events(epoch: Epoch, depth: float, summed: bool) -> Events:
    with precision(_bits(epoch, depth)):
        (a, b), reach = map(float, epoch.shifts()), math.sqrt(2 * depth)
        top = max(a + reach, math.sqrt(2 * (depth + math.log(epoch.batches))))
        windows = [(b - reach, top)] if a - b < 2 * reach else [(b - reach, b + reach), (a - reach, top)]
        levels = np.concatenate([np.linspace(*window, 2 * _CELLS // len(windows)) for window in windows])
        levels = np.unique(levels)
        if not summed:
            # Below some level the other coordinates alone make every event too rare to count.
            nats = (epoch.batches - 1) * np.array([math.erfc(x / math.sqrt(2)) / 2 for x in levels.tolist()])
            levels = levels[max(np.count_nonzero(nats > depth + _UNSEEN_NATS) - 1, 0) :]
            first, second = epoch.log_largest_below(float(levels[0]))
            events = [(first.exp(), second.exp())]
        else:
            ends, scores = _scores(epoch, top)
            events, levels = score_sums(epoch, ends, scores), np.append(ends[-1], levels[levels > ends[-1]])
        return epoch.oriented(events + _largest_between(epoch, levels))


@lru_cache(maxsize=32)
def bucketed(epoch: Epoch, count: int, depth: float, summed: bool) -> Coarse | None:
    """A lattice pair from the largest coordinate, down to chances of exp(-depth).

    If ``summed``, a sum of scores takes its place where no coordinate stands out.
    """
    with precision(_bits(epoch, depth)):
        return lattice_below(_events(epoch, depth, summed), count, depth)


def attained_by(epoch: Epoch, count: int, epsilon: Extended, delta: Extended) -> Iterator[Law]:
    """Laws for ``count`` epochs that leak much at this epsilon, and at this delta."""
    if not (delta > 0 and epsilon < _MOST_LEVEL**2):
        return
    # More noise is post-processing.
    epoch = replace(epoch, variance=min(epoch.variance, Fraction(_MOST_LEVEL**2)))
    test = best_for_epsilon(epoch, float(epsilon) / math.sqrt(count))
    # At this epsilon the pair's own delta is below the guarantee, so rarer events matter.
    depth = max(depth_for(delta), min(test.rarity(), _MOST_DEPTH) + depth_for(Fraction(1)))
    summed = epoch.multiples[0] ** 2 * epoch.variance <= _MOST_SUMMED_SHIFT**2
    for own in (True, False) if summed and epoch.batches <= _FEW_BATCHES else (summed,):
        if law := bucketed(epoch, count, depth, own):
            yield law
    if count == 1:
        yield test
    if count <= _FEW_EPOCHS and delta < 1:
        yield best_for_delta(epoch, Fraction(delta))
