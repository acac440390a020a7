"""Split a file into rows of trimmed cells, each with its line number."""

import csv
import re
from collections.abc import Iterator
from contextlib import suppress
from itertools import islice
from typing import NamedTuple

from symdp.errors import InputError
from symdp.inputs.tables.cells import is_number
from symdp.inputs.text import MEGABYTE

MAX_BYTES = 100 * MEGABYTE

# Commas come late because they also occur inside numbers, and spaces last because they occur in labels.
_SEPARATORS = {";": "semicolons", "\t": "tabs", "|": "bars", ",": "commas", " ": "spaces"}

_DECLARED = re.compile(r'\s*"?sep=([^\r\n])"?[;,\t ]*(?:\r\n|\r|\n)', re.IGNORECASE)
_LINE = re.compile(r"[^\r\n]++(?:\r\n?|\n)?|\r\n?|\n")
_UNIT = re.compile(r"[-–%]|\(.*\)|\[[^,]*\]")
_FOOTNOTE = re.compile(
    r"(?:notes?|sources?|generated|exported|created|printed|page|end of)\b|[*©]", re.IGNORECASE
)
_INVISIBLE = re.compile("[\N{ZERO WIDTH SPACE}\N{ZERO WIDTH NO-BREAK SPACE}\x1a]")
_SAMPLE_ROWS = 200


class Row(NamedTuple):
    """A row with at least one filled cell."""

    line: int
    cells: list[str]
    hashed: bool  # The line starts with an unquoted #.
    after_gap: bool  # An empty row comes before it.

    @property
    def filled(self) -> list[str]:
        """The cells that are not empty."""
        return list(filter(None, self.cells))

    @property
    def has_number(self) -> bool:
        """Whether any cell is a number."""
        return any(map(is_number, self.cells))

    @property
    def is_comment(self) -> bool:
        """Whether the row is surely a comment, and not a row whose first label starts with #."""
        return self.hashed and (self.cells[0][1:2] in (" ", "\t", "#") or len(self.filled) == 1)

    @property
    def is_footnote(self) -> bool:
        """Whether the row, if it is below the table, is a remark and not a row that lacks its values."""
        first, *rest = self.filled
        return not self.has_number and bool(_FOOTNOTE.match(first) or (self.after_gap and not rest))


class Source:
    """The text of a table, which can be split on any separator."""

    unit = "line"

    def __init__(self, path: str, text: str) -> None:
        self.path, self._text = path, _INVISIBLE.sub("", text)
        declared = _DECLARED.match(self._text)
        self.separators: tuple[str, ...] = tuple(declared[1] if declared else _SEPARATORS)
        if declared:
            self._text = re.sub(r"[^\r\n]", "", declared[0]) + self._text[declared.end() :]
        if not self._text.strip():
            raise InputError(f"{path}: the file is empty.")

    def sample(self, separator: str) -> list[Row]:
        """The first rows, as far as they can be read with this separator."""
        rows: list[Row] = []
        with suppress(InputError):
            rows.extend(islice(self.rows(separator), _SAMPLE_ROWS))
        return rows

    def quotes_fit(self, separator: str) -> bool:
        """Whether, in the first rows, this separator follows every closing quote."""
        lines = (match[0] for match in _LINE.finditer(self._text))
        reader = csv.reader(lines, delimiter=separator, skipinitialspace=True, strict=True)
        try:
            list(islice(reader, _SAMPLE_ROWS))
        except csv.Error:
            return False
        return True

    def rows(self, separator: str) -> Iterator[Row]:
        """Every row that is not empty."""
        first = ""
        ended = False

        def lines() -> Iterator[str]:
            nonlocal first, ended
            for match in _LINE.finditer(self._text):
                line = match[0]
                if not first:
                    first = line = line.lstrip(" ") or "\n"
                    # A stray quote in a comment must not swallow the rows below it.
                    if line[0] == "#" and (line[1:2] in " #" or line.count('"') % 2):
                        line = line.replace('"', "")
                yield line
            ended = True

        reader = csv.reader(lines(), delimiter=separator, skipinitialspace=True)
        line, after_gap = 1, False
        try:
            for raw in reader:
                if ended:
                    raise InputError(
                        f"{self.path}, line {line}: a quote opens here and never closes. Close it."
                    )
                cells = list(map(str.strip, raw))
                if not any(cells):
                    after_gap = True
                elif first[0] not in "-=+|:`" or not _is_rule(first):
                    yield Row(line, cells, first[0] == "#", after_gap)
                    after_gap = False
                line, first = reader.line_num + 1, ""
        except csv.Error as error:
            raise InputError(
                f"{self.path}, line {line}: {error}. Look for a quote that is not closed."
            ) from error


def _is_rule(line: str) -> bool:
    """Whether the line is ruled, as under the header of a Markdown table, or is a code fence."""
    if line.startswith("```"):
        return line[3:].strip().lower() in ("", "csv", "tsv", "text", "txt")
    return not line.strip("-=:+| \r\n") and ("---" in line or "===" in line)


def refuse_units(path: str, row: Row) -> None:
    """Refuse a row of units below the header, since they may scale the numbers."""
    if len(row.filled) > 1 and all(map(_UNIT.fullmatch, row.filled)):
        raise InputError(f"{path}, line {row.line}: this looks like a row of units. Delete it.")


def refuse_some_hashed(path: str, hashed: list[Row], rows: int) -> None:
    """Refuse rows that start with # and may be either data or comments, unless all the ``rows`` do."""
    if 0 < len(hashed) < rows:
        raise InputError(
            f"{path}, line {hashed[0].line}: the line starts with #, and could be a comment or a row. "
            'Put a space after the # for a comment, or put the first cell in "quotes".'
        )


def split_at(separator: str) -> str:
    """The separator in words, for a message about the number of cells."""
    return f"split at {_SEPARATORS.get(separator, repr(separator))}"
