"""What a comb leaves out, against the moduli of those very nodes."""

import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import comb, smoothing, taper
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.laws.base import Recurrence
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import precision
from tests.vouching.methods.truths import (
    Blurred,
    both_directions,
    bounds,
    gaussian,
    holds,
    pure,
    repeated,
    shifted,
)

T, PERIOD = 0.5, 61.3
LINE = Line(-1.5, T, 2.5, PERIOD, 1, 40.0, 150)
LEAD, OTHER, VARIANCE = (Fraction(1, 4), 90), (Fraction(7, 90), 6), Fraction(1, 10**5)
PITCH, TEETH = PERIOD * 2, comb.Teeth(1, 2, 8)
NODES = np.arange(30_000)
HEIGHTS = 2 * math.pi * NODES / PERIOD
NUMBERS = np.rint(NODES / PITCH)
INSIDE = np.where(NUMBERS == 0, NODES < 16, abs(NODES - np.rint(NUMBERS * PITCH) + 0.5) < 8)


def pure_steps(*steps):
    return [(WorstCase(epsilon, Fraction(0)), count) for epsilon, count in steps]


def modulus(epsilon, count, heights=HEIGHTS):
    z = (T + 0.5 + 1j * heights) * float(epsilon)
    return abs(np.cosh(z) / math.cosh(epsilon / 2)) ** count


def normal(heights=HEIGHTS):
    return np.exp(float(VARIANCE) * (T * (T + 1) - heights**2) / 2)


def ruler(*more):
    return comb.Ruler(Composition([*pure_steps(OTHER, LEAD), *more]), LINE, TEETH)


def test_the_blocks_are_the_nodes_nearest_to_each_peak():
    chosen = INSIDE & np.isin(NUMBERS, [0, 1, 2, 4, 9])
    assert list(ruler().blocks([1, 2, 4, 9])) == NODES[chosen].tolist()
    for number in (0, 1, 7):
        first = HEIGHTS[INSIDE & (number == NUMBERS)][0] if number else HEIGHTS[16]
        assert 0 < first - ruler().height(number) < 4 * HEIGHTS[1]


@pytest.mark.parametrize("nodes", [1, 7, 48, 49, 500])
def test_teeth_cover_the_nodes_with_little_to_spare(nodes):
    teeth = comb.Teeth.covering(0, nodes)
    assert nodes <= 2 * teeth.half == teeth.blocks * teeth.length < nodes + 2 * teeth.blocks
    assert teeth.length <= 48 and teeth.length % 2 == 0


@pytest.mark.parametrize("last", [1, 2, 9, 200])
def test_the_groups_hold_each_tooth_once(last):
    groups = list(comb.groups(last))
    assert [number for group in groups for number in group] == list(range(1, last + 1))
    assert all(group[-1] <= 1.2 * group[0] for group in groups) and len(groups) < 30


@pytest.mark.parametrize("count", [3, 400])
def test_a_table_of_dips_is_a_little_shallower_than_the_truth(count):
    def falling(angle, height):
        return 1.5 * (-angle * angle / height).exp()

    dips, shares = comb.Dips(Recurrence(Fraction(1), falling), count, 2.0), np.linspace(0, 0.5, 300)
    depths = count * (2 * math.pi * shares) ** 2 / 2
    found = dips.at((shares * 2**62).astype(np.int64)) / comb.DIP_UNIT
    assert all(found <= depths) and all(found > depths / 1.45 - 1 / comb.DIP_UNIT)
    assert dips.at(np.array([-(2**60)])) == 0 and holds(dips.peak / arb(1.5) ** count, 1)
    for pitch in (2, 1000):
        total = np.exp(-count * (2 * math.pi * (np.arange(pitch) / pitch - 0.5)) ** 2 / 2).sum()
        assert bounds(dips.sum_over_nodes(arb(pitch)) / dips.peak, total, 3.2 if pitch == 2 else 1.3)


@pytest.mark.parametrize("size", [arb(0), arb.nan(), arb.pos_inf()], ids=str)
def test_a_modulus_that_vanishes_dips_deeply_and_one_that_fails_does_not_dip(size):
    dips = comb.Dips(Recurrence(Fraction(1), lambda angle, height: size if angle > 1 else arb(1)), 1, 1.0)
    assert dips.at(np.array([2**61])) > 1000 if size.is_zero() else dips.at(np.array([2**61])) == 0


@pytest.mark.parametrize("blur", ["peak", "valley"])
def test_a_dip_is_measured_between_upper_ends_and_rounded_down(blur):
    """The modulus may be as much as 2 at the peak, and 1 elsewhere."""
    top, rest = (arb(1.5, 0.5), arb(1)) if blur == "peak" else (arb(2), arb(0.75, 0.25))
    dips = comb.Dips(Recurrence(Fraction(1), lambda angle, height: rest if angle > 1 else top), 1, 1.0)
    assert bounds(dips.peak, 2, 1.001) and dips.at(np.array([0, 2**59, 2**61])).tolist() == [
        0,
        0,
        int(comb.DIP_UNIT * math.log(2)),
    ]


def test_a_dip_stays_below_the_truth_at_a_low_precision():
    with precision(10):
        dips = comb.Dips(
            Recurrence(Fraction(1), lambda angle, height: arb(0.75 if angle > 1 else 1)), 9999, 1.0
        )
    assert 0.9 < dips.at(np.array([2**61]))[0] / (-9999 * comb.DIP_UNIT * math.log(0.75)) <= 1


def test_the_scan_takes_off_the_width_of_a_tooth_and_what_its_steps_round(monkeypatch):
    """With a turn of 2^20 units the rounding shows. The tables are replaced by the distance itself."""
    monkeypatch.setattr(comb, "_TURN", 2**20)
    monkeypatch.setattr(comb, "_DEEPEST", 2**20)
    monkeypatch.setattr(comb.Dips, "at", lambda dips, distances: distances.clip(0))
    for other, start in product((Fraction(7, 90), Fraction(5, 71)), (1, 19000)):
        found = comb.Ruler(Composition(pure_steps((other, 1), LEAD)), LINE, TEETH).dips(
            range(start, start + 60)
        )
        nodes = np.rint(np.arange(start, start + 60) * PITCH)[:, None] + np.arange(-8, 8)
        turns = nodes * 2 * float(other) / PERIOD
        spare = abs(turns - np.rint(turns)).min(axis=1) * 2**20 - found
        assert spare.min() >= 0 and spare.max() < 2**16


def test_the_bounds_between_the_teeth_and_on_one_tooth():
    outside = modulus(*LEAD)[~INSIDE].max() * modulus(*OTHER)[0]
    assert bounds(ruler().between(arb(3)), 3 * outside, 1.6)
    assert bounds(ruler().tooth(3), modulus(*LEAD)[NUMBERS == 3].sum() * modulus(*OTHER)[0], 1.5)


@pytest.mark.parametrize("other", [(Fraction(7, 90), 60), (Fraction(11, 7), 3), (Fraction(9), 3)], ids=str)
def test_the_other_laws_dip_at_least_as_far_as_the_scan_says(other):
    scan = comb.Ruler(Composition(pure_steps(other, LEAD, (Fraction(1, 8), 1))), LINE, TEETH)
    found, moduli = scan.dips(range(3, 120)) / comb.DIP_UNIT, modulus(*other) * modulus(Fraction(1, 8), 1)
    depths = np.log(moduli[0] / moduli[INSIDE & (NUMBERS >= 3) & (NUMBERS < 120)].reshape(-1, 16).max(axis=1))
    assert all(found <= depths + 1e-9) and (other[0] > 1 or found.sum() > 0.6 * depths.sum())


def test_a_table_for_a_law_that_fades_holds_from_its_tooth_on():
    scan = comb.Ruler(Composition([(LaplaceLoss(Fraction(1, 4)), 90)]), LINE, replace(TEETH, lead=0))
    z = (T + 0.5 + 1j * HEIGHTS) / 4
    moduli = abs((np.cosh(z) + np.sinh(z) / (8 * z)) * math.exp(-1 / 8)) ** 90
    sizes = [scan.tooth(number) for number in (0, 1, 7, 8, 63, 64)]
    assert all(
        size > moduli[number == NUMBERS].sum()
        for size, number in zip(sizes, (0, 1, 7, 8, 63, 64), strict=True)
    )
    assert sizes[0] > sizes[1]
    assert scan.between(arb(1)) > scan.recurrences[0].modulus(arb.pi(), HEIGHTS[16]) ** 90
    assert scan.between(arb(1)) > moduli[~INSIDE].max()
    assert (
        sizes[1].overlaps(sizes[2])
        and sizes[2] > sizes[3]
        and sizes[3].overlaps(sizes[4])
        and sizes[4] > sizes[5]
    )


def test_laws_that_do_not_recur_fade_from_the_tooth_of_their_envelope():
    scan = comb.Ruler(
        Composition([*pure_steps(OTHER, LEAD), (Normal(VARIANCE), 1), (Blurred(), 3)]), LINE, TEETH
    )
    bound = comb.fading(scan, [(2, 5), (0, 2)])
    for number, height in ((0, 0), (4, 0), (5, scan.height(5)), (9, scan.height(5))):
        assert abs(bound(number) / (normal(0) * 8 / (1 + arb(height)) ** 3) - 1) < 1e-7


def test_between_the_teeth_the_upper_end_of_each_modulus_counts():
    law = Blurred()
    law.recurrence = lambda t, nats: Recurrence(Fraction(1, 2), lambda angle, height: arb(1, 1))
    assert bounds(comb.Ruler(Composition([(law, 3)]), LINE, replace(TEETH, lead=0)).between(arb(1)), 8, 1.001)


def test_the_bound_on_far_teeth_is_near_the_sum_of_those_on_each():
    scan = ruler()
    each = sum(scan.group_bound(range(number, number + 1)) for number in range(21, 400))
    assert bounds(scan.far_bound(20), each, 1.1)


@pytest.mark.parametrize(
    ("other", "summed", "last", "factor"),
    [
        ((Fraction(1, 4000), 1), range(21), 20, 1.7),
        ((Fraction(7, 90), 300), (1, 2, 3, 16, 13), 200, 9),
        ((Fraction(1, 4000), 1), (2,), 150, 2),
    ],
    ids=["beyond the scan", "dips", "no dips"],
)
def test_the_teeth_left_out_are_near_the_sum_of_their_nodes(other, summed, last, factor):
    recipe, x = comb.Comb(LINE, TEETH, frozenset(summed), last), 1.5
    between, teeth = recipe.curve(Composition(pure_steps(other, LEAD)), False).left_out(arb(x), arb(3))
    z = T + 1j * HEIGHTS
    terms = 3 * 2 / PERIOD * modulus(*LEAD) * modulus(*other) * math.exp(-T * x) / abs(z * (z + 1))
    assert bounds(teeth.bound, terms[INSIDE & ~np.isin(NUMBERS, [0, *summed])].sum(), factor)
    assert between.bound > terms[~INSIDE].sum()


@pytest.mark.parametrize("dips", [[0], [5, 9, 7, 5], [20, 21, 3000, 60]], ids=str)
def test_a_sum_of_dips(dips):
    assert bounds(comb._sum_of_dips(np.array(dips)), sum((arb(-k) / comb.DIP_UNIT).exp() for k in dips), 1.05)


@both_directions
def test_a_comb_with_an_envelope_holds_delta_closely(add):
    loss = Composition([*pure_steps(LEAD), (Normal(Fraction(1, 100)), 1)])
    recipe = comb.Comb(LINE, comb.Teeth(0, 2, 24), frozenset(range(9)), 9, ((1, 5),))
    truth = shifted(repeated(pure(LEAD[0]), LEAD[1]), gaussian(Fraction(1, 10)), Fraction(7), add)
    assert holds(recipe.curve(loss, add)(Fraction(7)), truth, 0.005 if add else 1e-5)


def test_a_comb_and_a_taper_bound_the_nodes_between_the_teeth_from_the_first_of_them():
    """An envelope from the first tooth on says nothing of the nodes below it."""
    loss, x = Composition([*pure_steps(OTHER, LEAD), (Normal(Fraction(1, 9)), 1)]), arb(1.5)
    envelope = ruler().between(arb(math.exp(T * (T + 1) / 18)))
    truth = envelope * (-T * x).exp() / (math.pi * HEIGHTS[15])
    crowd = taper.Crowd(0.1, frozenset(), (0.0, 0.0), (-1.0, 1.0), None)
    for recipe in (
        comb.Comb(LINE, TEETH, frozenset(), 1, ((2, 1),)),
        taper.Taper(replace(LINE, nodes=9), 2, 1, crowd, TEETH),
    ):
        assert abs(dict(recipe.curve(loss, False).left_out(x, arb(1)))[comb.BETWEEN] / truth - 1) < 1e-9


def test_what_a_comb_refuses():
    loss = Composition([*pure_steps(LEAD), (Normal(VARIANCE), 1)])
    for teeth, period in (((1, 4), PERIOD), ((2, 7), PERIOD), ((1, 20), 15.9), ((1, 8), 2.0**39 + 1)):
        with pytest.raises(ValueError, match="overlap"):
            comb.Ruler(loss, replace(LINE, period=period), comb.Teeth(0, *teeth))
    assert comb.Ruler(loss, replace(LINE, period=5.6), comb.Teeth(0, 1, 6)).pitch > 11
    with pytest.raises(ValueError, match="no teeth"):
        comb.Ruler(loss, LINE, TEETH)
    for last in (0, comb.MOST_TEETH + 1):
        with pytest.raises(ValueError, match="a scan needs"):
            comb.Comb(LINE, TEETH, frozenset(), last).curve(loss, False)


def test_a_low_precision_does_not_misplace_a_tooth():
    with precision(8):
        coarse = comb.Ruler(Composition(pure_steps(OTHER, LEAD)), replace(LINE, bits=8), TEETH)
        blocks, height = coarse.blocks([201]), coarse.height(201)
    assert blocks == ruler().blocks([201]) and height < HEIGHTS[blocks.starts[2]]


def test_between_the_teeth_a_modulus_that_fades_is_taken_at_the_first_gap():
    law = Blurred()
    law.recurrence = lambda t, nats: Recurrence(Fraction(1, 2), lambda angle, height: 1 / arb(height), True)
    assert bounds(
        comb.Ruler(Composition([(law, 1)]), LINE, replace(TEETH, lead=0)).between(arb(1)),
        1 / HEIGHTS[16],
        1.1,
    )


def test_the_margin_of_a_scan_is_rounded_up(monkeypatch):
    """The first tooth is a quarter turn from the other law's, and its eighth node is 4/3 of a unit nearer."""
    monkeypatch.setattr(comb, "_TURN", 2**12)
    monkeypatch.setattr(comb.Dips, "at", lambda dips, distances: distances)
    scan = comb.Ruler(
        Composition(pure_steps((Fraction(1, 16), 1), LEAD)), replace(LINE, period=3072.0), TEETH
    )
    assert 2**10 - 3 < scan.dips(range(1, 2))[0] < 2**10 - 4 / 3


@pytest.mark.parametrize("skipped", [{1}, {2, 3}])
def test_the_teeth_that_a_taper_skips_are_near_the_sum_of_their_nodes(skipped):
    crowd, other = taper.Crowd(0.1, frozenset(), (0.0, 0.0), (-1.0, 1.0), None), (Fraction(1, 4000), 1)
    recipe = taper.Taper(replace(LINE, nodes=380), 2, 1, crowd, TEETH, frozenset(range(9)) - skipped)
    found = dict(recipe.curve(Composition(pure_steps(other, LEAD)), False).left_out(arb(0), arb(1)))[
        comb.TEETH
    ]
    terms = 2 / PERIOD * modulus(*LEAD) / abs((T + 1j * HEIGHTS) * (T + 1 + 1j * HEIGHTS))
    assert bounds(found, terms[INSIDE & np.isin(NUMBERS, [*skipped])].sum(), 2)


@pytest.mark.parametrize("variance", [Fraction(1, 10**4), Fraction(1, 4)], ids=str)
def test_a_smoothed_comb_has_the_sum_and_the_teeth_of_the_stronger_noise(variance):
    mu, loss = Fraction(math.sqrt(variance)), Composition(pure_steps(LEAD))
    recipe = comb.Comb(LINE, replace(TEETH, lead=0), frozenset({1}), 3)
    found = smoothing.Smoothing(mu, recipe).curve(loss, False)._strong
    truth = recipe.curve(smoothing.with_noise(loss, smoothing.RATIO * mu), False)
    assert abs(found(Fraction(7)).mid() - truth(Fraction(7)).mid()) < 1e-9
    assert abs(found.left_out(arb(1), arb(1))[1].bound / truth.left_out(arb(1), arb(1))[1].bound - 1) < 1e-9


def test_the_spacing_that_leads_has_more_bits_than_the_line():
    loss, teeth = Composition(pure_steps(OTHER)), replace(TEETH, lead=0)
    coarse, fine = (comb.Ruler(loss, replace(LINE, bits=bits), teeth) for bits in (8, 150))
    assert coarse.blocks([201]) == fine.blocks([201])
