"""Cells that cover the line, the bracket of a crossing, and sums of exponentials."""

import math
from fractions import Fraction
from itertools import pairwise

import numpy as np
import pytest
from flint import acb, arb

from symdp.numeric import expsums
from symdp.numeric.balls import _MAX_BINARY_EXPONENT, ball, ends, precision
from symdp.numeric.cells import cover, gaps_around, grid_ranges, spans_where, trapezoid_error
from symdp.numeric.expsums import Blocks
from symdp.numeric.roots import Crossing
from tests.vouching.methods.truths import all_hold, bounds, holds


@pytest.mark.parametrize("centre", [-3000.3, 0.4, 5000.7])
def test_cells_cover_the_line_once_and_few_of_them_find_a_far_peak(centre):
    cells = []

    def mass(start, end):
        cells.append(((arb(end) - centre).atan() - (arb(start) - centre).atan()) / arb.pi())
        return cells[-1]

    assert holds(cover(mass, [(-math.inf, -1.0), (-1.0, 2.0), (2.0, math.inf)], math.log(0.1)), 1)
    assert 17 <= len(cells) < 90
    assert sum(cell < 0.1 for cell in cells) >= 10


def test_spans_reach_one_point_beyond_what_is_kept():
    keep = np.isin(np.arange(20), [0, 5, 6, 8, 13, 19])
    assert spans_where(np.arange(20) / 2, keep) == [(0, 0.5), (2, 4.5), (6, 7), (9, 9.5)]


def test_gaps_and_spans_make_up_the_line():
    assert gaps_around([(-2.0, 1.0), (3.0, 4.5)]) == [(-math.inf, -2.0), (1.0, 3.0), (4.5, math.inf)]


def test_ranges_hold_each_node_of_the_spans_once():
    spans, step = [(-7.3, -5.1), (-5.0, -1.2), (2.05, 2.1), (2.2, 3.6)], 0.3
    listed = [j for run in grid_ranges(spans, step) for j in run]
    assert all(before < after for before, after in pairwise(listed))
    for margin, compare in ((0, set.issubset), (2 * step, set.issuperset)):
        near = {j for j in range(-99, 99) for a, b in spans if a - margin <= j * step <= b + margin}
        assert compare(near, listed)


def test_the_trapezoid_error_of_a_normal_density_is_all_but_attained():
    step = arb(1.7)
    total = step * sum((-((k * step) ** 2) / 2).exp() for k in range(-12, 13)) / (2 * arb.pi()).sqrt()
    distance = 2 * arb.pi() / step
    assert bounds(2 * trapezoid_error((distance**2 / 2).exp(), distance, step), total - 1, 1.001)


FALLING = {
    "a normal tail": (lambda x: x.erfc(), lambda: arb(0.001), lambda: arb(0.001).erfcinv()),
    "a power": (lambda x: 1 / x**3, lambda: arb(0.02), lambda: (1 / arb(0.02)).root(3)),
    "a line that ends": (lambda x: (3 - x).max(arb(0)) / 7, lambda: arb(0.01), lambda: 3 - 7 * arb(0.01)),
}


def narrowed(name, blur, window=(1, 6), tolerance=Fraction(1, 10**20)):
    """The bracket, the true crossing, the radius that stopped the search, and the number of values used."""
    (f, level, truth), crossing, calls = FALLING[name], Crossing(Fraction(0), math.inf), []

    def counted(x):
        calls.append(x)
        return f(ball(x)) + arb(0, blur)

    radius = crossing.narrow(counted, level(), tuple(map(Fraction, window)), tolerance)
    return crossing, truth(), radius, len(calls)


@pytest.mark.parametrize("name", FALLING)
def test_a_crossing_is_bracketed_in_far_fewer_steps_than_bisection_takes(name):
    crossing, truth, radius, calls = narrowed(name, 0)
    assert holds(ball(crossing.lower).union(ball(crossing.upper)), truth, 1e-20 * truth)
    assert radius is None and calls < 22


@pytest.mark.parametrize("name", FALLING)
def test_blurred_values_stop_the_search_near_the_width_that_they_allow(name):
    crossing, truth, radius, calls = narrowed(name, 1e-9)
    f = FALLING[name][0]
    slope = (f(truth - 1e-6) - f(truth)) / 1e-6
    assert ball(crossing.lower) < truth < ball(crossing.upper)
    assert ball(crossing.upper - crossing.lower) < 6e-9 / slope
    assert 0.99e-9 < radius < 1.01e-9 and calls < 25


@pytest.mark.parametrize(("window", "ends"), [((1, 2), (2, math.inf)), ((5, 6), (0, 5))])
def test_a_window_beside_the_crossing_moves_one_end(window, ends):
    crossing, _, radius, calls = narrowed("a power", 0, window)
    assert ((crossing.lower, crossing.upper), radius, calls) == (ends, None, 2)


def test_a_window_of_one_undecided_point_is_left_on_both_sides():
    crossing = narrowed("a line that ends", 1e-9, (Fraction(293, 100),) * 2, Fraction(1, 10**9))[0]
    assert 2.92 < crossing.lower < 2.93 < crossing.upper < 2.94


def test_no_terms_sum_to_0():
    assert expsums.power_sums([], [], 3) == [0, 0, 0]


def test_a_bracket_is_within_a_tolerance_of_its_lower_end():
    assert [
        Crossing(Fraction(4), end).within(Fraction(1, 2)) for end in (Fraction(6), Fraction(7), math.inf)
    ] == [True, False, False]


def test_only_a_proved_comparison_moves_an_end():
    crossing = Crossing(Fraction(1), Fraction(9))
    values = {2: arb(3), 8: arb(2), 5: arb(2, 0.5), 0: arb(4), 10: arb(1)}
    decided = [crossing.record(Fraction(x), value, arb(2)) for x, value in values.items()]
    assert (decided, crossing) == ([True, True, False, True, True], Crossing(2, 8))


WEIGHTS = [acb(math.cos(j), 1 / (j + 2)) for j in range(70)]
RATES = [acb(-0.01 * j, math.sin(j)) for j in range(70)]
SOME_BLOCKS = [Blocks((0,), 1), Blocks((0,), 11), Blocks((5, 8), 3), Blocks((0, 4, 17), 3), Blocks((2, 9), 5)]


@pytest.mark.parametrize(("terms", "memory"), [(0, 10**6), (3, 10**6), (70, 1)])
def test_sums_of_exponentials_in_any_blocks_and_with_any_memory(monkeypatch, terms, memory):
    monkeypatch.setattr(expsums, "_BYTES_PER_BLOCK", memory)
    weights, rates = WEIGHTS[:terms], RATES[:terms]
    for blocks in SOME_BLOCKS:
        nodes = [start + k for start in blocks.starts for k in range(blocks.length)]
        truths = [sum(w * (k * r).exp() for w, r in zip(weights, rates, strict=True)) for k in nodes]
        assert all_hold(expsums.exponential_sums(weights, rates, blocks), truths)
        assert (list(blocks), len(blocks), blocks.stop) == (nodes, len(nodes), nodes[-1] + 1)


@pytest.mark.parametrize("blocks", [*SOME_BLOCKS, Blocks((0,), 27)], ids=str)
def test_a_fourier_sum(blocks):
    weights, turn = WEIGHTS[: len(blocks)], arb(0.37)
    truth = sum(w * acb(0, arb.pi() * k * turn).exp() for k, w in zip(blocks, weights, strict=True))
    assert holds(expsums.FourierSum(weights, blocks)(turn), truth)


@pytest.mark.parametrize("count", [1, 2, 5])
def test_a_product_of_rows(count):
    rows = [[acb(k + 2), acb(1, k)] for k in range(count)]
    assert expsums.multiply_rows(rows) == [math.prod(column) for column in zip(*rows, strict=True)]


@pytest.mark.parametrize("first", [0, 1])
def test_many_blocks_far_apart_are_reached_digit_by_digit(first):
    starts = tuple(first + 3 * k + k * k * k // 9 for k in range(70))
    weights, rates = WEIGHTS[:2], [acb(-1e-4, 0.7), acb(0, -0.3)]
    truths = [sum(w * (k * r).exp() for w, r in zip(weights, rates, strict=True)) for k in Blocks(starts, 2)]
    assert all_hold(expsums.exponential_sums(weights, rates, Blocks(starts, 2)), truths)


def test_a_ball_that_is_wide_only_beside_a_bend_still_gives_a_narrow_bracket():
    def bent(x):
        return arb(0, 1) if abs(x - 2) < Fraction(1, 50) else arb(1 if x < 2 else 1e-30)

    crossing = Crossing(Fraction(0), math.inf)
    assert crossing.narrow(bent, arb(1e-9), (Fraction(1), Fraction(2)), Fraction(1, 10**6)) >= 1
    assert 1.9 < crossing.lower < 2 < crossing.upper < 2.1


def test_a_ball_too_large_for_fractions_keeps_only_its_sign():
    huge = arb(2) ** (_MAX_BINARY_EXPONENT + 9)
    assert ends(huge) == (0, math.inf) and ends(-huge) == (-math.inf, 0)
    with precision(2 * _MAX_BINARY_EXPONENT):
        wide = arb(0, huge)
        below = wide + (0.5 - wide.rad())
        assert below < 1 and ends(below) == ends(-below) == (-math.inf, math.inf)
