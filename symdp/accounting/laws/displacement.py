"""Pairs that one step with a fixed-size batch attains, where the record takes another's place."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise

from flint import arb

from symdp.accounting.laws.base import Real
from symdp.accounting.laws.coarse import Coarse, lattice_below
from symdp.accounting.laws.lattice import exact_log
from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.ratio import Mixture, NormalRatio
from symdp.numeric.balls import ball, precision

_CELLS = 1000  # around each of the three means
_TAIL_BITS = 96  # a cell is a difference of two tails, and the lattice keeps 53 bits of it


@dataclass(frozen=True)
class SampledInQ(NormalRatio):
    """The Poisson-sampled Gaussian with P and Q exchanged."""

    rate: Fraction
    mu: Fraction

    def mixtures(self) -> tuple[Mixture, Mixture]:
        return [(arb(1), arb(0))], [(ball(self.rate), ball(-self.mu)), (ball(1 - self.rate), arb(0))]

    def support(self) -> tuple[None, Real]:
        return None, exact_log(1 / (1 - self.rate))


@lru_cache(maxsize=32)
def zeroed_pair(rate: Fraction, mu: Fraction, count: int, depth: float) -> Coarse | None:
    """A lattice pair under (1 - q) N(0, 1) + q N(2 mu, 1) against (1 - q) N(0, 1) + q N(mu, 1).

    That is a record with the gradient 1, or zeroed, among others with the gradient -1.
    """
    reach = math.sqrt(2 * (depth + math.log(count))) + 1
    # Cuts are exact whole numbers of one unit. So most of their distances from a mean recur, up to the sign.
    width = Fraction(reach / (_CELLS - 1))
    unit = Fraction(1, width.denominator * mu.denominator)
    stride, means = int(width / unit), [int(k * mu / unit) for k in range(3)]
    cuts = sorted({mean + j * stride for mean in means for j in range(1 - _CELLS, _CELLS, 2)})
    # P and Q differ by about this share. Only a tail near 1 must also resolve the rarest cells.
    bits = _TAIL_BITS + abs(round(math.log2(mu))) - round(math.log2(rate))
    with precision(bits + _TAIL_BITS + int(1.5 * depth)):
        scale, sampled = ball(unit), ball(rate)

        @cache
        def tail(distance: int) -> arb:
            if distance < 0:
                return 1 - tail(-distance)
            with precision(bits):
                return normal_tail(distance * scale)

        tails = [[arb(1)] * 3, *([tail(cut - mean) for mean in means] for cut in cuts), [arb(0)] * 3]
        cells = ([first - second for first, second in zip(*ends, strict=True)] for ends in pairwise(tails))
        events = [
            (rest + sampled * (own - rest), rest + sampled * (null - rest)) for rest, null, own in cells
        ]
        return lattice_below(events, count, depth + math.log(count))
