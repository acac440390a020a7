"""The exact curve of any number of Laplace steps without sampling.

With u = 1/(1 + 2z), one step has M = e^(-s/2) (e^(s/2u) (1 + u) + e^(-s/2u) (1 - u))/2. A product of these is
a sum of terms exp(z shift) * polynomial(u), and each power of u has an elementary inverse transform.
The power u^j collects the outcomes in which exactly j steps fall between their atoms. Those with large j
are rare, so the polynomials are cut short, and the mass that this leaves out is added to the error.
"""

from collections.abc import Sequence
from fractions import Fraction
from itertools import accumulate, islice, product
from typing import TypeAlias

from flint import arb, arb_poly, fmpz, fmpz_poly

from symdp.accounting.engine.methods.atoms import DROPPED, binomial_terms
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.numeric.balls import ball
from symdp.numeric.ledger import Term

Steps: TypeAlias = Sequence[tuple[Fraction, int]]
"""(sensitivity over scale, count) of each kind of step."""


def laplace_steps(laws: Sequence[tuple[Law, int]]) -> Steps | None:
    """The laws as Laplace steps without sampling, or None if one is anything else."""
    steps = [(law.s, count) for law, count in laws if isinstance(law, LaplaceLoss) and law.rate == 1]
    return steps if steps and len(steps) == len(laws) else None


def coefficient_bound(total: int, degree: int) -> arb:
    """Bound the summed moduli of the coefficients of (1 + u)^(total - k) (1 - u)^k up to ``degree``."""
    return sum((arb.bin_uiui(total, j) for j in range(degree + 1)), arb(0))


def dropped_terms(weight: arb, total: int, degree: int) -> arb:
    """What terms whose binomial weights add up to ``weight`` can add to delta or take from it."""
    return 2 * weight * coefficient_bound(total, degree)


LIGHT_TERMS = Term("light terms left out", "accounting.bound.laplace-dropped-terms", bound=dropped_terms)


def _mass_up_to(steps: Steps, degree: int) -> arb:
    """The probability that at most ``degree`` steps fall between their atoms."""
    chances = arb_poly([1])
    for s, count in steps:
        between = -(-ball(s)).expm1() / 2
        own = [
            arb.bin_uiui(count, j) * between**j * (1 - between) ** (count - j)
            for j in range(min(degree, count) + 1)
        ]
        chances = (chances * arb_poly(own)).truncate(degree + 1)
    return sum(chances.coeffs(), arb(0))


def _expand(s: Fraction, count: int, degree: int, floor: arb) -> tuple[dict[Fraction, arb_poly], arb]:
    """C(n, k) (1 + u)^(n - k) (1 - u)^k / 2^n under its shift (n - 2k) s, and the weight kept."""
    first, weights = binomial_terms(arb(0.5), arb(0.5), count, floor)
    rising, falling = (fmpz_poly([1, sign]) for sign in (1, -1))
    polynomial = rising.pow_trunc(count - first, degree + 1).mul_low(
        falling.pow_trunc(first, degree + 1), degree + 1
    )
    terms = {}
    for k, weight in enumerate(weights, first):
        terms[(count - 2 * k) * s] = arb_poly(polynomial) * weight
        # Times (1 - u)/(1 + u): the quotient by 1 + u is a running sum.
        running = accumulate(
            (polynomial * falling).coeffs() + [fmpz(0)] * degree, lambda before, own: own - before
        )
        polynomial = fmpz_poly(list(islice(running, degree + 1)))
    return terms, sum(weights, arb(0))


class LaplaceSum:
    """delta(epsilon) for these steps up to ``errors``. Terms lighter than exp(-nats) are left out."""

    def __init__(self, steps: Steps, degree: int, nats: float) -> None:
        floor = arb(-nats).exp() / len(steps)
        terms, kept = _expand(*steps[0], degree, floor)
        for s, count in steps[1:]:
            merged: dict[Fraction, arb_poly] = {}
            own_terms, own_kept = _expand(s, count, degree, floor)
            for (shift, polynomial), (own_shift, own) in product(terms.items(), own_terms.items()):
                key, both = shift + own_shift, (polynomial * own).truncate(degree + 1)
                merged[key] = merged[key] + both if key in merged else both
            terms, kept = merged, kept * own_kept
        self._top = ball(sum((s * count for s, count in steps), Fraction(0)))
        self._factorials = [arb.fac_ui(m) for m in range(degree + 1)]
        self._falling = [(ball(shift), terms[shift]) for shift in sorted(terms, reverse=True)]
        self._terms: list[tuple[arb, arb, arb, arb_poly]] = []
        self.errors = (
            DROPPED(arb(1), _mass_up_to(steps, degree)),
            LIGHT_TERMS(1 - kept, sum(count for _, count in steps), degree),
        )

    def __call__(self, epsilon: arb) -> arb:
        # Only terms above epsilon count, so only those are ever inverted. Ctrl-C must not lose one.
        for shift, polynomial in islice(self._falling, len(self._terms), None):
            if shift <= epsilon:
                break
            self._terms.append((shift, *_invert(polynomial.coeffs(), self._factorials)))
        total = arb(0)
        for shift, even, odd, rest in self._terms:
            if shift <= epsilon:
                break
            y = ((shift - epsilon) / 2).nonnegative_part()
            sinh, cosh = y.sinh_cosh()
            total += even * sinh + odd * cosh - rest(y)
        return 2 * ((epsilon - self._top) / 2).exp() * total


def _invert(coefficients: list[arb], factorials: list[arb]) -> tuple[arb, arb, arb_poly]:
    """u^j becomes the terms of sinh y or cosh y of degree above j. Return the weights of those two
    functions, and the polynomial of the terms of lower degree to take off."""
    sums = [arb(0), arb(0)]
    rest = []
    for m in reversed(range(len(coefficients))):
        sums[m % 2] += coefficients[m]
        rest.append(sums[1 - m % 2] / factorials[m])
    return sums[0], sums[1], arb_poly(rest[::-1])
