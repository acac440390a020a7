"""Sums of exponentials at many short blocks, whose starts are taken digit by digit."""

import pytest
from flint import acb, arb

from symdp.numeric.balls import precision
from symdp.numeric.expsums import Blocks, exponential_sums

WEIGHTS = [acb(1, 0.5), acb(-0.25, 2), acb(3)]
RATES = [acb(-1e-5, 0.7), acb(0, -2.5), acb(-1e-4, 0.01)]


@pytest.mark.parametrize("last", [1023, 1024, 32767, 32768, 10**6])
def test_each_node_of_many_blocks_holds_its_sum(last):
    starts = (*range(0, 700, 7), 992, 1000, last)
    with precision(128):
        found = exponential_sums(WEIGHTS, RATES, Blocks(starts, 2))
    with precision(400):
        nodes = [start + k for start in starts for k in (0, 1)]
        truths = [sum(w * (r * k).exp() for w, r in zip(WEIGHTS, RATES, strict=True)) for k in nodes]
    assert all(own.contains(truth) and own.rad() < 1e-30 for own, truth in zip(found, truths, strict=True))


def test_terms_with_blunt_rates_are_summed_apart_from_the_others():
    with precision(300):
        weights = [acb(1, j) / (3 if j % 2 else 3 << 100) for j in range(40)]
        rates = [acb(-j, j * j) / 77 for j in range(40)]
        blunt = [rate if j % 2 else rate + arb(0, 2.0**-120) for j, rate in enumerate(rates)]
        for k, found in enumerate(exponential_sums(weights, blunt, Blocks.of(30))):
            assert found.overlaps(sum(w * (r * k).exp() for w, r in zip(weights, rates, strict=True)))
            assert found.rad() < 2.0**-200
