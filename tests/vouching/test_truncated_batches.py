"""A batch that is cut down to a greatest size, against sums over the size of the sample."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from scipy.special import ndtr

from symdp.accounting.laws import truncation, truncation_witness
from symdp.accounting.laws.truncation import CappedSample, Displacing, binomial_tails
from symdp.accounting.laws.truncation_witness import Opposed
from symdp.numeric.balls import ball, precision

from .law_truths import all_close, close, delta_of, holds, normals, rule

RATE, NOISE = Fraction(3, 10), Fraction(3, 4)
SAMPLE = CappedSample(RATE, 20, 6)


def binomial(trials, rate):
    return [math.comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(trials + 1)]


@pytest.mark.parametrize(
    ("trials", "cut"), [(1, 1), (9, 1), (9, 2), (9, 3), (9, 9), (300, 20), (300, 91), (300, 200)]
)
def test_both_binomial_tails_are_enclosed_to_the_last_bits(trials, cut):
    below = sum(binomial(trials, RATE)[:cut])
    with precision(40):
        tails = binomial_tails(trials, RATE, cut)
    with precision(400):
        for found, truth in zip(tails, (below, 1 - below), strict=True):
            assert found.contains(ball(truth)) and found.rel_accuracy_bits() > 50


def test_the_rest_of_a_geometric_series_is_attained():
    assert close(truncation.geometric_rest(arb(0.7), arb(0.4)), sum(0.7 * 0.4**k for k in range(60)))


@pytest.mark.parametrize("rate", [RATE, Fraction(1)])
def test_the_chances_of_a_record_follow_from_the_size_of_the_sample(rate):
    sample, others = CappedSample(rate, 20, 6), binomial(19, rate)
    kept = [chance * rate * min(Fraction(6, k + 1), 1) for k, chance in enumerate(others)]
    assert all_close(sample.full_batch(), (sum(others[:6]), sum(others[6:])))
    assert close(sample.displaces(), sum(kept[6:]) / sum(others[6:])) and close(sample.included(), sum(kept))


@pytest.mark.parametrize("back", [0, 0.5, 1.5])
def test_a_displacing_record_moves_the_output_with_its_chance(back):
    chance, (x, weights) = float(SAMPLE.displaces()), rule(-10, 11, 400)
    p, q = (normals([(1 - chance, 0), (chance, mean)], x) * weights for mean in (1.5, -back))
    law = Displacing(Fraction(3, 2), Fraction(back), SAMPLE)
    assert close(law.curve(arb(0.2), False), delta_of(p, q, 0.2), 1e-5) and law.symmetric == (back == 1.5)


def cell_masses(axis, mean):
    return np.diff([0, *(ndtr(float((edge - mean) / NOISE)) for edge in axis.edges), 1])


def test_the_cells_of_an_axis_keep_their_digits_in_both_tails():
    axis = truncation_witness._Axis(NOISE, 12, Fraction(0), Fraction(0))
    masses, last = axis.masses(Fraction(0)), ndtr(-float(axis.edges[-1] / NOISE))
    assert all_close((masses[0], masses[-1], sum(masses)), (last, last, 1))
    assert all_close(masses, [float(mass) for mass in masses[::-1]])


def test_far_outputs_reach_back_with_a_normal_tail():
    assert close(truncation_witness.far_share(arb(0.3), arb(2.5), arb(0.75)), 0.3 * ndtr(-2.5 / 0.75))


@pytest.mark.parametrize("most", [3, 4, 5, 6, 9])
@pytest.mark.parametrize("shift", [Fraction(-1), Fraction(3, 5)])
def test_batches_with_many_empty_places_are_enclosed(most, shift):
    axis = truncation_witness._Axis(NOISE, 1, Fraction(0), Fraction(1))
    found = Opposed(NOISE, SAMPLE, (shift, 0), None, 1).with_room(shift, axis, most)
    truth = sum(
        float(chance) * cell_masses(axis, 6 - k + shift) for k, chance in enumerate(binomial(19, RATE)[:6])
    )
    assert all(map(holds, found, truth)) and len(found) == len(truth)
    assert max(mass.rad() for mass in found) < {3: 0.003, 4: 2e-5}.get(most, 1e-8)


@pytest.mark.parametrize(("c", "s", "neighbour"), [(3, 4, None), (-3, 4, -1), (3, 4, 0), (5, 0, None)])
def test_the_cells_are_those_of_the_noisy_sum(c, s, neighbour, monkeypatch):
    axes, kind, c, s = [], truncation_witness._Axis, Fraction(c, 5), Fraction(s, 5)
    monkeypatch.setattr(truncation_witness, "_Axis", lambda *own: axes.append(kind(*own)) or axes[-1])
    law = Opposed(NOISE, SAMPLE, (c, s), neighbour, 1 if s else 14)
    found, (along, across) = np.array(law.cells(), float).T, axes

    def masses(times):
        """With a record of this multiple of (c, s), or with none. The batch size is added to the sum."""
        total = 0
        for k, chance in enumerate(binomial(19, RATE)):
            kept = 0 if times is None else RATE * min(Fraction(6, k + 1), 1)
            for own, others, record in ((1 - kept, min(k, 6), 0), (kept, min(k, 5), times or 0)):
                second = cell_masses(across, record * s) if s else 1
                total += float(chance * own) * np.outer(cell_masses(along, 6 - others + record * c), second)
        return total.ravel()

    assert found == pytest.approx(np.array([masses(1), masses(neighbour)]), rel=1e-9)
    assert along.edges[0] <= -NOISE and along.edges[-1] >= 1 + abs(c) + NOISE
    assert across.edges[0] <= (neighbour or 0) * s - NOISE and across.edges[-1] >= s + NOISE


def test_the_outcomes_share_out_the_cells_at_the_precision_in_force():
    with precision(150):
        outcomes = Opposed(NOISE, SAMPLE, (Fraction(1), Fraction(0)), None, 1).outcomes()
        assert all(abs(sum(side) - 1) < 1e-42 for side in zip(*outcomes, strict=True))
