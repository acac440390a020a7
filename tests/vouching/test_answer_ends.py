"""The ends of an answer where they come from a shortcut: another direction's line, one step, or an excess."""

import math
from fractions import Fraction
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb
from scipy.special import ndtr

from symdp.accounting import queries, sides
from symdp.accounting.engine.bracket import Bounds, EpsilonBracket, Prover, floored
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.smoothing import SmoothedCurve
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.solve import Direction, Solver
from symdp.accounting.laws.finite import RationalPair
from symdp.accounting.laws.normal import Normal
from symdp.accounting.sides import Query

from .law_truths import close, delta_of, holds, pair_of

LEAKY = RationalPair(((Fraction(1, 5), Fraction(3, 5)), (Fraction(7, 10), Fraction(1, 5))))
GAUSSIAN = Composition([(Normal(Fraction(1)), 1)])
MIXED = Composition([(LEAKY, 1), (Normal(Fraction(1)), 1)])
LINE = Line(-2.0, 0.25, 2.0, 14.0, 20, 30.0, 80)


def gaussian_delta(epsilon):
    return ndtr(0.5 - epsilon) - np.exp(epsilon) * ndtr(-0.5 - epsilon)


def finite_part(epsilon, add):
    p, q = (side[:2] for side in pair_of(LEAKY)[:: -1 if add else 1])
    return p @ gaussian_delta(epsilon - np.log(p / q))


@pytest.mark.parametrize("add", [False, True])
def test_a_line_around_both_poles_serves_both_directions(add):
    first, second = Prover(MIXED, add, 6), Prover(MIXED, not add, 6)
    first.adopt(LINE)(Fraction(1, 2))
    second.borrow(first)
    for prover in (first, second):
        found, truth = prover.proof(Fraction(1, 2)), finite_part(0.5, prover.add)
        assert holds(found, truth) and close(found, truth, 1e-6)


def test_only_a_line_is_lent_and_only_to_a_prover_without_a_curve_of_its_own():
    first, second = Prover(MIXED, False, 6), Prover(MIXED, True, 6)
    second.borrow(first)
    assert second.proof is None
    first.adopt(SimpleNamespace(curve=lambda *_: SimpleNamespace(method="another", bits=53)))
    second.borrow(first)
    assert second.proof is None
    own = second.adopt(LINE)
    first.adopt(LINE)
    second.borrow(first)
    assert second.proof is own


@pytest.mark.parametrize(("composition", "add"), [(MIXED, False), (GAUSSIAN, True)])
def test_a_curve_is_not_lent_to_the_same_direction_or_another_plan(composition, add):
    with pytest.raises(ValueError, match="other direction"):
        Prover(composition, add, 6).borrow(Prover(MIXED, False, 6))


def test_a_delta_below_every_float_is_not_floored():
    delta = Bounds(Fraction(1, 10**401), Fraction(1, 10**400), "")
    assert floored(delta) == delta


def test_a_long_mass_at_infinity_is_rounded_outwards_and_a_short_one_kept():
    lower, upper = Prover(Composition([(LEAKY, 1300)]), False, 6).with_escape(arb(0), 400)
    assert 1 - Fraction(9, 10) ** 1299 < lower < 1 - Fraction(9, 10) ** 1300 < upper < 1
    assert Prover(MIXED, False, 6).with_escape(arb(0), 53) == (Fraction(1, 10),) * 2


def test_one_step_raises_the_lower_end_of_epsilon_only_where_it_leaks_too_much():
    bracket = EpsilonBracket(Prover(GAUSSIAN, False, 6), Fraction(gaussian_delta(2.5)), Fraction(0))
    assert [bracket.look_at_single_steps(Fraction(epsilon)) for epsilon in (2, 3, 1)] == [True, False, True]
    assert (bracket.bounds.lower, bracket.bounds.upper) == (2, math.inf)


def answer_with(monkeypatch, query, guarantee, excess, curve=None):
    """The answer for a plan whose pairs have this guarantee and curve, and which otherwise attains 0."""
    prover = Prover(GAUSSIAN, False, 6)
    if curve:
        curve.method, curve.bits = "made up", 100
        prover.adopt(SimpleNamespace(curve=lambda *_: curve))
    solver = SimpleNamespace(directions=[SimpleNamespace(prover=prover)])
    monkeypatch.setattr(sides, "composition_of", lambda plan: GAUSSIAN)
    monkeypatch.setattr(Query, "solver", lambda *_: solver)
    monkeypatch.setattr(Query, "asked_of", lambda *_: Bounds(*map(Fraction, guarantee), ""))
    monkeypatch.setattr(sides, "reached", lambda *_: Bounds(Fraction(0), Fraction(0), ""))
    return sides.answer(
        SimpleNamespace(tight=False, tight_alone=False, excess=lambda: Fraction(excess)), query
    )


@pytest.mark.parametrize(("excess", "lower"), [("1e-10", "0.0999999999"), ("2e-9", "0")])
def test_a_delta_is_attained_but_for_the_excess_if_that_does_not_show(excess, lower, monkeypatch):
    found = answer_with(monkeypatch, Query("delta", Fraction(1), "both", 6), ("0.1", "0.5"), excess)
    assert found.lower <= Fraction(lower) < found.lower + Fraction("1e-10")
    assert (found.upper, found.tight) == (0.5, False)


@pytest.mark.parametrize(
    ("radius", "excess", "shown"), [(0, "4e-10", True), (0, "6e-10", False), (4e-10, "4e-10", False)]
)
def test_an_epsilon_is_attained_where_delta_less_the_excess_is_still_too_great(
    radius, excess, shown, monkeypatch
):
    def curve(epsilon):
        """It is 1/4 at 1/2, and 5e-10 more at a hundred-millionth less."""
        return arb(0.3 - float(epsilon) / 10, radius)

    query = Query("epsilon", Fraction(1, 4), "both", 6)
    assert (
        answer_with(monkeypatch, query, ("0.5", "0.75"), excess, curve).lower
        == Fraction("0.499999995") * shown
    )
    assert answer_with(monkeypatch, query, ("0", "0.75"), excess, curve).lower == 0


def test_a_public_answer_runs_from_what_is_attained_to_the_guarantee():
    guarantee = Bounds(Fraction(3), Fraction(4), "a method")
    tight, loose = (queries.two_sided(guarantee, attained, 6) for attained in (None, Fraction(1)))
    assert (tight.lower, tight.upper, tight.tight, tight.bound) == (3, 4, True, None)
    assert (loose.lower, loose.upper, loose.tight, loose.bound) == (1, 4, False, tight)


@pytest.mark.parametrize(
    ("direction", "adds"), [("remove", [False]), ("add", [True]), ("both", [False, True])]
)
def test_a_solver_answers_for_its_directions(direction, adds):
    p, q = pair_of(LEAKY)
    for law, pair in (
        (LEAKY, (p, q)),
        (RationalPair(tuple(own[::-1] for own in LEAKY.masses[::-1])), (q, p)),
    ):
        found = Solver(Composition([(law, 1)]), direction, 9).delta(Fraction(1, 2))
        truth = max(delta_of(*pair[:: -1 if add else 1], 0.5) for add in adds)
        assert float(found.upper) == pytest.approx(truth)


def test_the_start_of_a_search_is_no_lower_end(monkeypatch):
    monkeypatch.setattr(Direction, "epsilon", lambda _, delta, start, ceiling: Bounds(start, start + 1, ""))
    found = Solver(GAUSSIAN, "both", 6).epsilon(Fraction(1, 2), Fraction(3))
    assert (found.lower, found.upper) == (0, 4)


def test_a_smoothed_curve_allows_for_the_worst_ends_of_its_two_curves():
    """With next to no noise, the excess is at most 4 times the difference of the curves."""
    curves = {"_weak": lambda _: arb(0.5, 0.01), "_strong": lambda _: arb(0.55, 0.01)}
    found = SmoothedCurve.__call__(SimpleNamespace(bits=60, _mu=Fraction(1, 10**6), **curves), Fraction(1))
    assert found.contains(0.49 - 4 * (0.56 - 0.49)) and found.contains(0.51)
