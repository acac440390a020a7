"""The loss of the Laplace mechanism, with and without sampling, against integrals over its output."""

import math
import random
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import arb, ctx

from symdp.accounting.laws import laplace
from symdp.accounting.laws.laplace import Arc, LaplaceLoss

from .law_truths import all_close, bounds, close, holds, piece_transform, ray_excess, rule

PLAIN, SAMPLED = LaplaceLoss(Fraction(5, 4)), LaplaceLoss(Fraction(5, 4), Fraction(3, 10))


def transform(law, z, cells=20):
    """Q is the standard Laplace law, and the record moves it by s. Outside 0 to s the loss is constant."""
    s, rate = float(law.s), float(law.rate)
    x, weights = rule(0, s, cells)
    x, weights = np.append(x, [0, s]), np.append(weights, [1, 1])
    q = np.exp(-x) / 2 * weights
    p = (1 - rate) * q + rate * np.exp(x - s) / 2 * weights
    return np.exp(np.multiply.outer(z, np.log(p / q))) @ p


@pytest.mark.parametrize(("t", "count"), [(0.75, 3), (-0.5, 3), (0.75, 260), (-0.5, 260), (-2.25, 260)])
def test_the_transform_without_sampling(t, count):
    assert all_close(PLAIN.mgf_line(t, arb(0.03), count, 30), transform(PLAIN, t + 0.03j * np.arange(count)))


@pytest.mark.parametrize("t", [0.75, -2.25])
def test_the_transform_with_sampling(t):
    found, truths = SAMPLED.mgf_line(t, arb(2.5), 3, 10), transform(SAMPLED, t + 2.5j * np.arange(3))
    assert all(map(holds, found, truths)) and all_close(found, truths, 1e-4)
    assert bounds(SAMPLED.mgf_bound(t, 10), truths[0].real, 1.0001)


@pytest.mark.parametrize("arc", [Arc(1.5, 0.1, 12), Arc(1.5, 0.1, 40), Arc(0.5, 0.9, 30), Arc(1.5, 1.5, 20)])
def test_a_poor_arc_still_encloses_the_transform(arc):
    law = LaplaceLoss(Fraction(1, 8), Fraction(3, 10))
    for found in (*law.trapezoid(0.75, arb(0), 1, arc), law.real_rule(0.75, arc)):
        assert holds(found, transform(law, 0.75))
        assert found.real.rad() < 0.3 * (
            math.exp(-arc.nodes * arc.step) + math.exp(-math.pi * arc.angle / arc.step)
        )


def test_the_real_rule_reaches_as_far_as_the_arc():
    found = [float(SAMPLED.real_rule(0.75, Arc(1.5, 0.25, nodes)).mid()) for nodes in (6, 7, 8, 9)]
    assert found[0] < found[1] == found[2] < found[3] < transform(SAMPLED, 0.75)
    losses = [float(loss) for _, loss in laplace._real_nodes(SAMPLED, Arc(1.5, 0.25, 7), ctx.prec)]
    least, growth = math.exp(-1.25), np.exp([-7 * 0.25, 7 * 0.25])
    first, last = np.log(0.7 + 0.3 * (growth + least) / (growth * least + 1))
    assert min(losses) <= first and last <= max(losses)


@pytest.mark.parametrize("law", [PLAIN, SAMPLED, LaplaceLoss(Fraction(9), Fraction(1, 1000))])
def test_the_sketch_of_the_envelope_is_what_will_be_proved(law):
    for t, height in product((-4.5, 1.75), (0.05, 1.5, 400.0)):
        assert close(law.mgf_envelope(t, height, 30), math.exp(law.log_envelope(t)(height)), 1e-8)


@pytest.mark.parametrize("t", [-2.25, -0.5, 0.75])
def test_a_long_arc_gives_way_to_convexity(t, monkeypatch):
    monkeypatch.setattr(laplace, "_MOST_NODES_FOR_A_BOUND", 0)
    assert close(SAMPLED.mgf_bound(t, 10), max(0.7 + 0.3 * transform(PLAIN, t), 1))
    assert close(PLAIN.mgf_bound(t, 10), transform(PLAIN, t))


@pytest.mark.parametrize("s", [0.01, 1.25, 6.0])
def test_the_integrand_is_greatest_at_an_end_of_the_arc(s):
    law = LaplaceLoss(Fraction(s), Fraction(3, 10))
    ratio = math.cosh(s) + math.sinh(s) * np.exp(1j * math.pi * np.linspace(0, 1, 200) ** 0.1)
    for t in (-9, -1.5, -0.5, 0.1, 9):
        truth = abs((0.7 + 0.3 * ratio) ** (1 + t) / np.sqrt(ratio)).max() * math.exp(-s / 2) / 4
        assert close(law._lens_peak(t), truth, 1e-9)


@pytest.mark.parametrize("arc", [Arc(1.58, 0.1, 9), Arc(-0.5, 0.1, 9), Arc(1.5, -0.1, 9)])
def test_an_arc_that_is_too_steep_or_runs_the_wrong_way_has_no_bound(arc):
    assert not SAMPLED.arc_error(0.75, arc).is_finite()


def test_the_density_and_the_atoms_make_up_the_transform():
    losses, weights = rule(*map(float, SAMPLED.support()), 4)
    inner = np.array([float(SAMPLED.density(arb(loss))) for loss in losses]) * np.exp(0.75 * losses) @ weights
    atoms = sum(end.atom() * (0.75 * end.shift()).exp() for end in SAMPLED.pieces())
    assert close(atoms + float(inner), transform(SAMPLED, 0.75))


@pytest.mark.parametrize("u", [0.3, 1.9, 2.1, 2.9, 4.7])
def test_the_sinc_envelope_is_above_all_later_values(u):
    truth = abs(np.sinc(np.linspace(u, u + 7, 200) / math.pi)).max()
    assert bounds(laplace.sinc_envelope(arb(u)), truth, 1.6 if 2 < u < 4 else 1.001)


@pytest.mark.parametrize("law", [PLAIN, SAMPLED, LaplaceLoss(Fraction(1, 8)), LaplaceLoss(Fraction(6))])
def test_the_envelope_is_above_the_transform_and_falls_nearly_as_far(law):
    width = float(law.support()[1] - law.support()[0])
    for t, (turn, least) in product(
        (-4.5, -0.5, 1.75), ((0.5, 0), (4.0, 0.02), (12.0, 0.04), (100.0, 0.1 if law.s > 2 else 0.7))
    ):
        mgf, heights = transform(law, t), (turn + np.linspace(0, 7, 50)) / width
        truth = abs(transform(law, t + 1j * heights)).max()
        assert least < (mgf - law._envelope(t, arb(mgf))(turn / width)) / (mgf - truth) <= 1


@pytest.mark.parametrize("law", [PLAIN, SAMPLED])
def test_the_transform_dips_between_the_peaks_of_the_two_atoms(law):
    recurrence = law.recurrence(0.75, 8)
    for turns, angle in product((0, 1, 15), (0.5, 2.0, 3.1)):
        height = (2 * math.pi * turns + angle) / float(recurrence.spacing)
        truth = abs(transform(law, 0.75 + 1j * height))
        assert bounds(
            recurrence.modulus(arb(angle), height), truth, (1.1 if angle < 3 else 1.7) if turns > 1 else 9
        )


@pytest.mark.parametrize("law", [PLAIN, SAMPLED])
def test_the_pieces_add_up_to_the_transform(law):
    assert close(sum(piece_transform(piece, -2.25, 0.3) for piece in law.pieces()), transform(law, -2.25))


@pytest.mark.parametrize(
    ("kind", "nearest"), [("thin", 0.01), ("wide", 0.1), ("left", 0.01), ("right", 0.01)]
)
def test_the_bounds_along_a_ray_hold_and_are_at_times_near(kind, nearest):
    rng, found = random.Random(1), []
    for _ in range(50):
        law = LaplaceLoss(Fraction(rng.choice([1, 5, 20]), 4), Fraction(rng.choice([1, 30, 100]), 100))
        r = rng.uniform(-5, 3)
        cells = {"thin": (r, r + 1e-4), "wide": (r - 1.5, r), "left": (-math.inf, r - 2)}
        plan = rng.choice([-9, -1.5, -0.625]), rng.choice([0.05, 0.7]), rng.choice([0, 0.3, 500])
        found.append(ray_excess(rng.choice(law.pieces()), *plan, *cells.get(kind, (r / 2 + 2, math.inf))))
    assert 0 <= np.nanmin(found) < nearest and np.isfinite(found).sum() > (20 if kind == "right" else 49)


def test_no_bound_is_given_where_the_density_does_not_fall():
    piece = SAMPLED.pieces()[0]
    assert math.isnan(ray_excess(piece, -0.25, 0.7, 0.3, 0.5, 0.75))
    assert math.isnan(ray_excess(piece, -1.5, 0.7, 0.3, 0.9, math.inf))
    assert ray_excess(piece, -0.625, 0.7, 0.3, 3.1, math.inf) >= 0


def test_only_the_law_without_sampling_is_symmetric():
    assert [law.symmetric for law in (PLAIN, SAMPLED)] == [True, False]


@pytest.mark.parametrize("t", [-4.5, 4.5])
def test_what_lies_between_the_atoms_fades_with_the_height(t):
    recurrence, (low, high) = SAMPLED.recurrence(t, 5), SAMPLED.pieces()
    assert recurrence.fades and bounds(recurrence.modulus(arb(0), 1e-9), transform(SAMPLED, t), 1.01)
    ends, z = (
        [(float(end.atom()), float(end.shift())) for end in (low, high)],
        t + 1j * np.linspace(60, 70, 20),
    )
    between = abs(transform(SAMPLED, z) - sum(atom * np.exp(z * loss) for atom, loss in ends)).max()
    assert bounds(
        recurrence.modulus(arb(0), 60.0) - sum(atom * math.exp(t * loss) for atom, loss in ends), between, 2.3
    )


def test_the_arc_encloses_the_heights_that_its_step_cannot_resolve():
    found = SAMPLED.trapezoid(0.75, arb(50), 8, Arc(1.5, 0.2, 150))
    assert all(map(holds, found, transform(SAMPLED, 0.75 + 50j * np.arange(8), 60)))


def test_the_arc_has_as_many_nodes_on_each_side_and_more_of_them_help():
    # Without sampling the integrand is even at t = -1/2, so its imaginary parts cancel in pairs.
    assert abs(PLAIN.trapezoid(-0.5, arb(0), 1, Arc(1.5, 0.5, 3))[0].imag.mid()) < 1e-12
    assert SAMPLED.arc_error(0.75, Arc(1.5, 0.5, 9)) > SAMPLED.arc_error(0.75, Arc(1.5, 0.5, 10)) > 0


def test_the_density_at_the_least_loss_survives_very_little_noise():
    """There 1 - (1 - q) e^-L is q e^-s/(1 - q), which is far below the last bit."""
    law = laplace.LaplaceLoss(Fraction(400), Fraction(1, 2))
    assert close(law.density(law.support()[0]).log(), 400 - math.log(8))
