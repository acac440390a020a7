"""Steps that are known by a guarantee, and plans of steps, against mechanisms that meet the guarantee."""

import math
from fractions import Fraction

import numpy as np
import pytest

import symdp
from symdp import GDP, ZCDP, ApproxDP, BoundedRange, FinitePair, Gaussian, Group, PoissonSampled, RenyiDP
from symdp.mechanisms.base import Plan, compose
from symdp.mechanisms.group import ungrouped
from symdp.mechanisms.grouping import by_chain

from .law_truths import delta_of, pair_of
from .step_truths import (
    EVERYTHING,
    NOTHING,
    REMOVED,
    REPLACED,
    ZEROED,
    all_same,
    attained,
    binomial,
    is_exactly,
    of_counts,
    of_law,
    of_pair,
    of_shift,
    renyi,
    same,
)

P, Q = [0.7, 0.2, 0.1], [0.3, 0.3, 0.4]


def divergence(p, q, order):
    return max(math.log((a**order * b ** (1 - order)).sum()) for a, b in ((p, q), (q, p))) / (order - 1)


@pytest.mark.parametrize("rate", [0, 0.3, 1])
@pytest.mark.parametrize("mu", [0, 0.4])
def test_gaussian_dp(mu, rate):
    assert is_exactly(GDP(mu, rate), of_counts(binomial(1, rate), mu))
    assert is_exactly(Group(GDP(mu, rate), 3), of_counts(binomial(3, rate), mu))
    assert GDP(mu, "0.3").stands_for() == PoissonSampled(GDP(mu), "0.3").repeat(1)
    assert GDP(mu) == GDP(mu, 1) and GDP(mu).tight_alone


def test_zcdp():
    step = ZCDP("0.08", "0.1")
    assert step.converted and not step.tight and renyi(step.moments(), 3) == pytest.approx(0.34)
    assert same(attained(step)[-1], of_shift(0.4)) and ZCDP(1) == ZCDP(1, 0, 1)
    assert is_exactly(ZCDP(0), NOTHING) and is_exactly(ZCDP(0, "0.7"), of_law(ApproxDP("0.7").law()))
    assert Group(ZCDP(0, "0.7"), 3).stands_for() == ApproxDP("0.7").grouped(3)
    assert not ZCDP(1, sample_rate="0.5").converted


@pytest.mark.parametrize("xi", [0, 0.1])
def test_a_group_under_zcdp_follows_bun_and_steinke(xi):
    group = Group(ZCDP("0.08", xi), 3)
    assert group.converted and renyi(group.moments(), 4) == pytest.approx(xi * 3 * 11 / 6 + 9 * 0.08 * 4)
    assert all_same(attained(group), [of_shift(3 * 0.4) * of_law(Group(ApproxDP(xi), 3).law())])


def test_renyi():
    step = RenyiDP([2, 5, 9, 20], ["0.2", "0.4", 3, "inf"])
    assert step.converted and not step.tight and not RenyiDP([2], [1], "0.5").converted
    assert [renyi(step.moments(), order) for order in (2, 5, 9, 10)] == pytest.approx([0.2, 0.4, 3, math.inf])
    assert same(attained(step)[-1], of_shift(0.4)) and all_same(attained(Group(step, 3)), [of_shift(1.2)])
    assert RenyiDP([2], [1]).converted
    for values, truth in (([0, 2], NOTHING), (["inf", "inf"], EVERYTHING)):
        assert is_exactly(RenyiDP([2, 3], values), truth) and is_exactly(
            Group(RenyiDP([2, 3], values), 2), truth
        )


@pytest.mark.parametrize(
    "step", [ZCDP("0.3"), RenyiDP([2, 3], ["0.6", "0.9"]), BoundedRange("1.5")], ids=repr
)
@pytest.mark.parametrize("count", [1, 4])
def test_an_attained_pair_keeps_the_guarantee_and_is_turned_round_for_add(step, count):
    remove, add = (pair_of(attained(step, way, "0.5", "0.1", count)[0]) for way in ("remove", "add"))
    p, q = (own[:-2] for own in remove)
    assert [p.sum(), q.sum()] == pytest.approx([1, 1]) and np.allclose(of_pair(*add), of_pair(q, p))
    if isinstance(step, BoundedRange):
        assert np.ptp(np.log(p / q)) == pytest.approx(1.5)
    else:
        assert all(divergence(p, q, order) < 0.3 * order + 1e-9 for order in (2, 3))
    if count == 1:
        assert delta_of(p, q, 0.5) == pytest.approx(symdp.delta(step, "0.5", digits=4).upper_float, rel=1e-3)


def test_bounded_range():
    assert is_exactly(BoundedRange(0), NOTHING) and BoundedRange(1) == BoundedRange(1, 1)
    assert Group(BoundedRange("0.5"), 3).stands_for() == BoundedRange("1.5").repeat(1)
    found = symdp.epsilon(BoundedRange(1).repeat(2), 0, digits=6)
    assert 2 - 1e-5 < found.lower < 2 == found.upper


def test_a_table():
    mixed = 0.7 * np.array(Q) + 0.3 * np.array(P)
    assert is_exactly(FinitePair(P, Q), of_pair(P, Q)) and is_exactly(
        FinitePair(P, Q, "0.3"), of_pair(mixed, Q)
    )
    assert is_exactly(FinitePair(P, P[::-1], relation=REPLACED), of_pair(P, P[::-1]))
    assert is_exactly(FinitePair(P, P, relation=REPLACED), NOTHING)
    assert is_exactly(FinitePair(P, Q, relation=ZEROED), of_pair(P, Q))


def test_a_replaced_record_may_turn_a_table_round():
    step = FinitePair(P, Q, relation=REPLACED)
    assert not step.tight and all_same(attained(step), [of_pair(P, Q), of_pair(Q, P)])
    for epsilon in (0.1, 1):
        worst = max(delta_of(P, Q, epsilon), delta_of(Q, P, epsilon))
        assert delta_of(*pair_of(step.law()), epsilon) == pytest.approx(worst)
    assert attained(Group(step, 2)) == [Group(FinitePair(*own), 2).law() for own in ((P, Q), (Q, P))]
    for relation, held in ((REPLACED, step), (ZEROED, FinitePair(P, Q))):
        assert compose(FinitePair(P, Q), Gaussian(1, relation=relation)).steps[0][0] == held
    assert Group(FinitePair(P, Q), 65).converted and Group(FinitePair(P, Q), 2).tight


def test_counts_add_up_and_multiply():
    one, two = Gaussian(1), Gaussian(2)
    assert compose(one.repeat(2), two, one.repeat(5), two.repeat(0)).repeat(3).steps == ((one, 21), (two, 3))
    assert one.repeat(0).steps == one.repeat(4).repeat(0).steps == ()
    inner = PoissonSampled(compose(one.repeat(2), two), 1)
    assert compose(inner.repeat(3), one.repeat(5)).unwrapped() == [(one, 11), (two, 3)]
    tables = FinitePair(P, Q).repeat(2), FinitePair(P, Q, relation=REPLACED).repeat(3)
    assert compose(*tables) == FinitePair(P, Q, relation=REPLACED).repeat(5)


def test_relations_do_not_mix():
    assert Plan().relation == REMOVED and compose(GDP(1), Gaussian(1, relation=ZEROED)).relation == ZEROED
    with pytest.raises(symdp.InputError, match="mixes"):
        compose(Gaussian(1), Gaussian(1, relation=ZEROED))
    with pytest.raises(symdp.InputError, match="Give only one"):
        Group(Gaussian(1), 2, relation=ZEROED)
    assert Group(Gaussian(1), 2, relation=REMOVED).relation == Group(Gaussian(1), 2).relation == REMOVED
    assert Group(GDP(1), 2).relation is None and Group(GDP(1), 2, relation=ZEROED).relation == ZEROED
    assert Group([GDP(1), Gaussian(1, relation=ZEROED)], 2).relation == ZEROED
    turned = Group(FinitePair(P, Q, relation=REPLACED), 2)
    assert Group(FinitePair(P, Q), 2, relation=REPLACED) == turned
    assert not compose(Group(FinitePair(P, Q), 2), Gaussian(1, relation=REPLACED)).tight


def test_a_plan_is_tight_only_if_all_its_steps_are():
    mixed = compose(ZCDP(1), Gaussian(1))
    assert not (mixed.tight or mixed.tight_alone or mixed.alone or ZCDP(1).repeat(2).tight_alone)
    assert ZCDP(1).repeat(1).tight_alone and ZCDP(1).repeat(1).alone == ZCDP(1)
    assert not symdp.ShuffledGaussian(1, 5).repeat(1).tight_alone


def test_a_long_schedule_is_condensed():
    assert len(compose(*(Gaussian(k, "0.1") for k in range(1, 60))).condensed()) == 1


def test_groups_of_groups_and_of_plans():
    step = Gaussian(6)
    assert Group(Group(step, 2), 3).stands_for() == step.grouped(6) == step.grouped(6).grouped(6)
    assert Group(step.repeat(4), 3).stands_for() == step.repeat(4).grouped(3)
    assert Group(compose(step, GDP(1)), 3).stands_for() == compose(step.grouped(3), GDP(1).grouped(3))
    assert Group(step, 1).stands_for() == step.grouped(1) == step.repeat(1)
    assert [own.group_size for own in (Plan(), Group(Group(step, 2), 3).repeat(1))] == [1, 6]
    assert compose(step.grouped(3), GDP(1).grouped(5)).group_size == 3
    assert ungrouped(Group(step.repeat(4), 3).repeat(5)) == step.repeat(20)
    for mixed in (compose(step.grouped(3), GDP(1)), compose(step.grouped(3), GDP(1).grouped(5))):
        assert ungrouped(mixed) == mixed


def test_a_step_that_holds_for_one_size_has_no_chain():
    with pytest.raises(symdp.Unsupported, match="one dataset_size"):
        by_chain(symdp.FixedSizeGaussian(9, 10, 2), 2)
    assert by_chain(Gaussian(1, 0), 2).law is None
    for step in (Gaussian(9), symdp.FixedSizeGaussian(9, 2, 2, relation=ZEROED), ZCDP(Fraction(1, 162))):
        assert renyi(by_chain(step, 2).moments, 3) == pytest.approx(3 * 4 / 162, rel=0.02)
