"""The accounts of a plan that runs inside another step, as that step needs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

from flint import arb

from symdp.accounting import sides
from symdp.accounting.engine.chart import BITS, Chart, charts
from symdp.accounting.engine.composition import Composition as Composition
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import Bounds, log_of
from symdp.accounting.laws.base import Law, as_ball
from symdp.accounting.laws.dots import chance_above
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.region import rising_root
from symdp.mechanisms.base import Aim, Plan
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.digits import to_float
from symdp.numeric.exact import Extended
from symdp.numeric.turns import cached_property

DEPTH = Fraction(1, 10**20)
"""A pair drawn from a privacy curve follows it down to this delta, and leaves that as mass at infinity."""

_SHIFT_DIGITS = 10  # of the search for the point that best bounds what selection adds to the loss
_DEAR_SHIFT_DIGITS = 7  # the same where each step of it takes a curve or a conversion of its own
_SURE_SHIFT = 1e-6  # if the errors of a chart move that point by a larger share, it gets such curves
_BALANCE_NATS = 200  # it is sought this far below its greatest value: a step within the limits leaks more
_FAR_BELOW = 1e-3  # of the delta that is sought: a smaller one need not be found
_DEEPEST = Fraction(1, 10**100)  # of such a pair, however small the plan's own mass at infinity is
DENSITY = 100  # each corner of such a pair costs a point of the curve
_APART_DIGITS = 2  # of the aim of an attained pair that cannot meet the guarantee; its search adds eight


def _direction(add: bool) -> str:
    return "add" if add else "remove"


@dataclass(frozen=True)
class Inner:
    """Each method is about one direction: add, or remove. No delta below ``level`` is of interest."""

    plan: Plan
    level: Fraction = DEPTH

    @cached_property
    def composition(self) -> Composition:
        """That of the dominating pairs."""
        return sides.composition_of(self.plan)

    @cached_property
    def moments(self) -> Moments:
        """The best bound on M."""
        return sides.moments_of(self.plan)

    @cached_property
    def _least(self) -> Fraction:
        """The level. Where the plan has a smaller mass at infinity of its own, no Renyi bound takes over, so
        that is the level."""
        with precision(BITS):
            own = [self._escape(add) for add in (False, True) if not (1 - self.moments.kept(add)).is_zero()]
        return min([self.level, *(max(escape, _DEEPEST) for escape in own)])

    def _escape(self, add: bool) -> Fraction:
        with precision(BITS):
            return Fraction(ends(as_ball(self.composition.escape(add)))[1])

    @cached_property
    def _charts(self) -> tuple[Chart, Chart]:
        return self.charts_of(self.composition)

    def charts_of(self, run: Composition) -> tuple[Chart, Chart]:
        """The charts of a composition that dominates the plan, or that it attains. Often these are one."""
        return charts(run, log_of(self._least))

    def proved(self, quantity: sides.Quantity, given: Extended, add: bool, digits: int) -> Extended:
        """A value that is not below the true one."""
        return _proved(self.plan, sides.Query(quantity, given, _direction(add), digits))

    def delta(self, epsilon: Fraction, add: bool) -> Fraction:
        """The same for delta, to about the digits of a chart."""
        return self._by_any_route(epsilon, add, _upper(self.deltas([epsilon], add)[0]))

    def _by_any_route(
        self, epsilon: Fraction, add: bool, pairs: Fraction, enough: Fraction = Fraction(0)
    ) -> Fraction:
        query = sides.Query("delta", epsilon, _direction(add), _DEAR_SHIFT_DIGITS, enough)
        return Fraction(sides.proved(self.plan, query, Bounds(Fraction(0), pairs, "")).upper)

    def balance(self, odds: arb, add: bool) -> list[tuple[Fraction, Fraction]]:
        """Proved points (epsilon, delta), of which some are next to where e^epsilon = 1 + odds delta.

        That place is found on the chart of the dominating pairs. Only if that is too rough there do they get
        curves of their own. Then the other routes are asked, and followed if one of them is better.
        """
        chart, points, top = self._charts[add], [], odds.log1p()
        limits, tolerance = (top.log() - _BALANCE_NATS, top.log()), arb(10) ** -_DEAR_SHIFT_DIGITS
        solver = chart.solver(_DEAR_SHIFT_DIGITS)

        def charted(epsilon: Fraction, enough: Fraction) -> Fraction:
            return _upper(chart.look(epsilon))

        def solved(epsilon: Fraction, enough: Fraction) -> Fraction:
            return Fraction(solver.delta(epsilon, enough).upper)

        def routed(epsilon: Fraction, enough: Fraction) -> Fraction:
            return self._by_any_route(epsilon, add, pairs(epsilon, enough), enough)

        def excess(log_epsilon: arb, delta: Callable[[Fraction, Fraction], Fraction]) -> arb:
            epsilon = Fraction(float(log_epsilon.exp()))
            enough = Fraction(float(_FAR_BELOW * ball(epsilon).expm1() / odds))
            points.append((epsilon, found := delta(epsilon, enough)))
            return (ball(epsilon) / (odds * ball(max(found, enough))).log1p()).log().mid()

        def followed(delta: Callable[[Fraction, Fraction], Fraction], start: arb, known: arb) -> arb:
            # The excess has a slope of at least 1, so a lower curve has its root within this stride.
            if not (stride := excess(start, delta) - known) > tolerance:
                return start
            return rising_root(lambda x: excess(x, delta), start, tolerance, limits, stride.min(arb(1)))[1]

        guess, pairs = top.min(ball(chart.ends[0]) / 2) if chart.ends[0] else top, charted
        place = rising_root(lambda x: excess(x, charted), guess.log(), arb(10) ** -_SHIFT_DIGITS, limits)[1]
        before = (place - _SURE_SHIFT).exp()
        if (odds * chart.look(Fraction(float(before))).lower().max(arb(0))).log1p() < before:
            place, pairs = followed(solved, place, excess(place, charted)), solved
        if not self.plan.tight:
            followed(routed, place, excess(place, pairs))
        return points

    def deltas(self, epsilons: Sequence[Fraction], add: bool) -> list[arb]:
        """Balls whose upper ends bound delta, from the dominating pairs. They stop falling past the reach."""
        remove, own = self._charts[0], self._charts[add]
        # At 0 both directions are the total variation distance.
        later = [x for x in epsilons if x]
        far = max(own.ends[1], self._reaches[add]) if later and max(later) > own.ends[1] else math.inf
        found = iter(own.deltas([x if x < far else Fraction(far) for x in later], own.blur))
        (at_zero,) = remove.deltas([Fraction(0)], remove.blur) if len(later) < len(epsilons) else [arb(1)]
        return [next(found) if x else at_zero for x in epsilons]

    def rough_deltas(self, epsilons: Sequence[float], least: float, add: bool) -> list[float]:
        """The deltas of the dominating pairs, to plan with. One that seems below ``least`` is 0."""
        far, chart = chernoff_window(self.composition, add, math.log(least))[1], self._charts[add]
        return [chance_above(chart.look(Fraction(x))) if x < far else 0.0 for x in epsilons]

    @cached_property
    def _reaches(self) -> list[Extended]:
        levels = (min(self._escape(add) * (1 + DEPTH) + self._least, Fraction(1)) for add in (False, True))
        return list(map(Chart.reach, self._charts, levels))

    def reach(self, add: bool) -> float:
        """About the epsilon beyond which the pairs' delta is within the level of their mass at infinity."""
        return to_float(self._reaches[add], "up")

    def attained(self, aim: Aim, epsilon: Extended, delta: Extended) -> Iterator[Composition]:
        """Compositions that the plan attains, aimed at this point of its own guarantee."""
        digits = aim.digits if aim.plan.tight_alone else min(aim.digits, _APART_DIGITS)
        own = replace(aim, epsilon=epsilon, delta=delta, digits=digits, plan=self.plan)
        return sides.attained_compositions(self.plan, own)


@lru_cache(maxsize=16)
def _proved(plan: Plan, query: sides.Query) -> Extended:
    """Each way to aim a test asks for the same point."""
    return sides.proved(plan, query).upper


def _upper(delta: arb) -> Fraction:
    return Fraction(min(ends(delta)[1], 1))


def only_law(composition: Composition) -> Law | None:
    """The law of a composition of one step."""
    return composition.laws[0][0] if composition.steps == 1 else None
