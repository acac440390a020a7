"""Leaks that a step around a plan attains, if each run of that plan releases only the verdicts of tests."""

import math
from collections.abc import Iterator, Sequence
from fractions import Fraction
from itertools import chain, product

from flint import arb

from symdp.accounting.engine.chart import BITS, Chart
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import log_of
from symdp.accounting.inner import DEPTH
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.dots import chance_above
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.offers import FARTHEST
from symdp.accounting.laws.selection import Runs
from symdp.mechanisms.base import Aim
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.digits import to_decimal
from symdp.numeric.exact import Extended

# The relative steps of the differences of delta. Which gives the best slopes depends on its errors.
_STEPS = Fraction(1, 10**3), Fraction(1, 10**4), Fraction(1, 10**5)
_FINE_DIGITS = 12  # of delta, where a lower end may come close to the guarantee; its slopes keep about 5
_TEST_BLUR = Fraction(1, 10**5)  # of the delta that tests are aimed at: an error that costs them nothing
_SELECTION_BITS = 400  # half of them go into the odds, which may be as small as 1e-29
_THRESHOLDS = 24  # in each direction; the best pair of them is within about 1% of the best, until refined
# They lie close together near 0, and never at a round share of the top, where a lattice has an atom.
_CROWDING, _OFF_ROUND = 1.5, 0.9
_PEAK_DOUBT = 1 / 6  # of the gap between two thresholds, by which a parabola may miss a lopsided peak
_LOOSENESS = 1000  # how far below a guaranteed delta the attained one may lie
_LEAST_LEVEL = Fraction(1, 10**200)  # deeper tests cost time, and nobody needs their lower end
_USUAL_MULTIPLE = 8  # where the thresholds end, if the mass at infinity is above the level
_BULK = Fraction(9, 10)  # "most" of the outputs
_SHORT = 1 - Fraction(1, 5000)  # takes a chart's epsilon to the near side of an atom that it may be at
_TABLE_DIGITS = 20

Test = tuple[Fraction, Fraction]
"""The chances that some test accepts, under the first distribution of a direction and under the second."""

NO_TEST: Test = Fraction(0), Fraction(0)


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
        thresholds = [top * Fraction(((k + _OFF_ROUND) / _THRESHOLDS) ** _CROWDING) for k in places]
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
        gain, delta = ball(min(aim.epsilon, FARTHEST)).exp(), ball(aim.delta)
        # This stands for a chance of 0. No other is smaller, even if no run may outrank the telling one.
        least = ball(rarest * DEPTH) * ball(-runs.mean).exp()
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
