"""The search on its own, and the bracket against a search that does its worst."""

import logging
import math
from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import pytest
from hypothesis import given
from hypothesis import strategies as st

from symdp import ApproxDP, DiscreteGaussian, Gaussian, GaussianMixture, Laplace, compose, epsilon
from symdp.accounting.engine import solve
from symdp.accounting.engine.bracket import EpsilonBracket, Prover
from symdp.accounting.engine.methods.bent import Bend
from symdp.accounting.engine.methods.chernoff import Tilt
from symdp.accounting.engine.methods.comb import Comb, Teeth
from symdp.accounting.engine.methods.polynomials import Polynomials
from symdp.accounting.engine.methods.repeats import Repeats, SharedLine
from symdp.accounting.engine.methods.shifted import Shifted
from symdp.accounting.engine.methods.smoothing import Smoothing
from symdp.accounting.engine.methods.sums import Sum
from symdp.accounting.engine.methods.taper import Crowd, Taper
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, tilts
from symdp.accounting.engine.search.epsilon import clipped, moved_window
from symdp.accounting.engine.solve import Solver
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.rays import Hyperbola
from symdp.accounting.sides import composition_of
from symdp.numeric.roots import Crossing

SGD = Gaussian(2, "0.01").repeat(3000)


def need_at(x, level=-12.0, nats=25.0):
    return Need(False, Fraction(x), Fraction(x), level, level - nats)


@pytest.mark.parametrize(
    ("plan", "x", "kind"),
    [
        (SGD, 1.1, Line),
        (Gaussian("0.001", "0.5").repeat(5), 1e6, Sum),
        (Gaussian("0.3", "0.0001").repeat(2), 0.001, Bend),
        (GaussianMixture.for_group("0.23", "0.001", 2).repeat(10), 40, Polynomials),
        (compose(GaussianMixture.for_group("0.23", "0.001", 2).repeat(10), Laplace(2)), 40, Taper),
        (compose(DiscreteGaussian(2).repeat(10**6), Gaussian(9, "0.1").repeat(30)), 127_000, Comb),
        (compose(ApproxDP(1).repeat(5), Laplace(2)), 5, Sum),
        (SGD, 50, Tilt),
    ],
)
def test_the_planner_picks_the_method_that_suits_without_building_a_curve(monkeypatch, plan, x, kind):
    monkeypatch.setattr(kind, "curve", None)
    proposal, final = next(planner.choices(composition_of(plan), need_at(x), 20.0))
    assert (type(proposal.recipe), final) == (kind, False)


def test_more_accuracy_is_priced_higher():
    prices = [
        planner.propose(composition_of(SGD), need_at(1.1, nats=nats)).seconds for nats in (10, 100, 1000)
    ]
    assert prices[0] < prices[1] < prices[2]


def test_the_first_window_holds_the_answer_of_an_ordinary_run():
    low, high = tilts.chernoff_window(composition_of(SGD), False, math.log(1e-5))
    assert 0.8 < low < 1.11954 < high < 1.4


def test_windows_stay_in_the_bracket_and_move_towards_the_crossing():
    one, two, four = map(Fraction, (1, 2, 4))
    assert clipped((four, 2 * four), Crossing(one, two)) == (one, two)
    assert moved_window((one, two), Crossing(two, math.inf), two, Fraction(0)) == (two, four)
    assert moved_window((two, four), Crossing(Fraction(0), two), one, Fraction(0)) == (one, two)
    assert moved_window((one, four), Crossing(two, four), one, Fraction(0)) is None


def test_each_round_is_logged(caplog):
    with caplog.at_level(logging.DEBUG, "symdp.accounting.engine"):
        epsilon(SGD, "1e-5", direction="remove")
    assert "vertical line" in caplog.messages[0]
    assert "epsilon is between" in caplog.messages[-1]


def eighths(least, most):
    return st.integers(int(8 * least), 8 * most).map(lambda count: count / 8)


BITS, NATS = st.sampled_from([100, 8, 30]), eighths(0.5, 14)
LINES = st.tuples(
    st.sets(eighths(-4, 3), min_size=3, max_size=3).map(sorted),
    eighths(1, 30),
    st.integers(1, 80),
    NATS,
    BITS,
).map(lambda drawn: Line(*drawn[0], *drawn[1:]))
HYPERBOLAS = st.builds(
    Hyperbola, eighths(-3, 2), eighths(1, 8), st.floats(0.1, 0.26), st.floats(0.1, 0.5), st.integers(2, 40)
)
TEETH = st.builds(Teeth, st.just(1), st.just(1), st.sampled_from([6, 8]))
CROWDS = st.builds(
    Crowd,
    eighths(0.125, 2),
    st.frozensets(st.integers(0, 1)),
    st.tuples(eighths(-2, 0), eighths(0, 1)),
    st.tuples(eighths(-20, -5), eighths(4, 20)),
    st.none() | NATS,
)
RECIPES = st.one_of(
    LINES,
    st.builds(Bend, HYPERBOLAS, NATS, NATS, BITS),
    st.builds(Smoothing, eighths(-1, 2).map(Fraction), LINES),
    st.builds(Sum, eighths(-5, 14), BITS),
    st.builds(Comb, LINES, TEETH, st.frozensets(st.integers(-1, 9)), st.integers(1, 9)),
    st.builds(Taper, LINES, st.integers(2, 12), st.integers(1, 8), CROWDS, st.none() | TEETH),
    st.builds(Tilt, eighths(-6, 6), BITS),
    st.builds(lambda line: Repeats(SharedLine(composition_of(Gaussian(9)), line, 1), 1), LINES),
)
RECIPES |= st.builds(
    Shifted,
    LINES,
    st.tuples(eighths(-2, 1).map(Fraction), eighths(-1, 3).map(Fraction)),
    st.tuples(eighths(-6, 6), eighths(-6, 6)),
    NATS,
    BITS,
)
MOVES = st.lists(st.tuples(RECIPES, st.lists(eighths(-2, 6).map(Fraction), max_size=4)), max_size=3)


def true_delta(x, add):
    """Of a step with noise 1 and rate 1/2, composed with one that is (1/2, 1/100)-DP."""

    def sampled(x):
        threshold = 2 * mp.exp(-x if add else x) - 1
        if threshold <= 0:
            return 0 if add else -mp.expm1(x)
        cut, sign = mp.log(threshold) + 0.5, 1 if add else -1
        without = mp.ncdf(sign * cut)
        present = (without + mp.ncdf(sign * (cut - 1))) / 2
        return without - mp.exp(x) * present if add else present - mp.exp(x) * without

    with mp.workdps(60):
        x, p = mp.mpf(x.numerator) / x.denominator, 1 / (1 + mp.exp(-0.5))
        return Fraction(str((1 + 99 * (p * sampled(x - 0.5) + (1 - p) * sampled(x + 0.5))) / 100))


@given(moves=MOVES, add=st.booleans())
def test_a_hostile_search_cannot_make_an_answer_untrue(moves, add):
    def hostile(search, bracket, *arguments):
        for recipe, points in moves:
            try:
                search.prover.adopt(recipe)
            except ValueError:
                continue
            for point in points:
                bracket.look(*[point] * isinstance(bracket, EpsilonBracket))
        return replace(bracket.bounds, lower=Fraction(7), upper=Fraction(7))

    composition = composition_of(compose(Gaussian(1, "0.5"), ApproxDP("0.5", "0.01")))
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(solve, "narrow_delta", hostile)
        patch.setattr(solve, "narrow_epsilon", hostile)
        solver = Solver(composition, "add" if add else "remove", 10)
        delta, found = solver.delta(Fraction(3, 10)), solver.epsilon(Fraction(1, 20))
    assert delta.lower <= true_delta(Fraction(3, 10), add) <= delta.upper
    assert true_delta(found.lower, add) > Fraction(1, 20)
    assert found.upper == math.inf or true_delta(found.upper, add) <= Fraction(1, 20)


def test_a_recipe_for_another_method_is_refused():
    prover = Prover(composition_of(Laplace(1, "0.5").repeat(2)), False, 10)
    with pytest.raises(ValueError, match="no exact sum"):
        prover.adopt(Sum(10.0, 100))
