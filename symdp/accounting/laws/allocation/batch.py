"""phi(s) = E exp(-s Y), the Laplace transform of one batch, at equally spaced points of a ray.

With s = exp(r - i angle), phi is the convolution in r of exp(-e^r) with a normal density. So the trapezoid
rule gives it at all the points by products of polynomials.
"""

from dataclasses import dataclass

from flint import acb, arb

from symdp.numeric.cells import trapezoid_error
from symdp.numeric.convolution import Rounded
from symdp.numeric.ledger import Term, widened


@dataclass(frozen=True)
class Rule:
    """The trapezoid rule for exp(-e^w) on the line Im w = -``angle``.

    Its step is ``stride`` spacings of the ray, and it keeps the density within ``reach`` spacings of its
    centre. Its strip runs from ``inner`` to ``outer``, which are angles too.
    """

    inner: float
    angle: float
    outer: float
    stride: int
    reach: int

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


_PHI = "one batch's Laplace transform"
RULE_OUTER = Term(
    "trapezoid rule for one batch, outer edge", "accounting.bound.bins-batch-rule", on=_PHI, bound=edge_error
)
RULE_INNER = Term(
    "trapezoid rule for one batch, inner edge", "accounting.bound.bins-batch-rule", on=_PHI, bound=edge_error
)
WINDOW = Term("normal tails of one batch", "accounting.bound.bins-batch-window", on=_PHI, bound=window_error)


def batch_transform(variance: arb, start: arb, angle: arb, spacing: arb, count: int, rule: Rule) -> list[acb]:
    """phi(exp(start + n spacing - i angle)) for n < count."""
    step, turn, own = spacing * rule.stride, angle - rule.angle, arb(rule.angle)
    error = widened(
        acb(0),
        RULE_OUTER(variance, angle, arb(rule.outer), own, step),
        RULE_INNER(variance, angle, arb(rule.inner), own, step),
        WINDOW(variance, turn, spacing * rule.reach, step),
    )
    first, last = -(rule.reach // rule.stride), (count - 1 + rule.reach) // rule.stride
    origin = acb(start - variance / 2, -own)
    values = Rounded([(-(origin + j * step).exp()).exp() for j in range(first, last + 1)])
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
