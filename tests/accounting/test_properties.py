"""What must hold of every privacy curve."""

from fractions import Fraction

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

import symdp
from symdp import ApproxDP, Gaussian, Laplace, compose


def hundredths(low, high):
    return st.integers(low, high).map(lambda n: Fraction(n, 100))


noises, epsilons = hundredths(70, 400), hundredths(10, 300)
rates = st.sampled_from(["0.01", "0.05", "0.2", "0.5", "0.9"]).map(Fraction)
counts = st.sampled_from([1, 2, 5, 30, 400, 10_000])
deltas = st.integers(3, 20).map(lambda k: Fraction(1, 10**k))
directions = st.sampled_from(["both", "remove", "add"])
parts = st.one_of(
    st.builds(lambda noise, rate, count: Gaussian(noise, rate).repeat(count), noises, rates, counts),
    st.builds(Gaussian, noises),
    st.builds(lambda noise, count: Laplace(noise).repeat(count), noises, st.integers(1, 3)),
    st.builds(lambda epsilon, count: ApproxDP(epsilon / 4).repeat(count), epsilons, st.integers(1, 3)),
)
plans = st.lists(parts, min_size=1, max_size=3).map(lambda chosen: compose(*chosen))
few = settings(max_examples=12)


@few
@given(plans, deltas, directions)
def test_more_digits_narrow_the_same_answer(plan, delta, direction):
    rough, fine = (symdp.epsilon(plan, delta, digits=digits, direction=direction) for digits in (3, 20))
    assert rough.overlaps(fine)
    assert rough.digits >= 3
    assert fine.digits >= 20


@few
@given(plans, deltas, directions)
def test_epsilon_and_delta_invert_each_other(plan, delta, direction):
    epsilon = symdp.epsilon(plan, delta, digits=6, direction=direction)
    assert symdp.delta(plan, epsilon.upper, direction=direction).lower <= delta
    assert epsilon.lower == 0 or symdp.delta(plan, epsilon.lower, direction=direction).upper >= delta


@few
@given(noises, rates, counts, deltas)
def test_delta_falls_with_epsilon_and_noise_and_rises_with_steps_and_rate(noise, rate, count, delta):
    epsilon = symdp.epsilon(Gaussian(noise, rate).repeat(count), delta, digits=3).upper
    more = Fraction(101, 100)

    def at(noise=noise, rate=rate, count=count, epsilon=epsilon):
        return symdp.delta(Gaussian(noise, rate).repeat(count), epsilon, digits=10)

    base = at()
    assert at(epsilon=epsilon * more).upper < base.lower
    assert at(noise=noise * more).upper < base.lower
    assert at(count=count + 1).lower > base.upper
    assert at(rate=rate * more).lower > base.upper


@few
@given(st.lists(parts, min_size=2, max_size=3), epsilons)
def test_order_changes_nothing(chosen, epsilon):
    forwards, backwards = (
        symdp.delta(compose(*order), epsilon, digits=12) for order in (chosen, chosen[::-1])
    )
    assert forwards.overlaps(backwards)


@few
@given(noises, rates, st.sampled_from([2, 7, 300]), deltas)
def test_splitting_changes_nothing(noise, rate, count, delta):
    step = Gaussian(noise, rate)
    assert compose(step, step.repeat(count - 1)) == step.repeat(count)
    # A twin that differs in the 40th digit is not merged, so its transform is computed apart.
    twin = Gaussian(noise + Fraction(1, 10**40), rate)
    apart, whole = (
        symdp.epsilon(compose(twin, step.repeat(count - 1)), delta),
        symdp.epsilon(step.repeat(count), delta),
    )
    assert apart.overlaps(whole)
    assert min(apart.digits, whole.digits) >= 15


@few
@given(plans, deltas)
def test_both_is_the_larger_direction(plan, delta):
    both, remove, add = (symdp.epsilon(plan, delta, digits=8, direction=d) for d in ("both", "remove", "add"))
    assert both.overlaps(max(remove, add, key=lambda result: result.upper))


@pytest.mark.parametrize(
    ("plan", "method"),
    [
        (Gaussian("0.1", "0.5").repeat(100), "vertical line"),
        (
            compose(Gaussian(1, "0.2"), Gaussian("0.8", "0.1").repeat(2), Gaussian("0.6", "0.01")),
            "bent contour",
        ),
        (compose(Gaussian(1, "0.2").repeat(2), Laplace(2), ApproxDP("0.5", "1e-7")), "sum over atoms"),
        (Laplace("0.1", "0.01").repeat(1000), "bent contour"),
        (Gaussian("0.02", "0.01").repeat(10), "separated sum"),
        (compose(Laplace(1).repeat(10), Laplace(3).repeat(10), ApproxDP("0.2").repeat(10)), "exact sum"),
        (ApproxDP("0.01").repeat(10**6), "exact sum"),
        (Gaussian("1e-20"), "closed form"),
        (Gaussian(2, "0.01").repeat(10**12), "vertical line"),
    ],
)
def test_hard_cases_reach_30_digits(plan, method):
    delta = "1e-5"
    result = symdp.epsilon(plan, delta, digits=30)
    assert (result.method, result.digits >= 30) == (method, True)
    assert result.overlaps(symdp.epsilon(plan, delta, digits=4))


@pytest.mark.parametrize("plan", [Gaussian(1, "0.2"), Laplace(10).repeat(100), Gaussian(3).repeat(7)])
def test_a_thousand_digits(plan):
    result = symdp.epsilon(plan, "1e-5", digits=1000)
    assert result.digits >= 1000
    assert result.overlaps(symdp.epsilon(plan, "1e-5"))


def test_what_no_method_reaches_gets_a_wider_true_enclosure(monkeypatch):
    plan = compose(*(ApproxDP(Fraction(k**3 + 700, 10**4 + k)) for k in range(14)))
    exact = symdp.epsilon(plan, "1e-3", digits=30)
    monkeypatch.setattr("symdp.accounting.engine.search.sums.propose", lambda composition, need: None)
    monkeypatch.setattr("symdp.accounting.engine.search.taper.propose", lambda *_: None)
    monkeypatch.setattr("symdp.accounting.costs.curve_limit", lambda laws, digits: 0.7)
    wide = symdp.epsilon(plan, "1e-3", digits=30)
    assert wide.lower < exact.lower < exact.upper < wide.upper
    assert (wide.method, 2 <= wide.digits < 30) == ("sandwiched vertical line", True)


def test_a_long_schedule_of_near_twins_is_one_long_run():
    twins = (Gaussian(2 + Fraction(k, 10**30), "0.01").repeat(100) for k in range(30))
    result = symdp.epsilon(compose(*twins), "1e-5", digits=12)
    assert (Fraction("1.1195389499002967920707") in result, result.digits >= 12) == (True, True)
