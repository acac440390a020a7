"""What is proved. Only this module moves an end of an answer.

It takes recipes and points from anyone, and trusts neither: it builds each curve itself, for its own
composition and direction, and moves an end only as far as a ball of that curve proves.
"""

import math
import sys
from copy import copy
from dataclasses import dataclass, field, replace
from fractions import Fraction

from flint import arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.accounting.engine.methods.vertical import VerticalCurve
from symdp.accounting.laws.base import ClosedForm, Real, add_reals, as_ball
from symdp.numeric.balls import ball, bits_for, ends, precision
from symdp.numeric.exact import MAX_EXPONENT, Extended
from symdp.numeric.ledger import Entry, recording, totals
from symdp.numeric.results import ErrorTerm
from symdp.numeric.roots import Crossing

SMALLEST_DELTA = Fraction(1, 10**MAX_EXPONENT)

_GUARD_BITS = 100  # beyond the digits, for the masses at infinity and the ends of the support
_END_BITS = 24  # beyond the digits, for an end of the support as a fraction: short ones are quicker
_LONG_FRACTION = 4000  # bits; a longer mass at infinity would make every sum and comparison of the ends slow
_UNSEEN = 2.0**-300  # of a radius: a smaller error is listed as this, since its own digits could fill pages
_ONE_STEP_BITS = 200  # more again, since one step's curve is a difference of near tails


@dataclass(frozen=True)
class Bounds:
    """A proved interval with exact ends, the method behind it, and the errors that the method added.

    For epsilon, the errors are those of delta at the end that moved last.
    """

    lower: Extended
    upper: Extended
    method: str
    errors: tuple[ErrorTerm, ...] = field(default=(), compare=False)


def real_ends(value: Real) -> tuple[Extended, Extended]:
    """Exact ends of a ``Real``."""
    return (value, value) if isinstance(value, Fraction) else ends(value)


def larger(first: Bounds, second: Bounds) -> Bounds:
    """Bounds on the larger of two numbers."""
    return replace(second if second.upper > first.upper else first, lower=max(first.lower, second.lower))


def minute(delta: Extended) -> bool:
    """Whether a delta is at most 1e-100000. A float rules most out, and spares a product of huge integers."""
    return float(delta) == 0 and delta <= SMALLEST_DELTA


def floored(delta: Bounds) -> Bounds:
    """Bounds on delta, widened to [0, 1e-100000] if they lie below that."""
    tiny = delta.upper > 0 and minute(delta.upper)
    return replace(delta, lower=Fraction(0), upper=SMALLEST_DELTA) if tiny else delta


def _size(bound: arb) -> Extended:
    """A number that is at least the bound: through a float where one fits, which is much quicker."""
    size = math.nextafter(float(bound.upper()), math.inf)
    return Fraction(size) if sys.float_info.min < size < math.inf else ends(bound)[1]


class Proof:
    """The curve of one recipe. It keeps its values, and the errors that went into each."""

    def __init__(self, recipe: Recipe, composition: Composition, add: bool) -> None:
        with recording() as entries:
            self._curve = recipe.curve(composition, add)
        self.method, self.bits, self._built = self._curve.method, self._curve.bits, totals(entries)
        self._known: dict[Fraction, tuple[arb, list[Entry]]] = {}

    def __call__(self, epsilon: Fraction) -> arb:
        if epsilon not in self._known:
            with recording() as entries:
                self._known[epsilon] = self._curve(epsilon), entries
        return self._known[epsilon][0]

    def turned(self) -> "Proof | None":
        """The same for the other direction, if this curve is a line, which serves both."""
        if not isinstance(self._curve, VerticalCurve):
            return None
        other = copy(self)
        other._curve, other._known = self._curve.turned(), {}
        return other

    def errors(self, epsilon: Fraction) -> tuple[ErrorTerm, ...]:
        """The errors in the value at an epsilon that has been evaluated, without those of size 0."""
        value, own = self._known[epsilon]
        entries, least = totals([*own, *self._built]), value.rad() * _UNSEEN if value.is_finite() else arb(0)
        return tuple(
            ErrorTerm(term.name, _size(least if bound < least else bound), term.claim, term.on)
            for term, bound in entries
            if not bound.is_zero()
        )


class Prover:
    """One direction of one composition: its exact facts, and the latest curve that was built for it."""

    def __init__(self, composition: Composition, add: bool, digits: int) -> None:
        self.composition, self.add = composition, add
        self.bits = bits_for(digits) + 2 * composition.steps.bit_length() + _GUARD_BITS
        self._end_bits = bits_for(digits) + _END_BITS
        with precision(self.bits):
            self.escape, self.greatest = composition.escape(add), composition.greatest(add)
        self.proof: Proof | None = None
        self._built: Recipe | None = None

    def adopt(self, recipe: Recipe) -> Proof:
        """Build a recipe's curve, unless it is the latest one, for the brackets to use from now on."""
        if not (self.proof and recipe == self._built):
            self.proof, self._built = Proof(recipe, self.composition, self.add), recipe
        return self.proof

    def borrow(self, other: "Prover") -> None:
        """Use the other direction's latest line, unless a curve has been built for this one."""
        if other.composition is not self.composition or other.add == self.add:
            raise ValueError("only the other direction of the same composition has a curve to lend")
        if other.proof and self._built is None:
            self.proof = other.proof.turned()

    def beyond(self, epsilon: Extended) -> bool:
        """Whether no finite loss exceeds epsilon, so that delta is the mass at infinity."""
        if not isinstance(epsilon, Fraction) or (isinstance(self.escape, Fraction) and self.escape == 1):
            return True
        if not isinstance(self.greatest, arb):
            return self.greatest is not None and self.greatest <= epsilon
        with precision(self.bits):
            return bool(self.greatest <= ball(epsilon))

    def top(self) -> tuple[Extended, Extended]:
        """Ends around the greatest finite loss, with a few more digits than are asked."""
        if not isinstance(self.greatest, arb):
            return (math.inf, math.inf) if self.greatest is None else (self.greatest, self.greatest)
        with precision(self._end_bits):
            return ends(+self.greatest)

    def with_escape(self, value: arb, bits: int) -> tuple[Extended, Extended]:
        """The ends of delta, from a ball around its finite part."""
        with precision(max(bits, self.bits)):
            escape = self.escape
            if isinstance(escape, Fraction) and escape.denominator.bit_length() > _LONG_FRACTION:
                escape = arb(escape.numerator) / escape.denominator
            (least, most), (lower, upper) = real_ends(escape), ends(value)
            return least + max(lower, 0), min(most + upper, Fraction(1))

    def single_step(self, epsilon: Fraction) -> Extended:
        """A lower bound on delta: a plan leaks at least what any one of its steps does."""
        with precision(self.bits + _ONE_STEP_BITS), recording():
            laws = (law for law, _ in self.composition.laws if isinstance(law, ClosedForm))
            return max([Fraction(0), *(ends(law.curve(ball(epsilon), self.add))[0] for law in laws)])

    def exact_epsilon(self, delta: Fraction, start: Fraction) -> Bounds | None:
        """The least epsilon >= start with delta(epsilon) <= delta, if no curve is needed to find it."""
        if delta == 1:
            return Bounds(start, start, "exact")
        least, most = real_ends(self.escape)
        if delta < least:
            return Bounds(math.inf, math.inf, "exact")
        top = self.top()
        if delta == least == most or (delta >= most and top[1] <= start):
            return Bounds(max(top[0], start), max(top[1], start), "exact")
        return Bounds(start, math.inf, "undecided against the mass at infinity") if delta <= most else None


class DeltaBracket:
    """What is proved of delta at one epsilon."""

    def __init__(self, prover: Prover, epsilon: Fraction) -> None:
        self._prover, self.epsilon = prover, epsilon
        self.bounds = Bounds(Fraction(0), Fraction(1), "")

    def look(self) -> arb:
        """Narrow the bounds by the latest curve, and return its ball."""
        proof, old = self._prover.proof, self.bounds
        assert proof
        value = proof(self.epsilon)
        lower, upper = self._prover.with_escape(value, proof.bits)
        if upper - lower < old.upper - old.lower or not old.method:
            self.bounds = replace(old, method=proof.method, errors=proof.errors(self.epsilon))
        self.bounds = replace(self.bounds, lower=max(lower, old.lower), upper=min(upper, old.upper))
        return value

    def look_at_single_steps(self) -> Extended:
        """Raise the lower end to the delta of a single step, and return that."""
        most = self._prover.single_step(self.epsilon)
        self.bounds = replace(self.bounds, lower=max(self.bounds.lower, most))
        return most


class EpsilonBracket:
    """What is proved of the least epsilon >= ``start`` with delta(epsilon) <= ``delta``.

    Needs a delta above the mass at infinity, so that the greatest finite loss is an upper end.
    """

    def __init__(self, prover: Prover, delta: Fraction, start: Fraction) -> None:
        self._prover, self.delta, self.start = prover, delta, start
        self._crossing = Crossing(start, max(prover.top()[1], start))
        self._witness: tuple[Proof, Fraction] | None = None
        self._levels: dict[int, arb] = {}

    @property
    def level(self) -> arb:
        """What the finite part of delta may be, at the precision of the latest curve."""
        prover = self._prover
        bits = max(prover.proof.bits if prover.proof else 0, prover.bits)
        if bits not in self._levels:
            with precision(bits):
                self._levels[bits] = as_ball(add_reals(self.delta, prover.composition.escape(prover.add), -1))
        return self._levels[bits]

    def look(self, epsilon: Fraction) -> arb:
        """Move an end to epsilon if the latest curve proves that it may, and return that curve's ball."""
        proof, before = self._prover.proof, self.crossing()
        assert proof
        if epsilon >= self.start:
            self._crossing.record(epsilon, proof(epsilon), self.level)
            if self._crossing != before or self._witness is None:
                self._witness = proof, epsilon
        return proof(epsilon)

    def look_at_single_steps(self, epsilon: Fraction) -> bool:
        """Raise the lower end to epsilon if a single step leaks too much there. Say whether it does."""
        leaks = self._prover.single_step(epsilon) > self.delta
        if leaks:
            self._crossing.lower = max(self._crossing.lower, epsilon)
        return leaks

    def crossing(self) -> Crossing:
        """A copy of the ends, for a search to work on."""
        return Crossing(self._crossing.lower, self._crossing.upper)

    @property
    def bounds(self) -> Bounds:
        """The ends so far."""
        proof, epsilon = self._witness or (None, self.start)
        method, errors = (proof.method, proof.errors(epsilon)) if proof else ("", ())
        return Bounds(self._crossing.lower, self._crossing.upper, method, errors)
