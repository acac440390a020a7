"""The tangents and chords of a Renyi bound's region, against the two-point pairs that lie in it."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import arb

from symdp.accounting.laws import region
from symdp.accounting.laws.concentrated import ConcentratedRegion, excess_slope, last_bend
from symdp.accounting.laws.moments import Concentrated
from symdp.accounting.laws.region import Edge, Orders
from symdp.accounting.laws.region_sketch import Sketch
from symdp.numeric.balls import precision

from .law_truths import all_close, bounds, close, delta_of

P, Q = np.array([0.3, 0.7]), np.array([0.05, 0.95])
U, V = arb(math.log(P[0] / Q[0])), arb(math.log(Q[1] / P[1]))


def log_mgf(t, p=P, q=Q):
    return mp.log(sum(own * (own / other) ** t for own, other in zip(p.tolist(), q.tolist(), strict=True)))


def test_two_losses_fix_the_pair_and_its_moments():
    assert all_close(region.masses(U, V), P)
    for t in (0.4, 2.5, -1.3, -3.5):
        assert close(region.log_moment(arb(t), U, V), log_mgf(t))


@pytest.mark.parametrize("t", [0.4, 2.5, -1.3, -3.5])
def test_a_tangent_touches_its_pair_and_is_above_the_others(t):
    edge = region.tangent(arb(t), arb(float(log_mgf(t))), U, V)
    assert bounds(edge.delta, delta_of(P, Q, float(edge.epsilon)), 1 + 1e-10)
    p, q = np.meshgrid(np.linspace(0.2, 0.4, 150), np.linspace(0.02, 0.1, 150))
    inside = p ** (1 + t) * q**-t + (1 - p) ** (1 + t) * (1 - q) ** -t <= math.exp(log_mgf(t))
    assert bounds(edge.delta, (p - math.exp(edge.epsilon) * q)[inside].max(), 1.01)


def test_a_tangent_is_rounded_to_the_safe_side():
    bound = arb(float(log_mgf(2.5)))
    exact = region.tangent(arb(2.5), bound, U, V)
    with precision(12):
        rough = region.tangent(arb(2.5), bound, U, V)
    assert rough.epsilon > exact.epsilon and rough.delta > exact.delta


def point(epsilon, delta=None):
    return Edge(U, V, arb(1), arb(epsilon), arb(delta_of(P, Q, epsilon) if delta is None else delta))


class Found(Orders):
    """A region whose search ends at the given edges."""

    def __init__(self, *edges):
        self.around = lambda miss, start: edges


def test_between_two_edges_the_chord_is_the_curve_of_a_two_point_pair():
    own = Found(point(0.25), point(1.5))
    assert close(own.delta(arb(0.7))[0], delta_of(P, Q, 0.7))
    assert close(own.epsilon(arb(delta_of(P, Q, 0.7)))[0], 0.7)


def test_outside_two_edges_only_a_proved_point_is_used():
    own = Found(point(0.25, 0.5), point(1.5, 0.125))
    assert [own.delta(arb(epsilon))[0] for epsilon in (0.125, 2)] == [1, 0.125]
    assert [own.epsilon(arb(delta))[0] for delta in (0.75, 0.0625)] == [0.25, arb.pos_inf()]
    same = Found(point(0.25, 0.5), point(0.25, 0.5))
    assert (same.delta(arb(0.25))[0], same.epsilon(arb(0.5))[0]) == (0.5, 0.25)
    failed = Found(point(0.25, math.nan), point(math.nan, 0.125))
    assert (failed.delta(arb(1))[0], failed.epsilon(arb(0.5))[0]) == (1, arb.pos_inf())


@pytest.mark.parametrize("v", [1e-9, 0.5, 1.5, 50.0])
def test_rarity_is_that_of_a_pair_with_a_huge_loss(v):
    with mp.workdps(50):
        assert close(region.rarity(arb(v)), float(-mp.log(1 - mp.exp(-v))))


@pytest.mark.parametrize(
    ("function", "root", "most"),
    [
        (lambda x: x**3 + x - 10, 2, 20),
        (lambda x: x.exp() - 0.5, arb(0.5).log, 16),
        (lambda x: (x + 300).atan(), -300, 35),
        (lambda x: (x - 1) ** 9, 1, 260),
        (lambda x: arb(1000 if x > 0.375 else -1), 0.375, 260),
    ],
)
def test_a_root_is_bracketed_in_few_steps(function, root, most):
    asked = []
    with precision(128):
        low, high = region.rising_root(
            lambda x: asked.append(x) or function(x), arb(0.1), arb(1e-15), (-math.inf, math.inf)
        )
        assert low <= (root() if callable(root) else root) <= high < low + 1.001e-15
    assert len(asked) <= most


def test_a_search_for_a_root_stops_at_its_limits():
    assert region.rising_root(lambda x: x - 9, arb(0), arb(1e-9), (-3, 5)) == (5, 5)
    assert region.rising_root(lambda x: x + 9, arb(0), arb(1e-9), (-3, 5)) == (-3, -3)


@pytest.mark.parametrize("binding", [0.5, 3.0, -2.0])
def test_an_edge_is_the_greatest_pair_within_every_order(binding):
    tilts = [0.25, 0.5, 1.0, 3.0, 9.0, -1.5, -2.0, -6.0]
    rough = [float(log_mgf(t)) * (1 if t == binding else 1.1) for t in tilts]
    edge = Orders(tilts, rough, arb(1e-10)).edge(V)
    assert edge.t == binding and close(edge.u, float(U), 1e-8)


@pytest.mark.parametrize("rho", [1e-18, 1e-6, 0.3, 1e4])
@pytest.mark.parametrize("log_v", [4, 0, -3, -40, -660, -5000])
def test_floats_find_the_edge_that_balls_do(rho, log_v):
    own = 2.0 ** np.arange(-20, 40)
    tilts, rough = [*own, *(-1 - own)], [*(rho * own * (1 + own))] * 2
    with precision(256):
        found, truth = (kind(tilts, rough, arb(1e-9)).edge(arb(log_v).exp()) for kind in (Sketch, Orders))
        assert abs(found.u / truth.u - 1) < 1e-7


def test_the_slope_and_the_bend_are_those_of_the_excess_over_zcdp():
    rho, xi = 0.3, 0.07
    with mp.workdps(30):

        def excess(t):
            return log_mgf(t) - t * (xi + rho * (1 + t))

        assert close(excess_slope(arb(rho), arb(xi), U, V, arb(0.6)), mp.diff(excess, 0.6))
        assert close(last_bend(arb(rho), U, V), mp.findroot(lambda t: mp.diff(excess, t, 2), 1.3))


@pytest.mark.parametrize("xi", [0, 0.125])
@pytest.mark.parametrize(("p", "q"), [(0.3, 0.05), (0.01, 1e-4), (0.6, 0.45), (0.99, 0.6), (0.99, 0.02)])
def test_a_pair_is_within_zcdp_just_when_its_divergences_are(p, q, xi):
    t, first, second = np.geomspace(1e-6, 50, 4000), np.array([[p], [1 - p]]), np.array([[q], [1 - q]])
    logs = [np.log((a * (a / b) ** t).sum(axis=0)) for a, b in ((first, second), (second, first))]
    rho = ((np.maximum(*logs) / t - xi) / (1 + t)).max()
    u, v = arb(math.log(p / q)), arb(math.log((1 - q) / (1 - p)))
    with precision(128):
        for share in (0.5, 0.999, 1.001, 3):
            own = ConcentratedRegion(Concentrated(Fraction(share * rho), Fraction(xi)), arb(1e-9))
            assert own.holds(u, v) == (share > 1)
        edge = ConcentratedRegion(Concentrated(Fraction(rho), Fraction(xi)), arb(1e-9)).edge(v)
        assert close(edge.u, float(u), 1e-4)


def test_a_pair_whose_excess_barely_bends_upwards_is_not_within_zcdp():
    u, v, rho, xi = 0.665, 0.335, 0.112, 0.004
    p = np.array(region.masses(arb(u), arb(v)), float)
    assert log_mgf(0.8, p, p * np.exp([-u, v])) > 0.8 * (xi + 1.8 * rho) and p @ [u, -v] < xi + rho
    assert not ConcentratedRegion(Concentrated(Fraction(rho), Fraction(xi)), arb(1e-9)).holds(arb(u), arb(v))
