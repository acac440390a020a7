"""The contour integral along a vertical line, by the trapezoid rule. Best for many steps.

The line may lie anywhere: the poles at 0 and -1 are accounted for exactly. Left of them the integral sees
only losses below the threshold, which a heavy upper tail cannot spoil.
"""

import math
from collections.abc import Sequence
from copy import copy
from dataclasses import dataclass, replace
from fractions import Fraction
from operator import truediv
from typing import Self

from flint import acb, acb_poly, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.chernoff import payoff_scale
from symdp.accounting.engine.methods.cycles import cycle, cycle_row
from symdp.accounting.engine.methods.far import Fade, FarNodes, FarSum
from symdp.accounting.engine.methods.weights import PLAIN, Kernel
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import Blocks, FourierSum, multiply_rows
from symdp.numeric.ledger import Entry, Term, recording, widened

_STEP_PRECISION = 4  # times the bits, since a law whose sums cancel magnifies the step's radius
_LEAST_STEP_BITS = 1536  # and at least these, since a law may work with far more bits than the line has
_ROUGH_NATS = 10  # the bounds lose a bit for each nat that the nodes have beyond theirs and these
_MOST_LENGTHENINGS = 4
_LENGTHENING = 1.25  # a sketched envelope is seldom off by more than this in height
_BELOW_ROUNDING = 1 - 1e-12  # takes a float product safely below its exact value


@dataclass(frozen=True)
class Line:
    """The recipe: nodes t + 2 pi i k/period for k < ``nodes``, in the strip ``left`` < t < ``right``.

    Each factor of M is computed to within exp(-nats) of its value at t, or less if it has few of the steps.
    The cut-off counts on the decay of
    every factor but those whose places are ``flat``, which it bounds by their values at t. The line is
    lengthened a little if its proved cut-off at x = 0 is above exp(``log_cutoff``).
    If ``head`` is not 0, the nodes from there on are summed in whole numbers, with a like error.
    """

    left: float
    t: float
    right: float
    period: float
    nodes: int
    nats: float
    bits: int
    flat: frozenset[int] = frozenset()
    log_cutoff: float = math.inf
    head: int = 0

    def __post_init__(self) -> None:
        if not (self.left < self.t < self.right and self.period > 0 and self.nodes > 0):
            raise ValueError(f"the nodes of {self} are not inside its strip")

    @property
    def height(self) -> float:
        """A little less than the height of the last node."""
        return 2 * math.pi * (self.nodes - 1) / self.period * _BELOW_ROUNDING

    def curve(self, composition: Composition, add: bool) -> "VerticalCurve":
        # The bounds need few digits, and so not the bits that the nodes have for their accuracy.
        with precision(max(self.bits - max(int(self.nats - composition.bound_nats) - _ROUGH_NATS, 0), 53)):
            line, bounds = _lengthened(composition, self)
        with precision(self.bits):
            (far,) = far_sums(composition, line, Blocks.of(line.nodes))
            return VerticalCurve(composition, add, line, node_weights(composition, line), bounds, far=far)

    def near(self, blocks: Blocks) -> Blocks:
        """Those of the blocks' nodes that are summed in balls."""
        if not 0 < self.head < blocks.stop:
            return blocks
        if blocks.unbroken:
            return Blocks.of(self.head)
        return Blocks(tuple(start for start in blocks.starts if start < self.head), blocks.length)


def aliasing_bound(mgf: arb, edge: float, line: Line, x: arb) -> arb:
    """Bound the aliases on one side, given M(edge) <= mgf."""
    gap = abs(arb(edge) - line.t)
    return mgf * (-edge * x).exp() * payoff_scale(edge) / (gap * line.period).expm1()


def cutoff_bound(envelope: arb, line: Line, x: arb) -> arb:
    """Bound the nodes left out, given |M(t + is)| <= envelope from the last node on."""
    return envelope * (-line.t * x).exp() / (arb.pi() * line.height)


def nodes_at(bound: arb, line: Line, x: arb) -> arb:
    """Bound the terms of some nodes at the threshold x, given a bound on their moduli at 0."""
    return bound * (-line.t * x).exp()


FAR = Term("far nodes in whole numbers", "accounting.bound.far-nodes", bound=nodes_at)
ALIASES = Term("aliases of the trapezoid rule", "accounting.bound.aliasing", bound=aliasing_bound)
CUTOFF = Term("nodes above the last", "accounting.bound.line-cutoff", bound=cutoff_bound)


def pole_share(side: int, phase: arb, add: bool) -> arb:
    """The multiple of a pole's residue that the trapezoid sum lacks.

    ``side`` is -1, 0 or 1 for a pole left of the strip, in it or right of it. ``phase`` is 2 pi times its
    distance to the right of the nodes, in steps. The remove direction wants the integral right of both
    poles, and the add direction the one left of both.
    """
    if side == 0:
        return 1 / phase.expm1() if add else -1 / (-phase).expm1()
    return arb((side > 0) - add)


@dataclass(frozen=True)
class LineBounds:
    """Upper bounds on M at the edges of the strip, and on |M| above the last node."""

    left: arb
    right: arb
    envelope: arb

    @classmethod
    def of(cls, composition: Composition, line: Line) -> "LineBounds":
        """The bounds for a loss, at the precision in force."""
        return cls(
            composition.mgf_bound(line.left), composition.mgf_bound(line.right), _envelope(composition, line)
        )


def _envelope(composition: Composition, line: Line) -> arb:
    envelope = arb(1)
    with recording():
        for place, (law, count) in enumerate(composition.laws):
            decays, nats = place not in line.flat, composition.nats_for(count, composition.bound_nats)
            bound = law.mgf_envelope(line.t, line.height, nats) if decays else law.mgf_bound(line.t, nats)
            envelope *= bound.upper() ** count
    return envelope


def _lengthened(composition: Composition, line: Line) -> tuple[Line, LineBounds]:
    bounds = LineBounds.of(composition, line)
    for _ in range(_MOST_LENGTHENINGS):
        if rough_log(cutoff_bound(bounds.envelope, line, arb(0))) <= line.log_cutoff:
            break
        line = replace(line, nodes=int(_LENGTHENING * line.nodes) + 1)
        bounds = replace(bounds, envelope=_envelope(composition, line))
    return line, bounds


def transform_row(composition: Composition, line: Line, blocks: Blocks | None = None) -> list[acb]:
    """M at each node, or at those of the blocks."""
    with precision(max(_STEP_PRECISION * line.bits, _LEAST_STEP_BITS)):
        step = 2 * arb.pi() / line.period
    # Partial products are merged in pairs as they come, which bounds memory and the length of chains.
    stack, blocks = list[tuple[int, list[acb]]](), blocks or Blocks.of(line.nodes)
    for law, count in composition.laws:
        if length := cycle(law, line.period, len(blocks)):
            once = cycle_row(law, line.t, length, line.bits)
            row = [once[k % length] for k in blocks]
        else:
            row = law.mgf_blocks(line.t, step, blocks, composition.nats_for(count, line.nats))
        stack.append((1, row if count == 1 else [value**count for value in row]))
        while len(stack) > 1 and stack[-1][0] == stack[-2][0]:
            (size, first), (_, second) = stack.pop(), stack.pop()
            stack.append((2 * size, multiply_rows([first, second])))
    return multiply_rows([row for _, row in stack])


def weighted(row: list[acb], line: Line, blocks: Blocks | None = None) -> list[acb]:
    """The values of M times the trapezoid weight, over z (1 + z). A node counts for its mirror image too."""
    z = acb_poly([line.t, acb(0, 2 * arb.pi() / line.period)])
    divisors = map(z * (z + 1) * (arb(line.period) / 2), map(acb, Blocks.of(blocks or line.nodes)))
    weights = list(map(truediv, row, divisors))
    weights[0] /= 2
    return weights


def node_weights(composition: Composition, line: Line) -> list[acb]:
    """The terms of the trapezoid sum up to the head, without their factor exp(-x z)."""
    near = line.near(Blocks.of(line.nodes))
    return weighted(transform_row(composition, line, near), line, near)


def far_sums(
    composition: Composition,
    line: Line,
    blocks: Blocks,
    kernels: Sequence[Kernel] = (PLAIN,),
    fade: Fade | None = None,
) -> Sequence[FarSum | None]:
    """The sum of the other terms, if any, with each of these kernels."""
    if (head := line.near(blocks).stop) == blocks.stop:
        return [None] * len(kernels)
    return FarNodes(composition, replace(line, head=head), blocks, kernels, fade).sums


class VerticalCurve:
    """delta(epsilon) from weights computed once."""

    method = "vertical line"

    def __init__(
        self,
        composition: Composition,
        add: bool,
        line: Line,
        weights: list[acb],
        bounds: LineBounds,
        blocks: Blocks | None = None,
        far: FarSum | None = None,
    ) -> None:
        self.bits, self._add, self._line, self._bounds = line.bits, add, line, bounds
        self._sum, self._far = FourierSum(weights, blocks), far
        self._at_poles = composition.finite_mass(False), composition.finite_mass(True)
        self._poles = self._pole_terms()

    def _pole_terms(self) -> list[arb]:
        line, add = self._line, self._add
        return [
            pole_share((pole >= line.right) - (pole <= line.left), (pole - arb(line.t)) * line.period, add)
            * mass
            for pole, mass in zip((0, -1), self._at_poles, strict=True)
        ]

    def turned(self) -> Self:
        """The curve of the other direction. The sum and its errors belong to the line, and serve both."""
        other = copy(self)
        other._add = not self._add
        with precision(self.bits):
            other._poles = other._pole_terms()
        return other

    def __call__(self, epsilon: Fraction) -> arb:
        line, bounds = self._line, self._bounds
        with precision(line.bits):
            x = ball(threshold := -epsilon if self._add else epsilon)
            far = self.past_the_head(threshold)
            value = (self._sum(-2 * x / line.period) + far).real * (-line.t * x).exp()
            value += self._poles[0] - self._poles[1] * x.exp()
            aliases = ALIASES(bounds.left, line.left, line, x).plus(
                ALIASES(bounds.right, line.right, line, x)
            )
            scale = (-x).exp() if self._add else arb(1)
            rough = [FAR(self._far.error, line, x).times(scale)] if self._far else []
            return widened(value * scale, aliases.times(scale), *rough, *self.left_out(threshold, scale))

    def past_the_head(self, x: Fraction) -> acb:
        """The sum of the other nodes at the threshold x, without its factor exp(-t x)."""
        return self._far(x) if self._far else acb(0)

    def left_out(self, threshold: Fraction, scale: arb) -> list[Entry]:
        """What the nodes that are not summed add at the threshold, times the scale, in either direction."""
        return [CUTOFF(self._bounds.envelope, self._line, ball(threshold)).times(scale)]
