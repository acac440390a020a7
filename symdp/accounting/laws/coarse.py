"""From events with known chances to a pair on a lattice that leaks no more. For lower ends only.

Merging outcomes is post-processing, and so is splitting one at random. Outcomes are merged until their loss
is a lattice point, which costs only the square of the spacing, where rounding down would cost the spacing.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import TypeAlias

import numpy as np
from flint import arb

from symdp.accounting.laws.kept import kept_by_precision
from symdp.accounting.laws.lattice import FiniteLattice
from symdp.numeric.balls import ball
from symdp.numeric.exact import Extended

Events: TypeAlias = Sequence[tuple[arb, arb]]
"""The chances under P and under Q of events that exclude one another. They need not cover everything."""

_MOST_POINTS = 6000  # of one step; a step among n gets this over n^(1/3), which keeps the sum quick
_LEAST_POINTS = 1500
_POINTS_PER_DISTANCE = 128  # lattice points in one total variation distance: more gain less than 1e-5
_MOST_SUM_POINTS = 1500  # in one standard deviation of the sum of all steps
_SPARE_NATS, _MOST_NATS = 8, 700
_LEAST_FALLING = 2  # negative losses within this many lattice points of 0 are lumped into one outcome
_LUMP_ROUNDS, _LUMP_MARGIN = 5, 0.995
_SLACK = 1 - 2.0**-40  # covers the rounding of the floats that choose a share


@dataclass(frozen=True)
class Centred(FiniteLattice):
    """P has the mass ``rising[k - 1]`` at the loss k unit, and Q has ``falling[k - 1]`` at -k unit.

    The side that adds more to the total variation distance is scaled down to match the other. Then P and Q
    have the same mass left, which lies at the loss 0.
    """

    unit: Fraction
    rising: tuple[Fraction, ...]
    falling: tuple[Fraction, ...]

    def __hash__(self) -> int:
        return hash((self.unit, self.rising[-1], self.falling[-1]))

    def origin(self) -> Fraction:
        return -len(self.falling) * self.unit

    def spacing(self) -> Fraction:
        return self.unit

    @kept_by_precision
    def all_masses(self) -> list[arb]:
        up, down = ([*map(ball, side)] for side in (self.rising, self.falling))
        gains = _gain_rates(self.unit, max(len(up), len(down)))
        up_gain, down_gain = (sum(map(arb.__mul__, side, gains), arb(0)) for side in (up, down))
        gain = up_gain.min(down_gain)
        up_scale, down_scale = gain / up_gain, gain / down_gain
        step = ball(-self.unit)
        masses = [down_scale * mass * (k * step).exp() for k, mass in enumerate(down, 1)][::-1]
        rest = [up_scale * mass for mass in up]
        return [*masses, 1 - sum(masses + rest, arb(0)), *rest]


@dataclass(frozen=True)
class Lumped(FiniteLattice):
    """P has the mass ``rising[k - 1]`` at the loss least + k unit > 0, and the rest at least < 0.

    The masses are scaled so that both distributions have the mass 1.
    """

    unit: Fraction
    least: Fraction
    rising: tuple[Fraction, ...]

    def __hash__(self) -> int:
        return hash((self.unit, self.least))

    def origin(self) -> Fraction:
        return self.least

    def spacing(self) -> Fraction:
        return self.unit

    def scale(self) -> arb:
        """What the masses are multiplied by."""
        gains = _gain_rates(self.unit, len(self.rising))
        return -ball(self.least).expm1() / sum(map(arb.__mul__, map(ball, self.rising), gains), arb(0))

    @kept_by_precision
    def all_masses(self) -> list[arb]:
        scale = self.scale()
        masses = [scale * ball(mass) for mass in self.rising]
        return [1 - sum(masses, arb(0)), *masses]


Coarse: TypeAlias = Centred | Lumped


def _gain_rates(unit: Fraction, count: int) -> list[arb]:
    """What a mass of 1 at the loss k unit adds to the total variation distance, for k = 1, ..., count."""
    step = ball(-unit)
    return [-(k * step).expm1() for k in range(1, count + 1)]


def _exact_below(value: arb) -> Fraction:
    mantissa, exponent = map(int, (value * _SLACK).lower().man_exp())
    extra = max(mantissa.bit_length() - 53, 0)
    if mantissa <= 0 or exponent + extra < -10_000:
        return Fraction(0)
    mantissa, exponent = mantissa >> extra, exponent + extra
    return Fraction(mantissa << max(exponent, 0), 1 << max(-exponent, 0))


def _rising(events: Events) -> list[tuple[float, arb, arb]]:
    """The events that are proved likelier under P, by falling loss, with exact chances that understate it."""
    ends = ((p.lower(), q.upper()) for p, q in events)
    return sorted(((float((p / q).log()), p, q) for p, q in ends if p > q > 0), key=lambda own: -own[0])


def depth_for(delta: Extended) -> int:
    """How many nats rare the events may be that matter at this delta."""
    top, bottom = delta.as_integer_ratio()
    return _SPARE_NATS + min(round(math.log(bottom) - math.log(top)), _MOST_NATS) if top else _MOST_NATS


def _top(events: list[tuple[float, arb, arb]], depth: float) -> float:
    """The loss above which P has less than exp(-depth)."""
    floor, above = arb(-depth).exp(), accumulate(p for _, p, _ in events)
    return next((own[0] for own, mass in zip(events, above, strict=True) if mass > floor), events[0][0])


def _merged(events: list[tuple[float, arb, arb]], unit: Fraction, top: int, least: float = 0) -> list[arb]:
    """P's masses at least + k unit, for k = 1, ..., top, of merged events whose loss is no less."""
    masses, step = [arb(0)] * (top + 1), ball(unit)
    level, ratio, held, excess = top + 1, arb(0), arb(0), arb(0)
    for loss, p, q in events:
        if held > 0:
            own = p - ratio * q
            if excess + own >= 0:
                held, excess = held + p, excess + own
                continue
            share = arb(min(max(float(excess / -own) * _SLACK, 0.0), 1.0) if own < 0 else 0)
            if excess + share * own >= 0:
                held, p, q = held + share * p, (1 - share) * p, (1 - share) * q
            masses[level] += held
        level = min(int((loss - least) * _SLACK / unit), top)
        ratio = (level * step + least).exp()
        excess = p - ratio * q
        held = p if level and excess >= 0 else arb(0)
    if held > 0:
        masses[level] += held
    return masses[1:]


def _balanced(masses: list[arb], gains: list[arb], allowed: arb) -> tuple[Fraction, ...]:
    """The masses from the top down, as far as they add ``allowed`` to the total variation distance."""
    kept: list[Fraction] = []
    for mass, gain in zip(masses[::-1], gains[: len(masses)][::-1], strict=True):
        own = _exact_below(mass.min(allowed / gain))
        allowed -= mass * gain
        if own or kept:
            kept.append(own)
    return tuple(kept[::-1])


def _lumped(events: list[tuple[float, arb, arb]], unit: Fraction, top: int) -> Lumped | None:
    """Everything but the high losses in one outcome, whose loss sets where the lattice starts."""
    rounds, least, gains = [], 0.0, _gain_rates(unit, top)
    for _ in range(_LUMP_ROUNDS):
        masses = _merged(events, unit, top, least)
        if not any(map(_exact_below, masses)):
            break
        rounds.append((least, masses))
        # With this start the scale would be just under 1, if the masses stayed as they are.
        least = float((-_LUMP_MARGIN * sum(map(arb.__mul__, masses, gains), arb(0))).log1p())
    laws = (
        Lumped(unit, Fraction(least), tuple(np.trim_zeros([*map(_exact_below, masses)], "b")))
        for least, masses in reversed(rounds)
        if -unit < least < 0
    )
    return next((law for law in laws if law.scale() <= 1 and law.all_masses()[0] > 0), None)


def lattice_below(events: Events, count: int, depth: float) -> Coarse | None:
    """A pair whose privacy curves lie under those of any pair with these events. None if that is trivial.

    ``count``, the number of such steps in the plan, only sets the spacing. The lattice ends where less than
    exp(-depth) is left. Claim: ``accounting.batches.lowered-outcome``.
    """
    sides = _rising(events), _rising([(q, p) for p, q in events])
    if not all(sides):
        return None
    distance = float(sum((p - q for _, p, q in sides[0]), arb(0)))
    tops = [_top(side, depth) for side in sides]
    span, most = sum(tops), max(_MOST_POINTS / count ** (1 / 3), _LEAST_POINTS)
    spacing = max(span / most, distance * max(1 / _POINTS_PER_DISTANCE, 2.5 * count**0.5 / _MOST_SUM_POINTS))
    if not spacing > 0:
        return None
    # Powers of two let steps of different kinds share one lattice.
    unit = Fraction(2) ** math.ceil(math.log2(spacing))
    if tops[1] < _LEAST_FALLING * unit and (law := _lumped(sides[0], unit, int(tops[0] / unit))):
        return law
    merged = [_merged(side, unit, int(top / unit)) for side, top in zip(sides, tops, strict=True)]
    gains = _gain_rates(unit, max(map(len, merged)))
    allowed = min(sum(map(arb.__mul__, side, gains), arb(0)).mid() for side in merged)
    rising, falling = (_balanced(side, gains, allowed) for side in merged)
    if not rising or not falling:
        return None
    # A loss that was rounded down raised the other distribution's mass, maybe to more than 1 in all.
    used = 1 - Centred(unit, rising, falling).all_masses()[len(falling)]
    scale = _exact_below(1 / used.max(arb(1)))
    return Centred(unit, tuple(scale * mass for mass in rising), tuple(scale * mass for mass in falling))
