"""What calibration chooses among: plans that differ in one value, and leak more the further it moves.

More noise, one step less, a lower rate and more batches in an epoch each give a pair of distributions that
is a post-processing of the first pair. So what is proved at one value holds on one whole side of it.
"""

from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, fields, replace
from fractions import Fraction
from math import inf
from typing import Any

from symdp.errors import InputError, NotCertified, Unsupported
from symdp.mechanisms.base import LEAST_NOISE, LEAST_RATE, MAX_STEPS, MOST_NOISE, Mechanism, Plan, compose
from symdp.mechanisms.gaussian import Gaussian
from symdp.mechanisms.runs import POISSON, Run
from symdp.numeric.digits import exact_text
from symdp.numeric.exact import Extended, shown, whole

UNKNOWNS = ("noise_multiplier", "steps", "epochs", "sample_rate", "batch_size")
_ZERO, _ONE = Fraction(0), Fraction(1)
# Batches of one record are far from most answers, and may be more batches than a scheme allows.
_TYPICAL_BATCHES = 100


@dataclass(frozen=True)
class Family:
    """A plan for each value from ``safest``, which leaks least, to ``riskiest``.

    If even ``riskiest`` meets a target, the answer lies between it and ``beyond``. ``extreme`` names the
    safest value in words. ``fixed`` is the part that every plan shares. The ``quantity`` that is reported
    is ``unit`` times the value. Unless the family is ``monotone``, a proof holds only at its own value.
    Guessing starts from ``typical``. If ``plan_at`` only leaks the same as the user's plan, ``shown_at``
    gives that.
    """

    quantity: str
    plan_at: Callable[[Fraction], Plan]
    safest: Fraction
    riskiest: Fraction
    beyond: Extended
    extreme: str
    fixed: Plan = field(default_factory=Plan)
    whole: bool = False
    unit: int = 1
    monotone: bool = True
    typical: Fraction = _ONE
    notes_at: Callable[[Fraction], list[str]] = lambda _: []
    shown_at: Callable[[Fraction], Plan] | None = None

    @property
    def larger_is_safer(self) -> bool:
        """True for noise, and False for lengths and rates."""
        return self.safest > self.beyond


def unknown_of(noise_multiplier: object, sample_rate: object, steps: object) -> str:
    """The name of the parameter to solve for: the first of the three that is missing."""
    given = {"noise_multiplier": noise_multiplier, "steps": steps, "sample_rate": sample_rate}
    missing = [name for name, value in given.items() if value is None]
    if not missing:
        raise InputError(
            "noise_multiplier, steps and sample_rate are all given, so there is nothing to calibrate. "
            "Leave out the one to find."
        )
    return missing[0]


def run_family(settings: Mapping[str, object], fixed: Plan, find: str | None = None) -> Family:
    """The runs with these settings beside ``fixed``. They differ in ``find``, or else in what is missing."""
    given = {name: value for name, value in settings.items() if value is not None}
    unknown = _unknown(given, find)
    # A run must be whole before it is read, so the unknown gets a value that is always allowed.
    run = Run.read(given | {unknown: 1})
    fixed = fixed.grouped(run.group_size) if run.group_size else fixed

    def family(
        setting: str, safest: Fraction, riskiest: Fraction, beyond: Extended, extreme: str, unit: int = 1
    ) -> Family:
        def run_at(value: Fraction) -> Run:
            if setting == "sample_rate" and 0 < 1 - value < LEAST_RATE:
                raise NotCertified("the largest sample_rate is within 1e-30 of 1, which is past the limit.")
            return run.but(**{setting: value})

        return Family(
            unknown,
            lambda value: run_at(value).plan(fixed),
            safest,
            riskiest,
            beyond,
            extreme,
            fixed=fixed,
            whole=setting in ("steps", "epochs", "batch_size"),
            unit=unit,
            notes_at=lambda value: run_at(value).notes(),
        )

    if unknown == "noise_multiplier":
        return family(unknown, MOST_NOISE, LEAST_NOISE, Fraction(0), "a noise multiplier of 1e20")
    if unknown in ("steps", "epochs"):
        room = MAX_STEPS - sum(count for _, count in fixed.steps)
        if unknown == "steps" and not run.sampling.by_epoch:
            return family("steps", _ONE, Fraction(max(room, 1)), inf, "one step")
        most, unit = Fraction(max(room // run.batches, 1)), run.batches if unknown == "steps" else 1
        return family("epochs", _ONE, most, inf, "one epoch", unit=unit)
    if run.epochs is not None and not run.sampling.by_epoch:
        raise Unsupported(
            f"with epochs given, a larger {unknown} means fewer steps, so it need not leak more and there "
            "may be no largest safe one. Give steps in place of epochs."
        )
    if unknown == "batch_size":
        size = Fraction(whole(run.dataset_size, "dataset_size"))
        sizes = family(unknown, _ONE, size, size, "a batch size of 1")
        return replace(sizes, typical=size / _TYPICAL_BATCHES)
    if run.sampling is not POISSON:
        raise InputError(
            f"{run.sampling.name} sampling has whole numbers of records and batches, not any rate. Give "
            "dataset_size to find the largest batch_size."
        )
    return family(unknown, LEAST_RATE, _ONE, _ONE, "a rate of 1e-30")


def _unknown(given: Mapping[str, object], find: str | None) -> str:
    length, rate = given.get("steps", given.get("epochs")), given.get("sample_rate", given.get("batch_size"))
    if find is None:
        find = unknown_of(given.get("noise_multiplier"), rate, length)
        return "batch_size" if find == "sample_rate" and "dataset_size" in given else find
    if find not in UNKNOWNS:
        raise InputError(f"find = {shown(find)} is not known. Use one of: {', '.join(UNKNOWNS)}.")
    settled_by = dict(zip(UNKNOWNS, (given.get("noise_multiplier"), length, length, rate, rate), strict=True))
    if settled_by[find] is not None:
        raise InputError(f"{find} is to be found, but the settings already fix it. Leave that one out.")
    return find


def scale_family(plan: Plan, fixed: Plan) -> Family:
    """``plan`` with every noise multiplier times one factor, beside ``fixed``.

    A step with no noise multiplier stays as it is, and still spends its share of the target.
    """
    from symdp.mechanisms.schedules import scaling

    noisy, quickly = list(_noisy(plan)), scaling(plan, _scaled)
    if not noisy:
        raise InputError("no step of the plan has a noise multiplier above 0, so there is nothing to scale.")
    noises = [_noise_of(step) for step in noisy]
    kept = Plan((step, count) for step, count in plan.steps if not (_noise_of(step) or any(_noisy(step))))
    unordered = [step for step in noisy if not step.monotone_in_noise]

    def notes_at(factor: Fraction) -> list[str]:
        notes = []
        if kept.steps:
            notes.append(f"Steps with no noise to scale stay as they are: {_kinds(dict(kept.steps))}.")
        if unordered:
            notes.append(
                f"More noise does not always leak less for {_kinds(unordered)}. The scale "
                f"{exact_text(factor)} is proved to meet the target, but a larger one may miss it and a much "
                "smaller one may meet it."
            )
        return notes

    return Family(
        "scale",
        lambda factor: compose(fixed, quickly(factor)),
        MOST_NOISE / max(noises),
        LEAST_NOISE / min(noises),
        Fraction(0),
        "a noise multiplier of 1e20",
        fixed=compose(fixed, kept),
        monotone=not unordered,
        notes_at=notes_at,
        shown_at=lambda factor: compose(fixed, _scaled(plan, factor)),
    )


def _kinds(steps: Iterable[Mechanism]) -> str:
    return ", ".join(dict.fromkeys(step.kind for step in steps))


def _noise_of(step: Mechanism) -> Fraction:
    return getattr(step, "noise_multiplier", _ZERO)


def _inner(step: Mechanism) -> dict[str, Any]:
    """The fields that hold other steps, as those of a step that samples or repeats them do."""
    values = {own.name: getattr(step, own.name) for own in fields(step)}
    return {name: value for name, value in values.items() if isinstance(value, Mechanism | Plan)}


def _noisy(part: Mechanism | Plan) -> Iterator[Mechanism]:
    """Every step with a noise multiplier above 0, at any depth."""
    for step, _ in compose(part).steps:
        if _noise_of(step):
            yield step
        for inner in () if type(step) is Gaussian else _inner(step).values():
            yield from _noisy(inner)


def _scaled(part: Any, factor: Fraction) -> Any:
    """A plan or a mechanism with every noise multiplier times ``factor``, at any depth."""
    if isinstance(part, Plan):
        return Plan((_scaled(step, factor), count) for step, count in part.steps)
    if type(part) is Gaussian:  # the quick way, for a long schedule
        return Gaussian(part.noise_multiplier * factor, part.sample_rate, relation=str(part.relation))
    changes = {name: _scaled(inner, factor) for name, inner in _inner(part).items()}
    if noise := _noise_of(part):
        changes["noise_multiplier"] = noise * factor
    return replace(part, **changes) if changes else part
