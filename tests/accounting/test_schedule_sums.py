"""Balls of fixed point against exact fractions."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb, fmpq, fmpz_poly

from symdp.accounting.laws.schedule import sums
from symdp.accounting.laws.schedule.sums import Fixed, Row, affine, chebyshev_sums
from symdp.numeric.balls import precision


def fixed(midpoints, radius, bits):
    return Fixed(np.array(midpoints, object), radius, bits)


def midpoints(row):
    return [sum(limb << 20 * i for i, limb in enumerate(own)) for own in row.limbs.T.tolist()]


@pytest.mark.parametrize("bits", [40, 60, 80, 140])
@pytest.mark.parametrize("radius", [0, 1, 1000])
@pytest.mark.parametrize("counts", [[1] * 11, [7] * 11, [10**12, *range(1, 11)]])
def test_the_sums_hold_the_truth_at_the_edge_of_every_ball(monkeypatch, bits, radius, counts):
    monkeypatch.setattr(sums, "_CHUNK", 4)
    draws, one = random.Random(bits), 1 << bits
    # The polynomials are steepest at 1, where all errors add up.
    xs, ys = ([one, one, sign * one, 0, *(draws.randint(-one, one) for _ in range(7))] for sign in (1, -1))
    x, y = (fixed([value - radius for value in own], radius, bits) for own in (xs, ys))
    with precision(400):
        found, alone = (
            chebyshev_sums(x, y, np.array(counts), 9, 5, bits),
            chebyshev_sums(None, y, np.array(counts), 1, 5, bits),
        )
    for j, k in np.ndindex(9, 5):
        first, second = fmpz_poly.chebyshev_t(j), fmpz_poly.chebyshev_t(k)
        truth = sum(
            n * first(fmpq(a, one)) * second(fmpq(b, one)) for a, b, n in zip(xs, ys, counts, strict=True)
        )
        with precision(4000):
            assert found[j, k].contains(arb(truth)) and (j or alone[0, k].contains(arb(truth)))
        assert found[j, k].rad() < 4000 * (radius + 2) * max(counts) / one


@pytest.mark.parametrize("radius", [0, 5, 2**37])
def test_a_product_holds_the_truth(radius):
    draws, one = random.Random(1), 1 << 40
    values = [[one, *(draws.randint(-one, one) for _ in range(200))] for _ in range(3)]
    first, second = (Row.of(fixed([value + radius for value in own], radius, 40)) for own in values[:2])
    found = first.times(second, 2, Row.of(fixed([value - radius for value in values[2]], radius, 40)))
    truths = [Fraction(2 * a * b, one) - c for a, b, c in zip(*values, strict=True)]
    worst = max(abs(mid - truth) for mid, truth in zip(midpoints(found), truths, strict=True))
    assert found.radius - 4 < worst <= found.radius


def test_a_whole_chunk_of_the_largest_limbs_is_multiplied_exactly():
    row = Row.of(fixed([2**81 - 1] * sums._CHUNK, 0, 80))
    assert sums._dot_products([row], [row])[0, 0] == sums._CHUNK * (2**81 - 1) ** 2
    for poor in (fixed([2**82], 0, 80), fixed([1] * (sums._CHUNK + 1), 0, 80)):
        with pytest.raises(ValueError, match="too large"):
            sums._dot_products([Row.of(poor)], [Row.of(poor)])
    with pytest.raises(ValueError, match="lost all"):
        Row(row.limbs, 2**79).times(Row(row.limbs, 2**79))


def test_an_affine_map_holds_the_truth():
    first, second = fixed([100, -777, 5], 3, 10), fixed([9, 1234, -4000], 20, 14)
    found = affine([(Fraction(7, 3), first), (Fraction(-11, 5), second)], Fraction(1, 7), 12)
    truths = [
        Fraction(7, 3) * (a + 3) * 4 - Fraction(11, 5) * Fraction(b - 20, 4) + Fraction(4096, 7)
        for a, b in zip(first.midpoints, second.midpoints, strict=True)
    ]
    assert found.radius - 2 < max(abs(truths - found.midpoints)) <= found.radius


def test_balls_become_fixed_point():
    with precision(100):
        found = Fixed.of([arb(0.3, 2.0**-10), arb(-1) / 3], 20)
    assert abs(found.midpoints[0] - (0.3 + 2.0**-10) * 2**20) <= found.radius < 1030
    assert abs(found.midpoints[1] + 2**20 / 3) < 1
    assert fixed([-14, 14], 2, 4).within_one()
    assert not (fixed([-15, 0], 2, 4).within_one() or fixed([0, 15], 2, 4).within_one())
