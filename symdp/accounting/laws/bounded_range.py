"""Steps whose loss stays in some interval of length ``width``, such as the exponential mechanism.

The worst such pairs have two losses, u and u - width (Dong, Durfee and Rogers, 2020). No one u is the worst
at every epsilon or order, so there are two bounds: the largest delta over u, and the largest M over u.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.accounting.costs import slowdown
from symdp.accounting.laws.base import ClosedForm, Outputs, Piece, Real, line_points
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.moments import Moments
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats

_SERIES_BELOW = 1e-3  # where log(sinh(x)/x) is x^2/6 to 7 digits, and the direct form starts to cancel


def _log_sinhc(x: Floats | float) -> Floats:
    """log(sinh(x)/x)."""
    size = np.abs(x)
    safe = np.maximum(size, _SERIES_BELOW)
    direct = safe + np.log(-np.expm1(-2 * safe) / (2 * safe))
    return np.asarray(np.where(size < _SERIES_BELOW, size * size / 6, direct))


def envelope_delta(width: arb, epsilon: arb) -> arb:
    """The largest delta of the two-point pairs, for |epsilon| <= width: that of u = (width + epsilon)/2."""
    root = ((epsilon - width) / 2).expm1()
    return -root * root / (-width).expm1()


def envelope_density(width: arb, loss: arb) -> arb:
    """The density under P of the pair whose curve is ``envelope_delta``."""
    return -((loss - width) / 2).exp() / (2 * (-width).expm1())


def envelope_decay(width: arb, t: arb, height: arb) -> arb:
    """A bound on its |M(t + is)| for s >= height: the sum of the moduli of the two ends' terms."""
    ends = sum(envelope_density(width, end) * (t * end).exp() for end in (width, -width))
    return ends / (height * height + (t + 0.5) * (t + 0.5)).sqrt()


@dataclass(frozen=True)
class RangeEnvelope(ClosedForm):
    """The loss has a density proportional to e^(x/2) on [-width, width]. Our own observation."""

    width: Fraction
    elementary = True

    @property
    def symmetric(self) -> bool:
        return True

    def support(self) -> tuple[Real, Real]:
        return -self.width, self.width

    def curve(self, epsilon: arb, add: bool) -> arb:
        width = ball(self.width)
        # Below -width every outcome counts, and delta is 1 - e^epsilon.
        below = (-width).exp() - epsilon.min(-width).exp()
        return envelope_delta(width, epsilon.max(-width).min(width)) + below

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        width = float(self.width)
        return _log_sinhc((t + 0.5) * width) - _log_sinhc(width / 2)

    def log_envelope(self, t: float) -> Callable[[float], float]:
        width, flat = float(self.width), float(self.log_mgf(np.array([t]))[0])
        x = abs(t + 0.5) * width
        scale = x + math.log1p(math.exp(-2 * x)) - math.log(2 * width) - float(_log_sinhc(width / 2))

        def bound(height: float) -> float:
            if height * width < 2:
                return flat + _log_share(x, height * width)
            return min(flat + _log_share(x, 2), scale - math.log(math.hypot(height, t + 0.5)))

        return bound

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return count * 8e-6 * slowdown(bits, 1.5)

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        turn = acb(0, ball(self.width))
        scale = (turn / 2).sinc().real
        return [(turn * (z + 0.5)).sinc() / scale for z in line_points(t, step, count)]

    def outputs(self, t: float, height: arb, nats: float) -> Outputs:
        """The density is a multiple of the one between the two atoms of a Laplace step."""
        weights, losses, errors = LaplaceLoss(self.width).outputs(t, height, nats + self._lost_nats(t))
        scale = -2 / (-ball(self.width)).expm1()
        return Outputs([own * scale for own in weights[2:]], losses[2:], [own.times(scale) for own in errors])

    def output_count(self, t: float, height: float, nats: float) -> float:
        return LaplaceLoss(self.width).output_count(t, height, nats + self._lost_nats(t))

    def _lost_nats(self, t: float) -> float:
        """By which that step's M(t) exceeds its part between the atoms."""
        return math.log(2 * abs(t) + 2 + 2 / self.width)

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        width = ball(self.width)
        near = (
            near_decay(width * (arb(t) + 0.5), (width * height).min(arb(2))) / acb(0, width / 2).sinc().real
        )
        return min(near.upper(), envelope_decay(width, arb(t), arb(height)).upper())

    def pieces(self) -> Sequence[Piece]:
        """The integral from -width on, less the one from width on."""
        return _End(self.width, -1), _End(self.width, 1)


def near_decay(x: arb, y: arb) -> arb:
    """A bound on |sinh(w)/w| for w = x + iv and every v >= y, where 0 < y <= 2.

    |sinh w|^2 = sinh(x)^2 + sin(v)^2, and |sin(v)/v| <= sin(y)/y. So |sinh(w)/w|^2 is at most an average of
    (sinh(x)/x)^2 >= 1 and (sin(y)/y)^2 <= 1, and the weight of the second grows with v.
    """
    return ((x.sinh() * x.sinh() + y.sin() * y.sin()) / (x * x + y * y)).sqrt()


def _log_share(x: float, y: float) -> float:
    """The logarithm of ``near_decay`` over its value at y = 0."""
    fall = -math.expm1(2 * ((math.log(math.sin(y) / y) if y > _SERIES_BELOW else -y * y / 6) - _log_sinhc(x)))
    return math.log1p(-fall * y * y / (x * x + y * y)) / 2


def ray_mass(scale: arb, anchor: arb, near: arb, decay: arb, step: arb) -> arb:
    """Bound the integral and the grid sum of g on a ray, outwards from |v| = anchor, where |v| >= near."""
    return scale * anchor * (-decay * near).exp() * (step + 1)


@dataclass(frozen=True)
class _End(Piece):
    """f(v) = f(0) e^(v/2), added at the lower end and taken off at the upper."""

    width: Fraction
    side: int
    greatest_tilt = -0.5

    def shift(self) -> arb:
        return ball(self.side * self.width)

    def _scale(self) -> arb:
        return envelope_density(ball(self.width), self.shift())

    def density(self, points: Sequence[acb], tilt: float) -> list[acb]:
        scale, power = -self.side * self._scale(), arb(tilt) + 0.5
        return [scale * (r + power * r.exp()).exp() for r in points]

    def ray_bound(self, tilt: float, angle: arb, step: float) -> Callable[[float, float], arb]:
        scale, decay = self._scale(), (-arb(tilt) - 0.5) * angle.cos()

        def bound(start: float, end: float) -> arb:
            near = arb(0) if start == -math.inf else arb(start).exp()
            if not decay > 0 or (end == math.inf and not decay * near >= 2):
                return arb.nan()
            # From the anchor outwards |g| falls at least like exp(-distance).
            return ray_mass(scale, near if end == math.inf else arb(end).exp(), near, decay, arb(step))

        return bound

    def grid(self, tilt: float, nats: float) -> Floats:
        return np.linspace(-math.log(-tilt) - nats - 12, math.log(10 * (nats + 12) / (-tilt - 0.5)), 1500)

    def log_density(self, r: NDArray[np.complex128], tilt: float) -> Floats:
        width = float(self.width)
        log_scale = (self.side - 1) * width / 2 - math.log(-2 * math.expm1(-width))
        return np.asarray(log_scale + r.real + (tilt + 0.5) * np.exp(r).real)


def range_bound(width: arb, t: arb) -> arb:
    """The largest log M(t) of the pairs, for t > 0. Claim: ``accounting.guarantee.range-moments``."""
    above, own, one = ((-k * width).expm1() / -k for k in (t + 1, t, 1))
    return t * (width + (above / own).log()) + (above / one).log()


@dataclass(frozen=True)
class RangeMoments(Moments):
    """It is below the bound of width^2/8-zCDP (Cesar and Rogers, 2021)."""

    width: Fraction

    def rough(self, t: Floats) -> Floats:
        own, half = np.maximum(t, -1 - t), float(self.width) / 2
        above, at, one = _log_sinhc((own + 1) * half), _log_sinhc(own * half), _log_sinhc(half)
        direct = (own + 1) * above - own * at - one
        # Far out the terms cancel, and near 0 too. These forms do not.
        far = 2 * half * own - own * np.log1p(1 / own) - np.log1p(own) - math.log(-math.expm1(-2 * half))
        near = own * (half / math.tanh(half) - 1 + one) if half > _SERIES_BELOW else own * half * half / 2
        return np.where(own * half > 20, far, np.where(own * max(half, 1) < 1e-6, near, direct))

    def bound(self, t: Fraction, nats: float) -> arb:
        return range_bound(ball(self.width), ball(max(t, -1 - t)))
