"""What a mechanism is, and plans: mechanisms with counts under one neighbouring relation."""

import math
from abc import ABC, abstractmethod
from collections import Counter
from collections.abc import Collection, Iterable, Mapping, Sequence, Set
from dataclasses import dataclass, fields
from fractions import Fraction
from typing import TYPE_CHECKING, Any, ClassVar, Protocol, TypeAlias

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.moments import Moments
from symdp.errors import InputError
from symdp.numeric.digits import decimal_text, exact_text
from symdp.numeric.exact import Extended, Number, exact, nonnegative, probability, shown, whole
from symdp.numeric.turns import cached_property

if TYPE_CHECKING:
    from symdp.mechanisms.grouping import GroupLeak

ADD_REMOVE, REPLACE_ONE, REPLACE_SPECIAL = RELATIONS = ("add-remove", "replace-one", "replace-special")

MAX_STEPS = 10**12
MAX_DISTINCT = 250_000
MAX_SEPARATE = 2000  # of them that are accounted one by one: see ``schedules``
FEW_DISTINCT = 32  # a plan with fewer is never condensed, and need not load the code for schedules
MAX_GROUP = 10**6
LEAST_NOISE, MOST_NOISE = Fraction(1, 10**20), Fraction(10**20)
LEAST_RATE = Fraction(1, 10**30)
_SHORT = 10**20  # a ratio of integers up to this is within those limits. Comparing fractions is slow.

Attained: TypeAlias = Law | tuple[tuple[Law, int], ...] | None
"""What one step is proved to leak: a law, several laws with their counts, or nothing."""


def read_noise(value: object, name: str = "noise_multiplier") -> Fraction:
    """A noise multiplier within the limits, or 0."""
    top, bottom = (noise := exact(value, name)).as_integer_ratio()
    if 0 <= top <= _SHORT and bottom <= _SHORT:
        return noise
    if not LEAST_NOISE <= nonnegative(value, name) <= MOST_NOISE:
        raise InputError(f"{name} = {shown(value)} is past the limit. Give 0, or a value from 1e-20 to 1e20.")
    return noise


def read_list(values: object, name: str, most: int) -> list[object]:
    """The entries of a list of numbers, which are not yet read."""
    if isinstance(values, str | bytes | Mapping | Set) or not isinstance(values, Collection):
        raise InputError(f"{name} must be a list of numbers, not {shown(values)}.")
    if not 0 < len(values) <= most:
        raise InputError(f"{name} has {len(values):,} entries. Give 1 to {most:,}.")
    return list(values)


def read_chances(values: object, name: str, most: int) -> tuple[Fraction, ...]:
    """A distribution. Chances that add up to 1 within 1e-9, as rounded ones do, are rescaled."""
    chances = [probability(value, f"{name}[{i}]") for i, value in enumerate(read_list(values, name, most))]
    total = sum(chances, Fraction(0))
    if abs(total - 1) > Fraction(1, 10**9):
        raise InputError(f"the chances in {name} add up to {decimal_text(total, 12)}. Make them add up to 1.")
    return tuple(chance / total for chance in chances)


def read_rate(value: object, name: str = "sample_rate") -> Fraction:
    """A probability that is 0, 1, or within the limits of both."""
    top, bottom = (rate := exact(value, name)).as_integer_ratio()
    if 0 <= top <= bottom <= _SHORT:
        return rate
    if 0 < min(probability(value, name), 1 - rate) < LEAST_RATE:
        raise InputError(
            f"{name} = {shown(value)} is past the limit. Give 0, 1, or a value 1e-30 or more from both."
        )
    return rate


def read_group_size(value: object, name: str = "group_size") -> int:
    """The most records that one person has."""
    return whole(value, name, 1, MAX_GROUP)


def read_relation(value: object) -> str:
    """The name of a neighbouring relation, in any letter case."""
    if type(value) is str and value in RELATIONS:
        return value
    name = "-".join(str(value).lower().replace("_", " ").replace("/", " ").replace("-", " ").split())
    if name not in RELATIONS:
        raise InputError(f"relation = {shown(value)} is not known. Use one of: {', '.join(RELATIONS)}.")
    return name


@dataclass(frozen=True, init=False, repr=False)
class Mechanism(ABC):
    """One step of a private computation. Its parameters are exact.

    A subclass is a frozen dataclass with a ``kind``, which names it in spec files, and a ``law``.
    """

    kind: ClassVar[str]
    any_relation: ClassVar[bool] = False
    omitted_if_one: ClassVar[tuple[str, ...]] = ()  # keys that older readers of spec files do not know
    monotone_in_noise: ClassVar[bool] = True  # whether more noise is a post-processing of less
    relation: str | None

    def _set(self, relation: object, **parameters: object) -> None:
        parameters["relation"] = None if relation is None and self.any_relation else read_relation(relation)
        for name, value in parameters.items():
            object.__setattr__(self, name, value)

    @abstractmethod
    def law(self) -> Law | None:
        """The privacy loss of a pair that dominates the step, or None if it reveals nothing. Internal."""

    @property
    def tight(self) -> bool:
        """Whether some mechanism of this kind leaks all that the guarantee allows."""
        return True

    @property
    def tight_alone(self) -> bool:
        """Whether some mechanism attains each point of the guarantee of this step, run once. Internal."""
        return self.tight

    def excess(self) -> Extended:
        """How far the delta of ``law`` can be above that of one mechanism of this kind. Internal.

        It holds at every real epsilon, in both directions. So the excesses of a plan's steps add up.
        """
        return Fraction(0) if self.tight else math.inf

    def moments(self) -> Moments | None:
        """A bound on the Renyi divergences of the step that is below those of ``law``, if any. Internal."""
        return None

    @property
    def converted(self) -> bool:
        """Whether ``law`` is only ``moments`` in another form, so that steps are best summed. Internal."""
        return False

    def stands_for(self) -> "Plan | None":
        """A plan that is the same as this step, and is accounted in its place. Internal."""
        return None

    def under(self, relation: str) -> "Mechanism":
        """The step as a plan with this relation holds it, where that changes its accounts. Internal."""
        return self

    def check_relation(self, relation: str) -> None:  # noqa: B027
        """Refuse a plan's relation, if the step has no guarantee under it. Internal."""

    def attained(self, aim: "Aim", count: int) -> Sequence[Attained]:
        """Laws that a mechanism of this kind is proved to have, the most promising first. Internal.

        The plan runs ``count`` such steps. With no law known, the step adds nothing to the lower end.
        """
        return (self.law(),) if self.tight else ()

    def seen_by_group(self, size: int) -> "Plan | GroupLeak":
        """What the step leaks of up to ``size`` > 1 records, or a plan that leaks exactly that. Internal.

        This default holds for any step whose guarantee holds on every data set, or else it refuses.
        """
        from symdp.mechanisms.grouping import by_chain

        return by_chain(self, size)

    def grouped(self, group_size: Number) -> "Plan":
        """This step, for a person who has up to ``group_size`` records."""
        return self.repeat(1).grouped(group_size)

    def assumptions(self) -> list[str]:
        """What the guarantee assumes of this step, besides the neighbouring relation."""
        return []

    def repeat(self, count: Number) -> "Plan":
        """A plan that runs this step ``count`` times."""
        return Plan([(self, count)])

    def as_json(self) -> dict[str, Any]:
        """The kind and the parameters, as a spec file holds them."""
        names = [field.name for field in fields(self) if field.name != "relation"]
        names = [name for name in names if name not in self.omitted_if_one or getattr(self, name) != 1]
        return {"kind": self.kind, **{name: _json_value(getattr(self, name)) for name in names}}

    def __repr__(self) -> str:
        arguments = {name: value for name, value in self.as_json().items() if name != "kind"}
        arguments |= {name: value for name in arguments if isinstance(value := getattr(self, name), Plan)}
        if self.relation not in (None, ADD_REMOVE):
            arguments["relation"] = self.relation
        return f"{type(self).__name__}({', '.join(f'{name}={value!r}' for name, value in arguments.items())})"


def _json_value(value: object) -> object:
    if isinstance(value, tuple):
        return [_json_value(item) for item in value]
    if isinstance(value, Plan):
        return value.as_json()["mechanisms"]
    return exact_text(value) if isinstance(value, Fraction) or value == math.inf else value


def poisson_assumption(rate: Fraction) -> list[str]:
    """The assumption of a step that samples at this rate."""
    top, bottom = rate.as_integer_ratio()
    return [POISSON] if 0 < top < bottom else []


POISSON = (
    "Poisson sampling: each record joins each batch independently. "
    "Shuffled or fixed-size batches are not Poisson sampling, and can leak more."
)


@dataclass(frozen=True, init=False)
class Plan:
    """Mechanisms with their counts, run on the same data. Build one with ``repeat`` and ``compose``.

    Equal mechanisms are merged, since the order of steps does not change the guarantee.
    """

    steps: tuple[tuple[Mechanism, int], ...]
    relation: str

    def __init__(self, steps: Iterable[tuple[Mechanism, Number]] = ()) -> None:
        counts: dict[Mechanism, int] = {}
        for mechanism, count in steps:
            distinct, times = len(counts), whole(count, "count", 0, MAX_STEPS)
            earlier = counts.setdefault(mechanism, times)  # hashes a new step only once
            if len(counts) == distinct:
                counts[mechanism] = earlier + times
            elif distinct == MAX_DISTINCT:
                raise InputError(
                    f"the plan is past the limit of {MAX_DISTINCT:,} distinct mechanisms. Round noise "
                    "multipliers down and rates up to fewer digits: that merges steps and stays safe."
                )
        if (total := sum(counts.values())) > MAX_STEPS:
            raise InputError(f"the plan has {total:,} steps, past the limit of {MAX_STEPS:,}.")
        relations = sorted({mechanism.relation for mechanism in counts if mechanism.relation})
        if len(relations) > 1:
            raise InputError(
                f"the plan mixes the neighbouring relations {' and '.join(relations)}, whose guarantees "
                "do not compose. Give every mechanism the same relation."
            )
        relation, held = relations[0] if relations else ADD_REMOVE, counts
        if any(mechanism.under(relation) is not mechanism for mechanism in counts):
            held = Counter()
            for mechanism, count in counts.items():
                held[mechanism.under(relation)] += count
        object.__setattr__(self, "steps", tuple(step for step in held.items() if step[1]))
        object.__setattr__(self, "relation", relation)
        for mechanism in counts:
            mechanism.check_relation(self.relation)

    def unwrapped(self) -> list[tuple[Mechanism, int]]:
        """The steps, with each that stands for a plan replaced by the steps of that plan. Internal."""
        if not any(mechanism.stands_for() for mechanism, _ in self.steps):
            return list(self.steps)
        steps: Counter[Mechanism] = Counter()
        for mechanism, count in self.steps:
            plan = mechanism.stands_for()
            for step, own in plan.unwrapped() if plan else [(mechanism, 1)]:
                steps[step] += count * own
        return list(steps.items())

    def condensed(self) -> list[tuple[Mechanism, int]]:
        """The unwrapped steps, with a long schedule as a few steps that stand for it. Internal."""
        return list(self._condensed)

    @cached_property
    def _condensed(self) -> list[tuple[Mechanism, int]]:
        if len(steps := self.unwrapped()) < FEW_DISTINCT:
            return steps
        from symdp.mechanisms.schedules import condensed

        return condensed(steps)

    def __getstate__(self) -> dict[str, Any]:
        return {"steps": self.steps, "relation": self.relation}

    def repeat(self, count: Number) -> "Plan":
        """A plan that runs this one ``count`` times."""
        times = whole(count, "count", 0, MAX_STEPS)
        return Plan((mechanism, own * times) for mechanism, own in self.steps)

    def grouped(self, group_size: Number) -> "Plan":
        """This plan, for a person who has up to ``group_size`` records.

        A step that is already for groups of that size stays as it is.
        """
        from symdp.mechanisms.group import Group

        size = read_group_size(group_size)
        if others := {_covered(step) for step, _ in self.steps} - {1, size}:
            raise InputError(
                f"the plan is already for groups of {min(others):,}, not {size:,}. Give only one."
            )
        return Plan(
            (step if _covered(step) == size else Group(step, size), count) for step, count in self.steps
        )

    @property
    def group_size(self) -> int:
        """How many records of one person every step protects together."""
        if self.steps and _covered(self.steps[0][0]) == 1:
            return 1
        return min((_covered(step) for step, _ in self.steps), default=1)

    @property
    def tight(self) -> bool:
        """Whether every step is tight, so that the plan's epsilon and delta are known exactly."""
        return all(mechanism.tight for steps in (self.steps, self._condensed) for mechanism, _ in steps)

    def excess(self) -> Extended:
        """How far the delta of the dominating pairs can be above one that is attained. Internal."""
        excesses = [(mechanism.excess(), count) for mechanism, count in self._condensed]
        if any(own == math.inf for own, _ in excesses):
            return math.inf
        return sum((count * own for own, count in excesses), Fraction(0))

    @property
    def alone(self) -> Mechanism | None:
        """The only step, if the plan is one step run once. Internal."""
        steps = self._condensed
        only = steps[0][0] if sum(count for _, count in steps) == 1 else None
        return only if hasattr(only, "kind") else None  # a joined schedule has no kind, and is many steps

    @property
    def tight_alone(self) -> bool:
        """Whether the plan is one step whose two sides meet. Internal."""
        return (step := self.alone) is not None and step.tight_alone

    def assumptions(self) -> list[str]:
        """What the guarantee assumes, in words."""
        own = (assumption for mechanism, _ in self.steps for assumption in mechanism.assumptions())
        relation = _RELATION_WORDS[self.relation]
        if (size := self.group_size) > 1:
            relation = relation.replace("one record", f"up to {size:,} records of one person")
        return [
            relation.replace("person with a null record", "person with null records"),
            *dict.fromkeys(own),
        ]

    def as_json(self) -> dict[str, Any]:
        """The plan as a spec file holds it."""
        mechanisms = [{**mechanism.as_json(), "count": count} for mechanism, count in self.steps]
        return {"version": 1, "relation": self.relation, "mechanisms": mechanisms}


def _covered(step: Mechanism) -> int:
    """The size of the groups that a step is accounted for, with those of the steps inside it."""
    inner = getattr(step, "mechanisms", None)
    return int(getattr(step, "group_size", 1)) * (inner.group_size if isinstance(inner, Plan) else 1)


@dataclass(frozen=True)
class Aim:
    """The point of a plan's guarantee that an attained pair should come close to. It guides, never proves.

    ``quantity`` is the one that was asked for, and ``tilt`` about the t of the plan's least Chernoff bound.
    The second is filled in where a step has ``moments``. A test of a plan inside a step is aimed either at
    what it shows ``jointly`` with the other steps, or at what it shows by itself.
    """

    epsilon: Extended
    delta: Extended
    direction: str
    digits: int
    plan: Plan
    quantity: str = "epsilon"
    tilt: float = 1.0
    jointly: bool = False


_RELATION_WORDS = {
    ADD_REMOVE: "Neighbouring data sets differ by adding or removing one record.",
    REPLACE_ONE: "Neighbouring data sets differ by replacing one record. "
    "Noise multipliers are over the add/remove sensitivity.",
    REPLACE_SPECIAL: "Neighbouring data sets differ by replacing one record with a null record.",
}


class HasPlan(Protocol):
    """A record of a private computation, such as a trained model's."""

    @property
    def plan(self) -> Plan:
        """What was run."""


Composable: TypeAlias = Mechanism | Plan | HasPlan


def as_plan(part: Composable) -> Plan:
    """The plan of a mechanism, a plan or a privacy record."""
    if isinstance(part, Plan):
        return part
    plan = part.repeat(1) if isinstance(part, Mechanism) else getattr(part, "plan", part)
    if not isinstance(plan, Plan):
        raise InputError(
            f"{shown(part)} is not a mechanism or a plan. Build one like symdp.Gaussian(noise_multiplier=2)"
            ".repeat(100), and join several with symdp.compose(first, second)."
        )
    return plan


def compose(*parts: Composable) -> Plan:
    """The plan that runs all the parts on the same data. Each may depend on the outputs before it."""
    return Plan(step for part in parts for step in as_plan(part).steps)
