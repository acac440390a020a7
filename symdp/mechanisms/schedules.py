"""Long schedules: the many distinct steps of a plan, condensed to a few that the engine can take.

Gaussian steps join into one law, and lose nothing. Of any other kind, too many distinct steps are rounded
each way to a grid, which gives a true but wider answer.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import partial
from itertools import compress
from operator import not_, truediv
from typing import Any, TypeAlias

import numpy as np

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.moments import Moments
from symdp.accounting.laws.schedule.law import NormalSchedule, Schedule
from symdp.errors import InputError
from symdp.mechanisms.base import (
    ADD_REMOVE,
    MAX_SEPARATE,
    REPLACE_ONE,
    Aim,
    Attained,
    Mechanism,
    Plan,
    compose,
)
from symdp.mechanisms.fixed_size_gaussian import FixedSizeGaussian
from symdp.mechanisms.gaussian import Gaussian
from symdp.mechanisms.group import Group
from symdp.mechanisms.laplace import Laplace
from symdp.numeric.cells import Floats

Steps: TypeAlias = list[tuple[Mechanism, int]]

LEAST_JOINED = 32  # fewer distinct steps are about as quick one by one, and have more methods
_NOISES, _RATES = (0.04, 1e6), (1e-12, 0.999)  # outside these, one rule for many steps needs too many nodes
_GRIDS, _MOST_ROUNDED = (128, 64, 32, 16, 8), 128  # the finest grid is taken that leaves this many steps


@dataclass(frozen=True, init=False, repr=False)
class Joined(Mechanism):
    """Many Gaussian steps, as the law of their total loss."""

    total: Law

    def __init__(self, total: Law, relation: str = "add-remove") -> None:
        self._set(relation, total=total)

    def __repr__(self) -> str:
        return f"Joined({self.total!r})"

    def law(self) -> Law:
        return self.total


@dataclass(frozen=True, init=False, repr=False)
class Between(Mechanism):
    """A step that leaks at least as much as ``least`` and at most as much as ``most``."""

    least: Mechanism
    most: Mechanism

    def __init__(self, least: Mechanism, most: Mechanism) -> None:
        self._set(most.relation or "add-remove", least=least, most=most)

    def __repr__(self) -> str:
        return f"Between({self.least!r}, {self.most!r})"

    def law(self) -> Law | None:
        return self.most.law()

    @property
    def tight(self) -> bool:
        return False

    def moments(self) -> Moments | None:
        return self.most.moments()

    @property
    def converted(self) -> bool:
        return self.most.converted

    def attained(self, aim: Aim, count: int) -> Sequence[Attained]:
        return self.least.attained(aim, count)


def condensed(steps: Steps, least: int = LEAST_JOINED) -> Steps:
    """Few steps that stand for all of these. Gaussian steps are joined if there are at least ``least``."""
    sampled: list[tuple[Any, int]] = []
    plain: list[tuple[Any, int]] = []
    rest: Steps = []
    for entry in steps:
        step = entry[0]
        if isinstance(step, Gaussian) and _joins(step):
            sampled.append(entry)
        elif isinstance(step, Gaussian) and step.noise_multiplier and step.sample_rate == 1:
            plain.append(entry)
        elif (
            isinstance(step, FixedSizeGaussian) and len(steps) >= LEAST_JOINED and (same := _as_poisson(step))
        ):
            sampled.append((same, entry[1]))
        else:
            rest.append(entry)
    rest = _rounded(rest) if len(rest) > MAX_SEPARATE else rest
    if len(sampled) >= least:
        rest.append((Joined(_schedule(sampled)), 1))
        sampled = []
    # An exact variance is a fraction that grows with every step, and suits more methods while it is short.
    if len(plain) > _MOST_ROUNDED:
        weights = [count * (4 if step.relation == REPLACE_ONE else 1) for step, count in plain]
        rest.append((Joined(NormalSchedule([step.noise_multiplier for step, _ in plain], weights)), 1))
        plain = []
    return [*rest, *sampled, *plain]


def _schedule(steps: list[tuple[Any, int]]) -> Schedule:
    noises, rates = [step.noise_multiplier for step, _ in steps], [step.sample_rate for step, _ in steps]
    return Schedule(noises, rates, [count for _, count in steps])


def scaling(plan: Plan, scaled: Callable[[Plan, Fraction], Plan]) -> Callable[[Fraction], Plan]:
    """For each factor, a plan that leaks exactly what ``scaled`` gives, which multiplies every noise by it.

    The steps that can be joined are not built again one by one.
    """
    joins = [isinstance(step, Gaussian) and _joins(step) for step, _ in plan.steps]
    if sum(joins) < LEAST_JOINED:
        return partial(scaled, plan)
    schedule = _schedule(list(compress(plan.steps, joins)))
    rest, (least, most) = Plan(compress(plan.steps, map(not_, joins))), schedule.noise_range

    def at(factor: Fraction) -> Plan:
        if _NOISES[0] <= least * factor and most * factor <= _NOISES[1]:
            return compose(scaled(rest, factor), Joined(schedule.scaled(factor), plan.relation))
        return scaled(plan, factor)

    return at


def _as_poisson(step: FixedSizeGaussian) -> Gaussian | None:
    """A step that can be joined and has exactly the same law, if there is one."""
    if step.relation != ADD_REMOVE or step.noise_multiplier < _NOISES[0]:
        return None
    same = Gaussian(step.noise_multiplier / 2, Fraction(step.batch_size, step.dataset_size))
    return same if _joins(same) else None


def _joins(step: Gaussian) -> bool:
    noise, rate = (
        truediv(*step.noise_multiplier.as_integer_ratio()),
        truediv(*step.sample_rate.as_integer_ratio()),
    )
    return (
        step.relation != REPLACE_ONE and _NOISES[0] <= noise <= _NOISES[1] and _RATES[0] <= rate <= _RATES[1]
    )


def _member(step: Mechanism) -> Mechanism:
    return (step.member or step) if isinstance(step, Group) else step


def _rounded(steps: Steps) -> Steps:
    """The steps that are monotone in their noise on a grid, and the others as they are."""
    kinds: dict[tuple[object, ...], Steps] = defaultdict(list)
    found: Steps = []
    for step, count in steps:
        own = _member(step)
        if own.monotone_in_noise and getattr(own, "noise_multiplier", None):
            moving = ("noise_multiplier", "sample_rate") if _rate_moves(own) else ("noise_multiplier",)
            fixed = (getattr(own, name) for name in own.__dataclass_fields__ if name not in moving)
            kinds[type(own), own is step or step.repeat(1).group_size, own is step, moving, *fixed].append(
                (step, count)
            )
        else:
            found.append((step, count))
    for alike in kinds.values():
        found += _on_grids(alike) if len(alike) > _MOST_ROUNDED else alike
    if len(found) > MAX_SEPARATE:
        raise InputError(
            f"the plan is past the limit of {MAX_SEPARATE:,} distinct mechanisms that differ in more than "
            "their noise and rate. Round their parameters, in the direction that leaks more, to fewer digits."
        )
    return found


def _rate_moves(step: Mechanism) -> bool:
    """Whether a higher rate is known to leak more."""
    return isinstance(step, Gaussian | Laplace) and 0 < step.sample_rate < 1


def _on_grid(values: Floats, size: int, up: bool) -> Floats:
    """Positive floats moved strictly up or down to a geometric grid, and so past all that round to them."""
    least, most = np.nextafter(values.min(), 0), np.nextafter(values.max(), np.inf)
    grid = np.unique(np.concatenate((np.geomspace(least, most, size).clip(least, most), [least, most])))
    return np.asarray(
        grid[np.searchsorted(grid, values, "right") if up else np.searchsorted(grid, values) - 1]
    )


def _on_grids(steps: Steps) -> Steps:
    """Steps that differ only in noise and rate, each between two corners of a grid."""
    first = _member(steps[0][0])
    names = ["noise_multiplier", "sample_rate"][: 1 + _rate_moves(first)]
    exact = [[getattr(_member(step), name) for step, _ in steps] for name in names]
    floats, limits = np.array(exact, float), [(min(values), max(values)) for values in exact]
    for size in _GRIDS:
        # More noise and a lower rate, then less noise and a higher rate.
        ends = [
            _on_grid(row, size, up=bool(axis) == most)
            for most in (False, True)
            for axis, row in enumerate(floats)
        ]
        corners: Counter[tuple[float, ...]] = Counter()
        for corner, (_, count) in zip(map(tuple, np.transpose(ends).tolist()), steps, strict=True):
            corners[corner] += count
        if len(corners) <= _MOST_ROUNDED:
            break

    def at(point: Sequence[float]) -> Mechanism:
        values = (min(max(Fraction(x), low), high) for x, (low, high) in zip(point, limits, strict=True))
        moved, given = replace(first, **dict(zip(names, values, strict=True))), steps[0][0]  # type: ignore[arg-type]
        return Group(moved, given.group_size) if isinstance(given, Group) else moved

    return [(Between(at(own[: len(names)]), at(own[len(names) :])), count) for own, count in corners.items()]
