"""The law of a sum of discrete losses, as a list of point masses.

Losses are kept as integer multiples of a tiny unit, so that equal sums merge and comparisons are exact.
Light atoms are dropped. Neither step is trusted: ``Atoms.errors`` bound what both did to delta.
Masses on a common lattice multiply as polynomials over the integers. They are rounded down for that, which
only drops a little more.
"""

import math
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate
from typing import TypeAlias

from flint import arb, ctx, fmpz_poly

from symdp.accounting.laws.base import Real, as_ball
from symdp.accounting.laws.discrete import Discrete, Finite
from symdp.accounting.laws.lattice import Lattice, rounded_down
from symdp.numeric.balls import ball
from symdp.numeric.ledger import Entry, Term

Discretes: TypeAlias = Sequence[tuple[Discrete, int]]


_MARGIN = 3  # nats below the goal at which outcomes are dropped, as several stages drop some
TRIM_NATS = 12  # the same for the ends of a power, which are trimmed one mass at a time
_DENSE = 10  # a coefficient of a product of polynomials takes as long as this many products of masses
_SPARE_BITS = 8  # so that rounding a mass down drops much less than trimming it would


def dropped_mass(total: arb, kept: arb) -> arb:
    """What the outcomes left out can add to delta, whose payoff lies between 0 and 1."""
    return (total - kept).abs_upper()


def rounding_shift(slip: arb) -> arb:
    """What moving each loss by at most ``slip`` can do to delta, whose payoff has a slope of at most 1."""
    return abs(slip)


DROPPED = Term("light outcomes left out", "accounting.bound.dropped-mass", "above", bound=dropped_mass)
ROUNDED = Term("losses moved by rounding", "accounting.bound.rounding-shift", bound=rounding_shift)


@dataclass(frozen=True)
class Atoms:
    """Pairs (loss, mass) in order of loss. Any delta computed from them is to be widened by ``errors``.

    Rounding moved no loss by more than ``slip``.
    """

    points: list[tuple[arb, arb]]
    errors: tuple[Entry, ...]
    slip: arb | int = 0


class Tails:
    """Running sums over the greatest atoms of a list, formed only as far down as they are asked for."""

    def __init__(self, atoms: Atoms) -> None:
        self.losses, self._points = [loss for loss, _ in atoms.points], atoms.points
        self._sums = [(arb(0), arb(0))]

    def __getitem__(self, start: int) -> tuple[arb, arb]:
        """The mass of the atoms from this place on, and the same with each mass times exp(-loss)."""
        sums, count = self._sums, len(self._points) - start
        upper, lower = sums[-1]
        while len(sums) <= count:
            loss, mass = self._points[-len(sums)]
            sums.append((upper := upper + mass, lower := lower + mass * (-loss).exp()))
        return sums[count]


def atoms_of(discretes: Discretes, add: bool, nats: float) -> Atoms:
    """The summed loss in one direction, with an error near exp(-nats). Every loss is an exact ball."""
    spacings = [law.spacing() for law, _ in discretes if isinstance(law, Lattice)]
    scale = math.lcm(*(s.denominator for s in spacings if isinstance(s, Fraction))) << ctx.prec
    floor = arb(-nats - _MARGIN).exp() / (len(discretes) + 1)
    masses, slip, total = {0: arb(1)}, arb(0), arb(1)
    for law, count in discretes:
        own, own_slip = _summed(law, count, add, nats + math.log(len(discretes)), scale)
        slip += own_slip
        total *= ball(1 - law.escape[add]) ** count
        masses = _convolved(masses, [(-key if add else key, mass) for key, mass in own], floor)
    keys, unit = sorted(masses), arb(scale)
    losses = [arb(key) / unit for key in keys]
    points = list(zip(map(arb.mid, losses), map(masses.__getitem__, keys), strict=True))
    widest = max(map(arb.rad, losses), default=arb(0))
    return Atoms(
        points,
        (DROPPED(total, sum(masses.values(), arb(0))), ROUNDED(slip + widest)),
        slip + widest,
    )


def _convolved(masses: dict[int, arb], others: Sequence[tuple[int, arb]], floor: arb) -> dict[int, arb]:
    """The law of a sum of two independent losses, less light atoms of a total mass below ``floor``."""
    merged = _on_a_lattice([*masses.items()], others, floor)
    if merged is None:
        merged = defaultdict(arb)
        for shift, weight in others:
            for key, mass in masses.items():
                merged[key + shift] += mass * weight
    least = floor / max(len(merged), 1)
    return {key: mass for key, mass in merged.items() if not mass < least}


def _on_a_lattice(
    first: Sequence[tuple[int, arb]], second: Sequence[tuple[int, arb]], floor: arb
) -> dict[int, arb] | None:
    """Their sum by one product of polynomials, if they share a lattice that is short enough to repay it."""
    if min(len(first), len(second)) < _DENSE:
        return None
    sides = [(min(key for key, _ in side), side) for side in (first, second)]
    unit = math.gcd(*(key - start for start, side in sides for key, _ in side)) or 1
    lengths = [(max(key for key, _ in side) - start) // unit + 1 for start, side in sides]
    if _DENSE * sum(lengths) > len(first) * len(second):
        return None
    bits, product = _fixed_bits(floor / sum(lengths)), fmpz_poly([1])
    for (start, side), length in zip(sides, lengths, strict=True):
        row = [arb(0)] * length
        for key, mass in side:
            row[(key - start) // unit] += mass
        product *= rounded_down(row, bits)
    origin, scale = sides[0][0] + sides[1][0], arb(2) ** (-2 * bits)
    return {origin + k * unit: scale * mass for k, mass in enumerate(product.coeffs()) if mass}


def _fixed_bits(floor: arb) -> int:
    return max(math.ceil(-float(floor.log()) / math.log(2)), 0) + _SPARE_BITS


def _summed(
    law: Discrete, count: int, add: bool, nats: float, scale: int
) -> tuple[list[tuple[int, arb]], arb]:
    """The sum of ``count`` losses in units of 1/scale, with its masses under P (or Q, for add), and how far
    rounding moved it."""
    if isinstance(law, Lattice):
        first, weights = _power(law, count, add, nats)
        (origin, origin_slip), (unit, unit_slip) = (
            _rounded(law.origin(), scale),
            _rounded(law.spacing(), scale),
        )
        slip = count * origin_slip + (abs(first) + len(weights)) * unit_slip
        start = count * origin
        return [(start + k * unit, own) for k, own in enumerate(weights, first) if not own.is_zero()], slip
    assert isinstance(law, Finite)
    step, slip = [], arb(0)
    for loss, mass in law.atoms():
        key, own_slip = _rounded(loss, scale)
        step.append((key, mass * (-as_ball(loss)).exp() if add else mass))
        slip = slip.max(own_slip)
    masses, floor = {0: arb(1)}, arb(-nats - _MARGIN).exp() / count
    if count > len(step):
        return _multinomial(step, count, arb(-nats - 2 * math.log(count) - TRIM_NATS).exp()), count * slip
    for _ in range(count):
        masses = _convolved(masses, step, floor)
    return list(masses.items()), count * slip


def _multinomial(step: list[tuple[int, arb]], count: int, floor: arb) -> list[tuple[int, arb]]:
    """The sum of ``count`` steps, without outcomes lighter than ``floor``. Each value in turn, the lightest
    first, takes a binomial share of the steps that are left."""
    step = sorted((atom for atom in step if not atom[1].is_zero()), key=lambda atom: atom[1].mid())
    rests = list(accumulate(mass for _, mass in step[::-1]))[::-1]
    outcomes = [(count, 0, rests[0] ** count)]
    for (key, mass), here, later in zip(step, rests, rests[1:], strict=False):
        outcomes, before = [], outcomes
        for left, total, weight in before:
            first, shares = binomial_terms(later / here, mass / here, left, floor / weight)
            outcomes += [(left - k, total + k * key, weight * own) for k, own in enumerate(shares, first)]
        outcomes = [outcome for outcome in outcomes if not outcome[2] < floor]
    return [(total + left * step[-1][0], weight) for left, total, weight in outcomes]


def _rounded(value: Real, scale: int) -> tuple[int, arb]:
    """An integer near value * scale, and how far it is off, over the scale."""
    if isinstance(value, Fraction) and (value * scale).denominator == 1:
        return int(value * scale), arb(0)
    mantissa, exponent = map(int, (as_ball(value) * scale).mid().man_exp())
    near = mantissa << exponent if exponent >= 0 else mantissa >> -exponent
    return near, (as_ball(value) - arb(near) / scale).abs_upper()


def _power(law: Lattice, count: int, add: bool, nats: float) -> tuple[int, list[arb]]:
    """The first index and the masses of the sum of ``count`` indices, without its light ends."""
    indices, masses, floor = one_step_masses(law, count, add, nats)
    if len(masses) == 2:
        first, weights = binomial_terms(masses[0], masses[1], count, floor)
        return first + count * indices.start, weights
    if count == 1:
        return indices.start, masses
    first, power, unit = whole_power(masses, count, nats)
    return first + count * indices.start, [unit * mass for mass in power.coeffs()]


def one_step_masses(law: Lattice, count: int, add: bool, nats: float) -> tuple[range, list[arb], arb]:
    """The indices and masses of one of ``count`` steps, and the mass below which their sum may be trimmed."""
    nats += 2 * math.log(count) + TRIM_NATS
    indices = law.indices(nats, -add)
    return indices, law.tilted_masses(indices, -add), arb(-nats).exp()


def whole_power(masses: Sequence[arb], count: int, nats: float) -> tuple[int, fmpz_poly, arb]:
    """A power of the polynomial with these coefficients, rounded down and without its light ends: its first
    exponent, its coefficients from there on as whole numbers, and their unit. About exp(-nats) is lost."""
    bits = _fixed_bits(arb(-nats).exp() / (count * len(masses)))
    first, power = 0, (step := rounded_down(masses, bits))
    for bit in f"{count:b}"[1:]:
        other = power * step // 2**bits if bit == "1" else power
        first, power = 2 * first, power * other // 2**bits
        heavy = power // 2**_SPARE_BITS
        light = bisect_left(range(heavy.degree()), True, key=lambda k: not heavy.truncate(k + 1).is_zero())
        first, power = first + light, power.truncate(heavy.length()).right_shift(light)
    return first, power, arb(2) ** -bits


def binomial_terms(low: arb, high: arb, count: int, floor: arb) -> tuple[int, list[arb]]:
    """The first power of ``high`` and the terms of (low + high)^count, as far as they exceed ``floor``."""
    mode = min(count, int((count + 1) * float(high / (low + high))))
    log_choices = arb(count + 1).lgamma() - arb(mode + 1).lgamma() - arb(count - mode + 1).lgamma()
    peak, odds = log_choices.exp() * low ** (count - mode) * high**mode, high / low
    rising, falling = [peak], [peak]
    while (k := mode + len(rising) - 1) < count and rising[-1] > floor:
        rising.append(rising[-1] * odds * (count - k) / (k + 1))
    while (k := mode - len(falling) + 1) > 0 and falling[-1] > floor:
        falling.append(falling[-1] / odds * k / (count - k + 1))
    return mode - len(falling) + 1, falling[:0:-1] + rising
