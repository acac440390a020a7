"""Charts of a privacy curve, against curves that are known."""

import math
from fractions import Fraction
from types import SimpleNamespace

import mpmath
import numpy as np
import pytest
from flint import arb

from symdp import ApproxDP, Enclosure, Gaussian, GaussianMixture, compose, delta
from symdp.accounting.engine.chart import Chart
from symdp.accounting.engine.solve import Direction
from symdp.accounting.laws.dots import chance_above, connected
from symdp.accounting.laws.normal import Normal
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import ends, precision

from .law_truths import delta_of, pair_of

ESCAPE = Fraction(1, 10**12)
LEAKY = composition_of(compose(Gaussian(1), ApproxDP(0, ESCAPE))).laws
POINTS = [Fraction(k, 2) for k in range(30)]


def truth(x):
    with mpmath.workdps(150):
        x, escape = mpmath.mpf(float(x)), mpmath.mpf(10) ** -12
        value = escape + (1 - escape) * (mpmath.ncdf(0.5 - x) - mpmath.exp(x) * mpmath.ncdf(-0.5 - x))
        return value.man * Fraction(2) ** value.exp


def holds(values, width):
    found = zip(POINTS, map(ends, values), strict=True)
    return all(low <= truth(x) <= high < low * (1 + width) for x, (low, high) in found)


def test_a_chart_holds_the_curve_with_its_mass_at_infinity():
    chart = Chart(LEAKY, False, -40)
    assert chart.ends[1] < POINTS[-1] and holds([chart.look(x) for x in POINTS], 1e-5)
    assert float(chart.epsilon(truth(6))) == pytest.approx(6, rel=2e-4)
    assert chart.epsilon(Fraction(1, 2)) == 0 and chart.epsilon(ESCAPE / 2) == math.inf


@pytest.mark.parametrize("poor", [arb.nan(), arb(0.5, 0.5)])
def test_points_that_a_chart_misses_get_curves_of_their_own(poor, monkeypatch):
    monkeypatch.setattr(Direction, "curve", lambda *_: (lambda _: poor, False))
    chart = Chart(LEAKY, False, -40)
    assert chart.look(Fraction(1)).is_finite() and chart.look(Fraction(1)).contains(float(truth(1)))
    assert holds(chart.deltas(POINTS, chart.blur), 1e-5)


def test_a_band_that_is_cut_has_a_curve_for_each_part(monkeypatch):
    monkeypatch.setattr(Chart, "_cuts", lambda _, band: [(band.low + band.high) / 2])
    chart = Chart(composition_of(Gaussian(2, "0.5").repeat(4)).laws, False, -40)
    for share in (0, Fraction(1, 5), Fraction(1, 2), Fraction(7, 10)):
        low, high = ends(chart.look(x := share * chart.ends[1]))
        known = delta(Gaussian(2, "0.5").repeat(4), x, digits=20, direction="remove")
        assert low <= known.upper and known.lower <= high < low * (1 + 1e-4)


@pytest.mark.parametrize("noise", ["1", "0.07"])
def test_coupling_the_steps_bounds_the_distance(noise):
    plan = Gaussian(noise, "0.1").repeat(3)
    with precision(100):
        low, high = ends(Chart(composition_of(plan).laws, False, -40)._distance_bound())
    known = delta(plan, 0, digits=8)
    assert known.lower <= high and (low < known.upper * 1.000001) == (noise != "1")
    assert not Chart(LEAKY, False, -40)._distance_bound().is_finite()


def test_a_chart_is_level_where_one_sampled_step_gives_the_record_away(monkeypatch):
    monkeypatch.setattr(Chart, "_cuts", lambda _, band: [Fraction(1)])
    chart = Chart(composition_of(Gaussian("0.07", "0.1").repeat(3)).laws, False, -40)
    (value,) = chart.deltas([Fraction(0)], chart.blur)
    assert chart._level_until == 1 and float(value.upper()) == pytest.approx(1 - 0.9**3, rel=1e-6)
    assert ends(value)[1] >= delta(Gaussian("0.07", "0.1").repeat(3), 0, digits=12).lower


def test_only_steps_in_closed_form_and_with_no_mass_at_infinity_are_coupled():
    class Leaking(Normal):
        escape = Fraction(1, 2), Fraction(0)

    for steps in (composition_of(ApproxDP(1)).laws, [(Leaking(Fraction(1)), 1)]):
        assert not Chart._distance_bound(SimpleNamespace(_steps=steps)).is_finite()


def test_the_level_part_of_a_chart_holds_the_curve_and_ends_at_the_cut(monkeypatch):
    def known(x):
        return 0.25 / max(float(x), 1)

    monkeypatch.setattr(Chart, "_cuts", lambda *_: [Fraction(1)])
    monkeypatch.setattr(Chart, "_distance_bound", lambda _: arb(0.25 + 1e-8))
    monkeypatch.setattr(Direction, "curve", lambda *_: (lambda x: arb(known(x), 1e-8), False))
    chart = Chart([(Normal(Fraction(1)), 1)], False, -40)
    assert all(chart.look(x).contains(known(x)) for x in POINTS[:5]) and chart._level_until == 1


def test_no_value_depends_on_what_was_asked_before():
    laws = composition_of(Gaussian(3, "0.1").repeat(50)).laws
    forward, backward = Chart(laws, False, -30), Chart(laws, False, -30)
    values = [ends(forward.look(x)) for x in POINTS[:6]]
    assert values == [ends(backward.look(x)) for x in POINTS[5::-1]][::-1]


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("middle", [[], [(0, 0.3)]])
def test_the_chart_of_a_drawn_pair_is_the_curve_of_its_atoms(add, middle):
    law = connected(Fraction(1, 4), [(-7, 0.01), (-2, 0.2), *middle, (3, 0.15), (9, 0.02)])
    assert len(law.corners) == 4 + len(middle)
    chart, pair = Chart([(law, 1)], add, -40), pair_of(law)[:: -1 if add else 1]
    for x in (0, 0.1, 0.5, 0.8, 1.75, 2.2, 3):
        assert float(chart.look(Fraction(x))) == pytest.approx(delta_of(*pair, x), rel=1e-12)
    assert float(law.delta(Fraction(3), add)) == pytest.approx(delta_of(*pair, 3), rel=1e-12)
    assert chart.ends == (Fraction(7 if add else 9, 4),) * 2


@pytest.mark.parametrize("twice", [False, True])
def test_the_chart_of_two_drawn_pairs_counts_both(twice):
    first, second = (connected(Fraction(1, 4), [(-7, 0.01), (0, own), (9, 0.02)]) for own in (0.3, 0.4))
    steps, other = ([(first, 2)], first) if twice else ([(first, 1), (second, 1)], second)
    pair = (np.outer(*own).ravel() for own in zip(pair_of(first), pair_of(other), strict=True))
    assert float(Chart(steps, False, -40).look(Fraction(1))) == pytest.approx(delta_of(*pair, 1))


def test_only_an_exact_zero_is_a_chance_of_zero():
    assert chance_above(arb(0)) == 0 < chance_above(arb(10) ** -400) and chance_above(arb.nan()) == 1


def test_the_head_of_one_direction_serves_the_other():
    plan = GaussianMixture.for_group("0.4", "0.005", 2).repeat(5)
    remove = Chart(laws := composition_of(plan).laws, False, -40)
    add = Chart(laws, True, -40, remove)
    for x in (Fraction(0), Fraction(1, 50), Fraction(1, 25)):
        (low, high), known = ends(add.look(x)), delta(plan, x, digits=12, direction="add")
        assert low <= known.upper and known.lower <= high < low * (1 + 1e-5)
    assert add._side.prover.proof is None and remove._side.prover.proof
    for steps, own in ((laws, False), (LEAKY, True)):
        with pytest.raises(ValueError, match="lend"):
            Chart(steps, own, -40, remove)


def test_only_the_other_direction_of_the_same_steps_may_lend():
    remove = Chart(LEAKY, False, -40)
    for steps, add in ((LEAKY, False), (composition_of(Gaussian(2)).laws, True)):
        with pytest.raises(ValueError, match="lend"):
            Chart(steps, add, -40, remove)


def test_a_chart_builds_its_own_head_if_the_other_is_not_a_line():
    add = Chart(LEAKY, True, -40, Chart(LEAKY, False, -40))
    assert holds([add.look(x) for x in POINTS], 1e-5)


def test_a_heavy_tail_keeps_its_tolerance_although_its_goal_is_eased():
    plan = Gaussian("0.2", "0.01").repeat(5)
    chart = Chart(composition_of(plan).laws, False, -40)
    (middle, far), eases = chart.ends, chart._eased(chart._bands[1]).eases
    assert eases[0][0] == middle and eases[0][1] > 10 and eases[-1][1] == 0
    for k in range(1, 20):
        value = chart.look(middle + (far - middle) * k / 20)
        assert value.rad() < max(1e-5 * value, chart.blur)
    low, high = ends(chart.look(x := (middle + far) / 2))
    assert delta(plan, x, digits=8, direction="remove").overlaps(Enclosure.between(low, high, 8))
