"""Epsilon to ten digits on hard and on random mixed plans, in units of PLDAccountant's time.

python benchmarks/accounting_mixed.py [PLANS [SEED]]

One unit is the CPU time that PLDAccountant takes for the README's run, measured in this process.
"""

from harness import capped  # isort: skip

import math
import random
import resource
import statistics
import sys
from fractions import Fraction
from functools import partial

import symdp
from symdp import (
    ApproxDP,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    GaussianMixture,
    Laplace,
    RandomizedResponse,
    TruncatedGaussian,
    compose,
)

DIGITS, QUICK_UNITS, LIMIT_UNITS = 10, 5, 20


def hard_plans():
    """Each stands for one kind of plan whose transform hardly decays."""
    group = GaussianMixture.for_group("7.5", "0.0018", 2).repeat(7154)
    rare = GaussianMixture("0.23", [0, 1, 2], ["0.999", "0.0009", "0.0001"]).repeat(120)
    cut = TruncatedGaussian("0.18", "0.0011", 10000, 38).repeat(15)
    return {
        "little noise, 1e6 steps": (Gaussian("0.1", Fraction(1024, 10**8)).repeat(976563), "1e-7"),
        "truncated, and a group": (compose(TruncatedGaussian("0.058", "0.0038", 10000, 88), group), "1e-14"),
        "1e6 discrete steps, and 8 sampled": (
            compose(Gaussian("9.2", "0.077").repeat(8), DiscreteLaplace("0.19").repeat(1211199)),
            "1e-6",
        ),
        "a fine lattice": (DiscreteGaussian("1.7", 20).repeat(114255), "1e-16"),
        "discrete and truncated": (compose(DiscreteLaplace("0.84").repeat(2843), cut), "1e-10"),
        "a mixture with little noise": (rare, "1e-17"),
    }


def log_uniform(rng):
    """Two functions of a range, which draw a number of two digits and a whole number."""

    def draw(low, high):
        return f"{math.exp(rng.uniform(math.log(low), math.log(high))):.2g}"

    def whole(low, high):
        return int(float(draw(low, high + 1)))

    return draw, whole


def noise_kinds(rng, relation):
    """The classical mechanisms under a relation, each as a function of a noise and a rate."""
    draw, whole = log_uniform(rng)

    def truncated(noise, rate):
        return TruncatedGaussian(noise, rate, 10000, math.ceil(10000 * float(rate) * rng.uniform(1, 4)))

    kinds = [
        lambda noise, rate: Gaussian(noise, rate, relation=relation),
        lambda noise, rate: Gaussian(noise, rate, relation=relation),
        lambda noise, rate: Laplace(noise, relation=relation),
        lambda noise, rate: DiscreteLaplace(noise, rng.choice([1, 1, whole(1, 20)]), relation=relation),
        lambda noise, rate: DiscreteGaussian(noise, rng.choice([1, 1, whole(1, 20)]), relation=relation),
        lambda noise, rate: ApproxDP(draw(0.01, 3), relation=relation),
    ]
    if relation == "add-remove":
        kinds += [Laplace, truncated, lambda noise, rate: GaussianMixture.for_group(noise, rate, whole(2, 4))]
    else:
        kinds += [lambda noise, rate: RandomizedResponse(draw(0.05, 0.9), whole(2, 50), relation=relation)]
    return kinds


def random_plan(rng):
    """One to ten distinct mechanisms, few more often than many, and a delta. All is drawn log-uniformly."""
    draw, whole = log_uniform(rng)
    kinds = noise_kinds(rng, rng.choice(["add-remove"] * 4 + ["replace-one"]))
    steps = [
        rng.choice(kinds)(draw(0.05, 20), draw(1e-4, 0.5)).repeat(whole(1, rng.choice([30, 1e4, 1e6])))
        for _ in range(whole(1, 10))
    ]
    return compose(*steps), draw(1e-20, 1e-3)


def measured(plan, delta, seconds):
    """The CPU seconds, the digits and the method. For a plan that is not tight, of its guarantee."""
    taken, result = capped(partial(symdp.epsilon, plan, delta, digits=DIGITS), seconds)
    return (taken, (result.bound or result).digits, result.method) if result else (math.inf, 0, "stopped")


def unit(tries=3):
    import dp_accounting
    from dp_accounting.pld import PLDAccountant

    step = dp_accounting.PoissonSampledDpEvent(256 / 60000, dp_accounting.GaussianDpEvent(1.1))
    return min(
        capped(lambda: PLDAccountant().compose(step, 14063).get_epsilon(1e-5))[0] for _ in range(tries)
    )


def main(count=50, seed=2026):
    one = unit()
    print(f"one unit is {one:.2f} s")
    for name, (plan, delta) in hard_plans().items():
        seconds, digits, method = measured(plan, delta, LIMIT_UNITS * one)
        print(f"| {name} | {delta} | {digits} | {seconds / one:.1f} | {method} |", flush=True)
    rng, units = random.Random(seed), []
    for plan, delta in (random_plan(rng) for _ in range(count)):
        seconds, digits, method = measured(plan, delta, LIMIT_UNITS * one)
        units.append(seconds / one if digits >= DIGITS else math.inf)
        if units[-1] > QUICK_UNITS:
            print(
                f"{digits} digits in {seconds / one:.1f} units by {method}: {plan}, delta {delta}", flush=True
            )
    for limit in (QUICK_UNITS, LIMIT_UNITS):
        print(f"{DIGITS} digits within {limit} units: {sum(own <= limit for own in units)} of {count}")
    peak = resource.getrusage(resource.RUSAGE_CHILDREN).ru_maxrss / 1024
    print(f"median: {statistics.median(units):.2f} units; greatest memory of a process: {peak:.0f} MB")


if __name__ == "__main__":
    main(*map(int, sys.argv[1:]))
