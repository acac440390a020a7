"""Calibrate any family to any goal: let the search probe, then read off what was proved."""

import math
from dataclasses import dataclass
from fractions import Fraction
from typing import NoReturn

from symdp.accounting import sides
from symdp.accounting.calibration.families import Family
from symdp.accounting.calibration.goals import CurveGoal, Goal
from symdp.accounting.calibration.guess import first_guess
from symdp.accounting.calibration.proof import Bracket, conclude
from symdp.accounting.calibration.search import ROUGH_DIGITS, Search, Span
from symdp.accounting.engine.solve import Bounds
from symdp.accounting.readings import warn_of_one_more_record
from symdp.errors import InputError, NotCertified, Unsupported
from symdp.mechanisms.base import Plan
from symdp.numeric.digits import decimal_text, to_decimal
from symdp.numeric.results import Enclosure

# Enough to tell a plan without noise from the target in all but a contrived case.
_NOISELESS_DIGITS = 30
_ADVICE = "Loosen the target."


@dataclass(frozen=True)
class Calibration:
    """The ``answer``, and its ``safe`` end rounded to the digits asked, with the ``plan`` that this gives."""

    answer: Enclosure
    safe: Fraction
    plan: Plan
    notes: list[str]


def solve(family: Family, goal: Goal, digits: int) -> Calibration:
    """The riskiest value of the family that meets the goal."""
    found = _solve(family, goal, digits)
    # An attack's target has no epsilon. Delta at 0 is the attacker's advantage.
    epsilon = goal.given if isinstance(goal, CurveGoal) else Fraction(0)
    warn_of_one_more_record(found.plan, sides.Query("delta", epsilon, goal.direction, ROUGH_DIGITS))
    return found


def _solve(family: Family, goal: Goal, digits: int) -> Calibration:
    _refuse_if_spent(family, goal)
    if family.beyond == 0 and _needs_no_noise(family, goal):
        zero = Fraction(0)
        answer = Enclosure.between(zero, zero, digits, "exact")
        return Calibration(answer, zero, family.plan_at(zero), family.notes_at(zero))
    goal = _measurable(family, goal)
    proved = _guarantee(family, goal, digits)
    if proved.meets is None:
        _refuse(family.plan_at(family.safest), goal, f"even {family.extreme}")
    reached = None
    if not family.plan_at(proved.misses or proved.meets).tight:
        reached = Bracket(family, goal.reached, goal.level)
        if proved.misses is not None:
            _search(reached, goal, proved.misses, min(digits, goal.reached_digits))
    answer = conclude(proved, reached, digits)
    safe = _rounded(proved, goal, min(max((answer.bound or answer).digits, ROUGH_DIGITS), digits))
    return Calibration(
        answer, safe * family.unit, (family.shown_at or family.plan_at)(safe), family.notes_at(safe)
    )


def _search(bracket: Bracket, goal: Goal, start: Fraction, digits: int) -> None:
    span = Span(bracket.family.safest, bracket.family.riskiest, bracket.family.whole)
    Search(span, bracket.probe, goal.level, digits, goal.straighten).run(start)


def _guarantee(family: Family, goal: Goal, digits: int) -> Bracket:
    """Where the guarantee crosses the goal. A value meets it if it meets both halves, and else misses."""
    start = first_guess(family, *goal.resembles(), goal.direction)
    if halves := goal.halves(family.plan_at(start)):
        first, second = (Bracket(family, half.proved, goal.level) for half in halves)
        _search(first, halves[0], start, digits)
        if first.meets is None or _meets(second, first.meets, digits):
            return first
        start = first.meets
    whole = Bracket(family, goal.proved, goal.level)
    _search(whole, goal, start, digits)
    return whole


def _meets(bracket: Bracket, value: Fraction, digits: int) -> bool:
    for working in (ROUGH_DIGITS, digits + 2 * ROUGH_DIGITS):
        if bracket.meets is None and bracket.misses is None:
            bracket.probe(value, working)
    return bracket.meets == value


def _rounded(proved: Bracket, goal: Goal, digits: int) -> Fraction:
    """The safe end at the digits asked. Where safer values are not known to meet the goal, it is checked."""
    family, value = proved.family, proved.meets
    assert value is not None
    if family.whole:
        return value
    rounded = Fraction(to_decimal(value, digits, "up" if family.larger_is_safer else "down"))
    if family.monotone or _meets(Bracket(family, goal.proved, goal.level), rounded, digits):
        return rounded
    return value


def _needs_no_noise(family: Family, goal: Goal) -> bool:
    try:
        noiseless = family.plan_at(Fraction(0))
        return goal.proved(noiseless, _NOISELESS_DIGITS).upper <= goal.level
    except (InputError, Unsupported):
        # Not every mechanism is defined without noise.
        return False


def _measurable(family: Family, goal: Goal) -> Goal:
    """The goal, measured by epsilon if it leaves no delta to spend: delta is then flat on the safe side."""
    if not isinstance(goal, CurveGoal):
        return goal
    if sides.proved(family.fixed, sides.Query("delta", math.inf, goal.direction, 1)).lower != goal.level:
        return goal
    pure = CurveGoal(goal.given, goal.direction, "epsilon", goal.level)
    safest = family.plan_at(family.safest)
    if pure.proved(safest, ROUGH_DIGITS).lower == math.inf:
        lack = f"always needs some {goal.name}, and none is left for it. Raise {goal.name}."
        if _attained(safest, pure).lower == math.inf:
            raise Unsupported(f"the target is unreachable: Gaussian noise {lack}")
        raise NotCertified(f"the guarantee {lack}")
    return pure


def _attained(plan: Plan, goal: Goal) -> Bounds:
    return (goal.proved if plan.tight else goal.reached)(plan, goal.reached_digits)


def _refuse_if_spent(family: Family, goal: Goal) -> None:
    if family.fixed.steps and goal.proved(family.fixed, ROUGH_DIGITS).lower > goal.level:
        _refuse(family.fixed, goal, "a plan of the fixed mechanisms alone")


def _refuse(plan: Plan, goal: Goal, subject: str) -> NoReturn:
    """Say why a plan that must meet the goal, if any does, was not proved to."""
    leak = _attained(plan, goal).lower
    if leak > goal.level:
        raise Unsupported(
            f"the target is unreachable: {subject} misses it, with {goal.name} >= "
            f"{decimal_text(leak, ROUGH_DIGITS, 'down')}. {_ADVICE}"
        )
    why = (
        "" if plan.tight else " Its guarantee is only a bound, and no mechanism is known to miss the target."
    )
    raise NotCertified(f"{subject} could not be proved to meet the target, nor to miss it.{why} {_ADVICE}")
