"""Choose the teeth of a line: which law leads, how wide they are, and which of them are summed."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from itertools import islice

import numpy as np
from flint import arb

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.comb import DIP_UNIT, MOST_TEETH, Comb, Ruler, Teeth, groups
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.laws.base import as_ball
from symdp.accounting.laws.discrete import Discrete
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import Lattice
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.discs import Integers
from symdp.numeric.ledger import recording

_LINES_TRIED, _ALIKE_NATS = 2, 10  # lines whose tilts differ by this little over a period are not both tried
_BETWEEN_MARGIN = 3  # nats below the goal for the nodes between the teeth, which are cheap to push down
_WIDTH_TOLERANCE = 1.08
_LEAST_HALF, _LONGEST_PITCH = 4, 1e11  # nodes
_FAR_SHARE, _SCAN_SHARE = 0.15, 0.45  # of the goal, for the teeth past the scan and for those it leaves out
_LEVEL_RATIO = 2  # envelopes are sketched at teeth whose numbers are powers of this
_MOST_ENVELOPES, _WORTHWHILE_NATS = 4, 0.7  # for each law, and the decay for which one more is proved
_SCAN_RATIO = 1.3  # a scan is lengthened by this until it is long enough
_MOST_SUMMED = 2**21  # nodes: each block is placed in balls
_LIGHT = 0.02  # teeth whose bounds together cannot reach this share of the goal are not even sorted


def lines(composition: Composition, need: Need) -> Iterator[Line]:
    """The lines that are worth planning a comb or a taper on."""
    tilts: list[float] = []
    for line in vertical.shallow_candidates(composition, need, _LINES_TRIED):
        if all(abs(line.t - t) * line.period > _ALIKE_NATS for t in tilts):
            tilts.append(line.t)
            yield line


def with_atoms(composition: Composition) -> int:
    """How many of the laws have atoms, and so may recur or be listed. One with no lattice counts twice."""
    return sum(
        isinstance(law, Discrete | LaplaceLoss) + (isinstance(law, Discrete) and not isinstance(law, Lattice))
        for law, _ in composition.laws
    )


def log_mgfs(composition: Composition, t: float) -> list[float]:
    """log M(t) of each law's power."""
    return [count * float(law.log_mgf(np.array([t]))[0]) for law, count in composition.laws]


def _half_width(composition: Composition, line: Line, place: int, allowed: float) -> tuple[int, float] | None:
    """The nodes on each side of a peak after which this law's power is below exp(allowed), and its pitch."""
    law, count = composition.laws[place]
    recurrence = law.recurrence(line.t, composition.bound_nats)
    if recurrence is None or not as_ball(recurrence.spacing) > 0:
        return None
    pitch = line.period / float(as_ball(recurrence.spacing))

    def enough(half: int) -> bool:
        height = replace(line, nodes=2 * half).height
        modulus = recurrence.modulus(2 * arb.pi() * (half - 1) / pitch, height)
        return count * rough_log(modulus) - math.log(math.pi * height) < allowed

    # Teeth that fill more than half of the line save nothing.
    few, many = _LEAST_HALF - 1, int(min(pitch / 4, vertical.MOST_NODES))
    if many <= _LEAST_HALF or pitch > _LONGEST_PITCH or not enough(many):
        return None
    while many > _WIDTH_TOLERANCE * few + 1:
        middle = math.ceil(math.sqrt(few * many))
        few, many = (few, middle) if enough(middle) else (middle, many)
    return many, pitch


def best_teeth(composition: Composition, line: Line) -> Iterator[tuple[Teeth, float]]:
    """Teeth between which the line is negligible, with their pitch in nodes. The sparsest come first."""
    logs, found = log_mgfs(composition, line.t), []
    with precision(line.bits), recording():
        for place, own in enumerate(logs):
            allowed = line.log_cutoff - _BETWEEN_MARGIN - (sum(logs) - own)
            if width := _half_width(composition, line, place, allowed):
                teeth = Teeth.covering(place, 2 * width[0])
                found += [(teeth, width[1])] * (width[1] > 3 * teeth.half + 3)
    return iter(sorted(found, key=lambda item: item[0].half / item[1]))


class _Fading:
    """The sketched envelopes of the laws that do not recur, at the few teeth where they will be proved."""

    def __init__(self, ruler: Ruler) -> None:
        laws, t = ruler.composition.laws, ruler.line.t
        logs = log_mgfs(ruler.composition, t)
        self._ruler, self._logs = (
            ruler,
            {place: logs[place] for place in range(len(laws)) if place not in ruler.recurrences},
        )
        self._sketches = {place: laws[place][0].log_envelope(t) for place in self._logs}
        self._known: dict[tuple[int, int], float] = {}
        self.chosen: list[tuple[int, int]] = []
        self.proofs = 0

    def sketched(self, place: int, number: int) -> float:
        if (place, number) not in self._known:
            own = self._ruler.composition.laws[place][1] * self._sketches[place](self._ruler.height(number))
            self._known[place, number] = min(own, self._logs[place])
        return self._known[place, number]

    def at_best(self, number: int) -> float:
        return sum(self.sketched(place, number) for place in self._logs)

    def choose(self, last: int) -> None:
        """For each law, go down from the last tooth, and take an envelope wherever it has fallen enough."""
        for place, top in self._logs.items():
            if isinstance(self._ruler.composition.laws[place][0], Normal):
                # Its envelopes are free, and fall steeply.
                self.chosen += [
                    (place, number) for number in {last, *(group.start for group in groups(last))}
                ]
                continue
            number, taken = last, 0
            while (
                number
                and taken < _MOST_ENVELOPES
                and self.sketched(place, number) < top - _WORTHWHILE_NATS / 4
            ):
                while (
                    number > 1
                    and self.sketched(place, number // _LEVEL_RATIO)
                    < self.sketched(place, number) + _WORTHWHILE_NATS / 4
                ):
                    number //= _LEVEL_RATIO
                self.chosen.append((place, number))
                number, taken, self.proofs = number // _LEVEL_RATIO, taken + 1, self.proofs + 1

    def __call__(self, number: int) -> float:
        return sum(
            min(
                [
                    top,
                    *(
                        self.sketched(place, start)
                        for own, start in self.chosen
                        if own == place and start <= number
                    ),
                ]
            )
            for place, top in self._logs.items()
        )


def scan_seconds(ruler: Ruler, last: int) -> float:
    """How long the scan up to this tooth takes. It is made to plan, and again to prove."""
    return costs.scan(last, len(ruler.factors))


def least_node(composition: Composition, length: int) -> float:
    """No node in a block of this length takes fewer seconds."""
    return costs.far_nodes(1, 0, length, [(0, count) for _, count in composition.laws])


def heavy_teeth(
    ruler: Ruler, fading: Callable[[int], float], last: int, share: float, within: float
) -> Integers | None:
    """The teeth to sum up to the ``last``, so that the others leave this share of the goal.

    ``fading`` bounds the logarithm of the laws that do not recur, from each tooth on. None if summing those
    teeth would take longer than ``within`` seconds.
    """
    most = min(within / least_node(ruler.composition, ruler.teeth.length), _MOST_SUMMED) / (
        2 * ruler.teeth.half
    )
    numbers, shares, large = [], [], 0
    for group in groups(last):
        log_bound = rough_log(ruler.group_bound(group)) + fading(group.start) - ruler.line.log_cutoff
        logs = log_bound - ruler.dips(group) / DIP_UNIT
        heavy = np.flatnonzero(~(logs < math.log(_LIGHT / last)))
        numbers.append(heavy + group.start)
        shares.append(np.exp(logs[heavy].clip(max=100)))
        # At most ``most`` of the teeth that are this heavy can be left out.
        if (large := large + int((shares[-1] * most > share).sum())) > 2 * most:
            return None
    every = np.concatenate(shares)
    order = np.argsort(every)
    summed = np.concatenate(numbers)[order[~(_LIGHT + np.cumsum(every[order]) < share)]]
    return np.asarray(summed) if len(summed) <= most else None


def _on_line(ruler: Ruler, need: Need, within: float, scan: float) -> Proposal[Comb] | None:
    line, teeth, fading = ruler.line, ruler.teeth, _Fading(ruler)
    most = MOST_TEETH if len(ruler.factors) > 1 else vertical.MOST_NODES // teeth.half

    def enough(number: int) -> bool:
        far = rough_log(ruler.far_bound(number)) + fading.at_best(number)
        return far < line.log_cutoff + math.log(_FAR_SHARE)

    many = int(min(most, scan / scan_seconds(ruler, 1)))
    if many < 1 or not enough(many):
        return None
    few, last = 0, many
    while last > _SCAN_RATIO * few + 1:
        middle = max(math.isqrt(few * last), few + 1)
        few, last = (few, middle) if enough(middle) else (middle, last)
    fading.choose(last)
    if (summed := heavy_teeth(ruler, fading, last, _SCAN_SHARE, within)) is None:
        return None
    nodes = 2 * teeth.half * (len(summed) + 1)
    whole = replace(line, nodes=int(float(ruler.pitch) * summed.max(initial=0)) + 2 * teeth.half)
    comb = Comb(line, teeth, frozenset(summed.tolist()), last, tuple(fading.chosen))
    more = scan_seconds(ruler, last) + costs.comb(len(ruler.factors), fading.proofs)
    return vertical.priced(ruler.composition, need, comb, whole, nodes, more, teeth.length)


def propose(
    composition: Composition, need: Need, within: float = math.inf, scan: float = math.inf
) -> Proposal[Comb] | None:
    """The cheapest comb whose scan takes at most ``scan`` seconds.

    One slower than ``within`` seconds may be missed.
    """
    best: Proposal[Comb] | None = None
    for line in lines(composition, need) if with_atoms(composition) else ():
        for teeth, _ in islice(best_teeth(composition, line), 1):
            scan = min(scan, max(costs.SCAN_SHARE * within, costs.QUICK_SCAN))
            with precision(line.bits), recording():
                best = cheapest([best, _on_line(Ruler(composition, line, teeth), need, within, scan)])
            if best and (best.short or best.seconds < costs.GOOD_METHOD_EACH * composition.effort):
                return best
            within = min(within, best.seconds) if best else within
    return best
