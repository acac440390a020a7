"""The curve of many equal steps on one rational lattice, from masses that stay whole numbers.

Listing them as atoms would take longer than the power itself, and several times the memory.
"""

from fractions import Fraction

from flint import arb, fmpz_poly

from symdp.accounting.engine.methods.atoms import DROPPED, Discretes, one_step_masses, whole_power
from symdp.accounting.laws.lattice import FiniteLattice
from symdp.numeric.balls import ball, ends

_BLOCK = 32  # masses between two running sums: summing them takes as long as the rest of a look-up
_LEAST_PLACES = 16  # a shorter lattice has few atoms, or a binomial formula


def lone_lattice(discretes: Discretes) -> tuple[FiniteLattice, int] | None:
    """The law and the count, if these steps suit a ``PowerTable``."""
    match discretes:
        case [(FiniteLattice() as law, count)] if count > 1 and len(law.indices(0)) >= _LEAST_PLACES:
            origin, spacing = law.origin(), law.spacing()
            if isinstance(origin, Fraction) and isinstance(spacing, Fraction) and spacing:
                return law, count
    return None


class PowerTable:
    """P(L > epsilon) - e^epsilon Q(L > epsilon), from running sums over blocks of masses."""

    def __init__(self, law: FiniteLattice, count: int, add: bool, nats: float) -> None:
        origin, spacing = law.origin(), law.spacing()
        assert isinstance(origin, Fraction) and isinstance(spacing, Fraction)
        indices, masses, _ = one_step_masses(law, count, add, nats)
        least = -origin - indices[-1] * spacing if add else origin + indices[0] * spacing
        first, power, self._unit = whole_power(masses[::-1] if add else masses, count, nats)
        self._least, self._spacing, self._masses = count * least + first * spacing, spacing, power.coeffs()
        self.errors = (DROPPED(ball(1 - law.escape[add]) ** count, self._unit * power(1)),)
        self._ratios = [ball(-k * spacing).exp() for k in range(_BLOCK + 1)]
        self._sums = [(arb(0), arb(0))] * (len(self._masses) // _BLOCK + 2)
        for start in reversed(range(0, len(self._masses), _BLOCK)):
            self._sums[start // _BLOCK] = self._from(start)

    def _from(self, start: int) -> tuple[arb, arb]:
        """The sum of the masses from this place on, and the same with each times exp(-its rise in loss)."""
        block = start // _BLOCK + 1
        own, (upper, lower) = fmpz_poly(self._masses[start : block * _BLOCK]), self._sums[block]
        return upper + own(1), lower * self._ratios[block * _BLOCK - start] + own(self._ratios[1])

    def __call__(self, epsilon: arb) -> arb:
        low, high = ends(epsilon)
        if low != high:
            return arb.nan()
        past = Fraction(low) - self._least
        if (start := max(past // self._spacing + 1, 0)) >= len(self._masses):
            return arb(0)
        upper, lower = self._from(start)
        return self._unit * (upper - ball(past - start * self._spacing).exp() * lower)
