"""A training run: its noise, how its batches are drawn, and how long it lasts.

Flags, files of claims, sweeps and training logs all become a ``Run``, so one run has one reading. Settings
that can be read in two ways are refused, or read in the way that leaks more, with a note that says so.
"""

import math
from abc import ABC, abstractmethod
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from fractions import Fraction
from functools import cached_property, partial
from typing import Any, ClassVar

from symdp.errors import InputError, Unsupported
from symdp.mechanisms.base import (
    MAX_STEPS,
    Composable,
    Mechanism,
    Plan,
    compose,
    read_group_size,
    read_noise,
    read_rate,
    read_relation,
)
from symdp.mechanisms.gaussian import Gaussian
from symdp.mechanisms.kinds import kinds
from symdp.mechanisms.laplace import Laplace
from symdp.numeric.digits import exact_text
from symdp.numeric.exact import nonnegative, positive, shown, whole

MECHANISMS: dict[str, type[Gaussian] | type[Laplace]] = {"gaussian": Gaussian, "laplace": Laplace}

# Each setting of a run, with the other headings that it has in tables.
HEADINGS: dict[str, tuple[str, ...]] = {
    "noise_multiplier": ("sigma", "σ", "noise", "noise_mult"),
    "sample_rate": ("sampling_rate", "sampling_probability", "sampling_prob", "sampling_ratio", "q"),
    "dataset_size": (),
    "batch_size": ("expected_batch_size",),
    "steps": (
        *("count", "num_steps", "n_steps", "number_of_steps", "counts", "step_count", "repeat", "repeats"),
        *("repetitions", "iterations", "num_iterations", "n_iter", "iters", "rounds", "compositions"),
        "num_compositions",
    ),
    "epochs": ("num_epochs", "n_epochs"),
    "sampling": ("sampling_scheme", "sampling_method"),
    "same_order": (),
    "mechanism": (),
    "relation": (),
    "group_size": ("records_per_person", "records_per_user"),
}
NUMBERS = ("noise_multiplier", "sample_rate", "dataset_size", "batch_size", "steps", "epochs", "group_size")
WHOLE_NUMBERS = ("dataset_size", "steps", "group_size")
# A rate that went through a 32-bit float is within this, relatively, of the 1/batches that it stands for.
_FLOAT_ERROR = Fraction(1, 2**23)


@dataclass(frozen=True)
class Scheme(ABC):
    """A way to draw batches, and the ``kind`` of Gaussian mechanism that accounts for it.

    That mechanism's default relation is the scheme's. ``by_epoch`` says that the scheme deals out every
    record once in each epoch, so that it is accounted in whole epochs and not in steps.
    """

    name: str
    kind: str
    by_epoch: ClassVar[bool] = False

    def check(self, run: "Run") -> None:
        """Refuse settings that have no meaning, or more than one, under this scheme."""
        if run.same_order and not self.by_epoch:
            raise InputError(
                f"same_order has no meaning for {self.name} sampling, which draws every batch afresh. "
                "Batches that come back in each epoch are sampling = shuffle or balls-and-bins."
            )
        if run.mechanism != "gaussian" and self != POISSON:
            raise Unsupported(
                f"{self.name} sampling is accounted for Gaussian noise only, not for {run.mechanism}."
            )

    @abstractmethod
    def step(self, run: "Run", **relation: str) -> tuple[Mechanism, int]:
        """The mechanism of a run, and how often it is repeated."""

    def notes(self, run: "Run") -> list[str]:
        """How the run's settings were read, where that is not plain."""
        if run.epochs is None:
            return []
        epochs = exact_text(run.epochs)
        per_epoch = (
            f"x {run.dataset_size} / {exact_text(run.batch_size)}"
            if run.batch_size
            else f"/ {exact_text(run.share)}"
        )
        subject = "1 epoch is" if run.epochs == 1 else f"{epochs} epochs are"
        return [f"{subject} ceil({epochs} {per_epoch}) = {run.count} steps."]

    def steps_in(self, epochs: Fraction, run: "Run") -> int:
        """The steps that these epochs take."""
        return math.ceil(epochs / run.share)

    def _gaussian(self, run: "Run", **parameters: object) -> Mechanism:
        build: Callable[..., Mechanism] = kinds()[self.kind]
        return build(noise_multiplier=run.noise_multiplier, **parameters)


class _Poisson(Scheme):
    def step(self, run: "Run", **relation: str) -> tuple[Mechanism, int]:
        assert run.noise_multiplier is not None
        rate = 1 if run.rate is None else run.rate
        step = MECHANISMS[run.mechanism](run.noise_multiplier, rate, **relation)
        return step, 1 if run.count is None else run.count


class _FixedSize(Scheme):
    def check(self, run: "Run") -> None:
        super().check(run)
        if run.batch_size is not None and run.batch_size.denominator != 1:
            raise InputError(f"a fixed batch_size is a whole number, not {exact_text(run.batch_size)}.")

    def step(self, run: "Run", **relation: str) -> tuple[Mechanism, int]:
        rate = run.share
        size, batch = run.dataset_size or rate.denominator, run.batch_size or rate.numerator
        step = self._gaussian(run, dataset_size=size, batch_size=batch, **relation)
        return step, 1 if run.count is None else run.count

    def notes(self, run: "Run") -> list[str]:
        if not (rate := run.sample_rate):
            return super().notes(run)
        share = f"Only the share matters, so a batch is shown as {rate.numerator} of {rate.denominator}."
        return [share, *super().notes(run)]


class _Dealt(Scheme):
    """Each epoch deals the records into batches."""

    by_epoch = True

    def check(self, run: "Run") -> None:
        super().check(run)
        # 0.0107 may be a rounded 1/93 as well as 107 of 10,000 records, which make 94 batches.
        if run.sample_rate and abs(run.sample_rate * run.batches - 1) > _FLOAT_ERROR:
            raise InputError(
                f"{self.name} sampling needs the number of batches in an epoch, and 1 / sample_rate is not "
                "a whole number. Give dataset_size and batch_size, or a rate such as "
                f"1/{math.floor(1 / run.sample_rate)}."
            )

    def steps_in(self, epochs: Fraction, run: "Run") -> int:
        return math.ceil(epochs * run.batches)

    def step(self, run: "Run", **relation: str) -> tuple[Mechanism, int]:
        epochs = run.whole_epochs
        reuse = max(epochs, 1) if run.same_order else 1
        return self._gaussian(run, batches=run.batches, reuse=reuse, **relation), epochs // reuse

    def notes(self, run: "Run") -> list[str]:
        if not run.rate:
            return []
        batches, epochs = run.batches, run.whole_epochs
        ratio = (
            f"ceil({run.dataset_size} / {exact_text(run.batch_size)})"
            if run.batch_size
            else "1 / sample_rate"
        )
        notes = [f"An epoch has {ratio} = {batches} batches."]
        counted = f"{epochs} epoch{'s' * (epochs != 1)}"
        if run.count is None:
            notes.append("No length is given, so the run is one epoch.")
        elif run.count % batches or (run.epochs and run.epochs != epochs):
            given = f"{run.steps} steps" if run.epochs is None else f"{exact_text(run.epochs)} epochs"
            notes.append(f"A part of an epoch counts as a whole one, so {given} count as {counted}.")
        elif run.epochs is None:
            notes.append(f"{run.steps} steps are {counted}.")
        if epochs > 1:
            notes.append(
                f"The batches are drawn once, and serve all {counted}."
                if run.same_order
                else "The batches are drawn afresh in each epoch. If one draw serves all, give same_order."
            )
        return notes


POISSON = _Poisson("poisson", "gaussian")
SCHEMES: dict[str, Scheme] = {
    scheme.name: scheme
    for scheme in (
        POISSON,
        _Dealt("balls-and-bins", "balls_and_bins"),
        _Dealt("shuffle", "shuffled_gaussian"),
        _FixedSize("fixed-size", "fixed_size_gaussian"),
    )
}


def _letters(value: object) -> str:
    return "".join(filter(str.isalnum, str(value).casefold()))


_SCHEME_WORDS = {_letters(name): scheme for name, scheme in SCHEMES.items()} | {
    "shuffled": SCHEMES["shuffle"],
    "shuffling": SCHEMES["shuffle"],
    "randomallocation": SCHEMES["balls-and-bins"],
}
_TRUTH = dict.fromkeys(("true", "yes", "1"), True) | dict.fromkeys(("false", "no", "0"), False)


def _scheme(value: object, name: str) -> Scheme:
    if isinstance(value, Scheme):
        return value
    if _letters(value) not in _SCHEME_WORDS:
        raise InputError(f"{name} = {shown(value)} is not known. Use one of: {', '.join(SCHEMES)}.")
    return _SCHEME_WORDS[_letters(value)]


def read_truth(value: object, name: str) -> bool:
    """True or false, as Python, JSON and spreadsheets write them."""
    if (word := str(value).strip().casefold().removesuffix(".0")) not in _TRUTH:
        raise InputError(f"{name} = {shown(value)} is not true or false.")
    return _TRUTH[word]


def _noise_kind(value: object, name: str) -> str:
    if (kind := str(value).strip().casefold()) not in MECHANISMS:
        raise InputError(
            f"{name} = {shown(value)} is not known. Use gaussian or laplace. Other mechanisms go in a plan "
            "or a spec file."
        )
    return kind


# A new setting is a field of Run, a reader here, a line of HEADINGS and a flag in cli/plans.py.
READERS: dict[str, Callable[[object, str], Any]] = {
    "noise_multiplier": read_noise,
    "sample_rate": read_rate,
    "dataset_size": partial(whole, least=1),
    "batch_size": positive,
    "steps": partial(whole, most=MAX_STEPS),
    "epochs": nonnegative,
    "sampling": _scheme,
    "same_order": read_truth,
    "mechanism": _noise_kind,
    "relation": lambda value, _: read_relation(value),
    "group_size": read_group_size,
}


@dataclass(frozen=True)
class Run:
    """The settings of a run as they were given. Build one with ``read``. What is None was left out.

    >>> run = Run.read({"noise_multiplier": 2, "dataset_size": 1000, "batch_size": 30, "epochs": 2})
    >>> run.rate, run.count
    (Fraction(3, 100), 67)
    >>> run.but(sampling="shuffle").count
    68
    """

    noise_multiplier: Fraction | None = None
    sample_rate: Fraction | None = None
    dataset_size: int | None = None
    batch_size: Fraction | None = None
    steps: int | None = None
    epochs: Fraction | None = None
    sampling: Scheme = POISSON
    same_order: bool = False
    mechanism: str = "gaussian"
    relation: str | None = None
    group_size: int | None = None

    @classmethod
    def read(cls, settings: Mapping[str, object]) -> "Run":
        """The run that ``settings`` describe. Keys that are not in ``HEADINGS`` are left to the caller."""
        given = [name for name in READERS if settings.get(name) is not None]
        return cls(**{name: READERS[name](settings[name], name) for name in given})

    @classmethod
    def reported(cls, settings: Mapping[str, object]) -> "Run":
        """The run of a report, which must give the rate and the length, and may give each in two ways."""
        values = dict(settings)
        rate, epochs = values.pop("sample_rate", None), values.pop("epochs", None)
        if None in (values.get("dataset_size"), values.get("batch_size")):
            values |= {"sample_rate": rate, "dataset_size": None, "batch_size": None}
        run = cls.read(values)
        if run.rate is None:
            raise InputError(
                "no sampling rate. Give sample_rate (1 for no sampling), or batch_size and dataset_size."
            )
        if rate is not None and read_rate(rate) != run.rate:
            raise InputError("sample_rate is not batch_size / dataset_size. Keep one of them.")
        if epochs is None or not run.rate:
            if run.steps is None:
                raise InputError("no number of steps. Give steps, or epochs and a rate above 0.")
            return run
        longhand = run.but(epochs=epochs)
        assert longhand.epochs is not None
        # Training loops round the batches of each epoch either way.
        if run.steps is not None and abs(run.steps - longhand.epochs / run.rate) > longhand.epochs + 1:
            raise InputError(
                f"{exact_text(longhand.epochs)} epochs are about {longhand.count} steps, not {run.steps}. "
                "Keep one of them."
            )
        short = run.sampling.by_epoch and run.whole_epochs < longhand.whole_epochs
        return longhand if run.steps is None or short else run

    def __post_init__(self) -> None:
        size, batch = self.dataset_size, self.batch_size
        if self.sample_rate is not None and (size or batch):
            raise InputError("give sample_rate, or dataset_size with batch_size, but not both.")
        if (size is None) != (batch is None):
            raise InputError("dataset_size and batch_size go together. Give both, or sample_rate.")
        if size and batch:
            if batch > size:
                raise InputError(
                    f"batch_size = {exact_text(batch)} is above dataset_size, and a batch cannot be larger "
                    f"than the data set. Give {size} or less."
                )
            read_rate(self.rate, "batch_size / dataset_size")
        if self.steps is not None and self.epochs is not None:
            raise InputError("give steps or epochs, but not both.")
        self.sampling.check(self)
        whole(self.count or 0, "steps (from epochs)", 0, MAX_STEPS)

    def __hash__(self) -> int:
        # Hashing a Fraction inverts its denominator, which would be most of the time of a long log.
        noise, rate = self.noise_multiplier, self.rate
        ratios = noise is None or noise.as_integer_ratio(), rate is None or rate.as_integer_ratio()
        return hash((ratios, self.dataset_size, self.steps))

    def quickly(self, noise_multiplier: Fraction | None, steps: int | None = None) -> "Run":
        """A copy with this noise and length, which have been read. No check depends on them. Internal."""
        copy, changes = (
            object.__new__(Run),
            {"noise_multiplier": noise_multiplier, "steps": steps, "epochs": None},
        )
        object.__setattr__(copy, "__dict__", vars(self) | changes)
        return copy

    def but(self, **changes: object) -> "Run":
        """This run with other settings. A rate replaces the sizes, and steps the epochs, and the reverse."""
        rivals = {"sample_rate": ("dataset_size", "batch_size"), "steps": ("epochs",)}
        rivals |= {other: (name,) for name, others in rivals.items() for other in others}
        dropped = {other: None for name in changes for other in rivals.get(name, ())}
        return Run.read(vars(self) | dropped | changes)

    @cached_property
    def rate(self) -> Fraction | None:
        """``sample_rate``, or ``batch_size`` over ``dataset_size``."""
        if self.batch_size and self.dataset_size:
            return self.batch_size / self.dataset_size
        return self.sample_rate

    @property
    def share(self) -> Fraction:
        """The rate, where it must be known and above 0."""
        if not self.rate:
            subject = "epochs" if self.sampling == POISSON else f"{self.sampling.name} sampling"
            raise InputError(f"{subject} needs dataset_size and batch_size, or a sample_rate above 0.")
        return self.rate

    @property
    def count(self) -> int | None:
        """The number of steps: ``steps``, or those that the ``epochs`` take."""
        return self.steps if self.epochs is None else self.sampling.steps_in(self.epochs, self)

    @property
    def batches(self) -> int:
        """The batches of an epoch that deals out every record once. The last may be short."""
        return round(1 / self.sample_rate) if self.sample_rate else math.ceil(1 / self.share)

    @property
    def whole_epochs(self) -> int:
        """The epochs of that many batches that the run begins; 1 if it has no length."""
        return 1 if self.count is None else -(-self.count // self.batches)

    def step(self, relation: str | None) -> tuple[Mechanism, int]:
        """The mechanism for one record, and how often it is repeated. Internal."""
        if self.noise_multiplier is None:
            raise InputError("noise_multiplier is missing. Give it.")
        return self.sampling.step(self, relation=relation) if relation else self.sampling.step(self)

    def plan(self, beside: Composable | None = None) -> Plan:
        """What the run does, composed with other mechanisms ``beside`` it.

        The relation is the run's own, else that of the other mechanisms, else the scheme's default. A missing
        length is one step, and a missing rate under Poisson sampling is 1. A person is in both
        parts, so a ``group_size`` that either states holds for the other too.
        """
        if beside is None and not self.group_size:
            return Plan([self.step(self.relation)])
        others = Plan() if beside is None else compose(beside)
        relation = self.relation or next((step.relation for step, _ in others.steps if step.relation), None)
        step = self.step(relation)
        if (
            (self.group_size or others.group_size) > 1
            and self.sample_rate
            and isinstance(self.sampling, _FixedSize)
        ):
            raise InputError(
                "for a group, fixed-size batches depend on more than their share. Give dataset_size and "
                "batch_size in place of sample_rate."
            )
        if self.group_size:
            return Plan([*others.steps, step]).grouped(self.group_size)
        return compose(others, Plan([step]).grouped(others.group_size))

    def notes(self) -> list[str]:
        """How the settings were turned into a plan, where that is not plain."""
        return self.sampling.notes(self)
