"""The rounds for epsilon at a delta: a window that holds the crossing, and then the digits."""

import math
from dataclasses import replace
from fractions import Fraction

from flint import arb

from symdp.accounting.engine.bracket import EpsilonBracket
from symdp.accounting.engine.search import planner, tilts
from symdp.accounting.engine.search.proposal import Proposal
from symdp.accounting.engine.search.rounds import (
    CHECK_NATS,
    LOG,
    MOST_ROUNDS,
    ROUGH_NATS,
    Ends,
    Search,
    log_of,
)
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.digits import digits_reached
from symdp.numeric.exact import Extended
from symdp.numeric.roots import Crossing

Window = tuple[Fraction, Fraction]

_LOCATING_NATS = 6.0  # a look that finds where the crossing is, and how steep the curve is there
_WINDOW_STEEPNESS = 1  # log delta falls by about exp(1) over a first window
_FLAT_STEEPNESS = -1  # nats, where that window is too wide to tell
_STRIDE_RISE = 3  # a window that missed is followed by one this many times as wide
_FIRST_STEP = Fraction(1, 8)  # of that width, for its own curve to go on beyond it: most misses are narrow
_USEFUL_NATS = 3  # a curve that is no nearer than this to the level locates nothing
_START_STRIDE = Fraction(1, 1000)  # of epsilon, at most, after a check that told nothing
_LEAST_EXCESS = 1e-12  # of delta over its level, which a float still shows
_LOWEST_SHARE, _LONGEST_STRIDE = Fraction(1, 8), 200  # a window falls by this ratio, until it gives up for 0
_LINEAR_NATS = 2  # a bracket within exp(-2) narrows in proportion to the curve's error
_FALL_STEP = 8  # widths of a crossing, over which the curve's errors average out
_FALL_WIDTH = Fraction(1, 100)  # beside a wider crossing, such a step is too long to give a slope
# Nats. A width comes out a little below its aim and may be 9/5 of it, and the last nat can be the dearest.
_WIDTH_SPARED = 0.4
_LEAST_GAIN = 1.5  # nats beyond the last round,
_NEAR_MISS_GAIN = 0.9  # or beyond one that went as planned: a long line then has half as many nodes again
_FUTILE_FACTOR, _FUTILE_NATS = 6, 400  # this many times the nats asked, and these more, with nothing gained
_FAR_NATS = 6  # the last resort is a Chernoff bound this far below delta
_NARROWER, _MUCH_NARROWER = 3, 20  # a look that located nothing is repeated in a narrower window
_ONE_STEP_BISECTIONS = 12  # for the epsilon of a single step, where no curve gives a lower end of any use


def narrow_epsilon(search: Search, bracket: EpsilonBracket, ceiling: Extended) -> None:
    """Narrow to the digits, or until epsilon is shown to be the start. Look below the ceiling first."""
    if bracket.start and search.prover.proof:
        bracket.look(bracket.start)
    if bracket.crossing().upper == bracket.start:
        return
    if bracket.start:
        search.lose_patience(bracket.start, bracket.start)

    def short() -> Ends | None:
        crossing = bracket.crossing()
        return None if search.content(crossing.lower, crossing.upper) else (crossing.lower, crossing.upper)

    level = search.level(bracket.delta)
    search.with_fewer_digits(lambda own: _rounds(own, bracket, level, ceiling), short)
    if bracket.crossing().upper == math.inf:
        far = tilts.chernoff_window(search.composition, search.add, level - _FAR_NATS, rare=True)[1]
        need = Need(search.add, far, far, level, level)
        search.adopt(Proposal(0.0, tilts.best_chernoff(search.composition, need)[0]), need)
        bracket.look(far)
    if (ends := short()) and ends[1] < math.inf and digits_reached(*ends) < 1:
        low, high = Fraction(ends[0]), Fraction(ends[1])
        for _ in range(_ONE_STEP_BISECTIONS):
            middle = (low + high) / 2
            low, high = (middle, high) if bracket.look_at_single_steps(middle) else (low, middle)


def _rounds(search: Search, bracket: EpsilonBracket, level: float, ceiling: Extended) -> None:
    delta, start, crossing = bracket.delta, bracket.start, bracket.crossing()
    # Near delta = 1 the curve is as flat as 1 - delta is small.
    slope = min(level, log_of(1 - delta))
    goal = slope - _LOCATING_NATS
    if crossing.lower > start and crossing.within(Fraction(1)):
        window, goal = (crossing.lower, Fraction(crossing.upper)), slope - _USEFUL_NATS
    elif not start:
        window = tilts.chernoff_window(search.composition, search.add, level)
    elif own := _beyond_start(search, bracket, level, slope):
        (window, goal), crossing = own, bracket.crossing()
    else:
        return
    if isinstance(ceiling, Fraction) and crossing.lower < ceiling < window[0]:
        window = clipped(window, Crossing(crossing.lower, ceiling))
    stride, seen, fall = window[1] - window[0], -math.inf, 0.0
    if not start and search.prover.proof is None:
        search.look_at_once(_whole(search, clipped(window, crossing), level, slope))
    for _ in range(MOST_ROUNDS):
        window, before = clipped(window, crossing), replace(crossing)
        whole = replace(_whole(search, window, level, slope), fall=fall)
        rough = goal == slope - _LOCATING_NATS and whole.goal < goal
        final = search.meet(replace(whole, goal=goal), whole if rough else None, seen)
        planned, (window, blur) = window, _followed(search, bracket, crossing, window, slope)
        seen = -math.inf if blur is None else rough_log(blur)
        LOG.debug("log epsilon is between %.15g and %.15g", *map(log_of, (crossing.lower, crossing.upper)))
        if crossing.upper == start or search.content(crossing.lower, crossing.upper):
            break
        search.lose_patience(crossing.lower, crossing.upper)
        if blur is None:
            stride = _STRIDE_RISE * max(stride, window[1] - window[0])
            goal = min(goal, slope - _LOCATING_NATS)
            if (moved := moved_window(window, crossing, stride, start)) is None:
                break
            window = moved
            continue
        futile = level - goal > _FUTILE_FACTOR * search.nats + _FUTILE_NATS and crossing == before
        inside = window == planned
        if futile or (final and inside and not _worth_another_look(crossing, window, level - goal)):
            break
        # A curve that missed its goal is taken to miss the next one by as much.
        reached = min(goal if inside else level, seen)
        window = crossing.lower, Fraction(min(crossing.upper, window[1] + stride))
        narrower = _NARROWER * (window[1] - window[0]) < planned[1] - planned[0]
        if seen > slope - _USEFUL_NATS and (narrower or not inside):
            continue
        goal_met = goal
        least = _NEAR_MISS_GAIN if seen < goal + _LEAST_GAIN else _LEAST_GAIN
        goal = min(goal - least, reached - _nats_to_gain(search, crossing, level - goal))
        # After a miss, the next curve must be planned by the same model, for that miss to tell its own.
        fall = _fall(bracket, crossing) if inside and seen <= goal_met else fall * inside
        need = replace(_whole(search, clipped(window, crossing), level, slope), goal=goal, fall=fall)
        goal = planner.next_goal(search.composition, need, reached, search.limit, search.patience < math.inf)


def _beyond_start(
    search: Search, bracket: EpsilonBracket, level: float, slope: float
) -> tuple[Window, float] | None:
    """Try to show that epsilon is the start. Failing that, give a first window above it, and a goal."""
    start = bracket.start

    def exceeds() -> bool:
        return bool(search.prover.proof and bracket.look(start) > bracket.level)

    if not exceeds():
        need = search.for_both(Need(search.add, start, start, level, slope - CHECK_NATS))
        search.meet(
            need, replace(need, goal=slope - search.check_nats) if search.check_nats > CHECK_NATS else None
        )
        bracket.look(start)
        if bracket.crossing().upper == start:
            return None
    low, high = tilts.chernoff_window(search.composition, search.add, level)
    value = bracket.look(start)
    excess = float(value.upper() / bracket.level) - 1
    if excess < 1 and rough_log(value.rad()) < slope - _USEFUL_NATS:
        width = _FIRST_STEP * (high - low) * Fraction(max(excess, _LEAST_EXCESS))
        return (start, start + width), slope - _USEFUL_NATS
    if exceeds():
        return (max(low, start), max(high, start + high - low)), slope - _LOCATING_NATS
    # The check went wrong, as a smoothing does beside a heavy atom. Another rough look would too.
    window = start, start + min(high - low, start * _START_STRIDE)
    return window, _whole(search, window, level, slope).goal + search.spared_nats(start, start)


def _followed(
    search: Search, bracket: EpsilonBracket, crossing: Crossing, window: Window, slope: float
) -> tuple[Window, arb | None]:
    """Narrow by the latest curve: in the window, and beyond it for as long as that curve still tells.

    Return the last window, and what ``Crossing.narrow`` gave for it.
    """

    def tells(epsilon: Fraction) -> bool:
        value = bracket.look(epsilon)
        return not value.overlaps(bracket.level) or rough_log(value.rad()) < slope - _USEFUL_NATS

    assert search.prover.proof
    step = _FIRST_STEP * (window[1] - window[0])
    with precision(max(search.prover.proof.bits, search.prover.bits)):
        for _ in range(MOST_ROUNDS):
            blur = crossing.narrow(bracket.look, bracket.level, window, search.tolerance)
            done = blur is not None or crossing.upper == bracket.start or crossing.within(search.tolerance)
            moved = None if done else moved_window(window, crossing, step, bracket.start)
            if moved is None or not all(map(tells, clipped(moved, crossing))):
                break
            window, step = clipped(moved, crossing), _STRIDE_RISE * step
    return window, blur


def _whole(search: Search, window: Window, level: float, slope: float) -> Need:
    """What should give all the digits. A relative error in delta moves epsilon by that much over t
    epsilon, which the width of a first window tells."""
    low, high = window
    steepness = log_of(low / (high - low)) + _WINDOW_STEEPNESS if low < high < 2 * low else _FLAT_STEEPNESS
    return search.for_both(Need(search.add, low, high, level, slope - search.nats + steepness))


def _nats_to_gain(search: Search, crossing: Crossing, nats: float) -> float:
    """By how much the next curve should be more accurate than one of ``nats`` that left this bracket."""
    width = log_of(crossing.upper - crossing.lower) - log_of(crossing.lower)
    if not width < -_LINEAR_NATS:
        return ROUGH_NATS + nats / 2
    aim = log_of(search.tolerance) + search.spared_nats(crossing.lower, crossing.upper)
    return width - aim - _WIDTH_SPARED


def _fall(bracket: EpsilonBracket, crossing: Crossing) -> float:
    """The slope of -log delta beside a narrow crossing, by the latest curve. It is 0 if that cannot tell."""
    if not crossing.within(_FALL_WIDTH):
        return 0.0
    step = _FALL_STEP * (Fraction(crossing.upper) - crossing.lower)
    ratio = bracket.look(crossing.lower - step) / bracket.level
    return float(ratio.log()) / float(step) if 1 < ratio < 2 else 0.0


def _worth_another_look(crossing: Crossing, window: Window, nats: float) -> bool:
    """Whether a rough look narrowed the window so much that a method too costly for it may now serve."""
    narrower = _MUCH_NARROWER * (crossing.upper - crossing.lower) < window[1] - window[0]
    return nats <= _LOCATING_NATS + 1 and narrower


def moved_window(window: Window, crossing: Crossing, stride: Fraction, start: Fraction) -> Window | None:
    """The next window on the side where the crossing proved to be, or None if it is inside this one."""
    if crossing.lower >= window[1]:
        return crossing.lower, crossing.lower + stride
    if crossing.upper <= window[0]:
        lowest = window[0] * _LOWEST_SHARE if stride < _LONGEST_STRIDE * window[0] else start
        return max(window[0] - stride, lowest), window[0]
    return None


def clipped(window: Window, crossing: Crossing) -> Window:
    """The window inside the bracket, moved rather than emptied."""
    low, high = window
    if high > crossing.upper:
        assert isinstance(crossing.upper, Fraction)
        low, high = min(low, max(crossing.upper - (high - low), crossing.upper / 2)), crossing.upper
    return max(low, crossing.lower), max(high, crossing.lower)
