"""delta at an epsilon and epsilon at a delta. The search runs, and the answer is read from the bracket."""

import math
from dataclasses import replace
from fractions import Fraction

from symdp.accounting.engine.bracket import (
    SMALLEST_DELTA,
    Bounds,
    DeltaBracket,
    EpsilonBracket,
    Proof,
    Prover,
    floored,
    larger,
    real_ends,
)
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.search.delta import narrow_delta
from symdp.accounting.engine.search.epsilon import narrow_epsilon
from symdp.accounting.engine.search.rounds import Search, Slack, log_of
from symdp.accounting.engine.search.tilts import add_lead, chernoff_window, log_chernoff
from symdp.accounting.laws.offers import FARTHEST, Need
from symdp.numeric.exact import Extended

__all__ = ["SMALLEST_DELTA", "Bounds", "Direction", "Solver", "floored", "larger", "log_of", "real_ends"]

_CLEAR_LEAD = 3  # nats between two Chernoff bounds; with less, either order costs about the same


class Direction:
    """The curve of one direction. It keeps the last curve that it built, for as long as that serves."""

    def __init__(
        self,
        composition: Composition,
        add: bool,
        digits: int,
        slack: Slack | None = None,
        patience: float = math.inf,
    ) -> None:
        self.composition, self.add = composition, add
        self.prover = Prover(composition, add, digits)
        self.search = Search(self.prover, digits, slack, patience)
        self.escape, self.greatest, self.nats = self.prover.escape, self.prover.greatest, self.search.nats
        self.beyond, self.with_escape = self.prover.beyond, self.prover.with_escape

    def curve(self, need: Need) -> tuple[Proof, bool]:
        """A curve for the need, and whether no better one is to be had."""
        final = self.search.meet(need)
        assert self.prover.proof
        return self.prover.proof, final

    def guess(self, level: float) -> tuple[Fraction, Fraction]:
        """Two values that probably hold the epsilon at which delta is exp(level). Nothing is proved."""
        return chernoff_window(self.composition, self.add, level)

    def likely_level(self, epsilon: Fraction) -> float:
        """About log delta(epsilon), and seldom less. Nothing is proved."""
        return max(log_chernoff(self.composition, self.add, epsilon), log_of(real_ends(self.escape)[1]))

    def delta(self, epsilon: Extended, enough: Extended = Fraction(0), *, likely: bool = True) -> Bounds:
        """delta(epsilon) to the digits, or any interval whose upper end is at most ``enough``.

        If that is ``likely`` to be enough, the first look is a rough one.
        """
        if self.beyond(epsilon):
            least, most = real_ends(self.escape)
            return Bounds(least, min(most, Fraction(1)), "exact")
        assert isinstance(epsilon, Fraction)
        if epsilon > FARTHEST:
            return replace(self.delta(FARTHEST, enough), lower=real_ends(self.escape)[0])
        bracket = DeltaBracket(self.prover, epsilon)
        narrow_delta(self.search, bracket, enough, likely)
        return bracket.bounds

    def epsilon(self, delta: Fraction, start: Fraction = Fraction(0), ceiling: Extended = math.inf) -> Bounds:
        """The least epsilon >= start with delta(epsilon) <= delta. It is expected below the ``ceiling``."""
        if exact := self.prover.exact_epsilon(delta, start):
            return exact
        bracket = EpsilonBracket(self.prover, delta, start)
        narrow_epsilon(self.search, bracket, ceiling)
        return bracket.bounds


class Solver:
    """Both queries for one composition, in one direction or in the worse of both.

    For ``slack`` and ``patience``, see ``Search``. Each direction has the slack of its own ends.
    """

    def __init__(
        self,
        composition: Composition,
        direction: str,
        digits: int,
        slack: Slack | None = None,
        patience: float = math.inf,
    ) -> None:
        sides = {"remove": [False], "add": [True], "both": [False, True]}[direction]
        self.directions = [
            Direction(composition, add, digits, slack, patience)
            for add in ([False] if composition.symmetric else sides)
        ]
        for other in self.directions[1:]:
            self.directions[0].search.precede(other.search)
        self._slack = slack

    def _larger_first(self, delta: Fraction) -> list[Direction]:
        """The directions, in the likely order of their epsilons. Lines that were handed in keep theirs."""
        if len(self.directions) == 1:
            return self.directions
        remove, add = self.directions
        lead = -math.inf
        if not any(
            side.prover.proof or side.prover.exact_epsilon(delta, Fraction(0)) for side in (remove, add)
        ):
            lead = add_lead(remove.composition, remove.search.level(delta), add.search.level(delta))
        first, second = (add, remove) if lead > 0 else (remove, add)
        first.search.precede(second.search, abs(lead))
        return [first, second]

    def _larger_at(self, epsilon: Extended) -> list[Direction]:
        """The directions, with add first if its delta seems far the larger and no line was handed in.

        The first is followed to all its digits, and those of a minute delta are dear.
        """
        if len(self.directions) == 1 or not 0 < epsilon <= FARTHEST:
            return self.directions
        remove, add = self.directions
        if remove.prover.proof or any(side.beyond(epsilon) for side in self.directions):
            return self.directions
        lead = add.likely_level(Fraction(epsilon)) - remove.likely_level(Fraction(epsilon))
        first, second = (add, remove) if lead > _CLEAR_LEAD else (remove, add)
        first.search.precede(second.search)
        return [first, second]

    def _needless(self, first: Bounds) -> bool:
        """Whether the caller is content with this lower end, whatever the upper one is."""
        return self._slack is not None and self._slack(first.lower, math.inf) == math.inf

    def delta(self, epsilon: Extended, enough: Extended = Fraction(0)) -> Bounds:
        """delta(epsilon). The second direction is only followed as far as it could be the larger, and the
        first one's line often shows that it is not."""
        first, *others = self._larger_at(epsilon)
        bounds = first.delta(epsilon, enough, likely=False)
        # At 0 both directions are the total variation distance.
        for other in others if epsilon else ():
            if self._needless(bounds):
                return replace(bounds, upper=Fraction(1))
            other.prover.borrow(first.prover)
            bounds = larger(bounds, other.delta(epsilon, max(bounds.lower or bounds.upper, enough)))
        return floored(bounds)

    def _start(self, first: Bounds) -> Extended:
        """Up to where a second direction changes nothing: this lower end, and the slack that it has."""
        spare = self._slack(first.lower, first.lower) if self._slack and 0 < first.lower < math.inf else 0
        return first.lower + (spare if spare < math.inf else 0)

    def epsilon(
        self, delta: Fraction, enough: Fraction = Fraction(0), ceiling: Extended = math.inf
    ) -> Bounds:
        """epsilon(delta), likewise, or any interval whose upper end is at most ``enough``."""

        def above(side: Direction, start: Fraction) -> Bounds:
            found = side.epsilon(delta, start, ceiling)
            return found if found.lower > start else replace(found, lower=Fraction(0))

        first, *others = self._larger_first(delta)
        bounds = above(first, enough)
        for other in others if bounds.upper else ():
            if self._needless(bounds):
                return replace(bounds, upper=math.inf)
            if isinstance(start := max(enough, self._start(bounds)), Fraction):
                if start:
                    other.prover.borrow(first.prover)
                bounds = larger(bounds, above(other, start))
        return bounds
