"""Keep a law's balls, which each bound and each curve of a query would compute again."""

import math
from collections.abc import Callable, Sequence
from functools import wraps
from typing import TypeVar

from flint import ctx

from symdp.numeric.balls import precision

Owner = TypeVar("Owner")
Item = TypeVar("Item")

_BITS_STEP = 256  # precisions are rounded up to this, so that one or two of them serve a query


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
