"""A quick sample of benchmarks/random_plans.py, and proof that its checks can fail."""

import importlib
from concurrent.futures import ThreadPoolExecutor
from fractions import Fraction as F
from pathlib import Path

import pytest

from symdp import Enclosure
from symdp.mechanisms.base import RELATIONS
from symdp.mechanisms.kinds import kinds

QUICK = (0, 1, 3, 8, 16, 21, 24, 26, 30)  # quick plans of many kinds; in 3, one attained delta is minute


@pytest.fixture
def benchmark(monkeypatch):
    monkeypatch.setenv("OMP_NUM_THREADS", "1")  # the import sets it, and this undoes that
    monkeypatch.syspath_prepend(Path(__file__).parents[2] / "benchmarks")
    return importlib.import_module("random_plans")


def test_every_kind_and_relation_is_drawn(benchmark):
    plans = [benchmark.random_case(number)[0] for number in range(150)]
    assert {step.kind for plan in plans for step, _ in plan.steps} == set(kinds())
    assert {plan.relation for plan in plans} == set(RELATIONS)


@pytest.mark.parametrize("number", QUICK)
def test_a_random_plan_keeps_the_invariants_and_resumes(benchmark, number, tmp_path):
    plan, delta, _ = benchmark.random_case(number)
    journal = tmp_path / "journal"
    with ThreadPoolExecutor(1) as executor:
        outcome = benchmark.examine(plan, delta, executor=executor, journal=journal)
    assert (outcome.errors, outcome.broken) == ([], [])
    assert outcome.digits >= 10 and outcome.rows >= 4
    # The executor is closed, and would refuse any row.
    assert benchmark.examine(plan, delta, executor=executor, journal=journal) == outcome


@pytest.mark.parametrize(
    ("label", "value", "invariant"),
    [
        ("coarser", 3, "two precisions overlap"),
        ("longer", 1, "epsilon rises with steps"),
        ("above", F(1, 5), "delta is met at the upper end"),
        ("below", F(1, 20), "delta is reached at the lower end"),
    ],
)
def test_a_wrong_row_breaks_its_invariant(benchmark, label, value, invariant):
    found, wrong = Enclosure.between(2, 2, 10), Enclosure.between(value, value, 6)
    assert benchmark.broken("0.1", found, {label: wrong}) == [invariant]
