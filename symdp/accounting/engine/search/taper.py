"""Choose a tapered line: which losses count as crowded, and how slowly the line fades."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from flint import arb

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.comb import MOST_TEETH, Ruler, Teeth
from symdp.accounting.engine.methods.taper import Crowd, Taper, far_angle, last_tooth
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import comb, vertical
from symdp.accounting.engine.search.crowds import Listing, Rays, wide_laplace
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.sums import spread
from symdp.accounting.laws.base import Split
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import Floats, rough_log
from symdp.numeric.ledger import recording
from symdp.numeric.turns import cached_property

_FIRST_REACH, _GAP_REACH = 1 / 12, 1 / 4  # of the distance between atoms, and then of that to the nearest one
_REACH_FALL, _REACHES, _UNSPLIT_REACHES = 2.5, 9, 3  # with no law split, a reach changes only the tilts
_STALLED = 0.75  # a crowd that keeps this share of its width when the reach falls is as narrow as it gets
_LEAST_HEIGHT = 0.5  # over the reach
_TILTS = 2.0 ** np.arange(-3.0, 10.0, 1.25)  # the Chernoff bounds are tried at these tilts over the reach
_TYPICAL = 3  # the place among them at which a law is judged to need a split or not
_STRETCHES = np.linspace(1, 2, 11)  # of the period, to move the aliases away from the crowds
_FEW_ATOMS = 3000  # more are too dense for that to help
_LEAST_NODES = 8
_SECANT_STEPS, _SECANT_NATS = 8, 0.2
_MOST_STOP = 1e9  # nodes, summed or not
_FARTHEST = 1e11  # periods
_MARGIN, _CROWD_MARGIN = 2.5, 1.2  # nats below the goal: for each kind of stray, and for the crowds
_SKIPPED_SHARE = 0.2  # of the goal, for the teeth that are not summed
_LEAST_SCANNED = 5000  # nodes: fewer do not repay a scan of their teeth
_LEAST_SHARE = 0.1  # of the nodes that such a scan leaves

# What is compared: the lengths of an average, the counts of averages, and the heights over the least one.
_LENGTHS = np.unique(np.ceil(2 * 1.25 ** np.arange(85.0)))
_TIMES = np.unique(np.ceil(1.2 ** np.arange(34.0)))
_RISES = 1.2 ** np.arange(100.0)
_RUNG, _RUNGS = 1.12, 170  # atoms are counted at distances of half a period over these powers


class _Planner:
    """Tapers on one line. With ``listing`` there is a crowd for each atom, and otherwise one for them all."""

    def __init__(self, composition: Composition, need: Need, line: Line, listing: bool, gap: float) -> None:
        self.composition, self.need, self.line, self.listing = composition, need, line, listing
        self.low, self.high = map(float, need.thresholds)
        self.atom_laws = comb.with_atoms(composition)
        self.unsplit, self.gap, self.width = False, math.inf, math.inf
        self._logs = logs = comb.log_mgfs(composition, line.t)
        self.depth = max(sum(logs) - line.log_cutoff, 0) + _MARGIN
        self.laplace, self.room = (
            wide_laplace(composition, line, self.depth, gap) if listing else ([], line.period / 2)
        )
        listed = [k for k, step in enumerate(composition.laws) if listing and step in composition.discrete]
        self.log_discrete = sum(logs[place] for place in listed)
        self.places = [place for place in range(len(logs)) if place not in listed + self.laplace]

    def rays(self, reach: float) -> Rays:
        least = max(_LEAST_HEIGHT / reach, 2 * math.pi * _LEAST_NODES / self.line.period)
        return Rays(self.composition, self.laplace, self.line.t, reach, least)

    @cached_property
    def atoms(self) -> Listing | None:
        if not self.listing:
            return Listing()
        rays = self.rays(_FIRST_REACH * self.room)
        if not rays.height * self.line.period < _MOST_STOP:
            return None
        nats = max(self.depth - math.log(rays.height), _MARGIN)
        return Listing.of(self.composition, self.line.t, rays, nats)

    @cached_property
    def teeth(self) -> tuple[Teeth, float] | None:
        return next(comb.best_teeth(self.composition, self.line), None)

    def discrete_width(self) -> float:
        """The least width of a crowd that holds the discrete laws."""
        unit, t = self.line.period, self.line.t
        return unit * max(
            (spread(*step, t, unit, self.depth) for step in self.composition.discrete), default=0
        )

    def least_seconds(self, reach: float) -> float:
        """No taper with this reach is quicker."""
        nodes = min(_LEAST_HEIGHT / reach * self.line.period, _MOST_STOP)
        summed = nodes * (2 * self.teeth[0].half / self.teeth[1] if self.teeth else 1)
        summed *= _LEAST_SHARE if self.teeth and self.atom_laws > 1 else 1
        if summed > vertical.MOST_NODES or nodes >= _MOST_STOP:
            return math.inf
        return summed * costs.FADED_NODE

    def _near(self, reach: float, tilts: Floats, rays: Rays) -> tuple[dict[int, Split], Floats]:
        """The splits that help, and the logarithm of the near part at each tilt."""
        splits, total = {}, np.zeros(len(tilts))
        for place in self.places:
            law, count = self.composition.laws[place]
            logs = count * law.log_mgf(tilts)
            if split := law.split(self.line.t, reach, self.composition.bound_nats):
                own = count * np.array([rough_log(split.near(float(u))) for u in tilts])
                typical = [1 + _TYPICAL, 1 + len(_TILTS) + _TYPICAL]
                if not (logs[typical] <= own[typical] + 1).all():
                    splits[place], logs = split, own
            total += logs
        for place, ends in rays.ends.items():
            total += self.composition.laws[place][1] * np.array(
                [rough_log(ends.near(float(u))) for u in tilts]
            )
        return splits, total

    def _period(self, atoms: Listing, centre: float, half: float, least_share: float) -> float:
        """A slightly longer period, of which the distance to the nearest atom is the greatest share."""
        periods, heavy = self.line.period * _STRETCHES, atoms.shares > least_share
        if len(heavy) > _FEW_ATOMS:
            periods = periods[:1]
        elif (
            heavy.sum() > 1 and 0 < (spacing := np.median(np.diff(np.sort(atoms.losses[heavy])))) < periods[0]
        ):
            # A whole number of spacings puts every alias at the same place between two atoms.
            periods = np.append(periods, spacing * math.ceil(periods[0] / spacing))
        periods = np.array([vertical.in_step(self.composition, own) for own in periods.tolist()])
        gaps = np.array([atoms.distances(centre, own)[heavy].min(initial=own / 2) for own in periods])
        best = ((gaps - half) / periods**2).argmax()
        self.gap = float(gaps[best])
        return float(periods[best])

    def propose(self, atoms: Listing, reach: float, within: float) -> Proposal[Taper] | None:
        line, moves, rays = self.line, _TILTS / reach, self.rays(reach)
        if rays.height == math.inf:
            return None
        tilts = line.t + np.concatenate(([0], -moves, moves))
        splits, logs = self._near(reach, tilts, rays)
        self.unsplit = not (splits or any(cut for _, cut in rays.cuts))

        def excess(heights: Floats) -> Floats:
            """By how many nats the plain cut-off bound on the near part is above the goal."""
            every = self.log_discrete + rays.log_total(heights)
            return np.asarray(logs[0] + every - np.log(math.pi * heights) - line.log_cutoff)

        # Where each Chernoff bound on the near part meets what is allowed.
        nats = max(float(excess(np.array([rays.height]))[0]), 0) + _MARGIN
        reaches = np.nan_to_num((logs[1:] - logs[0] + nats).reshape(2, -1) / moves, nan=np.inf)
        left, right = reaches.argmin(axis=1)
        high = float(reaches[1, right])
        ends = min(-float(reaches[0, left]), high), high
        self.width = high - ends[0]
        centre, half = (self.low + self.high - sum(ends)) / 2, (self.high - self.low + high - ends[0]) / 2
        if not (half < line.period and math.isfinite(nats)):
            return None
        period = self._period(atoms, centre, half, math.exp(-nats))
        heights, gaps = (
            max(rays.height, self._damping_height(splits, nats)) * _RISES,
            atoms.distances(centre, period) - half,
        )
        if not (
            fading := _fading(gaps / period, atoms.shares, heights * period / (2 * math.pi), excess(heights))
        ):
            return None
        line, length, times = replace(line, period=period, nodes=fading[0]), *fading[1:]
        crowd = Crowd(
            reach,
            frozenset(splits),
            ends,
            (float(line.t - moves[left]), float(line.t + moves[right])),
            max(float(excess(np.array([line.height]))[0]), 0) + _MARGIN if self.listing else None,
            rays.cuts,
            atoms.apart,
        )
        taper = Taper(line, length, times, crowd)
        close, whole = (
            int((gaps < period * far_angle(length) / (2 * math.pi)).sum()),
            replace(line, nodes=taper.stop),
        )
        fixed = costs.crowds(atoms.products, atoms.few + close, len(splits) + len(rays.cuts))
        return cheapest(
            vertical.priced(
                self.composition,
                self.need,
                own,
                whole,
                nodes,
                fixed + scan + nodes * costs.FADED_NODE,
                own.teeth.length if own.teeth else 0,
            )
            for own, nodes, scan in self._with_teeth(taper, within)
            if nodes <= vertical.MOST_NODES
        )

    def _with_teeth(self, taper: Taper, within: float) -> Iterator[tuple[Taper, int, float]]:
        """The taper with each kind of teeth, the nodes that it sums, and the seconds that the teeth add."""
        yield taper, taper.stop, 0.0
        if not self.teeth:
            return
        stretch = taper.line.period / self.line.period
        teeth = Teeth.covering(self.teeth[0].lead, math.ceil(2 * stretch * self.teeth[0].half))
        if stretch * self.teeth[1] <= 3 * teeth.half + 3:
            return
        ruler = Ruler(self.composition, taper.line, teeth)
        last = last_tooth(ruler, taper.stop)
        nodes, scan = 2 * teeth.half * (last + 1), comb.scan_seconds(ruler, last)
        yield replace(taper, teeth=teeth), nodes, 0.0
        quick = last <= MOST_TEETH and scan < max(costs.SCAN_SHARE * within, costs.QUICK_SCAN)
        if quick and nodes > _LEAST_SCANNED and len(ruler.factors) > 1:
            others = sum(own for place, own in enumerate(self._logs) if place not in ruler.recurrences)
            summed = comb.heavy_teeth(ruler, partial(_level, others), last, _SKIPPED_SHARE, within)
            if summed is not None:
                some = replace(taper, teeth=teeth, summed=frozenset(summed.tolist()))
                yield some, 2 * teeth.half * (len(summed) + 1), scan + costs.comb(len(ruler.factors), 0)

    def _damping_height(self, splits: dict[int, Split], nats: float) -> float:
        """The height after which every far part is negligible. Each falls exponentially with it."""
        height = 0.0
        for place, split in splits.items():
            steps = len(splits) * self.composition.laws[place][1]
            height = max(height, _height_where(split.far, rough_log(split.near(self.line.t) / steps) - nats))
        return height


def _level(value: float, number: int) -> float:
    """The laws that do not recur get no envelope in a taper, and so have one bound at every tooth."""
    return value


def _fading(gaps: Floats, shares: Floats, nodes: Floats, excess: Floats) -> tuple[int, int, int] | None:
    """The nodes, the length and the times of the shortest taper that damps these crowds enough.

    The ``gaps`` are in periods. Each count of ``nodes`` leaves its ``excess`` for the averages to take off.
    """
    rungs = np.ceil(np.log(2 * gaps.clip(_RUNG**-_RUNGS / 2, 1 / 4)) / -math.log(_RUNG)).astype(int)
    masses = np.bincount(rungs, shares)
    rungs = np.flatnonzero(masses)
    sines = np.where(rungs < _RUNGS, np.sin(np.minimum(math.pi / _RUNG**rungs, math.pi / 2)), 0)
    sines = np.append(
        np.tile(sines, (len(_LENGTHS), 1)), np.sin([[far_angle(own)] for own in _LENGTHS]), axis=1
    )
    gains = np.log(np.maximum(_LENGTHS[:, None] * sines / 2, 1))
    left = np.log(np.exp(-_TIMES[:, None, None] * gains) @ np.append(masses[rungs], 1))
    picks = np.searchsorted(-excess, left + _CROWD_MARGIN)
    stops = np.append(np.ceil(nodes) + 1, math.inf)[picks] + _TIMES[:, None] * (_LENGTHS - 1)
    times, length = np.unravel_index(stops.argmin(), stops.shape)
    if not stops[times, length] < _MOST_STOP:
        return None
    return math.ceil(nodes[picks[times, length]]) + 1, int(_LENGTHS[length]), int(_TIMES[times])


def _height_where(far: Callable[[float], arb], log_goal: float) -> float:
    """Where a sum of falling exponentials reaches its goal, by the secant method on its logarithm."""
    (before, above), height = (0.0, rough_log(far(0.0)) - log_goal), 1.0
    for _ in range(_SECANT_STEPS):
        miss = rough_log(far(height)) - log_goal
        if not miss < above:
            return math.inf if miss > 0 else height
        if abs(miss) < _SECANT_NATS or miss == -math.inf:
            break
        before, above, height = height, miss, height + miss * (height - before) / (above - miss)
        if miss < 0:
            break
    return max(height, 0.0)


def _best_reach(planner: _Planner, within: float) -> Proposal[Taper] | None:
    line, best, reach = planner.line, None, _FIRST_REACH * planner.room
    if max(-planner.low, planner.high) > _FARTHEST * line.period or not reach > 0:
        return None
    # No crowd is farther from the threshold than half of the period, and seldom much farther than the room.
    if planner.high - planner.low >= min(line.period / 2, 4 * planner.room):
        return None
    if not planner.listing and planner.discrete_width() > line.period / 2:
        return None
    for fall in range(_REACHES):
        within = min(within, best.seconds) if best else within
        if not planner.least_seconds(reach) < within or not planner.atoms:
            break
        before, proposal = planner.width, planner.propose(planner.atoms, reach, within)
        if best and not (proposal and proposal.seconds < best.seconds):
            break
        best = proposal
        if (best and best.short) or (planner.unsplit and not best and fall >= _UNSPLIT_REACHES):
            break
        # No narrower crowd helps if an atom is inside the window.
        covered = max(2 * planner.gap, planner.width) < planner.high - planner.low
        if not best and (covered or _STALLED * before < planner.width < math.inf):
            break
        wanted = _GAP_REACH * planner.gap
        roomy = best and not fall and wanted > _REACH_FALL * reach
        reach = wanted if roomy else max(min(reach / _REACH_FALL, wanted), reach / _REACH_FALL**3)
    return best


def _planners(composition: Composition, need: Need, line: Line) -> Iterator[_Planner]:
    """With the atoms listed; with more of them, if the threshold proved near one; and with none."""
    yield (first := _Planner(composition, need, line, True, math.inf))
    if first.gap < first.room:
        finer = _Planner(composition, need, line, True, first.gap)
        if finer.laplace != first.laplace:
            yield finer
    if len(first.places) < len(composition.laws):
        yield _Planner(composition, need, line, False, math.inf)


def propose(composition: Composition, need: Need, within: float = math.inf) -> Proposal[Taper] | None:
    """The cheapest tapered line, if the thresholds keep clear of the crowded losses.

    One that takes more than ``within`` seconds need not be found.
    """
    best: Proposal[Taper] | None = None
    for line in comb.lines(composition, need):
        with precision(line.bits), recording(), np.errstate(all="ignore"):
            for planner in _planners(composition, need, line):
                best = cheapest([best, _best_reach(planner, min(within, best.seconds) if best else within)])
                if best and (best.short or best.seconds < costs.GOOD_METHOD_EACH * composition.effort):
                    return best
    return best
