"""The Poisson-subsampled Gaussian under add/remove: its one-step curve, and its density off the real axis."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.accounting.laws.base import Piece, as_ball
from symdp.accounting.laws.lattice import exact_log
from symdp.accounting.laws.normal import gaussian_curve
from symdp.accounting.laws.ratio import ShiftedNormals
from symdp.numeric.balls import ball, complex_error, least_bound, precision, up_to
from symdp.numeric.cells import Floats
from symdp.numeric.ledger import Term, widened
from symdp.numeric.turns import cached_property

_MOST_BINOMIAL = 48  # a sum of more terms is hardly quicker than a quadrature


def sliver_bound(rate: arb, threshold: arb, epsilon: arb, add: bool) -> arb:
    """Bound what a threshold >= 0 on the likelihood ratio adds to delta, beside a threshold of 0."""
    return rate * threshold * (epsilon.exp() if add else 1)


SLIVER = Term("threshold at the least loss", "accounting.bound.sliver", "above", bound=sliver_bound)


class SubsampledNormal(ShiftedNormals):
    """P = (1 - rate) N(0, 1) + rate N(mu, 1) against Q = N(0, 1), for 0 < rate < 1."""

    elementary = True

    @classmethod
    def of(cls, rate: Fraction, mu: Fraction) -> "SubsampledNormal":
        """The law for a sampling rate and mu = 1/noise_multiplier."""
        return cls(((1 - rate, Fraction(0)), (rate, mu)))

    def mgf_bound(self, t: float, nats: float) -> arb:
        """At a small whole t, M(t) = E_Q (1 - rate + rate Y)^(t + 1) is a binomial sum of the moments of the
        plain likelihood ratio, E_Q Y^k = exp(k (k - 1) mu^2/2)."""
        if not (0 <= t <= _MOST_BINOMIAL and t == int(t)):
            return super().mgf_bound(t, nats)
        (rest, _), (rate, mu) = self.mixtures()[0]
        order, half = int(t) + 1, mu * mu / 2
        terms = (
            rest ** (order - k) * rate**k * (half * (k * (k - 1))).exp() * math.comb(order, k)
            for k in range(order + 1)
        )
        return sum(terms, arb(0))

    def curve(self, epsilon: arb, add: bool) -> arb:
        rate, mu = map(ball, self.parts[1])
        # e^(+-epsilon) = 1 - rate + rate * threshold turns the curve into that of the plain Gaussian.
        threshold = (-epsilon if add else epsilon).expm1() / rate + 1
        if threshold > 0:
            if add:
                return epsilon.exp() * rate * threshold * gaussian_curve(mu, -threshold.log())
            return rate * gaussian_curve(mu, threshold.log())
        # The loss never passes the threshold, unless that is a sliver above 0.
        value = arb(0) if add else -epsilon.expm1()
        return widened(value, SLIVER(rate, threshold.nonnegative_part(), epsilon, add))

    def pieces(self) -> Sequence[Piece]:
        rate, mu = self.parts[1]
        return (Excess(rate, mu * mu),)


@dataclass(frozen=True)
class Excess(Piece):
    """The density under P of v = L - log(1 - rate) > 0.

    The output is x = (u - centre)/mu, with u = log(e^v - 1) and centre = log(rate/(1 - rate)) - mu^2/2. So
    g = (1 - rate)/mu * phi(x) * exp((1 + tilt) v) * J, where J = v/(1 - e^-v).
    """

    rate: Fraction
    variance: Fraction  # mu^2

    def shift(self) -> arb:
        return as_ball(exact_log(1 - self.rate))

    def _constants(self) -> tuple[arb, arb, arb]:
        """The centre, 1/(2 mu^2), and the constant factor of g."""
        centre = ball(self.rate / (1 - self.rate)).log() - ball(self.variance / 2)
        return (
            centre,
            ball(1 / (2 * self.variance)),
            ball(1 - self.rate) / (2 * arb.pi() * ball(self.variance)).sqrt(),
        )

    def density(self, points: Sequence[acb], tilt: float) -> list[acb]:
        (centre, half, scale), power = self._constants(), arb(tilt) + 1
        values = []
        for r in points:
            v = r.exp()
            log_rest = (-(-v).expm1()).log()
            gap = v + log_rest - centre
            values.append((v * power + r - log_rest - gap * gap * half).exp() * scale)
        return values

    def ray_bound(self, tilt: float, angle: arb, step: float) -> Callable[[float, float], arb]:
        (centre, half, scale), power = self._constants(), arb(tilt) + 1
        sine, cosine = angle.sin_cos()

        def peak(u: acb, log_jacobian: arb, radius: arb) -> arb:
            near, far = (u.real - centre).abs_lower(), u.imag.abs_upper()
            exponent = power * radius * cosine + log_jacobian - half * (near * near - far * far)
            return scale * exponent.upper().exp() if exponent.is_finite() else exponent

        def towards_zero(end: float) -> arb:
            # For |v| <= 1, both |u - r| and |log J| are at most |v|, and g is under a normal curve in r.
            radius = arb(end).exp()
            if not (radius <= 1 and end + radius < centre):
                return arb.nan()
            top = peak(acb(end, angle) + complex_error(radius), radius, up_to(radius))
            return top * (ball(self.variance).sqrt() * (arb.pi() / 2).sqrt() + step)

        def towards_infinity(start: float) -> arb:
            # For Re v >= 1, |u - v| <= 1/2 and |J| <= 2|v|, so log |g/v| is under a parabola in |v|.
            radius, square = arb(start).exp(), half * (2 * angle).cos()
            linear = power * cosine + half * (2 * centre * cosine + 1)
            constant = half * (abs(centre) + 0.25 - centre * centre)
            if not (radius * cosine >= 1 and square > 0 and radius * (linear - 2 * square * radius) <= -2):
                return arb.nan()
            return (
                2 * scale * radius * (constant + radius * (linear - square * radius)).exp() * (arb(step) + 1)
            )

        def bound(start: float, end: float) -> arb:
            if start == -math.inf:
                return towards_zero(end)
            if end == math.inf:
                return towards_infinity(start)
            r, radius = acb(arb(start).union(arb(end)), angle), arb(start).exp().union(arb(end).exp())
            v = acb(radius * cosine, radius * sine)
            peaks = []
            if end <= 0:
                peaks.append(peak(r + complex_error(radius), radius, radius))
            if end > -20:
                log_rest = (-(-v).expm1()).log()
                peaks.append(peak(v + log_rest, (r - log_rest).real, radius))
            return least_bound(peaks) * (arb(end) - start + step)

        return bound

    @cached_property
    def _floats(self) -> tuple[float, float, float]:
        with precision(64):
            centre, half, scale = self._constants()
            return float(centre), float(half), float(scale.log())

    def grid(self, tilt: float, nats: float) -> Floats:
        (centre, _, _), mu = self._floats, math.sqrt(self.variance)
        # The first grid is even in the output x. A steep tilt can move the mass far from it, and off the
        # real axis the density decays slowly, so a second grid is even in r.
        reach = math.sqrt(2 * nats) + 8
        u = centre + mu * np.linspace(-reach, reach + mu, 150 + int(min(4 * mu, 3000)))
        by_output = np.where(u < -30, u, np.log(np.logaddexp(0, u.clip(-30))))
        least = min(by_output[0], -math.log(2 + abs(tilt)) - mu * reach) - 1
        greatest = max(by_output[-1], math.log1p(max(tilt, 0) * mu * mu)) + 3
        both = np.sort(np.concatenate((by_output, np.linspace(least, greatest, 600))))
        return both[np.concatenate(([True], both[1:] > both[:-1]))]  # np.unique would import numpy.ma

    def log_density(self, r: NDArray[np.complex128], tilt: float) -> Floats:
        centre, half, log_scale = self._floats
        v = np.exp(r)
        log_rest = np.where(r.real < -30, r, np.log(-np.expm1(-np.where(r.real < -30, 1, v))))
        return np.asarray(
            ((1 + tilt) * v + r - log_rest - half * (v + log_rest - centre) ** 2).real + log_scale
        )
