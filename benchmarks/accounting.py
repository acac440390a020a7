"""The certified accountant against dp_accounting's PLDAccountant at its defaults, in one run.

python benchmarks/accounting.py [epsilon] [scaling] [calibration] [schedules] [curves] [digits]

Each timing is one call in a fresh child process, so every cache is cold. Imports are not counted. A quick
call, symdp's or the peer's, is timed in several such processes, and the median is taken.
"""

from harness import capped, target  # isort: skip

import math
import statistics
import subprocess
import sys
from fractions import Fraction
from functools import partial

import dp_accounting
from cases import CASES
from dp_accounting.pld import PLDAccountant

from symdp import Gaussian, calibrate, compose, delta, delta_curve, epsilon, epsilon_curve

MOST_TIMINGS, ENOUGH_SECONDS = 5, 1.0


def timed(work):
    """The median CPU seconds of a call, and its result."""
    timings = [capped(work)]
    while len(timings) < MOST_TIMINGS and sum(seconds for seconds, _ in timings) < ENOUGH_SECONDS:
        timings.append(capped(work))
    return statistics.median(seconds for seconds, _ in timings), timings[0][1]


def real(text):
    return float(Fraction(text))


def event(rate, noise, steps):
    step = dp_accounting.PoissonSampledDpEvent(real(rate), dp_accounting.GaussianDpEvent(real(noise)))
    return dp_accounting.SelfComposedDpEvent(step, steps)


def peer(events, target_delta):
    return timed(
        lambda: PLDAccountant().compose(dp_accounting.ComposedDpEvent(events)).get_epsilon(real(target_delta))
    )


def ours(plan, target_delta, digits):
    seconds, result = timed(partial(epsilon, plan, target_delta, digits=digits))
    assert result.digits >= digits
    return seconds, result


def peak_megabytes(*arguments):
    """The peak memory of a whole ``symdp`` command, measured by a small parent of its own."""
    parent = (
        "import resource, subprocess, sys;"
        "subprocess.run([sys.executable, '-m', 'symdp', *sys.argv[1:]], check=True, capture_output=True);"
        "print(resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss)"
    )
    output = subprocess.run(
        [sys.executable, "-c", parent, *map(str, arguments)], check=True, capture_output=True
    )
    return int(output.stdout) / 1024


def bench_epsilon():
    print("| Rate | Noise | Steps | δ | ε | PLD's digits | PLD, s | 30 digits | Ratio | 10 digits | Ratio |")
    ratios, memory = {30: [], 10: []}, []
    for rate, noise, steps, target_delta in CASES:
        peer_seconds, answer = peer([event(rate, noise, steps)], target_delta)
        answered, cells = answer is not None and math.isfinite(answer), []
        for digits, own in ratios.items():
            seconds, result = ours(Gaussian(noise, rate).repeat(steps), target_delta, digits)
            own += [seconds / peer_seconds] * answered
            cells += [f"{seconds:.3f}", f"{seconds / peer_seconds:.2g}" if answered else ""]
        right = f"{-math.log10(abs(answer / result.upper_float - 1)):.1f}" if answered else "none"
        row = (
            rate,
            noise,
            f"{steps:,}",
            target_delta,
            f"{result.upper_float:.6g}",
            right,
            f"{peer_seconds:.2f}",
        )
        print("|", " | ".join([*row, *cells]), "|", flush=True)
        flags = "--sample-rate", rate, "--noise-multiplier", noise, "--steps", steps, "--delta", target_delta
        memory.append(peak_megabytes("epsilon", *flags, "--digits", 30))
    target("30 digits over PLD, geometric mean", statistics.geometric_mean(ratios[30]), at_most=0.1)
    target("30 digits over PLD, worst case", max(ratios[30]), at_most=0.5)
    target("10 digits over PLD, geometric mean", statistics.geometric_mean(ratios[10]), at_most=0.04)
    target("peak memory of the command, MB", max(memory), at_most=300)


def bench_scaling():
    for noise, rate in (("2", "0.01"), ("1.1", "256/60000")):
        few, many = (ours(Gaussian(noise, rate).repeat(steps), "1e-5", 30)[0] for steps in (10**3, 10**9))
        target(f"1e9 steps over 1e3 steps, noise {noise}", many / few, at_most=3)


def bench_calibration():
    for rate, noise, steps, target_delta in (CASES[0], CASES[2]):
        goal = epsilon(Gaussian(noise, rate).repeat(steps), target_delta, digits=20).upper
        options = {"epsilon": goal, "delta": target_delta, "sample_rate": rate, "steps": steps}
        seconds, result = timed(partial(calibrate, **options, digits=10))
        assert Fraction(noise) in result and result.digits >= 10
        make = partial(event, rate, steps=steps)
        search = partial(
            dp_accounting.calibrate_dp_mechanism, PLDAccountant, make, float(goal), real(target_delta)
        )
        peer_seconds, answer = timed(search)
        print(f"noise {noise}: {result} in {seconds:.2f} s; PLD gives {answer:.6f} in {peer_seconds:.1f} s")
        target("calibration over calibrate_dp_mechanism", seconds / peer_seconds, at_most=0.2)
    flags = "--sample-rate", "0.01", "--steps", 3000, "--epsilon", "0.01", "--delta", "1e-5"
    target("peak memory of calibrating to 0.01, MB", peak_megabytes("calibrate", *flags), at_most=300)


def bench_schedules():
    def schedule(size):
        return [("0.01", 1 + Fraction(k, size), 3000 // size) for k in range(size)]

    short, long = (
        ours(compose(*(Gaussian(noise, rate).repeat(n) for rate, noise, n in schedule(size))), "1e-5", 10)[0]
        for size in (20, 200)
    )
    peer_seconds = peer([event(*phase) for phase in schedule(20)], "1e-5")[0]
    print(f"20 noise levels: {short:.2f} s, PLD {peer_seconds:.1f} s; 200 levels: {long:.1f} s")
    target("20 noise levels over PLD", short / peer_seconds, at_most=0.2)
    target("200 noise levels over 20", long / short, at_most=12)


def bench_curves():
    step = Gaussian(2, "0.01")
    one = timed(partial(delta, step.repeat(3000), 1))[0]
    many, curve = timed(partial(delta_curve, step.repeat(3000), [Fraction(3 * k, 199) for k in range(200)]))
    assert min(point.digits for point in curve) >= 15
    print(f"delta at one epsilon: {one:.3f} s; at 200 from 0 to 3: {many:.3f} s")
    target("200 points over one", many / one, at_most=10)
    one = ours(step.repeat(3000), "1e-5", 15)[0]
    many = timed(partial(epsilon_curve, step, range(30, 3001, 30), "1e-5"))[0]
    print(f"epsilon at 100 lengths of the run: {many / one:.0f} times the cost of one")


def bench_digits():
    for rate, noise, steps, target_delta in (CASES[0], CASES[11]):
        for digits in (100, 300):
            seconds = ours(Gaussian(noise, rate).repeat(steps), target_delta, digits)[0]
            print(f"{steps} steps, {digits} digits: {seconds:.1f} s", flush=True)


if __name__ == "__main__":
    for name in sys.argv[1:] or ("epsilon", "scaling", "calibration", "schedules", "curves", "digits"):
        globals()[f"bench_{name}"]()
