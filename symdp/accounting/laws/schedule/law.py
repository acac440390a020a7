"""The laws of long schedules."""

import math
from collections.abc import Callable, Sequence
from fractions import Fraction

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
_CELL_NATS = 1.0  # for the sum of the errors of a cell
_EFFORT = 10  # a line takes about as long as for this many ordinary laws, however many steps there are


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
        return min(self._root.size, _EFFORT)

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

    def _request(self, t: float, height: float, count: float, nats: float) -> planner.Request:
        nats, height = nats + math.log(self._root.steps) + _CELL_NATS, float(f"{height:.3g}")
        # A large power magnifies the rounding of its base, and a large noise that of the nodes.
        magnified = math.log2(2 + abs(t) + height + self.noise_range[1])
        return planner.Request(t, height, count, nats, _BITS_PER_NAT * nats + magnified + _GUARD_BITS)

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
        return self._plan(t, height, count, nats, costs.curve_limit(self.effort, nats / math.log(10)))[0]

    def mgf_line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        """A run that goes on asks for the same lines again and again, so the last few are kept."""
        key = t, step.mid().man_exp(), step.rad().man_exp(), count, nats
        if key not in self._lines:
            with recording() as entries:
                row = self._line(t, step, count, nats)
            self._lines = dict([*self._lines.items(), (key, (row, totals(entries)))][-_KEPT_LINES:])
        note(*self._lines[key][1])
        return list(self._lines[key][0])

    def _line(self, t: float, step: arb, count: int, nats: float) -> list[acb]:
        height = float(step) * (count - 1)
        parts = self._plan(t, height, count, nats, math.inf)[1]
        if not np.array_equal(
            np.sort(np.concatenate([part.cell.places for part in parts])), self._root.places
        ):
            raise ValueError("the cells do not hold each step once")
        with precision(int(self._request(t, height, count, nats).bits)):
            return multiply_rows([part.row(t, step, count) for part in parts])

    def mgf_envelope(self, t: float, height: float, nats: float) -> arb:
        with precision(_BOUND_BITS + self._root.steps.bit_length()):
            return self.mgf_bound(t, nats) * Decay(self._groups, t).proved(height)

    def mgf_bound(self, t: float, nats: float) -> arb:
        if (t, nats) not in self._bounds:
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
