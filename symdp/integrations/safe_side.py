"""Upper bounds as floats, for any parameters that another library may probe. Internal.

Less noise, a higher sampling rate and a higher sensitivity each give a pair of distributions of which the
original is a post-processing. So a parameter past symdp's limits moves that way, and upper ends stay true.
"""

import math
import numbers
import warnings
from collections import Counter
from decimal import Decimal
from fractions import Fraction
from typing import Any

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.many import GrowingRun
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import log_of
from symdp.accounting.sides import Quantity, Query, composition_of, proved
from symdp.mechanisms import Gaussian, Laplace, Mechanism, Plan
from symdp.mechanisms.base import LEAST_NOISE, LEAST_RATE, MAX_DISTINCT, MAX_STEPS, MOST_NOISE
from symdp.mechanisms.schedules import LEAST_JOINED, Steps, condensed
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.digits import to_decimal, to_float
from symdp.numeric.exact import Extended, exact, nonnegative_or_infinite, probability
from symdp.numeric.results import Enclosure

DIGITS = 10
_PLAIN_NOISES = 2 * float(LEAST_NOISE), float(MOST_NOISE) / 2  # well within the limits
_LATER_SHARE = 0.25  # a run is started afresh once this share of its distinct steps is new


def scalar(value: Any) -> Any:
    """A float32 or a tensor as the Python float that it equals, rather than as its own shorter decimal."""
    if (
        type(value) is float
        or isinstance(value, numbers.Rational | Decimal)
        or not hasattr(value, "__float__")
    ):
        return value
    return float(value)


def safe_noise(value: object, name: str = "noise_multiplier") -> Fraction:
    """A noise multiplier, rounded down into the limits."""
    if type(value) is float and _PLAIN_NOISES[0] < value < _PLAIN_NOISES[1]:
        return exact(value, name)
    noise = nonnegative_or_infinite(scalar(value), name)
    return Fraction(0 if noise < LEAST_NOISE else min(noise, MOST_NOISE))


def safe_rate(value: object, name: str = "sample_rate") -> Fraction:
    """A sampling rate, rounded up into the limits."""
    rate = probability(scalar(value), name)
    if 1 - rate < LEAST_RATE:
        return Fraction(1)
    return max(rate, LEAST_RATE) if rate else rate


def no_privacy(relation: str) -> Mechanism:
    """The step that publishes the record."""
    return Gaussian(0, relation=relation)


def safe_plan(steps: Counter[Mechanism], relation: str) -> Plan:
    """A plan within the limits that leaks at least as much as ``steps``."""
    steps = steps if all(steps.values()) else +steps
    if no_privacy(relation) in steps:
        return no_privacy(relation).repeat(1)
    if steps.total() > MAX_STEPS:
        warnings.warn(f"more than {MAX_STEPS:,} steps are accounted as having no privacy.", stacklevel=3)
        return no_privacy(relation).repeat(1)
    for digits in range(6, 0, -1):
        if len(steps) <= MAX_DISTINCT:
            break
        merged: Counter[Mechanism] = Counter()
        for step, count in steps.items():
            merged[_coarser(step, digits)] += count
        steps = merged
    return Plan(steps.items())


def _coarser(step: Mechanism, digits: int) -> Mechanism:
    if not isinstance(step, Gaussian | Laplace):
        return step
    noise, rate = (
        to_decimal(step.noise_multiplier, digits, "down"),
        to_decimal(step.sample_rate, digits, "up"),
    )
    return type(step)(noise, rate, relation=str(step.relation))


def _signed(value: object, name: str) -> Extended:
    number = scalar(value)
    return number if isinstance(number, float) and math.isinf(number) else exact(number, name)


def _guarantee(plan: Plan, quantity: Quantity, given: Extended, digits: int) -> Extended:
    """The upper end alone, since the other library has no place for an attained value."""
    bounds = proved(plan, Query(quantity, given, "both", digits))
    result = Enclosure.between(bounds.lower, bounds.upper, digits)
    if result.digits < min(digits, 3) and result.upper_float > 1e-300:
        warnings.warn(f"the guarantee is in {result}. The upper end is returned.", stacklevel=4)
    return result.upper


class Tally:
    """The steps of a run so far. Epsilon of a long schedule goes on from the last time it was asked."""

    def __init__(self, relation: str) -> None:
        self.relation = relation
        self.steps: Counter[Mechanism] = Counter()
        self._new: Counter[Mechanism] = Counter()
        self._later: list[tuple[Counter[Mechanism], Steps]] = []
        self._plan: Plan | None = None
        self._run: GrowingRun | None = None
        self._asked: tuple[Extended, int] | None = None
        self._answer: float | None = None

    def __getstate__(self) -> dict[str, Any]:
        return vars(Tally(self.relation)) | {"steps": self.steps}

    def add(self, step: Mechanism, count: int) -> None:
        """Count more steps."""
        if count:
            self.steps[step] += count
            self._plan = self._answer = None
            if self._run:
                self._new[step] += count

    @property
    def plan(self) -> Plan:
        """A plan within the limits that leaks at least as much as the steps."""
        self._plan = self._plan or safe_plan(self.steps, self.relation)
        return self._plan

    def epsilon(self, target: object, digits: int) -> float:
        """As ``upper_epsilon``."""
        asked = _signed(target, "delta"), digits
        again, self._asked = asked == self._asked, asked
        if not again:
            self._run = self._answer = None
        if self._answer is None:
            # A kept line has room to spare, which a single question should not pay for.
            found = self._continued(Fraction(asked[0]), digits) if again and 0 < asked[0] < 1 else None
            self._answer = upper_epsilon(self.plan, target, digits) if found is None else found
        return self._answer

    def _continued(self, delta: Fraction, digits: int) -> float | None:
        steps = self.steps
        if len(steps) < LEAST_JOINED or steps.total() > MAX_STEPS or no_privacy(self.relation) in steps:
            return None
        added = len(self._new) + sum(len(block) for block, _ in self._later)
        if self._run is None or self._run.outgrown or added > _LATER_SHARE * len(self.steps):
            self._run, self._new, self._later = None, Counter(), []
            if not self.plan.tight:
                return None
            self._run = GrowingRun(composition_of(self.plan), delta, digits)
        later = self._blocks()
        if not all(step.tight and not step.stands_for() for step, _ in later):
            self._run = None
            return None
        laws = ((law, count) for step, count in later if (law := step.law()) is not None)
        bounds = self._run.epsilon(Composition(laws))
        return to_float(Enclosure.between(bounds.lower, bounds.upper, digits).upper, "up")

    def _blocks(self) -> Steps:
        """The steps since the run was started, in a few blocks whose laws remember their transforms.

        A block is merged into the one before it once it is half as large, so a step is in few blocks in all.
        """
        block, self._new = self._new, Counter()
        while self._later and len(self._later[-1][0]) <= 2 * len(block):
            block += self._later.pop()[0]
        if block:
            self._later.append((block, condensed(list(block.items()), least=2)))
        return [step for _, steps in self._later for step in steps]


def rough_epsilon(plan: Plan, target: object) -> float:
    """A guess of epsilon in floats, seldom below it, or 0 if there is none. Nothing is proved."""
    delta, composition = _signed(target, "delta"), composition_of(plan)
    if not (0 < delta < 1 and composition.continuous and not composition.discrete):
        return 0.0
    return to_float(chernoff_window(composition, False, log_of(delta))[1], "up")


def upper_epsilon(plan: Plan, target: object, digits: int) -> float:
    """Epsilon, rounded up. A plan with no privacy has an infinite one even at delta = 1."""
    value = _signed(target, "delta")
    if value < 0 or no_privacy(plan.relation) in dict(plan.steps):
        return math.inf
    return to_float(_guarantee(plan, "epsilon", min(value, Fraction(1)), digits), "up")


def upper_delta(plan: Plan, target: object, digits: int) -> float:
    """Delta, rounded up, at any real or infinite epsilon."""
    value = _signed(target, "epsilon")
    upper = _guarantee(plan, "delta", max(value, -value), digits)
    if value < 0:
        # Taking complements of events: delta(-e) = 1 - exp(-e) (1 - delta(e)), with the directions swapped.
        with precision(1200):
            upper = min(ends(1 - ball(max(value, -1000)).exp() * (1 - ball(upper)))[1], Fraction(1))
        return to_float(upper, "up") if value > -1000 else 1.0
    return to_float(upper, "up")
