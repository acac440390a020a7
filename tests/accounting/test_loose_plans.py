"""Plans that are not tight: the work that is spared must not change what is proved."""

import math
from fractions import Fraction as F

import mpmath
import pytest
from flint import arb

import symdp
from symdp import Gaussian, TruncatedGaussian
from symdp.accounting import sides
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.search.floors import log_floor
from symdp.accounting.inner import Inner
from symdp.accounting.laws.dots import chance_above
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.groups import listed
from symdp.accounting.laws.moments import OfLaw
from symdp.accounting.laws.sampled import SampledFinite
from symdp.accounting.sides import Query
from symdp.numeric.balls import ball, precision


@pytest.fixture
def solved(monkeypatch):
    """The compositions that get a solver of their own."""
    seen, solver = [], Query.solver
    monkeypatch.setattr(Query, "solver", lambda query, own: seen.append(own) or solver(query, own))
    return seen


@pytest.mark.parametrize("relation", ["add-remove", "replace-one"])
def test_an_overflow_too_rare_to_show_takes_one_solve(solved, relation):
    plan = TruncatedGaussian(2, "0.01", 10_000, 260, relation=relation).repeat(300)
    found = symdp.epsilon(plan, "1e-6", digits=10), symdp.delta(plan, "0.5", digits=10)
    assert len(solved) == 2
    plain = Gaussian(2, "0.01", relation=relation).repeat(300)
    truths = symdp.epsilon(plain, "1e-6", digits=20), symdp.delta(plain, "0.5", digits=20)
    for own, truth in zip(found, truths, strict=True):
        assert own.lower <= truth.lower <= truth.upper <= own.upper
        assert own.digits >= 10 and not own.tight


@pytest.mark.parametrize(("ask", "given"), [(symdp.epsilon, "1e-6"), (symdp.delta, 1)])
def test_an_overflow_that_shows_keeps_the_ends_apart(ask, given):
    """The other record is drawn with chance 0.01, and this one then gets half its rate."""
    found = ask(TruncatedGaussian(2, "0.01", 2, 1, relation="replace-special").repeat(900), given, digits=8)
    assert found.lower <= ask(Gaussian(2, "0.00995").repeat(900), given, digits=8).upper < found.bound.lower


def test_the_excess_of_a_plan_adds_up_over_its_steps():
    step = TruncatedGaussian(1, "1/4", 3, 2)  # the two others fill the batch with chance 1/16
    excess = symdp.compose(step.repeat(3), Gaussian(1)).excess()
    assert 0 <= excess - 3 * F(1, 16) * (1 + F(4, 3)) < 1e-6
    assert symdp.compose(step, symdp.ZCDP(1)).excess() == math.inf
    assert TruncatedGaussian(1, 1, 3, 2, relation="replace-one").excess() == math.inf


@pytest.mark.parametrize(("excess", "proved"), [(F(0), True), (F(1, 10**9), False)])
def test_a_lower_end_from_the_guarantee_leaves_room_for_the_excess(excess, proved):
    query = Query("epsilon", F(1, 1000), "both", 6)
    solver = query.solver(Composition([(Gaussian(1).law(), 1)]))
    guarantee = query.asked_of(solver)
    leak = sides._nearly_tight(solver, query, guarantee, excess * 100)
    assert leak == (guarantee.lower * (1 - F(1, 10**8)) if proved else None)
    query, delta = Query("delta", F(1), "both", 6), sides.Bounds(F(1, 2), F(3, 4), "")
    assert sides._nearly_tight(solver, query, delta, excess) == F(1, 2) - excess
    assert sides._nearly_tight(solver, query, delta, F(1, 10**8)) is None


@pytest.mark.parametrize("odds", ["1e-6", "30", "1e9"])
def test_the_balance_of_a_selection_is_found_from_true_points(odds):
    def delta(x):
        return mpmath.ncdf(0.25 - 2 * x) - mpmath.exp(x) * mpmath.ncdf(-0.25 - 2 * x)

    with precision(200), mpmath.workdps(200):
        points = Inner(Gaussian(2).repeat(1)).balance(arb(odds), False)
        reals = [[mpmath.mpf(own.numerator) / own.denominator for own in point] for point in points]
        assert all(delta(x) <= y for x, y in reals)
        best = min(max(x, mpmath.log1p(mpmath.mpf(odds) * y)) for x, y in reals)
        root = mpmath.findroot(lambda x: x - mpmath.log1p(mpmath.mpf(odds) * delta(x)), best)
        assert 0 <= best / root - 1 < 1e-9


def test_a_ball_is_rounded_up_to_a_chance():
    with precision(200):
        assert F(1, 3) < chance_above(arb(1) / 3) < F(1, 3) + F(1, 10**15)
        assert chance_above(arb(0.25, 0.125)) >= 0.375 and chance_above(arb(10) ** -400) > 0
        assert chance_above(arb(2)) == chance_above(arb.nan()) == 1


def test_the_atoms_of_a_sampled_run_are_those_of_its_outcomes():
    p, q, rate = [F(1, 2), F(1, 3), F(1, 6)], [F(1, 7), F(2, 7), F(4, 7)], F(1, 5)
    law = SampledFinite(rate, ((pair_law(p, q), 3),))
    runs = [(p[i] * p[j] * p[k], q[i] * q[j] * q[k]) for i in range(3) for j in range(3) for k in range(3)]
    for bits in (60, 600):
        with precision(bits):
            square = sum(mass * loss.exp() for loss, mass in law.atoms())
            assert square.overlaps(ball(sum((rate * a + (1 - rate) * b) ** 2 / b for a, b in runs)))
            assert square.rel_accuracy_bits() > bits - 15


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize(
    "plan", [Gaussian("0.01"), Gaussian(1, "0.1").repeat(3000), symdp.ApproxDP("0.5", "1e-30").repeat(400)]
)
def test_the_floor_is_under_delta_and_of_use(plan, add):
    direction, composition = "add" if add else "remove", sides.composition_of(plan)
    epsilon = float(symdp.epsilon(plan, "1e-9", digits=4, direction=direction).upper)
    assert log_floor(composition, add, epsilon) < math.log(1e-9) < log_floor(composition, add, epsilon / 2)


def test_a_route_that_is_far_above_another_is_not_solved(solved):
    plan, query = (
        symdp.compose(symdp.BoundedRange(1), Gaussian("0.1")),
        Query("epsilon", F("1e-9"), "both", 6),
    )
    rival = sides.Bounds(F(40), F(40), "")
    assert sides.proved(plan, query, renyi=rival) == rival and not solved
    assert 100 < sides.proved(plan, query, renyi=sides.Bounds(F(120), F(120), "")).upper < 120


@pytest.mark.parametrize("swapped", [False, True])
def test_a_listed_bound_is_that_of_the_worse_direction(swapped):
    p, q = [F(1, 2), F(1, 2)], [F(1, 1000), F(999, 1000)]
    bound = listed(OfLaw(pair_law(*((q, p) if swapped else (p, q)))))
    for order in (2, 5):
        truth = math.log(sum(a**order / b ** (order - 1) for a, b in zip(p, q, strict=True)))
        for t in (F(order - 1), F(-order)):
            assert float(bound.bound(t, 0)) == pytest.approx(truth, rel=1e-12)


def test_a_list_for_one_direction_says_nothing_of_the_other():
    p, q = [F(1, 1000), F(999, 1000)], [F(1, 2), F(1, 2)]
    bound = listed(OfLaw(pair_law(p, q)), (2, 9))
    for order in (2, 9):
        truth = math.log(sum(a**order / b ** (order - 1) for a, b in zip(p, q, strict=True)))
        assert float(bound.bound(F(order - 1), 0)) == pytest.approx(truth, rel=1e-12)
    assert not bound.bound(F(-2), 0).is_finite()


def test_a_list_follows_the_worse_direction_when_that_changes_with_the_order():
    p, q = [F(1, 10**4), F(1, 100), F(9899, 10**4)], [F(1, 10**8), F(1, 2), F(1, 2) - F(1, 10**8)]
    bound = listed(OfLaw(pair_law(p, q)))
    for t in (0.125, 1, 2, 64):
        truths = (sum(a * float(a / b) ** t for a, b in zip(*own, strict=True)) for own in ((p, q), (q, p)))
        assert float(bound.bound(F(t), 0)) == pytest.approx(math.log(max(truths)), rel=1e-9)


def test_a_sample_of_steps_with_little_noise_attains_nearly_its_guarantee():
    found = symdp.epsilon(
        symdp.PoissonSampled(symdp.DiscreteGaussian("0.1").repeat(2), "0.1").repeat(4), "1e-3"
    )
    assert 0.98 * found.upper < found.lower < found.upper


@pytest.mark.parametrize(("mean", "steps"), [(260, 54), (840, 22)])
def test_a_selection_among_many_revealing_runs_attains_more_than_its_parts(mean, steps):
    """Without the record nearly every run outranks the telling one, which adds about the mean to the loss."""
    run = symdp.Laplace("0.11").repeat(steps)
    found = symdp.epsilon(symdp.RepeatAndSelect(run, mean, "inf"), "1e-16", digits=5)
    assert found.lower > mean + symdp.epsilon(run, "1e-16", digits=5).upper * F(9, 10)
