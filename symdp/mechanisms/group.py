"""People, not records: steps as they are seen by someone who has several records."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import lru_cache

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.conversion import converted_pair
from symdp.accounting.laws.moments import Moments
from symdp.errors import Unsupported
from symdp.mechanisms.around import AroundPlan
from symdp.mechanisms.base import MAX_SEPARATE, Aim, Attained, Composable, Mechanism, Plan, read_group_size
from symdp.mechanisms.grouping import GroupLeak
from symdp.numeric.exact import Number

_BETWEEN = (
    "For a group this is known only between two numbers. The upper end is proved, and the lower end is what "
    "one group is proved to leak. The truth lies between them."
)


@dataclass(frozen=True, init=False, repr=False)
class Group(AroundPlan):
    """The ``mechanisms``, for neighbours that differ in up to ``group_size`` records of one person.

    The steps themselves do not change: each record is clipped and sampled like any other. ``grouped``, on a
    mechanism or a plan, builds this for each step.

    >>> from symdp import Gaussian, epsilon
    >>> round(epsilon(Group(Gaussian(2), group_size=2), delta="1e-5").upper_float, 3)
    4.377
    """

    kind = "group"
    mechanisms: Plan
    group_size: int

    def __init__(
        self,
        mechanisms: Composable | Sequence[Composable],
        group_size: Number,
        *,
        relation: str | None = None,
    ) -> None:
        self._hold(mechanisms, relation, group_size=read_group_size(group_size))

    @property
    def member(self) -> Mechanism | None:
        """The step inside, if that is one step run once. Internal."""
        steps = self.mechanisms.steps
        return steps[0][0] if len(steps) == 1 and steps[0][1] == 1 else None

    def seen_by_group(self, size: int) -> Plan:
        return in_groups(self.mechanisms, size * self.group_size)

    def _seen(self) -> Plan | GroupLeak:
        if self.group_size == 1 or (step := self.member) is None:
            return in_groups(self.mechanisms, self.group_size)
        return _seen_by_group(step, self.group_size)

    def stands_for(self) -> Plan | None:
        return seen if isinstance(seen := self._seen(), Plan) else None

    @property
    def _leak(self) -> GroupLeak:
        if isinstance(seen := self._seen(), Plan):
            raise Unsupported("this group stands for a plan, and has no law of its own.")
        return seen

    def law(self) -> Law | None:
        leak = self._leak
        return converted_pair(leak.moments) if leak.converted else leak.law

    @property
    def tight(self) -> bool:
        return plan.tight if (plan := self.stands_for()) else self._leak.attained is None

    def moments(self) -> Moments | None:
        return None if self.stands_for() else self._leak.moments

    @property
    def converted(self) -> bool:
        return not self.stands_for() and self._leak.converted

    def attained(self, aim: Aim, count: int) -> Sequence[Attained]:
        if (own := self._leak.attained) is None:
            return (self.law(),)
        assert self.member is not None
        # One record is a group too. It leaks at most about this share of the group's epsilon.
        lone = replace(aim, epsilon=aim.epsilon / self.group_size)
        return own(aim, count) or self.member.attained(lone, count)

    def assumptions(self) -> list[str]:
        inner = self.mechanisms.assumptions()[1:]
        if self.group_size == 1:
            return inner
        people = (
            f"Groups: a person has at most {self.group_size:,} records. Each is treated like any other "
            "record, and what is assumed of one record need not hold of them together."
        )
        return [people, *inner, *([] if self.tight or not self.mechanisms.tight else [_BETWEEN])]


@lru_cache(maxsize=2 * MAX_SEPARATE)
def _seen_by_group(step: Mechanism, size: int) -> Plan | GroupLeak:
    return step.seen_by_group(size)


def in_groups(plan: Plan, size: int) -> Plan:
    """Each step for groups of ``size`` of its own units, which may be groups themselves."""
    return plan if size == 1 else Plan((Group(step, size), count) for step, count in plan.steps)


def ungrouped(plan: Plan) -> Plan:
    """The steps as they ran, if all are in groups of one size. Otherwise the plan itself."""
    groups = [(step, count) for step, count in plan.steps if isinstance(step, Group)]
    if len(groups) < len(plan.steps) or len({step.group_size for step, _ in groups}) > 1:
        return plan
    return Plan((step, count * own) for group, count in groups for step, own in group.mechanisms.steps)
