"""Sums of many exponentials at equally spaced points, arranged as matrix products that run in C.

A complex ball is a rectangle, and each product can widen it by a factor of sqrt(2). So nothing here
multiplies in a long chain: every power is reached in a logarithmic number of products.
"""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from itertools import chain, compress, islice, repeat
from operator import add, le, mul

from flint import acb, acb_mat, arb, ctx

from symdp.numeric.balls import precision
from symdp.numeric.limbs import limb_sums

_BASE = 32  # of the digits of a block's start: their tables cost as much as a few rows of exponentials
_BALL_BYTES = 250  # a complex ball as a Python object and in a matrix, without its mantissas
_BYTES_PER_BLOCK = 30_000_000  # the matrices of one product
_LEAST_BLOCK = 64  # terms; their matrices stay in the cache, which is quickest
_MANY_STEPS = 40  # unless they have more rows than this, and Arb multiplies them in blocks of integers
_SHORT_BITS, _LEAST_SHORT = 128, 16  # Arb is twice as quick up to these bits; fewer terms do not repay a row
# Turning terms and sums into limbs and back costs as much as about so many products of each.
_LEAST_TERMS, _LEAST_SUMS = 16, 100
_LEAST_PAIRS = 10_000  # of a term and a sum: NumPy's overhead is a millisecond


@dataclass(frozen=True)
class Blocks:
    """Some of the integers k >= 0: ``length`` in a row from each of the increasing ``starts``."""

    starts: tuple[int, ...]
    length: int

    def __post_init__(self) -> None:
        if not all(map(le, (0, *map(add, self.starts, repeat(self.length))), self.starts)):
            raise ValueError("blocks must not start below 0, overlap or be out of order")

    @classmethod
    def of(cls, count: "int | Blocks") -> "Blocks":
        """The integers below a count. Blocks stay as they are."""
        return count if isinstance(count, Blocks) else cls((0,), count)

    def __iter__(self) -> Iterator[int]:
        return chain.from_iterable(range(start, start + self.length) for start in self.starts)

    def __len__(self) -> int:
        return len(self.starts) * self.length

    @property
    def stop(self) -> int:
        """One more than the last."""
        return self.starts[-1] + self.length

    @property
    def unbroken(self) -> bool:
        """Whether no integer between the first and the last is missing."""
        return self.stop - self.starts[0] == len(self)


def _powers_of(ratios: Sequence[acb], count: int) -> list[Sequence[acb]]:
    """Rows k = 1, ..., count of ratios**k, entry by entry."""
    rows = [ratios]
    for k in range(2, count + 1):
        rows.append(list(map(mul, rows[k // 2 - 1], rows[(k - 1) // 2])))
    return rows


def _power_rows(first: Sequence[acb], ratios: Sequence[acb], count: int) -> list[Sequence[acb]]:
    """Rows k = 0, ..., count - 1 of first * ratios**k, entry by entry."""
    rows = [first]
    while len(rows) < count:
        ratios = list(map(mul, ratios, ratios)) if len(rows) > 1 else ratios
        rows += [list(map(mul, row, ratios)) for row in rows[: count - len(rows)]]
    return rows


def _dot_products(first: Sequence[Sequence[acb]], second: Sequence[Sequence[acb]]) -> list[acb]:
    """The dot product of each of the first rows with each of the second, which change fastest."""
    size = len(first[0])
    left = acb_mat(len(first), size, list(chain.from_iterable(first)))
    right = acb_mat(size, len(second), list(chain.from_iterable(zip(*second, strict=True))))
    return list((left * right).entries())


def power_sums(weights: Sequence[acb], ratios: Sequence[acb], count: int) -> list[acb]:
    """The sums over j of weights[j] * ratios[j]**k, for k = 0, ..., count - 1.

    With k = g m + b for 0 < b <= m, this is a matrix of giant steps (g) times a matrix of baby steps (b).
    """
    total = [acb(0)] * (count - 1)
    if total:
        giants = math.isqrt(len(total))
        babies = -(-len(total) // giants)
        most = _BYTES_PER_BLOCK // ((babies + giants) * (_BALL_BYTES + ctx.prec // 2))
        block = max(_LEAST_BLOCK, most if giants > _MANY_STEPS else 0)
        for start in range(0, len(weights), block):
            baby = _powers_of(ratios[start : start + block], babies)
            sums = _dot_products(_power_rows(weights[start : start + block], baby[-1], giants), baby)
            total = add_rows(total, sums) if start else sums[: len(total)]
    return [sum(weights, acb(0)), *total]


def _by_digits(
    weights: Sequence[acb], rates: Sequence[acb], starts: Sequence[int]
) -> Iterator[Sequence[acb]]:
    """The rows weights[j] * exp(start rates[j]), from a table of powers for each digit of the start.

    Neighbouring starts share their leading digits, and so most of their products.
    """
    units = [1]
    while _BASE * units[0] <= max(starts):
        units.insert(0, _BASE * units[0])
    tables = [
        _power_rows([acb(1)] * len(rates), [(rate * unit).exp() for rate in rates], _BASE) for unit in units
    ]
    known: list[tuple[int, Sequence[acb]]] = [(-1, weights)] * len(units)
    for start in starts:
        row = weights
        for place, (unit, table) in enumerate(zip(units, tables, strict=True)):
            if known[place][0] != (leading := start // unit):
                known[place] = leading, list(map(mul, row, table[leading % _BASE]))
            row = known[place][1]
        yield row


def _in_limbs(weights: Sequence[acb], rates: Sequence[acb], blocks: Blocks, log_error: float) -> list[acb]:
    """The sums, or nothing if limbs do not apply."""
    starts: Sequence[int] = blocks.starts
    length = blocks.length
    if blocks.unbroken:
        length = 1 << (len(blocks).bit_length() // 2)
        starts = range(starts[0], blocks.stop, length)
    return (limb_sums(weights, rates, starts, length, log_error) or [])[: len(blocks)]


def exponential_sums(
    weights: Sequence[acb], rates: Sequence[acb], blocks: Blocks, log_error: float = -math.inf
) -> list[acb]:
    """The sums over j of weights[j] * exp(k rates[j]), for each k of the blocks.

    Many are much quicker if an error of exp(``log_error``) will do.
    """
    if not weights:
        return [acb(0)] * len(blocks)
    many = len(weights) >= _LEAST_TERMS and len(blocks) >= max(_LEAST_SUMS, _LEAST_PAIRS / len(weights))
    if many and log_error > -math.inf and (row := _in_limbs(weights, rates, blocks, log_error)):
        return row
    if ctx.prec > _SHORT_BITS:
        # A rate that is no sharper than the short precision loses nothing by it.
        blunt = [float(rate.rad()) >= 2.0**-_SHORT_BITS for rate in rates]
        if sum(blunt) >= _LEAST_SHORT:
            with precision(_SHORT_BITS):
                row = exponential_sums([*compress(weights, blunt)], [*compress(rates, blunt)], blocks)
            sharp = [not own for own in blunt]
            return add_rows(
                row, exponential_sums([*compress(weights, sharp)], [*compress(rates, sharp)], blocks)
            )
    ratios = [rate.exp() for rate in rates]

    def at(start: int) -> Sequence[acb]:
        return (
            [w * (start * rate).exp() for w, rate in zip(weights, rates, strict=True)] if start else weights
        )

    if blocks.unbroken:
        return power_sums(at(blocks.starts[0]), ratios, len(blocks))
    babies = acb_mat(_power_rows([acb(1)] * len(ratios), ratios, blocks.length)).transpose()
    rows, sums = max(1, _BYTES_PER_BLOCK // (len(weights) * (_BALL_BYTES + ctx.prec // 2))), []
    # The tables of digits pay only for many blocks, and must fit in memory.
    tabled = min(len(blocks.starts), rows) > 2 * _BASE
    firsts = _by_digits(weights, rates, blocks.starts) if tabled else map(at, blocks.starts)
    while part := list(islice(firsts, rows)):
        sums += (acb_mat(part) * babies).entries()
    return sums


def multiply_rows(rows: Sequence[list[acb]]) -> list[acb]:
    """The product of the rows, entry by entry, taken in pairs."""
    if len(rows) == 1:
        return rows[0]
    half = len(rows) // 2
    return list(map(mul, multiply_rows(rows[:half]), multiply_rows(rows[half:])))


def add_rows(first: list[acb], second: list[acb]) -> list[acb]:
    """The sum of two rows, entry by entry."""
    return list(map(add, first, second))


class FourierSum:
    """The sum of c_k exp(i pi k turn) over the k of some blocks, for many real turns."""

    def __init__(self, coefficients: list[acb], blocks: Blocks | None = None) -> None:
        self._starts = None if blocks is None or blocks.stop == len(blocks) else blocks.starts
        self._babies = blocks.length if blocks and self._starts else math.isqrt(len(coefficients) - 1) + 1
        self._giants = -(-len(coefficients) // self._babies)
        padding = [acb(0)] * (self._babies * self._giants - len(coefficients))
        self._matrix = acb_mat(self._giants, self._babies, coefficients + padding)

    def __call__(self, turn: arb) -> acb:
        ratio = acb(turn).exp_pi_i()
        baby = _powers(ratio, self._babies)
        if self._starts:
            giant = [acb(start * turn).exp_pi_i() for start in self._starts]
        else:
            giant = _powers(baby[-1] * ratio, self._giants)
        return (acb_mat([giant]) * (self._matrix * acb_mat(self._babies, 1, baby)))[0, 0]


def _powers(ratio: acb, count: int) -> list[acb]:
    powers = [acb(1)]
    while len(powers) < count:
        powers += [power * ratio for power in powers[: count - len(powers)]]
        ratio *= ratio
    return powers
