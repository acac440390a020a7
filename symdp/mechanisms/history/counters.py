"""How many steps or epochs lie behind each row of a log, from a column that numbers them."""

from collections.abc import Sequence
from fractions import Fraction
from itertools import pairwise
from typing import NamedTuple, TypeAlias

Column: TypeAlias = Sequence[Fraction | int | None]


class Counted(NamedTuple):
    """The steps that each row adds, and the rows at which the numbering starts again.

    ``least`` is the total if no doubtful step ran: a step 0, or one of the ``repeats`` of a step's row.
    """

    heading: str
    counts: list[int]
    restarts: Sequence[int] = ()
    repeats: int = 0
    least: int = 0


def in_order(columns: Sequence[Column], rows: int) -> list[int]:
    """The rows in the order of time. They are sorted only if no fall in the numbers can be a restart."""
    numbers = [number for number in columns[0] if number is not None] if columns else []
    if len(numbers) < rows:
        return list(range(rows))
    even = len(set(numbers)) == rows and len({b - a for a, b in pairwise(sorted(numbers))}) == 1
    falling = numbers[0] > numbers[-1] and numbers == sorted(numbers, reverse=True)
    order = sorted(range(rows), key=numbers.__getitem__)
    others = ([value for row in order if (value := column[row]) is not None] for column in columns)
    return order if (even or falling) and all(each == sorted(each) for each in others) else list(range(rows))


def count_steps(heading: str, numbers: Column, epochs: Column, complete: Sequence[bool]) -> Counted:
    """Count a column of step numbers. A row is ``complete`` if it logs every setting.

    The numbering starts again where it falls, or where its first number comes back in a new epoch. A number
    that only repeats is the same step, as in a validation row, unless both rows are complete.
    """
    values = [int(number) for number in numbers if number is not None]
    first = values[0]
    gap = next((value - first for value in values if value != first), 0)
    # Steps 9, 19, 29, ... are counted from 0, and 10, 20, 30, ... from 1.
    before = -1 if 0 in values or gap == first + 1 or (first % 10 == 9 and gap != first) else 0
    by_epoch = any(epoch is not None for epoch in epochs)
    counts, restarts, repeats = [0] * len(numbers), [], 0
    last, epoch, holder = before, None, 0
    for row, value in enumerate(numbers):
        # Lightning numbers validation batches in the same column, in rows that have no epoch.
        if value is None or (by_epoch and epochs[row] is None and not complete[row] and value < last):
            continue
        number = int(value)
        fresh = epoch is not None and epochs[row] is not None and epochs[row] != epoch
        if number < last or (number == last == first and (fresh if by_epoch else not gap and complete[row])):
            restarts.append(row)
            last, first = before, number
        if number > last:
            counts[row], holder = number - last, row
        elif complete[row] and complete[holder]:
            counts[row], repeats = 1, repeats + 1
        elif complete[row]:
            counts[row], counts[holder], holder = counts[holder], 0, row
        last, epoch = number, epoch if epochs[row] is None else epochs[row]
    return Counted(heading, counts, restarts, repeats, sum(counts) - repeats + before * (len(restarts) + 1))


def count_epochs(epochs: Column, progress: bool) -> list[Fraction]:
    """The epochs that each row adds. They are either the ``progress`` made, or the number of the row's epoch.

    An epoch's number counts all of it, and epoch 0 is an epoch. The numbering starts again where it falls.
    """
    start = -1 if not progress and 0 in epochs else 0
    last: Fraction | int = start
    spans, nothing = [], Fraction(0)
    for epoch in epochs:
        if epoch is None or epoch == last:
            spans.append(nothing)
        else:
            spans.append(Fraction(epoch - (last if epoch > last else start)))
            last = epoch
    return spans
