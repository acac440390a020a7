"""Discrete steps as a list of atoms, each of which shifts one curve of all the other steps.

Best where those others lose little beside the distances between the atoms. One line for everything would
need the period of the atoms and the height of the rest. Here the rest has a short contour of its own.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from fractions import Fraction
from itertools import accumulate

from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import ROUNDED, atoms_of
from symdp.accounting.engine.methods.chernoff import CHERNOFF
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.ledger import note, recording, widened


@dataclass(frozen=True)
class Shifted:
    """The recipe: one for the steps that are not discrete, used for thresholds inside ``ends``.

    Beyond each end their curve is linear in exp(threshold), up to a Chernoff bound at one of the ``tilts``.
    Atoms lighter than about exp(-nats) are left out.
    """

    inner: Recipe
    ends: tuple[Fraction, Fraction]
    tilts: tuple[float, float]
    nats: float
    bits: int

    def curve(self, composition: Composition, add: bool) -> "ShiftedCurve":
        if not (composition.discrete and composition.continuous):
            raise ValueError("a shifted curve needs both discrete steps and others")
        with precision(self.bits):
            return ShiftedCurve(composition, add, self)


class ShiftedCurve:
    """The sum over the atoms of mass * delta(epsilon - loss), where delta is that of the other steps.

    With m and m' their finite masses in this direction and in the other, and delta' the other's curve,
    delta(y) = m - m' e^y + e^y delta'(-y). The last term rises with y, and delta falls.
    """

    method = "sum over atoms"

    def __init__(self, composition: Composition, add: bool, recipe: Shifted) -> None:
        rest = Composition(composition.continuous)
        self._inner, self._atoms = (
            recipe.inner.curve(rest, add),
            atoms_of(composition.discrete, add, recipe.nats),
        )
        self.bits = recipe.bits
        self._low, self._high = map(ball, recipe.ends)
        self._masses = rest.finite_mass(add), rest.finite_mass(not add)
        points = self._atoms.points
        self._losses = [loss for loss, _ in points]
        self._upper = list(accumulate((mass for _, mass in points[::-1]), initial=arb(0)))
        self._lower = list(accumulate((mass * (-loss).exp() for loss, mass in points[::-1]), initial=arb(0)))
        left, right = recipe.tilts
        self._below = CHERNOFF(rest.mgf_bound(left), left, -self._low, not add).times(self._low.exp())
        self._above = CHERNOFF(rest.mgf_bound(right), right, self._high, add)

    def __call__(self, epsilon: Fraction) -> arb:
        with precision(self.bits):
            x, slip = ball(epsilon), arb(0)
            stop = bisect_left(self._losses, (x - self._low).upper())
            start, above = (
                bisect_right(self._losses, (x - self._high).lower(), hi=stop),
                len(self._losses) - stop,
            )
            value = self._masses[0] * self._upper[above] - self._masses[1] * x.exp() * self._lower[above]
            for loss, mass in self._atoms.points[start:stop]:
                gap = x - loss
                with recording() as entries:
                    value += mass * self._inner(Fraction(ends(gap.mid())[0]))
                note(*(entry.times(mass.abs_upper()) for entry in entries))
                slip = slip.max(gap.rad())
            # The masses add up to at most 1, so each Chernoff bound counts once.
            return widened(value, self._below, self._above, ROUNDED(slip), *self._atoms.errors)
