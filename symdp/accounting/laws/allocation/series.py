"""E R^a for much noise, where R is nearly lognormal.

R = U V, with U lognormal and V independent of it, both of mean 1. V is far closer to 1 than R is, so few
terms of the binomial series of V^a serve, however high the line is.
"""

import math
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from flint import acb, acb_poly, arb

from symdp.accounting.laws.allocation.moments import Ratio, decay, whole_moments
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import TRANSFORM, Entry, Term, widened


@dataclass(frozen=True)
class Series:
    """The first ``terms`` terms, an even number that is at least Re a."""

    terms: int
    bits: int


def central_moments(ratio: Ratio, count: int) -> list[arb]:
    """E (V - 1)^k for k < count: the differences of E V^m = E R^m/E U^m at m = 0."""
    spread = ball(ratio.variance / ratio.batches)
    row = [moment * (-spread * math.comb(m, 2)).exp() for m, moment in enumerate(whole_moments(ratio, count))]
    central = []
    while row:
        central.append(row[0])
        row = [after - before for before, after in pairwise(row)]
    return central


def remainder_at(coefficient: arb, variance: arb, batches: arb, real: arb, terms: arb, y: arb) -> arb:
    """Bound the error of E R^(real + iy), where ``coefficient`` is E (V - 1)^terms/terms!."""
    lognormal = (variance * real * (real - 1) / (2 * batches)).exp() * decay(variance, batches, y)
    least = (variance / 2 * (1 - 1 / batches) * (terms - real)).exp()
    return coefficient * (abs(real) + terms + y) ** terms * least * lognormal


REMAINDER = Term(
    "binomial series of one epoch", "accounting.bound.bins-series", on=TRANSFORM, bound=remainder_at
)


def worst_height(variance: arb, batches: arb, real: arb, terms: arb) -> arb:
    """The y up to which ``remainder_at`` rises, and from which it falls."""
    offset, square = abs(real) + terms, terms * batches / variance
    return 2 * square / (offset + (offset * offset + 4 * square).sqrt())


def remainder(ratio: Ratio, real: Fraction, height: arb, terms: int, moment: arb) -> Entry:
    """Bound the error at every y from 0 to ``height``, where ``moment`` is E (V - 1)^terms."""
    given = ball(ratio.variance), arb(ratio.batches), ball(real), arb(terms)
    return REMAINDER(moment / arb.fac_ui(terms), *given, worst_height(*given).min(height))


def by_series(ratio: Ratio, real: Fraction, step: arb, nodes: int | Blocks, series: Series) -> list[acb]:
    """E R^(real + i k step) for the k below a count, or of some blocks."""
    if series.terms % 2 or series.terms < real:
        raise ValueError(f"the bound does not hold for {series}")
    blocks = Blocks.of(nodes)
    with precision(series.bits):
        *central, last = central_moments(ratio, series.terms + 1)
        error = widened(acb(0), remainder(ratio, real, step * (blocks.stop - 1), series.terms, last))
        total = acb_poly([])
        for k in reversed(range(series.terms)):
            total = total * acb_poly([arb(-k) / (k + 1), arb(1) / (k + 1)]) + central[k]
        half, first = ball(ratio.variance / (2 * ratio.batches)), ball(real)
        powers = (acb(first, k * step) for k in blocks)
        return [total(a) * (half * a * (a - 1)).exp() + error for a in powers]
