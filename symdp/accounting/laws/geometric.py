"""The loss of the discrete Laplace mechanism."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws.base import line_points
from symdp.accounting.laws.lattice import FiniteLattice
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats
from symdp.numeric.expsums import Blocks


@dataclass(frozen=True)
class GeometricLoss(FiniteLattice):
    """The loss is decay * (2k - shift), where k is shift + noise, clipped to [0, shift]."""

    decay: Fraction
    shift: int

    @property
    def symmetric(self) -> bool:
        return True

    def origin(self) -> Fraction:
        return -self.decay * self.shift

    def spacing(self) -> Fraction:
        return 2 * self.decay

    def all_masses(self) -> list[arb]:
        decay = ball(self.decay)
        side, point = 1 / (1 + (-decay).exp()), (decay / 2).tanh()
        between = [point * ((k - self.shift) * decay).exp() for k in range(1, self.shift)]
        return [side * (-self.shift * decay).exp(), *between, side]

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        decay, shift = float(self.decay), self.shift
        rate = np.maximum(np.abs(decay * (1 + 2 * t)), 1e-300)
        with np.errstate(divide="ignore"):
            between = np.log(math.tanh(decay / 2) * np.expm1(-rate * (shift - 1)) / np.expm1(-rate)) - rate
        ends = np.log1p(np.exp(-rate * shift)) - math.log1p(math.exp(-decay))
        return np.asarray(shift * (rate - decay) / 2 + np.logaddexp(ends, between))

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return costs.formula_line(costs.GEOMETRIC_NODE, count, bits)

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        """The masses between the two ends form a geometric series, whose closed form has 0/0 on t = -1/2."""
        if t == -0.5 or self.shift < 20:
            return super().mgf_blocks(t, step, blocks, nats)
        decay = ball(self.decay)
        scale, side, point = (-self.shift * decay / 2).exp(), 2 / (1 + (-decay).exp()), (decay / 2).tanh()
        turns = ((z + 0.5) * decay for z in line_points(t, step, blocks))
        return [
            ((u * self.shift).cosh() * side + (u * (self.shift - 1)).sinh() / u.sinh() * point) * scale
            for u in turns
        ]
