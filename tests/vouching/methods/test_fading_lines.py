"""Tapered, smoothed and shared lines, against sums over every outcome."""

import cmath
import math
from dataclasses import replace
from fractions import Fraction
from itertools import product

import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import repeats, smoothing, taper
from symdp.accounting.engine.methods.atoms import Atoms
from symdp.accounting.engine.methods.comb import Teeth
from symdp.accounting.engine.methods.vertical import Line, LineBounds
from symdp.accounting.laws.base import Skipping, Split, line_points
from symdp.accounting.laws.finite import pair_law
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball, precision
from tests.vouching.methods.truths import (
    all_hold,
    assert_same_ball,
    both_directions,
    bounds,
    delta,
    fractions,
    gaussian,
    holds,
    pure,
    repeated,
    shifted,
    transform,
)

P, Q = fractions("1/10 3/10 1/2 1/10 0"), fractions("1/2 1/4 1/5 0 1/20")
UNEVEN, PAIR = pair_law(P, Q), [*zip(P[:3], Q[:3], strict=True)]
LINE = Line(-3.0, 0.5, 4.0, 12.0, 30, 40.0, 150)


@pytest.mark.parametrize(("length", "times"), [(2, 1), (2, 4), (5, 1), (4, 3)])
def test_the_fade_counts_the_draws_that_reach_each_sum(length, times):
    sums = [sum(draws) for draws in product(range(length), repeat=times)]
    for places in (range(max(sums) + 2 * length), range(1, 40, 7)):
        assert [*taper.fade(length, times, places)] == [sum(own >= k for own in sums) for k in places]


def tilted_atoms(count, t, nats):
    loss = Composition([(UNEVEN, count)])
    atoms = taper.TiltedAtoms.of(loss, taper.discrete_lists(loss, t, nats), [0], nats)
    return atoms.losses, [share * atoms.total for share in atoms.shares], atoms.slip


def test_tilted_atoms_are_those_of_the_remove_direction():
    losses, masses, slip = tilted_atoms(1, 0.75, 80.0)
    assert all_hold([loss + slip * arb(0, 1) for loss in losses], [ball(p / q).log() for p, q in PAIR])
    assert all_hold(masses, [transform([own], arb(0.75)) for own in PAIR])


def test_tilted_masses_allow_for_the_rounding_of_their_losses():
    with precision(24):
        masses = tilted_atoms(3, 300.0, 20.0)[1]
    assert masses[-1].contains(transform(repeated(PAIR[-1:], 3), arb(300)))


def crowd(ends=(0.0, 0.0), nats=60.0, split=(), tilts=(-40.0, 40.0)):
    return taper.Crowd(0.1, frozenset(split), ends, tilts, nats)


def plain_cutoff(line, x):
    """What ``cutoff_bound`` gives for a modulus of 1."""
    return taper.cutoff_bound(arb(1), line, arb(x))


@both_directions
@pytest.mark.parametrize("epsilon", fractions("1/100 1/2 7/5 3"), ids=str)
def test_a_taper_is_narrow_away_from_the_atoms(epsilon, add):
    recipe = taper.Taper(LINE, 60, 7, crowd((-0.01, 0.01), tilts=(-3000.0, 3000.0)))
    found = recipe.curve(Composition([(UNEVEN, 1)]), add)(epsilon)
    assert holds(found, delta(PAIR, epsilon, add), 0.1 if epsilon < 3 else 0.003)


@pytest.mark.parametrize("x", [-37.0, -23.3, -1.0, 0.1, 0.7, 1.5, 5.0, 13.0, 47.9])
@pytest.mark.parametrize("ends", [(0.0, 0.0), (0.25, 0.75)], ids=str)
def test_each_crowd_is_damped_by_its_distance_from_the_threshold_and_its_aliases(x, ends):
    """The atoms span more than a period. Those beyond the radius are bounded together, as if on it."""
    line, length, times = replace(LINE, period=6.0, nodes=3), 30, 3
    curve = taper.Taper(line, length, times, crowd(ends)).curve(Composition([(UNEVEN, 3)]), False)
    least = total = 0
    for outcome in repeated(PAIR, 3):
        gap = (
            abs(math.remainder(math.log(outcome[0] / outcome[1]) + sum(ends) / 2 - x, 6))
            - (ends[1] - ends[0]) / 2
        )
        sine, mass = math.sin(min(max(gap, 1e-9) * math.pi / 3, math.pi / 2)), transform([outcome], arb(0.5))
        least, total = least + mass * min(2 / (length * sine), 1) ** times, total + mass
    found = curve.left_out(arb(x), arb(3))[1].bound / (3 * plain_cutoff(line, x))
    assert least < found * (1 + 1e-12) and found < (least + total * math.exp(-2.5 * times)) * (1 + 1e-9)


@pytest.mark.parametrize("offset", [-0.27, 0.17, 18.21, -12.02])
@pytest.mark.parametrize("slip", [0, 0.03125])
def test_an_atom_beside_the_threshold_is_damped_as_far_as_it_surely_is_from_it(monkeypatch, offset, slip):
    """Each of the two lists is one atom, with this slip."""
    monkeypatch.setattr(taper, "atoms_of", lambda *_: Atoms([(arb(0), arb(1))], (), arb(slip)))
    line, gap = replace(LINE, period=6.0, nodes=3), max(abs(math.remainder(offset, 6)) - 2 * slip, 1e-9)
    curve = taper.Taper(line, 30, 12, crowd()).curve(Composition([(UNEVEN, 1)]), False)
    truth = min(2 / (30 * math.sin(gap * math.pi / 3)), 1) ** 12 * transform(PAIR, arb(0.5)) * (1 - 1e-9)
    assert bounds(curve.left_out(arb(offset), arb(1))[1].bound / plain_cutoff(line, offset), truth, 1.1)


def test_no_rounding_hides_an_atom_or_overstates_its_damping():
    curve = taper.Taper(replace(LINE, nodes=3), 30, 1, crowd()).curve(Composition([(UNEVEN, 1)]), False)
    loss = ball(P[0] / Q[0]).log()
    for x in (loss + 12 * 2**39, loss + arb(0.4, 0.5), loss - arb(0.4, 0.5)):
        assert len(list(curve._close_atoms(x, arb(1e-9)))) == 1
    with precision(20):
        found = curve._damped(arb(1, 0.5))
    assert bounds(found, 2 / (30 * (arb.pi() / 12).sin()), 1.001)


def test_the_mean_of_three_powers_is_within_a_factor_2_of_its_damping():
    greatest = max(abs(1 + q + q * q) / 3 for q in (cmath.exp(1j * angle) for angle in (2.5, 2.8, math.pi)))
    assert bounds(taper.damping(3, arb(2.5)), greatest, 2.01)


class Parted(Skipping):
    """A loss of 0.05 with the mass 0.6, and one of 2 + i with the mass 0.2."""

    log_mgf = log_envelope = line_seconds = mgf_envelope = None

    def mgf_blocks(self, t, step, blocks, nats):
        return [0.6 * (0.05 * z).exp() + 0.2 * (acb(2, 1) * z).exp() for z in line_points(t, step, blocks)]

    def mgf_bound(self, t, nats):
        return self.split(t, 0, 0).near(t) + self.split(t, 0, 0).far(0)

    def split(self, t, reach, nats):
        return Split(
            lambda u: arb(0.45, 0.15) * arb(0.05 * u).exp(), lambda height: 0.2 * arb(2 * t - height).exp()
        )


@pytest.mark.parametrize(
    ("nodes", "ends", "nats", "beyond"),
    [
        (10, (-5.0, 5.0), 60.0, "far steps"),
        (200, (0.1501, 5.0), 60.0, "an end"),
        (200, (-5.0, 0.1499), 60.0, "an end"),
        (200, (-5.0, 5.0), -1.0, "light atoms"),
    ],
)
def test_the_strays_are_the_mass_outside_the_crowds(nodes, ends, nats, beyond):
    line, t = replace(LINE, nodes=nodes), arb(0.5)
    curve = taper.Taper(line, 2, 1, crowd(ends, nats, [1])).curve(
        Composition([(UNEVEN, 2), (Parted(), 3)]), False
    )
    split, every = Parted().split(0.5, 0, 0), transform(PAIR, t) ** 2
    near, far = split.near(0.5).upper() * (1 - 1e-12), split.far(line.height)
    truth = {
        "far steps": every * ((near + far) ** 3 - near**3),
        "an end": every * near**3,
        "light atoms": near**3 * (every - sum(tilted_atoms(2, 0.5, nats)[1])),
    }[beyond]
    strays, crowded = (own.bound / (3 * plain_cutoff(line, 0.5)) for own in curve.left_out(arb(0.5), arb(3)))
    assert truth > 1e-5 and bounds(strays, truth, 1.02)
    assert bounds(crowded, every * near**3, 2.01)


@both_directions
def test_a_taper_may_sum_only_the_teeth(add):
    step, epsilon = Fraction(1, 2), Fraction(9, 2)
    line = Line(-1.0, 0.25, 1.5, 50.3, 70, 40.0, 150)
    recipe = taper.Taper(line, 101, 6, crowd((-0.01, 0.01), tilts=(-3000.0, 3000.0)), Teeth(0, 1, 28))
    curve, truth = (
        recipe.curve(Composition([(WorstCase(step, Fraction(0)), 60)]), add),
        delta(repeated(pure(step), 60), epsilon),
    )
    plain = replace(recipe, teeth=None).curve(Composition([(WorstCase(step, Fraction(0)), 60)]), add)
    assert holds(curve(epsilon), truth, 0.3) and abs(curve(epsilon).mid() - plain(epsilon).mid()) < 1e-8


@pytest.mark.parametrize("nodes", [60, 97, 105, 195])
def test_a_taper_sums_every_tooth_that_has_any_weight(nodes):
    """The teeth are 100 nodes apart, and the line may end in or beside one."""
    loss, line = (
        Composition([(WorstCase(Fraction(1, 4), Fraction(0)), 600)]),
        Line(-1.0, -0.5, 0.0, 50.0, nodes, 40.0, 150),
    )
    whole, teeth = (
        taper.Taper(line, 2, 2, crowd(nats=None), own).curve(loss, False)(Fraction(3))
        for own in (None, Teeth(0, 1, 24))
    )
    assert abs(whole.mid() - teeth.mid()) < 1e-18


@both_directions
@pytest.mark.parametrize(("length", "times"), [(2, 1), (3, 2)])
def test_a_taper_is_the_mean_of_plain_lines(length, times, add):
    loss, line = Composition([(UNEVEN, 1)]), replace(LINE, nodes=4)
    found = taper.Taper(line, length, times, crowd(nats=None)).curve(loss, add)(Fraction(1, 3))
    lines = [replace(line, nodes=4 + sum(draws)) for draws in product(range(length), repeat=times)]
    assert (
        abs(found.mid() - sum(own.curve(loss, add)(Fraction(1, 3)).mid() for own in lines) / len(lines))
        < 1e-30
    )


def test_what_a_taper_refuses():
    for poor in (
        (1, 1, crowd()),
        (2, 0, crowd()),
        (2, 1, crowd((1.0, 0.0))),
        (2, 1, crowd(tilts=(1.0, 2.0))),
        (2, 1, crowd(tilts=(-1.0, 0.0))),
    ):
        with pytest.raises(ValueError, match="not a taper"):
            taper.Taper(LINE, *poor).curve(Composition([(UNEVEN, 1)]), False)


@both_directions
def test_smoothing_loses_little_where_the_threshold_is_on_an_atom(add):
    step, mu = Fraction(1), Fraction(1, 5)
    curve = smoothing.Smoothing(mu, replace(LINE, nodes=90)).curve(
        Composition([(WorstCase(step, Fraction(0)), 1)]), add
    )
    noisy = shifted(pure(step), gaussian(mu), step)
    assert curve(step).contains(0) and curve(step).contains(noisy) and curve(step).rad() < 0.51 * noisy
    with pytest.raises(ValueError, match="positive strength"):
        smoothing.Smoothing(Fraction(0), LINE).curve(Composition([(UNEVEN, 1)]), add)


POOR = [
    Line(-3.0, 0.5, 2.0, 4.0, 40, 40.0, 150),
    Line(-2.0, 0.5, 4.0, 4.0, 40, 40.0, 150),
    replace(LINE, nodes=5),
]
poor_lines = pytest.mark.parametrize("line", POOR, ids=["right aliases", "left aliases", "cut-off"])
ONCE = Composition([(UNEVEN, 1), (Normal(Fraction(1, 7)), 1)])


@poor_lines
def test_the_stronger_noise_has_the_errors_of_its_own_line(line):
    mu = Fraction(2, 3)
    curve = smoothing.Smoothing(mu, line).curve(ONCE, False)
    assert_same_ball(
        curve._strong(mu),
        line.curve(Composition([*ONCE.laws, (Normal((smoothing.RATIO * mu) ** 2), 1)]), False)(mu),
    )


@poor_lines
def test_a_shared_line_gives_what_a_line_of_its_own_would(line):
    recipe, x = repeats.Repeats(repeats.SharedLine(ONCE, line, 5), 3), Fraction(2, 3)
    assert_same_ball(recipe.curve(ONCE.repeat(3), True)(x), line.curve(ONCE.repeat(3), True)(x))
    with pytest.raises(ValueError, match="another composition"):
        recipe.curve(ONCE.repeat(2), True)


@poor_lines
def test_a_continued_line_gives_what_a_line_of_its_own_would(line):
    later, x = Composition([(UNEVEN, 2)]), Fraction(2, 3)
    whole, shared = Composition([*ONCE.laws, *later.laws]), repeats.SharedLine(ONCE, line, 1)
    assert_same_ball(repeats.Continued(shared, later).curve(whole, False)(x), line.curve(whole, False)(x))
    for own, loss in ((shared, ONCE), (repeats.SharedLine(ONCE, line, 2), whole)):
        with pytest.raises(ValueError, match="another composition"):
            repeats.Continued(own, later).curve(loss, False)


def test_a_shared_line_takes_the_upper_ends_of_its_bounds():
    shared, x = repeats.SharedLine(ONCE, POOR[0], 1), Fraction(2, 3)
    before = repeats.Repeats(shared, 1).curve(ONCE, False)(x)
    shared.bounds = LineBounds(*(bound.union(bound / 2) for bound in vars(shared.bounds).values()))
    assert_same_ball(repeats.Repeats(shared, 1).curve(ONCE, False)(x), before)
