"""phi(s) = E exp(-s Y), the Laplace transform of one batch, at equally spaced points of a ray.

With s = exp(r - i angle), phi is the convolution in r of exp(-e^r) with a normal density. So the trapezoid
rule gives it at all the points by products of polynomials.

Near s = 0 it is better to write phi(s) = 1 - s E g(s Y'), with g(x) = (1 - e^-x)/x and Y' the *biased* Y,
whose density is y times that of Y. g is a mean of exponentials e^-ux, so the rule's bounds hold for it too.
"""

from collections.abc import Callable
from dataclasses import dataclass

from flint import acb, arb

from symdp.numeric.balls import precision
from symdp.numeric.cells import trapezoid_error
from symdp.numeric.convolution import Rounded
from symdp.numeric.ledger import Term, widened


@dataclass(frozen=True)
class Rule:
    """The trapezoid rule for exp(-e^w) on the line Im w = -``angle``.

    Its step is ``stride`` spacings of the ray, and it keeps the density within ``reach`` spacings of its
    centre. Its strip runs from ``inner`` to ``outer``, which are angles too. With ``biased_bits`` it is
    the rule for g, at that precision.
    """

    inner: float
    angle: float
    outer: float
    stride: int
    reach: int
    biased_bits: int = 0

    def __post_init__(self) -> None:
        if not -arb.pi() / 2 < self.inner < self.angle < self.outer or not self.outer < arb.pi() / 2:
            raise ValueError(f"the strip of {self} is not inside the right half plane")


def edge_error(variance: arb, ray_angle: arb, edge: arb, angle: arb, step: arb) -> arb:
    """What one edge of the strip adds to the error of the rule along ``angle``."""
    turn = edge - ray_angle
    return trapezoid_error((turn * turn / (2 * variance)).exp(), abs(edge - angle), step)


def window_error(variance: arb, turn: arb, width: arb, step: arb) -> arb:
    """Bound the terms farther than ``width`` from the centre of a density that is turned by ``turn``."""
    first = step * ((turn * turn - width * width) / (2 * variance)).exp() / (2 * arb.pi() * variance).sqrt()
    return -2 * first / (-width * step / variance).expm1()


_PHI = "one batch's Laplace transform"  # over |s|, where the rule is biased
RULE_OUTER = Term(
    "trapezoid rule for one batch, outer edge", "accounting.bound.bins-batch-rule", on=_PHI, bound=edge_error
)
RULE_INNER = Term(
    "trapezoid rule for one batch, inner edge", "accounting.bound.bins-batch-rule", on=_PHI, bound=edge_error
)
WINDOW = Term("normal tails of one batch", "accounting.bound.bins-batch-window", on=_PHI, bound=window_error)


def batch_transform(variance: arb, start: arb, angle: arb, spacing: arb, count: int, rule: Rule) -> list[acb]:
    """phi(exp(start + n spacing - i angle)) for n < count."""
    given = angle, spacing, count, rule
    if not rule.biased_bits:
        return _means(lambda x: (-x).exp(), variance, start - variance / 2, *given)
    with precision(rule.biased_bits):
        means = _means(lambda x: -(-x).expm1() / x, variance, start + variance / 2, *given)
    s, growth = acb(start, -angle).exp(), spacing.exp()
    for n, mean in enumerate(means):
        means[n], s = 1 - s * mean, s * growth
    return means


def _means(
    f: Callable[[acb], acb], variance: arb, centre: arb, angle: arb, spacing: arb, count: int, rule: Rule
) -> list[acb]:
    """E f(exp(W + n spacing - i angle)) for a normal W. Needs |f| <= 1 in the right half plane."""
    step, turn, own = spacing * rule.stride, angle - rule.angle, arb(rule.angle)
    error = widened(
        acb(0),
        RULE_OUTER(variance, angle, arb(rule.outer), own, step),
        RULE_INNER(variance, angle, arb(rule.inner), own, step),
        WINDOW(variance, turn, spacing * rule.reach, step),
    )
    first, last = -(rule.reach // rule.stride), (count - 1 + rule.reach) // rule.stride
    origin = acb(centre, -own)
    values = Rounded([f((origin + j * step).exp()) for j in range(first, last + 1)])
    density, result = _density(variance, turn, spacing, step, rule.reach), [error] * count
    # The points n, n + stride, ... meet the same values of the density, so each such class is one product.
    for n in range(min(rule.stride, count)):
        whole, phase = divmod(n + rule.reach, rule.stride)
        places = range(whole - first, whole - first + len(range(n, count, rule.stride)))
        sums = values.convolved(Rounded(density[phase :: rule.stride] or [acb(0)]), places)
        result[n :: rule.stride] = [own + error for own in sums]
    return result


def _density(variance: arb, turn: arb, spacing: arb, weight: arb, reach: int) -> list[acb]:
    """``weight`` times the normal density at d spacing + i turn, for d from ``reach`` down to -``reach``."""
    unit = 1 / (2 * variance).sqrt()
    scale, gap, height = (weight * unit / arb.pi().sqrt()).log(), spacing * unit, turn * unit
    half = [(scale - (x := acb(d * gap, height)) * x).exp() for d in range(reach + 1)]
    return half[:0:-1] + [value.conjugate() for value in half]
