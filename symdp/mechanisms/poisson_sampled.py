"""Any plan, run on one Poisson sample."""

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import lru_cache
from itertools import takewhile
from operator import mul

from flint import arb

from symdp.accounting.inner import DENSITY, DEPTH, Composition, Inner, only_law
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.dots import chance_above, dominating
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.groups import CountedNormals, listed
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.sampled import SAMPLED_ORDERS, sampled_law, sampled_moments
from symdp.accounting.verdicts import best_tests, farthest_of_use, three_outcomes, usual_epsilon
from symdp.errors import Unsupported
from symdp.mechanisms.approx_dp import ApproxDP
from symdp.mechanisms.around import AroundPlan
from symdp.mechanisms.base import (
    ADD_REMOVE,
    LEAST_RATE,
    REPLACE_ONE,
    Aim,
    Attained,
    Composable,
    Plan,
    poisson_assumption,
    read_rate,
)
from symdp.mechanisms.finite_pair import FinitePair
from symdp.mechanisms.gaussian import Gaussian
from symdp.mechanisms.gdp import GDP
from symdp.mechanisms.group import in_groups
from symdp.mechanisms.grouping import GroupLeak, chained_moments, sampled_chances
from symdp.mechanisms.laplace import Laplace
from symdp.numeric.balls import ball, bits_for, ends, precision
from symdp.numeric.exact import Extended, Number

_GUARD_BITS = 256  # for rates down to 1e-30
_AMPLE = 2  # times its share of delta must a test show, since the other steps' loss is high half the time
_HIGHEST_LEVEL = Fraction(1, 10**6)  # the inner curve is followed at least this far, however low the rate


def inner_epsilon(rate: arb, epsilon: arb) -> arb:
    """The inner epsilon at which rate * delta is the sampled delta at epsilon, in the remove direction.

    At -epsilon it is minus the one for the add direction. Claim: ``accounting.guarantee.sampled-curve``.
    """
    return (epsilon.expm1() / rate).log1p()


def add_weight(rate: arb, epsilon: arb) -> arb:
    """What multiplies the inner delta in the add direction. Where it is not positive, delta is 0."""
    return rate - (1 - rate) * epsilon.expm1()


@dataclass(frozen=True, init=False, repr=False)
class PoissonSampled(AroundPlan):
    """Run all the ``mechanisms`` on one sample, which holds each record with probability ``sample_rate``.

    The sample must stay secret. To draw afresh for each step, repeat this step instead. It is tight around
    plain Gaussians, one Laplace step, or a few steps with finitely many outputs.
    """

    kind = "poisson_sampled"
    mechanisms: Plan
    sample_rate: Fraction

    def __init__(
        self,
        mechanisms: Composable | Sequence[Composable],
        sample_rate: Number,
        *,
        relation: str | None = None,
    ) -> None:
        self._hold(mechanisms, relation, sample_rate=read_rate(sample_rate))

    @property
    def _inner(self) -> Inner:
        return _inner(self.mechanisms, min(DEPTH / (self.sample_rate or 1), _HIGHEST_LEVEL))

    def check_relation(self, relation: str) -> None:
        super().check_relation(relation)
        if not 0 < self.sample_rate < 1:
            return
        if relation == REPLACE_ONE:
            raise Unsupported(
                "Poisson sampling of a guarantee has no theorem under replace-one, which says nothing of the "
                "sample that lacks the record. Use add-remove, or the sample_rate of a gaussian step."
            )
        if kind := _sized_kind(self.mechanisms):
            raise Unsupported(
                f"a {kind} step holds for one dataset_size, and a Poisson sample has a random size. "
                "Account for the step without the sampling."
            )

    def stands_for(self) -> Plan | None:
        return None if 0 < self.sample_rate < 1 else self.mechanisms.repeat(self.sample_rate)

    @property
    def tight(self) -> bool:
        if plan := self.stands_for():
            return plan.tight
        return self.mechanisms.tight and (not self._inner.composition.laws or self._exact() is not None)

    @property
    def tight_alone(self) -> bool:
        return self.mechanisms.tight or self.mechanisms.tight_alone

    def _exact(self) -> Law | None:
        composition = self._inner.composition
        return (
            only_law(composition)
            if self.sample_rate == 1
            else sampled_law(composition.laws, self.sample_rate)
        )

    def law(self) -> Law | None:
        if self.sample_rate == 0 or not self._inner.composition.laws:
            return None
        return (self._exact() if self.mechanisms.tight else None) or _drawn_pair(self)

    def moments(self) -> Moments | None:
        return None if self.tight or self.stands_for() else _moments(self._inner, self.sample_rate)

    def _inner_epsilon(self, epsilon: Extended, digits: int) -> Extended:
        if epsilon in (0, math.inf):
            return epsilon
        with precision(bits_for(digits) + _GUARD_BITS):
            return ends(inner_epsilon(ball(self.sample_rate), ball(epsilon)))[0]

    def guarantee(self, quantity: str, given: Extended, add: bool, digits: int) -> Extended:
        """The guarantee of this step alone, from that of the inner plan. Internal.

        It loses nothing in the remove direction. In the add direction the step's pair gives a better one.
        """
        inner, rate = self._inner, self.sample_rate
        if quantity == "delta":
            return rate * inner.proved("delta", self._inner_epsilon(given, digits), add, digits)
        epsilon = inner.proved("epsilon", min(given / rate, Fraction(1)), add, digits)
        if epsilon in (0, math.inf):
            return epsilon
        with precision(bits_for(digits) + _GUARD_BITS):
            return ends((ball(rate) * ball(epsilon).expm1()).log1p())[1]

    def attained(self, aim: Aim, count: int) -> Sequence[Attained]:
        if self.tight and not self.stands_for():
            return (self.law(),)
        if (rate := self.sample_rate) == 0:
            return (None,)
        inner = self._inner
        epsilon, delta = self._inner_epsilon(aim.epsilon, aim.digits), min(aim.delta / rate, Fraction(1))
        # Many steps leak by their usual outputs, and few by their rare ones.
        aims = [(epsilon, delta)] if aim.plan.alone else [(epsilon, delta), (Fraction(0), Fraction(1))]
        found: list[Attained] = []
        for point in aims:
            for own in inner.attained(aim, *point):
                if rate == 1 or not own.laws:
                    found.append(tuple(own.laws))
                else:
                    found.append(sampled_law(own.laws, rate) or self._cut_down(own, aim, count, *point))
        return list(dict.fromkeys(found))

    def _cut_down(
        self, run: Composition, aim: Aim, count: int, epsilon: Extended, delta: Extended
    ) -> Law | None:
        """The law after sampling, if the run releases only the verdict of one test in each direction."""
        add = aim.direction == "add"
        if not aim.plan.alone and delta and 0 < epsilon < math.inf:
            # Other steps may make up most of epsilon, and this run reach it with next to no chance.
            epsilon = min(epsilon, farthest_of_use(run, aim, delta))
        charts = self._inner.charts_of(run)
        point = Fraction(epsilon) if 0 < epsilon < math.inf else usual_epsilon(charts[0])
        if aim.jointly and epsilon and 0 < (share := _AMPLE * Fraction(delta) / count) < 1:
            point = Fraction(min(point, charts[add].epsilon(share) or point))
        level = None if aim.plan.alone else Fraction(min(delta, aim.delta))
        tests = (best_tests(charts[side], [point], level)[0] for side in (add, not add))
        p, q = three_outcomes(*tests)[:: -1 if add else 1]
        rate = self.sample_rate
        return pair_law([(1 - rate) * other + rate * own for own, other in zip(p, q, strict=True)], q)

    def seen_by_group(self, size: int) -> Plan | GroupLeak:
        if plan := self.stands_for():
            return in_groups(plan, size)
        if isinstance(step := self.mechanisms.alone, Gaussian | Laplace | GDP | ApproxDP | FinitePair):
            return replace(step, sample_rate=step.sample_rate * self.sample_rate).grouped(size)
        chances, laws = sampled_chances(size, self.sample_rate), self._inner.composition.laws
        if not laws:
            return GroupLeak(None)
        if all(isinstance(step, Gaussian | GDP) for step, _ in self.mechanisms.unwrapped()):
            match laws:
                case [(Normal(variance), count)]:
                    return GroupLeak(CountedNormals(chances, count * variance, 1, 0))
        # A sample that holds some of the group leaks no more than one that holds all of it.
        rate = 1 - chances[0] if chances[0] >= LEAST_RATE else 1
        whole = PoissonSampled(in_groups(self.mechanisms, size), rate, relation=self.relation)
        return GroupLeak.between(whole.law(), moments=chained_moments(self, size))

    def assumptions(self) -> list[str]:
        own = poisson_assumption(self.sample_rate)
        if own and self.relation != ADD_REMOVE:
            own.append(
                "A record outside the sample is left out, or under replace-special made the null record."
            )
        if own and self.mechanisms.group_size > 1:
            own.append("The groups are inside the sampling, so a person's records are sampled all or none.")
        return [*own, *self.mechanisms.assumptions()[1:]]


def _sized_kind(plan: Plan) -> str | None:
    """The kind of a step, at any depth, that is told the size of the data set."""
    for step, _ in plan.steps:
        if hasattr(step, "dataset_size"):
            return step.kind
        if (inner := getattr(step, "mechanisms", None)) and (kind := _sized_kind(inner)):
            return kind
    return None


_inner = lru_cache(maxsize=64)(Inner)


@lru_cache(maxsize=64)
def _moments(inner: Inner, rate: Fraction) -> Moments | None:
    moments = inner.moments
    quick = moments if moments.quick else listed(moments, SAMPLED_ORDERS)
    return sampled_moments(quick, rate) if quick else None


@lru_cache(maxsize=32)
def _drawn_pair(step: PoissonSampled) -> Law:
    """A pair on a lattice, drawn above the sampled curve of the inner plan."""
    inner = step._inner

    def deltas(epsilons: list[Fraction], add: bool) -> list[float]:
        with precision(_GUARD_BITS):
            rate, sign = ball(step.sample_rate), -1 if add else 1
            outer = list(map(ball, epsilons))
            # The weights fall. Once they are not positive, delta is 0.
            weights = [
                *takewhile(lambda w: not w <= 0, (add_weight(rate, x) if add else rate for x in outer))
            ]
            # Any smaller inner epsilon is safe.
            points = [_float_below(sign * inner_epsilon(rate, sign * x)) for x in outer[: len(weights)]]
            found = map(chance_above, map(mul, weights, inner.deltas(points, add)))
            return [*found, *[0.0] * (len(outer) - len(weights))]

    with precision(_GUARD_BITS):
        rate = ball(step.sample_rate)
        remove = float((rate * arb(inner.reach(False)).expm1()).log1p())
        add = -float((rate * arb(-inner.reach(True)).expm1()).log1p())
    return dominating(deltas, max(remove, add) or 1.0, DENSITY)


def _float_below(epsilon: arb) -> Fraction:
    """A short number that is at most an epsilon >= 0."""
    return Fraction(math.nextafter(float(epsilon.lower()), 0) if epsilon > 0 else 0)
