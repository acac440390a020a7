"""The rule along a ray, on a piece whose transform is a rational function."""

import cmath
import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws import rays
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.rays import Hyperbola, RayRule, SectorBound
from symdp.numeric.balls import precision

from .law_truths import all_close, bounds, close, holds

PIECE, VERTEX, OMEGA = LaplaceLoss(Fraction(5, 4)).pieces()[0], -2.25, 0.25


def transform(offset):
    """The atom e^-s/2, and the density e^-s e^(v/2)/4."""
    return math.exp(-1.25) * (1 / 2 - 1 / (4 * (VERTEX + offset + 0.5)))


def rule_for(nats):
    return RayRule(RaySketch(PIECE, VERTEX, OMEGA, nats))


def test_the_nodes_lie_on_the_hyperbola():
    contour, y = Hyperbola(VERTEX, 1.75, OMEGA, 0.375, 4), 0.375 * np.arange(4)
    truths = 1.75 * (math.sin(OMEGA) * np.cosh(y) - math.sin(2 * OMEGA) + 1j * math.cos(OMEGA) * np.sinh(y))
    constant, rising, falling = contour.terms()
    assert all_close(contour.offsets(), truths)
    assert all_close([constant + rising * math.exp(own) + falling * math.exp(-own) for own in y], truths)


@pytest.mark.parametrize(
    ("scale", "step", "nats"), [(1.75, 0.1, 12), (300.0, 0.1, 12), (1e-3, 0.15, 7), (0.5, 0.6, 1)]
)
def test_the_transform_along_the_hyperbola(scale, step, nats):
    contour = Hyperbola(VERTEX, scale, OMEGA, step, round(7 / step))
    truths = [transform(complex(offset)) for offset in contour.offsets()]
    found = rule_for(nats).along(contour, nats)
    assert all(map(holds, found, truths)) and all_close(found, truths, 10 * math.exp(-nats))


@pytest.mark.parametrize("omegas", [1.5, 2.5])
def test_the_errors_of_the_nodes_cover_what_they_miss(omegas):
    for step, nats in ((0.1, 2), (0.8, 25), (0.05, 12)):
        _, weights, errors = rule_for(nats).nodes(omegas, step, nats)
        error = sum(bound for _, bound in errors)
        assert abs(sum(weights) + PIECE.atom() - transform(0)) < error
        assert (
            error
            < math.exp(-nats) + 0.5 * math.exp(-2 * math.pi * (3 - omegas) * OMEGA / step) * (step + 1) ** 2
        )


def test_a_sector_bound_is_above_the_transform_in_its_sector():
    bound = rule_for(10).sector_bound(10)
    assert bounds(bound.at_vertex, transform(0), 1.001)
    for distance in (0.01, 0.5, 9.0, None):
        offsets = np.linspace(0, distance or 50, 40) * 1j * cmath.exp(-2j * OMEGA)
        assert bounds(bound.within(distance and arb(distance)), abs(transform(offsets)).max(), 1.1)
    assert [SectorBound(arb(2), arb(3), arb(9)).within(own) for own in (arb(0.5), arb(4), None)] == [
        3.5,
        9,
        9,
    ]


def test_the_strip_error_is_attained_by_a_normal_density():
    step, x = 3.0, 3.0 * np.arange(-9, 10)
    distance, mass = 2 * math.pi / step, math.sqrt(2 * math.pi)
    found = rays.strip_error(arb(mass * math.exp(distance**2 / 2)), arb(distance), step)
    assert bounds(found, step * np.exp(-x * x / 2).sum() - mass, 1.02)


def test_the_taylor_remainder_and_a_dead_node_are_nearly_attained():
    truth = 0.7 * abs(cmath.exp(0.3j) - sum(0.3j**k / math.factorial(k) for k in range(4)))
    assert bounds(rays.taylor_remainder(arb(0.7), arb(0.3), 4), truth, 1.002)
    assert close(rays.dead_nodes(arb(0.7), acb(-2, 5)), abs(0.7 * cmath.exp(-2 + 5j)))


def test_a_taylor_polynomial_holds_on_its_disc_and_claims_nothing_outside():
    weights = {j: complex(3, j / 9) for j in range(-30, 9) if j % 4}
    series = rays._Series({j: acb(own) for j, own in weights.items()}, arb(0.125), 5.0, arb(50), 2.5)
    prefixes = series.up_to(-30, [-12, 9], 1)
    for cut, u in product((-12, 9), (-0.8, 0.8j, -0.1 + 0.3j)):
        value, (_, error) = prefixes[cut](acb(u))
        truth = sum(own * cmath.exp(u * math.exp(j / 8)) for j, own in weights.items() if j < cut)
        assert abs(value - truth) < error < 0.7
    assert not prefixes[9](acb(-0.9))[1].bound.is_finite()


@pytest.mark.parametrize(
    "plan", [(1.0, 0.262, 0.1, 4), (1.0, 0.0, 0.1, 4), (-1.0, 0.25, 0.1, 4), (1.0, 0.25, 0.0, 4)]
)
def test_a_hyperbola_must_open_to_the_right_within_the_sector(plan):
    with pytest.raises(ValueError, match="does not open"):
        Hyperbola(VERTEX, *plan)


def test_a_gap_between_spans_has_no_nodes(monkeypatch):
    monkeypatch.setattr(RaySketch, "spans", lambda *_: [(-20.0, -8.0), (-7.0, 3.0)])
    contour = Hyperbola(VERTEX, 300.0, OMEGA, 0.1, 40)
    found, truths = rule_for(4).along(contour, 4), [transform(complex(own)) for own in contour.offsets()]
    assert all(map(holds, found, truths)) and all_close(found, truths, 0.1)


@pytest.mark.parametrize(("bits", "factor"), [(53, 1.01), (12, 1.5)])
def test_a_sector_bound_is_above_the_moments_of_the_modulus_on_its_ray(bits, factor):
    with precision(bits):
        found = rule_for(10).sector_bound(10)
    scale, decay = math.exp(-1.25) / 4, 1.75 * math.cos(2.5 * OMEGA)
    assert bounds(found.at_vertex, transform(0), factor)
    assert bounds(found.most, 2 * scale + scale / decay, factor)
    assert bounds(found.slope, 0.9999 * scale / decay**2, factor)


def test_the_mass_of_the_steepest_ray_is_that_of_all_its_cells(monkeypatch):
    def exact(self, tilt, angle, step):
        """For the density e^-v."""
        return lambda *ends: arb(-np.diff(np.exp(-np.exp(ends) * math.cos(angle)))[0]) / angle.cos()

    monkeypatch.setattr(type(PIECE), "ray_bound", exact)
    assert close(rule_for(4)._steepest, 1 / math.cos(3 * OMEGA))


def test_nodes_that_are_called_dead_too_early_are_still_enclosed(monkeypatch):
    monkeypatch.setattr(rays._Tails, "negligible", lambda self, decay, start, log_floor: start)
    contour = Hyperbola(VERTEX, 1.75, OMEGA, 0.08, 50)
    assert all(
        map(holds, rule_for(15).along(contour, 15), [transform(complex(own)) for own in contour.offsets()])
    )


def test_heavy_and_faint_nodes_are_each_summed_once(monkeypatch):
    monkeypatch.setattr(rays, "_FAINT_NATS", 8)
    contour = Hyperbola(VERTEX, 20.0, OMEGA, 0.1, 9)
    assert all_close(
        rule_for(12).along(contour, 12), [transform(complex(own)) for own in contour.offsets()], 1e-4
    )
