"""The halves of a step that displaces a record, and their glued pair, against integrals over the output."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws import glued
from symdp.accounting.laws.glued import Glued
from symdp.accounting.laws.halves import Half, far_exponent
from symdp.accounting.laws.rays import STEEPEST_RAY

from .law_truths import bounds, close, delta_of, holds, normals, piece_transform, ray_excess, rule

RATE = Fraction(3, 10)
PLAIN, HALFWAY = Half(RATE, Fraction(5, 4)), Half(RATE, Fraction(5, 2), halfway=True)
LAW = Glued(HALFWAY, PLAIN)


def outputs(half, cells):
    """The masses under P and Q of the outputs that are likelier under P."""
    a, b = float(half.a), float(half.a) / 2 * half.halfway
    x, weights = rule((a + b) / 2, 18, cells)
    return [normals([(1 - half.rate, 0), (half.rate, mean)], x) * weights for mean in (a, b)]


def whole_pair(cells):
    (p, q), (other_q, other_p) = outputs(LAW.remove, cells), outputs(LAW.add, cells)
    atom = 1 - p.sum() - other_p.sum()
    return np.concatenate((p, other_p, [atom])), np.concatenate((q, other_q, [atom]))


def transform(z):
    p, q = whole_pair(60)
    return np.exp(np.multiply.outer(z, np.log(p / q))) @ p


@pytest.mark.parametrize("under_q", [False, True])
@pytest.mark.parametrize("halfway", [False, True])
def test_a_half_has_the_density_of_the_positive_losses(halfway, under_q):
    half = Half(RATE, Fraction(5, 4), halfway, under_q)
    p, q = outputs(half, 40)
    assert close(piece_transform(half, 0.75, 0.1), (q if under_q else p) @ (p / q) ** 0.75)


@pytest.mark.parametrize("add", [False, True])
def test_the_curve_is_that_of_the_glued_outputs(add):
    pair = whole_pair(600)[:: -1 if add else 1]
    for epsilon in (-1.5, -0.3, 0.0, 0.6, 1.5):
        assert close(LAW.curve(arb(epsilon), add), delta_of(*pair, epsilon), 1e-5)
    for middle in (-0.004, 0.004):
        across = LAW.curve(arb(middle, 0.005), add)
        assert all(holds(across, delta_of(*pair, middle + side)) for side in (-0.005, 0.005))


@pytest.mark.parametrize("count", [1, 2])
def test_the_transform_is_that_of_the_glued_outputs(count):
    truths = transform(0.75 + 1.5j * np.arange(count))
    for value, truth in zip(LAW.mgf_line(0.75, arb(1.5), count, 8), truths, strict=True):
        assert holds(value, truth) and close(value, truth, 2e-3)


def test_the_envelope_and_the_bound_are_above_the_transform():
    assert bounds(
        LAW.mgf_envelope(0.75, 6.0, 5), abs(transform(0.75 + 1j * np.linspace(6, 12, 20))).max(), 1.6
    )
    assert bounds(LAW.mgf_bound(0.75, 8), transform(0.75), 1.002)


def test_a_rule_bounds_its_half_at_all_greater_heights():
    p, q = outputs(PLAIN, 60)
    own = glued._quickest(PLAIN, 0.75, 6)
    for height, factor in ((0.01, 1.2), (2.0, 3)):
        assert bounds(own.modulus(height), abs(p @ (p / q) ** (0.75 + 1j * height)), factor)


@pytest.mark.parametrize("t", [-2.5, -1.25, -0.5, 0.25, 1.5])
def test_the_convexity_bound_is_a_step_that_tells_whether_it_sampled(t):
    x, weights = rule(-14, 14)
    p, q = (normals([(1, mean)], x) * weights for mean in (1.25, 0))
    assert close(LAW.convexity_bound(t), max(0.7 + 0.3 * p @ (p / q) ** t, 1))
    assert LAW.convexity_bound(t) > transform(t)


@pytest.mark.parametrize(("angle", "offset", "slack"), [(0.3, 0.01, 1e-3), (0.7, 1.5, 6), (1.5, 0.7, 0.03)])
def test_the_far_exponent_is_above_that_of_every_offset(angle, offset, slack):
    shifted = 3 * np.exp(1j * angle) + offset * np.exp(2j * math.pi * np.linspace(0, 1, 500))
    truth = (-(shifted**2)).real.max() / (2 * 0.625**2)
    assert 0 <= far_exponent(arb(3), arb(angle).cos(), arb(offset), arb(0.625)) - truth < slack


def test_a_half_is_analytic_only_short_of_its_branch_point():
    half = Half(Fraction(1, 1000), Fraction(1), halfway=True)
    odds = 999 * math.exp(-0.25)
    # 1 + 4 odds y (1 - y) is 0 at this negative y = e^-v.
    branch = math.atan2(math.pi, -math.log((math.sqrt(1 + 1 / odds) - 1) / 2))
    assert half.analytic_within(arb(branch - 1e-7)) and not half.analytic_within(arb(branch + 1e-7))
    assert not half.ray_bound(0.5, arb(1.001 * branch), 0.1)(0.0, 0.01).is_finite()


@pytest.mark.parametrize(("kind", "nearest"), [("thin", 0.01), ("wide", 0.3), ("left", 0.01), ("right", 1.5)])
def test_the_bounds_along_a_ray_hold_and_are_at_times_near(kind, nearest):
    rng, found = random.Random(1), []
    for _ in range(80):
        rate, a = Fraction(rng.choice([1, 30, 99]), 100), Fraction(rng.choice([1, 5, 12, 30]), 4)
        half, r = Half(rate, a, rng.random() < 0.5, rng.random() < 0.5), rng.uniform(-5, 3)
        cells = {"thin": (r, r + 1e-4), "wide": (r - 1.5, r), "left": (-math.inf, r - 3)}
        cell = cells.get(kind, (r / 2 + 2, math.inf))
        plan = rng.choice([-6, -0.5, 0.3, 4]), rng.choice([0.05, 0.4, 0.7]), rng.choice([0, 0.3, 500])
        found.append(ray_excess(half, *plan, *cell))
    assert 0 <= np.nanmin(found) < nearest and np.isfinite(found).sum() > 20


def test_only_equal_halves_are_symmetric():
    assert Glued(PLAIN, PLAIN).symmetric and not LAW.symmetric


@pytest.mark.parametrize(
    ("half", "angle", "start"),
    [(Half(RATE, Fraction(1, 4), True), 0.75, 1.7), (Half(Fraction(1, 100), Fraction(3)), 0.01, -4.3)],
)
def test_a_steep_tilt_is_bounded_far_out_where_the_density_is_still_bent(half, angle, start):
    assert ray_excess(half, -300, angle, 500, start, math.inf) >= 0


@pytest.mark.parametrize(("a", "tilt"), [(0.25, -300), (0.25, -1), (3, -6), (0.5, 9)])
def test_a_far_cell_is_bounded_only_where_the_bound_falls_like_an_exponential(a, tilt):
    bound = Half(Fraction(999, 1000), Fraction(a)).ray_bound(tilt, arb(0.6), 0.0)
    logs = np.array([float(bound(start, math.inf).log()) for start in np.arange(-6, 4, 0.05).tolist()])
    assert np.nanmax(np.diff(logs)) <= -0.05


def test_a_long_line_is_that_of_the_glued_outputs():
    found = LAW.mgf_line(0.75, arb(0.0625), 260, 4)[::37]
    assert all(map(holds, found, transform(0.75 + 0.0625j * np.arange(0, 260, 37))))
    assert max(value.rad() for value in found) < 0.05


@pytest.mark.parametrize("half", [PLAIN, HALFWAY, Half(RATE, Fraction(5, 2), True, True)])
@pytest.mark.parametrize("loss", [0.0, 0.4, 3.0])
def test_the_mass_above_a_loss(half, loss):
    p, q = outputs(half, 2000)
    assert close(half.above(arb(loss)), (q if half.under_q else p)[np.log(p / q) > loss].sum(), 3e-3)


def path_masses(half, reach, angle):
    """The losses and the moduli of the mass on the near part of a split's path, and then on its ray."""
    logs, weights = rule(-30, math.log(reach), 60)
    turns, shares = rule(0, angle, 20)
    near = np.concatenate((logs, math.log(reach) + 1j * turns)), np.concatenate((weights, shares))
    logs, weights = rule(math.log(reach), 4, 60)
    paths = near, (logs + 1j * angle, weights)
    return [(np.exp(r), np.exp(half.log_density(r + 0j, 0.0)) * widths) for r, widths in paths]


@pytest.mark.parametrize("reach", [0.02, 0.5, 2.0])
@pytest.mark.parametrize("t", [0.75, -2.5])
def test_a_split_bounds_the_masses_on_its_path(t, reach):
    split, near, far = LAW.split(t, reach, 5), [], []
    for (half, tilt), sign in zip(LAW.tilted(t), (1, -1), strict=True):
        angle = STEEPEST_RAY * glued._steep_sketch(half, tilt).omega
        (losses, masses), (on_ray, ray_masses) = path_masses(half, reach, angle)
        near.append(lambda u, losses=sign * losses.real, masses=masses: masses @ np.exp(u * losses))
        far.append([ray_masses @ abs(np.exp((tilt + 1j * s / reach) * on_ray)) for s in (0, 4)])
    for u in (-3 / reach, -0.5, 0.0, 0.5, 3 / reach):
        assert bounds(split.near(u), float(LAW.atom()) + near[0](u) + near[1](u), 2)
    assert close(split.near(1.0), float(split.near(1 + 1e-9)), 1e-7)
    for s, factor, truth in zip((0, 4), (30, 300), np.sum(far, 0), strict=True):
        assert bounds(split.far(s / reach), truth, factor)
