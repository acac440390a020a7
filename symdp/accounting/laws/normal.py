"""The loss of the Gaussian mechanism: normal, with mean mu^2/2 and variance mu^2."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction

from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws.base import ClosedForm, Skipping, line_points
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats
from symdp.numeric.expsums import Blocks


def normal_tail(x: arb) -> arb:
    """The probability that a standard normal variable exceeds x."""
    if x in (arb.neg_inf(), arb.pos_inf()):
        return arb(int(x < 0))
    u = x / arb(2).sqrt()
    # Far out, Arb's own bound on the effect of a radius is hugely pessimistic.
    return (u.lower().erfc().union(u.upper().erfc()) if u > 1000 else u.erfc()) / 2


def gaussian_curve(mu: arb, epsilon: arb) -> arb:
    """delta(epsilon) = Q(epsilon/mu - mu/2) - e^epsilon Q(epsilon/mu + mu/2), for any real epsilon."""
    return normal_tail(epsilon / mu - mu / 2) - epsilon.exp() * normal_tail(epsilon / mu + mu / 2)


@dataclass(frozen=True)
class Normal(ClosedForm, Skipping):
    """M(z) = exp(variance z (z + 1)/2)."""

    variance: Fraction
    elementary = True

    @property
    def symmetric(self) -> bool:
        return True

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        return float(self.variance) * t * (t + 1) / 2

    def log_envelope(self, t: float) -> Callable[[float], float]:
        half = float(self.variance) / 2
        return lambda height: half * (t * (t + 1) - height * height)

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return costs.formula_line(costs.NORMAL_NODE, count, bits)

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        half = ball(self.variance / 2)
        return [(z * (z + 1) * half).exp() for z in line_points(t, step, blocks)]

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        return (ball(self.variance / 2) * (t * (arb(t) + 1) - arb(height) * height)).exp()

    def curve(self, epsilon: arb, add: bool) -> arb:
        return gaussian_curve(ball(self.variance).sqrt(), epsilon)
