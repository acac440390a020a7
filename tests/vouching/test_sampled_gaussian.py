"""The curve of a sampled Gaussian and its density off the axis, against integrals over the output."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws.subsampled import Excess, SubsampledNormal, sliver_bound

from .law_truths import bounds, close, delta_of, holds, normals, piece_transform, ray_excess, rule


def outputs(mu, cells):
    x, weights = rule(-10, 14 + mu, cells)
    return normals([(0.7, 0), (0.3, mu)], x) * weights, normals([(1, 0)], x) * weights


@pytest.mark.parametrize("add", [False, True])
def test_the_curve_is_the_excess_of_one_density_over_the_other(add):
    law, pair = SubsampledNormal.of(Fraction(3, 10), Fraction(5, 4)), outputs(1.25, 500)[:: -1 if add else 1]
    for epsilon in (-0.9, -0.1, 0.2, 0.9):
        assert abs(law.curve(arb(epsilon), add) - delta_of(*pair, epsilon)) < 1e-6


@pytest.mark.parametrize("add", [False, True])
def test_the_curve_across_the_least_loss(add):
    law, pair = SubsampledNormal.of(Fraction(3, 10), Fraction(9)), outputs(9, 100)[:: -1 if add else 1]
    middle = math.log(0.7) * (-1 if add else 1)
    found = law.curve(arb(middle, 0.01), add)
    assert all(holds(found, delta_of(*pair, middle + side)) for side in (-0.01, 0.01)) and found.rad() < 0.02


@pytest.mark.parametrize("add", [False, True])
def test_the_sliver_is_attained_with_little_noise(add):
    epsilon, pair = math.log(0.7 + 0.3 * 0.4) * (-1 if add else 1), outputs(14, 100)[:: -1 if add else 1]
    truth = delta_of(*pair, epsilon) - max(-math.expm1(epsilon), 0)
    assert close(sliver_bound(arb(0.3), arb(0.4), arb(epsilon), add), truth, 1e-6)


def test_the_piece_has_the_transform_of_the_loss():
    (piece,), (p, q) = SubsampledNormal.of(Fraction(3, 10), Fraction(5, 4)).pieces(), outputs(1.25, 60)
    assert close(piece_transform(piece, 0.75, 0.1), p @ (p / q) ** 0.75)


@pytest.mark.parametrize(("kind", "nearest"), [("thin", 0.01), ("wide", 0.3), ("left", 0.01), ("right", 1.5)])
def test_the_bounds_along_a_ray_hold_and_are_at_times_near(kind, nearest):
    rng, found = random.Random(1), []
    for _ in range(120):
        piece = Excess(Fraction(rng.choice([1, 30, 99]), 100), Fraction(rng.choice([1, 8, 36, 150]), 4))
        r = rng.uniform(-5, 3) if rng.random() < 0.8 else rng.uniform(-30, -5)
        cells = {"thin": (r, r + 1e-4), "wide": (r - 1.5, r), "left": (-math.inf, r - 2)}
        plan = rng.choice([-6, -0.5, 0.3, 4]), rng.choice([0.05, 0.4, 0.7]), rng.choice([0, 0.3, 500])
        found.append(ray_excess(piece, *plan, *cells.get(kind, (r / 2 + 2, math.inf))))
    assert 0 <= np.nanmin(found) < nearest and np.isfinite(found).sum() > (119 if kind == "thin" else 20)


@pytest.mark.parametrize(
    ("rate", "variance", "plan"),
    [
        ("3/10", "1/400", (1, 0.75, 0, -0.3, math.inf)),
        ("1/100", "1/4", (300, 0.6, 0, 4.7, math.inf)),
        ("1/41", "1/400", (0, 0.001, 0, -math.inf, -3.67)),
    ],
)
def test_an_infinite_cell_that_holds_the_peak_gets_no_false_bound(rate, variance, plan):
    assert not ray_excess(Excess(Fraction(rate), Fraction(variance)), *plan) < 0


def test_the_far_bound_allows_for_every_u_within_a_half_of_v():
    # At this rate the centre is 0, and |J| <= 2 |v|.
    piece, v = Excess(Fraction(1 / (1 + math.exp(-0.5))), Fraction(1)), math.exp(2.5) * np.exp(0.7j)
    u = v + np.exp(2j * math.pi * np.linspace(0, 1, 400)) / 2
    truth = float(1 - piece.rate) * 2 * abs(v * np.exp(0.5 * v) * normals([(1, 0)], u)).max()
    assert bounds(piece.ray_bound(-0.5, arb(0.7), 0.0)(2.5, math.inf), truth, 1.3)


@pytest.mark.parametrize("t", [-2.0, 0.0, 1.5, 3.0])
def test_the_moments_at_whole_and_other_orders(t):
    p, q = outputs(1.25, 60)
    assert bounds(
        SubsampledNormal.of(Fraction(3, 10), Fraction(5, 4)).mgf_bound(t, 12), p @ (p / q) ** t, 1.0001
    )
