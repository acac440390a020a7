"""The loss of the Laplace mechanism, with or without Poisson sampling.

Without sampling and with s = sensitivity/scale, the loss u is -s, s, or between them. Under Q these have
the masses 1/2 and e^-s/2, and the density exp(-(u + s)/2)/4. Sampling maps u to L = log(1 - rate + rate e^u).
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import acb, arb, ctx
from numpy.typing import NDArray

from symdp.accounting import costs
from symdp.accounting.laws.base import (
    FINE_POINTS,
    ClosedForm,
    Outputs,
    Piece,
    Real,
    Recurrence,
    SeriesPiece,
    Skipping,
    as_ball,
    line_points,
)
from symdp.accounting.laws.laplace_series import integrals
from symdp.accounting.laws.lattice import dip
from symdp.accounting.laws.spectrum import DEEP, SHORT_LINE, transform
from symdp.numeric.balls import ball, least_bound, precision
from symdp.numeric.cells import Floats, log_sum_exp, rough_log, trapezoid_error
from symdp.numeric.expsums import Blocks, exponential_sums
from symdp.numeric.ledger import TRANSFORM, Ball, Term, widened
from symdp.numeric.turns import cached_property

_SKETCH_BITS = 256  # a small loss, found as a difference, must still fill a float
_SKETCH_REACH = 40  # in r past s, where the density has fallen below the last place of a float
_SKETCH_STEP, _SKETCH_POINTS = 0.25, 4001  # the step, unless that takes more points than this
_MOST_SHARE = 1 - 1e-9  # of M, in a sketched box: rounding must not make it the whole
_ARC_ANGLE = 1.57  # just below pi/2
_ARC_MARGIN = 3  # nats
_RAY_MARGIN, _RAY_POINTS = 12, 1500  # of a piece's sketch: nats beyond those asked, and the most points
_BITS_STEP = 128  # precisions are rounded up to this, so that a kept value serves several
_NATS_STEP = 4  # and the nats of a bound to this, so that many tilts share their nodes
_MOST_CANCELLED_BITS = 20_000  # enough for a noise multiplier of 1e-4, below which no rule is quick
_MOST_NODES_FOR_A_DIP = 2000  # the search asks for dips while it only plans
_MOST_NODES_FOR_A_BOUND = 200_000  # seconds of work; past it the convexity bound has to do


def laplace_mgf(s: arb, z: acb) -> acb:
    """M(z) without sampling, in a form that has no singularity at z = -1/2."""
    angle = acb(0, s) * (z + 0.5)
    return (-s / 2).exp() * (angle.cos() + s / 2 * angle.sinc())


def sinc_envelope(u: arb) -> arb:
    """A bound on |sin(v)/v| for every v >= u > 0."""
    return u.sinc() if u < 2 else 1 / u


def _boxes(start: arb, end: arb) -> list[tuple[arb, arb, arb]]:
    """Ever shorter intervals at each end of a range, with their widths."""
    widths = [(end - start) / 2**halvings for halvings in range(0, 24, 2)]
    return [(left, left + width, width) for width in widths for left in (start, end - width)]


def arc_point(least: arb, r: Ball) -> tuple[Ball, Ball]:
    """e^u and du/dr, given least = e^-s. Along a level line of r, e^u follows a circle from e^-s to e^s."""
    growth = r.exp()
    above, below = growth + least, growth * least + 1
    return above / below, growth * (1 - least * least) / (above * below)


@dataclass(frozen=True)
class Arc:
    """The nodes ``arc_point`` at r = j step + i angle/2 for |j| <= nodes."""

    angle: float
    step: float
    nodes: int


@dataclass(frozen=True)
class LaplaceLoss(ClosedForm, Skipping):
    """``s`` is sensitivity over scale, and 0 < rate <= 1."""

    s: Fraction
    rate: Fraction = Fraction(1)
    elementary = True

    @property
    def symmetric(self) -> bool:
        return self.rate == 1

    def loss_at(self, u: Fraction) -> Real:
        """The loss after sampling, where the loss before it is u."""
        if self.rate == 1:
            return u
        with precision(self._finer_bits()):
            return (ball(1 - self.rate) + ball(self.rate) * ball(u).exp()).log()

    def _finer_bits(self) -> int:
        """A precision that tells the least loss from log(1 - rate), which it exceeds by about rate e^-s."""
        cancelled = float(self.s) / math.log(2) - math.log2(self.rate)
        return ctx.prec + int(min(cancelled, _MOST_CANCELLED_BITS))

    def support(self) -> tuple[Real, Real]:
        return self.loss_at(-self.s), self.loss_at(self.s)

    def curve(self, epsilon: arb, add: bool) -> arb:
        """With Y the likelihood ratio before sampling, these are E_Q (Y - gain)+ and E_Q (gain - Y)+."""
        rate, least = ball(self.rate), ball(-self.s).exp()
        gain = (-epsilon if add else epsilon).expm1() / rate + 1
        root = (gain.max(least) * least).sqrt()
        if add:
            return epsilon.exp() * rate * (gain - root.min(arb(1))).max(arb(0))
        return rate * (1 - root.min(gain)).max(arb(0))

    def pieces(self) -> Sequence[Piece]:
        """The integral between the atoms, as one from the lower atom on less one from the upper atom on."""
        return _End(self, -1), _End(self, 1)

    def density(self, loss: arb) -> arb:
        """The density of L under P, between the atoms. Its logarithm is convex."""
        rate = ball(self.rate)
        with precision(self._finer_bits()):
            rest = 1 - ball(1 - self.rate) * (-loss).exp()
        return rate.sqrt() * ((loss - ball(self.s)) / 2).exp() / (4 * rest * rest.sqrt())

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        s, rate = float(self.s), float(self.rate)
        if rate == 1:
            a = np.maximum(np.abs(2 * t + 1), 1e-9)
            return np.asarray(s * (a - 1) / 2 + np.log1p(np.expm1(-s * a) * (1 - 1 / a) / 2))
        losses, log_masses = self._sketch
        return log_sum_exp(np.outer(1 + t, losses) + log_masses)

    @cached_property
    def _sketch(self) -> tuple[Floats, Floats]:
        """Losses, and the logarithms of their masses under Q."""
        s, rate = float(self.s), float(self.rate)
        reach = s + _SKETCH_REACH
        r, step = np.linspace(-reach, reach, int(min(2 * reach / _SKETCH_STEP, _SKETCH_POINTS)), retstep=True)
        # u is odd in r. Written for r < 0, these keep a small s and do not overflow at a large one.
        log_gain = math.log(-math.expm1(-2 * s)) - np.abs(r)
        log_below = np.logaddexp(0, -s - np.abs(r))
        rise = np.logaddexp(0, log_gain + s - log_below)
        u = np.concatenate((np.sign(r) * (s - rise), [-s, s]))
        log_slopes = log_gain + s - rise - 2 * log_below
        inner = math.log(min(step, 2) / 4) + log_slopes - (u[:-2] + s) / 2
        log_masses = np.concatenate((inner, [-math.log(2), -math.log(2) - s]))
        losses = np.logaddexp(math.log(1 - self.rate), math.log(rate) + u)
        small = np.abs(losses) < 0.1
        losses[small] = np.log1p(rate * np.expm1(u[small]))
        return losses, log_masses

    @cached_property
    def _outline(self) -> tuple[Floats, Floats]:
        """In floats: for each end its loss, log atom and log density. For each box its ends, width and log
        density."""
        with precision(_SKETCH_BITS):
            ends = [(end.shift(), end.atom().log(), self.density(end.shift()).log()) for end in self.pieces()]
            boxes = [(*box, self.density(box[1]).log()) for box in _boxes(ends[0][0], ends[1][0])]
        return np.array(ends, float).T, np.array(boxes, float).T

    def log_envelope(self, t: float) -> Callable[[float], float]:
        (losses, *log_sizes), (left, right, width, log_density) = self._outline
        log_mgf, power = float(self.log_mgf(np.array([t]))[0]), t + 0.5
        log_atoms, log_edges = (float(np.logaddexp(*(own + t * losses))) for own in log_sizes)
        log_floors = log_density + np.minimum(power * left, power * right) - right / 2
        shares = np.exp(np.fmin(log_floors + np.log(width) - log_mgf, 0))

        def log_bound(height: float) -> float:
            u = width * (height / 2)
            kept = 1 - np.where(u < 2, np.sin(u), 1) / u
            by_parts = float(np.logaddexp(log_atoms, log_edges + math.log(2 / height)))
            return min(by_parts, log_mgf + math.log1p(-min((shares * kept).max(), _MOST_SHARE)))

        return log_bound

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        return self._envelope(t, self.mgf_bound(t, nats))(height)

    def _envelope(self, t: float, mgf: arb) -> Callable[[float], arb]:
        """The atoms never decay. The rest decays by parts, or a box under its density cancels itself."""
        lower, upper = self.pieces()
        start, end = lower.shift(), upper.shift()
        atoms = lower.atom() * (t * start).exp() + upper.atom() * (t * end).exp()
        edges = self.density(start) * (t * start).exp() + self.density(end) * (t * end).exp()
        boxes, power = [], arb(t) + 0.5
        for left, right, width in _boxes(start, end):
            # density * e^(-loss/2) falls, and the remaining exponential is monotone.
            floor = self.density(right) * ((power * left).min(power * right) - right / 2).exp()
            boxes.append((floor * width, width / 2))

        def bound(height: float) -> arb:
            cancelled = (mgf - mass * (1 - sinc_envelope(half * height)) for mass, half in boxes)
            return least_bound([mgf, atoms + 2 * edges / height, *cancelled])

        return bound

    def recurrence(self, t: float, nats: float) -> Recurrence:
        """The two atoms recur, and the rest is bounded as for the envelope."""
        start, end = (piece.shift() for piece in self.pieces())
        low, high = (piece.atom() * (t * piece.shift()).exp() for piece in self.pieces())
        quick = self.rate == 1 or self.arc(nats).nodes <= _MOST_NODES_FOR_A_DIP
        rest = self.mgf_bound(t, nats).upper() - low - high if quick else arb.pos_inf()
        edges = self.density(start) * (t * start).exp() + self.density(end) * (t * end).exp()

        def modulus(angle: arb, height: float) -> arb:
            return dip(low + high, low * high, angle) + least_bound([rest, 2 * edges / height])

        return Recurrence(2 * self.s if self.rate == 1 else end - start, modulus, fades=True)

    def arc(self, nats: float) -> Arc:
        """The arc for this accuracy. It serves every t, since the integrand is below M(t) around it."""
        s = float(self.s)
        depth = max(nats + math.log(s), 0) + _ARC_MARGIN
        step = math.pi * _ARC_ANGLE / depth
        return Arc(_ARC_ANGLE, step, math.ceil((depth + s + math.log(-math.expm1(-2 * s) / s / 2)) / step))

    def _lens_peak(self, t: float) -> arb:
        """Bound the integrand wherever e^u is in the upper half of the disc that spans e^-s to e^s."""
        lower, upper = (end.atom() * (t * end.shift()).exp() for end in self.pieces())
        return lower.max(upper) / 2

    def arc_error(self, t: float, arc: Arc) -> arb:
        """Bound the error of the trapezoid rule on the arc, for every Im z >= 0."""
        angle, step, s = arb(arc.angle), arb(arc.step), ball(self.s)
        if not (0 < angle < arb.pi() / 2 and step > 0):
            return arb.nan()
        # In the strip |du/dr| is at most twice its value on the axis, which is below 2 sinh(s) exp(-|r|).
        aliasing = 2 * trapezoid_error(4 * s, angle / 2, step)
        return self._lens_peak(t) * (aliasing + 8 * s.sinh() * (-arc.nodes * step).exp())

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        if self.rate == 1:
            return costs.formula_line(costs.LAPLACE_NODE, count, bits)
        return costs.arc_line(2 * self.arc(nats).nodes, count, bits)

    def mgf_bound(self, t: float, nats: float) -> arb:
        if self.rate == 1 or self.arc(nats).nodes <= _MOST_NODES_FOR_A_BOUND:
            return _kept_value(self, t, nats, _BITS_STEP * math.ceil(ctx.prec / _BITS_STEP))
        # M(t) is convex in P outside [-1, 0], and at most 1 inside.
        return (1 + ball(self.rate) * (laplace_mgf(ball(self.s), acb(t)).real - 1)).max(arb(1))

    def real_rule(self, t: float, arc: Arc) -> arb:
        """M(t) by the trapezoid rule on the real axis. Its strip reaches as far below as above, since the
        integrand is real there, and so twice the arc's step has the arc's error."""
        power = arb(t) + 1
        terms = (weight * (loss * power).exp() for weight, loss in _real_nodes(self, arc, ctx.prec))
        atoms = sum((end.atom() * (t * end.shift()).exp() for end in self.pieces()), arb(0))
        return widened(sum(terms, atoms), ARC(self, t, arc))

    def mgf_blocks(self, t: float, step: arb, blocks: Blocks, nats: float) -> list[acb]:
        if self.rate == 1 and (len(blocks) < SHORT_LINE or t == -0.5):
            return [laplace_mgf(ball(self.s), z) for z in line_points(t, step, blocks)]
        if self.rate == 1:
            # M = ((1 + z) exp(z s) + z exp(-s - z s))/(1 + 2 z), and each exponential is a row of powers.
            s = ball(self.s)
            rising = exponential_sums([acb((t * s).exp())], [acb(0, step * s)], blocks)
            ratio = (-s - 2 * t * s).exp()
            terms = zip(line_points(t, step, blocks), rising, strict=True)
            return [(up + z * (up + ratio * up.conjugate())) / (2 * z + 1) for z, up in terms]
        return self.trapezoid(t, step, blocks, self.arc(nats), nats)

    def trapezoid(self, t: float, step: arb, count: int | Blocks, arc: Arc, nats: float = DEEP) -> list[acb]:
        """``mgf_blocks`` from the two atoms and the nodes of the arc."""
        outputs = self._on_arc(t, arc)
        return transform(outputs, [loss.real for loss in outputs.losses[:2]], step, Blocks.of(count), nats)

    def _on_arc(self, t: float, arc: Arc) -> Outputs:
        least, rate, spacing = ball(-self.s).exp(), ball(self.rate), arb(arc.step)
        ends, power, scale = [end.shift() for end in self.pieces()], arb(t) + 1, spacing * least.sqrt() / 4
        losses, rest, lift = [*map(acb, ends)], ball(1 - self.rate), arb(arc.angle) / 2
        weights = [acb(end.atom() * (t * end.shift()).exp()) for end in self.pieces()]
        for j in range(-arc.nodes, arc.nodes + 1):
            ratio, slope = arc_point(least, acb(j * spacing, lift))
            losses.append((ratio * rate + rest).log())
            weights.append(slope * scale * ratio.rsqrt() * (losses[-1] * power).exp())
        return Outputs(weights, losses, [ARC(self, t, arc)])

    def outputs(self, t: float, height: arb, nats: float) -> Outputs:
        """The first two are the atoms."""
        return self._on_arc(t, self.arc(nats))

    def output_count(self, t: float, height: float, nats: float) -> float:
        return 2 * self.arc(nats).nodes + 3


ARC = Term(
    "trapezoid rule on the arc", "accounting.bound.laplace-arc", on=TRANSFORM, bound=LaplaceLoss.arc_error
)


@lru_cache(maxsize=256)
def _kept_value(law: LaplaceLoss, t: float, nats: float, bits: int) -> arb:
    """M(t). The search asks for it with each method that it tries."""
    with precision(bits):
        if law.rate == 1:
            return laplace_mgf(ball(law.s), acb(t)).real
        return law.real_rule(t, law.arc(_NATS_STEP * math.ceil(nats / _NATS_STEP)))


@lru_cache(maxsize=8)
def _real_nodes(law: LaplaceLoss, arc: Arc, bits: int) -> list[tuple[arb, arb]]:
    """The masses under Q and the losses of ``real_rule``, which reach at least as far as the arc's."""
    least, rate, rest, spacing = ball(-law.s).exp(), ball(law.rate), ball(1 - law.rate), 2 * arb(arc.step)
    scale, last = spacing * least.sqrt() / 4, (arc.nodes + 1) // 2
    points = (arc_point(least, j * spacing) for j in range(-last, last + 1))
    return [(slope * scale * ratio.rsqrt(), (ratio * rate + rest).log()) for ratio, slope in points]


@dataclass(frozen=True)
class _End(SeriesPiece):
    """An atom, and the density continued from it to infinity: added at the lower end, taken off above.

    With p the share of the sampled record in P at this end, f(v) = f(0) e^(v/2) (p/(1 - (1 - p) e^-v))^(3/2).
    """

    law: LaplaceLoss
    side: int
    greatest_tilt = -0.5

    def shift(self) -> arb:
        return as_ball(self.law.loss_at(self.side * self.law.s))

    def atom(self) -> arb:
        return (self.shift() - (ball(self.law.s) if self.side > 0 else 0)).exp() / 2

    def _constants(self) -> tuple[arb, arb]:
        """p, and f(0) p^(3/2) without its sign."""
        s, rate = ball(self.law.s), ball(self.law.rate)
        return rate * (self.side * s - self.shift()).exp(), rate.sqrt() * ((self.shift() - s) / 2).exp() / 4

    def transform(self, points: Sequence[acb], nats: float) -> list[acb]:
        with precision(FINE_POINTS * ctx.prec):
            (share, scale), moved = self._constants(), [-z - 0.5 for z in points]
        atom, signed = self.atom(), -self.side * scale
        return [own * signed + atom for own in integrals(moved, share, rough_log(atom / scale) - nats)]

    def density(self, points: Sequence[acb], tilt: float) -> list[acb]:
        (share, scale), power = self._constants(), arb(tilt) + 0.5
        values, lack, signed = [], share - 1, -self.side * scale
        for r in points:
            v = r.exp()
            rest = (-v).expm1() * lack + share
            values.append(v * signed * (v * power).exp() / (rest * rest.sqrt()))
        return values

    def ray_bound(self, tilt: float, angle: arb, step: float) -> Callable[[float, float], arb]:
        (share, scale), decay, cosine = self._constants(), -arb(tilt) - 0.5, angle.cos()

        def falling(radius: arb) -> arb:
            """A bound on |g/v| for |v| >= radius."""
            rest = share - (1 - share) * (-radius * cosine).expm1()
            return scale * (-decay * radius * cosine).exp() / (rest * rest.sqrt())

        def bound(start: float, end: float) -> arb:
            near = arb(0) if start == -math.inf else arb(start).exp()
            if not decay * cosine > 0 or (end == math.inf and not decay * near * cosine >= 2):
                return arb.nan()
            # From the anchor outwards |g| falls at least like exp(-distance).
            anchor = near if end == math.inf else arb(end).exp()
            return anchor * falling(near) * (arb(step) + 1)

        return bound

    @cached_property
    def _log_constants(self) -> list[float]:
        with precision(_SKETCH_BITS):
            return list(map(rough_log, self._constants()))

    def grid(self, tilt: float, nats: float) -> Floats:
        log_share = self._log_constants[0]
        start = min(log_share, -math.log(-tilt)) - nats - _RAY_MARGIN
        end = math.log(10 * (nats + _RAY_MARGIN - log_share) / (-tilt - 0.5))
        return np.linspace(start, end, int(min((end - start) / _SKETCH_STEP, _RAY_POINTS)))

    def log_density(self, r: NDArray[np.complex128], tilt: float) -> Floats:
        log_share, log_scale = self._log_constants
        share, v = math.exp(max(log_share, -700)), np.exp(r)
        rest = np.abs(share - (1 - share) * np.expm1(-v))
        return np.asarray(log_scale + r.real + (tilt + 0.5) * v.real - 1.5 * np.log(rest))
