"""A normal mixture on a grid of floats, and the lines above that grid which a sketch proposes."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import arb

from symdp.numeric.cells import Floats, Span, log_sum_exp, rough_log

_SMALL_LOSS, _OVERFLOW = 0.1, 600  # below that loss log1p is more accurate, unless an exponent is past this
WIDEST_COSINE = 1.5  # each angle of a damped sum stays this far below pi/2


class Side:
    """One mixture on the grid: its logarithm, and a row for the share of each term."""

    def __init__(self, parts: Sequence[tuple[arb, arb]], x: Floats) -> None:
        self.means = np.array([float(mean) for _, mean in parts])
        self.log_weights = np.array([rough_log(weight) for weight, _ in parts])
        self.least, self.greatest = float(parts[0][1]), float(parts[-1][1])
        self.spread = self.greatest - self.least
        exponents = self.means[:, None] * x - (self.means * self.means / 2)[:, None]
        terms = exponents + self.log_weights[:, None]
        self.log = log_sum_exp(terms.T) if len(parts) > 1 else terms[0]
        self.shares = np.exp(terms - self.log)
        if len(parts) > 1:
            # A small loss is multiplied by a huge tilt, so it needs relative accuracy.
            small = (np.abs(self.log) < _SMALL_LOSS) & (np.maximum.reduce(exponents) < _OVERFLOW)
            self.log[small] = np.log1p(np.exp(self.log_weights) @ np.expm1(exponents[:, small]))

    def centre(self, mean: float, height: float) -> float:
        """The nearest to this mean from which no term turns too far."""
        room = WIDEST_COSINE / height if height else math.inf
        return min(max(mean, self.greatest - room), self.least + room)

    def log_damping(self, heights: Floats, mean: float, part: slice) -> Floats:
        centres = np.array([self.centre(mean, height) for height in heights.tolist()])
        sines = np.sin((self.means - centres[:, None]) * (heights[:, None] / 2))
        return np.asarray(np.log1p(-2 * sines * sines @ self.shares[:, part]))

    def arguments(self, heights: Floats, part: slice) -> Floats:
        least = self.least * heights[:, None]
        if not self.spread:
            return least
        turns, shares = heights[:, None] * (self.means - self.least), self.shares[:, part]
        return np.asarray(np.arctan2(np.sin(turns) @ shares, np.cos(turns) @ shares) + least)


@dataclass(frozen=True)
class Shift:
    """A line Im x = height, with the stretches of it on which the integrand exceeds exp(log_floor).

    An envelope has its cells in those, between the ``cuts``. A rule has a node at each ``step``.
    """

    height: float
    centres: list[float]
    spans: list[Span]
    log_floor: float
    log_mass: float
    step: float
    cuts: Sequence[float] = ()


@dataclass(frozen=True, kw_only=True)
class Strip(Shift):
    """The line of a trapezoid rule's nodes, between the edges Im x = -bottom.height and Im x = top.height.

    The rule is for 0 <= Im z <= ``reach``, which must be finite if the bottom is below the axis.
    Only the ``bright`` nodes need more than ``FAINT_BITS``.
    """

    bottom: Shift
    top: Shift
    reach: float = math.inf
    bright: Span = (-math.inf, math.inf)


class Tilted(NamedTuple):
    """The integrand at one t, on the part of the grid that matters.

    ``plain`` is its logarithm on the axis. ``means`` are those of the mixtures at its peak, and ``damped``
    has each mixture with a negative power, with that power and its mean.
    """

    sides: tuple[Side, Side]
    means: list[float]
    damped: list[tuple[Side, float, float]]
    part: slice
    x: Floats
    log_widths: Floats
    plain: Floats

    def centres(self, height: float) -> list[float]:
        return [side.centre(mean, height) for side, mean in zip(self.sides, self.means, strict=True)]

    def shifted(self, heights: Floats) -> Floats:
        """A row for each height, with the logarithm of the bound on the integrand there."""
        shifted = self.plain + (heights * heights / 2)[:, None]
        for side, power, mean in self.damped:
            shifted += power * side.log_damping(heights, mean, self.part)
        return shifted
