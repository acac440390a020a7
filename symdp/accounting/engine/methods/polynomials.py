"""A vertical line whose far nodes are summed as polynomials. Best for losses that crowd around one value.

Far up the line, only the outputs near that value are left, and their terms turn ever more slowly. So a few
polynomials serve each *octave* of nodes, from one power of 2 to the next, and a line of 1e30 nodes is quick.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import accumulate
from operator import mul
from typing import NamedTuple

import numpy as np
from flint import acb, acb_poly, arb, arb_poly

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.far import plain_variance, raised
from symdp.accounting.engine.methods.vertical import Line, LineBounds, VerticalCurve, nodes_at, weighted
from symdp.accounting.engine.methods.weights import SERIES, cauchy_tail, weight_series
from symdp.accounting.laws.base import Law, Outputs
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.spectrum import DEAD, TAYLOR_REACH, Crowded, transform
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import Blocks, multiply_rows, power_sums
from symdp.numeric.ledger import Entry, Term, totals, widened
from symdp.numeric.polynomial_sums import PolynomialSum, Stretch

RADIUS = 2.25
"""Of the circle for Cauchy's estimate, over half a stretch. ``weight_series`` has the same for an octave."""

_CROWD_NATS = 4  # beyond the nats of an octave, for the polynomial of the crowded outputs
_SUM_NATS = 6  # below the error of the polynomials, for each of the many terms that their sum leaves out
_NUDGE = 1e-3  # over the height: moves a centre off an atom, since no threshold may be exactly at it

POLYNOMIALS = Term("far nodes as polynomials", "accounting.bound.polynomials", bound=nodes_at)


class Octave(NamedTuple):
    """The nodes from ``start`` up to twice that, in equal ``parts``. Each is a polynomial with these
    ``terms``, and leaves out the outputs below exp(-nats) of M(t)."""

    start: int
    parts: int
    terms: int
    nats: float

    @property
    def half(self) -> int:
        """Half the nodes of a part."""
        return self.start // (2 * self.parts)

    def centres(self) -> range:
        return range(self.start + self.half, 2 * self.start, 2 * self.half)


class Factor:
    """One law on a line: M(t + i k step) = exp(i k step ``centre``) times the sum of weight * exp(k rate).

    ``shares`` and ``slopes`` are the weights over their sum and the rates, in floats.
    """

    def __init__(self, outputs: Outputs, line: Line) -> None:
        self._step = step = 2 * arb.pi() / line.period
        self._outputs = raised(outputs, step * line.nodes)
        self._weights, self._losses, self._errors = self._outputs
        total = abs(sum(self._weights, acb(0)))
        self.shares = np.array([complex(weight / total) for weight in self._weights])
        damping = np.array([float(loss.imag * step) for loss in self._losses]).clip(1 / line.nodes)
        with np.errstate(divide="ignore"):
            self.log_shares = np.log(np.abs(self.shares))
        # The output that lives longest lies in the crowd.
        crowded = self._losses[((self.log_shares + line.nats) / damping).argmax()]
        self.centre = (crowded.real + _NUDGE / line.height).mid()
        self._rates = [(loss - self.centre) * acb(0, step) for loss in self._losses]
        self.slopes = np.array([*map(complex, self._rates)])

    def row(self, count: int, nats: float) -> list[acb]:
        """M at the first nodes."""
        return transform(self._outputs, [self.centre], self._step, Blocks.of(count), nats)

    def _dead(self, octaves: Sequence[Octave]) -> tuple[list[np.ndarray], list[acb]]:
        """For each octave, which outputs are left out, and the error with them. No output grows again."""
        masks, errors, dead, error = [], [], np.zeros(len(self._rates), bool), widened(acb(0), *self._errors)
        for octave in octaves:
            logs = self.log_shares + self.slopes.real * float(octave.start) + math.log(len(dead))
            dying = np.flatnonzero(~dead & (logs < -octave.nats)).tolist()
            lost = (DEAD(self._weights[j].abs_upper(), self._rates[j] * octave.start) for j in dying)
            dead, error = dead.copy(), widened(error, *totals(lost))
            dead[dying] = True
            masks.append(dead)
            errors.append(error)
        return masks, errors

    def series(self, octaves: Sequence[Octave]) -> Iterator[acb_poly]:
        """The sum on each part, from the top down. Its constant holds the error on the whole part."""
        crowd, merged = Crowded(self.centre, octaves[0].nats + _CROWD_NATS), np.zeros(len(self._rates), bool)
        for octave, dead, error in reversed([*zip(octaves, *self._dead(octaves), strict=True)]):
            # An output that is alive here is alive in every lower octave, so none counts twice.
            near = np.abs(self.slopes) * float(2 * octave.start) <= TAYLOR_REACH
            if joining := np.flatnonzero(near & ~dead & ~merged).tolist():
                crowd.absorb([self._weights[j] for j in joining], [self._losses[j] for j in joining])
                merged[joining] = True
            slow, alive = (
                crowd.polynomial(self._step, 2 * octave.start) + error,
                np.flatnonzero(~dead & ~merged),
            )
            weights, rates = ([row[j] for j in alive.tolist()] for row in (self._weights, self._rates))
            for centre in reversed(octave.centres()):
                shifted = [
                    weight * (rate * centre).exp() for weight, rate in zip(weights, rates, strict=True)
                ]
                own = exponentials(shifted, [rate * octave.half for rate in rates], octave.terms)
                yield slow(acb_poly([centre, octave.half])) + own


def exponentials(weights: Sequence[acb], rates: Sequence[acb], terms: int) -> acb_poly:
    """The sum of weight * exp(u rate) for -1 <= u <= 1. The constant holds the error."""
    sizes = zip(map(acb.abs_upper, weights), map(acb.abs_upper, rates), strict=True)
    peak = sum((weight * (rate * RADIUS).exp() for weight, rate in sizes), arb(0))
    scales = accumulate(range(1, terms), lambda scale, k: scale / k, initial=arb(1))
    series = acb_poly(list(map(mul, power_sums(weights, rates, terms), scales)))
    return series + widened(acb(0), SERIES(peak, 1 / arb(RADIUS), terms))


@lru_cache(maxsize=16)
def _factor(law: Law, line: Line, nats: float) -> Factor | None:
    with precision(line.bits):
        outputs = law.outputs(line.t, 2 * arb.pi() * line.nodes / line.period, nats)
        return Factor(outputs, line) if outputs else None


def factors_of(composition: Composition, line: Line) -> list[tuple[Factor, int]] | None:
    """Those of the laws but the plain Gaussian, with their counts. The search and the curve share them."""
    laws = [(law, count) for law, count in composition.laws if not isinstance(law, Normal)]
    found = [(_factor(law, line, composition.nats_for(count, line.nats)), count) for law, count in laws]
    whole = [(factor, count) for factor, count in found if factor]
    return whole if len(whole) == len(found) else None


def _peak(polynomial: acb_poly) -> arb:
    """Bound its modulus on the circle."""
    return arb_poly([*map(acb.abs_upper, polynomial.coeffs())])(arb(RADIUS))


def _product(factors: Sequence[tuple[acb_poly, int]], terms: int) -> tuple[acb_poly, arb]:
    """An exact polynomial with these terms, and how far from it the product of the powers is on [-1, 1]."""
    product, peak = acb_poly([1]), arb(1)
    for base, count in factors:
        power = own = base.truncate(terms)
        for bit in f"{count:b}"[1:]:
            power = (power * power).truncate(terms)
            power = (power * own).truncate(terms) if bit == "1" else power
        product, peak = (product * power).truncate(terms), peak * _peak(base).upper() ** count
    balls = product.coeffs()
    radii = sum((own.real.rad() + own.imag.rad() for own in balls), arb(0))
    return acb_poly([*map(acb.mid, balls)]), radii + cauchy_tail(peak, 1 / arb(RADIUS), terms)


@dataclass(frozen=True)
class Polynomials:
    """The recipe: a line, and the octaves up to its last node. The nodes below them are summed one by one."""

    line: Line
    octaves: tuple[Octave, ...]

    def curve(self, composition: Composition, add: bool) -> "PolynomialCurve":
        stops = [*(octave.start for octave in self.octaves[1:]), self.line.nodes]
        if not self.octaves or any(
            not (own.parts > 0 and own.terms > 0 and stop == 2 * own.start == 4 * own.parts * own.half > 0)
            for own, stop in zip(self.octaves, stops, strict=True)
        ):
            raise ValueError("the octaves do not make up the far end of the line")
        if (factors := factors_of(composition, self.line)) is None:
            raise ValueError("a law is no sum of exponentials")
        with precision(self.line.bits):
            return PolynomialCurve(composition, add, self, factors)


class PolynomialCurve(VerticalCurve):
    """delta(epsilon) from the first nodes one by one, and from all others in closed form."""

    method = "vertical line, by polynomials"

    def __init__(
        self, composition: Composition, add: bool, recipe: Polynomials, factors: Sequence[tuple[Factor, int]]
    ) -> None:
        line, octaves = recipe.line, recipe.octaves
        step, head, variance = 2 * arb.pi() / line.period, octaves[0].start, plain_variance(composition)
        centres = sum((count * Fraction(ends(own.centre)[0]) for own, count in factors), Fraction(0))
        self._centre = centres + variance * (2 * Fraction(line.t) + 1) / 2
        self._scale = (ball(variance) * line.t * (arb(line.t) + 1) / 2).exp() * 2 / line.period
        stretches, self._error = list[Stretch](), arb(0)
        series = [(own.series(octaves), count) for own, count in factors]
        for octave in reversed(octaves):
            for centre in reversed(octave.centres()):
                smooth, tail = weight_series(
                    line.t, step, ball(variance), centre, arb(octave.half), octave.terms
                )
                own = [
                    (acb_poly(smooth) + widened(acb(0), tail), 1),
                    *((next(rows), n) for rows, n in series),
                ]
                polynomial, error = _product(own, octave.terms)
                stretches.append(Stretch(centre - octave.half, octave.half, polynomial))
                self._error += 2 * octave.half * error * self._scale
        self._polynomials = PolynomialSum(stretches[::-1], rough_log(self._error / self._scale) - _SUM_NATS)
        rows = [
            [value**n for value in own.row(head, composition.nats_for(n, line.nats))] for own, n in factors
        ]
        rows += [Normal(variance).mgf_line(line.t, step, head, line.nats)] if variance else []
        weights = weighted(multiply_rows(rows), replace(line, nodes=head))
        super().__init__(composition, add, line, weights, LineBounds.of(composition, line))

    def past_the_head(self, x: Fraction) -> acb:
        return self._polynomials(2 * (self._centre - x) / Fraction(self._line.period)) * self._scale

    def left_out(self, threshold: Fraction, scale: arb) -> list[Entry]:
        return [
            POLYNOMIALS(self._error, self._line, ball(threshold)).times(scale),
            *super().left_out(threshold, scale),
        ]
