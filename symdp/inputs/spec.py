"""Plans from spec files (JSON or TOML) and from training logs (CSV or JSON)."""

import inspect
import os
import re
import warnings
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from pathlib import Path
from typing import Any, NamedTuple

from symdp.errors import InputError
from symdp.inputs import documents, tables
from symdp.inputs.documents import Section, match_keys, plain_name, suggestion, validate
from symdp.inputs.tables.json_rows import JSON_LINES
from symdp.inputs.text import check_size, located, read_text
from symdp.inputs.training_log import read_log
from symdp.inputs.versions import check_version
from symdp.mechanisms.base import MAX_STEPS, REPLACE_SPECIAL, Mechanism, Plan, read_relation
from symdp.mechanisms.group import Group
from symdp.mechanisms.kinds import kinds
from symdp.mechanisms.runs import HEADINGS
from symdp.numeric.exact import shown, whole

VERSION = 1
# Selection among sampled runs is 3 lists deep, and the work can multiply with each.
MAX_DEPTH = 8
MAX_BYTES = 5 * documents.MAX_BYTES  # room for a plan at the limit of distinct steps
_LAYOUTS = 64  # a long file repeats a few lists of keys
_LOG_SUFFIXES = (".csv", ".tsv", ".txt", ".log", ".jsonl", ".ndjson")


class _Spec(Section):
    version: Any = VERSION
    relation: Any = None
    group_size: Any = None
    mechanisms: list[Any]


def read_plan(
    path: str | os.PathLike[str],
    *,
    relation: str | None = None,
    warn: Callable[[str], None] = warnings.warn,
    settings: Mapping[str, object] | None = None,
) -> Plan:
    """The plan in a spec file (JSON or TOML) or in a training log (a table, JSON Lines or a trainer's state).

    ``relation`` applies where the file states none. ``settings`` supplies what a log lacks, such as
    ``{"noise_multiplier": 1.1}``, or a ``group_size`` for either kind of file. ``warn`` is told what was
    skipped or assumed.
    """
    given = match_keys(dict(settings or {}), HEADINGS)
    given["relation"] = relation or given.get("relation")
    text, suffix = read_text(path, tables.MAX_BYTES), Path(path).suffix.lower()
    # Records that have a kind are a spec that lacks its outer table.
    records = (JSON_LINES.match(text) or re.match(r"\s*\[\s*\{", text)) and '"kind"' not in text.lower()
    if suffix in _LOG_SUFFIXES or (suffix != ".toml" and (records or '"log_history"' in text)):
        return read_log(str(path), text, given, warn)
    check_size(path, len(text), MAX_BYTES)
    data, named = documents.parse_document(text, path, suffix == ".toml"), given.pop("relation")
    size = given.pop("group_size", None)
    if flags := [name.replace("_", "-") for name, value in given.items() if value is not None]:
        raise InputError(f"--spec holds the whole plan. Leave out --{flags[0]}, or move it there.")
    plan = plan_from_json(data, path, named, folder=Path(path).parent, warn=warn)
    return plan if size is None else plan.grouped(size)


def plan_from_json(
    data: object,
    source: object,
    relation: object = None,
    *,
    folder: Path | None = None,
    warn: Callable[[str], None] = warnings.warn,
) -> Plan:
    """The plan that ``data`` describes. Errors name ``source``. Tables that it names are in ``folder``."""
    check_version(data, VERSION, source)
    spec = validate(_Spec, data, source)
    with located(source):
        stated = {read_relation(name) for name in (spec.relation, relation) if name is not None}
        if len(stated) > 1:
            raise InputError(f"the file's relation is {shown(spec.relation)}, not {relation}. Give only one.")
    entries = _entries(spec.mechanisms, f"{source}, mechanisms", MAX_DEPTH)
    # Some kinds have no add/remove guarantee. The null record that they need serves the other steps too.
    default = REPLACE_SPECIAL if REPLACE_SPECIAL in _default_relations(entries) else None
    plan = _Builder(next(iter(stated), None), folder, warn).plan(entries, source, default)
    with located(source):
        return plan if spec.group_size is None else plan.grouped(spec.group_size)


class _Entry(NamedTuple):
    """An entry whose kind and keys are checked. Its ``mechanisms``, if it has any, are entries too."""

    where: str
    kind: type[Mechanism]
    values: dict[str, Any]


def _entries(listed: object, where: str, depth: int) -> list[_Entry]:
    if not isinstance(listed, list):
        raise InputError(f"{where}: this should be a list of mechanisms, not {shown(listed)}.")
    if not depth:
        raise InputError(f"{where}: the mechanisms are nested past the limit of {MAX_DEPTH} lists.")
    entries = []
    for index, table in enumerate(listed):
        with located(place := f"{where}[{index}]"):
            kind, values = _kind_and_values(table)
        if "mechanisms" in values:
            values["mechanisms"] = _entries(values["mechanisms"], f"{place}.mechanisms", depth - 1)
        entries.append(_Entry(place, kind, values))
    return entries


def _spellings() -> dict[str, type[Mechanism]]:
    return {spelling: cls for name, cls in kinds().items() for spelling in (name, name.replace("_", ""))}


@cache
def _parameters(kind: type) -> Mapping[str, inspect.Parameter]:
    return inspect.signature(kind).parameters


def _kind_and_values(entry: object) -> tuple[type[Mechanism], dict[str, Any]]:
    if not isinstance(entry, dict):
        raise InputError(f'this should be a table such as {{"kind": "gaussian", ...}}, not {shown(entry)}.')
    keys = tuple(entry)
    if (kind := entry.get(_kind_key(keys))) is None:
        raise InputError(f"the key 'kind' is missing. Add one of: {', '.join(kinds())}.")
    mechanism, names = _layout(str(kind), keys)
    return mechanism, {name: entry[key] for name, key in names.items()}


@lru_cache(maxsize=_LAYOUTS)
def _kind_key(keys: tuple[str, ...]) -> str | None:
    return next((key for key in keys if plain_name(str(key)) == "kind"), None)


@lru_cache(maxsize=_LAYOUTS)
def _layout(kind: str, keys: tuple[str, ...]) -> tuple[type[Mechanism], dict[str, str]]:
    """The mechanism of an entry with these keys, and the key under which it has each value."""
    mechanism = kinds().get(spelled := plain_name(kind)) or _spellings().get(spelled)
    if mechanism is None:
        raise InputError(f"kind = {shown(kind)} is not known. {suggestion(kind, kinds())}")
    parameters = _parameters(mechanism)
    known = dict.fromkeys(["kind", "count", "relation", "group_size", *parameters])
    names = match_keys({key: key for key in keys}, known)
    del names["kind"]
    for name, parameter in parameters.items():
        if parameter.default is parameter.empty and name not in names:
            raise InputError(f"the key {name!r} is missing. Add it.")
    return mechanism, names


def _default_relations(entries: list[_Entry]) -> Iterator[object]:
    """The relations that the entries which state none have by default."""
    for entry in entries:
        own = _parameters(entry.kind).get("relation")
        if entry.values.get("relation") is None:
            yield own and own.default
            if "mechanisms" in entry.values:
                yield from _default_relations(entry.values["mechanisms"])


@dataclass(frozen=True)
class _Builder:
    relation: str | None
    folder: Path | None
    warn: Callable[[str], None]

    def plan(self, entries: list[_Entry], where: object, default: str | None) -> Plan:
        steps = [self._step(entry, default) for entry in entries]
        with located(where):
            return Plan(steps)

    def _step(self, entry: _Entry, default: str | None) -> tuple[Mechanism, int]:
        values = dict(entry.values)
        with located(entry.where):
            own = None if (name := values.pop("relation", None)) is None else read_relation(name)
            if own and self.relation not in (None, own):
                raise InputError(f"relation = {own!r} is not the plan's, {self.relation}. Give only one.")
        relation = own or self.relation or default
        if "mechanisms" in values:
            values["mechanisms"] = self.plan(values["mechanisms"], entry.where, relation)
        if relation and "relation" in _parameters(entry.kind):
            values["relation"] = relation
        with located(entry.where):
            count = whole(values.pop("count", 1), "count", 0, MAX_STEPS)
            for name in ("matrix", "toeplitz"):
                if isinstance(values.get(name), str):
                    values[name] = self._table(values[name], name)
            if entry.kind is Group or "group_size" not in values:
                return entry.kind(**values), count
            size = values.pop("group_size")
            return entry.kind(**values).grouped(size).steps[0][0], count

    def _table(self, file: str, key: str) -> list[list[Fraction]] | list[Fraction]:
        """The numbers of a table file beside the spec."""
        if self.folder is None:
            raise InputError(f"{key} = {shown(file)} should be a list: only a spec file can name a table.")
        table = tables.read_matrix(self.folder / file)
        for note in table.notes:
            self.warn(note)
        if key == "matrix":
            return table.values
        if len(table.values) > 1 and len(table.values[0]) > 1:
            raise InputError(f"{table.path}: toeplitz is one column or row of numbers. Or name it as matrix.")
        return [value for row in table.values for value in row]
