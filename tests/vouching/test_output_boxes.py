"""Boxes of complex outputs, and the panels and stairs built on them, against the integrand at points."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws import boxes, panels, ratio, ratio_split, spectrum
from symdp.accounting.laws.boxes import Box, Boxes
from symdp.accounting.laws.route_sketch import Route
from symdp.accounting.laws.tilted import ExpSum
from symdp.numeric.balls import precision
from symdp.numeric.expsums import Blocks

from .law_truths import all_close, bounds, close, holds, integral, normals

UPPER, LOWER = ((0.5, 0), (0.25, 1), (0.25, 3)), ((0.25, -2.5), (0.25, -0.75), (0.5, 0))
TWO_NORMALS = ((1, 1.25),), ((1, -0.75),)


def balls(*mixtures):
    return [[(arb(p), arb(mean)) for p, mean in parts] for parts in mixtures]


def single(start, end, low, high):
    return Box(start, end, low, high, ((0, 0), (0, 0)))


def staircase(integrand, boxer=single):
    return ratio_split.Staircase(integrand, boxer, arb(1e9))


def followed(mixtures, x, y, z):
    """The integrand's modulus and the loss at x + iy, with logarithms followed up from the axis."""
    column = np.asarray(x)[..., None] + 1j * np.multiply.outer(y, np.linspace(0, 1, 25))
    values = (normals(parts, column) / normals([(1, 0)], column) for parts in mixtures)
    upper, lower = ((np.log(abs(own)) + 1j * np.unwrap(np.angle(own)))[..., -1] for own in values)
    return abs(normals([(1, 0)], column[..., -1]) * np.exp((1 + z) * upper - z * lower)), upper - lower


@pytest.mark.parametrize(("start", "end"), [(-math.inf, -1.0), (1.0, math.inf), (-4.0, -3.0), (3.0, 4.0)])
def test_the_greatest_average_on_a_cell(start, end):
    side, values = ExpSum([*map(arb, (1, 2, 2, 2, 1))], [*map(arb, range(5))]), (9, 4, 0, 2, 7)
    terms = np.exp(np.outer(np.linspace(max(start, -40), min(end, 40), 50), range(5))) * (1, 2, 2, 2, 1)
    truth = (terms @ values / terms.sum(axis=1)).max()
    assert bounds(boxes.greatest_average(side, start, end, 2, [*map(arb, values)]), truth, 1.05)


def test_near_the_axis_a_sum_keeps_nearly_all_its_modulus():
    side, weights = ExpSum([*map(arb, (1, 30, 1))], [*map(arb, (2, 3, 4))]), np.array([1, 30, 1]) / 32
    truth = abs(weights @ np.exp(0.2j * np.array([2, 3, 4])))
    assert truth - 1e-5 < boxes.low_modulus(side, 0.0, 0.0, 1, arb(0.2)) < truth


@pytest.mark.parametrize(("low", "high"), [(0.5, 1.75), (-1.75, 0.5)])
def test_the_bounds_of_a_box_are_attained_by_two_normals(low, high):
    growth, least = Boxes(balls(*TWO_NORMALS), 0.75).bounds(single(0.0, 1.0, low, high))
    (on_axis, *moduli), losses = followed(TWO_NORMALS, 0.5, np.array([0, low, high]), 0.75)
    assert close(growth, max(moduli) / on_axis) and close(least, losses[1].imag)


@pytest.mark.parametrize("t", [-3.5, 2.5])
def test_every_window_gives_true_bounds(t):
    rng, integrand, finite = random.Random(2), Boxes(balls(UPPER, LOWER), t), 0
    for _ in range(150):
        start, low = rng.uniform(-6, 6), rng.uniform(-0.9, 0.9)
        windows = tuple(tuple(sorted(rng.choices(range(3), k=2))) for _ in range(2))
        growth, least = integrand.bounds(Box(start, start + 0.01, low, low + 0.01, windows))
        if growth.is_finite():
            (on_axis, modulus), losses = followed((UPPER, LOWER), start, np.array([0, low]), t)
            assert growth > modulus / on_axis - 1e-9 and least < losses[1].imag + 1e-9
            finite += 1
    assert finite > 30


@pytest.mark.parametrize("box", [single(1.0, 0.0, 0.0, 1.0), single(0.0, 1.0, 1.0, 0.0)])
def test_a_box_that_is_inside_out_has_no_bounds(box):
    assert not any(own.is_finite() for own in Boxes(balls(*TWO_NORMALS), 0.75).bounds(box))


@pytest.mark.parametrize("y", [-0.5, 0.5])
def test_the_peak_of_a_box_holds_at_every_height_up_to_the_last(y):
    rule = panels.PathRule(Boxes(balls(*TWO_NORMALS), 0.75), None, arb(5))
    truth = max(followed(TWO_NORMALS, 0.5, y, z)[0] for z in (0.75, 0.75 + 5j))
    assert bounds(rule.peak(single(0.49, 0.5, y, y)), truth, 4)


@pytest.mark.parametrize("ellipse", [1.25, 4.0])
def test_the_error_of_a_panel_is_above_that_of_a_chebyshev_polynomial(ellipse):
    (nodes, weights), polynomial = np.polynomial.legendre.leggauss(6), np.polynomial.Chebyshev.basis(12)
    truth = 3 * abs(polynomial(nodes) @ weights - integral(polynomial, -1, 1, 1))
    assert bounds(
        panels.panel_error(arb(3), arb(polynomial((ellipse + 1 / ellipse) / 2)), ellipse, 6), truth, 15
    )


def test_a_panel_with_no_nodes_is_all_error_and_one_with_no_ellipse_has_no_bound():
    assert close(panels.panel_error(arb(3), arb(0.7), 1.0, 0), integral(lambda x: 0.7 + 0 * x, -3, 3))
    assert not panels.panel_error(arb(3), arb(0.7), 0.75, 4).is_finite()


def test_a_light_output_below_the_axis_grows_along_the_line(monkeypatch):
    monkeypatch.setattr(spectrum, "spectrum", spectrum.in_bands)
    weights, losses = np.array([1, 1e-30, 0.5j]), np.array([0.3 + 0.01j, 0.7 - 0.25j, -1.5 - 0.001j])
    outputs = [*map(acb, weights.tolist())], [*map(acb, losses.tolist())], []
    found = panels.summed(outputs, [], arb(1), Blocks.of(300), 20)
    assert all_close(found, np.exp(1j * np.outer(range(300), losses)) @ weights, 1e-7)


def test_a_path_is_planned_for_the_last_height_of_its_line():
    law = ratio.ShiftedNormals(((Fraction(1), Fraction(1)),))
    found = law.on_path(0.0, arb(6), Blocks.of(2), law._sketch.extent(0.0, 9), 9)
    assert all(map(holds, found, (1, np.exp(3j - 18)))) and found[1].rad() < 1e-3


def test_a_line_that_would_not_fit_in_memory_is_refused(monkeypatch):
    monkeypatch.setattr(ratio, "_MOST_NODES", 0)
    found = ratio.ShiftedNormals(((Fraction(1), Fraction(1)),)).mgf_line(0.5, arb(1), 2, 5)
    assert [value.is_finite() for value in found] == [False, False]


def test_stairs_are_bounded_on_their_treads_and_risers():
    # The riser is at the peak of the integrand.
    integrand, x, z = Boxes(balls(*TWO_NORMALS), 0.75), 2.75, 0.75 + 0.5j
    riser = integral(lambda y: followed(TWO_NORMALS, x, y, z)[0], 0.01, 0.3, 2)
    treads = sum(
        integral(lambda x, y=y: followed(TWO_NORMALS, x, y, z)[0], *ends)
        for y, ends in ((0.01, (-6, x)), (0.3, (x, 12)))
    )
    assert bounds(
        staircase(integrand).far(([-math.inf, x, math.inf], [0.01, 0.3]))(0.5),
        riser + treads,
        2.5,
    )
    assert not staircase(integrand).far(([0.0, 1.0, 2.0, 3.0], [1.0, 0.5, -1.0]))(0.5).is_finite()


def test_a_tall_riser_counts_with_its_length(monkeypatch):
    """With an integrand of 1 on the axis that never grows, the bound is the length of the path."""
    integrand = Boxes(balls(*TWO_NORMALS), 0.75)
    monkeypatch.setattr(integrand.density, "crude_mass", lambda start, end, step: arb(end - start + step))
    monkeypatch.setattr(integrand, "bounds", lambda box: (arb(1), arb(0)))
    assert bounds(staircase(integrand).far(([0.0, 1.0, 3.0], [1.0, 5.0]))(0.5), 7, 1.01)


@pytest.mark.parametrize("heights", [(0.5, 0.3, 0.1, 0.1, 0.3, 0.5), (0.1, 0.3, 0.5, 0.5, 0.3, 0.1)])
def test_the_rise_at_a_cut_reaches_the_nearest_tread(heights):
    mixtures, cuts = (UPPER[:2], LOWER[1:]), (-0.01, 0.01)
    stairs = ([-math.inf, -2.0, -1.0, cuts[0]], heights[:3]), ([cuts[1], 1.0, 2.0, math.inf], heights[3:])
    climb = staircase(Boxes(balls(*mixtures), 0.0), lambda *ends: Box(*ends, ((0, 1), (0, 1)))), stairs
    split = ratio_split.split_at(balls(*mixtures), 0.0, arb(1), cuts, 1.0, climb)
    rises = sum(integral(lambda y, x=x: followed(mixtures, x, y, 0)[0], 0, heights[2], 1) for x in cuts)
    assert bounds(split.near(0.0), rises + integral(lambda x: normals(mixtures[0], x), *cuts, 1), 1.2)


def test_stairs_with_one_part_that_may_grow_are_refused(monkeypatch):
    integrand = Boxes(balls(*TWO_NORMALS), 0.75)
    monkeypatch.setattr(integrand, "bounds", lambda box: (arb(1), arb(box.start - 0.5)))
    assert not staircase(integrand).far(([0.0, 1.0, 3.0], [1.0, 2.0]))(0.5).is_finite()


@pytest.mark.parametrize(("start", "end"), [(-math.inf, math.inf), (-9.0, math.inf), (-math.inf, 9.0)])
def test_stairs_give_an_envelope_only_if_they_span_the_whole_line(start, end, monkeypatch):
    monkeypatch.setattr(Route, "stairs", lambda *_: ([start, 0.0, end], [0.5, 0.25]))
    envelopes = ratio.ShiftedNormals(((Fraction(1), Fraction(7)),))._stair_envelopes(0.0)
    assert bool(envelopes) == (start == -end)
    assert all(own(0.1) > math.exp(-49 * 0.01 / 2) for own in envelopes)


def test_a_box_is_called_damped_only_if_no_loss_in_it_is_below_the_axis():
    rng, integrand, only_so = random.Random(3), Boxes(balls(UPPER, LOWER), 0.5), 0
    for _ in range(400):
        start, low = rng.uniform(-5, 4), rng.choice([0, rng.uniform(-0.1, 1)])
        box = Box(start, start + rng.uniform(0.1, 3), low, low + rng.uniform(0.1, 2), ((0, 0), (2, 2)))
        if integrand.damped(box):
            x = np.linspace(box.start, box.end, 9)[:, None] + 1j * np.linspace(box.low, box.high, 9)
            upper, lower = (normals(parts, x) / normals([(1, 0)], x) for parts in (UPPER, LOWER))
            assert upper.imag.min() > -1e-12 and lower.imag.max() < 1e-12
            only_so += not integrand.bounds(box)[1] >= 0
    assert only_so > 30


def test_a_segment_that_ends_on_the_axis_does_not_pass_below_it():
    assert panels.Panel(0.1, 0.1 + 0.3j).corners()[2] == 0 > panels.Panel(0.1, 0.1 + 0.3j, 1.5).corners()[2]
    assert panels.Panel(0.1 + 0.3j, 0.7 - 0.25j).corners()[2] == -0.25


@pytest.mark.parametrize("start", [3.0, 60.0, 900.0])
def test_terms_that_are_far_below_the_rounding_are_held_all_over_a_box(start):
    box, points = Box(start, start + 30, 0, 0.5, ((2, 2), (2, 2))), [acb(start), acb(start + 30, 0.5)]
    integrand = Boxes(balls(UPPER, LOWER), 0.5)
    with precision(53):
        rows = integrand.logs(points, box)
    with precision(5000):
        for row, parts in zip(rows, balls(UPPER, LOWER), strict=True):
            for found, x in zip(row, points, strict=True):
                truth = sum(p * (mean * (x - mean / 2)).exp() for p, mean in parts).log()
                assert found.overlaps(truth) and found.rad() < 1e-11
