"""What the sampled claims about bounds draw."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
from hypothesis import strategies as st

from symdp.accounting.laws.mixture_sketch import Shift, Strip
from symdp.claims import Sampled
from symdp.numeric.balls import precision


def grid(least: float, most: float) -> st.SearchStrategy[float]:
    """Evenly spread floats. Hypothesis's own crowd near 0 and near the ends."""
    return st.sampled_from(np.linspace(least, most, 65).tolist())


def halfway(top: Shift) -> Strip:
    """The rule with this line's step and spans, halfway between that line and the real axis."""
    return Strip(**vars(replace(top, height=top.height / 2)), bottom=replace(top, height=0.0), top=top)


def sampled(holds: Callable[..., object], examples: int = 100, /, **draws: st.SearchStrategy[Any]) -> Sampled:
    """The check that ``holds`` is true of the keyword arguments drawn, with balls of 100 bits."""

    def predicate(**arguments: Any) -> object:
        with precision(100), np.errstate(under="ignore"):
            return holds(**arguments)

    return Sampled(draws, predicate, examples=examples)


RATES = st.sampled_from([Fraction(n, 1000) for n in (250, 1, 10, 100, 500, 900, 990)])
MEANS = st.sampled_from([Fraction(n, 4) for n in (4, 2, 3, 6, 8)])
TILTS = grid(-4, 3)
CELLS = st.one_of(
    st.builds(lambda start, width: (start, start + width), grid(-6, 6), grid(0.125, 4)),
    st.builds(lambda end: (-math.inf, end), grid(-6, 6)),
    st.builds(lambda start: (start, math.inf), grid(-6, 6)),
)
