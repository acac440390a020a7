"""Keep a law's values, which each bound and each curve of a query would compute again."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TypeVar

import numpy as np
from flint import ctx

from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats

Owner = TypeVar("Owner")
Item = TypeVar("Item")

_BITS_STEP = 256  # precisions are rounded up to this, so that one or two of them serve a query
_MOST_TILTS, _MOST_DEPTHS = 5000, 16  # a few queries' worth, so that a law that lives long does not grow


def kept_by_precision(method: Callable[[Owner], Sequence[Item]]) -> Callable[[Owner], list[Item]]:
    """For a method that lists balls: run it once for each object and precision, with some bits to spare."""

    @wraps(method)
    def kept(owner: Owner) -> list[Item]:
        bits = _BITS_STEP * math.ceil(ctx.prec / _BITS_STEP)
        known: dict[int, Sequence[Item]] = owner.__dict__.setdefault(f"_kept_{method.__name__}", {})
        if bits not in known:
            with precision(bits):
                known[bits] = method(owner)
        return list(known[bits])

    return kept


def kept_by_tilt(
    method: Callable[[Owner, Floats, float], Floats],
) -> Callable[[Owner, Floats, float], Floats]:
    """For log M in floats at some depth: compute it once for each t. Compositions share their laws."""

    @wraps(method)
    def kept(owner: Owner, t: Floats, depth: float) -> Floats:
        tables: dict[float, dict[float, float]] = owner.__dict__.setdefault("_kept_tilts", {})
        if len(tables) > _MOST_DEPTHS or len(tables.get(depth, ())) > _MOST_TILTS:
            tables.clear()
        known, tilts = tables.setdefault(depth, {}), t.tolist()
        if new := [own for own in tilts if own not in known]:
            known.update(zip(new, method(owner, np.array(new), depth).tolist(), strict=True))
        return np.array([known[own] for own in tilts])

    return kept
