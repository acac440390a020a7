"""Long schedules of several shapes, and the ways they arrive. A word on the command line picks rows."""

import json
import math
import random
import resource
import subprocess
import sys
import tempfile
from collections.abc import Callable
from functools import partial
from pathlib import Path
from statistics import mean, median

import dp_accounting as dp
from harness import T, capped, cpu_time, target

from symdp import Enclosure, Gaussian, Plan, epsilon

DELTA, DIGITS, RATE, MANY = 1e-5, 8, 256 / 60000, 100_000
_DRAWS = random.Random(1)
_TRIES = 3  # of each row, whose median is shown

Shape = Callable[[float], tuple[float, float]]
"""The noise and the rate, at a share of the run."""

CASES: list[tuple[str, int, int, Shape]] = [
    ("noise 2 to 1, in levels", 200, 70, lambda u: (2 - u, RATE)),
    ("noise 2 to 1, to six decimals", 14_063, 1, lambda u: (round(2 - u, 6), RATE)),
    ("noise 2 to 1, linear", MANY, 1, lambda u: (2 - u, RATE)),
    ("noise 3 to 1, cosine", MANY, 1, lambda u: (2 + math.cos(math.pi * u), RATE)),
    ("noise 10 to 0.6, exponential, rate 0.001", MANY, 1, lambda u: (10 * 0.06**u, 0.001)),
    ("noise 2 to 0.5, exponential", MANY, 1, lambda u: (2 * 0.25**u, RATE)),
    ("noise 1.5 to 0.3, exponential, rate 0.001", MANY, 1, lambda u: (1.5 * 0.2**u, 0.001)),
    ("noise 1.2 to 0.5, rate 0.00001", MANY, 1, lambda u: (1.2 - 0.7 * u, 1e-5)),
    ("rate 0.001 to 0.01, noise 1.5", MANY, 1, lambda u: (1.5, 0.001 + 0.009 * u)),
    ("both: noise 2 to 1, rate 0.001 to 0.005", MANY, 1, lambda u: (2 - u, 0.001 + 0.004 * u)),
    (
        "both: noise 3 to 0.7, batch doubled 5 times",
        MANY,
        1,
        lambda u: (3 - 2.3 * u, 2 ** int(5.99 * u) / 1000),
    ),
    ("both: noise 20 to 5, rate 0.05 to 0.35", MANY, 1, lambda u: (20 - 15 * u, 0.05 + 0.3 * u)),
    (
        "noise 2 to 1, rate drawn from 0.001 to 0.005",
        MANY,
        1,
        lambda u: (2 - u, _DRAWS.uniform(0.001, 0.005)),
    ),
    (
        "noise drawn from 0.6 to 3, rate from 0.0001 to 0.01",
        MANY,
        1,
        lambda u: (_DRAWS.uniform(0.6, 3), 10 ** _DRAWS.uniform(-4, -2)),
    ),
]


def unit() -> float:
    """PLDAccountant on the README's run."""
    step = dp.PoissonSampledDpEvent(RATE, dp.GaussianDpEvent(1.1))
    return float(dp.pld.PLDAccountant().compose(step, 14_063).get_epsilon(DELTA))


def in_units(work: Callable[[], tuple[float, T]]) -> tuple[float, T]:
    """The median ratio of the work's seconds to a unit, and its result.

    The speed of a shared machine drifts, so the unit is timed just before and after each try.
    """
    units, ratios = [capped(unit)[0]], []
    for _ in range(_TRIES):
        seconds, result = work()
        units.append(capped(unit)[0])
        ratios.append(seconds / mean(units[-2:]))
    return median(ratios), result


def ours(levels: int, count: int, shape: Shape) -> Enclosure:
    plan = Plan((Gaussian(*shape(i / (levels - 1))), count) for i in range(levels))
    return epsilon(plan, DELTA, digits=DIGITS)


def write_files(folder: Path) -> tuple[str, str]:
    """The linear schedule as a spec file and as a training log."""
    noises, spec, log = [2 - i / (MANY - 1) for i in range(MANY)], folder / "plan.json", folder / "log.csv"
    steps = [{"kind": "gaussian", "noise_multiplier": noise, "sample_rate": "256/60000"} for noise in noises]
    spec.write_text(json.dumps({"mechanisms": steps}))
    rows = (f"{i + 1},{i // 234},{1 / (i + 1)},{noise},256,60000" for i, noise in enumerate(noises))
    log.write_text("\n".join(["step,epoch,loss,noise_multiplier,batch_size,dataset_size", *rows]))
    return str(spec), str(log)


def command(*words: str) -> float:
    """The CPU seconds of a whole command, with the start of Python."""
    before = sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2])
    subprocess.run([sys.executable, "-m", "symdp", *words], check=True, capture_output=True)
    return float(sum(resource.getrusage(resource.RUSAGE_CHILDREN)[:2]) - before)


def opacus(again: int) -> float:
    """The seconds of the first ``get_epsilon``, or the median of this many later ones, an epoch apart."""
    from symdp.integrations.opacus import SymdpAccountant

    accountant, times = SymdpAccountant(), []
    for i in range(MANY):
        accountant.step(noise_multiplier=2 - i / (MANY - 1), sample_rate=RATE)
        if (left := MANY - 1 - i) % 234 == 0 and left <= 234 * again:
            times.append(cpu_time(partial(accountant.get_epsilon, DELTA))[0])
    return median(times)


def routes(spec: str, log: str) -> dict[str, Callable[[], float]]:
    asked = "--delta", str(DELTA), "--digits", str(DIGITS), "--spec"
    return {
        "`symdp epsilon`, spec file": partial(command, "epsilon", *asked, spec),
        "`symdp epsilon`, training log": partial(command, "epsilon", *asked, log),
        "`symdp curve`, spec file": partial(command, "curve", *asked, spec),
        "`symdp statement`, spec file": partial(command, "statement", *asked, spec),
        "`symdp calibrate --scale`, spec file": partial(
            command, "calibrate", "--scale", "--epsilon", "1", *asked, spec
        ),
        "Opacus, a first `get_epsilon`": partial(opacus, 0),
        "Opacus, `get_epsilon` after each epoch": partial(opacus, 20),
    }


def main() -> None:
    word, slowest = sys.argv[1] if len(sys.argv) > 1 else "", 0.0
    print(f"One unit is about {median(capped(unit)[0] for _ in range(_TRIES)):.2f} s.\n")
    print("| Schedule | Distinct steps | ε | Digits | Units |\n|---|---:|---:|---:|---:|")
    for name, levels, count, shape in (case for case in CASES if word in case[0]):
        units, found = in_units(partial(capped, partial(ours, levels, count, shape)))
        value, digits = (found.upper_float, min(found.digits, DIGITS)) if found else (math.inf, 0)
        print(f"| {name} | {levels:,} | {value:.8g} | {digits} | {units:.1f} |", flush=True)
        slowest = max(slowest, units if digits == DIGITS else math.inf)
    print("\n| Route | Units |\n|---|---:|")
    with tempfile.TemporaryDirectory() as folder:
        for name, work in routes(*write_files(Path(folder))).items():
            if word in name:
                units = in_units(lambda work=work: (work(), None))[0]
                print(f"| {name} | {units:.2f} |", flush=True)
    target("units for the slowest schedule", slowest, at_most=10)


if __name__ == "__main__":
    main()
