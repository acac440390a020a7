"""Edges have right answers, and bad input is refused by name."""

import math
import pickle
from decimal import Decimal
from fractions import Fraction

import mpmath
import numpy as np
import pytest

import symdp
from symdp import ApproxDP, Gaussian, InputError, Laplace, compose
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import precision

SGD = Gaussian(1, "0.01").repeat(10)


def exactly(result):
    assert result.lower == result.upper
    return result.upper


@pytest.mark.parametrize(
    ("plan", "delta", "expected"),
    [
        (SGD, "0.5", 0),
        (SGD, 1, 0),
        (SGD, 0, math.inf),
        (Gaussian(1), 0, math.inf),
        (Laplace(10).repeat(3), 0, Fraction(3, 10)),
        (compose(Laplace(4), ApproxDP("0.1").repeat(2)), 0, Fraction(9, 20)),
        (ApproxDP(1, "1e-5"), "1e-5", 1),
        (ApproxDP(1, "1e-5"), "0.99e-5", math.inf),
        (ApproxDP(0, "0.1").repeat(2), "0.19", 0),
        (Gaussian(0, "0.1").repeat(2), "0.189", math.inf),
        (Gaussian(0), "0.999", math.inf),
        (Gaussian(1, 0).repeat(100), 0, 0),
        (Gaussian(0, 0), 0, 0),
        (Gaussian(1).repeat(0), 0, 0),
        (compose(), 0, 0),
    ],
)
def test_exact_epsilons(plan, delta, expected):
    result = symdp.epsilon(plan, delta, digits=40)
    assert (exactly(result), result.digits) == (expected, 40)


@pytest.mark.parametrize(
    ("plan", "epsilon", "direction", "expected"),
    [
        (Gaussian(0, "0.1").repeat(2), 5, "remove", Fraction(19, 100)),
        (Gaussian(0), 5, "both", 1),
        (Laplace(10).repeat(3), "0.3", "both", 0),
        (SGD, "0.11", "add", 0),
        (SGD, math.inf, "both", 0),
        (ApproxDP(1, "0.25"), "inf", "both", Fraction(1, 4)),
        (compose(), 0, "both", 0),
    ],
)
def test_exact_deltas(plan, epsilon, direction, expected):
    assert exactly(symdp.delta(plan, epsilon, direction=direction)) == expected


@pytest.mark.parametrize("noise", [0, 1])
def test_the_add_direction_is_pure(noise):
    result = symdp.epsilon(Gaussian(noise, "0.01").repeat(10), 0, direction="add", digits=30)
    with mpmath.workdps(50):
        assert Fraction(str(-10 * mpmath.log(mpmath.mpf(99) / 100))) in result
    assert result.digits >= 30


def test_no_noise_in_the_add_direction_is_one_atom():
    result = symdp.delta(Gaussian(0, "0.5").repeat(2), 1, direction="add")
    assert float(result.upper) == pytest.approx(1 - math.e / 4, rel=1e-14)


def test_rate_one_is_the_plain_gaussian():
    assert symdp.epsilon(Gaussian(4, 1).repeat(4), "1e-5").overlaps(symdp.epsilon(Gaussian(2), "1e-5"))


@pytest.mark.parametrize(("plan", "epsilon"), [(Gaussian(1), 1000), (SGD, "1e99999")])
def test_a_vanishing_delta_is_bounded_by_the_floor(plan, epsilon):
    result = symdp.delta(plan, epsilon)
    assert (result.lower, result.upper, result.digits) == (0, Fraction(1, 10**100_000), 0)


def test_a_delta_out_of_reach_lies_above_that_of_one_step():
    step = Gaussian(10, "0.001")
    result, single = symdp.delta(step.repeat(100), "0.2"), symdp.delta(step, "0.2")
    assert result.digits == 0
    assert single.lower / 2 < result.lower < result.upper < Fraction(1, 10**100)


def test_a_delta_far_out_of_reach_ends_with_a_true_interval():
    assert symdp.delta(Gaussian(2, "0.01").repeat(3000), 1000).upper < Fraction(1, 10**1000)


def test_every_way_to_write_a_number_is_the_same():
    ways = ["0.1", " 1e-1 ", "1/10", 0.1, np.float64(0.1), np.float32(0.1), Fraction(1, 10), Decimal("0.1")]
    assert {Gaussian(2, way) for way in ways} == {Gaussian(2, "0.1")}
    assert {Gaussian(1).repeat(count) for count in ("1e4", "10_000", 1e4, np.int64(10_000))} == {
        Gaussian(1).repeat(10_000)
    }


def test_plans_and_results_pickle():
    result = symdp.epsilon(SGD, "1e-5", digits=5)
    assert pickle.loads(pickle.dumps((SGD, result))) == (SGD, result)


@pytest.mark.parametrize(
    ("call", "words"),
    [
        (lambda: Gaussian(math.nan), "noise_multiplier.*not a number"),
        (lambda: Gaussian(-1), "noise_multiplier.*negative"),
        (lambda: Gaussian("1e30"), "noise_multiplier.*limit"),
        (lambda: Gaussian(1, "1.5"), "sample_rate.*above 1"),
        (lambda: Gaussian(1, "0,01"), "sample_rate.*decimal comma"),
        (lambda: Gaussian(1, relation=None), "relation"),
        (lambda: Gaussian(1).repeat("2.5"), "count.*whole"),
        (lambda: Gaussian(1).repeat(10**13), "count.*limit"),
        (lambda: symdp.epsilon(compose(*(ApproxDP(n, 0) for n in range(1, 2002))), "1e-5"), "2,000 distinct"),
        (lambda: compose(Gaussian(1), Gaussian(1, relation="replace-one")), "mixes"),
        (lambda: compose([Gaussian(1)]), "not a mechanism"),
        (lambda: symdp.epsilon(SGD, "1e-999999999"), "delta.*exponents"),
        (lambda: symdp.epsilon(SGD, 2), "delta.*above 1"),
        (lambda: symdp.epsilon(SGD, "1e-5", digits=0), "digits"),
        (lambda: symdp.epsilon(SGD, "1e-5", digits=10**6), "digits.*limit"),
        (lambda: symdp.epsilon(SGD, "1e-5", direction="up"), "direction"),
        (lambda: symdp.delta(SGD, -1), "epsilon.*negative"),
    ],
)
def test_bad_input_is_named(call, words):
    with pytest.raises(InputError, match=words):
        call()


@pytest.mark.parametrize("t", [2.0**43, -(2.0**43), 1.2e18, -1.2e18])
def test_a_mixture_has_a_bound_at_a_tilt_where_floats_lose_its_nats(t):
    ((law, _),) = composition_of(symdp.GaussianMixture.for_group("1.1", "0.12", 2)).laws
    with precision(500):
        bound = law.mgf_bound(t, 18.7).upper().log()
    # The record is drawn twice with the chance 0.12^2, and never with the chance 0.88^2.
    if t > 0:
        assert float(bound) == pytest.approx(
            t * (t + 1) * (2 / 1.1) ** 2 / 2 + t * math.log(0.0144), rel=1e-9
        )
    else:
        assert math.isfinite(bound) and bound >= 0.999 * t * math.log(0.88**2)


def test_delta_of_the_best_of_a_poisson_number_of_mixtures_agrees_with_its_epsilon():
    plan = symdp.RepeatAndSelect(symdp.GaussianMixture.for_group("1.1", "0.12", 2).repeat(9), 12, "inf")
    found = symdp.delta(plan, symdp.epsilon(plan, "1.7e-16", digits=10).upper, digits=5)
    assert found.lower > 0 and float(found.upper) == pytest.approx(1.7e-16, rel=1e-5, abs=0)
