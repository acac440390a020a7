"""Discs of whole numbers, against Arb. The true numbers lie where they are farthest from the results."""

import math
import random

import numpy as np
import pytest
from flint import acb, arb

from symdp.numeric import discs
from symdp.numeric.discs import LONG, ONE, SHORT, Discs, Powers
from tests.vouching.methods.truths import discs_hold, midpoints, reached

both_bits = pytest.mark.parametrize("bits", [SHORT, LONG])


def around(middles, bits, radius, truths=None):
    """Discs with these midpoints, and with the least sizes that the true numbers allow."""
    parts = (
        [int(getattr(own * 2**bits, part).mid().floor().fmpz()) for own in middles]
        for part in ("real", "imag")
    )
    size = np.array([int((abs(own).mid() * ONE).ceil().fmpz()) for own in truths]) if truths else ONE
    return Discs(*map(np.array, parts), bits, radius, size)


def points(seed, count, least=0.0, most=1.0):
    draw = random.Random(seed).uniform
    return [(acb(draw(-1, 1)).exp_pi_i() * draw(least, most)).mid() for _ in range(count)]


def test_whole_numbers_are_summed_and_rounded_exactly():
    values = np.array([2**63 - 1] * 5 + [-(2**63), -1, 12345])
    assert discs.total(values) == sum(values.tolist())
    assert discs.above(np.array([-9, -8, 0, 7, 8]), 3).tolist() == [-1, 0, 1, 1, 2]
    assert [discs.sizes(*own) for own in ((0, ONE), (1, 1), (ONE, 77), (ONE - 1, ONE - 1))] == [
        0,
        1,
        77,
        ONE - 1,
    ]
    assert [discs.units(own, 3) for own in (arb(0), arb(0.25), arb(0.26), arb(0.25, 0.2), arb(0.99))] == [
        0,
        2,
        3,
        4,
        8,
    ]
    bounds = arb(1), arb(0.99), arb(-5), arb(3, 2), arb(2) ** -70
    assert list(map(discs.exponent_above, bounds)) == [1, 0, 3, 3, -69]


@pytest.mark.parametrize(
    "work",
    [
        lambda: discs.units(arb(1), LONG),
        lambda: discs.units(arb.nan(), LONG),
        lambda: discs.exponent_above(arb.nan()),
        lambda: discs.exponent_above(arb.pos_inf()),
        lambda: Discs.of([acb(0.5), acb(0, arb.nan())]),
        lambda: Discs.of([acb(0.5), acb(arb(0, 1e-4))]),
        lambda: Discs(0, 0, SHORT, ONE // 4 + 1),
        lambda: Discs(0, 0, LONG, np.array([0, 2**44 + 1])),
        lambda: Discs(0, 0, LONG, np.array([2**44])) ** 2,
        lambda: Discs(0, 0, SHORT, 1) ** 2**30,
        lambda: Discs(0, 0, LONG, 1) ** 2**44,
    ],
)
def test_what_would_outgrow_an_integer_is_refused(work):
    with pytest.raises(OverflowError):
        work()


def test_discs_hold_the_corners_of_balls():
    slip = arb(2) ** -LONG * 0.999
    for radius in (0, 1, 1000):
        middles = [acb(0.5, -0.25) + acb(slip, slip), acb(-0.75, 0)]
        found = Discs.of([middles[0] + acb(arb(0, radius * slip), arb(0, radius * slip)), middles[1]])
        corners = [middles[0] + acb(slip, slip) * radius, middles[1]]
        assert discs_hold(found, corners) and reached(found, corners) > 0.7


def test_short_discs_hold_what_long_ones_do():
    long = Discs(np.array([5 * ONE - 1]), np.array([-1]), LONG, 7 * ONE - 1, np.array([99]))
    truths = [midpoints(long)[0] + acb(0.25).exp_pi_i() * long.radius / 2**LONG]
    short = long.at_most(SHORT)
    assert (short.bits, short.radius, short.size.tolist()) == (SHORT, 9, [99]) and discs_hold(short, truths)
    assert long.at_most(LONG) is long and short.at_most(LONG) is short
    with pytest.raises(ValueError, match="same bits"):
        long * short


@both_bits
def test_a_product_pays_for_its_worst_rounding(bits):
    draw = np.random.default_rng(1)
    a, b, c, d = draw.integers(-(2 ** (bits - 1)), 2 ** (bits - 1), (4, 3000)) | (ONE - 2**24) * (
        bits == LONG
    )
    first, second = Discs(a, b, bits, 0), Discs(c, d, bits, 0)
    for x, y in ((first, second), (first, first)):
        found, (p, q, r, s) = x * y, (own.astype(object) for own in (x.real, x.imag, y.real, y.imag))
        real, imag = ((own.astype(object) << bits) for own in (found.real, found.imag))
        worst = math.sqrt(((real - p * r + q * s) ** 2 + (imag - p * s - q * r) ** 2).max()) / 2**bits
        # One unit of the radius pays for the rounding of the radius itself.
        assert found.radius - 3 < worst <= found.radius - 1


@both_bits
@pytest.mark.parametrize("shares", [(1, 0), (0, 1), (1, 0.5), (0.001, 0.002)])
def test_a_product_holds_the_farthest_numbers(bits, shares):
    """The midpoints lie straight outside the numbers, as far as the radii allow."""
    radii = [int(share * 0.45 * 2 ** (28 if bits == SHORT else 44)) for share in shares]
    numbers = [[acb(1), acb(0, -1), *points(seed, 10, 0.1)] for seed in (1, 2)]
    first, second = (
        around([x + x / abs(x) * radius / 2**bits for x in own], bits, radius + 2, own)
        for own, radius in zip(numbers, radii, strict=True)
    )
    truths = [x * y for x, y in zip(*numbers, strict=True)]
    assert discs_hold(first * second, truths) and reached(first * second, truths) > 0.999
    assert discs_hold((first * second)[np.array([3, 1])], [truths[3], truths[1]])


@both_bits
@pytest.mark.parametrize("count", [1, 2, 7, 1000])
def test_powers_hold_numbers_just_outside_their_midpoints(bits, count):
    radius = 2 ** (bits - 27)
    # A midpoint at the top of its bucket has the largest power that the bucket's size must cover.
    tops = [acb(arb(k).sqrt() / arb(2048).sqrt() - arb(2) ** -SHORT) for k in (1, 2, 700, 2047)]
    middles = [*tops, acb(0.3, -0.4), *points(3, 12, 1 - 1 / count, 1 - 1e-7)]
    base = around([*middles, acb(-1) - arb(radius) / 2**bits], bits, radius)
    numbers = [x + x / abs(x) * radius / 2**bits for x in midpoints(base)[:-1]]
    truths = [x**count for x in (*numbers, acb(-1))]
    power = base.narrow_power(count)
    assert discs_hold(power, truths) and discs_hold(base**count, truths)
    assert power.size.tolist() == base.size_of_power(count).tolist() and power.size.max() == ONE
    most = [(abs(x) * 1.42 if count == 1 else abs(x) + 0.023) ** count for x in numbers]
    assert all(size <= own * ONE + 3 for size, own in zip(power.size.tolist(), most, strict=False))
    assert count == 1 or power.radius[0] < radius


def test_the_top_of_each_bucket_and_the_widest_disc_have_their_sizes():
    tops = np.array([math.isqrt((k << 49) - 1) for k in range(1, 2049)])
    sizes = Discs(tops, 0 * tops, SHORT, 0).size_of_power(2)
    assert (sizes * ONE >= tops * tops).all()
    widest = Discs(np.array([ONE + ONE // 4]), np.array([0]), SHORT, 0)
    assert widest.size_of_power(2).tolist() == [ONE]


@both_bits
@pytest.mark.parametrize(("terms", "radius"), [(1, 0), (2, 0), (12, 0), (12, 1000)])
def test_a_polynomial_holds_its_values(bits, terms, radius):
    """Near the place 1, the errors of all its steps add up."""
    coefficients, draw = around(points(4, terms, 0.9 / terms, 0.99 / terms), bits, radius), random.Random(5)
    places = [2**LONG, -(2**LONG), 0, *(2**LONG - draw.getrandbits(own) for own in (53, 53, 53, 61) * 15)]
    true = [own - acb(0.6, 0.8) * radius / 2**bits * (1 - 1e-9) for own in midpoints(coefficients)]
    truths = [sum(own * (arb(place) / 2**LONG) ** k for k, own in enumerate(true)) for place in places]
    found = discs.polynomial(coefficients, np.array(places))
    assert discs_hold(found, truths) and found.radius <= terms * (radius + 4)


@pytest.mark.parametrize(("bits", "part"), [(SHORT, int(0.7071 * ONE)), (LONG, ONE - 2**20)])
def test_a_polynomial_pays_for_steps_that_all_round_down_the_most(bits, part):
    coefficients, places = np.array([0] * 19 + [part]), [2**LONG - k * ONE - 1 for k in (*range(40), 990)]
    found = discs.polynomial(Discs(coefficients, coefficients, bits, 0), np.array(places))
    truths = [acb(part, part) / 2**bits * (arb(place) / 2**LONG) ** 19 for place in places]
    assert discs_hold(found, truths) and reached(found, truths) > 0.6


@both_bits
@pytest.mark.parametrize("stop", [1, 64, 65, 4096, 2**62])
def test_tables_give_every_power_below_their_stop(bits, stop):
    rates = [acb(0, arb(2).sqrt()), acb(-3), acb(-1 / stop, -arb.pi() / 3)]
    powers, first = Powers.of(rates, stop).only(np.array([0, 2]), bits), [acb(0.5, 0.25), acb(0, -1)]
    for exponents in ([0], [0, 1, 63], [stop // 2], [stop - 1, stop // 3, 0, stop // 3], [64, 128, 4032]):
        if max(exponents) < stop:
            truths = [(k * rate).exp() for k in exponents for rate in rates[::2]]
            assert discs_hold(powers.rows(np.array(exponents)), truths)
            found = powers.rows(np.array(exponents), Discs.of(first).at_most(bits))
            assert (
                discs_hold(found, [own * first[k % 2] for k, own in enumerate(truths)])
                and found.radius < 9000
            )
    for outside in [-1, 64 * stop][: 1 + (stop < 2**62)]:
        with pytest.raises(ValueError, match="outside the tables"):
            powers.rows(np.array([0, outside]))
