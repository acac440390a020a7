"""Steps as lists of tilted masses, which say where the terms of M(t + is) oscillate slowly.

A discrete law is such a list already. A Laplace step becomes one above some height. Its density is analytic
and bounded on the strip above its losses, so the path between them may go up from one end and come down to
the other. On those two rays the real part of the loss stays that of an end.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from itertools import pairwise

from flint import arb

from symdp.accounting.laws.base import Real, add_reals, as_ball
from symdp.accounting.laws.discrete import Discrete, Finite
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import FiniteLattice, Lattice
from symdp.numeric.balls import ball

_CELLS_PER_UNIT, _MOST_CELLS = 2, 200  # of a stretch; a unit of u multiplies the loss's rise by at most e


@dataclass(frozen=True, eq=False)
class _Row(FiniteLattice):
    start: Real
    gap: Real
    shares: list[arb]

    def origin(self) -> Real:
        return self.start

    def spacing(self) -> Real:
        return self.gap

    def all_masses(self) -> list[arb]:
        return self.shares

    def indices(self, nats: float, t: float = 0.0) -> range:
        return range(len(self.shares))


@dataclass(frozen=True, eq=False)
class _Points(Finite):
    points: list[tuple[Real, arb]]

    def atoms(self) -> Sequence[tuple[Real, arb]]:
        return self.points


def tilted(law: Discrete, t: float, nats: float) -> tuple[Discrete, arb]:
    """The law with each mass times exp(t L)/M, and that M >= M(t). About exp(-nats) may be left out."""
    total = law.mgf_bound(t, nats).upper()
    if isinstance(law, Lattice):
        indices, spacing = law.indices(nats, t), law.spacing()
        shares = [mass / total for mass in law.tilted_masses(indices, t)]
        return _Row(add_reals(law.origin(), spacing, indices.start), spacing, shares), total
    assert isinstance(law, Finite)
    return _Points([(loss, mass * (t * as_ball(loss)).exp() / total) for loss, mass in law.atoms()]), total


def ray_mass(law: LaplaceLoss, loss: arb, height: float) -> arb:
    """Bound the integral of |density(loss + iy)| exp(-height y) over y > 0. It is densest at its foot."""
    return law.density(loss) / height


def mass_up_to(s: arb, rate: arb, cut: arb) -> arb:
    """The chance under P that a Laplace step's loss before sampling is at most cut - s, for 0 <= cut < 2s."""
    return (1 - rate) * (1 - (-cut / 2).exp() / 2) + rate * (cut / 2 - s).exp() / 2


class Ends:
    """A Laplace step on the line Re z = t, as one lump at each end of its losses.

    At a small rate the density is huge beside the least loss. So the path may first follow the real axis,
    while the loss before sampling rises by ``cut``. That *stretch* belongs to the lower lump.
    """

    def __init__(self, law: LaplaceLoss, t: float, cut: float, height: float) -> None:
        if not (0 <= cut < 2 * law.s and height > 0):
            raise ValueError(f"a Laplace step has no rays from the cut {cut} at the height {height}")
        cells = min(math.ceil(_CELLS_PER_UNIT * cut), _MOST_CELLS)
        cuts = [Fraction(0), *(Fraction(cut) * k / cells for k in range(1, cells + 1))]
        self._start, self._end = law.support()
        start, end = as_ball(self._start), as_ball(self._end)
        losses = [as_ball(law.loss_at(own - law.s)) for own in cuts]
        masses = [mass_up_to(ball(law.s), ball(law.rate), ball(own)) for own in cuts]
        # Each cell is its mass, and the least and the greatest rise of its losses.
        points, rise = list(zip(masses, (loss - start for loss in losses), strict=True)), losses[-1] - start
        self._cells = [
            (masses[0], arb(0), arb(0)),
            *((more - less, low, high) for (less, low), (more, high) in pairwise(points)),
            (ray_mass(law, losses[-1], height), rise, rise),
        ]
        self._stretch = self._moments(t).upper()
        self.lower = (self._stretch * (t * start).exp()).upper()
        self.upper = ((law.pieces()[1].atom() + ray_mass(law, end, height)) * (t * end).exp()).upper()

    def _moments(self, u: float) -> arb:
        return sum((mass * (u * (high if u > 0 else low)).exp() for mass, low, high in self._cells), arb(0))

    def listed(self) -> tuple[Discrete, arb]:
        """The two lumps with their shares of the total, and that total."""
        total = (self.lower + self.upper).upper()
        gap = add_reals(self._end, self._start, -1)
        return _Row(self._start, gap, [self.lower / total, self.upper / total]), total

    def near(self, u: float) -> arb:
        """Bound the factor by which either lump grows if its losses' rise is tilted by u instead of t."""
        return (self._moments(u) / self._stretch).max(arb(1))
