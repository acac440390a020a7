"""The digits that each mechanism reaches and the time it takes, beside dp_accounting's pessimistic PLD.

    python benchmarks/mechanisms.py [WORD]

runs the cases whose description holds WORD, or all of them. Each query runs in a child process with caps on
its memory and CPU time, so this needs a Unix.
"""

from harness import capped, target  # isort: skip

import sys
from functools import partial
from typing import Any

from dp_accounting import NeighboringRelation
from dp_accounting.pld import common
from dp_accounting.pld import privacy_loss_distribution as pld

import symdp
from symdp import (
    ApproxDP,
    DiscreteGaussian,
    DiscreteLaplace,
    Gaussian,
    GaussianMixture,
    Laplace,
    Mechanism,
    RandomizedResponse,
    TruncatedGaussian,
    epsilon,
)

DELTA, DIGITS, CPU_SECONDS, MEMORY = 1e-6, 10, 30, 4 * 2**30
RELATIONS = {
    "add-remove": NeighboringRelation.ADD_OR_REMOVE_ONE,
    "replace-one": NeighboringRelation.REPLACE_ONE,
    "replace-special": NeighboringRelation.REPLACE_SPECIAL,
}
CASES: list[tuple[str, Mechanism, list[int]]] = [
    ("Gaussian 1, rate 0.01", Gaussian(1, "0.01"), [1, 10, 10_000]),
    ("Gaussian 1, rate 0.01, replace-one", Gaussian(1, "0.01", relation="replace-one"), [1, 10, 10_000]),
    ("Gaussian 0.7, rate 0.001, replace-one", Gaussian("0.7", "0.001", relation="replace-one"), [1000]),
    ("Laplace 10", Laplace(10), [1, 10, 100, 10_000]),
    ("Laplace 1, rate 0.01", Laplace(1, "0.01"), [1, 10, 100, 10_000]),
    ("Laplace 0.5, rate 0.2", Laplace("0.5", "0.2"), [30]),
    ("Laplace 0.05, rate 0.01", Laplace("0.05", "0.01"), [1000]),
    ("discrete Laplace 10, sensitivity 10,000", DiscreteLaplace(10, 10_000), [30]),
    ("discrete Laplace 10", DiscreteLaplace(10), [10, 10_000]),
    ("discrete Laplace 5, sensitivity 100", DiscreteLaplace(5, 100), [10, 1000]),
    ("discrete Gaussian 0.8", DiscreteGaussian("0.8"), [1, 100]),
    ("discrete Gaussian 30, sensitivity 100", DiscreteGaussian(30, 100), [1, 1000]),
    ("randomized response 0.5, 2 buckets", RandomizedResponse("0.5"), [100]),
    ("randomized response 0.99, 10 buckets", RandomizedResponse("0.99", 10), [10, 10_000]),
    (
        "randomized response 0.9, 10 buckets, replace-special",
        RandomizedResponse("0.9", 10, relation="replace-special"),
        [100],
    ),
    ("(0.1, 1e-10)-DP", ApproxDP("0.1", "1e-10"), [10, 1000]),
    ("group of 2, Gaussian 2, rate 0.01", GaussianMixture.for_group(2, "0.01", 2), [1, 10, 2000]),
    ("group of 8, Gaussian 4, rate 0.01", GaussianMixture.for_group(4, "0.01", 8), [2000]),
    ("truncated 1, 0.01 of 50,000, cut at 600", TruncatedGaussian(1, "0.01", 50_000, 600), [1, 10, 2000]),
    ("truncated 2, 0.01 of 50,000, cut at 520", TruncatedGaussian(2, "0.01", 50_000, 520), [2000]),
]


def pessimistic(step: Mechanism) -> Any:
    """dp_accounting's distribution of one step, at its default grid."""
    relation = RELATIONS[step.relation or "add-remove"]
    match step:
        case Gaussian():
            noise, rate = float(step.noise_multiplier), float(step.sample_rate)
            return pld.from_gaussian_mechanism(noise, sampling_prob=rate, neighboring_relation=relation)
        case Laplace():
            noise, rate = float(step.noise_multiplier), float(step.sample_rate)
            return pld.from_laplace_mechanism(noise, sampling_prob=rate)
        case DiscreteLaplace():
            decay = float(1 / (step.noise_multiplier * step.sensitivity))
            return pld.from_discrete_laplace_mechanism(decay, step.sensitivity)
        case DiscreteGaussian():
            scale = float(step.noise_multiplier * step.sensitivity)
            return pld.from_discrete_gaussian_mechanism(scale, step.sensitivity)
        case RandomizedResponse():
            return pld.from_randomized_response(
                float(step.noise), step.buckets, neighboring_relation=relation
            )
        case ApproxDP():
            guarantee = common.DifferentialPrivacyParameters(float(step.epsilon), float(step.delta))
            return pld.from_privacy_parameters(guarantee)
        case GaussianMixture():
            shifts, chances = list(map(float, step.sensitivities)), list(map(float, step.probabilities))
            return pld.from_mixture_gaussian_mechanism(float(step.noise_multiplier), shifts, chances)
        case TruncatedGaussian():
            return pld.from_truncated_subsampled_gaussian_mechanism(
                step.dataset_size,
                float(step.sample_rate),
                step.max_batch_size,
                float(step.noise_multiplier),
                neighboring_relation=relation,
            )
    raise TypeError(step)


def peer_epsilon(step: Mechanism, count: int) -> float:
    return float(pessimistic(step).self_compose(count).get_epsilon_for_delta(DELTA))


def main() -> None:
    word = sys.argv[1] if len(sys.argv) > 1 else ""
    print("| Mechanism | Steps | ε | Digits | Seconds | PLD's relative excess | PLD's seconds |")
    print("|---|---:|---:|---:|---:|---:|---:|")
    short = looser = 0
    for name, step, counts in (case for case in CASES if word in case[0]):
        for count in counts:
            seconds, ours = capped(partial(epsilon, step.repeat(count), DELTA, digits=DIGITS))
            peer_seconds, theirs = capped(partial(peer_epsilon, step, count))
            ours = (ours.bound or ours) if ours else symdp.Enclosure(0, float("inf"), 0)
            upper, digits = ours.upper_float, min(ours.digits, DIGITS)
            excess = "no answer" if theirs is None else f"{theirs / upper - 1:.0e}"
            short += digits < DIGITS
            looser += digits < DIGITS and theirs is not None and ours.lower <= theirs < upper
            cells = name, f"{count:,}", f"{upper:.10g}", digits, f"{seconds:.2f}", excess
            print("|", " | ".join(map(str, cells)), f"| {peer_seconds:.2f} |", flush=True)
    target(f"cases short of {DIGITS} digits", short, at_most=0)
    target("of those, cases with an upper end above PLD's", looser, at_most=0)


if __name__ == "__main__":
    main()
