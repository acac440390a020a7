"""Conversions between exact numbers and Arb balls, and the scope that sets their precision.

A comparison of balls is True only when it is proved, so ``not a > b`` proves nothing.
"""

import math
from collections.abc import Iterable, Iterator
from contextlib import AbstractContextManager, contextmanager
from fractions import Fraction

from flint import acb, arb, ctx, fmpq

from symdp.numeric.exact import MAX_EXPONENT, Extended
from symdp.numeric.results import Enclosure
from symdp.numeric.turns import has_turn, turn

# Exact ends beyond 2^±this would be huge integers, so they are moved outwards.
_MAX_BINARY_EXPONENT = 4 * MAX_EXPONENT


def precision(bits: int) -> AbstractContextManager[None]:
    """Flint's ``workprec``, within a turn: threads share the setting, and flint has no lock for it."""
    return ctx.workprec(bits) if has_turn() else _precision_in_turn(bits)


@contextmanager
def _precision_in_turn(bits: int) -> Iterator[None]:
    with turn(), ctx.workprec(bits):
        yield


def bits_for(digits: float) -> int:
    """The bits that hold ``digits`` decimal digits."""
    return math.ceil(digits * math.log2(10))


def ball(value: Extended | int) -> arb:
    """A ball around an exact number, at the precision in force. A float is taken as its binary value."""
    return arb(fmpq(value.numerator, value.denominator)) if isinstance(value, Fraction) else arb(value)


def plus_minus(bound: arb) -> arb:
    """A ball that holds every number from -bound to bound: an error term, ready to add."""
    return bound.abs_upper() * arb(0, 1)


def complex_error(bound: arb) -> acb:
    """A complex ball that holds every number of modulus at most ``bound``."""
    return acb(plus_minus(bound), plus_minus(bound))


def least_bound(bounds: Iterable[arb]) -> arb:
    """The best of several upper bounds, passing over any that failed. NaN if all did."""
    return min((bound.upper() for bound in bounds if bound.is_finite()), default=arb.nan())


def up_to(bound: arb) -> arb:
    """A ball that holds every number from 0 to bound: a one-sided error term."""
    return arb(0).union(bound)


def ends(value: arb) -> tuple[Extended, Extended]:
    """Exact numbers below and above everything in the ball. A NaN or infinite ball gives (-inf, inf)."""
    if not value.is_finite():
        return -math.inf, math.inf
    (middle, shift), (spread, own) = (map(int, part.man_exp()) for part in (value.mid(), value.rad()))
    if max(abs(shift) + middle.bit_length(), abs(own) + spread.bit_length()) <= _MAX_BINARY_EXPONENT:
        unit = min(shift, own, 0)
        middle, spread = middle << (shift - unit), spread << (own - unit)
        return Fraction(middle - spread, 1 << -unit), Fraction(middle + spread, 1 << -unit)
    (low, high), (_, radius) = _bracket(value.mid()), _bracket(value.rad())
    if math.inf in (-low, high, radius):
        return (Fraction(0) if value > 0 else -math.inf), (Fraction(0) if value < 0 else math.inf)
    return low - radius, high + radius


def _bracket(point: arb) -> tuple[Extended, Extended]:
    mantissa, exponent = map(int, point.man_exp())
    size = exponent + mantissa.bit_length()
    if abs(size) <= _MAX_BINARY_EXPONENT:
        value = Fraction(mantissa << max(exponent, 0), 1 << max(-exponent, 0))
        return value, value
    edge = Fraction(2) ** _MAX_BINARY_EXPONENT
    near, far = (edge, math.inf) if size > 0 else (Fraction(0), 1 / edge)
    return (near, far) if mantissa > 0 else (-far, -near)


def enclose(value: arb, digits: int, method: str = "") -> Enclosure:
    """The ball as an ``Enclosure``, for a caller who asked for ``digits`` digits."""
    return Enclosure.between(*ends(value), digits, method)
