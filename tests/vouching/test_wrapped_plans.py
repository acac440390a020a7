"""A table that is sampled, or repeated and selected, against the exact outputs of doing so."""

import math
from fractions import Fraction
from itertools import permutations

import numpy as np
import pytest
from flint import arb
from scipy import optimize, stats

import symdp
from symdp import GDP, ZCDP, ApproxDP, FinitePair, Gaussian, Group, Laplace, PoissonSampled, RepeatAndSelect
from symdp.accounting import inner, verdicts
from symdp.accounting.engine.chart import Chart
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.solve import Bounds, Solver
from symdp.accounting.laws.selection import Runs
from symdp.accounting.sides import composition_of
from symdp.mechanisms import poisson_sampled, repeat_and_select
from symdp.mechanisms.base import Aim
from symdp.numeric.balls import ball, precision

from .law_truths import delta_of, pair_of
from .step_truths import (
    NOTHING,
    REPLACED,
    all_same,
    attained,
    binomial,
    is_exactly,
    of_counts,
    of_pair,
    renyi,
    same,
)

P, Q = np.array([0.3, 0.4, 0.25, 0.05]), np.array([0.05, 0.25, 0.3, 0.4])
TABLE, MIXED = FinitePair(P.tolist(), Q.tolist()), 0.3 * P + 0.7 * Q
each_way = pytest.mark.parametrize("add", [False, True])
each_shape = pytest.mark.parametrize("shape", [1, "inf"])


def way(add):
    return "add" if add else "remove"


def curve(p, q, epsilon, add):
    return delta_of(*((q, p) if add else (p, q)), epsilon)


def leak(law, epsilon, add):
    return float(Solver(Composition([(law, 1)]), way(add), 4).delta(Fraction(epsilon)).upper)


@each_way
def test_the_guarantee_of_a_sample(add):
    """It is exact when the record is removed, and otherwise that of the table turned round."""
    step, (p, q) = PoissonSampled(TABLE, "0.3"), (Q, P) if add else (P, Q)
    for epsilon in (0, 0.2):
        truth = delta_of(0.3 * p + 0.7 * q, q, epsilon)
        assert step.guarantee("delta", Fraction(epsilon), add, 9) == pytest.approx(truth)
        assert truth >= curve(MIXED, Q, epsilon, add) - 1e-12
    assert step.guarantee("epsilon", Fraction(truth), add, 9) == pytest.approx(0.2)
    assert step.guarantee("delta", Fraction(1), add, 9) == pytest.approx(delta_of(0.3 * p + 0.7 * q, q, 1))
    assert step.guarantee("epsilon", Fraction(1, 2), add, 9) == step.guarantee("delta", math.inf, add, 9) == 0
    assert PoissonSampled(Gaussian(1), "0.3").guarantee("epsilon", Fraction(0), add, 9) == math.inf


def test_the_ends_of_a_sample_are_rounded_to_the_safe_side():
    step = PoissonSampled(ApproxDP(1), "0.3")
    assert step.guarantee("epsilon", Fraction(0), False, 9) < 0.42
    with precision(2000):
        rate = arb(3) / 10
        assert ball(step.guarantee("epsilon", Fraction(0), False, 9)) > (1 - rate + rate * arb(1).exp()).log()
        assert 1 - rate + rate * ball(step._inner_epsilon(Fraction(1), 9)).exp() < arb(1).exp()


def test_the_pair_drawn_for_a_sample_is_just_above_it():
    law = poisson_sampled._drawn_pair.__wrapped__(PoissonSampled(TABLE, "0.3"))
    for add in (False, True):
        for epsilon in (0, 0.1, 0.27, 0.4, 0.85, 1):
            assert -1e-12 < leak(law, epsilon, add) - curve(MIXED, Q, epsilon, add) < 1e-3


@each_way
def test_a_run_that_is_cut_down_to_two_tests_leaks_as_much_at_its_aim(add):
    step = PoissonSampled(TABLE, "0.3")
    aim = Aim(Fraction(1), Fraction(1, 10), way(add), 6, step.repeat(1))
    p, q = pair_of(step._cut_down(composition_of(TABLE), aim, 1, Fraction(1), aim.delta))
    assert all(
        curve(p, q, x, own) < curve(MIXED, Q, x, own) + 1e-9 for x in (0, 0.1, 0.5) for own in (False, True)
    )
    there = -math.log(0.7 + 0.3 / math.e) if add else math.log(0.7 + 0.3 * math.e)
    assert curve(p, q, there, add) == pytest.approx(curve(MIXED, Q, there, add))


def test_a_test_among_other_steps_is_moved_to_where_it_shows_enough():
    """The table's delta is 0.3 at e^epsilon = 4/3, where its best test accepts two outputs and not one."""
    step = PoissonSampled(TABLE, "0.3")
    aim = Aim(Fraction(1), Fraction(3, 10), "remove", 6, step.repeat(2), jointly=True)
    p, q = pair_of(step._cut_down(composition_of(TABLE), aim, 2, Fraction(1), aim.delta))
    assert all(
        curve(p, q, x, own) < curve(MIXED, Q, x, own) + 1e-9 for x in (0, 0.1, 0.5) for own in (False, True)
    )
    there = math.log(0.7 + 0.3 * 4 / 3)
    assert curve(p, q, there, False) == pytest.approx(curve(MIXED, Q, there, False), rel=1e-3)


def test_samples_that_are_known_exactly():
    assert is_exactly(PoissonSampled(TABLE, "0.3"), of_pair(MIXED, Q))
    assert is_exactly(PoissonSampled(TABLE, 1), of_pair(P, Q)) and is_exactly(
        PoissonSampled(TABLE, 0), NOTHING
    )
    assert is_exactly(PoissonSampled(GDP(0), "0.3"), NOTHING)
    assert PoissonSampled(TABLE, "0.3").moments() is None is PoissonSampled(ZCDP(1), 1).moments()
    assert not PoissonSampled(ZCDP(1), 1).tight and not PoissonSampled(ZCDP(1), "0.3").tight
    assert [
        PoissonSampled(own, "0.3").tight_alone for own in (GDP(1).repeat(2), ZCDP(1), ZCDP(1).repeat(2))
    ] == [True, True, False]


def test_a_sample_of_sampled_steps_is_not_called_tight():
    assert not PoissonSampled(Gaussian(1, "0.5").repeat(2), "0.3").tight
    assert not Group(PoissonSampled([GDP(1), symdp.ShuffledGaussian(5, 2)], "0.3"), 2).tight


def test_a_sample_of_a_bound_attains_the_sampled_gaussian_and_bounds_its_divergences():
    step, x = PoissonSampled(ZCDP("0.08"), "0.3"), np.linspace(-9, 9, 901)
    assert same(attained(step)[-1], of_counts([0.7, 0.3], 0.4))
    ratio = 0.7 + 0.3 * np.exp(0.4 * x - 0.08)
    truth = math.log(stats.norm.pdf(x) @ ratio**2 / 50)
    assert truth - 1e-9 < renyi(step.moments(), 2) < 1.01 * truth


def test_a_sample_needs_a_relation_and_steps_that_allow_it():
    assert (
        PoissonSampled(Gaussian(1, relation=REPLACED), 1).tight
        and PoissonSampled(GDP(1), 0, relation=REPLACED).tight
    )
    fixed = symdp.FixedSizeGaussian(1, 9, 2)
    for plan in (Gaussian(1, relation=REPLACED), fixed, Group(fixed, 2)):
        with pytest.raises(symdp.Unsupported):
            PoissonSampled(plan, "0.3")


def test_a_group_in_a_sample():
    truth = of_counts(binomial(3, 0.3), 0.4)
    assert is_exactly(Group(PoissonSampled([Gaussian(5).repeat(3), GDP("0.2")], "0.3"), 3), truth)
    assert Group(PoissonSampled(Laplace(1, "0.5"), "0.3"), 3).stands_for() == Laplace(1, "0.15").grouped(3)
    assert Group(PoissonSampled(GDP(1), 1), 3).stands_for() == GDP(1).grouped(3)
    assert is_exactly(Group(PoissonSampled(GDP(0).repeat(2), "0.3"), 3), NOTHING)
    group = Group(PoissonSampled(ApproxDP("0.1").repeat(2), "0.3"), 2)
    assert (
        not group.tight and group.law() == PoissonSampled(ApproxDP("0.1").repeat(2).grouped(2), "0.51").law()
    )
    nearly = PoissonSampled(ApproxDP("0.1").repeat(2), 1 - Fraction(1, 10**20))
    assert Group(nearly, 2).law() == PoissonSampled(ApproxDP("0.1").repeat(2).grouped(2), 1).law()


def chart_of(step, add):
    return Chart(composition_of(step).laws, add, -40)


def blurred(monkeypatch, truth, blur):
    """Every chart has the point at 1 as low in its ball as can be, and the others as high."""

    def deltas(self, points, _):
        return [arb(truth(x) + (blur if x == 1 else -blur), 1.001 * blur) for x in points]

    monkeypatch.setattr(Chart, "deltas", deltas)


@each_way
@pytest.mark.parametrize(("blur", "level"), [(0, None), (0, Fraction(1, 10)), (1e-7, Fraction(1, 10))])
def test_the_best_tests_of_a_gaussian_are_allowed_and_nearly_best(add, blur, level, monkeypatch):
    if blur:
        blurred(monkeypatch, lambda x: stats.norm.cdf(0.5 - x) - math.exp(x) * stats.norm.cdf(-0.5 - x), blur)
    ((p, q),) = verdicts.best_tests(chart_of(GDP(1), add), [Fraction(1)], level)
    assert 0 < stats.norm.sf(stats.norm.isf(float(q)) - 1) - p < 1e-3 and 0 < q - stats.norm.sf(1.5) < 1e-3
    assert verdicts.best_tests(chart_of(TABLE, add), [Fraction(3)], level) == [verdicts.NO_TEST] or blur


@pytest.mark.parametrize("blur", [1e-13, 1e-7])
def test_a_best_test_takes_the_safe_end_of_each_interval(blur, monkeypatch):
    """The pair has two outcomes, so accepting at random leaves no room for an end that is not safe."""
    blurred(monkeypatch, lambda x: 0.3 - 0.05 * math.exp(x), blur)
    ((p, q),) = verdicts.best_tests(chart_of(TABLE, False), [Fraction(1)], Fraction(1))
    assert 0.05 < q < 0.051 and 0.299 < p < 1 - 0.7 * (1 - q) / 0.95


@pytest.mark.parametrize("bits", range(30, 36))
def test_a_best_test_is_rounded_to_the_safe_side(bits, monkeypatch):
    """First the pair has two outcomes. Then its curve is level from 1 on, which proves only the test
    (1/4, 0) and those that also accept at random."""

    def best(curve):
        with precision(200):
            monkeypatch.setattr(Chart, "deltas", lambda _, points, blur: [*map(found.get, points)])
            found = {x: curve(ball(x)) for x in (Fraction(1, 2), Fraction(1), Fraction(3, 2))}
        return verdicts.best_tests(chart_of(TABLE, False), [Fraction(1)], Fraction(1), [Fraction(1, 2)])[0]

    monkeypatch.setattr(verdicts, "BITS", bits)
    p, q = best(lambda x: (6 - x.exp()) / 20)
    assert Fraction(1, 20) <= q and 0.299 < p <= 1 - 14 * (1 - q) / 19
    p, q = best(lambda x: (2 - x.min(1)) / 4)
    assert 0.3 < p <= (1 + 3 * q) / 4
    assert best(lambda x: arb(0, 1)) == verdicts.NO_TEST


def test_a_best_test_of_a_tiny_loss_keeps_most_of_it():
    ((p, q),) = verdicts.best_tests(
        chart_of(GDP("1e-6"), False), [Fraction(1, 10**6)], Fraction(1), [Fraction(1, 1000)]
    )
    assert 0.99 < (p - q) / (1e-6 * stats.norm.pdf(1)) < 1


def test_a_test_is_rounded_to_a_worse_one():
    p, q = verdicts._rounded(arb("0.5 +/- 0.01"), arb("0.2 +/- 0.01"))
    assert 0.489 < p < Fraction("0.49") and Fraction("0.21") < q < 0.211
    with precision(200):
        p, q = verdicts._rounded(arb(2) / 3, arb(1) / 3)
    assert p < Fraction(2, 3) and q > Fraction(1, 3)
    assert (
        verdicts._rounded(arb(0.2), arb(0.5)) == verdicts._rounded(arb(0, 1), arb(1, 1)) == verdicts.NO_TEST
    )


def test_three_outcomes_allow_no_better_test_than_the_two():
    draw, kept = np.random.default_rng(0), 0
    for _ in range(200):
        (q1, p1), (p2, q2) = (
            sorted(Fraction(int(n), 100) for n in draw.integers(1, 99, 2)) for _ in range(2)
        )
        p, q = verdicts.three_outcomes((p1, q1), (q2, p2))
        assert sum(p) == sum(q) == 1 and min(*p, *q) >= 0 and (p[1], q[1]) == (p1, q1)
        for epsilon in (-1, -0.3, 0, 0.3, 1):
            tests = [(0, 0), (1, 1), (p1, q1), (1 - p2, 1 - q2)]
            assert delta_of(p, q, epsilon) < max(a - math.exp(epsilon) * b for a, b in tests) + 1e-12
        kept += (p[2], q[2]) == (p2, q2)
    assert kept > 10


def selected(shape, order):
    """The chances of each output of the best of 3 runs on average, and of no run, if outputs rank so."""

    def generating(x):
        return np.exp(3 * (x - 1)) if shape == "inf" else x / (3 - 2 * x)

    return [np.diff([0, *generating(np.cumsum([0, *own[list(order)]]))]) for own in (P, Q)]


def worst_selection(shape, epsilon, add):
    return max(curve(*selected(shape, order), epsilon, add) for order in permutations(range(4)))


def shift(shape, add):
    """What selection adds to the loss, after Koskela, Redberg and Wang."""
    if shape == "inf":
        return 3 * delta_of(P, Q, 0)
    return 2 * optimize.brentq(lambda x: math.expm1(x) - 2 * curve(P, Q, x, not add), 0, 2, xtol=1e-14)


@each_shape
@each_way
def test_the_guarantee_of_a_selection(shape, add):
    step, lost = RepeatAndSelect(TABLE, 3, shape), shift(shape, add)
    for epsilon in (0.1, lost + 1.5):
        found = step.guarantee("delta", Fraction(epsilon), add, 9)
        assert found == pytest.approx(min(3 * curve(P, Q, max(epsilon - lost, 0), add), 1))
        assert found >= worst_selection(shape, epsilon, add)
    assert step.guarantee("epsilon", found, add, 9) == pytest.approx(lost + 1.5)
    assert step.guarantee("epsilon", Fraction(1), add, 9) == 0 and not step.tight
    # The pair's curve is the greatest convex one under the guarantee, so both reach 0 together.
    end = lost + math.log(8 if add else 6)
    assert leak(step.law(), end - 0.01, add) > 0.002 and leak(step.law(), end + 0.1, add) == 0
    assert worst_selection(shape, 1, add) < leak(step.law(), 1, add) < 1


@each_shape
@each_way
def test_the_renyi_bound_of_a_selection(shape, add):
    """From some order on it is Papernot and Steinke's, and below that order it stays level."""
    moments, (p, q) = RepeatAndSelect(TABLE, 3, shape).moments(), (Q, P) if add else (P, Q)

    def direct(t):
        lost = 3 * delta_of(q, p, math.log1p(1 / t)) if shape == "inf" else shift(shape, add)
        return np.logaddexp(
            math.log(3) + t * lost + np.logaddexp.reduce((1 + t) * np.log(p) - t * np.log(q)),
            -3 if shape == "inf" else -np.inf,
        )

    corner = float(moments._corners[add])
    for t in (corner / 3, 2 * corner):
        found = float(moments.bound(Fraction(-1 - t if add else t), 20).upper())
        assert found == pytest.approx(direct(max(t, corner)) * min(t / corner, 1))
    assert not (moments.symmetric or moments.quick)


@each_shape
@each_way
@pytest.mark.parametrize("quantity", ["epsilon", "delta"])
def test_a_selection_attains_nearly_what_the_worst_ranking_does(shape, add, quantity):
    step, truth = RepeatAndSelect(TABLE, 3, shape), worst_selection(shape, 1, add)
    aim = Aim(Fraction(1), Fraction(truth), way(add), 6, step.repeat(1), quantity)
    best, *single = step.attained(aim, 1)
    p, q = pair_of(best)
    assert all(
        curve(p, q, x, own) < worst_selection(shape, x, own) + 1e-9
        for x in (0, 1, 2)
        for own in (False, True)
    )
    assert curve(p, q, 1, add) > 0.8 * truth and all_same(single, [] if shape == "inf" else [of_pair(P, Q)])


@each_way
def test_a_selection_among_other_steps_attains_no_more_than_the_worst_ranking(add):
    step = RepeatAndSelect(TABLE, 3, 1)
    aim = Aim(Fraction(1), Fraction(1, 10), way(add), 6, step.repeat(2), jointly=True)
    p, q = pair_of(step.attained(aim, 2)[0])
    assert all(
        curve(p, q, x, own) < worst_selection(1, x, own) + 1e-9 for x in (0, 1, 2) for own in (False, True)
    )
    assert curve(p, q, 1, add) > 0.5 * worst_selection(1, 1, add)


def test_selections_that_select_nothing():
    assert (
        is_exactly(RepeatAndSelect(TABLE, 1, 0), of_pair(P, Q))
        and RepeatAndSelect(TABLE, 1, 0).moments() is None
    )
    assert RepeatAndSelect(TABLE.repeat(0), 3, 0).tight and RepeatAndSelect(GDP(0), 3, 0).law() is None
    assert not RepeatAndSelect(TABLE, 1, "inf").tight and not RepeatAndSelect(ZCDP(1), 1, 0).tight
    for pair in permutations([[1, 0], ["0.5", "0.5"]]):
        assert RepeatAndSelect(FinitePair(*pair), 3, 0).moments() is None
    assert Group(RepeatAndSelect(TABLE, 3, 1), 2).stands_for() == RepeatAndSelect(
        TABLE.grouped(2), 3, 1
    ).repeat(1)
    with pytest.raises(symdp.InputError, match="out of range"):
        RepeatAndSelect(TABLE, "0.5", 0)


def test_an_inner_plan_gives_the_upper_end_of_each_answer(monkeypatch):
    wide, own = Bounds(Fraction(1, 10), Fraction(2, 10), ""), inner.Inner(TABLE.repeat(1))
    monkeypatch.setattr(Chart, "look", lambda *_: arb(0.15, 0.05))
    monkeypatch.setattr(Solver, "delta", lambda *_: wide)
    assert all(0.2 <= delta + 1e-15 < 0.201 for _, delta in own.balance(arb(2), False))
    monkeypatch.setattr(Chart, "solved", lambda *_: [arb(0.15, 0.05)])
    assert 0.2 <= own.delta(Fraction(1), False) < 0.201
    monkeypatch.setattr(inner.sides, "proved", lambda *_: wide)
    assert own.proved("delta", Fraction(1), False, 3) == wide.upper


def test_a_balance_that_the_chart_misses_is_found_on_curves_of_its_own(monkeypatch):
    monkeypatch.setattr(Chart, "look", lambda *_: arb(0.4, 0.4))
    points = inner.Inner(TABLE.repeat(1)).balance(arb(2), False)
    assert all(delta > curve(P, Q, epsilon, False) - 1e-12 for epsilon, delta in points)
    assert min(abs(2 * epsilon - shift(1, True)) for epsilon, _ in points) < 1e-6


def drawn_from(module, draw, monkeypatch):
    """The function whose values a pair is drawn above, and the points at which it asks the inner plan."""
    asked = []

    def deltas(self, points, add):
        asked.extend(points)
        return [arb(1) / 7] * len(points)

    monkeypatch.setattr(inner.Inner, "deltas", deltas)
    monkeypatch.setattr(module, "dominating", lambda function, *_: function)
    return draw(), asked


def test_a_drawn_pair_rounds_each_point_to_the_safe_side(monkeypatch):
    step = PoissonSampled(TABLE, "0.3")
    deltas, asked = drawn_from(
        poisson_sampled, lambda: poisson_sampled._drawn_pair.__wrapped__(step), monkeypatch
    )
    assert Fraction(deltas([Fraction(1, 10)], False)[0]) > Fraction(3, 70)
    with precision(2000):
        assert 7 + 3 * ball(asked[0]).exp() < 10 * (arb(1) / 10).exp()
    selection = repeat_and_select._Selection(inner.Inner(TABLE.repeat(1)), Runs(Fraction(3), Fraction(1)))
    deltas, asked = drawn_from(repeat_and_select, lambda: selection.pair, monkeypatch)
    assert min(
        map(Fraction, deltas([Fraction(0), selection.shift(False) + Fraction(1, 2)], False))
    ) > Fraction(3, 7)
    assert asked == [0, Fraction(1, 2)]


def test_a_sample_asks_its_plan_just_below_the_epsilon_of_the_add_direction(monkeypatch):
    step = PoissonSampled(TABLE, "0.3")
    deltas, asked = drawn_from(
        poisson_sampled, lambda: poisson_sampled._drawn_pair.__wrapped__(step), monkeypatch
    )
    deltas([Fraction(1, 10)], True)
    assert 0.7 + 0.3 * math.exp(-asked[0]) == pytest.approx(math.exp(-0.1))
    assert 0.49 < poisson_sampled._float_below(arb(0.75, 0.25)) <= 0.5
    assert poisson_sampled._float_below(arb(0, 0.25)) == 0


def test_the_pair_of_a_selection_with_few_runs_is_drawn_above_its_guarantee(monkeypatch):
    runs = Runs(Fraction(21, 20), Fraction(1))
    selection = repeat_and_select._Selection(inner.Inner(TABLE.repeat(1)), runs)
    deltas, _ = drawn_from(repeat_and_select, lambda: selection.pair, monkeypatch)
    assert Fraction(deltas([Fraction(9)], False)[0]) > runs.mean / 7


@pytest.mark.parametrize("t", [3, 7, 11])
def test_a_poisson_selection_asks_at_an_epsilon_that_is_rounded_down(t, monkeypatch):
    selection, asked = (
        repeat_and_select._Selection(inner.Inner(TABLE.repeat(1)), Runs(Fraction(3), math.inf)),
        [],
    )
    vars(selection)["_corners"] = [Fraction(1)] * 2
    monkeypatch.setattr(repeat_and_select, "_inner_delta", lambda _, epsilon, add: asked.append(epsilon) or 0)
    for bits in (10, 200):
        with precision(bits):
            selection.bound(Fraction(t), 5)
    with precision(400):
        assert all(ball(epsilon).expm1() * t < 1 for epsilon in asked) and len(asked) == 2


def test_a_selection_with_a_mean_of_two_runs_still_shifts_the_loss():
    assert RepeatAndSelect(TABLE, 2, 1).guarantee("epsilon", Fraction(0), False, 6) > math.log(6) + 0.1
