"""The far nodes of a long vertical line, summed in whole numbers.

A node's weight falls like the square of its height, so a far one needs few digits. Each law is a sum of
exponentials there, and ``Discs`` hold its values. The rest of a node's weight is smooth, and is a polynomial
on each *slab* of neighbouring nodes. A node whose bound shows it to be negligible is not computed.
"""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import reduce
from itertools import accumulate
from operator import mul
from typing import TYPE_CHECKING, TypeAlias

import numpy as np
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.cycles import far_cycle
from symdp.accounting.engine.methods.weights import PLAIN, Kernel, weight_series
from symdp.accounting.laws.base import Law, Outputs
from symdp.accounting.laws.merging import merged
from symdp.accounting.laws.normal import Normal
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.disc_sums import LONGEST_ROW, ExponentialRows, FourierRows, Rows
from symdp.numeric.discs import (
    LONG,
    ONE,
    SHORT,
    Discs,
    Integers,
    exponent_above,
    polynomial,
    sizes,
    total,
    units,
)
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import TRANSFORM, Term, note, totals

if TYPE_CHECKING:
    from symdp.accounting.engine.methods.vertical import Line

Fade = Callable[[Integers], Discs]
"""A further weight, between 0 and 1, for each of some increasing nodes."""

FAR_NATS = 29.0  # of one law's rule at most: the limbs of its sum lose as much
_RULE_MARGIN = 4  # nats below the allowed error for those rules, which leaves nearly all of it to the discs
_MERGE_NATS = 5  # the same for merging their crowds, whose new weights are larger
_LEAST_NATS = 12  # a rougher rule is no quicker to find
_BITS = 192  # enough for the phase of any node, to the bits of a disc
_SHORT_BITS, _SHORT_HEIGHT = 128, 2**30  # twice as quick, and enough for outputs up to this height and node
SLAB_NODES = 2**16  # their arrays stay in the cache
_MOST_ERROR_NATS = 60  # a larger allowance, or none, is cut to this: it already skips every node
_KEPT_BITS = {SHORT: 27, LONG: 42}  # of the Taylor series of a weight: its evaluation loses as much
_LIGHTEST = {SHORT: 8, LONG: 0}  # in units of a size: rounding would leave a lighter node no narrower
_SKIPPED_SHARE, _SHORT_SHARE = 0.3, 0.4  # of the allowed error: for nodes not computed, and for short discs


@dataclass(frozen=True)
class _Slab:
    """The nodes from ``low`` up to ``high`` of the rows that begin at the ``starts``."""

    starts: Integers
    length: int
    low: int
    high: int

    def nodes(self) -> Integers:
        """All those of its rows, of which the first and the last may reach outside the slab."""
        return (self.starts[:, None] + np.arange(self.length)).ravel()


def row_length(nodes: int) -> int:
    """Of the rows into which an unbroken line is cut: about as long as they are many."""
    return min(1 << (nodes.bit_length() // 2), LONGEST_ROW)


def _slabs(blocks: Blocks, head: int) -> Iterator[_Slab]:
    """From the top down. None reaches below half of its height, so that a series converges all over it."""
    length = row_length(len(blocks)) if blocks.unbroken else blocks.length
    starts = np.array(range(0, blocks.stop, length) if blocks.unbroken else blocks.starts, np.int64)
    high = blocks.stop
    while True:
        # The rows that begin below ``high`` are the first ``last``. If they end sooner, so does the slab.
        last = int(np.searchsorted(starts, high))
        if (high := min(high, int(starts[last - 1]) + length)) <= head:
            return
        low = max(head, high // 2, int(starts[max(last - SLAB_NODES // length, 0)]))
        yield _Slab(starts[np.searchsorted(starts, low - length, "right") : last], length, low, high)
        high = low


class _Weight:
    """The smooth factor on one slab, over 2^``exponent``, which brings it inside the unit disc."""

    def __init__(self, t: float, step: arb, variance: Fraction, slab: _Slab, kernel: Kernel = PLAIN) -> None:
        self._centre = (slab.low + slab.high) // 2
        # A node's place in the polynomial is a whole number of units, and so exact.
        self._unit = (1 << LONG) // max(self._centre - slab.low, slab.high - self._centre)
        series, tail = weight_series(
            t, step, ball(variance), self._centre, arb(1 << LONG) / self._unit, kernel=kernel
        )
        # The k-th tail bounds all the terms from the k-th on.
        self._tails = [*accumulate((own.abs_upper() for own in series[::-1]), initial=tail.bound)][::-1]
        self.exponent, self._series = exponent_above(self._tails[0]), series

    def at(self, nodes: Integers, bits: int) -> Discs:
        scale, least = arb(2) ** -self.exponent, arb(2) ** (self.exponent - _KEPT_BITS[bits])
        terms = next((k for k, tail in enumerate(self._tails) if k and tail < least), len(self._series))
        coefficients = Discs.of([own * scale for own in self._series[:terms]]).at_most(bits)
        values = polynomial(coefficients, (nodes - self._centre) * self._unit)
        return replace(values, radius=values.radius + units(self._tails[terms] * scale, bits))


class _Cycle:
    """A power of a sum whose values repeat after ``count`` nodes, in rows of a ``length``."""

    def __init__(self, rows: ExponentialRows, count: int, power: int, length: int) -> None:
        self._count, self._places, stride = count, np.arange(length), row_length(count)
        # The second cycle is taken, since rows that begin far from 0 are longer and so quicker.
        starts = np.arange(count, 2 * count, stride)
        slabs = np.array_split(starts, 1 + count // SLAB_NODES)
        once = Discs.joined([rows.at(own, LONG).narrow_power(power) for own in slabs])
        self._long = once[np.arange(count + length) % count]
        self._short = self._long.at_most(SHORT)

    def at(self, starts: Integers, bits: int) -> Discs:
        table = self._long if bits == LONG else self._short
        return table[((starts % self._count)[:, None] + self._places).ravel()]


_Source: TypeAlias = tuple[ExponentialRows | _Cycle, int]
"""A law's M over a bound on M(t), and the power to which it is yet to be raised."""


def rise_error(mass: arb, exponent: arb) -> arb:
    """Bound the change of a term of modulus at most ``mass``, if it gains up to exp(``exponent``)."""
    return mass * exponent.expm1()


RAISED = Term(
    "outputs raised to the real axis", "accounting.bound.polynomials", on=TRANSFORM, bound=rise_error
)


def raised(outputs: Outputs, height: arb) -> Outputs:
    """The same up to this height, with no loss below the real axis. Then no term grows."""
    losses, slips = [], []
    for weight, loss in zip(outputs.weights, outputs.losses, strict=True):
        if not loss.imag >= 0:
            rise = -loss.imag.lower()
            slips.append(RAISED(abs(weight), height * rise))
            loss += acb(0, rise)
        losses.append(loss)
    return Outputs(outputs.weights, losses, [*outputs.errors, *totals(slips)])


def plain_variance(composition: Composition) -> Fraction:
    """That of the Gaussian steps without sampling."""
    return sum((law.variance * n for law, n in composition.laws if isinstance(law, Normal)), Fraction(0))


def _source(
    law: Law, count: int, line: "Line", step: arb, top: _Slab, nats: float, cycle: int = 0
) -> tuple[_Source, arb]:
    """That of a law, for the ``top`` slab and all below it. With it comes the bound on M(t).

    The outputs' errors hold at the height 0 too, where |M| is greatest. If the transform repeats, ``cycle``
    is after how many nodes.
    """
    height = step * (3 * cycle if cycle else int(top.starts[-1]) + top.length)
    with precision(_SHORT_BITS if height < _SHORT_HEIGHT and top.high < _SHORT_HEIGHT else _BITS):
        if (outputs := law.outputs(line.t, height, nats)) is None:
            raise OverflowError(f"{law} is no short sum of exponentials")
        weights, losses, errors = merged(raised(outputs, height), height, nats + _MERGE_NATS)
    note(*errors)
    error = sum((entry.bound.abs_upper() for entry in errors), arb(0))
    peak, turn = (abs(sum(weights, acb(0))) + error).upper(), acb(0, step)
    weights, rates = [weight / peak for weight in weights], [loss * turn for loss in losses]
    if cycle:
        rows = ExponentialRows(weights, rates, error / peak, 2 * cycle, row_length(cycle))
        return (_Cycle(rows, cycle, count, top.length), 1), peak
    return (ExponentialRows(weights, rates, error / peak, top.high, top.length), count), peak


@dataclass(frozen=True)
class FarSum:
    """The sum of the far nodes' weights times exp(-i s x), for many thresholds x, up to an ``error``.

    The rows lack the ``scale``, and the phase exp(i s ``mean``) of the Gaussian steps.
    """

    rows: FourierRows
    scale: arb
    error: arb
    mean: Fraction
    period: float

    def __call__(self, x: Fraction) -> acb:
        with precision(_BITS):
            try:
                return self.rows(2 * (self.mean - Fraction(x)) / Fraction(self.period)) * self.scale
            except OverflowError:
                return acb(arb.nan())


class FarNodes:
    """The nodes of the blocks from the line's head on, with their trapezoid weights.

    ``sums`` has their sum for each of the ``kernels``, of which the first should be the largest. It aims at
    the error that the line allows its cut-off, and is NaN if a disc outgrows its integers.
    """

    def __init__(
        self,
        composition: Composition,
        line: "Line",
        blocks: Blocks,
        kernels: Sequence[Kernel],
        fade: Fade | None,
    ) -> None:
        if not (line.head > 0 and blocks.starts[0] == 0):
            raise ValueError("the first nodes of a line are not far ones")
        if not (blocks.unbroken or blocks.length <= LONGEST_ROW):
            raise ValueError(f"a block of far nodes has at most {LONGEST_ROW} of them")
        own = plain_variance(composition)
        self._line, self._fade, self._kernels = line, fade, kernels
        self._variances = [own + kernel.noise for kernel in kernels]
        self._rows, self._errors = [list[Rows]() for _ in kernels], [arb(0)] * len(kernels)
        with precision(_BITS):
            self._step, t = 2 * arb.pi() / line.period, arb(line.t)
            scales = [(ball(own) * t * (t + 1) / 2).exp() * 2 / line.period for own in self._variances]
            try:
                peaks = self._add_all(composition, blocks, line.log_cutoff - rough_log(scales[0]))
            except OverflowError:
                peaks = arb.nan()
            self.sums = [
                FarSum(
                    FourierRows(rows),
                    scale * peaks,
                    scale * peaks * error,
                    variance * (2 * Fraction(line.t) + 1) / 2,
                    line.period,
                )
                for rows, error, scale, variance in zip(
                    self._rows, self._errors, scales, self._variances, strict=True
                )
            ]

    def _add_all(self, composition: Composition, blocks: Blocks, log_error: float) -> arb:
        """Add every slab, with each law over a bound on its M(t). Return the product of those bounds."""
        line, slabs, self._laws = self._line, list(_slabs(blocks, self._line.head)), list[_Source]()
        laws, peaks = [step for step in composition.laws if not isinstance(step[0], Normal)], arb(1)
        log_peaks = sum(count * float(law.log_mgf(np.array([line.t]))[0]) for law, count in laws)
        # The weights of the far nodes add up to about 1/(step^2 head).
        depth = max(_RULE_MARGIN + log_peaks - log_error - rough_log(self._step**2 * line.head), _LEAST_NATS)
        for law, count in laws:
            # In this order, a depth that is NaN gives the constant.
            nats = min(FAR_NATS, depth + math.log(count * len(laws)))
            cycle = far_cycle(law, line.period, len(blocks), slabs[0].length)
            source, peak = _source(law, count, line, self._step, slabs[0], nats, cycle)
            self._laws.append(source)
            peaks *= peak**count
        self._share_out(log_error - rough_log(peaks), len(blocks))
        bits = SHORT
        for slab in slabs:
            weights = [
                _Weight(self._line.t, self._step, variance, slab, kernel)
                for variance, kernel in zip(self._variances, self._kernels, strict=True)
            ]
            if bits == SHORT and self._tried_short(slab, weights):
                continue
            bits = LONG
            self._add(slab, weights, bits, arb.pos_inf())
        return peaks

    def _share_out(self, log_error: float, nodes: int) -> None:
        """Set what one node that is skipped may add to the error, and what all short discs may."""
        allowed = arb(log_error if log_error < _MOST_ERROR_NATS else _MOST_ERROR_NATS).exp()
        self._light, self._spare = _SKIPPED_SHARE * allowed / nodes, _SHORT_SHARE * allowed

    def _tried_short(self, slab: _Slab, weights: Sequence[_Weight]) -> bool:
        """Add the slab in short discs if they are narrow enough. Otherwise add nothing."""
        try:
            self._spare -= self._add(slab, weights, SHORT, self._spare)
        except OverflowError:
            return False
        return True

    def _factors(
        self, slab: _Slab, nodes: Integers, bits: int, light: int
    ) -> tuple[Integers, list[Discs], arb]:
        """The places of the slab's nodes at which the laws' product has a size above ``light``, the laws and
        the fade there, and a bound on the sum of that product's moduli over the other nodes."""
        size, values = np.where((slab.low <= nodes) & (nodes < slab.high), np.int64(ONE), 0), []
        for rows, count in self._laws:
            values.append(rows.at(slab.starts, bits))
            if not ((size := sizes(size, values[-1].size_of_power(count))) > light).any():
                break
        places, factors = np.flatnonzero(size > light), []
        if len(places):
            factors = [own[places].narrow_power(n) for own, (_, n) in zip(values, self._laws, strict=True)]
            factors += [self._fade(nodes[places]).at_most(bits)] if self._fade else []
        return places, factors, arb(total(size) - total(size[places])) / ONE

    def _add(self, slab: _Slab, weights: Sequence[_Weight], bits: int, most: arb) -> arb:
        """Add one slab, and return the error of its first sum that is due to the bits.

        If that is above the ``most``, add nothing and raise ``OverflowError``.
        """
        nodes, peaks = slab.nodes(), [arb(2) ** weight.exponent for weight in weights]
        light = math.floor(float((self._light / peaks[0]).min(arb(1)) * ONE))
        places, factors, skipped = self._factors(slab, nodes, bits, max(light, _LIGHTEST[bits]))
        terms, radii = [], [arb(0)] * len(weights)
        if len(places):
            heavy, product = nodes[places], [reduce(mul, factors)] if factors else []
            terms = [reduce(mul, product, weight.at(heavy, bits)) for weight in weights]
            radii = [arb(total(np.broadcast_to(own.radius, len(places)))) / 2**bits for own in terms]
        if (due := (radii[0] + (skipped if light < _LIGHTEST[bits] else 0)) * peaks[0]) > most:
            raise OverflowError("short discs are too wide here")
        for k, weight in enumerate(weights):
            self._errors[k] += (skipped + radii[k]) * peaks[k]
            if terms:
                self._rows[k] += Rows.of(slab.starts, slab.length, places, terms[k], weight.exponent)
        return due
