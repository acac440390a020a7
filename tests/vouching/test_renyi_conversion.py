"""From a bound at one Renyi order to delta and epsilon, against a search over all tests."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws import conversion, renyi_curve
from symdp.accounting.laws.conversion import Conversion, converted_pair, working_bits, worst_pair
from symdp.accounting.laws.moments import Concentrated, Listed, Moments
from symdp.accounting.laws.region import Edge
from symdp.accounting.laws.renyi_curve import RenyiCurve
from symdp.numeric.balls import precision

from .law_truths import bounds, close, delta_of, pair_of

TILT, BOUND, KEPT = 2.5, 0.75, (0.875, 0.75)


class OneOrder(Moments):
    """log M(TILT) <= BOUND in one direction, for a step with mass at infinity. It is a wide ball."""

    symmetric = False

    def __init__(self, add, kept=KEPT):
        self.tilt, self.masses = -1 - TILT if add else TILT, kept[::-1] if add else kept

    def tilts(self):
        return [Fraction(self.tilt)]

    def kept(self, add):
        return arb(self.masses[add])

    def rough(self, t):
        return np.where(t == self.tilt, BOUND, math.inf)

    def bound(self, t, nats):
        return arb(BOUND - 0.125, 0.125) if t == self.tilt else arb.pos_inf()


def greatest_delta(epsilon, kept=KEPT):
    """Over tests that accept with the chances p and q. For each p, bisection finds the least q."""
    p = np.linspace(0, kept[0], 1500)[1:-1]
    low, high = 0 * p, p * kept[1] / kept[0]
    for _ in range(40):
        q = (low + high) / 2
        inside = p * (p / q) ** TILT + (kept[0] - p) * ((kept[0] - p) / (kept[1] - q)) ** TILT <= math.exp(
            BOUND
        )
        low, high = np.where(inside, low, q), np.where(inside, q, high)
    return 1 - kept[0] + (p - math.exp(epsilon) * high).max()


@pytest.mark.parametrize("add", [False, True])
def test_the_conversion_is_the_best_possible(add):
    truth = greatest_delta(0.75)
    with precision(working_bits(0)):
        own = Conversion(OneOrder(add), add, 0)
        assert bounds(own.delta(Fraction(3, 4)), truth, 1 + 1e-5)
        assert bounds(own.epsilon(Fraction(truth)), 0.75, 1 + 1e-5)


def test_the_mass_at_infinity_is_always_paid():
    own = Conversion(OneOrder(False), False, 0)
    assert own.delta(math.inf) == 0.125 and own.epsilon(Fraction(1, 9)) == arb.pos_inf()
    assert Conversion(OneOrder(False, (0, 0)), False, 0).delta(Fraction(1)) == 1


def test_a_bound_in_the_other_direction_alone_proves_nothing():
    own = Conversion(OneOrder(True), False, 0)
    assert own.delta(Fraction(1)) == 1 and own.epsilon(Fraction(1, 2)) == arb.pos_inf()


def test_a_curve_is_the_conversion_where_that_beats_what_is_known():
    known = {Fraction(1, 2): Fraction(1), Fraction(1): Fraction(0.99 * greatest_delta(1))}
    known[Fraction(3, 4)] = Fraction(1.02 * greatest_delta(0.75))
    with precision(working_bits(0)):
        found = RenyiCurve(OneOrder(False), False, Fraction(1)).deltas(known)
    for epsilon in (0.5, 0.75):
        assert 1 <= found[epsilon] / greatest_delta(epsilon) < 1.001
    assert found[1] == known[1]


def test_a_curve_uses_an_edge_only_from_its_epsilon_on():
    edges = [Edge(*[arb(1)] * 3, arb(ratio).log(), arb(delta)) for ratio, delta in ((2, 0.5), (6, 0.25))]
    assert renyi_curve._chord(edges, arb(0.5)) == renyi_curve._chord(edges[1:], arb(1)) == 1
    assert close(renyi_curve._chord(edges, arb(3).log()), 0.4375)
    assert 0.25 <= renyi_curve._chord(edges, arb(9)) <= 0.5


def test_the_worst_pair_keeps_the_bound_and_attains_the_conversion():
    moments, t = Concentrated(Fraction(3, 10)), np.geomspace(1e-3, 50, 200)[:, None]
    p, q = (side[:2] for side in pair_of(worst_pair(moments, Fraction(1), 2)))
    for a, b in ((p, q), (q, p)):
        assert (np.log((a * (a / b) ** t).sum(axis=1, keepdims=True)) <= 0.3 * t * (1 + t)).all()
    with precision(working_bits(0)):
        assert bounds(Conversion(moments, False, 0).delta(Fraction(1)), delta_of(p, q, 1), 1 + 1e-6)


def test_the_converted_pair_is_just_above_the_conversion(monkeypatch):
    for name, value in (("_EDGES", 14), ("_DEPTH", 6.0), ("_DENSITY", 15), ("_CORNER_SPLITS", 1)):
        monkeypatch.setattr(conversion, name, value)
    monkeypatch.setattr("symdp.accounting.laws.dots._LEAST_PLACES", 60)
    p, q = pair_of(converted_pair.__wrapped__(listed((TILT, BOUND))))
    for epsilon in (1, 1.5, 2):
        for found in (delta_of(p, q, epsilon), delta_of(q, p, epsilon)):
            assert 1 <= found / greatest_delta(epsilon, (1, 1)) < 1.02


def listed(*points):
    knots = tuple((Fraction(t), Fraction(value)) for t, value in ((0, 0), *points))
    return Listed(knots, knots)


@pytest.mark.parametrize("moments", [listed((0.5, 0.01)), listed((0.5, 0.01), (20, 8))])
def test_the_worst_pair_keeps_every_listed_bound(moments):
    p, q = (side[:2] for side in pair_of(worst_pair(moments, Fraction(1, 8), 0)))
    assert all(math.log(p @ (p / q) ** float(t)) < moments.bound(t, 0) for t in moments.tilts())
    with precision(working_bits(0)):
        assert bounds(Conversion(moments, False, 0).delta(Fraction(1, 8)), delta_of(p, q, 0.125), 1.001)


def test_a_witness_is_moved_inside_every_bound_or_given_up():
    def witness(u, v):
        return conversion._witness(listed((1, 1), (20, 8 * 20)), Edge(arb(u), arb(v), *[arb(1)] * 3), 0)

    # Randomised response with a loss of 1.2 has M(1) = 2 cosh(1.2) - 1 < e. With 1.235 it has more.
    assert witness(1.2, 1.2).high == pytest.approx(1.2, rel=1e-5)
    assert 1.2 < witness(1.235, 1.235).high < math.acosh((math.e + 1) / 2)
    tiny = arb(2) ** -(10**7)
    assert witness(5, 5) is witness(tiny, 0.5) is witness(0.5, tiny) is witness(-0.1, 0.5) is None


def test_the_deltas_of_the_converted_pair_are_rounded_up(monkeypatch):
    monkeypatch.setattr(conversion, "_EDGES", 4)
    monkeypatch.setattr(conversion, "lattice_for", lambda *_: (Fraction(1), [0, 1]))
    monkeypatch.setattr(conversion, "tangent_delta", lambda *_: arb(1) / 3)
    assert min(converted_pair.__wrapped__(listed((TILT, BOUND))).escape) > Fraction(1, 3)
