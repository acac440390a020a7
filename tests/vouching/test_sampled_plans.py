"""A plan that runs on a sample, and the best of a random number of runs, against direct sums."""

import math
from fractions import Fraction
from functools import reduce

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws import selection
from symdp.accounting.laws.finite import RationalPair
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import Revealing
from symdp.accounting.laws.moments import Concentrated, Listed
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.sampled import sampled_add_excess, sampled_law, sampled_moments
from symdp.accounting.laws.selection import Runs
from symdp.errors import NotCertified
from symdp.numeric.balls import precision

from .law_truths import all_close, bounds, close, delta_of, normals, pair_of, rule

RATE = Fraction(3, 10)
LEAKY = RationalPair(((Fraction(1, 5), Fraction(3, 5)), (Fraction(7, 10), Fraction(1, 5))))
SOUND = RationalPair(((Fraction(1, 3), Fraction(4, 5)), (Fraction(2, 3), Fraction(1, 5))))


@pytest.mark.parametrize("steps", [[(LEAKY, 3), (SOUND, 2)], [(SOUND, 1)], [(Revealing(), 2), (SOUND, 1)]])
def test_finite_steps_on_a_sample_are_a_mixture_of_their_products(steps):
    p, q = (reduce(np.kron, [pair_of(law)[side] for law, n in steps for _ in range(n)]) for side in (0, 1))
    p, found = 0.3 * p + 0.7 * q, pair_of(sampled_law(steps, RATE))
    assert all_close([side.sum() for side in found], [1, 1])
    for epsilon in (-1, -0.2, 0.1, 1, 9):
        assert delta_of(*found, epsilon) == pytest.approx(delta_of(p, q, epsilon), abs=1e-12)


@pytest.mark.parametrize("variance", [Fraction(3, 4), Fraction(1, 2), Fraction(1, 3)])
def test_gaussian_steps_on_a_sample_of_a_sample(variance):
    once, (x, weights) = sampled_law([(Normal(variance), 3)], RATE), rule(-9, 11, 400)
    for law, rate in ((once, 0.3), (sampled_law([(once, 1)], Fraction(2, 5)), 0.12)):
        p = normals([(1 - rate, 0), (rate, math.sqrt(3 * variance))], x) * weights
        assert close(law.curve(arb(0.2), False), delta_of(p, normals([(1, 0)], x) * weights, 0.2), 1e-5)
        assert close(law.support()[0], math.log(1 - rate))
    assert sampled_law([(once, 2)], RATE) is None


def test_only_one_laplace_step_on_a_sample_has_a_law():
    step = LaplaceLoss(Fraction(2), Fraction(2, 5))
    assert sampled_law([(step, 1)], RATE) == LaplaceLoss(Fraction(2), Fraction(3, 25))
    assert sampled_law([(step, 2)], RATE) is sampled_law([(step, 1), (SOUND, 1)], RATE) is None


def test_the_moments_on_a_sample_are_those_of_a_sampled_gaussian(monkeypatch):
    monkeypatch.setattr("symdp.accounting.laws.sampled._ORDERS", (2, 3, 5, 30))
    found, (x, weights) = sampled_moments(Concentrated(Fraction(1, 8)), RATE), rule(-12, 14)
    p, q = normals([(0.7, 0), (0.3, 0.5)], x) * weights, normals([(1, 0)], x) * weights
    for t, factor in ((1, 1 + 1e-9), (2, 1 + 1e-9), (4, 1 + 1e-9), (-2, 2), (-5, 3), (-30, 4)):
        assert bounds(found.bound(Fraction(t), 0), math.log(p @ (p / q) ** t), factor)


def test_the_add_direction_is_nearly_attained_by_an_output_that_only_q_gives():
    p, q = np.array([0, 1]), np.array([1e-4, 1 - 1e-4])
    truth = q @ (q / (0.3 * p + 0.7 * q)) ** 2.5 - 1
    assert bounds(sampled_add_excess(arb(0.3), arb(2.5), arb(p @ (p / q) - 1)), truth, 1.001)


def run_chances(shape, odds):
    """The numbers of runs from 1 on, and their chances."""
    k = np.arange(1, 400)
    weights = np.cumprod(np.where(k > 1, k - 1 + shape, 1) / k * odds / (1 + odds))
    return k, weights / weights.sum()


@pytest.mark.parametrize("shape", [-0.5, 0, 1, 2.5])
def test_the_runs_are_a_truncated_negative_binomial(shape):
    k, chances = run_chances(shape, 3.5)
    runs = Runs(Fraction(k @ chances), Fraction(shape))
    with precision(100):
        assert close(runs.odds(), 3.5)
        first, second = runs.hits([(arb(0), arb(0.3)), (arb(0.1), arb(0.2))])
        assert close(first, 1 - 0.7**k @ chances) and close(second, (0.9**k - 0.7**k) @ chances)


def test_poisson_runs_hit_a_set_as_a_thinned_poisson():
    chances = [math.exp(-2.5) * 2.5**k / math.factorial(k) for k in range(40)]
    truth = sum(chance * (0.9**k - 0.7**k) for k, chance in enumerate(chances))
    assert close(Runs(Fraction(5, 2), math.inf).hits([(arb(0.1), arb(0.2))])[0], truth)


def test_the_odds_are_enclosed_or_refused(monkeypatch):
    geometric = Runs(Fraction(9, 2), Fraction(1))
    assert geometric.odds().contains(3.5)
    for found in ((0.5, 1.0), (1.5, 2.0)):
        monkeypatch.setattr(selection, "rising_root", lambda *_, found=found: map(arb, found))
        with pytest.raises(NotCertified):
            geometric.odds()


@pytest.mark.parametrize(("epsilon", "delta", "odds"), [(0.01, 0.3, 3.5), (0.7, 1e-3, 1e4), (0.7, 1e-6, 1e4)])
def test_the_shift_is_nearly_the_greatest_growth_of_the_loss(epsilon, delta, odds):
    def log_slope(y):
        """log f'(1 - y), but for a constant, where f(x) + 1 is a multiple of (1 - x odds/(1 + odds))^-1.5."""
        return -2.5 * np.log(1 - (1 - y) * odds / (1 + odds))

    y = np.linspace(0, 0.45, 50)
    truth = (log_slope(y) - log_slope(math.exp(epsilon) * y + delta)).max()
    assert bounds(selection.binomial_shift(*map(arb, (1.5, odds, epsilon, delta))), truth - 1e-10, 1.001)


def test_the_selected_moments_are_attained_when_every_output_gains_the_most():
    p, q = pair_of(SOUND)
    p, q = np.append(3 * p[:2], 0.2), np.append(3 * q[:2] * math.exp(-0.4), 0.2)
    once = math.log(sum(own * (own / other) ** 2.5 for own, other in SOUND.masses))
    assert close(selection.selected_bound(*map(arb, (3, 0.2, 2.5, 0.4, once))), math.log(p @ (p / q) ** 2.5))


def test_a_step_with_no_noise_reveals_the_record_whatever_else_runs():
    assert sampled_law([(Normal(Fraction(1)), 1), (Revealing(), 1)], RATE).escape == (RATE, 0)


def test_sampling_caps_the_add_direction_and_keeps_only_the_orders_that_are_known():
    knots = (Fraction(0), Fraction(0)), (Fraction(2), Fraction(50))
    found = sampled_moments(Listed(knots, knots), Fraction(9, 10))
    assert close(found.bound(Fraction(-3), 0), 2 * math.log(10))
    assert [found.bound(Fraction(t), 0).is_finite() for t in (2, 3)] == [True, False]
