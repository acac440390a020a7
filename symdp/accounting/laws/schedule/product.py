"""The product of M over the steps of one cell: step by step, or by interpolating log M."""

import math
from dataclasses import dataclass
from functools import lru_cache, reduce
from operator import mul

from flint import acb, acb_mat, arb, arb_mat, ctx, fmpq

from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import added_power, lebesgue, log_size, off_axis, remainder
from symdp.accounting.laws.schedule.rule import Rule, Transforms, mass_bound
from symdp.accounting.laws.schedule.sums import whole_limbs
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import multiply_rows
from symdp.numeric.ledger import TRANSFORM, Entry, Term, widened

LOG_NEAR_ONE = -0.15  # the ellipse for log(1 + g) is drawn where the bound on |g| is e^this
_ROWS = 256  # of the line, in memory at once


@dataclass(frozen=True)
class Ellipse:
    """The Chebyshev nodes of one axis, and the radius of the ellipse on which M is bounded.

    If the path of w ``follows`` complex log odds off the axis, they raise the power and not the density.
    """

    nodes: int
    radius: float
    follows: bool = False


@dataclass(frozen=True)
class Part:
    """The recipe for a cell. Without ellipses for x and y, each step is evaluated. With them,
    the sums over the steps are taken with ``bits``."""

    cell: Cell
    rule: Rule
    ellipses: tuple[Ellipse, Ellipse] | None = None
    bits: int = 120

    def row(self, t: float, step: arb, count: int) -> list[acb]:
        """The product of M(t + i k step) over the cell's steps, for k < count."""
        top = math.nextafter(float((step * (count - 1)).upper()), math.inf) if count > 1 else 0.0
        grid = _Grid(self.cell, self.ellipses, whole_limbs(self.bits), t, top) if self.ellipses else None
        transforms, found = Transforms(self.cell, self.rule, (grid or self.cell).points(), t, top), []
        for start in range(0, count, _ROWS):
            for k, values in enumerate(transforms.rows(step, start, min(_ROWS, count - start)), start):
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
    and the other is in [-1, 1]."""
    box, (noise, odds) = cell.box, cell.centre()
    long, short = ((ellipse.radius + sign / arb(ellipse.radius)) / 2 for sign in (1, -1))
    along, across = (abs(box.lean), box.height) if axis == 0 else (box.height, abs(box.lean))
    width, turn = (box.width * long, box.width * short) if axis == 0 else (arb(box.width), arb(0))
    odds, rise = odds + along * long + across, along * short
    if not (turn < arb.pi() / 4 and rise < arb.pi() / 2):
        return arb.nan(), arb.nan()
    least, most = (noise - width).exp(), (noise + width).exp()
    log_factor, more_odds, variance = off_axis(least, most, turn, arb(0) if ellipse.follows else rise)
    # |1 + e^odds| is at least 1, and its argument is at most the rise times min(1, |e^odds|).
    log_factor += (-1 - arb(t)).max(arb(0)) * odds.exp().log1p()
    mass, growth = mass_bound(t, odds + more_odds, variance).upper(), rise * odds.exp().min(arb(1))
    if ellipse.follows and top:
        # The logarithm of a mean of powers is convex in the power, and so lies below its chord.
        tilt = math.nextafter(float((max(t, 0.0) + added_power(arb(top), rise)).upper()), math.inf)
        growth += (mass_bound(tilt, odds + more_odds, variance).upper() / mass).log() / top
    return log_factor.exp() * mass, growth


class _Grid:
    """Chebyshev nodes in a cell's box, and weights that turn values there into a sum over the steps."""

    def __init__(
        self, cell: Cell, ellipses: tuple[Ellipse, Ellipse], bits: int, t: float, top: float
    ) -> None:
        self._cell, self._ellipses, extents = cell, ellipses, (cell.box.width, cell.box.height)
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

    def points(self) -> list[tuple[arb, arb]]:
        """The log noise and the log odds of each node."""
        box, (noise, odds) = self._cell.box, self._cell.centre()
        xs, ys = ([_node(j, own.nodes) for j in range(own.nodes)] for own in self._ellipses)
        lines = [(noise + box.width * x, odds + box.lean * x) for x in xs]
        return [(own, middle + box.height * y) for own, middle in lines for y in ys]

    def product(self, values: list[acb], height: arb) -> acb:
        """The product over the steps, from M at the nodes. Write M = c (1 + g), with c a middle value."""
        rows, columns = (ellipse.nodes for ellipse in self._ellipses)
        centre, steps = values[rows // 2 * columns + columns // 2].mid(), self._cell.steps
        inverse, one = 1 / centre, acb(1)
        gaps = [value * inverse - one for value in values]
        large = {axis: 1 + a * (b * height).exp() * abs(inverse) for axis, (a, b) in self._bounds.items()}
        plain, logged = [arb(0), arb(0)], [arb(0), arb(0)]
        for axis, size in large.items():
            plain[axis] = remainder(size, arb(self._ellipses[axis].radius), self._ellipses[axis].nodes)
        small = reduce(arb.max, map(acb.abs_upper, gaps)) * mul(*self._gains)
        small = (small + grid_bound(1, plain[0], plain[1], self._gains[0])).upper()
        near, modulus = rough_log(small), MODULUS(abs(centre), small, steps)
        if not near < LOG_NEAR_ONE:
            return widened(acb(0), modulus)
        for axis, size in large.items():
            ellipse = self._ellipses[axis]
            share = arb((LOG_NEAR_ONE - near) / (rough_log(size) - near))
            logged[axis] = remainder(log_size(small, size, share), ellipse.radius**share, ellipse.nodes)
        total = (acb_mat(1, len(gaps), [gap.log1p() for gap in gaps]) * self._weights)[0, 0]
        found = centre**steps * widened(total, REMAINDER(steps, *logged, self._gains[0])).exp()
        return _narrower(found, modulus)
