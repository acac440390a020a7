"""Some discrete steps as a list of atoms, each of which shifts one curve of all the other steps.

Best where those others lose little beside the distances between the atoms. One line for everything would
need the period of the atoms and the height of the rest. Here the rest has a method of its own, which may
be this one again.
"""

from bisect import bisect_left, bisect_right
from dataclasses import dataclass
from fractions import Fraction
from weakref import WeakKeyDictionary

from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import ROUNDED, Atoms, Tails, atoms_of
from symdp.accounting.engine.methods.chernoff import CHERNOFF
from symdp.accounting.engine.methods.recipe import FamilyRecipe, Recipe
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.ledger import note, recording, widened

_PARTS: WeakKeyDictionary[Composition, dict[frozenset[int], "Parts"]] = WeakKeyDictionary()


class Parts:
    """A composition in two: the discrete steps that are ``listed``, and the ``rest``.

    The search and the curve share these, and so the rest's tables and the latest list of atoms.
    """

    def __init__(self, composition: Composition, unlisted: frozenset[int]) -> None:
        steps = list(enumerate(composition.discrete))
        self.listed = Composition(step for place, step in steps if place not in unlisted)
        self.rest = Composition(
            [*composition.continuous, *(own for place, own in steps if place in unlisted)]
        )
        self._latest: dict[tuple[bool, float, int], Atoms] = {}

    @classmethod
    def of(cls, composition: Composition, unlisted: frozenset[int]) -> "Parts":
        """The parts, if the discrete steps at these places belong to the rest."""
        known = _PARTS.setdefault(composition, {})
        if unlisted not in known:
            known[unlisted] = cls(composition, unlisted)
        return known[unlisted]

    def atoms(self, add: bool, nats: float, bits: int) -> Atoms:
        """Those of the listed steps."""
        if (add, nats, bits) not in self._latest:
            with precision(bits):
                self._latest = {(add, nats, bits): atoms_of(self.listed.discrete, add, nats)}
        return self._latest[add, nats, bits]


@dataclass(frozen=True)
class Shifted:
    """The recipe: one for the other steps, used for thresholds inside ``ends``. They are those that are not
    discrete, and the discrete ones whose places are ``unlisted``.

    Beyond each end their curve is linear in exp(threshold), up to a Chernoff bound at one of the ``tilts``.
    Atoms lighter than about exp(-nats) are left out.
    """

    inner: Recipe
    ends: tuple[Fraction, Fraction]
    tilts: tuple[float, float]
    nats: float
    bits: int
    unlisted: frozenset[int] = frozenset()

    def curve(self, composition: Composition, add: bool) -> "ShiftedCurve":
        parts = Parts.of(composition, self.unlisted)
        if not (parts.listed.laws and parts.rest.laws):
            raise ValueError("a shifted curve needs both discrete steps and others")
        if isinstance(self.inner, FamilyRecipe):
            raise ValueError("a family's own curve need not hold at a negative epsilon")
        with precision(self.bits):
            return ShiftedCurve(parts, add, self)


class ShiftedCurve:
    """The sum over the atoms of mass * delta(epsilon - loss), where delta is that of the other steps.

    With m and m' their finite masses in this direction and in the other, and delta' the other's curve,
    delta(y) = m - m' e^y + e^y delta'(-y). The last term rises with y, and delta falls.
    """

    method = "sum over atoms"

    def __init__(self, parts: Parts, add: bool, recipe: Shifted) -> None:
        rest, self.bits = parts.rest, recipe.bits
        self._inner, self._atoms = recipe.inner.curve(rest, add), parts.atoms(add, recipe.nats, recipe.bits)
        self._low, self._high = map(ball, recipe.ends)
        self._masses, self._tails = (rest.finite_mass(add), rest.finite_mass(not add)), Tails(self._atoms)
        left, right = recipe.tilts
        self._below = CHERNOFF(rest.mgf_bound(left), left, -self._low, not add).times(self._low.exp())
        self._above = CHERNOFF(rest.mgf_bound(right), right, self._high, add)

    def __call__(self, epsilon: Fraction) -> arb:
        with precision(self.bits):
            x, slip = ball(epsilon), arb(0)
            stop = bisect_left(self._tails.losses, (x - self._low).upper())
            start = bisect_right(self._tails.losses, (x - self._high).lower(), hi=stop)
            upper, lower = self._tails[stop]
            value = self._masses[0] * upper - self._masses[1] * x.exp() * lower
            for loss, mass in self._atoms.points[start:stop]:
                gap = x - loss
                with recording() as entries:
                    value += mass * self._inner(Fraction(ends(gap.mid())[0]))
                note(*(entry.times(mass.abs_upper()) for entry in entries))
                slip = slip.max(gap.rad())
            # The masses add up to at most 1, so each Chernoff bound counts once.
            return widened(value, self._below, self._above, ROUNDED(slip), *self._atoms.errors)
