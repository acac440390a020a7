"""True values by brute force, in ball arithmetic, and what it means to agree with them."""

import math
from fractions import Fraction
from itertools import product

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws.base import as_ball

both_directions = pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])


def holds(found, truth, within=1e-30):
    """Whether a ball holds the truth, and nothing that is farther from it than ``within``."""
    found, truth = (own if isinstance(own, acb) else acb(as_ball(own)) for own in (found, truth))
    return found.overlaps(truth) and abs(found - truth) < within


def centred(found, truth, within):
    """Whether a ball holds the truth, and has its middle far nearer to it than loose bounds can show."""
    return holds(found, truth, 2) and abs(found.mid() - truth) < within


def assert_same_ball(found, other):
    assert abs(found.mid() - other.mid()) < 1e-6 * other.rad() and abs(found.rad() / other.rad() - 1) < 1e-6


def all_hold(found, truths, within=1e-30):
    return all(holds(*both, within) for both in zip(found, truths, strict=True))


def bounds(bound, truth, factor):
    """Whether the upper end of a ball is between the truth and that many times the truth."""
    return not bound.upper() < truth and bound.upper() < factor * truth


def transform(pair, z):
    """M(z) of a list of masses (p, q)."""
    return sum(as_ball(p) * (z * (as_ball(p) / as_ball(q)).log()).exp() for p, q in pair if p and q)


def composed(*pairs):
    """The masses (p, q) of every outcome of independent steps."""
    return [
        tuple(math.prod(map(as_ball, side)) for side in zip(*own, strict=True)) for own in product(*pairs)
    ]


def repeated(pair, count):
    """The same for repeats of one step, with the outcomes that differ only in their order merged."""
    (p, q), *rest = pair
    if not rest:
        return [(p**count, q**count)]
    return [
        (math.comb(count, k) * p**k * a, math.comb(count, k) * q**k * b)
        for k in range(count + 1)
        for a, b in repeated(rest, count - k)
    ]


def turned(pair, add):
    return [(q, p) for p, q in pair] if add else pair


def delta(pair, epsilon, add=False):
    """The sum of (p - e^epsilon q)+ over the outcomes."""
    ratio = as_ball(epsilon).exp()
    return sum((as_ball(p) - ratio * as_ball(q)).max(arb(0)) for p, q in turned(pair, add))


def shifted(pair, curve, epsilon, add=False):
    """delta of a step with this curve, beside a step with these masses."""
    masses = ((as_ball(p), as_ball(q)) for p, q in turned(pair, add))
    return sum(p * curve(as_ball(epsilon) - (p / q).log()) for p, q in masses)


def pure(epsilon):
    """Randomized response."""
    likely = 1 / (1 + as_ball(-epsilon).exp())
    return [(likely, 1 - likely), (1 - likely, likely)]


def tail(x):
    return (x / arb(2).sqrt()).erfc() / 2


def normal_mean(function, step=0.25, reach=14):
    """By a trapezoid rule, which is right to 1e-18 for the functions here."""
    outputs = (arb(k * step) for k in range(-int(reach / step), int(reach / step) + 1))
    return sum(function(x) * (-x * x / 2).exp() for x in outputs) * step / (2 * arb.pi()).sqrt() + acb(
        arb(0, 1e-18), arb(0, 1e-18)
    )


def gaussian(mu):
    """The curve of N(mu, 1) against N(0, 1), from the output at which the loss passes epsilon."""

    def curve(epsilon):
        output = as_ball(epsilon) / as_ball(mu) + as_ball(mu) / 2
        return tail(output - as_ball(mu)) - as_ball(epsilon).exp() * tail(output)

    return curve


def sampled(rate, mu, add):
    """The curve of one subsampled Gaussian step, likewise."""
    rate, mu = as_ball(rate), as_ball(mu)

    def curve(epsilon):
        ratio = as_ball(epsilon).exp()
        level = ((1 / ratio if add else ratio) - 1 + rate) / rate
        if level < 0:
            return arb(0) if add else 1 - ratio
        output, sign = level.log() / mu + mu / 2, -1 if add else 1
        q = tail(sign * output)
        p = (1 - rate) * q + rate * tail(sign * (output - mu))
        return q - ratio * p if add else p - ratio * q

    return curve


def laplace(s):
    """The curve of one Laplace step."""
    return lambda epsilon: (1 - ((epsilon - as_ball(s)) / 2).exp()).max(1 - epsilon.exp()).max(arb(0))


class Blurred:
    """A law whose modulus is at most 2/(1 + s), which it states by wide balls."""

    effort = 1

    def recurrence(self, t, nats):
        return None

    def mgf_bound(self, t, nats):
        return arb(1, 1)

    def mgf_envelope(self, t, height, nats):
        return arb(1, 1) / (1 + arb(height))


def fractions(text):
    return [Fraction(word) for word in text.split()]


def midpoints(discs):
    parts = (np.broadcast_to(own, discs.real.shape).ravel().tolist() for own in (discs.real, discs.imag))
    return [acb(*own) / 2**discs.bits for own in zip(*parts, strict=True)]


def _gaps(discs, truths):
    """For each disc: the distance of the truth from its midpoint, and its radius."""
    radii = np.broadcast_to(discs.radius, discs.real.shape).ravel().tolist()
    for middle, radius, truth in zip(midpoints(discs), radii, truths, strict=True):
        yield abs(truth - middle) * 2**discs.bits, radius


def discs_hold(discs, truths):
    """Whether each truth is in its disc, and within its size."""
    sizes = np.broadcast_to(discs.size, discs.real.shape).ravel().tolist()
    small = all(abs(truth) * 2**30 - size < 1e-6 for truth, size in zip(truths, sizes, strict=True))
    return small and all(gap - radius < 1e-6 for gap, radius in _gaps(discs, truths))


def reached(discs, truths):
    """The greatest share of its radius by which a truth is off."""
    return max(float(gap) / radius for gap, radius in _gaps(discs, truths))
