"""The loss between two mixtures of unit normals: subsampled Gaussians, groups, replacement.

P has the density phi U and Q the density phi V (see ``tilted``), so M(z) = integral of phi U^(1 + z) V^(-z).
No mean of P is negative and no mean of Q is positive. Above the real axis the loss log(U/V) then has an
imaginary part >= 0, and the factor exp(i s loss) only damps: one quadrature serves every height s.
"""

import math
from abc import abstractmethod
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from itertools import groupby, pairwise
from operator import sub
from typing import TypeAlias

from flint import acb, arb, ctx

from symdp.accounting import costs
from symdp.accounting.laws.base import ClosedForm, Outputs, Real, Skipping, Split
from symdp.accounting.laws.boxes import Boxes
from symdp.accounting.laws.lattice import exact_log
from symdp.accounting.laws.mixture_sketch import Shift, Strip
from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.panels import PathRule, summed
from symdp.accounting.laws.ratio_sketch import FAINT_BITS, RatioSketch
from symdp.accounting.laws.ratio_split import Staircase, crowded_loss, split_at
from symdp.accounting.laws.route_sketch import Route
from symdp.accounting.laws.spectrum import DEEP, SHORT_LINE, transform
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.numeric.balls import ball, least_bound, precision
from symdp.numeric.cells import Floats, cover, gaps_around, grid_ranges, rough_log, trapezoid_error
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import TRANSFORM, Term, recording, widened
from symdp.numeric.turns import cached_property

Mixture: TypeAlias = Sequence[tuple[arb, arb]]
"""(probability, mean) of each unit normal, in order of increasing mean."""


_MOST_NODES_FOR_A_BOUND = 100_000  # seconds of work; past it the convexity bound has to do
_MOST_NODES = 2_000_000  # of a strip; more do not fit in memory
_MOST_NEWTON_STEPS = 300

_SKETCH_BITS = 128
_CELL_EXCESS = 2.5  # nats above an edge's mass that one cell of its proof may have: a few cells then do
_LOW_STRIP = 3.0  # the weights in a higher one cancel by more than a factor of 3
_LOW_ZEROS = 6  # from this distance between the outermost means on, stairs are tried for an envelope
_FEW_NORMALS = 8  # in both mixtures
_STAIR_TOPS = (1.5, 4.0)  # their greatest heights: the second damps faster, but starts 7 nats higher

# The choice between a strip and a path.
_FEW_NODES = 500  # of a strip that is not compared with a path
_FEW_REAL_NODES = 250  # the same for M(t), where a path takes about as long as this many
_PATH_NODES, _PANEL_NODES = 0.6, 15  # for each panel: its nodes for each nat, and its bounds counted in nodes
_PATH_GAIN = 0.75  # its price is the rougher one, so it must be at most this share of the other
_PATH_NATS = 100  # past these, the roots of Legendre polynomials make a path ever dearer
_LEAST_PATH_NATS = 12  # for M(t): with fewer, panels are halved over and over, which takes longer
_PATH_BITS = 192  # for M(t): few callers have more, and finding the panels costs more than the bits
_PATH_ALIVE = 0.5  # the share of a path's outputs that is neither dead nor crowded
_TRIES, _TRIES_EACH = 150, 10  # to find the panels of a path: at least, and for each one expected


class NormalRatio(ClosedForm, Skipping):
    """Subclasses give the two mixtures."""

    @abstractmethod
    def mixtures(self) -> tuple[Mixture, Mixture]:
        """P, whose means are >= 0, and Q, whose means are <= 0. Not every mean is 0."""

    @cached_property
    def _sketch(self) -> RatioSketch:
        with precision(128):
            return RatioSketch(*self.mixtures())

    @cached_property
    def _route(self) -> Route:
        with precision(128):
            return Route(*self.mixtures())

    def curve(self, epsilon: arb, add: bool) -> arb:
        """The loss rises with the output, so the best test compares the output with a threshold."""
        upper, lower = self.mixtures()
        low, high = _threshold(
            [ExpSum.of_normals(upper), ExpSum.of_normals(lower)], -epsilon if add else epsilon
        )
        sign = -1 if add else 1

        def beyond(mixture: Mixture) -> arb:
            tails = (
                sum(
                    (p * normal_tail(sign * (x - m) if x.is_finite() else sign * x) for p, m in mixture),
                    arb(0),
                )
                for x in (low, high)
            )
            return next(tails).union(next(tails))

        first, second = (lower, upper) if add else (upper, lower)
        return beyond(first) - epsilon.exp() * beyond(second)

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        sketch = self._sketch
        return sketch.log_mgf(t, depth) if sketch.resolved else sketch.log_convexity_bound(t)

    def log_envelope(self, t: float) -> Callable[[float], float]:
        level, stairs = self._sketch.envelopes(t).expected, self._stair_envelopes(t)

        def expected(height: float) -> float:
            with precision(_SKETCH_BITS):
                return min([level(height), *(rough_log(own(height)) for own in stairs)])

        return expected if stairs else level

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return self.line_cost(t, 1.0, count, nats, bits)

    def line_cost(self, t: float, height: float, count: float, nats: float, bits: float) -> float:
        if not self._sketch.resolved:
            return math.inf
        return self._rule(t, height, count, nats, bits)[0]

    def _rule(
        self, t: float, height: float, count: float, nats: float, bits: float
    ) -> tuple[float, bool, float]:
        """The seconds of the quicker rule, whether that is the one on a path, and its outputs."""
        strip, normals, long = self._sketch.strip(t, nats), sum(map(len, self.mixtures())), count > SHORT_LINE
        alive = self._sketch.alive(strip, height, nats) if long else math.inf
        seconds = costs.mixture_line(_node_count(strip), alive, normals, count, bits)
        if _node_count(strip) <= _FEW_NODES:
            return seconds, False, _node_count(strip)
        corners = self._route.path(t, height or 1.0, (strip.spans[0][0], strip.spans[-1][1]))
        panels = self._route.panel_count(corners, height)
        nodes = panels * _PATH_NODES * nats
        own = costs.mixture_line(nodes, _PATH_ALIVE * nodes if long else math.inf, 2 * normals, count, bits)
        own += costs.mixture_line(panels * _PANEL_NODES, math.inf, normals, 1, bits)
        own *= max(1, nats / _PATH_NATS)
        return (own, True, nodes) if own < _PATH_GAIN * seconds else (seconds, False, _node_count(strip))

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        strip = self._sketch.strip(t, nats, reach=float((step * blocks.stop).upper()))
        if (
            _node_count(strip) > _FEW_NODES
            and self._rule(t, float(step) * blocks.stop, len(blocks), nats, ctx.prec)[1]
            and (row := self.on_path(t, step, blocks, self._sketch.extent(t, nats), nats))
        ):
            return row
        if _node_count(strip) > _MOST_NODES:
            return [acb(arb.nan())] * len(blocks)
        return self.trapezoid(t, step, blocks, strip, nats)

    def on_path(self, t: float, step: arb, blocks: Blocks, extent: Shift, nats: float) -> list[acb] | None:
        """``mgf_blocks`` by Gauss rules on a path over the extent's one span. None if no panels are found."""
        outputs = self._path_outputs(t, step * (blocks.stop - 1), extent, nats)
        return outputs and summed(outputs, self._centres(), step, blocks, nats)

    def _path_outputs(self, t: float, height: arb, extent: Shift, nats: float) -> Outputs | None:
        mixtures, ((start, end),) = self.mixtures(), extent.spans
        if not start < end:
            return None
        rule = PathRule(Boxes(mixtures, t), self._route, height)
        corners = self._route.path(t, float(height), (start, end))
        most = _TRIES + _TRIES_EACH * self._route.panel_count(corners, float(height))
        if not (panels := rule.panels([start, *corners, end], extent.log_floor, nats, most)):
            return None
        outputs = rule.outputs(panels)
        outputs.errors.append(DROPPED(_Integrand(mixtures, t).cell_bound(extent, 0.0), extent))
        return outputs

    def _centres(self) -> list[arb]:
        return [] if (centre := crowded_loss(*self.mixtures())) is None else [centre]

    def trapezoid(
        self, t: float, step: arb, count: int | Blocks, strip: Strip, nats: float = DEEP
    ) -> list[acb]:
        """``mgf_blocks`` by the trapezoid rule in a strip whose ``reach`` covers the heights."""
        if not (step * (Blocks.of(count).stop - 1) <= strip.reach or not strip.bottom.height):
            return [acb(arb.nan())] * len(Blocks.of(count))
        return transform(self._strip_outputs(t, strip), self._centres(), step, Blocks.of(count), nats)

    def _strip_outputs(self, t: float, strip: Strip) -> Outputs:
        integrand = _Integrand(self.mixtures(), t)
        spacing, middle = arb(strip.step), arb(strip.height)
        (low, high), weights, losses = strip.bright, [], []
        nodes = (j for run in grid_ranges(strip.spans, strip.step) for j in run)
        for bright, run in groupby(nodes, lambda j: low <= j * strip.step <= high):
            with precision(ctx.prec if bright else min(ctx.prec, FAINT_BITS)):
                own = integrand.outputs([acb(j * spacing, middle) for j in run], middle, spacing)
            weights += own[0]
            losses += own[1]
        top, bottom = strip.top, strip.bottom
        # The mirror image of a point below the axis has the same modulus at the opposite Im z.
        errors = [
            STRIP(integrand.cell_bound(top, 0.0), top, top.height - middle, spacing),
            STRIP(
                integrand.cell_bound(bottom, -strip.reach if bottom.height else 0.0),
                *(bottom, bottom.height + middle, spacing),
            ),
            DROPPED(integrand.cell_bound(strip, 0.0), strip),
        ]
        return Outputs(weights, losses, errors)

    def outputs(self, t: float, height: arb, nats: float) -> Outputs | None:
        if not self._sketch.resolved:
            return None
        on_path = self._rule(t, float(height), SHORT_LINE, nats, ctx.prec)[1]
        if on_path and (found := self._path_outputs(t, height, self._sketch.extent(t, nats), nats)):
            return found
        # A great height magnifies the rounding of a loss, however faint its output is.
        strip = replace(self._sketch.strip(t, nats, _LOW_STRIP), bright=(-math.inf, math.inf))
        return self._strip_outputs(t, strip) if _node_count(strip) <= _MOST_NODES_FOR_A_BOUND else None

    def output_count(self, t: float, height: float, nats: float) -> float:
        return self._rule(t, height, SHORT_LINE, nats, _SKETCH_BITS)[2] if self._sketch.resolved else math.inf

    def real_rule(self, t: float, strip: Strip) -> arb:
        """M(t) by the trapezoid rule on the real axis. The integrand is real there, so the strip's bottom is
        the mirror image of its top."""
        integrand, step, top = _Integrand(self.mixtures(), t), strip.step, strip.top
        (first, second), total, fall = integrand.powers, arb(0), -arb(step) * step / 2
        for run in filter(None, grid_ranges(strip.spans, step)):
            rows = (side.logs_along(run, arb(step)) for side in integrand.sums)
            for j, upper, lower in zip(run, *rows, strict=True):
                total += (first * upper + second * lower + fall * (j * j)).exp()
        edge = STRIP(integrand.cell_bound(top, 0.0), top, arb(top.height), arb(step))
        errors = edge.times(2), DROPPED(integrand.cell_bound(strip, 0.0), strip)
        return widened(total * step / (2 * arb.pi()).sqrt(), *errors)

    def mgf_bound(self, t: float, nats: float) -> arb:
        # The same bound is asked for each direction, each round and each envelope.
        if (key := (t, nats, ctx.prec)) not in self._bounds:
            self._bounds[key] = self._bound(t, nats)
        return self._bounds[key]

    @cached_property
    def _bounds(self) -> dict[tuple[float, float, int], arb]:
        return {}

    def _bound(self, t: float, nats: float) -> arb:
        bounds = [self.convexity_bound(t)]
        if self._sketch.resolved:
            strip, deep = self._sketch.strip(t, nats, reach=0.0), max(nats, _LEAST_PATH_NATS)
            if _node_count(strip) <= _FEW_REAL_NODES * max(1, 2 * nats / _PATH_NATS) ** 2:
                bounds.append(self.real_rule(t, strip))
            elif row := self._real_on_path(t, deep, max(ctx.prec, _PATH_BITS)):
                bounds.append(row[0].real)
            elif _node_count(strip) <= _MOST_NODES_FOR_A_BOUND:
                bounds.append(self.real_rule(t, strip))
        return least_bound(bounds)

    @cached_property
    def _real_on_path(self) -> Callable[[float, float, int], list[acb] | None]:
        """M(t) with these nats and bits. Callers that need fewer of them share one path."""

        def value(t: float, nats: float, bits: int) -> list[acb] | None:
            with precision(bits):
                return self.on_path(t, arb(0), Blocks.of(1), self._sketch.extent(t, nats), nats)

        return cache(value)

    def split(self, t: float, reach: float, nats: float) -> Split | None:
        mixtures = self.mixtures()
        if crowded_loss(*mixtures) is None or not self._sketch.resolved:
            return None
        return self._split(t, *self._sketch.cuts(t, reach), self.mgf_bound(t, nats), _STAIR_TOPS[0])

    def _split(self, t: float, cuts: Sequence[float], height: float, mgf: arb, top: float) -> Split:
        spans = (-math.inf, cuts[0]), (cuts[-1], math.inf)
        stairs = [
            self._route.stairs(t, span, top) if span[0] < span[1] and height < top / 2 else None
            for span in spans
        ]
        climb = (self._staircase(t), stairs) if any(stairs) else None
        split = split_at(self.mixtures(), t, mgf, cuts, height, climb, self._cuts)
        if climb and not (split.near(t) + split.far(0.0)).is_finite():
            return split_at(self.mixtures(), t, mgf, cuts, height)
        return split

    def _staircase(self, t: float) -> Staircase:
        if t not in self._staircases:
            with precision(_SKETCH_BITS), recording():
                # Few normals make short treads, whose own masses are the better bounds.
                many = sum(map(len, self.mixtures())) > _FEW_NORMALS
                mgf = self.mgf_bound(t, 1.0) if many else self.convexity_bound(t)
                self._staircases[t] = Staircase(Boxes(self.mixtures(), t), self._route.box, mgf)
        return self._staircases[t]

    @cached_property
    def _cuts(self) -> dict[float, tuple[arb, arb]]:
        return {}

    @cached_property
    def _staircases(self) -> dict[float, Staircase]:
        return {}

    def _stair_envelopes(self, t: float) -> list[Callable[[float], arb]]:
        """Envelopes from paths that pass the lowest zeros, if those are low. The crowd stays on the axis."""
        if t not in self._stairs:
            with precision(_SKETCH_BITS):
                self._stairs[t] = self._new_stair_envelopes(t)
        return self._stairs[t]

    @cached_property
    def _stairs(self) -> dict[float, list[Callable[[float], arb]]]:
        return {}

    def _new_stair_envelopes(self, t: float) -> list[Callable[[float], arb]]:
        if self._sketch.reach < _LOW_ZEROS or not self._sketch.resolved:
            return []
        if crowded_loss(*self.mixtures()) is None or math.isnan(self._route.crowd[0]):
            line = -math.inf, math.inf
            flights = (self._route.stairs(t, line, top) for top in _STAIR_TOPS)
            whole = (own for own in flights if own and (own[0][0], own[0][-1]) == line)
            return [self._staircase(t).far(own) for own in whole]
        cuts, height = self._route.crowd_cuts(), 1 / self._sketch.reach
        splits = [self._split(t, cuts, height, self.convexity_bound(t), top) for top in _STAIR_TOPS]
        return [partial(lambda near, far, height: near + far(height), own.near(t), own.far) for own in splits]

    def convexity_bound(self, t: float) -> arb:
        """M(t) is jointly convex in (P, Q) outside [-1, 0], so at most its average over pairs of normals."""
        if -1 <= t <= 0:
            return arb(1)
        upper, lower = self.mixtures()
        half = t * (arb(t) + 1) / 2
        return sum((p * q * (half * (m - n) * (m - n)).exp() for p, m in upper for q, n in lower), arb(0))

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        """The integral of the integrand's modulus on a line above the axis, which falls with the height.

        On each cell that modulus is at most a factor times the integrand at z = t. With many steps the
        bound must be right to one part in their number, so it is also written as M(t) less a deficit.
        """
        stairs = least_bound(own(height) for own in self._stair_envelopes(t))
        if stairs.is_finite() and rough_log(stairs) <= self._sketch.envelopes(t).expected(height):
            return stairs
        shift = self._sketch.envelopes(t).best(height, nats)
        integrand = _Integrand(self.mixtures(), t)
        outside = cover(integrand.cell_bound(shift, height), gaps_around(shift.spans), shift.log_floor)
        factor_on = integrand.cell_factor(shift, height)
        direct = change = outside
        for start, end in shift.spans:
            cuts = [start, *sorted({cut for cut in shift.cuts if start < cut < end}), end]
            for left, right in pairwise(cuts):
                factor = factor_on(left, right).upper()
                most = integrand.density.mass(left, right, above=True)
                direct += factor * most
                change += (factor - 1) * (integrand.density.mass(left, right, False) if factor < 1 else most)
        return least_bound([stairs, direct, self.mgf_bound(t, nats) + change.min(arb(0))])


def _threshold(sums: Sequence[ExpSum], level: arb) -> tuple[arb, arb]:
    """Outputs below and above the one at which log(U/V) passes ``level``. Either may be infinite."""
    low, high, x, reach = arb.neg_inf(), arb.pos_inf(), arb(0), arb(1)
    for _ in range(_MOST_NEWTON_STEPS):
        (log_upper, upper_slope), (log_lower, lower_slope) = (side.log_and_slope(x) for side in sums)
        miss, slope = log_upper - log_lower - level, upper_slope - lower_slope
        if not (miss < 0 or miss > 0):
            blur = (4 * miss.rad() / slope).upper()
            low, high = (
                end
                if sign * (sums[0].log_and_slope(end)[0] - sums[1].log_and_slope(end)[0] - level) > 0
                else known
                for sign, known in ((-1, low), (1, high))
                for end in [(x + sign * blur).mid()]
            )
            break
        low, high = (x, high) if miss < 0 else (low, x)
        newton = (x - miss / slope).mid()
        if abs(newton - x) < reach and low < newton < high:
            x = newton
        elif (high - low).is_finite():
            x = ((low + high) / 2).mid()
        elif reach > 2**100:
            break
        else:
            x, reach = (x + (reach if miss < 0 else -reach)).mid(), 2 * reach
    return low, high


def _node_count(strip: Shift) -> float:
    return sum(end - start for start, end in strip.spans) / strip.step


def strip_error(cell_bound: Callable[[float, float], arb], edge: Shift, distance: arb, step: arb) -> arb:
    """Bound what an edge at this distance from the nodes adds to the error of the infinite trapezoid rule."""
    if not distance > 0:
        return arb.nan()
    mass = cover(cell_bound, [(-math.inf, 0.0), (0.0, math.inf)], edge.log_mass + _CELL_EXCESS)
    return trapezoid_error(mass, distance, step)


def dropped_nodes(cell_bound: Callable[[float, float], arb], strip: Shift) -> arb:
    """Bound the terms of the trapezoid rule that lie outside the spans."""
    return cover(cell_bound, gaps_around(strip.spans), strip.log_floor - 2)


STRIP = Term("edges of the output's strip", "accounting.bound.mixture-rule", on=TRANSFORM, bound=strip_error)
DROPPED = Term("outputs left out", "accounting.bound.mixture-rule", on=TRANSFORM, bound=dropped_nodes)


class _Integrand:
    """phi U^(1 + z) V^(-z) for Re z = t, and bounds on its modulus above the real axis."""

    def __init__(self, mixtures: tuple[Mixture, Mixture], t: float) -> None:
        self.sums = [ExpSum.of_normals(parts) for parts in mixtures]
        self.powers = [arb(t) + 1, arb(-t)]
        self.density = TiltedDensity(list(zip(self.sums, self.powers, strict=True)))

    def outputs(self, points: Sequence[acb], height: arb, spacing: arb) -> tuple[list[acb], list[acb]]:
        """The trapezoid rule's weights at z = t, and the losses, at points with this imaginary part."""
        log_upper, log_lower = (side.complex_logs(points, height) for side in self.sums)
        losses = list(map(sub, log_upper, log_lower))
        scale, t, half = acb(spacing / (2 * arb.pi()).sqrt()), acb(-self.powers[1]), acb(0.5)
        weights = [
            (u + loss * t - x * x * half).exp() * scale
            for x, u, loss in zip(points, log_upper, losses, strict=True)
        ]
        return weights, losses

    def _least_argument(self, start: float, end: float, y: arb) -> arb:
        return self.sums[0].argument(start, y) - self.sums[1].argument(end, y)

    def cell_bound(self, shift: Shift, height: float) -> Callable[[float, float], arb]:
        """A crude bound on a cell's mass on Im x = shift.height, for every Im z >= height, of either sign.

        With height = 0 it holds on every line from the real axis up to that one.
        """
        y = arb(shift.height)
        if not (y >= 0 and all(y * side.spread < arb.pi() for side in self.sums)):
            return lambda start, end: arb.nan()
        factors = [
            (side if power >= 0 else side.damped(y, centre), power)
            for side, power, centre in zip(self.sums, self.powers, shift.centres, strict=True)
        ]
        mass = partial(TiltedDensity(factors).crude_mass, step=shift.step)

        def bound(start: float, end: float) -> arb:
            # With the ends swapped, Im L is bounded from above.
            ends = (start, end) if height > 0 else (end, start)
            decay = height * self._least_argument(*ends, y) if height else 0
            return mass(start, end) * (y * y / 2 - decay).exp()

        return bound

    def cell_factor(self, shift: Shift, height: float) -> Callable[[float, float], arb]:
        """A bound on a finite cell on the modulus at (x + i shift.height, z) over the integrand at (x, t)."""
        y = arb(shift.height)
        damped = [
            (side, power, [1 - cosine for cosine in side.cosines(y, centre)])
            for side, power, centre in zip(self.sums, self.powers, shift.centres, strict=True)
            if not power >= 0 and len(side.slopes) > 1
        ]

        def factor(start: float, end: float) -> arb:
            exponent = y * y / 2 - height * self._least_argument(start, end, y)
            middle = (start + end) / 2
            for side, power, losses in damped:
                # A term's share of the sum changes by at most exp(spread * distance).
                drift = (side.spread * (arb(end) - middle).max(arb(middle) - start)).exp()
                lost = (side.average(middle, losses) * drift).min(losses[0].max(losses[-1]))
                exponent += power * (-lost).log1p()
            return exponent.exp()

        return factor


@dataclass(frozen=True)
class ShiftedNormals(NormalRatio):
    """P is a mixture with the (probability, mean) pairs ``parts``. Q is the standard normal or, if
    ``mirrored``, the mirror image of P."""

    parts: tuple[tuple[Fraction, Fraction], ...]
    mirrored: bool = False

    @property
    def symmetric(self) -> bool:
        return self.mirrored

    def mixtures(self) -> tuple[Mixture, Mixture]:
        upper = [(ball(probability), ball(mean)) for probability, mean in self.parts]
        return upper, mirror(upper) if self.mirrored else [(arb(1), arb(0))]

    def support(self) -> tuple[Real | None, None]:
        probability, mean = self.parts[0]
        return None if self.mirrored or mean else exact_log(probability), None


def mirror(mixture: Mixture) -> Mixture:
    """The mixture reflected in the origin."""
    return [(probability, -mean) for probability, mean in reversed(mixture)]
