"""Seeded random plans of every kind of mechanism, run through ``symdp.sweep`` and checked for consistency.

python benchmarks/random_plans.py FOLDER [--plans 10000] [--first 0] [--limit 15] [--jobs 2]

FOLDER keeps a journal and an outcome for each plan, so the same command resumes. With a higher limit, it
tries the stopped rows again. Empty it when the code has changed. Ctrl-C prints the figures so far.
Plan n is ``random_case(n)``, whatever else is run. The exit status is 1 after an error or a broken invariant.
"""

from harness import capped  # isort: skip

import argparse
import gc
import importlib
import json
import math
import pkgutil
import random
import resource
import signal
import statistics
import sys
import traceback
from collections import Counter
from concurrent.futures import Executor, Future, ProcessPoolExecutor
from contextlib import suppress
from dataclasses import asdict, dataclass, field, replace
from fractions import Fraction
from functools import partial
from multiprocessing import get_context
from pathlib import Path

from accounting_mixed import DIGITS, QUICK_UNITS, log_uniform, noise_kinds, unit

import symdp
from symdp.mechanisms.base import RELATIONS

CHECK_DIGITS = 5  # of the rows that check the first: a second precision, and cheaper
LIMIT_UNITS = 15  # for one row
_MOST_ROWS = 6  # of one plan, and one to spare
_UNIT_EVERY = 200  # plans; the unit is timed among them, under the same load
STOPPED = "TimeoutError"
REFUSED = "no bound for a group"  # symdp finds this out only when it is asked, not when the plan is built


def other_kinds(rng, relation):
    """What ``noise_kinds`` lacks, as two lists: single steps, and whole epochs or runs."""
    draw, whole = log_uniform(rng)

    def kind(cls, arguments):
        return lambda noise, rate: cls(*arguments(noise, rate), relation=relation)

    def sometimes(rate):
        return rng.choice([1, 1, rate])

    def batch(rate):
        return math.ceil(10000 * float(rate))

    def chances(outputs):
        weights = [whole(1, 1000) for _ in range(outputs)]
        return [Fraction(weight, sum(weights)) for weight in weights]

    def table(_, rate):
        outputs = rng.randint(2, 5)
        return chances(outputs), chances(outputs), sometimes(rate)

    def renyi(_, rate):
        orders = sorted(rng.sample([1.5, 2, 3, 4, 8, 16, 32, 64], min(whole(1, 8), 8)))
        slope = draw(1e-4, 1)
        return orders, [Fraction(slope) * Fraction(order) for order in orders], sometimes(rate)

    def inner(noise, rate):
        return rng.choice(noise_kinds(rng, relation))(noise, rate).repeat(whole(1, 100))

    def banded(noise, rate):
        column, steps = [1, *(draw(0.05, 0.9) for _ in range(rng.randint(0, 3)))], whole(8, 200)
        if rng.random() < 0.3:
            return noise, None, column, steps, None, None, 10000, math.ceil(batch(rate) / len(column))
        return noise, None, column, steps, whole(1, 4), whole(1, 8)

    steps = [
        kind(symdp.ApproxDP, lambda _, rate: (draw(0.01, 3), draw(1e-30, 1e-10), sometimes(rate))),
        kind(symdp.BoundedRange, lambda _, rate: (draw(0.01, 3), sometimes(rate))),
        kind(symdp.DiscreteGaussian, lambda noise, _: (noise, draw(1, 5), whole(2, 100))),
        kind(symdp.FinitePair, table),
        kind(symdp.FixedSizeGaussian, lambda noise, rate: (noise, 10000, batch(rate))),
        kind(symdp.GaussianMixture, lambda noise, _: (noise, [0, 1, draw(1.1, 3)], chances(3))),
        kind(symdp.GDP, lambda _, rate: (draw(0.01, 5), sometimes(rate))),
        kind(symdp.Laplace, lambda noise, rate: (noise, rate)),
        kind(symdp.RenyiDP, renyi),
        kind(symdp.TruncatedGaussian, lambda noise, rate: (noise, rate, 10000, batch(rate) * whole(1, 3))),
        kind(symdp.ZCDP, lambda _, rate: (draw(1e-4, 3), rng.choice([0, draw(1e-3, 1)]), sometimes(rate))),
    ]
    runs = [
        kind(symdp.BallsAndBins, lambda noise, _: (noise, whole(1, 1e4), rng.choice([1, whole(1, 10)]))),
        kind(symdp.MatrixGaussian, banded),
        kind(symdp.PoissonSampled, lambda noise, rate: (inner(noise, rate), draw(1e-3, 0.9))),
        kind(
            symdp.RepeatAndSelect, lambda *own: (inner(*own), draw(1.5, 1000), rng.choice([0, 1, 3, "inf"]))
        ),
        kind(symdp.ShuffledGaussian, lambda noise, _: (noise, whole(1, 1e4), rng.choice([1, whole(1, 10)]))),
        kind(symdp.TreeAggregation, lambda noise, _: (noise, whole(8, 2000), whole(1, 4), whole(1, 50))),
    ]
    return steps, runs


def random_case(number):
    """A plan of one to four mechanisms, a delta, and the refusals that made it draw again."""
    rng, refusals = random.Random(number), []
    draw, whole = log_uniform(rng)
    relation = rng.choice([RELATIONS[0], *RELATIONS])
    steps, runs = other_kinds(rng, relation)
    kinds = [*noise_kinds(rng, relation), *steps, *runs]

    def part():
        kind = rng.choice(kinds)
        most = 30 if kind in runs else rng.choice([30, 1e4, 1e6])
        return kind(draw(0.05, 20), draw(1e-4, 0.5)).repeat(rng.choice([1, whole(1, most), whole(1, most)]))

    while True:
        try:
            plan = symdp.compose(*(part() for _ in range(whole(1, 4))))
            return plan.grouped(whole(2, 8)) if rng.random() < 0.2 else plan, draw(1e-20, 1e-3), refusals
        except symdp.SymdpError as error:
            refusals.append(str(error))


class _Stopped(BaseException):
    """No handler inside symdp catches this."""


def _stop(*_):
    raise _Stopped


class Limited(Executor):
    """Runs each row at once, in this process, and stops it after so many CPU seconds."""

    def __init__(self, seconds):
        self.seconds = seconds
        signal.signal(signal.SIGPROF, _stop)

    def submit(self, work, /, *arguments):
        future = Future()
        try:
            signal.setitimer(signal.ITIMER_PROF, self.seconds)
            row = work(*arguments)
            signal.setitimer(signal.ITIMER_PROF, 0)
            future.set_result(row)
        except _Stopped:
            future.set_exception(TimeoutError("stopped"))
        except Exception:
            signal.setitimer(signal.ITIMER_PROF, 0)
            future.set_exception(RuntimeError(traceback.format_exc()))
        return future


def check_settings(plan, delta, found):
    """The rows that check the epsilon that was ``found``, by name."""
    settings = {
        "coarser": {"plan": plan, "delta": delta},
        "longer": {"plan": symdp.compose(plan, plan), "delta": delta},
    }
    if found.upper < math.inf:
        settings["above"] = {"plan": plan, "epsilon": found.upper}
    return [{"label": label, **setting} for label, setting in settings.items()]


def broken(delta, found, checks):
    """The invariants that fail. ``checks`` has the enclosures of those ``check_settings`` that finished."""
    bound = found.bound or found
    holds = {
        "the ends are in order": all(own.lower <= own.upper for own in (found, bound, *checks.values())),
        "the ends hold the guarantee": found.lower <= bound.upper <= found.upper
        and found.tight == (found.bound is None),
        "the digits are true": bound.lower == bound.upper
        or bound.digits == 0
        or bound.upper - bound.lower <= bound.upper / 10**bound.digits,
    }
    if own := checks.get("coarser"):
        holds["two precisions overlap"] = own.lower <= found.upper and found.lower <= own.upper
    if own := checks.get("longer"):
        holds["epsilon rises with steps"] = found.lower <= own.upper
    if own := checks.get("above"):
        holds["delta is met at the upper end"] = own.lower <= Fraction(delta)
    if own := checks.get("below"):
        holds["delta is reached at the lower end"] = Fraction(delta) <= own.upper
    return [name for name, true in holds.items() if not true]


@dataclass
class Outcome:
    """What became of one plan. ``seconds`` and ``digits`` are of its first row; ``stopped`` names rows."""

    seconds: float = math.inf
    digits: int = 0
    tight: bool = False
    rows: int = 0
    refused: bool = False
    stopped: list = field(default_factory=list)
    errors: list = field(default_factory=list)
    broken: list = field(default_factory=list)
    holds: list = field(default_factory=list)
    megabytes: float = 0.0
    unit: float | None = None


def examine(plan, delta, **options):
    """Sweep one plan and then its checks. The ``options`` go to ``symdp.sweep``."""
    outcome = Outcome()

    def finished(settings, digits=CHECK_DIGITS):
        swept = symdp.sweep(settings, digits=digits, **options)
        if swept.unfinished:
            raise KeyboardInterrupt
        outcome.rows += len(swept.rows)
        for row in swept.rows:
            if row.error and row.error.startswith(STOPPED):
                outcome.stopped.append(row.setting["label"])
            elif row.error and row.error.startswith(REFUSED):
                outcome.refused = True
            elif row.error:
                outcome.errors.append(f"{row.setting['label']}: {row.error}")
        return [row for row in swept.rows if row.result is not None]

    for first in finished([{"label": "first", "plan": plan, "delta": delta}], DIGITS):
        found = first.result
        outcome.seconds, outcome.tight = first.cpu_seconds, found.tight
        outcome.digits = (found.bound or found).digits
        checks = {row.setting["label"]: row.result for row in finished(check_settings(plan, delta, found))}
        # Delta is no smaller at the lower end. It is asked there only if it may be too small at the upper.
        if 0 < found.lower < math.inf and not (
            "above" in checks and checks["above"].upper >= Fraction(delta)
        ):
            for row in finished([{"label": "below", "plan": plan, "epsilon": found.lower}]):
                checks["below"] = row.result
        outcome.broken = broken(delta, found, checks)
    return outcome


def alone(number, seconds, journal):
    """``examine`` for a fresh process, with what the plan holds and the memory that it adds."""
    start = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss
    plan, delta, refusals = random_case(number)
    outcome = examine(plan, delta, executor=Limited(seconds), journal=journal)
    outcome.holds = [plan.relation, *{step.kind for step, _ in plan.steps}, *refusals]
    outcome.megabytes = (resource.getrusage(resource.RUSAGE_SELF).ru_maxrss - start) / 1024
    return outcome


def outcome_of(folder, limit, seconds, number):
    """What becomes of a plan whose rows may take ``limit`` units, which are so many ``seconds``."""
    kept = folder / f"{number}.json"
    if kept.exists():
        tried, known = json.loads(kept.read_text())
        if tried >= limit or not known["stopped"]:
            return Outcome(**known)
    work = partial(alone, number, seconds, kept.with_suffix(".jsonl"))
    outcome = capped(work, _MOST_ROWS * seconds)[1] or Outcome(errors=["its process died"])
    outcome.unit = unit(1) if number % _UNIT_EVERY == 0 else None
    kept.write_text(json.dumps([limit, asdict(outcome)]))
    return outcome


def report(numbers, outcomes, one):
    one = statistics.median([own.unit for own in outcomes if own.unit] or [one])
    for number, own in zip(numbers, outcomes, strict=False):
        poor = own.digits < DIGITS or own.seconds > QUICK_UNITS * one
        if own.errors or own.broken or own.stopped or (poor and not own.refused):
            plan, delta, _ = random_case(number)
            print(f"plan {number}: {plan}, delta {delta}\n    {replace(own, holds=[])}")
    seen = Counter(name for own in outcomes for name in own.holds)
    print(*(f"{times:6} {name}" for name, times in seen.most_common()), sep="\n")
    asked = [own for own in outcomes if not own.refused]
    full = [own for own in asked if own.digits >= DIGITS]
    counts = {
        "seconds in one unit": f"{one:.3f}",
        "plans": len(outcomes),
        "refused, since no bound is known": len(outcomes) - len(asked),
        "tight": sum(own.tight for own in asked),
        "with an error": sum(bool(own.errors) for own in asked),
        "with a broken invariant": sum(bool(own.broken) for own in asked),
        f"{DIGITS} digits": len(full),
        f"{DIGITS} digits within {QUICK_UNITS} units": sum(own.seconds <= QUICK_UNITS * one for own in full),
        "fewer digits": sum(own.digits < DIGITS and own.seconds < math.inf for own in asked),
        "rows": sum(own.rows for own in asked),
        "rows stopped": dict(Counter(label for own in asked for label in own.stopped)),
        "median units": f"{statistics.median(own.seconds for own in asked) / one:.2f}",
        "most megabytes added to a process": round(max(own.megabytes for own in outcomes)),
    }
    print(*(f"{name}: {count}" for name, count in counts.items()), sep="\n")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("folder", type=Path)
    parser.add_argument("--plans", type=int, default=10_000)
    parser.add_argument("--first", type=int, default=0)
    parser.add_argument("--limit", type=float, default=LIMIT_UNITS, help="units after which a row is stopped")
    parser.add_argument("--jobs", type=int, help="processes (default: one a core)")
    options, one, outcomes = parser.parse_args(), unit(), []
    # Imports are not to be timed, and every child would repeat them.
    for package in ("accounting", "mechanisms", "numeric"):
        for module in pkgutil.walk_packages([f"{symdp.__path__[0]}/{package}"], f"symdp.{package}."):
            importlib.import_module(module.name)
    gc.freeze()
    seconds, numbers = math.ceil(options.limit * one), range(options.first, options.first + options.plans)
    print(f"a row is stopped after {seconds} s", flush=True)
    options.folder.mkdir(parents=True, exist_ok=True)
    with suppress(KeyboardInterrupt), ProcessPoolExecutor(options.jobs, get_context("fork")) as pool:
        for own in pool.map(partial(outcome_of, options.folder, options.limit, seconds), numbers):
            outcomes.append(own)
    if outcomes:
        report(numbers, outcomes, one)
    return any(own.errors or own.broken for own in outcomes)


if __name__ == "__main__":
    sys.exit(main())
