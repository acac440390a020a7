"""A vertical line whose last nodes fade out. Best for rare large losses, beside which M never decays.

What keeps M from decaying is losses that crowd around a few values. Their terms oscillate along the line,
as fast as they are far from the threshold, so averaging the partial sums cancels them. The other losses
are damped by the height.
"""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
from flint import arb, fmpz_poly

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import TRIM_NATS, atoms_of
from symdp.accounting.engine.methods.comb import BETWEEN, TEETH, Ruler, Teeth, fading, unsummed
from symdp.accounting.engine.methods.vertical import (
    Line,
    LineBounds,
    VerticalCurve,
    cutoff_bound,
    far_sums,
    transform_row,
    weighted,
)
from symdp.accounting.laws.base import Split, whole
from symdp.accounting.laws.discrete import Discrete
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.listed import Ends, tilted
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.discs import LONG, Discs, Integers
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import Entry, Term, recording

STRAYS = Term("tail of the losses outside the crowd", "accounting.bound.taper-strays", bound=cutoff_bound)
CROWD = Term("tail of the crowded losses", "accounting.bound.taper-damping", bound=cutoff_bound)

_MOST_PERIODS = 1e12  # floats can count the periods up to a threshold this far out
FAR_NATS = 2.5  # atoms so far off that each averaging gains this much are bounded together


def damping(length: int, angle: arb) -> arb:
    """Bound the mean of q^0, ..., q^(length - 1), for |q| <= 1 and |arg q| between ``angle`` and pi."""
    return 2 / (length * angle.min(arb.pi() / 2).sin())


def far_share(ratios: arb) -> arb:
    """Bound prod (1 + b/a)^n - 1, given the sum of n b/a."""
    return ratios.expm1()


def stray_mass(near: arb, tilt: float, t: float, end: arb) -> arb:
    """Bound the integral of exp(t L) beyond ``end`` on the side of the tilt, given that of exp(tilt L)."""
    return near * ((t - arb(tilt)) * end).exp()


def fade(length: int, times: int, places: Iterable[int]) -> Iterator[int]:
    """For each of these increasing k, how many ways ``times`` draws from range(length) add up to k or more.

    By inclusion and exclusion, those below k number the sum of (-1)^j C(times, j) C(k - j length - 1 + times,
    times) over all j with j length < k. That is a polynomial in k, which gains a term at each such j.
    """
    below, terms, ways, orders = fmpz_poly(), 0, length**times, math.factorial(times)
    rising = math.prod((fmpz_poly([i, 1]) for i in range(times)), start=fmpz_poly([1]))
    for k in places:
        while terms * length < k and terms <= times:
            below += rising(fmpz_poly([-terms * length, 1])) * ((-1) ** terms * math.comb(times, terms))
            terms += 1
        yield ways - int(below(k)) // orders


@dataclass(frozen=True)
class Crowd:
    """Which losses count as crowded: those within ``reach`` for each law whose place is in ``split``, and all
    of the other laws'. Their sum should lie in ``ends``, as the Chernoff bounds at the two ``tilts`` show.

    If ``atom_nats`` is not None, the discrete laws are listed as atoms instead, each with its own crowd. So
    are the ends of the Laplace steps in ``cuts``, which has a place and the cut of ``Ends`` for each. The
    laws whose places are ``apart`` get a list of their own, and each sum of two atoms has a crowd.
    """

    reach: float
    split: frozenset[int]
    ends: tuple[float, float]
    tilts: tuple[float, float]
    atom_nats: float | None
    cuts: tuple[tuple[int, float], ...] = ()
    apart: frozenset[int] = frozenset()


@dataclass(frozen=True)
class Taper:
    """The recipe: past the line's nodes, partial sums are averaged ``times`` over ``length`` nodes.

    With ``teeth`` only their nodes count, or only those of the teeth whose numbers are ``summed``.
    """

    line: Line
    length: int
    times: int
    crowd: Crowd
    teeth: Teeth | None = None
    summed: frozenset[int] | None = None

    @property
    def stop(self) -> int:
        """One more than the last node that has any weight."""
        return self.line.nodes + self.times * (self.length - 1)

    def shares(self, nodes: Integers) -> Discs:
        """What is left of the weight of each of these increasing nodes."""
        places, whole = nodes - (self.line.nodes - 1), self.length**self.times
        faded = [
            (ways << LONG) // whole for ways in fade(self.length, self.times, places[places > 0].tolist())
        ]
        shares = np.array([1 << LONG] * (len(nodes) - len(faded)) + faded)
        return Discs(shares, 0, LONG, 1)

    def curve(self, composition: Composition, add: bool) -> "TaperedCurve":
        (low, high), (left, right) = self.crowd.ends, self.crowd.tilts
        if not (left < self.line.t < right and low <= high and self.length > 1 and self.times > 0):
            raise ValueError(f"{self} is not a taper")
        with precision(self.line.bits):
            return TaperedCurve(composition, add, self)


Lists = dict[int, tuple[Discrete, arb]]
"""For the place of each law that is listed, its tilted shares and their total."""


def discrete_lists(composition: Composition, t: float, nats: float) -> Lists:
    """Those of the discrete laws, deep enough for a sum with an error of exp(-nats)."""
    return {
        place: tilted(law, t, nats + 2 * math.log(count * len(composition.laws)) + TRIM_NATS)
        for place, (law, count) in enumerate(composition.laws)
        if isinstance(law, Discrete)
    }


@dataclass(frozen=True)
class TiltedAtoms:
    """Exact losses in increasing order, and how far any may be off. Each has its share of ``total``."""

    losses: list[arb]
    shares: list[arb]
    slip: arb
    total: arb

    @classmethod
    def of(cls, composition: Composition, lists: Lists, places: Iterable[int], nats: float) -> "TiltedAtoms":
        """The sum of the steps at these places, without atoms whose shares add up to about exp(-nats)."""
        steps = [(*lists[place], composition.laws[place][1]) for place in sorted(places)]
        atoms = atoms_of([(law, count) for law, _, count in steps], False, nats)
        total = math.prod((own**count for _, own, count in steps), start=arb(1))
        return cls([at for at, _ in atoms.points], [own for _, own in atoms.points], arb(atoms.slip), total)


def last_tooth(ruler: Ruler, stop: int) -> int:
    """A number, such that no later tooth has a node below ``stop``."""
    return math.floor(ends((stop + ruler.teeth.half) / arb(ruler.pitch))[1]) + 1


class TaperedCurve(VerticalCurve):
    """delta(epsilon) from a line with a fading end. It is narrow where no crowd is near the threshold."""

    method = "tapered vertical line"

    def __init__(self, composition: Composition, add: bool, taper: Taper) -> None:
        line, self._taper = taper.line, taper
        self._gaps: tuple[arb, Line, arb] | None = None
        blocks = Blocks.of(taper.stop)
        if taper.teeth:
            ruler = Ruler(composition, line, taper.teeth)
            last, others = last_tooth(ruler, taper.stop), fading(ruler, ())
            summed, skipped = list(range(1, last + 1) if taper.summed is None else ()), arb(0)
            if taper.summed is not None:
                summed = sorted(number for number in taper.summed if 0 < number <= last)
                skipped = unsummed(ruler, others, summed, last)
            blocks = ruler.blocks(summed)
            self._gaps = ruler.between(others(0)), replace(line, nodes=2 * taper.teeth.half), skipped
        with recording():
            self._bound_crowds(composition)
        (far,), blocks = far_sums(composition, line, blocks, fade=taper.shares), line.near(blocks)
        weights = weighted(transform_row(composition, line, blocks), line, blocks)
        scale, first = 1 / arb(taper.length) ** taper.times, line.nodes - 1
        ways = fade(taper.length, taper.times, (k - first for k in blocks if k > first))
        weights = [
            w if k <= first else w * (scale * next(ways)) for k, w in zip(blocks, weights, strict=True)
        ]
        bounds = LineBounds(composition.mgf_bound(line.left), composition.mgf_bound(line.right), self._strays)
        super().__init__(composition, add, line, weights, bounds, blocks, far)

    def _bound_crowds(self, composition: Composition) -> None:
        crowd, line, nats = self._taper.crowd, self._taper.line, composition.bound_nats
        lists = {} if crowd.atom_nats is None else discrete_lists(composition, line.t, crowd.atom_nats)
        cuts, splits = dict(crowd.cuts), list[tuple[Split, int]]()
        for place, (law, count) in enumerate(composition.laws):
            if place in cuts and isinstance(law, LaplaceLoss):
                ends = Ends(law, line.t, cuts[place], line.height)
                lists[place] = ends.listed()
                splits.append((Split(ends.near, lambda height: arb(0)), count))
            elif place not in lists:
                split = law.split(line.t, crowd.reach, nats) if place in crowd.split else None
                splits.append((split or whole(law, nats), count))

        def near(u: float) -> arb:
            return math.prod((split.near(u).upper() ** count for split, count in splits), start=arb(1))

        self._few, self._many = (
            TiltedAtoms.of(composition, lists, places, crowd.atom_nats or 0.0)
            for places in (lists.keys() & crowd.apart, lists.keys() - crowd.apart)
        )
        every, self._near = self._few.total * self._many.total, near(line.t)
        ratios = sum((n * split.far(line.height) / split.near(line.t).upper() for split, n in splits), arb(0))
        strays = sum(
            (
                stray_mass(near(u), u, line.t, arb(end))
                for u, end in zip(crowd.tilts, crowd.ends, strict=True)
            ),
            arb(0),
        )
        unlisted = (1 - sum(self._few.shares, arb(0)) * sum(self._many.shares, arb(0))).abs_upper()
        self._strays = every * (self._near * (far_share(ratios) + unlisted) + strays)

    def _damped(self, distance: arb) -> arb:
        """What is left of a loss's tail, if it is at least this far from the threshold and its aliases."""
        taper = self._taper
        if not distance > 0:
            return arb(1)
        return (
            damping(taper.length, 2 * arb.pi() * distance.lower() / taper.line.period).min(arb(1)).upper()
            ** taper.times
        )

    def _close_atoms(self, x: arb, radius: arb) -> Iterator[tuple[arb, arb]]:
        """The share and distance of each atom whose crowd may be within the radius of x or of an alias."""
        few, many, (low, high) = self._few, self._many, map(arb, self._taper.crowd.ends)
        middle, half, period = (
            x - (low + high) / 2,
            (high - low) / 2 + few.slip + many.slip,
            self._line.period,
        )
        reach = half + radius
        first, last = (few.losses[end] + many.losses[end] - middle for end in (0, -1))
        least, most = ends((first - reach) / period)[0], ends((last + reach) / period)[1]
        for alias in range(math.ceil(least), math.floor(most) + 1):
            point = middle + alias * arb(period)
            for own in _between(few.losses, point - many.losses[-1] - reach, point - many.losses[0] + reach):
                centre = point - few.losses[own]
                for other in _between(many.losses, centre - reach, centre + reach):
                    yield few.shares[own] * many.shares[other], abs(many.losses[other] - centre) - half

    def left_out(self, threshold: Fraction, scale: arb) -> list[Entry]:
        line, crowded, x = self._line, arb(1), ball(threshold)
        if abs(x) < _MOST_PERIODS * line.period and self._few.losses and self._many.losses:
            radius = arb(line.period * far_angle(self._taper.length) / (2 * math.pi))
            close = (share * self._damped(gap) for share, gap in self._close_atoms(x, radius))
            crowded = sum(close, self._damped(radius))
        entries = [
            STRAYS(self._strays, line, x),
            CROWD(self._near * self._few.total * self._many.total * crowded, line, x),
        ]
        if self._gaps:
            between, first, skipped = self._gaps
            entries += [BETWEEN(between, first, x), TEETH(skipped, line, x)]
        return [entry.times(scale) for entry in entries]


def far_angle(length: int) -> float:
    """From this angle on, each averaging over ``length`` nodes gains FAR_NATS, or as much as it can."""
    return math.asin(min(2 * math.exp(FAR_NATS) / length, 1))


def _between(losses: Sequence[arb], low: arb, high: arb) -> range:
    """The places of all those exact, increasing losses that may lie from ``low`` to ``high``."""
    return range(bisect_left(losses, low.lower()), bisect_right(losses, high.upper()))
