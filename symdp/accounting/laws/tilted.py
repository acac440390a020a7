"""Bounds on phi(x) U(x)^a V(x)^b, where U and V are sums of exponentials and phi is the normal density.

A mixture of unit normals with means m_i has the density phi(x) U(x), U(x) = sum of p_i exp(m_i x - m_i^2/2).
log U is convex, so on any cell it lies below its chord and above its tangents.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import reduce
from operator import mul

from flint import acb, arb, arb_mat


@dataclass
class ExpSum:
    """U(x) = sum of weights[i] * exp(slopes[i] * x), with positive weights and increasing slopes."""

    weights: list[arb]
    slopes: list[arb]
    _known: dict[float, tuple[list[arb], arb]] = field(default_factory=dict)
    _turned: tuple[arb, list[arb], list[arb]] | None = None

    @classmethod
    def of_normals(cls, parts: Sequence[tuple[arb, arb]]) -> "ExpSum":
        """The sum for a mixture, given as (probability, mean) in order of increasing mean."""
        return cls([p * (-m * m / 2).exp() for p, m in parts], [m for _, m in parts])

    def _terms(self, x: arb) -> list[arb]:
        return [weight * (slope * x).exp() for weight, slope in zip(self.weights, self.slopes, strict=True)]

    def logs_along(self, run: range, step: arb) -> list[arb]:
        """log U(j step) for the consecutive j of a run: a matrix of long strides times one of short ones."""
        if len(self.slopes) == 1:
            level, rise = self.weights[0].log(), self.slopes[0] * step
            return [level + j * rise for j in run]
        stride = math.isqrt(len(run)) + 1
        long = arb_mat([self._terms(j * step) for j in run[::stride]])
        short = arb_mat([[(slope * step * k).exp() for k in range(stride)] for slope in self.slopes])
        return [value.log() for value in (long * short).entries()[: len(run)]]

    def least_modulus(self, x: float, height: arb) -> arb:
        """Bound |U(x + iy)|/U(x) from below, for every |y| <= height < pi/spread."""
        # The largest term less all the others, or the real part once the middle angle is taken out.
        return (2 * reduce(arb.max, self._at(x)[0]) - 1).max((height * self.spread / 2).cos())

    def log_and_slope(self, x: arb) -> tuple[arb, arb]:
        """log U and its derivative, at any x."""
        terms = self._terms(x)
        total = sum(terms, arb(0))
        return total.log(), sum(map(mul, terms, self.slopes), arb(0)) / total

    def _at(self, x: float) -> tuple[list[arb], arb]:
        if x not in self._known:
            terms = self._terms(arb(x))
            total = sum(terms[1:], terms[0])
            self._known[x] = [term / total for term in terms], total.log()
        return self._known[x]

    def log(self, x: float) -> arb:
        """log U(x)."""
        return self._at(x)[1]

    def average(self, x: float, values: Sequence[arb]) -> arb:
        """The average of ``values``, one for each term, weighted by the terms' shares of U(x)."""
        return sum(map(mul, self._at(x)[0], values), arb(0))

    @property
    def spread(self) -> arb:
        """The greatest slope less the least. U has no zero with |Im x| * spread < pi."""
        return self.slopes[-1] - self.slopes[0]

    def complex_logs(self, points: Sequence[acb], height: arb) -> list[acb]:
        """The analytic branch of log U at points with the imaginary part ``height``."""
        if not abs(height) * self.spread < arb.pi():
            return [acb(arb.nan())] * len(points)
        # With the least slope taken out, the terms lie in a sector narrower than pi that starts at the
        # positive axis, so the principal logarithm of their sum is the analytic one.
        least, first = self.slopes[0], acb(self.weights[0])
        if len(self.slopes) == 1:
            logs = [first.log()] * len(points)
        else:
            rest, reals = [first] * len(points), [x.real for x in points]
            for weight, slope in zip(self.weights[1:], self.slopes[1:], strict=True):
                gap = slope - least
                turned = weight * acb(0, gap * height).exp()
                rest = [total + turned * (gap * x).exp() for total, x in zip(rest, reals, strict=True)]
            logs = list(map(acb.log, rest))
        return logs if least.is_zero() else [x * least + log for x, log in zip(points, logs, strict=True)]

    def argument(self, x: float, height: arb) -> arb:
        """arg U(x + i height), which rises with x for 0 <= height < pi/spread. x may be infinite."""
        if math.isinf(x) or len(self.slopes) == 1:
            return self.slopes[0 if x < 0 else -1] * height
        cosines, sines = self._turns(height)
        return self.slopes[0] * height + arb.atan2(self.average(x, sines), self.average(x, cosines))

    def _turns(self, height: arb) -> tuple[list[arb], list[arb]]:
        """The cosine and sine of each term's argument less the least one's. NaN unless U has no zero."""
        if self._turned is None or self._turned[0] is not height:
            valid = abs(height) * self.spread < arb.pi()
            turns = [(slope - self.slopes[0]) * height if valid else arb.nan() for slope in self.slopes]
            self._turned = height, [turn.cos() for turn in turns], [turn.sin() for turn in turns]
        return self._turned[1:]

    def cosines(self, height: arb, centre: float) -> list[arb]:
        """Factors c_i with |U(x + iy)| >= sum of c_i times term i of U(x), for every |y| <= height.

        This is the real part of U(x + iy) exp(-i centre y). The factors are NaN where it could be negative.
        """
        turns = [(slope - centre) * height for slope in self.slopes]
        return [turn.cos() if abs(turn) < arb.pi() / 2 else arb.nan() for turn in turns]

    def damped(self, height: arb, centre: float) -> "ExpSum":
        """A sum that is at most |U(x + iy)| for every |y| <= height."""
        return ExpSum(list(map(mul, self.weights, self.cosines(height, centre))), self.slopes)

    def line(self, start: float, end: float, above: bool) -> tuple[arb, arb]:
        """The value at x = 0 and the slope of a line above (or below) log U on a cell with a finite end."""
        anchor = end if start == -math.inf else start
        if not above:
            anchor = anchor if math.isinf(end - start) else (start + end) / 2
            slope = self.average(anchor, self.slopes)
        elif math.isinf(end - start):
            slope = self.slopes[0 if start == -math.inf else -1]
        else:
            slope = (self.log(end) - self.log(start)) / (arb(end) - start)
        return self.log(anchor) - slope * anchor, slope


@dataclass
class TiltedDensity:
    """phi(x) times the product of U(x)^power over the ``factors``. Each power is exact."""

    factors: list[tuple[ExpSum, arb]]

    def __post_init__(self) -> None:
        # A factor with a single term is an exponential, and the same line serves every cell.
        self._value, self._slope = -(2 * arb.pi()).log() / 2, arb(0)
        self._curved = [(factor, power) for factor, power in self.factors if len(factor.slopes) > 1]
        for factor, power in self.factors:
            if len(factor.slopes) == 1:
                self._value += power * factor.weights[0].log()
                self._slope += power * factor.slopes[0]

    def _line(self, start: float, end: float, above: bool) -> tuple[arb, arb]:
        value, slope = self._value, self._slope
        for factor, power in self._curved:
            if not (power >= 0 or power <= 0):
                return arb.nan(), arb.nan()
            own_value, own_slope = factor.line(start, end, above == (power >= 0))
            value, slope = value + power * own_value, slope + power * own_slope
        return value, slope

    def crude_mass(self, start: float, end: float, step: float) -> arb:
        """Bound both the integral over a cell, and ``step`` times the sum over any grid of that step in it.

        Below the line, the density is under a multiple of a normal density, whose integral is at most
        sqrt(2 pi) times its peak on the cell, and whose grid sum exceeds that by one term at most.
        """
        value, slope = self._line(start, end, above=True)
        if not slope.is_finite():
            return arb.nan()
        x = min(max(float(slope.mid()), start), end)
        rise = slope - x
        log_peak = value + (slope - x / 2) * x
        if not ((x == start and rise < 0) or (x == end and rise > 0)):
            log_peak += rise * rise / 2
        return log_peak.exp() * ((2 * arb.pi()).sqrt() + step)

    def mass(self, start: float, end: float, above: bool) -> arb:
        """Bound the integral over a finite cell from above or below, to second order in its width."""
        value, slope = self._line(start, end, above)
        width, middle = arb(end) - start, (arb(start) + end) / 2
        tilt = (slope - middle) * width
        # sinh(u/2)/(u/2) <= exp(u^2/24) above, and Jensen's inequality below.
        correction = tilt * tilt / 24 if above else -width * width / 24
        return width * (value + (slope - middle / 2) * middle + correction).exp()
