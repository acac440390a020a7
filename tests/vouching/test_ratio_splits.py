"""The near and the far part of a ratio of normal mixtures, against integrals along their path."""

import math

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws import ratio_split
from symdp.accounting.laws.boxes import Boxes

from .law_truths import bounds, close, integral, normals

UPPER, LOWER, PLAIN = ((0.625, 0), (0.375, 1.25)), ((0.25, -0.75), (0.75, 0)), ((1, 0),)


def balls(parts):
    return [(arb(p), arb(mean)) for p, mean in parts]


def log_value(parts, x, y):
    """log U at x + iy, followed along the line from its outer end, and so the analytic branch."""
    z = np.asarray(x + 1j * y)
    terms = np.array([p * np.exp(mean * z - mean * mean / 2) for p, mean in parts])
    top = np.argmax(abs(terms), axis=0)
    p, mean = np.array(parts)[top].T
    return np.log(p) + mean * z - mean * mean / 2 + np.log(terms.sum(axis=0) / np.choose(top, terms))


def test_the_crowded_loss_is_that_of_the_unmoved_normals():
    assert close(ratio_split.crowded_loss(balls(UPPER), balls(LOWER)), math.log(0.625 / 0.75))
    assert close(ratio_split.crowded_loss(balls(UPPER), balls(PLAIN)), math.log(0.625))
    for upper, lower in ((UPPER[1:], LOWER), (UPPER, LOWER[:1]), (PLAIN, PLAIN)):
        assert ratio_split.crowded_loss(balls(upper), balls(lower)) is None


@pytest.mark.parametrize(("y", "factor"), [(0.05, 1.002), (1.5, 3)])
def test_the_mass_of_a_rise(y, factor):
    truth = integral(lambda v: abs(normals(UPPER, 2.5 + 1j * v)), 0, y, 2)
    assert bounds(ratio_split.rise_mass(arb(log_value(UPPER, 2.5, 0).real), arb(2.5), arb(y)), truth, factor)


def test_the_far_mass_is_attained_by_two_normals():
    # Between N(1.25, 1) and N(0, 1) the loss is 1.25 (x - 0.625).
    def integrand(x, z):
        return abs(normals([(1, 1.25)], x) * np.exp(z * 1.25 * (x - 0.625)))

    mgf, truth = (integral(lambda x, y=y: integrand(x + 1j * y, 0.75 + 2.5j), -12, 14) for y in (0, 0.7))
    assert close(ratio_split.far_mass(arb(mgf), arb(0.7), arb(3), arb(1.25 * 0.7), 2.5), 3 * truth)


@pytest.mark.parametrize(
    ("lower", "x", "y"),
    [*((lower, *cut) for lower in (LOWER, PLAIN) for cut in ((0.5, 0.8), (3.0, 2.4))), (LOWER, -2.0, 1.5)],
)
def test_the_moduli_and_the_damping_past_a_cut(lower, x, y):
    sign, boxes = (1 if x > 0 else -1), Boxes((balls(UPPER), balls(lower)), -0.5)
    moduli, far = ratio_split._level(boxes, -0.5, arb(1), x, sign, arb(y))
    line, rise = x + sign * np.linspace(0, 9, 60), np.linspace(0, y, 60)
    for parts, on_rise in zip((UPPER, lower), moduli, strict=True):
        least = math.exp((log_value(parts, x, rise) - log_value(parts, x, 0)).real.min())
        assert 0.8 * least < on_rise < least + 1e-12
    truth = (log_value(UPPER, line, y) - log_value(lower, line, y)).imag.min()
    assert truth - 0.8 < (far(0.0) / far(1.0)).log() < truth + 1e-12


@pytest.mark.parametrize(("t", "spread"), [(-3.0, 1.25), (2.0, 0.75)])
def test_a_level_path_pays_for_a_negative_power_and_stays_under_the_zeros(t, spread):
    boxes = Boxes((balls(UPPER), balls(LOWER)), t)
    far = ratio_split._level(boxes, t, arb(1), 1.0, 1, arb(2))[1]
    assert close(far(0.0), math.exp(2) / math.cos(spread) ** 2)
    moduli, far = ratio_split._level(boxes, t, arb(1), 1.0, 1, arb(2.6))
    assert not any(own.is_finite() for own in (*moduli, far(0.0)))


@pytest.mark.parametrize(("lower", "first"), [(LOWER, -2.0), (PLAIN, -math.inf)])
@pytest.mark.parametrize("t", [-2.5, 0.75])
def test_a_split_bounds_both_parts_of_its_path(lower, first, t):
    y, start, end = 0.6, max(first, -12), 1.5

    def mass(x, v, z):
        return abs(normals(UPPER, x + 1j * v) * np.exp(z * (log_value(UPPER, x, v) - log_value(lower, x, v))))

    cuts, mgf = [first, *np.linspace(-1.9, end, 25).tolist()], integral(lambda x: mass(x, 0, t), -12, 14)
    split = ratio_split.split_at((balls(UPPER), balls(lower)), t, arb(mgf), cuts, y)
    for u in (-3.0, 2.0):
        rises = sum(integral(lambda v, x=x, u=u: mass(x, v, u), 0, y, 2) for x in (start, end))
        assert bounds(split.near(u), integral(lambda x, u=u: mass(x, 0, u), start, end) + rises, 1.25)
    far = sum(integral(lambda x: mass(x, y, t + 4j), *line) for line in ((-13, start), (end, 14)))
    assert bounds(split.far(4.0), far, 100)


def split_of(t, cuts, y):
    return ratio_split.split_at((balls(UPPER), balls(LOWER)), t, arb(1), cuts, y)


def modulus(x, y, z):
    return abs(normals(UPPER, x + 1j * y) * np.exp(z * (log_value(UPPER, x, y) - log_value(LOWER, x, y))))


@pytest.mark.parametrize("t", [-2.5, -0.5, 1.5])
@pytest.mark.parametrize(("start", "end"), [(-1.5, 0.9), (-3.0, 0.9), (-1.5, 3.0)])
def test_the_far_part_is_bounded_at_every_output(t, start, end):
    x, split = (
        np.append(start - np.linspace(0, 9, 90), end + np.linspace(0, 9, 90)),
        split_of(t, [start, end], 1.0),
    )
    # Each of the two sides is bounded as if it held all of M(t).
    assert bounds(split.far(0.0), (modulus(x, 1, t) / modulus(x, 0, t)).max(), 2.8)
    damping = (log_value(UPPER, x, 1) - log_value(LOWER, x, 1)).imag.min()
    assert 0.7 * damping < (split.far(99.0) / split.far(100.0)).log() < damping


@pytest.mark.parametrize(
    ("cuts", "y", "u"), [((1.0, 1.01), 2.0, -9.0), ((-1.85, -1.84), 2.0, 9.0), ((-2.0, 1.5), 0.01, 0.5)]
)
def test_the_near_part_allows_for_the_loss_on_each_rise_and_cell(cuts, y, u):
    rises = sum(integral(lambda v, x=x: modulus(x, v, u), 0, y, 4) for x in cuts)
    assert split_of(0.75, cuts, y).near(u) > integral(lambda x: modulus(x, 0, u), *cuts) + rises


def test_a_split_needs_a_crowded_loss_and_a_height():
    for upper, height in ((UPPER[1:], 0.5), (UPPER, 0.0)):
        with pytest.raises(ValueError, match="no split"):
            ratio_split.split_at((balls(upper), balls(LOWER)), 0.75, arb(1), [-1.0, 1.0], height)
