"""A floor under delta from log M alone, in floats. A route that is far from winning is not solved."""

import math

import numpy as np

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.search.tilts import table

_THIRD = math.log(3)
_SAFE = 1.01  # of epsilon, for the errors of the floats


def log_floor(composition: Composition, add: bool, epsilon: float) -> float:
    """The logarithm of a value that delta(epsilon) exceeds, as far as the floats are right.

    Weight each loss by exp(t L), for some t >= 0. Chernoff bounds then leave a third of the weight or more
    between some x and y. So these losses have a chance of at least M(t) exp(-t y)/3, and each adds to delta
    at least 1 - exp(epsilon - x) of its chance.
    """
    (t, logs), (low, high) = table(composition), composition.lines
    usable = (low < t) & (t < high) & np.isfinite(logs)
    t, logs = np.append((-1 - t if add else t)[usable], 0), np.append(logs[usable], 0)
    with np.errstate(all="ignore"):
        runs = t - t[:, None]
        ends = (logs - logs[:, None] + _THIRD) / runs
        x, y = np.where(runs < 0, ends, -math.inf).max(axis=1), np.where(runs > 0, ends, math.inf).min(axis=1)
        floors = logs - t * y - _THIRD + np.log(-np.expm1(_SAFE * epsilon - x))
    return float(floors[(t >= 0) & np.isfinite(floors)].max(initial=-math.inf))
