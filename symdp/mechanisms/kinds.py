"""Find the mechanisms by the kind that names them in files, so that a new one is one new module."""

import importlib
import pkgutil
from collections.abc import Iterator
from functools import cache
from typing import Any

import symdp.mechanisms
from symdp.mechanisms.base import Mechanism


def _descendants(cls: type) -> Iterator[type[Any]]:
    child: type
    for child in cls.__subclasses__():
        yield child
        yield from _descendants(child)


@cache
def kinds() -> dict[str, type[Mechanism]]:
    """Every mechanism of this package, by kind."""
    for module in pkgutil.iter_modules(symdp.mechanisms.__path__):
        importlib.import_module(f"symdp.mechanisms.{module.name}")
    return dict(sorted({cls.kind: cls for cls in _descendants(Mechanism) if "kind" in vars(cls)}.items()))
