"""A curve for the narrow steps, shifted by each atom of the wide ones."""

import math
from fractions import Fraction

import pytest

import symdp
from symdp import (
    ApproxDP,
    DiscreteGaussian,
    DiscreteLaplace,
    FinitePair,
    Gaussian,
    GaussianMixture,
    Laplace,
    compose,
)
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, shifted, sums, two_sided
from symdp.accounting.laws.offers import Need
from symdp.accounting.sides import composition_of


@pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])
@pytest.mark.parametrize("epsilon", ["0.02", "2.99", "9.01"])
def test_it_meets_its_need_and_the_exact_sum(epsilon, add):
    steps = GaussianMixture.for_group(8, "0.6", 3), ApproxDP(3, "0.01").repeat(3), Gaussian(0, "0.1")
    composition, x = composition_of(compose(*steps)), Fraction(epsilon)
    exact = sums.propose(composition, Need(add, x, x, -5.0, -60.0)).recipe.curve(composition, add)
    recipe = shifted.propose(composition, Need(add, x, x, -5.0, -25.0), math.inf, planner.propose).recipe
    curve = recipe.curve(composition, add)
    assert curve(x).rad() < math.exp(-25)
    for point in (x, x + 1, x / 2):
        assert curve(point).overlaps(exact(point))


def test_an_epsilon_just_beside_an_atom_reaches_its_digits():
    group = GaussianMixture.for_group("7.7", "0.001", 2).repeat(4)
    plan = compose(DiscreteGaussian("0.11").repeat(6), group, DiscreteLaplace("0.059", 9).repeat(9))
    result = symdp.epsilon(plan, "4.2e-14", digits=10)
    assert (result.method, result.digits >= 10) == ("sum over atoms", True)


@pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])
def test_steps_on_three_scales_leave_the_narrowest_unlisted(add):
    table = ["0.2", "0.3", "0.5"], ["0.2001", "0.3002", "0.4997"]
    steps = FinitePair(*table).repeat(12), ApproxDP("0.03").repeat(20), ApproxDP(5).repeat(3)
    composition, x = composition_of(compose(*steps)), Fraction("15.1801")
    exact = sums.propose(composition, Need(add, x, x, -5.0, -60.0)).recipe.curve(composition, add)
    need = Need(add, x, x, -5.0, -30.0)
    recipe = shifted.propose(composition, need, math.inf, planner.propose).recipe
    curve = recipe.curve(composition, add)
    assert shifted.sparse(composition, need) and recipe.unlisted == {0}
    assert curve(x).rad() < math.exp(-30)
    assert all(curve(own).overlaps(exact(own)) for own in (x, x + Fraction(1, 999), x / 2))


@pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])
def test_atoms_may_shift_a_curve_that_is_no_plain_line(add):
    loss = composition_of(compose(DiscreteGaussian("0.9").repeat(20), Laplace(9).repeat(4)))
    x = Fraction(2846, 100)
    exact = sums.propose(loss, Need(add, x, x, -10.0, -60.0)).recipe.curve(loss, add)
    recipe = shifted.propose(loss, Need(add, x, x, -10.0, -35.0), math.inf, planner.propose).recipe
    curve = recipe.curve(loss, add)
    assert not isinstance(recipe.inner, Line) and curve(x).rad() < math.exp(-35)
    assert all(curve(own).overlaps(exact(own)) for own in (x + Fraction(k, 7) for k in range(-5, 5)))


@pytest.mark.parametrize("within", [1.0, math.inf])
def test_atoms_that_would_not_fit_are_not_listed_to_plan_with(monkeypatch, within):
    composition = composition_of(compose(ApproxDP("0.8").repeat(54_000), Gaussian(30)))
    need = Need(False, Fraction(43_000), Fraction(43_000), -22_830.0, -22_844.0)
    assert shifted._choices(composition, need, 1)
    monkeypatch.setattr(shifted.Parts, "atoms", lambda *_: pytest.fail("the atoms were listed"))
    assert shifted.propose(composition, need, within, planner.propose) is None


def test_a_hyperbola_meets_its_need_below_zero_where_it_reads_the_other_direction():
    batches = symdp.FixedSizeGaussian("4.1", 10_000, 1, relation="replace-special").repeat(2)
    composition, x = composition_of(batches), Fraction("-0.01")
    need = Need(True, x, x, -8.0, -15.0)
    value = two_sided.propose(composition, need).recipe.curve(composition, True)(x)
    # Almost every loss is above this threshold.
    assert value.rad() < math.exp(need.goal) and float(value) == pytest.approx(-math.expm1(x), rel=1e-4)
