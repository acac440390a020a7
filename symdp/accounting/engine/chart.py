"""One direction of a privacy curve to about six digits, from 0 far into its tail, for all who ask about it.

Two curves usually serve all points: one for the head and one for the tail. What they are built for depends on
nothing but the chart, so no answer depends on what was asked before.
"""

import math
from collections.abc import Callable, Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache

from flint import arb

from symdp.accounting.engine import many
from symdp.accounting.engine.bracket import Proof
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.sandwich import Sandwich
from symdp.accounting.engine.methods.smoothing import Smoothing
from symdp.accounting.engine.methods.sums import Sum
from symdp.accounting.engine.search import planner, polynomials, taper, tilts
from symdp.accounting.engine.solve import Direction, Solver
from symdp.accounting.laws.base import ClosedForm, Law, as_ball
from symdp.accounting.laws.dots import Dots
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.exact import Extended
from symdp.numeric.ledger import recording
from symdp.numeric.turns import cached_property

BITS = 256
"""Of a chart's values, so that a finite part still shows beside a much larger mass at infinity."""

# A relative error of delta moves epsilon by that share over about log(1/delta), so it may be this times that.
_TOLERANCE = 1e-6
_NATS = 14  # of each curve, below the least delta that must be within the tolerance
_HEAD_NATS = 14  # by which delta falls over the head: a deeper one costs much more than the tail saves
_POINTS = 200  # about this many are read off each curve
_BLUR_NATS = 4  # below the depth: an error of 2% of the least delta of interest will do anywhere
_EASE_STEP = 7  # nats between the levels that set a tail's goal: delta may fall by half of them at once
_ROOM = Fraction(103, 100)  # of the tail, past the guess of where the depth is reached
_LONE_DIGITS = 5  # of a point that neither curve serves; a curve usually gives two more than are asked
_CROSSING, _BISECTIONS = Fraction(1, 10**4), 60  # the relative width of an epsilon, and the steps to it
# The head is cut at its end over these. A taper is quick if the ends of its range are within a ratio of 8,
# seen from where the losses crowd, and delta does not fall far. A drawn pair has few corners below the last.
_RUNGS = 2, 8, 64, 512
# Below the last rung, delta may be taken as level within this share. That moves so little mass by so short a
# way, 1/512 of the head, that epsilon grows by about the tolerance.
_LEVEL = 1e-3
_TRIED_SHARES = 0, Fraction(1, 2), 1  # of a band, where a curve that is lent must meet its goal
_LENT_NATS = 3  # but for these, which the tolerance has to spare at the band's level
_PATIENCE = 0.5  # modelled seconds for a curve that gives a lone point more than three digits
_TAPER_SECONDS = 1.0  # a rung's taper that is dearer is compared with the other methods
_UNCUT_SECONDS = 1.5  # polynomials at this price are quicker than the curves of the parts together
_SLIVER = Fraction(101, 100)  # a tail that ends within this ratio of its start need not be searched


_Curve = Callable[[Fraction], arb]


class Chart:
    """delta(epsilon) of these steps. An error far below exp(``depth``) is good enough.

    The chart of the ``other`` direction lends its head, if that is a line which serves this one too.
    """

    def __init__(
        self, steps: Sequence[tuple[Law, int]], add: bool, depth: float, other: "Chart | None" = None
    ) -> None:
        self._steps, self._add, self._depth, self._other = steps, add, depth, other
        if other and (other._steps != steps or other._add == add):
            raise ValueError("only the other direction of the same steps has a curve to lend")
        self._side = Direction(Composition(steps), add, _LONE_DIGITS)
        self._dots = steps[0][0] if len(steps) == 1 and steps[0][1] == 1 else None
        self._curves: list[list[tuple[Fraction, _Curve]]] = []
        self._solved: dict[tuple[int, tuple[Fraction, ...]], list[arb]] = {}
        self._level_until = Fraction(0)
        self.blur = arb(depth - _BLUR_NATS).exp().mid()
        with precision(BITS):
            self._escape = as_ball(self._side.escape)

    @cached_property
    def _bands(self) -> tuple[Need, Need]:
        side, zero = self._side, Fraction(0)
        head = min(tilts.log_chernoff(side.composition, self._add, zero), 0) - _HEAD_NATS
        depth = min(self._depth, head - _NATS)
        far = Fraction(min(_ROOM * side.guess(depth)[1], side.prover.top()[1]))
        middle, goal = min(side.guess(head)[0], far), depth - _BLUR_NATS
        first = Need(self._add, zero, middle, head, head - _NATS, points=_POINTS)
        return first, replace(first, low=middle, high=far, level=goal + _NATS, goal=goal)

    def _eased(self, band: Need) -> Need:
        """The need of a tail, with the greater errors that will do where delta is above its level."""
        eases, level = list[tuple[Fraction, float]](), self._bands[0].level
        while level > band.level - _EASE_STEP:
            x = min(max(self._side.guess(level)[0], band.low), band.high) if eases else band.low
            level -= _EASE_STEP
            eases.append((x, max(level + _EASE_STEP / 2 - band.level, 0)))
        return replace(band, eases=(*eases, (eases[-1][0], 0.0))) if eases else band

    @cached_property
    def ends(self) -> tuple[Fraction, Fraction]:
        """Where the head ends, and where the tail does. Delta has then probably fallen below the depth."""
        if isinstance(self._dots, Dots) or self._side.beyond(Fraction(0)):
            return (max(Fraction(self._side.prover.top()[1]), Fraction(0)),) * 2
        return self._bands[0].high, self._bands[1].high

    def _deepened(self, head: Need) -> Need:
        """The need of a head. An exact sum gets the tail's goal, at little cost, and then serves both."""
        own = planner.propose(self._side.composition, head, self._side.search.limit)
        return replace(head, goal=self._bands[1].goal) if own and isinstance(own.recipe, Sum) else head

    def _cuts(self, band: Need) -> list[Fraction]:
        """Where a band is cut, from the top down. A smoothing would miss the steep parts of a heavy tail."""
        side, composition = self._side, self._side.composition
        if self._add or composition.discrete:
            return []
        whole = planner.propose(composition, band, side.search.limit)
        if not (whole and isinstance(whole.recipe, Sandwich | Smoothing)):
            return []
        if (own := polynomials.propose(composition, band, _UNCUT_SECONDS)) and own.seconds < _UNCUT_SECONDS:
            side.search.adopt(own, band)
            return []
        if band.low:
            return [(band.low + band.high) / 2]
        crowd = 0.0 if (end := composition.greatest(True)) is None else float(end)
        return [x for ratio in _RUNGS if (x := band.high / ratio) > crowd]

    def _distance_bound(self) -> arb:
        """A bound on delta(0), and so on every delta: couple each step's two outputs so that they seldom
        differ. It is nearly tight if one step in which they do gives the record away."""
        laws = [(law, n) for law, n in self._steps if isinstance(law, ClosedForm) and not any(law.escape)]
        if len(laws) < len(self._steps):
            return arb.pos_inf()
        with recording():
            return 1 - math.prod(((1 - law.curve(arb(0), False)) ** n for law, n in laws), start=arb(1))

    def _borrowed(self, band: Need) -> Proof | None:
        if band.low or not self._other or self._other.ends[0] < band.high:
            return None
        lent = self._other._band_curves(0)[-1][1]
        turned = lent.turned() if isinstance(lent, Proof) else None
        points = (band.high * share for share in _TRIED_SHARES)
        return (
            turned
            if turned and all(rough_log(turned(x).rad()) < band.goal + _LENT_NATS for x in points)
            else None
        )

    def _built(self, band: Need) -> list[tuple[Fraction, _Curve]]:
        """The curves of a band from the top down, each with where it starts."""
        if borrowed := self._borrowed(band):
            return [(band.low, borrowed)]
        band = self._eased(band) if band.low else self._deepened(band)
        side, cuts, curves = self._side, self._cuts(band), list[tuple[Fraction, _Curve]]()
        need = replace(band, eases=()) if cuts else band
        for low in (*cuts, band.low):
            need = replace(need, low=low)
            own = taper.propose(side.composition, need, _TAPER_SECONDS) if cuts else None
            if own and own.seconds < _TAPER_SECONDS:
                side.search.adopt(own, need)
            curves.append((low, curve := side.curve(need)[0]))
            least = curve(low).lower().max(arb(0))
            if low in cuts and not band.low:
                most = self._distance_bound()
                if most <= least * (
                    1 + (_LEVEL if low == cuts[-1] and side.composition.symmetric else _TOLERANCE)
                ):
                    self._level_until = low
                    return [*curves, (band.low, lambda _: least.union(most))]  # noqa: B023
            level = max(rough_log(least), need.level)
            need = replace(need, high=low, level=level, goal=level - _NATS)
        return curves

    def _band_curves(self, number: int) -> list[tuple[Fraction, _Curve]]:
        while len(self._curves) <= number:
            self._curves.append(self._built(self._bands[len(self._curves)]))
        return self._curves[number]

    def _by_curve(self, number: int, epsilon: Fraction) -> arb:
        curves = self._band_curves(number)
        value = next((curve for low, curve in curves if low <= epsilon), curves[-1][1])(epsilon)
        return value + self._escape if value.is_finite() else arb(0).union(arb(1))

    def look(self, epsilon: Fraction) -> arb:
        """A ball around delta, which may be wide."""
        with precision(BITS):
            if self._side.beyond(epsilon):
                return self._escape
            if isinstance(self._dots, Dots):
                return self._dots.delta(epsilon, self._add)
            middle, far = self.ends
            if epsilon > far:
                return self._by_curve(1, far).union(self._escape)
            value = self._by_curve(epsilon > middle, epsilon)
            if middle / 2 < epsilon <= middle and not _narrow(value, self.blur):
                return min(value, self._by_curve(1, epsilon), key=arb.rad)
            return value

    def deltas(self, epsilons: Sequence[Fraction], blur: arb) -> list[arb]:
        """Balls around delta that are within the tolerance, or else within ``blur``, if that can be had."""
        found = {x: self.look(x) for x in epsilons}
        if missed := [x for x, value in found.items() if x >= self._level_until and not _narrow(value, blur)]:
            found.update(zip(missed, self.solved(missed, _LONE_DIGITS), strict=True))
        return [found[x] for x in epsilons]

    def solver(self, digits: int) -> Solver:
        """A solver that shares no work."""
        return Solver(Composition(self._steps), "add" if self._add else "remove", digits, patience=_PATIENCE)

    def solved(self, epsilons: Sequence[Fraction], digits: int) -> list[arb]:
        """Balls around delta with these digits, from curves of their own."""
        if (key := (digits, tuple(epsilons))) not in self._solved:
            found = many.deltas(self.solver(digits), epsilons)
            with precision(BITS):
                self._solved[key] = [ball(found[x].lower).union(ball(found[x].upper)) for x in epsilons]
        return self._solved[key]

    def epsilon(self, delta: Fraction) -> Extended:
        """About the least epsilon with this delta. It is only to plan with."""
        (middle, far), low = self.ends, Fraction(0)
        with precision(BITS):
            level = ball(delta)
        if self.look(middle) <= level:
            high = low if self.look(low) <= level else middle
        elif self.look(far) <= level:
            low, high = middle, far
        else:
            return self.solver(2).epsilon(delta).upper
        for _ in range(_BISECTIONS):
            if high - low <= _CROSSING * high:
                break
            x = (low + high) / 2
            low, high = (low, x) if self.look(x) <= level else (x, high)
        return high

    def reach(self, delta: Fraction) -> Extended:
        """The same for a delta near the depth. If the loss ends soon after the head, no curve is built."""
        middle, far = self.ends
        sliver = not isinstance(self._dots, Dots) and far <= _SLIVER * middle and self._side.beyond(far)
        return far if sliver else self.epsilon(delta)


def _narrow(value: arb, blur: arb) -> bool:
    radius = value.rad()
    return bool(radius <= blur or (value > 0 and radius <= value * (_TOLERANCE * (1 - rough_log(value)))))


def charts(composition: Composition, depth: float) -> tuple[Chart, Chart]:
    """Those of the remove direction and the add direction. Equal compositions share them."""
    return _charts(tuple(composition.laws), composition.symmetric, depth)


@lru_cache(maxsize=16)
def _charts(steps: tuple[tuple[Law, int], ...], symmetric: bool, depth: float) -> tuple[Chart, Chart]:
    remove = Chart(steps, False, depth)
    return remove, remove if symmetric else Chart(steps, True, depth, remove)
