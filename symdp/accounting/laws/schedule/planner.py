"""Choose, in floats, the cells of a schedule and the recipe of each."""

import math
from dataclasses import dataclass

import numpy as np

from symdp.accounting.costs import slowdown
from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import (
    added_power,
    binomial,
    lebesgue,
    log_edge,
    log_lift,
    off_axis,
    remainder,
    weighted,
)
from symdp.accounting.laws.schedule.product import LOG_NEAR_ONE, Ellipse, Part
from symdp.accounting.laws.schedule.rule import Rule
from symdp.accounting.laws.schedule.sketch import log_g, turned
from symdp.accounting.laws.schedule.sums import whole_limbs
from symdp.numeric.cells import Floats

SHARES = np.linspace(0, 1, 5)  # of a line's height, at which its accuracy is planned
_HIGHEST, _HIGHEST_LEVEL = 3.0, 1.55  # strips stay within pi of the axis, and nodes within pi/2
_EDGES = np.append(0.9 ** np.arange(20), 0)  # the shares of the farthest edge that are compared
_WIDEST_TURN, _HIGHEST_RISE = 0.7, 1.55  # ellipses stay below pi/4 and pi/2
_DRIFT = 4.0  # over the noise: how far the log odds may be from the path, which costs e^8
_ELLIPSES = 0.8 ** np.arange(14)  # the shares of the greatest ellipse that are compared
_MASS_SLACK, _TAIL_NATS, _WEIGHT_NATS = 0.5, 3.0, 2.0  # lost by a bound on G, a tail, and signed weights
_SPAN_POINTS = 300
_LARGEST_GAP = 0.6  # of the bound on |g| at the top of the line, so that no zero of M comes near
_CORNERS = np.array([[0, 1, 1, -1, -1], [0, 1, -1, 1, -1]])  # x and y of the centre of a box, and of these
_HUGE = 100  # a logarithm: no larger bound is of use
_SMALLEST_GAP = 1e-9  # floats cannot tell a smaller one
# M - 1 is bounded in place of M if that bound and |1 + z| times the rate are below this, halfway up the line.
# The log odds must also leave an ellipse room below 0.
_SMALL_RATE, _SMALL_ODDS = 0.5, -2.0
_MOST_NODES, _MOST_EACH = 72, 256  # on one axis; and steps of a cell that is not interpolated
_SUM_BITS = 9  # what the sums over the steps lose to their recurrence, besides what the weights add up
_WORTH_SPLITTING = 0.02  # seconds

# Seconds: a cell's bounds; a node of w; a density, and a new bell; an entry of the kernel; a product in a
# matrix; a point, and a value of M at it; and one row's remainder.
_CELL, _NODE, _DENSITY, _BELL, _KERNEL = 4e-3, 2e-5, 1e-6, 3e-6, 7e-7
_PRODUCT, _PLACE, _VALUE, _ROW = 1.3e-7, 1.5e-5, 4e-6, 8e-5
_REAL_SHARE = 0.3  # of the densities and the products, if the nodes are on the axis
# And for one step, at the usual bits: a coordinate, a polynomial, and a product of two.
_POINT, _DEGREE, _PAIR, _USUAL_BITS = 6e-7, 5e-8, 2e-9, 80


@dataclass(frozen=True)
class Request:
    """``count`` values up to t + i ``height``, with each step's M right to exp(-nats) of M(t).

    At each of the ``SHARES`` of that height, the nodes count so little that ``spared`` nats fewer do.
    """

    t: float
    height: float
    count: float
    nats: float
    bits: float
    spared: tuple[float, ...] = (0.0,) * len(SHARES)


Priced = tuple[float, list[Part]]


def parts(cell: Cell, request: Request, limit: float = math.inf) -> Priced:
    """Seconds, and recipes whose cells together hold each step of this one once. Infinity and none, as soon
    as the seconds pass the limit."""
    total, found, waiting = 0.0, [], [(cell, _whole(cell, request))]
    while waiting:
        cell, (seconds, own) = waiting.pop()
        halves = [(half, _whole(half, request)) for half in cell.halves] if seconds > _WORTH_SPLITTING else []
        if halves and not seconds < sum(price for _, (price, _) in halves):
            waiting += reversed(halves)
            continue
        total += seconds
        found += own
        if total > limit:
            return math.inf, []
    return total, found


def _whole(cell: Cell, request: Request) -> Priced:
    best: Priced = math.inf, []
    if cell.size > 2 and (ellipses := _ellipses(cell, request)):
        rows, columns = (ellipse.nodes for ellipse in ellipses)
        bits = whole_limbs(request.nats / math.log(2) + math.log2(rows * columns) + _SUM_BITS)
        each = (_DEGREE * (rows + columns) + _PAIR * rows * columns) * (bits / _USUAL_BITS) ** 2
        each += _POINT * ((rows > 1) + (columns > 1))
        seconds, rule = _values(cell, request, rows * columns, rows)
        seconds += 0 if cell.has_sums(rows, columns, bits) else cell.size * each
        best = seconds, [Part(cell, rule, ellipses, bits)]
    if cell.size <= _MOST_EACH or not (best[1] or cell.halves):
        seconds, rule = _values(cell, request, cell.size, cell.size)
        if seconds <= best[0]:
            return seconds, [Part(cell, rule)]
    return best


def _values(cell: Cell, request: Request, points: int, bells: int) -> tuple[float, Rule]:
    """The seconds and the rule for M at these points, which have this many different noises."""
    count = request.count
    shared = _NODE + bells * _BELL + count * _KERNEL
    raised, real = (shared + share * points * (_DENSITY + count * _PRODUCT) for share in (1, _REAL_SHARE))
    rule = _rule(cell, request, raised / real)
    seconds = (rule.places.stop - rule.places.start) * (raised if rule.level else real)
    seconds += count * _ROW + points * (_PLACE + count * _VALUE)
    return _CELL + seconds * slowdown(request.bits), rule


def _rule(cell: Cell, request: Request, dearer: float = 1.0) -> Rule:
    """A node above the axis is ``dearer`` than one on it by this factor."""
    box, t, nats = cell.box, request.t, request.nats + _WEIGHT_NATS
    least, most = math.exp(box.noise - box.width), math.exp(box.noise + box.width)
    reach, power = abs(box.lean) + box.height, 1 + max(t, 0)
    odds = np.array([box.odds + reach, box.odds - reach])
    log_mass = float(log_g(np.array(power), odds[0], np.array(least**-2)))
    log_floor = float(log_g(np.array(1 + t), odds, np.array(most**-2)).min()) - nats
    depth = log_mass + _MASS_SLACK + 1 - log_floor
    height, below, level, step = _strip(most, depth, request, dearer)
    log_floor -= log_lift(most, level) + 2 * box.width + _TAIL_NATS
    near, mean = math.sqrt(2 * max(power * np.logaddexp(0, odds[1]) - log_floor, 1)), odds[0] - most**-2 / 2
    x = np.linspace(0, power / least + math.sqrt(2 * max(log_mass - log_floor, 1)) + 1, _SPAN_POINTS)
    x = np.union1d(x, np.linspace(0, 2 * near, _SPAN_POINTS // 4))
    kept = np.flatnonzero(power * np.logaddexp(0, mean + x / least) - x * x / 2 > log_floor)
    start = odds[1] - least**-2 / 2 - near / least
    end = mean + x[min(kept.max(initial=0) + 1, len(x) - 1)] / least
    places = range(math.floor(start / step), math.ceil(end / step) + 1)
    return Rule(height, step, places, log_floor, below, level / height)


def _strip(noise: float, depth: float, request: Request, dearer: float) -> tuple[float, float, float, float]:
    """The edges above and below the axis, the level of the nodes, and the longest step that any allow."""
    edges = _EDGES * min(math.sqrt(2 * depth) / noise, _HIGHEST)
    deficit, angles = max(-1 - request.t, 0), edges.clip(math.pi / 2)
    lost = (
        log_edge(request.height * SHARES[:, None], edges, deficit, angles) - np.array(request.spared)[:, None]
    )
    upper, lower = (depth + log_lift(noise, edges) + own for own in (lost[0], lost.max(axis=0)))
    # Each edge must be its nats times step/(2 pi) from the nodes.
    steps = 2 * math.pi * (edges[:-1, None] + edges) / (upper[:-1, None] + lower)
    high, low = np.unravel_index(steps.argmax(), steps.shape)
    level = min(max(edges[high] - upper[high] * steps[high, low] / (2 * math.pi), 0), _HIGHEST_LEVEL)
    step = 2 * math.pi * min((edges[high] - level) / upper[high], (edges[low] + level) / lower[low])
    above, below = edges / upper, edges / lower
    if (real := 2 * math.pi * min(above.max(), below.max())) * dearer > step:
        high, low, level, step = above.argmax(), below.argmax(), 0, real
    return float(edges[high]), float(edges[low]), float(level), float(step)


def _ellipses(cell: Cell, request: Request) -> tuple[Ellipse, Ellipse] | None:
    box, t, heights = cell.box, request.t, request.height * SHARES
    x, y = _CORNERS
    odds, variance = box.odds + box.lean * x + box.height * y, np.exp(-2 * (box.noise + box.width * x))
    logs = log_g(np.array(1 + t), odds, variance) - (1 + t) * np.logaddexp(0, odds)
    values = np.exp((logs - logs[0]).clip(max=1)) * turned(t, heights, odds, variance)
    gaps = np.maximum.accumulate(
        abs(values - values[:, :1]).max(axis=1) / (abs(values[:, 0]) + _SMALLEST_GAP)
    )
    gaps *= lebesgue(request.nats) ** (bool(box.width) + bool(box.height))
    order, on_box = _order(request, odds.max(), variance.max())
    gaps = np.minimum(gaps, on_box)
    if not gaps[-1] < _LARGEST_GAP:
        return None
    near = np.log(gaps[:, None] + _SMALLEST_GAP)
    first = _ellipse(cell, 0, request, order, near, logs.min())
    second = first and _ellipse(cell, 1, request, order, near, logs.min())
    return (first, second) if first and second else None


def _log_moment(order: int, t: Floats, odds: Floats, variance: Floats) -> Floats:
    """About the logarithm of ``mass_bound``, or for an order of ``moment_bound``."""
    log_factor, odds = weighted(order, odds, variance)
    power = np.maximum(1 + t - order, 0 if order else 1)
    if power.max() <= 1:
        return np.asarray(log_factor + power * np.logaddexp(0, odds))
    log_mass = np.minimum(power, 1) * log_g(np.maximum(power, 1), odds, variance)
    return np.asarray(log_factor + log_mass + _MASS_SLACK * (power > 1))


def _order(request: Request, odds: Floats, variance: Floats) -> tuple[int, Floats]:
    """The order with the best bound at this corner of a box, and that bound on |M - 1| at each height."""
    best, powers = (0, np.full(len(SHARES), np.inf)), 1 + request.t + 1j * request.height * SHARES
    middle = len(SHARES) // 2
    for order in (1, 2) if abs(powers[middle]) * np.exp(odds) < _SMALL_RATE and odds < _SMALL_ODDS else ():
        log_mass = np.logaddexp(_log_moment(order, np.array(request.t), odds, variance), order * odds)
        bounds = binomial(powers, order) * np.exp(
            np.minimum(log_mass + 2 * abs(powers) * np.exp(odds), _HUGE)
        )
        if bounds[middle] < min(best[1][middle], _SMALL_RATE):
            best = order, bounds
    return best


def _ellipse(
    cell: Cell, axis: int, request: Request, order: int, near: Floats, log_least: float
) -> Ellipse | None:
    """The ellipse that needs the fewest nodes, where M(t) >= e^log_least and |g| <= e^near on the box.

    Arrays have a row for each height, and a column for each ellipse.
    """
    box, t, shares = cell.box, request.t, SHARES[:, None]
    if not (box.height if axis else box.width):
        return Ellipse(1, 1.0)
    along, across = (abs(box.lean), box.height) if axis == 0 else (box.height, abs(box.lean))
    # Each ellipse is tried with the path of w on the axis, and then following the log odds.
    follows = np.repeat([False, True][: 1 + bool(along)], len(_ELLIPSES))
    rises = (follows * _HIGHEST_RISE + _DRIFT * math.exp(-box.noise)).clip(
        max=None if order else _HIGHEST_RISE
    )
    room = np.minimum(rises / along if along else math.inf, math.inf if axis else _WIDEST_TURN / box.width)
    short: Floats = np.resize(_ELLIPSES, len(follows)) * room
    long = np.hypot(short, 1)
    width, turn = (box.width * long, box.width * short) if axis == 0 else (box.width + 0 * long, 0 * long)
    odds, rise = box.odds + along * long + across, along * short
    least, most, path = (
        np.exp(box.noise - width),
        np.exp(box.noise + width),
        follows * rise.clip(max=np.pi / 2),
    )
    logs, more_odds, variance = off_axis(least, most, turn, rise - path)
    ends = [0, 1] if along and request.height else [0]
    tilts = max(t, order - 1, 0) + np.outer(ends, added_power(request.height, path))
    masses, heights = _log_moment(order, tilts, odds + more_odds, variance), request.height * shares
    logs = logs + masses[0] + shares * (masses[-1] - masses[0])
    if order:
        kept = (1 + abs(t) + heights) * -np.log1p(-np.exp(odds.clip(max=-_SMALLEST_GAP)))
        logs = np.logaddexp(logs, order * odds + kept) + kept
        logs += np.log(binomial(1 + t + 1j * heights, order) + _SMALLEST_GAP)
    else:
        logs += max(-1 - t, 0) * np.logaddexp(0, odds) + heights * rise * np.exp(odds.clip(max=0))
    logs = np.logaddexp(near if order else 0, logs - log_least)
    share = (LOG_NEAR_ONE - near) / (logs.clip(LOG_NEAR_ONE) - near)
    log_radius = (share * np.log(long + short)).clip(1e-9)
    size = -np.log1p(-np.exp(logs.clip(max=LOG_NEAR_ONE)))
    size *= lebesgue(request.nats / 2) if axis and box.width else 1
    nats = request.nats - np.array(request.spared)[:, None] + np.log(remainder(size, np.exp(log_radius), 0))
    nodes = np.where((odds < 0) | (not order), (nats / log_radius).max(axis=0).clip(1), np.inf)
    best = int(nodes.argmin())
    if not nodes[best] <= _MOST_NODES:
        return None
    return Ellipse(math.ceil(nodes[best]), float((long + short)[best]), bool(follows[best]), order)
