"""The rounds of a query: how many curves they build, and when they stop."""

import math
from fractions import Fraction as F

import mpmath as mp
import pytest

from symdp import Gaussian
from symdp.accounting.engine.bracket import Prover
from symdp.accounting.engine.methods.chernoff import Tilt
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.solve import Solver
from symdp.accounting.sides import composition_of
from symdp.numeric.balls import ends

SGD = Gaussian(2, "0.01").repeat(3000)
FEW = Gaussian(1, "0.2").repeat(2)
ONE = Gaussian(1, "0.5")


@pytest.fixture
def built(monkeypatch):
    """The direction and the recipe of each curve that is built."""
    recipes, adopt = [], Prover.adopt
    monkeypatch.setattr(
        Prover, "adopt", lambda own, recipe: recipes.append((own.add, recipe)) or adopt(own, recipe)
    )
    return recipes


def delta_of_one(epsilon, add):
    """The closed form for ONE."""
    with mp.workdps(50):
        cut, sign = mp.log(2 * mp.exp(-epsilon if add else epsilon) - 1) + 0.5, 1 if add else -1
        without = mp.ncdf(sign * cut)
        present = (without + mp.ncdf(sign * (cut - 1))) / 2
        return F(str(without - mp.exp(epsilon) * present if add else present - mp.exp(epsilon) * without))


@pytest.mark.parametrize("add", [False, True])
@pytest.mark.parametrize("edges", [(-9.0, -0.5, 3.0), (-9.0, -2.0, -1.25), (0.25, 1.0, 3.0)])
def test_a_borrowed_line_gives_the_other_direction_and_leaves_its_own_alone(add, edges):
    composition = composition_of(ONE)
    lender, borrower = Prover(composition, not add, 5), Prover(composition, add, 5)
    lender.adopt(Line(*edges, 16.0, 300, 20.0, 100))(F(1, 4))
    borrower.borrow(lender)
    for prover, epsilon in [(borrower, 0.25), (lender, 0.25), (lender, 0.375)]:
        lower, upper = ends(prover.proof(F(epsilon)))
        assert lower <= delta_of_one(epsilon, prover.add) <= upper < lower + F(1, 500)
    assert borrower.proof.errors(F(1, 4))


def test_only_a_line_of_the_other_direction_is_borrowed_and_never_over_a_curve_of_its_own():
    composition = composition_of(ONE)
    lender, borrower = Prover(composition, False, 5), Prover(composition, True, 5)
    borrower.borrow(lender)
    lender.adopt(Tilt(2.0, 64))
    borrower.borrow(lender)
    assert borrower.proof is None
    lender.adopt(Line(-4.0, 0.5, 4.0, 12.0, 6, 25.0, 120))
    own = borrower.adopt(Tilt(-3.0, 64))
    borrower.borrow(lender)
    assert borrower.proof is own
    for stranger in (Prover(composition, False, 5), Prover(composition_of(FEW), True, 5)):
        with pytest.raises(ValueError, match="same composition"):
            stranger.borrow(lender)


def test_a_slack_spares_the_dear_round(built):
    exact = F("2.922917962")
    found = Solver(composition_of(FEW), "remove", 30, lambda lower, upper: math.inf).epsilon(F("1e-5"))
    assert len(built) == 1 and found.lower < exact + F("1e-5") and exact - F("1e-5") < found.upper < 3


@pytest.mark.parametrize("quantity", ["epsilon", "delta"])
def test_a_slack_is_met_and_cheap_digits_are_still_taken(quantity):
    def width(plan, given, slack):
        found = getattr(Solver(composition_of(plan), "remove", 30, slack), quantity)(given)
        return (found.upper - found.lower) / found.lower

    given = F("1e-5") if quantity == "epsilon" else F(1)
    assert F("1e-20") < width(FEW, given, lambda lower, upper: lower / 10**8) <= F("1e-8")
    assert width(SGD, given, lambda lower, upper: math.inf) <= F("1e-30")
