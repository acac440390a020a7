"""A picture in floats of a ratio of normal mixtures, from which its quadratures are planned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from flint import arb

from symdp.numeric.cells import Floats, Span, log_sum_exp, rough_log, spans_where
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
_SMALL_LOSS, _OVERFLOW = 0.1, 600
_CACHED_FLOATS = 6000  # a larger table is taken in parts, which stay in the cache
_LEAST_DEPTH = 2  # nats: some outputs are always likelier than this

_DEEPEST_DECAY = 12_000.0  # nats; more than the most digits need
_USUAL_DECAY = 150.0  # what an envelope is first sketched for
_WIDEST_TURN = 2.9  # height * spread stays this far below pi
_WIDEST_COSINE = 1.5  # and each angle of a damped sum this far below pi/2
_HIGHEST, _LOWEST = 200.0, 5e-7  # shifts of the output
_STRIPS = np.array([1, 0.86, 0.73, 0.61, 0.51, 0.4, 0.3, 0.2, 0.13, 0.08, 0.04, 0.02, 0])  # of the highest
_ENVELOPE_RATIO = 0.65  # the shifts that are compared for an envelope fall by this ratio
_SPAN_NATS, _CELL_NATS = 6, 3  # outputs are kept this far below the floor, for a rule and for an envelope
_STEP_NATS = 5  # two edges, whose mass is proved only to a small factor
_DIP_NATS = 3  # more for an edge below the axis, whose proof would otherwise take many cells
_MOST_GROWTH = 1e5  # nats: where Im z could magnify such an edge by more, no dip is deep enough to gain
FAINT_BITS = 120  # for outputs of little weight: Arb is twice as quick up to 128 bits, and sums need the rest
_FAINT_NATS, _FAINT_SIZE = 75, 100  # what those keep, until |z| is larger than this

# The cells of an envelope, as (longest, longest times the reach, share of the height that their proof keeps).
# A slight decay means many steps and a short line, so that there a few more nodes cost less than fine cells.
_FINE_CELLS, _COARSE_CELLS, _SLIGHT_DECAY = (0.1, 0.07, 0.93), (0.4, 0.25, 0.82), 0.5
_SHORTEST_CELL, _MOST_CELLS = 0.02, 3000
_MOST_STRETCH, _LONGEST_CELL = 4, 2.0  # of a cell that matters little: past these its error grows quickly
_MOST_CELL_TERMS = 60_000  # cells times normals: about a third of a second

# A split.
_SPLIT_TURN, _SPLIT_HEIGHT = 2.2, 1.5  # the rise times the spread, and the rise itself, at most
_SPLIT_TILT = 12  # the turn is at most this over sqrt|t|, so that a negative power loses few nats
_SPLIT_CELLS, _SPLIT_CELL = (
    64,
    0.2,
)  # about this many cells at most, each this long over the reach if that allows
_SPLIT_DEPTH = 1e-6  # losses this much nearer than the cut share one cell
_ALIVE_SAMPLES = 8  # heights at which the live outputs of a rule are counted


class _Side:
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
        room = _WIDEST_COSINE / height if height else math.inf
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
        self._sides = _Side(upper, self.x), _Side(lower, self.x)
        self._loss = self._sides[0].log - self._sides[1].log
        gaps = self.x[1:] - self.x[:-1]
        widths = np.concatenate((gaps[:1], (gaps[1:] + gaps[:-1]) / 2, gaps[-1:]))
        # A peak can hide between coarse points. Overstating M there only keeps the planner away.
        hidden = np.where(widths > _VISIBLE_STEP, widths**2 / 8, 0) if self.resolved else 0
        self._log_base = self._sides[0].log - self.x**2 / 2 - _LOG_ROOT_TWO_PI + hidden
        self._log_widths = np.log(np.minimum(np.maximum(widths, 1e-300), _PEAK_WIDTH))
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

    def _tilted(self, t: float, highest: float, depth: float) -> "_Tilted":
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
        boost = sum(power for _, power, _ in damped) * math.log(math.cos(_WIDEST_COSINE))
        kept = (plain >= float(plain[peak]) - depth - boost - highest**2 / 2).nonzero()[0]
        part = slice(max(int(kept[0]) - 2, 0), int(kept[-1]) + 3) if len(kept) else slice(None)
        return _Tilted(self._sides, means, damped, part, self.x[part], self._log_widths[part], plain[part])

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
        above, below = (edges - (log_floor - _STEP_NATS) for edges in (tops[:-1], bottoms[first:]))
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

    def envelopes(self, t: float, depth: float = _USUAL_DECAY) -> "Envelopes":
        """The bounds on |M(t + is)| that a range of shifts give, down to exp(-depth) of M(t)."""
        known = self._envelopes
        if known is None or known.t != t or known.depth < depth:
            known = self._envelopes = Envelopes(self, t, depth, self._tilted(t, self.highest, depth))
        return known


class _Tilted(NamedTuple):
    """The integrand at one t, on the part of the grid that matters.

    ``plain`` is its logarithm on the axis. ``means`` are those of the mixtures at its peak, and ``damped``
    has each mixture with a negative power, with that power and its mean.
    """

    sides: tuple[_Side, _Side]
    means: list[float]
    damped: list[tuple[_Side, float, float]]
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


class Envelopes:
    """The bounds on |M(t + is)| from a ladder of shifts. Their logarithm is about convex in the shift, so
    the best one is sought from the last, and only the rungs on the way are sketched."""

    def __init__(self, sketch: RatioSketch, t: float, depth: float, tilted: _Tilted) -> None:
        self.sketch, self.t, self.depth, self._tilted = sketch, t, depth, tilted
        self._log_mgf = float(log_sum_exp(tilted.plain + tilted.log_widths))
        self._lowest = max(math.floor(math.log(_LOWEST / sketch.highest, _ENVELOPE_RATIO)), 0)
        self._rungs: dict[int, tuple[Floats, Floats]] = {}
        self._place: int | None = None

    def _shift(self, place: int) -> float:
        return self.sketch.highest * _ENVELOPE_RATIO**place

    def _rung(self, place: int) -> tuple[Floats, Floats]:
        """The log mass at each output of one shift, and the rate at which it falls with the height s."""
        if place not in self._rungs:
            own, shift = self._tilted, self._shift(place)
            masses = own.shifted(np.array([shift]))[0] + own.log_widths
            self._rungs[place] = masses, self.sketch.arguments(shift)[own.part]
        return self._rungs[place]

    def _bound(self, place: int, height: float) -> float:
        masses, arguments = self._rung(place)
        return float(log_sum_exp(masses - height * arguments))

    def _first_place(self, height: float) -> int:
        """A low shift y gains about s y times the loss's mean slope, and loses y^2/2."""
        own = self._tilted
        upper, lower = (side.means @ side.shares[:, own.part] for side in own.sides)
        shift = height * float((upper - lower) @ np.exp(own.plain + own.log_widths - self._log_mgf))
        if not 0 < shift < self._shift(0):
            return 0
        return min(round(math.log(shift / self._shift(0), _ENVELOPE_RATIO)), self._lowest)

    def _least_bound(self, height: float) -> tuple[float, int, tuple[float, float, float]]:
        """About the logarithm of the least bound that is proved, the place of its shift, and its cells."""
        start = place = self._first_place(height) if self._place is None else self._place
        coarse = _COARSE_CELLS[2] * height
        bound = self._bound(place, coarse)
        for rungs in (range(start - 1, -1, -1), range(start + 1, self._lowest + 1)):
            for other in rungs if place == start else ():
                # Shifts too low to gain anything tie, and then the higher one wins.
                if not ((own := self._bound(other, coarse)), other) < (bound, place):
                    break
                bound, place = own, other
        self._place, cells = place, _COARSE_CELLS
        if bound < self._log_mgf - _SLIGHT_DECAY:
            bound, cells = self._bound(place, _FINE_CELLS[2] * height), _FINE_CELLS
        return max(bound, self._log_mgf - self.depth), place, cells

    def _deeper(self, log_bound: float) -> "Envelopes | None":
        """The whole picture, if this bound is too small for the part of the grid that is here."""
        shallow = self.depth < _DEEPEST_DECAY and log_bound < self._log_mgf - self.depth / 2
        return self.sketch.envelopes(self.t, _DEEPEST_DECAY) if shallow else None

    def expected(self, height: float) -> float:
        """About the logarithm of the bound that will be proved at this height."""
        bound = self._least_bound(height)[0]
        deeper = self._deeper(bound)
        return deeper.expected(height) if deeper else bound

    def best(self, height: float, nats: float) -> Shift:
        """The shift with the least bound, and the cells on which to prove it."""
        bound, place, (longest, turn, share) = self._least_bound(height)
        if deeper := self._deeper(bound):
            return deeper.best(height, nats)
        own, (masses, arguments), log_floor = self._tilted, self._rung(place), bound - nats
        shifted, decay = masses - own.log_widths, share * height * arguments
        sizes = shifted - decay
        keep, gaps = sizes > log_floor - _CELL_NATS, sizes.max() - sizes
        if bound > self._log_mgf - 1:
            # What counts then is the mass that the height takes off M(t).
            keep |= own.plain > log_floor - _CELL_NATS
            taken = own.plain + np.log(np.minimum(np.maximum(decay, 1e-300), 1))
            gaps = np.minimum(gaps, taken.max() - taken)
        spans, usual = spans_where(own.x, keep), max(min(longest, turn / self.sketch.reach), _SHORTEST_CELL)
        cells = min(_MOST_CELLS, _MOST_CELL_TERMS / self.sketch.normals)
        step = max(usual, sum(end - start for start, end in spans) / cells)
        # A cell that is some nats below the greatest may be so much longer that it loses those nats.
        lost = np.maximum((1 - share) * (decay + shifted - own.plain), 1)
        lengths = np.fmin(step * (1 + gaps / lost), max(step, min(_MOST_STRETCH * usual, _LONGEST_CELL)))
        cuts = [cut for span in spans for cut in _cuts(own.x, lengths, span)]
        return Shift(self._shift(place), own.centres(self._shift(place)), spans, log_floor, bound, step, cuts)


def _cuts(x: Floats, lengths: Floats, span: Span) -> list[float]:
    """Cuts inside a span whose ends are on the grid, for cells of about the given length at each point."""
    first, last = x.searchsorted(span).tolist()
    x, lengths = x[first : last + 1], lengths[first : last + 1]
    counts = np.concatenate(([0.0], ((x[1:] - x[:-1]) / np.minimum(lengths[1:], lengths[:-1])).cumsum()))
    cells = max(math.ceil(counts[-1]), 1)
    return list(np.interp(np.arange(1.0, cells) * (counts[-1] / cells), counts, x).tolist())
