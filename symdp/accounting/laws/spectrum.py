"""The sum of weight * exp(i s loss) over the nodes of a quadrature, at many heights s.

Every loss has an imaginary part >= 0. So far up the line most nodes are dead, and those that crowd around
one loss act as a polynomial in s. Only the few in between are summed one by one.
"""

import math
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from operator import add, mul

import numpy as np
from flint import acb, acb_poly, arb, ctx

from symdp.accounting import costs
from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.rays import dead_nodes, taylor_remainder
from symdp.numeric.cells import log_sum_exp, rough_log
from symdp.numeric.expsums import Blocks, exponential_sums, power_sums
from symdp.numeric.ledger import TRANSFORM, Term, totals, widened

DEAD = Term("outputs that the height damps", "accounting.bound.dead-nodes", on=TRANSFORM, bound=dead_nodes)
TAYLOR = Term(
    "Taylor remainder of crowded outputs",
    "accounting.bound.taylor-remainder",
    on=TRANSFORM,
    bound=taylor_remainder,
)

DEEP = 60.0  # nats, for a caller that names no accuracy
SHORT_LINE = 256  # nodes; fewer do not repay the sorting of the outputs
_BAND_RATIO = 3  # of the greatest height in a band to the least
TAYLOR_REACH = 1.0  # s times the distance from the centre, up to which an output joins the polynomial
_LEAST_CROWD = 12  # fewer outputs are not worth adding to a crowd
_TERM_OUTPUTS, _TURN_OUTPUTS = 2, 25  # at each node a crowd costs this many outputs for each term, and these
_MARGIN = 3  # nats
_ALIVE_SHARE = 1 / 4  # of the outputs are neither dead nor crowded, on a usual long line
_ROUNDING_NATS = 5  # the rounding of a sum is this far below the error that it may have


def plain_sums(
    weights: Sequence[acb], losses: Sequence[acb], step: arb, blocks: Blocks, log_error: float
) -> list[acb]:
    """The sum of all the terms at s = k step for each k of the blocks, well within exp(``log_error``)."""
    turn = acb(0, step)
    return exponential_sums(weights, [turn * loss for loss in losses], blocks, log_error - _ROUNDING_NATS)


def log_total(weights: Sequence[acb]) -> float:
    """The logarithm of the sum at s = 0."""
    return rough_log(abs(sum(weights, acb(0))))


def _bands(blocks: Blocks) -> Iterator[Blocks]:
    """The blocks in groups of similar height."""
    if blocks.unbroken:
        start = blocks.starts[0]
        while start < blocks.stop:
            stop = min(max(_BAND_RATIO * start, SHORT_LINE), blocks.stop)
            yield Blocks((start,), stop - start)
            start = stop
        return
    for _, starts in groupby(blocks.starts, lambda start: int(math.log(start + 1, _BAND_RATIO))):
        yield Blocks(tuple(starts), blocks.length)


class Crowded:
    """The outputs near one loss, as a Taylor polynomial in i s."""

    def __init__(self, centre: arb, nats: float) -> None:
        self.centre, self._terms = centre, 1
        while math.lgamma(self._terms + 1) - self._terms * math.log(TAYLOR_REACH) < nats:
            self._terms += 1
        self._moments, self._mass, self._radius = [acb(0)] * self._terms, arb(0), arb(0)

    def worth(self, outputs: int) -> bool:
        """Whether this many more outputs cost less here than one by one."""
        idle = self._mass.is_zero()
        return outputs >= (_TERM_OUTPUTS * self._terms + _TURN_OUTPUTS if idle else _LEAST_CROWD)

    def absorb(self, weights: Sequence[acb], losses: Sequence[acb]) -> None:
        gaps = [loss - self.centre for loss in losses]
        self._moments = list(map(add, self._moments, power_sums(weights, gaps, self._terms)))
        self._mass = sum(map(acb.abs_upper, weights), self._mass)
        self._radius = max(self._radius, *map(acb.abs_upper, gaps))

    def polynomial(self, step: arb, stop: int) -> acb_poly:
        """Their sum at s = k step over exp(i s centre), for 0 <= k < stop. Its constant holds the error."""
        turn = acb(0, step)
        # The turn is imaginary, so this chain of products does not widen the balls.
        scales = accumulate(range(1, self._terms), lambda scale, k: scale * turn / k, initial=acb(1))
        error = widened(acb(0), TAYLOR(self._mass, self._radius * step * (stop - 1), self._terms))
        return acb_poly(list(map(mul, self._moments, scales))) + error

    def added_to(self, row: list[acb], step: arb, band: Blocks) -> list[acb]:
        if self._mass.is_zero():
            return row
        values: Iterator[acb] = map(self.polynomial(step, band.stop), map(acb, band))
        if not self.centre.is_zero():
            values = map(mul, values, exponential_sums([acb(1)], [acb(0, step) * self.centre], band))
        return list(map(add, row, values))


def spectrum(
    weights: Sequence[acb],
    losses: Sequence[acb],
    centres: Sequence[arb],
    step: arb,
    blocks: Blocks,
    nats: float,
) -> list[acb]:
    """The sum at s = k step for each k of the blocks, aiming at an error of exp(-nats) of its value at 0.

    Needs Im loss >= 0 and step >= 0. The ``centres`` are the real losses around which outputs crowd.
    """
    count, nodes = len(weights), len(blocks)
    plain = costs.power_sums(count, nodes, ctx.prec) <= costs.in_bands(
        count, _ALIVE_SHARE * count, nodes, ctx.prec
    )
    if plain or (nodes <= SHORT_LINE and blocks.unbroken):
        return plain_sums(weights, losses, step, blocks, log_total(weights) - nats)
    return in_bands(weights, losses, centres, step, blocks, nats)


def in_bands(
    weights: Sequence[acb],
    losses: Sequence[acb],
    centres: Sequence[arb],
    step: arb,
    blocks: Blocks,
    nats: float,
) -> list[acb]:
    """The ``spectrum``, with the outputs that are dead or crowded in a band of heights taken together."""
    turn, total, count = acb(0, step), log_total(weights), len(weights)
    sizes = np.array([rough_log(weight.abs_upper()) for weight in weights])
    floor = total - nats - math.log(count) - _MARGIN
    with np.errstate(divide="ignore", invalid="ignore", over="ignore"):
        damping = float(step) * np.array([max(float(loss.imag), 0) for loss in losses])
        lives = np.where(sizes > floor, (sizes - floor) / damping, 0)
    # Off the real axis the weights cancel, and a crowd errs by a share of their moduli.
    cancelled = float(log_sum_exp(sizes)) - total
    crowds = [
        Crowded(centre, nats + _MARGIN + (cancelled if 0 < cancelled < nats else 0)) for centre in centres
    ]
    distances = [float(step) * np.array([float(abs(loss - centre)) for loss in losses]) for centre in centres]
    # Downwards, dead outputs come to life and the crowds grow.
    rows, merged = [], np.zeros(len(weights), bool)
    for band in list(_bands(blocks))[::-1]:
        for crowd, distance in zip(crowds, distances, strict=True):
            joining = np.flatnonzero(~merged & (distance * band.stop <= TAYLOR_REACH)).tolist()
            if crowd.worth(len(joining)):
                crowd.absorb([weights[j] for j in joining], [losses[j] for j in joining])
                merged[joining] = True
        alive, dead = (
            np.flatnonzero(~merged & ((lives > band.starts[0]) == own)).tolist() for own in (True, False)
        )
        row = plain_sums([weights[j] for j in alive], [losses[j] for j in alive], step, band, total - nats)
        for crowd in crowds:
            row = crowd.added_to(row, step, band)
        lowest = turn * band.starts[0]
        lost = totals(DEAD(weights[j].abs_upper(), lowest * losses[j]) for j in dead)
        error = widened(acb(0), *lost)
        rows.append([value + error for value in row])
    return [value for row in rows[::-1] for value in row]


def transform(outputs: Outputs, centres: Sequence[arb], step: arb, blocks: Blocks, nats: float) -> list[acb]:
    """The ``spectrum`` of some outputs, with their errors added."""
    weights, losses, errors = outputs
    error = widened(acb(0), *errors)
    return [value + error for value in spectrum(weights, losses, centres, step, blocks, nats)]
