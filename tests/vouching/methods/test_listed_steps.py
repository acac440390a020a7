"""Steps as lists of tilted masses, and the crowds of a taper that they make."""

import math
from dataclasses import replace
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import taper
from symdp.accounting.engine.methods.vertical import Line, cutoff_bound
from symdp.accounting.laws import listed
from symdp.accounting.laws.base import as_ball
from symdp.accounting.laws.discrete_normal import DiscreteNormal
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import precision
from tests.vouching.methods.truths import (
    Blurred,
    bounds,
    composed,
    fractions,
    holds,
    pure,
    repeated,
    transform,
)

P, Q = fractions("1/10 3/10 6/10"), fractions("1/2 1/4 1/4")
UNEVEN, PAIR = pair_law(P, Q), [*zip(P, Q, strict=True)]
LINE = Line(-3.0, 0.5, 4.0, 6.0, 3, 40.0, 150)


@pytest.mark.parametrize(
    "law",
    [UNEVEN, WorstCase(Fraction(3, 4), Fraction(1, 9)), DiscreteNormal(Fraction(3, 2), 2)],
    ids=["uneven", "two atoms", "no end"],
)
def test_a_tilted_list_has_the_transform_of_its_law_further_along(law):
    shares, total = listed.tilted(law, 1.5, 80.0)
    found = total * sum(share * (as_ball(loss) / 4).exp() for loss, share in shares.atoms())
    assert holds(found + arb(0, 1e-25), law.mgf_line(1.75, arb(0), 1, 80.0)[0].real, 1e-24)


def test_the_total_of_a_list_is_an_upper_end():
    class Rough(WorstCase):
        mgf_bound = Blurred.mgf_bound

    assert bounds(listed.tilted(Rough(Fraction(1), Fraction(0)), 0.5, 9.0)[1], 2, 1.001)


S, RATE, SAMPLES = 1.5, 0.2, 4000
LAW = LaplaceLoss(Fraction(S), Fraction(1, 5))


def outputs(cut):
    """The losses and the masses under P up to the cut. The output x has a loss of 2 x - S before sampling."""
    x = (np.arange(SAMPLES) + 0.5) * cut / (2 * SAMPLES)
    ratios = 1 - RATE + RATE * np.exp(np.append(0, 2 * x) - S)
    return np.log(ratios), ratios * np.append(0.5, np.exp(-x) * cut / (4 * SAMPLES))


def ray(loss, height):
    """The modulus of the density dP/dL, integrated straight up from a loss."""
    y = (np.arange(SAMPLES) + 0.5) * 30 / (height * SAMPLES)
    ratio = np.exp(loss + 1j * y)
    inner = (ratio - 1 + RATE) / RATE
    return (
        abs(ratio * ratio / (RATE * inner) * (inner * math.exp(S)) ** -0.5 / 4)
        @ np.exp(-height * y)
        * 30
        / (height * SAMPLES)
    )


@pytest.mark.parametrize("cut", [0.0, 0.3, 2.2])
@pytest.mark.parametrize("t", [-1.5, 0.75])
def test_the_two_lumps_of_a_laplace_step(cut, t):
    ends, (losses, masses) = listed.Ends(LAW, t, cut, 40.0), outputs(cut)
    foot, top = (math.log(1 - RATE + RATE * math.exp(own)) for own in (cut - S, S))

    def lower(u):
        return math.exp(t * losses[0]) * (
            masses @ np.exp(u * (losses - losses[0])) + ray(foot, 40) * math.exp(u * (foot - losses[0]))
        )

    assert bounds(ends.lower, lower(t) * (1 - 1e-9), 1.04)
    assert bounds(listed.ray_mass(LAW, arb(foot), 4000.0), ray(foot, 4000) * (1 - 1e-6), 1.001)
    assert bounds(ends.upper, (math.exp(top - S) / 2 + ray(top, 40)) * math.exp(t * top), 1.001)
    for u in (-9.0, 0.9, 4.0):
        assert bounds(
            ends.near(u) * ends.lower, max(lower(u), lower(t)) * (1 - 1e-9), 1.2 if cut > 1 else 1.04
        )
    row, total = ends.listed()
    assert all(
        holds(share * total, own)
        for (_, share), own in zip(row.atoms(), (ends.lower, ends.upper), strict=True)
    )
    assert [float(loss) for loss, _ in row.atoms()] == pytest.approx([losses[0], top])


def test_the_lumps_are_rounded_up():
    fine = listed.Ends(LAW, 0.75, 0.3, 40.0)
    with precision(14):
        rough = listed.Ends(LAW, 0.75, 0.3, 40.0)
        total = rough.listed()[1]
    # A steep tilt magnifies the rounding of the least loss.
    with precision(14):
        start = listed.Ends(LAW, 90.0, 0.0, 1e9).lower
    assert start > listed.Ends(LAW, 90.0, 0.0, 1e9).lower
    assert rough.lower > fine.lower and rough.upper > fine.upper and total >= rough.lower + rough.upper


@pytest.mark.parametrize(("cut", "height"), [(-0.1, 1.0), (3.0, 1.0), (1.0, 0.0)])
def test_a_cut_lies_between_the_ends(cut, height):
    with pytest.raises(ValueError, match="no rays"):
        listed.Ends(LAW, 0.5, cut, height)
    assert listed.Ends(LAW, 0.5, 2.9, 0.5).lower > 0


def sizes(curve, line, x):
    return [own.bound / cutoff_bound(arb(1), line, arb(x)) for own in curve.left_out(arb(x), arb(1))]


@pytest.mark.parametrize("apart", [(), (0,), (1,), (0, 1)], ids=str)
def test_two_lists_have_a_crowd_at_each_sum_of_their_atoms(apart):
    """The atoms of each list span more than a period."""
    step, crowd = (
        Fraction(7, 4),
        taper.Crowd(0.1, frozenset(), (0.0, 0.0), (-9.0, 9.0), 60.0, apart=frozenset(apart)),
    )
    curve = taper.Taper(LINE, 60, 9, crowd).curve(
        Composition([(UNEVEN, 3), (WorstCase(step, Fraction(0)), 2)]), False
    )
    outcomes = [
        (float((p / q).log()), float(transform([(p, q)], arb(0.5))))
        for p, q in composed(repeated(PAIR, 3), repeated(pure(step), 2))
    ]
    for x in (
        min(outcomes)[0] - 0.04,
        max(outcomes)[0] + 0.05,
        min(outcomes)[0] + 59.99,
        outcomes[13][0] - 18,
    ):
        sines = [
            abs(math.sin(min(abs(math.remainder(loss - x, 6)), 1.5) * math.pi / 3)) for loss, _ in outcomes
        ]
        truth = sum(mass / max(30 * sine, 1) ** 9 for (_, mass), sine in zip(outcomes, sines, strict=True))
        assert bounds(sizes(curve, LINE, x)[1], truth * (1 - 1e-9), 1.01)


def test_light_atoms_of_both_lists_are_strays():
    crowd = taper.Crowd(0.1, frozenset(), (-1.0, 1.0), (-90.0, 90.0), -2.5, apart=frozenset({0}))
    laws = [(UNEVEN, 3), (WorstCase(Fraction(1), Fraction(0)), 4)]
    curve = taper.Taper(LINE, 2, 1, crowd).curve(Composition(laws), False)
    lists = taper.discrete_lists(Composition(laws), 0.5, 9.0)
    kept = [sum(taper.TiltedAtoms.of(Composition(laws), lists, [place], -2.5).shares) for place in (0, 1)]
    whole = transform(PAIR, arb(0.5)) ** 3 * transform(pure(Fraction(1)), arb(0.5)) ** 4
    assert max(kept) < 0.999 and bounds(sizes(curve, LINE, 0.0)[0], whole * (1 - kept[0] * kept[1]), 1.001)


def test_laplace_steps_in_a_taper_are_their_lumps():
    line, loss = Line(-3.0, 0.5, 4.0, 6.0, 40, 40.0, 150), Composition([(LAW, 2)])
    crowd = taper.Crowd(0.1, frozenset(), (-0.01, 0.04), (-2000.0, 300.0), 60.0, cuts=((0, 0.1),))
    curve, ends = taper.Taper(line, 60, 3, crowd).curve(loss, False), listed.Ends(LAW, 0.5, 0.1, line.height)
    strays, crowded = sizes(curve, line, float(2 * LAW.support()[1]) + 0.02)
    assert strays < 1e-3 and bounds(crowded, ends.upper**2, 1.1)


def test_only_laplace_steps_that_have_a_cut_become_lumps():
    loss, plain = (
        Composition([(LAW, 1), (UNEVEN, 1)]),
        taper.Crowd(0.1, frozenset(), (-9.0, 9.0), (-9.0, 9.0), None),
    )
    for crowd in (plain, replace(plain, cuts=((1, 0.1),))):
        crowded = sizes(taper.Taper(replace(LINE, nats=9.0), 2, 1, crowd).curve(loss, False), LINE, 1e14)[1]
        assert bounds(crowded, LAW.mgf_line(0.5, arb(0), 1, 20.0)[0].real * transform(PAIR, arb(0.5)), 1.1)


@pytest.mark.parametrize(("period", "x"), [(0.01, 1e13), (6.0, 1e14)])
def test_beyond_the_periods_that_floats_can_count_nothing_is_damped(period, x):
    line, crowd = replace(LINE, period=period), taper.Crowd(0.1, frozenset(), (0.0, 0.0), (-9.0, 9.0), 30.0)
    curve = taper.Taper(line, 30, 3, crowd).curve(Composition([(UNEVEN, 1)]), False)
    assert bounds(sizes(curve, line, x)[1], transform(PAIR, arb(0.5)), 1.001)
