"""The positive losses of a step in which the record takes another's place with probability q.

P = (1 - q) N(0, 1) + q N(a, 1) and Q = (1 - q) N(0, 1) + q N(b, 1), with b = 0 or b = a/2. The loss is
v > 0 at exactly one output, x = (v + k)/(a - b) + (a + b)/2, where k depends on e^-v alone and is bounded.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.accounting.laws.base import Piece
from symdp.accounting.laws.normal import normal_tail
from symdp.numeric.balls import ball, complex_error
from symdp.numeric.cells import Floats
from symdp.numeric.ledger import Ball
from symdp.numeric.turns import cached_property

_LOG_ROOT = math.log(2 * math.pi) / 2


def plain_bend(odds: Any, rest: Any, log1p: Callable[[Any], Any]) -> tuple[Any, Any]:
    """k and 1 + dk/dv for b = 0, from odds = (1 - q)/q and rest = 1 - e^-v."""
    return log1p(odds * rest), (1 + odds) / (1 + odds * rest)


def halfway_bend(odds: Any, rest: Any, log1p: Callable[[Any], Any]) -> tuple[Any, Any]:
    """The same for b = a/2, from odds = e^(-b^2) (1 - q)/q. Here e^(b x) solves a quadratic equation."""
    product = odds * rest * (1 - rest)
    root = (1 + 4 * product) ** 0.5
    return log1p(2 * product / (1 + root)), 1 + 2 * odds * (1 - rest) * (1 - 2 * rest) / (root * (1 + root))


def hockey_stick(rate: arb, epsilon: arb, *chances: arb) -> arb:
    """P - e^epsilon Q of an event, from its chances with another record, this one and its stand-in."""
    other, record, stand_in = chances
    return rate * (record - epsilon.exp() * stand_in) - (1 - rate) * epsilon.expm1() * other


def far_exponent(radius: arb, cosine: arb, offset: arb, gap: arb) -> arb:
    """Bound Re -(v + c)^2/(2 gap^2) for |v| = radius, cos(arg v) = cosine and |c| <= offset."""
    return (offset * (offset + 2 * radius) - (2 * cosine * cosine - 1) * radius * radius) / (2 * gap * gap)


@dataclass(frozen=True)
class Half(Piece):
    """The density of the loss v > 0: g = v exp(tilt v) p(x) dx/dv.

    p is P's density, or Q's if ``under_q``. ``halfway`` means b = a/2.
    """

    rate: Fraction
    a: Fraction
    halfway: bool = False
    under_q: bool = False

    @cached_property
    def b(self) -> Fraction:
        """The mean of Q's sampled part."""
        return self.a / 2 * self.halfway

    @property
    def _mean(self) -> Fraction:
        return self.b if self.under_q else self.a

    @cached_property
    def start(self) -> Fraction:
        """The output at which the loss is 0."""
        return (self.a + self.b) / 2

    def shift(self) -> arb:
        return arb(0)

    def _odds(self) -> arb:
        return ball((1 - self.rate) / self.rate) * ball(-(self.b**2)).exp()

    def _bend(self) -> Callable[[Ball], tuple[Ball, Ball]]:
        odds, bend = self._odds(), halfway_bend if self.halfway else plain_bend
        return lambda rest: bend(odds, rest, lambda value: value.log1p())

    def analytic_within(self, angle: arb) -> bool:
        """Whether k is proved analytic for |arg v| <= angle < pi/4.

        For b = a/2 the root's argument is never negative while |Im v| < pi, and e^-v is small beyond that.
        """
        small = (-arb.pi() / angle.tan()).exp()
        return not self.halfway or bool(4 * self._odds() * small * (1 + small) < 1)

    def _output(self, loss: arb) -> arb:
        return (loss + self._bend()(-(-loss).expm1())[0]) / ball(self.a - self.b) + ball(self.start)

    def above(self, loss: arb) -> arb:
        """The mass of p at the losses above one that is not negative."""
        x = self._output(loss)
        return ball(1 - self.rate) * normal_tail(x) + ball(self.rate) * normal_tail(x - ball(self._mean))

    def curve(self, epsilon: arb) -> arb:
        """delta at an epsilon >= 0."""
        x = self._output(epsilon)
        tails = (normal_tail(x - ball(mean)) for mean in (0, self.a, self.b))
        return hockey_stick(ball(self.rate), epsilon, *tails)

    def _constants(self) -> tuple[arb, arb, arb, arb, arb]:
        """a - b, the start, the mean of p's sampled part, and its two weights over sqrt(2 pi) (a - b)."""
        gap = self.a - self.b
        rest, rate = (ball(weight / gap) / (2 * arb.pi()).sqrt() for weight in (1 - self.rate, self.rate))
        return ball(gap), ball(self.start), ball(self._mean), rest, rate

    def density(self, points: Sequence[acb], tilt: float) -> list[acb]:
        (gap, start, a, rest, rate), bend, values = self._constants(), self._bend(), []
        for r in points:
            v = r.exp()
            k, slope = bend(-(-v).expm1())
            x, lift = (v + k) / gap + start, r + tilt * v
            values.append(slope * (rest * (lift - x * x / 2).exp() + rate * (lift - (x - a) ** 2 / 2).exp()))
        return values

    def peaks(self, tilt: float) -> Callable[[acb], arb]:
        """A function that bounds |g/v| on a ball of losses, as far as that is inside an analytic sector."""
        (gap, start, a, rest, rate), bend = self._constants(), self._bend()

        def peak(v: acb) -> arb:
            k, slope = bend(-(-v).expm1())
            x, total = (v + k) / gap + start, arb(0)
            for weight, own in ((rest, x), (rate, x - a)):
                exponent = tilt * v.real + (own.imag.abs_upper() ** 2 - own.real.abs_lower() ** 2) / 2
                total += weight * (exponent.upper().exp() if exponent.is_finite() else exponent)
            return total * slope.abs_upper()

        return peak

    def ray_bound(self, tilt: float, angle: arb, step: float) -> Callable[[float, float], arb]:
        if not self.analytic_within(angle):
            return lambda low, high: arb.nan()
        (gap, start, _, rest, rate), bend, peak = self._constants(), self._bend(), self.peaks(tilt)
        sine, cosine = angle.sin_cos()

        def towards_infinity(radius: arb) -> arb:
            # From where the bound on log |g| falls with a slope of 1 in r, it falls ever faster.
            k, slope = bend(acb(1) + complex_error((-radius * cosine).exp()))
            offset, square = k.abs_upper() + gap * start, (2 * angle).cos() / (gap * gap)
            if not (square > 0 and radius * (tilt * cosine + offset / (gap * gap) - square * radius) <= -2):
                return arb.nan()
            top = (tilt * radius * cosine + far_exponent(radius, cosine, offset, gap)).exp()
            return (rest + rate) * slope.abs_upper() * radius * top * (arb(step) + 1)

        def bound(low: float, high: float) -> arb:
            if high == math.inf:
                return towards_infinity(arb(low).exp())
            outer = arb(high).exp()
            if low == -math.inf:
                return peak(complex_error(outer)) * outer * (arb(step) + 1)
            radius = arb(low).exp().union(outer)
            return peak(acb(radius * cosine, radius * sine)) * outer * (arb(high) - low + step)

        return bound

    @cached_property
    def _floats(self) -> tuple[float, float, float, float, float]:
        """a, b, the start, q and 1 - q."""
        return float(self.a), float(self.b), float(self.start), float(self.rate), float(1 - self.rate)

    def sketch(self, beyond: Floats) -> tuple[Floats, Floats]:
        """The loss and the logarithm of P's density, at outputs this far beyond the start."""
        a, b, start, rate, rest = self._floats
        x, log_odds = start + beyond, math.log(rate / rest)
        lower = np.logaddexp(0, log_odds + b * x - b * b / 2)
        rise = (a - b) * beyond
        log_expm1 = rise + np.log(-np.expm1(-rise))
        loss = np.logaddexp(0, log_odds + b * x - b * b / 2 - lower + log_expm1)
        log_density = np.logaddexp(-x * x / 2, log_odds - (x - a) ** 2 / 2) + math.log(rest)
        return loss, log_density - _LOG_ROOT

    def grid(self, tilt: float, nats: float) -> Floats:
        gap, reach = float(self.a - self.b), math.sqrt(2 * nats) + 8
        # One grid is even in the output around the farthest peak. The others are even in r.
        peak = gap / 2 + max(tilt, 0) * gap
        around = np.linspace(max(peak - reach, 0), peak + reach, 120)[1:]
        ends = np.log(self.sketch(np.array([1 / (2 + float(self.start)), 2 * peak + 3 * reach]))[0])
        near = min(max(ends[0], -300), -math.log(2 + abs(tilt))) - 4
        grids = np.linspace(near - nats - 20, near, 120), np.linspace(near, ends[1] + 1, 350)
        return np.unique(np.concatenate((*grids, np.log(self.sketch(around)[0].clip(1e-300)))))

    def log_density(self, r: NDArray[np.complex128], tilt: float) -> Floats:
        a, b, start, rate, rest = self._floats
        gap, odds, v = a - b, rest / rate, np.exp(r)
        bend = halfway_bend if self.halfway else plain_bend
        k, slope = bend(odds * math.exp(-b * b), -np.expm1(-v), _log1p)
        x = (v + k) / gap + start
        parts = np.logaddexp((-x * x / 2).real + math.log(odds), (-((x - float(self._mean)) ** 2) / 2).real)
        return np.asarray((r + tilt * v).real + parts + np.log(np.abs(slope) * rate / gap) - _LOG_ROOT)


def _log1p(z: NDArray[np.complex128]) -> NDArray[np.complex128]:
    """NumPy's complex log1p loses a small real part."""
    return np.where(np.abs(z) < 1e-5, z - z * z / 2, np.log(1 + z))
