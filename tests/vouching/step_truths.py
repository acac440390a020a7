"""Transforms M(t) = sum of p^(1+t) q^(-t), of real outputs and of symdp's laws, to compare the two."""

import math
from fractions import Fraction

import numpy as np
from scipy import stats

from symdp.mechanisms.base import Aim, as_plan
from symdp.numeric.balls import precision

REMOVED, ZEROED, REPLACED = RELATIONS = ("add-remove", "replace-special", "replace-one")
TILTS = np.array([0.4, -0.3, -1.25])
X, WIDTH = np.linspace(-24, 24, 9601, retstep=True)
NOTHING, EVERYTHING = np.ones(3), np.zeros(3)  # what a step reveals


def of_pair(p, q):
    p, q = np.ravel(np.array(p, float)), np.ravel(np.array(q, float))
    p, q = p[(p > 0) & (q > 0)], q[(p > 0) & (q > 0)]
    return np.array([np.exp((1 + t) * np.log(p) - t * np.log(q)).sum() for t in TILTS])


def noisy(chances, shift, density=stats.norm.pdf):
    """The masses of noise on ``shift`` times a count that has these chances."""
    return WIDTH * sum(chance * density(X - count * shift) for count, chance in enumerate(chances))


def of_counts(chances, up, down=0, density=stats.norm.pdf):
    """Each counted record moves P's output up, and Q's down."""
    return of_pair(noisy(chances, up, density), noisy(chances, -down, density))


def of_shift(shift):
    """Of two unit normals that lie this far apart."""
    return np.exp(TILTS * (1 + TILTS) * shift**2 / 2)


def of_revealing(chance, both):
    """The record shows with this chance, and if ``both`` then so does the one that replaces it."""
    return of_pair([1 - chance, chance, 0], [1 - chance, 0, chance] if both else [1, 0, 0])


def binomial(size, rate):
    return stats.binom.pmf(range(size + 1), size, rate)


def of_law(law):
    """Of a law, of several with their counts, or of None."""
    if isinstance(law, tuple | None):
        return math.prod((of_law(own) ** count for own, count in law or ()), start=NOTHING)
    with precision(64):
        return np.array([float(law.mgf_bound(t, 18)) for t in TILTS.tolist()])


def same(law, truth, tolerance=1e-5):
    return np.allclose(of_law(law), truth, rtol=tolerance, atol=1e-12)


def attained(step, direction="remove", epsilon=1, delta="1e-5", count=1):
    """The laws that the step is said to attain, in a plan that runs it ``count`` times."""
    aim = Aim(Fraction(epsilon), Fraction(delta), direction, 6, as_plan(step).repeat(count))
    return list(step.attained(aim, count))


def all_same(laws, truths):
    return len(laws) == len(truths) and all(map(same, laws, truths))


def is_exactly(step, truth):
    """Whether the step is called tight, and both its sides are the truth."""
    return step.tight and not step.converted and same(step.law(), truth) and all_same(attained(step), [truth])


def renyi(moments, order):
    with precision(64):
        return float(moments.bound(Fraction(order - 1), 18).upper()) / (order - 1)
