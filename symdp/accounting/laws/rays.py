"""The transform of one piece of a loss, by the trapezoid rule along a ray in the complex plane.

With zeta = z - vertex, a piece is R = atom + integral of g(r) exp(zeta e^r) dr. Along Im r = angle the
exponential is at most 1 for every zeta in the upper half-plane that leans right of the vertical by no more
than that angle. All bounds rest on this, and on the mass of |g| along the steepest ray, Im r = 3 omega.
"""

import math
from bisect import bisect_left
from dataclasses import dataclass, field
from functools import cache, partial
from itertools import accumulate
from operator import mul

from flint import acb, acb_poly, arb, ctx

from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.numeric.balls import precision
from symdp.numeric.cells import (
    Span,
    cover,
    gaps_around,
    grid_ranges,
    rough_log,
    trapezoid_error,
)
from symdp.numeric.ledger import TRANSFORM, Entry, Term, widened

# The angles of three rays, in multiples of omega. The proof needs 2 <= nodes, sector < steepest < pi/4.
NODE_RAY, SECTOR_RAY, STEEPEST_RAY = 2, 2.5, 3

SPAN_NATS = 6  # nodes are kept this far below the floor, since many of them are left out together
_CELL_NATS = 3  # and the cells that bound those left out are split until each is this far below it
_SUM_NATS = 2  # a margin for adding up several errors
_MOST_EXTRA_DEPTH = 1000  # nats; a sector bound that needs a finer step is useless anyway
_BLOCK_WIDTH = 0.3  # in r: the nodes that join a Taylor polynomial at one time
_LEAST_BLOCK = 8
_FAINT_BITS, _FAINT_NATS = 128, 82  # Arb allocates no memory up to these bits, whose sums keep these nats
_CANCELLED_NATS = 20  # of those, in the exponent of a piece's density and in a Taylor sum
_LARGEST_POWER = 600  # of e, in a float
_SLACK = 1.01  # keeps each u provably inside the disc on which its polynomial holds


@dataclass(frozen=True)
class Hyperbola:
    """z(y) = vertex + scale (sin(omega + iy) - sin(2 omega)), with nodes at y = k step for k < ``nodes``.

    Its strip runs from a vertical line (angle 0) to the hyperbola through the vertex (angle 2 omega).
    """

    vertex: float
    scale: float
    omega: float
    step: float
    nodes: int

    def __post_init__(self) -> None:
        # 0.785 is just below pi/4.
        if not (0 < STEEPEST_RAY * self.omega < 0.785 and min(self.scale, self.step, self.nodes) > 0):
            raise ValueError(f"{self} does not open to the right within the sector of the pieces")

    def offset(self, angle: arb, y: arb) -> acb:
        """z - vertex on the curve of the strip with this angle."""
        return self.scale * (acb(angle, y).sin() - arb(2 * self.omega).sin())

    def terms(self) -> tuple[arb, acb, acb]:
        """The offset at y is a + b e^y + c e^-y: these are a, b and c."""
        half, slant = self.scale / acb(0, 2), acb(0, self.omega).exp()
        return -self.scale * arb(2 * self.omega).sin(), -half / slant, half * slant

    def offsets(self) -> list[acb]:
        """z - vertex at each node."""
        with precision(ctx.prec + self.nodes.bit_length()):
            growths = list(accumulate([arb(self.step).exp()] * (self.nodes - 1), mul))
        constant, rising, falling = self.terms()
        first = self.offset(arb(self.omega), arb(0))
        return [first, *(rising * growth + falling * (1 / growth) + constant for growth in growths)]


@dataclass(frozen=True)
class SectorBound:
    """|R| <= at_vertex left of the vertex, and <= min(most, at_vertex + slope |zeta|) in the whole strip."""

    at_vertex: arb
    slope: arb
    most: arb

    def within(self, distance: arb | None) -> arb:
        """The bound for |zeta| <= distance, or for any zeta."""
        return self.most if distance is None else self.most.min(self.at_vertex + self.slope * distance)


def strip_error(steepest_mass: arb, half_width: arb, step: float) -> arb:
    """Bound the error of the infinite trapezoid rule on a ray. The mass of |g| rises with the angle."""
    return 2 * trapezoid_error(steepest_mass, half_width, arb(step))


def dropped_nodes(sketch: RaySketch, angle: arb, step: float, spans: list[Span], log_floor: float) -> arb:
    """Bound the terms of the trapezoid rule that lie outside the spans."""
    return cover(sketch.piece.ray_bound(sketch.tilt, angle, step), gaps_around(spans), log_floor)


def taylor_remainder(mass: arb, reach: arb, terms: int) -> arb:
    """Bound mass * |e^u less its first ``terms`` Taylor terms around some v|.

    Neither u nor v may have a positive real part, and they are at most ``reach`` apart.
    """
    return mass * reach**terms / arb.fac_ui(terms)


def dead_nodes(mass: arb, exponent: acb) -> arb:
    """Bound the nodes from one on, given the mass of them all and that one's exponent zeta e^r."""
    return mass * exponent.real.exp()


STRIP = Term("edges of a ray's strip", "accounting.bound.ray-strip", on=TRANSFORM, bound=strip_error)
DROPPED = Term("nodes of a ray left out", "accounting.bound.ray-rule", on=TRANSFORM, bound=dropped_nodes)
TAYLOR = Term(
    "Taylor remainder of near nodes",
    "accounting.bound.taylor-remainder",
    on=TRANSFORM,
    bound=taylor_remainder,
)
DEAD = Term("far nodes of a ray", "accounting.bound.dead-nodes", on=TRANSFORM, bound=dead_nodes)


def taylor_reach(nats: float) -> float:
    """Nodes with |zeta e^r| below this are summed through their moments: about nats/2 terms then do."""
    return 2 + nats / 8


class RayRule:
    """The proved counterpart of a sketch, at the precision in force."""

    def __init__(self, sketch: RaySketch) -> None:
        self._sketch, self._omega = sketch, arb(sketch.omega)
        cell_bound = sketch.piece.ray_bound(sketch.tilt, STEEPEST_RAY * self._omega, 0.0)
        self._steepest = cover(
            cell_bound, [(-math.inf, 0.0), (0.0, math.inf)], sketch.log_mass(STEEPEST_RAY) + 1
        )

    def nodes(self, omegas: float, step: float, nats: float) -> tuple[list[int], list[acb], list[Entry]]:
        """Indices, weights and errors on the ray at this multiple of omega, in a strip up to the steepest."""
        sketch, angle, spacing = self._sketch, omegas * self._omega, arb(step)
        log_floor = sketch.log_size() - nats
        spans = sketch.spans(omegas, log_floor - SPAN_NATS)
        indices = [j for run in grid_ranges(spans, step) for j in run]
        points = [acb(j * spacing, angle) for j in indices]
        # The first nodes are so faint that few bits do.
        faint = bisect_left(
            indices, sketch.spans(omegas, log_floor + _FAINT_NATS - _CANCELLED_NATS)[0][0] / step
        )
        with precision(min(ctx.prec, _FAINT_BITS)):
            values = sketch.piece.density(points[:faint], sketch.tilt)
        values += sketch.piece.density(points[faint:], sketch.tilt)
        errors = [
            STRIP(self._steepest, (STEEPEST_RAY - omegas) * self._omega, step),
            DROPPED(sketch, angle, step, spans, log_floor - _CELL_NATS),
        ]
        return indices, [value * spacing for value in values], errors

    def sector_bound(self, nats: float) -> SectorBound:
        """Bounds on |R| from a coarse rule on a ray steep enough for the whole strip of the hyperbola."""
        depth = nats + max(rough_log(self._steepest) - self._sketch.log_size(), 0) + _SUM_NATS
        step = math.pi * self._sketch.omega / min(depth, 4 * nats + _MOST_EXTRA_DEPTH)
        indices, weights, errors = self.nodes(SECTOR_RAY, step, nats)
        rest = sum((bound for _, bound in errors), abs(self._sketch.piece.atom()))
        sizes = [weight.abs_upper() for weight in weights]
        slope = sum((size * (j * arb(step)).exp() for j, size in zip(indices, sizes, strict=True)), arb(0))
        return SectorBound(
            (rest + abs(sum(weights, acb(0)))).upper(), slope.upper(), sum(sizes, rest).upper()
        )

    def along(self, contour: Hyperbola, nats: float) -> list[acb]:
        """R at each node of the hyperbola, whose step the ray shares.

        For each zeta, near nodes are summed by Taylor's series, far ones are dead, and between them
        exp(zeta_k v_j) splits into a factor in j, one in j + k and one in j - k.
        """
        indices, weights, errors = self.nodes(NODE_RAY, contour.step, nats)
        step, first, zero = arb(contour.step), indices[0], acb(0)
        by_index = dict(zip(indices, weights, strict=True))
        tails = _Tails(by_index, contour.step)
        log_floor = min(rough_log(tails.mass(first)), self._sketch.log_size()) - nats - _SUM_NATS
        depth = rough_log(tails.mass(first)) - log_floor
        turn, offsets = acb(0, 2 * self._omega).exp(), contour.offsets()
        turned = [zeta * turn for zeta in offsets]
        reach, stop, block = (
            taylor_reach(nats),
            indices[-1] + 1,
            max(_LEAST_BLOCK, int(_BLOCK_WIDTH / contour.step)),
        )

        def index_at(radius: float) -> int:
            return min(max(math.floor(math.log(radius) / contour.step), first), stop)

        starts = [index_at(reach / float(abs(zeta))) for zeta in offsets]
        starts = [start if start == stop else start - (start - first) % block for start in starts]
        # Past ``faint`` the terms are so small that two words of precision do, which is much quicker.
        faints, ends = (
            [tails.negligible(float(u.real), start, floor) for u, start in zip(turned, starts, strict=True)]
            for floor in (log_floor + _FAINT_NATS, log_floor)
        )
        series = _Series(by_index, step, depth, max(abs(zeta).upper() for zeta in offsets), reach, log_floor)
        near = series.up_to(first, sorted(set(starts)), block)

        low, high = min(starts), max(ends)
        constant, rising, falling = contour.terms()
        own = _exponentials(constant * turn, step, low, high)
        own = [by_index.get(j, zero) * factor for j, factor in enumerate(own, low)]
        windows = [
            (k, start, end) for k, (start, end) in enumerate(zip(starts, ends, strict=True)) if start < end
        ]
        rise = min((start + k for k, start, _ in windows), default=0)
        fall = min((start - k for k, start, _ in windows), default=0)
        by_sum = _exponentials(rising * turn, step, rise, max((end + k for k, _, end in windows), default=0))
        by_gap = _exponentials(falling * turn, step, fall, max((end - k for k, _, end in windows), default=0))

        def between(tables: list[list[acb]], k: int, start: int, end: int) -> acb:
            own, by_sum, by_gap = tables
            factors = map(
                mul, by_sum[start + k - rise : end + k - rise], by_gap[start - k - fall : end - k - fall]
            )
            return sum(map(mul, own[start - low : end - low], factors), zero)

        tables = [own, by_sum, by_gap]
        with precision(min(ctx.prec, _FAINT_BITS)):
            rounded = [[+value for value in table] for table in tables]
            rests = list(map(partial(between, rounded), range(contour.nodes), faints, ends))
        values, atom = [], widened(acb(self._sketch.piece.atom()), *errors)
        for k, (u, start, end) in enumerate(zip(turned, starts, ends, strict=True)):
            value, lost = near[start](u)
            dead = [DEAD(tails.mass(end), u * (end * step).exp())] if end < stop else []
            values.append(
                widened(value + between(tables, k, start, faints[k]) + rests[k] + atom, lost, *dead)
            )
        return values


class _Tails:
    """The mass of a rule's nodes from each index on."""

    def __init__(self, weights: dict[int, acb], step: float) -> None:
        self._step, self._first, self._stop = step, min(weights), max(weights) + 1
        sizes = (
            weights[j].abs_upper() if j in weights else arb(0)
            for j in range(self._stop - 1, self._first - 1, -1)
        )
        self._masses = list(accumulate(sizes, initial=arb(0)))[::-1]
        self._log_mass = cache(lambda index: rough_log(self.mass(index)))
        self._found: dict[float, int] = {}

    def mass(self, index: int) -> arb:
        return self._masses[index - self._first]

    def negligible(self, decay: float, start: int, log_floor: float) -> int:
        """An index from ``start`` on at which that mass, times exp(decay v), is below the floor. It is sought
        downwards from the last one for this floor, since the decay only grows along a hyperbola."""
        index = self._found.get(log_floor, self._stop)
        while index > start and self._log_mass(index - 1) + decay * self._v(index - 1) < log_floor:
            index -= 1
        self._found[log_floor] = index
        return max(index, start)

    def _v(self, index: int) -> float:
        return math.exp(min(index * self._step, _LARGEST_POWER))


def _exponentials(coefficient: acb, step: arb, start: int, end: int) -> list[acb]:
    return [(coefficient * (j * step).exp()).exp() for j in range(start, end)]


@dataclass(frozen=True)
class _Prefix:
    """The Taylor polynomial in u of the sum of weight_j exp(u e^(j step)) over the first nodes.

    Its remainder is at most ``error`` for Re u <= 0 and |u| <= ``limit``.
    """

    polynomial: acb_poly
    error: Entry
    limit: arb

    def __call__(self, u: acb) -> tuple[acb, Entry]:
        return self.polynomial(u), self.error if abs(u) <= self.limit else self.error.times(arb.nan())


@dataclass(frozen=True)
class _Series:
    weights: dict[int, acb]
    step: arb
    nats: float
    farthest: arb
    reach: float
    log_floor: float = -math.inf  # a light block needs only the terms that keep its error below this
    _ratios: list[acb] = field(default_factory=list)

    def up_to(self, first: int, cuts: list[int], block: int) -> dict[int, _Prefix]:
        """The prefix that ends before each of the increasing ``cuts``."""
        prefix = _Prefix(acb_poly(), TAYLOR(arb(0), arb(0), 1), (_SLACK * self.farthest).upper())
        prefixes, start = {}, first
        # Below the first cut ever fewer terms do, so the blocks there are ever longer.
        early = [cuts[0] - block * n * (n + 1) for n in range(math.isqrt((cuts[0] - first) // block), 0, -1)]
        for end in (*(end for end in early if end > first), *cuts):
            if start < end:
                prefix = self._extend(prefix, start, end)
            prefixes[end], start = prefix, end
        return prefixes

    def _extend(self, prefix: _Prefix, start: int, end: int) -> _Prefix:
        zero, outer = acb(0), (end * self.step).exp()
        weights = [self.weights.get(j, zero) for j in range(start, end)]
        limit = prefix.limit.min(_SLACK * self.reach / outer).lower()
        reach, terms = limit * outer, 1
        mass = sum((weight.abs_upper() for weight in weights), arb(0))
        log_reach, nats = rough_log(reach), min(self.nats, rough_log(mass) - self.log_floor + _CELL_NATS)
        while -nats < terms * log_reach - math.lgamma(terms + 1) < math.inf:
            terms += 1
        polynomial, inner, moments, scale = acb_poly(weights), (start * self.step).exp(), [], arb(1)
        self._ratios.extend(acb((k * self.step).exp()) for k in range(len(self._ratios), terms))
        for k in range(terms):
            moments.append(polynomial(self._ratios[k]) * scale)
            scale *= inner / (k + 1)
        return _Prefix(
            prefix.polynomial + acb_poly(moments), prefix.error.plus(TAYLOR(mass, reach, terms)), limit
        )
