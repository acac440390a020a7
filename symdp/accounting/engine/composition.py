"""The total privacy loss of a plan: a sum of independent losses, whose transforms multiply."""

import math
from collections import Counter
from collections.abc import Iterable
from fractions import Fraction

import numpy as np
from flint import arb

from symdp.accounting.laws.base import Law, Real, add_reals
from symdp.accounting.laws.discrete import Discrete
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.product import unpacked
from symdp.numeric.balls import ball
from symdp.numeric.cells import Floats
from symdp.numeric.ledger import recording
from symdp.numeric.turns import cached_property

_MOST_EXACT_BITS = 40_000  # a longer fraction for the mass at infinity would take milliseconds at each use
_BOUND_NATS = 3  # each factor of a bound on M is right to exp(-3)/steps, so their product to 5%


class Composition:
    """Laws with their counts. Plain Gaussians merge into one, and steps that leak nothing are left out."""

    def __init__(self, steps: Iterable[tuple[Law, int]]) -> None:
        counts: Counter[Law] = Counter()
        variance = Fraction(0)
        for law, count in unpacked(steps):
            if isinstance(law, Normal):
                variance += count * law.variance
            elif count:
                counts[law] += count
        if variance:
            counts[Normal(variance)] = 1
        self.laws = list(counts.items())
        self.steps, self.effort = sum(counts.values()), sum(law.effort for law in counts)
        self.discrete = [(law, count) for law, count in self.laws if isinstance(law, Discrete)]
        self.continuous = [(law, count) for law, count in self.laws if not isinstance(law, Discrete)]

    def repeat(self, times: int) -> "Composition":
        """All of these steps, that many times over."""
        return Composition((law, times * count) for law, count in self.laws)

    @cached_property
    def symmetric(self) -> bool:
        """Whether both directions have the same curve."""
        return all(law.symmetric for law, _ in self.laws)

    @cached_property
    def lines(self) -> tuple[float, float]:
        """The open range of t on whose lines Re z = t every law can be evaluated."""
        ranges = [law.lines for law, _ in self.laws] or [(-math.inf, math.inf)]
        return max(low for low, _ in ranges), min(high for _, high in ranges)

    def escape(self, add: bool) -> Real:
        """The mass at infinity in one direction, exact unless that would take a huge fraction."""
        parts = [(law.escape[add], count) for law, count in self.laws if law.escape[add]]
        if any(mass == 1 for mass, _ in parts):
            return Fraction(1)
        if sum(count * mass.denominator.bit_length() for mass, count in parts) <= _MOST_EXACT_BITS:
            return 1 - math.prod(((1 - mass) ** count for mass, count in parts), start=Fraction(1))
        return -sum((count * ball(-mass).log1p() for mass, count in parts), arb(0)).expm1()

    def finite_mass(self, add: bool) -> arb:
        """1 less the mass at infinity: M(0) for remove, and M(-1) for add."""
        return math.prod((ball(1 - law.escape[add]) ** count for law, count in self.laws), start=arb(1))

    def greatest(self, add: bool) -> Real | None:
        """The greatest finite loss in one direction, or None if there is no bound."""
        total: Real = Fraction(0)
        for law, count in self.laws:
            end = law.support()[not add]
            if end is None:
                return None
            total = add_reals(total, end, -count if add else count)
        return total

    def log_mgf(self, t: Floats, depth: float = math.inf) -> Floats:
        """log M(t) in floats. Events rarer than exp(-depth) in the whole plan may be left out."""
        total = np.zeros(len(t))
        for law, count in self.laws:
            total += count * law.log_mgf(t, depth + math.log(self.steps))
        return total

    @property
    def bound_nats(self) -> float:
        """The accuracy that is asked of each law's bounds on M."""
        return math.log(self.steps) + _BOUND_NATS

    def nats_for(self, count: int, nats: float) -> float:
        """What a law with this count needs of ``nats``, an accuracy that would do for every step."""
        return nats - max(math.log(self.steps / (count * len(self.laws))), 0)

    def mgf_bound(self, t: float) -> arb:
        """A ball whose upper end bounds M(t), within a small factor."""
        # The errors of these rough values are inside the bound, and are no errors of an answer.
        with recording():
            bounds = (
                law.mgf_bound(t, self.nats_for(n, self.bound_nats)).upper() ** n for law, n in self.laws
            )
            return math.prod(bounds, start=arb(1))
