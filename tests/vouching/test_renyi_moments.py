"""Bounds on the moments of the loss, against pairs whose moments are known."""

import math
from fractions import Fraction

import pytest
from flint import arb

from symdp.accounting.laws.finite import RationalPair
from symdp.accounting.laws.moments import Concentrated, Listed, OfLaw, Total, knots_under, summed
from symdp.accounting.laws.normal import Normal
from symdp.numeric.balls import ball, precision

from .law_truths import all_close, close

MASSES = (Fraction(1, 5), Fraction(3, 5)), (Fraction(7, 10), Fraction(1, 5))


def knots(*points):
    return tuple((Fraction(t), Fraction(value)) for t, value in points)


@pytest.mark.parametrize("t", [Fraction(1, 3), Fraction(7, 2), Fraction(-9, 4)])
def test_zcdp_is_a_gaussian_with_a_constant_added_to_each_divergence(t):
    order = 1 + t if t > 0 else -t
    gaussian = Normal(Fraction(3, 5)).mgf_bound(float(t), 30).log()
    found = Concentrated(Fraction(3, 10), Fraction(1, 7)).bound(t, 30)
    assert close(found, float(gaussian + ball((order - 1) / 7)))


def test_listed_bounds_are_joined_by_chords_on_each_side():
    listed = Listed(knots((0, 0), (0.5, 1), (3, 11)), knots((0, 0), (2, 1), (5, 10)))
    assert list(listed.tilts()) == [0.5, 3, -3, -6]
    found = [listed.bound(Fraction(t), 0) for t in (0.25, 0.5, 1.25, 3, -1.5, -5, -6, 3.5, -6.5)]
    assert found == [0.5, 1, 4, 11, 0.25, 7, 10, arb.pos_inf(), arb.pos_inf()]
    assert listed.kept(False) == listed.kept(True) == 1


def test_the_knots_are_the_lower_hull_of_the_least_bounds():
    points = knots((1, 3), (2, 2), (2, 5), (3, 4), (4, 9), (5, 9), (7, 15))
    assert knots_under(points) == knots((0, 0), (2, 2), (3, 4), (5, 9), (7, 15))


@pytest.mark.parametrize(
    "t", [Fraction(1, 3), Fraction(1, 10), Fraction(-4, 3), Fraction(-11, 10), Fraction(2)]
)
def test_a_law_is_bounded_at_an_order_that_is_no_float(t):
    with precision(200):
        assert 0 <= OfLaw(Normal(Fraction(2))).bound(t, 99).upper() - ball(t * (t + 1)) < 1e-15


def test_a_bound_that_is_a_wide_ball_counts_with_its_upper_end():
    class Vague(Normal):
        def mgf_bound(self, t, nats):
            return arb(3, 1)

    assert close(OfLaw(Vague(Fraction(1))).bound(Fraction(2), 9), math.log(4), 1e-7)


def test_steps_add_their_moments_and_multiply_what_they_keep():
    total = summed([(OfLaw(RationalPair(MASSES)), 3), (Concentrated(Fraction(1, 4), Fraction(1, 8)), 2)])
    assert isinstance(total, Total)
    assert all_close([total.kept(False), total.kept(True)], [0.9**3, 0.8**3])
    one = math.log(sum(p**3 / q**2 for p, q in MASSES))
    assert close(total.bound(Fraction(2), 30), 3 * one + 2 * 2 * (3 / 4 + 1 / 8))


def test_a_sum_is_symmetric_or_quick_only_if_every_part_is():
    zcdp, gaussian = Concentrated(Fraction(1)), OfLaw(Normal(Fraction(1)))
    even, lopsided = (Listed(knots((0, 0), (1, 1)), knots((0, 0), (1, top))) for top in (1, 2))
    found = [summed([(zcdp, 1), (other, 1)]) for other in (even, gaussian, lopsided)]
    assert [(own.symmetric, own.quick) for own in found] == [(True, True), (True, False), (False, False)]


def test_one_kind_of_step_keeps_its_count():
    step, zcdp = Listed(*[knots((0, 0), (1, 3))] * 2), Concentrated(Fraction(1, 4), Fraction(1, 8))
    assert summed([(step, 1)]) is step and summed([(step, 2)]).bound(Fraction(1), 0) == 6
    assert summed([(step, 1), (zcdp, 2)]).bound(Fraction(1), 0) == 4.25
    assert summed([(zcdp, 2), (zcdp, 6)]) == Concentrated(Fraction(2), Fraction(1))
