"""Exact sums: discrete steps, composed with at most one part whose curve is known in closed form.

Each atom of the discrete steps shifts epsilon, so delta is a weighted sum of values of that curve.
"""

from bisect import bisect_right
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Protocol

from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import ROUNDED, Atoms, Discretes, Tails, atoms_of
from symdp.accounting.engine.methods.laplace_sum import LaplaceSum, laplace_steps
from symdp.accounting.engine.methods.powers import PowerTable, lone_lattice
from symdp.accounting.engine.methods.separated import SeparatedSum, separated_steps
from symdp.accounting.laws.base import ClosedForm, Law
from symdp.numeric.balls import ball, precision
from symdp.numeric.ledger import Entry, widened


class Kernel(Protocol):
    """The curve of the steps that are not summed as atoms, at any real epsilon and up to ``errors``."""

    @property
    def errors(self) -> tuple[Entry, ...]:
        """What its values lack."""

    def __call__(self, epsilon: arb) -> arb:
        """The value."""


class AtomTable:
    """The curve of discrete steps alone: P(L > epsilon) - e^epsilon Q(L > epsilon), from running sums."""

    def __init__(self, discretes: Discretes, add: bool, nats: float) -> None:
        atoms = atoms_of(discretes, add, nats)
        self._tails, self.errors = Tails(atoms), atoms.errors

    def __call__(self, epsilon: arb) -> arb:
        if not epsilon.is_exact():
            return arb.nan()
        upper, lower = self._tails[bisect_right(self._tails.losses, epsilon)]
        return upper - epsilon.exp() * lower


@dataclass(frozen=True)
class _OneStep:
    law: ClosedForm
    add: bool
    errors = ()

    def __call__(self, epsilon: arb) -> arb:
        return self.law.curve(epsilon, self.add)


def one_step(laws: Sequence[tuple[Law, int]]) -> ClosedForm | None:
    """The law, if these are a single step whose curve has a closed form."""
    return law if len(laws) == 1 and laws[0][1] == 1 and isinstance(law := laws[0][0], ClosedForm) else None


@dataclass(frozen=True)
class SumCurve:
    """The sum over the ``atoms`` of mass * kernel(epsilon - loss), or the kernel alone."""

    atoms: Atoms | None
    kernel: Kernel
    bits: int
    method: str

    def __call__(self, epsilon: Fraction) -> arb:
        with precision(self.bits):
            x = ball(epsilon)
            if self.atoms is None:
                return widened(self.kernel(x), *self.kernel.errors)
            gaps = [x - loss for loss, _ in self.atoms.points]
            terms = zip(self.atoms.points, map(arb.mid, gaps), strict=True)
            value = sum((mass * self.kernel(gap) for (_, mass), gap in terms), arb(0))
            # The masses add up to at most 1, so the kernel's errors count once.
            slip = ROUNDED(max(map(arb.rad, gaps), default=arb(0)))
            return widened(value, slip, *self.atoms.errors, *self.kernel.errors)


@dataclass(frozen=True)
class Sum:
    """The recipe: outcomes lighter than about exp(-nats) are left out.

    If every step is discrete, those whose places are ``tabled`` make the kernel. Laplace steps keep the
    powers up to ``degree``, and their terms down to ``lost`` nats more.
    """

    nats: float
    bits: int
    tabled: frozenset[int] = frozenset()
    degree: int = 0
    lost: float = 0.0

    def curve(self, composition: Composition, add: bool) -> SumCurve:
        summed, rest, method = composition.discrete, composition.continuous, "exact sum"
        kernel: Kernel
        with precision(self.bits):
            if not rest:
                tabled = [step for place, step in enumerate(summed) if place in self.tabled]
                summed = [step for place, step in enumerate(summed) if place not in self.tabled]
                lone = lone_lattice(tabled)
                kernel = PowerTable(*lone, add, self.nats) if lone else AtomTable(tabled, add, self.nats)
            elif steps := laplace_steps(rest):
                kernel = LaplaceSum(steps, self.degree, self.nats + self.lost)
            elif law := one_step(rest):
                kernel, method = _OneStep(law, add), method if summed else "closed form"
            elif parts := separated_steps(rest):
                kernel, method = SeparatedSum(*parts, add, self.nats), "separated sum"
            else:
                raise ValueError("no exact sum applies to this composition")
            atoms = atoms_of(summed, add, self.nats) if summed or not rest else None
        return SumCurve(atoms, kernel, self.bits, method)
