"""The far nodes of a line, against the same nodes in balls."""

import math
from dataclasses import dataclass, replace
from fractions import Fraction

import numpy as np
import pytest
from flint import acb, arb

from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import comb, cycles, far, repeats, smoothing, taper, weights
from symdp.accounting.engine.methods.vertical import ALIASES, Line
from symdp.accounting.laws.base import Outputs
from symdp.accounting.laws.blend import Blend
from symdp.accounting.laws.bounded_range import RangeEnvelope
from symdp.accounting.laws.discrete_normal import DiscreteNormal
from symdp.accounting.laws.dots import connected
from symdp.accounting.laws.geometric import GeometricLoss
from symdp.accounting.laws.glued import Glued
from symdp.accounting.laws.halves import Half
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.accounting.laws.lattice import RationalLattice, Revealing
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.subsampled import SubsampledNormal
from symdp.accounting.laws.worst_case import WorstCase
from symdp.numeric.balls import ball, precision
from symdp.numeric.discs import LONG, SHORT, Discs
from symdp.numeric.expsums import Blocks
from symdp.numeric.ledger import recording
from tests.vouching.methods.truths import all_hold, both_directions, bounds, discs_hold, holds

LINE = Line(-2.5, 0.75, 4.0, 20.0, 150, 45.0, 150, log_cutoff=-25.0, head=20)
PURE, LONG_LATTICE = WorstCase(Fraction(1, 3), Fraction(0)), GeometricLoss(Fraction(1, 64), 100)
STILL = RationalLattice((Fraction(1, 2),), Fraction(1))  # M is 1/2 everywhere, so all terms have one sign
GAPPED = Blocks((0, 6, 19, 40, 46, 150, 700, 2**33 + 5), 6)


@dataclass(frozen=True)
class Mixed(Blend):
    parts: tuple

    def laws(self):
        return self.parts

    def weights(self):
        return arb(0.75), arb(0.25)


@dataclass(frozen=True)
class Given(WorstCase):
    """Outputs of one term, for a transform that is ``error`` above that term."""

    loss: complex = 0
    error: float = 0

    def outputs(self, t, height, nats):
        return Outputs([acb(0.49)], [acb(self.loss)], [ALIASES.of(arb(0, self.error))])


def terms(laws, line, blocks):
    """Each far node, its z and its weight."""
    step = 2 * arb.pi() / line.period
    rows = [[own**count for own in law.mgf_blocks(line.t, step, blocks, 45.0)] for law, count in laws]
    nodes = ((k, acb(line.t, k * step), own) for k, *own in zip(blocks, *rows, strict=True) if k >= line.head)
    return [(k, z, math.prod(own) * 2 / (z * (z + 1) * line.period)) for k, z, own in nodes]


def check(laws, line, blocks=None, noises=(Fraction(0),), faded=False):
    """Check the sums at two thresholds. Return the first one's error, and how much of it is needed."""
    blocks = blocks or Blocks.of(line.nodes)
    fade = (lambda nodes: Discs((nodes % 4 + 1) << (LONG - 2), 0, LONG, 0)) if faded else None
    sums, nodes = (
        far.FarNodes(Composition(laws), line, blocks, [*map(weights.Kernel, noises)], fade).sums,
        terms(laws, line, blocks),
    )
    gaps = []
    for found, noise in zip(sums, noises, strict=True):
        for x in (Fraction(0), Fraction(-7, 3)):
            truth = sum(
                own
                * (ball(noise) * z * (z + 1) / 2 - acb(0, z.imag) * ball(x)).exp()
                * ((k % 4 + 1) / 4 if faded else 1)
                for k, z, own in nodes
            )
            gaps.append(abs(found(x) - truth))
            assert (
                gaps[-1].lower() <= found.error
                and gaps[-1].rad() < 1e-9 * sum(abs(own) for *_, own in nodes) + found.error
            )
    return sums[0].error, gaps[0] / sums[0].error


def test_the_bounds_of_a_series_are_nearly_reached():
    assert holds(weights.cauchy_tail(arb(3), arb(0.25), 5), sum(3 * arb(0.25) ** k for k in range(5, 99)))
    step, centre = arb(0.3), arb(50)
    for variance, slack in ((arb(0), 1.01), (arb(50), 10.5)):
        heights = (step * centre * (1 + 0.75 * acb(k / 300).exp_pi_i()) for k in range(301))
        peak = max(abs((-variance * s * s / 2).exp() / (s * s)).lower() for s in heights)
        assert bounds(weights.weight_peak(step, variance, centre), peak, slack)


@pytest.mark.parametrize(("t", "variance"), [(0.75, 0), (-0.5, Fraction(1, 40)), (-30.0, Fraction(1, 3))])
@pytest.mark.parametrize(("low", "high"), [(2, 5), (33, 66), (50, 51)])
def test_the_smooth_factor_of_a_slab(t, variance, low, high):
    step, nodes = arb(0.3), np.arange(low, high)
    weight = far._Weight(t, step, Fraction(variance), far._Slab(np.array([0]), high, low, high))
    points = [acb(t, k * step) for k in nodes.tolist()]
    truths = [
        (-ball(variance) * z.imag**2 / 2).exp() / (z * (z + 1) * arb(2) ** weight.exponent) for z in points
    ]
    assert max(abs(own).mid() for own in truths) > 0.2
    for bits, most in ((SHORT, 2**-21), (LONG, 2**-36)):
        found = weight.at(nodes, bits)
        assert discs_hold(found, truths) and found.radius < most * 2**bits


def test_a_series_that_is_cut_short_pays_for_its_tail(monkeypatch):
    monkeypatch.setattr(weights, "_terms", lambda excess, ratio: 3)
    step, half = arb(0.3), arb(15)
    series, (_, tail) = weights.weight_series(-0.5, step, arb(0), 40, half)
    z = acb(-0.5, 25 * step)
    assert bounds(tail, abs(series[0] - series[1] + series[2] - 1 / (z * (z + 1))), 16)
    assert holds(tail, weights.weight_peak(step, arb(0), arb(40)) / 4)
    with pytest.raises(OverflowError):
        weights.weight_series(0.5, step, arb(0), 20, half)


@pytest.mark.parametrize("blocks", [Blocks.of(2), Blocks.of(1000), Blocks((0, 7, 14), 7), GAPPED])
def test_each_far_node_is_in_one_slab(blocks, monkeypatch):
    monkeypatch.setattr(far, "SLAB_NODES", 64)
    for head in (1, 5, 6, 12, 15, 19, 20, 45, 999, blocks.stop - 1):
        slabs = list(far._slabs(blocks, head))
        found = [k for slab in slabs[::-1] for k in slab.nodes().tolist() if slab.low <= k < slab.high]
        assert found == [k for k in blocks if k >= head]
        assert all(slab.high // 2 <= slab.low < slab.high and len(slab.nodes()) <= 64 for slab in slabs)


@pytest.mark.parametrize(("loss", "error"), [(1 - 1e-8j, 0), (1, 1e-6), (1 + 0.01j, 0)])
def test_a_law_pays_for_its_errors_and_for_a_term_that_grows(loss, error):
    law, step, top = (
        Given(Fraction(1), Fraction(0), loss, error),
        arb(0.3),
        far._Slab(np.array([40, 48]), 8, 41, 50),
    )
    with recording() as entries:
        (rows, count), peak = far._source(law, 3, LINE, step, top, 9.0)
    assert bounds(peak, arb(0.49) + error, 1.00001)
    truths = [(0.49 * (acb(0, k * step) * loss).exp() + error) / peak for k in range(40, 56)]
    found = rows.at(top.starts, LONG)
    assert count == 3 and entries[0].term is ALIASES
    assert discs_hold(found, truths)
    assert found.radius < (2.1 * error + 18 * max(-complex(loss).imag, 1e-12)) * 2**LONG


def test_no_term_of_a_sum_grows(monkeypatch):
    monkeypatch.setattr(far, "ExponentialRows", lambda weights, rates, *others: rates)
    law = Given(Fraction(1), Fraction(0), acb(1, arb(-1e-8, 3e-8)))
    ((rate,), _), _ = far._source(law, 1, LINE, arb(1), far._Slab(np.array([40]), 8, 41, 48), 9.0)
    assert abs(rate.real.upper()) < 1e-15


def test_a_far_cycle_must_be_short_beside_the_nodes_that_it_serves():
    cases = (
        (20.0, 1280, 512),
        (20.0, 1279, 512),
        (20.0, 80, 32),
        (20.01, 1e9, 8),
        (2.0**14, 1e9, 8),
        (2.0**15, 1e9, 8),
    )
    assert [cycles.far_cycle(LONG_LATTICE, *own) for own in cases] == [640, 0, 640, 0, 2**19, 0]


def test_a_long_cycle_is_put_together_from_slabs(monkeypatch):
    monkeypatch.setattr(far, "SLAB_NODES", 100)
    check([(LONG_LATTICE, 3)], replace(LINE, nodes=700, log_cutoff=-math.inf))


def test_a_cycle_repeats_and_is_below_its_peak():
    line, step, starts = replace(LINE, period=0.25, bits=45), 8 * arb.pi(), (7, 30)
    top = far._Slab(np.array(starts), 20, 9, 50)
    (rows, count), peak = far._source(LONG_LATTICE, 3, line, step, top, far.FAR_NATS, 8)
    assert count == 1 and bounds(peak, LONG_LATTICE.mgf_bound(line.t, 99.0).lower(), 1 + 1e-9)
    truths = [(own / peak) ** 3 for own in LONG_LATTICE.mgf_blocks(line.t, step, Blocks(starts, 20), 99.0)]
    assert discs_hold(rows.at(top.starts, LONG), truths) and discs_hold(rows.at(top.starts, SHORT), truths)


@pytest.mark.parametrize("log_error", [-26.0, -18.0, -9.0])
@pytest.mark.parametrize("t", [0.75, -2.0])
def test_far_sums_reach_the_error_that_the_line_allows(t, log_error):
    laws = [(PURE, 50), (Normal(Fraction(1, 900)), 1), (GeometricLoss(Fraction(1, 70), 2), 1)]
    line = replace(LINE, t=t, log_cutoff=log_error)
    assert check(laws, line, noises=(Fraction(1, 5000), Fraction(1, 300)), faded=t < 0)[0] < math.exp(
        log_error
    )


@pytest.mark.parametrize("log_error", [-math.inf, -15.0, -4.0, math.inf, math.nan])
@pytest.mark.parametrize("laws", [[(STILL, 3)], [(Normal(Fraction(1, 10**6)), 1)]], ids=["still", "normal"])
def test_terms_of_one_sign_are_paid_for_when_they_are_skipped(laws, log_error):
    error, needed = check(laws, replace(LINE, log_cutoff=log_error, nodes=80))
    assert error < max(math.exp(log_error), 1e-13) if log_error < 0 else needed > 0.1


@pytest.mark.parametrize("log_error", [-40.0, -17.0])
def test_the_radii_of_the_terms_are_paid_for(log_error):
    law, line = Given(Fraction(1), Fraction(0), 0, 1e-6), replace(LINE, log_cutoff=log_error)
    (found,) = far.FarNodes(Composition([(law, 2)]), line, Blocks.of(150), [weights.PLAIN], None).sums
    truth = sum(own for *_, own in terms([], line, Blocks.of(150))) * (arb(0.49) + 1e-6) ** 2
    assert bounds(found.error, abs(found(Fraction(0)) - truth), 6)


@pytest.mark.parametrize("head", [2, 12, 41, 2**33 + 10])
def test_blocks_with_gaps_and_a_huge_node(head):
    check([(PURE, 3), (LONG_LATTICE, 2)], replace(LINE, head=head, log_cutoff=-math.inf), GAPPED)


def test_millions_of_steps_are_too_many_for_short_discs_only():
    check([(WorstCase(Fraction(1, 10**5), Fraction(0)), 10**7)], replace(LINE, log_cutoff=-9.0, nodes=60))


@pytest.mark.parametrize(
    ("laws", "line"),
    [
        ([(WorstCase(Fraction(1, 10**8), Fraction(0)), 10**15)], LINE),
        ([(Revealing(), 1)], LINE),
        ([(Mixed((LaplaceLoss(Fraction(1)), Normal(Fraction(1)))), 1)], LINE),
        ([(PURE, 1)], replace(LINE, head=1, nodes=4)),
    ],
    ids=["too many steps", "no mass", "no outputs", "too near the poles"],
)
def test_what_discs_cannot_hold_is_not_a_number(laws, line):
    (found,) = far.FarNodes(Composition(laws), line, Blocks.of(line.nodes), [weights.PLAIN], None).sums
    assert not found.error.is_finite() and not found(Fraction(1)).is_finite()


def test_a_threshold_of_any_size_is_exact():
    laws = Composition([(Normal(Fraction(1, 3000)), 1)])
    (found,) = far.FarNodes(laws, LINE, Blocks.of(40), [weights.PLAIN], None).sums
    assert found(1e20).overlaps(found(Fraction(0))) and found(Fraction(10**90, 7)).rad() < 1e-12
    assert found(10**90 + Fraction(1, 7)).overlaps(found(Fraction(1, 7)))


def test_a_line_needs_a_head_and_short_blocks():
    for head, blocks in ((0, Blocks.of(99)), (9, Blocks((5,), 99)), (9, Blocks((0, 600), 513))):
        with pytest.raises(ValueError, match="far"):
            far.FarNodes(Composition([(PURE, 1)]), replace(LINE, head=head), blocks, [weights.PLAIN], None)


def test_only_a_long_lattice_through_0_on_binary_fractions_has_a_cycle():
    assert cycles.unit_of(LONG_LATTICE) == Fraction(1, 32)
    shifted, thirds = GeometricLoss(Fraction(1, 64), 101), GeometricLoss(Fraction(1, 96), 100)
    others = shifted, thirds, GeometricLoss(Fraction(1, 64), 2), LaplaceLoss(Fraction(1)), STILL
    assert [*map(cycles.unit_of, (*others, RationalLattice((Fraction(1, 2),), Fraction(2))))] == [None] * 6
    cases = (20.0, math.inf), (20.0, 430), (20.0, 420), (20.015625, math.inf), (1024.0, 1e9), (1025.0, 1e9)
    assert [cycles.cycle(LONG_LATTICE, *own) for own in cases] == [640, 640, 0, 0, 2**15, 0]
    assert cycles.cycle(PURE, 20.0, math.inf) == 0


@pytest.mark.parametrize("count", [1, 7, 12])
def test_a_cycle_is_the_transform_at_its_nodes(count):
    sparse = connected(Fraction(1, 4), [(-9, 0.0), (0, 0.3), (2, 0.1), (5, 0.01)])
    for law, unit in ((LONG_LATTICE, Fraction(1, 32)), (sparse, Fraction(1, 4))):
        with pytest.MonkeyPatch.context() as patch, precision(30):
            patch.setattr(cycles, "_LEAST_ATOMS", 0)
            row = cycles.cycle_row(law, -2.0, count, 150)
        points = (acb(-2, 2 * arb.pi() * k / ball(count * unit)) for k in range(count))
        assert all_hold(row, [sum(mass * (z * loss).exp() for loss, mass in law.atoms()) for z in points])


@pytest.mark.parametrize(
    "law",
    [
        LaplaceLoss(Fraction(1, 2)),
        LaplaceLoss(Fraction(2), Fraction(1, 10)),
        RangeEnvelope(Fraction(1, 2)),
        DiscreteNormal(Fraction(3), 2),
        GeometricLoss(Fraction(1, 30), 25),
        Mixed((LaplaceLoss(Fraction(1)), LaplaceLoss(Fraction(1, 3), Fraction(1, 2)))),
        SubsampledNormal.of(Fraction(1, 10), Fraction(1)),
        SubsampledNormal.of(Fraction(1, 100), Fraction(5)),
        Glued(Half(Fraction(1, 10), Fraction(1)), Half(Fraction(1, 10), Fraction(2), True)),
    ],
    ids=lambda law: type(law).__name__,
)
@pytest.mark.parametrize("t", [0.75, -2.0])
def test_the_outputs_of_a_law_hold_at_every_height(law, t):
    """They are so few that their errors count."""
    weights, losses, errors = law.outputs(t, arb(300), 8.0)
    error, peak = sum((own.bound.abs_upper() for own in errors), arb(0)), law.mgf_bound(t, 8.0).upper()
    assert error < 0.01 * peak
    for k, truth in enumerate(law.mgf_line(t, arb(75), 5, 20.0)):
        found = sum(
            weight * (acb(0, 75 * k) * loss).exp() for weight, loss in zip(weights, losses, strict=True)
        )
        assert (
            abs(found - truth).lower() <= error and truth.rad() < 1e-7 * peak and abs(truth).lower() <= peak
        )


def recipes(line):
    teeth, crowd = comb.Teeth(0, 2, 4), taper.Crowd(1.0, frozenset(), (-0.01, 0.01), (-3.0, 3.0), 20.0)
    gapped = comb.Comb(line, teeth, frozenset({1, 2, 5}), 6)
    return {
        "line": line,
        "comb": gapped,
        "taper": taper.Taper(replace(line, nodes=40), 20, 3, crowd),
        "taper with teeth": taper.Taper(replace(line, nodes=40), 20, 3, crowd, teeth),
        "smoothed line": smoothing.Smoothing(Fraction(1, 20), line),
        "smoothed comb": smoothing.Smoothing(Fraction(1, 20), gapped),
    }


@both_directions
@pytest.mark.parametrize("name", recipes(LINE))
def test_a_curve_is_the_same_with_any_head(name, add):
    loss, x = Composition([(PURE, 5), (STILL, 1)]), Fraction(1, 2)
    line = replace(LINE, nodes=70, log_cutoff=-30.0)
    truth = recipes(replace(line, head=0))[name].curve(loss, add)(x)
    for head in (3, 55, 10**6) if add else (31,):
        recipe = recipes(replace(line, head=head))[name]
        curve = recipe.curve(loss, add) if "smoothed" in name else recipe.curve(loss, not add).turned()
        assert abs(curve(x).mid() - truth.mid()) < 1e-9 and abs(curve(x).rad() / truth.rad() - 1) < 1e-6


def test_a_shared_line_sums_all_its_nodes_in_balls():
    once, line = Composition([(PURE, 1)]), replace(LINE, log_cutoff=math.inf)
    found = repeats.Repeats(repeats.SharedLine(once, line, 4), 3).curve(once.repeat(3), False)(Fraction(1, 2))
    assert abs(found.mid() - replace(line, head=0).curve(once.repeat(3), False)(Fraction(1, 2)).mid()) < 1e-30


def test_the_shares_of_a_taper_count_the_ways_of_its_draws():
    shares = recipes(LINE)["taper"].shares(nodes := np.arange(35, 97))
    sums = np.add.outer(np.add.outer(range(20), range(20)), range(20))
    for node, real, imag in zip(nodes, shares.real, np.broadcast_to(shares.imag, len(nodes)), strict=True):
        truth = Fraction(int((sums >= node - 39).sum()) << LONG, 20**3)
        assert (int(real) - truth) ** 2 + int(imag) ** 2 <= shares.radius**2


@pytest.mark.parametrize(("loss", "error"), [(-1e-8j, 0), (0, 1e-6)])
def test_a_cycle_pays_for_the_errors_at_the_nodes_that_it_is_taken_from(loss, error):
    law, step, top = (
        Given(Fraction(1), Fraction(0), loss, error),
        arb(0.3),
        far._Slab(np.array([8]), 8, 8, 16),
    )
    (rows, _), peak = far._source(law, 1, LINE, step, top, 9.0, 8)
    truths = [(0.49 * (acb(0, k * step) * loss).exp() + error) / peak for k in range(8, 16)]
    assert discs_hold(rows.at(top.starts, LONG), truths)
