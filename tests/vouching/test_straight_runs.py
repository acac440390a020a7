"""Outputs whose losses are nearly equally spaced, summed at many heights, against the plain sum."""

import math

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.laws import straight
from symdp.numeric.balls import precision
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import recording

from .law_truths import bounds, close, holds

X = np.linspace(-6, 6, 90)
WEIGHTS = np.exp(-((X - 1.5) ** 2) / 4 + 0.3j * X) + np.exp(-((X + 4) ** 2) / 4) / 2


def balls(values):
    return [acb(value) for value in values.tolist()]


@pytest.fixture(autouse=True)
def small_runs(monkeypatch):
    for name, value in (("_LEAST_OUTPUTS", 50), ("_LEAST_RUN", 10), ("_LEAST_HEIGHTS", 5)):
        monkeypatch.setattr(straight, name, value)


@pytest.mark.parametrize(
    ("losses", "nats", "runs"),
    [
        (0.7 * X + 0.05j, 20, 1),
        (np.logaddexp(0, 6 * X) / 6 + 0.05j, 12, 2),
        (0.7 * X + 0.05j + 1e-6 * X * X, 4, 1),
        (X * X + 0.05j, 20, 0),
    ],
)
def test_the_sum_is_enclosed_whether_or_not_runs_are_found(losses, nats, runs):
    with precision(100), recording() as entries:
        found = straight.straightened_spectrum(
            balls(WEIGHTS), balls(losses), [], arb(2.5), Blocks.of(12), nats
        )
    truths = np.exp(2.5j * np.outer(np.arange(12), losses)) @ WEIGHTS
    assert len(found) == 12 and all(map(holds, found, truths))
    assert max(value.rad() for value in found) < 2 * math.exp(-nats) * abs(truths[0])
    assert sum(term is straight.STRAIGHTENED for term, _ in entries) == runs


def test_a_broken_line_is_summed_at_its_own_heights():
    blocks, losses = Blocks((0, 20), 4), 0.7 * X + 0.05j
    found = straight.straightened_spectrum(balls(WEIGHTS), balls(losses), [], arb(2.5), blocks, 20)
    truths = np.exp(2.5j * np.outer(list(blocks), losses)) @ WEIGHTS
    assert len(found) == 8 and all(map(holds, found, truths))


@pytest.mark.parametrize(("taken", "run"), [([], range(12)), ([1, 10], range(2, 10))])
def test_a_run_holds_the_free_outputs_near_its_line_and_sums_their_deviations(taken, run):
    losses, free = 0.375 * np.arange(14) + 0.25j, np.ones(14, bool)
    losses[[2, 8, 12]] += [0.01j, -0.02, 0.5]
    free[taken] = False
    found, first, spacing, total = straight._run(balls(np.full(14, 3j)), balls(losses), free, 5, arb(0.1))
    assert (found, spacing) == (run, 0.375) and close(first, losses[0] + 0.375 * run.start, 1e-7)
    assert bounds(total, 3 * 0.03, 1 + 1e-6)


def test_moving_a_loss_changes_a_term_by_at_most_the_height_times_the_distance():
    truth = abs(0.7 * (np.exp(40j * 1e-4) - 1))
    assert bounds(straight.straightening_bound(arb(0.7 * 1e-4), arb(40)), truth, 1.0001)
