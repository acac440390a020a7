"""Long schedules against their steps taken one by one."""

import itertools
import math
import random
from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import acb, arb

import symdp
from symdp import FixedSizeGaussian, Gaussian, Laplace, Plan
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.many import GrowingRun
from symdp.accounting.engine.solve import Solver
from symdp.accounting.laws.schedule import formulas, planner, product, rule
from symdp.accounting.laws.schedule.envelope import Decay
from symdp.accounting.laws.schedule.law import Schedule
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.integrations.safe_side import Tally
from symdp.mechanisms import base, schedules
from symdp.numeric.balls import precision
from symdp.numeric.ledger import recording

DELTA = Fraction(1, 10**5)
_DRAWS = random.Random(5)
SHAPES = {
    "noise": lambda u: (2 - u / 4, Fraction(1, 50)),
    "rate": lambda u: (Fraction(2), (1 + u / 3) / 50),
    "both": lambda u: (2 - u / 4, (1 + u / 3) / 50),
    "random": lambda u: (2 - u / 4, (1 + Fraction(_DRAWS.random()) / 3) / 50),
    "much noise": lambda u: (20 - 4 * u, (1 + u) / 5),
}


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(20), precision(120):
        yield


def schedule(shape, levels, count=1):
    noises, rates = zip(*(SHAPES[shape](Fraction(i, levels)) for i in range(levels)), strict=True)
    return Schedule(noises, rates, [count] * levels), list(zip(noises, rates, strict=True))


def log_truth(points, z):
    """The sum of log M, by a fine rule on the real axis in floats."""
    x = np.arange(-14, 14, 0.02)
    noise, rate = np.array(points, float).T[..., None]
    loss = np.log1p(rate * np.expm1(x / noise - 0.5 / noise**2))
    return np.log(1 + np.expm1((1 + z) * loss) @ np.exp(-x * x / 2) * 0.02 / np.sqrt(2 * np.pi)).sum()


def near(value, truth):
    return value.is_finite() and not abs(value - acb(truth)) > 1e-11 * abs(truth)


@pytest.mark.parametrize("t", [3.0, -0.5, -4.0])
@pytest.mark.parametrize("shape", SHAPES)
def test_the_transform_and_its_bounds_hold_the_truth(shape, t):
    joined, points = schedule(shape, 600, 3)
    assert any(part.ellipses for part in joined._plan(t, 4.0, 3, 20, np.inf)[1])
    truths = [np.exp(3 * log_truth(points, complex(t, s))) for s in (0, 2, 4, 12)]
    for value, truth in zip(joined.mgf_line(t, arb(2), 3, 20), truths, strict=False):
        assert near(value, truth) and value.rad() < (1e-6 if shape == "much noise" else 1e-7) * abs(truths[0])
    assert abs(truths[0]) < joined.mgf_bound(t, 3).upper() < 1.2 * abs(truths[0])
    assert abs(truths[3]) < joined.mgf_envelope(t, 12.0, 3).upper() < abs(truths[0]) / 50


def test_a_plan_that_does_not_fit_is_refused(monkeypatch):
    joined = schedule("noise", 40)[0]
    cell = joined._root
    fine = planner._rule(cell, planner.Request(1.0, 0, 1, 25, 80))
    for first, second in [((20, 6.0), (2, 1.0)), ((20, 0.5), (1, 1.0)), ((0, 6.0), (1, 1.0))]:
        with pytest.raises(ValueError, match="does not fit"):
            product.Part(cell, fine, (product.Ellipse(*first), product.Ellipse(*second))).row(1.0, arb(0), 1)
    for poor in (replace(fine, places=fine.places[::2]), replace(fine, step=-fine.step)):
        assert not product.Part(cell, poor).row(1.0, arb(0), 1)[0].is_finite()
    monkeypatch.setattr(planner, "parts", lambda *_: (0.0, [product.Part(cell.halves[0], fine)]))
    with pytest.raises(ValueError, match="each step once"):
        joined.mgf_line(1.0, arb(0), 1, 20)


@pytest.mark.parametrize("side", ["width", "height"])
def test_a_box_that_misses_a_step_is_refused(side):
    cell = schedule("random", 40)[0]._root
    cell.__dict__["box"] = replace(cell.box, **{side: getattr(cell.box, side) * (1 - 1e-9)})
    for use in (cell.points, lambda: cell.sums(3, 3, 80)):
        with pytest.raises(ValueError, match="outside its box"):
            use()


def test_the_least_loss_is_that_of_never_drawing_the_record():
    rates = [Fraction(1, 10**12), Fraction(1, 3), Fraction(1, 10**12), Fraction(99, 100)]
    least = Schedule([Fraction(k) for k in (1, 2, 3, 4)], rates, [10**11, 2, 5, 3]).support()[0]
    truth = (10**11 + 5) * (-(arb(10) ** -12)).log1p() + 2 * (arb(2) / 3).log() - 3 * arb(100).log()
    assert least.overlaps(truth) and least.rad() < 1e-30


@pytest.mark.parametrize("t", [8.0, 0.2, -1.5, -30.0])
@pytest.mark.parametrize(("noise", "rate"), [("0.7", "0.001"), ("1", "0.5"), ("8", "0.1"), ("3", "0.99")])
def test_the_envelope_holds_above_its_height(noise, rate, t):
    joined = Schedule([Fraction(noise)], [Fraction(rate)], [1])
    row = SubsampledNormal.of(Fraction(rate), 1 / Fraction(noise)).mgf_line(t, arb(3), 12, 30)
    for k in (1, 3, 8):
        bound = Decay(joined._groups, t).proved(3.0 * k).upper()
        assert not any(abs(value) > bound * row[0].real for value in row[k:])


@pytest.mark.parametrize("follows", [False, True])
@pytest.mark.parametrize(
    ("shape", "axis", "radius"), [("both", 0, 6.0), ("both", 1, 20.0), ("random", 1, 15.0)]
)
@pytest.mark.parametrize("t", [4.0, -6.0])
def test_m_is_within_its_bound_on_the_ellipse(shape, axis, radius, t, follows):
    cell, w = schedule(shape, 50)[0]._root, np.arange(-20, 12, 0.01)
    box, (size, growth) = (
        cell.box,
        product.ellipse_bound(cell, axis, product.Ellipse(9, radius, follows), t, 9),
    )
    assert growth.is_finite()
    for u, s in itertools.product(radius * np.exp(2j * np.pi * np.arange(12) / 12), (0, 5, 9)):
        x, y = ((u + 1 / u) / 2, 1) if axis == 0 else (1, (u + 1 / u) / 2)
        noise, odds = np.exp(box.noise + box.width * x), box.odds + box.lean * x + box.height * y
        density = noise * np.exp(-((w - odds + 0.5 / noise**2) ** 2) * noise**2 / 2) / np.sqrt(2 * np.pi)
        value = 0.01 * density @ np.exp((1 + t + s * 1j) * (np.logaddexp(0, w) - np.log(1 + np.exp(odds))))
        assert abs(value) < size * (s * growth).exp()


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("follows", [False, True])
@pytest.mark.parametrize(("axis", "radius"), [(0, 1.0), (0, 4.0), (1, 6.0), (1, 32.0)])
@pytest.mark.parametrize("t", [3.0, 0.5, -4.0])
def test_m_less_1_is_within_its_bound_on_the_ellipse(t, axis, radius, follows, order):
    """The last ellipse reaches more than a quarter turn from the axis."""
    steps = [(1 + Fraction(i, 8), Fraction(6 + j, 4000)) for i in range(3) for j in range(3)]
    cell, w = Schedule(*zip(*steps, strict=True), [1] * 9)._root, np.arange(-24, 12, 0.02)
    box, shares = cell.box, []
    size, growth = map(
        float, product.ellipse_bound(cell, axis, product.Ellipse(9, radius, follows, order), t, 4)
    )
    for u, s in itertools.product(radius * np.exp(2j * np.pi * np.arange(12) / 12), (0, 2, 4)):
        x, y = ((u + 1 / u) / 2, 1) if axis == 0 else (-1, (u + 1 / u) / 2)
        noise, odds, z = np.exp(box.noise + box.width * x), box.odds + box.height * y, complex(t, s)
        density = noise * np.exp(-((w - odds + 0.5 / noise**2) ** 2) * noise**2 / 2) / np.sqrt(2 * np.pi)
        value = 0.02 * density @ np.exp((1 + z) * (np.logaddexp(0, w) - np.log(1 + np.exp(odds))))
        shares.append(abs(value - 1) / (formulas.binomial(1 + z, order) * size * math.exp(s * growth)))
    assert (0.3 if (radius, order) == (1, 2) else 0) < max(shares) < 1


def test_no_bound_on_m_less_1_is_given_where_the_odds_can_be_minus_1():
    cell = schedule("rate", 9)[0]._root
    for reach, order, finite in ((3.5, 2, True), (4.0, 2, False), (1.0, 3, False)):
        ellipse = product.Ellipse(9, 2 * reach / cell.box.height, order=order)
        assert product.ellipse_bound(cell, 1, ellipse, 0.5, 0.0)[0].is_finite() == finite


def test_nodes_at_which_m_is_tiny_are_rough_and_true(monkeypatch):
    monkeypatch.setattr("symdp.accounting.laws.schedule.law._LEAST_WITH_HEAD", 0)
    joined, points = schedule("random", 300, 30)
    row = joined.mgf_line(1.0, arb(2), 9, 20)
    truths = [np.exp(30 * log_truth(points, complex(1, 2 * k))) for k in range(9)]
    assert 1 < joined._head(1.0, 16.0, 9, 20) < 8
    for value, truth in zip(row, truths, strict=True):
        assert not abs(value - acb(truth)) > 1e-10 * abs(truth) and value.rad() < 1e-8 * abs(truths[0])


@pytest.mark.parametrize("t", [2.0, -0.5])
def test_a_path_that_follows_the_log_odds_pays_with_a_higher_power(t):
    rates = [Fraction(100 + k, 10**4) for k in range(9)]
    cell, x = Schedule([Fraction(1)] * 9, rates, [1] * 9)._root, np.arange(-9, 14, 0.01)
    size, growth = product.ellipse_bound(cell, 1, product.Ellipse(9, 60.0, follows=True), t, 30.0)
    odds = cell.box.odds - 1j * cell.box.height * (60 - 1 / 60) / 2
    for s in (0, 10, 30):
        powers = (1 + t + s * 1j) * np.log(1 + np.exp(odds - 0.5 + x))
        mean_modulus = 0.01 * np.exp(powers.real - x * x / 2).sum() / np.sqrt(2 * np.pi)
        assert mean_modulus < size * (s * growth).exp()
    assert mean_modulus > size * (30 * arb(0.04)).exp()


@pytest.mark.parametrize("t", [1.5, -0.5, -7.0])
@pytest.mark.parametrize("edge", [-2.8, -1.0, 0.0, 1.0, 2.8])
def test_the_integrand_on_an_edge_is_within_its_bound(t, edge):
    w = np.arange(-9, 9, 0.01)
    ratios = [
        np.abs(np.exp((1 + t + 1j * s) * np.log(1 + np.exp(w + 1j * edge))))
        / (1 + np.exp(w)) ** max(1 + t, 1)
        for s in (0, 3)
    ]
    bound = float(rule.edge_growth(t, arb(edge), 3.0))
    assert np.log(np.max(ratios)) <= bound + 1e-9
    assert bound == pytest.approx(3 * max(-edge, 0) + (t < -1 and abs(edge) > 2) * -6 * np.log(np.sin(2.8)))


@pytest.mark.parametrize(("t", "height", "below", "share"), [(1.0, 3.0, 3.0, 0.0), (-21.0, 3.0, 3.0, 0.4)])
def test_a_coarse_rule_in_a_wide_strip_holds_the_truth(t, height, below, share):
    """At a rate of 1/2, half of the mass is where the phase turns fully, and next to the branch point."""
    point = Fraction(1, 2), Fraction(1, 2)
    part = product.Part(
        Schedule(point[:1], point[1:], [1])._root, rule.Rule(height, 0.5, range(-60, 70), -60.0, below, share)
    )
    row = part.row(t, arb(4), 3)
    assert all(near(value, np.exp(log_truth([point], complex(t, 4 * k)))) for k, value in enumerate(row))
    assert row[0].rad() < (0.01 if t > 0 else np.inf)


@pytest.mark.parametrize(
    ("height", "below", "share"),
    [(3.2, 0, 0.4), (2, 3.2, 0.5), (2, -0.1, 0.5), (2, 1, -0.1), (2, 1, 0.8), (1, 1, 1), (1, 0, 0)],
)
def test_a_strip_that_does_not_fit_gives_no_value(height, below, share):
    poor = rule.Rule(height, 0.1, range(-110, 30), -60.0, below, share)
    assert not product.Part(schedule("noise", 2)[0]._root, poor).row(1.0, arb(0), 1)[0].is_finite()


def test_a_zero_of_m_in_a_cell_gives_a_wide_true_ball():
    joined, points = schedule("noise", 8)
    fine = rule.Rule(2.0, 0.1, range(-110, 30), -60.0)
    part = product.Part(joined._root, fine, (product.Ellipse(6, 10.0), product.Ellipse(1, 1.0)))
    for k, value in enumerate(part.row(1.0, arb(100), 4)):
        assert near(value, np.exp(log_truth(points, complex(1, 100 * k))))


def test_a_linear_schedule_matches_a_computation_in_floats():
    plan = Plan((Gaussian(round(2 - i / 14062, 6), Fraction(256, 60000)), 1) for i in range(14063))
    result = symdp.epsilon(plan, DELTA, direction="remove", digits=10)
    assert result.tight and result.digits >= 10 and abs(result.upper_float - 1.674126828) < 1e-9
    assert "accounting.bound.schedule-interpolation" in {error.claim for error in result.errors}


@pytest.mark.parametrize(("relation", "factor"), [("add-remove", 1), ("replace-one", 2)])
def test_unsampled_steps_add_up_to_one_gaussian(relation, factor):
    # The sum of 1/(n (n + 1))^2 is pi^2/3 - 3, and the steps left out add less than 1e-10.
    plan = Plan((Gaussian(n * (n + 1), relation=relation), 1) for n in range(1, 3000))
    mu = factor * mp.sqrt(mp.pi**2 / 3 - 3)
    truth = mp.ncdf(mu / 2 - 1 / mu) - mp.e * mp.ncdf(-mu / 2 - 1 / mu)
    result = symdp.delta(plan, 1, digits=12)
    assert result.digits >= 12 and abs(result.upper_float / truth - 1) < 1e-8


@pytest.mark.parametrize(
    "step",
    [
        lambda u: Laplace(8 + u, Fraction(1, 10) + u / 50),
        lambda u: Gaussian(2 + u, "0.1", relation="replace-one"),
        lambda u: Gaussian(4 + u, "0.1").grouped(2).steps[0][0],
    ],
)
def test_other_kinds_are_rounded_each_way(monkeypatch, step):
    steps = [(step(Fraction(i, 7)), 200) for i in range(7)]
    truth = symdp.epsilon(Plan(steps), DELTA, digits=4)
    for name, value in (("MAX_SEPARATE", 5), ("_MOST_ROUNDED", 4), ("_GRIDS", (3,))):
        monkeypatch.setattr(schedules, name, value)
    result = symdp.epsilon(Plan(schedules.condensed(steps)), DELTA, digits=4)
    assert not result.tight
    assert truth.lower / 2 < result.lower < truth.lower <= truth.upper < result.upper < 2 * truth.upper


@pytest.mark.parametrize(
    ("relation", "size"), [("add-remove", 1000), ("add-remove", 10), ("replace-one", 1000)]
)
def test_fixed_size_batches_are_joined_only_with_their_own_law(relation, size):
    steps = [(FixedSizeGaussian(2 + Fraction(i, 9), size, 10, relation=relation), i + 1) for i in range(40)]
    found = schedules.condensed(steps)
    if (relation, size) == ("add-remove", 1000):
        truth = math.prod(step.law().mgf_line(2.0, arb(0), 1, 40)[0] ** count for step, count in steps)
        value = found[0][0].law().mgf_line(2.0, arb(0), 1, 30)[0]
        assert len(found) == 1 and value.overlaps(truth) and value.rad() < 1e-9
    else:
        assert found == steps


def test_a_schedule_composes_with_a_renyi_guarantee():
    steps = Plan((Gaussian(2 - i / 100, "0.01"), 30) for i in range(40))
    both = symdp.epsilon(symdp.compose(steps, symdp.ZCDP("0.01")), DELTA, digits=3)
    assert both.upper > symdp.epsilon(symdp.compose(steps, Gaussian(8)), DELTA, digits=3).upper


def test_a_growing_run_agrees_with_a_fresh_start():
    first, later = schedule("noise", 100, 50)[0], schedule("both", 30, 10)[0]
    run = GrowingRun(Composition([(first, 1)]), DELTA, 8)
    found = run.epsilon(Composition([(later, 1)]))
    fresh = Solver(Composition([(first, 1), (later, 1)]), "both", 12).epsilon(DELTA)
    assert not run.outgrown
    assert found.lower <= fresh.upper and fresh.lower <= found.upper < fresh.upper * (1 + 1e-8)


def test_the_limit_on_distinct_steps(monkeypatch):
    assert base.MAX_DISTINCT >= 100_000
    monkeypatch.setattr(base, "MAX_DISTINCT", 3)
    with pytest.raises(symdp.InputError, match="3 distinct"):
        Plan((Gaussian(n), 1) for n in range(1, 10**9))


def test_a_kept_line_is_that_of_its_own_request():
    joined = schedule("noise", 40)[0]
    requests = [(1.0, arb(1), 2, 20), (2.0, arb(1), 2, 20), (2.0, arb(2), 2, 20), (2.0, arb(2, 0.1), 2, 20)]
    for request in [*requests, (2.0, arb(2), 3, 20), (2.0, arb(2), 3, 5), (2.0, arb(2), 3, 5)]:
        with recording() as errors:
            row = joined.mgf_line(*request)
        fresh = schedule("noise", 40)[0].mgf_line(*request)
        assert all(
            a.overlaps(b) and b.rad() / 9 < a.rad() < 9 * b.rad() for a, b in zip(row, fresh, strict=True)
        )
        assert rule.STRIP in {entry.term for entry in errors}


def test_schedules_are_equal_only_if_their_steps_are():
    one, two, half, third = Fraction(1), Fraction(2), Fraction(1, 2), Fraction(1, 3)
    steps = [one, two, one], [half, third, half], [1, 2, 3]
    assert Schedule(*steps) == Schedule(*steps) and Schedule(*steps).scaled(two) == Schedule(
        [two, 2 * two, two], *steps[1:]
    )
    near = one + Fraction(1, 10**30)
    for place, other in [
        (0, [near, two, near]),
        (0, [one, two, two]),
        (1, [half, half, third]),
        (2, [1, 2, 4]),
    ]:
        assert Schedule(*steps) != Schedule(*steps[:place], other, *steps[place + 1 :])


@pytest.mark.parametrize("relation", ["add-remove", "replace-special"])
def test_a_scaled_schedule_meets_its_target_at_the_edge(relation):
    def plan(factor):
        steps = [(Gaussian(factor * (2 - Fraction(i, 50)), "0.01", relation=relation), 50) for i in range(40)]
        return Plan([*steps, (Gaussian(20 * factor, relation=relation), 1)])

    found = symdp.calibrate(epsilon=1, delta=DELTA, scale=plan(1), digits=4)
    low, high = (symdp.epsilon(plan(end), DELTA, digits=10) for end in (found.lower, found.upper))
    assert high.lower <= 1 <= low.upper < 1.001


def test_a_tally_in_blocks_agrees_with_a_fresh_start():
    tally, done = Tally("add-remove"), 0
    for more in (200, 1, 20, 4, 1, 1, 3):
        for i in range(done, done + more):
            tally.add(Gaussian(2 - i / 2000, "0.01"), 5)
        # A step may come back in a later block.
        tally.add(Gaussian(2, "0.01"), 2)
        found, done = tally.epsilon(DELTA, 6), done + more
    assert len(tally._later) > 1
    fresh = symdp.epsilon(tally.plan, DELTA, digits=9)
    assert fresh.lower <= found < fresh.upper * (1 + 2e-6)
