"""Choose the hyperbola of the bent contour: its vertex, its angle, its step and its length."""

import math
from bisect import bisect_left
from dataclasses import replace
from itertools import product

import numpy as np
from flint import arb

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import Atoms
from symdp.accounting.engine.methods.bent import Bend, remove_atoms, split_laws, term_shifts
from symdp.accounting.engine.methods.hyperbola import Growth, cutoff_bound, edge_error, kernel_mass
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.sums import MARGIN, atom_counts
from symdp.accounting.engine.search.tilts import BITS_PER_NAT, ROUGH_BITS, guard_bits, heights
from symdp.accounting.engine.search.vertical import POWER_NATS
from symdp.accounting.laws import rays
from symdp.accounting.laws.base import SeriesPiece, as_ball
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.rays import Hyperbola, SectorBound, taylor_reach
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log

# The angles, widest first. A wide one allows a long step, but the pieces grow in its sector.
_OMEGAS = (0.26, 0.22, 0.18, 0.14, 0.1, 0.06, 0.035, 0.02, 0.01)
_WIDTH_SHARE = 0.25  # what the width of the strip costs, as a share of the nats to be won
_MOST_TERMS = 5000  # each term of M keeps a row of values
_MOST_EPSILON = 10**15  # beyond it, floats cannot place a vertex beside a pole
_MOST_ATOM_NATS = 3000  # for the atoms that a plan is made with
_NARROW, _SLIVER = 1 / 4, 1e-4  # a range this narrow beside its start may miss its goal on this share of it
_WIDE_SLIVER = 1e-7  # a wider one only on this share, which hundreds of points seldom hit, and not at an end
_HOPELESS_NATS = 1e6

# The vertex. "Room" is 1 over the largest distance from a shift to the threshold.
_BETWEEN_POLES = 0.47  # at most this far left of 0: not quite the middle, where the strip's edge could be -1
_FARTHEST_LEFT = 1e4
_FAR_ROOMS, _NEAR_ROOMS = 10, 3  # the other vertices that are tried with Laplace steps
_LITTLE_ROOM = 0.05  # below this the sum cancels so much that the vertex should be as far right as it can
_SADDLE_SHARES = (1.01, 0.51)  # just off the saddle point and its half, which may be on a pole
_SADDLE_GAIN = 1 / 4  # the saddle point is tried if it saves this share of the nats, and _LEAST_NATS more

_LEAST_NATS = 5
_SKETCH_NATS = 20  # the sketches reach this far below the goal
_PIECE_MARGIN = 2  # nats
_STEP_NATS = 3  # two edges of a ray's strip, whose mass is proved only to a small factor
_PLAIN_NATS = 1.6  # a step for at most this many times the nats asked leaves a narrower angle nothing to gain
_TRIAL_NATS = 100  # a trial step damps each edge by exactly this much, which shows the edges' mass
_LENGTHS = [1.05**k for k in range(124)]  # in y, up to 400
_TAYLOR_NATS = 2  # times the Taylor reach: what those alternating sums lose
_SPARE_BITS = -53  # on top of the guard bits, which the margins of the nats make needless
_LEAST_BITS = 64  # fewer are no quicker
_ALIVE_SHARE = 1 / 4  # of the nodes: a threshold that is not right beside a shift damps the others
_SERIES_PAIRS = 20  # a series at one node takes about as long as this many nodes of a ray
_WINDOW_SLACK, _WIDEST_WINDOW = 0.3, 6  # in r: the nodes between the Taylor sum and the dead ones


class _Planner:
    """Sizes a hyperbola from float sketches of the pieces, put through the same bounds as the proof."""

    def __init__(self, composition: Composition, need: Need, atoms: Atoms) -> None:
        self.composition, self.need, self.atoms, self.laws = (
            composition,
            need,
            atoms,
            split_laws(composition)[1],
        )
        low, high = map(ball, need.thresholds)
        factors = [[at for at, _ in atoms.points], *(term_shifts(*law) for law in self.laws)]
        shifts = [shift for term in product(*factors) if (shift := sum(term, arb(0))) < high]
        self.terms = len(shifts)
        if not need.add and (greatest := composition.greatest(False)) is not None:
            # A small delta puts epsilon just under the greatest loss. Above it the curve needs no contour.
            shifts = [shift for shift in shifts if shift < as_ball(greatest)]
        # Right beside a shift the contour must be very long. A search comes back if its answer is there.
        sliver = (high - low) * _WIDE_SLIVER
        gaps = (sliver.min(high - shift) if shift > low else low - shift for shift in shifts)
        nearest = min((gap.lower() for gap in gaps), default=arb(1)).max(arb(0))
        if need.high - need.low < _NARROW * need.low:
            nearest = nearest.max(((high - low) * _SLIVER).mid())
        self.reach = nearest, max(((high - shift).upper() for shift in shifts), default=arb(1))

    def vertices(self) -> list[float]:
        """Just left of a pole, which suits an ordinary delta, and near the saddle point, for a tiny one."""
        limit = min(piece.greatest_tilt for pieces, _ in self.laws for piece in pieces)
        t, found = heights(self.composition, self.need)
        saddle, room = float(t[found.argmin()]), 1 / float(self.reach[1])
        between = limit > 0 and not self.need.add
        usual = -min(room, _BETWEEN_POLES) if between else -1 - min(2 * room, _FARTHEST_LEFT)
        others = [usual - _FAR_ROOMS * room] if limit < 0 else []
        if limit < 0 and room < _LITTLE_ROOM and not self.need.add:
            others.append(limit - _NEAR_ROOMS * room)
        gain = found[np.abs(t - usual).argmin()] - found.min()
        if gain > _SADDLE_GAIN * max(found.min(), 0) + _LEAST_NATS:
            others += [x for share in _SADDLE_SHARES if (x := share * saddle) < limit and x not in (0, -1)]
        return [usual, *others]

    def propose(self, vertex: float, omega: float) -> Proposal[Bend] | None:
        """The hyperbola with this vertex and angle that meets the need."""
        need, reach = self.need, self.reach
        base = float(need.log_weight(np.array([vertex]))[0]) - need.goal + MARGIN
        rough = max(need.level - need.goal, -need.goal) + _SKETCH_NATS
        sketches = [[RaySketch(piece, vertex, omega, rough) for piece in pieces] for pieces, _ in self.laws]
        growth = Growth.of(
            vertex, self.atoms, self.laws, [list(map(sketched_bound, own)) for own in sketches]
        )
        depth = max(base + rough_log(growth.at_vertex), 0) + _LEAST_NATS
        if not depth < _HOPELESS_NATS:
            return None
        scale = _WIDTH_SHARE * depth / (float(reach[1]) * math.sin(2 * omega))
        trial = Hyperbola(vertex, scale, omega, 2 * math.pi * omega / _TRIAL_NATS, 1)
        outer = base + rough_log(edge_error(trial, growth, reach)) + _TRIAL_NATS
        nats = max(base + rough_log(growth.peak(trial, arb(omega), 0.0, reach)), 0) + _PIECE_MARGIN
        # The errors of the pieces are weighed by the kernel, which is small on a contour far from the poles.
        crossing = vertex + trial.offset(arb(omega), arb(0)).real
        kernel = rough_log(kernel_mass(crossing, arb(omega))) + 1
        nats += min(max(-math.log(scale), 0), max(kernel, _PIECE_MARGIN - nats)) + POWER_NATS * math.log(
            self.composition.steps
        )
        every = [sketch for own in sketches for sketch in own]
        inner = nats + max(own.log_mass(rays.STEEPEST_RAY) - own.log_size() for own in every) + _STEP_NATS
        if not max(outer, inner) < _HOPELESS_NATS:
            return None
        step = 2 * math.pi * omega / max(outer, inner, _LEAST_NATS)

        def cut_at(length: float) -> Hyperbola:
            return replace(trial, step=step, nodes=math.ceil(length / step) + 1)

        def enough(length: float) -> bool:
            return base + rough_log(cutoff_bound(cut_at(length), growth, reach)) < 0

        if (place := bisect_left(_LENGTHS, True, key=enough)) == len(_LENGTHS):
            return None
        contour, length = cut_at(_LENGTHS[place]), _LENGTHS[place]
        # Left of both poles, the residues of the remove direction cancel by exp(epsilon).
        cancelled = max(float(need.high), 0) if vertex < -1 and not need.add else 0
        bits = int(BITS_PER_NAT * (inner + _TAYLOR_NATS * taylor_reach(nats) + length + cancelled))
        bits += guard_bits(self.composition, vertex, need) + _SPARE_BITS
        bend = Bend(contour, nats, max(-need.goal, 0) + MARGIN, max(bits, _LEAST_BITS))
        return Proposal(self._seconds(bend, every), bend)

    def _seconds(self, bend: Bend, sketches: list[RaySketch]) -> float:
        contour, nats = bend.contour, bend.nats
        window = min(math.log(nats / contour.omega / taylor_reach(nats)) + _WINDOW_SLACK, _WIDEST_WINDOW)
        seconds = costs.bent_sum(contour.nodes, self.terms, bend.bits)
        seconds += self.need.points * costs.bent_value(_ALIVE_SHARE * contour.nodes)
        for sketch in sketches:
            if isinstance(sketch.piece, SeriesPiece):
                seconds += costs.ray(0, _SERIES_PAIRS, contour.nodes, nats, bend.bits)
                continue
            spans = sketch.spans(rays.NODE_RAY, sketch.log_size() - nats - rays.SPAN_NATS)
            nodes = sum(end - start for start, end in spans) / contour.step
            seconds += costs.ray(nodes, min(window / contour.step, nodes), contour.nodes, nats, bend.bits)
        return seconds


def sketched_bound(sketch: RaySketch) -> SectorBound:
    """What ``RayRule.sector_bound`` will about give."""
    return SectorBound(*(arb(value).exp() for value in sketch.log_sector(rays.SECTOR_RAY)))


def propose(composition: Composition, need: Need) -> Proposal[Bend] | None:
    """The cheapest hyperbola that meets the need, if every law is discrete or can be written in pieces."""
    discretes, laws = split_laws(composition)
    if not laws or not all(pieces for pieces, _ in laws) or need.high > _MOST_EPSILON:
        return None
    atom_nats, bits = max(-need.goal, 0) + MARGIN, guard_bits(composition, 1, need) + ROUGH_BITS
    branches = math.prod(count + 1 for pieces, count in laws if len(pieces) > 1)
    atoms, products = atom_counts(discretes, atom_nats)
    if branches > _MOST_TERMS or atoms * branches > _MOST_TERMS or products > costs.PLANNED_PRODUCTS:
        return None
    proposals: list[Proposal[Bend]] = []
    with precision(int(BITS_PER_NAT * min(atom_nats, _MOST_ATOM_NATS)) + bits):
        planner = _Planner(composition, need, remove_atoms(discretes, need.add, atom_nats))
    with precision(bits), np.errstate(all="ignore"):
        for vertex in planner.vertices():
            previous = math.inf
            for proposal in filter(None, (planner.propose(vertex, omega) for omega in _OMEGAS)):
                if proposal.seconds > previous:
                    break
                proposals.append(proposal)
                previous, contour = proposal.seconds, proposal.recipe.contour
                if 2 * math.pi * contour.omega / contour.step < _PLAIN_NATS * (need.level - need.goal):
                    break
    return cheapest(proposals)
