"""The bent contour and its bounds, against closed forms and dense samples."""

import math
from dataclasses import replace
from fractions import Fraction
from functools import partial
from itertools import product
from types import SimpleNamespace
from unittest import mock

import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import hyperbola
from symdp.accounting.engine.methods.atoms import ROUNDED, Atoms
from symdp.accounting.engine.methods.bent import EDGES, Bend, _binomial_row, _monomial, _Waves
from symdp.accounting.engine.methods.sums import Sum
from symdp.accounting.engine.methods.two_sided import TwoSided, both_sides
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.glued import Glued
from symdp.accounting.laws.halves import Half
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.rays import Hyperbola, SectorBound
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.numeric.balls import ball
from symdp.numeric.ledger import recording, totals
from tests.vouching.methods.truths import (
    both_directions,
    bounds,
    centred,
    fractions,
    gaussian,
    holds,
    laplace,
    sampled,
    shifted,
)

RATE, MU = Fraction(2, 7), Fraction(3, 2)
P, Q = fractions("1/5 7/10 1/10"), fractions("3/5 2/5 0")
DISCRETE, PAIR = pair_law(P, Q), [*zip(P[:2], Q[:2], strict=True)]


def bend(vertex, scale=3.0):
    return Bend(Hyperbola(vertex, scale, 0.25, 0.11, 80), 14.0, 30.0, 100)


@both_directions
@pytest.mark.parametrize(
    "vertex",
    [-1.6, -0.4, 0.7, 0.3],
    ids=["right of the strip", "one pole inside", "another inside", "left of the strip"],
)
def test_a_subsampled_step_and_atoms_wherever_the_poles_are(vertex, add):
    curve = bend(vertex, 0.5 if vertex == 0.3 else 3.0).curve(
        Composition([(SubsampledNormal.of(RATE, MU), 1), (DISCRETE, 1)]), add
    )
    for epsilon in fractions("1/10 2 7/10"):
        assert centred(curve(epsilon), shifted(PAIR, sampled(RATE, MU, add), epsilon, add), 1e-5)


@both_directions
def test_laplace_steps_on_a_hyperbola_meet_their_exact_sum(add):
    loss = Composition([(LaplaceLoss(Fraction(4, 5)), 3), (DISCRETE, 1)])
    curve, exact = bend(-0.6, 2.0).curve(loss, add), Sum(60.0, 150, degree=3).curve(loss, add)
    for epsilon in fractions("1/10 2 1 5"):
        assert centred(curve(epsilon), exact(epsilon), 1e-5)


@pytest.mark.parametrize("count", [1, 4, 10, 14])
def test_each_term_of_a_power_of_two_pieces(count):
    first, last = acb(2, 1), acb(-1, 3)
    monomial = partial(_monomial, [[first], [last]])
    for k in range(count + 1):
        (found,) = _binomial_row(monomial, count, k)
        assert centred((found / (first ** (count - k) * last**k)).real, math.comb(count, k), 1e-8)


@both_directions
def test_thresholds_in_equal_strides_and_with_changes_of_stride(add):
    curve = bend(-0.4).curve(Composition([(SubsampledNormal.of(RATE, MU), 1)]), add)
    for k in (*range(20), *range(20, 40, 4), *range(300, 100, -50), 7, 7, 7):
        epsilon = Fraction(k, 128)
        assert centred(curve(epsilon), sampled(RATE, MU, add)(ball(epsilon)), 1e-4)


def test_an_interrupted_value_leaves_the_next_one_true():
    curve = bend(-0.4).curve(Composition([(SubsampledNormal.of(RATE, MU), 1)]), False)
    curve(Fraction(1, 8))
    stopped = mock.patch.object(_Waves, "_exponentials", side_effect=KeyboardInterrupt)
    with stopped, pytest.raises(KeyboardInterrupt):
        curve(Fraction(2, 8))
    assert centred(curve(Fraction(3, 8)), sampled(RATE, MU, False)(arb(3) / 8), 1e-4)


@both_directions
def test_a_threshold_on_an_atom_is_moved_off_it(add):
    s = Fraction(4, 5)
    recipe = replace(bend(-0.6), contour=Hyperbola(-0.6, 3.0, 0.25, 0.2, 50), nats=8.0)
    assert holds(recipe.curve(Composition([(LaplaceLoss(s), 1)]), add)(s), 0, 0.5)


def test_the_errors_follow_a_shift_of_the_loss_and_a_change_of_direction():
    def edges(laws, add, epsilon):
        recipe = replace(bend(-0.4), contour=Hyperbola(-0.4, 3.0, 0.25, 0.2, 25))
        with recording() as entries:
            recipe.curve(Composition([(own, 1) for own in laws]), add)(epsilon)
        return dict(entries)[EDGES]

    law, certain = SubsampledNormal.of(RATE, MU), pair_law(fractions("1 0"), fractions("1/4 3/4"))
    plain = edges([law], False, Fraction(1, 5))
    assert abs(edges([law, certain], False, Fraction(0.2 + math.log(4))) / plain - 1) < 0.05
    assert abs(edges([law], True, Fraction(-1, 5)) / plain - math.exp(-0.2)) < 1e-9


def test_the_bounds_reach_from_the_least_gap_to_the_greatest_and_a_move_is_paid_for(monkeypatch):
    """Three steps have terms at -3 s, -s, s and 3 s. The threshold is on the third, and then below it."""
    s, calls, contour = Fraction(4, 5), [], Hyperbola(-0.6, 3.0, 0.25, 0.2, 7)
    monkeypatch.setattr(hyperbola.Growth, "peak", lambda *arguments: calls.append(arguments[3:]) or arb(1))
    curve = Bend(contour, 5.0, 5.0, 40).curve(Composition([(LaplaceLoss(s), 3)]), False)
    for epsilon in (s, Fraction(1, 3)):
        with recording() as entries:
            curve(epsilon)
        assert (dict(totals(entries))[ROUNDED] > 0) == (epsilon == s)
    start, (least, greatest) = calls[-1]
    assert 0 < ball(epsilon + s) - least < 1e-9 and 0 < greatest - ball(epsilon + 3 * s) < 1e-9
    assert 0 <= 6 * Fraction(contour.step) - Fraction(start) < 1e-9


def test_growth_takes_the_upper_ends_of_wide_balls():
    growth = hyperbola.Growth(arb(1), [([(arb(1, 1), sector(1, 0, 1))], 3)])
    assert bounds(growth.at_vertex, 8, 1.001) and bounds(growth.within(None), 8, 1.001)
    flat, contour = hyperbola.Growth(arb(1, 1), []), Hyperbola(0.5, 3.0, 0.25, 0.1, 9)
    assert bounds(flat.peak(contour, arb(0.25), 0.0, (arb(0), arb(0))), 2, 1.001)


def test_what_the_bent_contour_refuses():
    for laws in ([DISCRETE], [Normal(MU)], [Normal(MU), LaplaceLoss(MU)]):
        with pytest.raises(ValueError, match="pieces for each"):
            bend(-0.4).curve(Composition([(law, 1) for law in laws]), False)
    with pytest.raises(ValueError, match="too far right"):
        bend(0.5).curve(Composition([(LaplaceLoss(MU), 1), (SubsampledNormal.of(RATE, MU), 1)]), False)


def sector(*sizes):
    return SectorBound(*map(arb, sizes))


def test_growth_adds_up_the_bounds_of_all_terms():
    vertex, atoms = 0.75, [(arb(-0.5), arb(0.25)), (arb(1.5), arb(0.5))]
    pieces = [(arb(-0.25), sector(0.5, 2, 9)), (arb(1.25), sector(3, 0.5, 4))]
    laws = [([SimpleNamespace(shift=lambda shift=shift: shift) for shift, _ in pieces], 3)]
    growth = hyperbola.Growth.of(vertex, Atoms(atoms, ()), laws, [[bound for _, bound in pieces]])
    for found, sizes in (
        (growth.at_vertex, (0.5, 3)),
        (growth.within(arb(3)), (6.5, 4)),
        (growth.within(None), (9, 4)),
    ):
        options = [(shift, size) for (shift, _), size in zip(pieces, sizes, strict=True)]
        terms = product(atoms, options, options, options)
        truth = sum(math.prod(size * (vertex * shift).exp() for shift, size in term) for term in terms)
        assert holds(found + arb(0, 1e-35), truth)


@pytest.mark.parametrize(
    ("omegas", "start", "reach", "sizes"),
    [
        (2, 0.0, (0.05, 3), (1, 2, 1e4)),
        (1, 0.0, (0.5, 4), (1, 2, 1e4)),
        (1, 0.0, (3, 9), (0, 5, 1e4)),
        (1, 2.5, (0.5, 4), (1, 2, 1e4)),
        (2, 0.0, (0.05, 3), (1, 2, 7)),
        (2, 0.0, (1e-30, 1), (1, 1e-40, 50)),
    ],
)
def test_the_peak_is_near_the_greatest_numerator_on_the_curve(omegas, start, reach, sizes):
    contour, bound = Hyperbola(0.5, 3.0, 0.25, 0.1, 9), sector(*sizes)
    growth, angle = hyperbola.Growth(arb(1), [([(arb(1), bound)], 1)]), arb(0.25 * omegas)
    offsets = [contour.offset(angle, arb(start + k / 20)) for k in range(140)]
    values = [bound.within(abs(zeta)) * (-zeta.real * gap).exp() for zeta in offsets for gap in reach]
    factor = 51 if reach[0] < 1e-9 else 2.1 if sizes[0] else 4
    assert bounds(
        growth.peak(contour, angle, start, tuple(map(arb, reach))), max(values, key=arb.mid), factor
    )


@pytest.mark.parametrize(
    ("crossing", "angle", "factor"), [(-0.5, 0.0, 1.001), (4.0, 0.0, 1.01), (-3.0, 0.5, 3), (0.4, 0.3, 2)]
)
def test_the_mass_of_the_kernel(crossing, angle, factor):
    total = 0
    for y in (k / 10 for k in range(-200, 201)):
        z = crossing + acb(angle, y).sin() - math.sin(angle)
        total += abs(acb(angle, y).cos() / (z * (1 + z))) / (20 * arb.pi())
    assert bounds(hyperbola.kernel_mass(arb(crossing), arb(angle)), total, factor)


def test_the_nodes_after_the_last_where_the_numerator_is_constant():
    contour = Hyperbola(-0.5, 3.0, 0.25, 0.05, 90)
    growth, gap = hyperbola.Growth(arb(7), []), arb(0)
    points = [(acb(0.25, k / 20), -0.5 + contour.offset(arb(0.25), arb(k / 20))) for k in range(90, 300)]
    total = sum(7 * abs(3 * w.cos() / (z * (z + 1))) for w, z in points) / (20 * arb.pi())
    assert bounds(hyperbola.cutoff_bound(contour, growth, (gap, gap)), total, 1.1)


def two_sided(left):
    scale = 1.2 if left < 0.1 else 4.0
    return TwoSided(Hyperbola(left + 0.01 + scale * math.sin(0.4), scale, 0.2, 0.1, 70), left, 12.0, 100)


@pytest.mark.parametrize("left", [-0.75, 0.3, 0.05])
def test_glued_halves_of_a_gaussian_compose_like_it(left):
    half = Half(1 - Fraction(1, 10**6), Fraction(3, 4))
    curve = two_sided(left).curve(Composition([(Glued(half, half), 4), (DISCRETE, 1)]), False)
    assert centred(curve(Fraction(1, 9)), shifted(PAIR, gaussian(MU), Fraction(1, 9)), 1e-5)
    assert not curve.kernel(arb(0, 0.01)).is_finite()
    assert curve(Fraction(70)).overlaps(gaussian(MU)(70))


@both_directions
def test_unequal_halves_on_both_sides_of_0(add):
    law = Glued(Half(RATE, 2 * MU, halfway=True), Half(RATE, MU))
    curve = two_sided(0.3).curve(Composition([(law, 1), (DISCRETE, 1)]), add)
    assert centred(
        curve(Fraction(1, 9)), shifted(PAIR, lambda x: law.curve(x, add), Fraction(1, 9), add), 1e-6
    )


def test_what_the_two_sided_contour_refuses():
    for vertex, left in ((2.0, 1.7), (0.3, -0.2), (-0.7, -1.2), (0.5, 0.0), (-0.5, -1.0), (0.0, -0.5)):
        with pytest.raises(ValueError, match="not between"):
            TwoSided(Hyperbola(vertex, 1.0, 0.2, 0.1, 9), left, 9.0, 60)
    half = Half(RATE, MU)
    with pytest.raises(ValueError, match="only glued"):
        two_sided(0.3).curve(Composition([(Glued(half, half), 1), (Normal(MU), 1)]), False)


def test_a_constant_raises_a_sector_bound_at_every_distance():
    rising = sector(1, 2, 7)
    assert all(
        both_sides(rising, arb(3)).within(d) == rising.within(d) + 3 for d in (arb(0), arb(1), arb(9), None)
    )


def test_a_subsampled_laplace_step_on_a_hyperbola():
    curve = bend(-0.6, 2.0).curve(Composition([(LaplaceLoss(MU, RATE), 1)]), False)
    inner = (1 + arb(0.25).expm1() / ball(RATE)).log()
    assert centred(curve(Fraction(1, 4)), ball(RATE) * laplace(MU)(inner), 1e-5)


def test_a_monomial_of_degree_0_is_1_at_each_node():
    assert _monomial([[acb(2), acb(3)]], 0, 0) == [acb(1)] * 2
