"""A file that keeps each row of a sweep as it is finished, so that a later sweep need not compute it again.

After a heading, each line is one JSON object. Its ``key`` is a hash of all that decides the answer: the
setting with its plan, the digits asked for, and the release of symdp. A row is therefore used only for the
very question that it answers. A line that a crash cut short is not valid JSON, and is passed over.
"""

import hashlib
import json
import math
import os
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import replace
from decimal import Decimal
from fractions import Fraction
from importlib import metadata
from pathlib import Path
from typing import Any

from flint import fmpq, fmpz

from symdp.accounting.settings import NUMBERS, SweepRow
from symdp.errors import InputError, SymdpError
from symdp.mechanisms.base import as_plan
from symdp.numeric.digits import exact_text
from symdp.numeric.exact import Extended, exact
from symdp.numeric.results import Enclosure, ErrorTerm

_HEADING = b'{"symdp": "sweep journal", "version": 1}\n'


class Journal:
    """The journal at ``path``, made if it is missing, for a sweep of these ``settings``.

    ``rows`` has the rows that it already holds, by their place in the sweep. ``others`` counts the rows in it
    that answer other questions. They stay in the file.
    """

    def __init__(
        self, path: str | os.PathLike[str], settings: Sequence[Mapping[str, Any]], digits: int
    ) -> None:
        self.path, self._keys = Path(path), _keys(settings, digits)
        stored = self._open()
        self.others = len(stored.keys() - self._keys)
        self.rows = {
            index: replace(stored[key], setting=settings[index])
            for index, key in enumerate(self._keys)
            if key in stored
        }

    def _open(self) -> dict[str, SweepRow]:
        """Read the rows, and leave the file ready for a new line."""
        stored = {}
        with self.path.open("a+b") as file:
            file.seek(0)
            line = file.read(len(_HEADING))
            if not _HEADING.startswith(line):
                raise InputError(
                    f"{self.path}: this is not a sweep's journal that this release of symdp can read. "
                    "Move it away, or choose another name."
                )
            if line != _HEADING:
                file.write(_HEADING[len(line) :])
                return {}
            for line in file:
                with suppress(ValueError, LookupError, TypeError, ArithmeticError, AttributeError):
                    entry = json.loads(line)
                    stored[entry["key"]] = _read_row(entry)
            if not line.endswith(b"\n"):
                file.write(b"\n")
        return stored

    def add(self, index: int, row: SweepRow) -> None:
        """Keep a row. One that failed is left out, so that it is tried again."""
        if row.result is None:
            return
        entry = {
            "setting": {name: str(value) for name, value in row.setting.items() if name != "plan"},
            "quantity": row.quantity,
            "result": _stored(row.result),
            "notes": row.notes,
            "cpu_seconds": row.cpu_seconds,
            "key": self._keys[index],
        }
        with self.path.open("ab") as file:
            file.write(f"{json.dumps(entry)}\n".encode())


def _keys(settings: Sequence[Mapping[str, Any]], digits: int) -> list[str]:
    # Many rows may share one long plan.
    plans = {id(setting["plan"]): setting["plan"] for setting in settings if "plan" in setting}
    hashes = {at: _hash(_canonical("plan", plan)) for at, plan in plans.items()}
    release = metadata.version("symdp")

    def key(setting: Mapping[str, Any]) -> str:
        values = {
            str(name): hashes[id(value)] if name == "plan" else _canonical(name, value)
            for name, value in setting.items()
            if name != "label"
        }
        return _hash([release, digits, values])

    return list(map(key, settings))


def _canonical(name: str, value: Any) -> object:
    with suppress(SymdpError):
        if name == "plan":
            plan = as_plan(value)
            return [plan.as_json(), [type(mechanism).__qualname__ for mechanism, _ in plan.steps]]
        if name in NUMBERS:
            return exact_text(exact(value, name))
    return [repr(value)]


def _hash(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True, default=repr).encode()).hexdigest()


def _stored(result: Enclosure) -> dict[str, Any]:
    """Every field, exactly."""
    return vars(result) | {
        "lower": exact_text(result.lower),
        "upper": exact_text(result.upper),
        "bound": result.bound and _stored(result.bound),
        "errors": [vars(term) | {"size": exact_text(term.size)} for term in result.errors],
    }


def _read_row(entry: dict[str, Any]) -> SweepRow:
    result, notes = _read_result(entry["result"]), tuple(entry["notes"])
    return SweepRow({}, entry["quantity"], result, notes=notes, cpu_seconds=entry["cpu_seconds"])


def _read_result(stored: dict[str, Any]) -> Enclosure:
    read: dict[str, Any] = {
        "lower": _number(stored["lower"]),
        "upper": _number(stored["upper"]),
        "bound": stored["bound"] and _read_result(stored["bound"]),
        "errors": tuple(ErrorTerm(**term | {"size": _number(term["size"])}) for term in stored["errors"]),
    }
    return Enclosure(**stored | read)


def _number(text: str) -> Extended:
    """What ``exact_text`` wrote. An answer may lie beyond the range that ``exact`` allows an input."""
    above, _, below = text.partition("/")
    if Decimal(above).is_infinite():
        return math.copysign(math.inf, Decimal(above))
    value = _rational(above) / _rational(below or "1")
    return Fraction(int(value.p), int(value.q))


def _rational(text: str) -> fmpq:
    """A decimal, in flint's integers: Python's take seconds to read and reduce the digits of a minute one."""
    mantissa, _, exponent = f"{Decimal(text):e}".partition("e")
    whole, _, decimals = mantissa.partition(".")
    power = int(exponent) - len(decimals)
    return fmpq(fmpz(whole + decimals) * 10 ** max(power, 0), 10 ** max(-power, 0))
