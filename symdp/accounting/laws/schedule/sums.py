"""Sums of Chebyshev polynomials over very many points, in balls of fixed point.

One ball for each point and degree would take most of a long schedule's time. So the midpoints of a whole row
are held as integers in numpy, with one radius for them all.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import repeat
from operator import mul
from typing import Any

import numpy as np
from flint import arb, arb_mat
from numpy.typing import NDArray

# A sum of _CHUNK products of two limbs is a whole number below 2^53. A float holds that and every partial
# sum exactly, so the quick product of matrices of floats never rounds.
_LIMB, _CHUNK = 20, 2048
_MASK, _LARGEST_LIMB = (1 << _LIMB) - 1, 2 << _LIMB
_WORD = 3  # limbs that are cut from a Python integer at once


def whole_limbs(bits: float) -> int:
    """At least this many bits, as a multiple of those of a limb."""
    return _LIMB * math.ceil(bits / _LIMB)


@dataclass(frozen=True)
class Fixed:
    """Numbers that, times 2^``bits``, are within ``radius`` of these Python integers."""

    midpoints: NDArray[Any]
    radius: int
    bits: int

    @classmethod
    def of(cls, values: Sequence[arb], bits: int) -> "Fixed":
        """Numbers in these balls."""
        scaled = list(map(mul, values, repeat(arb(1 << bits))))
        # The radius of a sum is at least that of each term, and has few enough bits for a float.
        radius = math.ceil(float(sum(scaled, arb(0)).rad())) + 1
        floors: Any = map(arb.unique_fmpz, map(arb.floor, map(arb.mid, scaled)))
        return cls(np.fromiter(map(int, floors), object, len(scaled)), radius, bits)

    def __getitem__(self, places: NDArray[np.intp] | slice) -> "Fixed":
        return Fixed(self.midpoints[places], self.radius, self.bits)

    def within_one(self) -> bool:
        """Whether every number is proved to lie in [-1, 1]."""
        return bool(max(self.midpoints.max(), -self.midpoints.min()) + self.radius <= 1 << self.bits)


def affine(terms: Sequence[tuple[Fraction, Fixed]], offset: Fraction, bits: int) -> Fixed:
    """The offset plus the sum of each factor times its numbers."""
    slopes = [(factor * Fraction(1 << bits, 1 << own.bits), own) for factor, own in terms if factor]
    offset *= 1 << bits
    common = math.lcm(offset.denominator, *(slope.denominator for slope, _ in slopes))
    total: Any = sum((int(slope * common) * own.midpoints for slope, own in slopes), int(offset * common))
    return Fixed(total // common, math.ceil(sum(abs(slope) * own.radius for slope, own in slopes)) + 1, bits)


@dataclass(frozen=True)
class Row:
    """Numbers from -1 to 1. Times ``one``, each is within ``radius`` of the sum of ``limbs[i]`` 2^(20 i)."""

    limbs: NDArray[np.int64]
    radius: int

    @classmethod
    def of(cls, numbers: Fixed) -> "Row":
        """Needs ``whole_limbs``. Only the last limb has a sign."""
        count, rest, limbs = numbers.bits // _LIMB, numbers.midpoints, list[NDArray[np.int64]]()
        while len(limbs) + _WORD < count:
            limbs += _cut(rest & (1 << _LIMB * _WORD) - 1, _WORD)
            rest = rest >> _LIMB * _WORD
        return cls(np.array(limbs + _cut(rest, count - len(limbs))), numbers.radius)

    @property
    def one(self) -> int:
        return 1 << _LIMB * len(self.limbs)

    def times(self, other: "Row", factor: int = 1, less: "Row | None" = None) -> "Row":
        """``factor`` times the product, minus ``less``. The caller knows that this is from -1 to 1."""
        limbs = len(self.limbs)
        wide = np.zeros((2 * limbs, self.limbs.shape[1]), np.int64)
        for i, limb in enumerate(factor * self.limbs):
            wide[i : i + limbs] += limb * other.limbs
        if less:
            wide[limbs:] -= less.limbs
        for i in range(2 * limbs - 1):
            wide[i + 1] += wide[i] >> _LIMB
        wide[limbs:-1] &= _MASK
        # Dropping the lower half rounds down by less than 1.
        radius = (
            factor * product_radius(self.radius, other.radius, self.one) + (less.radius if less else 0) + 1
        )
        if radius >= self.one:  # below that, no limb can overflow
            raise ValueError("a row of fixed point has lost all its bits")
        return Row(wide[limbs:], radius)


def product_radius(first: Any, second: Any, one: int) -> Any:
    """The radius of a product, before it is rounded: (1 + a) (1 + b) - 1 for the radii a and b."""
    return first + second + first * second // one + 1


def _cut(words: NDArray[Any], limbs: int) -> list[NDArray[np.int64]]:
    short = words.astype(np.int64)
    return [*((short >> _LIMB * i) & _MASK for i in range(limbs - 1)), short >> _LIMB * (limbs - 1)]


def _chebyshev(one: Row, x: Row, count: int) -> list[Row]:
    """T_k(x) for k < count, by T_(m + n) = 2 T_m T_n - T_(m - n). The radius grows like k^2.2."""
    rows = [one, x]
    for k in range(2, count):
        rows.append(rows[k // 2].times(rows[k - k // 2], 2, rows[k % 2]))
    return rows[:count]


def _dot_products(first: list[Row], second: list[Row]) -> NDArray[Any]:
    """The exact dot product of the midpoints of each row of ``first`` with each of ``second``."""
    left, right = (np.concatenate([row.limbs for row in rows], dtype=float) for rows in (first, second))
    if max(np.abs(left).max(), np.abs(right).max()) > _LARGEST_LIMB or left.shape[1] > _CHUNK:
        raise ValueError("these rows of fixed point are too large for an exact product")
    limbs = len(first[0].limbs)
    pairs = (left @ right.T).astype(np.int64).reshape(len(first), limbs, len(second), limbs)
    wide = np.zeros((len(first), len(second), 2 * limbs - 1), np.int64)
    for i in range(limbs):
        wide[..., i : i + limbs] += pairs[:, i]
    return np.asarray(wide.astype(object) @ np.array([1 << _LIMB * i for i in range(2 * limbs - 1)], object))


def chebyshev_sums(
    x: Fixed | None, y: Fixed | None, counts: NDArray[np.int64], rows: int, columns: int, bits: int
) -> arb_mat:
    """The sums of count T_j(x) T_k(y), for j < rows and k < columns.

    Needs positive counts, and coordinates in [-1, 1] with these bits. One that is None has only the degree 0.
    """
    unit, (midpoints, radii) = 1 << bits, np.zeros((2, rows, columns), object)
    for start in range(0, len(counts), _CHUNK):
        own = slice(start, start + _CHUNK)
        size, scale = len(counts[own]), int(counts[own].max())
        one = Row(Row.of(Fixed(np.array([unit], object), 0, bits)).limbs.repeat(size, axis=1), 0)
        first, second = (
            [one] if axis is None else _chebyshev(one, Row.of(axis[own]), count)
            for axis, count in ((x, rows), (y, columns))
        )
        if counts[own].min() < scale:
            shares = Row.of(Fixed(counts[own].astype(object) * unit // scale, 1, bits))
            second = [row.times(shares) for row in second]
        midpoints += scale * _dot_products(first, second)
        radii += scale * size * product_radius(_radii(first)[:, None], _radii(second), unit)
    return arb_mat(np.frompyfunc(arb, 2, 1)(midpoints, radii * unit).tolist()) * (1 / arb(unit * unit))


def _radii(rows: list[Row]) -> NDArray[Any]:
    return np.array([row.radius for row in rows], object)
