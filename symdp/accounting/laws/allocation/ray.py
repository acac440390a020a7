"""N(b) = E R^-b on a vertical line, from the Laplace transform G(s) = E exp(-s R) = phi(s/T)^T.

Gamma(b) N(b) is the integral over r of s^b G(s) along the ray s = exp(r - i angle). The trapezoid rule is
summed in closed form left of ``start``, from the Taylor series of G, which also continues it to Re b <= 0.
Below, b = c - iy with y >= 0, and every error is on the sum of h e^(b r) G(s), whatever y is.
"""

import math
from dataclasses import dataclass
from fractions import Fraction

from flint import acb, acb_poly, arb

from symdp.accounting.laws.allocation.batch import Rule, batch_transform
from symdp.accounting.laws.allocation.moments import (
    Ratio,
    decay,
    log_moment_bound,
    log_whole_bound,
    whole_moments,
)
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks, FourierSum
from symdp.numeric.ledger import Entry, Term, widened


@dataclass(frozen=True)
class Ray:
    """The points exp(start + n h - i angle) for n < ``samples``.

    With ``slots``, the spacing h makes that many steps of the line one period of the sum, so that one
    Fourier transform gives every node. Without, h is ``spacing``. The near end takes ``terms`` terms of the
    Taylor series, and the far end is bounded by E R^-``power``.
    """

    angle: float
    start: float
    spacing: float
    slots: int
    samples: int
    terms: int
    power: int
    rule: Rule
    bits: int


def alias_error(gamma: arb, moment: arb, ratio: Ratio, c: arb, angle: arb, first: arb, period: arb) -> arb:
    """Bound the aliases at the heights ``first``, ``first + period``, ... or beyond, on one side.

    ``gamma`` is |Gamma(c + i first)| and N(c) <= ``moment``. ``angle`` is negative for the lower side.
    """
    variance, batches = ball(ratio.variance), arb(ratio.batches)
    rate = (first / c.max(arb(1))).atan() + variance * first / batches - angle
    size = gamma * moment * decay(variance, batches, first) * (angle * first).exp()
    return -size / (-rate.max(arb(0)) * period).expm1()


def near_error(coefficient: arb, exponent: arb, start: arb, spacing: arb) -> arb:
    """Bound what K terms of G's series miss left of ``start``.

    ``coefficient`` is E R^K/K!, and ``exponent`` is c + K > 0.
    """
    return spacing * coefficient * (exponent * start).exp() / (exponent * spacing).expm1()


def far_error(moment: arb, power: arb, c: arb, cosine: arb, end: arb, spacing: arb) -> arb:
    """Bound the terms from r = ``end`` on, given E R^-power <= moment for a power above c and 0."""
    first = spacing * moment * (power * ((power / cosine).log() - 1) + (c - power) * end).exp()
    return -first / ((c - power) * spacing).expm1()


_SUM = "one epoch's sum along the ray"
ALIASES_ABOVE = Term(
    "aliases of higher frequency on the ray", "accounting.bound.bins-aliases", on=_SUM, bound=alias_error
)
ALIASES_BELOW = Term(
    "aliases of lower frequency on the ray", "accounting.bound.bins-aliases", on=_SUM, bound=alias_error
)
NEAR_END = Term(
    "Taylor series at the near end of the ray", "accounting.bound.bins-near-end", on=_SUM, bound=near_error
)
FAR_END = Term("far end of the ray", "accounting.bound.bins-far-end", on=_SUM, bound=far_error)


def aliases(ratio: Ratio, c: Fraction, angle: float, height: arb, period: arb) -> list[Entry]:
    """The error of the whole trapezoid sum at any y from 0 to ``height``, which is below ``period``."""
    real, moment = ball(c), log_moment_bound(ratio, -c).exp()
    return [
        term(abs(acb(real, first).gamma()), moment, ratio, real, turn, first, period)
        for term, first, turn in (
            (ALIASES_ABOVE, period, arb(angle)),
            (ALIASES_BELOW, period - height, -arb(angle)),
        )
    ]


def along_ray(ratio: Ratio, c: Fraction, step: arb, nodes: int | Blocks, ray: Ray) -> list[acb]:
    """N(c - i k step) for the k below a count, or of some blocks."""
    blocks = Blocks.of(nodes)
    with precision(ray.bits):
        spacing = 2 * arb.pi() / (step * ray.slots) if ray.slots else arb(ray.spacing)
        moments = whole_moments(ratio, ray.terms + 1)
        real, origin = ball(c), acb(ray.start, -ray.angle)
        height = step * (blocks.stop - 1)
        error = _error(ratio, c, height, ray, spacing, moments[-1]) * (-real * ray.start).exp()
        sums = _sums(_samples(ratio, real, ray, spacing), step * spacing, blocks, ray.slots)
        above, below = _near_end(moments[:-1], origin.exp(), spacing)
        values = []
        for k, total in zip(blocks, sums, strict=True):
            b = acb(real, -k * step)
            if b.imag.is_zero() and c.denominator == 1 and c <= 0:
                # A pole of the near end meets a zero of 1/Gamma, and what is left is a whole moment.
                values.append(acb(moments[-int(c)]))
            else:
                u = (b * spacing).expm1()
                values.append((total + above(u) / below(u) + error) * (b * origin).exp() * b.rgamma())
        return values


def _error(ratio: Ratio, c: Fraction, height: arb, ray: Ray, spacing: arb, moment: arb) -> acb:
    """A ball around 0 that holds every error of the sum but those of phi."""
    real, period, cosine = ball(c), 2 * arb.pi() / spacing, arb(ray.angle).cos()
    if not (
        height < period and -ray.terms < c < ray.power and ray.power > 0 and 0 <= ray.angle < arb.pi() / 2
    ):
        raise ValueError(f"the bounds do not hold for {ray}")
    start, negative = arb(ray.start), log_whole_bound(ratio, -ray.power).exp()
    return widened(
        acb(0),
        *aliases(ratio, c, ray.angle, height, period),
        NEAR_END(moment / arb.fac_ui(ray.terms), real + ray.terms, start, spacing),
        FAR_END(negative, arb(ray.power), real, cosine, start + ray.samples * spacing, spacing),
    )


def _samples(ratio: Ratio, c: arb, ray: Ray, spacing: arb) -> list[acb]:
    """h e^(c n h) G at the nth point of the ray."""
    start = ray.start - arb(ratio.batches).log()
    values = batch_transform(ball(ratio.variance), start, arb(ray.angle), spacing, ray.samples, ray.rule)
    weight, growth, batches = spacing, (c * spacing).exp(), acb(ratio.batches)
    for n, value in enumerate(values):
        values[n] = value**batches * weight
        weight *= growth
    return values


def _sums(samples: list[acb], turn: arb, blocks: Blocks, slots: int) -> list[acb]:
    """The sums over n of samples[n] exp(-i k n turn), for each k. ``slots`` turns make a circle."""
    if not slots:
        total = FourierSum(samples)
        return [total(-k * turn / arb.pi()) for k in blocks]
    row = acb.dft([sum(samples[slot::slots], acb(0)) for slot in range(slots)])
    return [row[k] for k in blocks]


def _near_end(moments: list[arb], first: acb, spacing: arb) -> tuple[acb_poly, acb_poly]:
    """The sum over n < 0, as a quotient of polynomials in u = e^(b h) - 1.

    Each term (-s)^j E R^j/j! of G gives a geometric series, whose sum is its value at ``first`` times
    h/(e^((b + j) h) - 1).
    """
    above, below = acb_poly([]), acb_poly([1])
    for j, moment in enumerate(moments):
        factor = acb_poly([-(-j * spacing).expm1(), 1])
        weight = (-first) ** j * (spacing * moment * (-j * spacing).exp() / math.factorial(j))
        above, below = above * factor + below * weight, below * factor
    return above, below
