"""Tables with named columns and one record in each row."""

import difflib
import os
import re
import unicodedata
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from fractions import Fraction
from functools import cached_property, partial
from itertools import chain, islice, zip_longest
from typing import NamedTuple

from symdp.errors import InputError
from symdp.inputs.tables import cells
from symdp.inputs.tables.cells import Mark
from symdp.inputs.tables.rows import MAX_BYTES, Row, Source, refuse_some_hashed, refuse_units, split_at
from symdp.inputs.text import located, read_text
from symdp.numeric.exact import shown

_REMARK = re.compile(r"([^(\[]+)[(\[]([^()\[\]]*)[)\]]")
_PERCENT = re.compile(r"%|\bper ?cent", re.IGNORECASE)
_SCALED = re.compile(r"thousand|million|billion|000|\blog|\bln\b|10\^|\de-?\d|‰|^\s*(?:[kKM]|bps?|ppm)\s*$")
# What loggers put around a name: train/epoch, run 7 - epoch, dp_sigma, and Lightning's sigma_step.
_PREFIXED = re.compile(
    r"(?:.*(?:[/.:|\\]| - )|(?:train(?:ing|er)?|dp|privacy|opacus|current|per.device"
    r"|config|cfg|args|h?params?|metrics?)[_ -])(.+)"
    r"|((?:noise|sigma|sampl).*)_(?:step|epoch)",
    re.IGNORECASE,
)
_NOT_OF_TRAINING = re.compile(
    r"\b(?:eval(?:uation)?|val(?:id|idation)?|test)[/._].*(?:size|rate|samples|seen|idx|\bn)$"
    r"|(?<![a-z])(?:loss|acc|accuracy|m?s|secs?|seconds|steps|samples|tokens|batches)"
    r" ?/ ?(?:step|epoch|iter)$",
    re.IGNORECASE,
)
_LONGEST_HEADING = 200
_EVIDENCE_ROWS = 1000
_SUMMARIES = {"average", "avg", "mean", "median"}


def read_records(
    path: str | os.PathLike[str],
    columns: Mapping[str, Sequence[str]] | Sequence[str],
    *,
    required: Iterable[str] = (),
    limit: int = MAX_BYTES,
) -> "Records":
    """Read the wanted ``columns`` of a table; all others are ignored.

    ``columns`` lists their names, or maps each name to its other headings. Headings match in any letter case,
    with any spaces and punctuation. The header is the row near the top that matches most of them, and must
    have all that are ``required``. An error in a cell names its file, line and column.
    """
    aliases = {name: columns[name] if isinstance(columns, Mapping) else () for name in columns}
    return Records(Source(str(path), read_text(path, limit)), Headings(aliases), required)


class Record(NamedTuple):
    """One row of ``Records``."""

    table: "Records"
    position: int

    @property
    def line(self) -> int:
        """The line of the file on which the row starts."""
        return self.table.lines[self.position]

    def where(self, name: str | None = None) -> str:
        """The file, the line and, if one is named, the column: the start of an error message."""
        column = f", column {shown(self.table.columns.get(name, name))}" if name else ""
        return f"{self.table.path}, {self.table.unit} {self.line}{column}"

    def has(self, name: str) -> bool:
        """Whether the table has this column and this row fills it."""
        return bool(self.table.raw(name, self.position))

    def text(self, name: str) -> str:
        """The cell as a label; empty if the cell or its column is missing."""
        return cells.label(self.table.raw(name, self.position))

    def number(self, name: str, check: Callable[[Fraction, str], Fraction] | None = None) -> Fraction:
        """The cell's exact value. ``check`` is a reader of ``symdp.numeric.exact``, such as ``positive``."""
        value = self.table.value(name, self.position, whole=False)
        if check is None:
            return value
        with located(self.where(name)):
            return check(value, name)

    def whole(self, name: str) -> int:
        """The cell as a whole number. Here 1,234 needs no other evidence, as 1.234 is not whole."""
        value = self.table.value(name, self.position, whole=True)
        if value.denominator != 1:
            raise InputError(f"{self.where(name)}: {shown(self.text(name))} is not a whole number. Give one.")
        return value.numerator


class Records:
    """The rows of a table, at least one. Iterate for each ``Record``, or take a whole column.

    ``columns`` maps each wanted name that was found to its heading in the file, and ``name in table`` tests
    for one. ``notes`` says what was skipped or assumed; reading numbers can add to it.
    """

    def __init__(self, source: Source, headings: "Headings", required: Iterable[str] = ()) -> None:
        self.path, self.unit = source.path, source.unit
        separator, header = _find_header(source, headings)
        places = headings.places(header.cells, where := f"{self.path}, line {header.line}")
        if absent := [name for name in required if name not in places]:
            raise headings.missing(where, absent[:1], header.filled)
        self.columns = {name: cells.label(header.cells[place]) for name, place in places.items()}
        self._in_percent = {name for name, heading in self.columns.items() if _PERCENT.search(heading)}
        self.lines: list[int] = []
        self.notes = headings.near_misses(header, places, self.path)
        self._source, self._separator, self._header, self._places = source, separator, header, places
        self._cells: dict[str, list[str]] = {name: [] for name in places}
        self._values: dict[tuple[str, bool], dict[str, Fraction]] = {}
        self._marks: dict[str, set[Mark]] = {}
        if totals := self._read():
            self._drop_totals(totals)
        if not self.lines:
            raise InputError(f"{self.path}: there are no rows below the header on line {header.line}.")

    def __len__(self) -> int:
        return len(self.lines)

    def __iter__(self) -> Iterator[Record]:
        return map(partial(Record, self), range(len(self)))

    def __getitem__(self, position: int) -> Record:
        return Record(self, range(len(self.lines))[position])

    def __contains__(self, name: str) -> bool:
        return name in self.columns

    def texts(self, name: str) -> list[str]:
        """A column as labels."""
        column = self._cells[name]
        plain = (joined := "".join(column)).isascii() and "'" not in joined
        return list(column if plain else map(cells.label, column))

    def numbers(self, name: str) -> list[Fraction]:
        """A column as exact numbers. An empty cell is an error."""
        return [self.value(name, position, whole=False) for position in range(len(self))]

    def raw(self, name: str, position: int) -> str:
        """A cell as it was typed, trimmed; empty if its column is missing."""
        return self._cells[name][position] if name in self._cells else ""

    def value(self, name: str, position: int, *, whole: bool) -> Fraction:
        """A cell's exact value. Each distinct text of a column is parsed once."""
        text, known = self.raw(name, position), self._values.setdefault((name, whole), {})
        if text not in known:
            percent = name in self._in_percent and not text.endswith("%")
            try:
                value = cells.number(text, partial(self._mark, name, position), whole=whole)
            except InputError as error:
                raise InputError(f"{self[position].where(name)}: {error}") from error
            known[text] = value / 100 if percent else value
        return known[text]

    def _body(self) -> Iterator[Row]:
        header = self._header
        for row in self._source.rows(self._separator):
            if row.line > header.line and row.cells != header.cells and not (row.hashed and row.is_comment):
                yield row

    def _records(self) -> Iterator[Row]:
        """The rows of the body but for the remarks at its end. A row is no remark if a record follows it."""
        remarks: list[Row] = []
        headed = len(self._header.filled)
        for row in self._body():
            filled = len(row.cells) - row.cells.count("")
            if not self.lines and filled > 2:
                refuse_units(self.path, row)
            if filled < headed and (row.is_footnote or (remarks and filled == 1 and not row.has_number)):
                remarks.append(row)
            elif remarks:
                yield from (*remarks, row)
                remarks.clear()
            else:
                yield row
        if remarks:
            self.notes.append(f"{self.path}, line {remarks[0].line}: skipped as a remark below the table.")

    def _read(self) -> list[tuple[int, str]]:
        """Fill the columns, and return the position and label of each row that calls itself a total."""
        width, totals, hashed, summaries = len(self._header.cells), [], [], []
        wanted = [(self._cells[name], place) for name, place in self._places.items()]
        for row in self._records():
            given = row.cells if len(row.cells) == width else row.cells + [""] * (width - len(row.cells))
            if len(given) > width and any(given[width:]):
                raise InputError(
                    f"{self.path}, line {row.line}: the row has {len(given)} cells, but the header on line "
                    f"{self._header.line} has {width} ({split_at(self._separator)}). "
                    'Put "quotes" around a cell that holds the separator, or give the extra column a heading.'
                )
            if row.hashed:
                hashed.append(row)
            if cells.is_total(first := given[0] or row.filled[0]):
                totals.append((len(self.lines), first))
            elif first.casefold() in _SUMMARIES and given.index(first) not in self._places.values():
                summaries.append(row)
            self.lines.append(row.line)
            for column, place in wanted:
                column.append(given[place])
        if 0 < len(summaries) < min(len(self.lines), 4) and summaries[-1].line >= self.lines[-2]:
            raise InputError(
                f"{self.path}, line {summaries[-1].line}: the row is labelled "
                f"{shown(summaries[-1].filled[0])}. Delete it, or rename it if it is a record."
            )
        refuse_some_hashed(self.path, hashed, len(self.lines))
        return totals

    def _drop_totals(self, totals: list[tuple[int, str]]) -> None:
        position, word = totals[-1]
        where = self[position].where()
        for place, other in totals:
            if other.casefold().startswith("sub"):
                raise InputError(f"{self[place].where()}: this row is a subtotal, not a record. Delete it.")
        texts = {name: column[position] for name, column in self._cells.items()}
        numeric = [name for name, text in texts.items() if cells.is_number(text)]
        if len(totals) > 1:
            # A word that recurs in a wanted column is one of its categories.
            if word in texts.values() and len({other for _, other in totals}) == 1:
                return
            raise InputError(f"{where}: several rows are totals, like this one. Delete them.")
        bare = "" in texts.values() or set(texts.values()) == {word}
        if bare or any(self._adds_up(name, position) for name in numeric):
            del self.lines[position]
            for column in self._cells.values():
                del column[position]
            self.notes.append(f"{where}: skipped as a row of totals.")
        elif numeric:
            raise InputError(
                f"{where}: the row is labelled {shown(word)}, but is not the sum of the others. "
                "Delete it, or rename it if it is a record."
            )

    def _adds_up(self, name: str, position: int) -> bool:
        if not all(map(cells.is_number, set(self._cells[name]))):
            return False
        values = self.numbers(name)
        return cells.adds_up([*values[:position], *values[position + 1 :], values[position]])

    def _mark(self, name: str, position: int) -> Mark | None:
        """The decimal mark for 1,234 or 1.234: by its column, else the others, else the separator."""
        text = self.raw(name, position)
        if name not in self._marks:
            own = cells.evidence(self._cells[name])
            self._marks[name] = found = own or self._file_evidence
            if not own and len(found) == 1 and found.isdisjoint(text):
                self.notes.append(
                    f"{self[position].where(name)}: {shown(text)} is read as thousands, because other "
                    f"columns have a decimal {'point' if '.' in found else 'comma'}."
                )
        return cells.mark_for(text, self._marks[name], self._separator if self._header.cells[1:] else ",")

    @cached_property
    def _file_evidence(self) -> set[Mark]:
        """What the wanted columns show; failing that, the ignored columns that hold only numbers."""
        if found := cells.evidence(chain(*self._cells.values())):
            return found
        kept = set(self.lines[:_EVIDENCE_ROWS])
        rows = [row.cells for row in islice(self._body(), _EVIDENCE_ROWS) if row.line in kept]
        columns = [set(filter(None, column)) for column in zip_longest(*rows)]
        return cells.evidence(chain(*(texts for texts in columns if all(map(cells.is_number, texts)))))


def _key(heading: str) -> str:
    """A heading without its letter case, spaces and punctuation."""
    return "".join(filter(str.isalnum, unicodedata.normalize("NFKC", heading).casefold())) or heading


def heads(heading: str, name: str) -> bool:
    """Whether ``read_records`` could take a column with this heading for ``name``."""
    return Headings({name: ()}).match(heading) is not None


class Headings:
    """Which wanted column a heading names.

    A ``logged`` heading may have a prefix, and a name may have several: "epoch", "epoch 1" and so on.
    """

    def __init__(self, aliases: Mapping[str, Sequence[str]], *, logged: bool = False) -> None:
        self.aliases, self._logged = aliases, logged
        spellings = [(other, name) for name in aliases for other in aliases[name]] + [(n, n) for n in aliases]
        self._exact = dict(spellings)
        self._loose = {_key(spelling): name for spelling, name in spellings}

    def match(self, heading: str) -> tuple[int, str] | None:
        """The column, after a rank that is lower for a closer match."""
        if not heading or len(heading) > _LONGEST_HEADING:
            return None
        heading = cells.label(heading)
        if heading in self._exact:
            return 0, self._exact[heading]
        if name := self._loose.get(_key(heading)):
            return 1, name
        if (remark := _REMARK.fullmatch(heading)) and (name := self._loose.get(_key(remark[1]))):
            return 2, name
        prefixed = self._logged and not _NOT_OF_TRAINING.search(heading) and _PREFIXED.fullmatch(heading)
        return self.match(prefixed[1] or prefixed[2]) if prefixed else None

    def places(self, headings: list[str], where: str) -> dict[str, int]:
        """The place of each wanted column that the header has."""
        claims: dict[str, list[tuple[int, int]]] = {}
        for place, heading in enumerate(headings):
            if found := self.match(heading):
                claims.setdefault(found[1], []).append((found[0], place))
        places = {}
        for name in (name for name in self.aliases if name in claims):
            (rank, place), *rivals = found_at = sorted(claims[name])
            heading = headings[place]
            for rival_rank, rival in () if self._logged else rivals:
                if rival_rank == rank or (rival_rank == 1 and _key(headings[rival]) != _key(heading)):
                    raise InputError(
                        f"{where}: the columns {shown(heading)} and {shown(headings[rival])} both mean "
                        f"{name}. Rename or delete one."
                    )
            for index, (rank, place) in enumerate(found_at[: None if self._logged else 1]):
                if rank == 2 and _SCALED.search(re.split(r"[(\[]", headings[place][:-1])[-1]):
                    raise InputError(
                        f"{where}: the column {shown(headings[place])} seems to be scaled. Give plain values."
                    )
                places[f"{name} {index}" if index else name] = place
        return places

    def missing(self, where: str, names: Sequence[str], header: list[str]) -> InputError:
        """The error for a header that has none of ``names``."""
        spellings = [spelling for name in names for spelling in (name, *self.aliases.get(name, ()))]
        found = f" The headings found are {', '.join(map(shown, header[:12]))}." if header else ""
        return InputError(
            f"{where}: no column for {' or '.join(names)}.{found} "
            f"Head one with any of: {', '.join(dict.fromkeys(spellings))}."
        )

    def near_misses(self, header: Row, places: Mapping[str, int], path: str) -> list[str]:
        """A note for each ignored heading that may be a slip of the pen for an absent column."""
        absent = {key: name for key, name in self._loose.items() if name not in places}
        notes = []
        for heading in header.filled:
            close = difflib.get_close_matches(_key(heading[:_LONGEST_HEADING]), absent, n=1, cutoff=0.85)
            if close and self.match(heading) is None:
                notes.append(
                    f"{path}: the column {shown(heading)} is ignored. Did you mean {absent[close[0]]}?"
                )
        return notes


def _find_header(source: Source, headings: Headings) -> tuple[str, Row]:
    """The separator and row that name the most wanted columns. A commented header loses a tie."""
    candidates = []
    for separator in source.separators:
        sample = source.sample(separator)
        for row in sample:
            if row.hashed and row.cells[0].lstrip("# "):
                row = row._replace(cells=[row.cells[0].lstrip("# "), *row.cells[1:]])
            elif row.hashed and separator == " ":
                row = row._replace(cells=row.cells[1:])
            names = {found[1] for found in map(headings.match, row.cells) if found}
            if separator != " " or (names and _evenly_spaced(row, sample)):
                score = (len(names), not row.has_number, not row.hashed, len(row.cells) > 1)
                candidates.append((score, separator, row))
    if not any(score[0] for score, _, _ in candidates):
        widest = max((row.filled for _, _, row in candidates), key=len, default=[])
        # A quote that never closes is the better explanation, and reading a row raises it.
        next(source.rows(source.separators[0]), None)
        raise headings.missing(source.path, list(headings.aliases), widest)
    return max(candidates, key=lambda candidate: candidate[0])[1:]


def _evenly_spaced(header: Row, sample: list[Row]) -> bool:
    """Spaces also part the words of a title, so they separate only if every row has the header's width."""
    below = [row for row in sample if row.line > header.line and not row.hashed]
    even = all(len(row.filled) == len(header.filled) > 1 for row in below)
    return even and bool(below) and not any(mark in cell for cell in header.cells for mark in ";\t|,")
