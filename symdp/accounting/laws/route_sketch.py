"""How high above the real axis the outputs of a ratio of normal mixtures may go, in floats.

A mixture has zeros above each output at which one of its normals takes over from another. With little noise
they are low, and far apart. A route keeps under them, and rises in between.
"""

import math
from collections.abc import Sequence
from itertools import pairwise
from typing import NamedTuple

import numpy as np

from symdp.accounting.laws.boxes import Box, Parts, Window
from symdp.numeric.cells import Span, rough_log

_PRESENT, _JOINING = 3.0, 2.5  # nats below the largest term: one that lowers a ceiling, or joins a window
_WIDEST_TURN = 2.9  # height * spread stays this far below pi
_TILTED_TURN = 8  # and below this over the root of a negative power, which then loses few nats
_SAME_CEILING = 1.3  # neighbouring stretches whose ceilings are within this ratio are one
_TOP, _RAMP = 2.0, 0.5  # the height of a path where nothing limits it, and its slope on the way there
_PANEL_LENGTH, _RAMP_GROWTH = 4.8, 6  # a panel is this many times its height, and on a ramp rises this much
_DEEP_PANELS = 3  # for the outputs deep in the crowd
_CROWD_NATS = (1.5, 3, 4, 5, 6, 7, 8, 10, 12, 15, 20, 30)  # its cuts, by how far the loss has fallen
_MOST_TERMS, _TREAD_GROWTH = 1500, 0.3  # treads times normals; and stretches in a tread, for each before
_FAR = 1e300  # stands for an infinite output


class Stretch(NamedTuple):
    """Outputs above which the integrand is analytic up to the ``ceiling``."""

    start: float
    end: float
    ceiling: float


class _Terms:
    """The logarithms of the terms of one mixture, which are lines in the output."""

    def __init__(self, parts: Parts) -> None:
        self.means = [float(mean) for _, mean in parts]
        self.levels = [rough_log(weight) - float(mean) ** 2 / 2 for weight, mean in parts]

    def gaps(self, x: float) -> list[float]:
        """How far each term is below the largest."""
        if not math.isfinite(x):
            return [_FAR * (mean != self.means[-(x > 0)]) for mean in self.means]
        logs = [level + mean * x for level, mean in zip(self.levels, self.means, strict=True)]
        peak = max(logs)
        return [peak - own for own in logs]

    def spread(self, x: float, depth: float) -> tuple[float, float]:
        """The least and the greatest mean of the terms within ``depth`` of the largest."""
        present = [mean for mean, gap in zip(self.means, self.gaps(x), strict=True) if gap <= depth]
        return present[0], present[-1]

    def changes(self) -> list[float]:
        """The outputs at which a term becomes present, or ceases to be."""
        rises = np.subtract.outer(self.means, self.means)
        with np.errstate(all="ignore"):
            meets = -(np.subtract.outer(self.levels, self.levels) + _PRESENT) / rises
        starts = np.where(rises > 0, meets, -np.inf).max(axis=1)
        ends = np.where(rises < 0, meets, np.inf).min(axis=1)
        return [x for own in zip(starts.tolist(), ends.tolist(), strict=True) if own[0] < own[1] for x in own]

    def window(self, start: float, end: float, reach: float, outwards: int) -> Window:
        """The terms that matter on a cell, as far as the reach allows. And all it allows ``outwards``."""
        left, right = self.gaps(start), self.gaps(end)
        first, last = left.index(0), right.index(0)
        others = [(left[k] * (outwards >= 0), first - k, k) for k in range(first)]
        others += [(right[k] * (outwards <= 0), k - last, k) for k in range(last + 1, len(right))]
        for _, _, k in sorted(own for own in others if own[0] < _JOINING):
            if reach * (self.means[max(last, k)] - self.means[min(first, k)]) < _WIDEST_TURN:
                first, last = min(first, k), max(last, k)
        return first, last


class Route:
    """The stretches of two mixtures, and paths above them."""

    def __init__(self, upper: Parts, lower: Parts) -> None:
        self._sides = _Terms(upper), _Terms(lower)
        cuts = sorted({-math.inf, math.inf, *(x for side in self._sides for x in side.changes())})
        self._cells = [
            (start, end, [side.spread((start + end) / 2, _PRESENT) for side in self._sides])
            for start, end in pairwise(cuts)
        ]
        crowded = [(start, end) for start, end, (ups, downs) in self._cells if ups[0] == downs[1]]
        self.crowd: Span = (crowded[0][0], crowded[-1][1]) if crowded else (math.nan, math.nan)
        """The outputs at which both mixtures have their normal with the mean 0 present. NaN if none."""

    def box(self, start: float, end: float, low: float, high: float, wide: bool = False) -> Box:
        """The box with its windows. ``wide`` ones prove more of Im L, and less of the modulus."""
        (upper, lower), reach = self._sides, max(-low, high)
        windows = upper.window(start, end, reach, wide), lower.window(start, end, reach, -wide)
        return Box(start, end, low, high, windows)

    def stretches(self, t: float, top: float) -> list[Stretch]:
        """The real line in stretches with ceilings of at most ``top``."""
        turns = [min(_WIDEST_TURN, _TILTED_TURN / math.sqrt(max(-power, 1))) for power in (1 + t, -t)]
        # Nothing damps the crowded outputs, so there even a small term must not turn the loss back.
        left, right = self.crowd
        found: list[Stretch] = []
        for start, end, spreads in self._cells:
            if left <= start and end <= right:
                spreads = [
                    (0, self._sides[0].spread(right, _PRESENT)[1]),
                    (self._sides[1].spread(left, _PRESENT)[0], 0),
                ]
            own = min([top, *(turn / (b - a) for turn, (a, b) in zip(turns, spreads, strict=True) if a < b)])
            if found and own / _SAME_CEILING < found[-1].ceiling < own * _SAME_CEILING:
                start, _, before = found.pop()
                own = min(own, before)
            found.append(Stretch(start, end, own))
        return found

    def crowd_cuts(self) -> list[float]:
        """Cells for the crowd. Near each finite end, where the loss changes, they are short."""
        left, right = self.crowd
        (ups, downs), cuts = (side.means for side in self._sides), {left, right}
        for end, mean in ((left, downs[-2:][0]), (right, ups[:2][-1])):
            cuts |= {end - nats / mean for nats in _CROWD_NATS if mean and left < end - nats / mean < right}
        return sorted(cuts)

    def stairs(self, t: float, span: Span, top: float) -> tuple[list[float], list[float]] | None:
        """Where the ceiling changes in a span, and the ceilings. None if the span meets the crowd."""
        if span[0] < self.crowd[1] and span[1] > self.crowd[0]:
            return None
        inside = [own for own in self.stretches(t, top) if own.start < span[1] and own.end > span[0]]
        # Each tread costs a pass over all the normals. Past so many, a tread spans ever more stretches.
        way = -1 if span[1] < math.inf else 1
        inside, treads, done = inside[::way], [], 0
        plenty = _MOST_TERMS / sum(len(side.means) for side in self._sides)
        while done < len(inside):
            group = inside[done : done + (math.ceil(done * _TREAD_GROWTH) if done > plenty else 1)][::way]
            start, end, done = group[0].start, group[-1].end, done + len(group)
            ceilings = [own.ceiling for own in group]
            spreads = (
                side.spread(end, _PRESENT)[1] - side.spread(start, _PRESENT)[0] for side in self._sides
            )
            spread = max(spreads) if len(group) > 1 else 0
            treads.append(Stretch(start, end, min(*ceilings, _WIDEST_TURN / spread if spread else top)))
        treads = treads[::way]
        return [span[0], *(own.end for own in treads[:-1]), span[1]], [own.ceiling for own in treads]

    def path(self, t: float, height: float, span: Span) -> list[complex]:
        """The corners of a path from one end of the span to the other, halfway up to the ceilings."""
        if not height:
            return [*map(complex, span)]
        inside = [
            Stretch(max(start, span[0]), min(end, span[1]), ceiling / 2)
            for start, end, ceiling in self.stretches(t, 2 * _TOP)
            if start < span[1] and end > span[0]
        ]
        joints = [
            inside[0].ceiling,
            *(min(a.ceiling, b.ceiling) for a, b in pairwise(inside)),
            inside[-1].ceiling,
        ]
        corners = [complex(span[0]), complex(span[0], joints[0])]
        for (start, end, ceiling), (before, after) in zip(inside, pairwise(joints), strict=True):
            top = min(ceiling, (before + after + _RAMP * (end - start)) / 2)
            if top > max(before, after) * _SAME_CEILING or ceiling == max(before, after) == top:
                corners += [
                    complex(start + (top - before) / _RAMP, top),
                    complex(end - (top - after) / _RAMP, top),
                ]
            corners.append(complex(end, after))
        return [*dict.fromkeys(corners), complex(span[1])]

    def panel_count(self, corners: Sequence[complex], height: float) -> float:
        """About how many panels a path takes. Its two ends carry no mass."""
        count, (left, right) = 0.0, self.crowd
        # Deep in the crowd the loss is constant, and a panel may be long however low it is.
        gap = min(abs(mean) for side in self._sides for mean in side.means if mean)
        shallow = (2 * _PRESENT + math.log1p(height)) / gap
        for first, second in pairwise(corners[1:-1]):
            (low, high), length = sorted((first.imag, second.imag)), abs(second - first)
            if high > low * _SAME_CEILING:
                count += 1 / 2 + math.log(high / low, _RAMP_GROWTH)
            elif left <= first.real < right and length > shallow:
                count += _DEEP_PANELS + shallow / low / _PANEL_LENGTH
            elif length:
                count += 1 / 2 + length / low / _PANEL_LENGTH
        return count
