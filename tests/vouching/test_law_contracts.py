"""Every bound that a law offers holds for that law's own transform.

A subclass can inherit a bound whose hypothesis it breaks, and a mixture can lack the expected shape.
So the same questions go to the laws of many kinds of mechanism.
"""

import math

import pytest
from flint import arb

import symdp
from symdp.accounting.laws.base import as_ball
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import ball, precision

MECHANISMS = {
    "sampled Gaussian": lambda: symdp.Gaussian("0.8", "0.05"),
    "little noise": lambda: symdp.Gaussian("0.15", "0.3"),
    "nearly always sampled": lambda: symdp.Gaussian("0.3", "0.9999", relation="replace-one"),
    "large group": lambda: symdp.Gaussian(3, "0.5", relation="replace-one").repeat(1).grouped(20),
    "truncated": lambda: symdp.TruncatedGaussian(1, "0.1", 100, 12),
    "fixed size": lambda: symdp.FixedSizeGaussian(2, 100, 10, relation="replace-one"),
    "Laplace": lambda: symdp.Laplace("1.3"),
    "sampled Laplace": lambda: symdp.Laplace("0.7", "0.2"),
    "discrete Laplace": lambda: symdp.DiscreteLaplace(2, 3),
    "narrow discrete Gaussian": lambda: symdp.DiscreteGaussian("0.9"),
    "wide discrete Gaussian": lambda: symdp.DiscreteGaussian(4),
    "mass at infinity": lambda: symdp.ApproxDP("0.4", "0.01"),
    "uneven outcomes": lambda: symdp.FinitePair(["0.5", "0.3", "0.2", 0], ["0.1", "0.3", "0.5", "0.1"]),
    "bounded range": lambda: symdp.BoundedRange("0.6"),
    "lattice with gaps": lambda: symdp.ZCDP("0.3"),
}
TILTS = (-1.75, 0.5)
NATS, ROUGH_NATS = 12, 3


@pytest.fixture(scope="module", params=MECHANISMS)
def law(request):
    ((own, _),) = composition_of(MECHANISMS[request.param]()).laws
    return own


@pytest.fixture(autouse=True)
def _bits():
    with precision(80):
        yield


def modulus(law, t, height=0.0):
    return abs(law.mgf_line(t, arb(height), 2 if height else 1, NATS)[-1])


def test_the_transform_lacks_just_the_masses_at_infinity(law):
    for t, escape in zip((0.0, -1.0), law.escape, strict=True):
        assert abs(modulus(law, t) - ball(1 - escape)) < 1e-3


@pytest.mark.parametrize("t", TILTS)
def test_every_bound_is_above_the_transform(law, t):
    assert law.mgf_bound(t, ROUGH_NATS).upper() >= modulus(law, t).lower()
    split = law.split(t, 0.1, ROUGH_NATS)
    for height in (0.05, 1.5):
        least = modulus(law, t, height).lower()
        assert law.mgf_envelope(t, height, ROUGH_NATS).upper() >= least
        # A split may fail to prove anything, and is then not finite.
        assert not (split and (split.near(t) + split.far(height)).upper() < least)
    if recurrence := law.recurrence(t, ROUGH_NATS):
        spacing = float(as_ball(recurrence.spacing))
        for angle in (min(spacing, 3), 0.7, 3):
            height = (angle + 2 * math.pi) / spacing
            assert recurrence.modulus(arb(0.999 * angle), height).upper() >= modulus(law, t, height).lower()
