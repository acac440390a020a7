"""A training log in CSV or JSON, read into columns. ``symdp.mechanisms.history`` decides what they show."""

import re
from collections.abc import Callable, Mapping
from functools import cache
from typing import Any

from symdp.errors import InputError, Unsupported
from symdp.inputs.tables.json_rows import JsonSource
from symdp.inputs.tables.records import Headings, Record, Records
from symdp.inputs.tables.rows import Source
from symdp.inputs.text import located
from symdp.mechanisms.base import Plan
from symdp.mechanisms.history.log import HEADINGS, LENGTHS, READERS, WHOLE_NUMBERS, WORDS, Log
from symdp.mechanisms.history.steps import plan_of
from symdp.numeric.exact import shown

_BLANK = re.compile(r"|-|n/?a|nan|null", re.IGNORECASE)
# A counter may be written as "Epoch 3/10", and an epoch outside training as -1 or "final".
_OUT_OF = re.compile(r"[a-z ]*(\d{1,15})(?: ?/ ?\d+)?", re.IGNORECASE)
_UNCOUNTED = re.compile(r"\D*|-1")


def read_log(path: str, text: str, given: Mapping[str, object], warn: Callable[[str], None]) -> Plan:
    """The steps of the log ``text``. ``given`` has settings of a ``Run`` that hold for every row."""
    headings = Headings(HEADINGS, logged=True)
    is_json = re.search(r"(?i)json\w*$", path) or re.match(r'\s*(?:\[\s*)?\{\s*"', text)
    source = JsonSource(path, text, cache(headings.match)) if is_json else Source(path, text)
    table, state = Records(source, headings), getattr(source, "state", {})
    flags = {name: READERS[name](value, name) for name, value in given.items() if value is not None}
    # Trainers write anything for a clipping norm that is not set, so it is read only where it is needed.
    unused = () if "noise_std" in table else ("clip_norm",)
    columns = {name: {} if name in unused else _columns(table, name, name in flags) for name in HEADINGS}
    log = Log(path, list(range(len(table))), lambda row: table[row].where(), columns, flags, bool(state))
    plan, done, planned = plan_of(log), state.get("global_step"), state.get("max_steps")
    if isinstance(done, int) and isinstance(planned, int) and done < planned and "steps" not in flags:
        log.note(f"the state is at step {done:,} of {planned:,}. For the whole run, give --steps {planned}.")
    for note in (*table.notes, *log.notes):
        warn(note)
    return plan


def _checked(value: object, name: str, row: Record, key: str) -> Any:
    """A cell's value as the setting ``name``. Its place is put in words only if it is refused."""
    try:
        return READERS[name](value, name)
    except (InputError, Unsupported):
        with located(row.where(key)):
            raise


def _columns(table: Records, name: str, flagged: bool) -> dict[str, list[Any]]:
    """Every column that means ``name`` and has a value, by heading, with None for an empty cell."""
    columns: dict[str, list[Any]] = {}
    counter, optional = name in ("step", "epoch"), name in ("epoch", *LENGTHS)
    for key in (key for key in table.columns if key.partition(" ")[0] == name):
        heading, texts, values, errors = table.columns[key], table.texts(key), {}, []
        first_rows = dict(zip(reversed(texts), reversed(range(len(texts))), strict=True))
        read = (
            Record.whole
            if name in WHOLE_NUMBERS
            else Record.text
            if name in (*WORDS, "seed")
            else Record.number
        )
        for text, position in reversed(first_rows.items()):
            if counter and (number := _OUT_OF.fullmatch(text)):
                values[text] = int(number[1])
                continue
            row = Record(table, position)
            try:
                if _BLANK.fullmatch(text):
                    continue
                if optional and _UNCOUNTED.fullmatch(text):
                    table.notes.append(f"{row.where(key)}: {shown(text)} is read as an empty cell.")
                else:
                    values[text] = _checked(read(row, key), name, row, key)
            except InputError as error:
                if name != "sampling":
                    errors.append(error)
                elif flagged:
                    table.notes.append(f"{row.where(key)}: {shown(text)} is read as --sampling says.")
                else:
                    raise InputError(f"{error} Say which it means with --sampling.") from error
        # A prefix can make a heading mean something else, as in time/step. Most of its values then show that.
        if errors and (len(errors) <= len(values) or "/" not in heading):
            raise errors[0]
        if errors:
            table.notes.append(f"{table.path}: the column {shown(heading)} is not {name}, and is ignored.")
        elif values:
            columns[key if heading in columns else heading] = list(map(values.get, texts))
    return columns
