"""A picture in floats of how |M(t + is)| falls with s for a ratio of normal mixtures, to plan its proof."""

import math
import sys
from typing import TYPE_CHECKING

import numpy as np

from symdp.accounting.laws.mixture_sketch import Shift, Tilted
from symdp.numeric.cells import Floats, Span, log_sum_exp, spans_where

if TYPE_CHECKING:
    from symdp.accounting.laws.ratio_sketch import RatioSketch

_DEEPEST_DECAY = 12_000.0  # nats; more than the most digits need
_LOWEST = 5e-7  # shift of the output
_ENVELOPE_RATIO = 0.65  # the shifts that are compared for an envelope fall by this ratio
_CELL_NATS = 3  # outputs are kept this far below the floor

# The cells of an envelope, as (longest, longest times the reach, share of the height that their proof keeps).
# A slight decay means many steps and a short line, so that there a few more nodes cost less than fine cells.
_FINE_CELLS, _COARSE_CELLS, _SLIGHT_DECAY = (0.1, 0.07, 0.93), (0.4, 0.25, 0.82), 0.5
_SHORTEST_CELL, _MOST_CELLS = 0.02, 3000
_MOST_STRETCH, _LONGEST_CELL = 4, 2.0  # of a cell that matters little: past these its error grows quickly
_MOST_CELL_TERMS = 60_000  # cells times normals: about a third of a second


class Envelopes:
    """The bounds on |M(t + is)| from a ladder of shifts. Their logarithm is about convex in the shift, so
    the best one is sought from the last, and only the rungs on the way are sketched."""

    def __init__(self, sketch: "RatioSketch", t: float, depth: float, tilted: Tilted) -> None:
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
            taken = own.plain + np.log(np.minimum(np.maximum(decay, sys.float_info.min), 1))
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
