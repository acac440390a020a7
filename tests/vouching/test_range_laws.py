"""The bounds for steps with a bounded range, against a search over their two-point pairs."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws.bounded_range import RangeEnvelope, RangeMoments
from symdp.numeric.balls import precision

from .law_truths import all_close, bounds, close, delta_of, integral, piece_transform, ray_excess

WIDTH = 1.375
LAW = RangeEnvelope(Fraction(WIDTH))


def two_point_pairs():
    """P and Q of the pairs with the losses u and u - WIDTH, for many u."""
    ratios = np.exp(np.linspace(1e-9, WIDTH - 1e-9, 4001) - [[0], [WIDTH]])
    q = np.array([1 - ratios[1], ratios[0] - 1]) / (ratios[0] - ratios[1])
    return q * ratios, q


def transform(z):
    def moment(power):
        return integral(lambda x: np.exp(np.multiply.outer(power, x)), -WIDTH, WIDTH, 10)

    return moment(z + 0.5) / moment(0.5)


@pytest.mark.parametrize("epsilon", [-2.0, -0.7, 0.3, 1.2, 1.9])
def test_the_curve_is_the_largest_of_the_pairs(epsilon):
    truth = delta_of(*two_point_pairs(), epsilon).max()
    assert float(LAW.curve(arb(epsilon), False)) == pytest.approx(truth, rel=1e-5, abs=1e-14)


@pytest.mark.parametrize("t", [0.25, 2.5, -1.375, -4.0])
def test_the_moments_are_the_largest_of_the_pairs(t):
    p, q = two_point_pairs()
    truth = math.log((p ** (1 + t) * q**-t).sum(axis=0).max())
    assert bounds(RangeMoments(LAW.width).bound(Fraction(t), 30), truth, 1 + 1e-6)


def test_the_transform_is_that_of_the_density():
    assert all_close(LAW.mgf_line(0.8, arb(0.7), 4, 30), transform(0.8 + 0.7j * np.arange(4)))


@pytest.mark.parametrize("t", [-2.25, -0.5, 0.75])
def test_the_envelope_is_above_the_transform_and_touches_it(t):
    touching = np.array([0.6, 1.9, 1.5 * math.pi, 3.5 * math.pi]) / WIDTH
    for height in [*touching, 2.9 / WIDTH, math.pi / WIDTH]:
        truth = abs(transform(t + 1j * (height + np.linspace(0, 5, 60)))).max()
        assert bounds(LAW.mgf_envelope(t, height, 30), truth, 1 + 1e-9 if height in touching else 1.7)


def test_the_pieces_add_up_to_the_transform():
    assert close(sum(piece_transform(piece, -2.25, 0.3) for piece in LAW.pieces()), transform(-2.25))


def test_the_bounds_along_a_ray_hold_and_are_near():
    for piece, step in product(LAW.pieces(), (0.0, 0.3, 40.0)):
        for cell in ((-math.inf, -4.0), (-3.0, -1.5), (0.5, 0.75), (1.0, math.inf)):
            assert 0 <= ray_excess(piece, -1.5, 0.7, step, *cell) < (0.6 if step > 1 else 2.5)
        assert ray_excess(piece, -1.5, 0.7, step, -math.inf, 2.0) >= 0


def test_no_bound_is_given_where_the_density_does_not_fall():
    piece = LAW.pieces()[0]
    assert math.isnan(ray_excess(piece, -0.25, 0.7, 0.3, 0.5, 0.75))
    assert math.isnan(ray_excess(piece, -1.5, 0.7, 0.3, 0.9, math.inf))
    assert ray_excess(piece, -0.625, 0.7, 0.3, 3.1, math.inf) >= 0


def test_the_law_is_symmetric_and_fills_its_range():
    assert LAW.symmetric and close(transform(0.75), transform(-1.75))
    assert LAW.support() == (-WIDTH, WIDTH)


def test_a_coarse_envelope_is_rounded_up():
    for height in np.array([0.6, 3.5 * math.pi]) / WIDTH:
        with precision(10):
            found = LAW.mgf_envelope(0.75, height, 30)
        assert found > abs(transform(0.75 + 1j * height))
