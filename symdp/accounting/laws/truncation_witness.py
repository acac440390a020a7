"""What one run with truncated batches is proved to leak, if its record works against all the others.

Every other record contributes (-1, 0), and the record contributes (c, s) with c^2 + s^2 = 1. Add the batch
size to the first coordinate of the sum. It then holds the number of empty places, plus c if the record took
one of them, or plus 1 + c if it displaced another record. The number of empty places is random and hides the
record, so the best c depends on how often the batch is full. The output is put in the cells of a grid, and
cells with about the same loss are merged. That is post-processing, so the finite pair is attained.
"""

import math
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from functools import cache, lru_cache
from itertools import pairwise, product

import numpy as np
from flint import arb, ctx

from symdp.accounting.laws.finite import Outcomes
from symdp.accounting.laws.normal import normal_tail
from symdp.accounting.laws.truncation import CappedSample, binomial_tails
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import Floats, rough_log
from symdp.numeric.ledger import Term, widened
from symdp.numeric.turns import cached_property

_TRIANGLES = (0, 1, 1), (7, 24, 25), (3, 4, 5), (15, 8, 17), (1, 0, 1)
_ANGLES = [(Fraction(c, r), Fraction(s, r)) for c, s, r in _TRIANGLES]
_LEAST_NOISE = Fraction(1, 20)  # Below this the grid has too many cells.
_MOST_SIZES, _SIZES_PER_SIGMA = 1000, 20  # Batch sizes that may be summed over, and that the noise blurs.
_LEAST_FULL = 0.05  # If batches are full less often, displacing adds under a percent to the leak.
_CELLS_PER_SIGMA = 3  # At least: cells then lose under a percent of the Fisher information.
_LOSS_STEP = 0.1  # Cells are merged within this many standard deviations, or this share of a large loss.
_BITS_STEP = 128  # Precisions are rounded up to this, so that the masses are computed only a few times.


def far_share(far: arb, gap: arb, noise: arb) -> arb:
    """Bound what outputs of mass ``far`` put below a point, if their means are ``gap`` or more above."""
    return far * (gap / (noise * arb(2).sqrt())).erfc() / 2


EMPTY_BATCHES = Term("batches far from full", "accounting.truncation-far-batches", bound=far_share)


class _Axis:
    """Cells of one coordinate, which reach ``sigmas`` standard deviations past ``low`` and ``high``."""

    def __init__(self, noise: Fraction, sigmas: int, low: Fraction, high: Fraction) -> None:
        # A power of 2, so that edges and whole-numbered means have few distinct distances.
        width = Fraction(2) ** math.floor(math.log2(noise / _CELLS_PER_SIGMA))
        first, last = math.floor((low - sigmas * noise) / width), math.ceil((high + sigmas * noise) / width)
        self.edges = [k * width for k in range(first, last + 1)]
        self._places, self._width = range(first, last + 1), width
        self._tail = cache(lambda gap, parts: normal_tail(ball(width / noise) * gap / parts))

    def masses(self, mean: Fraction) -> list[arb]:
        """The mass of each cell under noise around ``mean``. Each is found from its nearer tail."""
        place, parts = (mean / self._width).as_integer_ratio()
        gaps = [k * parts - place for k in self._places]
        tails = ((1, -self._tail(x, parts)) if x > 0 else (0, self._tail(-x, parts)) for x in gaps)
        signed = [(0, arb(0)), *tails]
        return [(one - zero) + (b - a) for (zero, a), (one, b) in pairwise([*signed, (1, arb(0))])]


@dataclass(frozen=True)
class Opposed(Outcomes):
    """The pair above. The neighbour holds ``neighbour`` times the record, or nothing if that is None."""

    noise: Fraction
    sample: CappedSample
    angle: tuple[Fraction, Fraction]
    neighbour: int | None
    sigmas: int

    def with_room(self, shift: Fraction, along: _Axis, most: int) -> list[arb]:
        """The first coordinate's masses where the others leave room. Needs ``shift`` >= -1, rate < 1.

        Batches with more than ``most`` empty places fall in the last cell, but for an error term.
        """
        masses = [arb(0)] * (len(along.edges) + 1)
        rate, others, batch = self.sample.rate, self.sample.size - 1, self.sample.batch
        for empty in range(1, min(most, batch) + 1):
            k = batch - empty
            chance = arb.bin_uiui(others, k) * ball(rate) ** k * ball(1 - rate) ** (others - k)
            masses = [
                old + chance * new for old, new in zip(masses, along.masses(empty + shift), strict=True)
            ]
        if most >= batch:
            return masses
        far = binomial_tails(others, rate, batch - most)[0]
        error = EMPTY_BATCHES(far, ball(most - along.edges[-1]), ball(self.noise))
        return [widened(mass, error) for mass in (*masses[:-1], masses[-1] + far)]

    def _cases(self) -> list[tuple[list[arb], list[arb]]]:
        """For each coordinate, the cells' masses: without the record, with it, and with its neighbour."""
        (c, s), noise, rate = self.angle, self.noise, ball(self.sample.rate)
        along = _Axis(noise, self.sigmas, Fraction(0), 1 + abs(c))
        across = _Axis(noise, self.sigmas, min(self.neighbour or 0, 0) * s, s)
        most = math.ceil(along.edges[-1] + noise * math.sqrt(2 * math.log(2) * ctx.prec))
        full, displaces = self.sample.full_batch()[1], self.sample.displaces()
        with_room = cache(lambda shift: self.with_room(shift, along, most))

        def case(room: arb, packed: arb, times: int, displaced: int) -> tuple[list[arb], list[arb]]:
            """Those masses if the batch has ``times`` the record, given these chances of that."""
            parts = zip(with_room(times * c), along.masses(displaced + times * c), strict=True)
            first = [room * one + full * packed * other for one, other in parts]
            return first, across.masses(times * s) if s else [arb(1)]

        other = case(rate, displaces, self.neighbour or 0, self.neighbour is not None)
        return [case(1 - rate, 1 - displaces, 0, 0), case(rate, displaces, 1, 1), other]

    def cells(self) -> list[tuple[arb, arb]]:
        """The masses of every cell under P and Q."""
        out, inside, other = ([a * b for a, b in product(*case)] for case in self._cases())
        return [(a + b, a + d) for a, b, d in zip(out, inside, other, strict=True)]

    @cached_property
    def _sketch(self) -> Floats:
        """Three rows to plan with: each cell's loss, and its masses under P and Q."""
        with precision(_BITS_STEP):
            rows = [(first, [mass.rad() for mass in first], second) for first, second in self._cases()]
            logs = [[np.array([*map(rough_log, row)]) for row in case] for case in rows]
        sizes, blurs = (np.array([np.add.outer(case[k], case[2]).ravel() for case in logs]) for k in (0, 1))
        masses, blurs = (np.logaddexp(own[0], own[1:]) for own in (sizes, blurs))
        # The case without the record is in both, and would hide a small loss.
        losses = np.subtract(*np.logaddexp(0, sizes[1:] - sizes[0]))
        resolved = (blurs + math.log(2) < masses).all(axis=0)
        return np.array([np.where(resolved, losses, math.nan), *np.exp(masses)])

    def mean_loss(self, add: bool) -> float:
        """One direction's Kullback-Leibler divergence, or NaN if some cell's mass is not resolved."""
        losses, *masses = self._sketch
        return float(-masses[1] @ losses if add else masses[0] @ losses)

    @cached_property
    def groups(self) -> Sequence[Sequence[int]]:
        """The cells that make up each outcome."""
        losses, masses, _ = self._sketch
        scale = min(math.sqrt(masses @ losses**2), 1)
        groups = defaultdict(list)
        for cell, key in enumerate(np.rint(np.arcsinh(losses / scale) / _LOSS_STEP).tolist()):
            groups[key].append(cell)
        return list(groups.values())

    def outcomes(self) -> Sequence[tuple[arb, arb]]:
        return _outcomes(self, _BITS_STEP * math.ceil(ctx.prec / _BITS_STEP))


@lru_cache(maxsize=64)
def _outcomes(law: Opposed, bits: int) -> list[tuple[arb, arb]]:
    with precision(bits):
        p, q = zip(*law.cells(), strict=True)
        return [(sum((p[i] for i in own), arb(0)), sum((q[i] for i in own), arb(0))) for own in law.groups]


@lru_cache(maxsize=64)
def best_opposed(
    noise: Fraction, sample: CappedSample, neighbour: int | None, sigmas: int, add: bool
) -> Opposed | None:
    """The most revealing such run, or None where it would gain too little or cost too much."""
    sizes = min(sample.batch, int(_SIZES_PER_SIGMA * noise))
    with precision(_BITS_STEP):
        if noise < _LEAST_NOISE or sizes > _MOST_SIZES or sample.full_batch()[1] < _LEAST_FULL:
            return None
    # In the add direction it can pay for the neighbour's record to be the one that opposes the others.
    mirrored = [(-c, s) for c, s in _ANGLES if c and add and neighbour is not None]
    laws = (Opposed(noise, sample, angle, neighbour, sigmas) for angle in _ANGLES + mirrored)
    resolved = (law for law in laws if law.mean_loss(add) > 0)
    return max(resolved, key=lambda law: law.mean_loss(add), default=None)
