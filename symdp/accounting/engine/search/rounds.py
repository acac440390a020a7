"""What the rounds of a query share. Each round is logged, at the level DEBUG.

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
    Prover,
    minute,
    real_ends,
)
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner
from symdp.accounting.engine.search.proposal import Proposal
from symdp.accounting.laws.offers import Need
from symdp.numeric.cells import rough_log
from symdp.numeric.digits import digits_reached
from symdp.numeric.exact import Extended
from symdp.numeric.heap import reuse_freed_memory

Ends = tuple[Extended, Extended]
Slack = Callable[[Extended, Extended], Extended]
"""For a lower and an upper end, a width at which the caller is content although they lack the digits."""

_LOG_TEN = math.log(10)
MOST_ROUNDS = 40
_DIGIT_MARGIN = 3  # nats beyond the digits asked
ROUGH_NATS = 10.0  # a first look at an answer: about four digits
_CONTENT = Fraction(9, 5)  # times the width that is aimed at: the digits, but for the rounding of the ends
_FEW_DIGITS = Fraction(1, 1000)  # a relative width
CHECK_NATS = 5.0  # a look at whether the second direction is below the first
_LEAD_NATS = 2  # if it costs little more, this many beyond the gap that is expected between them

LOG = logging.getLogger(__name__)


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
        reuse_freed_memory()
        self.prover, self.composition, self.add = prover, prover.composition, prover.add
        self._digits, self.tolerance = digits, Fraction(1, 2 * 10**digits)
        self.nats = digits * _LOG_TEN + _DIGIT_MARGIN
        self.limit = costs.curve_limit(self.composition.effort, digits)
        self.slack, self.patience = slack, patience
        self.second: Prover | None = None  # the other direction, if it will be compared with this one
        self.check_nats = CHECK_NATS
        self._spent = self._thrifty = False  # a last resort was built; and none is to be

    def precede(self, second: "Search", lead: float = math.inf) -> None:
        """Expect the other direction to be compared with this one, and to be ``lead`` nats below it."""
        self.second, second.second = second.prover, None
        wanted = _LEAD_NATS - math.log(lead) if lead > 0 else math.inf
        nats = CHECK_NATS if self.slack else max(min(wanted, self.nats), CHECK_NATS)
        self.check_nats = second.check_nats = nats

    def level(self, delta: Fraction) -> float:
        """The logarithm of what the finite losses may add to delta. Needs more than the mass at infinity."""
        return log_of(delta - real_ends(self.prover.escape)[1])

    def content(self, lower: Extended, upper: Extended) -> bool:
        """Whether these ends have the digits, or are within the slack."""
        if upper == math.inf:
            return False
        return upper - lower <= max(
            _CONTENT * self.tolerance * lower, self.slack(lower, upper) if self.slack else 0
        )

    def spared_nats(self, lower: Extended, upper: Extended) -> float:
        """How much less accuracy than that of the digits the slack asks for, at these ends."""
        if not (self.slack and lower and upper < math.inf):
            return 0.0
        return max(log_of(self.slack(lower, upper)) - log_of(2 * self.tolerance * lower), 0)

    def lose_patience(self, lower: Extended, upper: Extended) -> None:
        if upper <= (1 + _FEW_DIGITS) * lower:
            self.limit = min(self.limit, self.patience)

    def look_at_once(self, whole: Need) -> None:
        """Have a curve built for all the digits, if that is about as quick as a rough one."""
        if (proposal := planner.first_look(self.composition, whole)) and proposal.seconds <= self.limit:
            self.adopt(proposal, whole)

    def adopt(self, proposal: Proposal[Recipe], need: Need) -> bool:
        """Have the curve built, and say whether it is finite."""
        if proposal.seconds > costs.ANNOUNCED:
            minutes = proposal.seconds / 60
            LOG.warning("These digits may take about %d minutes. Fewer are much quicker.", minutes)
        proof = self.prover.adopt(proposal.recipe)
        radius = rough_log(proof(need.high).rad()) if proof(need.high).is_finite() else math.inf
        LOG.debug(
            "%s, epsilon %.10g to %.10g: %s, priced at %.3g s; level %.1f, log error %.1f, goal %.1f",
            *("add" if self.add else "remove", min(need.low, 10**300), min(need.high, 10**300), proof.method),
            *(proposal.seconds, need.level, radius, need.goal),
        )
        return radius < math.inf

    def meet(self, need: Need, whole: Need | None = None, seen: float = -math.inf) -> bool:
        """Leave the prover with a curve for the need, or for the ``whole`` one if that costs little more.

        Say whether no better one is to be had. ``seen`` is the logarithm of an error that the latest curve
        showed inside the need's range.
        """
        proof = self.prover.proof if seen <= need.goal else None
        if proof and all(rough_log(proof(x).rad()) <= need.goal for x in {need.low, need.high}):
            return False
        for proposal, final in planner.choices(self.composition, need, self.limit):
            if final and self._thrifty:
                break
            self._spent |= final
            # Had a line for all the digits been as quick as that, it would have been the first look.
            quick = costs.UPGRADE * proposal.seconds < costs.FIRST_LOOK_EACH * self.composition.effort
            hopeless = quick and isinstance(proposal.recipe, Line)
            better = planner.upgraded(self.composition, proposal, whole) if whole and not hopeless else None
            if whole and better and better.seconds <= self.limit:
                proposal, need = better, whole
            if self.adopt(proposal, need):
                return final
        return True

    def with_fewer_digits(self, rounds: Callable[["Search"], None], short: Callable[[], Ends | None]) -> None:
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
            lesser = Search(self.prover, digits, self.slack, self.patience)
            lesser.limit, lesser._thrifty = min(lesser.limit, self.limit), self._spent
            rounds(lesser)
            self._spent, first = self._spent or lesser._spent, False
            if (ends := short()) and digits_reached(*ends) < digits:
                failed = digits

    def settled(self, delta: Bounds, enough: Extended) -> bool:
        """Whether bounds on delta have the digits, or show that it is at most ``enough``."""
        return delta.upper <= enough or minute(delta.upper) or self.content(delta.lower, delta.upper)

    def for_both(self, need: Need) -> Need:
        """The need, with what it takes to show that the second direction is below this one."""
        follows = self.second and not self.second.beyond(need.low)
        return replace(need, other_goal=need.level - self.check_nats) if follows else need
