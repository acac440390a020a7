"""Choose a vertical line: its tilt, the edges of its strip, its period and its height."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import cache
from itertools import islice
from typing import Any, TypeVar

import numpy as np
from numpy.typing import NDArray

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.cycles import LONGEST_CYCLE, LONGEST_TRANSFORM, cycle, far_cycle, unit_of
from symdp.accounting.engine.methods.far import FAR_NATS, SLAB_NODES, row_length
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import tilts
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.numeric.cells import Floats

Own = TypeVar("Own", bound=Recipe)
_Table = tuple[Floats, Floats, NDArray[np.bool_]]
"""The tilts that may serve as a line or an edge, their heights, and whether each may be a line."""

POWER_NATS = 1.55  # times log(steps): what the n-th power of a complex ball loses
_SMOOTH_NATS = 0.35  # and this much less if it lies near the real axis, as values do unless they recur

_MARGIN = 2.5  # nats below the goal for each error, so that their sum meets it
CUTOFF_MARGIN = 0.7  # but the cut-off gets half of the goal, since each nat of it is the dearest
_SPARE_BITS = -12  # on top of the guard bits
_PLAIN_NATS = 3  # spared on a plain line, whose transform has decayed at most of its nodes
_CANCELLED = 0.25  # the share of the nats that a law's rule cancels
# Arb's time steps up with each word. Few lines need those last bits and these, so they are shed to save one.
_WORD, _SHED_BITS = 64, 20
_SECOND_LINE_EACH = 0.008  # seconds for each law: what a rough line for the other direction would cost
_DEAREST_FOR_BOTH = 2.5  # a line for both directions that scores this much worse is not even priced
# The first count of nodes that is tried, and the most that it grows by.
_NODES_EACH_NAT, _NODES_RISE = 0.6, 16
_LEAST_POWER, _MOST_GUESSES = 0.1, 6  # of the count, by which an envelope falls; and guesses before bisection
MOST_NODES = 2**23  # the whole numbers of a longer line take hundreds of megabytes,
MOST_BALLS = 2**18  # and so do more nodes in balls
_LEAST_HEAD, _LEAST_FAR = 128, 1000  # nodes: fewer do not repay a slab, or the tables of whole numbers
_LONG_NATS = 28  # what a step keeps in long discs, less a margin; a power keeps less by half its log count
_CYCLE_BITS = 4  # of the odd part of a cycle's length: Arb's Fourier transform is slow with a large prime
_MOST_FAR_STEPS = 5e6  # their radii add up, and must fit
_NODE_TOLERANCE = 1.06  # the least count of nodes is searched to within this factor

_SHALLOW_NATS = 400  # at a higher precision such planning takes seconds
_EDGE_SCALES = 50  # no edge is higher than this many scales
_AMPLE_NATS = 10  # where the bound is this far below the goal already,
_STEEPEST = 8  # a tilt more than this many times as steep only strains the sketches
_POLE_GAP = 1e-4  # nearer to a pole the table crowds without telling anything new
_FIXED_NATS = 20  # the work on a line grows with the square of its depth plus this
# Right of the saddle point, the spike of steps that never sample the record weighs less. Lines are also
# tried where the height is these multiples of the least one plus _SADDLE_NATS.
_FARTHER, _SADDLE_NATS = (1.2, 1.6, 2.2, 3, 5), 5

# An envelope costs about as much to prove as this many nodes. So the laws that decay least are left flat,
# as long as they have at most this share of the decay, and the line stays cheap.
_CHEAP_NODES, _FLAT_SHARE = 150, 0.02
_LEAST_ENVELOPES, _LONGEST_STRIDE = 10, 6  # in a long schedule only every few laws are even sketched


class _Lines:
    """The line at each useful tilt. With a goal for the ``other`` direction, each meets that too."""

    def __init__(
        self, composition: Composition, need: Need, table: _Table, other: float | None = None
    ) -> None:
        self.composition, self.need, (self.t, heights, allowed) = composition, need, table
        t, self._log_cutoffs = self.t, need.goal - need.log_weight(self.t)
        if other is not None:
            shared = np.minimum(self._log_cutoffs, other - replace(need, add=not need.add).log_weight(t))
            heights, self._log_cutoffs = heights + (self._log_cutoffs - shared), shared
        above, to_pole = np.maximum(heights, 0.0) + _MARGIN, tilts.to_pole(t)
        # For each line, 1 over the period that each edge would need: negative for an edge on its left.
        self._rates = t - t[:, None]
        self._rates /= above
        with np.errstate(divide="ignore", over="ignore"):
            self._periods = 1 / np.minimum(np.abs(self._rates.min(axis=1)), np.abs(self._rates.max(axis=1)))
        self._depths = above + np.log1p(2 / (self._periods * to_pole)) + np.log1p(1 / to_pole)
        self._heights = np.where(allowed, heights, np.inf)
        self._scores = np.where(allowed, self._periods * (self._depths + _FIXED_NATS) ** 2, np.inf)
        self.score = float(self._scores.min())

    def __iter__(self) -> Iterator[Line]:
        """Those worth costing, the likeliest first, each with one node."""
        tried = set()
        for pick in self._picks():
            if pick not in tried and math.isfinite(self._scores[pick]):
                tried.add(pick)
                yield self._line(pick)

    def shortest(self, height: Callable[[Floats, Floats], Floats]) -> list[Line]:
        """The one with the fewest nodes, if any. Its height follows from t and the nats above the goal."""
        with np.errstate(all="ignore"):
            nodes = self._periods * height(self.t, self._heights - tilts.log_payoff_scale(self.t))
        pick = int(np.fmin(nodes, np.inf).argmin())
        return [self._line(pick)] if math.isfinite(nodes[pick] + self._scores[pick]) else []

    def _picks(self) -> Iterator[int]:
        yield int(self._scores.argmin())
        yield (saddle := int(self._heights.argmin()))
        for factor in _FARTHER:
            high = self._heights > factor * (max(self._heights[saddle], 0) + _SADDLE_NATS)
            yield from (high & (self.t > self.t[saddle])).nonzero()[0][:1].tolist()

    def _line(self, pick: int) -> Line:
        composition, tilt, depth = self.composition, float(self.t[pick]), float(self._depths[pick])
        left, right = float(self.t[self._rates[pick].argmin()]), float(self.t[self._rates[pick].argmax()])
        log_steps = math.log(composition.steps)
        spared = 0 if composition.discrete else _SMOOTH_NATS * log_steps
        bits = int(tilts.BITS_PER_NAT * (depth * (1 + _CANCELLED) - spared))
        bits += tilts.guard_bits(composition, tilt, self.need) + _SPARE_BITS
        if bits > _WORD and bits % _WORD <= _SHED_BITS + tilts.BITS_PER_NAT * _CANCELLED * depth:
            bits -= bits % _WORD
        period, nats = (
            in_step(composition, float(self._periods[pick])),
            depth + POWER_NATS * log_steps - spared,
        )
        cutoff = float(self._log_cutoffs[pick])
        return Line(left, tilt, right, period, 1, nats, bits, log_cutoff=cutoff)


def in_step(composition: Composition, period: float) -> float:
    """A slightly longer period, with which the long lattices have cycles of a convenient length."""
    units = (unit_of(law) for law, _ in composition.laws)
    unit = max((own for own in units if own and own < period < LONGEST_CYCLE * own), default=None)
    if unit is None:
        return period
    count = math.ceil(Fraction(period) / unit)
    rung = 1 << max(count.bit_length() - _CYCLE_BITS, 0) if count < LONGEST_TRANSFORM else 1
    return float(math.ceil(count / rung) * rung * unit)


def _useful_tilts(composition: Composition, need: Need) -> _Table | None:
    t, heights = tilts.heights(composition, need)
    low, high = composition.lines
    allowed = (low < t) & (t < high)
    lowest = heights[allowed].min(initial=math.inf)
    if lowest == math.inf:
        return None
    near = (heights < _EDGE_SCALES * tilts.height_scale(lowest)).nonzero()[0]
    keep = np.zeros(len(t), bool)
    keep[max(near[0] - 1, 0) : near[-1] + 2] = True
    keep &= np.abs(t) <= _STEEPEST * (np.abs(t[allowed & (heights < -_AMPLE_NATS)]).min(initial=math.inf) + 1)
    keep &= tilts.to_pole(t) > _POLE_GAP * min(1, t[keep][-1] - t[keep][0])
    return t[keep], heights[keep], allowed[keep]


def candidates(composition: Composition, need: Need) -> Iterator[Line]:
    """Lines worth costing, the likeliest first, each with one node."""
    table = _useful_tilts(composition, need)
    return iter(_Lines(composition, need, table) if table else ())


def shallow_candidates(
    composition: Composition, need: Need, count: int, height: Callable[[Floats, Floats], Floats] | None = None
) -> Iterator[Line]:
    """The likeliest lines for a method that plans in balls, at the line's own precision.

    With a ``height``, as for ``_Lines.shortest``, that line comes too.
    """
    if not (table := _useful_tilts(composition, need)):
        return iter(())
    lines = _Lines(composition, need, table)
    found = [*islice(lines, count), *(lines.shortest(height) if height else ())]
    return (line for line in dict.fromkeys(found) if line.nats <= _SHALLOW_NATS)


def _fewest(excess: Callable[[int], float], top: float, most: int) -> int | None:
    """About the least count up to ``most`` with an excess below 0. The excess falls from ``top`` at 2.

    Its fall is taken for a power of the count: at first the square, as it is for a normal loss.
    """
    few, many, count, power, before = 2, None, min(max(_NODES_EACH_NAT * top, 3), most), 2.0, None
    for tried in range(1, most):
        nodes = math.ceil(count if count > few else few + 1)
        fall = top - (found := excess(nodes))
        few, many = (few, nodes) if found < 0 else (nodes, many)
        if few == most or (many and many <= _NODE_TOLERANCE * few + 1):
            break
        count = math.inf
        if 0 < fall < math.inf and 0 < top < math.inf:
            if before:
                power = min(max(math.log(fall / before[1]) / math.log(nodes / before[0]), _LEAST_POWER), 2)
            count, before = nodes * (top / fall) ** (1 / power), (nodes, fall)
            if found < 0 and tried > 1 and nodes <= _NODE_TOLERANCE * count + 1:
                break
            count *= math.sqrt(_NODE_TOLERANCE)
        if not many:
            count = min(max(count, nodes * _NODE_TOLERANCE**tried), _NODES_RISE * nodes, most)
        elif tried > _MOST_GUESSES or not few < count <= many - 1:
            count = math.sqrt(few * many)
    return many


def with_nodes(composition: Composition, line: Line, most: int = MOST_NODES, stride: int = 1) -> Line | None:
    """The line with enough nodes for its cut-off, from the decay of every few laws. None if too many."""
    laws = dict(enumerate(composition.laws))
    envelopes = {place: law.log_envelope(line.t) for place, (law, _) in laws.items() if place % stride == 0}
    envelopes = {place: cache(own) for place, own in envelopes.items()}
    at_t = {place: n * float(law.log_mgf(np.array([line.t]))[0]) for place, (law, n) in laws.items()}

    def excess(nodes: int, decays: bool = True) -> float:
        height = replace(line, nodes=nodes).height
        logs = (
            n * envelopes[place](height) if decays and place in envelopes else at_t[place]
            for place, (_, n) in laws.items()
        )
        return sum(logs) - math.log(math.pi * height) - line.log_cutoff + CUTOFF_MARGIN

    many = _fewest(excess, excess(2, decays=False), most)
    if many is None:
        return None
    line = replace(line, nodes=many)
    if len(laws) > 1:
        decays = {
            place: max(at_t[place] - laws[place][1] * own(line.height), 0) for place, own in envelopes.items()
        }
        spare = max(-excess(many), _FLAT_SHARE * sum(decays.values()) * (many <= _CHEAP_NODES))
        for place in sorted(decays, key=decays.__getitem__):
            if (spare := spare - decays[place]) >= 0:
                del envelopes[place]
        while not excess(line.nodes) < 0 and line.nodes < 2 * many:
            line = replace(line, nodes=math.ceil(_NODE_TOLERANCE * line.nodes))
    return replace(line, flat=frozenset(laws.keys() - envelopes.keys()))


def line_seconds(composition: Composition, line: Line, nodes: float | None = None) -> float:
    """About how long a curve along this line takes in balls, if only this many of its nodes are summed."""
    if (nodes := nodes or line.nodes) > MOST_BALLS:
        return math.inf
    own = sum(
        costs.cycle(length, nodes)
        if (length := cycle(law, line.period, nodes))
        else law.blocks_cost(
            line.t,
            line.height,
            line.nodes,
            nodes,
            composition.nats_for(count, line.nats),
            line.bits,
        )
        for law, count in composition.laws
    )
    return own + costs.vertical_sum(nodes, [count for _, count in composition.laws], line.bits)


def _with_far_nodes(composition: Composition, line: Line, nodes: float, length: int) -> tuple[float, int]:
    """The seconds and the head of the line, if its far nodes are summed in whole numbers."""
    laws = [(law, count) for law, count in composition.laws if not isinstance(law, Normal)]
    # A share of M(t) that is lost at every node from the k-th on adds period/(2 pi^2 k) of it to the sum.
    lost = math.log(sum(math.sqrt(count) for _, count in laws) or 1) - _LONG_NATS - line.log_cutoff
    lost += float(composition.log_mgf(np.array([line.t]))[0]) + math.log(line.period / (2 * math.pi**2))
    if not lost < math.log(line.nodes / 2) or sum(count for _, count in laws) > _MOST_FAR_STEPS:
        return math.inf, 0
    head = max(math.ceil(math.exp(lost)), _LEAST_HEAD)
    near = max(head * nodes / line.nodes, _LEAST_HEAD)
    length, seconds = (
        length or row_length(line.nodes),
        line_seconds(composition, replace(line, nodes=head), near),
    )
    outputs = [(law.output_count(line.t, line.height, FAR_NATS), count) for law, count in laws]
    for place, (law, _) in enumerate(laws):
        if own := far_cycle(law, line.period, nodes, length):
            seconds += costs.far_nodes(costs.FAR_CYCLE * own, 0, row_length(own), [outputs[place]])
            outputs[place] = 0, 1
    slabs = math.log2(line.nodes / head) + nodes / SLAB_NODES
    return seconds + costs.far_nodes(nodes, slabs, length, outputs), head


def priced(
    composition: Composition,
    need: Need,
    recipe: Own,
    line: Line,
    nodes: float,
    more: float = 0.0,
    length: int = 0,
) -> Proposal[Own]:
    """A recipe that sums this many of a line's nodes, and spends ``more`` seconds besides.

    If they are not all of its nodes, they come in blocks of this ``length``.
    """
    seconds = line_seconds(composition, line, nodes + costs.in_blocks(nodes, length) if length else nodes)
    seconds += need.points * costs.line_value(nodes)
    least = line_seconds(composition, replace(line, nodes=2)) + need.points * costs.line_value(2)
    if nodes > _LEAST_FAR and not need.in_balls and seconds > costs.SHORT_LINE * least:
        quicker, head = _with_far_nodes(composition, line, nodes, length)
        if (quicker := quicker + need.points * costs.line_value(nodes, head)) < seconds:
            own: Any = recipe
            change: Any = {"head": head} if own is line else {"line": replace(own.line, head=head)}
            seconds, recipe = quicker, replace(own, **change)
    return Proposal(seconds + more, recipe, seconds + more < costs.SHORT_LINE * least)


def _costed(composition: Composition, need: Need, candidate: Line) -> Proposal[Line] | None:
    candidate = replace(candidate, nats=candidate.nats - _PLAIN_NATS)
    stride = min(len(composition.laws) // _LEAST_ENVELOPES, _LONGEST_STRIDE)
    line = (stride > 1 and with_nodes(composition, candidate, _CHEAP_NODES, stride)) or with_nodes(
        composition, candidate
    )
    found = line and priced(composition, need, line, line, line.nodes)
    return found if found and found.seconds < math.inf else None


def propose(composition: Composition, need: Need, most_tried: int | None = None) -> Proposal[Line] | None:
    """The cheapest of the likeliest lines that meet the need, or a quick one that serves both directions."""
    if not (table := _useful_tilts(composition, need)):
        return None
    best, lines, each = None, _Lines(composition, need, table), composition.effort
    if need.other_goal is not None:
        both = _Lines(composition, need, table, need.other_goal)
        found = both.score < _DEAREST_FOR_BOTH * lines.score and _costed(composition, need, next(iter(both)))
        if found and found.seconds * (1 - lines.score / both.score) < _SECOND_LINE_EACH * each:
            best, lines = found, both
    last = math.inf
    for tried, candidate in enumerate(islice(lines, most_tried), 1):
        found = best if best and tried == 1 else _costed(composition, need, candidate)
        best, seconds = cheapest([best, found]), found.seconds if found else math.inf
        if best and (best.short or best.seconds < costs.GOOD_LINE_EACH * each * tried**2):
            break
        # From the second line on they move one way, and a price that has begun to rise goes on.
        if tried > 2 and seconds > last:
            break
        last = seconds
    return best
