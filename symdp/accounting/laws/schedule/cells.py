"""The steps of a schedule as points (log noise, log odds of the rate), and cells that hold them."""

import math
from collections.abc import Iterable, Sequence
from dataclasses import astuple, dataclass
from fractions import Fraction
from functools import reduce
from itertools import starmap
from operator import mul, truediv
from typing import TypeAlias

import numpy as np
from flint import arb, arb_mat, ctx
from numpy.typing import NDArray

from symdp.accounting.laws.schedule.sums import Fixed, affine, chebyshev_sums, whole_limbs
from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats
from symdp.numeric.turns import cached_property

Places: TypeAlias = NDArray[np.intp]

_PADDING = 1e-11  # takes a box that was drawn in floats safely around its points
# The logarithms of all steps are taken once for up to about ten digits, and then in two machine words.
_SPARE_BITS, _LEAST_BITS = 16, 112
_CHECK_BITS = 80  # resolves the padding
_SPARE_DEGREES = 2
_EXACT_FACTORS = 16  # a product of so few integers is quicker than one of balls
_SHEAR_GAIN = 0.5  # a box leans with its points if that at least halves its height
_RATE_WEIGHT = 0.2  # times the root of the noise: what a width in log odds costs, beside one in log noise


def _logs(ratios: Iterable[tuple[int, int]], odds: bool = False) -> list[arb]:
    return [(arb(top) / (bottom - top if odds else bottom)).log() for top, bottom in ratios]


def _product(factors: list[int]) -> arb:
    starts = range(0, len(factors), _EXACT_FACTORS)
    return reduce(mul, (math.prod(factors[start : start + _EXACT_FACTORS]) for start in starts), arb(1))


class Axis:
    """The logarithm of one parameter of each step, or of its odds."""

    def __init__(self, values: list[tuple[int, int]], labels: Places, odds: bool) -> None:
        """Step i has the fraction ``values[labels[i]]``, and no two values are equal."""
        self.labels, self._ratios, self._odds = labels, values, odds
        self.floats = np.fromiter(starmap(truediv, values), float, len(values))[labels]
        self.logs = np.log(self.floats) - (np.log1p(-self.floats) if odds else 0)
        self._fixed = Fixed(np.empty(0, object), 0, 0)
        self._origin: tuple[Axis, Fraction] | None = None  # of a multiple, which shifts its logarithms

    @classmethod
    def of(cls, values: Sequence[Fraction], odds: bool) -> "Axis":
        """The axis with one value for each step."""
        known: dict[tuple[int, int], int] = {}
        labels = np.array([known.setdefault(value.as_integer_ratio(), len(known)) for value in values])
        return cls(list(known), labels, odds)

    def times(self, factor: Fraction) -> "Axis":
        """For an axis that is not of odds, every value times a positive factor."""
        above, below = factor.as_integer_ratio()
        axis = Axis([(above * top, below * bottom) for top, bottom in self._ratios], self.labels, odds=False)
        axis._origin = self, factor
        return axis

    def equals(self, other: "Axis") -> bool:
        """Whether two axes of one kind are known to have the same values."""
        return self._ratios == other._ratios and np.array_equal(self.labels, other.labels)

    def balls(self, places: Places) -> list[arb]:
        """The logarithms of some steps."""
        return _logs((self._ratios[label] for label in self.labels[places].tolist()), self._odds)

    def fixed(self, places: Places, bits: int) -> Fixed:
        """The same in fixed point, with more than these bits."""
        if self._origin:
            logs = self._origin[0].fixed(places, bits)
            with precision(logs.bits + _SPARE_BITS):
                shift = Fixed.of(_logs([self._origin[1].as_integer_ratio()]), logs.bits)
            return Fixed(logs.midpoints + shift.midpoints, logs.radius + shift.radius, logs.bits)
        if self._fixed.bits <= bits:
            more = _LEAST_BITS if bits < _LEAST_BITS else bits + 4 * _SPARE_BITS
            with precision(more + _SPARE_BITS):
                self._fixed = Fixed.of(_logs(self._ratios, self._odds), more)
        return self._fixed[self.labels[places]]

    def log_complement(self, counts: NDArray[np.int64]) -> arb:
        """For an axis of odds, the sum over the steps of log(1 - rate)."""
        totals = np.zeros(len(self._ratios), np.int64)
        np.add.at(totals, self.labels, counts)
        with precision(ctx.prec + 4 * _SPARE_BITS):
            total = arb(0)
            for count in np.unique(totals).tolist():
                ratios = [self._ratios[label] for label in np.flatnonzero(totals == count).tolist()]
                total += (
                    count * (_product([b - a for a, b in ratios]) / _product([b for _, b in ratios])).log()
                )
            return total

    def constant(self, places: Places) -> bool:
        """Whether these steps have exactly one value."""
        return bool(np.ptp(self.labels[places]) == 0)


@dataclass(frozen=True)
class Box:
    """log noise = ``noise`` + ``width`` x and log odds = ``odds`` + ``lean`` x + ``height`` y, for x and y
    in [-1, 1]. A width or height of 0 says that the steps agree exactly."""

    noise: float
    odds: float
    width: float
    lean: float
    height: float


class Cell:
    """Some steps of a schedule, with a box around them."""

    def __init__(self, noises: Axis, rates: Axis, counts: NDArray[np.int64], places: Places) -> None:
        self._axes, self._all_counts, self.places = (noises, rates), counts, places
        self.counts = counts[places]
        self.size, self.steps = len(places), int(self.counts.sum())
        self._sums: list[tuple[int, arb_mat]] = []

    @cached_property
    def box(self) -> Box:
        """A box that should hold the steps. ``_coordinates`` proves that it does."""
        noises, odds = (axis.logs[self.places] for axis in self._axes)
        flat_noise, flat_rate = (axis.constant(self.places) for axis in self._axes)
        noise, width = (noises.max() + noises.min()) / 2, 0 if flat_noise else np.ptp(noises) / 2 + _PADDING
        lean = 0.0
        if not (flat_noise or flat_rate):
            x = (noises - noise) / width
            slope = float(odds[x.argmax()] - odds[x.argmin()]) / 2
            if np.ptp(odds - slope * x) < _SHEAR_GAIN * np.ptp(odds):
                lean, odds = slope, odds - slope * x
        height = 0 if flat_rate else np.ptp(odds) / 2 + _PADDING * (1 + abs(lean) / (width or 1))
        return Box(*map(float, (noise, (odds.max() + odds.min()) / 2, width, lean, height)))

    @cached_property
    def halves(self) -> "tuple[Cell, ...]":
        """The steps on either side of the middle of the costlier axis. Nothing, if they cannot be parted."""
        noises, odds = (axis.logs[self.places] for axis in self._axes)
        weight = _RATE_WEIGHT * max(np.exp(noises.max() / 2), 1)
        logs = odds if weight * np.ptp(odds) > np.ptp(noises) else noises
        low = logs < (logs.max() + logs.min()) / 2
        sides = (low, ~low) if low.any() else ()
        return tuple(Cell(*self._axes, self._all_counts, self.places[side]) for side in sides)

    def centre(self) -> tuple[arb, arb]:
        """The log noise and the log odds at x = y = 0."""
        box, (noises, rates), first = self.box, self._axes, self.places[:1]
        return (
            arb(box.noise) if box.width else noises.balls(first)[0],
            arb(box.odds) if box.height else rates.balls(first)[0],
        )

    def points(self) -> list[tuple[arb, arb]]:
        """The log noise and the log odds of each step."""
        self._coordinates(_CHECK_BITS)
        return list(zip(*(axis.balls(self.places) for axis in self._axes), strict=True))

    def _coordinates(self, bits: int) -> tuple[Fixed | None, Fixed | None]:
        """x and y of each step, or None for an axis on which they agree."""
        noise, odds, width, lean, height = map(Fraction, astuple(self.box))
        first, second = (axis.fixed(self.places, bits) for axis in self._axes)
        x = affine([(1 / width, first)], -noise / width, bits) if width else None
        slope, y = lean and lean / width, None
        if height:
            y = affine(
                [(1 / height, second), (-slope / height, first)], (slope * noise - odds) / height, bits
            )
        if not all(axis is None or axis.within_one() for axis in (x, y)):
            raise ValueError("a step of the schedule lies outside its box")
        return x, y

    def _held(self, rows: int, columns: int, bits: int) -> list[arb_mat]:
        return [
            own for held, own in self._sums if held >= bits and own.nrows() >= rows and own.ncols() >= columns
        ]

    def has_sums(self, rows: int, columns: int, bits: int) -> bool:
        """Whether these ``sums`` are at hand."""
        return bool(self._held(rows, columns, bits))

    def sums(self, rows: int, columns: int, bits: int) -> arb_mat:
        """The sums over the steps of T_j(x) T_k(y), for j < rows and k < columns, in fixed point with these
        bits. An axis on which the steps agree has only the degree 0."""
        bits = whole_limbs(bits)
        if not self.has_sums(rows, columns, bits):
            # The next request often needs a few degrees more.
            high, wide = (count + _SPARE_DEGREES * (count > 1) for count in (rows, columns))
            with precision(bits + 2 * _SPARE_BITS):
                self._sums.append(
                    (bits, chebyshev_sums(*self._coordinates(bits), self.counts, high, wide, bits))
                )
        return arb_mat([row[:columns] for row in self._held(rows, columns, bits)[-1].tolist()[:rows]])


class Groups:
    """The steps of each label: their ``counts``, and ``ranges`` that hold their noises and their rates."""

    def __init__(self, noises: Axis, rates: Axis, counts: NDArray[np.int64], labels: Places) -> None:
        order = np.argsort(labels, kind="stable")
        starts = np.unique(labels[order], return_index=True)[1]
        self.counts = np.add.reduceat(counts[order], starts)
        # A float is the nearest to its exact value, which therefore lies between that float's neighbours.
        self.ranges: Floats = np.array(
            [
                np.nextafter(extreme.reduceat(axis.floats[order], starts), side)
                for axis in (noises, rates)
                for extreme, side in ((np.minimum, -np.inf), (np.maximum, np.inf))
            ]
        )
