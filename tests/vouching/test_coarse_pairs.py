"""A pair put on a lattice for a lower end leaks no more than its events, and nearly as much."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from flint import arb
from scipy.special import ndtr

from symdp.accounting.laws import coarse
from symdp.accounting.laws.displacement import SampledInQ, zeroed_pair
from symdp.accounting.laws.kept import kept_by_precision, kept_by_tilt
from symdp.numeric.balls import ends, precision

from .law_truths import delta_of, normals, pair_of, rule

UNIT = Fraction(1, 4)
HEAVY, LIGHT = (Fraction(1, 5), Fraction(1, 7), Fraction(1, 9)), (Fraction(1, 11), Fraction(1, 13))


def events_of(p, q):
    return [(arb(own), arb(other)) for own, other in zip(p, q, strict=True)]


def assert_a_pair(p, q):
    assert min(*p, *q) >= 0
    assert (p.sum(), q.sum()) == pytest.approx((1, 1), rel=1e-12)


@pytest.mark.parametrize(("rising", "falling"), [(HEAVY, LIGHT), (LIGHT, HEAVY)])
def test_the_heavier_side_is_scaled_down_to_make_a_pair(rising, falling):
    p, q = (side[:-2] for side in pair_of(coarse.Centred(UNIT, rising, falling)))
    assert_a_pair(p, q)
    assert p[len(falling)] == pytest.approx(q[len(falling)])
    scales = (
        p[len(falling) + 1 :] / np.array(rising, float),
        q[: len(falling)][::-1] / np.array(falling, float),
    )
    heavy, light = scales if rising is HEAVY else scales[::-1]
    assert light == pytest.approx(1) and heavy == pytest.approx(heavy[0]) and heavy[0] < 1


def test_a_lumped_law_is_a_pair_with_the_given_proportions():
    p, q = pair_of(coarse.Lumped(UNIT, Fraction(-1, 10), HEAVY))
    assert_a_pair(p, q)
    assert p[1:4] / p[1] == pytest.approx([mass / HEAVY[0] for mass in HEAVY])


@pytest.mark.parametrize("value", [arb(1), arb(0.3, 0.01), arb(2) ** -9000 / 3, arb(2) ** 70 / 3])
def test_a_mass_is_rounded_down_a_little(value):
    assert 1 - Fraction(1, 10**7) < coarse._exact_below(value) / ends(value)[0] < 1


@pytest.mark.parametrize("value", [arb(0), arb(-1), arb(0.01, 0.02), arb(2) ** -20_000])
def test_a_doubtful_or_vanishing_mass_is_dropped(value):
    assert coarse._exact_below(value) == 0


def test_rising_events_are_understated_and_sorted():
    events = [(arb(0.5, 0.01), arb(0.25, 0.01)), (arb(0.1, 0.03), arb(0.09)), (arb(0.2), arb(0.01))]
    found = coarse._rising([*events, (arb(0.1), arb(0.6)), (arb(0.1), arb(0))])
    truth = [(math.log(20), 0.2, 0.01), (math.log(0.49 / 0.26), 0.49, 0.26)]
    assert np.array(found, float) == pytest.approx(np.array(truth))


@pytest.mark.parametrize(
    ("losses", "masses", "least", "merged"),
    [
        # 0.1 at the ratio 5 takes up all of 0.06 at the ratio 3, and then the ratio is 4.
        ((5, 3), (0.1, 0.06), 0, (0, 0.16, 0)),
        # What is left of the second event starts the next outcome, and takes up 0.03 of the third.
        ((5, 3, 1.5), (0.1, 0.09, 0.2), 0, (0.06, 0.16, 0)),
        ((50, 7, 1.5), (0.1, 0.07, 0.001), 0, (0, 0, 0.171)),
        ((5, 1.5, 1.25), (0.1, 0.1, 0.1), 0, (0, 0.112, 0)),
        ((3.75, 2.25, 1.125), (0.1, 0.09, 0.2), math.log(0.75), (0.06, 0.16, 0)),
    ],
)
def test_events_are_merged_until_their_ratio_is_a_power_of_two(losses, masses, least, merged):
    events = coarse._rising(events_of(masses, np.divide(masses, losses)))
    found = coarse._merged(events, Fraction(math.log(2)), 3, least)
    assert np.array(found, float) == pytest.approx(merged, rel=1e-9)


def test_a_share_that_floats_overstate_is_not_taken(monkeypatch):
    monkeypatch.setattr(coarse, "_SLACK", 1.01)
    events = coarse._rising(events_of((0.1, 0.09, 0.099), (0.02, 0.03, 0.05)))
    assert float(coarse._merged(events, Fraction(math.log(2)), 3)[1]) == pytest.approx(0.1)
    # Nor is an event put at a lattice point just above its loss.
    assert coarse._merged(events[2:], Fraction(math.log(1.99)), 3)[0] == 0


def test_masses_are_kept_from_the_top_until_the_distance_is_used_up():
    masses, gains = ([*map(arb, own)] for own in ((0.3, 0.2, 0, 0.1, 0), (0.1, 0.2, 0.3, 0.4, 0.5, 0.6)))
    assert coarse._balanced(masses, gains, arb(0.07)) == pytest.approx((0, 0.15, 0, 0.1))


def assert_just_below(law, p, q, epsilons):
    own_p, own_q = pair_of(law)
    assert_a_pair(own_p, own_q)
    for epsilon in np.linspace(-4, 4, 81):
        assert delta_of(own_p, own_q, epsilon) <= delta_of(p, q, epsilon) + 1e-13
    for epsilon in epsilons:
        assert delta_of(own_p, own_q, epsilon) > 0.98 * delta_of(p, q, epsilon)


@pytest.mark.parametrize(("rate", "kind"), [(0.6, coarse.Centred), (0.002, coarse.Lumped)])
def test_the_lattice_of_a_sampled_gaussian_is_just_below_its_cells(rate, kind, monkeypatch):
    monkeypatch.setattr(coarse, "_MOST_POINTS", 300)
    monkeypatch.setattr(coarse, "_LEAST_POINTS", 300)
    cuts = [-math.inf, *np.linspace(-4, 7, 150), math.inf]
    q, own = (np.array([ndtr(mean - a) - ndtr(mean - b) for a, b in pairwise(cuts)]) for mean in (0, 2))
    p = (1 - rate) * q + rate * own
    law = coarse.lattice_below(events_of(p, q), 1, 12)
    assert isinstance(law, kind)
    assert_just_below(law, p, q, [0.1, 1])


def test_events_that_tell_nothing_give_no_lattice():
    assert coarse.lattice_below(events_of((0.5, 0.5), (0.5, 0.5)), 1, 12) is None


def test_a_zeroed_record_is_just_below_its_mixtures(monkeypatch):
    monkeypatch.setattr("symdp.accounting.laws.displacement._CELLS", 60)
    x, weights = rule(-9, 11, 400)
    p, q = (normals([(0.7, 0), (0.3, mean)], x) * weights for mean in (1.5, 0.75))
    assert_just_below(zeroed_pair.__wrapped__(Fraction(3, 10), Fraction(3, 4), 1, 9), p, q, [0, 1])


def test_a_gaussian_sampled_in_q_is_the_add_direction():
    law, (x, weights) = SampledInQ(Fraction(3, 10), Fraction(3, 4)), rule(-9, 11, 400)
    truth = delta_of(normals([(1, 0)], x) * weights, normals([(0.7, 0), (0.3, 0.75)], x) * weights, 0.1)
    assert float(law.curve(arb(0.1), False)) == pytest.approx(truth, rel=1e-5)
    assert float(law.support()[1]) == pytest.approx(-math.log(0.7))


def test_events_on_one_side_alone_give_no_lattice(monkeypatch):
    assert coarse.lattice_below(events_of([0.5], [0.25]), 1, 12) is None
    monkeypatch.setattr(coarse, "_LEAST_FALLING", 0)
    assert coarse.lattice_below(events_of((0.5, 0.4, 0.01), (0.25, 0.400001, 0.01)), 1, 12) is None


def test_losses_that_are_rounded_down_leave_no_negative_mass(monkeypatch):
    monkeypatch.setattr(coarse, "_POINTS_PER_DISTANCE", 32)
    assert_just_below(
        coarse.lattice_below(events_of((0.9, 0.1), (0.1, 0.9)), 1, 12), (0.9, 0.1), (0.1, 0.9), [0]
    )


def test_a_lump_never_scales_the_masses_up(monkeypatch):
    events = coarse._rising(events_of((0.02, 0.03), (0.001, 0.01)))
    assert 0.9 < coarse._lumped(events, UNIT, 12).scale() < 1
    monkeypatch.setattr(coarse, "_LUMP_MARGIN", 1.1)
    assert coarse._lumped(events, UNIT, 12) is None


def test_the_cells_of_a_zeroed_record_cover_each_output_once(monkeypatch):
    monkeypatch.setattr("symdp.accounting.laws.displacement._CELLS", 9)
    monkeypatch.setattr("symdp.accounting.laws.displacement.lattice_below", lambda events, *_: events)
    assert_a_pair(*np.array(zeroed_pair.__wrapped__(Fraction(3, 10), Fraction(3, 4), 1, 1), float).T)


def test_kept_masses_have_the_precision_in_force():
    class Thirds:
        masses = kept_by_precision(lambda self: [arb(1) / 3, arb(2) / 3])

    law = Thirds()
    for bits in (53, 500):
        with precision(bits):
            assert abs(sum(law.masses()) - 1) < arb(2) ** (4 - bits)


def test_a_kept_logarithm_is_computed_once_for_each_tilt_and_depth(monkeypatch):
    asked = []

    class Law:
        @kept_by_tilt
        def log_mgf(self, t, depth):
            asked.extend(t.tolist())
            return t * depth

    law = Law()
    for tilts, depth in (([1, 2], 3), ([2, 5, 1], 3), ([2], 4)):
        assert law.log_mgf(np.array(tilts, float), depth).tolist() == [t * depth for t in tilts]
    assert asked == [1, 2, 5, 2]
    monkeypatch.setattr("symdp.accounting.laws.kept._MOST_TILTS", 2)
    assert law.log_mgf(np.array([5.0]), 3) == 15 and asked[4:] == [5]
