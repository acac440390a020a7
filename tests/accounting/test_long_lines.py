"""The comb, the taper and the thinned rules: each against a truth that it shares no code with."""

import math
from fractions import Fraction

import mpmath as mp
import pytest
from flint import arb

import symdp
from symdp import ApproxDP, DiscreteGaussian, DiscreteLaplace, Gaussian, GaussianMixture, Laplace, compose
from symdp.accounting import costs
from symdp.accounting.engine.methods import taper
from symdp.accounting.engine.methods.vertical import FAR, Line
from symdp.accounting.engine.search import comb as comb_search
from symdp.accounting.engine.search import sums
from symdp.accounting.engine.search import taper as taper_search
from symdp.accounting.laws.bounded_range import RangeEnvelope
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.offers import Need
from symdp.accounting.sides import composition_of
from symdp.mechanisms.finite_pair import FinitePair
from symdp.mechanisms.truncated_gaussian import TruncatedGaussian
from symdp.numeric.balls import precision
from symdp.numeric.ledger import widened

both_directions = pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(40), precision(150):
        yield


def sampled_delta(epsilon, rate, mu):
    x = mp.log(mp.expm1(epsilon) / rate + 1) / mu + mp.mpf(mu) / 2
    return rate * mp.ncdf(mu - x) - (mp.expm1(epsilon) + rate) * mp.ncdf(-x)


@pytest.mark.parametrize(
    ("term", "nodes", "times", "epsilon"), [(taper.CROWD, 3000, 1, 4), (taper.STRAYS, 2, 10, 1)]
)
def test_what_a_taper_leaves_out(needed, term, nodes, times, epsilon):
    # A short line cannot resolve the losses of a second step that lie right at the threshold.
    steps = [Gaussian("0.5", "0.01"), ApproxDP(1)][: 1 + (term is taper.STRAYS)]
    crowd = taper.Crowd(0.1, frozenset({0}), (-0.2, 0.3), (-200.0, 200.0), None)
    recipe = taper.Taper(
        Line(-9.0, -0.5, 2.0, 20.0, nodes, 40.0, 150), 2 if term is taper.CROWD else 40, times, crowd
    )
    truth, p = sampled_delta(epsilon, mp.mpf("0.01"), 2), 1 / (1 + mp.exp(-1))
    if term is taper.STRAYS:
        truth = p * sampled_delta(0, mp.mpf("0.01"), 2) + (1 - p) * sampled_delta(2, mp.mpf("0.01"), 2)
    needed(lambda: recipe.curve(composition_of(compose(*steps)), False)(Fraction(epsilon)), truth, term)


@pytest.mark.parametrize(
    "step",
    [
        DiscreteLaplace(3, 7),
        DiscreteLaplace("0.4"),
        DiscreteGaussian("0.6"),
        DiscreteGaussian(2, 2),
        Laplace(1),
        Laplace("0.5", "0.2"),
    ],
    ids=repr,
)
@pytest.mark.parametrize("t", [-2.25, 0.75])
def test_a_recurrence_bounds_the_transform_at_every_height(step, t):
    law = step.law()
    recurrence = law.recurrence(t, 10.0)
    spacing = float(recurrence.spacing)
    for k, value in enumerate(law.mgf_line(t, arb(0.17 / spacing), 120, 25.0)[1:], 1):
        angle = abs(math.remainder(0.17 * k, 2 * math.pi))
        for share in (0.999, 0.4):
            assert not abs(value) > recurrence.modulus(arb(share * angle), 0.16 * k / spacing)


def assert_meets_the_exact_sum(search, plan, add, epsilon, nats):
    composition, epsilon = composition_of(plan), Fraction(epsilon)
    exact = sums.propose(composition, Need(add, epsilon, epsilon, -30.0, -70.0)).recipe.curve(
        composition, add
    )
    level = float(exact(epsilon).log())
    recipe = search.propose(composition, Need(add, epsilon, epsilon, level, level - nats)).recipe
    assert recipe.curve(composition, add)(epsilon).rad() < math.exp(level - nats)
    for x in (epsilon, epsilon * Fraction(99, 100)):
        assert recipe.curve(composition, add)(x).overlaps(exact(x))


@both_directions
@pytest.mark.parametrize(
    ("plan", "epsilon"),
    [
        (compose(DiscreteLaplace(3).repeat(900), ApproxDP("0.31").repeat(20), Gaussian(4, "0.1")), 88),
        (compose(DiscreteGaussian(2).repeat(150), ApproxDP("0.7123").repeat(30)), 50),
        (Laplace(20).repeat(400), 4),
    ],
)
def test_a_comb_meets_its_need_and_the_exact_sum(plan, epsilon, add):
    assert_meets_the_exact_sum(comb_search, plan, add, epsilon, 8)


@pytest.mark.parametrize(
    ("plan", "epsilon", "add"),
    [
        (GaussianMixture.for_group("0.3", "0.01", 2), 20, False),
        (Gaussian("0.1", "0.01", relation="replace-one"), 70, False),
        (compose(TruncatedGaussian("0.3", "0.01", 1000, 20), ApproxDP(2).repeat(40)), 78, False),
        (compose(Gaussian("0.5", "0.001"), DiscreteLaplace(1).repeat(300)), "199.2", True),
    ],
)
def test_a_taper_meets_its_need_and_the_exact_sum(plan, epsilon, add):
    assert_meets_the_exact_sum(taper_search, plan, add, epsilon, 22)


# The ranges hold what the plain and the smoothed vertical line give, after a much longer wait.
@pytest.mark.parametrize(
    ("plan", "delta", "low", "high"),
    [
        (Gaussian("0.1", Fraction(1024, 10**8)).repeat(976563), "1e-7", "1198.9344775", "1198.9344785"),
        (DiscreteGaussian("1.7", 20).repeat(114255), "1e-16", "21401.142", "21401.144"),
        (
            compose(Gaussian("9.2", "0.077").repeat(8), DiscreteLaplace("0.19").repeat(1211199)),
            "1e-6",
            "6312949.861",
            "6312949.862",
        ),
        (
            GaussianMixture("0.23", [0, 1, 2], ["0.999", "0.0009", "0.0001"]).repeat(120),
            "1e-17",
            "233.2943",
            "233.2944",
        ),
    ],
    ids=["little noise", "a fine lattice", "a million discrete steps", "a rare mixture"],
)
def test_plans_whose_transform_hardly_decays_reach_ten_digits(plan, delta, low, high):
    result = symdp.epsilon(plan, delta, digits=10)
    assert result.digits >= 10
    assert Fraction(low) < result.lower < result.upper < Fraction(high)


def test_more_digits_asked_are_never_fewer_reached(monkeypatch):
    monkeypatch.setattr(costs, "curve_limit", lambda laws, digits: 0.04)
    plan = Gaussian(1, "0.2", relation="replace-one").repeat(3)
    reached = [min(symdp.epsilon(plan, "1e-5", digits=asked).digits, asked) for asked in (6, 12, 20, 40, 100)]
    assert 6 == reached[0] < reached[-1] < 100
    assert reached == sorted(reached)


def test_a_finite_law_with_few_atoms_and_many_steps_is_summed():
    first, second, count = ("0.5", "0.3", "0.2"), ("0.45", "0.32", "0.23"), 60
    truth = 0
    for i in range(count + 1):
        for j in range(count + 1 - i):
            p, q = (
                math.prod(Fraction(x) ** k for x, k in zip(row, (i, j, count - i - j), strict=True))
                for row in (first, second)
            )
            truth += (
                math.comb(count, i)
                * math.comb(count - i, j)
                * max(mp.mpmathify(p) - mp.e * mp.mpmathify(q), 0)
            )
    result = symdp.delta(FinitePair(first, second).repeat(count), 1, direction="remove", digits=25)
    assert (result.method, result.digits >= 25, Fraction(str(truth)) in result) == ("exact sum", True, True)


def test_wide_integer_noise_reaches_many_digits():
    fine, rough = (symdp.epsilon(DiscreteGaussian(300).repeat(10_000), "1e-6", digits=own) for own in (25, 9))
    assert fine.digits >= 25 and rough.lower <= fine.lower <= fine.upper <= rough.upper


def test_a_line_whose_whole_numbers_overflow_is_planned_again_in_balls(monkeypatch):
    plan = compose(
        Laplace(2, "0.3").repeat(20), DiscreteLaplace("4.7").repeat(20), DiscreteLaplace("13.1").repeat(40)
    )
    usual = symdp.epsilon(plan, "1e-5", digits=7)
    monkeypatch.setattr(LaplaceLoss, "outputs", lambda *given: None)
    found = symdp.epsilon(plan, "1e-5", digits=7)
    far = [any(error.name == FAR.name for error in own.errors) for own in (usual, found)]
    assert far == [True, False] and found.digits >= 7
    assert found.lower <= usual.upper and usual.lower <= found.upper


@pytest.mark.parametrize("width", ["0.001", "0.34", "7"])
@pytest.mark.parametrize("t", [-3.0, -0.5, 8.0])
def test_the_outputs_of_a_bounded_range_add_up_to_its_transform(width, t):
    law = RangeEnvelope(Fraction(width))
    weights, losses, errors = law.outputs(t, arb(900), 25.0)
    for k, truth in enumerate(law.mgf_line(t, arb(300), 4, 25.0)):
        terms = (weight * (300j * k * loss).exp() for weight, loss in zip(weights, losses, strict=True))
        found = widened(sum(terms), *errors)
        assert found.overlaps(truth) and found.rad() < 1e-10 * law.mgf_bound(t, 25.0)


def test_a_rare_fixed_size_batch_beside_a_laplace_step_gets_all_its_digits():
    batch = symdp.FixedSizeGaussian(2, 10_000, 4, relation="replace-one")
    found = symdp.epsilon(compose(batch, Laplace(13, relation="replace-one")), "1.1e-20", digits=10)
    # The Laplace step adds at most its own epsilon.
    alone = symdp.epsilon(batch, "1.1e-20", digits=5)
    assert found.bound.digits >= 10 and "tapered" in found.method
    assert alone.lower < found.bound.lower < alone.upper + Fraction(2, 13)
