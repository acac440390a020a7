"""Complex balls inside the unit disc, held as arrays of 64-bit integers.

They have 30 or 60 bits where Arb has any number, but NumPy multiplies thousands of them in one call. No float
takes part. Whatever would outgrow an integer raises ``OverflowError``.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from typing import Any, Self, TypeAlias

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

Integers: TypeAlias = NDArray[np.int64]
Whole: TypeAlias = Any
"""``Integers``, or one integer that stands for every entry."""

SHORT, LONG = 30, 60
ONE = 1 << SHORT
_LOW_HALF = ONE - 1
# Of a product. If ``_times`` is too low by up to e, its real part errs by e and the other by 2e: sqrt(5) e.
_ROUNDING = {SHORT: 3, LONG: 5}
FLOORS = 2  # above sqrt(2), which is how far a number can move when both of its parts are rounded down
_SIZE_BITS = 16  # of a size while it multiplies a radius
_WIDEST = {SHORT: 1 << 28, LONG: 1 << 44}  # a radius is at most 1/4, and its products with sizes fit
_BUCKET_BITS = 11  # of a squared modulus, where a table tells the size of its power
_DIGIT_BITS = 6  # of an exponent: a table of 64 powers costs as much as a few rows of them


def _halves(x: Whole, bits: int) -> tuple[Whole, ...]:
    """A factor in parts of 30 bits, the higher first."""
    return (x,) if bits == SHORT else (x >> SHORT, x & _LOW_HALF)


def _times(x: tuple[Whole, ...], y: tuple[Whole, ...]) -> Whole:
    """The product of two factors in fixed point. It is too low by less than 1 for each of their parts."""
    if len(x) == 1:
        return (x[0] * y[0]) >> SHORT
    return x[0] * y[0] + ((x[0] * y[1] + x[1] * y[0]) >> SHORT)


def above(value: Whole, bits: Whole) -> Whole:
    """The least whole number above value/2^bits."""
    return (value >> bits) + 1


def product_radius(
    first_size: Whole, first_radius: Whole, second_reach: Whole, second_radius: Whole
) -> Whole:
    """Bound the distance of a product from that of the midpoints. A *reach* is a size plus its radius."""
    return first_size * second_radius + second_reach * first_radius


def total(values: Integers) -> int:
    """The exact sum of fewer than 2^30 integers."""
    return (int((values >> SHORT).sum()) << SHORT) + int((values & _LOW_HALF).sum())


def units(bound: arb, bits: int) -> int:
    """A whole number of 2^-bits that is not below the bound."""
    if not bound < 1:
        raise OverflowError("an error is as large as the unit disc")
    return int((bound.upper() * 2**bits).ceil().fmpz())


def exponent_above(bound: arb) -> int:
    """An e such that 2^e exceeds every modulus in the ball."""
    if not bound.is_finite():
        raise OverflowError("a bound is not finite")
    mantissa, exponent = map(int, bound.abs_upper().man_exp())
    return exponent + mantissa.bit_length()


@dataclass(frozen=True)
class Discs:
    """Numbers within radius/2^bits of (real + i imag)/2^bits, whose moduli are at most size/2^30 <= 1.

    The size bounds the number itself, not its disc. So a midpoint's modulus can be up to 5/4.
    """

    real: Whole
    imag: Whole
    bits: int
    radius: Whole
    size: Whole = ONE

    def __post_init__(self) -> None:
        widest = self.radius if isinstance(self.radius, int) else self.radius.max(initial=0)
        if widest > _WIDEST[self.bits]:
            raise OverflowError(f"a disc is too wide for {self.bits} bits")

    @classmethod
    def of(cls, values: Sequence[acb], shape: tuple[int, ...] = (-1,)) -> Self:
        """Discs around the balls. The caller knows that each stands for a number of modulus at most 1."""
        parts, scale = [part for value in values for part in (value.real, value.imag)], arb(2**LONG)
        if not all(map(arb.is_finite, parts)):
            raise OverflowError("a ball is not finite")
        radius = FLOORS * (units(max(map(arb.rad, parts), default=arb(0)), LONG) + 1)
        floors = np.array([int((part.mid() * scale).floor().fmpz()) for part in parts], np.int64)
        return cls(floors[::2].reshape(shape), floors[1::2].reshape(shape), LONG, radius)

    @classmethod
    def joined(cls, rows: Sequence["Discs"]) -> Self:
        """Rows with the same bits, end to end. They forget their sizes."""
        parts = [np.broadcast_arrays(own.real, own.imag, own.radius) for own in rows]
        real, imag, radius = map(np.concatenate, zip(*parts, strict=True))
        return cls(real, imag, rows[0].bits, radius)

    def __getitem__(self, places: Any) -> "Discs":
        real, imag, radius, size = (
            own if isinstance(own, int) else own[places]
            for own in (self.real, self.imag, self.radius, self.size)
        )
        return Discs(real, imag, self.bits, radius, size)

    def at_most(self, bits: int) -> "Discs":
        """The same numbers, with no more than these bits."""
        if self.bits <= bits:
            return self
        radius = above(self.radius, SHORT) + FLOORS
        return Discs(self.real >> SHORT, self.imag >> SHORT, SHORT, radius, self.size)

    def __mul__(self, other: "Discs") -> "Discs":
        if (bits := self.bits) != other.bits:
            raise ValueError("discs multiply only at the same bits")
        first, second = (above(own.size, SHORT - _SIZE_BITS) for own in (self, other))
        reach = second + above(other.radius, bits - _SIZE_BITS)
        radius = above(product_radius(first, self.radius, reach, other.radius), _SIZE_BITS) + _ROUNDING[bits]
        a, b = _halves(self.real, bits), _halves(self.imag, bits)
        c, d = (a, b) if other is self else (_halves(other.real, bits), _halves(other.imag, bits))
        imag = 2 * _times(a, b) if other is self else _times(a, d) + _times(b, c)
        return Discs(_times(a, c) - _times(b, d), imag, bits, radius, sizes(self.size, other.size))

    def __pow__(self, count: int) -> "Discs":
        """For a count >= 1."""
        power = self
        for bit in f"{count:b}"[1:]:
            power = power * power * self if bit == "1" else power * power
        return power

    def size_of_power(self, count: int) -> Integers:
        """The size of the power of each disc, much sooner than the power. Needs one radius for all."""
        short = self.at_most(SHORT)
        if count == 1:
            return np.asarray(np.minimum(np.abs(short.real) + np.abs(short.imag) + short.radius, ONE))
        return np.asarray(_powers_by_bucket(self.bits, self.radius, count).size.take(short._buckets()))

    def narrow_power(self, count: int) -> "Discs":
        """The power, in which each disc is as much narrower as its number is small. Needs one radius too."""
        if count == 1:
            return replace(self, size=self.size_of_power(1))
        power, buckets = self**count, self.at_most(SHORT)._buckets()
        table = _powers_by_bucket(self.bits, self.radius, count)
        return replace(power, radius=table.radius.take(buckets), size=table.size.take(buckets))

    def _buckets(self) -> Integers:
        return np.asarray((self.real * self.real + self.imag * self.imag) >> (LONG - _BUCKET_BITS))


def sizes(first: Whole, second: Whole) -> Whole:
    """The size of a product."""
    return (first * second + _LOW_HALF) >> SHORT


@cache
def _bucket_tops() -> Integers:
    """For each bucket, a whole number above the moduli of its midpoints. Those are below 5/4 and a bit."""
    squares = ((k + 1) << (LONG - _BUCKET_BITS) for k in range(2 << _BUCKET_BITS))
    return np.array([math.isqrt(square) + 1 for square in squares], np.int64)


@lru_cache(maxsize=64)
def _powers_by_bucket(bits: int, radius: int, count: int) -> Discs:
    """The radii and sizes of powers. They follow from those of the base, whatever its midpoint."""
    tops = np.minimum(_bucket_tops() + Discs(0, 0, bits, radius).at_most(SHORT).radius, ONE)
    return Discs(0, 0, bits, radius, tops) ** count


def polynomial(coefficients: Discs, places: Integers) -> Discs:
    """The values at places/2^60, which lie in [-1, 1]. The coefficients' moduli add up to at most 1."""
    bits, parts = coefficients.bits, []
    halves = _halves(places >> (LONG - bits), bits)
    for row in (coefficients.real.tolist(), coefficients.imag.tolist()):
        value = np.full(len(places), row[-1], np.int64)
        for own in row[-2::-1]:
            value = _times(_halves(value, bits), halves) + own
        parts.append(value)
    # Each step errs by its coefficient's radius, and by sqrt(2) for each half of its product. Short places
    # are rounded too, which adds 1.
    return Discs(
        parts[0], parts[1], bits, len(coefficients.real) * (coefficients.radius + FLOORS + len(halves))
    )


@dataclass(frozen=True)
class Powers:
    """exp(k rate) for several rates whose real parts are at most 0. There is a table for each digit of k.

    The axes of ``tables`` are the value of a digit, its place and the rate.
    """

    tables: Discs

    @classmethod
    def of(cls, rates: Sequence[acb], stop: int) -> Self:
        """For each k below ``stop``."""
        digits = range(0, stop.bit_length(), _DIGIT_BITS)
        seeds = [(rate * 2**digit).exp() for digit in digits for rate in rates]
        tables = Discs.of(seeds, (1, len(digits), len(rates)))
        for _ in range(_DIGIT_BITS):
            more = tables * tables[-1]
            real, imag = np.concatenate((tables.real, more.real)), np.concatenate((tables.imag, more.imag))
            tables = Discs(real, imag, LONG, more.radius)  # which is the wider of the two
        # These are the powers from 1 to 64. The last makes way for the power 0.
        real, imag = np.roll(real, 1, 0), np.roll(imag, 1, 0)
        real[0], imag[0] = 1 << LONG, 0
        return cls(replace(tables, real=real, imag=imag))

    def only(self, places: Integers, bits: int) -> "Powers":
        """Those of some of the rates, with these bits."""
        # Indexing would lay the result out rate by rate, and rows are read across the rates.
        real, imag = self.tables.real.take(places, -1), self.tables.imag.take(places, -1)
        return Powers(replace(self.tables, real=real, imag=imag).at_most(bits))

    def rows(self, exponents: Integers, first: Discs | None = None, digit: int = 0) -> Discs:
        """A row for each of the exponents, times the row ``first``. Neighbours share their leading digits."""
        tables = self.tables
        if digit == tables.real.shape[1]:
            raise ValueError("an exponent is outside the tables")
        leading, places = np.unique(exponents >> _DIGIT_BITS, return_inverse=True)
        digits = exponents & ((1 << _DIGIT_BITS) - 1)
        if leading.any():
            rows = self.rows(leading, first, digit + 1)[places]
        elif first is None:
            return tables[digits, digit]
        else:
            rows = first[None][places]
        return rows * tables[digits, digit] if digits.any() else rows
