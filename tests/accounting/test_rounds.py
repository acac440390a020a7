"""The rounds of a query: how many curves they build, and when they stop."""

import math
from fractions import Fraction as F
from itertools import combinations

import mpmath as mp
import pytest
from flint import arb

from symdp import ApproxDP, FinitePair, Gaussian, RandomizedResponse, compose, delta, epsilon
from symdp.accounting import costs
from symdp.accounting.engine.bracket import EpsilonBracket, Prover
from symdp.accounting.engine.methods.chernoff import Tilt
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, tilts
from symdp.accounting.engine.search.proposal import Proposal
from symdp.accounting.engine.solve import Solver
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import ends, precision

SGD = Gaussian(2, "0.01").repeat(3000)
FEW = Gaussian(1, "0.2").repeat(2)
ONE = Gaussian(1, "0.5")


@pytest.fixture
def built(monkeypatch):
    """The direction and the recipe of each curve that is built."""
    recipes, adopt = [], Prover.adopt
    monkeypatch.setattr(
        Prover, "adopt", lambda own, recipe: recipes.append((own.add, recipe)) or adopt(own, recipe)
    )
    return recipes


def delta_of_one(epsilon, add):
    """The closed form for ONE."""
    with mp.workdps(50):
        cut, sign = mp.log(2 * mp.exp(-epsilon if add else epsilon) - 1) + 0.5, 1 if add else -1
        without = mp.ncdf(sign * cut)
        present = (without + mp.ncdf(sign * (cut - 1))) / 2
        return F(str(without - mp.exp(epsilon) * present if add else present - mp.exp(epsilon) * without))


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("edges", [(-9.0, -0.5, 3.0), (-9.0, -2.0, -1.25), (0.25, 1.0, 3.0)])
def test_a_borrowed_line_gives_the_other_direction_and_leaves_its_own_alone(add, edges):
    composition = composition_of(ONE)
    lender, borrower = Prover(composition, not add, 5), Prover(composition, add, 5)
    lender.adopt(Line(*edges, 16.0, 300, 20.0, 100))(F(1, 4))
    borrower.borrow(lender)
    for prover, x in [(borrower, 0.25), (lender, 0.25), (lender, 0.375)]:
        lower, upper = ends(prover.proof(F(x)))
        assert lower <= delta_of_one(x, prover.add) <= upper < lower + F(1, 500)
    assert borrower.proof.errors(F(1, 4))


def test_only_a_line_of_the_other_direction_is_borrowed_and_never_over_a_curve_of_its_own():
    composition = composition_of(ONE)
    lender, borrower = Prover(composition, False, 5), Prover(composition, True, 5)
    borrower.borrow(lender)
    lender.adopt(Tilt(2.0, 64))
    borrower.borrow(lender)
    assert borrower.proof is None
    lender.adopt(Line(-4.0, 0.5, 4.0, 12.0, 6, 25.0, 120))
    own = borrower.adopt(Tilt(-3.0, 64))
    borrower.borrow(lender)
    assert borrower.proof is own
    for stranger in (Prover(composition, False, 5), Prover(composition_of(FEW), True, 5)):
        with pytest.raises(ValueError, match="same composition"):
            stranger.borrow(lender)


def test_a_slack_spares_the_dear_round(built):
    exact = F("2.922917962")
    found = Solver(composition_of(FEW), "remove", 30, lambda lower, upper: math.inf).epsilon(F("1e-5"))
    assert len(built) == 1 and found.lower < exact + F("1e-5") and exact - F("1e-5") < found.upper < 3


@pytest.mark.parametrize("quantity", ["epsilon", "delta"])
def test_a_slack_is_met_and_cheap_digits_are_still_taken(quantity):
    def width(plan, given, slack):
        found = getattr(Solver(composition_of(plan), "remove", 30, slack), quantity)(given)
        return (found.upper - found.lower) / found.lower

    given = F("1e-5") if quantity == "epsilon" else F(1)
    assert F("1e-20") < width(FEW, given, lambda lower, upper: lower / 10**8) <= F("1e-8")
    assert width(SGD, given, lambda lower, upper: math.inf) <= F("1e-30")


@pytest.mark.parametrize("digits", [10, 30])
def test_an_ordinary_run_takes_one_line_for_both_directions(built, digits):
    assert epsilon(SGD, "1e-5", digits=digits).digits >= digits
    assert delta(SGD, 1, digits=digits).digits >= digits
    assert [(add, type(recipe)) for add, recipe in built] == [(False, Line)] * 2


@pytest.mark.parametrize(
    ("noise", "rate", "steps", "target"),
    [(1, "0.001", 10, "1e-6"), ("0.8", "1e-5", 10**7, "1e-9"), ("0.6", "0.001", 1000, "1e-6")],
)
def test_the_first_window_holds_an_answer_that_one_large_loss_decides(noise, rate, steps, target):
    plan = Gaussian(noise, rate).repeat(steps)
    low, high = tilts.chernoff_window(composition_of(plan), False, math.log(float(target)))
    found = epsilon(plan, target, digits=3)
    assert high / 2 < low < found.lower < found.upper < high


def test_the_larger_direction_goes_first_and_the_other_is_only_checked(built):
    plan = compose(FinitePair(["0.9", "0.1"], ["0.999", "0.001"]).repeat(40), Gaussian(1, "0.5"))
    turned = compose(FinitePair(["0.999", "0.001"], ["0.9", "0.1"]).repeat(40), Gaussian(1, "0.5"))
    for own, add in [(plan, False), (turned, True)]:
        built.clear()
        assert epsilon(own, "1e-9", digits=10).digits >= 10
        assert built[0][0] == add and sum(side != add for side, _ in built) <= 1


def test_a_curve_is_followed_beyond_a_window_that_just_missed(monkeypatch, built):
    monkeypatch.setattr(tilts, "chernoff_window", lambda *_: (F("1.15"), F("1.4")))
    found = epsilon(SGD, "1e-5", digits=8, direction="remove")
    assert found.digits >= 8 and len(built) <= 2


@pytest.mark.parametrize(("ceiling", "most"), [("1.12", 1), ("0.3", 9)])
def test_a_ceiling_moves_the_first_window_and_proves_nothing(monkeypatch, built, ceiling, most):
    monkeypatch.setattr(tilts, "chernoff_window", lambda *_: (F(5), F("5.2")))
    found = Solver(composition_of(SGD), "remove", 4).epsilon(F("1e-5"), ceiling=F(ceiling))
    assert F("1.119") < found.lower < F("1.11954") and F("1.11953") < found.upper < F("1.12")
    assert len(built) <= most


def test_patience_limits_the_curves_after_the_first(built):
    found = Solver(composition_of(FEW), "remove", 30, patience=0.02).epsilon(F("1e-5"))
    assert F("1e-20") < found.upper - found.lower < F("1e-3")
    assert F("2.9229") < (found.lower + found.upper) / 2 < F("2.9230")


@pytest.mark.parametrize("fault", ["no number", "too wide", "gives up"])
@pytest.mark.parametrize("query", [epsilon, delta])
def test_more_digits_never_give_fewer_although_the_methods_fail_when_asked_for_many(
    monkeypatch, query, fault
):
    choices = planner.choices

    def failing(composition, need, limit):
        if need.level - need.goal < 32:
            return choices(composition, need, limit)
        line = Line(-4.0, 0.5, 4.0, 12.0, 2, 5.0, 60)
        recipe = {"no number": Tilt(-0.5, 64), "too wide": line, "gives up": Tilt(2.0, 64)}[fault]
        return iter([(Proposal(0.0, recipe), fault != "no number")])

    monkeypatch.setattr(planner, "choices", failing)
    monkeypatch.setattr(planner, "first_look", lambda *_: None)
    monkeypatch.setattr(planner, "upgraded", lambda *_: None)
    given = "1e-5" if query is epsilon else 1
    reached = {
        asked: query(SGD, given, digits=asked, direction="remove").digits for asked in (5, 9, 13, 20, 60)
    }
    assert reached[9] >= 9 and reached[60] < 60
    # A search that falls short may have one digit more by luck, from where its last curve happens to end.
    sure = {asked: asked if digits >= asked else digits - 1 for asked, digits in reached.items()}
    assert all(reached[more] >= sure[few] for few, more in combinations(reached, 2))


def test_the_first_window_sees_a_sampled_record_that_is_barely_likelier_than_delta():
    plan = Gaussian("0.2", "1e-4").repeat(20)
    low, high = tilts.chernoff_window(composition_of(plan), False, math.log(1e-3))
    assert low / 2 < epsilon(plan, "1e-3", digits=2).upper < 2 * high


def test_a_caller_who_needs_no_upper_end_gets_none_from_one_direction():
    solver = Solver(composition_of(SGD), "both", 5, lambda lower, upper: math.inf if lower > F("1e-5") else 0)
    found, leak = solver.epsilon(F("1e-5")), solver.delta(F(1))
    assert (found.upper, leak.upper) == (math.inf, 1) and 1 < found.lower < F("1.11954")
    assert solver.delta(F(2)).upper < F("1e-5")


def test_the_greatest_loss_is_told_from_a_near_epsilon_and_given_to_the_digits():
    prover = Prover(composition_of(ONE), True, 5)
    with mp.workdps(60):
        truth = F(str(mp.log(2)))
    assert prover.beyond(truth + F("1e-30")) and not prover.beyond(truth - F("1e-30"))
    lower, upper = prover.top()
    assert truth - F("1e-11") < lower < truth < upper < truth + F("1e-11")


@pytest.mark.parametrize("t", [0.0, 1.0, 7.0, 7.5, -2.0])
def test_the_transform_of_a_sampled_gaussian_at_a_whole_tilt(t):
    def tilted(x):
        return mp.npdf(x) * (0.75 + 0.25 * mp.exp(x / 2 - 0.125)) ** (t + 1)

    with mp.workdps(30), precision(128):
        truth = F(str(mp.quad(tilted, mp.linspace(-20, 24, 12))))
        upper = ends(SubsampledNormal.of(F(1, 4), F(1, 2)).mgf_bound(t, 12.0))[1]
    assert -F("1e-25") < upper / truth - 1 < (F("1e-25") if t in (0, 1, 7) else F("1e-4"))


@pytest.mark.parametrize("add", [False, True])
def test_a_single_step_raises_the_lower_end_of_epsilon_only_where_it_leaks_more(add):
    level = delta_of_one(0.25, add)
    bracket = EpsilonBracket(Prover(composition_of(ONE.repeat(3)), add, 5), level, F(0))
    looks = [bracket.look_at_single_steps(F(x)) for x in ("0.2499", "0.1", "0.2501")]
    assert (looks, bracket.bounds.lower) == ([True, True, False], F("0.2499"))


def test_epsilon_out_of_reach_lies_above_that_of_one_step(monkeypatch):
    alone = epsilon(ONE, "1e-9", digits=5)
    monkeypatch.setattr(planner, "first_look", lambda *_: None)
    monkeypatch.setattr(planner, "choices", lambda *_: iter([(Proposal(0.0, Tilt(5.0, 64)), True)]))
    found = epsilon(ONE.repeat(2), "1e-9", digits=5, direction="remove")
    assert alone.lower - F(1, 100) < found.lower < alone.upper < found.upper < math.inf


def test_a_long_mass_at_infinity_is_added_as_a_ball():
    prover = Prover(composition_of(ApproxDP(1, "1e-20").repeat(100)), False, 10)
    lower, upper = prover.with_escape(arb(0), 64)
    assert lower < 1 - (1 - F("1e-20")) ** 100 < upper < lower * (1 + F("1e-30"))
    assert lower.denominator.bit_length() < 1000


def test_a_dear_delta_is_first_looked_at_roughly(monkeypatch, built):
    exact = delta(SGD, 1, digits=12, direction="remove")
    monkeypatch.setattr(costs, "WORTH_PLANNING", 0.0)
    monkeypatch.setattr(planner, "first_look", lambda *_: None)
    found = delta(SGD, 1, digits=12, direction="remove")
    assert found.digits >= 12 and found.overlaps(exact)
    blind, rough, last = (recipe.nats for _, recipe in built)
    assert rough < last < blind


@pytest.mark.parametrize("escapes", [False, True])
def test_a_minute_delta_in_one_direction_is_not_followed_to_its_digits(built, escapes):
    """At this epsilon the finite losses give about 1e-14 for add, and below 1e-400 for remove."""
    special = {"relation": "replace-special"}
    steps = [RandomizedResponse("0.051", 19, **special), Gaussian(12, "0.0009", **special).repeat(41)]
    if escapes:
        steps.append(Gaussian(0, "0.001", **special))
    found = delta(compose(*steps), "2.97977" if escapes else "2.97877", digits=5)
    assert built[0][0] is not escapes and len(built) <= 4
    largest = delta(compose(*steps), "2.97977" if escapes else "2.97877", direction="add", digits=5)
    assert found.digits >= 5
    assert found.lower <= (F(1, 1000) if escapes else largest.lower) * (1 + F(1, 10**4))
    assert found.upper >= (F(1, 1000) if escapes else largest.lower)
