"""The likelihood ratio R of one epoch, its whole moments, and bounds on the others in closed form."""

import math
from dataclasses import dataclass
from fractions import Fraction

from flint import arb, arb_poly

from symdp.numeric.balls import ball, least_bound


@dataclass(frozen=True)
class Ratio:
    """R, the mean of T = ``batches`` independent copies of Y = exp(mu X - mu^2/2), with X standard normal.

    ``variance`` is mu^2, which the formulas call v.
    """

    variance: Fraction
    batches: int


def whole_moments(ratio: Ratio, count: int) -> list[arb]:
    """E R^m for m < count: m! times the coefficient of x^m in (sum over j of E Y^j (x/T)^j/j!)^T."""
    variance, batches = ball(ratio.variance), arb(ratio.batches)
    one = arb_poly([(variance * math.comb(j, 2)).exp() / (batches**j * arb.fac_ui(j)) for j in range(count)])
    power = one
    for bit in f"{ratio.batches:b}"[1:]:
        power = (power * power).truncate(count)
        if bit == "1":
            power = (power * one).truncate(count)
    return [power[m] * arb.fac_ui(m) for m in range(count)]


def log_rising_bound(variance: arb, batches: arb, m: arb) -> arb:
    """Bound log E R^m for a whole m >= 0, by (m/2) log(1 + (e^(v (m - 1)) - 1)/T)."""
    x = variance * (m - 1)
    return m / 2 * (x + ((1 - 1 / batches) * (-x).expm1()).log1p())


def log_falling_bound(variance: arb, batches: arb, m: arb) -> arb:
    """Bound log E R^-m for a whole m >= 0, by that of the lognormal with R's mean and variance."""
    return m * (m + 1) / 2 * (variance.expm1() / batches).log1p()


def log_geometric_bound(variance: arb, batches: arb, b: arb) -> arb:
    """Bound log E R^-b for any b >= 0: R is at least the geometric mean of its terms."""
    return b * variance / 2 * (1 + b / batches)


def log_chord(below: arb, above: arb, share: arb) -> arb:
    """Bound log E R^(m + share), given bounds on log E R^m and log E R^(m + 1)."""
    return (1 - share) * below + share * above


def log_lone_bound(variance: arb, batches: arb, share: arb) -> arb:
    """Bound log E R^(1 + share) for 0 <= share <= 1. With little noise, one batch gives nearly all of it."""
    return (share * (variance * (1 + share) / 2 - batches.log())).exp().log1p()


def log_whole_bound(ratio: Ratio, m: int) -> arb:
    """An upper bound on log E R^m for a whole m of either sign."""
    given = ball(ratio.variance), arb(ratio.batches), arb(abs(m))
    if m > 0:
        return log_rising_bound(*given).upper()
    return least_bound([log_falling_bound(*given), log_geometric_bound(*given)])


def log_moment_bound(ratio: Ratio, power: Fraction, known: tuple[arb, ...] = ()) -> arb:
    """An upper bound on log E R^power. ``known`` holds E R^m for the first whole m, if they are at hand."""
    floor = math.floor(power)
    below, above = (
        known[m].log() if 0 <= m < len(known) else log_whole_bound(ratio, m) for m in (floor, floor + 1)
    )
    share = ball(power - floor)
    bounds = [log_chord(below, above, share)]
    if floor == 1:
        bounds.append(log_lone_bound(ball(ratio.variance), arb(ratio.batches), share))
    return least_bound(bounds)


def decay(variance: arb, batches: arb, height: arb) -> arb:
    """Bound |E R^(a + iy)|/E R^a for every real a and |y| >= height."""
    return (-variance * height * height / (2 * batches)).exp()
