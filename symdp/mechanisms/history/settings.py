"""The ``Run`` of each row of a log, without its length."""

import math
from collections.abc import Callable
from fractions import Fraction
from itertools import pairwise
from typing import Any

from symdp.errors import InputError
from symdp.mechanisms.base import MAX_DISTINCT, read_noise
from symdp.mechanisms.history.log import WORDS, Log, filled
from symdp.mechanisms.runs import POISSON, Run
from symdp.numeric.exact import shown

# Of several values for one setting, the one that leaks the most.
SAFEST: dict[str, Callable[..., Any]] = {
    **dict.fromkeys(("noise_multiplier", "dataset_size"), min),
    **dict.fromkeys(("sample_rate", "batch_size", "effective_batch_size", "accumulation", "world_size"), max),
}
# A schedule changes the batch size a few times. Sizes that were drawn change in most rows.
_MOST_SCHEDULED_CHANGES = 5
# The records drawn in all stay within this many standard deviations of their mean, but for 3 logs in 100,000.
DEVIATIONS = 4


def row_runs(log: Log) -> list[Run]:
    """The run of each row. Equal runs are one object."""
    _add_noise_ratios(log)
    words, settings = _words(log), {name: _safest(log, name) for name in SAFEST}
    _drop_drawn_sizes(log, settings)
    if log.columns["dataset_size"].keys() & {"n", "N"}:
        log.note("the column n is read as dataset_size. If it counts steps, rename it to 'count'.")
    runs: list[Run] = []
    distinct: dict[Run, Run] = {}
    rest: list[Any] = []
    computed = bool(log.columns["noise_std"])  # any other noise was checked as it was read
    for row, (noise, *others) in enumerate(zip(*settings.values(), strict=True)):
        if others == rest and noise is runs[-1].noise_multiplier:
            runs.append(runs[-1])
            continue
        try:
            # A scheduler changes the noise in every row, and no other setting depends on it.
            if others == rest:
                run = runs[-1].quickly(read_noise(noise) if computed else noise)
            else:
                run, rest = _run(log, dict(zip(settings, (noise, *others), strict=True)) | words), others
        except InputError as error:
            raise log.refusal(str(error), row) from error
        runs.append(distinct.setdefault(run, run))
        if len(distinct) > MAX_DISTINCT:
            raise log.refusal(
                f"the log is past the limit of {MAX_DISTINCT:,} distinct settings. Round noise "
                "multipliers down and rates up to fewer digits: that merges steps and stays safe.",
                row,
            )
    return runs


def complete_rows(log: Log) -> list[bool]:
    """Whether each row has its own noise and rate, as far as the log has them. A validation row has not."""
    complete = [True] * len(log.rows)
    for name in ("noise_multiplier", "sample_rate" if log.columns["sample_rate"] else "batch_size"):
        has = ([cell is not None for cell in column] for column in log.columns[name].values())
        for row, cells in enumerate(zip(*has, strict=True)):
            complete[row] &= any(cells)
    return complete


def fewest_records(log: Log) -> Fraction | None:
    """The least size of the data set that the log states, or that its batch size and rate imply."""
    sizes, batches, rates = (_safest(log, name) for name in ("dataset_size", "batch_size", "sample_rate"))
    if sizes[0]:
        return Fraction(min(sizes))
    return Fraction(sum(batches), sum(rates)) if any(batches) and any(rates) else None


def _add_noise_ratios(log: Log) -> None:
    """A standard deviation of the noise, over the clipping norm, is one more column of noise multipliers."""
    for heading, column in log.columns["noise_std"].items():
        if not log.columns["clip_norm"]:
            log.note(
                f"{shown(heading)} is not used, since it needs the clipping norm. Add a column clip_norm."
            )
        for clip, norms in log.columns["clip_norm"].items():
            log.note(f"{shown(heading)} over {shown(clip)} is read as a noise multiplier.")
            ratios = [std and std / norm for std, norm in zip(column, filled(norms), strict=True)]
            log.columns["noise_multiplier"][f"{heading} / {clip}"] = ratios


def _words(log: Log) -> dict[str, Any]:
    """The settings that are one for the whole log."""
    words = {}
    for name in WORDS:
        values = {log.given.get(name)}.union(*log.columns[name].values()) - {None}
        if len(values) > 1:
            listed = " and ".join(sorted(str(getattr(value, "name", value)) for value in values))
            raise log.refusal(f"{name} is given as {listed}. Give only one.")
        words[name] = next(iter(values), None)
    if words["mechanism"] not in (None, "gaussian"):
        raise log.refusal(f"a log holds Gaussian steps, not {shown(words['mechanism'])}. Use a spec file.")
    if log.columns["group_size"]:
        log.note(
            f"a person is read to have up to {words['group_size']:,} records, from the column group_size."
        )
    poisson, sampling = words["poisson_sampling"], words["sampling"]
    if sampling and poisson not in (None, sampling == POISSON):
        raise log.refusal(f"poisson_sampling is {poisson}, but sampling is {sampling.name}. Give only one.")
    if not sampling and not poisson and (poisson, words["shuffle"]) != (None, None):
        log.note("the batches are not said to be Poisson sampled, so they count as shuffled. See --sampling.")
        words["sampling"] = "shuffle"
    elif words["shuffle"] and (poisson or sampling == POISSON):
        log.note("shuffle is true, but the batches are said to be Poisson sampled, and count as that.")
    return words


def _safest(log: Log, name: str) -> list[Any]:
    """A setting's safest value in each row. An empty cell keeps the value before it."""
    columns = {heading: filled(column) for heading, column in log.columns[name].items()}
    if name in log.given:
        columns[f"--{name.replace('_', '-')}"] = [log.given[name]] * len(log.rows)
    first, *others = [*columns.values()] or [[None] * len(log.rows)]
    if all(other == first for other in others):
        return first
    log.note(f"{' and '.join(map(shown, columns))} differ. The value that leaks more is used.")
    return list(map(SAFEST[name], first, *others))


def _drop_drawn_sizes(log: Log, settings: dict[str, list[Any]]) -> None:
    """Batch sizes that vary around the stated rate are the ones drawn, and are not a second rate."""
    rates, batches, sizes = (settings[name] for name in ("sample_rate", "batch_size", "dataset_size"))
    changes = sum(before is not after and before != after for before, after in pairwise(batches))
    if sizes[0] is None or changes <= max(len(batches) / 2, _MOST_SCHEDULED_CHANGES):
        return
    expected = sum(float(rate * size) for rate, size in zip(rates, sizes, strict=True) if rate)
    if sum(batches) <= expected + DEVIATIONS * math.sqrt(expected):
        settings["batch_size"] = [None] * len(batches)
    else:
        log.note(
            "the batch size changes in most rows. It is read as the expected size. If these are the sizes "
            "that were drawn, give sample_rate instead."
        )


def _run(log: Log, values: dict[str, Any]) -> Run:
    """The settings of one row, at the higher of the rates that they give."""
    rate, batch, size = (values.pop(name) for name in ("sample_rate", "batch_size", "dataset_size"))
    if values["noise_multiplier"] is None:
        raise InputError("no column for noise_multiplier. Add one, or give --noise-multiplier.")
    if (joined := max((values["accumulation"] or 1) * (values["world_size"] or 1), 1)) > 1:
        log.note(
            f"a step joins {shown(joined)} batches, by accumulation or on several devices, and is counted "
            "as one batch of them all. If the batch size or rate includes them, delete that column."
        )
    batch = max((batch or 0) * joined, values["effective_batch_size"] or 0)
    if not (batch and size):
        if rate is None:
            raise InputError(
                "no column for sample_rate. Add one (1 for no sampling), or batch_size and dataset_size, or "
                "give them as flags."
            )
        return Run.read(values | {"sample_rate": min(rate * joined, 1) if joined > 1 else rate})
    run = Run.read(values | {"batch_size": batch, "dataset_size": size})
    if rate is None or rate == run.share:
        return run
    log.note("sample_rate is not batch_size / dataset_size. The higher of the two rates is used.")
    same_batches = run.sampling.by_epoch and rate * (run.batches - 1) < 1
    return run if rate < run.share or same_batches else run.but(sample_rate=rate)
