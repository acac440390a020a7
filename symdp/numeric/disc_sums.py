"""Sums of exponentials at millions of equally spaced points, as products of matrices of ``Discs``.

Each factor is cut into *limbs*: whole numbers so short that no sum of their products passes 2^53. A float
holds every such number exactly, so NumPy's quick product of matrices of floats never rounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple, TypeAlias

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.numeric.balls import ball, complex_error, precision
from symdp.numeric.discs import (
    FLOORS,
    LONG,
    SHORT,
    Discs,
    Integers,
    Powers,
    Whole,
    above,
    exponent_above,
    total,
    units,
)

_Limb: TypeAlias = NDArray[np.complex128]

_EXACT_BITS = 53
# A term below 2^-e gives its two factors 51 - e bits in all. The two parts of each add up to less than twice
# its unit, if it has 3 bits or more. So terms whose 2^-e add up to at most 1 give a sum below 2^53.
_SUM_BITS, _LIGHTEST = 51, 45
_MOST_LIFT = 12  # bits by which the moduli of the terms may exceed 1 together
_KEPT_BITS = {SHORT: 26, LONG: 42}  # what is left out is about as small as what the limbs lose
_FEW_TERMS = 32  # so few take less time, even at ``LONG`` bits, than what is done with their sum
_MOST_GIANTS = 2**17  # at a time: larger arrays leave the cache, and take twice as long
_STAGE_RATIO = 4  # the terms that are alive at one k are kept until it has fallen this far
_TWO_FLOORS = 3  # above 2 sqrt(2): the two products that make a long sum are each rounded down

_SHORTEST_ROW, LONGEST_ROW = 64, 512
_PHASE_LIMB, _PHASE_LIMBS = 12, 4  # a row's sum has 9 bits of length, 31 of a coefficient and 13 of a limb
_TURN_BITS = 128  # of a turn, which 63 bits of an exponent magnify
_ROW_BITS = 10  # a row of midpoints adds up to less than 2^10


def _nearest(values: Integers, dropped: Whole) -> Integers:
    """The whole numbers nearest to values/2^dropped, for dropped >= 1."""
    return np.asarray(((values >> (dropped - 1)) + 1) >> 1)


def _limbs(discs: Discs, bits: Whole, width: int = 0, count: int = 1) -> list[_Limb]:
    """The midpoints in units of 2^-bits, and then what is left of them, ``width`` bits at a time."""
    rest = [_nearest(part, discs.bits - bits - width * (count - 1)) for part in (discs.real, discs.imag)]
    limbs = [np.empty(rest[0].shape, complex) for _ in range(count)]
    for limb in limbs[:0:-1]:
        higher = [_nearest(part, width) for part in rest]
        limb.real, limb.imag = (part - (high << width) for part, high in zip(rest, higher, strict=True))
        rest = higher
    limbs[0].real, limbs[0].imag = rest
    return limbs


def _dot(first: _Limb, second: _Limb) -> _Limb:
    """The product of two matrices. It is exact if that of their |real| + |imag| has no entry above 2^53."""
    return first @ second


def _shifted(sums: _Limb, bits: int) -> Integers:
    """The sums times 2^bits, rounded down: each real part, and then its imaginary part."""
    parts = sums.ravel().view(np.float64).astype(np.int64)
    return np.left_shift(parts, bits, out=parts) if bits > 0 else np.right_shift(parts, -bits, out=parts)


class _Stage:
    """The sums of shares[j] * 2^-depths[j] * exp(k rates[j]), for some terms of an ``ExponentialRows``.

    With k = start + b, a term is a *giant*, its share times the power at the start of a row, times a *baby*,
    the power at b, which all rows share. Short discs have one limb, and long ones a second, ``_width`` bits
    finer. The first limbs of a giant and a baby have 51 - depth bits together, so all products have one unit.
    """

    def __init__(self, powers: Powers, shares: Discs, depths: Integers, length: int) -> None:
        self._powers, self._shares, self._depths, self.length = powers, shares, depths, length
        self._giant_bits, self._baby_bits = (_SUM_BITS - depths) // 2, (_SUM_BITS - depths + 1) // 2
        self._count, self._width = (1, 0)
        if shares.bits == LONG:
            # The parts of a second limb add up to at most 2^width, and those of a term's two first limbs to
            # less than 4 * 2^baby_bits.
            firsts = total(4 << self._baby_bits)
            self._count, self._width = 2, min(_EXACT_BITS - firsts.bit_length(), SHORT)
        babies = powers.rows(np.arange(length))
        self._baby_slips = self._slips(babies, self._baby_bits)
        self._babies = np.hstack(_limbs(babies, self._baby_bits, self._width, self._count)).T

    def _slips(self, discs: Discs, bits: Integers) -> Integers:
        """How far the limbs of each term may be from its number, in units of 2^-60."""
        rounding = 3 << (LONG - bits - self._width - 2)  # 3/4 of the last limb's unit is above sqrt(2)/2
        return np.asarray((discs.radius << (LONG - discs.bits)) + rounding)

    def sums(self, starts: Integers, lift: int, error: int) -> Discs:
        """The sums times 2^lift, for numbers that are ``error``/2^60 farther off still."""
        most = max(_MOST_GIANTS // max(len(self._depths), 1), 1)
        parts = [self._sums(starts[k : k + most], lift, error) for k in range(0, len(starts), most)]
        if len(parts) == 1:
            return parts[0]
        real, imag = np.concatenate([own.real for own in parts]), np.concatenate([own.imag for own in parts])
        return Discs(real, imag, parts[0].bits, max(own.radius for own in parts))

    def _sums(self, starts: Integers, lift: int, error: int) -> Discs:
        giants, bits = self._powers.rows(starts, self._shares), self._shares.bits
        limbs, shift = _limbs(giants, self._giant_bits, self._width, self._count), bits + lift - _SUM_BITS
        parts = _shifted(_dot(limbs[0], self._babies[: len(self._depths)]), shift)
        if bits == LONG:
            parts += _shifted(_dot(np.hstack(limbs[::-1]), self._babies), shift - self._width)
        first, second = self._slips(giants, self._giant_bits), self._baby_slips
        slips = first + second + above(first, SHORT) * above(second, SHORT)
        # The product of two second limbs is left out. It is at most half a unit of the sum.
        lost = total(above(slips, self._depths)) + (len(slips) << (LONG - _SUM_BITS - 1))
        return Discs(parts[::2], parts[1::2], bits, above((lost << lift) + error, LONG - bits) + _TWO_FLOORS)


class _Choice(NamedTuple):
    """The terms that are ``alive`` for these bits from k = ``least`` on. The others add to the ``error``."""

    bits: int
    least: int
    alive: Integers
    stage: _Stage
    error: int


class ExponentialRows:
    """The sums over j of weights[j] * exp(k rates[j]), in rows of ``length`` values of k.

    No rate has a positive real part. Each sum stands for a number within ``error`` of it, whose modulus is at
    most 1. No row starts at ``stop`` or later.

    Each weight is held as share * 2^(lift - depth). A share's modulus is below 1, and the *lift* is so large
    that the 2^-depth add up to at most 1.
    """

    def __init__(
        self, weights: Sequence[acb], rates: Sequence[acb], error: arb, stop: int, length: int
    ) -> None:
        moduli, kept, depths = [weight.abs_upper() for weight in weights], [], []
        least = arb(2) ** -_KEPT_BITS[LONG] / max(len(weights), 1)
        for place, modulus in enumerate(moduli):
            if modulus < least:
                error += modulus
            else:
                kept.append(place)
                depths.append(-exponent_above(modulus))
        # The first summand leaves room for the terms whose depths are cut to the lightest.
        masses = sum((arb(2) ** -depth for depth in depths), arb(2) ** -_MOST_LIFT)
        self._lift = max(exponent_above(masses), 0)
        self._depths = np.minimum(np.array(depths, np.int64) + self._lift, _LIGHTEST)
        if self._lift > _MOST_LIFT or total(1 << (_LIGHTEST - self._depths)) > (1 << _LIGHTEST):
            raise OverflowError("the terms of a sum cancel too much")
        scales = (arb(2) ** (depth - self._lift) for depth in self._depths.tolist())
        self._shares = Discs.of([weights[place] * scale for place, scale in zip(kept, scales, strict=True)])
        self._powers = Powers.of([rates[place] for place in kept], stop + length)
        self._error, self._length = units(error, LONG), length
        self._chosen: _Choice | None = None

    def _choose(self, bits: int, least: int) -> _Choice:
        """No term grows with k, so its modulus at ``least`` bounds it from there on."""
        here = self._powers.rows(np.array([least]), self._shares)[0]
        masses = above(np.abs(here.real) + np.abs(here.imag) + here.radius, self._depths)
        order = masses.argsort()
        light = np.cumsum(masses[order]) < (1 << (LONG - _KEPT_BITS[bits] - self._lift))
        alive, dead = np.sort(order[~light]), total(masses[order[light]]) << self._lift
        if (last := self._chosen) and last.bits == bits and np.array_equal(alive, last.alive):
            stage = last.stage
        else:
            own = LONG if len(alive) <= _FEW_TERMS else bits
            powers, shares = self._powers.only(alive, own), self._shares[alive].at_most(own)
            stage = _Stage(powers, shares, self._depths[alive], self._stage_length(least))
        return _Choice(bits, least, alive, stage, self._error + dead)

    def _stage_length(self, least: int) -> int:
        """A divisor of the length. Rows about as long as they are many take the fewest powers."""
        length = math.gcd(self._length, 1 << ((_STAGE_RATIO * least + _SHORTEST_ROW**2).bit_length() // 2))
        return length if length >= _SHORTEST_ROW else self._length

    def at(self, starts: Integers, bits: int) -> Discs:
        """The rows from these increasing starts, end to end. It is quickest to ask from the top down."""
        if not ((chosen := self._chosen) and chosen.bits == bits and chosen.least <= starts[0]):
            chosen = self._chosen = self._choose(bits, int(starts[0]) // _STAGE_RATIO)
        starts = (starts[:, None] + np.arange(0, self._length, chosen.stage.length)).ravel()
        return chosen.stage.sums(starts, self._lift, chosen.error).at_most(bits)


@dataclass(frozen=True)
class Rows:
    """Exact coefficients limb * 2^(exponent - 30) in rows, of which each begins at one of the ``starts``.

    A long line keeps millions. So they are held as 32-bit ``parts``, real and imaginary in turn.
    """

    starts: Integers
    parts: NDArray[np.int32]
    exponent: int

    def limb(self) -> _Limb:
        return self.parts.astype(np.float64).view(complex)

    @classmethod
    def of(cls, starts: Integers, length: int, places: Integers, discs: Discs, exponent: int) -> list["Rows"]:
        """The midpoints times 2^exponent at these places of the rows laid end to end, and 0 elsewhere."""
        if length > LONGEST_ROW:
            raise ValueError(f"a row has at most {LONGEST_ROW} coefficients")

        def laid(real: Integers, imag: Integers, exponent: int) -> "Rows":
            parts = np.zeros((len(starts) * length, 2), np.int32)
            for own, values in zip(parts.T, (real, imag), strict=True):
                if np.abs(values).max(initial=0) > np.iinfo(np.int32).max:
                    raise ValueError("a midpoint is far outside the unit disc")
                own[places] = values
            return cls(starts, parts.reshape(len(starts), 2 * length), exponent)

        if discs.bits == SHORT:
            return [laid(discs.real, discs.imag, exponent)]
        real, imag = _nearest(discs.real, SHORT), _nearest(discs.imag, SHORT)
        rest = discs.real - (real << SHORT), discs.imag - (imag << SHORT)
        return [laid(real, imag, exponent), laid(*rest, exponent - SHORT)]


@lru_cache(maxsize=1)
def _phases(turn: Fraction, length: int, starts: bytes) -> tuple[_Limb, int, Discs]:
    """exp(i pi k turn): for the k of a row as limbs with their radius, and for the k of the starts.

    A sandwich has two sums with the same rows, and asks for one after the other.
    """
    exponents = np.frombuffer(starts, np.int64)
    with precision(_TURN_BITS):
        powers = Powers.of([acb(0, ball(turn % 2) * arb.pi())], int(exponents.max()) + length)
    babies = powers.rows(np.arange(length))
    limbs = np.hstack(_limbs(babies, _PHASE_LIMB, _PHASE_LIMB, _PHASE_LIMBS))
    return limbs, babies.radius, powers.rows(exponents)[:, 0]


class FourierRows:
    """The sum of c_k exp(i pi k turn) for many real turns. The rows hold the c_k."""

    def __init__(self, rows: Sequence[Rows]) -> None:
        self._rows = rows
        if rows:
            self._starts = np.concatenate([own.starts for own in rows])
            exponents = np.concatenate([np.full(len(own.starts), own.exponent, np.int64) for own in rows])
            self._exponent = int(exponents.max())
            # Any longer shift would leave 0 or -1 too.
            self._drops = np.minimum(self._exponent - exponents, LONG + 2)

    def __call__(self, turn: Fraction) -> acb:
        if not self._rows:
            return acb(0)
        phases, slip, giants = _phases(turn, self._rows[0].parts.shape[1] // 2, self._starts.tobytes())
        sums = np.concatenate([_dot(own.limb(), phases) for own in self._rows])
        # A row's sum over 2^10 is a long disc. It errs by less than a phase, and by each limb's floor.
        shifts = (SHORT - _ROW_BITS - _PHASE_LIMB * (k + 1) for k in range(_PHASE_LIMBS))
        parts = np.sum([_shifted(sums[:, k], bits) for k, bits in enumerate(shifts)], 0)
        radius = slip + (1 << (LONG - _PHASE_LIMB * _PHASE_LIMBS)) + FLOORS * _PHASE_LIMBS
        terms = Discs(parts[::2], parts[1::2], LONG, radius) * giants
        value = acb(total(terms.real >> self._drops), total(terms.imag >> self._drops))
        value += complex_error(arb(total(above(terms.radius, self._drops) + FLOORS)))
        return value * arb(2) ** (self._exponent + _ROW_BITS - LONG)
