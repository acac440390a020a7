"""The contour integral along a hyperbola that opens to the right. Best for few steps and heavy tails.

Each law is a sum of pieces exp(z shift) R(z) with R bounded in a sector, so M is a sum of such terms.
A term whose shift is below the threshold x decays along the hyperbola. Any other term has no mass below x,
and its integral is the sum of its residues.
"""

import math
from bisect import bisect_left
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial, reduce
from itertools import product
from operator import mul

from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import ROUNDED, Atoms, Discretes, atoms_of
from symdp.accounting.engine.methods.hyperbola import Growth, cutoff_bound, edge_error
from symdp.accounting.engine.methods.vertical import pole_share
from symdp.accounting.laws.base import FINE_POINTS, Piece, SeriesPiece, as_ball
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.rays import Hyperbola, RayRule
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log
from symdp.numeric.expsums import add_rows, multiply_rows
from symdp.numeric.ledger import Term, widened

EDGES = Term("edges of the hyperbola's strip", "accounting.bound.hyperbola-edges", bound=edge_error)
CUTOFF = Term("nodes beyond the last", "accounting.bound.hyperbola-cutoff", bound=cutoff_bound)

_BOUND_NATS = 2  # each sector bound is right to exp(-2)/steps, so their product to 15%
_MOST_STRIDES = 16  # products in a row, each of which may widen a complex ball by half a bit
_DEAD_NATS = 3  # nodes are left out this far below the error from the strip's edges
_CLEARANCE = 16  # a threshold is moved by this many radii, so that the comparison is then decided
_CLEARANCE_BITS = 8  # and by this many bits above the last, for what the subtraction itself rounds


@dataclass(frozen=True)
class Bend:
    """The recipe: a hyperbola, the relative accuracy exp(-nats) of pieces, and the absolute one of atoms."""

    contour: Hyperbola
    nats: float
    atom_nats: float
    bits: int

    def curve(self, composition: Composition, add: bool) -> "BentCurve":
        return BentCurve(composition, add, self)


@dataclass(frozen=True)
class _Option:
    """One term of one factor of M: its shift, and its values at the nodes."""

    shift: arb
    row: Callable[[], list[acb]]


def split_laws(composition: Composition) -> tuple[Discretes, list[tuple[Sequence[Piece], int]]]:
    """The discrete laws, and the pieces of the others, each with its count."""
    return composition.discrete, [(law.pieces(), count) for law, count in composition.continuous]


def remove_atoms(discretes: Discretes, add: bool, nats: float) -> Atoms:
    """The atoms that matter in one direction, written as losses and masses of the remove direction."""
    atoms = atoms_of(discretes, add, nats)
    return (
        Atoms([(-loss, mass * (-loss).exp()) for loss, mass in atoms.points], atoms.errors) if add else atoms
    )


def term_shifts(pieces: Sequence[Piece], count: int) -> list[arb]:
    """The shift of each term of a law's power."""
    first, last = pieces[0].shift(), pieces[-1].shift()
    return [(count - k) * first + k * last for k in range(count + 1 if len(pieces) > 1 else 1)]


class _Waves:
    """The sum of weights[k] exp(-x points[k]). Where x moves in equal strides, as it does on a lattice, each
    term follows from the last by one product."""

    def __init__(self, weights: list[acb], points: list[acb]) -> None:
        self._weights, self._points = weights, points
        self._x, self._stride, self._strides = arb.nan(), arb.nan(), 0
        self._terms: list[acb] = []
        self._ratios: list[acb] = []

    def _exponentials(self, x: arb, start: int, end: int) -> list[acb]:
        back = -x
        return [(z * back).exp() for z in self._points[start:end]]

    def __call__(self, x: arb, count: int) -> acb:
        """The sum of the first ``count`` terms."""
        stride, terms = x - self._x, []
        again = stride == self._stride  # only if both are exact
        if not again:
            self._ratios = []
        elif self._strides < _MOST_STRIDES:
            known = self._terms[:count]
            self._ratios += self._exponentials(stride, len(self._ratios), len(known))
            terms = list(map(mul, known, self._ratios))
        done = len(terms)
        terms += map(mul, self._weights[done:count], self._exponentials(x, done, count))
        # A curve may be kept after Ctrl-C, so the terms change only together with their x.
        self._x, self._terms, self._stride, self._strides = x, terms, stride, self._strides + 1 if done else 0
        return sum(terms, acb(0))


class BentCurve:
    """delta(epsilon) from the pieces' values on a hyperbola, computed once."""

    method = "bent contour"

    def __init__(self, composition: Composition, add: bool, bend: Bend) -> None:
        self.bits, self._add, self._contour = bend.bits, add, bend.contour
        contour, (discretes, laws) = bend.contour, split_laws(composition)
        if not (laws and all(pieces for pieces, _ in laws)):
            raise ValueError("the bent contour needs a law that is not discrete, and pieces for each such")
        if any(contour.vertex >= piece.greatest_tilt for pieces, _ in laws for piece in pieces):
            raise ValueError(f"the vertex {contour.vertex} is too far right for a piece of this loss")
        with precision(bend.bits):
            self._greatest = composition.greatest(add)
            self._atoms = remove_atoms(discretes, add, bend.atom_nats)
            self._points = [contour.vertex + zeta for zeta in contour.offsets()]
            rules = [
                [RayRule(RaySketch(piece, contour.vertex, contour.omega, bend.nats)) for piece in pieces]
                for pieces, _ in laws
            ]
            bounds = [
                [rule.sector_bound(math.log(composition.steps) + _BOUND_NATS) for rule in own]
                for own in rules
            ]
            self._growth = Growth.of(contour.vertex, self._atoms, laws, bounds)
            factors = [
                [_Option(at, cache(partial(self._shifted, at, mass))) for at, mass in self._atoms.points]
            ]
            fine = cache(partial(_fine_points, bend))
            for (pieces, count), own in zip(laws, rules, strict=True):
                rows = [
                    multiply_rows([_along(piece, rule, bend, fine), self._shifted(piece.shift(), arb(1))])
                    for piece, rule in zip(pieces, own, strict=True)
                ]
                options, monomial = enumerate(term_shifts(pieces, count)), cache(partial(_monomial, rows))
                factors.append(
                    [
                        _Option(shift, cache(partial(_binomial_row, monomial, count, k)))
                        for k, shift in options
                    ]
                )
            terms = [(sum((option.shift for option in term), arb(0)), term) for term in product(*factors)]
            self._terms = sorted(terms, key=lambda term: term[0].mid())
            self._least_shift = sum((count * pieces[0].shift() for pieces, count in laws), arb(0))
            step, omega = arb(contour.step), arb(contour.omega)
            factor = step * contour.scale / arb.pi()
            self._kernel = [
                acb(omega, k * step).cos() / (z * (z + 1)) * factor for k, z in enumerate(self._points)
            ]
            self._kernel[0] /= 2
            self._sums, self._waves = {0: [acb(0)] * contour.nodes}, dict[int, _Waves]()
            self._advances = [float(z.real) - contour.vertex for z in self._points]
            self._dead_nats = 2 * math.pi * contour.omega / contour.step + _DEAD_NATS
            self._dead_nats += rough_log(self._growth.within(None) / self._growth.at_vertex)
            self._shares = [self._pole_share(pole) for pole in (0, -1)]

    def _shifted(self, shift: arb, mass: arb) -> list[acb]:
        return [(z * shift).exp() * mass for z in self._points]

    def _pole_share(self, pole: int) -> arb:
        contour = self._contour
        sine = (pole - arb(contour.vertex)) / contour.scale + arb(2 * contour.omega).sin()
        if pole > contour.vertex or sine < 0:
            return pole_share(1 if pole > contour.vertex else -1, arb(0), self._add)
        phase = 2 * arb.pi() * (sine.asin() - contour.omega) / contour.step
        return pole_share(0, phase, self._add) if sine > 0 else arb.nan()

    def _sum_of_first(self, count: int) -> list[acb]:
        if count not in self._sums:
            done = max(known for known in self._sums if known < count)
            rows = (multiply_rows([option.row() for option in term]) for _, term in self._terms[done:count])
            self._sums[count] = reduce(add_rows, rows, self._sums[done])
        return self._sums[count]

    def _residues(self, x: arb) -> arb:
        """What the poles add. Where a law has two pieces, the pole at 0 lies right of the strip, so that
        only the terms' total matters. At -1 the second piece is 0, and the least term has all the residue.
        """
        total, dropped = arb(0), pole_share(1, arb(0), self._add)
        for loss, mass in self._atoms.points:
            shift = loss + self._least_shift
            at_zero, at_minus_one = (
                share if shift < x else dropped if shift > x else share.union(dropped)
                for share in self._shares
            )
            total += mass * (at_zero - at_minus_one * (x - loss).exp())
        return total

    def __call__(self, epsilon: Fraction) -> arb:
        with precision(self.bits):
            if self._greatest is not None and ball(epsilon) >= as_ball(self._greatest):
                return arb(0)
            wanted = ball(-epsilon if self._add else epsilon)
            # A threshold too near a shift to tell the side is moved down, and the move is paid for.
            slip = _CLEARANCE * max((shift.rad() for shift, _ in self._terms), default=arb(0)) + wanted.rad()
            for x in (
                wanted,
                wanted - slip - arb(2) ** (_CLEARANCE_BITS - self.bits) * (1 + abs(wanted).upper()),
            ):
                below = [bool(shift < x) for shift, _ in self._terms]
                kept = sum(below)
                if all(below[:kept]) and all(shift > x for shift, _ in self._terms[kept:]):
                    scale = (-x).exp() if self._add else arb(1)
                    value = self._integral(x, kept, scale) + self._residues(x) * scale
                    moved = () if x is wanted else (ROUNDED(wanted - x),)
                    return widened(value, *self._atoms.errors, *moved)
            return arb.nan()

    def _integral(self, x: arb, kept: int, scale: arb) -> arb:
        if not kept:
            return arb(0)
        if kept not in self._waves:
            self._waves[kept] = _Waves(list(map(mul, self._kernel, self._sum_of_first(kept))), self._points)
        gaps = [x - shift for shift, _ in self._terms[:kept]]
        reach = min(gap.lower() for gap in gaps), max(gap.upper() for gap in gaps)
        # A threshold far from every shift damps the later nodes below the other errors.
        # The cut-off bounds them.
        alive = bisect_left(self._advances, self._dead_nats, key=partial(mul, float(reach[0]))) + 2
        contour = replace(self._contour, nodes=min(alive, self._contour.nodes))
        value = self._waves[kept](x, contour.nodes)
        factor = scale * (-self._contour.vertex * x).exp()
        errors = (term(contour, self._growth, reach).times(factor) for term in (EDGES, CUTOFF))
        return widened(value.real * scale, *errors)


def _fine_points(bend: Bend) -> list[acb]:
    with precision(FINE_POINTS * bend.bits):
        vertex = arb(bend.contour.vertex)
        return [zeta + vertex for zeta in bend.contour.offsets()]


def _along(piece: Piece, rule: RayRule, bend: Bend, fine: Callable[[], list[acb]]) -> list[acb]:
    """The piece's transform at each node."""
    if isinstance(piece, SeriesPiece):
        return piece.transform(fine(), bend.nats)
    return rule.along(bend.contour, bend.nats)


def _monomial(rows: list[list[acb]], first: int, last: int) -> list[acb]:
    """The product of these powers of the first piece and the last."""
    factors = [
        [value**power for value in row] for row, power in ((rows[0], first), (rows[-1], last)) if power
    ]
    return multiply_rows(factors) if factors else [acb(1)] * len(rows[0])


def _binomial_row(monomial: Callable[[int, int], list[acb]], count: int, k: int) -> list[acb]:
    """Term k of a law's power. Powers are dear, so it is a product of two monomials that many terms share."""
    if k == 0:
        return monomial(count, 0)
    stride, choices = math.isqrt(count), acb(arb.bin_uiui(count, k))
    last = k % stride
    first = min(stride - 1 - last, count - k)
    parts = zip(monomial(count - k - first, k - last), monomial(first, last), strict=True)
    return [long * short * choices for long, short in parts]
