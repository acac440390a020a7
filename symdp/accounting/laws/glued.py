"""The pair whose two privacy curves, for epsilon >= 0, are those of two given halves.

A step whose worst neighbours differ with the direction is dominated by no one of their pairs, but by this
one. With F the transform of a half, M(z) = atom + F_remove(z) + F_add(-1 - z). Equal halves give the
symmetrisation of Zhu, Dong and Wang (2022). docs/method-batches.md has the proof.
"""

import math
from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np
from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws import rays
from symdp.accounting.laws.base import ClosedForm, Outputs, Split
from symdp.accounting.laws.half_split import split_half
from symdp.accounting.laws.halves import Half
from symdp.accounting.laws.kept import kept_by_tilt
from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.spectrum import SHORT_LINE, transform
from symdp.numeric.balls import ball, least_bound, precision
from symdp.numeric.cells import Floats, log_sum_exp, rough_log
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import widened
from symdp.numeric.turns import cached_property

OMEGAS = (0.22, 0.16, 0.11, 0.07, 0.04, 0.015)
"""Thirds of the steepest angles that are tried. A wide one allows a long step, but the density grows."""

_MIDDLE_RAY = 1.5  # on a vertical line the strip reaches from the real axis to the steepest ray
_MOST_NODES_FOR_A_BOUND = 30_000
_ALIVE_REACH = 3  # the heights that share their live nodes span this ratio
_SKETCH_NATS = 40
_OUTPUT_REACH, _OUTPUTS = 40, 500  # the float quadrature of a half: its deviations, and its nodes
_PEAK_ROUNDS, _PEAK_POINTS = 3, 24  # a search on ever finer grids, to one part in 3,000


def atom_mass(unsampled: arb, first: arb, second: arb) -> arb:
    """The mass at the loss 0, from 1 - q and the chances that a standard normal passes each half's start."""
    return unsampled * (1 - first - second)


@lru_cache(maxsize=64)
def omegas_for(half: Half) -> list[float]:
    """The angles at which the half is analytic."""
    with precision(64):
        return [omega for omega in OMEGAS if half.analytic_within(arb(rays.STEEPEST_RAY * omega * 1.001))]


@dataclass(frozen=True)
class _Rule:
    """A trapezoid rule for F(tilt + is) that serves every s >= 0."""

    sketch: RaySketch
    nats: float

    @cached_property
    def step(self) -> float:
        growth = self.sketch.log_mass(rays.STEEPEST_RAY) - self.sketch.log_size()
        return 2 * math.pi * _MIDDLE_RAY * self.sketch.omega / (self.nats + max(growth, 0) + rays.SPAN_NATS)

    @cached_property
    def size(self) -> float:
        spans = self.sketch.spans(_MIDDLE_RAY, self.sketch.log_size() - self.nats - rays.SPAN_NATS)
        return sum(end - start for start, end in spans) / self.step if self.step > 0 and spans else math.inf

    def nodes(self) -> Outputs:
        step, angle = self.step, _MIDDLE_RAY * arb(self.sketch.omega)
        indices, weights, errors = rays.RayRule(self.sketch).nodes(_MIDDLE_RAY, step, self.nats)
        return Outputs(weights, [acb(j * arb(step), angle).exp() for j in indices], errors)

    def line(self, step: arb, count: int) -> list[acb]:
        """F(tilt + i k step) for k = 0, ..., count - 1."""
        outputs = self.nodes()
        if count == 1:
            return [widened(sum(outputs.weights, acb(0)), *outputs.errors)]
        return transform(outputs, [arb(0)], step, Blocks.of(count), self.nats)

    @property
    def alive(self) -> float:
        """About how many nodes are neither dead nor crowded, at any height of a long line."""
        window = math.log(_ALIVE_REACH * max(self.nats, 1) / math.sin(_MIDDLE_RAY * self.sketch.omega))
        return min(window / self.step, self.size)

    def modulus(self, height: float) -> arb:
        """Bound |F(tilt + is)| for every s >= height: each node's factor exp(isv) only shrinks with s."""
        if not self.size <= 10 * _MOST_NODES_FOR_A_BOUND:
            return arb.nan()
        weights, losses, errors = self.nodes()
        terms = (abs(weight) * (-height * v.imag).exp() for v, weight in zip(losses, weights, strict=True))
        return widened(sum(terms, arb(0)), *errors)


@lru_cache(maxsize=64)
def _quickest(half: Half, tilt: float, nats: float) -> _Rule:
    best, *others = omegas_for(half)
    with np.errstate(all="ignore"):
        rule = _Rule(RaySketch(half, tilt, best, nats), nats)
        for omega in others:
            # A narrower angle pays only if it takes off more growth than it costs in the step.
            if rule.step > 2 * math.pi * _MIDDLE_RAY * omega / (nats + rays.SPAN_NATS):
                break
            rule = min(rule, _Rule(RaySketch(half, tilt, omega, nats), nats), key=lambda own: own.size)
    return rule


@lru_cache(maxsize=64)
def _steep_sketch(half: Half, tilt: float) -> RaySketch:
    return RaySketch(half, tilt, omegas_for(half)[0], _SKETCH_NATS)


@lru_cache(maxsize=64)
def _log_moduli(half: Half, tilt: float) -> tuple[float, Callable[[float], Floats]]:
    """log F(tilt), and the logarithm of ``_Rule.modulus`` at a height, for each angle."""
    omegas, sketch = omegas_for(half), _steep_sketch(half, tilt)
    grid, angles, log_size = sketch.grid, _MIDDLE_RAY * np.array(omegas)[:, None], sketch.log_size()
    logs = half.log_density(grid + 1j * angles, tilt) + np.log(np.gradient(grid))
    decay = np.sin(angles) * np.exp(grid)
    log_floor = log_size - _SKETCH_NATS
    return log_size, lambda height: np.logaddexp(log_sum_exp(logs - height * decay), log_floor)


def _log_excess(half: Half, tilt: Floats, depth: float) -> tuple[Floats, Floats]:
    """About E_Q[r^(1 + tilt) - 1 - (1 + tilt)(r - 1); r > 1] for r = P/Q, where no term cancels another,
    and about log F(tilt), for where the first is too large to hold."""
    centre = float(half.a - half.start)
    cuts = np.linspace(max(centre - _OUTPUT_REACH, 0), centre + _OUTPUT_REACH, _OUTPUTS)
    loss, log_p = half.sketch((cuts[1:] + cuts[:-1]) / 2)
    kept = log_p >= min(-depth, log_p.max())
    loss, log_p = loss[kept], log_p[kept] + math.log(cuts[1] - cuts[0])
    power, t = np.outer(tilt, loss), tilt[:, None]
    series = t * (1 + t) * loss * loss / 2
    each = np.where(np.abs(power) + loss < 1e-5, series, np.expm1(power.clip(max=600)) + t * np.expm1(-loss))
    excess, log_total = each @ np.exp(log_p), log_sum_exp(power + log_p)
    steep = centre + tilt * float(half.a) > cuts[-1]
    if steep.any() and depth > _OUTPUT_REACH**2 / 2:
        log_total[steep] = np.maximum(log_total[steep], _log_far_peak(half, tilt[steep], cuts[-1], depth))
    return excess, log_total


def _log_far_peak(half: Half, tilt: Floats, low: float, depth: float) -> Floats:
    """About the logarithm of what outputs beyond ``low`` add to F. The loss's slope is at most a."""
    lows, highs, rows = np.full(len(tilt), low), low + tilt * float(half.a), np.arange(len(tilt))
    for _ in range(_PEAK_ROUNDS):
        beyond = np.linspace(lows, highs, _PEAK_POINTS, axis=1)
        loss, log_p = half.sketch(beyond)
        logs = np.where(log_p > -depth, tilt[:, None] * loss + log_p, -np.inf)
        best = logs.argmax(axis=1)
        lows, highs = (beyond[rows, (best + side).clip(0, _PEAK_POINTS - 1)] for side in (-1, 1))
    return np.asarray(logs.max(axis=1) + 1)


@dataclass(frozen=True)
class Glued(ClosedForm):
    """The halves have the same rate and the same a - b, and so the same delta at epsilon = 0."""

    remove: Half
    add: Half
    elementary = True

    @property
    def symmetric(self) -> bool:
        return self.remove == self.add

    def atom(self) -> arb:
        """The mass at the loss 0."""
        first, second = (normal_tail(ball(half.start)) for half in (self.remove, self.add))
        return atom_mass(ball(1 - self.remove.rate), first, second)

    def tilted(self, t: float) -> list[tuple[Half, float]]:
        """The two densities with their tilts. F_add(-1 - z) is the transform of Q's density at -z."""
        return [(self.remove, t), (replace(self.add, under_q=True), -t)]

    def curve(self, epsilon: arb, add: bool) -> arb:
        own, other = (self.add, self.remove) if add else (self.remove, self.add)
        if epsilon >= 0:
            return own.curve(epsilon)
        below = epsilon.exp() * other.curve((-epsilon).nonnegative_part()) - epsilon.expm1()
        return below if epsilon <= 0 else below.union(own.curve(epsilon.nonnegative_part()))

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        return self._log_mgf(t, depth)

    @kept_by_tilt
    def _log_mgf(self, t: Floats, depth: float) -> Floats:
        with np.errstate(all="ignore"):
            (first, log_first), (second, log_second) = (
                _log_excess(half, tilt, depth) for half, tilt in ((self.remove, t), (self.add, -1 - t))
            )
            larger, near = np.logaddexp(log_first, log_second), np.log1p((first + second).clip(1e-16 - 1))
            return np.where(larger > 30, larger, np.where(larger > near + 1, larger, near))

    def log_envelope(self, t: float) -> Callable[[float], float]:
        with np.errstate(all="ignore"), precision(128):
            sizes, moduli = zip(*(_log_moduli(*own) for own in self.tilted(t)), strict=True)
            log_atom = float(self.atom().log())
        # The sketches' own error cancels in this ratio, which many steps would magnify.
        base = float(self.log_mgf(np.array([t]))[0] - np.logaddexp.reduce([log_atom, *sizes]))
        return lambda height: (
            base + float(np.logaddexp.reduce([log_atom, *(own(height).min() for own in moduli)]))
        )

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        rules = [_quickest(*own, nats) for own in self.tilted(t)]
        if not math.isfinite(nodes := sum(rule.size for rule in rules)):
            return math.inf
        alive = sum(rule.alive for rule in rules) if count > SHORT_LINE else math.inf
        return costs.mixture_line(nodes, alive, 4, count, bits)

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        rows = [_quickest(*own, nats).line(step, count) for own in self.tilted(t)]
        atom = self.atom()
        return [atom + first + second.conjugate() for first, second in zip(*rows, strict=True)]

    def outputs(self, t: float, height: arb, nats: float) -> Outputs:
        (first, up, errors), (second, down, more) = (_quickest(*own, nats).nodes() for own in self.tilted(t))
        weights = [acb(self.atom()), *first, *map(acb.conjugate, second)]
        return Outputs(weights, [acb(0), *up, *(-loss.conjugate() for loss in down)], [*errors, *more])

    def output_count(self, t: float, height: float, nats: float) -> float:
        return 1 + sum(_quickest(*own, nats).size for own in self.tilted(t))

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        total = self.atom()
        log_atom = rough_log(total)
        for half, tilt in self.tilted(t):
            with np.errstate(all="ignore"):
                log_size, moduli = _log_moduli(half, tilt)
                best = int(moduli(height).argmin())
                # The rule's error is a share of F(tilt), and must stay below what is left at this height.
                decay = min(max(0.0, log_size - np.logaddexp(moduli(height)[best], log_atom)), _SKETCH_NATS)
                sketch = RaySketch(half, tilt, omegas_for(half)[best], nats + decay)
                total += _Rule(sketch, nats + decay).modulus(height)
        return least_bound([total, self.convexity_bound(t)])

    def split(self, t: float, reach: float, nats: float) -> Split:
        with np.errstate(all="ignore"):
            first, second = (split_half(own[0], _steep_sketch(*own), reach) for own in self.tilted(t))
        atom = self.atom()
        return Split(
            lambda u: atom + first.near(u) + second.near(-u),
            lambda height: first.far(height) + second.far(height),
        )

    def mgf_bound(self, t: float, nats: float) -> arb:
        if sum(_quickest(*own, nats).size for own in self.tilted(t)) > _MOST_NODES_FOR_A_BOUND:
            return self.convexity_bound(t)
        return least_bound([super().mgf_bound(t, nats), self.convexity_bound(t)])

    def convexity_bound(self, t: float) -> arb:
        """M(t) is at most that of a step which also tells whether the record was sampled."""
        if -1 <= t <= 0:
            return arb(1)
        variance = ball((self.remove.a - self.remove.b) ** 2)
        return 1 + ball(self.remove.rate) * (variance * t * (arb(t) + 1) / 2).expm1()
