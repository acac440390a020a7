"""What passes between the search and a certified method: a need, an offer to meet it, and the curve built."""

from collections.abc import Callable
from dataclasses import dataclass
from fractions import Fraction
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
    whole numbers.
    """

    add: bool
    low: Fraction
    high: Fraction
    level: float
    goal: float
    other_goal: float | None = None
    in_balls: bool = False

    @property
    def thresholds(self) -> tuple[Fraction, Fraction]:
        """The range of x, the threshold on the loss in the remove direction: epsilon, or -epsilon for add."""
        return (-self.high, -self.low) if self.add else (self.low, self.high)

    def log_weight(self, t: Floats) -> Floats:
        """The logarithm of what multiplies M(t) in the integrand, at the worse end of the range."""
        (low, high), power = self._floats, t + self.add
        return np.maximum(-low * power, -high * power)

    @cached_property
    def _floats(self) -> list[float]:
        return [float(min(max(x, -FARTHEST), FARTHEST)) for x in self.thresholds]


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
