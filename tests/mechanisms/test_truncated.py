"""Truncated batches: both ends against the real mechanism, whose batches are enumerated."""

import json
import math
import warnings
from dataclasses import dataclass
from fractions import Fraction
from itertools import combinations, product
from types import SimpleNamespace

import numpy as np
import pytest
from flint import arb
from scipy import special, stats

import symdp
from symdp import TruncatedGaussian
from symdp.accounting import readings
from symdp.accounting.engine.composition import Composition
from symdp.accounting.laws import truncation_witness
from symdp.accounting.laws.truncation import CappedSample, Displacing, Truncation
from symdp.accounting.sides import Query
from symdp.numeric.balls import precision

pytestmark = pytest.mark.filterwarnings("ignore:one more record")

LOOSE = {"noise_multiplier": 4, "sample_rate": "0.1", "dataset_size": 1000, "max_batch_size": 110}
NEIGHBOUR = {"add-remove": None, "replace-special": 0, "replace-one": -1}


def sums(records, rate, batch):
    """The chance and the sum of every batch that the sampler can draw."""
    for chosen in product([False, True], repeat=len(records)):
        sample = [record for record, take in zip(records, chosen, strict=True) if take]
        chance = rate ** len(sample) * (1 - rate) ** (len(records) - len(sample))
        kept = list(combinations(sample, min(batch, len(sample))))
        yield from ((chance / len(kept), sum(cut, np.zeros(2))) for cut in kept)


def real_delta(first, second, noise, rate, batch, epsilon):
    """Delta between two data sets of vectors in the plane, on a fine grid of outputs."""
    axis, width = np.linspace(-batch - 7 * noise, batch + 7 * noise, 400, retstep=True)

    def density(records):
        chances, means = map(np.array, zip(*sums(records, rate, batch), strict=True))
        x, y = (stats.norm.pdf(axis, means[:, [i]], noise) for i in (0, 1))
        return (x.T * chances) @ y

    return (density(first) - math.exp(epsilon) * density(second)).clip(0).sum() * width**2


def neighbours(others, record, relation):
    times = NEIGHBOUR[relation]
    return [*others, record], others if times is None else [*others, times * record]


@pytest.mark.parametrize("relation", NEIGHBOUR)
@pytest.mark.parametrize("rate", [0.6, 1])
@pytest.mark.parametrize("direction", ["remove", "add"])
def test_the_real_mechanism_reaches_the_lower_end_and_stays_under_the_upper(relation, rate, direction):
    found = symdp.delta(
        TruncatedGaussian(1, rate, 4, 2, relation=relation), "0.2", digits=4, direction=direction
    )
    runs = [([np.zeros(2)] * 3, np.array([1.0, 0]))]
    angles = np.array(truncation_witness._ANGLES, float)
    runs += [([np.array([side, 0.0])] * 3, angle) for angle in angles for side in (-1, 1)]
    points = np.random.default_rng(0).normal(size=(6, 4, 2))
    runs += [(list(own[1:]), own[0]) for own in points / np.linalg.norm(points, axis=2, keepdims=True)]
    way = 1 if direction == "remove" else -1
    pairs = [neighbours(*run, relation)[::way] for run in runs]
    if relation == "replace-one":
        pairs += [pair[::-1] for pair in pairs]
    worst = max(real_delta(*pair, 1, rate, 2, 0.2) for pair in pairs)
    assert 0.75 * worst < found.lower <= worst * 1.001
    assert worst <= found.upper * 1.001
    assert found.tight == (rate == 1 and relation == "add-remove")


@pytest.mark.parametrize("relation", NEIGHBOUR)
def test_the_cells_of_the_opposed_run_are_those_of_the_sampler(relation):
    angle, rate = (Fraction(3, 5), Fraction(4, 5)), Fraction(3, 5)
    law = truncation_witness.Opposed(Fraction(1), CappedSample(rate, 5, 2), angle, NEIGHBOUR[relation], 2)
    low = -angle[1] if relation == "replace-one" else 0
    axes = [truncation_witness._Axis(law.noise, 2, *ends) for ends in ((0, 1 + angle[0]), (low, angle[1]))]
    first, second = (np.array([-np.inf, *map(float, axis.edges), np.inf]) for axis in axes)
    expected = [
        sum(
            chance * np.outer(np.diff(special.ndtr(first - x - 2)), np.diff(special.ndtr(second - y)))
            for chance, (x, y) in sums(records, 0.6, 2)
        ).ravel()
        for records in neighbours([np.array([-1.0, 0])] * 4, np.array(angle, float), relation)
    ]
    with precision(100):
        assert pytest.approx(np.array(expected), abs=1e-14) == np.array(law.cells(), float).T


def test_the_error_of_batches_far_from_full_is_needed(monkeypatch):
    law = truncation_witness.Opposed(Fraction(2), CappedSample(Fraction(1, 2), 20, 12), (1, 0), None, 1)
    with precision(100):
        along = truncation_witness._Axis(law.noise, 1, 0, 2)
        whole, cut = (law.with_room(Fraction(0), along, most) for most in (12, 4))
        assert all(wide.contains(exact) for wide, exact in zip(cut, whole, strict=True))
        monkeypatch.setattr(truncation_witness, "widened", lambda value, error: value)
        assert not law.with_room(Fraction(0), along, 4)[-1].overlaps(whole[-1])


def test_three_guarantees_in_order():
    @dataclass(frozen=True)
    class AtTheFullRate(CappedSample):
        """A simpler accountant: the record displaces another whenever it is sampled."""

        def displaces(self):
            return arb(1) / 10

    best, published = (
        symdp.epsilon(TruncatedGaussian(**LOOSE, pair=pair).repeat(100), "1e-5", digits=6)
        for pair in ("best", "published")
    )
    displacing = Displacing(Fraction(1, 2), Fraction(0), AtTheFullRate(Fraction(1, 10), 1000, 110))
    simpler = Composition([(Truncation(symdp.Gaussian(4, "0.1").law(), displacing), 100)])
    middle = Query("epsilon", Fraction(1, 10**5), "both", 6).put_to(simpler)
    assert [round(float(x.upper), 4) for x in (best, middle, published)] == [1.2883, 1.3264, 1.8457]
    assert not best.tight and not published.tight and published.bound.digits >= 6
    assert 0.97 < best.lower < best.upper and published.lower == pytest.approx(best.lower, rel=0.01)


def test_the_ends_are_close_where_batches_are_seldom_full_or_nearly_always():
    for step, room in (((2, "0.01", 10_000, 150), 0.001), ((4, "0.5", 100, 10), 0.03)):
        found = symdp.epsilon(TruncatedGaussian(*step).repeat(200), "1e-5", digits=5)
        assert found.upper * (1 - room) < found.lower < found.upper


@pytest.mark.parametrize("step", [(1, "0.3", 10, 10), (1, 0, 10, 3), (1, "0.3", 10, 0), (1, 1, 11, 10)])
def test_tight_where_nothing_is_cut_or_everything_is_sampled(step):
    found = symdp.delta(TruncatedGaussian(*step), 1)
    assert found.tight and found.digits >= 15


@pytest.mark.parametrize(
    "words",
    [
        "statement",
        "epsilon --group-size 2",
        "calibrate --scale --epsilon 2",
        "calibrate --epsilon 6",
        "sweep --jobs 1",
    ],
)
def test_every_answer_warns_of_one_more_record(run, tmp_path, words):
    spec = tmp_path / "full.json"
    for records, warned in ((10, True), (5, False)):
        spec.write_text(json.dumps(TruncatedGaussian(1, 1, records, 10).repeat(1).as_json()))
        result = run(*words.split(), "--spec", spec, "--delta", "1e-5", "--digits", 2)
        assert result.exit_code == 0
        assert result.stderr.count("warning: one more record") == warned


def test_one_more_record(run, tmp_path):
    full = {"kind": "truncated_gaussian", "noise_multiplier": 1, "sample_rate": 1, "max_batch_size": 10}
    spec = tmp_path / "full.json"
    spec.write_text(json.dumps({"mechanisms": [full | {"dataset_size": 10}]}))
    for words in (["delta"], ["compare"], ["check", "--delta", "1e-4"]):
        result = run(*words, "--spec", spec, "--epsilon", 4)
        assert result.exit_code == 0 and "larger neighbour" in result.stdout
        assert result.stderr.startswith("warning: one more record")
    assert "one more record" in run("curve", "--spec", spec, "--at", 4).stderr
    with pytest.warns(UserWarning, match=r"4\.713e-5 to 0\.07115"):
        symdp.delta(TruncatedGaussian(1, 1, 10, 10), 4)
    records = neighbours([np.array([-1.0, 0])] * 10, np.array([1.0, 0]), "add-remove")
    means = [sorted({float(x) for chance, (x, _) in sums(own, 1, 10) if chance}) for own in records]
    assert means == [[-10, -8], [-10]]


def test_no_warning_where_one_more_record_changes_nothing():
    with warnings.catch_warnings():
        warnings.simplefilter("error")
        assert symdp.epsilon(TruncatedGaussian(2, "0.01", 10_000, 170).repeat(100), "1e-5", digits=4).upper
        assert symdp.delta(TruncatedGaussian(1, 1, 10, 10, relation="replace-one"), 4).tight


@pytest.mark.parametrize(("room", "group", "again"), [(100, 2, False), (100, 70, True), (30, 2, True)])
def test_a_wrapped_step_is_accounted_again_only_if_it_may_overflow(monkeypatch, room, group, again):
    run = symdp.RepeatAndSelect(TruncatedGaussian(1, "0.002", 10_000, room).repeat(5), 10, 1)
    asked = []
    monkeypatch.setattr(readings, "proved", lambda *own: asked.append(own) or SimpleNamespace(lower=0))
    query = readings.Query("epsilon", Fraction(1, 10**5), "both", 4)
    readings.warn_of_one_more_record(run.repeat(1).grouped(group), query, Fraction(1))
    assert bool(asked) == again


def test_the_pair_is_a_spec_key(tmp_path):
    plan = TruncatedGaussian(**LOOSE, pair="Published").repeat(2)
    (tmp_path / "plan.json").write_text(json.dumps(plan.as_json()))
    assert symdp.read_plan(tmp_path / "plan.json") == plan != TruncatedGaussian(**LOOSE).repeat(2)
    assert "pair" not in TruncatedGaussian(**LOOSE).as_json()
    with pytest.raises(symdp.InputError, match="best, published"):
        TruncatedGaussian(**LOOSE, pair="tight")
