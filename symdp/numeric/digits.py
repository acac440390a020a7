"""Decimal text and floats from exact values, rounded in a stated direction."""

import decimal
import math
import sys
from decimal import Decimal
from fractions import Fraction
from typing import Literal, TypeAlias

from symdp.numeric.exact import Extended

Rounding: TypeAlias = Literal["down", "up", "nearest"]

_MODES = {"down": decimal.ROUND_FLOOR, "up": decimal.ROUND_CEILING, "nearest": decimal.ROUND_HALF_EVEN}


def to_decimal(value: Extended, digits: int, rounding: Rounding = "nearest") -> Decimal:
    """``value`` to at most ``digits`` significant digits. "down" is towards minus infinity."""
    if isinstance(value, float) and not math.isfinite(value):
        return Decimal(value)
    context = decimal.Context(digits, _MODES[rounding], Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
    return context.divide(*map(Decimal, value.as_integer_ratio()))


def decimal_text(value: Extended, digits: int, rounding: Rounding = "nearest") -> str:
    """Text that ``Decimal`` reads back, such as ``2.38``, ``1e-5`` or ``inf``."""
    return _written(to_decimal(value, digits, rounding), digits)


def _written(number: Decimal, digits: int) -> str:
    if not number.is_finite():
        return str(float(number))
    return f"{number:f}" if number == 0 or -4 <= number.adjusted() < max(digits, 16) else f"{number:e}"


def exact_text(value: Extended) -> str:
    """Text that reads back as exactly ``value``: a decimal if there is one, else a fraction."""
    if not isinstance(value, Fraction):
        return str(value)
    above, below = value.as_integer_ratio()
    twos = (below & -below).bit_length() - 1
    if below >> twos != 5 ** (fives := round(math.log(below >> twos, 5))):
        return f"{Decimal(above)}/{Decimal(below)}"
    # Turning a huge denominator into a Decimal would take seconds, where these powers take none.
    context = decimal.Context(decimal.MAX_PREC, Emin=decimal.MIN_EMIN, Emax=decimal.MAX_EMAX)
    scale = context.power(*((5, twos - fives) if twos > fives else (2, fives - twos)))
    number = context.normalize(context.scaleb(context.multiply(above, scale), -max(twos, fives)))
    return _written(number, len(number.as_tuple().digits))


def to_float(value: Extended, rounding: Literal["down", "up"]) -> float:
    """The nearest float on the stated side of ``value``."""
    if not isinstance(value, Fraction):
        return value
    largest = Fraction(sys.float_info.max)
    nearest = float(min(max(value, -largest), largest))
    if rounding == "up":
        return nearest if nearest >= value else math.nextafter(nearest, math.inf)
    return nearest if nearest <= value else math.nextafter(nearest, -math.inf)


def digits_reached(lower: Extended, upper: Extended) -> int:
    """The largest d >= 0 with upper - lower <= 10^-d |upper|, or 0 if there is none. Needs lower < upper."""
    if math.inf in (-lower, upper) or upper == 0:
        return 0
    return max(0, to_decimal(abs(Fraction(upper)) / Fraction(upper - lower), 1, "down").adjusted())


def common_digits(lower: Extended, upper: Extended, most: int) -> str | None:
    """The leading digits that every number of the interval shares, with an ellipsis; None if it has none."""
    if not 0 < lower <= upper < math.inf:
        return None
    low, high = (to_decimal(end, most, "down") for end in (lower, upper))
    if low.adjusted() != high.adjusted():
        return None
    first, second = ("".join(map(str, end.as_tuple().digits)).ljust(most, "0") for end in (low, high))
    shared = next((place for place in range(most) if first[place] != second[place]), most)
    if shared == 0:
        return None
    cut = Decimal((0, tuple(map(int, first[:shared])), low.adjusted() - shared + 1))
    plain = -4 <= cut.adjusted() < shared
    mantissa, mark, exponent = (f"{cut:f}" if plain else f"{cut:e}").partition("e")
    return f"{mantissa}...{mark}{exponent}"
