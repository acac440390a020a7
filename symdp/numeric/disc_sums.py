"""Sums of exponentials at millions of equally spaced points, as products of matrices of ``Discs``.

Each factor is cut into *limbs*: whole numbers so short that no sum of their products passes 2^53. A float
holds every such number exactly, so NumPy's quick product of matrices of floats never rounds.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import TypeAlias

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.numeric.balls import complex_error
from symdp.numeric.discs import LONG, SHORT, Discs, Integers, Powers, Whole, exponent_above, total, units

_Limb: TypeAlias = NDArray[np.complex128]

_EXACT_BITS = 53
# A term below 2^-e gives its two factors 51 - e bits in all. The two parts of each add up to less than twice
# its unit, if it has 3 bits or more. So terms whose 2^-e add up to at most 1 give a sum below 2^53.
_SUM_BITS, _LIGHTEST = 51, 45
_MOST_LIFT = 12  # bits by which the moduli of the terms may exceed 1 together
_KEPT_BITS = {SHORT: 26, LONG: 42}  # what is left out is about as small as what the limbs lose
_FEW_TERMS = 32  # so few take less time, even at ``LONG`` bits, than what is done with their sum
_STAGE_RATIO = 4  # the terms that are alive at one k are kept until it has fallen this far

_SHORTEST_ROW, LONGEST_ROW = 64, 512
_PHASE_LIMB, _PHASE_LIMBS = 12, 4  # a row's sum has 9 bits of length, 31 of a coefficient and 13 of a limb
_ROW_BITS = 10  # a row of midpoints adds up to less than 2^10


def _nearest(values: Integers, dropped: Whole) -> Integers:
    """The whole numbers nearest to values/2^dropped, for dropped >= 1."""
    return np.asarray((values >> dropped - 1) + 1 >> 1)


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


def _shifted(sums: _Limb, bits: int) -> Integers:
    """The sums times 2^bits, rounded down: each real part, and then its imaginary part."""
    parts = sums.ravel().view(np.float64).astype(np.int64)
    return np.left_shift(parts, bits, out=parts) if bits > 0 else np.right_shift(parts, -bits, out=parts)


class _Stage:
    """Some of the terms of an ``ExponentialRows``, with the powers that each row shares."""

    def __init__(self, powers: Powers, shares: Discs, depths: Integers, length: int) -> None:
        self._powers, self._shares, self._depths, self.length = powers, shares, depths, length
        self._own, self._other = (_SUM_BITS - depths) // 2, (_SUM_BITS - depths + 1) // 2
        self._count, self._width = (1, 0)
        if shares.bits == LONG:
            self._count, self._width = 2, _EXACT_BITS - int((4 << self._other).sum()).bit_length()
            self._width = min(self._width, SHORT)
        babies = powers.rows(np.arange(length))
        self._slip = self._slips(babies, self._other)
        self._babies = np.hstack(_limbs(babies, self._other, self._width, self._count)).T

    def _slips(self, discs: Discs, bits: Integers) -> Integers:
        """How far the limbs of each term may be from its number, in units of 2^-60."""
        return np.asarray((discs.radius << LONG - discs.bits) + (3 << LONG - bits - self._width - 2))

    def sums(self, starts: Integers, lift: int, error: int) -> Discs:
        """The sums times 2^lift, for numbers that are ``error``/2^60 farther off still."""
        giants, bits = self._powers.rows(starts, self._shares), self._shares.bits
        limbs = _limbs(giants, self._own, self._width, self._count)
        parts = _shifted(limbs[0] @ self._babies[: len(self._depths)], bits + lift - _SUM_BITS)
        if bits == LONG:
            parts += _shifted(np.hstack(limbs[::-1]) @ self._babies, bits + lift - _SUM_BITS - self._width)
        slip = self._slips(giants, self._own)
        slips = slip + self._slip + ((slip >> SHORT) + 1) * ((self._slip >> SHORT) + 1)
        # The product of two second limbs is left out. It is at most half a unit of the sum.
        lost = total((slips >> self._depths) + 1) + (len(slips) << LONG - _SUM_BITS - 1)
        return Discs(parts[::2], parts[1::2], bits, ((lost << lift) + error >> LONG - bits) + 4)


class ExponentialRows:
    """The sums over j of weights[j] * exp(k rates[j]), in rows of ``length`` values of k.

    No rate has a positive real part. Each sum stands for a number within ``error`` of it, whose modulus is at
    most 1. No row starts at ``stop`` or later.
    """

    def __init__(self, weights: Sequence[acb], rates: Sequence[acb], error: arb, stop: int, length: int):
        moduli, kept, depths = [weight.abs_upper() for weight in weights], [], []
        least = arb(2) ** -_KEPT_BITS[LONG] / max(len(weights), 1)
        for place, modulus in enumerate(moduli):
            if modulus < least:
                error += modulus
            else:
                kept.append(place)
                depths.append(-exponent_above(modulus))
        masses = sum((arb(2) ** -depth for depth in depths), arb(2) ** -_MOST_LIFT)
        self._lift = max(exponent_above(masses), 0)
        self._depths = np.minimum(np.array(depths, np.int64) + self._lift, _LIGHTEST)
        if self._lift > _MOST_LIFT or total(1 << _LIGHTEST - self._depths) > 1 << _LIGHTEST:
            raise OverflowError("the terms of a sum cancel too much")
        scales = (arb(2) ** (depth - self._lift) for depth in self._depths.tolist())
        self._shares = Discs.of([weights[place] * scale for place, scale in zip(kept, scales, strict=True)])
        self._powers = Powers.of([rates[place] for place in kept], stop + length)
        self._error, self._length = units(error, LONG), length
        self._asked, self._alive, self._dead = (0, math.inf), np.zeros(0), 0

    def _choose(self, bits: int, least: int) -> None:
        """Keep the terms that count from k = ``least`` on."""
        here = self._powers.rows(np.array([least]), self._shares)[0]
        masses = (np.abs(here.real) + np.abs(here.imag) + here.radius >> self._depths) + 1
        order = masses.argsort()
        light = np.cumsum(masses[order]) < 1 << LONG - _KEPT_BITS[bits] - self._lift
        alive, self._dead = np.sort(order[~light]), total(masses[order[light]]) << self._lift
        if bits != self._asked[0] or not np.array_equal(alive, self._alive):
            own = LONG if len(alive) <= _FEW_TERMS else bits
            powers, shares = self._powers.only(alive, own), self._shares[alive].at_most(own)
            # Rows about as long as they are many take the fewest powers.
            length = math.gcd(self._length, 1 << (_STAGE_RATIO * least + _SHORTEST_ROW**2).bit_length() // 2)
            length = length if length >= _SHORTEST_ROW else self._length
            self._stage = _Stage(powers, shares, self._depths[alive], length)
        self._asked, self._alive = (bits, least), alive

    def at(self, starts: Integers, bits: int) -> Discs:
        """The rows from these increasing starts, end to end. It is quickest to ask from the top down."""
        if bits != self._asked[0] or starts[0] < self._asked[1]:
            self._choose(bits, int(starts[0]) // _STAGE_RATIO)
        starts = (starts[:, None] + np.arange(0, self._length, self._stage.length)).ravel()
        return self._stage.sums(starts, self._lift, self._error + self._dead).at_most(bits)


@dataclass(frozen=True)
class Rows:
    """Exact coefficients limb * 2^(exponent - 30) in rows, of which each begins at one of the ``starts``."""

    starts: Integers
    limb: _Limb
    exponent: int

    @classmethod
    def of(cls, starts: Integers, length: int, places: Integers, discs: Discs, exponent: int) -> list["Rows"]:
        """The midpoints times 2^exponent at these places of the rows laid end to end, and 0 elsewhere."""
        if length > LONGEST_ROW:
            raise ValueError(f"a row has at most {LONGEST_ROW} coefficients")
        found, real, imag = [], discs.real, discs.imag
        for dropped in range(discs.bits - SHORT, -1, -SHORT):
            limb = np.zeros(len(starts) * length, complex)
            high = [_nearest(part, dropped) if dropped else part for part in (real, imag)]
            limb.real[places], limb.imag[places] = high
            found.append(cls(starts, limb.reshape(-1, length), exponent + SHORT + dropped - discs.bits))
            if dropped:
                real, imag = real - (high[0] << dropped), imag - (high[1] << dropped)
        return found


class FourierRows:
    """The sum of c_k exp(i pi k turn) for many real turns. The rows hold the c_k."""

    def __init__(self, rows: Sequence[Rows]) -> None:
        self._rows = rows
        if rows:
            self._starts = np.concatenate([own.starts for own in rows])
            exponents = np.concatenate([np.full(len(own.starts), own.exponent) for own in rows])
            self._exponent = int(exponents.max())
            self._drops = np.minimum(self._exponent - exponents, LONG + 2)

    def __call__(self, turn: arb) -> acb:
        if not self._rows:
            return acb(0)
        length = self._rows[0].limb.shape[1]
        powers = Powers.of([acb(0, turn * arb.pi())], int(self._starts.max()) + length)
        babies = powers.rows(np.arange(length))
        phases = np.hstack(_limbs(babies, _PHASE_LIMB, _PHASE_LIMB, _PHASE_LIMBS))
        sums = np.concatenate([own.limb @ phases for own in self._rows])
        shifts = (SHORT - _ROW_BITS - _PHASE_LIMB * (k + 1) for k in range(_PHASE_LIMBS))
        parts = np.sum([_shifted(sums[:, k], bits) for k, bits in enumerate(shifts)], 0)
        radius = babies.radius + (1 << LONG - _PHASE_LIMB * _PHASE_LIMBS) + 2 * _PHASE_LIMBS
        terms = Discs(parts[::2], parts[1::2], LONG, radius) * powers.rows(self._starts)[:, 0]
        value = acb(total(terms.real >> self._drops), total(terms.imag >> self._drops))
        value += complex_error(arb(total((terms.radius >> self._drops) + 3)))
        return value * arb(2) ** (self._exponent + _ROW_BITS - LONG)
