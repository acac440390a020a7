"""The few steps that stand for a long schedule, against its steps one by one."""

import math
from fractions import Fraction

import numpy as np
import pytest

import symdp
from symdp import (
    ApproxDP,
    DiscreteGaussian,
    FinitePair,
    FixedSizeGaussian,
    Gaussian,
    Group,
    Laplace,
    TruncatedGaussian,
    compose,
)
from symdp.mechanisms import schedules

from .step_truths import REMOVED, REPLACED, ZEROED, attained, of_counts, of_law, of_shift


def total(steps):
    return math.prod(of_law(step.law()) ** count for step, count in steps)


def test_sampled_and_fixed_size_steps_are_joined_and_the_others_kept():
    noises = [Fraction(20 + k, 10) for k in range(20)]
    joined = [(Gaussian(noise, "0.1"), 2) for noise in noises] + [
        (FixedSizeGaussian(noise, 10, 2), 3) for noise in noises
    ]
    others = [
        Gaussian(0),
        Gaussian(1, 0),
        Gaussian("0.01", "0.1"),
        Gaussian(2e6, "0.1"),
        Gaussian(1, "1e-13"),
        Gaussian(3),
    ]
    others += [
        Gaussian(2, "0.1", relation=REPLACED),
        FixedSizeGaussian(2, 10, 2, relation=ZEROED),
        FixedSizeGaussian(2, 2, 2),
        Laplace(1),
    ]
    found = schedules.condensed([*joined, *((step, 5) for step in others)])
    new = [entry for entry in found if isinstance(entry[0], schedules.Joined)]
    truth = math.prod(
        of_counts([0.9, 0.1], 1 / float(x)) ** 2 * of_counts([0.8, 0.2], 2 / float(x)) ** 3 for x in noises
    )
    assert len(new) == 1 and np.allclose(total(new), truth, rtol=1e-5)
    assert len(found) == len(others) + 1 and set(found) - set(new) == {(step, 5) for step in others}
    assert schedules.condensed(joined[:3]) == joined[:3]


@pytest.mark.parametrize(("relation", "twice"), [(REMOVED, 1), (REPLACED, 2)])
def test_unsampled_steps_are_joined(relation, twice):
    found = schedules.condensed([(Gaussian(20 + k, relation=relation), 3) for k in range(130)])
    assert len(found) == 1
    assert np.allclose(total(found), of_shift(twice * math.sqrt(sum(3 / (20 + k) ** 2 for k in range(130)))))


@pytest.mark.parametrize("factor", [Fraction(1, 1000), Fraction(3), Fraction(10**6)])
def test_a_scaled_schedule_is_the_schedule_of_scaled_steps(factor):
    def scaled(plan, by):
        return compose(*(type(s)(s.noise_multiplier * by, s.sample_rate).repeat(n) for s, n in plan.steps))

    plan = compose(*(Gaussian(2 + k, "0.1").repeat(2) for k in range(33)), Laplace(2, "0.1"), Gaussian(3))
    found = schedules.scaling(plan, scaled)(factor)
    if factor == 3:
        assert len(found.steps) == 3 and np.allclose(total(found.steps), total(scaled(plan, 3).steps))
    else:
        assert found == scaled(plan, factor)


def drawn(kind, draw):
    noise, rate = (Fraction(int(draw.integers(100, 900)), own) for own in (300, 1100))
    return {
        "sampled": Laplace(noise, rate),
        "whole": Laplace(noise),
        "replaced": Gaussian(noise, rate, relation=REPLACED),
        "group": Group(Gaussian(noise, rate), int(draw.integers(2, 4))),
        "capped": TruncatedGaussian(noise, "0.1", 9, int(draw.integers(2, 4))),
    }[kind]


@pytest.mark.parametrize("kind", ["sampled", "whole", "replaced", "group", "capped"])
def test_each_step_lies_between_two_corners_of_a_grid(kind, monkeypatch):
    """With counts that are powers of 2, the count of a pair of corners tells which steps it stands for."""
    monkeypatch.setattr(schedules, "_MOST_ROUNDED", 9)
    monkeypatch.setattr(schedules, "_GRIDS", (64, 4))
    draw = np.random.default_rng(0)
    steps = [drawn(kind, draw) for _ in range(30)]
    kept = [(DiscreteGaussian(k), 1) for k in range(1, 12)] + [(ApproxDP(k), 1) for k in range(1, 12)]
    found = schedules._rounded([*kept, *((step, 2**k) for k, step in enumerate(steps))])
    assert found[: len(kept)] == kept and sum(count for _, count in found[len(kept) :]) == 2**30 - 1
    assert len(found) <= len(kept) + 18
    for between, count in found[len(kept) :]:
        assert not between.tight and between.relation == steps[0].relation
        for step in (step for k, step in enumerate(steps) if count >> k & 1):
            three = [between.least, step, between.most]
            assert (
                len(
                    {
                        (type(own), getattr(own, "group_size", 1), getattr(own, "max_batch_size", 0))
                        for own in three
                    }
                )
                == 1
            )
            least, own, most = (getattr(own, "member", own) for own in three)
            assert (
                2.1 * most.noise_multiplier
                > least.noise_multiplier
                >= own.noise_multiplier
                >= most.noise_multiplier
            )
            assert most.sample_rate / 2.1 < least.sample_rate <= own.sample_rate <= most.sample_rate


def test_a_step_between_two_has_the_guarantee_of_one_and_attains_the_other():
    least, most = symdp.ZCDP(1), symdp.ZCDP(2)
    between = schedules.Between(least, most)
    assert (
        between.converted
        and between.moments() == most.moments()
        and attained(between)[-1] == attained(least)[-1]
    )
    assert schedules.Between(Laplace(2), Laplace(1)).law() == Laplace(1).law()


@pytest.mark.parametrize("up", [False, True])
def test_a_float_on_the_grid_moves_past_it(up):
    values = np.array([1.0, 2.0, 4.0, 3.0, np.nextafter(2.0, 3), np.nextafter(2.0, 0)])
    moved = schedules._on_grid(values, 3, up)
    assert (moved > values if up else moved < values).all() and np.allclose(moved, values, rtol=1.01)


def test_the_excess_of_a_plan_adds_up_over_its_steps():
    """The other record fills the batch with the chance 0.3, and is left out with the chance 0.7."""
    step = TruncatedGaussian(1, "0.3", 2, 1)
    assert Fraction(51, 70) < step.excess() < 0.7286
    assert (
        compose(step.repeat(5), Gaussian(1), TruncatedGaussian(1, "0.3", 2, 2)).excess() == 5 * step.excess()
    )
    for other in (symdp.ZCDP(1), TruncatedGaussian(1, 1, 2, 1, pair="published")):
        assert compose(step, other).excess() == other.excess() == math.inf


def test_only_too_many_steps_are_rounded_and_only_known_rates(monkeypatch):
    steps = [(Laplace(k), 1) for k in range(1, 140)]
    assert schedules.condensed(steps) == steps
    assert not any(map(schedules._rate_moves, [Laplace(1), TruncatedGaussian(1, "0.5", 9, 2)]))
    monkeypatch.setattr(schedules, "MAX_SEPARATE", 130)
    assert all(isinstance(step, schedules.Between) for step, _ in schedules.condensed(steps))
    assert (
        schedules.condensed([(symdp.DiscreteLaplace(k), 1) for k in range(1, 140)])[0][
            0
        ].most.noise_multiplier
        == 1
    )
    capped = [(TruncatedGaussian(k, "0.5", 9, 2), 1) for k in range(1, 140)]
    assert {step.most.sample_rate for step, _ in schedules.condensed(capped)} == {Fraction(1, 2)}


def test_the_counts_of_equal_steps_add_up():
    plan = compose(Gaussian(2).repeat(5), Laplace(1), Gaussian(2).repeat(3))
    assert dict(plan.steps) == {Gaussian(2): 8, Laplace(1): 1}


def test_two_relations_do_not_compose():
    with pytest.raises(symdp.InputError, match="mixes the neighbouring relations"):
        compose(Gaussian(2, relation=REMOVED), Laplace(1, relation=REPLACED))


def test_a_lopsided_table_takes_the_relation_of_the_other_steps():
    """Under replace-one either data set may have the first row, so the table is no longer tight."""
    rows, other = (["0.9", "0.1"], ["0.5", "0.5"]), Gaussian(2, relation=REPLACED)
    plan = compose(FinitePair(*rows), other)
    assert dict(plan.steps) == {FinitePair(*rows, relation=REPLACED): 1, other: 1} and not plan.tight


@pytest.mark.parametrize(
    ("sizes", "protected"), [((), 1), ((1, 3), 1), ((3, 1), 1), ((2, 3), 2), ((4, 3), 3)], ids=str
)
def test_a_plan_protects_the_smallest_group_of_its_steps(sizes, protected):
    steps = [(Group(Gaussian(2), size) if size > 1 else Gaussian(2), 1) for size in sizes]
    assert symdp.Plan(steps).group_size == protected
