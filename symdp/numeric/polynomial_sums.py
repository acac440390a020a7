"""Sums of P(k) exp(i pi k turn) over long stretches of whole k, with a polynomial P for each stretch.

With q = exp(i pi turn), let Q solve q Q(k + 1) - Q(k) = P(k). The sum over a stretch is then q^k Q(k) at its
stop less that at its start, so its cost does not depend on its length. Newton's series gives Q: it is the
sum of (q/(1 - q))^j times the j-th difference of P, over q - 1.
"""

import math
from collections.abc import Sequence
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate, pairwise
from typing import NamedTuple

import numpy as np
from flint import acb, acb_poly, arb, arb_poly, ctx, fmpz

from symdp.numeric.balls import ball, complex_error, precision
from symdp.numeric.cells import rough_log

_LEAST_BITS = 64  # a word is as quick as less
_SPARE_BITS = 24  # beyond the accuracy, for the roundings of a sum and the phases of its ends


class Stretch(NamedTuple):
    """The 2 ``half`` values of k from ``start`` on. Its ``polynomial`` takes (k - start)/half - 1."""

    start: int
    half: int
    polynomial: acb_poly

    @property
    def stop(self) -> int:
        return self.start + 2 * self.half

    def around(self, end: int) -> acb_poly:
        """The polynomial in the distance from the start, for ``end`` = -1, or from the stop, for 1."""
        return self.polynomial(acb_poly([end, 1 / arb(self.half)]))


@lru_cache(maxsize=256)
def _differences_of_power(power: int) -> acb_poly:
    """The j-th coefficient is the j-th difference of y^power at 0."""
    return acb_poly([fmpz.stirling_s2(power, j) * math.factorial(j) for j in range(power + 1)])


def _differences(polynomial: acb_poly) -> acb_poly:
    """The same for any polynomial."""
    return sum((_differences_of_power(m) * own for m, own in enumerate(polynomial.coeffs())), acb_poly())


class PolynomialSum:
    """The sum over stretches that follow each other, for many turns. It aims at an error of exp(``goal``).

    The formula cancels for a small turn, and then takes more bits. That is of use only for exact coefficients
    and halves that are powers of 2.
    """

    def __init__(self, stretches: Sequence[Stretch], goal: float) -> None:
        if any(first.stop != second.start for first, second in pairwise(stretches)):
            raise ValueError("the stretches do not follow each other")
        self._ends, self._goal = [stretches[0].start, *(own.stop for own in stretches)], goal
        terms = max(own.polynomial.length() for own in stretches) + 1
        # With these bits, nothing is rounded.
        with precision(
            4 * ctx.prec + max(own.polynomial.length() * own.stop.bit_length() for own in stretches)
        ):
            before = [acb_poly(), *(own.around(1) for own in stretches)]
            after = [*(own.around(-1) for own in stretches), acb_poly()]
            self._jumps = [_differences(first - second) for first, second in zip(before, after, strict=True)]
        with precision(_LEAST_BITS):
            sizes = [[*map(acb.abs_upper, jump.coeffs())] for jump in self._jumps]
            self._logs = np.array(
                [[*map(rough_log, row)] + [-math.inf] * (terms - len(row)) for row in sizes]
            )
            # The k-th tail bounds the ends from the k-th on.
            self._tails = [*accumulate(map(arb_poly, sizes[::-1]), initial=arb_poly())][::-1]

    def _plan(self, log_gap: float) -> tuple[int, int]:
        """How many of the ends count, and the bits for them."""
        logs = (self._logs - np.arange(1, self._logs.shape[1] + 1) * log_gap).max(axis=1) - self._goal
        counted = np.flatnonzero(logs > 0)
        if not (len(counted) and logs.max() < math.inf):
            return 0, _LEAST_BITS
        bits = int(logs.max() / math.log(2)) + self._ends[counted[-1]].bit_length() + _SPARE_BITS
        return int(counted[-1]) + 1, max(bits, _LEAST_BITS)

    def __call__(self, turn: Fraction) -> acb:
        """It is not finite for an even turn."""
        if not (turn := turn - 2 * round(turn / 2)):
            return acb(arb.nan(), arb.nan())
        count, bits = self._plan(rough_log(2 * ball(turn / 2).sin_pi()))
        with precision(bits):
            angle = acb(ball(turn))
            gap = (angle * acb(0, arb.pi())).expm1()
            ratio = -1 - 1 / gap
            terms = (
                (angle * end).exp_pi_i() * jump(ratio)
                for end, jump in zip(self._ends[:count], self._jumps, strict=False)
            )
            return sum(terms, complex_error(self._tails[count](abs(ratio)))) / gap
