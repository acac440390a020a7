"""The cells, the rule and the interpolation of a schedule, against each of its steps."""

import cmath
import math
from fractions import Fraction
from itertools import pairwise, product
from operator import mul
from types import SimpleNamespace

import numpy as np
import pytest
from flint import acb, arb, arb_mat

from symdp.accounting.laws.schedule import cells, envelope, formulas, rule, sums
from symdp.accounting.laws.schedule import product as cell_product
from symdp.accounting.laws.schedule.cells import Axis, Cell, Groups
from symdp.accounting.laws.schedule.law import NormalSchedule, Schedule
from symdp.accounting.laws.schedule.product import Ellipse, Part
from symdp.numeric.balls import ball, precision
from symdp.numeric.ledger import recording
from tests.vouching.methods.truths import all_hold, bounds, fractions, gaussian, holds, normal_mean, tail

COUNTS = [3, 1, 2, 1]
SHAPES = {
    "noise": ("2 21/10 22/10 23/10", "1/50 1/50 1/50 1/50"),
    "rate": ("2 2 2 2", "1/50 1/48 1/46 1/44"),
    "leaning": ("2 21/10 22/10 23/10", "1/44 1/46 1/49 1/50"),
    "both": ("2 23/10 22/10 2", "1/50 1/46 1/49 1/44"),
}
each_shape = pytest.mark.parametrize("shape", SHAPES)


def steps(shape):
    return [*map(fractions, SHAPES.get(shape, shape))]


def cell_of(shape):
    noises, rates = steps(shape)
    return Cell(Axis.of(noises, False), Axis.of(rates, True), np.array(COUNTS), np.arange(4))


def step_transform(noise, rate, z):
    mu, rate = 1 / ball(noise), ball(rate)
    return normal_mean(lambda x: (1 - rate + rate * (mu * x - mu * mu / 2).exp()) ** (1 + acb(z)), 0.5, 11)


def whole_transform(shape, z):
    return math.prod(
        step_transform(*own, z) ** count for *own, count in zip(*steps(shape), COUNTS, strict=True)
    )


OUTPUTS = np.arange(-12, 16, 0.05)
CHANCES = np.exp(-(OUTPUTS**2) / 2) * 0.05 / math.sqrt(2 * math.pi)


def mean_power(power, odds, variance):
    """E (1 + e^w)^power in floats."""
    return CHANCES @ (1 + np.exp(odds - variance / 2 + cmath.sqrt(variance) * OUTPUTS)) ** power


@each_shape
def test_a_box_fits_its_steps_and_its_sums_are_theirs(shape):
    cell = cell_of(shape)
    box, (noise, odds) = cell.box, cell.centre()
    logs = [(ball(own).log(), ball(rate / (1 - rate)).log()) for own, rate in zip(*steps(shape), strict=True)]
    assert all(all_hold(*both) for both in zip(cell.points(), logs, strict=True))
    xs = [(own - noise) / box.width if box.width else arb(0) for own, _ in logs]
    ys = [
        (own - odds - box.lean * x) / box.height if box.height else arb(0)
        for x, (_, own) in zip(xs, logs, strict=True)
    ]
    for x, y, point in zip(xs, ys, logs, strict=True):
        assert all_hold([noise + box.width * x, odds + box.lean * x + box.height * y], point)
    for extent, own in ((box.width, xs), (box.height, ys)):
        assert not extent or all(0.999 < max((sign * x for x in own), key=arb.mid) < 1 for sign in (1, -1))
    assert bool(box.lean) == (shape == "leaning")
    for rows, columns, bits in ((3, 2, 60), (7, 2, 60), (2, 9, 60), (2, 2, 181), (3, 3, 200)):
        rows, columns = rows if box.width else 1, columns if box.height else 1
        places = product(range(rows), range(columns))
        truths = [
            sum(n * x.chebyshev_t(j) * y.chebyshev_t(k) for n, x, y in zip(COUNTS, xs, ys, strict=True))
            for j, k in places
        ]
        assert all_hold(cell.sums(rows, columns, bits).entries(), truths, 1e-13 if bits == 60 else 1e-35)


def test_the_least_loss_follows_the_precision():
    law = Schedule(*steps("both"), COUNTS)
    with precision(20):
        assert law.support()[1] is None
    assert holds(
        law.support()[0],
        sum(n * ball(1 - q).log() for n, q in zip(COUNTS, steps("both")[1], strict=True)),
        1e-43,
    )


@pytest.mark.parametrize("count", [0, 1, 16, 35])
def test_a_product_of_many_integers(count):
    assert holds(cells._product([*range(1, count + 1)]) / math.factorial(count), 1)


def test_schedules_are_equal_if_their_steps_are():
    noises, rates = steps("both")
    for kind, given in ((Schedule, [noises, rates]), (NormalSchedule, [noises])):
        assert kind(*given, COUNTS) == kind(*given, COUNTS)
        assert all(kind(*given, COUNTS) != other for other in (kind(*given, COUNTS[::-1]), None))


def test_a_scaled_schedule_is_that_of_the_scaled_noises():
    (noises, rates), factor = steps("both"), Fraction(7, 5)
    law, scaled = Schedule(noises, rates, COUNTS), ([factor * own for own in noises], rates)
    assert (
        law.scaled(factor)
        .mgf_line(0.5, arb(0), 1, 20.0)[0]
        .overlaps(
            math.prod(step_transform(*own, 0.5) ** count for *own, count in zip(*scaled, COUNTS, strict=True))
        )
    )
    others = scaled, (noises, rates[::-1]), ([noises[0], *noises[1:3], noises[1]], rates)
    assert all(law != Schedule(*own, COUNTS) for own in others)


def test_the_logarithms_of_a_scaled_axis():
    noises, factor = [Fraction(k, 7) for k in range(1, 60)], Fraction(10, 3)
    found = Axis.of(noises, False).times(factor).fixed(np.arange(59), 80)
    for midpoint, noise in zip(found.midpoints, noises, strict=True):
        assert abs(midpoint - ball(noise * factor).log() * 2**found.bits) < found.radius < 9


def test_steps_without_sampling_are_one_gaussian():
    noises = steps("both")[0]
    law, variance = (
        NormalSchedule(noises, COUNTS),
        ball(sum(n / own**2 for n, own in zip(COUNTS, noises, strict=True))),
    )
    with precision(20):
        assert law.curve(arb(1), True).overlaps(gaussian(variance.sqrt())(1))
    assert law.symmetric and holds(law.curve(arb(1), False), gaussian(variance.sqrt())(1))
    truth = normal_mean(lambda x: (acb(0.75, 1.5) * (variance.sqrt() * x + variance / 2)).exp())
    assert holds(law.mgf_line(0.75, arb(1.5), 2, 9.0)[1], truth, 1e-15)
    assert bounds(law.mgf_envelope(0.75, 1.5, 9.0), abs(truth), 1.001)


@pytest.mark.parametrize(
    ("t", "odds", "variance"), [(-3.0, -1.5, 0.7), (0.25, 0.5, 0.3), (3.0, -2.0, 0.7), (1.5, -6.0, 5.0)]
)
def test_the_mass_of_the_leakiest_step(t, odds, variance):
    found = rule.mass_bound(t, arb(odds - 0.5, 0.5), arb(variance * 0.75, variance / 4))
    assert bounds(found, mean_power(max(1 + t, 1), odds, variance).real - 1e-12, 1.45)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("t", [-3.0, 0.5, 1.5, 4.0])
def test_a_moment_of_the_leakiest_step(order, t):
    odds = np.exp(-2 - 0.35 + math.sqrt(0.7) * OUTPUTS)
    truth = CHANCES @ (odds**order * (1 + odds) ** max(1 + t - order, 0))
    found = rule.moment_bound(order, t, arb(-2.5, 0.5), arb(0.6, 0.1))
    assert bounds(found, truth * (1 - 1e-12), 1.45 if t > order else 1.05)


@pytest.mark.parametrize("rows", [2, 40])
def test_a_product_with_real_densities(rows):
    """With many rows the factors are rounded to numbers that are short."""
    kernel = [[acb(0, j * k).exp() for j in range(70)] for k in range(rows)]
    densities = [[(arb(j - k) ** 2 / -9).exp() for j in range(70)] for k in range(64)]
    found = rule._dot_products(kernel, arb_mat(densities))
    assert len(found) == rows
    assert all_hold(found[-1], [sum(map(mul, kernel[-1], own)) for own in densities], 1e-30)


WIDE = "3/2 2 7/4 9/5", "1/4 1/2 2/5 1/3"


def corners(cell, xs=(-1, 1), ys=(-1, 1)):
    """The log noise and the log odds at some places of the box."""
    box = cell.box
    return [(box.noise + box.width * x, box.odds + box.lean * x + box.height * y) for x in xs for y in ys]


def test_the_errors_of_a_rule_are_taken_at_the_extremes_of_its_box(monkeypatch):
    """The bounds on masses are replaced by ones that show what they are asked."""
    cell, height, step, tails, masses = cell_of(WIDE), 0.5, 0.2, [], []

    def density(power, mean, spread):
        def crude_mass(start, end, step):
            tails.append(
                [power, mean, spread, mean + spread * (start if end > start > 0 else end), step * spread]
            )
            assert (start, end).count(math.copysign(math.inf, start)) == 1
            return arb(3)

        return SimpleNamespace(crude_mass=crude_mass)

    monkeypatch.setattr(rule, "_density", density)
    monkeypatch.setattr(rule, "mass_bound", lambda *given: masses.append(given) or arb(5))
    with recording() as entries:
        rule.Transforms(
            cell, rule.Rule(height, step, range(-32, 20), 9.0, below=0.3, share=0.4), cell.points(), 1.5, 2.0
        )
    logs, odds = zip(*corners(cell), strict=True)
    least, most = math.exp(min(logs)), math.exp(max(logs))
    means = min(odds) - 0.5 / least**2, max(odds) - 0.5 / most**2
    truths = [
        [2.5, mean, 1 / least, place * step, step] for mean, place in zip(means, (-33, 20), strict=True)
    ]
    assert np.array(tails, float) == pytest.approx(np.array(truths), rel=1e-12)
    assert tails[0][3] > -33 * arb(step) and tails[1][3] < 20 * arb(step) and tails[0][4] > step
    assert [*map(float, *masses)] == pytest.approx([1.5, max(odds), least**-2])
    edges = (
        rule.strip_bound(*map(arb, (mass, most, edge, abs(edge - 0.2), step)))
        for mass, edge in ((5 * math.exp(0.6), -0.3), (5, height))
    )
    sizes = *edges, rule.tails_bound(*map(arb, (6, least, most, 0.2)))
    assert [float(bound) for _, bound in entries] == pytest.approx([*map(float, sizes)])


def test_the_nodes_left_out_are_within_their_bound():
    cell, height, step, places = cell_of(("1 1 1 1", "1/4 1/2 2/5 1/3")), 0.5, 0.2, range(-90, 20)
    w = np.array([j * step for j in range(-200, 200) if j not in places])
    total = (
        step
        * abs(np.exp(-((w + 0.5j * height + 0.5) ** 2) / 2))
        @ (1 + np.exp(w)) ** 2.5
        / math.sqrt(2 * math.pi)
    )
    with recording() as entries:
        rule.Transforms(cell, rule.Rule(height, step, places, 1.0), cell.points(), 1.5, 2.0)
    assert bounds(dict(entries)[rule.TAILS], total, 6)


@pytest.mark.parametrize(
    ("t", "height", "step", "places", "finite"),
    [
        (-1.0, 3.1, 0.2, range(-30, -10), True),
        (-1.5, 1.55, 0.2, range(-21, -18), True),
        (0.5, 3.2, 0.2, range(-30, -10), False),
        (-1.5, 1.6, 0.2, range(-30, -10), True),
        (0.5, 0.0, 0.2, range(-30, -10), False),
        (0.5, 1.0, -0.2, range(-30, -10), False),
        (0.5, 1.0, 0.2, range(-30, -10, 2), False),
        (0.5, 1.0, 0.2, range(-19, -10), False),
        (0.5, 1.0, 0.2, range(-30, -20), False),
    ],
)
def test_a_rule_vouches_only_inside_the_strip_and_around_every_mean(t, height, step, places, finite):
    assert (
        Part(cell_of("both"), rule.Rule(height, step, places, -9.0)).row(t, arb(0), 1)[0].is_finite()
        == finite
    )


FINE = rule.Rule(1.5, 0.14, range(-60, 6), -60.0)


def ellipses(cell, nodes, radius=5.0, follows=False):
    sizes = zip((cell.box.width, cell.box.height), nodes, strict=True)
    return tuple(Ellipse(own, radius, follows) if extent else Ellipse(1, 1.0) for extent, own in sizes)


@each_shape
@pytest.mark.parametrize("nodes", [None, (9, 8)], ids=["each step", "interpolated"])
def test_a_row_of_a_cell(monkeypatch, shape, nodes):
    monkeypatch.setattr(cell_product, "_ROWS", 3)
    cell = cell_of(shape)
    row = Part(cell, FINE, nodes and ellipses(cell, nodes)).row(-1.75, arb(1.5), 5)
    assert len(row) == 5
    for k in (2, 4):
        truth = whole_transform(shape, acb(-1.75, 1.5 * k))
        assert holds(row[k], truth, 0.02 if nodes else 1e-8) and abs(row[k].mid() - truth) < 1e-5


def test_a_row_can_skip_nodes(monkeypatch):
    monkeypatch.setattr(cell_product, "_ROWS", 2)
    row = Part(cell_of("both"), FINE).row(0.5, arb(1.5), 6, skipped=2)
    assert all_hold(row, [whole_transform("both", acb(0.5, 1.5 * k)) for k in (0, 3, 4, 5)], 1e-8)


def test_the_lower_edge_errs_less_at_the_lower_nodes():
    cell = cell_of(("1 1 1 1", "1/2 1/2 1/2 1/2"))
    transforms = rule.Transforms(
        cell, rule.Rule(3.0, 0.5, range(-40, 40), -60.0, 1.0, 0.0), cell.points()[:1], -1.0, 6.0
    )
    for k, (value,) in enumerate(transforms.rows(arb(2), 1, 3), 1):
        # Below the axis by 1, the density grows by e^(1/2), the phase by e^s, and the mass is 2.
        error = 2 * math.exp(0.5 + 2 * k - 4 * math.pi)
        assert value.overlaps(step_transform(Fraction(1), Fraction(1, 2), acb(-1, 2 * k)))
        assert error < value.real.rad() < 1.5 * error


@pytest.mark.parametrize(("order", "factor"), [(1, 2.5), (2, 2.5 * abs(0.5 + 2j) / 2)])
@pytest.mark.parametrize("wide", [0.02, 1.0], ids=["g below 1", "g above 1"])
def test_a_grid_with_a_bound_on_m_less_1(monkeypatch, order, factor, wide):
    """M is 1.25 at every node but the last, and z is 1/2 + 2i."""
    sizes, logged = {1.0: 0.01, 6.0: 0.015, 20.0: wide}, []
    monkeypatch.setattr(
        cell_product, "ellipse_bound", lambda cell, axis, own, *_: (arb(sizes[own.radius]), arb(0.5))
    )
    monkeypatch.setattr(cell_product, "log_size", lambda *given: logged.append(given) or arb(7))
    shape = Ellipse(5, 6.0, order=order), Ellipse(3, 20.0, order=order)
    cell_product._Grid(cell_of("both"), shape, 120, 0.5, 2.0).product([acb(1.25)] * 14 + [acb(1.5)], arb(2))
    small, *large = ((size * math.e * factor + 0.25) / 1.25 for size in sizes.values())
    assert np.array(logged, float)[:, :2] == pytest.approx(np.array([[small, own] for own in large]))
    assert logged[0][2] == 1 and (logged[1][2] == 1 if wide < 1 else 0 < logged[1][2] < 1)


def test_a_grid_takes_the_upper_end_of_its_bound_on_the_box(monkeypatch):
    """M is 1 at every node, and z is 0. So |g| may be as large as the bound on M - 1."""
    logged = []
    monkeypatch.setattr(cell_product, "ellipse_bound", lambda *given: (arb(0.25, 0.125), arb(0)))
    monkeypatch.setattr(cell_product, "log_size", lambda *given: logged.append(given[0]) or arb(7))
    shape = Ellipse(5, 6.0, order=1), Ellipse(3, 20.0, order=1)
    cell_product._Grid(cell_of("both"), shape, 120, 0.0, 0.0).product([acb(1)] * 15, arb(0))
    assert logged and all(bounds(small, 0.375, 1.001) for small in logged)


def test_a_schedule_plans_its_own_line_and_bounds():
    law = Schedule(*steps("both"), COUNTS)
    truths = [whole_transform("both", acb(2.5, 9 * k)) for k in range(3)]
    for _ in range(2):
        with recording() as entries:
            assert all_hold(law.mgf_line(2.5, arb(9), 3, 25.0), truths, 1e-9)
        assert rule.STRIP in dict(entries)
    assert bounds(law.mgf_bound(2.5, 12.0), truths[0].real, 1.0001)
    assert bounds(law.mgf_envelope(2.5, 18.0, 12.0), abs(truths[2]), 1.07)


@pytest.mark.parametrize("t", [-3.0, -0.5, 2.0])
def test_without_time_for_a_rule_a_bound_takes_convexity(monkeypatch, t):
    """It is attained as the rate nears 1."""
    monkeypatch.setattr("symdp.accounting.laws.schedule.law._LONGEST_BOUND", 0.0)
    shape = SHAPES["noise"][0], "99/100 " * 4
    assert bounds(Schedule(*steps(shape), COUNTS).mgf_bound(t, 9.0), whole_transform(shape, t).real, 1.25)


@pytest.mark.parametrize("nodes", [1, 2, 5])
def test_each_polynomial_of_lagrange_is_1_at_its_node_alone(nodes):
    places = [(arb.pi() * (j + 0.5) / nodes).cos() for j in range(nodes)]
    rows = cell_product.lagrange.__wrapped__(nodes, 150).tolist()
    for (j, row), (k, x) in product(enumerate(rows), enumerate(places)):
        assert holds(sum(own * x.chebyshev_t(degree) for degree, own in enumerate(row)), int(j == k))
    ends = sum(abs(sum(row)) for row in rows)
    assert bounds(formulas.lebesgue(arb(nodes)), ends, 1.05)


def on_ellipse(cell, axis, radius):
    """The log noise and the log odds, with one coordinate on its ellipse and the other at an end."""
    around = [cmath.cos(math.pi * k / 8 + 1j * math.log(radius)) for k in range(16)]
    return corners(cell, around) if axis == 0 else corners(cell, ys=around)


@pytest.mark.parametrize(("axis", "radius"), [(0, 2.5), (1, 7.0)])
@pytest.mark.parametrize(("t", "follows"), [(-2.5, False), (1.5, False), (-2.5, True), (1.5, True)])
def test_the_bound_on_an_ellipse_is_made_of_its_extremes(monkeypatch, axis, radius, t, follows):
    """The two lemmas are replaced by ones that show what they are asked."""
    cell, top, asked, masses = cell_of(WIDE), 3.0, [], []

    def off_axis(*given):
        asked.extend(given)
        return arb(3).log(), arb(0.25), arb(0.5)

    def mass_bound(tilt, odds, variance):
        masses.append((tilt, odds, variance))
        return arb(1, 0.5) * arb(tilt * tilt).exp()

    monkeypatch.setattr(cell_product, "off_axis", off_axis)
    monkeypatch.setattr(cell_product, "mass_bound", mass_bound)
    size, growth = cell_product.ellipse_bound(cell, axis, Ellipse(3, radius, follows), t, top)
    noises, odds = map(np.array, zip(*on_ellipse(cell, axis, radius), strict=True))
    rise, most = odds.imag.max(), odds.real.max()
    truths = np.exp(noises.real.min()), np.exp(noises.real.max()), noises.imag.max(), 0 if follows else rise
    assert [*map(float, asked)] == pytest.approx(truths)
    tilts = [t, max(t, 0) + formulas.added_power(top, rise)][: 1 + follows]
    assert np.array(masses, float) == pytest.approx(np.array([(own, most + 0.25, 0.5) for own in tilts]))
    assert masses[-1][0] >= tilts[-1] - 1e-15
    # M is the mean of a power over (1 + e^odds)^(1 + z), whose modulus and phase vary on the ellipse.
    assert float(size) == pytest.approx(3 * 1.5 * math.exp(t * t) * (1 + math.exp(most)) ** max(-1 - t, 0))
    turning = growth - (tilts[-1] ** 2 - t * t) / top
    assert np.angle(1 + np.exp(odds)).max() < turning < rise * 1.001


RARE = WIDE[0], "1/6 1/4 2/9 1/5"
CIRCLE = np.exp(1j * np.linspace(0, math.pi, 50))


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize("power", [-2.5, 0.5 + 2j, 3.5])
def test_the_binomial_factor_is_attained_near_0(order, power):
    u = 1e-4
    rest = (1 + u) ** power - (1 if order == 1 else 1 + power * u)
    assert formulas.binomial(power, order) == pytest.approx(abs(rest) / u**order, rel=1e-3)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("t", "follows"), [(-2.5, False), (0.25, True), (2.5, True)])
def test_the_bound_on_m_less_1_is_made_of_its_extremes(monkeypatch, order, t, follows):
    """The bound on a moment is replaced by one that shows its tilt."""
    cell, top, tilts = cell_of(RARE), 3.0, []
    monkeypatch.setattr(
        cell_product, "moment_bound", lambda _, tilt, *given: tilts.append(tilt) or arb(tilt / 20).exp()
    )
    monkeypatch.setattr(cell_product, "off_axis", lambda *given: (arb(0), arb(0), arb(1)))
    size, growth = cell_product.ellipse_bound(cell, 1, Ellipse(3, 7.0, follows, order), t, top)
    odds = np.array([own for _, own in on_ellipse(cell, 1, 7.0)])
    # A path raises the power of 1 + e^w in the moment, which is 1 + t - order but never negative.
    raised = max(1 + t - order, 0) + formulas.added_power(top, odds.imag.max())
    assert tilts == pytest.approx([t, raised + order - 1][: 1 + follows])
    u = math.exp(odds.real.max()) * CIRCLE
    log = abs(np.log(1 + u)).max()
    rest = abs(u[0]) ** order * math.exp(abs(1 + t - order) * log)
    assert float(size) == pytest.approx((math.exp(t / 20) + rest) * math.exp(abs(1 + t) * log))
    assert float(growth) == pytest.approx(max((tilts[-1] - t) / 20 / top, log) + log)


@pytest.mark.parametrize("order", [1, 2])
@pytest.mark.parametrize(("t", "follows"), [(-2.5, False), (1.5, True)])
def test_the_bound_on_m_less_1_holds_around_an_ellipse(order, t, follows):
    cell = cell_of(RARE)
    size, growth = cell_product.ellipse_bound(cell, 1, Ellipse(3, 3.0, follows, order), t, 2.0)
    for (noise, odds), height in product(on_ellipse(cell, 1, 3.0), (0, 2)):
        power = complex(1 + t, height)
        truth = mean_power(power, odds, math.exp(-2 * noise)) / (1 + cmath.exp(odds)) ** power
        assert abs(truth - 1) < formulas.binomial(power, order) * size * (growth * height).exp()


def test_there_is_no_bound_on_m_less_1_where_the_odds_reach_1():
    found = cell_product.ellipse_bound(cell_of(WIDE), 1, Ellipse(3, 2.0, order=1), 0.5, 2.0)
    assert not any(own.is_finite() for own in found)


def test_an_ellipse_must_stay_where_m_is_analytic():
    for shape, axis, extent, limit in (
        (SHAPES["noise"], 0, "width", math.pi / 4),
        (WIDE, 1, "height", math.pi / 2),
    ):
        cell = cell_of(shape)
        for share in (0.98, 1.02):
            radius = math.exp(math.asinh(share * limit / getattr(cell.box, extent)))
            assert cell_product.ellipse_bound(cell, axis, Ellipse(3, radius), -0.5, 0.0)[1].is_finite() == (
                share < 1
            )
    cell = cell_of("noise")
    for poor in (((3, 1.0), (1, 1.0)), ((0, 2.0), (1, 1.0)), ((3, 2.0), (2, 2.0))):
        with pytest.raises(ValueError, match="does not fit"):
            Part(cell, FINE, tuple(Ellipse(*own) for own in poor)).row(0.5, arb(0), 1)


@pytest.mark.parametrize("deficit", [0, 1.5])
@pytest.mark.parametrize(
    "ranges",
    [(0.8, 0.8, 0.3, 0.3), (0.8, 0.8, 0.3, 0.33), (0.8, 0.84, 0.3, 0.3)],
    ids=["one step", "rates", "noises"],
)
def test_the_decay_of_a_group_is_near_the_mean_damping_of_its_worst_step(ranges, deficit):
    height, shift, cuts = 3.0, 0.7, [arb(k / 25) for k in range(-100, 101)]
    chances = [tail(start) - tail(end) for start, end in pairwise(cuts)]
    found = envelope.group_bound([*map(arb, ranges)], arb(height), arb(shift), arb(deficit), cuts, chances)
    rate, means = formulas.damping(height, shift, deficit), []
    for noise, q in product(ranges[:2], ranges[2:]):
        odds = q / (1 - q) * np.exp(OUTPUTS / noise - 0.5 / noise**2)
        weights = CHANCES * (1 + odds) ** -deficit
        means.append(
            math.exp((noise * shift) ** 2 / 2)
            * np.average(np.exp(-rate * odds / (1 + odds)), weights=weights)
        )
    assert bounds(found, max(means), 1.015 if len(set(ranges)) == 2 else 1.06)


@pytest.mark.parametrize("cuts", [(-3, -2), (-0.75, -0.25), (0.25, 0.75), (2, 3)], ids=str)
def test_one_slice_loses_no_more_than_at_its_worst_output(cuts):
    """With this much noise the mean of w hardly depends on it, so the bound is all but attained."""
    ranges, shift, deficit, chance = (10, 20, 0.3, 0.4), 0.01, 1.5, 0.6
    found = envelope.group_bound(
        [*map(arb, ranges)], arb(90), arb(shift), arb(deficit), [*map(arb, cuts)], [arb(chance)]
    )
    odds = [
        q / (1 - q) * math.exp(x / noise - 0.5 / noise**2)
        for noise, q, x in product(ranges[:2], ranges[2:], cuts)
    ]
    lost = (
        chance
        * (1 + max(odds)) ** -deficit
        * -math.expm1(-formulas.damping(90, shift, deficit) * min(odds) / (1 + min(odds)))
    )
    share = lost / (1 - chance + chance * (1 + min(odds)) ** -deficit)
    assert 0.994 * share < 1 - found / math.exp((20 * shift) ** 2 / 2) < share * (1 + 1e-12)


@pytest.mark.parametrize(("height", "shift"), [(3, 0), (3, 1.6), (-3, 5.5), (-3, -0.5), (0.1, 1.5)])
def test_a_shift_that_damps_nothing_or_leaves_the_strip_gives_no_decay(height, shift):
    given = [*map(arb, (1, 1, 0.3, 0.3))], arb(height), arb(shift), arb(0.5), [arb(0), arb(1)], [arb(0.3)]
    assert envelope.group_bound(*given) == 1


def test_the_nodes_of_a_rule_stay_within_a_quarter_turn_and_inside_its_strip():
    for height, below, share in ((3.0, 0.0, 0.6), (1.0, 0.0, 1.1), (1.0, 3.2, 0.5), (1.0, -0.1, 0.5)):
        poor = rule.Rule(height, 0.2, range(-30, -10), -9.0, below, share)
        assert not Part(cell_of("both"), poor).row(0.5, arb(0), 1)[0].is_finite()


def test_the_first_node_left_out_is_never_rounded_away(monkeypatch):
    cell, seen = cell_of(("1 1 1 1", "1/2 1/2 1/2 1/2")), []
    spy = SimpleNamespace(crude_mass=lambda start, end, step: seen.append((start, end, step)) or arb(1))
    monkeypatch.setattr(rule, "_density", lambda *given: spy)
    for bits in (12, 150):
        with precision(bits):
            rule._error(
                cell if bits > 12 else cell_of(("3 3 3 3", "1/2 1/2 1/2 1/2")),
                -0.5,
                rule.Rule(0.5, 0.3, range(-9, 7), 9.0),
            )
    step = Fraction(0.3)
    for (start, _, grid), noise in ((seen[1], 3), (seen[3], 1)):
        assert start <= (7 * step + Fraction(1, 2 * noise**2)) * noise and grid >= step * noise


@pytest.mark.parametrize(("t", "edge"), [(0.5, 2.5), (-3.5, 2.5), (-3.5, 1.2), (-0.5, -1.0)])
def test_the_growth_along_an_edge_is_all_but_attained(t, edge):
    w = np.linspace(-30, 30 if t <= 0 else -29, 3001) + 1j * edge
    sizes = [
        abs((1 + np.exp(w)) ** (1 + t + 1j * s)) / (1 + np.exp(w.real)) ** (1 + t if t > -1 else 0)
        for s in (0, 2)
    ]
    assert bounds(rule.edge_growth(t, arb(edge), 2.0).exp(), np.max(sizes) * (1 - 1e-9), 1.01)


@pytest.mark.parametrize("t", [-4.0, -0.5])
def test_the_decay_of_a_schedule_is_that_of_its_groups_at_the_deficit_of_its_line(monkeypatch, t):
    asked = []
    monkeypatch.setattr(envelope, "group_bound", lambda *given: asked.append(given[3]) or arb(0.5))
    law = Schedule(*steps("both"), COUNTS)
    assert bounds(law.mgf_envelope(t, 9.0, 5.0), whole_transform("both", t).real / 2 ** sum(COUNTS), 1.01)
    assert all(deficit == max(-1 - t, 0) for deficit in asked)


@pytest.mark.parametrize("count", [2, 4])
def test_each_node_of_a_row_is_bounded_at_its_own_height_and_below_the_top(monkeypatch, count):
    cell, tops, heights = cell_of("noise"), [], []
    monkeypatch.setattr(
        cell_product, "ellipse_bound", lambda *given: tops.append(given[-1]) or (arb(1), arb(0))
    )
    monkeypatch.setattr(
        cell_product._Grid,
        "product",
        lambda grid, values, height: heights.append(height) or acb(arb(0.5, 0.01 + float(height))),
    )
    row = Part(cell, FINE, ellipses(cell, (2, 1))).row(-0.5, arb(3, 0.25), count)
    assert [height.mid() for height in heights] == [3 * k for k in range(count)]
    assert tops == pytest.approx([3.25 * (count - 1)])
    # The wide values are narrowed to the modulus of the first.
    assert all(value.mid() == 0 and bounds(value.real, 0.51, 1.001) for value in row[1:])


def test_the_power_that_a_path_adds_is_rounded_up(monkeypatch):
    cell, tilts = cell_of(WIDE), []
    monkeypatch.setattr(cell_product, "mass_bound", lambda tilt, *given: tilts.append(tilt) or arb(1))
    for bits in (12, 150):
        with precision(bits):
            cell_product.ellipse_bound(cell, 1, Ellipse(3, 7.0, True), 1.5, 3.0)
    assert tilts[1] > tilts[3]


@pytest.mark.parametrize("swing", [0.01, 2.0], ids=["near its centre", "far from it"])
def test_a_grid_joins_its_lemmas(monkeypatch, swing):
    """M is 3 at the middle node and 3 (1 + swing) at the last. On the ellipses it is at most 4 e and 10 e."""
    cell, shape, logged = cell_of("both"), (Ellipse(5, 6.0), Ellipse(3, 20.0)), []
    monkeypatch.setattr(
        cell_product, "ellipse_bound", lambda cell, axis, *_: (arb(1.5, 0.5) * (2, 5)[axis], arb(0.5))
    )
    monkeypatch.setattr(cell_product, "log_size", lambda *given: logged.append(given) or arb(7))
    with recording() as entries:
        found = cell_product._Grid(cell, shape, 120, 0.5, 2.0).product(
            [acb(3)] * 14 + [acb(3 + 3 * swing)], arb(2)
        )
    sizes, gains = [1 + own * math.e / 3 for own in (4, 10)], [formulas.lebesgue(own.nodes) for own in shape]
    plain = [formulas.remainder(size, own.radius, own.nodes) for size, own in zip(sizes, shape, strict=True)]
    small = swing * gains[0] * gains[1] + plain[0] + gains[0] * plain[1]
    if swing > 1:
        assert found.mid() == 0 and float(found.real.upper()) == pytest.approx((3 * (1 + small)) ** 7)
        return
    assert [float(own.upper()) for given in logged for own in given[:2]] == pytest.approx(
        [small, sizes[0], small, sizes[1]]
    )
    rests = [
        formulas.remainder(7, own.radius ** float(given[2]), own.nodes)
        for own, given in zip(shape, logged, strict=True)
    ]
    assert float(entries[0].bound) == pytest.approx(7 * (rests[0] + gains[0] * rests[1]))


def test_fixed_point_pays_for_a_radius_and_for_its_own_rounding():
    fixed = sums.Fixed.of([arb(2.75, 0.5)], 0)
    assert fixed.midpoints[0] + fixed.radius >= 3.25
    moved = sums.affine([(Fraction(3, 4), sums.Fixed(np.array([1], object), 1, 0))], Fraction(0), 0)
    assert moved.midpoints[0] + moved.radius >= 1.5
    row = sums.Row.of(sums.Fixed(np.array([1000], object), 0, 20))
    assert row.times(row).limbs[0, 0] + row.times(row).radius >= 1000**2 / 2**20


def test_limbs_too_large_for_an_exact_product_are_refused():
    small, large = (sums.Row(np.array([[1, size]]), 0) for size in (5, -(2**22)))
    for first, second in ((small, large), (large, small)):
        with pytest.raises(ValueError, match="too large"):
            sums._dot_products([first], [second])


@pytest.mark.parametrize("noise", [1.7, 9.0])
def test_the_density_at_a_complex_noise_is_a_multiple_of_a_real_one(noise):
    """The factor and the variance are attained. So, with much noise, is what is added to the log odds."""
    turn, rise, w, truths = 0.3, 0.2, np.arange(-9, 9, 0.01), []
    variance = cmath.exp(-2j * turn) / noise**2
    for odds in (1j * rise, -1j * rise):
        sizes = abs(
            np.exp(-((w - odds + variance / 2) ** 2) / (2 * variance)) / cmath.sqrt(2 * math.pi * variance)
        )
        mean = np.average(w, weights=sizes)
        spread = np.average((w - mean) ** 2, weights=sizes)
        truths.append((math.log(sizes.sum() / 100), mean + spread / 2, spread))
    found, truth = formulas.off_axis(noise, noise, turn, rise), np.max(truths, axis=0)
    assert found[::2] == pytest.approx(truth[::2]) and 0 < found[1] - truth[1] < 0.4 / noise**2


def test_the_ranges_of_the_groups_hold_every_step():
    """The envelope and the convexity bound rest on them."""
    noises, rate = [3 - Fraction(k, 301) for k in range(500)], Fraction(1, 3)
    groups = Groups(
        Axis.of(noises, False), Axis.of([rate] * 500, True), np.full(500, 2), np.arange(500) // -7
    )
    assert groups.counts.sum() == 1000 and len(groups.counts) < 100
    for (least, most, low, high), count in zip(groups.ranges.T.tolist(), groups.counts, strict=True):
        assert 2 * sum(least <= noise <= most for noise in noises) == count and low < rate < high
