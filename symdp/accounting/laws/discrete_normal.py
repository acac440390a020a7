"""The loss of the discrete Gaussian mechanism."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws.base import Outputs, Recurrence, line_points
from symdp.accounting.laws.lattice import Lattice, lattice_modulus
from symdp.accounting.laws.spectrum import log_total, plain_sums
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats, log_sum_exp
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import TRANSFORM, Entry, Term, widened

_MOST_SUMMED = 150  # terms on each side: that many cost about as much as a theta function
_LEAST_NODES = 20  # fewer do not repay setting up the terms
_SMOOTH_SCALE = 3  # from here on the aliases of the normal curve are below 1e-18
_MARGIN = 3  # nats


def rest_bound(mgf: arb, kept: arb) -> arb:
    """Bound the terms that are left out of M(t + is), given M(t) and the sum of those kept at s = 0."""
    return (mgf - kept).abs_upper()


FAR_NOISE = Term(
    "far values of the noise left out", "accounting.bound.lattice-rest", on=TRANSFORM, bound=rest_bound
)


def wrapped_normal(scale: arb, angle: arb) -> arb:
    """Bound the sum over j of exp(-scale^2 (a + 2 pi j)^2/2), for angle <= a <= pi and scale >= 1.

    The other terms are at least pi from 0. On each side they fall by more than a factor of 3 each time.
    """
    half = scale * scale / 2
    return (-half * angle * angle).exp() + 3 * (-half * arb.pi() * arb.pi()).exp()


@dataclass(frozen=True)
class DiscreteNormal(Lattice):
    """The loss is (shift^2/2 + shift k)/scale^2, where k is the noise. M is a quotient of theta functions."""

    scale: Fraction
    shift: int

    @property
    def symmetric(self) -> bool:
        return True

    def origin(self) -> Fraction:
        return self.shift * self.spacing() / 2

    def spacing(self) -> Fraction:
        return self.shift / self.scale**2

    def index_spread(self) -> float:
        return float(self.scale)

    def indices(self, nats: float, t: float = 0.0) -> range:
        centre, reach = round(Fraction(t) * self.shift), self._reach(nats)
        return range(centre - reach, centre + reach + 1)

    def _reach(self, nats: float) -> int:
        return math.ceil(self.scale * math.sqrt(2 * (nats + math.log1p(self.scale)))) + 1

    def _theta(self, slope: acb) -> acb:
        """The sum over integers k of exp(slope k - k^2/(2 scale^2))."""
        turn = acb(0, 2 * arb.pi())
        return acb.modular_theta(slope / turn, -1 / (turn * ball(self.scale**2)))[2]

    def masses(self, indices: range) -> list[arb]:
        half, total = ball(1 / (2 * self.scale**2)), self._theta(acb(0)).real
        return [(-k * k * half).exp() / total for k in indices]

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        smooth = float(self.origin()) * t * (t + 1)
        if self.scale > 2:
            return smooth
        # The tilt moves the centre of the noise to t * shift, which need not be an integer.
        k, half = np.arange(-20.0, 22.0, dtype=np.float64), float(1 / (2 * self.scale**2))
        moved = log_sum_exp(-half * (k - ((t * self.shift) % 1)[:, None]) ** 2)
        return smooth + moved - log_sum_exp(-half * k**2)

    def _summed(self, nats: float) -> int:
        """How far from the centre the terms of M are summed, or 0 if the theta function is quicker."""
        reach = self._reach(nats + _MARGIN) + 1
        return reach if reach <= _MOST_SUMMED else 0

    def _tilted(self, t: float, reach: int) -> tuple[range, list[arb], Entry]:
        """The indices within ``reach`` of the tilted centre, their terms of M(t), and all the others'."""
        centre = round(Fraction(t) * self.shift)
        indices = range(centre - reach, centre + reach + 1)
        weights = self.tilted_masses(indices, t)
        return (
            indices,
            weights,
            FAR_NOISE(self._whole(acb(t), self._theta(acb(0))).real, sum(weights, arb(0))),
        )

    def _whole(self, z: acb, total: acb) -> acb:
        return (z * ball(self.origin())).exp() * self._theta(z * ball(self.spacing())) / total

    def recurrence(self, t: float, nats: float) -> Recurrence:
        if self.scale < _SMOOTH_SCALE:
            _, weights, rest = self._tilted(t, self._reach(nats + _MARGIN) + 1)
            return Recurrence(self.spacing(), lattice_modulus(weights, rest.bound))
        peak = (ball(self.origin()) * t * (arb(t) + 1)).exp()
        return Recurrence(
            self.spacing(), lambda angle, height: peak * wrapped_normal(ball(self.scale), angle)
        )

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        if reach := self._summed(nats):
            return costs.power_sums(2 * reach + 1, count, bits)
        return costs.formula_line(costs.THETA_NODE, count, bits)

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        if len(blocks) < _LEAST_NODES or not self._summed(nats):
            total = self._theta(acb(0))
            return [self._whole(z, total) for z in line_points(t, step, blocks)]
        weights, losses, errors = self.outputs(t, step * blocks.stop, nats)
        error = widened(acb(0), *errors)
        return [own + error for own in plain_sums(weights, losses, step, blocks, log_total(weights) - nats)]

    def outputs(self, t: float, height: arb, nats: float) -> Outputs:
        indices, weights, rest = self._tilted(t, self._reach(nats + _MARGIN) + 1)
        origin, spacing = ball(self.origin()), ball(self.spacing())
        return Outputs(list(map(acb, weights)), [acb(origin + k * spacing) for k in indices], [rest])

    def output_count(self, t: float, height: float, nats: float) -> float:
        return 2 * self._reach(nats + _MARGIN) + 3
