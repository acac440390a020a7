"""Normal losses, blends, pairs drawn through bounds on delta, and sums over many outputs."""

import math
from dataclasses import dataclass
from fractions import Fraction

import pytest
from flint import acb, arb

from symdp.accounting.laws import dots
from symdp.accounting.laws.base import as_ball
from symdp.accounting.laws.blend import Blend
from symdp.accounting.laws.lattice import Revealing
from symdp.accounting.laws.normal import Normal, normal_tail
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.product import Product
from symdp.accounting.laws.spectrum import in_bands, spectrum
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.numeric.balls import ball
from symdp.numeric.expsums import Blocks
from tests.vouching.methods.truths import (
    Blurred,
    all_hold,
    both_directions,
    bounds,
    delta,
    gaussian,
    holds,
    tail,
)

MUS, SHARES = (Fraction(7, 5), Fraction(2, 3)), (Fraction(1, 5), Fraction(4, 5))


@dataclass(frozen=True)
class TwoNoises(Blend):
    def laws(self):
        return [Normal(mu * mu) for mu in MUS]

    def weights(self):
        return [*map(ball, SHARES)]


def normal_transform(mu, z):
    """The mean of exp(z L) over the outputs x, by a trapezoid rule with an error below 1e-35."""
    mu, outputs = ball(mu), (arb(k) / 3 for k in range(-54, 55))
    total = sum((z * mu * (x + mu / 2) - x * x / 2).exp() for x in outputs)
    return total / (3 * (2 * arb.pi()).sqrt()) + arb(0, 1e-35)


@pytest.mark.parametrize(
    ("law", "parts"), [(Normal(MUS[0] ** 2), [(1, MUS[0])]), (TwoNoises(), [*zip(SHARES, MUS, strict=True)])]
)
def test_normal_losses_alone_and_blended(law, parts):
    def truth(height):
        return sum(ball(share) * normal_transform(mu, acb(0.75, height)) for share, mu in parts)

    assert all_hold(law.mgf_line(0.75, arb(1.5), 3, 70.0), [truth(0), truth(1.5), truth(3)])
    assert holds(law.mgf_bound(0.75, 70.0), truth(0))
    sizes = sum(ball(share) * abs(normal_transform(mu, acb(0.75, 1.5))) for share, mu in parts)
    assert bounds(law.mgf_envelope(0.75, 1.5, 70.0), sizes, 1.001)
    assert holds(Product(((law, 3),)).mgf_envelope(0.75, 1.5, 70.0), sizes**3)
    for epsilon in (arb(-0.4), arb(1.7)):
        assert holds(
            law.curve(epsilon, False), sum(ball(share) * gaussian(mu)(epsilon) for share, mu in parts)
        )
    assert (law.escape, law.symmetric, law.support()) == ((0, 0), True, (None, None))


def test_a_product_takes_the_upper_ends_of_its_factors():
    law = Product(((Blurred(), 3),))
    assert bounds(law.mgf_bound(0.5, 9.0), 8, 1.001) and bounds(law.mgf_envelope(0.5, 3.0, 9.0), 0.125, 1.001)


def test_a_blend_is_symmetric_only_if_every_part_is():
    class Lopsided(TwoNoises):
        def laws(self):
            return [Normal(Fraction(1)), SubsampledNormal.of(*SHARES)]

    assert not Lopsided().symmetric


def test_a_blend_of_laws_that_do_not_split_is_all_near():
    split = TwoNoises().split(0.5, 0.1, 70.0)
    truth = sum(ball(share) * normal_transform(mu, arb(-2)) for share, mu in zip(SHARES, MUS, strict=True))
    assert holds(split.near(-2.0), truth) and split.far(3.0).is_zero()


def test_a_normal_tail_at_the_ends_and_far_out():
    assert (normal_tail(arb.neg_inf()), normal_tail(arb.pos_inf())) == (1, 0)
    far = normal_tail(arb(3000, 1e-5))
    assert all(far.contains(tail(arb(3000 + miss))) for miss in (-9e-6, 9e-6))
    assert far < 1.1 * tail(arb(3000))


def test_the_thresholds_of_the_add_direction_are_mirrored():
    assert [Need(add, 2, 5, 0.0, 0.0).thresholds for add in (False, True)] == [(2, 5), (-5, -2)]


UNIT = Fraction(3, 7)
CORNERS = ((-4, 0.0625), (-1, 0.3125), (0, 0.4375), (2, 0.25), (5, 0.125))


def masses_of(law):
    """The pair on a lattice, with its masses at infinity."""
    indices = law.indices(0.0)
    losses = [ball(law.origin() + k * law.spacing()) for k in indices]
    finite = [(p, p * (-loss).exp()) for p, loss in zip(law.masses(indices), losses, strict=True)]
    return [*finite, (law.escape[0], 0), (0, law.escape[1])]


def test_a_pair_through_corners_has_them_on_its_curve():
    law = dots.Dots(UNIT, CORNERS)
    pair = masses_of(law)
    assert all(holds(sum(map(as_ball, side)), 1) for side in zip(*pair, strict=True))
    assert all(holds(delta(pair, abs(k) * UNIT, k < 0), arb(value)) for k, value in CORNERS)
    assert all_hold([loss for loss, _ in law.atoms()], [k * UNIT for k, _ in CORNERS])
    assert all_hold([mass for _, mass in law.atoms()], [pair[k + 4][0] for k, _ in CORNERS])
    assert (law.support(), law.symmetric, len(pair)) == ((-4 * UNIT, 5 * UNIT), False, 12)
    assert dots.Dots(UNIT, ((-2, 0.25), (0, 0.5), (2, 0.25))).symmetric


def test_bounds_above_the_lowest_convex_line_are_passed_over():
    useless = [
        (-6, 0.07),
        (8, 0.9),
        (-5, 1.0),
        (-2, 0.9),
        (0, 0.5),
        (1, 0.43),
        (3, 0.24),
        (4, 0.3),
        (6, 0.125),
        (7, 0.2),
        (9, 1.5),
    ]
    for given in ([*useless, *CORNERS], [*CORNERS, *useless]):
        assert dots.connected(UNIT, given) == dots.Dots(UNIT, CORNERS)
    assert dots.connected(UNIT, [(0, 0.25), (1, 0.25)]) == dots.Dots(UNIT, ((0, 0.25),))


@pytest.mark.parametrize("given", [[], [(0, 1.0)], [(1, 0.5), (2, 0.25)], [(-2, 0.25), (-1, 0.5)]], ids=str)
def test_without_a_bound_on_each_side_nothing_is_hidden(given):
    assert dots.connected(UNIT, given) == Revealing()


@both_directions
def test_a_dominating_pair_lies_a_little_above_the_bounds(add):
    def curve(epsilon, side):
        return 0.3 * math.exp(-(1 if side else 0.5) * epsilon)

    law = dots.dominating(lambda epsilons, side: [curve(x, side) for x in epsilons], 3.0, 5)
    pair = [(p, p * (-loss).exp()) for loss, p in law.atoms()] + [(law.escape[0], 0), (0, law.escape[1])]
    assert all(value >= curve(abs(k) * law.unit, k < 0) for k, value in law.corners)
    for epsilon in (0, 0.004, 0.3, 1, 2.9):
        assert bounds(delta(pair, arb(epsilon), add), arb(curve(epsilon, add)) - 1e-15, 1.5)


def outputs():
    """Two crowds, outputs that the height damps, and others."""
    losses = [acb(centre + j / 54000, j / 120000) for centre in (0, 0.75) for j in range(-30, 35)]
    losses = [acb(loss.real, abs(loss.imag)) for loss in losses]
    losses += [acb(j / 3, j / 40) for j in range(7)]
    return [acb(1 + j % 3, j % 2) / 300 for j in range(len(losses))], losses


@pytest.mark.parametrize(
    "blocks",
    [Blocks((0,), 900), Blocks((0,), 5), Blocks((400,), 300), Blocks((0, 30, 500, 520, 1100, 9000), 4)],
    ids=["all", "few", "high", "some"],
)
@pytest.mark.parametrize("nats", [2.0, 30.0])
@pytest.mark.parametrize("summed", [spectrum, in_bands])
def test_a_spectrum_is_the_plain_sum_to_its_accuracy(summed, blocks, nats):
    (weights, losses), step, nodes = outputs(), arb(0.625), list(blocks)
    row = summed(weights, losses, [arb(0), arb(0.75)], step, blocks, nats)
    assert len(row) == len(nodes)
    for place in {*range(0, len(nodes), 1 + len(nodes) // 20), len(nodes) - 1}:
        turn = acb(0, nodes[place] * step)
        truth = sum(w * (turn * loss).exp() for w, loss in zip(weights, losses, strict=True))
        assert holds(row[place], truth, math.exp(-nats))


@pytest.mark.parametrize(("loss", "start"), [(acb(0.11), 0), (acb(0, 4), 2)], ids=["crowded", "dead"])
def test_the_errors_of_a_spectrum_where_they_are_all_but_attained(loss, start):
    """Equal outputs err alike. The errors are greatest at the top of a band, or at its foot."""
    blocks, step = (Blocks((start, 100), 2) if start else Blocks((1, 100), 2)), arb(3)
    row = in_bands([acb(1)] * 48, [loss] * 48, [arb(0)], step, blocks, 1.0)
    place = 0 if start else 1
    truth = 48 * (acb(0, 2 * step) * loss).exp()
    assert holds(row[place], truth, 4)
    assert row[place].real.rad() < 1.1 * abs(row[place].mid() - truth)
