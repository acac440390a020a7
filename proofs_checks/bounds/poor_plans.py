"""More methods that add their errors: for each term, a plan on which it dominates, and the true value.

Some of these errors are added to a step's transform or its logarithm, and cannot be taken out of the result
again. So each slip runs its plan once more, with the term set to 0.
"""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from functools import partial
from typing import Any
from unittest import mock

import mpmath as mp
from flint import acb, arb

import symdp
from proofs_checks.bounds.added import (
    HALF,
    ONE,
    SAMPLED,
    Example,
    Result,
    _each_holds,
    _pure_delta,
    _real,
    _results,
    _sampled_delta,
)
from proofs_checks.bounds.bins_truth import moment_of_two
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import (
    bent,
    comb,
    far,
    polynomials,
    sandwich,
    taper,
    two_sided,
    vertical,
    weights,
)
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.laws import (
    discrete_normal,
    laplace_series,
    merging,
    panels,
    rays,
    spectrum,
    truncation,
    truncation_witness,
)
from symdp.accounting.laws.allocation import batch, ray, series
from symdp.accounting.laws.allocation.moments import Ratio
from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.mixture_sketch import Shift
from symdp.accounting.laws.ratio import ShiftedNormals
from symdp.accounting.laws.schedule import product, rule
from symdp.accounting.laws.schedule.law import Schedule
from symdp.accounting.sides import composition_of
from symdp.claims import Check, Lazy, claim
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import Entry, Term, widened

PLANS: list[tuple[Term, Callable[[], Example]]] = []
"""Each term, with a function that gives a computation in which it dominates and the truth."""


def _without(plan: Callable[[], Example], dropped: Term) -> list[Result]:
    def examples() -> Iterator[Example]:
        with mock.patch.object(Term, "of", lambda own, size: Entry(own, arb(0) if own is dropped else size)):
            yield plan()

    return _results(examples)


def adds(method: str, cases: dict[Term, tuple[Any, ...]]) -> Callable[[Callable[..., Example]], Any]:
    """The claim that a method holds the truth with each term's arguments, and would not without the term."""

    def state(example: Callable[..., Example]) -> Any:
        plans = {term: partial(example, *arguments) for term, arguments in cases.items()}
        PLANS.extend(plans.items())

        def check(results: list[Result]) -> Check:
            return _each_holds(results, Result.holds)

        return claim(
            f"accounting.adds.{method}",
            says=str(example.__doc__),
            formula=r"\text{lower} \le \text{truth} \le \text{upper}",
            source="ours",
            subject=Lazy(lambda: _results(lambda: (plan() for plan in plans.values()))),
            mutations={f"without: {term.name}": Lazy(partial(_without, plans[term], term)) for term in plans},
        )(check)

    return state


@adds("comb", {comb.TEETH: (48, 2), comb.BETWEEN: (8, 300)})
def on_a_comb(length: int, summed: int) -> Example:
    """A line that is summed around its peaks holds delta with few teeth, and with narrow ones."""
    line, loss = Line(-3.0, 0.5, 4.0, 80.0, 1, 40.0, 150), composition_of(symdp.ApproxDP("0.25").repeat(200))
    recipe = comb.Comb(line, comb.Teeth(0, 1, length), frozenset(range(summed + 1)), summed + 5)
    return lambda: recipe.curve(loss, False)(Fraction(12)), _pure_delta(mp.mpf(0.25), 200, 12)


@adds("far-nodes", {vertical.FAR: (12.0,)})
def with_far_nodes(log_error: float) -> Example:
    """A line holds delta although its far nodes are taken for negligible."""
    line = Line(-3.0, 0.5, 4.0, 20.0, 3000, 40.0, 150, log_cutoff=log_error, head=4)
    loss = composition_of(symdp.ApproxDP("0.25").repeat(20))
    return lambda: line.curve(loss, False)(Fraction(5, 4)), _pure_delta(mp.mpf(0.25), 20, 1.25)


@adds("raised", {far.RAISED: ()})
def when_raised() -> Example:
    """A term that grows along the line is held by one that does not."""

    def term() -> acb:
        _, (loss,), errors = far.raised(Outputs([acb(1)], [acb(1, -0.125)], []), arb(2))
        return widened((acb(0, 2) * loss).exp(), *errors)

    return term, mp.expj(2 * mp.mpc(1, -0.125))


@adds("polynomials", {polynomials.POLYNOMIALS: (True,), weights.SERIES: (False,)})
def as_polynomials(whole: bool) -> Example:
    """A line holds delta, and a series its sum of exponentials, although their polynomials are short."""
    if not whole:
        return lambda: polynomials.exponentials([acb(1)], [acb(0, 1)], 3)(acb(1)), mp.expj(1)
    octaves = tuple(polynomials.Octave(2**k, 4, 1 if k == 4 else 30, 20.0) for k in range(4, 9))
    recipe = polynomials.Polynomials(Line(-4.0, 0.5, 4.0, 12.0, 2**9, 25.0, 120), octaves)
    loss = Composition([(SAMPLED, 1)])
    return lambda: recipe.curve(loss, False)(Fraction(1, 8)), _sampled_delta(0.125, False)


@adds("sandwich", {sandwich.SANDWICH: ()})
def in_a_sandwich() -> Example:
    """A sandwiched line with few nodes holds delta at an atom."""
    recipe, loss = (
        sandwich.Sandwich(Line(-4.0, 0.5, 4.0, 12.0, 30, 25.0, 120)),
        composition_of(symdp.ApproxDP(1)),
    )
    return lambda: recipe.curve(loss, False)(ONE), 0


@adds("taper", {taper.CROWD: ((-3.0, 3.0), 2), taper.STRAYS: ((4.0, 4.0), 8)})
def on_a_taper(ends: tuple[float, float], length: int) -> Example:
    """A line with a fading end holds delta with a crowd that is not damped, and with one that is empty."""
    crowd = taper.Crowd(1.0, frozenset(), ends, (-9.0, 9.0), None)
    recipe = taper.Taper(Line(-4.0, 0.5, 4.0, 8.0, 6, 25.0, 120), length, 6, crowd)
    loss = composition_of(symdp.ApproxDP("0.125"))
    return lambda: recipe.curve(loss, False)(Fraction(1, 16)), _pure_delta(mp.mpf(0.125), 1, 0.0625)


@adds("spectrum", {spectrum.DEAD: (3 + 0.02j,), spectrum.TAYLOR: (0.001,)})
def in_a_spectrum(loss: complex) -> Example:
    """A sum over outputs is held at a low accuracy, where they are dead and where they crowd."""
    outputs = [acb(1)] * 50, [acb(loss)] * 50, [arb(0)]
    return lambda: spectrum.in_bands(*outputs, arb(1), Blocks.of(900), 1.0)[800], 50 * mp.expj(
        800 * mp.mpc(loss)
    )


@adds("merging", {spectrum.TAYLOR: ()})
def when_merged() -> Example:
    """A crowd of outputs is held by three on a circle."""

    def term() -> acb:
        weights, losses, errors = merging.on_a_circle([acb(1)], [acb(0.25, 0.5)], arb(0), arb(1), 3)
        terms = (weight * (acb(0, 1) * loss).exp() for weight, loss in zip(weights, losses, strict=True))
        return widened(sum(terms, acb(0)), *errors)

    return term, mp.expj(mp.mpc(0.25, 0.5))


@adds("path", {panels.PANELS: ()})
def on_a_path() -> Example:
    """The transform of a mixture is held when the panels of its path have few nodes."""
    law = ShiftedNormals(((HALF, Fraction(0)), (HALF, Fraction(8))))
    extent = Shift(0.0, [0.0, 0.0], [(-12.0, 20.0)], log_floor=-1.0, log_mass=0.0, step=0.0)

    def integrand(x: Any) -> Any:
        return mp.npdf(x) * ((1 + mp.exp(8 * x - 32)) / 2) ** mp.mpc(1, 0.125)

    truth = mp.quad(integrand, [-12, -4, 0, 3, 4, 5, 8, 12, 20])
    return lambda: (law.on_path(0.0, arb(0.125), Blocks.of(2), extent, 20.0) or [])[1], truth


@adds("by-parts", {laplace_series.PARTS: ()})
def by_parts() -> Example:
    """The integral in a piece of a Laplace step is held after one integration by parts."""
    truth = mp.quad(lambda w: w ** mp.mpc(1, -3) * (1 - 3 * w / 4) ** -1.5, [0, 0.01, 0.1, 0.5, 1])
    return lambda: laplace_series.by_parts(acb(2, -3), arb(8), [arb(-4.5)]), truth


@adds("lattice", {discrete_normal.FAR_NOISE: ()})
def on_a_lattice() -> Example:
    """The transform of discrete Gaussian noise is held when few of its values are summed."""
    law, z = discrete_normal.DiscreteNormal(Fraction(3), 1), mp.mpc(0.5, 2)
    masses = {k: mp.exp(-mp.mpf(k * k) / 18) for k in range(-80, 81)}
    truth = sum(mass * mp.exp(z * (k + 0.5) / 9) for k, mass in masses.items()) / sum(masses.values())
    return lambda: law.mgf_line(0.5, arb(1), 30, 1.0)[2], truth


@adds("far-batches", {truncation_witness.EMPTY_BATCHES: ()})
def far_batches() -> Example:
    """A cell's mass under truncation is held when only batches with one or two empty places are summed."""
    pair = truncation_witness.Opposed(ONE, truncation.CappedSample(HALF, 10, 8), (ONE, Fraction(0)), None, 1)
    axis = truncation_witness._Axis(ONE, 1, Fraction(0), Fraction(0))
    # Nine other records fill a batch of 8. The output is the empty places less 1, and the cell ends at -1.
    truth = sum(math.comb(9, 8 - empty) * mp.ncdf(-empty) for empty in range(1, 9)) / 2**9
    return lambda: pair.with_room(-ONE, axis, 2)[0], truth


@adds("two-sided", {bent.EDGES: (10.0, 0.1, 40, 3.0), bent.CUTOFF: (4.0, 0.05, 25, 0.25)})
def on_two_sides(scale: float, step: float, nodes: int, epsilon: float) -> Example:
    """The hyperbola for a glued law holds delta with a strip that nearly touches a pole, and few nodes."""
    contour = rays.Hyperbola(0.02 + scale * math.sin(0.4), scale, 0.2, step, nodes)
    loss = composition_of(symdp.FixedSizeGaussian(2, 10, 2, relation="replace-special"))

    def excess(normal: Any, x: Any) -> Any:
        """P less e^epsilon Q. A fifth of each is moved from the mean 0, to 1 for P and to 1/2 for Q."""
        return (4 * normal(-x) + normal(1 - x) - mp.exp(epsilon) * (4 * normal(-x) + normal(0.5 - x))) / 5

    truth = excess(mp.ncdf, mp.findroot(lambda x: excess(mp.npdf, x) / mp.npdf(x - 1), (0, 12), "illinois"))
    return lambda: two_sided.TwoSided(contour, 0.01, 30.0, 100).curve(loss, False)(Fraction(epsilon)), truth


@adds(
    "schedule",
    {
        rule.STRIP: (0.4, 7.0, 0),
        rule.TAILS: (0.1, 2.2, 0),
        product.REMAINDER: (0.1, 7.0, 3),
        product.MODULUS: (0.1, 7.0, 1),
    },
)
def along_a_schedule(step: float, reach: float, nodes: int) -> Example:
    """A schedule's transform is held with long steps, few outputs, and a coarse interpolation."""
    noises, rate = [2 - Fraction(k, 16) for k in range(5)], Fraction(1, 50)

    def fifth_moment(noise: Fraction) -> Any:
        q, half = _real(rate), _real(1 / noise**2) / 2
        return sum(math.comb(5, k) * q**k * (1 - q) ** (5 - k) * mp.exp(half * k * (k - 1)) for k in range(6))

    poor = rule.Rule(2.0, step, range(int((-4 - reach) / step), int((-4 + reach) / step)), -60.0)
    ellipses = (product.Ellipse(nodes, 14.0), product.Ellipse(1, 1.0)) if nodes else None
    part = product.Part(Schedule(noises, [rate] * 5, [1] * 5)._root, poor, ellipses)
    return lambda: part.row(4.0, arb(0), 1)[0], mp.fprod(map(fifth_moment, noises))


_RULE = batch.Rule(inner=-1.5, angle=0.0, outer=1.5, stride=1, reach=300)
_RAY = ray.Ray(
    angle=1.0, start=-16, spacing=0.08, slots=0, samples=400, terms=4, power=12, rule=_RULE, bits=200
)


def _finer(variance: arb, start: arb, angle: arb, spacing: arb, count: int, own: batch.Rule) -> list[acb]:
    return batch.batch_transform(variance, start, angle, spacing / 8, 8 * count, own)[::8]


@adds(
    "bins-ray",
    {
        ray.ALIASES_ABOVE: (0, {"spacing": 1.0, "samples": 32}),
        ray.ALIASES_BELOW: (15, {"spacing": 0.3, "samples": 100, "angle": 0.0}),
        ray.NEAR_END: (1, {"start": -4}),
        ray.FAR_END: (1, {"samples": 235}),
    },
)
def on_the_ray_of_bins(height: int, poor: dict[str, Any]) -> Example:
    """A moment of two bins is held with long steps along the ray, and with either of its ends cut short."""

    def compute() -> acb:
        # A batch's rule shares the step, and with a long one its errors would hide the ray's.
        with mock.patch.object(
            ray, "batch_transform", _finer if "spacing" in poor else batch.batch_transform
        ):
            return ray.along_ray(Ratio(ONE, 2), Fraction(3, 2), arb(height), 2, replace(_RAY, **poor))[1]

    return compute, moment_of_two(mp.mpf(1), mp.mpc(-1.5, height))


@adds(
    "bins-batch",
    {
        batch.RULE_OUTER: (batch.Rule(-1.5, 1.0, 1.5, 5, 150),),
        batch.RULE_INNER: (batch.Rule(-1.5, -1.0, 1.5, 5, 150),),
        batch.WINDOW: (replace(_RULE, reach=30),),
    },
)
def in_one_batch(own: batch.Rule) -> Example:
    """One batch's transform is held with nodes near either edge of the strip, and with few of them."""
    s, nodes = mp.exp(mp.mpc(mp.mpf(7) / 10, -0.5)), (mp.mpf(j) / 16 for j in range(-220, 100))
    truth = sum(mp.npdf(x) * mp.exp(-s * mp.exp(x - 0.5)) for x in nodes) / 16
    return lambda: batch.batch_transform(arb(1), arb(0), arb(0.5), arb(1) / 10, 8, own)[7], truth


@adds("bins-series", {series.REMAINDER: ()})
def by_a_series() -> Example:
    """A moment of two bins is held by four terms of its series."""
    ratio, plan = Ratio(Fraction(1, 25), 2), series.Series(terms=4, bits=200)
    truth = moment_of_two(mp.mpf(1) / 5, mp.mpc(-1.5, 5))
    return lambda: series.by_series(ratio, Fraction(-3, 2), arb(5), 2, plan)[1], truth
