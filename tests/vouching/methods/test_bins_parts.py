"""The moments of an epoch of balls and bins, against quadrature and enumeration."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import combinations, product

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws.allocation import batch, moments, ray, replaced, series
from symdp.accounting.laws.allocation.law import Allocation
from symdp.accounting.laws.allocation.moments import Ratio
from symdp.accounting.laws.moments import Moments
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import recording
from tests.vouching.methods.truths import all_hold, bounds, holds, normal_mean


def moment_of_two(variance, power):
    """The mean of two batches is a lognormal times the cosh of an independent normal."""
    variance, power = ball(variance), acb(power)
    swing = normal_mean(lambda x: acb((x * (variance / 2).sqrt()).cosh()) ** power)
    return (variance * power * (power - 2) / 4).exp() * swing


def whole_moment(ratio, m):
    """Each pair of factors from the same batch contributes e^v."""
    picks = product(range(ratio.batches), repeat=m)
    return (
        sum(ball(ratio.variance * sum(a == b for a, b in combinations(own, 2))).exp() for own in picks)
        / ratio.batches**m
    )


TWO = Ratio(Fraction(2, 5), 2)


@pytest.mark.parametrize("batches", [2, 3, 5])
def test_whole_moments(batches):
    ratio = Ratio(Fraction(2, 5), batches)
    assert all_hold(moments.whole_moments(ratio, 5), [whole_moment(ratio, m) for m in range(5)])


@pytest.mark.parametrize("variance", [Fraction(1, 50), Fraction(3, 2)], ids=str)
@pytest.mark.parametrize("power", [Fraction(k, 4) for k in (-13, -8, -3, 0, 4, 5, 8, 11, 16)], ids=str)
def test_closed_bounds_on_the_moments(variance, power):
    truth = moment_of_two(variance, ball(power)).real.log()
    slack = float(variance) / 15 if variance < 1 else 1.5
    for known in ((), tuple(moments.whole_moments(Ratio(variance, 2), 3))):
        bound = moments.log_moment_bound(Ratio(variance, 2), power, known)
        assert not bound < truth and bound < truth + slack


@pytest.mark.parametrize("power", [0.75, 1.5, 1.75, 2.25])
def test_with_little_noise_one_batch_gives_a_moment_between_the_first_two(power):
    x = np.arange(-400, 400) / 20
    swing = (np.cosh(x * math.sqrt(15)) ** power * np.exp(-x * x / 2)).sum() / 20 / math.sqrt(2 * math.pi)
    truth = 30 * power * (power - 2) / 4 + math.log(swing)
    excess = moments.log_moment_bound(Ratio(Fraction(30), 2), Fraction(power)) - truth
    assert excess > 0 and (excess < 1e-4) == (1 < power < 2)


def test_an_attained_bound_is_rounded_up():
    with precision(12):
        found = (
            moments.log_whole_bound(TWO, 2),
            moments.log_moment_bound(TWO, Fraction(2), tuple(moments.whole_moments(TWO, 4))),
        )
    assert all(bounds(own, whole_moment(TWO, 2).log(), 1.05) for own in found)


def test_high_negative_moments_are_near_those_of_the_geometric_mean():
    truth = moment_of_two(Fraction(1, 5), -12).real.log()
    assert bounds(moments.log_geometric_bound(arb(0.2), arb(2), arb(12)), truth, 1.06)


@pytest.mark.parametrize("t", [-2.5, -0.25, 1.75])
def test_the_law_of_an_epoch(t):
    law, truths = Allocation(TWO), [moment_of_two(TWO.variance, acb(1 + t, 1.5 * k)) for k in range(3)]
    assert all_hold(law.mgf_line(t, arb(1.5), 3, 12.0), truths, 1e-4)
    for nats, factor in ((1.0, 1.2), (12.0, 1.03 if t > 0 else 1.001)):
        assert bounds(law.mgf_bound(t, nats), truths[0].real, factor)
    assert bounds(law.mgf_envelope(t, 3.0, 12.0), abs(truths[2]), 1.2)


def test_the_law_of_an_epoch_with_much_noise():
    ratio = Ratio(Fraction(1, 10**4), 2)
    truths = [moment_of_two(ratio.variance, acb(2.5, 300 * k)) for k in range(3)]
    assert all_hold(Allocation(ratio).mgf_line(1.5, arb(300), 3, 30.0), truths, 1e-12)


def test_the_nodes_between_blocks_are_skipped():
    blocks, ratio, c = Blocks((0, 2), 1), Ratio(Fraction(1, 500), 2), Fraction(-5, 2)
    truths = [moment_of_two(ratio.variance, acb(2.5, 20 * k)) for k in blocks]
    assert all_hold(series.by_series(ratio, -c, arb(20), blocks, series.Series(4, 300)), truths, 1e-4)
    truths = [moment_of_two(TWO.variance, acb(2.5, 1.5 * k)) for k in blocks]
    for slots in (0, 28):
        plan = replace(RAY, slots=slots, start=-2.5, samples=52)
        assert all_hold(ray.along_ray(TWO, c, arb(1.5), blocks, plan), truths, 1e-6)


@pytest.mark.parametrize("real", [Fraction(-5, 2), Fraction(7, 2)], ids=str)
@pytest.mark.parametrize("terms", [4, 10])
def test_the_series_on_a_line(real, terms):
    ratio = Ratio(Fraction(1, 500), 2)
    truths = [moment_of_two(ratio.variance, acb(ball(real), 20 * k)) for k in range(3)]
    assert all_hold(
        series.by_series(ratio, real, arb(20), 3, series.Series(terms, 300)),
        truths,
        1e-4 if terms == 4 else 1e-10,
    )


@pytest.mark.parametrize("height", [3, 2000])
def test_the_remainder_of_the_series_is_its_greatest_up_to_the_height(height):
    ratio, real, moment = Ratio(Fraction(1, 50), 3), Fraction(-5, 2), arb(7)
    given = ball(ratio.variance), arb(3), ball(real), arb(4)
    sizes = [series.remainder_at(moment / 24, *given, arb(y / 2)) for y in range(min(2 * height, 100) + 1)]
    assert bounds(series.remainder(ratio, real, arb(height), 4, moment).bound, max(sizes, key=arb.mid), 1.001)


def test_the_series_lists_the_remainder_of_its_highest_node():
    ratio, real = Ratio(Fraction(1, 500), 2), Fraction(3, 2)
    with recording() as entries:
        series.by_series(ratio, real, arb(3), 5, series.Series(4, 200))
    moment = normal_mean(lambda x: ((x * arb(0.001).sqrt()).cosh() * arb(-0.0005).exp() - 1) ** 4).real
    assert abs(entries[0].bound / series.remainder(ratio, real, arb(12), 4, moment).bound - 1) < 1e-4


def test_a_series_must_be_even_and_long_enough():
    for terms in (5, 2):
        with pytest.raises(ValueError, match="does not hold"):
            series.by_series(TWO, Fraction(5, 2), arb(1), 1, series.Series(terms, 99))


@pytest.mark.parametrize(("stride", "reach", "count"), [(1, 100, 4), (3, 101, 8), (3, 100, 2)])
@pytest.mark.parametrize("biased_bits", [0, 70])
def test_the_transform_of_one_batch(stride, reach, count, biased_bits):
    variance, start, angle, spacing = arb(0.4), arb(-0.3), arb(0.6), arb(0.05)
    found = batch.batch_transform(
        variance, start, angle, spacing, count, batch.Rule(-1.2, 0.2, 1.5, stride, reach, biased_bits)
    )
    for n in {0, count - 2, count - 1}:
        s = acb(start + n * spacing, -angle).exp()
        truth = normal_mean(lambda x, s=s: (-s * (variance.sqrt() * x - variance / 2).exp()).exp(), 0.2, 10)
        assert holds(found[n], truth, 1e-11)


def test_a_poor_biased_rule_errs_in_proportion_to_s():
    rule = batch.Rule(-1.2, 0.6, 1.5, 2, 41, 50)
    (found,) = batch.batch_transform(arb(0.4), arb(-30), arb(0.6), arb(0.05), 1, rule)
    s = acb(-30, -0.6).exp()
    assert found.contains(1 - s + s * s * arb(0.4).exp() / 2) and found.rad() < abs(s) / 100


@pytest.mark.parametrize("start", [-40, -3, 2])
def test_a_narrow_window_is_nearly_attained_where_the_transform_is_flat(start):
    variance, angle, rule = arb(0.4), arb(0.6), batch.Rule(-1.2, 0.6, 1.5, 2, 41)
    found = batch.batch_transform(variance, arb(start), angle, arb(0.05), 4, rule)
    fine = batch.batch_transform(variance, arb(start), angle, arb(0.05), 4, replace(rule, reach=100))
    assert all_hold(found, fine, 0.004)
    assert start > -40 or abs(found[0].mid() - 1) > 0.6 * found[0].real.rad()


def test_a_point_with_no_node_in_its_window_is_all_error():
    """The nodes are at 0 and 5 spacings, and a window reaches only 1. The transform is all but 1."""
    found = batch.batch_transform(
        arb(0.4), arb(-90), arb(0.6), arb(0.05), 5, batch.Rule(-1.2, 0.6, 1.5, 5, 1)
    )
    assert all(value.contains(1) for value in found)
    assert [value.mid() == 0 for value in found] == [False, False, True, True, False]


def test_the_window_of_a_turned_density():
    variance, turn, step = arb(0.4), arb(0.7), arb(0.1)
    total = sum(abs((-(acb(3 + k * step, turn) ** 2) / (2 * variance)).exp()) for k in range(60))
    assert bounds(
        batch.window_error(variance, turn, arb(3), step),
        2 * step * total / (2 * arb.pi() * variance).sqrt(),
        1.05,
    )


@pytest.mark.parametrize("angles", [(-1.6, 0, 1), (-1, 0, 1.6), (0.5, 0.2, 1), (-1, 1.2, 1)], ids=str)
def test_a_rule_must_lie_inside_the_right_half_plane(angles):
    with pytest.raises(ValueError, match="right half plane"):
        batch.Rule(*angles, 1, 9)
    assert batch.Rule(-1.57, 0, 1.57, 1, 9).outer == 1.57


RAY = ray.Ray(0.7, -1.5, 0.15, 0, 45, 10, 14, batch.Rule(-1.2, 0.3, 1.5, 1, 34), 150)


@pytest.mark.parametrize(
    ("c", "slots"),
    [(Fraction(3, 2), 0), (Fraction(-5, 2), 28), (Fraction(-2), 28), (Fraction(0), 0), (Fraction(1), 0)],
    ids=str,
)
def test_the_moments_along_a_ray(c, slots):
    truths = [moment_of_two(TWO.variance, acb(-ball(c), 1.5 * k)) for k in range(3)]
    assert all_hold(
        ray.along_ray(TWO, c, arb(1.5), 3, replace(RAY, slots=slots, start=-2.5, samples=52)), truths, 1e-6
    )


@pytest.mark.parametrize(
    ("c", "step", "poor"),
    [
        (1, 21, {}),
        (-10, 1, {}),
        (14, 1, {}),
        (-2, 1, {"power": 0}),
        (1, 1, {"angle": -0.1}),
        (1, 1, {"angle": 1.58}),
    ],
    ids=str,
)
def test_what_a_ray_refuses(c, step, poor):
    with pytest.raises(ValueError, match="do not hold"):
        ray.along_ray(TWO, Fraction(c), arb(step), 3, replace(RAY, **poor))


def test_each_error_of_a_ray_is_near_the_terms_that_it_stands_for():
    c, spacing, height = arb(1.5), 0.5, 4.0
    poor = replace(RAY, spacing=spacing, samples=10, terms=4, power=5, angle=0.3, start=-3.0)
    with recording() as entries:
        found = ray.along_ray(TWO, Fraction(3, 2), arb(height / 2), 3, poor)
    sizes = dict(entries)

    def alias(y):
        return abs(acb(c, y).gamma() * moment_of_two(TWO.variance, acb(-c, -y))) * arb(0.3 * y).exp()

    assert bounds(sizes[ray.ALIASES_ABOVE], alias(2 * math.pi / spacing), 9)
    assert bounds(sizes[ray.ALIASES_BELOW], alias(height - 2 * math.pi / spacing), 4)
    near = (
        sum(spacing * ((c + 4) * (-3 - k * spacing)).exp() for k in range(1, 30)) * whole_moment(TWO, 4) / 24
    )
    assert bounds(sizes[ray.NEAR_END], near, 1.001)
    # At each point, exp(-R |s| cos(angle)) is at most its greatest ratio to R^-5, times R^-5.
    peak = max(r**5 * math.exp(-r * math.cos(0.3)) for r in (k / 20 for k in range(200)))
    far = sum(spacing * ((c - 5) * (2 + k * spacing)).exp() for k in range(30)) * peak
    assert bounds(sizes[ray.FAR_END], far * moment_of_two(TWO.variance, -5).real, 1.6)
    assert found[2].overlaps(moment_of_two(TWO.variance, acb(-c, height)))


class NormalMoments(Moments):
    """A Gaussian step with mu = 1."""

    def rough(self, t):
        return t * (t + 1) / 2

    def bound(self, t, nats):
        return ball(t * (t + 1) / 2)


class HeavyMoments(Moments):
    """The remove direction is a Gaussian step with mu = 3, and the add direction one with mu = 1."""

    def rough(self, t):
        return t * (t + 1) / 2 * (1 + 8 * (t > 0))

    def bound(self, t, nats):
        return ball(self.rough(t))


@pytest.mark.parametrize("t", [Fraction(2, 3), Fraction(-9, 2), Fraction(40)], ids=str)
def test_a_replaced_record_is_near_a_gaussian_step_of_the_summed_strength(t):
    for inner, mu in ((NormalMoments(), 2), (HeavyMoments(), 4)):
        assert bounds(replaced.Replaced(inner).bound(t, 9.0), ball(mu * mu * t * (t + 1) / 2), 1.03)
