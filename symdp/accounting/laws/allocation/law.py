"""The law of one epoch of balls-and-bins batches, as the engine asks for it."""

import math
from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import acb, arb

from symdp.accounting.laws.allocation.moments import Ratio, decay, log_moment_bound
from symdp.accounting.laws.allocation.planning import Task, best_route
from symdp.accounting.laws.allocation.ray import Ray, along_ray
from symdp.accounting.laws.allocation.series import by_series
from symdp.accounting.laws.allocation.sketch import ACCURATE, Sketch
from symdp.accounting.laws.base import Skipping
from symdp.numeric.balls import ball, least_bound
from symdp.numeric.cells import Floats
from symdp.numeric.expsums import Blocks
from symdp.numeric.turns import cached_property

_SLACK = 10.0
"""A closed-form bound on M serves while it is within this many times the error asked for."""

_sketch = lru_cache(maxsize=64)(Sketch)


@dataclass(frozen=True)
class Allocation(Skipping):
    """P = the mean over t of N(mu e_t, I) against Q = N(0, I), in two or more dimensions.

    P/Q is the ``ratio`` R, and M(z) = E_Q R^(1 + z).
    """

    ratio: Ratio

    @property
    def lines(self) -> tuple[float, float]:
        # Steeper lines would save about log(1/delta) nats, and lose more by cancellation along the ray.
        return -3.0, ACCURATE[1]

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        sketch = _sketch(self.ratio)
        values = sketch.log_mgf(t)
        return values if depth == math.inf else np.minimum(values, sketch.log_usual(t, depth))

    def _log_mgf_at(self, t: float) -> float:
        return float(self.log_mgf(np.array([t]))[0])

    def log_envelope(self, t: float) -> Callable[[float], float]:
        peak, rate = self._log_mgf_at(t), float(self.ratio.variance) / (2 * self.ratio.batches)
        return lambda height: peak - rate * height * height

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        highest = math.sqrt(2 * nats * self.ratio.batches / self.ratio.variance)
        return self.line_cost(t, highest, count, nats, bits)

    def line_cost(self, t: float, height: float, count: float, nats: float, bits: float) -> float:
        return self.blocks_cost(t, height, int(count), count, nats, bits)

    def blocks_cost(
        self, t: float, height: float, span: int, count: float, nats: float, bits: float
    ) -> float:
        return best_route(_sketch(self.ratio), self._task(t, height, span, int(count), nats))[0]

    def _task(self, t: float, height: float, span: int, count: int, nats: float) -> Task:
        return Task(t, height, span, self._log_mgf_at(t) - nats, max(span - count, 0))

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        task = self._task(t, float(step) * (blocks.stop - 1), blocks.stop, len(blocks), nats)
        route = best_route(_sketch(self.ratio), task)[1]
        if isinstance(route, Ray):
            return along_ray(self.ratio, -task.power, step, blocks, route)
        return by_series(self.ratio, task.power, step, blocks, route)

    def mgf_bound(self, t: float, nats: float) -> arb:
        sketch = _sketch(self.ratio)
        bound = log_moment_bound(self.ratio, 1 + Fraction(t), sketch.moments).exp()
        slack = float(sketch.log_bound(np.array([t]))[0]) - self._log_mgf_at(t)
        if slack <= _SLACK * math.exp(-nats):
            return bound
        if (key := (t, nats)) not in self._values:
            self._values[key] = super().mgf_bound(t, nats)
        return least_bound([bound, self._values[key]])

    @cached_property
    def _values(self) -> dict[tuple[float, float], arb]:
        """M(t) is asked for in each round. Its route has a precision of its own."""
        return {}

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        return self.mgf_bound(t, nats) * decay(
            ball(self.ratio.variance), arb(self.ratio.batches), arb(height)
        )
