"""The command that reproduces a statement, quoted for the shell of the system that wrote it."""

import os
import re
import shlex
from collections.abc import Mapping, Sequence
from dataclasses import fields
from fractions import Fraction
from typing import Any

from symdp.errors import SymdpError
from symdp.mechanisms.base import Plan
from symdp.mechanisms.group import ungrouped
from symdp.mechanisms.runs import MECHANISMS, SCHEMES, Run, Scheme
from symdp.numeric.digits import exact_text

_WINDOWS = os.name == "nt"
_BARE = re.compile(r"[\w./\\:=+-]+", re.ASCII)
# What cmd.exe or PowerShell still reads between double quotes. PowerShell takes curly quotes for straight.
_LIVE_IN_DOUBLE_QUOTES = re.compile(r'["%!$`“”„]|\\$')
_SINGLE_QUOTES = re.compile("['‘’‚‛]")


def quoted(words: Sequence[str]) -> tuple[str, str]:
    """The line that a shell splits into exactly these words, and the name of that shell.

    On Windows it suits cmd.exe and PowerShell alike, unless only PowerShell's single quotes keep it text.
    """
    if not _WINDOWS:
        return shlex.join(words), "sh"
    if any(_LIVE_IN_DOUBLE_QUOTES.search(word) for word in words):
        doubled = (
            w if _BARE.fullmatch(w) else "'" + _SINGLE_QUOTES.sub(r"\g<0>\g<0>", w) + "'" for w in words
        )
        return " ".join(doubled), "powershell"
    return " ".join(word if _BARE.fullmatch(word) else f'"{word}"' for word in words), "bat"


def flags(options: Mapping[str, object]) -> list[str]:
    """Command-line words for options. None and False are left out, and a tuple repeats its flag."""
    words = []
    for name, values in options.items():
        flag = f"--{name.replace('_', '-')}"
        for value in values if isinstance(values, tuple) else [values]:
            if value is True:
                words.append(flag)
            elif value is not None and value is not False:
                words += [flag, _word(value)]
    return words


def _word(value: object) -> str:
    if isinstance(value, Scheme):
        return value.name
    return exact_text(value) if isinstance(value, Fraction) else str(value)


def run_flags(run: Run) -> list[str]:
    """The flags of a run, without those that repeat a default."""
    return flags({own.name: value for own in fields(Run) if (value := getattr(run, own.name)) != own.default})


def run_of(plan: Plan) -> Run | None:
    """A run whose plan is exactly this one, if flags can describe it."""
    if len(steps := ungrouped(plan).steps) != 1:
        return None
    ((step, count),) = steps
    settings: dict[str, Any] = step.as_json() | {
        "steps": count,
        "group_size": plan.group_size if plan.group_size > 1 else None,
    }
    if step.kind in MECHANISMS:
        settings["mechanism"] = step.kind
    for scheme in SCHEMES.values():
        if scheme.kind == step.kind and scheme.by_epoch:
            reuse, rate = int(settings["reuse"]), Fraction(1, int(settings["batches"]))
            settings |= {"sample_rate": rate, "steps": None, "epochs": count * reuse, "same_order": reuse > 1}
        if scheme.kind == step.kind:
            settings["sampling"] = scheme
    for relation in (None, plan.relation):
        try:
            run = Run.read(settings | {"relation": relation})
            if run.plan() == plan:
                return run
        except SymdpError:
            continue
    return None
