"""The ends of an answer move exactly as far as a ball proves. The curves here are made by hand."""

import math
from dataclasses import dataclass
from fractions import Fraction as F

import numpy as np
import pytest
from flint import arb

from symdp.accounting.engine import bracket, composition
from symdp.accounting.engine.bracket import Bounds, DeltaBracket, EpsilonBracket, Prover
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import vertical
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.ledger import Term, note

HALF, QUARTER, TINY = F(1, 2), F(1, 4), F(1, 10**6)
LEAKY = Composition([(WorstCase(F(2), QUARTER), 1)])
GAUSSIAN = Composition([(Normal(F(1)), 1)])
SAMPLED = SubsampledNormal.of(QUARTER, F(1))
SLIP, NOTHING = Term("slip", "claim"), Term("nothing", "claim")


def near(*values):
    return pytest.approx(values, abs=1e-7)


def both(bounds):
    return bounds.lower, bounds.upper


@dataclass
class Flat:
    """A recipe whose curve is one ball everywhere."""

    middle: float
    radius: float
    method: str = "flat"
    bits: int = 64

    def curve(self, composition, add):
        return self

    def __call__(self, epsilon):
        note(SLIP.of(arb(1, 0.5)), NOTHING.of(arb(0)))
        return arb(self.middle, self.radius)


def seen(own, recipe, *point):
    own._prover.adopt(recipe)
    own.look(*point)
    return own.bounds


def test_the_larger_of_two_takes_the_larger_of_each_end():
    wide, narrow = Bounds(1, 9, "wide"), Bounds(2, 3, "narrow")
    assert bracket.larger(wide, narrow) == bracket.larger(narrow, wide) == Bounds(2, 9, "wide")
    assert bracket.larger(Bounds(0, 10, "a"), Bounds(2, 9, "b")) == Bounds(2, 10, "a")
    assert bracket.larger(Bounds(2, 9, "b"), Bounds(0, 10, "a")) == Bounds(2, 10, "a")


def test_only_a_tiny_delta_is_floored():
    least = bracket.SMALLEST_DELTA
    assert both(bracket.floored(Bounds(least / 3, least / 2, ""))) == (0, least)
    assert both(bracket.floored(Bounds(F(0), least / 2, ""))) == (0, least)
    assert both(bracket.floored(Bounds(F(0), F(0), ""))) == (0, 0)
    assert both(bracket.floored(Bounds(least / 2, HALF, ""))) == (least / 2, HALF)


def test_delta_adds_the_mass_at_infinity_and_keeps_the_best_of_each_end():
    own = DeltaBracket(Prover(LEAKY, False, 5), F(1))
    assert both(own.bounds) == (0, 1)
    assert both(seen(own, Flat(0, 9))) == (QUARTER, 1)
    assert both(seen(own, Flat(0.25, 0.125, "first"))) == near(0.375, 0.625)
    assert both(seen(own, Flat(0.5, 0.25, "wider"))) == near(0.5, 0.625)
    assert both(seen(own, Flat(0.1, 0.2, "wider"))) == near(0.5, 0.55)
    assert own.bounds.method == "first"
    assert [(error.name, error.size) for error in own.bounds.errors] == [("slip", pytest.approx(1.5))]
    assert seen(own, Flat(0.27, 0.01, "narrower")).method == "narrower"


def test_delta_is_cut_to_what_it_can_be():
    assert Prover(LEAKY, False, 5).with_escape(arb(0, 9), 64) == (QUARTER, 1)


@pytest.mark.parametrize("scale", [F(1), F(1, 10**400), F(10**400)], ids=["float", "tiny", "huge"])
def test_the_size_of_an_error_is_rounded_up(scale):
    assert 3 * scale <= bracket._size(arb(2, 1) * ball(scale)) < 4 * scale


def test_a_minute_error_is_listed_with_few_digits():
    line = vertical.Line(-400.0, 2.0, 400.0, 4000.0, 9, 30.0, 120)
    proof = Prover(GAUSSIAN, False, 5).adopt(line)
    radius = ends(proof(F(1)).rad())[1]
    sizes = {term.name: term.size for term in proof.errors(F(1))}
    assert radius / 2**301 < sizes[vertical.ALIASES.name] < radius / 2**299


def test_a_curve_that_proves_nothing_still_names_its_method():
    assert seen(DeltaBracket(Prover(GAUSSIAN, False, 5), F(1)), Flat(0, 9)) == Bounds(0, 1, "flat")


def test_a_single_step_raises_only_the_lower_end_and_only_by_its_own():
    own = DeltaBracket(Prover(GAUSSIAN, False, 5), F(0))
    most = own.look_at_single_steps()
    with precision(2000):
        assert 0 < (1 / arb(8).sqrt()).erf() - ball(most) < 1e-30
    assert both(own.bounds) == (most, 1)


@pytest.mark.parametrize(
    ("plan", "epsilon", "expected"),
    [(LEAKY, F(2), True), (LEAKY, 2 - TINY, False), (GAUSSIAN, F(99), False), (GAUSSIAN, math.inf, True)],
)
def test_beyond_the_greatest_loss(plan, epsilon, expected):
    assert Prover(plan, False, 5).beyond(epsilon) is expected


def test_a_sure_leak_has_no_finite_loss():
    assert Prover(Composition([(WorstCase(F(2), F(1)), 1), *GAUSSIAN.laws]), False, 5).beyond(F(0))


def test_facts_that_are_known_only_as_balls_are_used_on_their_safe_side():
    prover = Prover(LEAKY, False, 5)
    prover.greatest = arb(2, 0.5)
    assert not prover.beyond(F(2))
    assert both(prover.exact_epsilon(QUARTER, F(0))) == near(1.5, 2.5)
    assert prover.exact_epsilon(HALF, F(2)) is None
    assert both(EpsilonBracket(prover, HALF, F(0)).bounds) == near(0, 2.5)
    prover.escape = arb(0.25, 0.125)
    assert prover.with_escape(arb(0.25), 64) == near(0.375, 0.625)
    assert both(prover.exact_epsilon(QUARTER, F(3))) == (3, math.inf)


@pytest.mark.parametrize(
    ("plan", "delta", "start", "expected"),
    [
        (LEAKY, F(1), 1, (1, 1)),
        (LEAKY, QUARTER - TINY, 0, (math.inf, math.inf)),
        (LEAKY, QUARTER, 0, (2, 2)),
        (LEAKY, HALF, 3, (3, 3)),
        (LEAKY, HALF, 1, None),
        (GAUSSIAN, F(0), 0, (math.inf, math.inf)),
        (GAUSSIAN, HALF, 0, None),
    ],
)
def test_epsilon_without_a_curve(plan, delta, start, expected):
    found = Prover(plan, False, 5).exact_epsilon(delta, F(start))
    assert (found and both(found)) == expected


def test_an_end_of_epsilon_moves_only_if_the_whole_ball_is_on_one_side():
    own = EpsilonBracket(Prover(LEAKY, False, 5), HALF, F(1, 8))
    assert own.bounds == Bounds(F(1, 8), 2, "") and own.level == 0.25
    assert seen(own, Flat(0.3, 0.1, "undecided"), F(1)) == Bounds(F(1, 8), 2, "undecided")
    assert seen(own, Flat(0.1, 0.1, "too early"), F(0)) == Bounds(F(1, 8), 2, "undecided")
    assert seen(own, Flat(0.4, 0.1, "above"), HALF) == Bounds(HALF, 2, "above")
    assert seen(own, Flat(0.1, 0.1, "below"), F(1)) == Bounds(HALF, 1, "below")
    assert seen(own, Flat(0.2, 0.1, "undecided"), F(3, 4)) == Bounds(HALF, 1, "below")


def test_the_level_has_the_precision_of_the_curve():
    own = EpsilonBracket(Prover(GAUSSIAN, False, 30), F(1, 3), F(0))
    assert own.level.rad() < 1e-50
    own._prover.adopt(Flat(0, 1, bits=900))
    assert own.level.rad() < 1e-250


def test_a_composition_merges_gaussians_and_counts_the_rest():
    pure = WorstCase(F(1), F(0))
    steps = [(Normal(F(2)), 3), (pure, 2), (Normal(F(1)), 1), (pure, 1), (SAMPLED, 0)]
    merged = Composition(steps).repeat(2)
    assert (merged.discrete, merged.continuous, merged.steps) == ([(pure, 6)], [(Normal(F(14)), 1)], 7)
    assert Composition([(pure, 1)]).laws == [(pure, 1)]
    assert merged.symmetric and not Composition([*steps, (SAMPLED, 1)]).symmetric
    assert Composition([]).lines == (-math.inf, math.inf)


def test_lines_are_those_that_every_law_allows():
    own = Composition([])
    own.laws = [(type("Law", (), {"lines": lines}), 1) for lines in [(-5, 2), (-3, 4)]]
    assert own.lines == (-3, 2)


@pytest.mark.parametrize("most_bits", [0, 100], ids=["as a ball", "exactly"])
def test_the_mass_at_infinity(monkeypatch, most_bits):
    monkeypatch.setattr(composition, "_MOST_EXACT_BITS", most_bits)
    own = Composition([(WorstCase(F(1), QUARTER), 3), (WorstCase(F(2), HALF), 1)])
    assert isinstance(own.escape(False), F) == bool(most_bits)
    assert bracket.real_ends(own.escape(False)) == near(101 / 128, 101 / 128)
    assert ends(own.finite_mass(False)) == near(27 / 128, 27 / 128)
    assert Composition([(WorstCase(F(1), F(1)), 3)]).escape(False) == 1


@pytest.mark.parametrize(("add", "u"), [(False, 1), (True, -1)])
def test_the_greatest_loss_in_each_direction(add, u):
    greatest = Composition([(LaplaceLoss(F(1), HALF), 3)]).greatest(add)
    assert float(greatest) == pytest.approx(3 * u * math.log((1 + math.exp(u)) / 2))


def test_the_transform_of_a_composition_is_bounded_from_above(monkeypatch):
    own = Composition([(WorstCase(F(1), F(0)), 3)])
    assert own.log_mgf(np.array([1.0])) == pytest.approx(
        3 * math.log((math.e**2 + 1 / math.e) / (1 + math.e))
    )
    monkeypatch.setattr(WorstCase, "mgf_bound", lambda law, t, nats: arb(1.5, 0.5))
    monkeypatch.setattr(WorstCase, "mgf_envelope", lambda law, t, height, nats: arb(0.25, 0.25))
    assert ends(own.mgf_bound(1.0)) == pytest.approx((8, 8))
    for flat, envelope in ((frozenset(), 1 / 8), (frozenset({0}), 8)):
        line = vertical.Line(-2.0, 1.0, 2.0, 9.0, 5, 9.0, 64, flat)
        assert ends(vertical.LineBounds.of(own, line).envelope) == pytest.approx((envelope, envelope))


@pytest.mark.parametrize(
    "numbers", [(1, 1, 2, 1, 1), (0, 2, 2, 1, 1), (0, 1, 2, 0, 1), (0, 1, 2, 1, 0)], ids=str
)
def test_a_line_outside_its_strip_is_refused(numbers):
    assert vertical.Line(0, 1, 2, 0.5, 1, 9.0, 64).height == 0
    with pytest.raises(ValueError, match="not inside"):
        vertical.Line(*numbers, 9.0, 64)


def test_the_bounds_of_a_line_have_the_size_that_is_proved():
    line, x = vertical.Line(-3.0, 0.5, 2.0, period=4.0, nodes=7, nats=9.0, bits=64), arb(2)
    assert 3 * math.pi * (1 - 1e-9) < line.height < 3 * math.pi
    assert float(vertical.cutoff_bound(arb(5), line, x)) == pytest.approx(5 / math.e / (3 * math.pi**2))
    assert float(vertical.aliasing_bound(arb(5), 2.0, line, x)) == pytest.approx(
        5 * math.exp(-4) / 3 / math.expm1(6)
    )


def test_a_line_is_lengthened_only_until_its_cutoff_is_met():
    def nodes(log_cutoff):
        line = vertical.Line(-3.0, 0.5, 2.0, 8.0, 8, 9.0, 64, log_cutoff=log_cutoff)
        return vertical._lengthened(GAUSSIAN, line)[0].nodes

    assert (nodes(-10.0), nodes(-20.0)) == (8, 11)


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("edges", [(-4.0, 0.5, 4.0), (0.0, 1.0, 2.0), (-3.0, -2.0, -1.0), (-1.0, -0.5, 0.0)])
def test_a_line_multiplies_many_laws_and_knows_their_masses(add, edges):
    """These steps have a loss of 0 but for their mass at infinity, so they only scale the Gaussian curve."""
    steps = [(WorstCase(F(0), F(1, k)), 2) for k in range(2, 6)]
    line = vertical.Line(*edges, period=40.0, nodes=50, nats=30.0, bits=64)
    found = line.curve(Composition([*steps, *GAUSSIAN.laws]), add)(HALF)
    truth = (0.5 - math.exp(0.5) * math.erfc(0.5**0.5) / 2) / 25
    assert ends(found) == near(truth, truth)


def test_the_latest_recipe_is_not_built_again():
    prover = Prover(GAUSSIAN, False, 5)
    first = prover.adopt(Flat(0.5, 0.1))
    assert prover.adopt(Flat(0.5, 0.1)) is first
    assert prover.adopt(Flat(0.5, 0.01))(HALF).rad() < first(HALF).rad()
