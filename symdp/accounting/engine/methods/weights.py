"""The smooth factor of the far nodes of a vertical line, as a Taylor polynomial with a bound on its rest."""

import math
from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate
from typing import NamedTuple

from flint import acb, acb_poly, arb, arb_poly

from symdp.numeric.cells import rough_log
from symdp.numeric.ledger import TRANSFORM, Entry, Term

_SLOWEST, _MOST_PEAK_NATS = 0.9, 60  # they limit the length of a Taylor series, whatever the line
_SERIES_NATS = 29.0  # below the factor at the centre: a disc keeps no more


class Kernel(NamedTuple):
    """What multiplies M at the node k: ``share``/(z (1 + z)) plus the polynomial ``added`` at k, times the
    transform of one more Gaussian step with the variance ``noise``."""

    noise: Fraction = Fraction(0)
    share: int = 1
    added: tuple[acb, ...] = ()


PLAIN = Kernel()


def cauchy_tail(peak: arb, ratio: arb, terms: int) -> arb:
    """Bound a power series from one term on, within ``ratio`` < 1 of a circle where it is below ``peak``."""
    return peak * ratio**terms / (1 - ratio)


SERIES = Term(
    "rest of a series on far nodes", "accounting.bound.polynomials", on=TRANSFORM, bound=cauchy_tail
)


def weight_peak(step: arb, variance: arb, centre: arb) -> arb:
    """Bound ``weight_series``' function for the complex k within 3/4 of ``centre`` from it."""
    return (variance * step * step * centre * centre / 32).exp() * 16 / (step * step * centre * centre)


def weight_series(
    t: float, step: arb, variance: arb, centre: int, half: arb, terms: int = 0, kernel: Kernel = PLAIN
) -> tuple[list[acb], Entry]:
    """exp(-variance s^2/2) times the kernel without its noise, for z = t + is and s = k step, as a polynomial
    in (k - centre)/half.

    With it comes its error from -1 to 1. Without ``terms``, it has enough for a disc.
    """
    middle, reach, ratio = centre * step, half * step, 4 * half / (3 * centre)
    if not ratio < _SLOWEST:
        raise OverflowError("a series would converge too slowly")
    z, turn, peak = acb(t, middle), acb(0, reach), weight_peak(step, variance, arb(centre))
    bell = (-variance * middle * middle / 2).exp()
    terms = terms or _terms(peak * abs(z * (z + 1)) / bell, ratio)
    series = _exponential(bell, -variance * middle * reach, -variance * reach * reach, terms)
    added = acb_poly([*kernel.added])(acb_poly([centre, half])) * acb_poly(series)
    whole = (
        acb_poly(_divided(_divided(series, z, turn), z + 1, turn) if kernel.share else []) * kernel.share
        + added
    )
    # On the circle |k| is at most 7/4 of the centre, and the bound on the Gaussian is that in ``peak``.
    most = arb_poly([*map(acb.abs_upper, kernel.added)])(arb(7 * centre) / 4)
    peak *= abs(kernel.share) + most * middle * middle / 16
    return [whole[k] for k in range(terms)], SERIES(peak, ratio, terms)


def _terms(excess: arb, ratio: arb) -> int:
    """How many a series needs, if its function is this many times as large on the circle as at the centre."""
    return math.ceil((min(rough_log(excess), _MOST_PEAK_NATS) + _SERIES_NATS) / -rough_log(ratio)) + 1


def _exponential(value: arb, slope: arb, bend: arb, terms: int) -> list[acb]:
    """The first terms of value * exp(slope u + bend u^2/2), whose derivative is (slope + bend u) times it."""
    series = [arb(0), value]
    for k in range(1, terms):
        series.append((slope * series[-1] + bend * series[-2]) / k)
    return list(map(acb, series[1:]))


def _divided(series: Sequence[acb], constant: acb, slope: acb) -> list[acb]:
    """The first terms of a series in u, over constant + slope u."""
    inverse = 1 / constant
    return list(accumulate(series, lambda last, own: (own - slope * last) * inverse, initial=acb(0)))[1:]
