"""The loss between two mixtures of normals, against integrals over the output."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import acb, arb
from scipy.optimize import brentq
from scipy.special import ndtr

from proofs_checks.bounds.draws import halfway
from symdp.accounting.laws import ratio
from symdp.accounting.laws.mixture_sketch import Shift
from symdp.accounting.laws.ratio import NormalRatio, ShiftedNormals
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.numeric.balls import precision

from .law_truths import all_close, bounds, close, holds, integral, normals, rule

UPPER, LOWER = ((0.625, 0), (0.25, 0.5), (0.125, 1.25)), ((0.25, -0.75), (0.75, 0))


@dataclass(frozen=True)
class Pair(NormalRatio):
    upper: tuple = UPPER
    lower: tuple = LOWER

    def mixtures(self):
        return [[(arb(p), arb(mean)) for p, mean in side] for side in (self.upper, self.lower)]

    def loss(self, x):
        return np.log(normals(self.upper, x) / normals([(1, 0)], x)) - np.log(
            normals(self.lower, x) / normals([(1, 0)], x)
        )

    def integrand(self, x, z):
        return normals(self.upper, x) * np.exp(np.multiply.outer(z, self.loss(x)))

    def transform(self, z):
        return integral(lambda x: self.integrand(x, z), -14, 14, 60)


BOTH, ONE_SIDED, MIRRORED = Pair(), Pair(lower=((1, 0),)), Pair(((1, 0),))


@pytest.mark.parametrize("law", [BOTH, ONE_SIDED, MIRRORED])
@pytest.mark.parametrize("add", [False, True])
def test_the_curve_is_the_excess_of_one_density_over_the_other(law, add):
    x, weights = rule(-12, 12, 500)
    p, q = (normals(side, x) for side in (law.upper, law.lower)[:: -1 if add else 1])
    for epsilon in (-0.9, -0.1, 0.2, 0.9):
        truth = np.maximum(p - math.exp(epsilon) * q, 0) @ weights
        assert abs(law.curve(arb(epsilon), add) - truth) < 1e-6


@pytest.mark.parametrize("level", [-9.0, -0.3, 0.0, 0.4, 14.0])
def test_the_threshold_is_enclosed_narrowly_in_few_steps(level, monkeypatch):
    monkeypatch.setattr(ratio, "_MOST_NEWTON_STEPS", 14)
    sums, truth = [*map(ExpSum.of_normals, BOTH.mixtures())], brentq(lambda x: BOTH.loss(x) - level, -20, 20)
    with precision(30):
        low, high = ratio._threshold(sums, arb(level))
    assert truth - 1e-5 < low < truth < high < truth + 1e-5


@pytest.mark.parametrize("level", [arb(0.4, 0.01), arb(-0.3, 0.2), arb(0, 0.45), arb(-0.45, 0.03), arb(3, 2)])
def test_the_threshold_is_enclosed_for_every_level_in_a_wide_ball(level):
    low, high = ratio._threshold([*map(ExpSum.of_normals, ONE_SIDED.mixtures())], level)
    assert not low.is_finite() or ONE_SIDED.loss(float(low)) < level
    assert not high.is_finite() or ONE_SIDED.loss(float(high)) > level
    assert low < high < math.inf


def test_a_level_that_the_loss_never_reaches_puts_the_threshold_far_out():
    low, high = ratio._threshold([*map(ExpSum.of_normals, ONE_SIDED.mixtures())], arb(-1))
    assert low == arb.neg_inf() and high < -1e20


@pytest.mark.parametrize(("law", "t"), [(BOTH, 0.75), (BOTH, -2.25), (ONE_SIDED, -0.5)])
def test_the_transform_and_its_bound(law, t):
    found, truths = law.mgf_line(t, arb(1.5), 3, 12), law.transform(t + 1.5j * np.arange(3))
    assert all(map(holds, found, truths)) and all_close(found, truths, 1e-4)
    assert bounds(law.mgf_bound(t, 12), truths[0].real, 1.0001)


@pytest.mark.parametrize(
    ("height", "span", "step", "widest"),
    [(1.5, 9.0, 0.8, 0.3), (1.0, 9.0, 0.4, 0.02), (1.0, 2.5, 0.1, 0.8), (0.25, 9.0, 0.1, 0.02)],
)
def test_a_poor_rule_still_encloses_the_transform(height, span, step, widest):
    strip = halfway(Shift(height, [0.6, -0.4], [(-span, span)], 2.0, 0.0, step))
    for found in (
        BOTH.trapezoid(0.75, arb(0), 1, strip)[0].real,
        BOTH.real_rule(0.75, replace(strip, step=2 * step)),
    ):
        assert holds(found, BOTH.transform(0.75)) and found.rad() < 3 * widest


def test_the_strip_error_is_attained_by_a_function_with_one_frequency():
    # exp(-x^2/2 + 2 pi i x/step) is the worst case for the edge at the distance 2 pi/step.
    step, x = 3.0, 3.0 * np.arange(-9, 10)
    distance = 2 * math.pi / step
    mass = math.sqrt(2 * math.pi) * math.exp(distance**2 / 2)
    edge = Shift(distance, [], [], 0.0, 99.0, step)
    found = 2 * ratio.strip_error(
        lambda a, b: arb(mass * (ndtr(b) - ndtr(a))), edge, arb(distance), arb(step)
    )
    assert not ratio.strip_error(lambda a, b: arb(1), edge, arb(-distance), arb(step)).is_finite()
    assert bounds(found, step * np.exp(-x * x / 2).sum() - math.sqrt(2 * math.pi), 1.02)


@pytest.mark.parametrize("t", [-2.5, -1.25, -0.5, 0.25, 1.5])
def test_the_convexity_bound_is_a_step_that_tells_which_normals_it_drew(t):
    truth = sum(p * q * Pair(((1, m),), ((1, n),)).transform(t) for p, m in UPPER for q, n in LOWER)
    assert close(BOTH.convexity_bound(t), max(truth, 1), 1e-8)


@pytest.mark.parametrize(("law", "t"), [(BOTH, 0.75), (ONE_SIDED, -2.25)])
def test_the_envelope_is_above_the_transform_and_falls_nearly_as_far(law, t):
    mgf = law.transform(t)
    for height in (0.3, 4.0):
        truth = abs(law.transform(t + 1j * np.linspace(height, height + 3, 7))).max()
        assert 0.5 < (mgf - law.mgf_envelope(t, height, 8)) / (mgf - truth) <= 1


@pytest.mark.parametrize("t", [-3.5, -0.5, 2.5])
@pytest.mark.parametrize("height", [-1.0, 0.0, 2.5])
def test_the_integrand_above_the_axis_is_bounded_on_each_cell(t, height):
    shift, integrand = Shift(0.9, [0.25, -0.3], [], 0.0, 0.0, 1e3), ratio._Integrand(BOTH.mixtures(), t)
    cell_bound, factor = integrand.cell_bound(shift, height), integrand.cell_factor(shift, height)
    for start, width in product((-3.0, -0.25, 1.5), (0.01, 0.3, 2.5)):
        x, slack = np.linspace(start, start + width, 30), 2.2 if width < 0.1 else 100
        moduli = abs(BOTH.integrand(x + 0.9j, t + 1j * height))
        assert bounds(cell_bound(start, start + width), 1e3 * moduli.max(), slack**1.5)
        assert height < 0 or bounds(
            factor(start, start + width), (moduli / BOTH.integrand(x, t)).max(), slack**1.5
        )


def test_no_cell_is_bounded_at_a_height_that_may_hold_a_zero():
    shift = Shift(2.6, [0.6, -0.3], [], 0.0, 0.0, 0.1)
    assert not ratio._Integrand(BOTH.mixtures(), -0.5).cell_bound(shift, 0.0)(0.0, 1.0).is_finite()


@pytest.mark.parametrize("mirrored", [False, True])
def test_shifted_normals_are_set_against_the_standard_one_or_their_mirror_image(mirrored):
    law = ShiftedNormals(tuple((Fraction(p), Fraction(mean)) for p, mean in UPPER), mirrored)
    lower = tuple((p, -mean) for p, mean in UPPER[::-1]) if mirrored else ((1, 0),)
    assert bounds(law.mgf_bound(0.75, 12), Pair(UPPER, lower).transform(0.75), 1.0001)
    assert law.support()[0] is None if mirrored else close(law.support()[0], math.log(0.625))


GAUSSIAN = Pair(((1, 12),), ((1, 0),))


@pytest.mark.parametrize("t", [-1.5, 0.25])
def test_a_rule_that_dips_below_the_axis_and_has_faint_outputs_keeps_its_accuracy(t):
    strip = GAUSSIAN._sketch.strip(t, 110, reach=1.0)
    assert strip.bottom.height and strip.spans[0][0] + 3 < strip.bright[0]
    with precision(220):
        for k, found in enumerate(GAUSSIAN.mgf_line(t, arb(1) / 16, 16, 110)):
            z = acb(t, k / 16)
            assert found.contains((72 * z * (z + 1)).exp()) and found.rad() < math.exp(72 * t * (t + 1) - 109)


def test_the_rule_encloses_the_heights_that_its_step_cannot_resolve():
    # At the height 3.49 the integrand turns once in each step.
    found = GAUSSIAN.trapezoid(
        0.0, arb(0.0125), 300, halfway(Shift(1.0, [12, 0], [(4.0, 20.0)], -20.0, 0.0, 0.15)), 30
    )
    s = 0.0125 * np.arange(300)
    assert all(map(holds, found, np.exp(72 * s * (1j - s)))) and found[-1].rad() < 1e-6


@pytest.mark.parametrize(
    "strip",
    [
        Shift(4.0, [12, 0], [(3.0, 21.0)], 9.0, 9.0, math.pi / 2),
        Shift(1.0, [12, 0], [(11.0, 13.0)], 9.0, 9.0, 0.1),
    ],
)
def test_the_real_rule_encloses_what_a_long_step_or_a_short_span_misses(strip):
    found = GAUSSIAN.real_rule(0.0, halfway(strip))
    assert holds(found, 1) and found.rad() < 100 * abs(found.mid() - 1)


@pytest.mark.parametrize("sharp", ["the cells", "the whole"])
def test_the_envelope_weighs_each_cell_with_its_factor(sharp, monkeypatch):
    """The bounds that it is given are all true. Those that it should use are exact, and the others poor."""
    law, weighed = Pair(), []

    def factor(start, end):
        return arb(1.25 if start < -0.5 else 0.25, 0.25)

    def mass(self, start, end, above):
        own, grows = integral(lambda x: law.integrand(x, 0.75), start, end, 1), start < -0.5
        weighed.extend([own * (1.5 if grows else 0.5)] * above)
        return arb(own * (1 if above == (grows or sharp == "the cells") else 2 if above else 0.5))

    monkeypatch.setattr(ratio._Integrand, "cell_factor", lambda *_: factor)
    monkeypatch.setattr(TiltedDensity, "mass", mass)
    monkeypatch.setattr(Pair, "mgf_bound", lambda *_: arb(law.transform(0.75) * (1 + (sharp == "the cells"))))
    found = law.mgf_envelope(0.75, 4.0, 8)
    assert bounds(found, sum(weighed), 1.01)


@pytest.mark.parametrize(("start", "centre", "odds"), [(-(2.0**53) - 4, 0.0, -4), (-(2.0**53) - 2, 1.0, 2)])
def test_a_cell_whose_middle_is_no_float_is_bounded_to_both_ends(start, centre, odds):
    with precision(200):
        upper = [(arb(1), arb(0)), ((0.5 - arb(start) + odds).exp(), arb(1))]
        integrand = ratio._Integrand((upper, [(arb(1), arb(0))]), -2.0)
        found = integrand.cell_factor(Shift(1.0, [centre, 0], [], 0.0, 0.0, 1.0), 0.0)(start, start + 2)
    term = np.exp(odds + np.linspace(0, 2, 9))
    assert bounds(found, math.exp(0.5) * ((1 + term) / abs(1 + term * np.exp(1j))).max(), 1.1)


def test_only_a_law_with_a_crowded_loss_is_split():
    split = BOTH.split(0.75, 0.5, 8)
    assert split.near(0.75) + split.far(0.0) > BOTH.transform(0.75)
    assert GAUSSIAN.split(0.75, 0.5, 8) is None


@pytest.mark.parametrize(
    ("height", "span", "step"), [(4.0, (3.0, 21.0), math.pi / 2), (1.0, (11.0, 13.0), 0.1)]
)
def test_a_rule_above_the_axis_encloses_what_a_long_step_or_a_short_span_misses(height, span, step):
    (found,) = GAUSSIAN.trapezoid(0.0, arb(0), 1, halfway(Shift(height, [12, 0], [span], 9.0, 9.0, step)))
    assert holds(found, 1) and found.rad() < 100 * abs(found.mid() - 1)


def test_a_strip_that_dips_below_the_axis_holds_up_to_its_reach_and_no_further():
    # At the height 1/4 the integrand turns once in each step.
    top = Shift(3.0, [12, 0], [(3.0, 21.0)], -9.0, 9.0, 2 * math.pi / 3)
    strip = replace(halfway(top), height=0.0, bottom=replace(top, height=1.0), reach=0.25)
    _, found = GAUSSIAN.trapezoid(0.0, arb(0.25), 2, strip)
    assert holds(found, np.exp(18j - 4.5)) and abs(found.mid()) > 0.9
    assert [own.is_finite() for own in GAUSSIAN.trapezoid(0.0, arb(0.25), 3, strip)] == [False] * 3


def test_a_cell_is_damped_only_as_much_as_its_start():
    law, x = Pair(((0.999, 0), (0.001, 3)), ((1, 0),)), np.linspace(0, 9, 30)
    bound = ratio._Integrand(law.mixtures(), -0.875).cell_bound(Shift(0.9, [0, 0], [], 0.0, 0.0, 1e3), 1.0)
    assert bounds(bound(0.0, math.inf), 1e3 * abs(law.integrand(x + 0.9j, -0.875 + 1j)).max(), 2)
