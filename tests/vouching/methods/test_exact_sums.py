"""Lists of atoms, and the curves that they shift, against sums over every outcome."""

import math
from collections import Counter
from dataclasses import dataclass
from fractions import Fraction
from itertools import product
from types import SimpleNamespace
from unittest import mock

import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import atoms, chernoff, laplace_sum, separated
from symdp.accounting.engine.methods.recipe import FamilyRecipe
from symdp.accounting.engine.methods.shifted import Shifted
from symdp.accounting.engine.methods.sums import AtomTable, Sum, one_step
from symdp.accounting.laws.base import ClosedForm
from symdp.accounting.laws.discrete import Finite
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import Lattice
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball, precision
from symdp.numeric.ledger import recording, totals, widened
from tests.vouching.methods import truths
from tests.vouching.methods.truths import (
    all_hold,
    both_directions,
    bounds,
    composed,
    delta,
    fractions,
    gaussian,
    holds,
    repeated,
    shifted,
)


def finite(p, q):
    """The law, and the masses of its finite losses."""
    p, q = fractions(p), fractions(q)
    return pair_law(p, q), [own for own in zip(p, q, strict=True) if all(own)]


class Displaced(Lattice):
    """A lattice whose indices start at -7."""

    def __init__(self, law):
        self.law = law

    escape = property(lambda self: self.law.escape)
    log_mgf = line_seconds = mgf_blocks = index_spread = None

    def origin(self):
        return self.law.origin() + 7 * self.law.spacing()

    def spacing(self):
        return self.law.spacing()

    def indices(self, nats, t=0.0):
        return range(-7, len(self.law.indices(nats)) - 7)

    def masses(self, indices):
        return self.law.all_masses()


TWO, ROW = ("1/5 7/10 1/10 0", "2/5 3/10 0 3/10"), ("1/20 2/20 16/20 1/20 0", "3/20 2/20 16/60 0 29/60")
UNEVEN = "1/10 3/10 1/2 1/10 0", "1/2 1/4 1/5 0 1/20"
STEPS = {
    "two values": lambda: finite(*TWO),
    "three in a row": lambda: finite(*ROW),
    "two values from -7": lambda: (Displaced(finite(*TWO)[0]), finite(*TWO)[1]),
    "three from -7": lambda: (Displaced(finite(*ROW)[0]), finite(*ROW)[1]),
    "uneven": lambda: finite(*UNEVEN),
}
EPSILONS = fractions("0 3/10 17/7")


@both_directions
@pytest.mark.parametrize("name", STEPS)
def test_repeats_of_one_discrete_step(name, add):
    law, pair = STEPS[name]()
    for count in (1, 3, 6):
        curve, outcomes = Sum(80.0, 150).curve(Composition([(law, count)]), add), repeated(pair, count)
        assert all_hold(map(curve, EPSILONS), [delta(outcomes, x, add) for x in EPSILONS])


@both_directions
@pytest.mark.parametrize("tabled", [(), (1,), (0, 1)], ids=str)
def test_any_steps_may_be_tabled(tabled, add):
    (first, p), (second, q) = finite(*TWO), finite(*UNEVEN)
    curve = Sum(80.0, 150, frozenset(tabled)).curve(Composition([(first, 3), (second, 2)]), add)
    assert all_hold(map(curve, EPSILONS), [delta(composed(repeated(p, 3), q, q), x, add) for x in EPSILONS])


def test_a_table_does_not_guess_on_which_side_of_an_atom_a_ball_lies():
    assert not AtomTable([(finite(*TWO)[0], 1)], False, 30.0)(arb(0.85, 0.1)).is_finite()


@pytest.mark.parametrize(("name", "count"), [("two values", 300), ("three in a row", 25), ("uneven", 25)])
def test_a_low_accuracy_lists_fewer_atoms_and_is_met(name, count):
    law = STEPS[name]()[0]
    rough, fine = (atoms.atoms_of([(law, count)], False, nats) for nats in (8.0, 90.0))
    lost = ball(1 - law.escape[0]) ** count - sum(mass for _, mass in rough.points)
    assert len(rough.points) < 0.8 * len(fine.points)
    assert 0 < lost < math.exp(-8) and widened(arb(0), *rough.errors).contains(0.999 * lost)


def test_the_ends_of_a_long_sum_are_trimmed_in_place():
    law = Displaced(finite("1/70 12/70 48/70 9/70 0", "2/70 12/70 24/70 0 32/70")[0])
    pair = finite("1/70 12/70 48/70", "2/70 12/70 24/70")[1]
    curve = Sum(3.0, 150).curve(Composition([(law, 21)]), False)
    assert holds(curve(Fraction(10)), delta(repeated(pair, 21), 10), 1e-3)


@both_directions
@pytest.mark.parametrize(("name", "count"), [(name, count) for name in STEPS for count in (2, 9)])
def test_no_loss_is_rounded_by_more_than_the_slip(name, count, add):
    law, pair = STEPS[name]()
    losses = [(ball(p) / ball(q)).log() for p, q in repeated(pair, count)]
    for scale in (37, 64, 101):
        listed, slip = atoms._summed(law, count, add, 80.0, scale)
        ends = [extreme(losses, key=arb.mid) - arb(extreme(listed)[0]) / scale for extreme in (min, max)]
        assert not any(abs(miss) > slip for miss in ends) and slip < arb(10 * count + 1) / scale


class Exact(Finite):
    """Three losses that need no rounding."""

    def atoms(self):
        return [(Fraction(-1, 2), arb(0.25)), (Fraction(1, 4), arb(0.25)), (Fraction(7, 4), arb(0.5))]


@pytest.mark.parametrize("count", [2, 5])
def test_losses_that_need_no_rounding_are_listed_exactly(count):
    found = atoms.atoms_of([(Exact(), count)], False, 80.0)
    sums = sorted({sum(own) for own in product(fractions("-1/2 1/4 7/4"), repeat=count)})
    assert found.slip == 0 and [loss for loss, _ in found.points] == [*map(ball, sums)]


def rounding_of(curve, epsilon):
    with recording() as entries:
        curve(epsilon)
    return dict(totals(entries))[atoms.ROUNDED]


def test_the_rounding_of_each_threshold_is_paid_for():
    """With 40 bits, the threshold less the loss is exact for the loss 1/4 alone."""
    loss, epsilon = Composition([(Exact(), 1), (Normal(Fraction(1)), 1)]), Fraction(1, 4) + Fraction(1, 2**41)
    for recipe in (Sum(20.0, 40), Shifted(Sum(20.0, 40), fractions("-3 3"), (-5.0, 4.0), 20.0, 40)):
        assert 2.0**-41 <= rounding_of(recipe.curve(loss, False), epsilon) < 2.0**-36


def test_slips_add_up_over_the_laws_and_hold_the_last_rounding():
    steps = [(finite(*TWO)[0], 7), (finite(*UNEVEN)[0], 2)], [(WorstCase(Fraction(1, 3), Fraction(0)), 2)]
    greatest = 7 * ball(Fraction(7, 3)).log() + 2 * arb(2.5).log(), ball(Fraction(2, 3))
    for own, truth in zip(steps, greatest, strict=True):
        with precision(24):
            found = atoms.atoms_of(own, False, 30.0)
        assert abs(found.points[-1][0] - truth) < found.slip < 1e-4
        assert not found.errors[1].bound < found.slip


@pytest.mark.parametrize("value", [Fraction(3, 8), Fraction(-22, 7), Fraction(2**200, 3)], ids=float)
def test_rounding_says_how_far_it_moved(value):
    near, slip = atoms._rounded(value, 40)
    assert not abs(ball(value - Fraction(near, 40))) > slip
    assert slip < 1 / 40 + abs(value) / 2**140 and slip.is_zero() == (value == Fraction(3, 8))


@pytest.mark.parametrize(("low", "high"), [(0.3, 0.5), (0.9, 0.01), (0.001, 0.7)])
@pytest.mark.parametrize(("count", "floor"), [(0, 0), (7, 0), (40, 1e-9)])
def test_binomial_terms_run_to_just_below_the_floor(low, high, count, floor):
    every = [math.comb(count, k) * arb(low) ** (count - k) * arb(high) ** k for k in range(count + 1)]
    heavy = [k for k, term in enumerate(every) if term > floor]
    first, terms = atoms.binomial_terms(arb(low), arb(high), count, arb(floor))
    assert first == max(heavy[0] - 1, 0) and all_hold(terms, every[first : heavy[-1] + 2])


@pytest.mark.parametrize("t", [-4.0, -1.25, -0.5, 0.01, 3.0])
def test_the_scale_of_the_payoff_is_within_a_factor_e(t):
    """The payoff on each side of the poles, for one loss at y above the threshold."""

    def payoff(y):
        return 1 - math.exp(-y) if t > 0 else math.exp(-y) - 1 if t < -1 else min(1, math.exp(-y))

    greatest = max(payoff(k / 20) * math.exp(-t * k / 20) for k in range(-200, 200))
    assert bounds(chernoff.payoff_scale(t), greatest, 2.72 if abs(t + 0.5) > 1 else 1.5)


@both_directions
def test_the_chernoff_bound_holds_only_beyond_the_pole_of_its_direction(add):
    law, pair = finite("99/100 1/100", "1/100 99/100")
    for t in (0.25, 2.0):
        curve = chernoff.Tilt(-1 - t if add else t, 150).curve(Composition([(law, 1)]), add)
        epsilon = Fraction(math.log(99 * t / (1 + t)))
        assert curve(epsilon).contains(0) and bounds(curve(epsilon), delta(pair, epsilon, add), 2.5)
    for t in (-1.0, -0.5, 0.0, 1.0 if add else -2.0):
        assert not chernoff.chernoff_bound(arb(1), t, arb(1), add).is_finite()


def laplace_transform(s, z):
    """The two atoms, and the density exp((L - s)/2)/4 between them."""
    s, rate = ball(s), z + 0.5
    return (z * s).exp() / 2 + (-s - z * s).exp() / 2 + (-s / 2).exp() * (rate * s).sinh() / (2 * rate)


LAPLACE = [(Fraction(1, 2), 4), (Fraction(1), 2)]


@pytest.mark.parametrize(
    "steps", [LAPLACE[:1], LAPLACE, [(Fraction(1, 2), 1)] * 3], ids=["one", "two", "three"]
)
def test_a_sum_of_laplace_steps_has_the_product_of_their_transforms(steps):
    """M(z) is z (z + 1) times the integral of delta e^(z epsilon), which is smooth between whole halves."""
    top, z = sum(s * count for s, count in steps), arb(1.25)
    curve = laplace_sum.LaplaceSum(steps, sum(count for _, count in steps), 80.0)
    total = (-z * ball(top)).exp() / z - (-(z + 1) * ball(top)).exp() / (z + 1)
    for start, k in product(range(int(2 * top) - 1, -int(2 * top) - 1, -1), range(7)):
        root, weight = arb.legendre_p_root(7, k, weight=True)
        epsilon = (2 * start + 1 + root) / 4
        total += weight / 4 * widened(curve(epsilon), *curve.errors) * (z * epsilon).exp()
    truth = math.prod(laplace_transform(s, z) ** count for s, count in steps)
    assert holds(z * (z + 1) * total + arb(0, 1e-12), truth, 2e-12)


def test_a_laplace_step_at_an_epsilon_that_may_be_on_either_side_of_an_atom():
    found = laplace_sum.LaplaceSum([(Fraction(1), 1)], 1, 80.0)(arb(1, 0.01))
    assert found.contains(0) and found.contains(truths.laplace(1)(arb(0.991)))


@pytest.mark.parametrize("degree", [0, 1, 3])
def test_a_short_laplace_sum_lacks_the_outcomes_with_many_steps_between_their_atoms(degree):
    """Far below every loss, the payoff is all but 1."""
    short, full = (laplace_sum.LaplaceSum(LAPLACE, own, 80.0) for own in (degree, 6))
    for epsilon in (arb(0.3), arb(-70)):
        assert widened(short(epsilon), *short.errors).overlaps(full(epsilon))
    chances = [(1 - ball(-s).exp()) / 2 for s, count in LAPLACE for _ in range(count)]
    many = (own for own in product((0, 1), repeat=6) if sum(own) > degree)
    lacking = sum(math.prod(p if k else 1 - p for p, k in zip(chances, own, strict=True)) for own in many)
    assert holds(short.errors[0].bound + arb(0, 1e-35), lacking)


@pytest.mark.parametrize("kinds", [1, 2])
def test_light_terms_of_a_laplace_sum_are_paid_for(kinds):
    steps = [(Fraction(1, 9), 30), (Fraction(1, 4), 30)][:kinds]
    light, every = (laplace_sum.LaplaceSum(steps, 1, nats) for nats in (9.0, 80.0))
    miss = max((abs(light(arb(x)) - every(arb(x))) for x in (-12, 0)), key=arb.mid)
    assert miss > 1e-9 and bounds(light.errors[1].bound, miss, 1e4)


@pytest.mark.parametrize("degree", [0, 2, 5])
def test_the_bound_on_coefficients_is_attained_by_a_power_of_1_plus_u(degree):
    assert laplace_sum.coefficient_bound(7, degree) == sum(k.bit_count() <= degree for k in range(2**7))


def test_each_kernel_takes_only_its_own_steps():
    one, half = Fraction(1), Fraction(1, 2)
    plain, sampled, normal = LaplaceLoss(one), LaplaceLoss(one, half), SubsampledNormal.of(half, one)
    assert laplace_sum.laplace_steps([(plain, 3)]) == [(1, 3)]
    for laws in ([], [(sampled, 1)], [(plain, 1), (sampled, 1)], [(plain, 1), (normal, 1)]):
        assert laplace_sum.laplace_steps(laws) is None
    assert one_step([(normal, 1)]) is normal
    for laws in ([(normal, 2)], [(normal, 1), (Normal(one), 1)], [(Exact(), 1)]):
        assert one_step(laws) is None
    assert separated.separated_steps([(normal, 2), (Normal(half), 3)]) == ([(half, 1, 2)], 3 * half)
    with pytest.raises(ValueError, match="no exact sum"):
        Sum(9.0, 60).curve(Composition([(normal, 2), (sampled, 1)]), False)
    with pytest.raises(ValueError, match="no method"):
        FamilyRecipe(Normal, Need(False, one, one, -1.0, -9.0)).curve(Composition([(normal, 1)]), False)


@both_directions
def test_atoms_shift_a_closed_form_or_a_laplace_sum(add):
    (law, pair), rate, mu = finite(*UNEVEN), Fraction(2, 7), Fraction(3, 2)
    for other, truth in (
        (SubsampledNormal.of(rate, mu), truths.sampled(rate, mu, add)),
        (LaplaceLoss(mu), truths.laplace(mu)),
    ):
        curve = Sum(80.0, 150, degree=1).curve(Composition([(law, 1), (other, 1)]), add)
        assert all_hold(map(curve, EPSILONS), [shifted(pair, truth, x, add) for x in EPSILONS])


@both_directions
def test_a_separated_step_is_within_its_overlap(add):
    rate, mu = Fraction(2, 7), Fraction(13)
    kernel = separated.SeparatedSum([(rate, mu, 1)], Fraction(0), add, 40.0)
    for epsilon in (arb(-0.5), arb(0.2), arb(80)):
        assert holds(widened(kernel(epsilon), *kernel.errors), truths.sampled(rate, mu, add)(epsilon), 1e-9)


@both_directions
def test_separated_steps_are_gaussian_given_which_of_them_draw_the_record(add):
    steps, variance = [(Fraction(2, 7), Fraction(30), 3), (Fraction(1, 5), Fraction(29), 2)], Fraction(5, 3)
    each = [(rate, mu) for rate, mu, count in steps for _ in range(count)]
    kernel = separated.SeparatedSum(steps, variance, add, 80.0)
    for epsilon in (arb(0.3), arb(850)):
        truth = 0
        for drawn in product([False] if add else [False, True], repeat=5):
            chance = ball(math.prod(q if own else 1 - q for (q, _), own in zip(each, drawn, strict=True)))
            curve = gaussian(
                ball(variance + sum(mu**2 * own for (_, mu), own in zip(each, drawn, strict=True))).sqrt()
            )
            truth += curve(epsilon + chance.log()) if add else chance * curve(epsilon - chance.log())
        assert holds(widened(kernel(epsilon), *kernel.errors), truth)
    alone = sum(separated.SeparatedSum([(*own, 1)], variance, add, 80.0).errors[1].bound for own in each)
    assert holds(kernel.errors[1].bound / alone, 1)


@dataclass(frozen=True)
class Leaky(ClosedForm):
    """A Gaussian step beside one that reveals its input, more often if the record is absent."""

    escape = Fraction(1, 10), Fraction(3, 10)
    pair = ((1 - escape[0], 1 - escape[1]),)
    log_mgf = log_envelope = line_seconds = mgf_envelope = None

    def curve(self, epsilon, add):
        return shifted(self.pair, gaussian(Fraction(1, 5)), epsilon, add)

    def mgf_line(self, t, step, count, nats):
        return [acb(truths.transform(self.pair, arb(t)) * (t * (arb(t) + 1) / 50).exp())]


@both_directions
@pytest.mark.parametrize(
    ("ends", "tilts", "within"),
    [((-2, 2), (50, 50), 1e-15), ((-0.7, 2), (12, 50), 0.03), ((-2, 0.7), (50, 12), 0.03)],
)
def test_a_shifted_curve_inside_and_beyond_its_ends(ends, tilts, within, add):
    law, pair = finite("1/100 97/100 2/100", "80/100 1999/10000 1/10000")
    tilts = (tilts[0], -1.0 - tilts[1]) if add else (-1.0 - tilts[0], tilts[1])
    recipe = Shifted(Sum(80.0, 150), tuple(map(Fraction, ends)), tilts, 80.0, 150)
    curve = recipe.curve(Composition([(law, 1), (Leaky(), 1)]), add)
    heaviest = math.log(80 if add else 9700 / 1999)
    for epsilon in (Fraction(heaviest + gap) for gap in (-0.71, -0.1, 0.2, 0.71)):
        assert holds(curve(epsilon), shifted(pair, lambda x: Leaky().curve(x, add), epsilon, add), within)
    for alone in (law, Leaky()):
        with pytest.raises(ValueError, match="both discrete steps and others"):
            recipe.curve(Composition([(alone, 1)]), add)


@both_directions
@pytest.mark.parametrize("nested", [False, True])
def test_discrete_steps_may_stay_with_the_rest_and_be_shifted_again(nested, add):
    (first, p), (second, q), (third, r) = finite(*TWO), finite(*UNEVEN), finite(*ROW)
    tilts = (200.0, -201.0) if add else (-201.0, 200.0)
    inner = Sum(80.0, 150, frozenset({0}))
    inner = Shifted(inner, fractions("-2 2"), tilts, 80.0, 150, frozenset({0})) if nested else inner
    recipe = Shifted(inner, fractions("-7/2 7/2"), tilts, 80.0, 150, frozenset({0, 2}))
    composition = Composition([(second, 1), (first, 7), (third, 1)])
    truths = [delta(composed(repeated(p, 7), q, r), x, add) for x in EPSILONS]
    assert all_hold(map(recipe.curve(composition, add), EPSILONS), truths)


def test_a_family_is_not_trusted_below_0():
    family = FamilyRecipe(Normal, Need(False, Fraction(0), Fraction(1), 0.0, -9.0))
    with pytest.raises(ValueError, match="negative epsilon"):
        Shifted(family, fractions("-1 1"), (-5.0, 4.0), 20.0, 40).curve(
            Composition([(Exact(), 1), (Normal(Fraction(1)), 1)]), False
        )


def test_one_kind_of_laplace_step_may_be_cut_short():
    short, full = (laplace_sum.LaplaceSum(LAPLACE[:1], own, 80.0) for own in (2, 4))
    assert holds(widened(short(arb(0.3)), *short.errors), full(arb(0.3)), 0.03)


@pytest.mark.parametrize("gaps", [(6, 10), (6, 0)], ids=str)
def test_atoms_on_one_lattice_are_convolved_as_polynomials(monkeypatch, gaps):
    monkeypatch.setattr(atoms, "_DENSE", 1)
    first = [(16 + gaps[0] * k, arb(k + 1) / 300) for k in range(20)]
    second = [(-44 + gaps[1] * k, 1 / arb(k + 9)) for k in range(12)]
    truth = Counter()
    for (a, p), (b, q) in product(first, second):
        truth[a + b] += p * q
    found = atoms._on_a_lattice(first, second, arb(1e-20))
    assert found.keys() == truth.keys() and all(0 < truth[key] - found[key] < 1e-21 for key in truth)
    assert atoms._on_a_lattice(first, [*second, (10**6 + 1, arb(0.01))], arb(1e-20)) is None


@pytest.mark.parametrize("end", [-1, 1])
def test_an_atom_that_may_be_inside_the_ends_of_a_shifted_curve_is_summed_with_the_curve(end):
    """With 40 bits, the threshold cannot be told from the end for the atom at 1/4."""
    asked, epsilon = [], Fraction(1, 4) + end * (1 - Fraction(1, 2**60))
    inner = SimpleNamespace(curve=lambda rest, add: lambda gap: asked.append(gap) or arb(0))
    Shifted(inner, fractions("-1 1"), (-5.0, 4.0), 20.0, 40).curve(
        Composition([(Exact(), 1), (Normal(Fraction(1)), 1)]), False
    )(epsilon)
    assert any(abs(gap - end) < 1e-9 for gap in asked)


@pytest.mark.parametrize("value", [Fraction(3, 8), Fraction(3, 16), Fraction(-1, 3)])
def test_a_loss_is_within_its_slip_of_its_place_on_the_grid(value):
    near, slip = atoms._rounded(value, 8)
    assert abs(float(value) - near / 8) <= float(slip) * (1 + 1e-12) <= 1 / 8


def test_an_interrupted_laplace_sum_loses_no_term():
    curve = laplace_sum.LaplaceSum([(Fraction(1), 1)], 1, 80.0)
    with (
        mock.patch.object(laplace_sum, "_invert", side_effect=KeyboardInterrupt),
        pytest.raises(KeyboardInterrupt),
    ):
        curve(arb(0))
    assert abs(curve(arb(0)) + arb(-0.5).expm1()) < 1e-12
