"""A vertical line that needs no decay: the payoff lies between two functions with no frequency above its end.

Best for atoms that are too dense to list. The idea is Beurling's and Selberg's. Here the two functions come
from the kernel 1/(z (1 + z)), by adding a polynomial to it and cutting it off.
"""

from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from operator import mul

from flint import acb, acb_poly, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.vertical import (
    Line,
    LineBounds,
    VerticalCurve,
    far_sums,
    nodes_at,
    transform_row,
    weighted,
)
from symdp.accounting.engine.methods.weights import Kernel
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks, FourierSum, add_rows
from symdp.numeric.ledger import Entry, Term

# Polynomials in a node's height over that of the end. Among quadratics they have about the least gap at 0,
# which sets the width of the answer, and any polynomials could lower it by only an eighth.
MIDDLE = Fraction(-7, 10), Fraction(-11, 20), Fraction(9, 4)
GAP = Fraction(14, 5), Fraction(-123, 20), Fraction(67, 20)
TILT_SHARE = Fraction(5, 2)  # the gap grows by this many times (|t| + |1 + t|)/height

SANDWICH = Term("gap between the payoff's two bounds", "accounting.bound.sandwich", bound=nodes_at)


def kernels(t: float, step: arb, nodes: int) -> tuple[Kernel, Kernel]:
    """That of the middle between the two bounds, and that of their distance from it."""
    height = step * nodes
    z = acb(t, height)
    # With this, the middle kernel is 0 at the end of the line.
    rest = -height * height / (z * (z + 1)) - 1
    middle: list[acb | arb] = [ball(MIDDLE[0]) + rest.real, acb(ball(MIDDLE[1]), rest.imag), ball(MIDDLE[2])]
    growth = 1 + ball(TILT_SHARE) * (abs(arb(t)) + abs(arb(t) + 1)) / height

    def in_nodes(polynomial: Sequence[acb | arb]) -> tuple[acb, ...]:
        return tuple(acb(own) / (height * height * nodes**k) for k, own in enumerate(polynomial))

    return Kernel(added=in_nodes(middle)), Kernel(
        share=0, added=in_nodes([growth * ball(own) for own in GAP])
    )


@dataclass(frozen=True)
class Sandwich:
    """The recipe: a line, whose nodes may end anywhere."""

    line: Line

    def curve(self, composition: Composition, add: bool) -> "SandwichCurve":
        with precision(self.line.bits):
            return SandwichCurve(composition, add, self.line)


class SandwichCurve(VerticalCurve):
    """delta(epsilon) to within about 3/height^2 times the density of the loss at epsilon."""

    method = "sandwiched vertical line"

    def __init__(self, composition: Composition, add: bool, line: Line) -> None:
        both, near = kernels(line.t, 2 * arb.pi() / line.period, line.nodes), line.near(Blocks.of(line.nodes))
        row = transform_row(composition, line, near)
        middle, gap = (
            [*map(mul, row, map(acb_poly([*own.added]) * (2 / arb(line.period)), map(acb, near)))]
            for own in both
        )
        # A node counts for its mirror image too, but the first has none.
        middle[0], gap[0] = middle[0] / 2, gap[0] / 2
        far, self._far_gap = far_sums(composition, line, Blocks.of(line.nodes), both)
        self._gap = FourierSum(gap)
        bounds = LineBounds(
            composition.mgf_bound(line.left), composition.mgf_bound(line.right), arb.pos_inf()
        )
        super().__init__(composition, add, line, add_rows(weighted(row, line, near), middle), bounds, far=far)

    def left_out(self, threshold: Fraction, scale: arb) -> list[Entry]:
        gap = self._gap(ball(-2 * threshold) / self._line.period).real
        gap += self._far_gap(threshold).real + self._far_gap.error if self._far_gap else 0
        return [SANDWICH(gap.abs_upper(), self._line, ball(threshold)).times(scale)]
