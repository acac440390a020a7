"""Sandwiched lines, against sums over atoms."""

import math
from dataclasses import replace
from fractions import Fraction

import pytest
from flint import acb, acb_poly, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import sandwich, weights
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import sandwich as search
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.worst_case import WorstCase
from tests.vouching.methods.truths import (
    all_hold,
    both_directions,
    composed,
    delta,
    gaussian,
    holds,
    pure,
    repeated,
    shifted,
)

ONE, THIRD = Fraction(1), Fraction(1, 3)
ATOM = Composition([(WorstCase(ONE, Fraction(0)), 1)])


@both_directions
@pytest.mark.parametrize(("t", "nodes"), [(0.5, 1), (0.5, 200), (-0.25, 9), (-3.0, 30), (6.0, 16), (2.0, 90)])
def test_the_payoff_of_an_atom_is_between_the_bounds_at_every_distance(t, nodes, add):
    line = Line(t - 4, t, t + 4, 16.0, nodes, 40.0, 150)
    curve = sandwich.Sandwich(line).curve(ATOM, add)
    points = [1 + Fraction(k, 2 * nodes + 8) for k in range(-70, 71)]
    assert all(curve(x).contains(delta(pure(ONE), x, add)) for x in points)


def test_both_bounds_nearly_touch_the_payoff():
    curve = sandwich.Sandwich(Line(-4.5, -0.5, 3.5, 16.0, 3000, 40.0, 150)).curve(ATOM, False)
    points = [1 + Fraction(k, 3000) for k in range(-12, 13)]
    shares = [float((delta(pure(ONE), x) - curve(x).mid()) / curve(x).rad()) for x in points]
    assert -1 < min(shares) < -0.9 and 0.9 < max(shares) < 1


@pytest.mark.parametrize("t", [0.75, -7.0])
def test_both_kernels_are_0_at_the_end_of_the_line(t):
    step = arb(0.3)
    (middle, gap), z = sandwich.kernels(t, step, 11), acb(t, 11 * step)
    assert holds(acb_poly([*middle.added])(11) + middle.share / (z * (z + 1)), acb(0))
    assert holds(acb_poly([*gap.added])(11), acb(0)) and not gap.share and middle.added[0].imag == 0


@both_directions
@pytest.mark.parametrize("variance", [0, Fraction(1, 10**4)])
def test_far_nodes_give_the_ball_that_balls_do(variance, add):
    steps = Composition([(WorstCase(THIRD, Fraction(0)), 5), (Normal(variance), 1)])
    line = Line(-3.0, 0.75, 4.0, 12.0, 500, 40.0, 150, log_cutoff=-24.0)
    whole, split = (sandwich.Sandwich(own).curve(steps, add) for own in (line, replace(line, head=20)))
    pair = repeated(pure(THIRD), 5)
    for x in (THIRD, Fraction(7, 10), Fraction(1001, 1000)):
        truth = shifted(pair, gaussian(Fraction(1, 100)), x, add) if variance else delta(pair, x, add)
        assert split(x).contains(truth) and abs(split(x).mid() - whole(x).mid()) < 1e-9
        assert abs(split(x).rad() - whole(x).rad()) < 1e-8


def test_the_gap_pays_for_its_far_nodes_that_are_skipped():
    line = Line(-3.0, 0.75, 4.0, 12.0, 500, 40.0, 150, log_cutoff=math.inf)
    whole, split = (sandwich.Sandwich(own).curve(ATOM, False) for own in (line, replace(line, head=20)))
    assert split.left_out(ONE, arb(1))[0].bound > whole.left_out(ONE, arb(1))[0].bound


@pytest.mark.parametrize("share", [0, 1])
@pytest.mark.parametrize("variance", [0, 0.02])
def test_the_series_of_a_kernel_with_a_polynomial(share, variance):
    step, kernel = arb(0.3), weights.Kernel(share=share, added=(acb(0.1), acb(0, -0.01), acb(0.003)))
    for terms, most in ((2, 30), (40, 1e-12)):
        series, (_, tail) = weights.weight_series(0.5, step, arb(variance), 40, arb(10), terms, kernel)
        for place in (-1, 0.5, 1):
            z = acb(0.5, (k := 40 + 10 * place) * step)
            truth = (share / (z * (z + 1)) + acb_poly([*kernel.added])(k)) * (-variance * z.imag**2 / 2).exp()
            assert abs(acb_poly(series)(place) - truth) < tail < most


def test_a_planned_sandwich_meets_its_goal_among_dense_atoms():
    sizes = [Fraction(k, 97) for k in (11, 17, 23, 29, 37, 41, 47, 53, 59, 67)]
    sizes = [size + Fraction(k * k, 1009) for k, size in enumerate(sizes)]
    steps, truth = (
        Composition((WorstCase(own, Fraction(0)), 1) for own in sizes),
        delta(composed(*map(pure, sizes)), 1),
    )
    level = float(truth.log())
    curve = search.propose(steps, Need(False, ONE, ONE, level, level - 9, fall=0.8)).recipe.curve(
        steps, False
    )
    assert holds(curve(ONE), truth, math.exp(level - 8)) and curve(ONE).rad() > math.exp(level - 11)


@pytest.mark.parametrize("t", [0.75, 6.0])
def test_the_gap_is_the_same_for_the_mirror_image_of_a_line(t):
    """Swapping P and Q turns t into -1 - t."""
    (_, gap), (_, mirrored) = (sandwich.kernels(own, arb(0.3), 11) for own in (t, -1 - t))
    assert all_hold(gap.added, mirrored.added)


def test_the_gap_pays_for_skipped_nodes_that_weigh_less_than_its_head():
    line = Line(-3.0, 0.75, 4.0, 12.0, 100, 40.0, 150, log_cutoff=math.inf)
    whole, split = (sandwich.Sandwich(own).curve(ATOM, False) for own in (line, replace(line, head=60)))
    assert split.left_out(ONE, arb(1))[0].bound > whole.left_out(ONE, arb(1))[0].bound


def test_the_rest_of_a_polynomial_kernel_is_cauchys_estimate():
    """On the circle of radius 30 around 40, the modulus of k^2 reaches 70^2."""
    kernel = weights.Kernel(share=0, added=(acb(0), acb(0), acb(1)))
    _, (_, tail) = weights.weight_series(0.5, arb(0.3), arb(0), 40, arb(15), 2, kernel)
    assert holds(tail, sum(arb(70**2) / 2**k for k in range(2, 200)))
