"""What a group of records leaks, against tests and integrals worked out directly."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from scipy import stats

from symdp.accounting.laws import groups
from symdp.accounting.laws.finite import RationalPair
from symdp.accounting.laws.moments import Concentrated, Listed, Moments, OfLaw, knots_under
from symdp.numeric.balls import ball, precision

from .law_truths import all_close, bounds, close, delta_of, normals, pair_of, rule

CHANCES = tuple(Fraction(n, 20) for n in (8, 6, 5, 1))
SHIFT = 0.75
LAPLACE = groups.LaplaceMixture(CHANCES, Fraction(SHIFT))


def test_the_chances_are_binomial_or_hypergeometric():
    assert groups.binomial(3, Fraction(1, 5)) == pytest.approx(stats.binom.pmf(range(4), 3, 0.2))
    assert groups.hypergeometric(3, 11, 4) == pytest.approx(stats.hypergeom.pmf(range(4), 11, 3, 4))


@pytest.mark.parametrize(("up", "down"), [(1, 0), (0, 2), (1, 1)])
def test_counted_normals_move_by_the_number_of_records(up, down):
    law, (x, weights) = groups.CountedNormals(CHANCES, Fraction(1, 2), up, down), rule(-16, 16, 500)
    p, q = (
        normals([(c, j * way / 2**0.5) for j, c in enumerate(CHANCES)], x) * weights for way in (up, -down)
    )
    assert close(law.curve(arb(0.4), False), delta_of(p, q, 0.4), 1e-5)
    for end, loss in zip(law.support(), np.log(p / q)[[0, -1]], strict=True):
        assert abs(loss) > 10 if end is None else close(end, loss, 1e-3)


def test_a_chain_of_gaussians_is_bounded_and_nearly_attained():
    knots = knots_under((Fraction(t), Fraction(t * (t + 1), 50)) for t in range(1, 90))
    found = groups.chained(Listed(knots, knots), 3)
    for t in (1, 4, 20):
        assert bounds(found.bound(Fraction(t), 0), 9 * t * (t + 1) / 50, 1.001)
    assert groups.chained(Listed(knots[:3], knots[:3]), 3) is None


def test_a_list_of_bounds_is_just_above_its_source():
    found = groups.listed(Concentrated(Fraction(1, 50)))
    assert all(bounds(found.bound(Fraction(t), 0), t * (t + 1) / 50, 1.01) for t in (0.3, 4, -21))


def power(p, q):
    """The greatest chance under P of a test, as a function of its chance under Q."""
    order = np.argsort(np.arctan2(q, p))
    return lambda x: np.interp(x, np.cumsum([0, *q[order]]), np.cumsum([0, *p[order]]))


@pytest.mark.parametrize("tenths", [((1, 6, 3), (5, 1, 4)), ((2, 1, 7, 0), (0, 5, 4, 1)), ((6, 4), (5, 5))])
def test_the_pair_of_a_group_has_the_mean_of_the_iterated_powers(tenths):
    p, q = ([Fraction(n, 10) for n in side] for side in tenths)
    once, x = power(np.array(p, float), np.array(q, float)), np.linspace(1e-9, 1, 400)
    truth = np.array(CHANCES, float) @ [x, once(x), once(once(x)), once(once(once(x)))]
    assert power(*pair_of(groups.iterated_pair(p, q, CHANCES)))(x) == pytest.approx(truth, rel=1e-9)


def laplace_tails(x):
    def tail(y):
        return np.where(y > 0, np.exp(-y) / 2, 1 - np.exp(y) / 2)

    return sum(float(chance) * tail(x - j * SHIFT) for j, chance in enumerate(CHANCES)), tail(x)


@pytest.mark.parametrize("add", [False, True])
def test_the_deltas_of_a_laplace_mixture_are_those_of_its_best_thresholds(add, monkeypatch):
    monkeypatch.setattr(groups, "dominating", lambda deltas, reach, density: (deltas, reach))
    (deltas, reach), epsilons = LAPLACE.above(), [Fraction(k, 16) for k in range(18)]
    p, q = laplace_tails(np.linspace(0, 3 * SHIFT, 3001))
    assert reach == pytest.approx(math.log(p[-1] / q[-1]))
    first, second = (1 - q, 1 - p) if add else (p, q)
    for epsilon, found in zip(epsilons, deltas(epsilons, add), strict=True):
        truth = max((first - math.exp(epsilon) * second).max(), 0)
        assert truth - 1e-15 <= found <= truth * (1 + 1e-4)


def test_the_deltas_of_a_laplace_mixture_are_rounded_up(monkeypatch):
    monkeypatch.setattr(groups, "dominating", lambda deltas, reach, density: (deltas, reach))
    deltas, reach = groups.LaplaceMixture((Fraction(1, 2),) * 2, Fraction(3)).above()
    with precision(200):
        assert 0 < deltas([Fraction(0)], False)[0] - (1 - arb(-1.5).exp()) / 2 < 1e-16
    assert reach == pytest.approx(math.log((1 + math.exp(3)) / 2))


def test_the_events_of_a_laplace_mixture_are_cells_of_its_output(monkeypatch):
    monkeypatch.setattr(groups, "_CELLS", 12)
    monkeypatch.setattr(groups, "lattice_below", lambda events, count, depth: events)
    p, q = np.array(LAPLACE.below(1, 9), float).T
    assert min(*p, *q) > 0 and all_close([p.sum(), q.sum()], [1, 1])
    # Q's tail tells where each cell starts.
    starts = -np.log(2 * np.cumsum(q[::-1])[:-1])
    assert np.cumsum(p[::-1])[:-1] == pytest.approx(laplace_tails(starts)[0], rel=1e-10)
    assert starts[0] == pytest.approx(float(ball(3 * LAPLACE.shift))) and starts[-1] == pytest.approx(0)
    assert np.diff(starts).min() > -SHIFT / 4.9


def test_a_group_is_symmetric_only_if_both_sides_move_alike():
    assert [groups.CountedNormals(CHANCES, Fraction(1), 1, down).symmetric for down in (0, 1)] == [
        False,
        True,
    ]


def test_a_list_covers_the_worse_direction_and_keeps_its_corners():
    low, high = (knots_under([(Fraction(t), Fraction(value))]) for t, value in ((3, 1), (0.7, 2)))
    for moments in (Listed(low, high), Listed(high, low)):
        assert close(groups.listed(moments).bound(Fraction(1, 2), 0), 2 * 0.5 / 0.7)
    assert close(groups.listed(Listed(high, low)).bound(Fraction(0.7), 0), 2)


@pytest.mark.parametrize("add", [False, True])
def test_a_step_with_mass_at_infinity_has_no_list(add):
    assert groups.listed(OfLaw(RationalPair(((Fraction(1, 2), Fraction(1))[:: -1 if add else 1],)))) is None


def test_a_list_takes_the_upper_end_of_a_wide_bound():
    class Vague(Concentrated):
        def bound(self, t, nats):
            return arb(float(t), float(t) / 2) if t > 0 else arb(0)

    assert close(groups.listed(Vague(Fraction(1))).bound(Fraction(4), 0), 6, 1e-7)


class Lopsided(Moments):
    """The add direction is twice the other, which neither the floats nor the lower ends show."""

    symmetric = False

    def rough(self, t):
        return np.where(t > 0, t * (t + 1) / 50, 0)

    def bound(self, t, nats):
        return ball(t * (t + 1) / 50) * (1 if t > 0 else arb(1, 1))


def test_a_list_proves_which_direction_is_the_worse():
    knots = groups.listed(Lopsided()).remove[1:]
    assert len(knots) > 9 and all(1 <= value / (t * (t + 1) / 25) < 1.001 for t, value in knots)


def test_a_list_for_some_orders_says_nothing_of_the_add_direction():
    found = groups.listed(Lopsided(), (2, 8))
    assert all(close(found.bound(Fraction(t), 0), t * (t + 1) / 50, 0.01) for t in (1, 7))
    assert not found.bound(Fraction(-2), 0).is_finite()
