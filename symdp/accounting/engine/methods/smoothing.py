"""The wider enclosure for losses whose transform does not decay: compose with a little Gaussian noise.

One more Gaussian step of strength mu can only raise delta, and makes any vertical line converge. A second,
slightly stronger one shows by how much at most: about mu^2 times the density of the loss at epsilon.
"""

from dataclasses import dataclass, replace
from fractions import Fraction

from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.comb import Comb, CombCurve
from symdp.accounting.engine.methods.vertical import Line, LineBounds, VerticalCurve, far_sums, node_weights
from symdp.accounting.engine.methods.weights import PLAIN, Kernel
from symdp.accounting.laws.normal import Normal
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks, multiply_rows
from symdp.numeric.ledger import Term, recording, widened

_Row = tuple[list[acb], LineBounds]

RATIO = Fraction(5, 4)
"""The stronger noise over the weaker. Near 1 the bound is sharpest, but magnifies the line's own errors."""


def smoothing_excess(weak: arb, strong: arb, mu: arb) -> arb:
    """Bound how far ``weak``, delta with a Gaussian step mu added, exceeds delta.

    ``strong`` is delta with a Gaussian step RATIO * mu added.
    """
    ratio = ball(RATIO)
    return (ratio * ratio * mu * mu / 8).exp() * (strong - weak) / (ratio - 1)


SMOOTHING = Term("added noise", "accounting.bound.smoothing", "below", bound=smoothing_excess)


def with_noise(composition: Composition, mu: Fraction) -> Composition:
    """The composition with one more Gaussian step of strength mu."""
    return Composition([*composition.laws, (Normal(mu * mu), 1)])


@dataclass(frozen=True)
class Smoothing:
    """The recipe: the strength of the noise, and a line or a comb for the composition with it."""

    mu: Fraction
    line: Line | Comb

    def curve(self, composition: Composition, add: bool) -> "SmoothedCurve":
        if not self.mu > 0:
            raise ValueError(f"smoothing needs a positive strength, not {self.mu}")
        return SmoothedCurve(composition, add, self.mu, self.line)


class SmoothedCurve:
    """delta(epsilon) between two smoothed curves that share their nodes."""

    method = "smoothed vertical line"

    def __init__(self, composition: Composition, add: bool, mu: Fraction, recipe: Line | Comb) -> None:
        line = recipe.line if isinstance(recipe, Comb) else recipe
        self.bits, self._mu = line.bits, mu
        noisy, extra = with_noise(composition, mu), Normal((RATIO**2 - 1) * mu * mu)

        def stronger(weights: list[acb], bounds: LineBounds, own: Line, blocks: Blocks) -> _Row:
            factors = extra.mgf_blocks(line.t, 2 * arb.pi() / line.period, blocks, line.nats)
            more = LineBounds.of(Composition([(extra, 1)]), own)
            return multiply_rows([weights, factors]), LineBounds(
                bounds.left * more.left, bounds.right * more.right, bounds.envelope * more.envelope
            )

        kernels = PLAIN, Kernel(extra.variance)
        self._weak: VerticalCurve
        self._strong: VerticalCurve
        with precision(line.bits):
            if isinstance(recipe, Comb):
                weak = recipe.nodes(noisy, kernels)
                weights, bounds = stronger(weak.weights, weak.bounds, weak.line, weak.blocks)
                teeth = weak.teeth * extra.mgf_bound(line.t, line.nats)
                strong = replace(weak, weights=weights, bounds=bounds, teeth=teeth, far=weak.far[1:])
                self._weak, self._strong = (CombCurve(noisy, add, own) for own in (weak, strong))
            else:
                row = node_weights(noisy, line), LineBounds.of(noisy, line)
                rows = row, stronger(*row, line, Blocks.of(len(row[0])))
                self._weak, self._strong = (
                    VerticalCurve(noisy, add, line, *own, far=far)
                    for own, far in zip(
                        rows, far_sums(noisy, line, Blocks.of(line.nodes), kernels), strict=True
                    )
                )

    def __call__(self, epsilon: Fraction) -> arb:
        with precision(self.bits):
            weak = self._weak(epsilon)
            with recording():
                strong = self._strong(epsilon)
            return widened(weak, SMOOTHING(weak.lower(), strong.upper(), ball(self._mu)))
