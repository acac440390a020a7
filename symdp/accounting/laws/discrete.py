"""Losses that take separate values, called atoms."""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import combinations

import numpy as np
from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws.base import Outputs, Real, Recurrence, Skipping, as_ball
from symdp.accounting.laws.kept import kept_by_tilt
from symdp.accounting.laws.spectrum import log_total, plain_sums
from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats, log_sum_exp, rough_log
from symdp.numeric.expsums import Blocks
from symdp.numeric.turns import cached_property

_PAIRED_ATOMS = 4  # each pair of them is scanned like a law of its own
_TABLE_BITS = 256  # enough that a small loss, found as a difference, still fills a float


def dip(mass: arb, pairs: arb, angle: arb) -> arb:
    """Bound the modulus of a sum of vectors whose lengths add up to ``mass``, given that some pairs of them
    are at least ``angle`` <= pi apart. ``pairs`` is the sum of the products of their lengths."""
    return (mass * mass - 2 * pairs * (1 - angle.cos())).nonnegative_part().sqrt()


def pair_factor(share: arb, angle: arb) -> arb:
    """What two vectors that are at least ``angle`` <= pi apart leave of the modulus of a sum.

    ``share`` is the product of their shares of all the lengths. The factors of different pairs multiply.
    """
    return (-share * (1 - angle.cos())).exp()


def _pair_modulus(peak: arb, share: arb, angle: arb, height: float) -> arb:
    return peak * pair_factor(share, angle)


@dataclass(frozen=True)
class Factored(Recurrence):
    """|M| is also at most this modulus times those of the ``factors``, each at its own angle."""

    factors: tuple[Recurrence, ...] = ()


class Discrete(Skipping):
    """A law with no density. Subclass ``Finite`` or ``Lattice``: the exact sums take both."""

    def log_envelope(self, t: float) -> Callable[[float], float]:
        value = float(self.log_mgf(np.array([t]))[0])
        return lambda height: value

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        """M returns again and again to its size on the real axis, so it never decays."""
        return self.mgf_bound(t, nats)


class Finite(Discrete):
    """Finitely many losses, at any distances. Subclasses give ``atoms``, and ``escape`` if it is not 0."""

    @abstractmethod
    def atoms(self) -> Sequence[tuple[Real, arb]]:
        """Each finite loss with its mass under P, at the precision in force and in any order."""

    @cached_property
    def table(self) -> tuple[Floats, Floats]:
        """The losses and the logarithms of their masses, to plan with."""
        with precision(_TABLE_BITS):
            atoms = self.atoms()
            losses = [float(as_ball(loss)) for loss, _ in atoms]
            return np.array(losses), np.array([rough_log(mass) for _, mass in atoms])

    def support(self) -> tuple[Real, Real]:
        losses = [loss for loss, _ in self.atoms()]
        return _extreme(losses, -1), _extreme(losses, 1)

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        return self._log_mgf(t, math.inf)

    @kept_by_tilt
    def _log_mgf(self, t: Floats, depth: float) -> Floats:
        losses, log_masses = self.table
        return log_sum_exp(np.outer(t, losses) + log_masses)

    def _tilted_atoms(self, t: float) -> list[tuple[arb, arb]]:
        """Each loss with its mass times exp(t loss)."""
        atoms = ((as_ball(loss), mass) for loss, mass in self.atoms())
        return [(loss, mass * (t * loss).exp()) for loss, mass in atoms]

    def recurrence(self, t: float, nats: float) -> Recurrence | None:
        """That of the two heaviest atoms, with a factor for each other pair of the heaviest few."""
        losses, log_masses = self.table
        atoms = self._tilted_atoms(t)
        total = sum((weight for _, weight in atoms), arb(0))
        heaviest = (atoms[k] for k in np.argsort(-log_masses - t * losses)[:_PAIRED_ATOMS])
        pairs = [(abs(x - y), v * w / (total * total)) for (x, v), (y, w) in combinations(heaviest, 2)]
        if not pairs:
            return None
        (spacing, first), *others = pairs
        factors = tuple(Recurrence(own, partial(_pair_modulus, arb(1), share)) for own, share in others)
        return Factored(spacing, partial(_pair_modulus, total, first), factors=factors)

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return costs.power_sums(len(self.table[0]), count, bits)

    def outputs(self, t: float, height: arb, nats: float) -> Outputs:
        atoms = self._tilted_atoms(t)
        return Outputs([acb(weight) for _, weight in atoms], [acb(loss) for loss, _ in atoms], [])

    def mgf_bound(self, t: float, nats: float) -> arb:
        return sum((weight for _, weight in self._tilted_atoms(t)), arb(0))

    def output_count(self, t: float, height: float, nats: float) -> float:
        logs = self.table[1] + t * self.table[0]
        return int((logs > logs.max() - nats).sum())

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        weights, losses, _ = self.outputs(t, step * blocks.stop, nats)
        return plain_sums(weights, losses, step, blocks, log_total(weights) - nats)


def _extreme(losses: Sequence[Real], sign: int) -> Real:
    """The greatest loss for sign 1 and the least for -1. It is exact if that loss is, and stands clear."""
    best = losses[0]
    for loss in losses[1:]:
        first, second = sign * as_ball(best), sign * as_ball(loss)
        best = best if first >= second else loss if second >= first else sign * first.max(second)
    return best
