"""Sums of exponentials in limbs, against whole numbers and Arb."""

import math
import random
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.numeric import expsums, limbs
from symdp.numeric.balls import precision
from symdp.numeric.expsums import Blocks, exponential_sums
from symdp.numeric.limbs import limb_sums, limbs_of, product, product_error, sums_error
from tests.vouching.methods.truths import all_hold, holds

BASE = 2**limbs.WIDTH


@pytest.fixture(autouse=True)
def loads(monkeypatch):
    """Every number that is carried must be whole, and small enough for a float to hold it."""
    found, carried = [], limbs._carried

    def checked(levels):
        assert (levels == levels.round()).all()
        found.append(abs(levels.view(float)).max() / 2**53)
        assert found[-1] < 0.8
        assert abs(carried(levels)[1:].view(float)).max() <= BASE / 2
        return levels

    monkeypatch.setattr(limbs, "_carried", checked)
    with precision(400):
        yield found


def values(rows):
    return [
        sum(acb(complex(own)) / BASE ** (k + 1) for k, own in enumerate(column)) for column in rows.T.tolist()
    ]


def drawn(count, seed=0):
    rng = random.Random(seed)
    weights = [acb(rng.uniform(-1, 1), rng.uniform(-1, 1)) / 3 for _ in range(count)]
    return weights, [acb(-rng.choice([0, 1e-9, 0.01]), rng.uniform(-9, 9)) / 7 for _ in range(count)]


def truths(weights, rates, nodes):
    return [sum(w * (k * rate).exp() for w, rate in zip(weights, rates, strict=True)) for k in nodes]


@pytest.mark.parametrize("count", [2, 3, 6, 7])
def test_limbs_are_as_near_as_they_say(count):
    given = [*drawn(20)[0], acb(1), acb(0), acb(-1.2, 0.1) / arb(1.01)]
    rows, slips = limbs_of(given, count)
    assert rows.shape == (count, 23) and (rows == rows.round()).all()
    assert abs(rows[1:].view(float)).max() <= 0.6 * BASE + 1
    for found, truth, slip in zip(values(rows), given, slips, strict=True):
        assert holds(abs(found - truth).max(slip), slip, 1e-8 * slip + 1e-100) and slip < BASE**-count


def test_a_wide_or_large_ball_gets_small_limbs_and_a_large_error():
    rows, (wide, large) = limbs_of([acb(arb(0.5, 1e-3)), acb(3)], 4)
    assert 1e-3 <= wide < 1.01e-3 and holds(large, abs(3 - values(rows)[1]), 1e-8)
    assert abs(rows[0]).max() <= 1.25 * BASE and abs(rows[1:]).max() <= 0.6 * BASE + 0.5


@pytest.mark.parametrize("count", [2, 5, 16])
def test_a_product_of_the_fullest_limbs_nearly_reaches_its_error(count):
    rng = np.random.default_rng(count)
    first, second = (1 + 1j) * (math.floor(0.6 * BASE) - rng.integers(0, 999, (2, count, 50)))
    gaps = [
        abs(found - a * b).upper()
        for found, a, b in zip(*map(values, (product(first, second), first, second)), strict=True)
    ]
    assert product_error(count) / 2 < max(gaps) < product_error(count)


def test_the_error_of_a_sum_counts_each_part():
    assert holds(sums_error(arb(1.125), 7, 5, arb(2), arb(3), 0), 1.125 * 23)
    assert holds(sums_error(arb(1.125), 7, 5, arb(0), arb(0), 2) * BASE**2, 1.125 * 70)


@pytest.mark.parametrize("log_error", [-5.0, -40.0, -150.0])
@pytest.mark.parametrize(
    ("starts", "length"), [((0,), 1), ((0,), 3), ((0, 5, 10), 5), ((3, 64, 1000, 2**20 + 1), 3)]
)
@pytest.mark.parametrize("scale", [Fraction(1, 2**3000), 1, 10**6], ids=["minute", "one", "large"])
def test_sums_hold_and_meet_their_aim(starts, length, log_error, scale):
    (weights, rates), size = drawn(9), arb(scale.numerator) / scale.denominator
    found = limb_sums([own * size for own in weights], rates, starts, length, log_error + float(size.log()))
    nodes = Blocks(starts, length)
    assert all_hold([own / size for own in found], truths(weights, rates, nodes), 3 * math.exp(log_error))


def test_equal_terms_in_many_batches_err_alike_and_stay_exact(monkeypatch, loads):
    monkeypatch.setattr(limbs, "_LEAST_BATCH", 10**6)
    rates = [acb(0, 1) / 3] * 2500
    found = limb_sums([acb(1, 1) / 7] * 2500, rates, (0, 2), 2, -20.0)
    assert all_hold(found, truths([acb(2500, 2500) / 7], rates[:1], range(4)), 1e-8)
    assert len(loads) > 6 and max(loads) > 0.01


@pytest.mark.parametrize("node", [1, 1000])
def test_wide_weights_and_rates_are_paid_for(node):
    def sums(weight, rate):
        return limb_sums([acb(weight)] * 3, [acb(rate)] * 3, (node,), 1, -40.0)[0]

    found, truth = sums(arb(5, 1e-6), 0), 3 * (5 + arb(1e-6))
    assert found.contains(truth) and found.real.rad() < 3.1e-6
    found, truth = sums(5, arb(1e-4, 1e-7)), 15 * (node * (arb(1e-4) + 1e-7)).exp()
    assert found.contains(truth) and found.real.rad() < 1.01 * (node + 2) * 1e-7 * truth


@pytest.mark.parametrize(
    ("weight", "rate", "start", "log_error"),
    [
        (0, 0, 0, -9),
        (arb.nan(), 0, 0, -9),
        (1, arb.nan(), 0, -9),
        (1, 0.003, 100, -9),
        (1, acb(0, arb(0, 0.003)), 100, -9),
        (1, 0, 2**63, -9),
        (1, 0, 0, -220),
    ],
    ids=["nothing", "no weight", "no rate", "grows", "may grow", "too far", "too fine"],
)
def test_what_limbs_cannot_hold(weight, rate, start, log_error):
    assert limb_sums([acb(weight)], [acb(rate)], (start,), 2, log_error) is None


@pytest.mark.parametrize("blocks", [Blocks.of(700), Blocks((90, 440), 350), Blocks((0, 400, 9000), 300)])
@pytest.mark.parametrize(("log_error", "in_limbs"), [(-30.0, True), (-250.0, False), (-math.inf, False)])
def test_many_sums_use_limbs_if_they_may(blocks, log_error, in_limbs, loads):
    weights, rates = drawn(expsums._LEAST_TERMS)
    found = exponential_sums(weights, rates, blocks, log_error)
    assert len(found) == len(blocks) and bool(loads) == in_limbs
    assert all_hold(found[::-61], truths(weights, rates, list(blocks)[::-61]), 1e-12 if in_limbs else 1e-100)


@pytest.mark.parametrize("starts", [(-1,), (0, 2), (9, 4)])
def test_blocks_lie_apart_and_in_order(starts):
    with pytest.raises(ValueError, match="blocks"):
        Blocks(starts, 3)
