"""One answer from two directions, and many answers from shared curves."""

from fractions import Fraction

import pytest
from flint import arb

import symdp
from symdp.accounting.engine import many
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.solve import Bounds, Solver
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.numeric.balls import ball
from tests.vouching.methods.truths import fractions, gaussian, holds, shifted

CROSSING = fractions("1/1000 399/1000 6/10"), fractions("1/20 17/20 1/10")
"""The remove direction has the larger delta at first, and the add direction later."""


def true_delta(epsilon, direction):
    pair = [*zip(*CROSSING, strict=True)]
    sides = {"remove": [False], "add": [True], "both": [False, True]}[direction]
    return max((shifted(pair, gaussian(Fraction(1, 4)), epsilon, add) for add in sides), key=arb.mid)


def solver(direction):
    return Solver(Composition([(pair_law(*CROSSING), 1), (Normal(Fraction(1, 16)), 1)]), direction, 8)


def as_one_ball(found):
    return ball(found.lower).union(ball(found.upper))


@pytest.mark.parametrize("direction", ["remove", "add", "both"])
def test_the_solver_answers_for_the_direction_that_it_is_given(direction):
    for epsilon in fractions("0 1 3"):
        truth = true_delta(epsilon, direction)
        assert holds(as_one_ball(solver(direction).delta(epsilon)), truth, 1e-7 * truth)
    for level in fractions("1/5 1/1000"):
        found = solver(direction).epsilon(level)
        assert true_delta(found.upper, direction) < ball(level) < true_delta(found.lower, direction)
        assert found.upper - found.lower < 1e-7


@pytest.mark.parametrize(
    "setting", [{}, {"_TRIES": 0}, {"_WIDEST_NATS": 0}], ids=["together", "missed", "split"]
)
def test_many_points_take_the_worse_direction(monkeypatch, setting):
    for name, value in setting.items():
        monkeypatch.setattr(many, name, value)
    points, both, seen = [Fraction(k, 3) for k in range(30)], solver("both"), []
    found = many.deltas(both, points[::-1], lambda *progress: seen.append(progress))
    for x in points:
        assert holds(as_one_ball(found[x]), true_delta(x, "both"), 1e-7 * true_delta(x, "both"))
    assert seen == [(done, 30) for done in range(1, 31)]


def test_a_first_direction_that_may_be_0_does_not_settle_epsilon():
    both = solver("both")
    both.directions[1].epsilon = lambda *_: Bounds(Fraction(0), Fraction(1, 9), "rough")
    assert true_delta(both.epsilon(Fraction(1, 1000)).upper, "remove") < 0.001


@pytest.mark.parametrize("level", fractions("1/5 1/1000"))
@pytest.mark.parametrize("enough", fractions("1/10 3/2 9"))
def test_an_epsilon_that_is_enough_is_not_taken_for_a_lower_end(level, enough):
    found, exact = solver("both").epsilon(level, enough), solver("both").epsilon(level)
    assert true_delta(found.upper, "both") < ball(level) < true_delta(found.lower, "both")
    assert found.upper < max(enough, exact.upper) + 1e-7


def test_a_rounded_mass_at_infinity_is_at_most_one():
    found = symdp.delta(symdp.ApproxDP("0.001", "0.5").repeat(50_000), 1000)
    assert 1 - Fraction(1, 10**14) < found.lower < found.upper == 1


def test_far_out_only_the_least_mass_at_infinity_is_proved():
    one = solver("remove").directions[0]
    one.escape = arb(0.25, 0.125)
    assert 0.12 < one.delta(Fraction(10**200)).lower <= 0.125


STEP = Composition([(SubsampledNormal.of(Fraction(1, 50), Fraction(1, 2)), 400)])


def overlap(first, second):
    return max(first.lower, second.lower) <= min(first.upper, second.upper) < 1.001 * first.lower


def test_each_count_of_a_band_gets_its_own_epsilon():
    found = list(many.epsilons(STEP, [9, 5, 4, 6], Fraction(1, 1000), "both", 4))
    assert [count for count, _ in found] == [4, 5, 6, 9]
    for count, bounds in found[::2]:
        assert overlap(bounds, Solver(STEP.repeat(count), "both", 4).epsilon(Fraction(1, 1000)))


def test_a_growing_run_keeps_its_line_until_it_falls_short():
    run = many.GrowingRun(STEP.repeat(9), Fraction(1, 1000), 4)
    assert not run.outgrown
    assert overlap(run.epsilon(STEP), Solver(STEP.repeat(10), "both", 4).epsilon(run.delta))
    assert not run.outgrown
    run.epsilon(STEP.repeat(900))
    assert run.outgrown


def test_a_growing_run_of_discrete_steps_keeps_no_line():
    step = Composition([(pair_law(*CROSSING), 2)])
    run = many.GrowingRun(step, Fraction(1, 1000), 4)
    assert overlap(run.epsilon(step), Solver(step.repeat(2), "both", 4).epsilon(run.delta)) and run.outgrown
