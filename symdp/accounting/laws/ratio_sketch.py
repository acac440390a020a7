"""A picture in floats of a ratio of normal mixtures, from which its quadratures are planned."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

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
_STRIPS = np.array([1, 0.86, 0.73, 0.61, 0.51, 0.4, 0.3, 0.2, 0.13, 0.08, 0.04, 0.02])  # of the highest
_FIRST_SHIFTS, _NEAR_SHIFTS = (
    14,
    3,
)  # the best shift is seldom lower, or farther from that for the last height
_ENVELOPE_RATIO = 0.65  # the shifts that are compared for an envelope fall by this ratio
_SPAN_NATS, _CELL_NATS = 6, 3  # outputs are kept this far below the floor, for a rule and for an envelope
_STEP_NATS = 5  # two edges, whose mass is proved only to a small factor

# The cells of an envelope, as (longest, longest times the reach, share of the height that their proof keeps).
# A slight decay means many steps and a short line, so that there a few more nodes cost less than fine cells.
_FINE_CELLS, _COARSE_CELLS, _SLIGHT_DECAY = (0.15, 0.1, 0.93), (0.5, 0.35, 0.82), 0.5
_SHORTEST_CELL, _MOST_CELLS = 0.02, 3000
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
    """One mixture on the grid: its logarithm, and the share of each term."""

    def __init__(self, parts: Sequence[tuple[arb, arb]], x: Floats) -> None:
        self.means = np.array([float(mean) for _, mean in parts])
        self.log_weights = np.array([rough_log(weight) for weight, _ in parts])
        exponents = np.outer(x, self.means) - self.means**2 / 2
        self.log = log_sum_exp(exponents + self.log_weights)
        self.shares = np.exp(exponents + self.log_weights - self.log[:, None])
        # A small loss is multiplied by a huge tilt, so it needs relative accuracy.
        small = (np.abs(self.log) < _SMALL_LOSS) & (exponents.max(axis=1) < _OVERFLOW)
        self.log[small] = np.log1p(np.expm1(exponents[small]) @ np.exp(self.log_weights))
        self.spread = float(self.means[-1] - self.means[0])

    def centres(self, index: int, heights: Floats) -> Floats:
        room = _WIDEST_COSINE / heights
        return np.asarray(
            np.clip(self.shares[index] @ self.means, self.means[-1] - room, self.means[0] + room)
        )

    def log_damping(self, heights: Floats, centres: Floats, part: slice) -> Floats:
        turns = (self.means - centres[:, None]) * heights[:, None]
        return np.asarray(np.log1p(-2 * np.sin(turns / 2) ** 2 @ self.shares[part].T))

    def arguments(self, heights: Floats, part: slice) -> Floats:
        if not self.spread:
            return np.asarray(self.means[0] * heights[:, None])
        turns = np.outer(heights, self.means - self.means[0])
        rest = np.arctan2(np.sin(turns) @ self.shares[part].T, np.cos(turns) @ self.shares[part].T)
        return np.asarray(rest + self.means[0] * heights[:, None])


@dataclass(frozen=True)
class Shift:
    """A line Im x = height, with the stretches of it on which the integrand exceeds exp(log_floor)."""

    height: float
    centres: list[float]
    spans: list[Span]
    log_floor: float
    log_mass: float
    step: float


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
        widths = np.gradient(self.x)
        # A peak can hide between coarse points. Overstating M there only keeps the planner away.
        hidden = np.where(widths > _VISIBLE_STEP, widths**2 / 8, 0) if self.resolved else 0
        self._log_base = self._sides[0].log - self.x**2 / 2 - _LOG_ROOT_TWO_PI + hidden
        self._log_widths = np.log(widths.clip(1e-300, _PEAK_WIDTH))
        spread = max(side.spread for side in self._sides)
        self._highest = min(_WIDEST_TURN / spread if spread else math.inf, _HIGHEST)
        self._spread = spread
        self._strips: dict[tuple[float, float, float], Shift] = {}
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
            values[start : start + rows] = log_sum_exp(t[start : start + rows, None] * loss + masses)
        if depth < math.inf or not (np.abs(t + 0.5) * self.reach > _FAR_TILT).any():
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

    def _shifted(self, t: float, heights: Floats, depth: float) -> tuple[slice, Floats, Floats, Floats]:
        """The part of the grid where a shifted integrand could be within ``depth`` of the plain one's peak.
        On it: the log integrand on the axis, its bound on each shifted line, and that bound's centres."""
        plain = self._log_base + t * self._loss
        peak = int(plain.argmax())
        negative = [(side, power) for side, power in zip(self._sides, (1 + t, -t), strict=True) if power < 0]
        boost = sum(power * math.log(math.cos(_WIDEST_COSINE)) for side, power in negative if side.spread)
        kept = np.flatnonzero(plain >= plain[peak] - depth - boost - heights[0] ** 2 / 2)
        part = slice(max(kept[0] - 2, 0), kept[-1] + 3) if len(kept) else slice(None)
        shifted = plain[part] + (heights**2 / 2)[:, None]
        centres = np.array([side.centres(peak, heights) for side in self._sides])
        for side, power in negative:
            if side.spread:
                shifted += power * side.log_damping(heights, centres[self._sides.index(side)], part)
        return part, plain[part], shifted, centres.T

    def strip(self, t: float, nats: float, highest: float = math.inf) -> Shift:
        """The strip 0 <= Im x <= height in which the trapezoid rule needs the fewest nodes."""
        highest = min(highest, self._highest, math.sqrt(2 * nats))
        if (key := (t, nats, highest)) not in self._strips:
            heights = highest * _STRIPS
            part, plain, shifted, centres = self._shifted(t, heights, nats + 2 * _SPAN_NATS)
            log_floor = float(log_sum_exp(plain + self._log_widths[part])) - nats
            log_masses = log_sum_exp(shifted + self._log_widths[part])
            steps = math.pi * heights / (log_masses - log_floor + _STEP_NATS)
            best = int(steps.argmax())
            spans = spans_where(self.x[part], shifted[best] > log_floor - _SPAN_NATS)
            height, log_mass, step = (float(values[best]) for values in (heights, log_masses, steps))
            self._strips[key] = Shift(height, centres[best].tolist(), spans, log_floor, log_mass, step)
        return self._strips[key]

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
        middle = np.array([strip.height / 2])
        damping = (self._sides[0].arguments(middle, part) - self._sides[1].arguments(middle, part))[0]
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

    def envelopes(self, t: float, depth: float = _USUAL_DECAY) -> "Envelopes":
        """The bounds on |M(t + is)| that a range of shifts give, down to exp(-depth) of M(t)."""
        known = self._envelopes
        if known is None or known.t != t or known.depth < depth:
            heights, arguments = self._shifts
            part, plain, shifted, centres = self._shifted(t, heights, depth)
            grid = self.x[part], self._log_widths[part]
            known = self._envelopes = Envelopes(
                self, t, depth, *grid, heights, centres, plain, shifted, arguments[:, part]
            )
        return known

    @cached_property
    def _shifts(self) -> tuple[Floats, Floats]:
        """The shifts of an envelope, and Im L on each. They are the same for every tilt."""
        count, (upper, lower) = math.log(_LOWEST / self._highest, _ENVELOPE_RATIO), self._sides
        heights = self._highest * _ENVELOPE_RATIO ** np.arange(count)
        return heights, upper.arguments(heights, slice(None)) - lower.arguments(heights, slice(None))


@dataclass(frozen=True)
class Envelopes:
    """For each shift, the log integrand and the rate at which it falls with the height s."""

    sketch: RatioSketch
    t: float
    depth: float
    x: Floats
    log_widths: Floats
    heights: Floats
    centres: Floats
    plain: Floats
    shifted: Floats
    arguments: Floats

    @cached_property
    def _log_mgf(self) -> float:
        return float(log_sum_exp(self.plain + self.log_widths))

    def log_bounds(self, height: float) -> Floats:
        """The logarithm of the bound at ``height`` from each shift."""
        bounds = log_sum_exp(self.shifted + self.log_widths - height * self.arguments)
        return bounds.clip(self._log_mgf - self.depth)

    def _least_bound(self, height: float) -> float:
        """The least of them, sought first among the shifts near the one that was best last time."""
        near = slice(*self._near)
        bounds = log_sum_exp(self.shifted[near] + self.log_widths - height * self.arguments[near])
        best = int(bounds.argmin())
        if (near.start and best == 0) or (near.stop < len(self.heights) and best == len(bounds) - 1):
            self._near[:] = 0, len(self.heights)
            return self._least_bound(height)
        self._near[:] = max(near.start + best - _NEAR_SHIFTS, 0), near.start + best + _NEAR_SHIFTS + 1
        return max(float(bounds[best]), self._log_mgf - self.depth)

    @cached_property
    def _near(self) -> list[int]:
        return [0, _FIRST_SHIFTS]

    def _deeper(self, log_bound: float) -> "Envelopes | None":
        """The whole picture, if this bound is too small for the part of the grid that is here."""
        shallow = self.depth < _DEEPEST_DECAY and log_bound < self._log_mgf - self.depth / 2
        return self.sketch.envelopes(self.t, _DEEPEST_DECAY) if shallow else None

    def expected(self, height: float) -> float:
        """About the logarithm of the bound that will be proved at this height."""
        bound = self._least_bound(_COARSE_CELLS[2] * height)
        if bound < self._log_mgf - _SLIGHT_DECAY:
            bound = self._least_bound(_FINE_CELLS[2] * height)
        deeper = self._deeper(bound)
        return deeper.expected(height) if deeper else bound

    def best(self, height: float, nats: float) -> Shift:
        """The shift with the least bound, and the cells on which to prove it."""
        slight = self._least_bound(_COARSE_CELLS[2] * height) >= self._log_mgf - _SLIGHT_DECAY
        longest, turn, share = _COARSE_CELLS if slight else _FINE_CELLS
        bounds = self.log_bounds(share * height)
        best = int(bounds.argmin())
        if deeper := self._deeper(bounds[best]):
            return deeper.best(height, nats)
        log_floor = float(bounds[best]) - nats
        keep = self.shifted[best] - share * height * self.arguments[best] > log_floor - _CELL_NATS
        if bounds[best] > self._log_mgf - 1:
            keep |= self.plain > log_floor - _CELL_NATS
        spans = spans_where(self.x, keep)
        length = sum(end - start for start, end in spans)
        cells = min(_MOST_CELLS, _MOST_CELL_TERMS / self.sketch.normals)
        step = max(min(longest, turn / self.sketch.reach), _SHORTEST_CELL, length / cells)
        centres = self.centres[best].tolist()
        return Shift(float(self.heights[best]), centres, spans, log_floor, float(bounds[best]), step)
