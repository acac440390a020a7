"""Lines whose far nodes are polynomials, against the nodes one by one and against curves in closed form."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import pytest
from flint import acb, acb_poly, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import polynomials
from symdp.accounting.engine.methods.polynomials import Factor, Octave, Polynomials
from symdp.accounting.engine.methods.vertical import ALIASES, Line
from symdp.accounting.engine.search import polynomials as search
from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.glued import Glued
from symdp.accounting.laws.halves import Half
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.ratio import ShiftedNormals
from symdp.accounting.laws.spectrum import spectrum
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball, precision
from symdp.numeric.expsums import Blocks
from symdp.numeric.polynomial_sums import PolynomialSum, Stretch
from tests.vouching.methods.truths import both_directions, bounds, holds, sampled

RATE, ZERO = Fraction(1, 8), Fraction(0)
SAMPLED = SubsampledNormal.of(RATE, Fraction(3))
LINE = Line(-1.5, 0.25, 0.5, 40.0, 512, 40.0, 150)
OCTAVES = Octave(64, 2, 40, 30.0), Octave(128, 1, 45, 30.0), Octave(256, 4, 30, 30.0)
STRETCHES = [
    Stretch(3, 4, acb_poly([acb(1, 2), 0.5, acb(0, -3), 0.25])),
    Stretch(11, 1, acb_poly()),
    Stretch(13, 16, acb_poly([acb(-1, 0.125) / 2**k for k in range(9)])),
]


def one_by_one(stretches, turn):
    return sum(
        own.polynomial(arb(k - own.start) / own.half - 1) * acb(k * ball(turn)).exp_pi_i()
        for own in stretches
        for k in range(own.start, own.stop)
    )


@pytest.mark.parametrize("turn", ["1", "-1/3", "7/3", "1/1000", "1e-40", "4.000000000000000000000000000001"])
def test_polynomials_are_summed_in_closed_form_at_any_turn(turn):
    assert holds(
        PolynomialSum(STRETCHES, -60.0)(Fraction(turn)), one_by_one(STRETCHES, Fraction(turn)), 1e-25
    )


@pytest.mark.parametrize("goal", [-12.0, -3.0, 20.0, math.nan])
def test_the_ends_that_are_left_out_are_paid_for(goal):
    stretches = [Stretch(0, 2, acb_poly([1 + 2**-12])), Stretch(4, 4, acb_poly([2**-12, 2**-15, 2**-16]))]
    for turn in (Fraction(1, 4), Fraction(-1, 50)):
        found = PolynomialSum(stretches, goal)(turn)
        assert holds(found, one_by_one(stretches, turn), 5 * math.exp(goal) if goal < 0 else 99)


def test_what_the_closed_form_cannot_sum():
    assert not PolynomialSum(STRETCHES, -9.0)(Fraction(2)).is_finite()
    with pytest.raises(ValueError, match="follow"):
        PolynomialSum(STRETCHES[::2], -9.0)


@pytest.mark.parametrize("rate", [acb(0, 1), acb(-0.5), acb(-2, 0.5)])
def test_a_series_of_exponentials_holds_them_on_its_part(rate):
    for terms, most in ((1, 400), (4, 40), (30, 1e-8)):
        series = polynomials.exponentials([acb(0, 2)], [rate], terms)
        assert all(holds(series(acb(u)), acb(0, 2) * (u * rate).exp(), 2 * most) for u in (-1, 0.3, 1))


def test_a_product_is_exact_and_pays_for_its_radii_and_its_rest():
    base, blurred = acb_poly([1, acb(0, 0.5)]), acb_poly([acb(arb(1, 1e-3), arb(0, 2e-3))])
    polynomial, error = polynomials._product([(base, 5), (acb_poly([2, 0.25]), 1)], 3)
    whole = base**5 * acb_poly([2, 0.25])
    assert (polynomial - whole.truncate(3)).length() == 0 and bounds(error, abs((whole - polynomial)(1)), 15)
    polynomial, error = polynomials._product([(blurred, 1)], 60)
    assert polynomial[0].is_exact() and bounds(error, 3e-3, 1.01)


@pytest.mark.parametrize("nats", [3.0, 30.0])
@pytest.mark.parametrize("error", [0, 1e-4])
def test_the_series_of_a_law_hold_outputs_that_are_dead_alive_and_crowded(nats, error):
    losses = [acb(0.5), *(0.5 + acb(1, 3) * 1.5**-k for k in range(-3, 40))]
    weights = [acb(0.1, 0.002 * k) for k in range(len(losses))]
    factor, step = Factor(Outputs(weights, losses, [ALIASES.of(arb(error))]), LINE), 2 * arb.pi() / 40
    octaves = [own._replace(nats=nats) for own in OCTAVES]
    parts = [(centre, own.half) for own in octaves[::-1] for centre in own.centres()[::-1]]
    assert abs(factor.centre - 0.5) < 1e-3
    for series, (centre, half) in zip(factor.series(octaves), parts, strict=True):
        for u in (-1, 0, 1 - 1 / half):
            turn = acb(0, (centre + u * half) * step)
            truth = sum(w * (turn * (x - factor.centre)).exp() for w, x in zip(weights, losses, strict=True))
            assert holds(series(acb(u)), truth + error, 10 * math.exp(-nats) + 3 * error + 1e-8)


@both_directions
@pytest.mark.parametrize("variance", [0, Fraction(1, 900)])
def test_the_polynomials_give_what_the_nodes_do_one_by_one(variance, add):
    other = ShiftedNormals(((1 - RATE, ZERO), (RATE, Fraction(1, 2))), True)
    steps = Composition([(SAMPLED, 3), (other, 1), (Normal(variance), 1)])
    line = replace(LINE, period=12.0, nodes=1024, log_cutoff=-28.0)
    *_, planned = search._heads(steps, line, 0)
    plain, found = (own.curve(steps, add) for own in (line, planned.recipe))
    assert planned.recipe.octaves[0].start <= 256
    for x in (ZERO, Fraction(2, 5), Fraction(7)):
        assert abs(found(x).mid() - plain(x).mid()) < 1e-12
        assert abs(found(x).rad() - plain(x).rad()) < 1e-8 * (1 + plain(x).rad())  # a radius has 30 bits


def test_the_error_of_the_polynomials_covers_what_they_miss():
    steps, short = Composition([(SAMPLED, 1)]), tuple(own._replace(terms=1) for own in OCTAVES)
    plain, found = (own.curve(steps, False) for own in (LINE, Polynomials(LINE, short)))
    for x in (Fraction(-1, 10), Fraction(3)):
        assert abs(found(x).mid() - plain(x).mid()) < found.left_out(x, arb(1))[0].bound


@both_directions
@pytest.mark.parametrize("mu", [1, 5, 16])
def test_one_line_serves_a_whole_curve_and_the_edge_of_the_crowd(mu, add):
    steps, far = (
        Composition([(SubsampledNormal.of(RATE, Fraction(mu)), 1)]),
        Fraction(1 if add else mu * mu, 8),
    )
    curve = search.propose(steps, Need(add, ZERO, far, -10.0, -22.0)).recipe.curve(steps, add)
    points = [*(far * k / 7 for k in range(8)), *[Fraction(math.log(8 / 7))] * add]
    assert all(holds(curve(x), sampled(RATE, mu, add)(x), math.exp(-21)) for x in points)


def test_a_threshold_may_be_at_an_atom_in_the_crowd():
    law = Glued(*[Half(RATE, Fraction(1))] * 2)
    steps = Composition([(law, 1)])
    curve = search.propose(steps, Need(False, ZERO, ZERO, -4.0, -14.0)).recipe.curve(steps, False)
    assert holds(curve(ZERO), law.curve(arb(0), False), math.exp(-13))


@pytest.mark.parametrize("law", [LaplaceLoss(RATE), WorstCase(RATE, ZERO)])
def test_a_law_with_two_ends_gets_no_polynomials(law):
    assert search.propose(Composition([(SAMPLED, 1), (law, 1)]), Need(False, ZERO, RATE, -4.0, -14.0)) is None


@pytest.mark.parametrize(
    "octaves",
    [
        (),
        OCTAVES[:2],
        OCTAVES[::2],
        (Octave(256, 3, 9, 9.0),),
        (Octave(256, 256, 9, 9.0),),
        (Octave(256, -1, 9, 9.0),),
        (Octave(256, 0, 9, 9.0),),
        (Octave(256, 1, 0, 9.0),),
    ],
)
def test_the_octaves_must_hold_each_far_node_once(octaves):
    with pytest.raises(ValueError, match="octaves"):
        Polynomials(LINE, octaves).curve(Composition([(SAMPLED, 1)]), False)


def test_every_law_must_be_a_sum_of_exponentials():
    @dataclass(frozen=True)
    class Opaque(WorstCase):
        def outputs(self, t, height, nats):
            return None

    with pytest.raises(ValueError, match="exponentials"):
        Polynomials(replace(LINE, nats=9.0), OCTAVES).curve(
            Composition([(SAMPLED, 1), (Opaque(RATE, ZERO), 1)]), False
        )


def test_one_gap_among_the_stretches_is_refused():
    with pytest.raises(ValueError, match="follow"):
        PolynomialSum([*STRETCHES, Stretch(46, 1, acb_poly([1]))], -9.0)


def test_one_unbounded_stretch_makes_the_sum_unbounded():
    stretches = [*STRETCHES, Stretch(45, 1, acb_poly([acb(arb(0, math.inf))]))]
    assert not PolynomialSum(stretches, -9.0)(RATE).is_finite()


def test_the_rest_of_a_high_power_is_at_least_cauchys_estimate():
    base, radius = acb_poly([1, 0.001]), arb(polynomials.RADIUS)
    with precision(20):
        _, error = polynomials._product([(base, 5000)], 1)
    assert bounds(error, abs(base(radius)) ** 5000 / (radius - 1), 1.1)


def test_the_crowd_of_one_octave_holds_up_to_its_last_node():
    step, losses = 2 * arb.pi() / 40, [acb(0.5), acb(0.512)]
    factor = Factor(Outputs([acb(0.5), acb(0.25)], losses, []), LINE)
    (series,) = factor.series([Octave(256, 1, 30, 3.0)])
    first, second = ((acb(0, 511 * step) * (loss - factor.centre)).exp() for loss in losses)
    assert holds(series(acb(127 / 128)), first / 2 + second / 4, 1e-3)


@pytest.mark.parametrize(("given", "true"), [(0.5, 0.5 + 1e-6), (0.5 - 1e-6j, 0.5 - 1e-6j)])
def test_a_law_holds_up_to_the_last_node_if_its_output_drifts_or_grows(given, true):
    @dataclass(frozen=True)
    class Drifting(WorstCase):
        def outputs(self, t, height, nats):
            return Outputs([acb(1)], [acb(given)], [ALIASES.of(height * abs(true - given))])

    line = replace(LINE, period=0.5, nodes=16)
    ((factor, _),) = polynomials.factors_of(Composition([(Drifting(RATE, ZERO), 1)]), line)
    assert holds(factor.row(16, 30.0)[-1], (acb(0, 60 * arb.pi()) * true).exp(), 1e-3)


def test_the_error_of_a_polynomial_counts_once_for_each_of_its_nodes(monkeypatch):
    """Each polynomial is off by its whole error, and at this threshold all the nodes have one phase."""
    product, variance = polynomials._product, Fraction(1, 10**4)

    def moved(factors, terms):
        polynomial, error = product(factors, terms)
        return polynomial + acb(2**-10), error + 2**-10

    monkeypatch.setattr(polynomials, "_product", moved)
    steps, x = Composition([(Normal(variance), 1)]), variance * Fraction(3, 4) + Fraction(1, 10**9)
    plain, found = (own.curve(steps, False) for own in (LINE, Polynomials(LINE, OCTAVES)))
    assert bounds(found.left_out(x, arb(1))[0].bound, abs(found(x).mid() - plain(x).mid()), 1.01)


def test_a_long_line_with_no_outputs_is_0():
    assert spectrum([], [], [], arb(1), Blocks.of(300), 9.0) == [acb(0)] * 300


def test_the_far_polynomials_of_a_high_power_meet_their_goal():
    steps = Composition([(SubsampledNormal.of(Fraction(1, 50_000), Fraction(3)), 870_000)])
    need = Need(False, Fraction(28), Fraction(28), -30.0, -75.0)
    assert search.propose(steps, need).recipe.curve(steps, False)(need.low).rad() < math.exp(-72)
