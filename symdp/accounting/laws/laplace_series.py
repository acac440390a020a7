"""The integral in a piece of a Laplace step, by series.

It is J(b) = integral over v > 0 of exp(-b v) (1 - (1 - p) e^-v)^(-3/2), an incomplete beta function. For
Im b < 0 it is continued to every Re b by turning v up to the imaginary axis.
"""

import math
from collections.abc import Sequence

from flint import acb, arb

from symdp.numeric.balls import precision
from symdp.numeric.cells import rough_log
from symdp.numeric.ledger import TRANSFORM, Term, widened

_FALLING_ODDS = 0.4  # of 1 - p to p. Below these, integration by parts converges quickly at every b
_MOST_TERMS_PER_NAT, _SPARE_TERMS = 3, 20
_SPARE_BITS = 16


def parts_remainder(term: acb, moved: acb) -> arb:
    """Bound what is left after k integrations by parts, given the next term and moved = b + k.

    What is left is term * moved times an integral of exp(-moved v) and a factor of modulus at most 1. It may
    be taken along the real or the imaginary axis.
    """
    rate = moved.real.max(-moved.imag)
    return abs(term) * abs(moved) / rate if rate > 0 else arb.nan()


PARTS = Term("rest of a series by parts", "accounting.bound.by-parts", on=TRANSFORM, bound=parts_remainder)


def by_parts(b: acb, first: arb, ratios: Sequence[arb]) -> acb:
    """J(b) from as many terms as there are ``ratios``, which are -(k + 3/2) (1 - p)/p. first is p^(-3/2)."""
    total, term = acb(0), acb(first) / b
    for k, ratio in enumerate(ratios, 1):
        total, term = total + term, term * ratio / (b + k)
    return widened(total, PARTS(term, b + len(ratios)))


def by_beta(b: acb, share: arb) -> acb:
    """J(b) for p < 1, as a complete beta function less the part near 1. Arb bounds that part's series."""
    complete = b.gamma() * (b - 0.5).rgamma() * arb.pi().sqrt()
    near = acb(share).hypgeom([acb(-0.5), 1 - b], [acb(0.5)]) * share.rsqrt()
    return (near - complete) * (b * -(-share).log1p()).exp() * 2


def _terms_needed(b: complex, odds: float, nats: float) -> int | None:
    """How many terms by parts fall this far below p^(-3/2), or None if they turn to grow before that."""
    log_size, most = 0.0, _MOST_TERMS_PER_NAT * int(max(nats, 0)) + _SPARE_TERMS
    for k in range(most):
        if log_size - math.log(max(b.real + k, -b.imag)) < -nats:
            return k
        ratio = (k + 1.5) * odds / abs(b + k)
        if not ratio:
            return k + 1
        if ratio > 1 and odds > _FALLING_ODDS:
            return None
        log_size += math.log(ratio)
    return None if odds > _FALLING_ODDS else most


def integrals(points: Sequence[acb], share: arb, log_error: float) -> list[acb]:
    """J at each point, for p = share, aiming at an error of exp(log_error).

    Each point is positive or below the real axis. The sums cancel, so the balls should be much narrower
    than the precision in force.
    """
    first, odds = share.rsqrt() / share, (1 - share) / share
    nats, rough_odds, values = rough_log(first) - log_error, abs(float(odds)), []
    counts = [_terms_needed(complex(b), rough_odds, nats) for b in points]
    ratios = [odds * -(k + 1.5) for k in range(max(filter(None, counts), default=0))]
    for b, count in zip(points, counts, strict=True):
        if count is not None:
            values.append(by_parts(b, first, ratios[:count]))
            continue
        size = abs(complex(b))
        cancelled = (size + max(float(b.real), 0)) * math.log1p(1 / rough_odds) + 2 * math.log1p(size)
        with precision(_SPARE_BITS + int((max(nats, 0) + cancelled) / math.log(2))):
            values.append(by_beta(b, share))
    return values
