"""Many points of one privacy curve, for little more than the cost of one."""

import math
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace
from fractions import Fraction
from itertools import islice, pairwise

from symdp.accounting.engine import many
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.solve import Bounds, Solver, floored
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.conversion import working_bits
from symdp.accounting.laws.renyi_curve import RENYI_DIGITS, RenyiCurve
from symdp.accounting.queries import DEFAULT_DIGITS, read_direction, two_sided
from symdp.accounting.sides import (
    Query,
    answer,
    attained_compositions,
    composition_of,
    moments_of,
    proved,
    reached,
)
from symdp.errors import InputError
from symdp.mechanisms.base import MAX_STEPS, Aim, Composable, Plan, as_plan
from symdp.numeric.balls import precision
from symdp.numeric.exact import (
    Extended,
    Number,
    Progress,
    digit_count,
    nonnegative,
    probability,
    shown,
    whole,
)
from symdp.numeric.results import Enclosure
from symdp.numeric.turns import in_turn

MAX_POINTS = 10_000
# An attained curve costs more than the guarantee, and its digits show only where the gap is small. So it is
# found roughly first, and finely where it comes that close.
ROUGH_DIGITS, FINE_DIGITS, SMALL_GAP = 3, 6, Fraction(1, 100)
_PROBES, _SMALL_GAIN = 6, Fraction(1, 20)  # A twentieth of delta is a far smaller share of epsilon or mu.
_MOST_AIMS = 24  # Each aim costs a search for attained pairs, which then serve the points near it.


def read_points(values: Iterable[Number], name: str) -> list[Number]:
    """The points of a curve, within the limit on their number."""
    if isinstance(values, str) or not isinstance(values, Iterable):
        raise InputError(f"{name} must be a list of numbers, not {shown(values)}.")
    points = list(islice(values, MAX_POINTS + 1))
    if len(points) > MAX_POINTS:
        raise InputError(f"{name} is past the limit of {MAX_POINTS:,} points. Give fewer.")
    return points


@in_turn
def delta_curve(
    plan: Composable,
    epsilons: Iterable[Number],
    *,
    digits: int = DEFAULT_DIGITS,
    direction: str = "both",
    progress: Progress | None = None,
) -> list[Enclosure]:
    """``symdp.delta`` at each of the ``epsilons``, in their order."""
    points = [nonnegative(value, "epsilon") for value in read_points(epsilons, "epsilons")]
    plan, digits, direction = as_plan(plan), digit_count(digits), read_direction(direction)
    if _ends_meet(plan):
        return _one_by_one([(plan, Query("delta", x, direction, digits)) for x in points], progress)
    found = Guarantee(plan, direction, digits).at(points, progress)
    lower = {} if plan.tight else attained_deltas(plan, found, direction, digits)
    return [two_sided(found[point], lower.get(point), digits) for point in points]


def _ends_meet(plan: Plan) -> bool:
    """Whether the plan is one step whose guarantee is attained, but by another pair at every point."""
    return plan.tight_alone and not plan.tight


def _one_by_one(questions: Sequence[tuple[Plan, Query]], progress: Progress | None) -> list[Enclosure]:
    found = []
    for question in questions:
        found.append(answer(*question))
        if progress:
            progress(len(found), len(questions))
    return found


class Guarantee:
    """The least delta that can be proved of a plan. Calls share the work on its dominating pairs."""

    def __init__(self, plan: Plan, direction: str, digits: int) -> None:
        self._plan, self._direction, self._digits = plan, direction, digits
        self._solver = Solver(composition_of(plan), direction, digits)
        self._worthwhile: list[tuple[Extended, Extended]] = [] if plan.tight else [(Fraction(0), math.inf)]
        self._renyi: list[RenyiCurve] = []

    def summarise(self, end: Fraction) -> None:
        """From now on serve a summary of many points from 0 to ``end``. The result is still a guarantee.

        The Renyi route comes from one curve. The other routes share no work, so they are tried only near
        probes at which they win.
        """
        if any(step.moments() for step, _ in self._plan.unwrapped()):
            moments = moments_of(self._plan)
            sides = self._query(end).directions(moments.symmetric)
            with precision(working_bits(RENYI_DIGITS)):
                self._renyi = [RenyiCurve(moments, add, end) for add in sides]
        stride = end / _PROBES
        pairs = many.deltas(self._solver, (stride * k for k in range(_PROBES + 1)))
        self._worthwhile = [
            (x - stride / 2, x + stride / 2)
            for x, shared in self._shared(pairs).items()
            if self._proved(x, shared).upper < min(shared.upper, pairs[x].upper * (1 - _SMALL_GAIN))
        ]

    def _query(self, x: Fraction) -> Query:
        return Query("delta", x, self._direction, self._digits)

    def _shared(self, pairs: Mapping[Fraction, Bounds]) -> dict[Fraction, Bounds]:
        """The best of the routes whose points share their work, given the answers of the pairs."""
        found = dict(pairs)
        if self._renyi:
            with precision(working_bits(RENYI_DIGITS)):
                sides = [curve.deltas({x: own.upper for x, own in found.items()}) for curve in self._renyi]
            uppers = {x: max(side[x] for side in sides) for x in found}
            found |= {
                x: Bounds(own, own, "Renyi divergences") for x, own in uppers.items() if own < found[x].upper
            }
        return {x: floored(own) for x, own in found.items()}

    def _proved(self, x: Fraction, shared: Bounds) -> Bounds:
        if not any(low <= x <= high for low, high in self._worthwhile):
            return shared
        return proved(self._plan, self._query(x), shared, shared if self._renyi else None)

    def at(self, points: Iterable[Fraction], progress: Progress | None = None) -> dict[Fraction, Bounds]:
        """Bounds on it at each epsilon."""
        found = self._shared(many.deltas(self._solver, points, progress))
        return {x: self._proved(x, shared) for x, shared in found.items()}


def attained_deltas(
    plan: Plan, guarantees: Mapping[Fraction, Bounds], direction: str, digits: int
) -> dict[Fraction, Extended]:
    """At each epsilon, a delta that some mechanism within the model is proved to reach."""
    lower = _attained(plan, guarantees, direction, min(digits, ROUGH_DIGITS))
    close = {x: bounds for x, bounds in guarantees.items() if lower[x] > bounds.upper * (1 - SMALL_GAP)}
    if digits > ROUGH_DIGITS:
        finer = _attained(plan, close, direction, min(digits, FINE_DIGITS))
        lower |= {x: max(value, lower[x]) for x, value in finer.items()}
    # Delta falls as epsilon rises.
    for later, earlier in pairwise(sorted(lower, reverse=True)):
        lower[earlier] = max(lower[earlier], lower[later])
    return lower


def _attained(
    plan: Plan, guarantees: Mapping[Fraction, Bounds], direction: str, digits: int
) -> dict[Fraction, Extended]:
    points = sorted(guarantees)
    stride = len(points) // _MOST_AIMS + 1
    served: defaultdict[tuple[tuple[Law, int], ...], list[Fraction]] = defaultdict(list)
    for start in range(0, len(points), stride):
        near = points[start : start + stride]
        middle = near[len(near) // 2]
        aim = Aim(middle, guarantees[middle].upper, direction, digits, plan)
        for composition in attained_compositions(plan, aim):
            served[tuple(composition.laws)] += near
    lower: dict[Fraction, Extended] = dict.fromkeys(points, Fraction(0))
    for laws, near in served.items():
        for x, bounds in many.deltas(Solver(Composition(laws), direction, digits), near).items():
            lower[x] = max(lower[x], floored(bounds).lower)
    return lower


def _attained_epsilon(plan: Plan, query: Query, guarantee: Bounds) -> Extended:
    lower = reached(plan, replace(query, digits=min(query.digits, ROUGH_DIGITS)), guarantee).lower
    if query.digits <= ROUGH_DIGITS or lower <= guarantee.upper * (1 - SMALL_GAP):
        return lower
    return max(lower, reached(plan, replace(query, digits=min(query.digits, FINE_DIGITS)), guarantee).lower)


@in_turn
def epsilon_curve(
    plan: Composable,
    repeats: Iterable[Number],
    delta: Number,
    *,
    digits: int = DEFAULT_DIGITS,
    direction: str = "both",
    progress: Progress | None = None,
) -> list[Enclosure]:
    """``symdp.epsilon`` of ``plan.repeat(n)`` for each n in ``repeats``, in their order.

    For epsilon over the steps of a training run, give the mechanism of one step.
    """
    counts = [whole(value, "repeats", 0, MAX_STEPS) for value in read_points(repeats, "repeats")]
    target, digits, direction = probability(delta, "delta"), digit_count(digits), read_direction(direction)
    once = as_plan(plan)
    if max(counts, default=0) * sum(own for _, own in once.steps) > MAX_STEPS:
        once.repeat(max(counts))  # refuses
    tight = once.tight
    if not tight and any(step.moments() for step, _ in once.unwrapped()):
        # Such steps are added up before they are turned into a pair, so the counts share no work.
        query = Query("epsilon", target, direction, digits)
        return _one_by_one([(once.repeat(count), query) for count in counts], progress)
    found: dict[int, Enclosure] = {}
    for count, bounds in many.epsilons(composition_of(once), counts, target, direction, digits):
        query, lower = Query("epsilon", target, direction, digits), None
        if not (tight or (whole_plan := once.repeat(count)).tight):
            bounds = proved(whole_plan, query, bounds)
            lower = _attained_epsilon(whole_plan, query, bounds)
        found[count] = two_sided(bounds, lower, digits)
        if progress:
            progress(len(found), len(set(counts)))
    return [found[count] for count in counts]
