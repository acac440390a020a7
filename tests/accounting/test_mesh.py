"""A comb that no law leads, against the moduli of the very nodes that it leaves out."""

import math
from fractions import Fraction

import numpy as np
import pytest
from flint import arb

import symdp
from symdp import ApproxDP, DiscreteGaussian, DiscreteLaplace, Laplace, compose
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import comb
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import planner, shifted, smoothing, sums, taper
from symdp.accounting.laws.base import Recurrence
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.worst_case import WorstCase
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import precision

T, PERIOD, LENGTH = 0.5, 21.3, 4
LINE, TEETH = Line(-1.5, T, 2.5, PERIOD, 1, 40.0, 150), comb.Teeth(None, 1, LENGTH)
PURE = [(Fraction(1, 4), 9), (Fraction(17, 90), 14)]
LOSS = Composition([*((WorstCase(own, Fraction(0)), n) for own, n in PURE), (LaplaceLoss(Fraction(1, 7)), 5)])
Z = T + 2j * math.pi * np.arange(200_000) / PERIOD
MODULI = math.prod(
    (abs(np.cosh((Z + 0.5) * float(own)) / math.cosh(own / 2)) ** n for own, n in PURE),
    start=abs((np.cosh((Z + 0.5) / 7) + np.sinh((Z + 0.5) / 7) / (2 * Z + 1)) * math.exp(-1 / 14)) ** 5,
)


@pytest.fixture(autouse=True)
def _bits():
    with precision(150):
        yield


def test_the_teeth_fill_the_line():
    mesh = comb.Scan.of(LOSS, LINE, TEETH)
    assert list(mesh.blocks([1, 3])) == [*range(8), *range(12, 16)] and mesh.between(arb(1)).is_zero()
    for number, node in ((0, 4), (1, 4), (9, 36)):
        assert 0 < Z[node].imag - mesh.height(number) < 1e-9


@pytest.mark.parametrize("numbers", [range(1, 8), range(600, 3000)], ids=str)
def test_each_tooth_dips_about_as_far_as_its_highest_node(numbers):
    mesh = comb.Scan.of(LOSS, LINE, TEETH)
    found = float(mesh.tooth(numbers.start)) / LENGTH * np.exp(-mesh.dips(numbers) / comb.DIP_UNIT)
    highest = MODULI.reshape(-1, LENGTH)[numbers.start : numbers.stop].max(axis=1)
    assert all(highest <= found) and found.sum() < (1.3 if numbers.start > 1 else 30) * highest.sum()


def test_a_bucket_has_the_dip_of_the_next_one_towards_the_peak():
    dips = comb.Dips(Recurrence(Fraction(1), lambda angle, _: (-angle).exp()), 1000, 1.0, 1.06)
    size = len(dips.by_bucket)
    for bucket, nearest in ((0, 0), (1, 0), (2, 1), (9, 8), (size - 2, 0), (size - 10, 8)):
        depth = 1000 * comb.DIP_UNIT * 2 * math.pi * nearest / size
        assert depth / 1.06 - 1 <= dips.by_bucket[bucket] <= depth


@pytest.mark.parametrize(("summed", "last"), [(range(300), 300), ((1, 2, 37), 40_000)], ids=["far", "near"])
def test_the_teeth_left_out_are_bounded(summed, last):
    curve = comb.Comb(LINE, TEETH, frozenset(summed), last).curve(LOSS, False)
    terms = 2 / PERIOD * MODULI * math.exp(-T) / abs(Z * (Z + 1))
    left = terms[~np.isin(np.arange(len(Z)) // LENGTH, [0, *summed])].sum()
    assert left < curve.left_out(arb(1), arb(1))[1].bound < (60 if last == 300 else 30) * left


@pytest.mark.parametrize("shape", [(2, 4), (1, 3), (1, 0), (1, 50)], ids=str)
def test_a_tooth_is_one_short_block(shape):
    with pytest.raises(ValueError, match="one short block"):
        comb.Scan.of(LOSS, LINE, comb.Teeth(None, *shape))


@pytest.mark.parametrize(("search", "nats", "add"), [(smoothing, 14, False), (taper, 16, True)])
def test_a_mesh_meets_its_need_and_the_exact_sum(search, nats, add):
    steps = (
        ApproxDP("0.1137").repeat(30),
        DiscreteLaplace("4.7").repeat(20),
        DiscreteLaplace("13.1").repeat(40),
    )
    loss, x = composition_of(compose(*steps)), Fraction(4)
    exact = sums.propose(loss, Need(add, x, x, -10.0, -40.0)).recipe.curve(loss, add)
    level = float(exact(x).log())
    recipe = search.propose(loss, Need(add, x, x, level, level - nats)).recipe
    curve = recipe.curve(loss, add)
    assert (recipe.line if search is smoothing else recipe).teeth.lead is None
    assert curve(x).rad() < math.exp(level - nats + 1)
    assert all(curve(own).overlaps(exact(own)) for own in (x * k / 50 for k in range(45, 55)))


@pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])
def test_atoms_may_shift_a_curve_that_is_no_plain_line(add):
    loss = composition_of(compose(DiscreteGaussian("0.9").repeat(20), Laplace(9).repeat(4)))
    x = Fraction(2846, 100)
    exact = sums.propose(loss, Need(add, x, x, -10.0, -60.0)).recipe.curve(loss, add)
    recipe = shifted.propose(loss, Need(add, x, x, -10.0, -35.0), math.inf, planner.propose).recipe
    curve = recipe.curve(loss, add)
    assert not isinstance(recipe.inner, Line) and curve(x).rad() < math.exp(-35)
    assert all(curve(own).overlaps(exact(own)) for own in (x + Fraction(k, 7) for k in range(-5, 5)))


def test_wide_integer_noise_reaches_many_digits():
    fine, rough = (symdp.epsilon(DiscreteGaussian(300).repeat(10_000), "1e-6", digits=own) for own in (25, 9))
    assert fine.digits >= 25 and rough.lower <= fine.lower <= fine.upper <= rough.upper
