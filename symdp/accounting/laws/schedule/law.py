"""The laws of long schedules."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction
from operator import itemgetter

import numpy as np
from flint import acb, arb, ctx

from symdp.accounting import costs
from symdp.accounting.laws.base import ClosedForm, Law, Real, line_points
from symdp.accounting.laws.normal import gaussian_curve
from symdp.accounting.laws.schedule import planner
from symdp.accounting.laws.schedule.cells import Axis, Cell, Groups
from symdp.accounting.laws.schedule.envelope import Decay
from symdp.accounting.laws.schedule.sketch import Picture
from symdp.numeric.balls import ball, least_bound, precision
from symdp.numeric.cells import Floats
from symdp.numeric.expsums import multiply_rows
from symdp.numeric.ledger import Entry, note, recording, totals
from symdp.numeric.turns import cached_property

_BOUND_BITS, _GUARD_BITS = 64, 24
_BITS_PER_NAT = 1.6  # 1/log 2, and a little more for what the rule cancels
_LONGEST_BOUND = 3.0  # seconds; past it the convexity bound has to do
_KEPT_LINES = 2  # one for each direction
_ROUGH_NATS = 4.0  # however far the product has decayed, it keeps this relative accuracy
# Rough nodes repay their planning for this many distinct steps, if the head has at most this share of a line.
_LEAST_WITH_HEAD, _LONGEST_HEAD = 2000, 0.75
_ROUGH_SHARE, _FEW_MORE = 0.25, 3  # they add this share to its time, if the line is at most so many heads
_CELL_NATS = 1.0  # for the sum of the errors of a cell
# A line takes about as long as for this many ordinary laws. Its sums add one for every so many steps,
# up to a count at which a first look for all the digits may cost about as much as two rough ones.
_EFFORT, _STEPS_EACH, _MOST_MORE = 10, 3000, 10


class Schedule(Law):
    """The total loss of subsampled Gaussian steps, given by their noises, rates in (0, 1) and counts."""

    def __init__(
        self, noises: Sequence[Fraction] | Axis, rates: Sequence[Fraction] | Axis, counts: Sequence[int]
    ) -> None:
        self._noises = noises if isinstance(noises, Axis) else Axis.of(noises, odds=False)
        self._rates = rates if isinstance(rates, Axis) else Axis.of(rates, odds=True)
        self._counts = np.array(counts, np.int64)
        self._root = Cell(self._noises, self._rates, self._counts, np.arange(len(counts)))
        self._hash = hash((self._noises.floats.tobytes(), self._rates.floats.tobytes()))
        self._plans: dict[planner.Request, tuple[float, planner.Priced]] = {}
        self._decays: dict[tuple[float, float], Floats] = {}
        self._bounds: dict[tuple[float, float], arb] = {}
        self._lines: dict[tuple[object, ...], tuple[list[acb], list[Entry]]] = {}
        self._least = 0, arb(0)

    def __hash__(self) -> int:
        return self._hash

    def __eq__(self, other: object) -> bool:
        return (
            isinstance(other, Schedule)
            and self._noises.equals(other._noises)
            and self._rates.equals(other._rates)
            and np.array_equal(self._counts, other._counts)
        )

    def __repr__(self) -> str:
        return f"Schedule({self._root.size} levels, {self._root.steps} steps)"

    @cached_property
    def noise_range(self) -> tuple[float, float]:
        """About the least and the greatest noise."""
        return float(self._noises.floats.min()), float(self._noises.floats.max())

    def scaled(self, factor: Fraction) -> "Schedule":
        """The same steps, with every noise times a positive factor."""
        return Schedule(self._noises.times(factor), self._rates, self._counts.tolist())

    @property
    def effort(self) -> int:
        return min(self._root.size, _EFFORT) + min(self._root.size // _STEPS_EACH, _MOST_MORE)

    @cached_property
    def _picture(self) -> Picture:
        return Picture(self._noises, self._rates, self._counts)

    @cached_property
    def _groups(self) -> Groups:
        return Groups(self._noises, self._rates, self._counts, self._picture.labels)

    def support(self) -> tuple[Real | None, None]:
        if self._least[0] < ctx.prec:
            self._least = ctx.prec, self._rates.log_complement(self._counts)
        return self._least[1], None

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        return self._picture.log_mgf(t, depth)

    def log_envelope(self, t: float) -> Callable[[float], float]:
        at_t, decay = float(self.log_mgf(np.array([t]))[0]), Decay(self._groups, t)
        return lambda height: at_t + decay.expected(height)

    def _decay(self, t: float, height: float) -> Floats:
        """The nats by which |M| has fallen, at each of the planner's shares of the height."""
        if (key := (t, float(f"{height:.3g}"))) not in self._decays:
            self._decays[key] = self._picture.decay(t, key[1] * planner.SHARES)
        return self._decays[key]

    def _head(self, t: float, height: float, count: float, nats: float) -> float:
        """How many nodes need all the nats. The envelope is cautious, so |M| is often tiny at the others."""
        if self._root.size < _LEAST_WITH_HEAD or nats < 2 * _ROUGH_NATS:
            return count
        share = np.interp(math.sqrt(nats - _ROUGH_NATS), np.sqrt(self._decay(t, height)), planner.SHARES)
        return math.ceil(share * count) if share < _LONGEST_HEAD else count

    def _request(self, t: float, height: float, count: float, nats: float) -> planner.Request:
        height = float(f"{height:.3g}")
        # The high nodes also weigh less, because the integrand is M over z (1 + z).
        falls = self._decay(t, height) + np.log1p(height * planner.SHARES / (1 + abs(t)))
        spared = tuple(falls.clip(max=max(nats - _ROUGH_NATS, 0)).tolist())
        nats += math.log(self._root.steps) + _CELL_NATS
        # A large power magnifies the rounding of its base, and a large noise that of the nodes.
        magnified = math.log2(2 + abs(t) + height + self.noise_range[1])
        return planner.Request(t, height, count, nats, _BITS_PER_NAT * nats + magnified + _GUARD_BITS, spared)

    def _plan(self, t: float, height: float, count: float, nats: float, limit: float) -> planner.Priced:
        request = self._request(t, height, count, nats)
        tried, found = self._plans.get(request, (-math.inf, (math.inf, [])))
        if not found[1] and tried < limit:
            found = planner.parts(self._root, request, limit)
            self._plans[request] = limit, found
        return found

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return self.line_cost(t, 1.0, count, nats, bits)

    def line_cost(self, t: float, height: float, count: float, nats: float, bits: float) -> float:
        head, limit = self._head(t, height, count, nats), costs.curve_limit(self.effort, nats / math.log(10))
        if head == count:
            return self._plan(t, height, count, nats, limit)[0]
        seconds = self._plan(t, height * (head - 1) / (count - 1), head, nats, limit)[0]
        if count <= _FEW_MORE * head:
            return seconds * (1 + _ROUGH_SHARE)
        return seconds + self._plan(t, height, count, _ROUGH_NATS, limit)[0]

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        """A run that goes on asks for the same lines again and again, so the last few are kept."""
        key = t, step.mid().man_exp(), step.rad().man_exp(), count, nats
        if key not in self._lines:
            with recording() as entries:
                head = int(self._head(t, float(step) * (count - 1), count, nats))
                row = self._line(t, step, head, nats)
                row += self._line(t, step, count, _ROUGH_NATS, head - 1)[1:] if head < count else []
            self._lines = dict([*self._lines.items(), (key, (row, totals(entries)))][-_KEPT_LINES:])
        note(*self._lines[key][1])
        return list(self._lines[key][0])

    def _line(self, t: float, step: arb, count: int, nats: float, skipped: int = 0) -> list[acb]:
        height = float(step) * (count - 1)
        parts = self._plan(t, height, count, nats, math.inf)[1]
        if not np.array_equal(
            np.sort(np.concatenate([part.cell.places for part in parts])), self._root.places
        ):
            raise ValueError("the cells do not hold each step once")
        with precision(int(self._request(t, height, count, nats).bits)):
            return multiply_rows([part.row(t, step, count, skipped) for part in parts])

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        with precision(_BOUND_BITS + self._root.steps.bit_length()):
            return self.mgf_bound(t, nats) * Decay(self._groups, t).proved(height)

    def _anticipate(self) -> None:
        """Take the sums of the cheapest line that was priced. Its bounds come first, and can share them."""
        lines = [found for request, (_, found) in self._plans.items() if request.count > 2]
        seconds, parts = min(lines, key=itemgetter(0), default=(math.inf, []))
        for part in parts if seconds < _LONGEST_BOUND else ():
            if part.ellipses:
                part.cell.sums(part.ellipses[0].nodes, part.ellipses[1].nodes, part.bits)

    def mgf_bound(self, t: float, nats: float) -> arb:
        if (t, nats) not in self._bounds:
            self._anticipate()
            with precision(_BOUND_BITS + self._root.steps.bit_length()):
                found = [self._convexity_bound(t)]
                if self._plan(t, 0.0, 1, nats, _LONGEST_BOUND)[0] < _LONGEST_BOUND:
                    found.append(self._line(t, arb(0), 1, nats)[0].real)
                self._bounds[t, nats] = least_bound(found)
        return self._bounds[t, nats]

    def _convexity_bound(self, t: float) -> arb:
        """``NormalRatio.convexity_bound`` at the corner of each group that leaks the most."""
        half, (least, _, _, high) = (t * (arb(t) + 1) / 2).max(arb(0)), self._groups.ranges.tolist()
        groups = zip(least, high, self._groups.counts.tolist(), strict=True)
        logs = (count * (rate * (half / noise / noise).expm1()).log1p() for noise, rate, count in groups)
        return sum(logs, arb(0)).exp()


class NormalSchedule(ClosedForm):
    """Gaussian steps without sampling: a normal loss whose variance is too long a fraction to write down.

    Each step adds its weight over the square of its noise.
    """

    elementary = True

    def __init__(self, noises: Sequence[Fraction], weights: Sequence[int]) -> None:
        self._steps, self._known = list(zip(noises, weights, strict=True)), (0, arb(0))
        self._rough = math.fsum(weight / float(noise) ** 2 for noise, weight in self._steps)

    def __hash__(self) -> int:
        return hash(self._rough)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, NormalSchedule) and self._steps == other._steps

    @property
    def symmetric(self) -> bool:
        return True

    def _variance(self) -> arb:
        if self._known[0] < ctx.prec:
            with precision(2 * ctx.prec + len(self._steps).bit_length()):
                terms = (weight / ball(noise) ** 2 for noise, weight in self._steps)
                self._known = ctx.prec - len(self._steps).bit_length(), sum(terms, arb(0))
        return self._known[1]

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        return self._rough * t * (t + 1) / 2

    def log_envelope(self, t: float) -> Callable[[float], float]:
        return lambda height: self._rough * (t * (t + 1) - height * height) / 2

    def line_seconds(self, t: float, count: float, nats: float, bits: float) -> float:
        return costs.formula_line(costs.NORMAL_NODE, count, bits)

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        half = self._variance() / 2
        return [(half * z * (z + 1)).exp() for z in line_points(t, step, count)]

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        return (self._variance() * (t * (arb(t) + 1) - arb(height) * height) / 2).exp()

    def curve(self, epsilon: arb, add: bool) -> arb:
        return gaussian_curve(self._variance().sqrt(), epsilon)
