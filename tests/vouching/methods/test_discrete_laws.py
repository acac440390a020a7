"""Each discrete law against the two distributions that it stands for."""

import math
import random
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws import lattice
from symdp.accounting.laws.base import add_reals, as_ball
from symdp.accounting.laws.discrete_normal import DiscreteNormal
from symdp.accounting.laws.finite import Outcomes, RationalPair, TwoPoint, either_way, pair_law
from symdp.accounting.laws.geometric import GeometricLoss
from symdp.accounting.laws.lattice import (
    Lattice,
    Revealing,
    exact_log,
    lag_loss,
    lattice_modulus,
    noiseless,
    rounded_down,
)
from symdp.accounting.laws.product import Product, unpacked
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball
from tests.vouching.methods.truths import all_hold, bounds, composed, fractions, holds, pure, transform


def noise(weight, shift, reach):
    """Integer noise with masses in proportion to ``weight``, with and without a shift."""
    masses = {k: weight(k) for k in range(-reach - shift, reach + shift + 1)}
    total = sum(masses.values()) * arb(1, 1e-33)  # more than the tails left out
    return [(masses[k - shift] / total, masses[k] / total) for k in range(-reach, reach + shift + 1)]


def geometric(decay, shift):
    return GeometricLoss(decay, shift), noise(lambda k: ball(-decay * abs(k)).exp(), shift, int(80 / decay))


def normal(scale, shift):
    masses = noise(lambda k: ball(-k * k / (2 * scale**2)).exp(), shift, int(13 * scale) + 2 * shift)
    return DiscreteNormal(scale, shift), masses


def exact(p, q):
    return pair_law(fractions(p), fractions(q)), list(zip(fractions(p), fractions(q), strict=True))


def worst_case(epsilon, delta):
    finite = [(ball(1 - delta) * p, ball(1 - delta) * q) for p, q in pure(epsilon)]
    return WorstCase(epsilon, delta), [*finite, (delta, 0), (0, delta)]


def two_point(low, high):
    """Q's masses add up to 1, and so do P's."""
    small, large = ball(low).exp(), ball(high).exp()
    q = (large - 1) / (large - small)
    return TwoPoint(low, high), [(small * q, q), (large * (1 - q), 1 - q)]


@dataclass(frozen=True)
class Rounded(Outcomes):
    """A pair whose masses are partly balls, and whose two greatest losses cannot be told apart."""

    def outcomes(self):
        masses = fractions("3/10 1/10 6/10"), fractions("3/20 1/20 16/20")
        return [(ball(p), q) for p, q in zip(*masses, strict=True)]


UNEVEN = "1/10 2/10 3/10 1/10 3/10 0", "3/10 1/10 1/4 3/10 0 1/20"
SAMPLED = Fraction(2, 7)
LAWS = {
    "worst case": lambda: worst_case(Fraction(7, 10), Fraction(1, 9)),
    "two points": lambda: two_point(Fraction(-3, 10), Fraction(9, 7)),
    "two opposite points": lambda: two_point(Fraction(-3, 10), Fraction(3, 10)),
    "geometric": lambda: geometric(Fraction(7, 5), 4),
    "geometric, a long shift": lambda: geometric(Fraction(9, 11), 21),
    "discrete Gaussian": lambda: normal(Fraction(7, 5), 3),
    "ratios in a row": lambda: exact("1/20 2/20 12/20 5/20 0", "3/20 2/20 4/20 0 11/20"),
    "ratios in a row, mirrored": lambda: exact("1/7 2/7 4/7", "4/7 2/7 1/7"),
    "uneven ratios": lambda: exact(*UNEVEN),
    "uneven ratios, mirrored": lambda: exact("1/11 2/11 3/11 5/11", "5/11 3/11 2/11 1/11"),
    "equal where both have mass": lambda: exact("1/3 2/3 0", "1/3 0 2/3"),
    "masses that are balls": lambda: (Rounded(), Rounded().outcomes()),
    "no noise": lambda: (noiseless(SAMPLED, False), [(1 - SAMPLED, 1), (SAMPLED, 0)]),
    "no noise, replaced": lambda: (
        noiseless(SAMPLED, True),
        [(1 - SAMPLED,) * 2, (SAMPLED, 0), (0, SAMPLED)],
    ),
}
each_law = pytest.mark.parametrize("name", LAWS)


def assert_is_the_law_of(law, pair):
    for t in (0.375, -0.5, -1.75):
        truths = [transform(pair, acb(t, k * arb(0.7))) for k in range(3)]
        within = 1e-25 * (1 + truths[0].real)
        assert all_hold(law.mgf_line(t, arb(0.7), 3, 70.0), truths, within)
        assert holds(law.mgf_bound(t, 70.0) + arb(0, 1e-30), truths[0], within)
    assert all_hold(law.escape, [1 - transform(pair, arb(z)) for z in (0, -1)])
    assert law.symmetric == holds(transform(pair, arb(0.75)), transform(pair, arb(-1.75)), 1e-10)
    if not isinstance(law, DiscreteNormal):
        losses = [(as_ball(p) / as_ball(q)).log() for p, q in pair if p and q]
        assert all_hold(law.support(), [extreme(losses, key=arb.mid) for extreme in (min, max)])


@each_law
def test_transform_escape_symmetry_and_support(name):
    assert_is_the_law_of(*LAWS[name]())


@each_law
def test_the_listed_masses_give_the_same_transform(name):
    (law, pair), z = LAWS[name](), acb(-0.25, 1.3)
    if isinstance(law, Lattice):
        indices = law.indices(90.0)
        atoms = zip(
            (add_reals(law.origin(), law.spacing(), k) for k in indices), law.masses(indices), strict=True
        )
    else:
        atoms = law.atoms()
    assert holds(sum(mass * (z * as_ball(loss)).exp() for loss, mass in atoms), transform(pair, z), 1e-25)


def test_a_product_is_the_law_of_all_its_steps():
    (first, p), (second, q) = LAWS["worst case"](), LAWS["uneven ratios"]()
    law, pair = (
        Product(((first, 3), (second, 2))),
        composed(*[[o for o in own if all(o)] for own in (p, p, p, q, q)]),
    )
    assert_is_the_law_of(law, pair)
    assert bounds(law.mgf_envelope(0.5, 2.0, 30.0), transform(pair, arb(0.5)), 1.001)
    assert list(unpacked([(law, 5), (first, 7)])) == [(first, 15), (second, 10), (first, 7)]


def test_the_support_holds_every_loss_of_balls_that_overlap():
    law = Rounded()
    object.__setattr__(law, "atoms", lambda: [(arb(mid, 1), arb(0.25)) for mid in (-4, -5, 2, 3)])
    least, greatest = law.support()
    assert (
        least.contains(arb(-5, 0.99)) and greatest.contains(arb(3, 0.99)) and least < -3.9 and greatest > 1.9
    )


def test_a_product_is_symmetric_only_if_every_factor_is():
    assert not Product(((LAWS["worst case"]()[0], 1), (LAWS["two points"]()[0], 1))).symmetric


def test_pairs_that_show_everything_or_nothing():
    assert pair_law(fractions("1/3 2/3"), fractions("1/3 2/3")) is None
    for law in (pair_law(fractions("1 0"), fractions("0 1")), noiseless(Fraction(1), False)):
        assert (law, law.escape, law.support(), law.symmetric) == (Revealing(), (1, 1), (0, 0), True)
        assert law.mgf_bound(0.5, 10.0).is_zero()


def test_only_ratios_in_a_row_make_a_lattice():
    assert isinstance(LAWS["ratios in a row"]()[0], Lattice)
    assert isinstance(LAWS["uneven ratios"]()[0], RationalPair)


@pytest.mark.parametrize("ratio", [1 + Fraction(1, 3**80), Fraction(1, 3**120), Fraction(3, 4)], ids=float)
def test_a_logarithm_keeps_its_digits_near_1_and_near_0(ratio):
    assert exact_log(ratio).rel_accuracy_bits() > 140
    assert holds(exact_log(ratio).exp() / ball(ratio), 1)


@pytest.mark.parametrize("seed", [None, *range(12)])
def test_a_pair_for_either_way_has_the_larger_of_the_two_curves(seed):
    def excess(first, second, ratio):
        return sum(max(a - ratio * b, 0) for a, b in zip(first, second, strict=True))

    draws = [5, 12, 3, 0, 2, 6, 12, 0] if seed is None else random.Random(seed).choices(range(6), k=8)
    p, q = ([Fraction(n, sum(own)) for n in own] for own in (draws[:4], draws[4:]))
    larger = either_way(p, q)
    assert min(larger[0] + larger[1]) >= 0
    for ratio in (Fraction(k * k, 25) for k in range(20)):
        assert excess(*larger, ratio) == max(excess(p, q, ratio), excess(q, p, ratio))


@pytest.mark.parametrize(("nats", "within"), [(1.0, 0.1), (60.0, 1e-24)])
def test_a_long_line_of_the_discrete_gaussian_sums_around_the_tilted_centre(nats, within):
    law, pair = normal(Fraction(7, 5), 3)
    row, size = law.mgf_line(1.5, arb(0.3), 24, nats), transform(pair, arb(1.5))
    for k in (0, 7, 23):
        assert holds(row[k] / size, transform(pair, acb(1.5, k * arb(0.3))) / size, within)


@pytest.mark.parametrize(
    ("make", "t", "factor"),
    [
        (LAWS["two points"], 0.75, 1.001),
        (LAWS["geometric"], -0.25, 4),
        (lambda: exact("9/10 999/10000 1/10000", "1/10 8997/10000 3/10000"), 0.75, 1.001),
        (lambda: normal(Fraction(3, 5), 2), 1.125, 4),
        (lambda: normal(Fraction(16, 5), 2), 1.5, 1.001),
    ],
    ids=[
        "two points",
        "geometric",
        "two heavy atoms of three",
        "coarse discrete Gaussian",
        "fine discrete Gaussian",
    ],
)
def test_a_recurrence_is_near_the_greatest_modulus_beyond_an_angle(make, t, factor):
    law, pair = make()
    recurrence, angles = law.recurrence(t, 30.0), [arb(0), arb(0.2), arb(0.9), arb(2), arb.pi()]
    moduli = [abs(transform(pair, acb(t, angle / as_ball(recurrence.spacing)))) for angle in angles]
    for place, angle in enumerate(angles):
        greatest = max(moduli[place:], key=arb.mid)
        assert bounds(recurrence.modulus(angle, 0.0), greatest, factor if place < 3 else 40)


@pytest.mark.parametrize(
    "weights", [(3,), (3, 5), (4, 0, 0, 7), (2, 5, 1, 3), (5, 1, 5), (1, 4, 6, 4, 1)], ids=str
)
def test_the_modulus_of_a_lattice_holds_at_every_larger_angle(weights):
    """A further mass of 1/8 may point in any direction."""
    modulus, greatest = lattice_modulus([*map(arb, weights)], arb(0.125)), arb(0)
    for angle in (arb.pi() * k / 24 for k in range(24, -1, -1)):
        greatest = greatest.max(abs(sum(w * acb(0, k * angle).exp() for k, w in enumerate(weights))))
        assert not modulus(angle, 0.0) < greatest + 0.125
        if len(weights) <= 2:
            assert modulus(angle, 0.0) < greatest + 0.126


def test_near_its_peak_the_modulus_of_a_lattice_falls_with_the_variance():
    weights, angle = [arb(math.comb(8, k)) / 256 for k in range(9)], arb(0.01)
    assert bounds(1 - (angle / 2).cos() ** 8, 1 - lattice_modulus(weights)(angle, 0.0), 1.01)


def test_masses_are_rounded_down_and_an_unknown_one_gives_0():
    masses = [arb(0.3), arb(0.5, 0.2), arb(0, 1), arb.nan(), arb(0.01), arb(0.75)]
    assert rounded_down(masses, 4).coeffs() == [4, 4, 0, 0, 0, 12]


@pytest.mark.parametrize(
    ("lags", "angle", "share"), [(1, 0.3, 0.999), (7, 0.1, 0.999), (7, 0.45, 0.7), (12, 2.0, 0.99)]
)
def test_the_loss_of_some_lags_is_near_its_least_beyond_an_angle(lags, angle, share):
    least = min(sum(1 - math.cos(j * a) for j in range(1, lags + 1)) for a in np.linspace(angle, math.pi, 90))
    assert share * least < lag_loss(lags, arb(angle)) < least * (1 + 1e-9)


BELL = [math.exp(-((k / 9) ** 2)) / 7 for k in range(-40, 41)]


@pytest.mark.parametrize(
    "weights",
    [BELL, [0.9**k for k in range(70)], [k % 3 + 0.5 for k in range(9)], [2, 5], [1, 0, 1], [3]],
    ids=len,
)
def test_the_layers_lie_a_little_under_the_products_at_each_lag(weights):
    layers, floor = lattice._layers([*map(arb, weights)], arb(sum(weights))), math.inf
    found, floors = [], []
    for lag in range(1, len(weights) + 1):
        floor = min(floor, sum(a * b for a, b in zip(weights, weights[lag:], strict=False)))
        found.append(float(sum(height for lags, height in layers if lags >= lag)))
        floors.append(floor)
        assert found[-1] <= floor * (1 + 1e-12)
    assert found[0] >= 0.999 * floors[0] and sum(found) >= 0.7 * sum(floors)


def test_a_long_lattice_dips_far_at_every_angle_past_its_peak():
    modulus, angles = lattice_modulus([*map(arb, BELL)]), np.linspace(0, math.pi, 200)
    moduli = abs(np.exp(1j * np.outer(angles, range(len(BELL)))) @ BELL)
    for place in (0, 1, 4, 12, 40, 150):
        assert (
            moduli[place:].max() * (1 - 1e-12)
            < modulus(arb(angles[place]), 0.0)
            < moduli[place] + 0.7 * moduli[0]
        )
