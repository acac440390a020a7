"""The rounds of a query. Each is logged, at the level DEBUG.

How accurate a curve must be depends on the answer. So a query starts with a guess in floats, has a curve
built for it, and asks for a better one from what that proved.
"""

import logging
import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction

from symdp.accounting import costs
from symdp.accounting.engine.bracket import (
    Bounds,
    DeltaBracket,
    EpsilonBracket,
    Prover,
    minute,
    real_ends,
)
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, tilts
from symdp.accounting.engine.search.proposal import Proposal
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.digits import digits_reached
from symdp.numeric.exact import MAX_EXPONENT, Extended
from symdp.numeric.roots import Crossing

Window = tuple[Fraction, Fraction]
_Ends = tuple[Extended, Extended]
Slack = Callable[[Extended, Extended], Extended]
"""For a lower and an upper end, a width at which the caller is content although they lack the digits."""

_LOG_TEN = math.log(10)
_MOST_ROUNDS = 40
_DIGIT_MARGIN = 3  # nats beyond the digits asked
ROUGH_NATS = 10.0  # a first look at an answer: about four digits
_FEW_DIGITS = Fraction(1, 1000)  # a relative width

# The search for delta.
_CHERNOFF_EXCESS = 4  # nats by which the Chernoff bound usually exceeds delta
_COMPARISON_NATS = 6.0  # a look that need only show delta to be below a given value
_MOST_BLIND_NATS = 90.0  # while the level is a guess, more accuracy is likely to be wasted
_KNOWN_RATIO = 100  # ends within this ratio tell the level
_NEAR_NATS = 5  # a level this near the last one would get the same curve
_CHEAP_SHARE = 1 / 20  # of the limit on work, for each step down to a delta far below its guess
_ONE_STEP_REACH = 4  # one step's delta is taken for the level, unless it has this many times the nats

# The search for epsilon.
_CHECK_NATS = 5  # a look at whether the second direction is below the first
_LOCATING_NATS = 6.0  # a look that finds where the crossing is, and how steep the curve is there
_WINDOW_STEEPNESS = 1  # log delta falls by about exp(1) over a first window
_FLAT_STEEPNESS = -1  # nats, where that window is too wide to tell
_STRIDE_RISE = 3  # a window that missed is followed by one this many times as wide
_OVERSHOOT = 2  # or this many times the distance that the curve's slope tells
_START_STRIDE = Fraction(1, 1000)  # of a window that begins as a point
_LOWEST_SHARE, _LONGEST_STRIDE = Fraction(1, 8), 200  # a window falls by this ratio, until it gives up for 0
_LINEAR_NATS = 2  # a bracket within exp(-2) narrows in proportion to the curve's error
_WIDTH_MARGIN, _LEAST_GAIN = 0.5, 1.5  # nats: beyond what the width asks, and beyond the last round
_FUTILE_FACTOR, _FUTILE_NATS = 6, 400  # this many times the nats asked, and these more, with nothing gained
_FAR_NATS = 6  # the last resort is a Chernoff bound this far below delta
_MUCH_NARROWER = 20
_ONE_STEP_BISECTIONS = 12  # for the epsilon of a single step, where no curve gives a lower end of any use

_LOG = logging.getLogger(__name__)


def log_of(value: Extended) -> float:
    """The logarithm of a non-negative number of any size."""
    if isinstance(value, Fraction) and value:
        return math.log(value.numerator) - math.log(value.denominator)
    return math.inf if value else -math.inf


class Search:
    """Proposes curves and points to the brackets of one direction, until they have the digits.

    With a ``slack`` it may stop earlier. It still takes all the digits if they are cheap. Once it has a few
    digits, each further curve may take ``patience`` modelled seconds at most.
    """

    def __init__(
        self, prover: Prover, digits: int, slack: Slack | None = None, patience: float = math.inf
    ) -> None:
        self.prover, self.composition, self.add = prover, prover.composition, prover.add
        self._digits, self.tolerance = digits, Fraction(1, 2 * 10**digits)
        self.nats = digits * _LOG_TEN + _DIGIT_MARGIN
        self._limit = costs.curve_limit(self.composition.effort, digits)
        self._slack, self._patience = slack, patience
        self.second: Prover | None = None  # the other direction, if it will be compared with this one
        self._spent = self._thrifty = False  # a last resort was built; and none is to be

    def _content(self, lower: Extended, upper: Extended) -> bool:
        """Whether these ends have the digits, or are within the slack."""
        if upper == math.inf:
            return False
        return upper - lower <= max(self.tolerance * lower, self._slack(lower, upper) if self._slack else 0)

    def _spared_nats(self, lower: Extended, upper: Extended) -> float:
        """How much less accuracy than that of the digits the slack asks for, at these ends."""
        if not (self._slack and lower and upper < math.inf):
            return 0.0
        return max(log_of(self._slack(lower, upper)) - log_of(2 * self.tolerance * lower), 0)

    def _lose_patience(self, lower: Extended, upper: Extended) -> None:
        if upper <= (1 + _FEW_DIGITS) * lower:
            self._limit = min(self._limit, self._patience)

    def _look_at_once(self, whole: Need) -> None:
        """Have a curve built for all the digits, if that is about as quick as a rough one."""
        if (proposal := planner.first_look(self.composition, whole)) and proposal.seconds <= self._limit:
            self._adopt(proposal, whole)

    def _adopt(self, proposal: Proposal[Recipe], need: Need) -> bool:
        """Have the curve built, and say whether it is finite."""
        if proposal.seconds > costs.ANNOUNCED:
            minutes = proposal.seconds / 60
            _LOG.warning("These digits may take about %d minutes. Fewer are much quicker.", minutes)
        proof = self.prover.adopt(proposal.recipe)
        radius = rough_log(proof(need.high).rad()) if proof(need.high).is_finite() else math.inf
        _LOG.debug(
            "%s, epsilon %.10g to %.10g: %s, priced at %.3g s; level %.1f, log error %.1f, goal %.1f",
            *("add" if self.add else "remove", min(need.low, 10**300), min(need.high, 10**300), proof.method),
            *(proposal.seconds, need.level, radius, need.goal),
        )
        return radius < math.inf

    def meet(self, need: Need, whole: Need | None = None) -> bool:
        """Leave the prover with a curve for the need, or for the ``whole`` one if that costs little more.

        Say whether no better one is to be had.
        """
        proof = self.prover.proof
        if proof and all(rough_log(proof(x).rad()) <= need.goal for x in {need.low, need.high}):
            return False
        for proposal, final in planner.choices(self.composition, need, self._limit):
            if final and self._thrifty:
                break
            self._spent |= final
            # Had a line for all the digits been as quick as that, it would have been the first look.
            quick = costs.UPGRADE * proposal.seconds < costs.FIRST_LOOK_EACH * self.composition.effort
            hopeless = quick and isinstance(proposal.recipe, Line)
            better = planner.upgraded(self.composition, proposal, whole) if whole and not hopeless else None
            if whole and better and better.seconds <= self._limit:
                proposal, need = better, whole
            if self._adopt(proposal, need):
                return final
        return True

    def _with_fewer_digits(
        self, rounds: Callable[["Search"], None], short: Callable[[], _Ends | None]
    ) -> None:
        """Run the rounds. While the ends are ``short`` of the digits, run them again as if fewer were asked.

        So the search never stops where asking for one more digit than it reached would have gone on. Only
        the best curve within the limit is not built twice, since it is the same for any digits beyond it.
        """
        self._spent = False
        rounds(self)
        failed, first = self._digits, True
        while ends := short():
            reached = digits_reached(*ends)
            digits = reached + 1 if first else (reached + failed + 1) // 2
            if not reached < digits < failed:
                return
            lesser = Search(self.prover, digits, self._slack, self._patience)
            lesser._limit, lesser._thrifty = min(lesser._limit, self._limit), self._spent
            rounds(lesser)
            self._spent, first = self._spent or lesser._spent, False
            if (ends := short()) and digits_reached(*ends) < digits:
                failed = digits

    def settled(self, delta: Bounds, enough: Extended) -> bool:
        """Whether bounds on delta have the digits, or show that it is at most ``enough``."""
        return delta.upper <= enough or minute(delta.upper) or self._content(delta.lower, delta.upper)

    def narrow_delta(self, bracket: DeltaBracket, enough: Extended, likely: bool) -> None:
        """Narrow until ``settled``. If ``enough`` is ``likely`` to settle it, the first look is rough."""
        if enough and self.prover.proof:
            bracket.look()
            if self.settled(bracket.bounds, enough):
                return
        self._with_fewer_digits(
            lambda search: search._delta_rounds(bracket, enough, likely),
            lambda: (
                None if self.settled(bracket.bounds, enough) else (bracket.bounds.lower, bracket.bounds.upper)
            ),
        )
        if not self.settled(bracket.bounds, enough):
            need = Need(self.add, bracket.epsilon, bracket.epsilon, 0.0, log_of(bracket.bounds.upper))
            tilt, excess = tilts.best_chernoff(self.composition, need)
            if excess < 0:
                self._adopt(Proposal(0.0, tilt), need)
                bracket.look()

    def _delta_rounds(self, bracket: DeltaBracket, enough: Extended, likely: bool) -> None:
        epsilon = bracket.epsilon
        floor = max(log_of(real_ends(self.prover.escape)[0]), -MAX_EXPONENT * _LOG_TEN - self.nats)
        guess = min(tilts.log_chernoff(self.composition, self.add, epsilon), 0) - _CHERNOFF_EXCESS
        level = max(guess, floor, log_of(enough))
        nats = _COMPARISON_NATS if enough and likely else min(self.nats + _CHERNOFF_EXCESS, _MOST_BLIND_NATS)
        need = self._for_both(Need(self.add, epsilon, epsilon, level, level - nats))
        if self._slack and nats > ROUGH_NATS + _CHERNOFF_EXCESS:
            whole, need = need, replace(need, goal=level - ROUGH_NATS - _CHERNOFF_EXCESS)
            self._look_at_once(whole)
            final = self.meet(need, whole)
        else:
            final = self.meet(need)
        for _ in range(_MOST_ROUNDS):
            finite = bracket.look().is_finite()
            best, level, nats = bracket.bounds, need.level, need.level - need.goal
            _LOG.debug("log delta is between %.10g and %.10g", log_of(best.lower), log_of(best.upper))
            if self.settled(best, enough) or not finite:
                return
            self._lose_patience(best.lower, best.upper)
            if best.lower > best.upper / _KNOWN_RATIO:
                known = log_of(best.lower)
                if final and level - known < _NEAR_NATS and nats > _COMPARISON_NATS:
                    return
                # At the level that was expected, the curve fell short of its goal, and must aim lower.
                wanted = self.nats - self._spared_nats(best.lower, best.upper)
                nats = max(wanted, nats + ROUGH_NATS if abs(level - known) < 1 else 0)
                need = replace(need, level=known, goal=known - nats)
                final = self.meet(need)
                continue
            if final and log_of(best.upper) > level - _NEAR_NATS:
                bracket.look_at_single_steps()
                return
            level = max(min(log_of(best.upper), level - nats / 2), floor)
            nats = max(min(self.nats, _MOST_BLIND_NATS), nats, -level / 2)
            deeper = self._deeper(bracket, replace(need, level=level, goal=level - nats), floor)
            if deeper is None:
                return
            need, final = deeper, False

    def _deeper(self, bracket: DeltaBracket, need: Need, floor: float) -> Need | None:
        """Look for a delta that is far below its guess: step by step while that is cheap, then at the
        level of a single step, which one rare and large loss sets. Return the need that was met."""
        limit = min(self._limit, self._patience)
        proposal = planner.propose(self.composition, need)
        if proposal is None or proposal.seconds > _CHEAP_SHARE * limit:
            level = max(log_of(bracket.look_at_single_steps()), floor)
            if _ONE_STEP_REACH * need.level < level < need.level:
                need = replace(need, level=level, goal=level - self.nats)
                proposal = planner.propose(self.composition, need)
        if proposal is None or proposal.seconds > limit:
            return None
        self._adopt(proposal, need)
        return need

    def narrow_epsilon(self, bracket: EpsilonBracket) -> None:
        """Narrow to the digits, or until epsilon is shown to be the bracket's start."""
        if bracket.start and self.prover.proof:
            bracket.look(bracket.start)
        if bracket.crossing().upper == bracket.start:
            return
        if bracket.start:
            self._lose_patience(bracket.start, bracket.start)

        def short() -> _Ends | None:
            crossing = bracket.crossing()
            return None if self._content(crossing.lower, crossing.upper) else (crossing.lower, crossing.upper)

        level = log_of(bracket.delta - real_ends(self.prover.escape)[1])
        self._with_fewer_digits(lambda search: search._epsilon_rounds(bracket, level), short)
        if bracket.crossing().upper == math.inf:
            far = tilts.chernoff_window(self.composition, self.add, level - _FAR_NATS, rare=True)[1]
            need = Need(self.add, far, far, level, level)
            self._adopt(Proposal(0.0, tilts.best_chernoff(self.composition, need)[0]), need)
            bracket.look(far)
        if (ends := short()) and ends[1] < math.inf and digits_reached(*ends) < 1:
            low, high = map(Fraction, ends)
            for _ in range(_ONE_STEP_BISECTIONS):
                middle = (low + high) / 2
                low, high = (middle, high) if bracket.look_at_single_steps(middle) else (low, middle)

    def _epsilon_rounds(self, bracket: EpsilonBracket, level: float) -> None:
        delta, start, crossing = bracket.delta, bracket.start, bracket.crossing()
        # Near delta = 1 the curve is as flat as 1 - delta is small.
        slope = min(level, log_of(1 - delta))
        goal = slope - (_CHECK_NATS if start else _LOCATING_NATS)
        window = (start, start) if start else tilts.chernoff_window(self.composition, self.add, level)
        if crossing.lower > start and crossing.within(Fraction(1)):
            window = crossing.lower, Fraction(crossing.upper)
        stride = window[1] - window[0] or start * _START_STRIDE
        if not start and self.prover.proof is None:
            self._look_at_once(self._whole(clipped(window, crossing), level, slope))
        for _ in range(_MOST_ROUNDS):
            window, before = clipped(window, crossing), replace(crossing)
            whole = self._whole(window, level, slope)
            rough = not start and goal == slope - _LOCATING_NATS and whole.goal < goal
            final = self.meet(replace(whole, goal=goal), whole if rough else None)
            assert self.prover.proof
            with precision(max(self.prover.proof.bits, self.prover.bits)):
                blur = crossing.narrow(bracket.look, bracket.level, window, self.tolerance)
            _LOG.debug(
                "log epsilon is between %.15g and %.15g", *map(log_of, (crossing.lower, crossing.upper))
            )
            if crossing.upper == start or self._content(crossing.lower, crossing.upper):
                break
            self._lose_patience(crossing.lower, crossing.upper)
            if blur is None:
                stride = max(_STRIDE_RISE * stride, _OVERSHOOT * _distance_down(bracket, window))
                if (moved := moved_window(window, crossing, stride, start)) is None:
                    break
                window = moved
                continue
            futile = level - goal > _FUTILE_FACTOR * self.nats + _FUTILE_NATS and crossing == before
            if futile or (final and not _worth_another_look(crossing, window, level - goal)):
                break
            # A curve that missed its goal is taken to miss the next one by as much.
            reached = min(goal, rough_log(blur))
            goal = min(goal - _LEAST_GAIN, reached - self._nats_to_gain(crossing, level - goal))
            window = crossing.lower, Fraction(min(crossing.upper, window[1] + stride))
            need = replace(self._whole(clipped(window, crossing), level, slope), goal=goal)
            goal = planner.next_goal(self.composition, need, reached, self._limit)

    def _whole(self, window: Window, level: float, slope: float) -> Need:
        """What should give all the digits. A relative error in delta moves epsilon by that much over t
        epsilon, which the width of a first window tells."""
        low, high = window
        steepness = (
            log_of(low / (high - low)) + _WINDOW_STEEPNESS if low < high < 2 * low else _FLAT_STEEPNESS
        )
        return self._for_both(Need(self.add, low, high, level, slope - self.nats + steepness))

    def _for_both(self, need: Need) -> Need:
        """The need, with what it takes to show that the second direction is below this one."""
        follows = self.second and not self.second.beyond(need.low)
        return replace(need, other_goal=need.level - _CHECK_NATS) if follows else need

    def _nats_to_gain(self, crossing: Crossing, nats: float) -> float:
        """By how much the next curve should be more accurate than one of ``nats`` that left this bracket."""
        width = log_of(crossing.upper - crossing.lower) - log_of(crossing.lower)
        if not width < -_LINEAR_NATS:
            return ROUGH_NATS + nats / 2
        aim = log_of(self.tolerance) + self._spared_nats(crossing.lower, crossing.upper)
        return width - aim + _WIDTH_MARGIN


def _distance_down(bracket: EpsilonBracket, window: Window) -> Fraction:
    """How far below the window the crossing is, if log delta goes on as it does across it. 0 if unknown."""
    low, high = (bracket.look(end) for end in window)
    if not (0 < high < low < bracket.level):
        return Fraction(0)
    windows = float((bracket.level / low).log() / (low / high).log())
    return Fraction(min(windows, _LONGEST_STRIDE) if windows > 0 else 0) * (window[1] - window[0])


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
