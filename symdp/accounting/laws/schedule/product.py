"""The product of M over the steps of one cell: step by step, or by interpolating log M."""

import math
from dataclasses import dataclass
from functools import lru_cache, partial, reduce
from itertools import repeat
from operator import mul, sub

from flint import acb, acb_mat, arb, arb_mat, ctx, fmpq

from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import (
    added_power,
    binomial,
    lebesgue,
    log_size,
    off_axis,
    remainder,
)
from symdp.accounting.laws.schedule.rule import Rule, Transforms, mass_bound, moment_bound
from symdp.accounting.laws.schedule.sums import whole_limbs
from symdp.numeric.balls import least_bound, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import multiply_rows
from symdp.numeric.ledger import TRANSFORM, Entry, Term, widened

LOG_NEAR_ONE = -0.15  # the ellipse for log(1 + g) is drawn where the bound on |g| is e^this
_ROWS = 256  # of the line, in memory at once


@dataclass(frozen=True)
class Ellipse:
    """The Chebyshev nodes of one axis, and the radius of the ellipse on which M is bounded.

    If the path of w ``follows`` complex log odds off the axis, they raise the power and not the density.
    With an ``order`` of 1 or 2 the bound is on M - 1, and has that power of the rate as a factor.
    """

    nodes: int
    radius: float
    follows: bool = False
    order: int = 0


@dataclass(frozen=True)
class Part:
    """The recipe for a cell. Without ellipses for x and y, each step is evaluated. With them,
    the sums over the steps are taken with ``bits``."""

    cell: Cell
    rule: Rule
    ellipses: tuple[Ellipse, Ellipse] | None = None
    bits: int = 120

    def row(self, t: float, step: arb, count: int, skipped: int = 0) -> list[acb]:
        """The product of M(t + i k step) over the cell's steps, for k = 0 and ``skipped`` < k < count."""
        top = math.nextafter(float((step * (count - 1)).upper()), math.inf) if count > 1 else 0.0
        grid = _Grid(self.cell, self.ellipses, whole_limbs(self.bits), t, top) if self.ellipses else None
        transforms, found = Transforms(self.cell, self.rule, (grid or self.cell).points(), t, top), []
        blocks = [(k, min(_ROWS, count - k)) for k in range(skipped and skipped + 1, count, _ROWS)]
        for start, length in [(0, 1), *blocks] if skipped else blocks:
            for k, values in enumerate(transforms.rows(step, start, length), start):
                found.append(grid.product(values, k * step) if grid else self._each(values))
        # No |M(t + is)| exceeds M(t).
        whole = MODULUS(found[0].real.abs_upper(), arb(0), 1)
        return found[:1] + [_narrower(value, whole) for value in found[1:]]

    def _each(self, values: list[acb]) -> acb:
        powers = [[value**count] for value, count in zip(values, self.cell.counts.tolist(), strict=True)]
        return multiply_rows(powers)[0]


def grid_bound(steps: int, first: arb, second: arb, gain: arb) -> arb:
    """Bound the sum over the steps of the error of interpolating along x, with the remainder ``first`` and
    the Lebesgue constant ``gain``, and then along y, with the remainder ``second``."""
    return steps * (first + gain * second)


REMAINDER = Term(
    "interpolation along a schedule",
    "accounting.bound.schedule-interpolation",
    on="the logarithm of a schedule's transform",
    bound=grid_bound,
)


def modulus_bound(centre: arb, small: arb, steps: int) -> arb:
    """Bound a product of ``steps`` values c (1 + g), for |c| <= centre and |g| <= small."""
    return (centre * (1 + small)) ** steps


MODULUS = Term(
    "phase of a schedule's transform", "accounting.bound.schedule-modulus", on=TRANSFORM, bound=modulus_bound
)


def _narrower(value: acb, modulus: Entry) -> acb:
    """The value, or the disc around 0 that its modulus allows if that is narrower."""
    return value if value.rad() < modulus.bound else widened(acb(0), modulus)


def _node(j: int, nodes: int) -> arb:
    return arb.cos_pi_fmpq(fmpq(2 * j + 1, 2 * nodes))


@lru_cache(maxsize=128)
def lagrange(nodes: int, bits: int) -> arb_mat:
    """Row j has the Chebyshev coefficients of the polynomial that is 1 at node j and 0 at the others."""
    with precision(bits):
        cosines = [arb.cos_pi_fmpq(fmpq(k, 2 * nodes)) * 2 / nodes for k in range(4 * nodes)]
        rows = ([cosines[k * (2 * j + 1) % (4 * nodes)] for k in range(1, nodes)] for j in range(nodes))
        return arb_mat([[1 / arb(nodes), *row] for row in rows])


def ellipse_bound(cell: Cell, axis: int, ellipse: Ellipse, t: float, top: float) -> tuple[arb, arb]:
    """A and B with |M(t + is)| <= A exp(B s) for 0 <= s <= top, while one coordinate is inside its ellipse
    and the other is in [-1, 1]. With an order they bound |M - 1| over ``binomial`` instead."""
    box, (noise, odds) = cell.box, cell.centre()
    long, short = ((ellipse.radius + sign / arb(ellipse.radius)) / 2 for sign in (1, -1))
    along, across = (abs(box.lean), box.height) if axis == 0 else (box.height, abs(box.lean))
    width, turn = (box.width * long, box.width * short) if axis == 0 else (arb(box.width), arb(0))
    odds, rise = odds + along * long + across, along * short
    order, quarter = ellipse.order, arb.pi() / 2
    if not (turn < quarter / 2 and order in (0, 1, 2) and (odds < 0 if order else rise < quarter)):
        return arb.nan(), arb.nan()
    least, most, path = (noise - width).exp(), (noise + width).exp(), rise.min(quarter) * int(ellipse.follows)
    log_factor, more_odds, variance = off_axis(least, most, turn, rise - path)
    bound = partial(moment_bound, order) if order else mass_bound
    mass, growth = bound(t, odds + more_odds, variance).upper(), arb(0)
    if ellipse.follows and top:
        # The logarithm of a mean of powers is convex in the power, and so lies below its chord.
        tilt = math.nextafter(float((max(t, order - 1, 0) + added_power(arb(top), path)).upper()), math.inf)
        growth = (bound(tilt, odds + more_odds, variance).upper() / mass).log() / top
    mass, power = mass * log_factor.exp(), 1 + arb(t)
    if not order:
        # |1 + e^odds| is at least 1, and its argument is at most the rise times min(1, |e^odds|).
        return mass * (1 + odds.exp()) ** (-power).max(arb(0)), growth + rise * odds.exp().min(arb(1))
    # M - 1 is G less (1 + e^odds)^(1 + z), over that power. The two have the same Taylor polynomial.
    log = -(-odds.exp()).log1p()  # bounds |log(1 + e^odds)|
    mass += (order * odds + abs(power - order) * log).exp()
    return mass * (abs(power) * log).exp(), growth.max(log) + log


class _Grid:
    """Chebyshev nodes in a cell's box, and weights that turn values there into a sum over the steps."""

    def __init__(
        self, cell: Cell, ellipses: tuple[Ellipse, Ellipse], bits: int, t: float, top: float
    ) -> None:
        self._cell, self._ellipses, self._t, extents = cell, ellipses, t, (cell.box.width, cell.box.height)
        for own, extent in zip(ellipses, extents, strict=True):
            if not (own.radius > 1 and own.nodes > 0 if extent else own.nodes == 1):
                raise ValueError("an ellipse does not fit its axis")
        rows, columns = (ellipse.nodes for ellipse in ellipses)
        sums = cell.sums(rows, columns, bits)
        weights = lagrange(rows, ctx.prec) * sums * lagrange(columns, ctx.prec).transpose()
        self._weights = acb_mat(rows * columns, 1, weights.entries())
        self._gains = [lebesgue(arb(rows)), lebesgue(arb(columns))]
        self._bounds = {
            axis: ellipse_bound(cell, axis, ellipses[axis], t, top)
            for axis, extent in enumerate(extents)
            if extent
        }
        self._order = order = max(ellipse.order for ellipse in ellipses)
        self._on_box = ellipse_bound(cell, 0, Ellipse(1, 1.0, order=order), t, top) if order else None

    def points(self) -> list[tuple[arb, arb]]:
        """The log noise and the log odds of each node."""
        box, (noise, odds) = self._cell.box, self._cell.centre()
        xs, ys = ([_node(j, own.nodes) for j in range(own.nodes)] for own in self._ellipses)
        upright = [odds + box.height * y for y in ys]
        lines = ([own + box.lean * x for own in upright] if box.lean else upright for x in xs)
        noises = (noise + box.width * x for x in xs)
        return [(first, second) for first, line in zip(noises, lines, strict=True) for second in line]

    def _gap(self, bound: tuple[arb, arb], order: int, centre: acb, height: arb) -> arb:
        """Bound |g| inside an ellipse, from its ``ellipse_bound``."""
        size = bound[0] * (bound[1] * height).exp()
        if order:
            size *= binomial(acb(1 + arb(self._t), height), order)
            gap: arb = (size + abs(centre - 1)) / abs(centre)
            return gap
        return 1 + size / abs(centre)

    def _from_nodes(self, ratios: list[acb], large: dict[int, arb]) -> arb:
        """Bound |g| on the real box, from 1 + g at the nodes."""
        plain = [arb(0), arb(0)]
        for axis, size in large.items():
            plain[axis] = remainder(size, arb(self._ellipses[axis].radius), self._ellipses[axis].nodes)
        at_nodes = reduce(arb.max, map(acb.abs_upper, map(sub, ratios, repeat(acb(1)))))
        between: arb = at_nodes * mul(*self._gains)
        return between + grid_bound(1, plain[0], plain[1], self._gains[0])

    def product(self, values: list[acb], height: arb) -> acb:
        """The product over the steps, from M at the nodes. Write M = c (1 + g), with c a middle value."""
        rows, columns = (ellipse.nodes for ellipse in self._ellipses)
        centre, steps = values[rows // 2 * columns + columns // 2].mid(), self._cell.steps
        ratios = list(map(mul, values, repeat(1 / centre)))
        large = {
            axis: self._gap(bound, self._ellipses[axis].order, centre, height)
            for axis, bound in self._bounds.items()
        }
        small = self._gap(self._on_box, self._order, centre, height) if self._on_box else arb.pos_inf()
        # With ellipses that keep g below 1, a better bound on the box would gain nothing.
        if not max(map(rough_log, [small, *large.values()])) < LOG_NEAR_ONE:
            small = least_bound([small, self._from_nodes(ratios, large)])
        small, logged = small.upper(), [arb(0), arb(0)]
        near, modulus = rough_log(small), MODULUS(abs(centre), small, steps)
        if not near < LOG_NEAR_ONE:
            return widened(acb(0), modulus)
        for axis, size in large.items():
            ellipse = self._ellipses[axis]
            share = arb((LOG_NEAR_ONE - near) / (max(rough_log(size), LOG_NEAR_ONE) - near))
            logged[axis] = remainder(log_size(small, size, share), ellipse.radius**share, ellipse.nodes)
        total = (acb_mat(1, len(ratios), list(map(acb.log, ratios))) * self._weights)[0, 0]
        found = centre**steps * widened(total, REMAINDER(steps, *logged, self._gains[0])).exp()
        return _narrower(found, modulus)
