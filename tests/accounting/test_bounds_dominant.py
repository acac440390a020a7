"""Each error bound on a plan so coarse that it dominates: the truth is inside with it, outside without."""

import math
from dataclasses import replace
from fractions import Fraction

import mpmath as mp
import pytest
from flint import arb

from proofs_checks.bounds.draws import halfway
from proofs_checks.bounds.poor_plans import PLANS
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import (
    atoms,
    bent,
    chernoff,
    hyperbola,
    laplace_sum,
    separated,
    smoothing,
    sums,
    vertical,
)
from symdp.accounting.laws import (
    laplace,
    ratio,
    rays,
    subsampled,
    truncation,
)
from symdp.accounting.laws.envelope_sketch import Envelopes
from symdp.accounting.laws.mixture_sketch import Shift
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import precision
from symdp.numeric.ledger import widened

ONE, HALF, RATE = Fraction(1), Fraction(1, 2), Fraction(1, 4)
SAMPLED = subsampled.SubsampledNormal.of(RATE, ONE)
both_directions = pytest.mark.parametrize("add", [False, True], ids=["remove", "add"])


@pytest.fixture(autouse=True)
def _digits():
    with mp.workdps(30), precision(120):
        yield


def dropping(*terms):
    return pytest.mark.parametrize("term", terms, ids=lambda term: term.name)


def real(value):
    return mp.mpf(value.numerator) / value.denominator


def gaussian_delta(mu, epsilon):
    return mp.ncdf(mu / 2 - epsilon / mu) - mp.exp(epsilon) * mp.ncdf(-mu / 2 - epsilon / mu)


def sampled_delta(epsilon, add, rate=RATE, mu=1):
    """One subsampled Gaussian step, from the half-line of outputs on which the loss passes epsilon."""
    q, gamma = real(rate), mp.exp(epsilon)
    threshold = ((1 / gamma if add else gamma) - 1 + q) / q
    if threshold <= 0:
        return mp.mpf(0) if add else 1 - gamma
    x, sign = mp.log(threshold) / mu + mp.mpf(mu) / 2, 1 if add else -1
    without = mp.ncdf(sign * x)
    present = (1 - q) * without + q * mp.ncdf(sign * (x - mu))
    return without - gamma * present if add else present - gamma * without


def laplace_delta(s, epsilon):
    return max(0, -mp.expm1((epsilon - s) / 2), -mp.expm1(epsilon))


def pure_delta(step, count, epsilon):
    """``count`` steps that are each (step, 0)-DP at worst, by enumeration."""
    p = 1 / (1 + mp.exp(-step))
    return sum(
        math.comb(count, k)
        * p**k
        * (1 - p) ** (count - k)
        * max(0, -mp.expm1(epsilon - (2 * k - count) * step))
        for k in range(count + 1)
    )


def alone(kernel, epsilon):
    return sums.SumCurve(None, kernel, 120, "")(epsilon)


def on_line(law, add, line, epsilon=Fraction(1, 8), count=1):
    return lambda: line.curve(Composition([(law, count)]), add)(epsilon)


@both_directions
@pytest.mark.parametrize("edges", [(0.1, 0.5, 6.0), (-5.0, 2.0, 2.5), (-3.0, -2.0, -1.5), (-1.0, -0.4, 0.0)])
@dropping(vertical.ALIASES)
def test_aliasing_on_the_vertical_line(needed, term, add, edges):
    line = vertical.Line(*edges, period=4.0, nodes=40, nats=40.0, bits=120)
    needed(on_line(Normal(ONE), add, line), gaussian_delta(1, 0.125), term)


@both_directions
@pytest.mark.parametrize("t", [-1.5, -0.5, 0.5])
def test_poles_inside_the_strip(needed, add, t):
    line = vertical.Line(-7.0, t, 6.0, period=7.0, nodes=40, nats=40.0, bits=120)
    needed(on_line(Normal(ONE), add, line), gaussian_delta(1, 0.125), (vertical, "pole_share"))


SHORT = vertical.Line(-4.0, 0.5, 4.0, period=12.0, nodes=6, nats=25.0, bits=120)


@both_directions
@dropping(vertical.CUTOFF)
def test_cutoff_of_the_vertical_line(needed, term, add):
    needed(on_line(SAMPLED, add, SHORT), sampled_delta(0.125, add), term)


@pytest.mark.parametrize(
    ("law", "truth"),
    [
        (Normal(ONE), lambda: gaussian_delta(1, 0.125)),
        (SAMPLED, lambda: sampled_delta(0.125, False)),
        (laplace.LaplaceLoss(ONE), lambda: laplace_delta(1, 0.125)),
        (laplace.LaplaceLoss(ONE, RATE), lambda: laplace_delta(1, mp.log(4 * mp.exp(0.125) - 3)) / 4),
        (WorstCase(ONE, Fraction(0)), lambda: pure_delta(1, 1, 0.125)),
    ],
    ids=["Gaussian", "subsampled Gaussian", "Laplace", "subsampled Laplace", "lattice"],
)
def test_envelope_of_each_law(needed, law, truth):
    needed(on_line(law, False, SHORT), truth(), (type(law), "mgf_envelope"))


@both_directions
@dropping(chernoff.CHERNOFF)
def test_chernoff_bound(needed, term, add):
    curve = chernoff.Tilt(-5.0 if add else 2.0, 120).curve(Composition([(SAMPLED, 1)]), add)
    needed(lambda: curve(RATE), sampled_delta(0.25, add), term)


def sampled_mgf(z):
    def integrand(x):
        return mp.npdf(x) * (0.75 + mp.exp(x - 0.5) / 4) ** (1 + z)

    return mp.quad(integrand, [-14, -4, 0, 4, 16])


@pytest.mark.parametrize("t", [-2.5, 0.5])
@pytest.mark.parametrize(("term", "step", "reach"), [(ratio.STRIP, 1.5, 14.0), (ratio.DROPPED, 0.1, 2.0)])
def test_inner_rule_of_a_normal_mixture(needed, t, term, step, reach):
    strip = halfway(Shift(2.0, [0.5, 0.0], [(-reach, reach)], log_floor=-20.0, log_mass=2.0, step=step))
    needed(lambda: SAMPLED.trapezoid(t, arb(3), 2, strip)[1], sampled_mgf(mp.mpc(t, 3)), term)


@pytest.mark.parametrize("t", [-2.5, 0.5])
@pytest.mark.parametrize(
    ("arc", "dropped"),
    [
        (laplace.Arc(1.5, 1.5, 30), (laplace, "trapezoid_error")),
        (laplace.Arc(1.5, 0.1, 20), laplace.ARC),
    ],
    ids=["long steps", "few nodes"],
)
def test_inner_rule_of_subsampled_laplace(needed, t, arc, dropped):
    def power(x):
        return (0.75 + mp.exp(2 * x - 1) / 4) ** mp.mpc(1 + t, 3)

    truth = (power(0) + power(1) / mp.e + mp.quad(lambda x: mp.exp(-x) * power(x), [0, 1])) / 2
    needed(lambda: laplace.LaplaceLoss(ONE, RATE).trapezoid(t, arb(3), 2, arc)[1], truth, dropped)


def on_hyperbola(add, contour, epsilon):
    bend = bent.Bend(contour, nats=40.0, atom_nats=40.0, bits=200)
    return lambda: bent.BentCurve(Composition([(SAMPLED, 1)]), add, bend)(epsilon)


@both_directions
@dropping(bent.EDGES)
def test_edges_of_the_hyperbola(needed, term, add):
    # A wide strip makes its left edge tower over the nodes, and so over the errors of the inner rule.
    contour = rays.Hyperbola(vertex=-1.5, scale=2000.0, omega=0.2, step=0.05, nodes=80)
    needed(on_hyperbola(add, contour, Fraction(1, 8)), sampled_delta(0.125, add), term)


@both_directions
@dropping(bent.CUTOFF)
def test_cutoff_of_the_hyperbola(needed, term, add):
    contour = rays.Hyperbola(vertex=-0.4, scale=4.0, omega=0.2, step=0.05, nodes=25)
    needed(on_hyperbola(add, contour, Fraction(1, 8)), sampled_delta(0.125, add), term)


class FixedSpans(RaySketch):
    """A sketch that keeps the nodes of one span, whatever accuracy is asked for."""

    span = (-16.0, 4.0)

    def spans(self, omegas, log_floor):
        return [self.span]


@pytest.mark.parametrize(
    ("term", "scale", "step", "span", "nats", "reach"),
    [
        (rays.STRIP, 0.01, 1.0, (-16.0, 4.0), 40.0, 3.0),
        (rays.DROPPED, 0.01, 0.05, (-3.0, 0.0), 40.0, 3.0),
        (rays.TAYLOR, 0.01, 0.03, (-16.0, 4.0), 1.0, 1e-2),
        (rays.DEAD, 30.0, 0.03, (-16.0, 4.0), 1.0, 1e-12),
    ],
)
def test_inner_rule_on_a_ray(needed, monkeypatch, term, scale, step, span, nats, reach):
    monkeypatch.setattr(rays, "taylor_reach", lambda nats: reach)
    contour = rays.Hyperbola(vertex=-0.4, scale=scale, omega=0.2, step=step, nodes=1)
    sketch = FixedSpans(SAMPLED.pieces()[0], contour.vertex, contour.omega, 40.0)
    sketch.span = span
    omega = mp.mpf(contour.omega)
    z = contour.vertex + contour.scale * (mp.sin(omega) - mp.sin(2 * omega))
    truth = sampled_mgf(z) / mp.mpf(0.75) ** z
    needed(lambda: rays.RayRule(sketch).along(contour, nats)[0], truth, term)


@both_directions
@dropping(atoms.DROPPED)
def test_dropped_atoms(needed, term, add):
    def compute():
        return sums.Sum(1.0, 120).curve(Composition([(WorstCase(Fraction(1, 8), Fraction(0)), 60)]), add)(ONE)

    needed(compute, pure_delta(mp.mpf(0.125), 60, 1), term)


@dropping(atoms.ROUNDED)
def test_rounded_losses(needed, term):
    step = Fraction(10000, 3)

    def compute():
        with precision(20):
            found = atoms.atoms_of([(WorstCase(step, Fraction(0)), 1)], False, 30.0)
        return widened(
            sum(-m * (3333 - loss).expm1() for loss, m in found.points if loss > 3333), *found.errors
        )

    needed(compute, pure_delta(real(step), 1, 3333), term)


@dropping(atoms.ROUNDED)
def test_uncertain_threshold_of_a_sum(needed, term):
    table = sums.AtomTable([(WorstCase(Fraction(1000), Fraction(0)), 1)], False, 40.0)
    curve = sums.SumCurve(atoms.Atoms([(arb(0), arb(1))], ()), table, 16, "")
    needed(lambda: curve(Fraction(2999, 3)), pure_delta(1000, 1, mp.mpf(2999) / 3), term)


@dropping(subsampled.SLIVER)
def test_threshold_at_the_least_loss_of_one_subsampled_step(needed, term):
    law = subsampled.SubsampledNormal.of(RATE, Fraction(3))
    needed(lambda: law.curve(arb(0.28, 0.03), True), sampled_delta(0.26, True, mu=3), term)


@pytest.mark.parametrize(
    ("term", "degree", "nats"), [(atoms.DROPPED, 1, 40.0), (laplace_sum.LIGHT_TERMS, 2, 0.5)]
)
def test_what_a_sum_of_laplace_steps_leaves_out(needed, term, degree, nats):
    def between(u):
        return mp.exp((u - 1) / 2) / 4 * laplace_delta(1, 0.5 - u)

    truth = laplace_delta(1, -0.5) / 2 + mp.quad(between, [-0.5, 1])
    needed(lambda: alone(laplace_sum.LaplaceSum([(ONE, 2)], degree, nats), HALF), truth, term)


@both_directions
@dropping(separated.OVERLAP)
def test_overlap_of_separated_outputs(needed, term, add):
    def compute():
        return alone(separated.SeparatedSum([(RATE, Fraction(5), 1)], Fraction(0), add, 40.0), Fraction(1, 8))

    needed(compute, sampled_delta(0.125, add, mu=5), term)


@dropping(atoms.DROPPED)
def test_dropped_terms_of_a_separated_sum(needed, term):
    rate, count = Fraction(1, 100), 6

    def compute():
        return alone(separated.SeparatedSum([(rate, Fraction(40), count)], Fraction(0), False, -6.0), ONE)

    # Up to exp(-190), the payoff is 1 if the record is ever drawn and 0 if it is not.
    needed(compute, 1 - real(1 - rate) ** count, term)


@both_directions
@dropping(smoothing.SMOOTHING)
def test_smoothing(needed, term, add):
    line = vertical.Line(-4.0, 0.5, 4.0, period=12.0, nodes=150, nats=25.0, bits=120)
    curve = smoothing.SmoothedCurve(Composition([(SAMPLED, 1)]), add, Fraction(1, 10), line)
    needed(lambda: curve(Fraction(1, 8)), sampled_delta(0.125, add), term)


@dropping(truncation.REST)
def test_rest_of_a_binomial_tail(needed, term):
    trials, cut = 4000, 2100

    def compute():
        return truncation._binomial_tails.__wrapped__(trials, HALF, cut, 10)[1]

    truth = mp.mpf(sum(math.comb(trials, k) for k in range(cut, 2600))) / 2**trials
    needed(compute, truth, term)


@pytest.mark.parametrize(("term", "plan"), PLANS, ids=[term.name for term, _ in PLANS])
def test_the_plans_that_ship_with_the_claims(needed, term, plan):
    with mp.workdps(40):
        needed(*plan(), term)


# Parts of a term, which its other parts would cover for on the plans above.


@both_directions
def test_right_edge_of_the_hyperbola(needed, monkeypatch, add):
    """The vertex is next to the pole at 0. The inner rule is made finer, so that it hides nothing."""
    along = rays.RayRule.along

    def finer(own, contour, nats):
        return along(own, replace(contour, step=contour.step / 2, nodes=2 * contour.nodes), nats)[::2]

    monkeypatch.setattr(rays.RayRule, "along", finer)
    contour = rays.Hyperbola(vertex=-0.01, scale=6.0, omega=0.2, step=0.125, nodes=48)
    dropped = hyperbola.edge_error, "left + right", "left"
    needed(on_hyperbola(add, contour, Fraction(1, 8)), sampled_delta(0.125, add), dropped)


@both_directions
def test_left_edge_of_the_hyperbola(needed, add):
    contour = rays.Hyperbola(vertex=-1.5, scale=2000.0, omega=0.2, step=0.05, nodes=80)
    dropped = hyperbola.edge_error, "left + right", "right"
    needed(on_hyperbola(add, contour, Fraction(1, 8)), sampled_delta(0.125, add), dropped)


def test_the_growth_below_the_axis_in_the_rule_of_a_mixture(needed):
    """At this height the integrand turns about once in a step, and only the bottom edge shows it."""
    top = Shift(2.5, [0.5, 0.0], [(-14.0, 14.0)], log_floor=-30.0, log_mass=3.0, step=0.6)
    strip = replace(halfway(top), height=0.0, bottom=replace(top, height=1.5), reach=12.0)
    truth = mp.quad(lambda x: mp.npdf(x) * (0.75 + mp.exp(x - 0.5) / 4) ** (1.5 + 12j), range(-14, 17, 2))
    dropped = ratio.NormalRatio._strip_outputs, "-strip.reach", "0.0"
    needed(lambda: SAMPLED.trapezoid(0.5, arb(12), 2, strip)[1], truth, dropped)


def test_a_tenth_of_the_strip_error_of_a_mixture_is_too_little(needed):
    """The integrand is nearly a normal density, whose first alias has its saddle point on the top edge."""
    law = subsampled.SubsampledNormal.of(RATE, Fraction(1, 8))
    strip = halfway(
        Shift(2 * math.pi, [1 / 16, 0.0], [(-14.0, 14.0)], log_floor=-20.0, log_mass=30.0, step=1.0)
    )
    truth = mp.quad(lambda x: mp.npdf(x) * mp.sqrt(0.75 + mp.exp(x / 8 - 1 / 128) / 4), [-14, -4, 0, 4, 14])
    dropped = ratio.strip_error, "trapezoid_error(mass,", "trapezoid_error(mass / 10,"
    needed(lambda: law.trapezoid(-0.5, arb(1), 1, strip)[0], truth, dropped)


@pytest.mark.parametrize(("t", "kept"), [(-30.0, "upper"), (30.0, "lower")])
def test_each_atom_in_the_peak_of_the_laplace_arc(needed, t, kept):
    """At a steep tilt the integrand peaks at one end."""

    def power(x):
        return (0.75 + mp.exp(2 * x - 1) / 4) ** (1 + t)

    truth = (power(0) + power(1) / mp.e + mp.quad(lambda x: mp.exp(-x) * power(x), [0, 0.5, 1])) / 2
    law, arc = laplace.LaplaceLoss(ONE, RATE), laplace.Arc(1.5, 0.1, 60)
    dropped = laplace.LaplaceLoss._lens_peak, "lower.max(upper)", kept
    needed(lambda: law.trapezoid(t, arb(1), 1, arc)[0], truth, dropped)


def test_mass_outside_the_cells_of_a_mixtures_envelope(needed, monkeypatch):
    shift = Shift(0.5, [0.5, 0.0], [(0.0, 1.0)], log_floor=-3.0, log_mass=0.0, step=0.25)
    monkeypatch.setattr(Envelopes, "best", lambda *arguments: shift)
    dropped = ratio.NormalRatio.mgf_envelope, "change = outside", "change = arb(0)"
    needed(lambda: arb(0, SAMPLED.mgf_envelope(0.5, 1.0, 8.0)), abs(sampled_mgf(mp.mpc(0.5, 1))), dropped)


def test_drift_of_the_shares_along_a_cell_of_a_mixtures_envelope(needed):
    """The truth is the factor at the cell's end. In a whole envelope, the slack in a long cell's mass
    hides this slip."""
    t, end, shift = -9.0, 1.5, Shift(1.0, [0.0, 0.0], [], log_floor=0.0, log_mass=0.0, step=1.0)

    def modulus(x):
        return abs(mp.exp(-x * x / 2) * (0.75 + mp.exp(x - 0.5) / 4) ** (1 + t))

    def compute():
        return arb(0, ratio._Integrand(SAMPLED.mixtures(), t).cell_factor(shift, 0.0)(-6.0, end))

    dropped = ratio._Integrand.cell_factor, " * drift", ""
    needed(compute, modulus(mp.mpc(end, shift.height)) / modulus(mp.mpf(end)), dropped)
