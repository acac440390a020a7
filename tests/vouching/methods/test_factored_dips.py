"""A law with a few atoms at uneven distances dips by one factor for each pair of them."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import comb
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.laws.finite import RationalPair, pair_law
from symdp.accounting.laws.worst_case import WorstCase
from tests.vouching.methods.truths import bounds, fractions, transform

P, Q = fractions("1/10 3/10 1/5 2/5"), fractions("1/2 1/4 1/20 1/5")
LAW, PAIR, T = pair_law(P, Q), [*zip(P, Q, strict=True)], 0.5


@pytest.mark.parametrize("height", [0.0, 0.1, 1.3, 7.7])
def test_the_factors_together_bound_the_modulus_and_near_a_peak_attain_it(height):
    first = LAW.recurrence(T, 9.0)
    angles = [
        (own, abs(math.remainder(height * float(own.spacing), 2 * math.pi)))
        for own in (first, *first.factors)
    ]
    found = math.prod(own.modulus(arb(angle), 0.0) for own, angle in angles)
    assert bounds(found, abs(transform(PAIR, acb(T, height))), 1.0001 if height < 1 else 9)


def test_one_atom_has_no_dips():
    assert RationalPair(((Fraction(1, 2), Fraction(1, 3)),)).recurrence(T, 9.0) is None


@pytest.mark.parametrize("place", [0, 1])
def test_a_mesh_counts_every_factor_once_for_each_step(place):
    laws, count = [(WorstCase(Fraction(1, 4), Fraction(0)), 3)], 5
    laws.insert(place, (LAW, count))
    scan = comb.Scan.of(Composition(laws), Line(-1.5, T, 2.5, 61.3, 1, 40.0, 150), comb.Teeth(None, 1, 2))
    z = T + 2j * math.pi * np.arange(400) / 61.3
    moduli = (
        abs(sum(float(p) * float(p / q) ** z for p, q in PAIR)) ** count
        * abs(np.cosh((z + 0.5) / 4) / math.cosh(1 / 8)) ** 3
    )
    depths, found = (
        np.log(moduli[0] / moduli[2:].reshape(-1, 2).max(axis=1)),
        scan.dips(range(1, 200)) / comb.DIP_UNIT,
    )
    assert all(found <= depths) and found.sum() > 0.45 * depths.sum()
    assert bounds(scan.tooth(1), 2 * moduli[0] * (1 - 1e-12), 1.001)
