"""log M(t) of one epoch in floats, for planning. Nothing here is proved."""

import math

import numpy as np

from symdp.accounting.laws.allocation.moments import Ratio, whole_moments
from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats, log_sum_exp
from symdp.numeric.turns import cached_property

WHOLE_MOMENTS = 66
"""How many whole moments are kept. The bound on later ones costs a few more nodes, and they cost more."""
ACCURATE = (-5.0, 1.0)
"""The t for which M is computed, not just bounded. With many epochs the best line lies here, and the
slack of a bound would be multiplied by their number."""
# Steps at which the trapezoid rule errs by about 1e-13: in log s, and in the normal variable.
_LOG_STEP, _NORMAL_STEP = 0.3, 0.6
_NORMAL_REACH = 8.5


class Sketch:
    """M(t) = E R^(1 + t): by quadrature where t is ``ACCURATE``, and elsewhere as it can be bounded."""

    def __init__(self, ratio: Ratio) -> None:
        self.ratio, self.variance = ratio, float(ratio.variance)
        with precision(128):
            self.moments = tuple(whole_moments(ratio, WHOLE_MOMENTS))
            self.log_moments = np.array([float(moment.log()) for moment in self.moments])

    def log_mgf(self, t: Floats) -> Floats:
        """log M(t), or the bound on it."""
        values = self.log_bound(t)
        near = (ACCURATE[0] < t) & (t < ACCURATE[1])
        values[near] = np.minimum(values[near], self._by_quadrature(t[near]))
        return values

    def log_usual(self, t: Floats, depth: float) -> Floats:
        """Bennett's bound on log M(t) for t > 0, if no batch takes a value rarer than exp(-depth)."""
        variance, batches = self.variance, self.ratio.batches
        largest = math.expm1(min(math.sqrt(2 * variance * (depth + math.log(batches))) + variance / 2, 300))
        x = ((1 + t) * largest / batches).clip(0, 300)
        rise = np.where(x < 1e-4, x * x / 2, np.expm1(x) - x)
        return np.where((t > 0) & (x < 300), batches * math.expm1(variance) / largest**2 * rise, np.inf)

    def log_bound(self, t: Floats) -> Floats:
        """``log_moment_bound`` at the powers 1 + t."""
        floor = np.floor(t)
        share = t - floor
        chord = (1 - share) * self.log_whole(floor + 1) + share * self.log_whole(floor + 2)
        lone = np.logaddexp(0, share * (self.variance * (1 + share) / 2 - math.log(self.ratio.batches)))
        return np.where(floor == 0, np.minimum(chord, lone), chord)

    def log_whole(self, m: Floats) -> Floats:
        """log E R^m for whole m, or the bound on it."""
        variance, batches, size = self.variance, self.ratio.batches, np.abs(m)
        x = variance * (size - 1).clip(0)
        rising = size / 2 * (x + np.log1p((1 - 1 / batches) * np.expm1(-x)))
        falling = size / 2 * np.minimum((size + 1) * self._log_square, variance * (1 + size / batches))
        kept = self.log_moments[m.clip(0, WHOLE_MOMENTS - 1).astype(int)]
        # With huge noise, the logarithm of a kept moment is lost in its rounding.
        positive = np.where((m < WHOLE_MOMENTS) & (kept > 1e-25), kept, rising)
        return np.asarray(np.where(m < 0, falling, positive))

    @property
    def _log_square(self) -> float:
        return math.log1p(math.expm1(self.variance) / self.ratio.batches)

    def _by_quadrature(self, t: Floats) -> Floats:
        """M(t) - 1 is the integral over r = log s of s^(-1 - t) (G(s) - e^-s), over Gamma(-1 - t)."""
        r, log_excess = self._excess
        terms = log_excess - np.outer(1 + t, r)
        # Left of the grid, the excess is a multiple of s^2.
        terms[:, 0] -= np.log(-np.expm1((t - 1) * _LOG_STEP))
        factor = (1 + t) * t * (1 - t) / np.array([math.gamma(2 - own) for own in t])
        return np.asarray(np.log1p((factor * _LOG_STEP * np.exp(log_sum_exp(terms))).clip(-1 + 1e-15)))

    @cached_property
    def _excess(self) -> tuple[Floats, Floats]:
        """A grid of r, and log(G(s) - e^-s) on it, without cancellation."""
        variance, batches = self.variance, self.ratio.batches
        mu, steepest = math.sqrt(variance), -1 - ACCURATE[0]
        last = 5 + variance * (0.5 + steepest / batches) + _NORMAL_REACH * mu / math.sqrt(batches)
        r = np.arange(-25 - 2.5 * variance, last, _LOG_STEP)
        step = min(_NORMAL_STEP, _LOG_STEP / mu)
        x = np.arange(-_NORMAL_REACH - steepest * mu / batches, _NORMAL_REACH + 2 * mu, step)
        log_weights = math.log(step / math.sqrt(2 * math.pi)) - x * x / 2
        s, log_y = np.exp(r), mu * x - variance / 2
        # Up to s = 30 T, phi(s/T) e^(s/T) - 1 is the mean of e^-u - 1 + u >= 0, with u = (Y - 1) s/T.
        near = s < 30 * batches
        u = np.outer(s[near] / batches, np.expm1(log_y))
        small = u.clip(-1e-3, 1e-3)
        rest = np.where(u == small, small**2 / 2 * (1 - small / 3 * (1 - small / 4)), np.expm1(-u) + u)
        gain = batches * np.log1p(rest @ np.exp(log_weights))
        far = batches * log_sum_exp(
            log_weights - np.exp(np.add.outer(r[~near], log_y).clip(max=300)) / batches
        )
        log_g, gain = np.concatenate((gain - s[near], far)), np.concatenate((gain, far + s[~near]))
        return r, log_g + np.log(-np.expm1(-gain.clip(1e-300)))
