"""M of many steps on one line, by one trapezoid rule in w for them all."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, repeat
from operator import mul
from typing import Any

import numpy as np
from flint import acb, acb_mat, arb, arb_mat

from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import log_edge, log_lift, weighted
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.numeric.cells import cover, gaps_around, rough_log, spans_where, trapezoid_error
from symdp.numeric.ledger import TRANSFORM, Term, widened

_MASS_NATS = 4  # outputs this far below the peak are bounded crudely
_MASS_REACH, _MASS_POINTS = 5, 200  # the peaks are looked for this far out, on at most this many points
_MASS_CELL = 1.5  # a chord over this many units of w, or standard deviations, loses at most a third
# Arb multiplies real matrices as integers if every side is this long. That is quick for short numbers.
_IN_INTEGERS = 61


def _density(power: arb, mean: arb, spread: arb) -> TiltedDensity:
    """phi(x) (1 + e^w)^power, for w = mean + spread x."""
    return TiltedDensity([(ExpSum([arb(1), mean.exp()], [arb(0), spread]), power)])


def convex_power(t: float) -> arb:
    """A power >= 1 + t for which G rises with both the log odds and the variance."""
    return 1 + arb(max(t, 0.0))


def mass_bound(t: float, odds: arb, variance: arb) -> arb:
    """Bound E (1 + e^w)^max(1 + t, 1) for every step with at most these log odds and this variance."""
    mean, spread, power = odds.upper() - variance.upper() / 2, variance.upper().sqrt(), convex_power(t)
    if t <= 0:
        return 1 + odds.exp()
    if not (mean + spread).is_finite():
        return arb.nan()
    density, width = _density(power, mean, spread), _MASS_CELL / max(float(spread), _MASS_CELL)
    end = float(power * spread) + _MASS_REACH
    x = np.arange(-_MASS_REACH, end, max(width, end / _MASS_POINTS))
    logs = float(power) * np.logaddexp(0, float(mean) + float(spread) * x) - x * x / 2
    spans = spans_where(x, logs > logs.max() - _MASS_NATS)
    cuts = (x[(start <= x) & (x <= stop)].tolist() for start, stop in spans)
    inside = sum((density.mass(a, b, above=True) for own in cuts for a, b in pairwise(own)), arb(0))
    return inside + cover(partial(density.crude_mass, step=0.0), gaps_around(spans), rough_log(inside) - 2)


def moment_bound(order: int, t: float, odds: arb, variance: arb) -> arb:
    """The same for E e^(order w) (1 + e^w)^max(1 + t - order, 0), with an order of at least 1."""
    log_factor, odds = weighted(order, odds, variance)
    mass = mass_bound(math.nextafter(t - order, math.inf) if t > order else 0.0, odds, variance)
    # A power below 1 is concave.
    bound: arb = log_factor.exp() * mass.upper() ** (1 + arb(t) - order).max(arb(0)).min(arb(1))
    return bound


@dataclass(frozen=True)
class Rule:
    """The nodes j ``step`` + i ``level`` for j in ``places``, in the strip from -``below`` to ``height``."""

    height: float
    step: float
    places: range
    log_floor: float
    below: float = 0.0
    share: float = 0.5

    @property
    def level(self) -> float:
        return self.share * self.height


def strip_bound(mass: arb, noise: arb, edge: arb, distance: arb, step: arb) -> arb:
    """Bound what the edge Im w = ``edge``, at this distance from the nodes, adds to the error of the infinite
    rule. Needs at most this noise, and ``mass`` for the integral along it without the density's lift."""
    return trapezoid_error(mass * log_lift(noise, edge).exp(), distance, step)


def tails_bound(tails: arb, least: arb, most: arb, level: arb) -> arb:
    """Bound the nodes left out for any noise from ``least`` to ``most``, given their sum on the real axis
    for the least noise and the outermost means."""
    lift: arb = log_lift(most, level)
    return tails * most / least * lift.exp()


STRIP = Term("edges of a schedule's strip", "accounting.bound.schedule-rule", on=TRANSFORM, bound=strip_bound)
TAILS = Term(
    "outputs a schedule leaves out", "accounting.bound.schedule-rule", on=TRANSFORM, bound=tails_bound
)


def edge_growth(t: float, edge: arb, top: float) -> arb:
    """The logarithm of a bound on |(1 + e^w)^(1 + z)| over (1 + e^Re w)^max(1 + t, 1), for Im w = edge in
    (-pi, pi) and 0 <= Im z <= top."""
    deficit = (-1 - arb(t)).max(arb(0))
    found: arb = log_edge(top, (-edge).max(arb(0)), deficit, abs(edge).max(arb.pi() / 2))
    return found


def _error(cell: Cell, t: float, rule: Rule, top: float = 0.0) -> tuple[acb, acb]:
    """Two balls around the rule's error in G, for every point of the cell's box and 0 <= Im z <= top.

    The first is from the lower edge, and shrinks like exp(``rule.below`` Im z) as z comes down.
    """
    box, (noise, odds) = cell.box, cell.centre()
    least, most, reach = (noise - box.width).exp(), (noise + box.width).exp(), arb(abs(box.lean)) + box.height
    level, step, spread = arb(rule.level), arb(rule.step), 1 / least
    low, high, unknown = arb(-rule.below), arb(rule.height), acb(arb.nan(), arb.nan())
    inside = -arb.pi() < low <= 0 <= level < arb.pi() / 2 and low < level < high < arb.pi()
    if not (inside and step > 0 and rule.places.step == 1):
        return unknown, unknown
    tails = arb(0)
    for sign, place, mean in (
        (-1, rule.places.start - 1, odds - reach - spread * spread / 2),
        (1, rule.places.stop, odds + reach - 1 / (2 * most * most)),
    ):
        # Beyond every mean of the box, the nearest one with the widest spread has the most density.
        gap = math.nextafter(float((sign * (place * step - mean) / spread).lower()), -math.inf)
        if not gap >= 0:
            return unknown, unknown
        grid = math.nextafter(float((step / spread).upper()), math.inf)
        mass = partial(_density(convex_power(t), mean, spread).crude_mass, step=grid)
        tails += cover(mass, [(gap, math.inf) if sign > 0 else (-math.inf, -gap)], rule.log_floor)
    whole = mass_bound(t, odds + reach, spread * spread)
    lower, upper = (
        STRIP(whole * edge_growth(t, edge, top).exp(), most, edge, abs(edge - level), step)
        for edge in (low, high)
    )
    return widened(acb(0), lower), widened(acb(0), upper, TAILS(tails, least, most, level))


def _geometric(first: list[acb], ratios: list[acb], count: int) -> list[list[acb]]:
    """Rows k < count of first * ratios^k, each reached in few products."""
    rows = [first]
    while len(rows) < count:
        rows += [list(map(mul, row, ratios)) for row in rows[: count - len(rows)]]
        ratios = list(map(mul, ratios, ratios))
    return rows


def _snapped(matrix: arb_mat) -> arb_mat:
    """Balls around the same numbers, whose midpoints have no bits far below 1."""
    rows, columns = matrix.nrows(), matrix.ncols()
    ones = arb_mat(rows, 1, [1] * rows) * arb_mat(1, columns, [1] * columns)
    return matrix + ones - ones


def _dot_products(kernel: list[list[acb]], densities: arb_mat | acb_mat) -> list[list[acb]]:
    """Each row of the kernel times each row of the densities. Both should be of about the size 1."""
    if isinstance(densities, acb_mat):
        return list((densities * acb_mat(kernel).transpose()).transpose().tolist())
    parts = [part for row in kernel for part in ([own.real for own in row], [own.imag for own in row])]
    factor = arb_mat(parts)
    if min(len(parts), densities.nrows(), densities.ncols()) >= _IN_INTEGERS:
        factor, densities = _snapped(factor), _snapped(densities)
    sums = (densities * factor.transpose()).transpose().tolist()
    return [list(map(acb, sums[k], sums[k + 1])) for k in range(0, len(sums), 2)]


class Transforms:
    """M(t + i k step) for points of one cell's box, up to the height ``top``.

    Each point has a row of the rule's terms for M(t). They are real if the nodes are, which is much quicker.
    """

    def __init__(
        self, cell: Cell, rule: Rule, points: Sequence[tuple[arb, arb]], t: float, top: float
    ) -> None:
        self._errors, self._below, self._top, power = _error(cell, t, rule, top), rule.below, top, 1 + arb(t)
        spacing, rise, centre = arb(rule.step), arb(rule.level), arb(cell.box.odds)
        number: Callable[[arb, arb], Any] = acb if rule.level else lambda real, _: real
        nodes = [number(j * spacing, rise) for j in rule.places]
        self._logs = [node.exp().log1p() for node in nodes]
        # The points of a grid often share their odds, as one ball.
        distinct = {id(odds): odds for _, odds in points}
        places = {key: place for place, key in enumerate(distinct)}
        self._places = [places[id(odds)] for _, odds in points]
        self._keeps = [-odds.exp().log1p() for odds in distinct.values()]
        factors = [(power * keep).exp() for keep in self._keeps]
        squares = [(node - centre) * (centre - node) / 2 for node in nodes]
        weights = [power * log + (spacing / (2 * arb.pi()).sqrt()).log() for log in self._logs]
        first, terms, before = rule.places.start * spacing - centre, list[Any](), None
        for (noise, odds), place in zip(points, self._places, strict=True):
            # The density is a bell that the points of one noise share, times a geometric sequence.
            if noise is not before:
                before, inverse = noise, (2 * noise).exp()
                offset = centre + 1 / (2 * inverse)
                bell = [(square * inverse + own).exp() for square, own in zip(squares, weights, strict=True)]
            mean, kept = odds - offset, factors[place]
            slope = inverse * mean
            start = number(noise + slope * (first - mean / 2), slope * rise).exp() * kept
            terms += map(mul, bell, accumulate(repeat((slope * spacing).exp()), mul, initial=start))
            terms.append(kept)  # the factor of the rule's error
        self._densities = (acb_mat if rule.level else arb_mat)(len(points), len(nodes) + 1, terms)

    def rows(self, step: arb, start: int, count: int) -> list[list[acb]]:
        """For each of ``count`` values of k from ``start`` on, M at every point."""
        first, turn = acb(0, start * step), acb(0, step)
        kernel, keeps = (
            _geometric([(first * log).exp() for log in logs], [(turn * log).exp() for log in logs], count)
            for logs in (self._logs, self._keeps)
        )
        lower, rest = self._errors
        for k, row in enumerate(kernel, start):
            row.append(lower * ((k * step - self._top) * self._below).exp() + rest)
        sums = _dot_products(kernel, self._densities)
        return [
            list(map(mul, row, map(own.__getitem__, self._places)))
            for row, own in zip(sums, keeps, strict=True)
        ]
