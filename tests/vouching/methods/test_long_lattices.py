"""Convolutions and powers of long lattices, against sums over every term."""

from fractions import Fraction
from unittest import mock

import pytest
from flint import acb, arb, fmpq, fmpq_poly

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.powers import PowerTable
from symdp.accounting.engine.methods.sums import Sum
from symdp.accounting.laws import lattice
from symdp.accounting.laws.coarse import Centred
from symdp.numeric.balls import ball, precision
from symdp.numeric.convolution import Rounded
from symdp.numeric.expsums import Blocks

LAW = Centred(
    Fraction(1, 8), tuple(Fraction(1, 5 * 3**k) for k in range(14)), (Fraction(1, 9), Fraction(1, 20)) * 2
)


@pytest.mark.parametrize(("own", "other"), [(0.5, 0), (0, 0.5), (2, 2)])
@pytest.mark.parametrize("unit", [acb(1), acb(0, 1), acb(1, 1)], ids=str)
def test_a_convolution_holds_the_ends_of_its_balls(own, other, unit):
    first, second = Rounded([unit * arb(2, own)] * 3), Rounded([acb(arb(3, other))] * 5)
    (found,) = first.convolved(second, range(3, 4))
    truth = 3 * unit * (2 + own) * (3 + other)
    assert found.contains(truth) and found.rad() < 3 * abs(truth - 18 * unit)


def test_a_convolution_counts_what_it_rounds_away():
    with precision(30):
        (found,) = Rounded([acb(1), acb(2.0**-40)]).convolved(Rounded([acb(1)]), range(1, 2))
        assert found.contains(2.0**-40) and found.rad() < 1e-8
        assert not Rounded([acb(1), acb(arb.nan())]).convolved(Rounded([acb(1)]), range(1))[0].is_finite()


@pytest.mark.parametrize("blocks", [Blocks.of(5), Blocks((0, 40, 300), 4)], ids=len)
def test_a_lattice_at_all_nodes_at_once(blocks):
    with (
        precision(100),
        mock.patch.object(costs, "chirp_sums", return_value=0),
        mock.patch.object(lattice, "chirp_sums", wraps=lattice.chirp_sums) as used,
    ):
        found = LAW.mgf_blocks(1.5, arb(0.7), blocks, 30.0)
    with precision(300):
        truths = [sum(m * (acb(1.5, k * arb(0.7)) * x).exp() for x, m in LAW.atoms()) for k in blocks]
    assert used.called
    assert all(own.contains(truth) and own.rad() < 1e-24 for own, truth in zip(found, truths, strict=True))


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize(("count", "nats"), [(2, 40.0), (13, 40.0), (13, 6.0)])
def test_a_power_in_whole_numbers(count, nats, add):
    curve = Sum(nats, 200, frozenset([0])).curve(Composition([(LAW, count)]), add)
    assert isinstance(curve.kernel, PowerTable)
    with precision(400):
        step = [fmpq(int((mass * 2**300).mid().floor().unique_fmpz()), 2**300) for mass in LAW.all_masses()]
        masses = (fmpq_poly(step) ** count).coeffs()
        pairs = [(arb(p), p * ball(-count * LAW.origin() - k * LAW.unit).exp()) for k, p in enumerate(masses)]
        for epsilon in (Fraction(-40), *(Fraction(k, 16) for k in range(-20, 130, 3)), Fraction(40)):
            gain = ball(epsilon).exp()
            truth = sum((q - gain * p if add else p - gain * q).max(arb(0)) for p, q in pairs)
            found = curve(epsilon)
            assert found.overlaps(truth + arb(0, 1e-70)) and found.rad() < arb(-nats).exp()
        assert not curve.kernel(arb(1, 0.1)).is_finite()


def test_a_convolution_weighs_a_radius_with_the_largest_entry():
    (found,) = Rounded([acb(1), acb(100)]).convolved(Rounded([acb(arb(1, 0.5))]), range(1, 2))
    assert found.contains(150) and found.contains(50)


def test_a_convolution_holds_radii_that_are_at_right_angles_to_their_midpoints():
    row = Rounded([acb(1, arb(0, 0.25))])
    assert row.convolved(row, range(1))[0].contains(acb(1, 0.25) ** 2)


def test_a_row_with_an_unknown_entry_has_no_peak():
    assert not Rounded([acb(1), acb(arb.nan())]).peak.is_finite()


def test_a_power_of_binary_fractions_loses_nothing():
    class Even(Centred):
        def all_masses(self):
            return [arb(1) / 16] * 16

        def origin(self):
            return Fraction(1)

    table = PowerTable(Even(Fraction(1, 64), LAW.rising, LAW.falling), 2, False, 6.0)
    truth = sum(1 - (-arb(j + k) / 64).exp() for j in range(16) for k in range(16)) / 256
    assert abs(table(arb(2)) - truth) < 1e-14


@pytest.mark.parametrize("least", [Fraction(1), Fraction(3, 2)])
def test_a_long_lattice_with_irrational_losses_is_listed(least):
    law = lattice.RationalLattice((Fraction(1, 16),) * 16, least, Fraction(2))
    found = Sum(40.0, 200, frozenset([0])).curve(Composition([(law, 2)]), False)(Fraction(0))
    truth = sum(1 - 1 / (least**2 * 2 ** (j + k)) for j in range(16) for k in range(16)) / 256
    assert abs(found - ball(truth)) < 1e-14
