"""Long convolutions of complex balls, with one radius for all the sums.

Arb takes three times as long over the radii of a product of polynomials as over its midpoints, and longer
still if the coefficients have many scales. So each row is rounded to the last place of its largest entry.
"""

from collections.abc import Sequence

from flint import acb, acb_poly, arb, ctx

from symdp.numeric.balls import complex_error, precision

_GUARD_BITS = 16  # the radius counts the worst error once for each term of a sum


class Rounded:
    """Exact numbers, each within ``error`` of its entry of the row. No entry's modulus is above ``peak``."""

    def __init__(self, row: Sequence[acb]) -> None:
        self.length, finite = len(row), all(map(acb.is_finite, row))
        self.peak = max(map(acb.abs_upper, row)) if finite else arb.nan()
        # Adding and removing the level drops the lower places. A real row stays real.
        level = acb(self.peak, 0 if all(own.imag.is_zero() for own in row) else self.peak)
        near = [own + level - level for own in row]
        self.poly = acb_poly(list(map(acb.mid, near)))
        self.error = max(map(acb.rad, near)) if finite else arb.nan()

    def convolved(self, other: "Rounded", places: range) -> list[acb]:
        """The sum over j of this row at j times the other at n - j, for each n of the places."""
        each = self.error * other.peak + other.error * (self.peak + self.error)
        error, product = complex_error(each * min(self.length, other.length)), self.poly * other.poly
        return [product[n] + error for n in places]


def chirp_sums(weights: Sequence[acb], origin: arb, spacing: arb, count: int) -> list[acb]:
    """The sums over j of weights[j] exp(i k (origin + j spacing)) for k < count, after Bluestein.

    2 j k = j^2 + k^2 - (k - j)^2 makes them one convolution.
    """
    size, bits = len(weights), ctx.prec + _GUARD_BITS
    with precision(bits + 2 * max(size, count).bit_length()):
        half, turn = acb(spacing / (2 * arb.pi())), acb(origin / arb.pi())
        chirp = [(half * (n * n)).exp_pi_i() for n in range(max(size, count))]
        phases = [(turn * k).exp_pi_i() for k in range(count)]
    with precision(bits):
        first = Rounded([weight * own for weight, own in zip(weights, chirp, strict=False)])
        second = Rounded([chirp[abs(n)].conjugate() for n in range(1 - size, count)])
        sums = first.convolved(second, range(size - 1, size - 1 + count))
        return [total * own * phase for total, own, phase in zip(sums, chirp, phases, strict=False)]
