"""Bound the mass of a function on the real line by covering the line with cells."""

import heapq
import math
import sys
from collections.abc import Callable, Iterable, Sequence
from typing import TypeAlias

import numpy as np
from flint import arb
from numpy.typing import NDArray

Floats: TypeAlias = NDArray[np.float64]
Span: TypeAlias = tuple[float, float]

_MOST_CELLS = 3000


def rough_log(value: arb) -> float:
    """The logarithm of the ball's largest absolute value, as a float. For planning only."""
    if not value.is_finite():
        return math.inf
    # A float is quicker, but has too few digits of a logarithm near 0.
    if sys.float_info.min < (size := float(most := value.abs_upper())) < 1 / 2 or 2 < size < math.inf:
        return math.log(size)
    return -math.inf if value.is_zero() else float(most.log().mid())


def log_sum_exp(logs: Floats) -> Floats:
    """log(sum(exp(logs))) along the last axis. Importing scipy's would double the start-up time."""
    peak = np.maximum.reduce(logs, -1)
    terms = logs - peak[..., None]
    # Underflowing exponentials are several times slower than others.
    np.exp(np.fmax(terms, -100.0, out=terms), out=terms)
    return np.asarray(np.log(np.add.reduce(terms, -1)) + peak)


def cover(cell_bound: Callable[[float, float], arb], spans: Iterable[Span], log_enough: float) -> arb:
    """The sum of ``cell_bound`` over a partition of ``spans``, whose ends may be infinite.

    The cell with the largest bound is split until every bound is below exp(log_enough), or there are too
    many cells. The sum is a true bound wherever the splitting stops.
    """
    heap: list[tuple[float, float, float, float, arb]] = []

    def push(start: float, end: float, reach: float) -> None:
        bound = cell_bound(start, end)
        heapq.heappush(heap, (-rough_log(bound), start, end, reach, bound))

    for start, end in spans:
        push(start, end, 1.0)
    while heap and -heap[0][0] > log_enough and len(heap) < _MOST_CELLS:
        _, start, end, reach, _ = heap[0]
        cut = end - reach if start == -math.inf else start + reach if end == math.inf else (start + end) / 2
        if not start < cut < end:
            break
        heapq.heappop(heap)
        push(start, cut, 2 * reach)
        push(cut, end, 2 * reach)
    return sum((cell[-1] for cell in heap), arb(0))


def spans_where(grid: Floats, keep: NDArray[np.bool_]) -> list[Span]:
    """The stretches of an increasing grid on which ``keep`` holds, each one point longer at both ends."""
    wide = np.zeros(len(keep) + 2, bool)
    wide[1:-1] = keep
    wide[1:-2] |= keep[1:]
    wide[2:-1] |= keep[:-1]
    edges = (wide[1:] != wide[:-1]).nonzero()[0].tolist()
    return [
        (float(grid[first]), float(grid[last - 1]))
        for first, last in zip(edges[::2], edges[1::2], strict=True)
    ]


def gaps_around(spans: Sequence[Span]) -> list[Span]:
    """What increasing, disjoint ``spans`` leave of the real line. Needs at least one span."""
    cuts = [-math.inf, *(end for span in spans for end in span), math.inf]
    return list(zip(cuts[::2], cuts[1::2], strict=True))


def grid_ranges(spans: Sequence[Span], step: float) -> list[range]:
    """Disjoint ranges of integers j that hold every j with j * step inside one of the increasing spans."""
    ranges: list[range] = []
    for start, end in spans:
        # Rounding never carries a quotient past a whole number.
        first = math.floor(start / step)
        ranges.append(range(max(first, ranges[-1].stop) if ranges else first, math.ceil(end / step) + 1))
    return ranges


def trapezoid_error(edge_mass: arb, distance: arb, step: arb) -> arb:
    """What one edge of a strip of analyticity adds to the error of the infinite trapezoid rule.

    ``edge_mass`` bounds the integral of the integrand's modulus along that edge, ``distance`` away from
    the line of the nodes. The error is at most the sum of this over both edges.
    """
    return edge_mass / (2 * arb.pi() * distance / step).expm1()
