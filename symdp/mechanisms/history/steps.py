"""How many steps each setting of a log ran: the most that any of its columns shows."""

import math
import re
from collections import Counter
from collections.abc import Iterable, Sequence
from fractions import Fraction
from functools import cached_property
from itertools import pairwise
from typing import Any

from symdp.errors import InputError
from symdp.mechanisms.base import Plan
from symdp.mechanisms.history.counters import Counted, count_epochs, count_steps, in_order
from symdp.mechanisms.history.log import Log, filled
from symdp.mechanisms.history.settings import DEVIATIONS, complete_rows, fewest_records, row_runs
from symdp.mechanisms.runs import Run
from symdp.numeric.exact import shown

# Weights & Biases numbers its own calls in this column, however many steps lie between them.
_LOGGING_CALLS = re.compile(r"(?<!\w)_step$")
# A step may be logged in a few calls, such as for training, validation and the learning rate.
_MOST_CALLS = 4
# An epoch may have one step less than 1/rate. Opacus's 92 steps at a rate of 1/93 are the worst such case.
_SHORT_EPOCH = Fraction(92, 93)
# Older versions of Hugging Face's trainer round the epoch to this.
_EPOCH_UNIT = Fraction(1, 100)
# A column with more values than this does not name runs, and each run takes time to read.
_MOST_RUNS = 1000
_ADVICE = "Log every step, or add a column 'count' with the steps that each row stands for."
_TOO_FEW = (
    "Either steps are missing, or a step joins several batches, as in gradient accumulation. Give the batch "
    "size or rate of a whole step, or correct the steps."
)


def plan_of(log: Log) -> Plan:
    """What the log shows to have run. What had to be assumed is added to its notes."""
    parts: dict[tuple[str, ...], list[int]] = {}
    for row, *names in zip(range(len(log.rows)), *map(filled, log.columns["seed"].values()), strict=True):
        parts.setdefault(tuple(names), []).append(row)
    if len(parts) > 1:
        several = f"the rows are {len(parts):,} runs, by {' and '.join(map(shown, log.columns['seed']))}"
        if len(parts) > _MOST_RUNS:
            raise log.refusal(f"{several}; the limit is {_MOST_RUNS:,}. For one run, delete that column.")
        log.note(f"{several}. Their steps are added up. If they are one run, delete that column.")
    runs = [run for rows in parts.values() for run in _phases(log.part(rows))]
    for note in (*runs[0].notes(), *runs[-1].notes()):
        log.note(note)
    try:
        if runs[0].group_size:
            return Plan(step for run in runs for step in run.plan().steps)
        return Plan(step for run in runs if (step := run.step(run.relation))[1])
    except InputError as error:
        raise log.refusal(str(error)) from error


def _phases(log: Log) -> list[Run]:
    """Each setting of a log of one run, with its steps."""
    log = log.part(in_order([*log.columns["step"].values(), *log.columns["epoch"].values()], len(log.rows)))
    tally = _Tally(log)
    for heading, column in log.columns["epoch"].items():
        tally.meet_epochs(heading, column, log.progress)
    for heading, column in log.columns["samples_seen"].items():
        tally.meet_samples(heading, column)
    tally.meet_lengths()
    tally.note_limits()
    return tally.phases()


def _repeats(column: Sequence[Any]) -> bool:
    return any(before is after for before, after in pairwise(column)) or len(set(column)) < len(column)


def _exact_sum(ratios: Iterable[tuple[int, int]]) -> Fraction:
    """The sum of many numerators over few denominators."""
    tops: Counter[int] = Counter()
    for (top, bottom), times in Counter(ratios).items():
        tops[bottom] += times * top
    return sum((Fraction(top, bottom) for bottom, top in tops.items()), Fraction(0))


class _Tally:
    """The ``counts`` of steps behind each row. They start from one column, and the others can raise them.

    They are ``trusted`` if that column counts steps. Rows and logging calls give only a least number.
    """

    def __init__(self, log: Log) -> None:
        self.log, self.runs, self.complete = log, row_runs(log), complete_rows(log)
        self.changes = [row for row in range(1, len(self.runs)) if self.runs[row] is not self.runs[row - 1]]
        epochs = next(iter(log.columns["epoch"].values()), [None] * len(self.runs))
        own = self.complete if log.columns["noise_multiplier"] else [False] * len(self.runs)
        numbered = [count_steps(*column, epochs, own) for column in log.columns["step"].items()]
        real = [each for each in numbered if not _LOGGING_CALLS.search(each.heading)]
        stated = [self._stated(*column, real) for column in log.columns["steps"].items()]
        if not (stated or numbered or log.columns["epoch"]):
            stated = [self._from_lengths(*column) for column in log.columns["epochs"].items()]
        rivals = stated or real or numbered or [Counted("", [1] * len(self.runs))]
        best = max(rivals, key=lambda each: sum(each.counts))
        self.heading, self.counts, self.restarts = best.heading, best.counts, best.restarts
        self.stated, self.trusted = bool(stated), bool(stated or real)
        # Steps that only number the epochs' rows are no count of them.
        self.counted = self.trusted and (max(self.counts) > 1 or _repeats(epochs))
        if len({sum(each.counts) for each in rivals}) > 1:
            log.note(f"the columns that count steps differ. {shown(best.heading)} has the most, and is used.")
        for calls in (each for each in numbered if each not in real and self.trusted):
            if calls.least > _MOST_CALLS * (sum(self.counts) + 1):
                log.note(f"{shown(calls.heading)} is far above the steps, but is read as logging calls.")
        if not stated and (real or not log.columns["epoch"]):
            self._check_gaps(self.counts, 1, "step")
        bare = sum(bool(count) and not has for count, has in zip(self.counts, self.complete, strict=True))
        if bare and not log.progress:
            log.note(f"rows that lack a setting ({bare:,}) take that of the rows around them.")
        if best.repeats:
            log.note("some steps have several rows. Each row is counted as a step.")
        unlogged = sum(count - 1 for count in self.counts if count)
        if unlogged and best.restarts:
            log.note(f"{shown(best.heading)} starts again, so the steps of each part are added up.")
        if real and not stated and unlogged and not log.progress:
            log.note(
                f"{unlogged:,} of {sum(self.counts):,} steps have no row. They are counted with the settings "
                "of the rows around them. Steps after the last row are not counted."
            )

    def _stated(self, heading: str, column: list[Any], numbered: list[Counted]) -> Counted:
        """A column with the steps of each row."""
        for row, (count, complete) in enumerate(zip(column, self.complete, strict=True)):
            if complete if count is None else count and not complete:
                raise self.log.refusal(f"a cell is empty. Give {shown(heading)} with every setting.", row)
        counts, name = [count for count in column if count is not None], f"the column {shown(heading)}"
        rises = {after - before for before, after in pairwise(counts)}
        if heading.lower() != "count" and len(counts) > 2 and min(rises) > 0:
            advice = (
                "Rename it to 'count' if it counts the steps of each row, or to 'step' if it numbers them."
            )
            if len(counts) > 3 and rises in ({1}, {counts[0] or counts[1]}):
                raise self.log.refusal(f"{name} rises like a running total. {advice}")
            self.log.note(f"{name} only rises, and is added up. {advice}")
        for other in numbered:
            mismatch = (
                f"{name} adds up to {sum(counts)}, but {shown(other.heading)} shows {other.least} steps."
            )
            if sum(counts) < other.least:
                raise self.log.refusal(f"{mismatch} Add rows for the missing steps, or correct the counts.")
            if sum(counts) > other.least + max(counts) + 1:
                self.log.note(f"{mismatch} The counts are used.")
        return Counted(heading, [count or 0 for count in column])

    def _from_lengths(self, heading: str, epochs: list[Any]) -> Counted:
        """Rows that are phases, each some epochs long."""
        plain = None not in epochs and len(self.changes) == len(epochs) - 1 and all(r.rate for r in self.runs)
        if not plain or (len(epochs) > 3 and {after - before for before, after in pairwise(epochs)} == {1}):
            raise self.log.refusal(
                f"it is unclear whether {shown(heading)} is the length of each row. Add a column 'count' "
                "with the steps of each row, or 'step' with their numbers."
            )
        counts = [run.sampling.steps_in(length, run) for run, length in zip(self.runs, epochs, strict=True)]
        self.log.note(f"each row is ceil(epochs / rate) steps, {sum(counts):,} in all.")
        return Counted(heading, counts)

    def _check_gaps(self, counts: Sequence[int | Fraction], own: int, unit: str) -> None:
        """Refuse steps or epochs beyond a row's ``own``, if the settings change near them."""
        hidden = False
        for row, (count, complete) in enumerate(zip(counts, self.complete, strict=True)):
            hidden = hidden or count > own * complete
            if hidden and self.runs[row] is not self.runs[row - 1 if row else min(1, len(counts) - 1)]:
                raise self.log.refusal(
                    f"{unit} {math.floor(sum(counts[:row])) + 1} has no row, and the settings change near "
                    f"it, so its own are unknown. {_ADVICE}",
                    row,
                )
            hidden = hidden and not complete

    def _totals(self, counts: Sequence[Any]) -> list[tuple[Run, Any]]:
        """The sum of ``counts`` for each setting. Equal runs are one object, so its ``id`` will do."""
        totals: dict[int, Any] = {}
        for key, count in zip(map(id, self.runs), counts, strict=True):
            totals[key] = totals.get(key, 0) + count
        return list(zip({id(run): run for run in self.runs}.values(), totals.values(), strict=True))

    @cached_property
    def _rates(self) -> list[tuple[int, int]]:
        """The numerator and the denominator of each row's rate."""
        return [(0, 1) if run.rate is None else run.rate.as_integer_ratio() for run in self.runs]

    def _epochs_in(self, counts: Sequence[int]) -> float | Fraction:
        """The most epochs that the steps of the first rows can be: a loader may drop its last batch."""
        if not all(top for top, _ in self._rates):
            return math.inf
        return _exact_sum((n, bottom // top) for n, (top, bottom) in zip(counts, self._rates, strict=False))

    def _covers(self, counts: Sequence[int], epochs: Fraction) -> bool:
        return self._epochs_in(counts) >= epochs * _SHORT_EPOCH

    def _dealt_too_few(self, epochs: Fraction) -> bool:
        """Whether a scheme that is accounted in whole epochs would count fewer than these."""
        return self.runs[0].sampling.by_epoch and sum(run.whole_epochs for run in self.phases()) < epochs

    def meet_samples(self, heading: str, column: list[Any]) -> None:
        """Raise the counts to a running total of records, unless chance explains what they lack."""
        seen, size = sum(count_epochs(column, progress=True)), fewest_records(self.log)
        if size is None:
            self.log.note(f"{shown(heading)} may show more steps or larger batches. Give --dataset-size.")
        elif self._epochs_in(self.counts) * size < seen - DEVIATIONS * math.sqrt(seen):
            self.meet_epochs(heading, [cell and cell / size for cell in column], progress=True)

    def meet_epochs(self, heading: str, column: list[Any], progress: bool) -> None:
        """Raise the counts to the epochs that a column numbers, unless they account for them already."""
        counts, logged = self.counts, [row for row, epoch in enumerate(column) if epoch is not None]
        # An epoch 0 that is only step 0 is a row written before training.
        opens = self.trusted and max(counts) > 1 and [counts[r] for r in logged if not column[r]] == [1]
        progress = progress or opens or any(column[row].denominator > 1 for row in logged)
        spans = count_epochs(column, progress)
        begun, row_each = sum(filter(None, spans), Fraction(0)), all(spans[row] for row in logged)
        least = begun - (_EPOCH_UNIT / 2 if progress and begun % _EPOCH_UNIT == 0 else 0)
        covered = (self.trusted or not row_each) and self._covers(counts, least)
        if covered:
            self._note_rounding(heading, least)
        elif self._epochs_in(self._with_unseen(at_end=not progress)) < least:
            last = max(row for row in logged if spans[row])
            earlier = counts[: last if row_each and len(logged) > 1 else last + 1]
            believed = self.trusted or (begun > 1 and not row_each)
            # A column that rises by one with each epoch numbers the rows, whatever its heading.
            numbers_rows = (
                row_each and not progress and max(counts) == 1 and "global" not in self.heading.lower()
            )
            if covered := believed and not progress and self._covers(earlier, begun - 1):
                self.log.note(f"the steps end inside the last {shown(heading)}. Later ones are not counted.")
            elif self.trusted and not numbers_rows:
                raise self.log.refusal(
                    f"{shown(self.heading)} shows {sum(counts):,} steps, too few for the {float(begun):g} "
                    f"epochs of {shown(heading)} at this rate. {_TOO_FEW}"
                )
        if not covered or self._dealt_too_few(begun):
            self._raise_to(heading, spans, progress)
        if not self.counted:
            self._meet_epoch_length(begun)

    def _meet_epoch_length(self, epochs: Fraction) -> None:
        """Raise the counts to what a column says that these epochs take, if it is more than the rate does."""
        for heading, cells in self.log.columns["steps_per_epoch"].items():
            length, total = math.ceil(epochs * max(filter(None, cells), default=0)), sum(self.counts)
            if length > total:
                short = f"{shown(heading)} makes {length:,} steps of the epochs, and the rate only {total:,}."
                if self.changes:
                    raise self.log.refusal(f"{short} The settings change, so it is unclear which. {_ADVICE}")
                self.counts[-1] += length - total
                self.trusted = True
                self.log.note(f"{short} The larger number is counted.")

    def _with_unseen(self, *, at_end: bool) -> list[int]:
        """The counts, with the most steps that could have run after a last row before another was due."""
        most, unseen = list(self.counts), max(self.counts) - 1
        for row in (*self.restarts, *[-1] * at_end):
            most[row] += unseen
        return most

    def _note_rounding(self, heading: str, epochs: Fraction) -> None:
        """Say so if the steps make these epochs only because each may be short."""
        rows = zip(self.counts, self._rates, strict=True)
        if _exact_sum((n * (top or 1), bottom) for n, (top, bottom) in rows) < epochs:
            self.log.note(
                f"the {sum(self.counts):,} steps are slightly under what {shown(heading)} gives. "
                "They are believed, since a loader may drop the last batch of an epoch."
            )

    def _raise_to(self, heading: str, spans: list[Fraction], progress: bool) -> None:
        """Add steps wherever a setting has fewer than its epochs take."""
        self._check_gaps(spans, int(not progress), "epoch")
        for row in self.changes:
            if not spans[row]:
                raise self.log.refusal(f"the settings change inside an epoch. {_ADVICE}", row)
        have, before = dict(self._totals(self.counts)), sum(self.counts)
        last_rows = {self.runs[row - 1]: row - 1 for row in (*self.changes, len(self.runs))}
        for run, epochs in self._totals(spans):
            self.counts[last_rows[run]] += max(0, run.sampling.steps_in(Fraction(epochs), run) - have[run])
        if sum(self.counts) > before:
            self.trusted, self.heading = True, self.heading or heading
            self.log.note(
                f"{shown(heading)} shows {float(sum(spans)):g} epochs, "
                f"so {sum(self.counts):,} steps are counted."
            )

    def meet_lengths(self) -> None:
        """Raise the counts to any length of the whole run that a column or a flag states."""
        log, run = self.log, self.runs[-1]
        for unit, name in (("steps", "total_steps"), ("epochs", "epochs")):
            flag = {f"--{unit}": [log.given[unit]]} if unit in log.given else {}
            for heading, column in (log.columns[name] | flag).items():
                cells = list(filter(None, column)) or [0]
                length, total = max(cells), sum(self.counts)
                if unit == "epochs" and self.stated and self._covers(self.counts, length + 1):
                    length = sum(cells)
                covered = total >= length if unit == "steps" else self._covers(self.counts, length)
                if covered and not (unit == "epochs" and self._dealt_too_few(length)):
                    if unit == "epochs":
                        self._note_rounding(heading, length)
                    if heading.startswith("--") and total > (run.but(**{unit: length}).count or 0):
                        log.note(f"the log shows {total:,} steps, more than {heading}. They are all counted.")
                    continue
                short = (
                    f"{shown(heading)} gives {float(length):g} {unit}, more than the {total:,} steps logged."
                )
                if self.changes:
                    raise log.refusal(
                        f"{short} The settings change, so those of the rest are unknown. {_ADVICE}"
                    )
                if unit == "epochs" and self.stated and not covered:
                    raise log.refusal(f"{short} {_TOO_FEW}")
                self.counts[-1] += (run.but(**{unit: length}).count or 0) - total
                self.trusted = True
                log.note(f"{short} The whole length is counted: {sum(self.counts):,} steps.")
        if not (self.trusted or log.given.keys() & {"steps", "epochs"}):
            cause = (
                f"{shown(self.heading)} counts logging calls" if self.heading else "no column counts steps"
            )
            log.note(
                f"{cause}, so each {'call' if self.heading else 'row'} is counted as one step. If there were "
                "more steps, give --steps or --epochs."
            )

    def note_limits(self) -> None:
        """Say so if the log ends before a limit on the run's length. The run may have stopped early."""
        for unit in ("steps", "epochs"):
            for heading, cells in self.log.columns[f"max_{unit}"].items():
                done = sum(self.counts) if unit == "steps" else self._epochs_in(self.counts) / _SHORT_EPOCH
                if done < (limit := max(filter(None, cells), default=0)):
                    self.log.note(
                        f"the log ends before {shown(heading)}. If the run went on to it, give "
                        f"--{unit} {shown(limit)}."
                    )

    def phases(self) -> list[Run]:
        """A run with its steps for each setting."""
        totals = self._totals(self.counts)
        if self.runs[0].sampling.by_epoch:
            dealt: Counter[Run] = Counter()
            changes, rows = set(self.changes), len(self.runs)
            # A restart deals the records again, so each part of the log begins its own epochs.
            for start, end in pairwise(sorted({0, *self.restarts, *changes, rows})):
                run, steps = self.runs[start], sum(self.counts[start:end])
                if end in changes and (run.same_order or steps % run.batches):
                    raise self.log.refusal(
                        "the settings change while one draw of the batches is in use, which is not accounted "
                        "for. Give the least noise for the whole run with --noise-multiplier.",
                        end,
                    )
                dealt[run] += steps + (-steps % run.batches if end < rows else 0)
            totals = list(dealt.items())
        # Without a length, a run is one step, or one epoch if it deals out the records.
        return [
            run if steps == 1 and not run.sampling.by_epoch else run.quickly(run.noise_multiplier, steps)
            for run, steps in totals
        ]
