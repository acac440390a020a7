"""JSON and TOML files: numbers kept exact, keys checked against a model, mistakes named by their place."""

import difflib
import json
import os
import re
import tomllib
import unicodedata
from collections.abc import Iterable
from functools import lru_cache
from pathlib import Path
from typing import Any, TypeVar

from pydantic import BaseModel, ConfigDict, ValidationError, model_validator

from symdp.errors import InputError
from symdp.inputs.text import MEGABYTE, read_text
from symdp.numeric.exact import shown

MAX_BYTES = 10 * MEGABYTE
_MOST_MISTAKES_SHOWN = 10


class Section(BaseModel):
    """A table of a document. Keys match in any letter case and with hyphens; an unknown key is an error.

    Give numbers the type ``Any`` and read them with ``symdp.numeric.exact``.
    """

    model_config = ConfigDict(extra="forbid", frozen=True)

    @model_validator(mode="before")
    @classmethod
    def _match_keys(cls, data: Any) -> Any:
        if not isinstance(data, dict):
            return data
        return match_keys(data, [field.alias or name for name, field in cls.model_fields.items()])


SectionT = TypeVar("SectionT", bound=Section)


@lru_cache(maxsize=256)  # a long file repeats a few keys
def plain_name(text: str) -> str:
    """A key or heading without its letter case, hyphens and spaces."""
    return "_".join(unicodedata.normalize("NFKC", text).replace("-", " ").casefold().split())


def suggestion(word: str, known: Iterable[str]) -> str:
    """A sentence that proposes the nearest known word, or lists them all."""
    known = list(known)
    close = difflib.get_close_matches(word, known, n=1)
    return f"Did you mean {close[0]!r}?" if close else f"Use one of: {', '.join(known)}."


def match_keys(data: dict[str, Any], known: Iterable[str]) -> dict[str, Any]:
    """``data`` under the ``known`` spellings of its keys."""
    spelling = {plain_name(name): name for name in known}
    matched: dict[str, Any] = {}
    for key, value in data.items():
        name = spelling.get(plain_name(str(key)))
        if name is None:
            raise InputError(f"unknown key {shown(key)}. {suggestion(str(key), spelling.values())}")
        if name in matched:
            raise InputError(f"the key {name!r} is given twice. Keep one.")
        matched[name] = value
    return matched


def read_document(path: str | os.PathLike[str], limit: int = MAX_BYTES) -> Any:
    """The content of a ``.toml`` file, or of any other file as JSON. Decimals stay exact, as text."""
    return parse_document(read_text(path, limit), path, Path(path).suffix.lower() == ".toml")


def parse_document(text: str, path: object, toml: bool = False) -> Any:
    """The content of a text in JSON or TOML. Errors name ``path``."""
    kind = "TOML" if toml else "JSON"
    if not text.strip():
        raise InputError(f"{path}: the file is empty.")
    text = text.replace("\r\n", "\n").replace("\r", "\n")
    try:
        if toml:
            return tomllib.loads(text, parse_float=str)
        return _JSON.decode(text)
    except (json.JSONDecodeError, tomllib.TOMLDecodeError) as error:
        raise InputError(
            f"{path}: not valid {kind}: {error}.{_likely_cause(text, str(error), toml)}"
        ) from error
    except InputError as error:
        raise InputError(f"{path}: {error}") from error
    except RecursionError as error:
        raise InputError(f"{path}: the brackets are nested too deeply.") from error
    except ValueError as error:
        raise InputError(f"{path}: a whole number has too many digits. Write it in quotes.") from error


def _likely_cause(text: str, message: str, toml: bool) -> str:
    """A sentence on a common slip at the place that a parser's message names, or nothing."""
    place = re.search(r"line (\d+),? column (\d+)", message)
    if place is None:
        return ""
    *above, line = text.split("\n")[: int(place[1])]
    before = "\n".join([*above, line[: int(place[2]) - 1]]).rstrip()
    after = line[int(place[2]) - 1 :]
    causes = {
        "Delete the ``` lines.": after.startswith("```"),
        "Replace the no-break space with a plain one.": after.startswith("\N{NO-BREAK SPACE}"),
        'Use straight double quotes (").': after.startswith(("“", "”", "‘", "’", "„", "'")),
        "JSON has no comments: delete it, or use a .toml file.": not toml
        and after.startswith(("//", "/*", "#")),
        "Delete the comma before the closing bracket.": before.endswith(",") and after.startswith(("}", "]")),
        "Write decimals with a point, and no thousands separators.": re.search(
            r"\d,\d", before[-2:] + after[:2]
        ),
        'Put a fraction in quotes, as in "1/3".': before[-1:].isdigit() and after.startswith("/"),
    }
    return next((f" {cause}" for cause, applies in causes.items() if applies), "")


def _unique_keys(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    table: dict[str, Any] = {}
    for key, value in pairs:
        if key in table:
            raise InputError(f"the key {shown(key)} is given twice. Keep one.")
        table[key] = value
    return table


_JSON = json.JSONDecoder(parse_float=str, parse_constant=str, object_pairs_hook=_unique_keys)


def validate(model: type[SectionT], data: object, source: object) -> SectionT:
    """``data`` as a ``model``, or one error that lists its mistakes under the name ``source``."""
    try:
        return model.model_validate(data)
    except ValidationError as error:
        lines = [_reword(mistake, source) for mistake in error.errors()[:_MOST_MISTAKES_SHOWN]]
        if error.error_count() > len(lines):
            lines.append(f"and {error.error_count() - len(lines):,} more mistakes.")
        raise InputError("\n".join(lines)) from error


def _reword(mistake: Any, source: object) -> str:
    place = "".join(f"[{part}]" if isinstance(part, int) else f".{part}" for part in mistake["loc"])
    where = f"{source}, {place.lstrip('.')}" if place else str(source)
    if mistake["type"] == "missing":
        return f"{where}: this key is missing. Add it."
    if mistake["type"] == "value_error":
        return f"{where}: {mistake['ctx']['error']}"
    needed = (
        "Input should be a table of keys and values" if mistake["type"] == "model_type" else mistake["msg"]
    )
    return f"{where}: {needed.replace('Input should', 'this should')}, not {shown(mistake['input'])}."
