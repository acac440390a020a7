"""Sums of exponentials as products of matrices, against Arb. Equal terms make all the roundings add up."""

import random
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.numeric import disc_sums
from symdp.numeric.balls import ball
from symdp.numeric.disc_sums import LONGEST_ROW, ExponentialRows, FourierRows, Rows
from symdp.numeric.discs import LONG, ONE, SHORT, Discs, Powers
from tests.vouching.methods.truths import discs_hold, midpoints, reached

both_bits = pytest.mark.parametrize("bits", [SHORT, LONG])


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """Check that no product of matrices can round, and list how near each comes to that."""
    found, dot = [], disc_sums._dot

    def checked(first, second):
        assert all((own == own.round()).all() for own in (first, second))
        left, right = (abs(own.real) + abs(own.imag) for own in (first, second))
        found.append((left @ right).max(initial=0) / 2**53)
        assert found[-1] < 1
        return dot(first, second)

    monkeypatch.setattr(disc_sums, "_dot", checked)
    return found


def rows_of(groups, stop, length, error=0):
    """A group is a weight, a rate and how many such terms there are."""
    weights, rates = ([own[side] for own in groups for _ in range(own[2])] for side in (0, 1))
    return ExponentialRows(weights, rates, arb(error), stop, length)


def sums(groups, starts, length):
    nodes = (start + k for start in starts for k in range(length))
    return [sum((weight * count * (k * rate).exp() for weight, rate, count in groups), acb(0)) for k in nodes]


def test_limbs_are_the_nearest_whole_numbers():
    draw = np.random.default_rng(0)
    discs = Discs(*draw.integers(-(2**LONG), 2**LONG, (2, 200)), LONG, 0)
    for bits, width, count in ((3, 0, 1), (25, 30, 2), (12, 12, 4)):
        limbs, last = disc_sums._limbs(discs, bits, width, count), bits + width * (count - 1)
        for part in ("real", "imag"):
            rows = [getattr(limb, part).astype(np.int64) for limb in limbs]
            joined = sum(row << (LONG - bits - width * k) for k, row in enumerate(rows))
            assert abs(joined - getattr(discs, part)).max() <= 2 ** (LONG - last - 1)
            assert all(abs(row).max() <= 2 ** (width - 1) for row in rows[1:])


def test_a_shift_rounds_each_part_down():
    shifted = [disc_sums._shifted(np.array([[5 - 3j]]), bits).tolist() for bits in (-1, 0, 1, 2)]
    assert shifted == [[2, -2], [5, -3], [10, -6], [20, -12]]


@both_bits
@pytest.mark.parametrize("count", [1, 63, 64])
def test_equal_terms_come_near_the_radius_and_the_limit_of_a_float(bits, count, loads):
    groups = [(acb(0.1).exp_pi_i() * 0.9999 / 2 ** (count - 1).bit_length(), acb(0, arb(2).sqrt()), count)]
    starts = [64 * k for k in range(0, 150, 11)]
    found, truths = rows_of(groups, 10**4, 64).at(np.array(starts), bits), sums(groups, starts, 64)
    assert found.bits == bits and discs_hold(found, truths)
    assert found.radius < 2 ** (bits - (21 if bits == SHORT else 42))
    assert count != 63 or (reached(found, truths) > 0.4 and 0.2 < min(loads) <= max(loads) < 0.6)


@both_bits
def test_rows_that_are_summed_in_parts_keep_the_widest_radius(monkeypatch, bits):
    groups, starts = [(acb(0.02), acb(0, arb(2).sqrt()), 40)], [0, 64, 64_000, 6_400_000, 2**32]
    rows = rows_of(groups, 2**33, 64)
    monkeypatch.setattr(disc_sums, "_MOST_GIANTS", 80)
    found = rows.at(np.array(starts), bits)
    radii = [rows.at(np.array(starts[k : k + 2]), bits).radius for k in (0, 2, 4)]
    assert discs_hold(found, sums(groups, starts, 64)) and found.radius == max(radii) > min(radii)


def test_light_terms_pay_for_the_product_of_their_second_limbs():
    groups = [(acb(0.5), acb(0), 1), (acb(0.1).exp_pi_i() * 2e-11, acb(0, arb(2).sqrt()), 300)]
    starts = [64 * k for k in range(0, 150, 11)]
    found, truths = rows_of(groups, 10**4, 64).at(np.array(starts), LONG), sums(groups, starts, 64)
    assert discs_hold(found, truths) and reached(found, truths) > 0.6


@both_bits
def test_a_stage_pays_for_the_radii_of_both_factors_and_for_its_floors(bits):
    """Each number is 1, and its midpoint is as far above it as the radius allows."""
    for radii in ((2 ** (bits - 17), 2 ** (bits - 18)), (2**27, 2**26)):
        share, power = (np.array([2**bits + own]) for own in radii)
        tables = Discs(np.tile(power, (64, 1, 1)), np.zeros((64, 1, 1), np.int64), bits, radii[1])
        stage = disc_sums._Stage(Powers(tables), Discs(share, 0 * share, bits, radii[0]), np.array([1]), 2)
        assert discs_hold(stage.sums(np.array([0]), 1, 0), [acb(1)] * 2)
    # The sum is so small that only its floors count. It stands for a number that is farther off still.
    tables = Discs(np.full((64, 1, 1), 2**SHORT), np.zeros((64, 1, 1), np.int64), SHORT, 0)
    share = Discs(np.array([-ONE // 4]), np.array([-ONE // 4]), SHORT, 0)
    found = disc_sums._Stage(Powers(tables), share, np.array([40]), 1).sums(np.array([0]), 0, 5 * ONE)
    assert discs_hold(found, [acb(-1, -1) / 2**42 + acb(0.6, 0.79) * 5 / ONE])


@both_bits
@pytest.mark.parametrize("length", [1, 6, 128])
def test_terms_that_die_and_cancel_are_summed_in_any_order(bits, length):
    draw = random.Random(1).uniform
    groups = [
        (acb(draw(-1, 1), draw(-1, 1)) / 150, acb(-(10 ** draw(-9, 0)), draw(-9, 9)), 12) for _ in range(6)
    ]
    groups += [(acb(70), acb(0, 1), 1), (acb(-69.9), acb(0, 1), 1), (acb(0), acb(0), 1)]
    rows = rows_of(groups, 2**40, length)
    for starts, own in (
        ([2**40 - 1], bits),
        ([900], bits),
        ([230], bits),
        ([0, 200], bits),
        ([3], SHORT + LONG - bits),
    ):
        found = rows.at(np.array(starts), own)
        assert found.bits == own and discs_hold(found, sums(groups, starts, length))
        assert found.radius < (2**-13 if own == SHORT else 2**-34) * 2**own


@both_bits
@pytest.mark.parametrize("lifted", [0, 1])
def test_terms_that_are_left_out_are_paid_for(bits, lifted):
    """They are too light from the start, or from some k on. The error is spent in their direction too."""
    heavy = [(acb(0.25), acb(0), 1), (acb(3), acb(-9), lifted), (acb(-3), acb(-9), lifted)]
    light = 2.0 ** (-27 if bits == SHORT else -43)
    for weight in (light * acb(1), light * acb(0, -1), light * acb(0.6, 0.8), light * acb(0.1)):
        for error in (0, 8 * light):
            groups = [*heavy, (weight, acb(0), 1)]
            found = rows_of(groups, 100, 2, error).at(np.array([50]), bits)
            assert discs_hold(found, [own + error * weight / abs(weight) for own in sums(groups, [50], 2)])
            assert found.radius < (error + 3 * light) * 2**bits
    rows, fading = rows_of(groups := [*heavy, (acb(0.5), acb(-1), 1)], 999, 2), [[800], [200], [9], [0]]
    assert all(discs_hold(rows.at(np.array(own), bits), sums(groups, own, 2)) for own in fading)


def test_a_sum_may_have_no_term_or_the_most_that_cancel():
    for groups in ([], [(acb(1e-30), acb(0), 1)], [(acb(1023), acb(0, 1), 1), (acb(-1022), acb(0, 1), 1)]):
        assert discs_hold(rows_of(groups, 9, 4).at(np.array([5]), LONG), sums(groups, [5], 4))
    for weight in (acb(1025), acb(arb.nan())):
        with pytest.raises(OverflowError):
            rows_of([(weight, acb(0), 1), (-weight, acb(0), 1)], 9, 4)


def test_too_many_terms_of_the_lightest_depth_are_refused(monkeypatch):
    monkeypatch.setattr(disc_sums, "_LIGHTEST", 3)
    groups = [(acb(1e-3), acb(0, 1), 8)]
    assert discs_hold(rows_of(groups, 64, 64).at(np.array([63]), LONG), sums(groups, [63], 64))
    with pytest.raises(OverflowError):
        rows_of([(acb(1e-3), acb(0, 1), 9)], 64, 64)


def test_a_row_may_end_past_the_stop():
    groups = [(acb(0.5), acb(0, 1), 1)]
    assert discs_hold(rows_of(groups, 4096, 128).at(np.array([4095]), LONG), sums(groups, [4095], 128))


def fourier(parts, turn):
    """Each part is the starts of its rows, their length, the places in them, the discs and the exponent."""
    turn = ball(turn)
    return sum(
        value * arb(2) ** exponent * acb(turn * (int(starts[place // length]) + place % length)).exp_pi_i()
        for starts, length, places, discs, exponent in parts
        for place, value in zip(places.tolist(), midpoints(discs), strict=True)
    )


@pytest.mark.parametrize("exponents", [(0, 0), (-7, 3), (40, 10), (5, -80)])
def test_a_fourier_sum_of_rows_with_different_bits_and_exponents(exponents):
    draw, parts = np.random.default_rng(2), []
    for bits, exponent, starts in zip((LONG, SHORT), exponents, ([0, 7, 60], [4090, 2**45]), strict=True):
        places = np.flatnonzero(draw.random(7 * len(starts)) < 0.8)
        discs = Discs(*draw.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (2, len(places))), bits, 0)
        parts.append((np.array(starts), 7, places, discs, exponent))
    rows = FourierRows([own for part in parts for own in Rows.of(*part)])
    for turn in (Fraction(0), Fraction(2**0.5), Fraction(-1000, 3)):
        found = rows(turn)
        assert found.contains(fourier(parts, turn)) and found.rad() < 2.0 ** (max(exponents) - 34)
    assert FourierRows([])(Fraction(1)).is_zero()


def test_the_fullest_row_is_summed_exactly_and_pays_for_its_phases(loads):
    """First the coefficients lie on a diagonal. Then each turns its phase's rounding to the right."""
    full, starts, places = (
        np.full(LONGEST_ROW, int(1.25 * ONE / 2**0.5)),
        np.array([4095]),
        np.arange(LONGEST_ROW),
    )
    part = starts, LONGEST_ROW, places, Discs(full, full, SHORT, 0), 0
    turn = Fraction(1, 4)
    assert FourierRows(Rows.of(*part))(turn).contains(fourier([part], turn)) and max(loads) > 0.5
    turn = Fraction(2**0.5)
    scaled = [acb(k * ball(turn)).exp_pi_i() * 2**48 for k in range(LONGEST_ROW)]
    slips = (
        np.array([complex(z - acb((z.real + 0.5).floor(), (z.imag + 0.5).floor())) for z in scaled]) + 1e-9
    )
    turned = slips.conj() / abs(slips) * ONE
    part = (
        starts - 4095,
        LONGEST_ROW,
        places,
        Discs(turned.real.astype(int), turned.imag.astype(int), SHORT, 0),
        0,
    )
    found, truth = FourierRows(Rows.of(*part))(turn), fourier([part], turn)
    assert found.contains(truth) and abs(found.real.mid() - truth.real) > found.real.rad() / 9
    assert found.real.rad() > LONGEST_ROW * 2.0**-47
    with pytest.raises(ValueError, match="at most 512"):
        Rows.of(starts, LONGEST_ROW + 1, *part[2:])


def test_a_fourier_sum_loses_nothing_to_whole_turns():
    part = (
        np.array([4095]),
        LONGEST_ROW,
        np.arange(LONGEST_ROW),
        Discs(*np.full((2, LONGEST_ROW), 7 * ONE // 8), SHORT, 0),
        0,
    )
    found = FourierRows(Rows.of(*part))(2 * 10**90 + Fraction(8, 7))
    assert found.contains(fourier([part], Fraction(8, 7))) and found.rad() < 1e-9


@pytest.mark.parametrize("unit", [1, -1, 1j, -1j])
def test_rows_keep_the_farthest_midpoint_and_refuse_one_that_would_wrap(unit):
    def rows(size):
        parts = (np.array([size * int(part)]) for part in (unit.real, unit.imag))
        return Rows.of(np.array([0]), 1, np.array([0]), Discs(*parts, SHORT, 0), 0)

    assert FourierRows(rows(2 * ONE - 1))(Fraction(0)).contains(acb(unit) * (2 * ONE - 1) / ONE)
    with pytest.raises(ValueError, match="outside the unit disc"):
        rows(2 * ONE)


def test_rows_far_below_the_largest_pay_for_their_floors():
    one, starts = Discs(np.array([-1]), np.array([-1]), SHORT, 0), np.array([0])
    tiny = Rows(np.arange(9000), np.full((9000, 2), -1, np.int32), -200)
    found = FourierRows([*Rows.of(starts, 1, starts, one, 0), tiny])(Fraction(0))
    assert found.contains(acb(-1, -1) / ONE * (1 + 9000 * arb(2) ** -200))


@pytest.mark.parametrize("parts", [1, 2, 3])
def test_rows_that_are_summed_in_parts_are_all_there(monkeypatch, parts):
    groups, starts = [(acb(0.5), acb(0, 1), 1)], [0, 4, 8][:parts]
    monkeypatch.setattr(disc_sums, "_MOST_GIANTS", 1)
    assert discs_hold(rows_of(groups, 12, 4).at(np.array(starts), LONG), sums(groups, starts, 4))
