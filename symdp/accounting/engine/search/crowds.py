"""A picture in floats of the atoms that a taper lists, each of which carries a crowd."""

import math
from fractions import Fraction

import numpy as np
from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.taper import Lists, TiltedAtoms, discrete_lists
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search.sums import atom_counts, larger_half, spread
from symdp.accounting.laws.base import as_ball
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.listed import Ends
from symdp.numeric.cells import Floats, rough_log

_MOST_PRODUCTS, MOST_SUMS = 300_000, 400_000  # to list the atoms, and to add the two lists up in floats
_ONE_LIST = 1000  # so few atoms are not worth a second list
_HEAVY_NATS = 1.0  # the atoms that are counted, to tell how far apart they are
_NARROW = 1 / 8  # a Laplace law whose sum stays within this share of that distance is part of the crowd
_CUTS = np.arange(32) / 16  # that are compared, over s
_THINNER = 4  # a cut is of use only if the density there is this many times as low
_RAY_NATS = 4.0  # the rays may add this much to the logarithm of the mass
_RAYLESS = 1e300  # a height at which the rays weigh nothing


class Rays:
    """The Laplace steps that are listed by their ends, on lines from a least ``height`` on."""

    def __init__(self, composition: Composition, places: list[int], t: float, reach: float, height: float):
        self.ends, self._parts = dict[int, Ends](), list[tuple[int, float, float]]()
        self.cuts: tuple[tuple[int, float], ...] = ()
        for place in places:
            law, count = composition.laws[place]
            assert isinstance(law, LaplaceLoss)
            self.cuts += ((place, cut := _cut(law, count, reach, height)),)
            fixed, whole = (Ends(law, t, cut, own).listed()[1] for own in (_RAYLESS, 1.0))
            self._parts.append((count, rough_log(fixed), float(whole / fixed - 1)))
        weight = sum(count * rays for count, _, rays in self._parts) / _RAY_NATS
        self.height = max(height, weight) if weight < _RAYLESS else math.inf
        for place, cut in self.cuts if self.height < _RAYLESS else ():
            law = composition.laws[place][0]
            assert isinstance(law, LaplaceLoss)
            self.ends[place] = Ends(law, t, cut, self.height)

    def log_total(self, heights: Floats) -> Floats:
        """The logarithm of their tilted mass at each height."""
        logs = (count * (fixed + np.log1p(rays / heights)) for count, fixed, rays in self._parts)
        return sum(logs, np.zeros(len(heights)))


def _cut(law: LaplaceLoss, count: int, reach: float, height: float) -> float:
    """The shortest stretch within the reach that makes the lower rays of all the steps weigh little."""
    start, best = as_ball(law.support()[0]), 0.0
    first = law.density(start)
    for cut in (float(law.s) * _CUTS).tolist():
        loss = as_ball(law.loss_at(Fraction(cut) - law.s))
        if not loss - start < reach:
            break
        density = law.density(loss)
        best = cut if _THINNER * density < first else best
        if count * density < height:
            break
    return best


def wide_laplace(
    composition: Composition, line: Line, nats: float, gap: float = math.inf
) -> tuple[list[int], float]:
    """The places of the Laplace laws that are worth listing, and about how far apart heavy atoms then are.

    ``gap`` is the distance from the threshold to the nearest atom, if a first listing has shown it.
    """
    room, laws = line.period / (2 * atom_counts(composition.discrete, _HEAVY_NATS, [line.t])[0]), []
    for place, (law, count) in enumerate(composition.laws):
        if isinstance(law, LaplaceLoss):
            low, high = map(as_ball, law.support())
            if (width := float(high - low)) > 0:
                span, heavy = (
                    min(spread(law, count, line.t, width, own), count) for own in (nats, _HEAVY_NATS)
                )
                laws.append((span * width, heavy, width, place))
    places = []
    for span, heavy, width, place in sorted(laws, reverse=True):
        if span > _NARROW * min(room, gap):
            places.append(place)
            # Its atoms fill the gaps between the others if they span them, and otherwise cluster around each.
            room = (min if room < span else max)(room / (1 + heavy), min(width, room))
    return places, room


class Listing:
    """The sums of the listed atoms: their ``losses``, and their ``shares`` of the tilted mass."""

    def __init__(self) -> None:
        self.losses, self.shares = np.zeros(1), np.ones(1)
        self.apart, self.products, self.few = frozenset[int](), 0.0, 1

    @classmethod
    def of(cls, composition: Composition, t: float, rays: Rays, nats: float) -> "Listing | None":
        """Those of the discrete laws and of the rays, unless they are too many."""
        if sum(atom_counts([step], nats, [t])[1] for step in composition.discrete) > _MOST_PRODUCTS:
            return None
        lists: Lists = discrete_lists(composition, t, nats)
        lists |= {place: ends.listed() for place, ends in rays.ends.items()}
        places, listing = sorted(lists), cls()
        steps = [(lists[place][0], composition.laws[place][1]) for place in places]
        together = atom_counts(steps, nats, [0])
        many = range(len(steps)) if together[0] <= _ONE_LIST else larger_half(steps, nats, [0])
        counts = [
            atom_counts([step for k, step in enumerate(steps) if (k in many) == own], nats, [0])
            for own in (False, True)
        ]
        listing.apart = frozenset(place for k, place in enumerate(places) if k not in many)
        listing.products = counts[0][1] + counts[1][1]
        if together[1] < listing.products:
            listing.apart, listing.products = frozenset(), together[1]
        if listing.products > _MOST_PRODUCTS or together[0] > 4 * MOST_SUMS:
            return None
        first, second = (
            TiltedAtoms.of(composition, lists, own, nats)
            for own in (listing.apart, lists.keys() - listing.apart)
        )
        listing.few = len(first.losses)
        if not 0 < listing.few * len(second.losses) <= MOST_SUMS:
            return None
        shares = np.multiply.outer(_floats(first.shares), _floats(second.shares)).ravel()
        heavy = shares > math.exp(-nats) / len(shares)
        listing.losses = np.add.outer(_floats(first.losses), _floats(second.losses)).ravel()[heavy]
        listing.shares = shares[heavy]
        return listing

    def distances(self, centre: float, period: float) -> Floats:
        """From each loss to the centre, or to the nearest of its aliases."""
        turns = (centre - self.losses) / period
        return np.asarray(period * np.abs(turns - np.round(turns)))


def _floats(balls: list[arb]) -> Floats:
    return np.array([*map(float, balls)])
