"""log M(t) on the real axis, tabulated. Every method's plan starts from the Chernoff bounds that it gives."""

import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from operator import itemgetter
from weakref import WeakKeyDictionary

import numpy as np

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.chernoff import Tilt
from symdp.accounting.laws.offers import Need
from symdp.numeric.cells import Floats

BITS_PER_NAT = 1.45  # 1/log(2), rounded up
ROUGH_BITS = 64  # beyond the guard bits, for a ball that need only be right to a few digits

# The table starts at each power of 2 for ordinary tilts, and at every third or fourth for extreme ones.
_POWERS: Floats = np.exp2([*range(-180, -20, 4), *range(-20, 30), *range(30, 200, 3)])
_ORDINARY_TILT = 128  # from 1 over this to its square; the other tilts are added when a plan comes near them
_MOST_REFINEMENTS = 30
_LEAST_SCALE = 20  # nats: heights are compared with the least of them plus this
_USEFUL_SCALES = 8  # no plan uses a line that is higher than this many scales
_COARSEST_JUMP = 1 / 3  # neighbours in the table may differ by this share of their height
_FINEST_GAP = 0.004  # and are never closer than this share of their distance from a pole
_USEFUL_GAP = 0.05  # nor than this share of the width of the low ground, which bounds what an edge can gain
_MOST_PARTS = 8  # into which a gap is cut at once: a round costs as much as many tilts

_GUARD_BITS = 40
_BITS_PER_DOUBLING = 1.6  # a squaring doubles a relative error, and a complex ball's by sqrt(2) more

_WINDOW_SHARES = (np.arange(16) + 0.5) / 16  # the best tilt is refined here between its neighbours,
_WINDOW_TOLERANCE, _WINDOW_FLAT = 0.03, 0.3  # until they are within this share of it, or these nats
_WINDOW_NATS = 3.5  # the Chernoff bound is seldom more than exp(3.5), about 30, times delta
_LEAST_WINDOW = 0.02  # over the tilt: the upper end of a window whose guess is not positive
_LARGE_EXCESS, _LARGE_WINDOW = 0.15, 0.22  # shares of epsilon: a large loss's excess, and the guess's error
_LARGE_FALL = 5  # if likelier events lower the guess by more, they have no large loss, and tell nothing
_WINDOW_RATIO = 3  # of its ends, at most
_WINDOW_SLACK = 1e-9  # keeps the guess itself inside, against rounding
_GUESS_NATS = 30  # the table is refined as for a goal this far below a guess of the level
_MILD_NATS = 50  # a Chernoff bound need not be farther than this below its goal

_TABLES: WeakKeyDictionary[Composition, tuple[Floats, Floats]] = WeakKeyDictionary()


def log_payoff_scale(t: Floats) -> Floats:
    """The logarithm of ``chernoff.payoff_scale``."""
    return np.asarray(-np.log1p(np.maximum(np.maximum(t, -1 - t), 0)))


def to_pole(t: Floats) -> Floats:
    """The distance to the nearer of 0 and -1."""
    return np.minimum(np.abs(t), np.abs(t + 1))


def height_scale(least: float) -> float:
    """What counts as a large height, where this is the least."""
    return max(least, 0) + _LEAST_SCALE


def _ladder(powers: Floats) -> Floats:
    """Tilts at these distances from each pole, on both sides of it."""
    small = powers[powers <= 1 / 2]
    return np.array(sorted({*powers, *-small, *(small - 1), *(-1 - powers)} - {-1.0}))


_ORDINARY_POWERS = _POWERS[(1 / _ORDINARY_TILT <= _POWERS) & (_POWERS <= _ORDINARY_TILT**2)]
_ORDINARY, _EVERY = _ladder(_ORDINARY_POWERS), _ladder(_POWERS)


def table(composition: Composition) -> tuple[Floats, Floats]:
    """Increasing values of t, none on a pole, and ``log_mgf`` at each. At first they are ordinary ones."""
    if composition not in _TABLES:
        _TABLES[composition] = _ORDINARY, composition.log_mgf(_ORDINARY)
    return _TABLES[composition]


def _refine(composition: Composition, more: Iterable[float]) -> bool:
    """Add these tilts to the table, and say whether any was new."""
    t, values = table(composition)
    new = np.array(sorted(set(more).difference(t.tolist(), (0, -1))))
    if len(new):
        t, values = np.concatenate((t, new)), np.concatenate((values, composition.log_mgf(new)))
        order = t.argsort()
        _TABLES[composition] = t[order], values[order]
    return bool(len(new))


def _extreme(t: float) -> bool:
    """Whether this tilt is at an end of the ordinary ones."""
    return not 2 / _ORDINARY_TILT < min(abs(t), abs(t + 1)) < _ORDINARY_TILT**2


def heights(composition: Composition, need: Need) -> tuple[Floats, Floats]:
    """Values of t, and by how many nats the Chernoff bound on each line exceeds the goal.

    The table is refined until it resolves the lines that a plan could use.
    """
    low, high = composition.lines
    for _ in range(_MOST_REFINEMENTS):
        t, log_mgf = table(composition)
        found = log_mgf + need.log_weight(t) + log_payoff_scale(t) - need.goal
        best, allowed = found.argmin(), found[(low < t) & (t < high)]
        least = float(np.fmin.reduce(allowed)) if len(allowed) else 0
        ends = min(found[0], found[-1]) < _USEFUL_SCALES * height_scale(least)
        if (ends or _extreme(t[best])) and _refine(composition, _EVERY.tolist()):
            continue
        if found[best] < 0 or not _refine(composition, _missing(t, found, least)):
            break
    return t, found


def _missing(t: Floats, found: Floats, least: float) -> Iterator[float]:
    """Tilts between neighbours whose heights are of use, and too far apart."""
    scale = height_scale(least)
    valley = t[found < least + scale].tolist() or [0.0]
    useful = (np.minimum(found[:-1], found[1:]) < _USEFUL_SCALES * scale).nonzero()[0].tolist()
    tilts, values = t.tolist(), found.tolist()
    for place in useful:
        (left, right), (first, second) = tilts[place : place + 2], values[place : place + 2]
        wanted = abs(second - first) / (_COARSEST_JUMP * max(min(first, second), scale))
        if wanted > 1:
            distance, gap = min(abs(right), abs(right + 1)), right - left
            finest = max(
                _FINEST_GAP * distance / math.sqrt(scale / _LEAST_SCALE),
                _USEFUL_GAP * min(distance, valley[-1] - valley[0]),
            )
            if (wanted := min(wanted, gap / finest)) > 1:
                parts = 2 ** math.ceil(math.log2(min(wanted, _MOST_PARTS)))
                yield from (left + gap * part / parts for part in range(1, parts))


def rough_width(composition: Composition, nats: float) -> float:
    """How wide the range is that holds the loss but for exp(-nats), from the table as it stands."""
    t, log_mgf = table(composition)
    with np.errstate(all="ignore"):
        sides = [
            np.fmin(np.where(own > 0, (log_mgf + nats) / own, math.inf), math.inf) for own in (t, -1 - t)
        ]
    if any(_extreme(t[side.argmin()]) for side in sides) and _refine(composition, _EVERY.tolist()):
        return rough_width(composition, nats)
    return float(sum(side.min() for side in sides))


def guard_bits(composition: Composition, t: float, need: Need) -> int:
    """Bits for what powers and exponentials of large numbers magnify, on the line Re z = t."""
    reach = max(map(abs, need.thresholds)) + 1
    size = math.log2(reach.numerator) - math.log2(reach.denominator) + math.log2(2 + abs(t))
    return int(_BITS_PER_DOUBLING * math.log2(composition.steps + 1) + size + _GUARD_BITS)


def best_chernoff(composition: Composition, need: Need, *, mild: bool = False) -> tuple[Tilt, float]:
    """The least Chernoff bound, and by how many nats it exceeds the goal.

    A ``mild`` one has the least tilt that is amply enough, at which M is the easiest to bound.
    """
    t, found = heights(composition, need)
    found = np.where(t < -1 if need.add else t > 0, found, np.inf)
    best = found.argmin()
    excess = float(found[best])
    if mild:
        best = np.where(found <= max(excess, -_MILD_NATS), np.abs(t), np.inf).argmin()
    tilt = float(t[best])
    return Tilt(tilt, guard_bits(composition, tilt, need) + ROUGH_BITS), excess


@lru_cache(maxsize=2)  # the order of the directions and the first round ask for the same
def log_chernoff(composition: Composition, add: bool, epsilon: Fraction) -> float:
    """The logarithm of the Chernoff bound, as a guess of log delta."""
    need = Need(add, epsilon, epsilon, 0.0, 0.0)
    for _ in range(2):
        need = replace(need, goal=best_chernoff(composition, need)[1] + need.goal - _GUESS_NATS)
    return need.goal + _GUESS_NATS


@lru_cache(maxsize=2)  # the order of the directions and the first window ask for the same
def _least_epsilon(
    composition: Composition, add: bool, level: float, depth: float
) -> tuple[float, float, float]:
    """The least epsilon at which a Chernoff bound is exp(level), the distance of its line from the pole, and
    log M there. Events rarer than exp(-depth) are left out."""

    def at(own: Floats) -> list[tuple[float, float, float]]:
        log_mgf = composition.log_mgf(-1 - own if add else own, depth)
        guesses = np.fmin((log_mgf - np.log1p(own) - level) / own, math.inf)
        return list(zip(own.tolist(), guesses.tolist(), log_mgf.tolist(), strict=True))

    points = at(_ORDINARY_POWERS)
    if min(points, key=itemgetter(1)) in (*points[:2], *points[-2:]):
        points = at(_POWERS[_POWERS + 1 > 1] if add else _POWERS)
    for _ in range(_MOST_REFINEMENTS):
        best = points.index(min(points, key=itemgetter(1)))
        (own, guess, log_mgf), around = points[best], points[max(best - 1, 0) : best + 2]
        start, width = around[0][0], around[-1][0] - around[0][0]
        if width < _WINDOW_TOLERANCE * own or (max(map(itemgetter(1), around)) - guess) * own < _WINDOW_FLAT:
            break
        points = sorted(around + at(start + width * _WINDOW_SHARES))
    return max(guess, _LEAST_WINDOW / own), own, log_mgf


def add_lead(composition: Composition, level: float, add_level: float) -> float:
    """About by how many nats the add direction exceeds its level, where the remove direction is at its own.

    A small lead shows only at a common tilt. A large one may vanish at the add direction's own best tilt.
    """
    epsilon, own, log_mgf = _least_epsilon(composition, False, level, max(-level, 1))
    lead = float(composition.log_mgf(np.array([-1 - own]), max(-level, 1))[0]) - log_mgf + level - add_level
    if lead > _WINDOW_FLAT:
        return (_least_epsilon(composition, True, add_level, max(-add_level, 1))[0] - epsilon) * own
    return lead


def chernoff_window(
    composition: Composition, add: bool, level: float, *, rare: bool = False
) -> tuple[Fraction, Fraction]:
    """The epsilons at which the Chernoff bound is 30 exp(level), and at which it is exp(level).

    Events ``rare`` beside that level make the bound a poor guess, and are left out unless asked for. Where
    they would have counted, one large loss decides delta, and the guess is about the greatest loss that is
    kept. Such a loss adds to delta only what it exceeds epsilon by, so it is sought among likelier events.
    """
    high, own, log_mgf = _least_epsilon(composition, add, level, math.inf if rare else max(-level, 1))
    low = high - _WINDOW_NATS / own
    if not rare and composition.log_mgf(np.array([-1 - own if add else own]))[0] > log_mgf + 1:
        depth = max(math.log(min(_LARGE_EXCESS * high, 1)) - level, 1)
        likelier, own, _ = _least_epsilon(composition, add, level, depth)
        high = likelier if _LARGE_FALL * likelier > high else high
        low = likelier - max(_WINDOW_NATS / own, min(_LARGE_WINDOW * high, _WINDOW_NATS))
    low = max(low, high / _WINDOW_RATIO)
    return Fraction(low * (1 - _WINDOW_SLACK)), Fraction(high * (1 + _WINDOW_SLACK))
