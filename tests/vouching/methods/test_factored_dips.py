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
def test_a_scan_counts_every_factor_once_for_each_step(place):
    laws, count, period = [(WorstCase(Fraction(1, 4), Fraction(0)), 3)], 5, 6130.0
    laws.insert(place, (LAW, count))
    scan = comb.Ruler(
        Composition(laws), Line(-1.5, T, 2.5, period, 1, 40.0, 150), comb.Teeth(1 - place, 1, 6)
    )
    z = T + 2j * math.pi * np.array(list(scan.blocks(range(1, 200)))) / period
    moduli = abs(sum(float(p) * float(p / q) ** z for p, q in PAIR)) ** count
    depths = np.log(moduli[0] / moduli[6:].reshape(-1, 6).max(axis=1))
    found = scan.dips(range(1, 200)) / comb.DIP_UNIT
    assert all(found <= depths) and found.sum() > 0.35 * depths.sum()
