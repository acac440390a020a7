"""A long lattice on a line whose period is a whole number of its spacings.

Its transform then repeats after that many nodes. In balls, one discrete Fourier transform gives them all.
"""

from fractions import Fraction
from functools import lru_cache

from flint import acb

from symdp.accounting.laws.base import Law
from symdp.accounting.laws.lattice import FiniteLattice
from symdp.numeric.balls import precision

LONGEST_CYCLE = 2**19  # nodes; few lines have twice as many
LONGEST_TRANSFORM = 2**15  # and of a cycle in balls, which takes a tenth of a second
_FAR_ROWS = 256  # a far node in shorter rows than these takes that many times as long as one of a cycle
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


def _length(law: Law, period: float, most: float) -> int:
    if not (unit := unit_of(law)) or (count := Fraction(period) / unit).denominator != 1:
        return 0
    return int(count) if count <= most else 0


def cycle(law: Law, period: float, nodes: float) -> int:
    """After how many nodes M repeats, if that makes this many of them quicker in balls. Otherwise 0."""
    terms = len(law.table[0]) * nodes if isinstance(law, FiniteLattice) else 0
    return _length(law, period, min(LONGEST_TRANSFORM, (terms - _SETUP_TERMS) / _NODE_TERMS))


def far_cycle(law: Law, period: float, nodes: float, length: int) -> int:
    """The same for far nodes, in rows of this length."""
    return _length(law, period, min(LONGEST_CYCLE, nodes * _FAR_ROWS / length))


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
