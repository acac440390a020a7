"""Read any number that a user can give as an exact Fraction, or refuse it by name."""

import math
import numbers
import re
from collections.abc import Callable
from decimal import Decimal
from fractions import Fraction
from functools import lru_cache
from typing import TypeAlias

from symdp.errors import InputError

Number: TypeAlias = str | int | float | Fraction | Decimal
"""``str``, ``int``, ``Fraction`` and ``Decimal`` are exact; a float means its shortest decimal."""

Extended: TypeAlias = Fraction | float
"""A Fraction, or an infinity."""

Progress: TypeAlias = Callable[[int, int], None]
"""Called with (done, total) as long work advances. The library never prints."""

MAX_EXPONENT = 100_000
MAX_CHARACTERS = 12_000
MAX_DIGITS = 5_000

_DIGITS = r"[0-9]+(?:_[0-9]+)*"
_DECIMAL = re.compile(
    rf"[+-]?(?:{_DIGITS}(?:\.(?:{_DIGITS})?)?|\.{_DIGITS})(?:[eE](?P<exponent>[+-]?[0-9]+))?"
)
_PLAIN = re.compile(r"([0-9]{1,50})(?:(?:\.([0-9]{1,50}))?(?:e-([0-9]{1,3}))?|/([1-9][0-9]{0,50}))")
_SHORT = 24  # characters: a float without an exponent has no more, and is read without the pattern
_TENS = [10**power for power in range(_SHORT)]
_INFINITY = re.compile(r"\+?inf(inity)?", re.IGNORECASE)


def shown(value: object) -> str:
    """A value as an error message quotes it, cut to a readable length."""
    if isinstance(value, int | Fraction) and abs(value.numerator) + value.denominator > 10**40:
        return f"{Decimal(value.numerator) / Decimal(value.denominator):.6g}"
    text = repr(value) if isinstance(value, str) else str(value)
    return text if len(text) <= 50 else f"{text[:47]}..."


def exact(value: object, name: str) -> Fraction:
    """The exact finite value of a decimal, a fraction such as ``256/60000`` or a Python number."""
    # A long schedule reads hundreds of thousands of numbers, nearly all of these types.
    if type(value) is Fraction:
        top, bottom = value.as_integer_ratio()
        if type(top) is type(bottom) is int:
            return value
    elif (type(value) is float or type(value) is str) and (plain := _plain(value)) is not None:
        return plain
    if isinstance(value, numbers.Rational) and not isinstance(value, bool):
        return Fraction(int(value.numerator), int(value.denominator))
    if isinstance(value, bool) or not isinstance(value, str | Decimal | numbers.Real):
        raise InputError(f"{name} must be a number such as 0.01, 1e-5 or 256/60000, not {shown(value)}.")
    text = str(value).strip().replace("\N{MINUS SIGN}", "-")
    if len(text) > MAX_CHARACTERS:
        raise InputError(f"{name} has {len(text):,} characters; the limit is {MAX_CHARACTERS:,}.")
    above, slash, below = text.partition("/")
    numerator = _decimal(above.strip(), text, name)
    denominator = _decimal(below.strip(), text, name) if slash else 1
    if denominator == 0:
        raise InputError(f"{name} = {shown(text)} divides by zero. Give a denominator above 0.")
    return numerator / denominator if slash else numerator


@lru_cache(maxsize=64)  # one setting of a schedule usually stays while another moves
def _plain(value: float | str) -> Fraction | None:
    """The value of a short decimal or fraction as a program writes it, or None for any other form."""
    whole_part, _, decimals = (text := str(value)).partition(".")
    if len(text) <= _SHORT and text.isascii() and (digits := whole_part + decimals).isdecimal():
        return Fraction(int(digits), _TENS[len(decimals)])
    if (match := _PLAIN.fullmatch(text)) is None:
        return None
    whole_part, decimals, exponent, bottom = match.groups("")
    return Fraction(int(whole_part + decimals), int(bottom or 10 ** (len(decimals) + int(exponent or 0))))


def _decimal(part: str, text: str, name: str) -> Fraction:
    match = _DECIMAL.fullmatch(part)
    if match is None:
        raise InputError(f"{name} = {shown(text)} {_why_not_a_number(text)}")
    exponent = match["exponent"] or "0"
    if len(exponent) > 12 or abs(int(exponent)) > MAX_EXPONENT:
        raise InputError(f"{name} = {shown(text)} is out of range: exponents are limited to ±{MAX_EXPONENT}.")
    return Fraction(*Decimal(part).as_integer_ratio())


def _why_not_a_number(text: str) -> str:
    if re.fullmatch(r"[+-]?[1-9][0-9]{0,2}(,[0-9]{3})+", text):
        pointed = f", or {text.replace(',', '.')} if it is a decimal comma" if text.count(",") == 1 else ""
        return f"has a comma. Write {text.replace(',', '')}{pointed}."
    if text.count(",") == 1 and _DECIMAL.fullmatch(text.replace(",", ".")):
        return f"has a decimal comma. Write it with a point: {text.replace(',', '.')}."
    if text.endswith("%") and _DECIMAL.fullmatch(text[:-1].strip()):
        return f"is a percentage. Write it as a fraction: {text[:-1].strip()}/100."
    if _INFINITY.fullmatch(text.lstrip("-")):
        return "is not finite. Give a finite number."
    return "is not a number. Write a decimal or a fraction, such as 0.01, 1e-5 or 256/60000."


def nonnegative(value: object, name: str) -> Fraction:
    """An exact value that is 0 or more."""
    number = exact(value, name)
    if number.numerator < 0:
        raise InputError(f"{name} = {shown(value)} is negative. Give a value of 0 or more.")
    return number


def nonnegative_or_infinite(value: object, name: str) -> Extended:
    """An exact value that is 0 or more, or ``math.inf``."""
    if isinstance(value, str | float | Decimal) and _INFINITY.fullmatch(str(value).strip()):
        return math.inf
    return nonnegative(value, name)


def positive(value: object, name: str) -> Fraction:
    """An exact value above 0."""
    number = exact(value, name)
    if number <= 0:
        raise InputError(f"{name} = {shown(value)} is not positive. Give a value above 0.")
    return number


def probability(value: object, name: str) -> Fraction:
    """An exact value from 0 to 1."""
    number = exact(value, name)
    if not 0 <= number.numerator <= number.denominator:
        side = "negative" if number < 0 else "above 1"
        raise InputError(f"{name} = {shown(value)} is {side}. It is a probability: give a value from 0 to 1.")
    return number


def whole(value: object, name: str, least: int = 0, most: int | None = None) -> int:
    """A whole number within limits. ``1e5`` and ``10_000`` count as whole."""
    if type(value) is int and least <= value and (most is None or value <= most):
        return value
    number = exact(value, name)
    if number.denominator != 1:
        raise InputError(f"{name} = {shown(value)} is not a whole number. Give a whole number.")
    if number < least:
        raise InputError(f"{name} = {shown(value)} is too small. Give {least} or more.")
    if most is not None and number > most:
        raise InputError(f"{name} = {shown(value)} is past the limit of {most:,}. Give that or less.")
    return int(number)


def digit_count(value: object) -> int:
    """The number of significant digits that a caller asks for."""
    return whole(value, "digits", 1, MAX_DIGITS)
