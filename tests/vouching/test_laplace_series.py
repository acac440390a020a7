"""The series for the pieces of a Laplace step and its one-step curve, against quadrature."""

from fractions import Fraction

import mpmath as mp
import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.bent import Bend
from symdp.accounting.laws import laplace_series
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.rays import Hyperbola, RayRule
from symdp.numeric.balls import precision

LAWS = [(1, 1), (20, "1e-4"), (2, "0.1"), (2, "0.3"), ("0.1", "0.5"), ("0.5", "0.9")]


@pytest.fixture(autouse=True)
def _bits():
    with precision(128):
        yield


@pytest.mark.parametrize(("s", "rate"), LAWS)
@pytest.mark.parametrize(("vertex", "scale"), [(-0.6, 0.5), (-300.0, 40.0)])
def test_the_series_agree_with_the_rule_on_a_ray(s, rate, vertex, scale):
    contour = Hyperbola(vertex, scale, 0.25, 0.07, 180)
    with precision(512):
        points = [zeta + vertex for zeta in contour.offsets()]
    for piece in LaplaceLoss(Fraction(s), Fraction(rate)).pieces():
        rule = RayRule(RaySketch(piece, vertex, 0.25, 16.0)).along(contour, 16.0)
        for own, other in zip(piece.transform(points, 40.0), rule, strict=True):
            assert (
                own.overlaps(other) and own.rad() < 1e-16 * piece.atom() and other.rad() < 1e-3 * piece.atom()
            )


@pytest.mark.parametrize("b", [3 + 0j, 0.25 - 0.5j, -2.5 - 4j, -9 - 40j])
@pytest.mark.parametrize("terms", [0, 1, 4, 30])
def test_any_number_of_terms_holds_the_integral(b, terms):
    truth = acb(complex(mp.hyp2f1(1.5, b, b + 1, 0.75) / b))
    ratios = [arb(-3 * (k + 1.5)) for k in range(terms)]
    assert (laplace_series.by_parts(acb(b), arb(8), ratios) + acb(arb(0, 1e-14), arb(0, 1e-14))).contains(
        truth
    )
    assert abs(laplace_series.by_beta(acb(b), arb(0.25)) - truth) < 1e-13


def test_no_remainder_is_given_where_neither_axis_damps():
    assert not laplace_series.parts_remainder(acb(1), acb(-1, 2)).is_finite()
    assert float(laplace_series.parts_remainder(acb(2), acb(3, -4))) == pytest.approx(2.5)
    assert float(laplace_series.parts_remainder(acb(2), acb(4, -3))) == pytest.approx(2.5)


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("epsilon", [-2.0, -0.45, -0.125, 0.0, 0.125, 0.45, 2.0])
def test_the_curve_of_one_step(add, epsilon):
    def excess(x):
        q = mp.exp(-abs(x)) / 2
        p = 0.75 * q + 0.25 * mp.exp(-abs(x - 1.5)) / 2
        return max(q - mp.exp(epsilon) * p if add else p - mp.exp(epsilon) * q, 0)

    gain = 4 * mp.expm1(-epsilon if add else epsilon) + 1
    kink = min(max((mp.log(gain) + 1.5) / 2, 0), 1.5) if gain > 0 else 0
    truth = mp.quad(excess, [-mp.inf, *sorted({0, kink, 1.5}), mp.inf])
    found = LaplaceLoss(Fraction(3, 2), Fraction(1, 4)).curve(arb(epsilon), add)
    assert abs(found - float(truth)) < 1e-13


@pytest.mark.parametrize(("add", "greatest"), [(False, 0.7147), (True, 0.3440)])
def test_a_short_hyperbola_holds_delta_on_both_sides_of_the_greatest_loss(add, greatest):
    """Just under it only the outcome with both steps at their end counts, but for a percent or so."""
    composition = Composition([(LaplaceLoss(Fraction(1), Fraction(1, 4)), 2)])
    curve = Bend(Hyperbola(-1.5, 2.0, 0.25, 0.05, 300), 30.0, 30.0, 128).curve(composition, add)
    assert curve(Fraction(greatest + 0.0002)).is_zero()
    chance = (0.5 if add else (0.75 + 0.25 * mp.e) / (2 * mp.e)) ** 2
    gap = 2 * abs(mp.log(0.75 + 0.25 * mp.exp(-1 if add else 1))) - (greatest - 0.002)
    assert 1 < curve(Fraction(greatest - 0.002)) / float(chance * -mp.expm1(-gap)) < 1.02
