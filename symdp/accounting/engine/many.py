"""Many points of one privacy curve, from curves that each serve many points."""

import math
from collections.abc import Generator, Iterable, Iterator, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import cache

from symdp.accounting import costs
from symdp.accounting.engine.bracket import SMALLEST_DELTA, Bounds, DeltaBracket, larger, real_ends
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.repeats import Continued, Repeats, SharedLine
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, sums, tilts, vertical
from symdp.accounting.engine.search.rounds import ROUGH_NATS, log_of
from symdp.accounting.engine.solve import Direction, Solver
from symdp.accounting.laws.offers import Need
from symdp.numeric.exact import Extended, Progress

_FEW = 2  # this many points are not worth a curve together
_CHERNOFF_EXCESS = 6  # nats by which the Chernoff bound may exceed delta at the end of a group
_WIDEST_NATS = 100  # a group is split if delta falls by more over it, and by more than the digits' worth
# A dear curve is dear at each point too. So this many points are halved if their curve takes these seconds
# for each law, and those of the halves together not much more.
_MANY, _DEAR, _HALVING = 30, 0.3, 1.5
_TRIES = 3  # of a curve for a group, before it is split

# A line is planned for the middle of a band of counts, whose ends differ by a factor of 2, and stretched.
_BAND_NATS, _BAND_PERIOD, _BAND_NODES, _BAND_BITS = 6, 1.3, 1.7, 16
_SECOND_NATS = 8  # the second direction need only be shown to be below the first
_KEPT_STRIP = 0.7  # M is about to explode at the best edge, and does so if later steps have less noise


def deltas(
    solver: Solver, points: Iterable[Fraction], progress: Progress | None = None
) -> dict[Fraction, Bounds]:
    """Bounds on delta at each point, from curves that each serve many points."""
    ordered = sorted(set(points))
    found: dict[Fraction, Bounds] = {}
    for number, side in enumerate(solver.directions):
        # The two directions agree at 0, and the second matters only where it could be the larger.
        enough: dict[Fraction, Extended] = (
            {x: found[x].lower or found[x].upper for x in ordered if x}
            if number
            else dict.fromkeys(ordered, Fraction(0))
        )
        for done, (x, bounds) in enumerate(_one_direction(side, enough), 1):
            found[x] = larger(found[x], bounds) if number else bounds
            if progress and not number:
                progress(done, len(ordered))
    return found


def _one_direction(side: Direction, enough: dict[Fraction, Extended]) -> Iterator[tuple[Fraction, Bounds]]:
    floor = log_of(real_ends(side.escape)[0])
    inside = [x for x in enough if not side.beyond(x)]
    yield from ((x, side.delta(x)) for x in enough if side.beyond(x))

    @cache
    def level(x: Fraction) -> float:
        return max(
            tilts.log_chernoff(side.composition, side.add, x) - _CHERNOFF_EXCESS, floor, log_of(enough[x])
        )

    @cache
    def priced(low: Fraction, high: Fraction, points: int) -> float:
        least, nats = min(level(high), 0), ROUGH_NATS if enough[low] else side.nats
        proposal = planner.propose(
            side.composition, Need(side.add, low, high, least, least - nats, points=points)
        )
        return proposal.seconds if proposal else math.inf

    def price(group: list[Fraction]) -> float:
        return priced(group[0], group[-1], len(group))

    groups = [inside] if inside else []
    while groups:
        group = groups.pop()
        first, last, halves = level(group[0]), level(group[-1]), _halves(group)
        if len(group) <= _FEW or first < log_of(SMALLEST_DELTA):
            yield from ((x, side.delta(x, enough[x])) for x in group)
        elif min(first, 0) - last > max(2 * side.nats, -first / 2, _WIDEST_NATS) or (
            len(group) > _MANY
            and (whole := price(group)) > _DEAR * side.composition.effort
            and sum(map(price, halves)) < _HALVING * whole
        ):
            groups += halves
        else:
            missed = yield from _together(side, group, enough, min(last, 0))
            groups += _halves(missed)


def _halves(group: list[Fraction]) -> list[list[Fraction]]:
    return [half for half in (group[len(group) // 2 :], group[: len(group) // 2]) if half]


def _together(
    side: Direction, group: list[Fraction], enough: dict[Fraction, Extended], level: float
) -> Generator[tuple[Fraction, Bounds], None, list[Fraction]]:
    """Yield the points that one curve settles, and return the others."""
    nats = ROUGH_NATS if enough[group[0]] else side.nats
    for _ in range(_TRIES):
        final = side.search.meet(Need(side.add, group[0], group[-1], level, level - nats, points=len(group)))
        bounds = {x: _by_latest_curve(side, x) for x in group}
        middle = group[len(group) // 2]
        if final and not side.search.settled(side.delta(middle, enough[middle]), enough[middle]):
            yield from bounds.items()
            return []
        yield from ((x, bounds[x]) for x in group if side.search.settled(bounds[x], enough[x]))
        group = [x for x in group if not side.search.settled(bounds[x], enough[x])]
        if final or len(group) <= _FEW:
            break
        last = bounds[group[-1]]
        known = max(log_of(last.lower), log_of(enough[group[-1]]))
        level, nats = (known if known > -math.inf else log_of(last.upper) - side.nats), max(side.nats, nats)
    return group


def _by_latest_curve(side: Direction, epsilon: Fraction) -> Bounds:
    bracket = DeltaBracket(side.prover, epsilon)
    bracket.look()
    return bracket.bounds


def epsilons(
    once: Composition, counts: Iterable[int], delta: Fraction, direction: str, digits: int
) -> Iterator[tuple[int, Bounds]]:
    """Bounds on epsilon for each count of repeats of ``once``, in increasing order of the count."""
    ordered = sorted(set(counts))
    while ordered:
        band = [n for n in ordered if n <= 2 * ordered[0]]
        ordered = ordered[len(band) :]
        solvers = [Solver(once.repeat(n), direction, digits) for n in band]
        shared = _shared_lines(once, band, solvers, delta) if len(band) > _FEW else []
        for count in band:
            solver = solvers.pop(0)
            for side, line in zip(solver.directions, shared, strict=False):
                side.prover.adopt(Repeats(line, count))
            yield count, solver.epsilon(delta)


def _shared_lines(
    once: Composition, band: Sequence[int], solvers: Sequence[Solver], target: Fraction
) -> list[SharedLine]:
    """For each direction, a line planned for the middle of the band.

    A count that it serves too coarsely builds its own curve.
    """
    seconds = min(costs.SHARED_LINE, costs.SHARED_LINE_EACH * len(band))
    lines = _roomy_lines(solvers[len(band) // 2], target, seconds)
    return [SharedLine(once, line, band[-1]) for line in lines]


def _roomy_lines(solver: Solver, target: Fraction, seconds: float) -> Iterator[Line]:
    """For each direction, a line with room to spare, for as long as each is planned at that price."""
    for number, side in enumerate(solver.directions):
        spare = target - real_ends(side.escape)[1]
        if spare <= 0 or target == 1 or side.beyond(Fraction(0)):
            break
        level = log_of(spare)
        goal = level - (_SECOND_NATS if number else side.nats) - _BAND_NATS
        need = Need(side.add, *side.guess(level), level, goal, in_balls=True)
        best = None if sums.propose(side.composition, need) else vertical.propose(side.composition, need)
        if best is None or best.seconds > seconds:
            break
        line = best.recipe
        yield replace(
            line,
            period=_BAND_PERIOD * line.period,
            nodes=int(_BAND_NODES * line.nodes),
            nats=line.nats + _BAND_NATS,
            bits=line.bits + _BAND_BITS,
        )


def _narrowed(line: Line) -> Line:
    """The line in a narrower strip, and so with more nodes."""
    left, right = (line.t + _KEPT_STRIP * (edge - line.t) for edge in (line.left, line.right))
    period, nodes = line.period / _KEPT_STRIP, math.ceil(line.nodes / _KEPT_STRIP)
    return replace(line, left=left, right=right, period=period, nodes=nodes)


class GrowingRun:
    """Epsilon of a run that goes on. The transform of its first steps is kept, and only the later ones are
    evaluated again. ``outgrown`` says that the kept line fell short, so that a new one is due."""

    def __init__(self, first: Composition, delta: Fraction, digits: int) -> None:
        self.first, self.delta, self.digits, self.outgrown = first, delta, digits, False
        lines = _roomy_lines(Solver(first, "both", digits), delta, costs.SHARED_LINE)
        self._lines = [SharedLine(first, _narrowed(line), 1) for line in lines]

    def epsilon(self, later: Composition) -> Bounds:
        """Bounds on epsilon for the first steps and then ``later``, in the worse direction."""
        solver = Solver(Composition([*self.first.laws, *later.laws]), "both", self.digits)
        kept = [
            side.prover.adopt(Continued(line, later))
            for side, line in zip(solver.directions, self._lines, strict=False)
        ]
        bounds = solver.epsilon(self.delta)
        self.outgrown = not kept or solver.directions[0].prover.proof is not kept[0]
        return bounds
