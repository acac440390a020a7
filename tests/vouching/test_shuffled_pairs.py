"""The statistics of a shuffled epoch, against sums over the cells of each coordinate."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb
from scipy.special import log_ndtr, ndtr

from symdp.accounting.laws import shuffled
from symdp.accounting.laws.shuffled import Epoch, LargestAbove

from .law_truths import all_close, close, delta_of, pair_of

EPOCH, SHIFTS = Epoch(Fraction(9, 16), (2, 1), 3), (1.5, 0.75)


def chances(ends, statistic, shift):
    """The chance of each value of a statistic of the cells that three coordinates fall in."""
    moved, plain = (np.diff(ndtr(np.array([-math.inf, *ends, math.inf]) - mean)) for mean in (shift, 0))
    found = {}
    for cells in product(range(len(ends) + 1), repeat=3):
        key = statistic(cells)
        found[key] = found.get(key, 0) + moved[cells[0]] * plain[cells[1]] * plain[cells[2]]
    return found


@pytest.mark.parametrize("x", [-30.0, -0.5, 0.5, 30.0])
def test_the_normal_distribution_is_accurate_in_both_tails(x):
    assert close(shuffled.log_below(arb(x)), log_ndtr(x))


def test_the_largest_coordinate_above_a_level():
    first, second = (chances([1.25], max, shift) for shift in SHIFTS)
    for swapped in (False, True):
        found = LargestAbove(Epoch(EPOCH.variance, (2, 1), 3, swapped), 1.25).outcomes()
        for cell, pair in enumerate(found):
            assert all_close(pair[:: -1 if swapped else 1], (first[cell], second[cell]))


def test_the_largest_coordinate_where_one_side_has_no_shift():
    found = Epoch(EPOCH.variance, (2, 0), 3).log_largest_below(1.25)
    assert all_close(found, [math.log(chances([1.25], max, shift)[0]) for shift in (1.5, 0)])


def test_the_largest_coordinate_between_levels():
    levels = [-0.5, 0.75, 2.0]
    for found, shift in zip(
        np.array(shuffled._largest_between(EPOCH, np.array(levels))).T, SHIFTS, strict=True
    ):
        assert all_close(found, [chances(levels, max, shift)[cell] for cell in (1, 2, 3)])


def test_the_scores_add_up_around_the_modulus(monkeypatch):
    monkeypatch.setattr(shuffled, "_MODULUS", 8)
    ends, scores = [-0.5, 0.75, 1.25, 2.0], [-2, 1, 1, 4]

    def residue(cells):
        return sum(scores[cell] for cell in cells) % 8 if max(cells) < 4 else None

    for found, shift in zip(
        np.array(shuffled.score_sums(EPOCH, np.array(ends), scores), float).T, SHIFTS, strict=True
    ):
        truth = chances(ends, residue, shift)
        assert found == pytest.approx([truth.get(k, 0) for k in range(8)], abs=1e-13)


@pytest.mark.parametrize("summed", [False, True])
def test_the_events_of_an_epoch_cover_each_outcome_once(summed, monkeypatch):
    monkeypatch.setattr(shuffled, "_MODULUS", 64)
    monkeypatch.setattr(shuffled, "_CELLS", 30)
    monkeypatch.setattr(shuffled, "lattice_below", lambda events, count, depth: events)
    p, q = np.array(shuffled.bucketed.__wrapped__(EPOCH, 1, 2, summed), float).T
    assert all_close([p.sum(), q.sum()], [1, 1]) and min(*p, *q) > -1e-30
    # Telling which coordinate is shifted leaves two normals 0.75 apart.
    assert 0.5 < delta_of(p, q, 0) / (2 * ndtr(0.375) - 1) < 1


@pytest.fixture
def tried(monkeypatch):
    """The laws of ``attained_by``, with a lattice shown by what it was asked for."""
    monkeypatch.setattr(shuffled, "_SECTIONS", 16)
    monkeypatch.setattr(shuffled, "bucketed", lambda epoch, count, depth, summed: (epoch, summed))
    return lambda *arguments: list(shuffled.attained_by(*arguments))


def test_one_small_epoch_is_tried_with_every_statistic(tried):
    summed, largest, for_epsilon, for_delta = tried(EPOCH, 1, Fraction(1), Fraction(1, 100))
    assert (summed, largest) == ((EPOCH, True), (EPOCH, False))
    assert for_epsilon.epoch == for_delta.epoch == EPOCH
    others = [pair_of(LargestAbove(EPOCH, level)) for level in np.linspace(0, 5, 21).tolist()]
    assert delta_of(*pair_of(for_epsilon), 1) >= max(delta_of(*pair, 1) for pair in others)


def test_larger_plans_are_tried_with_the_statistic_that_suits_them(tried):
    many, loud = Epoch(Fraction(2), (2, 1), 100), Epoch(Fraction(3), (2, 1), 3)
    assert tried(many, 100, Fraction(1), Fraction(1, 100)) == [(many, True)]
    assert tried(loud, 2, Fraction(1), Fraction(1)) == [(loud, False)]
    assert tried(loud, 1, Fraction(1), Fraction(0)) == tried(loud, 1, math.inf, Fraction(1, 2)) == []


def test_a_huge_shift_is_only_ever_made_smaller(tried):
    ((epoch, _),) = tried(Epoch(Fraction(10**20), (2, 1), 3), 100, Fraction(10**9), Fraction(1, 100))
    assert 10**9 < epoch.variance < 10**20
