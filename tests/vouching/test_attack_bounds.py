"""Trade-off curves, Gaussian DP and regret, against Neyman-Pearson tests and closed forms."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb
from scipy import optimize, stats

import symdp
from symdp import ZCDP, ApproxDP, FinitePair, Gaussian, MatrixGaussian
from symdp.accounting import attacks, curves, gdp
from symdp.accounting.calibration.proof import Bracket, conclude
from symdp.accounting.engine.solve import Bounds
from symdp.accounting.laws.renyi_curve import RenyiCurve
from symdp.accounting.sides import composition_of
from symdp.accounting.statements import regret
from symdp.numeric.balls import ball

from .law_truths import delta_of

P, Q = np.array([0.1, 0.5, 0.3, 0.1, 0]), np.array([0, 0.1, 0.2, 0.45, 0.25])
TABLE = FinitePair(P.tolist(), Q.tolist())
RATES = [0, 0.001, 0.07, 0.3, 0.6, 0.74, 0.8, 0.95, 1]
ROUNDING = 1e-12
# One release whose squared sensitivity is known to lie from 8 to 12. Both its sides are Gaussians.
APART = MatrixGaussian(5, [[1, -1, 0], [0, 1, -1], [-1, 0, 1]], participations=3).repeat(1)
LEAST, MOST = 8**0.5 / 5, 12**0.5 / 5
# The same with far more noise, beside a tight step: its sides nearly meet.
CLOSE = symdp.compose(MatrixGaussian(200, APART.alone.matrix, participations=3), symdp.GDP(1))
TWO_SIDED = [(APART, LEAST, MOST), (CLOSE, math.hypot(1, LEAST / 40), math.hypot(1, MOST / 40))]


def inside(truth, found, width):
    return found.lower - ROUNDING <= truth <= found.upper + ROUNDING and found.upper - found.lower <= width


def corners(p, q):
    """The false-positive and false-negative rates of the best tests, for outputs in falling order of p/q."""
    return np.cumsum([0, *q]), 1 - np.cumsum([0, *p])


def miss_rate(rate, direction):
    """The least mix of two tests, of the directions allowed, that has at most this false-positive rate."""
    sides = {"remove": [corners(P, Q)], "add": [corners(Q[::-1], P[::-1])]}
    x, y = np.hstack(sides.get(direction) or [*sides["remove"], *sides["add"]])
    return optimize.linprog(y, A_ub=[x], b_ub=[rate], A_eq=[np.ones_like(x)], b_eq=[1]).fun


def gaussian_delta(mu, epsilon):
    return stats.norm.cdf(mu / 2 - epsilon / mu) - np.exp(epsilon) * stats.norm.cdf(-mu / 2 - epsilon / mu)


def gaussian_miss(mu, rate):
    return stats.norm.cdf(stats.norm.isf(rate) - mu)


def bounds_of(truth, spread=0):
    return Bounds(Fraction(truth * (1 - spread)), Fraction(truth * (1 + spread)), "")


@pytest.mark.parametrize("direction", ["remove", "add", "both"])
@pytest.mark.parametrize("digits", [1, 7])
def test_the_trade_off_of_a_table(direction, digits):
    found = symdp.tradeoff_curve(TABLE, RATES, direction=direction, digits=digits)
    assert all(
        inside(miss_rate(x, direction), own, 2 * 0.1**digits) for x, own in zip(RATES, found, strict=True)
    )
    assert all(own.tight for own in found) and inside(delta_of(P, Q, 0), symdp.advantage(TABLE), 1e-12)


def test_both_directions_count_whichever_way_the_table_is_given():
    found = symdp.tradeoff_curve(FinitePair(Q.tolist(), P.tolist()), RATES)
    assert all(inside(miss_rate(x, "both"), own, 1e-7) for x, own in zip(RATES, found, strict=True))


@pytest.mark.parametrize("reach", [0.2, 1])
@pytest.mark.parametrize("direction", ["remove", "add"])
def test_a_curve_that_stops_short_still_holds_the_truth(reach, direction):
    curve = attacks._TwoSided(composition_of(TABLE), direction, 6, reach)
    for rate in RATES:
        assert inside(
            miss_rate(rate, direction), curve.least_miss_rate(Fraction(rate), Fraction(1, 10**6)), 0.7
        )


def test_a_concave_peak_is_enclosed_however_early_the_search_stops():
    draw = np.random.default_rng(0)
    for _ in range(150):
        top, rise, fall = draw.uniform(-2, 2), *np.exp(draw.uniform(-4, 2, 2))
        tolerance, blur = 10 ** draw.uniform(-4, 1), draw.choice([0, 0, 0.01, 0.1])

        def point(x, top=top, rise=rise, fall=fall, blur=blur):
            gap = ball(x).exp() - math.exp(top)
            value = 3 + (gap * rise).min(-gap * fall)
            return ball(x).exp(), value + arb(draw.uniform(-blur, blur), blur)

        def cap(start, top=top, fall=fall):
            return 8 - (start - math.exp(top)).max(arb(0)) * fall

        lower, upper = attacks.concave_peak(point, Fraction(2), arb(tolerance), cap)
        assert lower <= 3 + ROUNDING and upper >= 3 - ROUNDING and (blur or upper - lower <= 20 * tolerance)


@pytest.mark.parametrize("top", [-500, 500])
@pytest.mark.parametrize("fooled", [-1, 0, 1])
def test_a_peak_is_enclosed_when_wide_balls_lead_the_search_away_from_it(top, fooled):
    def point(x):
        place = ball(x + 1000 * (x / 2) ** 21 * (x * top > 0))
        return place, 2000 - abs(place - top) / 10 + arb(x == fooled, 1.01)

    def cap(start):
        return arb(2000, 500) - (start - top).max(arb(0)) / 10 * 9 * (start > 1000)

    lower, upper = attacks.concave_peak(point, Fraction(2), arb(1e4), cap)
    assert lower <= 2000 <= upper


def test_a_point_of_the_guarantee_bounds_every_attack():
    point = {Fraction(1): Bounds(Fraction(0), Fraction(1, 10), "")}
    for rate, own in zip(RATES, symdp.tradeoff_curve(ApproxDP(1, "0.1"), RATES), strict=True):
        assert attacks._implied_miss_rate(point, Fraction(str(rate)), 8).overlaps(own)


@pytest.mark.parametrize(("plan", "least", "most"), TWO_SIDED)
def test_a_trade_off_with_two_sides(plan, least, most):
    rates = [0.02, 0.4]
    for rate, own in zip(rates, symdp.tradeoff_curve(plan, rates, digits=5), strict=True):
        assert not own.tight and inside(gaussian_miss(most, rate), own.bound, 1e-5)
        assert own.lower <= own.bound.lower
        assert 0 < own.upper - gaussian_miss(least, rate) < (2e-5 if plan is CLOSE else 1e-3)


def test_the_renyi_route_serves_a_trade_off():
    (found,) = attacks.guaranteed_miss_rates(ZCDP("0.125").repeat(1), [Fraction(1, 50)], "both", 3)
    assert 0.88 < found.lower < gaussian_miss(0.5, 0.02)


@pytest.mark.parametrize("cell", [(0, 0.1), (1, 1.5), (3, 3.1)])
def test_a_cell_holds_only_below_the_gaussian_curve(cell):
    start, end = map(Fraction, cell)
    gamma = np.exp([*cell, sum(cell) / 2, sum(cell) / 2 + 1e-6])
    value = gaussian_delta(0.8, np.log(gamma))
    tangent = value[2] + (gamma - gamma[2]) * (value[3] - value[2]) / (gamma[3] - gamma[2])
    for shares in [(0.999, 0.999), (1.001, 0.999), (0.999, 1.001)]:
        found = {
            x: Bounds(0, Fraction(y), "") for x, y in zip((start, end), tangent[:2] * shares, strict=True)
        }
        assert gdp.cell_holds(arb(0.8), start, end, found) == (max(shares) < 1)


@pytest.mark.parametrize("mu", [0.3, 5])
def test_a_mu_is_too_small_only_below_the_lower_ends(mu):
    found = {
        Fraction(x): Bounds(Fraction(gaussian_delta(own, x)), Fraction(1), "")
        for x, own in ((1, mu / 2), (0.5, mu))
    }
    assert mu * 0.999 < gdp._raise_lower(Fraction(0), found, Fraction(1, 1000)) < mu


def least_mu(curve, end):
    """The least mu whose curve is above this one, on a fine grid."""
    x = np.linspace(0, end, 3001)
    return optimize.brentq(lambda mu: (gaussian_delta(mu, x) - curve(x)).min(), 0.1, 9, xtol=1e-13)


def table_curve(p, q):
    p, q = np.array(p)[:, None], np.array(q)[:, None]
    return lambda x: np.maximum(*(np.maximum(a - np.exp(x) * b, 0).sum(0) for a, b in ((p, q), (q, p))))


PEAKED = [0.01, 0.5, 0.49], [0.0001, 0.5, 0.4999]  # the least mu is set far from epsilon = 0


@pytest.mark.parametrize(("digits", "points"), [(1, 5000), (6, 5000), (4, 70)])
def test_the_mu_of_a_table(digits, points, monkeypatch):
    monkeypatch.setattr(gdp, "_MOST_POINTS", points)
    found = symdp.gaussian_dp(FinitePair(*PEAKED), delta="1e-4", digits=digits)
    truth = least_mu(table_curve(*PEAKED), float(found.max_epsilon))
    assert found.mu.lower < truth * (1 + 1e-6) and truth < found.mu.upper < truth * (
        1 + (0.005 if points < 99 else 2 * 0.1**digits)
    )
    assert found.mu.tight and 0 < found.max_epsilon - math.log(99) < 0.01


def test_the_cells_that_hold_for_the_upper_mu_cover_the_range(monkeypatch):
    held, check = [], gdp.cell_holds

    def recorded(mu, start, end, found):
        held.extend([(start, end, mu)] * check(mu, start, end, found))
        return check(mu, start, end, found)

    monkeypatch.setattr(gdp, "cell_holds", recorded)
    found = symdp.gaussian_dp(FinitePair(*PEAKED), delta="1e-4", digits=5)
    starts, ends, mus = zip(*sorted(held), strict=True)
    assert len(held) > 64 and (*starts, found.max_epsilon) == (0, *ends)
    assert not any(mu > ball(found.mu.upper) for mu in mus)


def test_a_mu_that_is_set_at_the_end_of_its_range():
    truth = optimize.brentq(lambda mu: gaussian_delta(mu, 1) - 0.01, 0.1, 1, xtol=1e-13)
    guarantee = curves.Guarantee(ApproxDP(0, "0.01").repeat(1), "both", 8)
    lower, upper = gdp._enclose_mu(guarantee, Fraction(1), Fraction(1, 10**4))
    assert lower < truth < upper < truth + 1e-4
    apart = symdp.gaussian_dp(symdp.compose(CLOSE, ApproxDP(0, "0.01")), delta="0.011")
    end, least = float(apart.max_epsilon), TWO_SIDED[1][1]
    assert 0.0109 < gaussian_delta(float(apart.mu.lower), end) < 0.01 + 0.99 * gaussian_delta(least, end)
    assert apart.mu.upper >= apart.mu.bound.upper
    with pytest.raises(symdp.InputError, match="no range"):
        symdp.gaussian_dp(ApproxDP(1), delta=1)


def test_the_mu_of_gaussian_plans():
    found = symdp.gaussian_dp(symdp.compose(Gaussian(5).repeat(9), Gaussian(5).grouped(4)))
    assert 1 in found.mu and found.max_epsilon == math.inf
    mu = symdp.gaussian_dp(APART, digits=4).mu
    assert not mu.tight and inside(MOST, mu.bound, 1e-4) and 0 < LEAST - mu.lower < 1e-4
    mixed = symdp.gaussian_dp(symdp.compose(Gaussian(5), ApproxDP(1)), digits=1, delta="0.01")
    assert mixed.mu.lower > 1 and mixed.max_epsilon < 2


def true_regret(mu, curve):
    x = np.linspace(0, 12, 60001)
    return max(((gaussian_delta(mu, x) - curve(x)) / (1 + np.exp(x))).max(), 0)


@pytest.mark.parametrize(("cells", "rounds", "width"), [(32, 6, 0.03), (2, 1, 30), (3, 2, 3)])
@pytest.mark.parametrize(("pair", "mu"), [(PEAKED, 1.5), (([0.7, 0.3], [0.3, 0.7]), 1.05), ((P, Q), 9)])
def test_the_regret_of_a_table(pair, mu, cells, rounds, width, monkeypatch):
    monkeypatch.setattr(regret, "_FIRST_CELLS", cells)
    monkeypatch.setattr(regret, "_ROUNDS", rounds)
    truth, found = (
        true_regret(mu, table_curve(*pair)),
        regret.regret(FinitePair(*pair).repeat(1), Fraction(mu)),
    )
    assert found.tight and found.lower < truth + 1e-5 and truth <= found.upper < truth * (1 + width)


def test_the_regret_beyond_the_last_point_and_near_its_greatest_value(monkeypatch):
    weak = FinitePair(["0.5", "0.5"], ["0.49", "0.51"]).repeat(1)
    assert 0.49 < regret.regret(weak, Fraction(9)).upper <= 0.5
    monkeypatch.setattr(regret, "_FARTHEST", Fraction(1, 10))
    truth = true_regret(1.05, table_curve([0.7, 0.3], [0.3, 0.7]))
    assert truth < regret.regret(ApproxDP(math.log(7 / 3)).repeat(1), Fraction(1.05)).upper < 0.2


def test_the_regret_of_a_bound_is_an_upper_end():
    found, truth = regret.regret(APART, Fraction(MOST)), true_regret(MOST, lambda x: gaussian_delta(LEAST, x))
    assert not found.tight and found.lower == 0 and truth < found.upper < 1.05 * truth
    assert regret.regret(Gaussian(1, 0).repeat(1), Fraction(0)).upper == 0


def test_the_cells_of_the_regret_cover_every_point_between_rough_values():
    draw, curve = np.random.default_rng(1), table_curve([0.2, 0.5, 0.3], [0.02, 0.3, 0.68])
    for _ in range(25):
        grid, spread = np.sort(draw.uniform(0, 3, 5)), draw.choice([0, 0.02])
        found = {Fraction(x): bounds_of(y, spread) for x, y in zip(grid, curve(grid), strict=True)}
        lower, cells = regret._bounds(arb(1.6), found)
        gaps = {}
        for cell, bound in cells.items():
            x = np.linspace(*map(float, cell), 300)
            gaps[cell] = (gaussian_delta(1.6, x) - curve(x)) / (1 + np.exp(x))
            assert gaps[cell].max() <= bound.upper() + ROUNDING
        ends = max(own[[0, -1]].max() for own in gaps.values())
        assert len(cells) == 4 and ends - spread - ROUNDING <= lower <= ends + ROUNDING


@pytest.mark.parametrize(("plan", "least", "most"), TWO_SIDED)
def test_curves_with_two_sides(plan, least, most):
    points, loss = [1.5, 0, 0.5], 1e-5 if plan is CLOSE else 1e-2
    for x, own in zip(points, symdp.delta_curve(plan, points, digits=8), strict=True):
        assert not own.tight and inside(gaussian_delta(most, x), own.bound, 1e-8)
        assert 1 - loss < own.lower / gaussian_delta(least, x) < 1 + ROUNDING
    for root, own in zip([2, 1], symdp.epsilon_curve(plan, [4, 1], "1e-3", digits=8), strict=True):
        assert not own.tight and gaussian_delta(root * most, own.upper_float) == pytest.approx(1e-3)
        assert 1 - ROUNDING < gaussian_delta(root * least, float(own.lower)) / 1e-3 < 1 + 10 * loss


def test_an_attained_delta_is_the_lower_end_of_a_wide_interval(monkeypatch):
    monkeypatch.setattr(curves.many, "deltas", lambda _, points: dict.fromkeys(points, bounds_of(0.25, 0.5)))
    assert curves.attained_deltas(APART, {Fraction(1): bounds_of(0.5)}, "both", 3) == {1: 0.125}
    assert symdp.epsilon_curve(Gaussian(1), [0], "0.1")[0].upper == 0


def test_the_renyi_route_replaces_only_an_upper_end():
    guarantee = curves.Guarantee(ZCDP("0.125").repeat(1), "both", 3)
    guarantee._renyi = [RenyiCurve(ZCDP("0.125").moments(), False, Fraction(1))]
    found = guarantee._shared({Fraction(1): Bounds(Fraction(1, 10**9), Fraction(1), "")})
    assert gaussian_delta(0.5, 1) < found[1].upper < 0.1


def test_a_summary_of_the_guarantee_is_above_its_single_points():
    plan, points = (
        symdp.compose(ZCDP("0.1"), FinitePair(["0.1", "0.9"], ["0.01", "0.99"])),
        [Fraction(k, 2) for k in (0, 1, 4, 7)],
    )
    single, summary = (curves.Guarantee(plan, "both", 4) for _ in range(2))
    summary.summarise(Fraction(4))
    fine, rough = single.at(points), summary.at(points)
    assert all(fine[x].lower <= rough[x].upper < 1.2 * fine[x].upper for x in points)


class Line:
    """A family whose plan is its value."""

    quantity, unit, beyond = "value", Fraction(2), Fraction(77)

    def __init__(self, larger_is_safer, whole):
        self.larger_is_safer, self.whole = larger_is_safer, whole

    def plan_at(self, value):
        return value


@pytest.mark.parametrize(
    ("larger_is_safer", "whole", "ends"),
    [(True, False, (3, 7)), (False, False, (3, 7)), (False, True, (3, 6))],
)
def test_a_calibration_moves_an_end_only_where_the_measure_is_decided(larger_is_safer, whole, ends):
    def measure(value, digits):
        middle = 10 - value if larger_is_safer else value
        return Bounds(middle - Fraction(3, 2), middle + Fraction(3, 2), "", errors=(value,))

    proved, reached = (Bracket(Line(larger_is_safer, whole), measure, Fraction(5)) for _ in range(2))
    for value in (1, 9, 3, 7, 4, 5, 6, 2, 8):
        proved.probe(Fraction(value), 3)
    found, safe = conclude(proved, None, 3), 7 if larger_is_safer else 3
    assert (found.lower, found.upper, found.tight, found.errors) == (2 * ends[0], 2 * ends[1], True, (safe,))
    if not larger_is_safer:
        apart = conclude(proved, reached, 1)
        assert not apart.tight and apart.bound.lower == apart.lower == 6 and apart.upper >= 154
        assert not whole or apart.upper == 154
