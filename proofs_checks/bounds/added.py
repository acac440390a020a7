"""That each method adds its errors: on a plan so poor that one error dominates, the truth is still inside.

The other claims here prove formulas. These run the methods themselves, on fixed examples, against values that
share no code with them. Each slip takes one term of the ledger out of the result again.
"""

import ast
import importlib
import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from pathlib import Path
from typing import Any
from unittest import mock

import mpmath as mp
from flint import acb, arb
from hypothesis import strategies as st

import symdp
from proofs_checks.bounds.draws import halfway
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import (
    atoms,
    bent,
    chernoff,
    laplace_sum,
    separated,
    smoothing,
    sums,
    vertical,
)
from symdp.accounting.laws import laplace, ratio, rays, subsampled, truncation
from symdp.accounting.laws.mixture_sketch import Shift
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.worst_case import WorstCase
from symdp.claims import Altered, Check, Lazy, Sampled, claim
from symdp.numeric.balls import ends, precision
from symdp.numeric.ledger import Entry, Term, recording, totals, widened

ONE, HALF, RATE, EIGHTH = Fraction(1), Fraction(1, 2), Fraction(1, 4), Fraction(1, 8)
SAMPLED = subsampled.SubsampledNormal.of(RATE, ONE)
BOTH = (False, True)

Example = tuple[Callable[[], arb | acb], Any]
"""A computation, and the true value as a number of mpmath."""


@dataclass(frozen=True)
class Result:
    """The ends of the real and of the imaginary part, the errors that are in them, and the truth."""

    parts: list[tuple[Any, Any]]
    entries: list[Entry]
    truth: list[Fraction]

    def holds(self) -> bool:
        pairs = zip(self.parts, self.truth, strict=False)
        return all(-math.inf < low <= true <= high < math.inf for (low, high), true in pairs)

    def without(self, term: Term) -> "Result":
        # Arb rounds each radius up, and that part of the term goes too.
        size = sum(ends(bound)[1] for own, bound in self.entries if own == term) * (1 + Fraction(1, 2**24))
        down, up = size * (term.side != "above"), size * (term.side != "below")
        return replace(
            self,
            parts=[
                (low + down, high - up) if high - low > down + up else ((low + down + high - up) / 2,) * 2
                for low, high in self.parts
            ],
        )


def _results(examples: Callable[[], Iterator[Example]]) -> list[Result]:
    found = []
    with mp.workdps(40), precision(120):
        for compute, truth in examples():
            with recording() as entries:
                value = compute()
            parts = [value.real, value.imag] if isinstance(value, acb) else [value]
            exact = [Fraction(mp.nstr(part, 40)) for part in (mp.re(truth), mp.im(truth))]
            found.append(Result(list(map(ends, parts)), totals(entries), exact))
    return found


def _each_holds(examples: Sequence[Any], holds: Callable[[Any], object]) -> Check:
    return Sampled(
        {"example": st.sampled_from(range(len(examples)))}, lambda example: holds(examples[example])
    )


def adds(method: str, *terms: Term) -> Callable[[Callable[[], Iterator[Example]]], Any]:
    """The claim that a method encloses the truth on these examples, and would not without any one term."""

    def slip(term: Term) -> Altered:
        return Altered(lambda results: [result.without(term) for result in results])

    def check(results: list[Result]) -> Check:
        return _each_holds(results, Result.holds)

    return lambda examples: claim(
        f"accounting.adds.{method}",
        says=str(examples.__doc__),
        formula=r"\text{lower} \le \text{truth} \le \text{upper}",
        source="ours",
        subject=Lazy(partial(_results, examples)),
        mutations={f"without: {term.name}": slip(term) for term in terms},
    )(check)


def _real(value: Fraction) -> Any:
    return mp.mpf(value.numerator) / value.denominator


def _sampled_delta(epsilon: float, add: bool, mu: int = 1) -> Any:
    """One subsampled Gaussian step, from the half-line of outputs on which the loss passes epsilon."""
    q, gamma, sign = _real(RATE), mp.exp(epsilon), 1 if add else -1
    x = mp.log(((1 / gamma if add else gamma) - 1 + q) / q) / mu + mp.mpf(mu) / 2
    without = mp.ncdf(sign * x)
    present = (1 - q) * without + q * mp.ncdf(sign * (x - mu))
    return without - gamma * present if add else present - gamma * without


@cache
def _sampled_mgf(z: Any) -> Any:
    """By the trapezoid rule, which at this step is right to 30 digits."""
    nodes = (mp.mpf(j) / 8 for j in range(-110, 120))
    return sum(mp.npdf(x) * (0.75 + mp.exp(x - 0.5) / 4) ** (1 + z) for x in nodes) / 8


def _pure_delta(step: Any, count: int, epsilon: Any) -> Any:
    """``count`` steps that are each (step, 0)-DP at worst, by enumeration."""
    p = 1 / (1 + mp.exp(-step))
    payoffs = (max(0, -mp.expm1(epsilon - (2 * k - count) * step)) for k in range(count + 1))
    return sum(math.comb(count, k) * p**k * (1 - p) ** (count - k) * own for k, own in enumerate(payoffs))


def _at(recipe: Any, laws: Any, add: bool, epsilon: Fraction = EIGHTH) -> Callable[[], arb]:
    return lambda: recipe.curve(Composition(laws), add)(epsilon)


def _alone(kernel: Callable[[], sums.Kernel], epsilon: Fraction) -> Callable[[], arb]:
    return lambda: sums.SumCurve(None, kernel(), 120, "")(epsilon)


@adds("vertical-line", vertical.ALIASES, vertical.CUTOFF)
def vertical_line() -> Iterator[Example]:
    """A vertical line holds delta with a near left edge, with a near right edge, and with few nodes."""
    gaussian = mp.ncdf(0.375) - mp.exp(0.125) * mp.ncdf(-0.625)
    for add in BOTH:
        for edges in ((0.1, 0.5, 6.0), (-5.0, 2.0, 2.5), (-1.0, -0.4, 9.0), (-9.0, -0.4, 0.0)):
            yield _at(vertical.Line(*edges, 4.0, 40, 40.0, 120), [(Normal(ONE), 1)], add), gaussian
        short = vertical.Line(-4.0, 0.5, 4.0, 12.0, 6, 25.0, 120)
        yield _at(short, [(SAMPLED, 1)], add), _sampled_delta(0.125, add)


@adds("bent-contour", bent.EDGES, bent.CUTOFF)
def bent_contour() -> Iterator[Example]:
    """A hyperbola holds delta with a very wide strip, and with few nodes."""
    for contour in (rays.Hyperbola(-1.5, 2000.0, 0.2, 0.05, 80), rays.Hyperbola(-0.4, 4.0, 0.2, 0.05, 25)):
        for add in BOTH:
            yield _at(bent.Bend(contour, 40.0, 40.0, 200), [(SAMPLED, 1)], add), _sampled_delta(0.125, add)


@adds("last-resorts", chernoff.CHERNOFF, smoothing.SMOOTHING)
def last_resorts() -> Iterator[Example]:
    """The Chernoff bound and a smoothed line hold delta."""
    line = vertical.Line(-4.0, 0.5, 4.0, 12.0, 150, 25.0, 120)
    for add in BOTH:
        for recipe in (chernoff.Tilt(-5.0 if add else 2.0, 120), smoothing.Smoothing(Fraction(1, 10), line)):
            yield _at(recipe, [(SAMPLED, 1)], add), _sampled_delta(0.125, add)


@adds("atoms", atoms.DROPPED, atoms.ROUNDED)
def sum_of_atoms() -> Iterator[Example]:
    """A sum of atoms holds delta when it keeps few of them, and when it rounds losses or the threshold."""
    for tabled in (frozenset[int](), frozenset({0})):
        steps = [(WorstCase(EIGHTH, Fraction(0)), 60)]
        yield _at(sums.Sum(1.0, 120, tabled), steps, False, ONE), _pure_delta(mp.mpf(0.125), 60, 1)

    def rounded() -> arb:
        with precision(20):
            found = atoms.atoms_of([(WorstCase(Fraction(10000, 3), Fraction(0)), 1)], False, 30.0)
        return widened(
            sum((-m * (3333 - x).expm1() for x, m in found.points if x > 3333), arb(0)), *found.errors
        )

    yield rounded, _pure_delta(mp.mpf(10000) / 3, 1, 3333)
    table = sums.AtomTable([(WorstCase(Fraction(1000), Fraction(0)), 1)], False, 40.0)
    curve = sums.SumCurve(atoms.Atoms([(arb(0), arb(1))], ()), table, 16, "")
    yield partial(curve, Fraction(2999, 3)), _pure_delta(1000, 1, mp.mpf(2999) / 3)


@adds("laplace-sum", atoms.DROPPED, laplace_sum.LIGHT_TERMS)
def sum_of_laplace_steps() -> Iterator[Example]:
    """A sum of Laplace steps holds delta with a low degree, and with few terms."""

    def one_step(epsilon: Any) -> Any:
        return max(0, -mp.expm1((epsilon - 1) / 2), -mp.expm1(epsilon))

    truth = one_step(-0.5) / 2 + mp.quad(lambda u: mp.exp((u - 1) / 2) / 4 * one_step(0.5 - u), [-0.5, 1])
    for degree, nats in ((1, 40.0), (2, 0.5)):
        yield _alone(partial(laplace_sum.LaplaceSum, [(ONE, 2)], degree, nats), HALF), truth


@adds("separated-sum", separated.OVERLAP, atoms.DROPPED)
def separated_sum() -> Iterator[Example]:
    """A sum over the times that the record is drawn holds delta with much overlap, and with few terms."""
    for add in BOTH:
        kernel = partial(separated.SeparatedSum, [(RATE, Fraction(5), 1)], Fraction(0), add, 40.0)
        yield _alone(kernel, EIGHTH), _sampled_delta(0.125, add, mu=5)
    # Up to exp(-190), the payoff is 1 if the record is ever drawn and 0 if it is not.
    kernel = partial(separated.SeparatedSum, [(Fraction(1, 100), Fraction(40), 6)], Fraction(0), False, -6.0)
    yield _alone(kernel, ONE), 1 - _real(Fraction(99, 100)) ** 6


@adds("one-step", ratio.STRIP, ratio.DROPPED, laplace.ARC, subsampled.SLIVER, truncation.REST)
def one_step() -> Iterator[Example]:
    """A step's transform is held with long steps and with few nodes, as are its curve and a binomial tail."""
    for step, reach in ((1.5, 14.0), (0.1, 2.0)):
        strip = halfway(Shift(2.0, [0.5, 0.0], [(-reach, reach)], log_floor=-20.0, log_mass=2.0, step=step))
        yield (
            partial(lambda own: SAMPLED.trapezoid(0.5, arb(3), 2, own)[1], strip),
            _sampled_mgf(mp.mpc(0.5, 3)),
        )
        yield partial(SAMPLED.real_rule, 0.5, replace(strip, step=2 * step)), _sampled_mgf(mp.mpf(0.5))

    def power(x: Any) -> Any:
        return (0.75 + mp.exp(2 * x - 1) / 4) ** mp.mpc(1.5, 3)

    truth = (power(0) + power(1) / mp.e + mp.quad(lambda x: mp.exp(-x) * power(x), [0, 1])) / 2
    for arc in (laplace.Arc(1.5, 1.5, 30), laplace.Arc(1.5, 0.1, 20)):
        yield (
            partial(lambda own: laplace.LaplaceLoss(ONE, RATE).trapezoid(0.5, arb(3), 2, own)[1], arc),
            truth,
        )
    law = subsampled.SubsampledNormal.of(RATE, Fraction(3))
    yield partial(law.curve, arb(0.28, 0.03), True), _sampled_delta(0.26, True, mu=3)
    tail = mp.mpf(sum(math.comb(4000, k) for k in range(2100, 2600))) / 2**4000
    yield lambda: truncation._binomial_tails.__wrapped__(4000, HALF, 2100, 10)[1], tail


class _OneSpan(RaySketch):
    """A sketch that keeps the nodes of one span, whatever accuracy is asked for."""

    span = (-16.0, 4.0)

    def spans(self, omegas: float, log_floor: float) -> list[tuple[float, float]]:
        return [self.span]


def _along(sketch: RaySketch, contour: rays.Hyperbola, nats: float, reach: float) -> acb:
    # The reach of Taylor's series is part of the plan: any value gives a true ball.
    with mock.patch.object(rays, "taylor_reach", lambda _: reach):
        return rays.RayRule(sketch).along(contour, nats)[0]


@adds("rays", rays.STRIP, rays.DROPPED, rays.TAYLOR, rays.DEAD)
def on_a_ray() -> Iterator[Example]:
    """The rule on a ray holds a piece with long steps, with few nodes, and with a low accuracy."""
    wide = _OneSpan.span
    plans = [
        (0.01, 1.0, wide, 40.0),
        (0.01, 0.05, (-3.0, 0.0), 40.0),
        (0.01, 0.03, wide, 1.0),
        (30.0, 0.03, wide, 1.0),
    ]
    for scale, step, span, nats in plans:
        contour = rays.Hyperbola(-0.4, scale, 0.2, step, 1)
        sketch = _OneSpan(SAMPLED.pieces()[0], -0.4, 0.2, 40.0)
        sketch.span = span
        z = mp.mpf(-0.4) + scale * (mp.sin(0.2) - mp.sin(2 * 0.2))
        value = partial(_along, sketch, contour, nats, 1e-12 if scale > 1 else 2.0)
        yield value, _sampled_mgf(z) / mp.mpf(0.75) ** z


@cache
def sources() -> dict[str, ast.Module]:
    """The parsed modules that may hold terms of the ledger, by name."""
    package = Path(symdp.__file__).parent
    files = sorted(
        file for folder in ("accounting", "mechanisms") for file in (package / folder).rglob("*.py")
    )
    texts = {
        ".".join(file.relative_to(package.parent).with_suffix("").parts): file.read_bytes() for file in files
    }
    return {name: ast.parse(text) for name, text in texts.items() if b"ledger import" in text}


def _terms_and_uses() -> list[tuple[Term, int]]:
    """Each term that a module defines or imports, and how often that module uses it."""
    found = []
    for name, tree in sources().items():
        read = [
            node.id
            for node in ast.walk(tree)
            if isinstance(node, ast.Name) and isinstance(node.ctx, ast.Load)
        ]
        names = vars(importlib.import_module(name.removesuffix(".__init__")))
        found += [(own, read.count(key)) for key, own in names.items() if isinstance(own, Term)]
    return found


@claim(
    "accounting.adds.every-term",
    says="Each module that defines or imports a term of the ledger also uses it.",
    formula=r"\text{uses} \ge 1",
    source="ours",
    subject=Lazy(_terms_and_uses),
    mutations={"one use deleted": Altered(lambda found: [(found[0][0], 0), *found[1:]])},
)
def every_term(found: list[tuple[Term, int]]) -> Check:
    def used(own: tuple[Term, int]) -> None:
        assert own[1], f"the error '{own[0].name}' is never added"

    return _each_holds(found, used)


def _forms(query: Callable[[], Any]) -> list[tuple[Any, Any]]:
    """An answer's exact, float and printed ends. If ends that were rounded together break it, none at all."""
    try:
        answer = query()
        printed = answer.as_json()
    except (ArithmeticError, ValueError):
        return [(Fraction(1), Fraction(0))]
    floats = answer.lower_float, answer.upper_float
    return [(answer.lower, answer.upper), floats, (Fraction(printed["lower"]), Fraction(printed["upper"]))]


def _answers() -> list[tuple[Any, Any, Fraction]]:
    """The ends of some answers, exact and as they are printed, each with the truth."""
    found = []
    with mp.workdps(60):
        escape = 1 - mp.mpf("0.99") ** 5
        mixed: list[tuple[Any, Any]] = [
            (
                symdp.ApproxDP("0.5", "0.01").repeat(5),
                escape + (1 - escape) * _pure_delta(mp.mpf(0.5), 5, 0.125),
            )
        ]
        gaussian = mp.ncdf(0.375) - mp.exp(0.125) * mp.ncdf(-0.625)
        blurred = symdp.compose(symdp.Gaussian(1), symdp.ApproxDP(0, "0.01"))
        mixed += [
            (symdp.Gaussian(1), gaussian),
            (blurred, mp.mpf("0.01") + gaussian * 99 / 100),
        ]
        for plan, true in mixed:
            truth = Fraction(mp.nstr(true, 60))
            for digits in (2, 5, 12):
                for query, given, exact in ((symdp.delta, EIGHTH, truth), (symdp.epsilon, truth, EIGHTH)):
                    found += [(*own, exact) for own in _forms(partial(query, plan, given, digits=digits))]
    return found


@claim(
    "accounting.adds.whole-answer",
    says="An answer holds the truth, with its mass at infinity, both as it is returned and as it is printed.",
    formula=r"\text{lower} \le \text{truth} \le \text{upper}",
    source="ours",
    subject=Lazy(_answers),
    mutations={
        "no mass at infinity": Altered(
            lambda found: [
                (low - Fraction(1, 100), high - Fraction(1, 100), true) for low, high, true in found
            ]
        ),
        "the upper end rounded down": Altered(
            lambda found: [
                (low, Fraction(math.floor(high * 10**13), 10**13), true) for low, high, true in found
            ]
        ),
    },
)
def whole_answer(found: list[tuple[Any, Any, Fraction]]) -> Check:
    return _each_holds(found, lambda own: own[0] <= own[2] <= own[1])
