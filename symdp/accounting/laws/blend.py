"""A step that runs one of several mechanisms at random, and tells which."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from functools import reduce

import numpy as np
from flint import acb, arb

from symdp.accounting.laws.base import ClosedForm, Outputs, Skipping, Split, whole
from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats, log_sum_exp, rough_log
from symdp.numeric.expsums import Blocks, add_rows
from symdp.numeric.turns import cached_property

_LEAST_NATS = 3.0


class Blend(ClosedForm, Skipping):
    """M is the weighted sum of the parts' transforms. No part has mass at infinity."""

    @abstractmethod
    def laws(self) -> Sequence[ClosedForm]:
        """The parts."""

    @abstractmethod
    def weights(self) -> Sequence[arb]:
        """Their probabilities."""

    @cached_property
    def _parts(self) -> Sequence[ClosedForm]:
        return self.laws()

    @cached_property
    def _log_weights(self) -> Floats:
        with precision(128):
            return np.array([rough_log(weight) for weight in self.weights()])

    @property
    def symmetric(self) -> bool:
        return all(law.symmetric for law in self._parts)

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        logs = [
            law.log_mgf(t, depth + weight) + weight
            for law, weight in zip(self._parts, self._log_weights, strict=True)
            if depth + weight > 0
        ]
        return log_sum_exp(np.stack(logs, axis=-1))

    def log_envelope(self, t: float) -> Callable[[float], float]:
        bounds = [law.log_envelope(t) for law in self._parts]
        return lambda height: float(log_sum_exp(self._log_weights + [bound(height) for bound in bounds]))

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return sum(law.line_seconds(t, count, nats, bits) for law in self._parts)

    def _own_nats(self, t: float, nats: float) -> list[float]:
        """The accuracy for each part. One with a small share of M(t) needs less."""
        logs = self._log_weights + [law.log_mgf(np.array([t]))[0] for law in self._parts]
        return [float(own) for own in np.fmax(nats + logs - logs.max(), min(nats, _LEAST_NATS))]

    def _weighted(self) -> list[tuple[arb, ClosedForm]]:
        return list(zip(self.weights(), self._parts, strict=True))

    def curve(self, epsilon: arb, add: bool) -> arb:
        return sum((weight * law.curve(epsilon, add) for weight, law in self._weighted()), arb(0))

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        parts = zip(self._weighted(), self._own_nats(t, nats), strict=True)
        rows = ([weight * m for m in law.mgf_blocks(t, step, blocks, own)] for (weight, law), own in parts)
        return reduce(add_rows, rows)

    def outputs(self, t: float, height: arb, nats: float) -> Outputs | None:
        every = Outputs([], [], [])
        for (weight, law), own in zip(self._weighted(), self._own_nats(t, nats), strict=True):
            if (part := law.outputs(t, height, own)) is None:
                return None
            every.weights.extend(weight * share for share in part.weights)
            every.losses.extend(part.losses)
            every.errors.extend(entry.times(weight) for entry in part.errors)
        return every

    def output_count(self, t: float, height: float, nats: float) -> float:
        parts = zip(self._parts, self._own_nats(t, nats), strict=True)
        return sum(law.output_count(t, height, own) for law, own in parts)

    @property
    def skips_nodes(self) -> bool:
        return all(law.skips_nodes for law in self._parts)

    def line_cost(self, t: float, height: float, count: float, nats: float, bits: float) -> float:
        return sum(
            law.line_cost(t, height, count, own, bits)
            for law, own in zip(self._parts, self._own_nats(t, nats), strict=True)
        )

    def split(self, t: float, reach: float, nats: float) -> Split:
        parts = [(weight, law.split(t, reach, nats) or whole(law, nats)) for weight, law in self._weighted()]
        return Split(
            lambda u: sum((weight * part.near(u) for weight, part in parts), arb(0)),
            lambda height: sum((weight * part.far(height) for weight, part in parts), arb(0)),
        )

    def mgf_bound(self, t: float, nats: float) -> arb:
        return sum(
            (
                weight * law.mgf_bound(t, own)
                for (weight, law), own in zip(self._weighted(), self._own_nats(t, nats), strict=True)
            ),
            arb(0),
        )

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        return sum((weight * law.mgf_envelope(t, height, nats) for weight, law in self._weighted()), arb(0))
