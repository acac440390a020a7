"""What one cell means: an exact number as some locale writes it, or a label."""

import re
import unicodedata
from collections.abc import Callable, Iterable, Sequence
from fractions import Fraction
from typing import Literal, TypeAlias

from symdp.errors import InputError
from symdp.numeric.exact import MAX_CHARACTERS, exact, shown

Mark: TypeAlias = Literal[".", ","]

_GAPS = " \N{NO-BREAK SPACE}\N{NARROW NO-BREAK SPACE}\N{THIN SPACE}'’_"
_CURRENCIES = "$€£¥"
_TO_ASCII = str.maketrans(
    "０１２３４５６７８９．，％／＋－\N{MINUS SIGN}\N{FRACTION SLASH}", "0123456789.,%/+--/"
)
_WRAPPING = re.compile(r'="(.*)"|\'(.*)')
_AMBIGUOUS = re.compile(r"[+-]?[1-9][0-9]{0,2}[.,][0-9]{3}")
# As a program writes it, unless that is ambiguous.
_PLAIN_DECIMAL = re.compile(rf"(?!{_AMBIGUOUS.pattern}\Z)[0-9]{{1,50}}\.[0-9]{{1,50}}(?:e-[0-9]+)?")
_DATE = re.compile(r"\d{1,4}[-/.]\d{1,2}[-/.]\d{1,4}|\d{1,2}[-. ]+[^\W\d]{3,4}\.?|[^\W\d]{3,4}[-. ]+\d{1,4}")


def _pattern(mark: str, group: str) -> re.Pattern[str]:
    """A number with this decimal mark, its digits perhaps grouped in threes or in the Indian way."""
    grouped = (
        rf"[1-9][0-9]{{0,2}}(?P<g>[{group}{_GAPS}])(?:(?:[0-9]{{3}}(?P=g))*|(?:[0-9]{{2}}(?P=g))+)[0-9]{{3}}"
    )
    plain = rf"(?:[0-9]+(?:[{mark}][0-9]*)?|[{mark}][0-9]+)(?:[eE][+-]?[0-9]+)?"
    return re.compile(rf"[+-]?(?:{plain}|{grouped}(?:[{mark}][0-9]*)?)")


_PATTERNS: dict[Mark, re.Pattern[str]] = {".": _pattern(".", ","), ",": _pattern(",", ".")}
_TO_PLAIN = {
    ".": str.maketrans("", "", "," + _GAPS),
    ",": str.maketrans(",", ".", "." + _GAPS),
}


def _parts(text: str) -> tuple[list[str], bool]:
    """The numerator and any denominator, and whether a percent sign follows."""
    if wrapped := _WRAPPING.fullmatch(text):
        text = wrapped[1] or wrapped[2] or ""
    text = text if text.isascii() else text.translate(_TO_ASCII)
    parts = text.removesuffix("%").strip(_CURRENCIES).split("/", 1)
    return [part.strip() for part in parts], text.endswith("%")


def _marks(text: str) -> list[Mark]:
    """The decimal marks under which the text is a number."""
    if len(text) > MAX_CHARACTERS:
        return []
    parts, _ = _parts(text)
    return [mark for mark, pattern in _PATTERNS.items() if all(map(pattern.fullmatch, parts))]


def is_number(text: str) -> bool:
    """Whether the text is a number in some locale. A leading apostrophe makes it a label."""
    return (text.isdecimal() and text.isascii()) or (not text.startswith("'") and bool(_marks(text)))


def evidence(texts: Iterable[str]) -> set[Mark]:
    """The decimal marks that these cells prove: 0,5 and 1.234.567 show a comma, and 1,234 shows nothing."""
    possible = (_marks(text) for text in set(texts) if "." in text or "," in text)
    return {marks[0] for marks in possible if len(marks) == 1}


def mark_for(text: str, found: set[Mark], separator: str) -> Mark | None:
    """The decimal mark of 1,234 or 1.234: by the marks ``found`` in other cells, else by the separator."""
    if found:
        return next(iter(found)) if len(found) == 1 else None
    return "." if "," not in text and separator in ", " else None


def number(text: str, settle: Callable[[], Mark | None], *, whole: bool = False) -> Fraction:
    """The exact value of a cell. ``settle`` gives the file's decimal mark, if 1,234 or 1.234 needs it.

    With ``whole``, a reading that is no whole number is ruled out. An error's text follows the cell's place.
    """
    if text.isascii() and text.isdecimal() and len(text) < 100:
        return Fraction(int(text))
    if _PLAIN_DECIMAL.fullmatch(text):
        return exact(text, "the value")
    marks = _marks(text)
    if not marks:
        raise InputError(_why_not(text))
    if len(marks) == 1 or not ("." in text or "," in text):
        return _value(text, marks[0])
    if mark := settle():
        return _value(text, mark)
    readings = {_value(text, mark) for mark in marks}
    fitting = [value for value in readings if value.denominator == 1 or not whole]
    if len(fitting) == 1:
        return fitting[0]
    part = next(part for part in _parts(text)[0] if _AMBIGUOUS.fullmatch(part))
    raise InputError(
        f"{shown(text)} is ambiguous, and the file's other numbers do not settle it. "
        f"Write {part[:-4]}{part[-3:]} if the mark groups thousands, or {part}0 if it is a decimal mark."
    )


def _value(text: str, mark: Mark) -> Fraction:
    parts, percent = _parts(text)
    value = exact("/".join(part.translate(_TO_PLAIN[mark]) for part in parts), "the value")
    return value / 100 if percent else value


def _why_not(text: str) -> str:
    if not text:
        return "the cell is empty. Give a number, and write 0 for zero."
    if len(text) > MAX_CHARACTERS:
        return f"the cell has {len(text):,} characters; the limit for a number is {MAX_CHARACTERS:,}."
    if _DATE.fullmatch(text):
        return (
            f"{shown(text)} is not a number. A spreadsheet may have turned a fraction or a decimal into "
            "a date: format the column as text and type it again."
        )
    return f"{shown(text)} is not a number. Write a decimal or a fraction, such as 0.01, 1e-5 or 1/3."


_TOTAL = re.compile(
    r"(?:(?:grand|row|column|sub)[ -]?)?(?:totals?|sum)\s*:?|summe|gesamt|somme|totale|totaal|σ",
    re.IGNORECASE,
)
_MONTHS = "jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec"
# What a spreadsheet would run or convert, and what the reader would take for a comment or a total.
_NOT_PLAIN_TEXT = re.compile(
    rf"[=+\-@#\s＝＋－＠]|sep=|(?:true|false|all|{_TOTAL.pattern})$"
    rf"|(?=\D*\d)(?:[\d.,:/()%{_CURRENCIES}{_GAPS}\N{{MINUS SIGN}}e+-]|(?:{_MONTHS})[a-z]{{0,6}}+|[ap]m)++$",
    re.IGNORECASE,
)
_PLAIN_WHOLE = re.compile(r"0|[1-9][0-9]{0,10}")


def is_total(text: str) -> bool:
    """Whether a label is a word for a total."""
    return not text.isdecimal() and _TOTAL.fullmatch(text) is not None


def guarded(text: str) -> str:
    """A label as it is written: behind an apostrophe, if it would not stay text. ``label`` undoes this."""
    return (
        f"'{text}" if _NOT_PLAIN_TEXT.match(text.lstrip("'")) and not _PLAIN_WHOLE.fullmatch(text) else text
    )


def label(text: str) -> str:
    """The label in a cell, without the apostrophe that kept it text, and with its accents composed."""
    if text.startswith("'") and _NOT_PLAIN_TEXT.match(text.lstrip("'")):
        text = text[1:]
    return unicodedata.normalize("NFC", text)


def adds_up(values: Sequence[Fraction]) -> bool:
    """Whether the last value is the sum of the others: exactly for whole numbers, else within 2 per cent."""
    *parts, total = values
    if all(value.denominator == 1 for value in values):
        return sum(parts) == total
    # Whole parts of a fine unit, because an exact sum of unlike fractions grows without limit.
    unit = abs(total) / 10**12 or Fraction(1, 10**12)
    return abs(sum(part // unit for part in parts) - total // unit) <= 2 * 10**10
