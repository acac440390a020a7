"""Sums of many exponentials at equally spaced points, to a few hundred bits, in arrays of whole numbers.

A complex number is a row of *limbs* a_0, a_1, ..., and stands for the sum of a_i/2^(20 (i + 1)). The parts of
a limb are whole numbers. No product or sum of them below passes 2^53, so floats hold them and never round.
The first axis of every array is the limb.

``Discs`` are quicker still, but their sums keep only about 40 bits.
"""

import math
from collections.abc import Sequence
from operator import add, mul, sub
from typing import TypeAlias

import numpy as np
from flint import acb, arb
from numpy.typing import NDArray

from symdp.numeric.balls import complex_error
from symdp.numeric.cells import rough_log
from symdp.numeric.discs import Integers, exponent_above

Limbs: TypeAlias = NDArray[np.complex128]

WIDTH = 20
MOST_LIMBS = 16  # the time grows with their square, and past these Arb is about as quick
_BASE = 2.0**WIDTH
_LARGEST = 1.25  # no number has a greater modulus, so no limb's is above 1.26 * 2^20
_LOWER_PART = 0.6  # of 2^20: no part of a limb but the first is above this by more than 1/2
# So many products of two such limbs and a running total add up to less than 0.8 * 2^53. One product of
# matrices makes at most half of them, so it is exact even if it forms (a + b)(c + d) for a complex product.
_MOST_PRODUCTS = 4096
_MOST_FACTORS = 2**62  # the exponents are integers of 64 bits
_CACHED_ENTRIES = 2**15  # of the powers of one batch of terms
_LEAST_BATCH = 32  # terms: with fewer, adding up the batches takes longer than their products


def product_error(limbs: int) -> arb:
    """Bound what ``product`` drops.

    In last places, rounding takes 0.71. The limbs - 1 pairs just below, with all after them, take 0.73 each.
    """
    return limbs * arb(2) ** (-WIDTH * limbs)


def _carried(levels: Limbs) -> Limbs:
    """The limbs of the sum of levels[i]/2^(20 (i + 2)), to the nearest last place. It reuses the array."""
    parts = levels.view(np.float64)
    carry = np.rint(parts[-1] * (1 / _BASE))
    for place in range(len(parts) - 1, 0, -1):
        own = parts[place - 1] + carry
        carry = np.rint(own * (1 / _BASE))
        np.subtract(own, carry * _BASE, out=parts[place])
    parts[0] = carry
    return levels


def product(first: Limbs, second: Limbs) -> Limbs:
    """Entry by entry."""
    levels = np.multiply(first[0], second, order="C")
    for place in range(1, len(first)):
        levels[place:] += first[place] * second[:-place]
    return _carried(levels)


def limbs_of(values: Sequence[acb], count: int) -> tuple[Limbs, list[arb]]:
    """Limbs near finite balls, and how far each may be from its ball. Floats only suggest them."""
    limbs, rest = [], values
    for place in range(0, count, 2):
        scale = _BASE ** min(count - place, 2)
        rest, most = (
            [*map(acb(scale).__mul__, rest)],
            math.floor(scale * (_LOWER_PART if place else _LARGEST)),
        )
        near = np.rint(np.array([*map(complex, rest)]).view(np.float64)).clip(-most, most)
        rest = [*map(sub, rest, map(acb, near[::2].tolist(), near[1::2].tolist()))]
        high = np.rint(near / _BASE)
        limbs += [near] if scale == _BASE else [high, near - high * _BASE]
    unit = arb(2) ** (-WIDTH * count)
    return np.array(limbs).view(complex), [own.abs_upper() * unit for own in rest]


def _balls(limbs: Limbs, error: acb) -> list[acb]:
    """The numbers of a row, each with the error."""
    row = [error] * limbs.shape[1]
    for place in range(0, len(limbs), 2):
        pair = np.sum([own / _BASE ** (k + 1) for k, own in enumerate(limbs[place : place + 2], place)], 0)
        row = [*map(add, row, map(acb, pair.real.tolist(), pair.imag.tolist()))]
    return row


def _rows(first: Limbs, squares: Sequence[Limbs], exponents: Integers) -> Limbs:
    """first * ratio^k for each of the increasing exponents. ``squares`` has ratio, ratio^2, ratio^4..."""
    if not exponents.any():
        return first[:, None]
    if not len(odd := np.flatnonzero(exponents & 1)):
        return _rows(first, squares[1:], exponents >> 1)
    leading, places = np.unique(exponents >> 1, return_inverse=True)
    shared = _rows(first, squares[1:], leading)
    rows = shared.take(places, 1)
    rows[:, odd] = product(squares[0][:, None], shared.take(places[odd], 1))
    return rows


def _sums(weights: Limbs, ratios: Limbs, starts: Integers, length: int) -> Limbs:
    """Those of weight * ratio^k: a matrix of the terms at the starts, times one of the powers in a row."""
    count, squares = len(weights), [ratios]
    while 1 << len(squares) <= max(starts[-1], length - 1):
        squares.append(product(squares[-1], squares[-1]))
    ones, total = np.zeros_like(weights), np.zeros((count, length, len(starts)), complex)
    ones[0] = _BASE
    size = min(max(_CACHED_ENTRIES // (length + len(starts)), _LEAST_BATCH), _MOST_PRODUCTS // count)
    for batch in (slice(first, first + size) for first in range(0, weights.shape[1], size)):
        own = [square[:, batch] for square in squares]
        giants, babies = _rows(weights[:, batch], own, starts), _rows(ones[:, batch], own, np.arange(length))
        # The sum so far, as levels.
        total[0], total[1:-1], total[-1] = total[0] * _BASE + total[1], total[2:], 0
        for place, giant in enumerate(giants):
            some = babies[: count - place].reshape(-1, giant.shape[1])
            total[place:] += (some @ giant.T).reshape(count - place, length, -1)
        _carried(total)
    return total.transpose(0, 2, 1).reshape(count, -1)


def limbs_for(terms: int, stop: int, nats: float) -> float:
    """How many limbs bring the rounding of sums with k below ``stop`` to exp(-nats) of the terms' moduli."""
    return max((nats + math.log(2 * terms * stop * MOST_LIMBS)) / math.log(_BASE), 2)


def sums_error(growth: arb, factors: int, terms: int, moved: arb, slips: arb, limbs: int) -> arb:
    """Bound the error of a sum of terms that are products of at most so many ``factors``.

    ``moved`` adds up the errors of the weights, and ``slips`` those of the ratios, each times its weight's
    modulus. ``growth`` bounds every product of the factors, with or without errors. A batch of terms is
    rounded once, which the last product of any of its terms pays for.
    """
    return growth * (moved + factors * (slips + terms * product_error(limbs)))


def limb_sums(
    weights: Sequence[acb], rates: Sequence[acb], starts: Sequence[int], length: int, log_error: float
) -> list[acb] | None:
    """The sums over j of weights[j] * exp(k rates[j]), for ``length`` values of k from each start.

    The starts increase from 0 or more. The sums aim at an error of exp(``log_error``). None if that takes too
    many limbs, or if a term may grow.
    """
    moduli, factors = [*map(acb.abs_upper, weights)], starts[-1] + length + 1
    mass, rise = sum(moduli, arb(0)), arb(0)
    wanted = limbs_for(len(weights), factors, rough_log(mass) - log_error)
    if not (mass > 0 and wanted <= MOST_LIMBS and factors < _MOST_FACTORS and all(map(acb.is_finite, rates))):
        return None
    for rate in rates:
        rise = rise.max(rate.real)
    if not rise * factors < math.log(_LARGEST):
        return None
    count, scale = math.ceil(wanted), arb(2) ** exponent_above(mass)
    shares, moved = limbs_of([*map(acb(1 / scale).__mul__, weights)], count)
    ratios, slips = limbs_of([*map(acb.exp, rates)], count)
    growth = (factors * (rise + sum(moved + slips, product_error(count)))).exp()
    if not growth < _LARGEST:
        return None
    weighted = sum(map(mul, moduli, slips), arb(0)) / scale
    error = sums_error(growth, factors, len(weights), sum(moved, arb(0)), weighted, count)
    row = _balls(_sums(shares, ratios, np.array(starts, np.int64), length), complex_error(error))
    return [*map(acb(scale).__mul__, row)]
