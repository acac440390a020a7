"""A vertical line that is summed only around the peaks of |M|. Best for many discrete steps.

A lattice law's transform is periodic, and its n-th power is tiny but for narrow *teeth*. One such law
*leads*: the nodes between its teeth are bounded together. Each tooth is then either summed, or bounded by how
far the other laws are from their own peaks there. That scan is in exact integers, so it can cover millions.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import pairwise

import numpy as np
from flint import acb, arb, arb_poly

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.far import FarSum
from symdp.accounting.engine.methods.vertical import (
    Line,
    LineBounds,
    VerticalCurve,
    cutoff_bound,
    far_sums,
    nodes_at,
    transform_row,
    weighted,
)
from symdp.accounting.engine.methods.weights import PLAIN, Kernel
from symdp.accounting.laws.base import Recurrence, as_ball
from symdp.accounting.laws.discrete import Factored
from symdp.numeric.balls import ball, least_bound, precision
from symdp.numeric.discs import Integers
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import Entry, Term, recording

DIP_UNIT = 32  # a dip is rounded down to a multiple of 1/32 nat
_DEEPEST = 2**17  # units; a deeper dip counts as this
_TURN = 2**62  # a phase is a multiple of a turn over this
_PHASE_BITS = 192  # enough to place every tooth that can be scanned
_RUNG = 1.2  # the ratio of neighbouring angles at which a dip is tabulated, and of the heights of a group
_FINEST = 1e-9  # of a turn
_TABLE_RATIO = 8  # a table of dips serves from one height up to this many times as high
_BLOCK = 48  # nodes, at most
MOST_TEETH = 2**22


def teeth_bound(tooth: arb, period: arb, height: arb) -> arb:
    """Bound the terms of one tooth from a height on, given the sum of |M| over its nodes."""
    return 2 * tooth / (period * height * height)


def far_teeth_bound(tooth: arb, period: arb, height: arb, pitch: arb) -> arb:
    """Bound those of all teeth, ``pitch`` apart, after one that starts at this height."""
    return 2 * tooth / (period * height * pitch)


BETWEEN = Term("nodes between the teeth", "accounting.bound.line-cutoff", bound=cutoff_bound)
TEETH = Term("teeth left out", "accounting.bound.comb-teeth", bound=nodes_at)


class Dips:
    """By how many units the n-th power of a law is below ``peak``, at each distance from its own teeth."""

    def __init__(self, recurrence: Recurrence, count: int, height: float) -> None:
        top = recurrence.modulus(arb(0), height).upper()
        self.peak = top**count
        self.distances: list[int] = []
        self.units: list[int] = []
        distance = _TURN // 2
        while distance > _FINEST * _TURN and (not self.units or self.units[-1]):
            ratio = recurrence.modulus(2 * arb.pi() * distance / _TURN, height).upper() / top
            depth = (-count * DIP_UNIT * ratio.max(arb(2) ** -_DEEPEST).log()).lower().min(arb(_DEEPEST))
            self.distances.append(distance)
            self.units.append(
                max(int(depth.lower().floor().unique_fmpz() or 0), 0) if depth.is_finite() else 0
            )
            distance = int(distance / _RUNG)
        self.distances, self.units = [0, *self.distances[::-1]], [0, *self.units[::-1]]

    def at(self, distances: Integers) -> Integers:
        """The dips that hold from each distance on. A distance is in units of 1/_TURN of a turn."""
        rungs = np.searchsorted(np.array(self.distances), distances.clip(0), "right") - 1
        return np.array(self.units)[rungs]

    def sum_over_nodes(self, pitch: arb) -> arb:
        """Bound the sum of the power over the nodes of one turn, which has ``pitch`` of them."""
        steps = zip(pairwise(self.distances), self.units, strict=False)
        area = sum(((end - start) * (-arb(units) / DIP_UNIT).exp() for (start, end), units in steps), arb(0))
        return 2 * self.peak * (1 + area * pitch / _TURN)


@dataclass(frozen=True)
class Teeth:
    """The place of the law that leads, and the nodes of each tooth: ``blocks`` times ``length``."""

    lead: int
    blocks: int
    length: int

    @classmethod
    def covering(cls, lead: int, nodes: int) -> "Teeth":
        """Teeth of at least this many nodes."""
        blocks = -(-nodes // _BLOCK)
        return cls(lead, blocks, 2 * -(-nodes // (2 * blocks)))

    @property
    def half(self) -> int:
        """Half the nodes of a tooth."""
        return self.blocks * self.length // 2


class Ruler:
    """Where the teeth lie on one line, and what the laws that recur bound there. They are ``pitch`` apart."""

    def __init__(self, composition: Composition, line: Line, teeth: Teeth) -> None:
        self.composition, self.line, self.teeth = composition, line, teeth
        with precision(max(line.bits, _PHASE_BITS)), recording():
            found = (
                (place, law.recurrence(line.t, composition.bound_nats))
                for place, (law, _) in enumerate(composition.laws)
            )
            self.recurrences = {place: own for place, own in found if own}
            # Each law's own factor is under its place, and any further ones under numbers past the places.
            self.factors = {
                place: (own, composition.laws[place][1]) for place, own in self.recurrences.items()
            }
            further = [
                (factor, count)
                for own, count in self.factors.values()
                if isinstance(own, Factored)
                for factor in own.factors
            ]
            self.factors |= dict(enumerate(further, len(composition.laws)))
            self._spacings = {place: as_ball(own.spacing) for place, (own, _) in self.factors.items()}
            if teeth.lead not in self.recurrences:
                raise ValueError("the law that leads has no teeth")
            self.pitch = line.period / self._spacings[teeth.lead]
        # The first tooth is summed from node 0 on, and so reaches twice as far as the others.
        if not (teeth.half > 2 and teeth.length % 2 == 0 and 3 * teeth.half + 2 < self.pitch < 2**40):
            raise ValueError("the teeth overlap")
        self._lead, self._tables = teeth.lead, dict[tuple[int, int], Dips]()

    def _dips(self, place: int, number: int) -> Dips:
        """A table that holds from the tooth with this number on."""
        level = (
            _TABLE_RATIO ** ((max(number, 1).bit_length() - 1) // (_TABLE_RATIO.bit_length() - 1))
            if number
            else 0
        )
        recurrence, count = self.factors[place]
        level *= recurrence.fades
        if (place, level) not in self._tables:
            self._tables[place, level] = Dips(recurrence, count, self.height(level))
        return self._tables[place, level]

    def group_bound(self, numbers: range) -> arb:
        """Bound the terms of each tooth of a group, without the dips and the laws that do not recur."""
        return teeth_bound(self.tooth(numbers.start), arb(self.line.period), arb(self.height(numbers.start)))

    def far_bound(self, last: int) -> arb:
        """Bound the terms of all the teeth after one, without the laws that do not recur."""
        period = arb(self.line.period)
        return far_teeth_bound(
            self.tooth(last), period, arb(self.height(last)), 2 * arb.pi() * self.pitch / period
        )

    def blocks(self, numbers: Sequence[int]) -> Blocks:
        """The nodes of the first tooth, and of those with these increasing, positive numbers."""
        teeth = self.teeth
        with precision(_PHASE_BITS):
            centres = (
                int((number * self.pitch + 0.5).mid().floor().unique_fmpz() or 0) for number in numbers
            )
            firsts = [0, *(centre - teeth.half for centre in centres)]
        return Blocks(
            tuple(first + k * teeth.length for first in firsts for k in range(teeth.blocks)), teeth.length
        )

    def height(self, number: int) -> float:
        """A little less than the height of the first node of a tooth, or of the first node left out."""
        nodes = (number * self.pitch - self.teeth.half - 1).max(arb(2 * self.teeth.half))
        return replace(self.line, nodes=int(float(nodes.lower()))).height

    def between(self, others: arb) -> arb:
        """Bound |M| between the teeth, given a bound on the product of the laws that do not recur."""
        lead, height = self._lead, self.height(0)
        angle = 2 * arb.pi() * (self.teeth.half - 1) / self.pitch
        for place, own in self.recurrences.items():
            others *= (
                own.modulus(angle if place == lead else arb(0), height).upper()
                ** self.composition.laws[place][1]
            )
        return others

    def tooth(self, number: int) -> arb:
        """Bound the sum over any tooth from this one on of the laws that recur, if none but the lead dips."""
        peaks = (self._dips(place, number).peak for place in self.factors if place != self._lead)
        return math.prod(peaks, start=self._dips(self._lead, number).sum_over_nodes(self.pitch))

    def dips(self, numbers: range) -> Integers:
        """The units by which the other laws dip, all over each of these teeth."""
        total, lead = np.zeros(len(numbers), np.int64), self._spacings[self._lead]
        for place, spacing in self._spacings.items():
            if place == self._lead:
                continue
            with precision(_PHASE_BITS):
                turns = spacing / lead * _TURN
                whole = turns.mid().floor()
                reach = (self.teeth.half + 1) * spacing / self.line.period * _TURN
                slack = (reach + numbers.stop * abs(turns - whole)).upper()
                if not slack < _TURN // 2:
                    continue
                step, margin = int(whole.unique_fmpz() or 0) % _TURN, int(slack.ceil().unique_fmpz() or _TURN)
            # Unsigned products wrap around, which is arithmetic modulo a multiple of the turn.
            phases = (
                np.arange(numbers.start, numbers.stop, dtype=np.uint64) * np.uint64(step) % np.uint64(_TURN)
            ).astype(np.int64)
            total += self._dips(place, numbers.start).at(np.minimum(phases, _TURN - phases) - margin)
        return total.clip(max=_DEEPEST)


def groups(last: int) -> Iterator[range]:
    """The numbers from 1 to ``last``, in groups of teeth at similar heights."""
    start = 1
    while start <= last:
        stop = min(max(int(_RUNG * start), start + 1), last + 1)
        yield range(start, stop)
        start = stop


def fading(ruler: Ruler, envelopes: Sequence[tuple[int, int]]) -> Callable[[int], arb]:
    """Bound the laws that do not recur, from each tooth on. ``envelopes`` are (place, tooth) to prove."""
    composition, t, nats = ruler.composition, ruler.line.t, ruler.composition.bound_nats
    with recording():
        known = {
            place: [(0, law.mgf_bound(t, nats).upper() ** count)]
            for place, (law, count) in enumerate(composition.laws)
            if place not in ruler.recurrences
        }
        for place, number in envelopes:
            law, count = composition.laws[place]
            if place in known:
                known[place].append(
                    (number, law.mgf_envelope(t, ruler.height(number), nats).upper() ** count)
                )
    return lambda number: math.prod(
        (least_bound(bound for start, bound in own if start <= number) for own in known.values()),
        start=arb(1),
    )


def unsummed(ruler: Ruler, others: Callable[[int], arb], summed: Sequence[int], last: int) -> arb:
    """Bound the teeth up to the ``last`` at the threshold 0, but for those ``summed``, which are in order."""
    total = arb(0)
    for numbers in groups(last):
        start, stop = (bisect_left(summed, end) for end in (numbers.start, numbers.stop))
        dips = np.delete(ruler.dips(numbers), [k - numbers.start for k in summed[start:stop]])
        if len(dips):
            total += ruler.group_bound(numbers) * others(numbers.start) * _sum_of_dips(dips)
    return total


@dataclass(frozen=True)
class Comb:
    """The recipe: a line, its teeth, the numbers of those ``summed``, and of the ``last`` that is scanned."""

    line: Line
    teeth: Teeth
    summed: frozenset[int]
    last: int
    envelopes: tuple[tuple[int, int], ...] = ()

    def curve(self, composition: Composition, add: bool) -> "CombCurve":
        with precision(self.line.bits):
            return CombCurve(composition, add, self.nodes(composition))

    def nodes(self, composition: Composition, kernels: Sequence[Kernel] = (PLAIN,)) -> "CombNodes":
        """The sum and the bounds, at the precision in force. For the ``kernels``, see ``far_sums``."""
        if not 0 < self.last <= MOST_TEETH:
            raise ValueError(f"a scan needs between 1 and {MOST_TEETH} teeth")
        line, ruler = self.line, Ruler(composition, self.line, self.teeth)
        summed = sorted(number for number in self.summed if 0 < number <= self.last)
        blocks, others = ruler.blocks(summed), fading(ruler, self.envelopes)
        teeth = ruler.far_bound(self.last) * others(self.last) + unsummed(ruler, others, summed, self.last)
        bounds = LineBounds(
            composition.mgf_bound(line.left), composition.mgf_bound(line.right), ruler.between(others(0))
        )
        near, far = line.near(blocks), far_sums(composition, line, blocks, kernels)
        weights = weighted(transform_row(composition, line, near), line, near)
        return CombNodes(replace(line, nodes=2 * self.teeth.half), weights, bounds, near, teeth, far)


@dataclass(frozen=True)
class CombNodes:
    """The weights at the nodes of some blocks. The line ends, and the envelope starts, at the first gap."""

    line: Line
    weights: list[acb]
    bounds: LineBounds
    blocks: Blocks
    teeth: arb
    far: Sequence[FarSum | None]


class CombCurve(VerticalCurve):
    """delta(epsilon) from the nodes of some teeth."""

    method = "vertical line, at its peaks"

    def __init__(self, composition: Composition, add: bool, nodes: CombNodes) -> None:
        super().__init__(
            composition, add, nodes.line, nodes.weights, nodes.bounds, nodes.blocks, nodes.far[0]
        )
        self._teeth = nodes.teeth

    def left_out(self, threshold: Fraction, scale: arb) -> list[Entry]:
        between = BETWEEN(self._bounds.envelope, self._line, ball(threshold))
        return [between.times(scale), TEETH(self._teeth, self._line, ball(threshold)).times(scale)]


def _sum_of_dips(dips: Integers) -> arb:
    """Bound the sum of exp(-dip). Dips much deeper than the least are counted together."""
    least = int(dips.min())
    counts = np.bincount((dips - least).clip(max=DIP_UNIT * (len(dips).bit_length() + 1)))
    return arb_poly(counts.tolist())((-arb(1) / DIP_UNIT).exp()) * (-arb(least) / DIP_UNIT).exp()
