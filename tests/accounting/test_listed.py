"""Laplace steps as two lumps, and the tapers and smoothed combs that serve plans with many atoms."""

import math
from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import pytest
from flint import arb

import symdp
from symdp import ApproxDP, DiscreteGaussian, Gaussian, Laplace, compose
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import comb, smoothing, taper
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import bent, sums
from symdp.accounting.engine.search import smoothing as smoothing_search
from symdp.accounting.engine.search import taper as taper_search
from symdp.accounting.laws.discrete_normal import DiscreteNormal
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.listed import Ends, tilted
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.worst_case import WorstCase
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import precision

both_directions = pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(15), precision(150):
        yield


@pytest.mark.parametrize(("rate", "cut"), [(1, 0.0), (0.25, 0.0), (0.25, 1.5), (2**-10, 3.0)])
@pytest.mark.parametrize("t", [-2.5, 0.75])
def test_the_lumps_hold_the_moduli_along_their_path(rate, cut, t):
    s, height, ends = 2, 3000.0, Ends(LaplaceLoss(Fraction(2), Fraction(rate)), t, cut, 3000.0)

    def loss(u):
        return mp.log(1 - rate + rate * mp.exp(u))

    def ray(u):
        def modulus(y):
            ratio = mp.exp(loss(u) + 1j * y)
            before = (ratio - 1 + rate) / rate
            return abs(ratio**2 * mp.exp(-s / 2) / (4 * rate * before**1.5)) * mp.exp(-height * y)

        return mp.quad(modulus, [0, 1 / height, 30 / height])

    def lower(tilt):
        def weight(u):
            return mp.exp(t * loss(-s) + tilt * (loss(u) - loss(-s)))

        stretch = mp.quad(lambda u: weight(u) * mp.exp(loss(u) - (u + s) / 2) / 4, [-s, cut - s])
        return weight(-s) * mp.exp(loss(-s)) / 2 + stretch + weight(cut - s) * ray(cut - s)

    upper = (mp.exp(loss(s) - s) / 2 + ray(s)) * mp.exp(t * loss(s))
    assert 1 - 1e-9 < float(ends.upper) / upper < 1.001
    assert 1 - 1e-9 < float(ends.lower) / lower(t) < 1.06
    for tilt in (-30, 0.1 / rate, 2 / rate):
        truth = max(lower(tilt), float(ends.lower))
        assert 1 - 1e-9 < float(ends.lower * ends.near(tilt)) / truth < 2
    row, total = ends.listed()
    for (at, share), u, mass in zip(row.atoms(), (-s, s), (ends.lower, ends.upper), strict=True):
        assert abs(float(at) - loss(u)) < 1e-14 and (share * total).contains(mass)


@pytest.mark.parametrize(("cut", "height"), [(-0.1, 1.0), (2.0, 1.0), (0.0, 0.0)])
def test_a_cut_lies_among_the_losses(cut, height):
    with pytest.raises(ValueError, match="no rays"):
        Ends(LaplaceLoss(Fraction(1)), 1.0, cut, height)


def test_a_tilt_moves_the_listed_noise():
    row, total = tilted(DiscreteNormal(Fraction(2), 3), 7.0, 60.0)
    loss, share = max(row.atoms(), key=lambda atom: atom[1].mid())
    assert loss.contains((4.5 + 3 * 21) / 4) and abs(float(share) * math.sqrt(8 * math.pi) - 1) < 1e-12
    assert abs(float(total.log()) - 9 / 4 * 7 * 8 / 2) < 1e-12


def test_each_pair_of_heavy_atoms_lowers_the_modulus():
    law = pair_law(*([Fraction(own, 20) for own in row] for row in ((1, 9, 8, 2), (5, 2, 12, 1))))
    recurrence = law.recurrence(0.5, 10.0)
    assert abs(float(recurrence.spacing) - math.log(4.5 * 1.5)) < 1e-14 and len(recurrence.factors) == 5
    for k, value in enumerate(law.mgf_line(0.5, arb(0.37), 300, 25.0)):
        first, *others = (
            float(own.modulus(arb(abs(math.remainder(0.37 * k * float(own.spacing), 2 * math.pi))), 1.0))
            for own in (recurrence, *recurrence.factors)
        )
        # The factors give exp(-x/2) where the truth is sqrt(1 - x).
        lost = 1 - (float(abs(value)) / float(law.mgf_bound(0.5, 25.0))) ** 2
        assert abs(first * math.prod(others) / float(law.mgf_bound(0.5, 25.0)) - math.exp(-lost / 2)) < 1e-12


def test_a_scan_counts_every_pair():
    teeth = comb.Teeth(0, 1, 12)
    law = pair_law(*([Fraction(own, 20) for own in row] for row in ((9, 7, 4), (10, 5, 5))))
    scan, numbers = comb.Ruler(Composition([(law, 3000)]), LINE, teeth), range(1, 200)
    values = law.mgf_blocks(0.5, 2 * arb.pi() / LINE.period, scan.blocks(numbers), 25.0)
    size, dips = teeth.length, scan.dips(numbers) / comb.DIP_UNIT
    sums = [sum(abs(own) ** 3000 for own in values[k * size : (k + 1) * size]) for k in numbers]
    assert all(own < scan.tooth(1) * arb(-dip).exp() for own, dip in zip(sums, dips, strict=True))
    assert dips.max() > 10


def assert_meets(search, other, plan, add, epsilon, nats):
    composition, epsilon = composition_of(plan), Fraction(epsilon)
    exact = other.propose(composition, Need(add, epsilon * 9 / 10, epsilon, -10.0, -40.0)).recipe
    truth = exact.curve(composition, add)
    level = float(truth(epsilon).log())
    recipe = search.propose(composition, Need(add, epsilon, epsilon, level, level - nats)).recipe
    curve = recipe.curve(composition, add)
    assert curve(epsilon).rad() < math.exp(level - nats)
    assert all(curve(x).overlaps(truth(x)) for x in (epsilon * k / 100 for k in range(90, 101)))
    return recipe


@both_directions
@pytest.mark.parametrize(
    ("other", "plan", "epsilon"),
    [
        (sums, Laplace(10).repeat(40), "2.1"),
        (sums, compose(Laplace("1.4").repeat(2), ApproxDP("0.98").repeat(30)), "21.5"),
        (bent, Laplace(3, "0.3").repeat(8), "0.42"),
    ],
)
def test_a_taper_takes_laplace_steps(other, plan, epsilon, add):
    assert assert_meets(taper_search, other, plan, add, epsilon, 20).crowd.cuts


def test_a_taper_follows_the_axis_where_the_density_is_huge():
    recipe = assert_meets(taper_search, bent, Laplace("0.15", "0.001").repeat(30), False, "0.9", 18)
    assert recipe.crowd.cuts[0][1] > 0


PURE = Composition(
    [(WorstCase(Fraction(1, 4), Fraction(0)), 90), (WorstCase(Fraction(7, 90), Fraction(0)), 300)]
)
LINE = Line(-1.5, 0.5, 2.5, 61.3, 200, 40.0, 150)


def test_two_lists_give_the_errors_of_one():
    crowd = taper.Crowd(0.1, frozenset(), (-1e-4, 1e-4), (-1e6, 1e6), 12.0)
    one, two = (
        taper.Taper(replace(LINE, nodes=3), 9000, 1, own, comb.Teeth(0, 1, 6)).curve(PURE, False)
        for own in (crowd, replace(crowd, apart=frozenset({0})))
    )
    for x in map(arb, (9.0, 70.4)):
        (strays, crowded, *_), (more_strays, same, *_) = (own.left_out(x, arb(1)) for own in (one, two))
        assert abs(same.bound / crowded.bound - 1) < 1e-3 and 0.1 < more_strays.bound / strays.bound < 10


def test_the_teeth_that_a_taper_skips_are_bounded():
    crowd = taper.Crowd(0.1, frozenset(), (-30.0, 30.0), (-9.0, 9.0), None)
    whole = taper.Taper(LINE, 400, 5, crowd, comb.Teeth(0, 1, 32))
    every, few = (
        own.curve(PURE, False) for own in (whole, replace(whole, summed=frozenset(range(99)) - {3, 13}))
    )
    changes = [abs(every(Fraction(k, 7)).mid() - few(Fraction(k, 7)).mid()) for k in range(30, 60)]
    bounds = [few.left_out(arb(k) / 7, arb(1))[3].bound for k in range(30, 60)]
    assert 0.005 < max(float(change / bound) for change, bound in zip(changes, bounds, strict=True)) < 1


def test_the_stronger_noise_on_a_comb_has_the_sum_and_the_errors_of_its_own():
    mu, recipe = Fraction(1, 50), comb.Comb(LINE, comb.Teeth(0, 1, 12), frozenset({1, 2}), 20)
    strong = smoothing.Smoothing(mu, recipe).curve(PURE, False)._strong
    own, x = recipe.curve(smoothing.with_noise(PURE, smoothing.RATIO * mu), False), Fraction(9)
    assert abs(strong(x).mid() - own(x).mid()) < 1e-30
    first, second = (curve.left_out(arb(9), arb(1)) for curve in (strong, own))
    assert abs(first[1].bound / second[1].bound - 1) < 1e-12 and 0.999 < first[0].bound / second[0].bound < 1


@pytest.mark.parametrize(
    ("plan", "epsilon", "nats", "add"),
    [
        (DiscreteGaussian(30).repeat(200), "1.2345", 26, True),
        (compose(DiscreteGaussian(3).repeat(50), Gaussian("0.2", "0.01")), "9.01", 18, False),
    ],
)
def test_a_smoothed_comb_meets_its_need(plan, epsilon, nats, add):
    assert isinstance(assert_meets(smoothing_search, sums, plan, add, epsilon, nats).line, comb.Comb)


@pytest.mark.parametrize(
    ("plan", "delta", "digits"),
    [
        (Laplace(17, "0.0034").repeat(380), "3.7e-10", 10),
        (Laplace("0.05", "0.01").repeat(1000), "1e-6", 10),
    ],
    ids=["many small Laplace steps", "little Laplace noise"],
)
def test_plans_with_atoms_reach_their_digits(plan, delta, digits):
    fine, rough = (symdp.epsilon(plan, delta, digits=own) for own in (digits, 3))
    assert fine.digits >= digits and rough.lower <= fine.upper and fine.lower <= rough.upper
