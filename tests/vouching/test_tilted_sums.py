"""Sums of exponentials, and the bounds on a normal density times their powers, against direct values."""

import math
from itertools import product

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws.tilted import ExpSum, TiltedDensity

from .law_truths import all_close, bounds, close, holds, integral, normals

THREE, TWO, ONE = [(0.5, -0.25), (0.3, 0.5), (0.2, 1.75)], [(0.4, -1.5), (0.6, 0.25)], [(0.8, 0.75)]
CELLS = [(-math.inf, -1.0), (-math.inf, 3.0), (-0.5, 1.25), (2.0, 2.125), (0.5, math.inf), (6.0, math.inf)]


def exp_sum(parts):
    return ExpSum.of_normals([(arb(p), arb(mean)) for p, mean in parts])


def value(parts, x):
    return normals(parts, x) / normals([(1, 0)], x)


def continued_log(parts, x, y):
    """log U(x + iy), followed up from the real axis."""
    path = value(parts, x + 1j * np.linspace(0, y, 50))
    return complex(math.log(abs(path[-1])), np.unwrap(np.angle(path))[-1])


@pytest.mark.parametrize("parts", [THREE, TWO, ONE])
def test_the_logarithm_and_its_slope_on_the_axis(parts):
    own, truth = exp_sum(parts), continued_log(parts, 0.7, 1e-9)
    assert all_close([own.log(0.7), own.logs_along(range(-4, 9), arb(0.1))[11]], [truth.real] * 2)
    assert all_close(own.logs_along(range(7, 8), arb(0.1)), [truth.real])
    assert all_close(own.log_and_slope(arb(0.7)), [truth.real, truth.imag * 1e9])


@pytest.mark.parametrize("parts", [THREE, TWO, ONE])
def test_the_logarithm_above_the_axis_is_the_analytic_one(parts):
    own = exp_sum(parts)
    for x, height in product((-2.0, 0.7, 5.0), (arb(0.4), arb(1.5))):
        truth = continued_log(parts, x, float(height))
        assert all_close(own.complex_logs([acb(x, height)], height), [truth])
        assert close(own.argument(x, height), truth.imag)
    for side in (-1, 1):
        assert close(own.argument(side * math.inf, arb(1.5)), continued_log(parts, side * 30, 1.5).imag, 1e-7)


def test_nothing_is_claimed_at_a_height_that_may_hold_a_zero():
    own, height = exp_sum(THREE), arb(1.58)
    assert not own.complex_logs([acb(0.7, height)], height)[0].is_finite()
    assert not own.argument(0.7, height).rad() < 3
    assert [cosine.is_finite() for cosine in own.cosines(arb(1.27), 0.5)] == [True, True, False]
    assert all(cosine.is_finite() for cosine in own.cosines(arb(1.25), 0.5))


@pytest.mark.parametrize(("x", "height"), [(-0.857, 0.7), (-0.857, 1.7), (1.0, 1.79), (-3.0, 1.79)])
def test_the_least_modulus_is_attained_by_balanced_or_opposed_terms(x, height):
    truth = abs(value(TWO, x + 1j * height)) / value(TWO, x)
    assert 0.8 * truth < exp_sum(TWO).least_modulus(x, arb(height)) <= truth


def test_a_damped_sum_is_the_real_part_once_a_turn_is_taken_out():
    truth = (value(THREE, 0.7 + 0.9j) * np.exp(-0.6j * 0.9)).real
    assert close(exp_sum(THREE).damped(arb(0.9), 0.6).log(0.7), math.log(truth))


@pytest.mark.parametrize("cell", CELLS)
@pytest.mark.parametrize("above", [False, True])
def test_a_line_stays_on_its_side_of_the_logarithm_and_touches_it(cell, above):
    at_zero, slope = map(float, exp_sum(THREE).line(*cell, above))
    x = np.linspace(max(cell[0], -25), min(cell[1], 25), 201)
    gaps = (at_zero + slope * x - np.log(value(THREE, x))) * (1 if above else -1)
    assert gaps.min() == pytest.approx(0, abs=1e-12)
    if math.isfinite(sum(cell)):
        assert gaps[0 if above else 100] == pytest.approx(gaps[-1] * above, abs=1e-12)


FACTORS = [[(THREE, 1.75), (TWO, -0.75)], [(THREE, -1.5), (ONE, 2.5)], [(ONE, 2.5)], [(TWO, 0.5), (ONE, -3)]]


def tilted(factors):
    """The object under test, and the function that it bounds."""
    return (
        TiltedDensity([(exp_sum(parts), arb(power)) for parts, power in factors]),
        lambda x: normals([(1, 0)], x) * math.prod(value(parts, x) ** power for parts, power in factors),
    )


@pytest.mark.parametrize("factors", FACTORS)
def test_the_mass_of_a_cell_is_bounded_to_second_order(factors):
    own, function = tilted(factors)
    for start, width in product((-4.0, -0.5, 1.75, 5.0), (0.125, 1.5)):
        truth, slack = integral(function, start, start + width, 4), math.exp(width * width / 3)
        assert bounds(own.mass(start, start + width, True), truth, slack**4 if width > 1 else slack)
        assert own.mass(start, start + width, False) <= truth


def test_the_lower_bound_is_nearly_attained_around_the_peak():
    own, function = tilted(FACTORS[2])
    assert close(own.mass(1.625, 2.125, False), integral(function, 1.625, 2.125), 1e-4)


@pytest.mark.parametrize("factors", FACTORS)
def test_the_crude_mass_bounds_the_integral_and_a_grid_sum(factors):
    own, function = tilted(factors)
    for cell in CELLS:
        start, end = max(cell[0], -16), min(cell[1], 18)
        assert own.crude_mass(*cell, 0.0) > integral(function, start, end)
        assert own.crude_mass(*cell, 1e3) > 1e3 * function(np.linspace(start, end, 99)).max()


def test_the_crude_mass_of_a_normal_density_is_attained():
    own, function = tilted(FACTORS[2])
    assert bounds(own.crude_mass(-9.0, math.inf, 0.0), integral(function, -9, 14), 1 + 1e-9)
    for cell, peak in (((-math.inf, -1.0), -1.0), ((-3.0, 4.0), 1.875), ((3.5, math.inf), 3.5)):
        assert bounds(own.crude_mass(*cell, 1e4), 1e4 * function(peak), 1.001)


def test_a_power_of_doubtful_sign_gives_no_bound_and_zero_gives_the_normal():
    assert not TiltedDensity([(exp_sum(TWO), arb(0, 0.1))]).crude_mass(0.0, 1.0, 0.5).is_finite()
    assert holds(TiltedDensity([(exp_sum(TWO), arb(0))]).crude_mass(-1.0, 1.0, 0.0), 1)


@pytest.mark.parametrize("cell", [(0.0, 5.0), (-5.0, 0.0), (-5.0, 5.0)])
def test_the_crude_mass_holds_for_every_slope_in_a_wide_ball(cell):
    own = TiltedDensity([(ExpSum([arb(1)], [arb(0, 0.75)]), arb(1))])
    assert bounds(own.crude_mass(*cell, 1e4), 1e4 * normals([(1, 0)], 0.75) * math.exp(0.75**2), 1.01)
