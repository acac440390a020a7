"""A long lattice on a line whose period is a whole number of its spacings.

Its transform then repeats after that many nodes, and one discrete Fourier transform gives them all.
"""

from fractions import Fraction
from functools import lru_cache

from flint import acb

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.lattice import FiniteLattice
from symdp.numeric.balls import precision

LONGEST_CYCLE = 2**15  # nodes; a longer one takes as long as summing each atom at a million nodes
_SETUP_TERMS, _NODE_TERMS = 30_000, 20  # a cycle, and each node of it, take as long as this many terms
_LEAST_ATOMS = 100  # fewer are quickly summed at each node


def unit_of(law: Law) -> Fraction | None:
    """For a long lattice, a number of which each loss is a whole multiple."""
    if not isinstance(law, FiniteLattice):
        return None
    origin, unit = law.origin(), law.spacing()
    if not (isinstance(origin, Fraction) and isinstance(unit, Fraction) and unit and origin % unit == 0):
        return None
    # Only a binary fraction has multiples that a float holds.
    return unit if unit.denominator.bit_count() == 1 and len(law.table[0]) >= _LEAST_ATOMS else None


def cycle(law: Law, period: float, nodes: float) -> int:
    """After how many nodes M repeats, if that makes this many of them quicker. Otherwise 0."""
    if not (unit := unit_of(law)) or (count := Fraction(period) / unit).denominator != 1:
        return 0
    assert isinstance(law, FiniteLattice)
    terms = len(law.table[0]) * nodes
    return int(count) if count <= LONGEST_CYCLE and _NODE_TERMS * count + _SETUP_TERMS < terms else 0


@lru_cache(maxsize=4)
def cycle_row(law: Law, t: float, count: int, bits: int) -> list[acb]:
    """M at the nodes of one cycle, on a line whose period is ``count`` units."""
    assert isinstance(law, FiniteLattice)
    origin, unit = law.origin(), unit_of(law)
    assert isinstance(origin, Fraction) and unit
    with precision(bits):
        # At node j, a loss of k units has the phase exp(2 pi i jk/count). Arb's transform has -jk.
        folded = [acb(0)] * count
        for k, mass in enumerate(law.tilted_masses(law.indices(0), t), origin // unit):
            folded[-k % count] += mass
        return list(acb.dft(folded))
