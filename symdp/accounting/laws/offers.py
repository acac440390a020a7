"""What passes between the search and a certified method: a need, an offer to meet it, and the curve built."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
from functools import reduce
from typing import Protocol

import numpy as np
from flint import arb

from symdp.numeric.cells import Floats
from symdp.numeric.turns import cached_property

FARTHEST = Fraction(10**100)
"""Plans take a larger epsilon for this one, so that its products with a tilt still fit a float."""


@dataclass(frozen=True)
class Need:
    """What a curve is built for: delta to within exp(goal), for epsilon from ``low`` to ``high``.

    ``level`` is the logarithm of the delta expected there. A curve is true at every epsilon, and narrow
    where it was needed. If there is an ``other_goal``, the other direction will be wanted to within that,
    and a method that can serve it too at little cost should. With ``in_balls``, no node may be summed in
    whole numbers. If many ``points`` will be read off the curve, its price includes them.

    ``eases`` are pairs of an epsilon and the nats by which the goal is higher there. If there are any, the
    goal itself holds only from the last of them on.
    ``fall`` is the slope of -log delta, if a curve has shown it.
    """

    add: bool
    low: Fraction
    high: Fraction
    level: float
    goal: float
    other_goal: float | None = None
    in_balls: bool = False
    points: int = 0
    fall: float = 0.0
    eases: tuple[tuple[Fraction, float], ...] = ()

    @property
    def thresholds(self) -> tuple[Fraction, Fraction]:
        """The range of x, the threshold on the loss in the remove direction: epsilon, or -epsilon for add."""
        return (-self.high, -self.low) if self.add else (self.low, self.high)

    def log_weight(self, t: Floats) -> Floats:
        """The logarithm of what multiplies M(t) in the integrand, at the worst point of the range."""
        power = t + self.add
        return reduce(np.maximum, (-x * power - ease for x, ease in self._floats))

    @cached_property
    def _floats(self) -> list[tuple[float, float]]:
        points = *(self.eases or [(self.low, 0.0)]), (self.high, 0.0)
        return [(float(min(max(-x if self.add else x, -FARTHEST), FARTHEST)), ease) for x, ease in points]


class Curve(Protocol):
    """delta(epsilon) in one direction, without the mass at infinity."""

    @property
    def method(self) -> str:
        """The method's name, for people."""

    @property
    def bits(self) -> int:
        """The precision at which it works."""

    def __call__(self, epsilon: Fraction) -> arb:
        """A ball around the value, with every error included."""


@dataclass(frozen=True)
class Offer:
    """A method's estimate of its CPU seconds, from a fixed model so that every machine plans alike."""

    seconds: float
    build: Callable[[], Curve]
