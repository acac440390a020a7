"""M of many steps on one line, by one trapezoid rule in w for them all."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from functools import partial
from itertools import accumulate, pairwise, repeat
from operator import mul

import numpy as np
from flint import acb, acb_mat, arb

from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import log_edge, log_lift
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.numeric.cells import cover, gaps_around, rough_log, spans_where, trapezoid_error
from symdp.numeric.ledger import TRANSFORM, Term, widened

_MASS_NATS = 4  # outputs this far below the peak are bounded crudely
_MASS_REACH, _MASS_POINTS = 5, 200  # the peaks are looked for this far out, on at most this many points
_MASS_CELL = 1.5  # a chord over this many units of w, or standard deviations, loses at most a third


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


def _error(cell: Cell, t: float, rule: Rule, top: float = 0.0) -> acb:
    """A ball around the rule's error in G, for every point of the cell's box and 0 <= Im z <= top."""
    box, (noise, odds) = cell.box, cell.centre()
    least, most, reach = (noise - box.width).exp(), (noise + box.width).exp(), arb(abs(box.lean)) + box.height
    level, step, spread = arb(rule.level), arb(rule.step), 1 / least
    low, high = arb(-rule.below), arb(rule.height)
    inside = -arb.pi() < low <= 0 <= level < arb.pi() / 2 and low < level < high < arb.pi()
    if not (inside and step > 0 and rule.places.step == 1):
        return acb(arb.nan(), arb.nan())
    tails = arb(0)
    for sign, place, mean in (
        (-1, rule.places.start - 1, odds - reach - spread * spread / 2),
        (1, rule.places.stop, odds + reach - 1 / (2 * most * most)),
    ):
        # Beyond every mean of the box, the nearest one with the widest spread has the most density.
        gap = math.nextafter(float((sign * (place * step - mean) / spread).lower()), -math.inf)
        if not gap >= 0:
            return acb(arb.nan(), arb.nan())
        grid = math.nextafter(float((step / spread).upper()), math.inf)
        mass = partial(_density(convex_power(t), mean, spread).crude_mass, step=grid)
        tails += cover(mass, [(gap, math.inf) if sign > 0 else (-math.inf, -gap)], rule.log_floor)
    whole = mass_bound(t, odds + reach, spread * spread)
    lower, upper = (
        STRIP(whole * edge_growth(t, edge, top).exp(), most, edge, abs(edge - level), step)
        for edge in (low, high)
    )
    return widened(acb(0), lower.plus(upper), TAILS(tails, least, most, level))


def _geometric(first: list[acb], ratios: list[acb], count: int) -> list[list[acb]]:
    """Rows k < count of first * ratios^k, each reached in few products."""
    rows = [first]
    while len(rows) < count:
        rows += [list(map(mul, row, ratios)) for row in rows[: count - len(rows)]]
        ratios = list(map(mul, ratios, ratios))
    return rows


class Transforms:
    """M(t + i k step) for points of one cell's box, up to the height ``top``."""

    def __init__(
        self, cell: Cell, rule: Rule, points: Sequence[tuple[arb, arb]], t: float, top: float
    ) -> None:
        self._t, self._error = t, _error(cell, t, rule, top)
        spacing, rise, centre = arb(rule.step), arb(rule.level), arb(cell.box.odds)
        nodes = [acb(j * spacing, rise) for j in rule.places]
        self._logs = [node.exp().log1p() for node in nodes]
        self._keeps = [acb(-odds.exp().log1p()) for _, odds in points]
        squares, first = [(node - centre) ** 2 / -2 for node in nodes], nodes[0].real - centre
        columns, self._scales, before, bell = [], [], None, []
        for noise, odds in points:
            # The density is a bell that the points of one noise share, times a real geometric sequence.
            inverse = (2 * noise).exp()
            if noise is not before:
                before, bell = noise, [(square * inverse).exp() for square in squares]
            mean = odds - centre - 1 / (2 * inverse)
            slope = inverse * mean
            start, ratio = (slope * (first - mean / 2)).exp(), (slope * spacing).exp()
            columns.append(list(map(mul, bell, accumulate(repeat(ratio), mul, initial=start))))
            self._scales.append(acb(noise, slope * rise).exp() * spacing / (2 * arb.pi()).sqrt())
        self._densities = acb_mat(columns).transpose()

    def rows(self, step: arb, start: int, count: int) -> list[list[acb]]:
        """For each of ``count`` values of k from ``start`` on, M at every point."""
        power, turn = acb(1 + arb(self._t), start * step), acb(0, step)
        kernel, keeps = (
            _geometric([(power * log).exp() for log in logs], [(turn * log).exp() for log in logs], count)
            for logs in (self._logs, self._keeps)
        )
        return [
            [
                (value * scale + self._error) * keep
                for value, scale, keep in zip(row, self._scales, own, strict=True)
            ]
            for row, own in zip((acb_mat(kernel) * self._densities).tolist(), keeps, strict=True)
        ]
