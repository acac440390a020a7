"""A warning for a plan whose answer depends on how its data set's size is read."""

import math
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import replace
from fractions import Fraction

from symdp.accounting.engine.solve import log_of
from symdp.accounting.sides import Query, proved
from symdp.mechanisms.around import AroundPlan
from symdp.mechanisms.base import ADD_REMOVE, Mechanism, Plan
from symdp.mechanisms.truncated_gaussian import MAX_SIZE, TruncatedGaussian, changed
from symdp.numeric.digits import decimal_text, exact_text
from symdp.numeric.exact import Extended

_DIGITS = 4
_VISIBLE = 1 + Fraction(1, 1000)  # A smaller rise does not show in the three digits that people quote.
_NEGLIGIBLE = Fraction(1, 10**12)  # of delta: an overflow that is this rare is not worth a second look
_STEADY = 0.9995  # a logarithm that keeps this share of itself moves by half of what is visible
_NOTES: ContextVar[list[str] | None] = ContextVar("notes", default=None)


@contextmanager
def as_notes() -> Iterator[list[str]]:
    """Put the warning in this list instead, for a worker whose own warnings nobody would see."""
    notes: list[str] = []
    token = _NOTES.set(notes)
    try:
        yield notes
    finally:
        _NOTES.reset(token)


def _with_one_more_record(step: Mechanism) -> Mechanism:
    if isinstance(step, TruncatedGaussian) and step.relation == ADD_REMOVE:
        roomy = 0 < step.dataset_size < step.max_batch_size
        return step if roomy else changed(step, dataset_size=min(step.dataset_size + 1, MAX_SIZE))
    if isinstance(step, AroundPlan) and (grown := _grown(step.mechanisms)) is not step.mechanisms:
        return replace(step, mechanisms=grown)  # type: ignore[call-arg]
    return step


def _grown(plan: Plan) -> Plan:
    """The plan with one more record, or the plan itself if no step at any depth depends on that."""
    if not any(
        issubclass(kind, TruncatedGaussian | AroundPlan) for kind in {type(own) for own, _ in plan.steps}
    ):
        return plan
    steps = tuple((_with_one_more_record(step), count) for step, count in plan.steps)
    return plan if steps == plan.steps else Plan(steps)


def _overflow(plan: Plan, group: int = 1) -> Extended:
    """About the most that growing can add to delta, where the size matters only through rare overflows."""
    total: Extended = Fraction(0)
    for step, count in plan.steps:
        if (grown := _with_one_more_record(step)) == step:
            continue
        if isinstance(step, AroundPlan):
            own = _overflow(step.mechanisms, group * getattr(step, "group_size", 1))
            own *= getattr(step, "mean", 1)
        else:
            before, own = (_crowded(each, group) for each in (step, grown))
            # However rare it is, an overflow may set a Renyi bound, in proportion to this logarithm.
            own = own if before < 1 and log_of(own) < _STEADY * log_of(before) else math.inf
        if own == math.inf:
            return own
        total += count * own
    return total


def _crowded(step: Mechanism, group: int) -> Extended:
    """About the chance that the others leave a group too little room. Infinite if that does not tell."""
    assert isinstance(step, TruncatedGaussian)
    own = replace(step, max_batch_size=max(step.max_batch_size - group + 1, 0))
    return math.inf if own.tight else own.excess()


def warn_of_one_more_record(plan: Plan, query: Query, guarantee: Extended | None = None) -> None:
    """Warn if the plan's guarantee would rise visibly, were ``dataset_size`` to count the smaller neighbour.

    A caller who has the ``guarantee`` already can give it.
    """
    if (grown := _grown(plan)) is plan:
        return
    query = Query(query.quantity, query.given, query.direction, _DIGITS)
    guarantee = proved(plan, query).upper if guarantee is None else guarantee
    if not isinstance(guarantee, Fraction):
        return
    if _overflow(plan) <= _NEGLIGIBLE * (query.given if query.quantity == "epsilon" else guarantee):
        return
    unseen = guarantee * _VISIBLE
    if (other := proved(grown, query.if_above(unseen))).lower <= unseen:
        return
    given = f"{'delta' if query.quantity == 'epsilon' else 'epsilon'} = {exact_text(query.given)}"
    message = (
        f"one more record changes the answer: the safe {query.quantity} at {given} rises from "
        f"{decimal_text(guarantee, _DIGITS, 'up')} to {decimal_text(other.upper, _DIGITS, 'up')}. "
        "dataset_size must count the larger neighbour. If it is the size of your own data, add 1."
    )
    if (notes := _NOTES.get()) is None:
        warnings.warn(message, stacklevel=5)
    else:
        notes.append(message)
