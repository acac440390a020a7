"""Long lattices, lattices with gaps, and sums of them: each against a sum over its outcomes."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from symdp.accounting.engine.methods.atoms import atoms_of
from symdp.accounting.laws.discrete_normal import DiscreteNormal
from symdp.accounting.laws.dots import connected
from symdp.accounting.laws.geometric import GeometricLoss
from symdp.accounting.laws.lattice import lag_loss, lattice_modulus, rounded_down
from symdp.numeric.balls import ball, precision
from symdp.numeric.ledger import widened


@pytest.fixture(autouse=True)
def _bits():
    with precision(150):
        yield


def test_a_lattice_with_gaps_peaks_between_its_teeth():
    law = connected(Fraction(1, 4), [(-2, 0.0), (0, 0.2), (2, 0.0)])
    halfway = law.mgf_line(0.5, 4 * arb.pi(), 2, 30.0)[1]
    assert not abs(halfway) > law.recurrence(0.5, 10.0).modulus(arb.pi(), 1.0)


@pytest.mark.parametrize("lags", [1, 2, 7, 100])
def test_the_loss_of_some_lags_holds_from_its_angle_on(lags):
    angles = np.geomspace(1e-3, math.pi, 300)
    sums = (1 - np.cos(np.outer(angles, np.arange(1, lags + 1)))).sum(axis=1)
    least = np.minimum.accumulate(sums[::-1])[::-1]
    found = np.array([float(lag_loss(lags, arb(angle))) for angle in angles])
    assert all(found < least + 1e-12) and all(found > least / 3)


@pytest.mark.parametrize("stride", [1, 3])
def test_a_long_lattice_dips_nearly_as_far_as_it_does(stride):
    k = np.arange(400)
    weights = 3 * np.exp(-(((k - 150) / 30) ** 2)) * np.where(k < 170, 1, stride * (k % stride == 0))
    moduli = np.maximum.accumulate(abs(np.fft.rfft(weights, 8192))[::-1])[::-1]
    modulus = lattice_modulus([*map(arb, weights)])
    for place in (2, 10, 40, 100, 300, 1000, 4095):
        found = float(modulus(2 * arb.pi() * place / 8192, 1.0))
        assert moduli[place] < found
        assert moduli[0] - found > (0.4 if stride == 1 else 0.25) * (moduli[0] - moduli[place])


def test_masses_are_rounded_down():
    masses = [arb(0.75, 0.01), arb(0, 1), arb.nan(), arb(0.25)]
    assert rounded_down(masses, 4).coeffs() == [11, 0, 0, 4]


@pytest.mark.parametrize("nats", [3.0, 60.0])
def test_lattices_with_a_common_spacing_add_up_as_polynomials(nats):
    steps = [(GeometricLoss(Fraction(1, 20), 40), 3), (GeometricLoss(Fraction(3, 40), 50), 1)]
    truth = {Fraction(0): arb(1)}
    for law, count in steps:
        for _ in range(count):
            truth, before = {}, truth
            for k, mass in enumerate(law.all_masses()):
                for loss, weight in before.items():
                    total = loss + law.origin() + k * law.spacing()
                    truth[total] = truth.get(total, 0) + mass * weight
    found, lost = atoms_of(steps, False, nats), arb(1)
    for loss, mass in found.points:
        assert not mass > truth[exact := Fraction(round(40 * float(loss)), 40)]
        assert abs(loss - ball(exact)) < 1e-40
        lost -= mass
    assert lost < math.exp(-nats) and widened(arb(0), *found.errors).overlaps(lost)


def test_the_add_direction_lists_the_noise_around_the_other_mean():
    law = DiscreteNormal(Fraction(1, 2), 40)
    (*_, (_, heaviest)) = sorted(atoms_of([(law, 1)], True, 20.0).points, key=lambda point: point[1].mid())
    assert abs(float(heaviest) * sum(math.exp(-2 * k * k) for k in range(-9, 10)) - 1) < 1e-12
