"""Guards and corners of the bounds that no whole answer shows, because other errors would hide a slip."""

import math
from fractions import Fraction as F
from itertools import pairwise
from types import SimpleNamespace

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import atoms, bent, hyperbola
from symdp.accounting.laws import coarse, moments, rays, region
from symdp.accounting.laws.bounded_range import RangeEnvelope
from symdp.accounting.laws.geometric import GeometricLoss
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.schedule import envelope, product, rule
from symdp.accounting.laws.schedule.law import NormalSchedule, Schedule
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.numeric.balls import precision


@pytest.fixture(autouse=True)
def _bits():
    with precision(120):
        yield


def test_the_hyperbolas_errors_cover_every_threshold_in_its_ball(monkeypatch):
    loss, seen = Composition([(SubsampledNormal.of(F(1, 4), F(1)), 1)]), []
    curve = bent.Bend(rays.Hyperbola(-0.4, 4.0, 0.2, 0.5, 3), 2.0, 2.0, 64).curve(loss, False)
    monkeypatch.setattr(hyperbola.Growth, "peak", lambda *given: seen.append(given[-1]) or arb(1))
    curve._integral(arb(1, 0.25), 1, arb(1))
    assert [*map(float, seen[0])] == pytest.approx([end - math.log(0.75) for end in (0.75, 1.25)])


def test_a_long_geometric_law_between_the_poles():
    masses = {k: math.exp(-abs(k) / 2) * math.tanh(0.25) for k in range(-200, 200)}
    truth = sum(math.sqrt(masses[k] * masses[k + 25]) for k in range(-200, 175))
    assert complex(GeometricLoss(F(1, 2), 25).mgf_line(-0.5, arb(1), 1, 30)[0]) == pytest.approx(truth)


def test_a_rounded_loss_says_how_far_it_moved():
    near, moved = atoms._rounded(F(1, 3), 8)
    assert (near, float(moved)) == (2, pytest.approx(1 / 12))


def test_renyi_bounds_add_up():
    parts = [SimpleNamespace(bound=lambda t, nats, size=size: arb(size)) for size in (2, 5)]
    assert moments.Total(((parts[0], 3), (parts[1], 7))).bound(F(1), 9.0) == 41


@pytest.mark.parametrize(("delta", "expected"), [(0.125, math.inf), (0.375, 1.5), (0.75, 1)])
def test_a_chord_is_used_only_between_its_ends(monkeypatch, delta, expected):
    edges = [SimpleNamespace(epsilon=arb(k), delta=arb(0.5) / k) for k in (1, 2)]
    monkeypatch.setattr(region, "chord_epsilon", lambda *given: arb(1.5))
    assert region.Region.epsilon(SimpleNamespace(around=lambda *given: edges), arb(delta))[0] == expected


@pytest.mark.parametrize("ends", [(-8, 12), (-12, 8)], ids=["left", "right"])
def test_each_tail_of_a_schedules_rule_is_bounded(ends):
    """M(0) is 1. The outputs end 8 standard deviations from their mean on one side."""
    places = range(*(round((-math.log(49) - 1 / 8 + end / 2) / 0.02) for end in ends))
    part = product.Part(Schedule([F(2)], [F(1, 50)], [1])._root, rule.Rule(0.5, 0.02, places, 0.0))
    found = part.row(0.0, arb(0), 1)[0]
    assert found.contains(1) and found.rad() < 1e-11


def test_no_bound_is_given_on_an_ellipse_that_reaches_too_far():
    steps = [(2 - F(i, 8), F(2 + j, 100)) for i in range(3) for j in range(3)]
    cell = Schedule(*zip(*steps, strict=True), [1] * 9)._root
    sizes = [
        product.ellipse_bound(cell, 1, product.Ellipse(9, reach / cell.box.height), 1.0, 0.0)[0]
        for reach in (1, 4)
    ]
    assert [size.is_finite() for size in sizes] == [True, False]


@pytest.mark.parametrize("deficit", [0, 5])
def test_the_slices_of_a_schedules_envelope_bound_its_mean_damping(deficit):
    cuts, given = [arb(k) / 16 for k in range(-80, 81)], (arb(20), arb(0.25), arb(deficit))
    chances = [normal_tail(start) - normal_tail(end) for start, end in pairwise(cuts)]
    bound = envelope.group_bound([arb(2), arb(2), arb(0.25), arb(0.25)], *given, cuts, chances)
    x = np.linspace(-9, 9, 400)
    odds = np.exp(x / 2 - 1 / 8) / 3
    weights = np.exp(-x * x / 2) * (1 + odds) ** -deficit
    mean = np.average(np.exp(-float(envelope.damping(*given)) * odds / (1 + odds)), weights=weights)
    assert 1 < bound / (math.exp(1 / 8) * mean) < 1.25


def test_an_interpolant_may_be_larger_between_its_nodes_than_at_them():
    """The values lie on 1 + x^2, and the two steps are at x = -1 and x = 1."""
    cell = Schedule([F(1), F(2)], [F(1, 50)] * 2, [1, 1])._root
    grid = product._Grid(cell, (product.Ellipse(3, 2.0), product.Ellipse(1, 1.0)), 120, 0.0, 0.0)
    grid._bounds = {}
    assert grid.product([acb(1.75), acb(1), acb(1.75)], arb(0)).contains(4)


def test_the_envelope_of_unsampled_steps_is_the_modulus_of_their_transform():
    law = SimpleNamespace(_variance=lambda: arb(0.5))
    z = 2 + 3j
    assert float(NormalSchedule.mgf_envelope(law, 2.0, 3.0, 9.0)) == pytest.approx(
        abs(np.exp(z * (z + 1) / 4))
    )


def test_the_range_envelope_below_its_least_loss():
    assert float(RangeEnvelope(F(1)).curve(arb(-2), False)) == pytest.approx(-math.expm1(-2))


def test_a_merged_event_keeps_only_a_loss_that_its_masses_prove():
    assert sum(coarse._merged([(1.25, arb(4), arb(1))], F(1), 2)) == 4
    assert sum(coarse._merged([(1.25, arb(2), arb(1))], F(1), 2)) == 0


def test_the_laplace_density_has_the_mass_between_the_atoms():
    law = LaplaceLoss(F(1), F(1, 4))
    losses = np.linspace(*map(float, law.support()), 400)
    mass = np.trapezoid([float(law.density(arb(loss))) for loss in losses], losses)
    assert mass == pytest.approx(-math.expm1(-1) / 2, rel=1e-3)


def test_the_transform_of_the_range_envelope():
    def integral(power):
        return (np.exp(power) - np.exp(-power)) / power

    found = RangeEnvelope(F(1)).mgf_line(1.0, arb(3), 2, 30)[1]
    assert complex(found) == pytest.approx(integral(1.5 + 3j) / integral(0.5))
