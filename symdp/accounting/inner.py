"""The accounts of a plan that runs inside another step, as that step needs them."""

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain, product

from flint import arb

from symdp.accounting import sides
from symdp.accounting.engine.chart import BITS, Chart, charts
from symdp.accounting.engine.composition import Composition as Composition
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import Bounds, log_of
from symdp.accounting.laws.base import Law, as_ball
from symdp.accounting.laws.dots import chance_above
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.offers import FARTHEST
from symdp.accounting.laws.region import rising_root
from symdp.accounting.laws.selection import Runs
from symdp.mechanisms.base import Aim, Plan
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.digits import to_decimal, to_float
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
# The relative steps of the differences of delta. Which gives the best slopes depends on its errors.
_STEPS = Fraction(1, 10**3), Fraction(1, 10**4), Fraction(1, 10**5)
_FINE_DIGITS = 12  # of delta, where a lower end may come close to the guarantee; its slopes keep about 5
_TEST_BLUR = Fraction(1, 10**5)  # of the delta that tests are aimed at: an error that costs them nothing
_APART_DIGITS = 2  # of the aim of an attained pair that cannot meet the guarantee; its search adds eight
_SELECTION_BITS = 400  # half of them go into the odds, which may be as small as 1e-29
_THRESHOLDS = 24  # in each direction; the best pair of them is within about 1% of the best, until refined
_PEAK_DOUBT = 1 / 6  # of the gap between them, by which a parabola may miss a lopsided peak
_LOOSENESS = 1000  # how far below a guaranteed delta the attained one may lie
_LEAST_LEVEL = Fraction(1, 10**200)  # deeper tests cost time, and nobody needs their lower end
_USUAL_MULTIPLE = 8  # where the thresholds end, if the mass at infinity is above the level
_BULK = Fraction(9, 10)  # "most" of the outputs
_SHORT = 1 - Fraction(1, 5000)  # takes a chart's epsilon to the near side of an atom that it may be at
_TABLE_DIGITS = 20

Test = tuple[Fraction, Fraction]
"""The chances that some test accepts, under the first distribution of a direction and under the second."""

NO_TEST: Test = Fraction(0), Fraction(0)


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
        return sides.proved(self.plan, sides.Query(quantity, given, _direction(add), digits)).upper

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


def _upper(delta: arb) -> Fraction:
    return Fraction(min(ends(delta)[1], 1))


def farthest_of_use(composition: Composition, aim: Aim, delta: Extended) -> Fraction:
    """About the epsilon beyond which a test accepts too seldom to count, where ``delta`` is guaranteed."""
    level = log_of(delta / _LOOSENESS if aim.quantity == "epsilon" else delta * _LEAST_LEVEL)
    return chernoff_window(composition, aim.direction == "add", level)[1]


def usual_epsilon(remove: Chart) -> Fraction:
    """About one standard deviation of the loss, which for a normal one is 2.5 times delta(0).

    A large loss has a mean far beyond that, and then this is a value that most outputs still exceed.
    """
    distance = Fraction(chance_above(remove.deltas([Fraction(0)], arb(0))[0]))
    bulk = remove.epsilon(_BULK * distance) * _SHORT if distance > _BULK else 0
    return max(distance * 5 / 2, Fraction(bulk) if bulk < math.inf else Fraction(0))


def best_tests(
    chart: Chart,
    epsilons: Sequence[Fraction],
    level: Fraction | None,
    steps: Sequence[Fraction] = _STEPS,
) -> list[Test]:
    """Tests that the pairs are proved to allow, near their best one at each epsilon > 0.

    The best test has p - e^epsilon q = delta, and -q is a slope of delta in e^epsilon. By convexity the
    chords on both sides bracket it. A test that also accepts at random raises q to the top of that bracket,
    and shrinks 1 - p in proportion to 1 - q. Tests whose delta is below the ``level`` may be far from the
    best. Without a level, all get curves of their own.
    """
    # Where a chart is nearly level, only a long chord shows how small q is.
    back = steps if level is None else [*steps, Fraction(1, 2)]
    rows = [[*(x * (1 - step) for step in back), *(x * (1 + step) for step in steps), x] for x in epsilons]
    points, tests = list(chain(*rows)), []
    with precision(BITS):
        found = iter(
            chart.solved(points, _FINE_DIGITS)
            if level is None
            else chart.deltas(points, ball(level * _TEST_BLUR))
        )
        for row in rows:
            *others, (here, delta) = [(ball(x).exp(), next(found)) for x in row]
            slopes = [(delta.lower() - other.upper()) / (gain - here) for gain, other in others]
            high = min(slope.upper() for slope in slopes[: len(back)])
            low = max(arb(0), *(slope.lower() for slope in slopes[len(back) :]))
            p, share = delta.lower() + here * low, (high - low) / (1 - low)
            own, other = ends(p + (1 - p) * share)[0], ends(high)[1]
            tests.append((Fraction(own), Fraction(other)) if 0 <= other < min(own, 1) else NO_TEST)
    return tests


def three_outcomes(high: Test, low: Test) -> tuple[list[Fraction], list[Fraction]]:
    """A post-processing of a pair that allows a test in each direction. Its outcomes: neither, high, low.

    Where the three ratios are in order, every test of the result lies between allowed ones, and Blackwell's
    theorem applies. Where they are not, the second test is left out.
    """
    (p1, q1), (q2, p2) = high, low
    p0, q0 = 1 - p1 - p2, 1 - q1 - q2
    if min(p0, q0) > 0 and p1 * q0 >= p0 * q1 and p0 * q2 >= p2 * q0:
        return [p0, p1, p2], [q0, q1, q2]
    return [1 - p1, p1, Fraction(0)], [1 - q1, q1, Fraction(0)]


def selected_law(run: tuple[Chart, Chart], runs: Runs, aim: Aim) -> Law | None:
    """The law of a selection among runs with these charts, for a score that suits the aim.

    The score ranks first the outputs that speak against the record, next those that speak most for it, and
    all else last. With the record, fewer runs then beat a telling one.
    """
    add = aim.direction == "add"
    level = max(
        Fraction(aim.delta) / runs.mean / (_LOOSENESS if aim.quantity == "delta" else 1), _LEAST_LEVEL
    )
    reach, usual = run[add].epsilon(level), usual_epsilon(run[0])
    top = max(Fraction(reach), usual) if reach < math.inf else _USUAL_MULTIPLE * usual
    both, places = (run[add], run[not add]), range(_THRESHOLDS)

    def tests_at(chart: Chart, places: Sequence[float], steps: Sequence[Fraction]) -> list[Test]:
        # Close together near 0, and never at a round share of the top, where a lattice has an atom.
        thresholds = [top * Fraction(((k + 0.9) / _THRESHOLDS) ** 1.5) for k in places]
        return best_tests(chart, thresholds, level, steps)

    def released(pairs: Sequence[tuple[Sequence[arb], Sequence[arb]]]) -> Iterator[tuple[arb, arb]]:
        """For tests in both directions, the chances under P and Q that the best run passes only the first."""
        hits = iter(
            runs.hits(own for (p1, q1), (q2, p2) in pairs for own in ((p2, p1), (q2, q1.min(1 - q2))))
        )
        return zip(hits, hits, strict=True)

    def leak(p: arb, q: arb) -> arb:
        """What a test shows alone, or among other steps its M at the tilt where they all leak most."""
        if aim.jointly:
            chances = (p.mid(), q.mid()), ((1 - p).mid(), (1 - q).mid())
            return sum(
                (own * (own / other.max(least)) ** aim.tilt for own, other in chances if own > 0), arb(0)
            )
        return p - gain * q if aim.quantity == "delta" else (p - delta) / q.max(least)

    def leaks(highs: Sequence[Test], lows: Sequence[Test]) -> dict[tuple[int, int], arb]:
        """What each test of one list leaks with each of the other, by their places."""
        tried = (enumerate([*map(ball, test)] for test in side) for side in (highs, lows))
        choices = {(j, k): (high, low) for (j, high), (k, low) in product(*tried) if high[0] + low[1] < 1}
        return {
            key: leak(*own).mid() for key, own in zip(choices, released([*choices.values()]), strict=True)
        }

    # Rough tests choose two places. Fine ones then compare each with where its neighbours put the peak.
    rough = [[*tests_at(chart, places, _STEPS[:1]), NO_TEST] for chart in both]
    rarest = min((chance for test in rough[0] for chance in test if chance), default=Fraction(1))
    with precision(_SELECTION_BITS):
        gain, delta, least = ball(min(aim.epsilon, FARTHEST)).exp(), ball(aim.delta), ball(rarest * DEPTH)
        found = leaks(*rough)
        j, k = max(found, key=found.__getitem__)
        lines = [found.get((own, k)) for own in places], [found.get((j, own)) for own in places]
        if not (aim.plan.alone or aim.jointly):
            lines = [], []  # what a test shows alone then peaks in another place than the plan's leak
        highs, lows = (
            [NO_TEST] if tests[place] == NO_TEST else [*tests_at(chart, _peaks(line, place), _STEPS), NO_TEST]
            for chart, tests, line, place in zip(both, rough, lines, (j, k), strict=True)
        )
        found = leaks(highs, lows)
        j, k = max(found, key=found.__getitem__)
        (_, p1, p2), (_, q1, q2) = (map(ball, side) for side in three_outcomes(highs[j], lows[k]))
        telling, against = released([((p1, q1), (q2, p2)), ((q2, p2), (arb(0), arb(0)))])
        tables = three_outcomes(_rounded(*telling), _rounded(*against))
    return pair_law(*tables[:: -1 if add else 1])


def _peaks(values: Sequence[arb | None], best: int) -> list[float]:
    """The place of the greatest value, and some at the top of the parabola through it and its neighbours."""
    before, here, after = (dict(enumerate(values)).get(best + step) for step in (-1, 0, 1))
    if before is None or here is None or after is None or not (bend := 2 * here - before - after) > 0:
        return [best]
    top = best + float((after - before) / (2 * bend))
    return [best, top - _PEAK_DOUBT, top, top + _PEAK_DOUBT]


def _rounded(p: arb, q: arb) -> Test:
    """A test of short numbers that is allowed if (p, q) is."""
    own = Fraction(to_decimal(max(ends(p)[0], Fraction(0)), _TABLE_DIGITS, "down"))
    other = Fraction(to_decimal(min(ends(q)[1], Fraction(1)), _TABLE_DIGITS, "up"))
    return (own, other) if other < own else NO_TEST


def only_law(composition: Composition) -> Law | None:
    """The law of a composition of one step."""
    return composition.laws[0][0] if composition.steps == 1 else None
