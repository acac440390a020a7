"""Claims about truncated Poisson sampling. The argument that joins them is in docs/truncated.md."""

from fractions import Fraction
from typing import Any

import sympy
from sympy import Rational, erfc, factorial, sqrt

from proofs_checks.bounds.tracing import traced
from proofs_checks.theorems import CALCULUS, DATA_PROCESSING, NEYMAN_PEARSON
from symdp.accounting.laws.truncation import Truncation, displacement_chance
from symdp.accounting.laws.truncation_witness import far_share
from symdp.claims import AllOf, Altered, Identity, Inequality, Lazy, claim
from symdp.mechanisms.base import ADD_REMOVE, RELATIONS, REPLACE_ONE, REPLACE_SPECIAL
from symdp.mechanisms.truncated_gaussian import TruncatedGaussian, truncation_excess

k, rest, batch = sympy.symbols("k m B", positive=True, integer=True)
q, r, gamma, full, far, sigma = sympy.symbols("q r gamma w R sigma", positive=True)
a, b, c, z, gap, mean = sympy.symbols("a b c z g u", real=True)


def _below(point: Any) -> Any:
    return erfc(-point / sqrt(2)) / 2


@claim(
    "accounting.truncation-chances",
    says="If k other records of n are sampled and k >= B, the record is in the batch with probability "
    "q B/(k + 1). Summed over k, that is B/n times the chance that all n give a sample above B.",
    formula=r"r = \frac{B}{n} \frac{P(\mathrm{Bin}(n, q) > B)}{P(\mathrm{Bin}(n - 1, q) \ge B)}",
    source="the rate of Ganesh (2025) as dp_accounting computes it, derived here",
    subject=displacement_chance,
    mutations={
        "the smaller size": lambda overflow, full, size, batch: overflow * batch / (full * (size - 1)),
        "not conditioned": lambda overflow, full, size, batch: overflow * batch / size,
    },
)
def chances(chance: Any) -> Identity:
    """Term by term, with m of the other records not sampled."""
    size, weight = k + rest + 1, q**k * (1 - q) ** rest / (factorial(k) * factorial(rest))
    others = factorial(size - 1) * weight
    everyone = factorial(size) * q ** (k + 1) * (1 - q) ** rest / (factorial(k + 1) * factorial(rest))
    kept = chance(everyone, full, size, batch) * full
    return Identity(sympy.combsimp(kept / others), q * batch / (k + 1), over={q: (0, 1)})


def _shifts() -> dict[str, tuple[Fraction, Fraction]]:
    """How far P and Q move in the pair for a full batch, at a noise multiplier of 1."""
    laws = {name: TruncatedGaussian(1, "1/2", 3, 1, relation=name).law() for name in RELATIONS}
    return {
        name: (law.displacing.mu, law.displacing.back)
        for name, law in laws.items()
        if isinstance(law, Truncation)
    }


@claim(
    "accounting.truncation-pair",
    says="In a full batch, a record that displaces another moves the sum by at most 2, a null record by at "
    "most 1, and an absent record not at all. The largest moves, in opposite directions, leak most.",
    formula=r"P = (1 - r) N(0, \sigma^2) + r N(2, \sigma^2), \quad "
    r"Q = (1 - r) N(0, \sigma^2) + r N(-b, \sigma^2), \quad b = 0, 1, 2",
    source="derived here; dp_accounting takes b = 2 under every relation",
    assumes=[NEYMAN_PEARSON, DATA_PROCESSING, CALCULUS],
    subject=Lazy(_shifts),
    mutations={
        "no displacement": Altered(lambda shifts: shifts | {ADD_REMOVE: (1, 0)}),
        "a null record displaces nobody": Altered(lambda shifts: shifts | {REPLACE_SPECIAL: (2, 0)}),
        "a replacement is null": Altered(lambda shifts: shifts | {REPLACE_ONE: (2, 1)}),
    },
)
def pair(shifts: dict[str, tuple[Fraction, Fraction]]) -> AllOf:
    """The newcomer has the norm a and the displaced record the norm b, so the sum moves by at most a + b."""
    norms = {a: [0, 1], b: [0, 1]}
    moves = {ADD_REMOVE: 0 * b, REPLACE_SPECIAL: b, REPLACE_ONE: a + b}
    leak = (1 - r) * (1 - gamma) * _below(z) + r * (_below(z + a) - gamma * _below(z - b))
    return AllOf(
        Inequality(a * a + b * b - 2 * a * b * c, (a + b) ** 2, over=norms | {c: [-1, 1]}),
        *(Inequality([a + b, moves[name]], [*map(Rational, shifts[name])], over=norms) for name in RELATIONS),
        Inequality([0, 0], [leak.diff(a), leak.diff(b)]),
    )


@claim(
    "accounting.truncation-far-batches",
    says="Normal outputs of total mass R, whose means are g or more above a point, have at most "
    "R Phi(-g/sigma) below it.",
    source="classical, derived here",
    assumes=[CALCULUS],
    subject=Lazy(lambda: traced(far_share, far, gap, sigma)),
    mutations={
        "halved": Altered(lambda bound: bound / 2),
        "variance for deviation": Altered(lambda bound: bound.subs(sigma, sigma**2)),
    },
)
def far_batches(bound: Any) -> AllOf:
    """The mass below the point falls as the mean rises, and is the bound at the least mean."""
    share = far * _below(-mean / sigma)
    return AllOf(Inequality(share.diff(mean), 0), Identity(share.subs(mean, gap), bound))


@claim(
    "accounting.truncation-excess",
    says="If the other records fill the batch with chance w, the delta of the pair exceeds that of Poisson "
    "sampling at the attained rate q (1 - w) by at most w + w/(1 - q), at every real epsilon.",
    formula=r"\delta_{\rm pair} - \delta_{q(1-w)} \le w + \frac{w}{1 - q}",
    source="ours",
    assumes=[NEYMAN_PEARSON],
    subject=Lazy(lambda: traced(truncation_excess, full, 1 - q)),
    mutations={"the overflow alone": full / 2, "without the lower rate": full},
)
def excess(bound: Any) -> AllOf:
    """At the rate q, the best test has chances p and p' with e^epsilon p' = a <= p = b <= 1.

    A density is (1 - q) f + q g. At the lower rate it is at least 1 - w times that, and at most ``rise``
    times it. The pair's delta is at most (1 - w) (b - a) + w.
    """
    lower, unit = q * (1 - full), {q: (0, 1), full: (0, 1)}
    rise = (1 - lower) / (1 - q)
    at_q, at_lower = ((1 - rate) * r + rate * gamma for rate in (q, lower))
    above = (1 - full) * (b - a) + full - ((1 - full) * b - rise * a)
    return AllOf(
        Inequality((1 - full) * at_q, at_lower, over=unit),
        Inequality(at_lower, rise * at_q, over=unit),
        Inequality(above, bound, over={**unit, a: (0, 1)}),
    )
