"""A picture in floats of a ratio of normal mixtures, from which its quadratures are planned."""

import math
import sys
from collections.abc import Sequence

import numpy as np
from flint import arb

from symdp.accounting.laws.envelope_sketch import Envelopes
from symdp.accounting.laws.kept import kept_by_tilt
from symdp.accounting.laws.mixture_sketch import WIDEST_COSINE, Shift, Side, Strip, Tilted
from symdp.numeric.cells import Floats, log_sum_exp, spans_where
from symdp.numeric.turns import cached_property

_LOG_ROOT_TWO_PI = math.log(2 * math.pi) / 2
# The grid: an even core around the means, and then steps that grow geometrically, in two stretches.
_CORE_MARGIN = 10.0  # standard deviations beyond the means
_CORE_STEP, _CORE_TURN = 0.25, 0.5  # at most this long, and this over the greatest mean
_MOST_CORE_POINTS = 4000
_COARSEST_CORE = 0.6  # a core with longer steps than this misses peaks
_OUTER_POWERS, _FARTHEST_STEPS = np.linspace(0, 1, 110), np.geomspace(25, 1e5, 60)
_VISIBLE_STEP, _PEAK_WIDTH = 0.5, 2.5  # a peak can hide in a longer step, and is never wider than this
_FAR_TILT = 1e6  # times the reach: the peak may then lie past the grid
_CACHED_FLOATS = 6000  # a larger table is taken in parts, which stay in the cache
_LEAST_DEPTH = 2  # nats: some outputs are always likelier than this

_USUAL_DECAY = 150.0  # what an envelope is first sketched for
_WIDEST_TURN = 2.9  # height * spread stays this far below pi
_HIGHEST = 200.0  # shift of the output
_STRIPS = np.array([1, 0.86, 0.73, 0.61, 0.51, 0.4, 0.3, 0.2, 0.13, 0.08, 0.04, 0.02, 0])  # of the highest
_SPAN_NATS = 6  # the outputs of a rule are kept this far below the floor
_STEP_NATS = 5  # two edges, whose mass is proved only to a small factor
_DIP_NATS = 3  # more for an edge below the axis, whose proof would otherwise take many cells
_MOST_GROWTH = 1e5  # nats: where Im z could magnify such an edge by more, no dip is deep enough to gain
FAINT_BITS = 120  # for outputs of little weight: Arb is twice as quick up to 128 bits, and sums need the rest
_FAINT_NATS, _FAINT_SIZE = 75, 100  # what those keep, until |z| is larger than this

# A split.
_SPLIT_TURN, _SPLIT_HEIGHT = 2.2, 1.5  # the rise times the spread, and the rise itself, at most
_SPLIT_TILT = 12  # the turn is at most this over sqrt|t|, so that a negative power loses few nats
# About this many cells at most, each this long over the reach if that allows.
_SPLIT_CELLS, _SPLIT_CELL = 64, 0.2
_SPLIT_DEPTH = 1e-6  # losses this much nearer than the cut share one cell
_ALIVE_SAMPLES = 8  # heights at which the live outputs of a rule are counted


class RatioSketch:
    """The integrand phi U^(1 + t) V^(-t) of M(t), on a grid that is fine where it matters and reaches far."""

    def __init__(self, upper: Sequence[tuple[arb, arb]], lower: Sequence[tuple[arb, arb]]) -> None:
        least, greatest = float(lower[0][1]), float(upper[-1][1])
        self.reach, self.normals = greatest - least, len(upper) + len(lower)
        start, end = least - _CORE_MARGIN, greatest + _CORE_MARGIN
        fine = max(min(_CORE_STEP, _CORE_TURN / max(greatest, -least)), (end - start) / _MOST_CORE_POINTS)
        core = np.arange(start, end, fine)
        outer = np.concatenate(
            (fine * (_FARTHEST_STEPS[0] / fine) ** _OUTER_POWERS, _FARTHEST_STEPS)
        ).cumsum()
        self.x = np.concatenate((core[0] - outer[::-1], core, core[-1] + outer))
        self.resolved = fine <= _COARSEST_CORE
        self._sides = Side(upper, self.x), Side(lower, self.x)
        self._loss = self._sides[0].log - self._sides[1].log
        gaps = self.x[1:] - self.x[:-1]
        widths = np.concatenate((gaps[:1], (gaps[1:] + gaps[:-1]) / 2, gaps[-1:]))
        # A peak can hide between coarse points. Overstating M there only keeps the planner away.
        hidden = np.where(widths > _VISIBLE_STEP, widths**2 / 8, 0) if self.resolved else 0
        self._log_base = self._sides[0].log - self.x**2 / 2 - _LOG_ROOT_TWO_PI + hidden
        self._log_widths = np.log(np.minimum(np.maximum(widths, sys.float_info.min), _PEAK_WIDTH))
        spread = max(side.spread for side in self._sides)
        self.highest = min(_WIDEST_TURN / spread if spread else math.inf, _HIGHEST)
        self._spread = spread
        self._strips: dict[tuple[float, float, float, float], Strip] = {}
        self._arguments: dict[float, Floats] = {}
        self._envelopes: Envelopes | None = None

    @cached_property
    def _log_tails(self) -> Floats:
        """The lesser of P's chance from each output on and Q's chance up to it."""
        upper, lower = (
            side.log - self.x**2 / 2 - _LOG_ROOT_TWO_PI + self._log_widths for side in self._sides
        )
        return np.minimum(np.logaddexp.accumulate(upper[::-1])[::-1], np.logaddexp.accumulate(lower))

    @kept_by_tilt
    def log_mgf(self, t: Floats, depth: float) -> Floats:
        """log M(t), without the outcomes rarer than exp(-depth)."""
        keep = self._log_tails >= -max(depth, _LEAST_DEPTH) if depth < math.inf else slice(None)
        loss, masses = self._loss[keep], (self._log_base + self._log_widths)[keep]
        rows, values = _CACHED_FLOATS // len(loss) + 1, np.empty(len(t))
        for start in range(0, len(t), rows):
            table = t[start : start + rows, None] * loss
            values[start : start + rows] = log_sum_exp(np.add(table, masses, out=table))
        if depth < math.inf or max(map(abs, t.tolist()), default=0) * self.reach < _FAR_TILT / 2:
            return values
        return np.where(
            np.abs(t + 0.5) * self.reach > _FAR_TILT, np.maximum(values, self._far_side(t)), values
        )

    def _far_side(self, t: Floats) -> Floats:
        """A lower bound on log M(t) from the steepest term alone, whose peak may lie past the grid."""
        upper, lower = self._sides
        power = np.where(t > 0, 1 + t, -t)
        mean = np.where(t > 0, upper.means[-1], lower.means[0])
        log_weight = np.where(t > 0, upper.log_weights[-1], lower.log_weights[0])
        return np.asarray(np.where(mean == 0, -np.inf, power * (log_weight + (power - 1) * mean**2 / 2)))

    def log_convexity_bound(self, t: Floats) -> Floats:
        """The logarithm of ``NormalRatio.convexity_bound``."""
        upper, lower = self._sides
        squares = np.subtract.outer(upper.means, lower.means).ravel() ** 2
        log_weights = np.add.outer(upper.log_weights, lower.log_weights).ravel()
        return log_sum_exp(np.outer((t * (t + 1)).clip(0) / 2, squares) + log_weights)

    def _tilted(self, t: float, highest: float, depth: float) -> Tilted:
        """The part of the grid where the integrand, at up to this height, could be within ``depth`` of its
        peak on the axis."""
        plain = self._log_base + t * self._loss
        peak = int(plain.argmax())
        means = [
            float(side.means @ side.shares[:, peak]) if side.spread else side.least for side in self._sides
        ]
        damped = [
            own for own in zip(self._sides, (1 + t, -t), means, strict=True) if own[1] < 0 < own[0].spread
        ]
        boost = sum(power for _, power, _ in damped) * math.log(math.cos(WIDEST_COSINE))
        kept = (plain >= float(plain[peak]) - depth - boost - highest**2 / 2).nonzero()[0]
        part = slice(max(int(kept[0]) - 2, 0), int(kept[-1]) + 3) if len(kept) else slice(None)
        return Tilted(self._sides, means, damped, part, self.x[part], self._log_widths[part], plain[part])

    def strip(self, t: float, nats: float, highest: float = math.inf, reach: float = math.inf) -> Strip:
        """The strip in which the trapezoid rule needs the fewest nodes, for 0 <= Im z <= reach."""
        if (key := (t, nats, highest, reach)) not in self._strips:
            self._strips[key] = self._strip(t, nats, min(highest, self.highest, 2 * math.sqrt(nats)), reach)
        return self._strips[key]

    def _strip(self, t: float, nats: float, highest: float, reach: float) -> Strip:
        heights, growth = highest * _STRIPS, reach * highest * self.reach
        dips = growth < _MOST_GROWTH
        own = self._tilted(t, highest, nats + 2 * _SPAN_NATS + (growth if dips else 0))
        shifted = own.shifted(heights)
        masses = shifted + own.log_widths
        tops = bottoms = log_sum_exp(masses)
        if dips and reach:
            # Below the axis Im z magnifies. A cell's proof takes Im L at its far end.
            gains = reach * self._imaginary_losses(heights, own.part)
            bottoms = log_sum_exp(masses[:, :-1] + gains[:, 1:]) + _DIP_NATS
            bottoms[-1] = tops[-1]
        # Each edge is as far from the nodes as its nats need: by step/(2 pi) for each nat.
        log_floor, first = float(tops[-1]) - nats, 0 if dips else len(heights) - 1
        # No edge has less mass than the axis. The nats come last, or a huge log M would round them away.
        above, below = (
            np.maximum(edges - tops[-1], 0) + (nats + _STEP_NATS) for edges in (tops[:-1], bottoms[first:])
        )
        ratios = (heights[:-1, None] + heights[first:]) / (above[:, None] + below)
        top, place = divmod(int(np.fmax(ratios, 0).argmax()), len(below))
        lines, bottom = heights.tolist(), first + place
        rise = max(float(ratios[top, place] * below[place]) - lines[bottom], 0.0) if reach else 0.0
        step = 2 * math.pi * (lines[top] - rise) / float(above[top])
        near = max((place for place, line in enumerate(lines) if line >= rise), default=0)
        sizes = shifted[near] - (log_floor + (lines[near] ** 2 - rise**2) / 2)
        bright = spans_where(own.x, sizes > _FAINT_NATS - math.log1p((abs(t) + reach) / _FAINT_SIZE))

        def edge(place: int, log_masses: Floats) -> Shift:
            return Shift(
                lines[place], own.centres(lines[place]), [], log_floor, float(log_masses[place]), step
            )

        return Strip(
            *(rise, own.centres(lines[near]), spans_where(own.x, sizes > -_SPAN_NATS)),
            *(log_floor, float(tops[near]), step),
            bottom=edge(bottom, bottoms),
            top=edge(top, tops),
            reach=reach,
            bright=(bright[0][0], bright[-1][1]) if bright else (-math.inf, math.inf),
        )

    def extent(self, t: float, nats: float) -> Shift:
        """The stretch of the real axis outside which the integrand is below exp(-nats) of M(t).

        A steep tilt moves the peaks to where the grid is coarse. They are then those of single normals.
        """
        upper, lower = self._sides
        peaks = np.concatenate(
            ((1 + t) * upper.means - t * lower.means[-1], (1 + t) * upper.means[0] - t * lower.means)
        )
        first, second = (
            log_sum_exp(np.outer(peaks, side.means) - side.means**2 / 2 + side.log_weights)
            for side in self._sides
        )
        at_peaks = (1 + t) * first - t * second - peaks**2 / 2
        on_grid = upper.log + t * self._loss - self.x**2 / 2
        log_mass = float(log_sum_exp(on_grid + self._log_widths)) - _LOG_ROOT_TWO_PI
        log_floor = max(log_mass, float(at_peaks.max()) - _SPAN_NATS) - nats
        x, above = np.concatenate((self.x, peaks)), np.concatenate((on_grid, at_peaks)) - log_floor
        reach = np.concatenate(
            (np.exp(self._log_widths), np.sqrt(2 * (above[len(self.x) :] + _SPAN_NATS).clip(0)))
        )
        kept = above > -_SPAN_NATS
        span = float((x - reach)[kept].min(initial=math.inf)), float((x + reach)[kept].max(initial=-math.inf))
        return Shift(0.0, [0.0, 0.0], [span], log_floor, log_mass, 0.0)

    def alive(self, strip: Shift, height: float, nats: float) -> float:
        """How many of a rule's outputs are summed one by one, on average up to this height."""
        part = slice(*np.searchsorted(self.x, (strip.spans[0][0], strip.spans[-1][1])))
        damping = self._imaginary_losses(np.array([strip.height]), part)[0]
        inside = np.any(
            [(start <= self.x[part]) & (self.x[part] <= end) for start, end in strip.spans], axis=0
        )
        s = height * (np.arange(_ALIVE_SAMPLES)[:, None] + 0.5) / _ALIVE_SAMPLES
        alive = (s * damping < 2 * nats) & (s * np.abs(self._loss[part] - self._centre) > 1 / 2) & inside
        return float(alive.mean(axis=0) @ np.exp(self._log_widths[part])) / strip.step

    @property
    def _centre(self) -> float:
        return float(self._sides[0].log_weights[0] - self._sides[1].log_weights[-1])

    def cuts(self, t: float, reach: float) -> tuple[list[float], float]:
        """Cells for the outputs whose loss is within ``reach`` of the crowded one, and how far to rise."""
        gaps, ends = np.maximum.accumulate(self._loss - self._centre), []
        for sign, side in ((-1, self._sides[1]), (1, self._sides[0])):
            # On a side where the loss is bounded, the last cell is infinite.
            end = float(
                np.interp(sign * reach if side.spread else -sign * reach * _SPLIT_DEPTH, gaps, self.x)
            )
            ends.append(end if side.spread else sign * min(sign * end, _CORE_MARGIN))
        start, end = min(ends[0], ends[1] - 1 / self.reach), ends[1]
        # The cuts between the ends are multiples of a power of 2, so that splits share them.
        cell = 2.0 ** round(math.log2(max(_SPLIT_CELL / max(self.reach, 1), (end - start) / _SPLIT_CELLS)))
        inner = [
            x for k in range(math.floor(start / cell), math.ceil(end / cell)) if start < (x := k * cell) < end
        ]
        below, above = (
            [] if side.spread else [sign * math.inf]
            for sign, side in ((-1, self._sides[1]), (1, self._sides[0]))
        )
        turn = min(_SPLIT_TURN, _SPLIT_TILT / math.sqrt(1 + abs(t)))
        cuts = [*below, start, *inner, end, *above]
        return cuts, min(turn / self._spread, _SPLIT_HEIGHT)

    def arguments(self, height: float) -> Floats:
        """Im L at this height above each output. It is the same for every tilt."""
        if height not in self._arguments:
            self._arguments[height] = self._imaginary_losses(np.array([height]), slice(None))[0]
        return self._arguments[height]

    def _imaginary_losses(self, heights: Floats, part: slice) -> Floats:
        upper, lower = (side.arguments(heights, part) for side in self._sides)
        return np.subtract(upper, lower, out=np.empty((len(heights), len(self.x[part]))))

    def envelopes(self, t: float, depth: float = _USUAL_DECAY) -> Envelopes:
        """The bounds on |M(t + is)| that a range of shifts give, down to exp(-depth) of M(t)."""
        known = self._envelopes
        if known is None or known.t != t or known.depth < depth:
            known = self._envelopes = Envelopes(self, t, depth, self._tilted(t, self.highest, depth))
        return known
