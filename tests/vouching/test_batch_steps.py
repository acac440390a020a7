"""The pairs that stand for ways of batching, against the outputs of runs that attain them."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import symdp
from symdp import (
    BallsAndBins,
    FixedSizeGaussian,
    Gaussian,
    Group,
    MatrixGaussian,
    ShuffledGaussian,
    TreeAggregation,
    TruncatedGaussian,
)
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.solve import Solver
from symdp.mechanisms import shuffled_gaussian
from symdp.mechanisms.correlated import trees
from symdp.mechanisms.matrix_gaussian import _root
from symdp.mechanisms.truncated_gaussian import changed

from .law_truths import delta_of
from .step_truths import (
    EVERYTHING,
    NOTHING,
    RELATIONS,
    REMOVED,
    REPLACED,
    ZEROED,
    all_same,
    attained,
    binomial,
    is_exactly,
    noisy,
    of_counts,
    of_pair,
    of_revealing,
    of_shift,
    renyi,
    same,
)

each_relation = pytest.mark.parametrize("relation", RELATIONS)
each_stand_in = pytest.mark.parametrize(("relation", "twice"), [(ZEROED, 1), (REPLACED, 2)])
MU = 0.4  # of the noise 2.5
STAND_IN = {REMOVED: 0, ZEROED: 1, REPLACED: 2}  # how far the neighbour's record moves a full batch


def leak(law, epsilon, direction="remove"):
    found = Solver(Composition([(law, 1)]), direction, 4).delta(Fraction(epsilon))
    return pytest.approx(float(found.upper), rel=2e-4)


@each_relation
def test_fixed_size_batches_without_noise_or_without_sampling(relation):
    assert is_exactly(FixedSizeGaussian(0, 10, 3, relation=relation), of_revealing(0.3, relation != REMOVED))
    whole = FixedSizeGaussian("2.5", 3, 3, relation=relation)
    assert same(whole.law(), of_shift(MU if relation == ZEROED else 2 * MU))
    assert whole.tight == (relation != REMOVED)
    if relation == REMOVED:
        assert all_same(attained(whole), [of_counts([1 / 4, 3 / 4], 2 * MU)])
    else:
        sharp = FixedSizeGaussian("1e-5", 10, 3, relation=relation)
        assert sharp.law() == Gaussian("1e-5", relation=relation).law()


def test_an_added_record_displaces_another():
    assert is_exactly(FixedSizeGaussian("2.5", 10, 3), of_counts([0.7, 0.3], 2 * MU))
    assert FixedSizeGaussian(1, 1, 1).batch_size == 1


@each_stand_in
def test_a_replaced_record_in_a_fixed_size_batch(relation, twice):
    """One step leaks the most if the other records all oppose this one."""
    step, sampled = FixedSizeGaussian("2.5", 10, 3, relation=relation), [0.7, 0.3]
    p, q = noisy(sampled, 2 * MU), noisy(sampled, MU if relation == ZEROED else 0)
    assert not step.tight and leak(step.law(), 0.1) == delta_of(p, q, 0.1)
    p, q = noisy(sampled, twice * MU), noisy([1], 0)
    assert leak(step.law(), 0.1, "add") == delta_of(p, q, 0.1)
    assert all_same(attained(step, "add"), [of_pair(q, p)]) and same(attained(step)[-1], of_pair(p, q))


@each_relation
def test_a_group_in_a_fixed_size_batch(relation):
    chances, twice = stats.hypergeom.pmf(range(3), 7, 2, 5), 1 if relation == ZEROED else 2
    group = Group(FixedSizeGaussian("2.5", 7, 5, relation=relation), 2)
    assert same(group.law(), of_counts(chances, 2 * MU, STAND_IN[relation] * MU))
    assert group.tight == (relation == REMOVED) and all_same(
        attained(group), [of_counts(chances, twice * MU)]
    )
    if not group.tight:
        assert renyi(group.moments(), 3) == pytest.approx(3 * (2 * twice * MU) ** 2 / 2)
    plain = Group(FixedSizeGaussian(0, 7, 5, relation=relation), 2)
    assert is_exactly(plain, of_revealing(1 - chances[0], relation != REMOVED))
    for batch in (6, 7):
        crowded = Group(FixedSizeGaussian("2.5", 7, batch, relation=relation), 2)
        assert same(crowded.law(), of_shift(2 * twice * MU))
        assert crowded.tight == (batch == 7 and relation != REMOVED)


@each_relation
@pytest.mark.parametrize("size", [1, 2])
def test_a_cap_that_cuts_nothing_or_everything(relation, size):
    def step(*own):
        single = TruncatedGaussian("2.5", *own, relation=relation)
        return single if size == 1 else Group(single, size)

    truth = of_counts(binomial(size, 0.3), MU, MU * (relation == REPLACED))
    assert is_exactly(step("0.3", 5, 5), truth) and is_exactly(step("0.3", 5, 9), truth)
    assert all(is_exactly(step(*own), NOTHING) for own in [(0, 5, 2), ("0.3", 0, 2), ("0.3", 5, 0)])
    fixed = FixedSizeGaussian("2.5", 5, 1, relation=relation)
    fixed, full = fixed if size == 1 else Group(fixed, size), step(1, 5, 1)
    assert (full.law(), full.tight, attained(full)) == (fixed.law(), fixed.tight, attained(fixed))


@each_relation
@pytest.mark.parametrize("pair", ["best", "published"])
def test_a_cap_of_one_among_two_records(relation, pair):
    """If the other record is sampled, the batch is full, and the two compete for its one place."""
    step = TruncatedGaussian("2.5", "0.3", 2, 1, relation=relation, pair=pair)
    back = 2 if pair == "published" else STAND_IN[relation]
    room, full = (
        of_counts([0.7, 0.3], MU, MU * (relation == REPLACED)),
        of_counts([0.85, 0.15], 2 * MU, back * MU),
    )
    assert not step.tight and same(step.law(), 0.7 * room + 0.3 * full)
    chance = 0.3 * (0.7 + 0.3 / 2)
    assert same(attained(step)[-1], of_counts([1 - chance, chance], MU, MU * (relation == REPLACED)))
    always = TruncatedGaussian("2.5", 1, 2, 1, relation=relation, pair=pair)
    assert always.tight == (back == 0)
    assert pair == "best" or same(always.law(), of_counts([0.5, 0.5], 2 * MU, 2 * MU))
    assert changed(step) == step and changed(step, dataset_size=3, pair="best").as_json()["dataset_size"] == 3


def test_the_chance_of_being_in_a_capped_batch_is_rounded_down():
    """It is (1 - (2/3)^3)/3 = 19/81."""
    rate = attained(TruncatedGaussian(1, "1/3", 3, 1))[-1].parts[1][0]
    assert Fraction(19, 81) - Fraction(1, 10**12) < rate < Fraction(19, 81)
    # A ball around 0.255 reaches above it.
    assert attained(TruncatedGaussian(1, Fraction(3, 10) - Fraction(1, 10**90), 2, 1))[-1].parts[1][
        0
    ] < Fraction("0.255")


@each_relation
@pytest.mark.parametrize("cap", [1, 2, 3])
def test_a_group_in_a_batch_that_often_overflows(relation, cap):
    group = Group(TruncatedGaussian("2.5", "0.3", 6, cap, relation=relation), 2)
    assert not group.tight and same(group.law(), of_counts(binomial(2, 0.3), 2 * MU, STAND_IN[relation] * MU))


def test_a_rare_overflow_counts_as_revealing_the_group():
    group = Group(TruncatedGaussian("2.5", "0.01", 30, 11), 3)
    overflow = stats.binom.sf(11 - 3, 30 - 3, 0.01)
    assert not group.tight and same(group.law(), of_counts(binomial(3, 0.01), MU))
    assert all(overflow <= mass < 1.01 * overflow for mass in group.law().escape)


def two_bins(first, second):
    """Outputs of two batches, if the record moves either one by ``first`` under P and ``second`` under Q."""
    x = np.linspace(-9, 10, 191)
    one = [np.outer(stats.norm.pdf(x, shift), stats.norm.pdf(x)) / 100 for shift in (first, second)]
    return [(own + own.T) / 2 for own in one]


@each_relation
def test_balls_and_bins(relation):
    twice, hidden = 2 if relation == REPLACED else 1, of_pair(*two_bins(2 * MU, 0))
    assert is_exactly(BallsAndBins(0, 5, relation=relation), EVERYTHING)
    assert is_exactly(Group(BallsAndBins(0, 5, relation=relation), 3), EVERYTHING)
    assert is_exactly(BallsAndBins("2.5", 1, 4, relation=relation), of_shift(2 * twice * MU))
    assert is_exactly(Group(BallsAndBins("2.5", 1, relation=relation), 3), of_shift(3 * twice * MU))
    step = BallsAndBins("2.5", 2, 4, relation=relation)
    own = BallsAndBins("1.25", 2).law()
    if relation != REPLACED:
        assert step.tight and step.moments() is None and [step.law()] == attained(step) == [own]
        assert same(own, hidden)
    else:
        assert not step.tight and same(step.law(), of_shift(4 * MU)) and attained(step)[0] == own
        assert same(attained(step)[1], of_shift(4 * MU / 2**0.5))
        p, q = two_bins(2 * MU, -2 * MU)
        assert math.log((p**3 / q**2).sum()) / 2 < renyi(step.moments(), 3) < 3 * (4 * MU) ** 2 / 2


@each_relation
def test_a_group_in_balls_and_bins(relation):
    """Three records that move the sums together are no worse than three runs with a third of the variance."""
    group, twice = Group(BallsAndBins(5, 2, 4, relation=relation), 3), 2 if relation == REPLACED else 1
    shared = BallsAndBins(5, 2, 12, relation=relation)
    apart, summed = attained(group)
    assert not group.tight and group.law().steps == ((shared.law(), 3),)
    assert apart == ((BallsAndBins("2.5", 2).law(), 3),) and same(summed, of_shift(3 * twice * MU / 2**0.5))
    if relation == REPLACED:
        assert renyi(group.moments(), 3) == pytest.approx(3 * renyi(shared.moments(), 3))


def test_bins_with_too_little_noise_attain_what_a_shuffle_does():
    step = BallsAndBins("0.09", 50)
    assert not step.tight and step.law() == Gaussian("0.09").law() and step.moments() is None
    # The largest of 50 sums is above 10.5 about as often as the record's own.
    found = symdp.delta(step, 55, digits=3)
    test = stats.norm.sf(11.1 - 1 / 0.09) - math.exp(55) * 50 * stats.norm.sf(11.1)
    assert test < found.lower < stats.norm.sf((55 + math.log(50)) * 0.09 - 0.5 / 0.09)


@each_stand_in
def test_a_shuffle(relation, twice):
    assert is_exactly(ShuffledGaussian(0, 5, relation=relation), EVERYTHING)
    assert is_exactly(Group(ShuffledGaussian(0, 5, relation=relation), 3), EVERYTHING)
    assert is_exactly(ShuffledGaussian(5, 1, 4, relation=relation), of_shift(twice * MU))
    step = ShuffledGaussian(5, 2, 4, relation=relation)
    assert not step.tight and same(step.law(), of_shift(twice * MU))
    assert same(attained(step)[-1], of_shift(twice * MU / 2**0.5))
    assert same(Group(step, 3).law(), of_shift(3 * twice * MU))
    assert all_same(attained(Group(step, 3)), [of_shift(3 * twice * MU / 2**0.5)])
    assert ShuffledGaussian(5, 2) == ShuffledGaussian(5, 2, 1, relation=ZEROED)


@pytest.mark.parametrize(
    ("relation", "direction", "runs"),
    [
        (ZEROED, "remove", {(2, 1, False)}),
        (ZEROED, "add", {(2, 1, False), (1, 0, True)}),
        (REPLACED, "remove", {(2, 0, False)}),
        (REPLACED, "add", {(2, 0, False), (2, 0, True)}),
    ],
)
def test_the_runs_that_a_shuffle_attains_have_clipped_gradients(relation, direction, runs, monkeypatch):
    """A batch stands out by the gradient of its record less that of the others, each from -1 to 1."""
    monkeypatch.setattr(shuffled_gaussian, "attained_by", lambda epoch, *_: [epoch])
    epochs = attained(ShuffledGaussian(5, 3, 4, relation=relation), direction)[:-1]
    assert {(*own.multiples, own.swapped) for own in epochs} == runs
    assert {(own.variance, own.batches) for own in epochs} == {(Fraction(4, 25), 3)}


@each_relation
def test_one_release_of_correlated_noise(relation):
    """A leaf of a tree over 4 steps is under 3 nodes, and the first column of this matrix has the norm 5."""
    twice = 2 if relation == REPLACED else 1
    for kind, own, norm in [(TreeAggregation, 4, 3**0.5), (MatrixGaussian, [[3, 0], [4, 1]], 5)]:
        assert is_exactly(kind(20, own, relation=relation), of_shift(twice * norm / 20))
        assert is_exactly(Group(kind(20, own, relation=relation), 3), of_shift(3 * twice * norm / 20))
        assert is_exactly(kind(0, own, relation=relation), EVERYTHING)
    assert is_exactly(MatrixGaussian(1, [[0]], relation=relation), NOTHING)
    assert is_exactly(TreeAggregation(20, 2, 2, relation=relation), of_shift(twice * 6**0.5 / 20))
    assert is_exactly(
        MatrixGaussian(20, np.eye(2), participations=2, relation=relation), of_shift(twice * 2**0.5 / 20)
    )


@pytest.mark.parametrize(
    "step",
    [MatrixGaussian(5, [[1, 1, 0], [1, 0, 1], [0, 1, -1]], participations=3), TreeAggregation(9, 24, 8, 3)],
)
def test_a_sensitivity_that_is_known_between_two_numbers(step, monkeypatch):
    monkeypatch.setattr(trees, "MOST_WORK", 0)
    monkeypatch.setattr(
        "symdp.mechanisms.tree_aggregation.tree_sensitivity", trees.tree_sensitivity.__wrapped__
    )
    lower, upper = (float(own) ** 0.5 / step.noise_multiplier for own in step.squared_sensitivity)
    assert lower < upper and not step.tight and not Group(step, 2).tight
    for own, size in ((step, 1), (Group(step, 2), 2)):
        assert same(own.law(), of_shift(size * upper)) and all_same(attained(own), [of_shift(size * lower)])


def banded(column, steps, parts):
    return MatrixGaussian(
        10, toeplitz=column, steps=steps, min_separation=parts, dataset_size=21, batch_size=3
    )


def test_sampled_bands_are_poisson_steps():
    """A part holds 10 records and has two turns. The norm of its columns is 5, or 3 for the last."""
    turns = of_counts([0.7, 0.3], 0.5) * of_counts([0.7, 0.3], 0.3)
    assert is_exactly(banded([3, 4], 3, 2), turns) and banded([3, 4], 3, None) == banded([3, 4], 3, 2)
    assert is_exactly(Group(banded([4], 2, 1), 3), of_counts(binomial(3, 1 / 7), 0.4) ** 2)
    group = Group(banded([3, 4], 4, 2), 4)
    assert not group.tight and same(group.law(), of_counts([0.7, 0.3], 2 * 0.5) ** (2 * 4))
    assert all_same(attained(group), [of_counts(binomial(4, 0.3), 0.5) ** 2])


@pytest.mark.parametrize("parts", [1, 2])
@pytest.mark.parametrize("size", [1, 2])
def test_an_irrational_norm_is_rounded_each_way(parts, size):
    column = [[1, 0], [0, 0]] if parts == 1 else [[1, 0], [1, 0]]
    step = MatrixGaussian(1, column, min_separation=parts, dataset_size=20, batch_size=1)
    step = step if size == 1 else Group(step, size)
    assert step.tight == (parts == 1)
    if (parts, size) == (2, 1):
        (most, _), (least, _) = step.law().steps[0], attained(step)[0].steps[0]
        assert least.parts[1][1] ** 2 < 2 < most.parts[1][1] ** 2
    if (parts, size) == (2, 2):
        assert step.law().steps[0][0].parts[1][1] > 2 and attained(step)[0].steps[0][0].variance < 2


@pytest.mark.parametrize("parts", [1, 2])
def test_a_group_is_covered_for_the_longest_column(parts):
    step = MatrixGaussian(1, np.diag([1, 3, 1, 1, 0]), min_separation=parts, dataset_size=20, batch_size=1)
    law = Group(step, 2).law().steps[0][0]
    assert law.variance == 9 if parts == 1 else 18 < law.parts[1][1] ** 2 < 18.001
    for sizes in ({"dataset_size": 20}, {"batch_size": 1}):
        with pytest.raises(symdp.InputError, match="need both"):
            MatrixGaussian(1, [[1]], **sizes)


@pytest.mark.parametrize(
    "square",
    [
        2 - Fraction(1, 10**200),
        4 - Fraction(1, 10**200),
        Fraction(2),
        Fraction(7, 10**90),
        Fraction(10**91, 3),
        Fraction(9, 5),
    ],
)
def test_a_root_is_rounded_to_the_side_asked(square):
    assert square * (1 - Fraction(1, 10**58)) < _root(square, False) ** 2 < square < _root(square, True) ** 2
    assert _root(square**2, True) == _root(square**2, False) == square
