"""Choose, in floats, the cells of a schedule and the recipe of each."""

import math
from dataclasses import dataclass

import numpy as np

from symdp.accounting.costs import slowdown
from symdp.accounting.laws.schedule.cells import Cell
from symdp.accounting.laws.schedule.formulas import (
    added_power,
    lebesgue,
    log_edge,
    log_lift,
    off_axis,
    remainder,
)
from symdp.accounting.laws.schedule.product import LOG_NEAR_ONE, Ellipse, Part
from symdp.accounting.laws.schedule.rule import Rule
from symdp.accounting.laws.schedule.sketch import log_g
from symdp.accounting.laws.schedule.sums import whole_limbs
from symdp.numeric.cells import Floats

_HIGHEST, _HIGHEST_LEVEL = 3.0, 1.55  # strips stay within pi of the axis, and nodes within pi/2
_EDGES = np.append(0.9 ** np.arange(20), 0)  # the shares of the farthest edge that are compared
_WIDEST_TURN, _HIGHEST_RISE = 0.7, 1.55  # ellipses stay below pi/4 and pi/2
_ELLIPSES = 0.8 ** np.arange(14)  # the shares of the greatest ellipse that are compared
_MASS_SLACK, _TAIL_NATS, _WEIGHT_NATS = 0.5, 3.0, 2.0  # lost by a bound on G, a tail, and signed weights
_SPAN_POINTS = 300
_LARGEST_GAP = 0.6  # of the bound on |g| at the top of the line, so that no zero of M comes near
_TYPICAL_GAP = 0.2  # the share of its rise that it has at the heights that count
_SMALLEST_GAP = 1e-9  # floats cannot tell a smaller one
_MOST_NODES, _MOST_EACH = 48, 256  # on one axis; and steps of a cell that is not interpolated
_SUM_BITS = 20  # what the sums over the steps lose to their recurrence and to the weights
_WORTH_SPLITTING = 0.02  # seconds

# Seconds: a cell's bounds; a node of w; a density, and a new bell; an entry of the kernel; a product in a
# matrix; a value of M; and one row's remainder.
_CELL, _NODE, _DENSITY, _BELL, _KERNEL = 4e-3, 2e-5, 1e-6, 3e-6, 7e-7
_PRODUCT, _VALUE, _ROW = 1.3e-7, 6e-6, 8e-5
# And for one step, at the usual bits: a coordinate, a polynomial, and a product of two.
_POINT, _DEGREE, _PAIR, _USUAL_BITS = 6e-7, 5e-8, 2e-9, 80


@dataclass(frozen=True)
class Request:
    """``count`` values up to t + i ``height``, with each step's M right to exp(-nats) of M(t)."""

    t: float
    height: float
    count: float
    nats: float
    bits: float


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
    rule, count = _rule(cell, request), request.count
    nodes = rule.places.stop - rule.places.start

    def seconds(points: int, bells: int) -> float:
        each = nodes * (_DENSITY + count * _PRODUCT) + count * _VALUE
        shared = nodes * (_NODE + bells * _BELL + count * _KERNEL) + count * _ROW
        return _CELL + (shared + points * each) * slowdown(request.bits)

    small = cell.size <= _MOST_EACH or not cell.halves
    best = seconds(cell.size, cell.size) if small else math.inf, [Part(cell, rule)]
    if cell.size > 2 and (ellipses := _ellipses(cell, request)):
        rows, columns = (ellipse.nodes for ellipse in ellipses)
        bits = whole_limbs(request.nats / math.log(2) + _SUM_BITS)
        each = (_DEGREE * (rows + columns) + _PAIR * rows * columns) * (bits / _USUAL_BITS) ** 2
        each += _POINT * ((rows > 1) + (columns > 1))
        price = seconds(rows * columns, rows) + (
            0 if cell.has_sums(rows, columns, bits) else cell.size * each
        )
        if price < best[0]:
            return price, [Part(cell, rule, ellipses, bits)]
    return best


def _rule(cell: Cell, request: Request) -> Rule:
    box, t, nats = cell.box, request.t, request.nats + _WEIGHT_NATS
    least, most = math.exp(box.noise - box.width), math.exp(box.noise + box.width)
    reach, power = abs(box.lean) + box.height, 1 + max(t, 0)
    odds = np.array([box.odds + reach, box.odds - reach])
    log_mass = float(log_g(np.array(power), odds[0], np.array(least**-2)))
    log_floor = float(log_g(np.array(1 + t), odds, np.array(most**-2)).min()) - nats
    depth = log_mass + _MASS_SLACK + 1 - log_floor
    height, below, level, step = _strip(most, depth, request)
    log_floor -= log_lift(most, level) + 2 * box.width + _TAIL_NATS
    near, mean = math.sqrt(2 * max(power * np.logaddexp(0, odds[1]) - log_floor, 1)), odds[0] - most**-2 / 2
    x = np.linspace(0, power / least + math.sqrt(2 * max(log_mass - log_floor, 1)) + 1, _SPAN_POINTS)
    x = np.union1d(x, np.linspace(0, 2 * near, _SPAN_POINTS // 4))
    kept = np.flatnonzero(power * np.logaddexp(0, mean + x / least) - x * x / 2 > log_floor)
    start = odds[1] - least**-2 / 2 - near / least
    end = mean + x[min(kept.max(initial=0) + 1, len(x) - 1)] / least
    places = range(math.floor(start / step), math.ceil(end / step) + 1)
    return Rule(height, step, places, log_floor, below, level / height)


def _strip(noise: float, depth: float, request: Request) -> tuple[float, float, float, float]:
    """The edges above and below the axis, the level of the nodes, and the longest step that any allow."""
    edges = _EDGES * min(math.sqrt(2 * depth) / noise, _HIGHEST)
    deficit, angles = max(-1 - request.t, 0), edges.clip(math.pi / 2)
    upper, lower = (
        depth + log_lift(noise, edges) + log_edge(top, edges, deficit, angles) for top in (0, request.height)
    )
    # Each edge must be its nats times step/(2 pi) from the nodes.
    steps = 2 * math.pi * (edges[:-1, None] + edges) / (upper[:-1, None] + lower)
    high, low = np.unravel_index(steps.argmax(), steps.shape)
    level = min(max(edges[high] - upper[high] * steps[high, low] / (2 * math.pi), 0), _HIGHEST_LEVEL)
    step = 2 * math.pi * min((edges[high] - level) / upper[high], (edges[low] + level) / lower[low])
    return float(edges[high]), float(edges[low]), float(level), float(step)


def _ellipses(cell: Cell, request: Request) -> tuple[Ellipse, Ellipse] | None:
    box, power = cell.box, 1 + request.t
    signs, reach = np.array([1, -1]), abs(box.lean) + box.height
    odds, variance = box.odds + signs * reach, np.exp(-2 * (box.noise - signs * box.width))
    logs = log_g(np.array(power), odds, variance) - power * np.logaddexp(0, odds)
    # How far M moves over the box at the top of the line: by the spread of the loss, but no further than
    # ends the line.
    spreads = np.log1p(np.expm1(variance.clip(max=50)) / (1 + np.exp(-odds)) ** 2)
    top = request.height * (request.height + 2 * abs(power)) * np.ptp(spreads) / 2
    real, turned = np.ptp(logs), min(top / 2, request.nats / cell.steps)
    gain = lebesgue(request.nats) ** (bool(box.width) + bool(box.height))
    if not gain * math.expm1(min(real + turned, 1)) < _LARGEST_GAP:
        return None
    near = math.log(max(gain * math.expm1(real + _TYPICAL_GAP * turned), _SMALLEST_GAP))
    first, second = (_ellipse(cell, axis, request, near, logs.min()) for axis in (0, 1))
    return (first, second) if first and second else None


def _ellipse(cell: Cell, axis: int, request: Request, near: float, log_least: float) -> Ellipse | None:
    """The ellipse that needs the fewest nodes, where |g| <= e^near on the box and M(t) >= e^log_least."""
    box, t = cell.box, request.t
    if not (box.height if axis else box.width):
        return Ellipse(1, 1.0)
    along, across = (abs(box.lean), box.height) if axis == 0 else (box.height, abs(box.lean))
    # Each ellipse is tried with the path of w on the axis, and then following the log odds.
    follows = np.repeat([False, True][: 1 + bool(along)], len(_ELLIPSES))
    rises = np.where(follows, _HIGHEST_RISE, min(_HIGHEST_RISE, 4 * math.exp(-box.noise)))
    room = np.minimum(rises / along if along else math.inf, math.inf if axis else _WIDEST_TURN / box.width)
    short: Floats = np.resize(_ELLIPSES, len(follows)) * room
    long = np.hypot(short, 1)
    width, turn = (box.width * long, box.width * short) if axis == 0 else (box.width + 0 * long, 0 * long)
    odds, rise = box.odds + along * long + across, along * short
    least, most = np.exp(box.noise - width), np.exp(box.noise + width)
    logs, more_odds, variance = off_axis(least, most, turn, rise * ~follows)
    powers = 1 + max(t, 0) + np.outer([0, 1], follows * added_power(request.height, rise))
    logs += log_g(powers, odds + more_odds, variance).mean(axis=0) + _MASS_SLACK - log_least
    logs += max(-1 - t, 0) * np.logaddexp(0, odds) + request.height / 2 * rise * np.exp(odds.clip(max=0))
    share = (LOG_NEAR_ONE - near) / (np.logaddexp(0, logs) - near)
    log_radius = (share * np.log(long + short)).clip(1e-9)
    size = -math.log(-math.expm1(LOG_NEAR_ONE)) * (lebesgue(request.nats / 2) if axis and box.width else 1)
    nodes = (request.nats + np.log(remainder(size, np.exp(log_radius), 0))) / log_radius
    best = int(nodes.argmin())
    if not nodes[best] <= _MOST_NODES:
        return None
    return Ellipse(math.ceil(nodes[best]), float((long + short)[best]), bool(follows[best]))
