"""The accounts of a plan that runs inside another step, as that step needs them."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from itertools import chain

from flint import arb

from symdp.accounting import sides
from symdp.accounting.engine import many
from symdp.accounting.engine.composition import Composition as Composition
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import Solver, log_of
from symdp.accounting.laws.base import Law, as_ball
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

SHIFT_DIGITS = 10
"""Of the deltas that bound what selection adds to the loss, and of the search for the best of them."""

_GUESSES = 3  # of that best point, each at the delta that the one before it asks for
_BALANCE_NATS = 200  # it is sought this far below its greatest value: a step within the limits leaks more
_FAR_BELOW = 1e-3  # of the delta that is sought: a smaller one need not be found
_DEEPEST = Fraction(1, 10**100)  # of such a pair, however small the plan's own mass at infinity is
DENSITY = 100  # each corner of such a pair costs a point of the curve
_CURVE_DIGITS = 6  # the lattice of the pair loses more than this
_PLANNING_DIGITS = 3  # an order that is chosen with these misses the best by the square of their error
# The digits of delta, and the relative step of its differences. Their slopes keep about 5 digits, or 2.
_FINE_TEST, _ROUGH_TEST = (12, Fraction(1, 10**5)), (5, Fraction(1, 10**3))
_APART_DIGITS = 2  # of the aim of an attained pair that cannot meet the guarantee; its search adds eight
_BITS = 256
_SELECTION_BITS = 400  # half of them go into the odds, which may be as small as 1e-29
_THRESHOLDS = 24  # in each direction; the best pair of them is within about 1% of the best of all
_LOOSENESS = 1000  # how far below a guaranteed delta the attained one may lie
_LEAST_LEVEL = Fraction(1, 10**200)  # deeper tests cost time, and nobody needs their lower end
_USUAL_MULTIPLE = 8  # where the thresholds end, if the mass at infinity is above the level
_BULK = Fraction(9, 10)  # "most" of the outputs
_TABLE_DIGITS = 20

Test = tuple[Fraction, Fraction]
"""The chances that some test accepts, under the first distribution of a direction and under the second."""

NO_TEST: Test = Fraction(0), Fraction(0)


def _direction(add: bool) -> str:
    return "add" if add else "remove"


@dataclass(frozen=True)
class Inner:
    """Each method is about one direction: add, or remove."""

    plan: Plan

    @cached_property
    def composition(self) -> Composition:
        """That of the dominating pairs."""
        return sides.composition_of(self.plan)

    @cached_property
    def moments(self) -> Moments:
        """The best bound on M."""
        return sides.moments_of(self.plan)

    def proved(self, quantity: sides.Quantity, given: Extended, add: bool, digits: int) -> Extended:
        """A value that is not below the true one."""
        return sides.proved(self.plan, sides.Query(quantity, given, _direction(add), digits)).upper

    def balance(self, odds: arb, add: bool) -> list[tuple[Fraction, Fraction]]:
        """Proved points (epsilon, delta), of which some are next to where e^epsilon = 1 + odds delta.

        That place is found on the curve of the dominating pairs, whose points share their work. Only then
        are the other routes asked, and followed if one of them is better there.
        """
        solver, points = Solver(self.composition, _direction(add), SHIFT_DIGITS), []

        def excess(log_epsilon: arb, every_route: bool = False) -> arb:
            epsilon = Fraction(float(log_epsilon.exp()))
            enough = Fraction(float(_FAR_BELOW * ball(epsilon).expm1() / odds))
            found = solver.delta(epsilon, enough)
            if every_route:
                query = sides.Query("delta", epsilon, _direction(add), SHIFT_DIGITS, enough)
                found = sides.proved(self.plan, query, found)
            points.append((epsilon, Fraction(found.upper)))
            return (ball(epsilon) / (odds * ball(max(found.upper, enough))).log1p()).log().mid()

        guess = top = odds.log1p()
        for _ in range(0 if solver.directions[0].beyond(Fraction(0)) else _GUESSES):
            window = solver.directions[0].guess(min(float((guess.expm1() / odds).log()), -1))
            guess = top.min(ball(sum(window, Fraction(0)) / 2))
        limits, tolerance = (top.log() - _BALANCE_NATS, top.log()), arb(10) ** -SHIFT_DIGITS
        place = rising_root(excess, guess.log(), tolerance, limits)[1]
        # The excess has a slope of at least 1, so the better route has its root within that stride.
        if not self.plan.tight and (stride := excess(place, True) - excess(place)) > tolerance:
            rising_root(lambda x: excess(x, True), place, tolerance, limits, stride.min(arb(1)).mid())
        return points

    def deltas(self, epsilons: Sequence[Fraction], add: bool) -> list[Fraction]:
        """Upper bounds on many deltas, from the dominating pairs."""
        found = many.deltas(Solver(self.composition, _direction(add), _CURVE_DIGITS), epsilons)
        return [Fraction(found[epsilon].upper) for epsilon in epsilons]

    def rough_deltas(self, epsilons: Sequence[float], least: float, add: bool) -> list[float]:
        """The deltas of the dominating pairs, to plan with. One that seems below ``least`` is 0."""
        far = chernoff_window(self.composition, add, math.log(least))[1]
        near = [Fraction(epsilon) for epsilon in epsilons if epsilon < far]
        found = many.deltas(Solver(self.composition, _direction(add), _PLANNING_DIGITS), near)
        return [float(found[Fraction(epsilon)].upper) if epsilon < far else 0.0 for epsilon in epsilons]

    def reach(self, level: Fraction, add: bool) -> float:
        """About the epsilon beyond which the pairs' delta is within ``level`` of their mass at infinity.

        Where the plan has a smaller such mass of its own, no Renyi bound takes over, so that is the level.
        """
        with precision(_BITS):
            escape = ends(as_ball(self.composition.escape(add)))[1]
            if not (1 - self.moments.kept(add)).is_zero():
                level = min(level, max(Fraction(escape), _DEEPEST))
        query = sides.Query("epsilon", min(escape * (1 + DEPTH) + level, Fraction(1)), _direction(add), 2)
        return to_float(query.put_to(self.composition).upper, "up")

    def attained(self, aim: Aim, epsilon: Extended, delta: Extended) -> Iterator[Composition]:
        """Compositions that the plan attains, aimed at this point of its own guarantee."""
        digits = aim.digits if aim.plan.tight_alone else min(aim.digits, _APART_DIGITS)
        own = replace(aim, epsilon=epsilon, delta=delta, digits=digits, plan=self.plan)
        return sides.attained_compositions(self.plan, own)


def epsilon_of(composition: Composition, delta: Fraction, add: bool) -> Extended:
    """About the epsilon of a composition, from below."""
    return sides.Query("epsilon", delta, _direction(add), 4).put_to(composition).lower


def farthest_of_use(composition: Composition, aim: Aim, delta: Extended) -> Fraction:
    """About the epsilon beyond which a test accepts too seldom to count, where ``delta`` is guaranteed."""
    level = log_of(delta / _LOOSENESS if aim.quantity == "epsilon" else delta * _LEAST_LEVEL)
    return chernoff_window(composition, aim.direction == "add", level)[1]


def usual_epsilon(composition: Composition) -> Fraction:
    """About one standard deviation of the loss, which for a normal one is 2.5 times delta(0).

    A large loss has a mean far beyond that, and then this is a value that most outputs still exceed.
    """
    distance = Fraction(sides.Query("delta", Fraction(0), "remove", 2).put_to(composition).upper)
    bulk = epsilon_of(composition, _BULK * distance, False) if distance > _BULK else 0
    return max(distance * 5 / 2, Fraction(bulk) if bulk < math.inf else Fraction(0))


def best_tests(
    composition: Composition, epsilons: Sequence[Fraction], add: bool, rough: bool = False
) -> list[Test]:
    """Tests that the pairs are proved to allow, near their best one at each epsilon > 0.

    The best test has p - e^epsilon q = delta, and -q is a slope of delta in e^epsilon. By convexity the
    chords on both sides bracket it. A test with a smaller p and a larger q, up to q = p, is allowed too.
    ``rough`` tests are allowed as well, but further from the best.
    """
    digits, step = _ROUGH_TEST if rough else _FINE_TEST
    triples = [[epsilon * (1 + side * step) for side in (-1, 0, 1)] for epsilon in epsilons]
    found = many.deltas(Solver(composition, _direction(add), digits), chain(*triples))
    tests = []
    with precision(_BITS):
        for points in triples:
            left, here, right = (ball(x).exp() for x in points)
            least, (before, after) = ball(found[points[1]].lower), (ball(found[x].upper) for x in points[::2])
            p = least + here * ((least - after) / (right - here)).max(arb(0))
            own, other = ends(p)[0], ends((before - least) / (here - left))[1]
            tests.append((Fraction(own), Fraction(other)) if 0 <= other < own else NO_TEST)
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


def selected_law(run: Composition, runs: Runs, aim: Aim) -> Law | None:
    """The law of a selection among runs of these pairs, for a score that suits the aim.

    The score ranks first the outputs that speak against the record, next those that speak most for it, and
    all else last. With the record, fewer runs then beat a telling one.
    """
    add = aim.direction == "add"
    level = Fraction(aim.delta) / runs.mean / (_LOOSENESS if aim.quantity == "delta" else 1)
    reach, usual = epsilon_of(run, max(level, _LEAST_LEVEL), add), usual_epsilon(run)
    top = max(Fraction(reach), usual) if reach < math.inf else _USUAL_MULTIPLE * usual
    # Close together near 0, and never at a round share of the top, where a lattice has an atom.
    thresholds = [top * Fraction(((k + 0.9) / _THRESHOLDS) ** 1.5) for k in range(_THRESHOLDS)]
    # Rough tests choose the two thresholds, each with the one that it was found at.
    highs, lows = (
        {**dict(zip(best_tests(run, thresholds, side, rough=True), thresholds, strict=True)), NO_TEST: None}
        for side in (add, not add)
    )
    choices = [(high, low) for high in sorted(highs) for low in sorted(lows) if high[0] + low[1] < 1]
    rarest = min((chance for test in highs for chance in test if chance), default=Fraction(1))
    with precision(_SELECTION_BITS + 2 * math.ceil(1 / rarest).bit_length()):

        def released(pairs: list[tuple[Test, Test]]) -> Iterator[tuple[arb, arb, arb, arb]]:
            """The chances that the best run is a telling one, under P and Q, and that it is one against."""
            shares = [(p2, p1 + p2, q2, min(q1 + q2, Fraction(1))) for (p1, q1), (q2, p2) in pairs]
            hits = iter(runs.hits(list(chain(*shares))))
            return ((b - a, d - c, a, c) for a, b, c, d in zip(hits, hits, hits, hits, strict=True))

        def leak(p: arb, q: arb) -> arb:
            if aim.quantity == "delta":
                return (p - ball(min(aim.epsilon, FARTHEST)).exp() * q).mid()
            return ((p - ball(aim.delta)) / q.max(ball(rarest * DEPTH))).mid()

        leaks = [leak(p, q) for p, q, _, _ in released(choices)]
        high, low = choices[leaks.index(max(leaks))]
        tests = (
            best_tests(run, [threshold], side)[0] if threshold else NO_TEST
            for threshold, side in ((highs[high], add), (lows[low], not add))
        )
        (_, p1, p2), (_, q1, q2) = three_outcomes(*tests)
        p, q, against_p, against_q = next(released([((p1, q1), (q2, p2))]))
        tables = three_outcomes(_rounded(p, q), _rounded(against_q, against_p))
    return pair_law(*tables[:: -1 if add else 1])


def _rounded(p: arb, q: arb) -> Test:
    """A test of short numbers that is allowed if (p, q) is."""
    own = Fraction(to_decimal(max(ends(p)[0], Fraction(0)), _TABLE_DIGITS, "down"))
    other = Fraction(to_decimal(min(ends(q)[1], Fraction(1)), _TABLE_DIGITS, "up"))
    return (own, other) if other < own else NO_TEST


def only_law(composition: Composition) -> Law | None:
    """The law of a composition of one step."""
    return composition.laws[0][0] if composition.steps == 1 else None
