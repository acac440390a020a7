"""The pair that stands for each kind of noise, against the outputs of the mechanism itself."""

import math
from fractions import Fraction

import numpy as np
import pytest
from scipy import stats

import symdp
from symdp import (
    ApproxDP,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    GaussianMixture,
    Group,
    Laplace,
    RandomizedResponse,
)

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
    of_counts,
    of_pair,
    of_revealing,
    renyi,
    same,
)

K = np.arange(-150, 151)
each_relation = pytest.mark.parametrize("relation", RELATIONS)
each_size = pytest.mark.parametrize("size", [1, 3])


def seen(step, size):
    return step if size == 1 else Group(step, size)


@each_relation
@each_size
@pytest.mark.parametrize("rate", [0, 0.3, 1])
def test_gaussian(relation, size, rate):
    both, chances = relation == REPLACED, binomial(size, rate)
    assert is_exactly(
        seen(Gaussian("2.5", rate, relation=relation), size), of_counts(chances, 0.4, 0.4 * both)
    )
    assert is_exactly(seen(Gaussian(0, rate, relation=relation), size), of_revealing(1 - chances[0], both))


@each_size
@pytest.mark.parametrize(
    ("relation", "rate"), [(REMOVED, 0), (REMOVED, 0.3), (ZEROED, 1), (REPLACED, 0), (REPLACED, 1)]
)
def test_laplace(relation, size, rate):
    both, chances = relation == REPLACED, binomial(size, rate)
    step, truth = (
        Laplace("2.5", rate, relation=relation),
        of_counts(chances, 0.4, 0.4 * both, stats.laplace.pdf),
    )
    assert is_exactly(seen(Laplace(0, rate, relation=relation), size), of_revealing(1 - chances[0], both))
    if size == 1 or rate != 0.3:
        assert is_exactly(seen(step, size), truth)
    else:
        assert same(attained(Group(step, size))[0], truth, 1e-3) and same(
            Group(step, size).law(), truth, 1e-3
        )


def test_sampled_laplace_has_no_pair_under_replace_one():
    with pytest.raises(symdp.Unsupported):
        Laplace(1, "0.5", relation=REPLACED)


@each_relation
@pytest.mark.parametrize(
    ("shifts", "chances"),
    [
        ([0], [1]),
        ([3], [1]),
        ([2, 0], [0.3, 0.7]),
        ([1, 2], [0.5, 0.5]),
        ([0, 2, 1, 2, 3], [0.5, 0.1, 0.2, 0.2, 0]),
    ],
)
def test_mixture(relation, shifts, chances):
    both, counts = relation == REPLACED, np.bincount(shifts, chances)
    step = GaussianMixture("2.5", shifts, chances, relation=relation)
    assert is_exactly(step, of_counts(counts, 0.4, 0.4 * both))
    assert is_exactly(
        GaussianMixture(0, shifts, chances, relation=relation), of_revealing(1 - counts[0], both)
    )


def test_only_a_sampled_gaussian_has_the_law_of_one():
    assert GaussianMixture(2, [0, 1], ["0.7", "0.3"]).law() == Gaussian(2, "0.3").law()
    for shifts, chances in (([1, 2], [0.5, 0.5]), ([0, 1, 2], [0.5, 0.25, 0.25])):
        assert not isinstance(GaussianMixture(2, shifts, chances).law(), type(Gaussian(2, "0.3").law()))
    for shifts in (1, "01", []):
        with pytest.raises(symdp.InputError, match="must be a list"):
            GaussianMixture(2, shifts, [0.5, 0.5])


def test_chances_that_nearly_add_up_are_rescaled_and_others_refused():
    assert GaussianMixture(1, [0, 1, 2], ["0.3333333333"] * 3).probabilities == (Fraction(1, 3),) * 3
    assert symdp.FinitePair(["0.3333333333"] * 3, [1, 0, 0]).p == (Fraction(1, 3),) * 3
    for chances in (["0.5", "0.5000000015"], ["0.5", "0.4999999985"]):
        with pytest.raises(symdp.InputError, match="add up"):
            GaussianMixture(1, [0, 1], chances)
        with pytest.raises(symdp.InputError, match="add up"):
            symdp.FinitePair(chances, [1, 0])
    assert GaussianMixture.for_group(1, "0.5", 2) == GaussianMixture(1, [0, 1, 2], [0.25, 0.5, 0.25])


def integer_noise(kind, scale, shift):
    weights = [
        np.exp(-abs(k) / scale if kind is DiscreteLaplace else -((k / scale) ** 2) / 2)
        for k in (K - shift, K)
    ]
    return of_pair(*(own / own.sum() for own in weights))


@each_relation
@each_size
@pytest.mark.parametrize("kind", [DiscreteLaplace, DiscreteGaussian])
def test_integer_noise(relation, size, kind):
    shift = size * 2 * (2 if relation == REPLACED else 1)
    assert is_exactly(seen(kind("2.5", 2, relation=relation), size), integer_noise(kind, 5, shift))
    assert is_exactly(seen(kind(0, 2, relation=relation), size), EVERYTHING)
    assert kind(3) == kind(3, 1, relation=REMOVED)


@pytest.mark.parametrize(("relation", "twice"), [(REMOVED, 1), (REPLACED, 2)])
@pytest.mark.parametrize(
    ("norm", "dimension", "changes"),
    [
        ("2.5", 3, [(2, 1, 1), (1, 1, 1)]),
        ("2.5", 2, [(2, 1), (1, 1)]),
        (3, 2, [(3,), (2, 2)]),
        ("1.5", 9, [(1, 1)]),
    ],
)
def test_a_vector_of_integers(relation, twice, norm, dimension, changes):
    """The scale is so small that each change of one length leaks in its own way."""
    step, scale = DiscreteGaussian("0.2", norm, dimension, relation=relation), 0.2 * float(norm)
    truths = [math.prod(integer_noise(DiscreteGaussian, scale, twice * k) for k in own) for own in changes]
    assert not step.tight and step.converted and all_same(attained(step), truths)
    square = math.floor(float(norm) ** 2)
    assert renyi(step.moments(), 3) == pytest.approx(3 * twice**2 * square / scale**2 / 2)
    group = Group(DiscreteGaussian(4, norm, dimension, relation=relation), 3)
    assert not group.tight and group.converted
    assert renyi(group.moments(), 3) == pytest.approx(3 * (3 * twice) ** 2 * square / (20 * scale) ** 2 / 2)
    assert all_same(attained(group), [integer_noise(DiscreteGaussian, 20 * scale, 3 * twice * changes[0][0])])


def test_a_vector_is_tight_only_if_one_entry_changes_by_one():
    assert is_exactly(DiscreteGaussian(2, "1.25", 5), integer_noise(DiscreteGaussian, 2.5, 1))
    assert is_exactly(DiscreteGaussian(0, 2, 5), EVERYTHING)
    assert not DiscreteGaussian(2, 1, 2, relation=REPLACED).tight
    with pytest.raises(symdp.InputError):
        DiscreteGaussian(2, "1.5")


@pytest.mark.parametrize("relation", [ZEROED, REPLACED])
@pytest.mark.parametrize("buckets", [1, 2, 3, 5])
@pytest.mark.parametrize("noise", [0, 0.3, 1])
def test_randomized_response(relation, buckets, noise):
    p = noise / buckets + (1 - noise) * np.eye(buckets)[0]
    q = p[::-1] if relation == REPLACED else np.full(buckets, 1 / buckets)
    assert is_exactly(RandomizedResponse(noise, buckets, relation=relation), of_pair(p, q))
    assert RandomizedResponse(noise) == RandomizedResponse(noise, 2, relation=REPLACED)


@pytest.mark.parametrize("epsilon", [0, 0.7, 1])
@pytest.mark.parametrize("delta", [0, 0.1, 1])
def test_the_worst_approximate_step(epsilon, delta):
    p = np.array([delta, *((1 - delta) * stats.logistic.cdf([epsilon, -epsilon])), 0])
    assert is_exactly(ApproxDP(epsilon, delta), of_pair(p, p[::-1]))
    assert ApproxDP(epsilon) == ApproxDP(epsilon, 0, 1)


@pytest.mark.parametrize("rate", [0, 0.3, 1])
@pytest.mark.parametrize("delta", [0, 0.1])
def test_a_group_of_approximate_steps_is_a_walk(rate, delta):
    """Each record moves a count on by one. The count has geometric noise, cut off where delta is spent."""
    group, odds = Group(ApproxDP("0.5", delta, rate), 2), math.exp(0.5)

    def power(size):
        return np.minimum(np.minimum(delta + odds * size, 1 - (1 - delta - size) / odds), 1)

    sizes = np.linspace(0, 1, 20001)
    mean = binomial(2, rate) @ [sizes, power(sizes), power(power(sizes))]
    truth = of_pair(np.diff(mean), np.diff(sizes))
    assert same(group.law(), truth, 1e-4) and same(attained(group)[0], truth, 1e-4)
    assert group.tight == (rate == 0 or (rate, delta) == (1, 0))
    assert is_exactly(Group(ApproxDP(0, 0, rate), 2), NOTHING)


def test_an_honest_report_gives_either_record_away():
    assert RandomizedResponse(0).law().escape == (1, 1)


def test_the_two_sides_of_such_a_group_are_in_order():
    group = Group(ApproxDP("0.5", "0.1"), 2)
    assert attained(group)[0].escape[0] < group.law().escape[0]
