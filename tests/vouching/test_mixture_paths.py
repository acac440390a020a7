"""Mixtures with little noise: boxes, panels and stairs, against plain quadrature on the real axis."""

import math
from fractions import Fraction

import mpmath as mp
import numpy as np
import pytest
from flint import acb, arb

import symdp
from symdp.accounting.laws import boxes, panels, ratio_split
from symdp.accounting.laws.boxes import Boxes
from symdp.accounting.laws.ratio import ShiftedNormals
from symdp.accounting.laws.tilted import ExpSum
from symdp.numeric.balls import precision

PARTS = (Fraction(9, 10), Fraction(0)), (Fraction(9, 100), Fraction(6)), (Fraction(1, 100), Fraction(13))
GROUP, MIRRORED = ShiftedNormals(PARTS), ShiftedNormals(PARTS, mirrored=True)
NO_CROWD = ShiftedNormals(((Fraction(1, 2), Fraction(5)), (Fraction(1, 2), Fraction(12))))
laws = pytest.mark.parametrize("law", [GROUP, MIRRORED, NO_CROWD], ids=["group", "mirrored", "no crowd"])


@pytest.fixture(autouse=True)
def _bits():
    with precision(128):
        yield


def floats(law):
    return [np.array(side, float).T for side in law.mixtures()]


def ratio(side, x):
    weights, means = side
    return np.exp(np.multiply.outer(x, means) - means**2 / 2) @ weights


def transform(law, z):
    """M(z) by the trapezoid rule in floats, with a step that resolves every height asked here."""
    x = np.arange(-30, 40, 1 / 512)
    upper, lower = (np.log(ratio(side, x)) for side in floats(law))
    return np.exp((1 + z) * upper - z * lower - x * x / 2).sum() / 512 / math.sqrt(2 * math.pi)


@laws
@pytest.mark.parametrize(
    ("t", "step", "count"), [(0.25, 0.02, 300), (-1.25, 2.0, 4), (0.25, 9.0, 2), (-0.5, 0.0, 1)]
)
def test_the_rule_on_a_path_gives_the_transform(law, t, step, count):
    row = law.on_path(t, arb(step), panels.Blocks.of(count), law._sketch.extent(t, 30.0), 30.0)
    size = abs(transform(law, t))
    for k in {0, count // 50, count // 3, count - 1}:
        assert abs(complex(row[k].mid()) - transform(law, complex(t, k * step))) < 1e-11 * size
        assert row[k].rad() < 1e-11 * size


@laws
@pytest.mark.parametrize("nats", [0.0, 3.0, 9.0])
def test_a_coarse_path_holds_the_transform(law, nats):
    row = law.on_path(0.125, arb(0.25), panels.Blocks.of(9), law._sketch.extent(0.125, nats), nats)
    assert all(own.contains(acb(transform(law, complex(0.125, k / 4)))) for k, own in enumerate(row))


@pytest.mark.parametrize("t", [3, 4096])
def test_a_steep_tilt_is_bounded_closely(t):
    """The last normal outweighs the others by far more than 40 nats."""
    exact = (arb(1) / 100) ** (1 + t) * (arb(169) * t * (t + 1) / 2).exp()
    assert 1 <= GROUP.mgf_bound(float(t), 30.0) / exact < 1 + 1e-12


@laws
@pytest.mark.parametrize("t", [-3.0, 0.25, 2.0])
def test_a_box_bounds_the_integrand_and_the_loss(law, t):
    rng, integrand, finite = np.random.default_rng(1), Boxes(law.mixtures(), t), 0
    for _ in range(120):
        start, low = rng.uniform(-12, 14), rng.uniform(-0.3, 0.5)
        end, high = start + rng.uniform(0.01, 1), low + rng.uniform(0, 0.4)
        box = law._route.box(start, end, low, high, wide=bool(rng.integers(2)))
        growth, least = integrand.bounds(box)
        if not growth.is_finite():
            continue
        finite, x = finite + 1, np.linspace(start, end, 5)
        for y in (low, high):
            # The logarithms are followed up from the axis.
            column = x[:, None] + 1j * np.linspace(0, y, 40)
            values = [ratio(side, column) for side in floats(law)]
            upper, lower = (np.log(abs(own)) + 1j * np.unwrap(np.angle(own)) for own in values)
            logs = ((1 + t) * upper - t * lower - column**2 / 2).real
            assert (logs[:, -1] - logs[:, 0]).max() <= float(growth.log()) + 1e-9
            assert (upper - lower).imag[:, -1].min() >= float(least) - 1e-9
            found = integrand.logs([acb(own) for own in column[:, -1].tolist()], box)
            assert np.array(found, complex) == pytest.approx(np.array([upper[:, -1], lower[:, -1]]))
    assert finite > 60


def test_a_sector_is_sharp_and_refuses_a_zero():
    side = ExpSum([arb(0.75), arb(0.25)], [arb(0), arb(4)])
    assert [*map(float, boxes.sector(side, 0.0, 0.0, (0, 0), arb(9)))] == pytest.approx([0.5, 0.5])
    assert float(boxes.sector(side, -9.0, 9.0, (0, 1), arb(0.5))[0]) == pytest.approx(math.cos(1))
    assert float(boxes.low_modulus(side, 0.0, 0.0, 0, arb(0.25))) == pytest.approx(0.875)
    # The zero is at log(3)/4 + i pi/4.
    for window, reach in [
        ((0, 0), 0.1),
        ((1, 1), 0.1),
        ((0, 1), 0.79),
        ((0, 1), 3.1),
        ((1, 0), 0.1),
        ((0, 2), 0.1),
    ]:
        assert not boxes.sector(side, 0.0, 0.5, window, arb(reach))[0].is_finite()


@pytest.mark.parametrize("end", [3 + 1j, 1 + 4j, 2 + 2.5j])
def test_the_box_of_a_panel_just_holds_its_ellipse(end):
    start, turn = 1 + 1j, 2.5 * np.exp(2j * np.pi * np.linspace(0, 1, 2000))
    points = (start + end) / 2 + (end - start) / 4 * (turn + 1 / turn)
    left, right, low, high = panels.Panel(start, end, 2.5).corners()
    rooms = (
        points.real.min() - left,
        right - points.real.max(),
        points.imag.min() - low,
        high - points.imag.max(),
    )
    assert all(0 <= room < 0.002 for room in rooms)


@laws
@pytest.mark.parametrize("t", [-1.25, 0.125])
def test_an_envelope_on_stairs_holds_and_decays(law, t):
    envelopes = law._stair_envelopes(t)
    for height in (0.125, 0.5, 2.0, 6.0):
        size = max(abs(transform(law, complex(t, height * more))) for more in (1, 1.3, 2)) - 1e-12
        assert envelopes and all(own(height) >= size for own in envelopes)
        assert law.mgf_envelope(t, height, 10.0) >= size
    assert law.mgf_envelope(t, 6.0, 10.0) < size + 0.2 * abs(transform(law, t))


@pytest.mark.parametrize("law", [GROUP, MIRRORED], ids=["group", "mirrored"])
def test_the_far_part_on_stairs_bounds_the_integral_along_them(law):
    t, (xs, ys) = 0.125, law._route.stairs(0.125, (5.0, math.inf), 1.5)
    far = law._staircase(t).far((xs, ys))
    corners = [complex(min(x, 30), y) for y, *ends in zip(ys, xs, xs[1:], strict=False) for x in ends]
    path = np.concatenate(
        [[5.0], *(np.linspace(*own, 2000) for own in zip([5, *corners], corners, strict=False))]
    )
    upper, lower = (
        np.log(abs(own)) + 1j * np.unwrap(np.angle(own))
        for own in (ratio(side, path) for side in floats(law))
    )
    for height in (0.0, 1.0, 8.0):
        z = complex(t, height)
        sizes = np.exp(((1 + z) * upper - z * lower - path**2 / 2).real) / math.sqrt(2 * math.pi)
        mass = sizes[2001:] @ abs(np.diff(path))[2000:]
        assert mass <= far(height) <= 300 * mass


@pytest.mark.parametrize("mirrored", [False, True])
@pytest.mark.parametrize("rest", [Fraction(1, 10**4), Fraction(1, 10**12)], ids=str)
def test_an_envelope_holds_where_the_unmoved_normals_never_lead(mirrored, rest):
    law = ShiftedNormals(
        ((rest, Fraction(0)), (Fraction(1, 2), Fraction(3)), (Fraction(1, 2) - rest, Fraction(7))), mirrored
    )
    for height in (0.05, 0.4):
        assert law.mgf_envelope(0.25, height, 4.0) >= abs(transform(law, complex(0.25, height)))


def test_stairs_that_cross_a_zero_or_the_crowd_are_refused():
    staircase = GROUP._staircase(0.125)
    for stairs in ([5.0, math.inf], [1.5]), ([-2.0, 1.0], [1.0]):
        assert not staircase.far(stairs)(1.0).is_finite()
    assert staircase.rise(5.0, 1.5)[0] > 0.9
    assert not staircase.rise(1.0, 0.9)[0].is_finite()


@pytest.mark.parametrize(
    ("cuts", "stairs"),
    [
        ([-math.inf, 6.0, 3.0], None),
        ([math.nan], None),
        ([0.0], None),
        ([-math.inf, 5.0], ([6.0, math.inf], [0.1])),
        ([-math.inf, 5.0], ([5.0, 9.0], [0.1])),
    ],
)
def test_a_split_needs_an_unbroken_path(cuts, stairs):
    with pytest.raises(ValueError, match="cut"):
        ratio_split.split_at(
            GROUP.mixtures(), 0.0, arb(1), cuts, 0.1, (GROUP._staircase(0.0), [None, stairs])
        )


def test_ten_digits_for_a_mixture_with_very_little_noise():
    """At this noise the output tells the sensitivity, so delta is a sum of Gaussian curves."""
    chances, noise, delta = [mp.mpf(own) / 100 for own in (90, 9, 1)], mp.mpf(1) / 100, mp.mpf(10) ** -5
    found = symdp.epsilon(symdp.GaussianMixture("0.01", [0, 1, 2], ["0.9", "0.09", "0.01"]).repeat(3), "1e-5")

    def curve(epsilon):
        total = 0
        for picks in list(np.ndindex(3, 3, 3))[1:]:
            chance, mu = mp.fprod(chances[k] for k in picks), mp.norm(picks) / noise
            own = epsilon - mp.log(chance)
            total += chance * (mp.ncdf(mu / 2 - own / mu) - mp.exp(own) * mp.ncdf(-mu / 2 - own / mu))
        return total

    with mp.workdps(30):
        lower, upper = (mp.mpf(end.numerator) / end.denominator for end in (found.lower, found.upper))
        assert (
            found.digits >= 10 and curve(upper) <= delta * (1 + 1e-14) and delta <= curve(lower) * (1 + 1e-14)
        )
