"""The Gaussian mechanism on a Poisson sample that is cut down to a greatest batch size."""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from fractions import Fraction
from typing import Any

from flint import arb

from symdp.accounting.laws.base import ClosedForm, Law
from symdp.accounting.laws.lattice import noiseless
from symdp.accounting.laws.moments import OfLaw
from symdp.accounting.laws.product import Product
from symdp.accounting.laws.truncation import CappedSample, Displacing, Truncation
from symdp.accounting.laws.truncation_witness import best_opposed
from symdp.errors import InputError
from symdp.mechanisms.base import (
    ADD_REMOVE,
    LEAST_RATE,
    REPLACE_ONE,
    REPLACE_SPECIAL,
    Aim,
    Mechanism,
    poisson_assumption,
    read_noise,
    read_rate,
)
from symdp.mechanisms.fixed_size_gaussian import FixedSizeGaussian
from symdp.mechanisms.gaussian import Gaussian
from symdp.mechanisms.grouping import GroupLeak, check_fits, displacing, sampled_chances, sampled_gaussian
from symdp.numeric.balls import ball, bits_for, ends, precision
from symdp.numeric.digits import to_decimal
from symdp.numeric.exact import Extended, Number, shown, whole

MAX_BATCH = 10**8
MAX_SIZE = 10**15
BEST, PUBLISHED = PAIRS = ("best", "published")

NEIGHBOUR_SHIFT = {ADD_REMOVE: 0, REPLACE_SPECIAL: 1, REPLACE_ONE: 2}
"""How far, in clipping norms, the neighbour's record can move a full batch's sum by displacing another."""

_OPPOSITE_NEIGHBOUR = {ADD_REMOVE: None, REPLACE_SPECIAL: 0, REPLACE_ONE: -1}
_LEAST_DELTA = 1e-40  # The grid of an attained run resolves no rarer outputs than this.
_RARE = Fraction(1, 10**9)  # For a group, an overflow that is this rare is better added to delta.
_SPARE_DIGITS = 8  # Rounding a rate must not show in a delta, which magnifies it by about log(1/delta).


def truncation_excess(full: arb, unsampled: arb) -> arb:
    """How far the pair's delta is above an attained one, if the others fill the batch with chance ``full``.

    Both are near the delta of plain Poisson sampling, whose rate is 1 - ``unsampled``.
    Claim: ``accounting.truncation-excess``.
    """
    return full + full / unsampled


@dataclass(frozen=True, init=False, repr=False)
class TruncatedGaussian(Mechanism):
    """Gaussian noise on a Poisson sample of ``dataset_size`` records, cut at random to ``max_batch_size``.

    Under add/remove, ``dataset_size`` counts the larger neighbour: the data set that has the record.

    Where a batch can overflow, the step is not tight, except under add/remove at a rate of 1. ``pair``
    chooses the guarantee. "best" is the least that symdp can prove. "published" is the looser pair of
    distributions with which dp_accounting implements Ganesh (2025, arXiv:2508.15089).
    """

    kind = "truncated_gaussian"
    noise_multiplier: Fraction
    sample_rate: Fraction
    dataset_size: int
    max_batch_size: int
    pair: str

    def __init__(
        self,
        noise_multiplier: Number,
        sample_rate: Number,
        dataset_size: Number,
        max_batch_size: Number,
        *,
        relation: str = ADD_REMOVE,
        pair: str = BEST,
    ) -> None:
        self._set(
            relation,
            noise_multiplier=read_noise(noise_multiplier),
            sample_rate=read_rate(sample_rate),
            dataset_size=whole(dataset_size, "dataset_size", 0, MAX_SIZE),
            max_batch_size=whole(max_batch_size, "max_batch_size", 0, MAX_BATCH),
            pair=str(pair).strip().lower(),
        )
        if self.pair not in PAIRS:
            raise InputError(f"pair = {shown(pair)} is not known. Use one of: {', '.join(PAIRS)}.")
        if self.noise_multiplier == 0:
            raise InputError(
                "noise_multiplier = 0 is not supported with truncated sampling. Give a value above 0."
            )

    @property
    def _overflows(self) -> bool:
        return self.sample_rate > 0 and 0 < self.max_batch_size < self.dataset_size

    @property
    def _sample(self) -> CappedSample:
        return CappedSample(self.sample_rate, self.dataset_size, self.max_batch_size)

    @property
    def _neighbour_shift(self) -> int:
        return NEIGHBOUR_SHIFT[REPLACE_ONE if self.pair == PUBLISHED else str(self.relation)]

    def _poisson(self, rate: Fraction) -> Law | None:
        return Gaussian(self.noise_multiplier, rate, relation=str(self.relation)).law()

    @property
    def _fixed_size(self) -> FixedSizeGaussian:
        """What the step is at a rate of 1, where every batch is full."""
        sizes = self.dataset_size, self.max_batch_size
        return FixedSizeGaussian(self.noise_multiplier, *sizes, relation=str(self.relation))

    def law(self) -> Law | None:
        if 0 in (self.dataset_size, self.max_batch_size):
            return None
        plain = self._poisson(self.sample_rate)
        if not self._overflows:
            return plain
        mu = 1 / self.noise_multiplier
        displacing = Displacing(2 * mu, self._neighbour_shift * mu, self._sample)
        if self.sample_rate == 1:
            return displacing if self.pair == PUBLISHED else self._fixed_size.law()
        assert isinstance(plain, ClosedForm)
        return Truncation(plain, displacing)

    @property
    def tight(self) -> bool:
        return not self._overflows or (self.sample_rate == 1 and not self._neighbour_shift)

    def excess(self) -> Extended:
        if self.tight or self.sample_rate == 1:
            return super().excess()
        with precision(bits_for(_SPARE_DIGITS)):
            return ends(truncation_excess(self._sample.full_batch()[1], ball(1 - self.sample_rate)))[1]

    def attained(self, aim: Aim, count: int) -> Sequence[Law | None]:
        """If the other records contribute 0, the step is Poisson's at the chance of being in the batch.

        That chance may be rounded down: putting fresh noise in the place of some outputs does just that.
        Where batches are often full, a record that opposes the others leaks more.
        """
        if self.tight:
            return (self.law(),)
        if self.sample_rate == 1:
            return self._fixed_size.attained(aim, count)
        digits = aim.digits + _SPARE_DIGITS
        with precision(2 * bits_for(digits)):
            rate = Fraction(to_decimal(ends(self._sample.included())[0], digits, "down"))
        plain = self._poisson(rate) if rate >= LEAST_RATE else None
        sigmas = 2 * math.ceil(math.sqrt(-math.log(min(max(aim.delta, _LEAST_DELTA), 1e-3)) / 2))
        neighbour = _OPPOSITE_NEIGHBOUR[str(self.relation)]
        opposed = best_opposed(self.noise_multiplier, self._sample, neighbour, sigmas, aim.direction == "add")
        return (opposed, plain) if opposed else (plain,)

    def seen_by_group(self, size: int) -> GroupLeak:
        """Cut the sample by random priorities: each sampled record of the group displaces at most one."""
        if 0 in (self.dataset_size, self.max_batch_size):
            return GroupLeak(None)
        check_fits(size, self.dataset_size)
        if not self._overflows:
            return GroupLeak(sampled_gaussian(size, self.sample_rate, self.noise_multiplier, self.relation))
        if self.sample_rate == 1:
            return self._fixed_size.seen_by_group(size)
        rate, noise = self.sample_rate, self.noise_multiplier
        crowded = displacing(sampled_chances(size, rate), noise, self.relation)
        if size > self.max_batch_size:
            return crowded
        # Unless the others leave too little room for the whole group, nothing is cut.
        others = CappedSample(rate, self.dataset_size - size + 1, self.max_batch_size - size + 1)
        with precision(bits_for(_SPARE_DIGITS)):
            chance = ends(others.full_batch()[1].max(ball(LEAST_RATE)))[1]
        if chance > _RARE:
            return crowded
        plain = sampled_gaussian(size, rate, noise, self.relation)
        assert plain is not None and crowded.law is not None
        revealed = noiseless(Fraction(to_decimal(chance, 3, "up")), replace=True)
        return GroupLeak.between(Product(((plain, 1), (revealed, 1))), moments=OfLaw(crowded.law))

    def assumptions(self) -> list[str]:
        lines = poisson_assumption(self.sample_rate)
        lines.append("A sample that is too large is cut to the greatest batch size uniformly at random.")
        if self.relation == ADD_REMOVE:
            lines.append(
                "The data set size (dataset_size) counts the larger neighbour, which has the record."
            )
        else:
            lines.append("The data set size counts the records of either neighbour, a null record included.")
        if self.pair == PUBLISHED:
            lines.append("The guarantee is that of the published pair, as dp_accounting computes it.")
        return lines

    def as_json(self) -> dict[str, Any]:
        """The kind and the parameters. The default ``pair`` is left out, so earlier releases read it."""
        return {key: value for key, value in super().as_json().items() if (key, value) != ("pair", BEST)}


def changed(
    step: TruncatedGaussian, *, dataset_size: int | None = None, pair: str | None = None
) -> TruncatedGaussian:
    """The same step with another size or another pair."""
    size = step.dataset_size if dataset_size is None else dataset_size
    settings = step.noise_multiplier, step.sample_rate, size, step.max_batch_size
    return TruncatedGaussian(*settings, relation=str(step.relation), pair=pair or step.pair)
