"""Choose a ray or a series for a line of nodes, and say how long it takes. Nothing here is proved."""

import math
from dataclasses import dataclass
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import acb, arb

from symdp.accounting import costs
from symdp.accounting.laws.allocation.batch import Rule
from symdp.accounting.laws.allocation.moments import Ratio
from symdp.accounting.laws.allocation.ray import Ray, aliases
from symdp.accounting.laws.allocation.series import Series, central_moments, remainder
from symdp.accounting.laws.allocation.sketch import WHOLE_MOMENTS, Sketch
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log

_CANCELLATION = 0.3
"""The share of the nats asked for that may cancel along the ray. More makes it shorter, and costs bits."""
_SHARES = math.log(16)
"""Each of the seven errors gets this many nats less than the whole, which leaves half for rounding."""
_LEAST_NATS = 5
"""A rule has at least these, so that its errors stay small beside the values that they multiply."""
_LATEST_START = 3.0
"""The Taylor series of G cancels by e^s, so it stops at s = 20."""
_RIGHT_ANGLE = 1.57
"""A float a little below pi/2."""
_QUICK_SECONDS = 0.02
"""A ray this quick is taken without a look at the series."""
_SERIES_VARIANCE = 0.3
"""With a larger mu^2, the series diverges before it has any digits."""
_MOST_TERMS = 1024
"""The moments of a longer series would take minutes."""
_GUARD_BITS = 40
"""For the growth of balls in the products, the power and the Fourier transform."""


@dataclass(frozen=True)
class Task:
    """M(t + iy) at ``count`` equally spaced y from 0 to ``height``, to within exp(``goal``).

    Of these, ``skipped`` are not wanted.
    """

    t: float
    height: float
    count: int
    goal: float
    skipped: int = 0

    @property
    def wanted(self) -> int:
        """How many values are computed."""
        return self.count - self.skipped

    @property
    def power(self) -> Fraction:
        """1 + t, exactly."""
        return 1 + Fraction(self.t)


def best_route(sketch: Sketch, task: Task) -> tuple[float, Ray | Series]:
    """The quicker of the two routes, with its seconds."""
    with precision(64):
        best: tuple[float, Ray | Series] = plan_ray(sketch, task)
        if best[0] > _QUICK_SECONDS and sketch.variance < _SERIES_VARIANCE:
            series = plan_series(sketch.ratio, task, best[0])
            best = series if series and series[0] < best[0] else best
        return best


def plan_ray(sketch: Sketch, task: Task) -> tuple[float, Ray]:
    """A ray that meets the task, with its seconds."""
    c, height = -1 - task.t, task.height
    nats = max(float(sketch.log_bound(np.array([task.t]))[0]) - task.goal, 10)
    angle = math.atan(height / (_CANCELLATION * nats))
    # The sum is divided by |Gamma(b)| e^(y angle), so the least of that sets its goal.
    heights = (max(height, 0.5), 0.5)
    goal = task.goal - _SHARES + min(float(acb(c, y).lgamma().real) + y * angle for y in heights)
    spacing = 2 * math.pi / _period(sketch.ratio, task, angle, goal)
    terms, start = _near_end(sketch, task, goal, spacing)
    power, end = _far_end(sketch, c, angle, goal, spacing)
    length = max(end - start, spacing)
    depth = max(c * start, c * end) + math.log(sketch.ratio.batches * (length + spacing)) - goal
    # The errors of the biased rule are times |s|, and must stay small at the far end too.
    biased = max(
        max((c + 1) * start, (c + 1) * end) + math.log(length + spacing) - goal, max(end, 0) + _LEAST_NATS
    )
    edges, step, width = _rule(sketch.variance, angle, max(min(depth, biased), _LEAST_NATS))
    spacing = min(spacing, step)
    slots = _slots(task, spacing, length)
    if slots:
        spacing = 2 * math.pi * (task.count - 1) / (height * slots)
    samples, reach = math.ceil(length / spacing), math.ceil(width / spacing)
    turn = (angle - edges[1]) ** 2 / (2 * sketch.variance)
    to_pole = abs(task.power - round(task.power)) or Fraction(height / task.count) or 1
    lost = max(turn, math.exp(start) + terms) + math.log1p(1 / to_pole) + math.log((1 + height) * samples)
    bits = int((max(depth, 5) + lost) / math.log(2)) + _GUARD_BITS
    biased_bits = (
        int((biased + turn + math.log(samples + reach)) / math.log(2)) + _GUARD_BITS if biased < depth else 0
    )
    rule = Rule(*edges, max(int(step / spacing), 1), reach, biased_bits)
    ray = Ray(angle, start, spacing, slots, samples, terms, power, rule, bits)
    return costs.bins_ray(samples, reach, slots, task.wanted, terms, bits), ray


def _period(ratio: Ratio, task: Task, angle: float, goal: float) -> float:
    """The least 2 pi/h at which the aliases meet the goal, to within 3%."""

    def enough(period: float) -> bool:
        entries = aliases(ratio, -task.power, angle, arb(task.height), arb(period))
        return all(rough_log(bound) <= goal for _, bound in entries)

    short, long = task.height, 1.02 * task.height + 16
    while not enough(long):
        short, long = long, 2 * long
    while long > 1.03 * short + 1:
        middle = (short + long) / 2
        short, long = (short, middle) if enough(middle) else (middle, long)
    return long


def _near_end(sketch: Sketch, task: Task, goal: float, spacing: float) -> tuple[int, float]:
    """How many terms of the Taylor series pay, and how far they reach."""
    terms = np.arange(max(math.floor(task.t) + 3, 1), WHOLE_MOMENTS)
    exponents = terms - 1 - task.t
    sizes = sketch.log_moments[terms] - np.array([math.lgamma(k + 1) for k in terms])
    starts = ((goal - sizes + np.log(exponents)) / exponents).clip(max=_LATEST_START)
    samples = -starts / min(spacing, 0.1)
    best = np.argmin(
        [costs.bins_near_end(k, task.wanted, n) for k, n in zip(terms.tolist(), samples, strict=True)]
    )
    return int(terms[best]), float(starts[best])


def _far_end(sketch: Sketch, c: float, angle: float, goal: float, spacing: float) -> tuple[int, float]:
    """The negative moment that ends the ray soonest, and where."""
    powers = max(math.ceil(c), 0) + np.ceil(1.3 ** np.arange(40))
    sizes = sketch.log_whole(-powers) + powers * (np.log(powers / math.cos(angle)) - 1)
    ends = (sizes + np.log(spacing + 1 / (powers - c)) - goal) / (powers - c)
    return int(powers[ends.argmin()]), float(ends.min())


def _rule(variance: float, ray_angle: float, nats: float) -> tuple[tuple[float, float, float], float, float]:
    """The angles of the rule for phi, its longest step, and the half width of its window.

    Turning the density by mu sqrt(nats)/2 makes both edges of the strip cost the same.
    """
    angle = min(max(_RIGHT_ANGLE - math.sqrt(variance * nats) / 2, 0), ray_angle)
    width = math.sqrt(2 * variance * nats + (ray_angle - angle) ** 2)
    inner, outer = max(angle - width, -_RIGHT_ANGLE), min(angle + width, _RIGHT_ANGLE)
    if not inner < angle < outer:
        # So much noise that floats cannot hold the strip. The series serves there.
        return (-_RIGHT_ANGLE, 0.0, _RIGHT_ANGLE), width / nats, _RIGHT_ANGLE
    steps = (abs(edge - angle) / (nats + (edge - ray_angle) ** 2 / (2 * variance)) for edge in (inner, outer))
    return (inner, angle, outer), 2 * math.pi * min(steps), width


def _slots(task: Task, spacing: float, length: float) -> int:
    """A length that Arb transforms quickly, or 0 if plain sums are quicker."""
    if not task.height:
        return 0
    least = 2 * math.pi * (task.count - 1) / (task.height * spacing)
    slots = min(odd << max(math.ceil(math.log2(least / odd)), 0) for odd in (1, 3, 5, 7, 9))
    return slots if slots * costs.BINS_SLOT < length / spacing * task.wanted * costs.BINS_TERM else 0


def plan_series(ratio: Ratio, task: Task, most_seconds: float = math.inf) -> tuple[float, Series] | None:
    """The shortest series that meets the task, with its seconds, if one does before it diverges."""
    terms, least = max(2 * math.ceil(task.power / 2), 2), math.inf
    while terms <= _MOST_TERMS:
        bits = _series_bits(ratio, terms) + int(max(-task.goal, 0) / math.log(2))
        seconds = costs.bins_series(terms, task.wanted, ratio.batches, bits)
        if seconds > most_seconds:
            break
        moment = _central_moments(ratio, 1 << max((terms - 1).bit_length(), 3))[terms]
        error = rough_log(remainder(ratio, task.power, arb(task.height), terms, moment).bound)
        if error <= task.goal - 1:
            return seconds, Series(terms, bits)
        if error > least:
            break
        terms, least = terms + 2, error
    return None


def _series_bits(ratio: Ratio, terms: int) -> int:
    """What the differences of whole moments cancel: V - 1 is about mu^2/sqrt(2 T)."""
    return int(terms * math.log2(4 + 3 * math.sqrt(ratio.batches) / ratio.variance)) + 2 * _GUARD_BITS


@lru_cache(maxsize=32)
def _central_moments(ratio: Ratio, last: int) -> list[arb]:
    with precision(_series_bits(ratio, last)):
        return central_moments(ratio, last + 1)
