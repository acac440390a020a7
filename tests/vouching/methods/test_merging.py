"""A few outputs in place of a crowd, against the sum of the crowd itself."""

import math
import random

import pytest
from flint import acb, arb

from symdp.accounting.engine.methods.vertical import ALIASES
from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.merging import merged, on_a_circle
from tests.vouching.methods.truths import bounds, holds

HEIGHT = arb(40)


def total(outputs, height):
    return sum(w * (acb(0, height) * loss).exp() for w, loss in zip(*outputs[:2], strict=True))


def greatest_gap(first, second):
    return max(abs(total(first, HEIGHT * k / 16) - total(second, HEIGHT * k / 16)).upper() for k in range(17))


def crowd(centre, count):
    """Outputs on a ray from a real loss, ever nearer to it."""
    rng = random.Random(count)
    weights = [acb(rng.uniform(0, 1), rng.uniform(-0.2, 0.2)) / count for _ in range(count)]
    return weights, [centre + acb(0.8, 0.6) * 0.7**k for k in range(count)]


@pytest.mark.parametrize("loss", [acb(3), acb(3.02, 0.03), acb(3.2, 0.01)])
@pytest.mark.parametrize("size", [3, 8, 20])
def test_a_circle_has_the_moments_of_its_crowd_and_pays_for_the_rest(loss, size):
    given = [acb(0.5, 0.25)], [loss]
    found = on_a_circle(*given, arb(3), HEIGHT, size)
    middle, (error,) = acb(3, 2 / HEIGHT), found.errors
    assert len(found.losses) == size and all(holds(abs(own - middle), 2 / HEIGHT) for own in found.losses)
    for power in range(size):
        moments = (
            sum(w * (x - middle) ** power for w, x in zip(*own[:2], strict=True)) for own in (found, given)
        )
        assert holds(*moments)
    mass, reach = sum(map(abs, given[0] + found.weights)), (abs(loss - middle) * HEIGHT).max(arb(2))
    assert holds(error.bound, mass * reach**size / math.factorial(size), 1e-8 * error.bound)
    assert greatest_gap(found, given) < error.bound


@pytest.mark.parametrize("nats", [6.0, 20.0])
def test_each_crowd_is_merged_and_the_other_outputs_stay(nats):
    (first, near), (second, far), earlier = crowd(-1, 150), crowd(2, 90), ALIASES.of(arb(0))
    given = Outputs([*first, acb(0.25), *second], [*near, acb(0.5), *far], [earlier])
    found = merged(given, HEIGHT, nats)
    error = sum(own.bound for own in found.errors)
    assert len(found.errors) == 3 and earlier in found.errors and acb(0.5) in found.losses
    assert len(found.losses) < 70 and not any(loss.imag < 0 for loss in found.losses)
    assert bounds(error, greatest_gap(found, given), 1e4) and error < 3 * math.exp(-nats)


@pytest.mark.parametrize("losses", [[], crowd(0, 20)[1], [acb(k) for k in range(99)], [acb(0, 1)] * 99])
def test_outputs_that_do_not_crowd_are_left_alone(losses):
    given = Outputs([acb(1)] * len(losses), losses, [])
    found = merged(given, HEIGHT, 20.0)
    assert all(a is b for a, b in zip(found.losses, losses, strict=True)) and not found.errors
