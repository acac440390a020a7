"""Tuning: run a plan a random number of times, and release only the best run."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache

import numpy as np
from flint import arb

from symdp.accounting.inner import DENSITY, DEPTH, Inner, only_law
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.dots import chance_above, dominating
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.selection import Runs, binomial_shift, selected_bound
from symdp.accounting.verdicts import selected_law
from symdp.errors import InputError
from symdp.mechanisms.around import AroundPlan
from symdp.mechanisms.base import Aim, Attained, Composable, Plan, read_noise
from symdp.mechanisms.group import in_groups
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.cells import Floats
from symdp.numeric.digits import to_float
from symdp.numeric.exact import Extended, Number, exact, nonnegative_or_infinite, shown
from symdp.numeric.turns import cached_property

LEAST_MEAN, GREATEST_MEAN = 1 + Fraction(1, 10**9), Fraction(10**12)
_GUARD_BITS = 400  # half of the bits go into the odds, which may be as small as 1e-29
_LEAST_SHIFT = 1e-6  # a smaller one does not move the best order, and takes long to find
_TILTS = 2.0 ** (np.arange(-16, 64) / 4)  # among which a Renyi bound looks for its best order


@dataclass(frozen=True, init=False, repr=False)
class RepeatAndSelect(AroundPlan):
    """Run ``mechanisms`` a random number of times, and release only the best run.

    That number must stay secret. It has this ``mean``, and ``shape`` is 0 (logarithmic), 1 (geometric) or any
    other truncated negative binomial, up to infinity (Poisson). The score of a run must be part of what the
    ``mechanisms`` release. The step is known between two numbers.
    """

    kind = "repeat_and_select"
    mechanisms: Plan
    mean: Fraction
    shape: Extended

    def __init__(
        self,
        mechanisms: Composable | Sequence[Composable],
        mean: Number,
        shape: Number,
        *,
        relation: str | None = None,
    ) -> None:
        poisson = nonnegative_or_infinite(shape, "shape") == math.inf
        shape = math.inf if poisson else read_noise(shape, "shape")
        self._hold(mechanisms, relation, mean=exact(mean, "mean"), shape=shape)
        if self.mean != 1 and not LEAST_MEAN <= self.mean <= GREATEST_MEAN:
            raise InputError(
                f"mean = {shown(mean)} is out of range. It is the expected number of runs: give 1, or a "
                "value from 1.000000001 to 1e12."
            )

    def stands_for(self) -> Plan | None:
        once = self.mean == 1 and self.shape != math.inf
        return self.mechanisms if once or not self.mechanisms.steps else None

    @property
    def tight(self) -> bool:
        return self.stands_for() is not None and self.mechanisms.tight

    @property
    def _selection(self) -> "_Selection":
        return _selection(self.mechanisms, Runs(self.mean, self.shape))

    def law(self) -> Law | None:
        composition = self._selection.inner.composition
        if not composition.laws:
            return None
        return (self.stands_for() and only_law(composition)) or self._selection.pair

    def moments(self) -> Moments | None:
        inner = self._selection.inner.moments
        finite = all(inner.kept(add) == 1 for add in (False, True))
        return self._selection if finite and not self.stands_for() else None

    def guarantee(self, quantity: str, given: Extended, add: bool, digits: int) -> Extended:
        """The guarantee of this step alone: delta(epsilon) <= mean * inner delta(epsilon - shift). Internal.

        Up to the shift that holds with the inner delta(0), since some run must differ for the best to differ.
        """
        inner, shift = self._selection.inner, self._selection.shift(add)
        if quantity == "delta":
            return min(
                self.mean * inner.proved("delta", max(given - shift, Fraction(0)), add, digits), Fraction(1)
            )
        epsilon = inner.proved("epsilon", given / self.mean, add, digits) if given < 1 else Fraction(0)
        return epsilon and epsilon + shift

    def attained(self, aim: Aim, count: int) -> Sequence[Attained]:
        inner, add = self._selection.inner, aim.direction == "add"
        if not aim.plan.alone:
            # Each of several steps must leak with a larger chance, for all of them to do so together.
            share = Fraction(to_float(aim.delta, "up") ** (1 / (count + 1)))
            aim = replace(aim, delta=share, quantity="epsilon")
        delta = Fraction(aim.delta) / self.mean
        epsilon = aim.epsilon if self.mechanisms.tight else inner.proved("epsilon", delta, add, 4)
        found: list[Attained] = []
        for run in inner.attained(aim, epsilon, delta):
            if run.laws and not self.stands_for():
                found.append(selected_law(inner.charts_of(run), Runs(self.mean, self.shape), aim))
            if self.shape != math.inf:
                # If every run has the same score, the result is one run.
                found.append(tuple(run.laws))
        return found

    def seen_by_group(self, size: int) -> Plan:
        """The bounds on selection hold for any two data sets, given those on one run."""
        runs = in_groups(self.mechanisms, size)
        return RepeatAndSelect(runs, self.mean, self.shape, relation=self.relation).repeat(1)

    def assumptions(self) -> list[str]:
        tuning = (
            "Repeat and select: the number of runs is drawn as stated and stays secret, only the best run is "
            "released, and its score is covered by the guarantee of one run."
        )
        return [tuning, *self.mechanisms.assumptions()[1:]]


@dataclass(frozen=True)
class _Selection(Moments):
    """The accounts of one such step, each computed once. As a bound on M it is after Papernot and Steinke."""

    inner: Inner
    runs: Runs

    @property
    def symmetric(self) -> bool:
        return self.inner.moments.symmetric

    @property
    def quick(self) -> bool:
        return False

    @cached_property
    def _shifts(self) -> tuple[Fraction, Fraction]:
        remove = self._best_shift(False)
        return remove, remove if self.symmetric else self._best_shift(True)

    def shift(self, add: bool) -> Fraction:
        """A bound on how much selection adds to the loss."""
        return self._shifts[add]

    def _best_shift(self, add: bool) -> Fraction:
        if self.runs.poisson:
            return self._poisson_shift(Fraction(0), add)
        if self.runs.mean == 1 or not self.inner.composition.laws:
            return Fraction(0)
        with precision(_GUARD_BITS):
            odds, shape = self.runs.odds(), ball(self.runs.shape)
            points = self.inner.balance(odds, not add)
            return min(Fraction(ends(binomial_shift(shape, odds, ball(x), ball(y)))[1]) for x, y in points)

    def _poisson_shift(self, epsilon: Fraction, add: bool) -> Fraction:
        # At 0 both directions are the total variation distance.
        return self.runs.mean * Fraction(_inner_delta(self.inner, epsilon, bool(epsilon) and not add))

    @cached_property
    def pair(self) -> Law:
        """A pair on a lattice, drawn above the guarantee."""

        def deltas(epsilons: list[Fraction], add: bool) -> list[float]:
            points = [max(epsilon - self.shift(add), Fraction(0)) for epsilon in epsilons]
            with precision(_GUARD_BITS):
                mean, most = ball(self.runs.mean), float(self.runs.mean) + 1
                return [chance_above(mean * delta, most) for delta in self.inner.deltas(points, add)]

        reach = max(self.inner.reach(add) + float(self.shift(add)) for add in (False, True))
        return dominating(deltas, reach or 1.0, DENSITY)

    @cached_property
    def _rough_shifts(self) -> list[Floats]:
        """For each direction, the shift at each of the tilts."""
        if not self.runs.poisson:
            return [np.full(len(_TILTS), float(self.shift(add))) for add in (False, True)]
        points, mean = np.log1p(1 / _TILTS).tolist(), float(self.runs.mean)
        return [
            mean * np.array(self.inner.rough_deltas(points, _LEAST_SHIFT / mean, not add))
            for add in (False, True)
        ]

    def _rough_direct(self, own: Floats, add: bool) -> Floats:
        shifts = np.interp(-np.log1p(1 / own), -np.log1p(1 / _TILTS), self._rough_shifts[add])
        direct = math.log(self.runs.mean) + own * shifts + self.inner.moments.rough(-1 - own if add else own)
        return np.asarray(np.logaddexp(direct, -float(self.runs.mean) if self.runs.poisson else -math.inf))

    @cached_property
    def _corners(self) -> list[Fraction]:
        """For each direction, the t below which the chord from 0 is the better bound."""
        tilts = np.array([*_TILTS, *(float(t) for t in self.inner.moments.tilts() if t > 0)])
        known = {float(t): t for t in self.inner.moments.tilts()}
        best = (float(tilts[(self._rough_direct(tilts, add) / tilts).argmin()]) for add in (False, True))
        return [known.get(t, Fraction(t)) for t in best]

    def tilts(self) -> list[Fraction]:
        return [self._corners[0], -1 - self._corners[1], *self.inner.moments.tilts()]

    def rough(self, t: Floats) -> Floats:
        values = np.full(len(t), math.inf)
        for add, side in ((False, t > 0), (True, t < -1)):
            if side.any():
                own = -1 - t[side] if add else t[side]
                at = np.maximum(own, float(self._corners[add]))
                values[side] = self._rough_direct(at, add) * own / at
        return values

    def bound(self, t: Fraction, nats: float) -> arb:
        add, own, mean = t < 0, max(t, -1 - t), self.runs.mean
        at = max(own, self._corners[add])
        if self.runs.poisson:
            # t y' - (1 + t) y is at most t times the delta at log(1 + 1/t).
            epsilon = Fraction(to_float(ends(ball(1 / at).log1p())[0], "down"))
            shift, none = self._poisson_shift(epsilon, add), ball(-mean).exp()
        else:
            shift, none = self.shift(add), arb(0)
        inner = self.inner.moments.bound(-1 - at if add else at, nats)
        return selected_bound(ball(mean), none, ball(at), ball(shift), inner) * ball(own / at)


@lru_cache(maxsize=256)
def _inner_delta(inner: Inner, epsilon: Fraction, add: bool) -> Extended:
    return inner.delta(epsilon, add)


@lru_cache(maxsize=32)
def _selection(plan: Plan, runs: Runs) -> _Selection:
    return _Selection(Inner(plan, DEPTH / runs.mean), runs)
