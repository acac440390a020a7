"""Choose the hyperbola for a plan of glued laws."""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from functools import partial

import numpy as np
from flint import arb

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import atoms_of
from symdp.accounting.engine.methods.hyperbola import Growth, cutoff_bound, edge_error
from symdp.accounting.engine.methods.two_sided import TwoSided, both_sides, glued_steps
from symdp.accounting.engine.search.bent import sketched_bound
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.sums import MARGIN, atom_counts
from symdp.accounting.engine.search.tilts import BITS_PER_NAT, ROUGH_BITS, guard_bits, heights
from symdp.accounting.engine.search.vertical import POWER_NATS
from symdp.accounting.laws import rays
from symdp.accounting.laws.glued import omegas_for
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.ray_sketch import RaySketch
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import rough_log

_MOST_EPSILON = 10**15  # beyond it, floats cannot place a vertex beside a pole
_MOST_ATOMS = 200  # of the discrete steps: each costs a sum over the hyperbola at every epsilon
_HOPELESS_NATS = 1e5
_WIDTH_NATS = 8  # what the width of the strip may cost
_TRIAL_NATS = 100  # a trial step damps each edge by exactly this much, which shows the edges' mass
_LENGTHS = 1.15 ** np.arange(44)  # in y, up to 400
_WINDOW = 4  # in r: about how many of a ray's nodes are summed one by one
_TAYLOR_NATS = 3.5  # times the Taylor reach: what those alternating sums lose


def _on_strip(
    composition: Composition, need: Need, sides: list[bool], left: float, vertex: float, omega: float
) -> Proposal[TwoSided] | None:
    """One hyperbola, which serves each of the directions in ``sides``."""
    reach = ball(need.low), ball(need.high)
    base = float(replace(need, add=False).log_weight(np.array([vertex]))[0]) - need.goal + MARGIN
    scale = 0.999 * (vertex - left) / math.sin(2 * omega)
    trial = rays.Hyperbola(vertex, scale, omega, 2 * math.pi * omega / _TRIAL_NATS, 1)
    rough = TwoSided(trial, left, max(base, need.level - need.goal) + 20, ROUGH_BITS)
    growths, every = [], list[RaySketch]()
    for add in sides:
        bounds = []
        for law, count in glued_steps(composition, add):
            rising, falling = rough.sketches(law)
            rest = law.atom() + arb(falling.log_size()).exp()
            bounds.append(([(arb(1), both_sides(sketched_bound(rising), rest))], count))
            every += rising, falling
        growths.append(Growth(arb(1), bounds))

    def excess(error: Callable[[Growth], arb]) -> float:
        return base + rough_log(sum(map(error, growths), arb(0)))

    outer = excess(partial(edge_error, trial, reach=reach)) + _TRIAL_NATS
    nats = max(excess(lambda growth: growth.peak(trial, arb(omega), 0.0, reach)), 0) + MARGIN
    nats += max(-math.log(scale), 0) + POWER_NATS * math.log(composition.steps)
    inner = nats + max(own.log_mass(rays.STEEPEST_RAY) - own.log_size() for own in every) + rays.SPAN_NATS
    if not (outer < _HOPELESS_NATS and inner < _HOPELESS_NATS):
        return None
    step = 2 * math.pi * omega / max(outer, inner)
    contours = (replace(trial, step=step, nodes=math.ceil(length / step) + 1) for length in _LENGTHS)
    contour = next((own for own in contours if excess(partial(cutoff_bound, own, reach=reach)) < 0), None)
    if contour is None:
        return None
    bits = int(BITS_PER_NAT * (inner + _TAYLOR_NATS * rays.taylor_reach(nats) + contour.nodes * step))
    bits += guard_bits(composition, vertex, need) + ROUGH_BITS
    seconds = costs.bent_sum(contour.nodes, len(composition.continuous), bits)
    seconds *= atom_counts(composition.discrete, nats)[0]
    for sketch in every:
        spans = sketch.spans(rays.NODE_RAY, sketch.log_size() - nats - rays.SPAN_NATS)
        seconds += costs.ray(
            sum(high - low for low, high in spans) / step, _WINDOW / step, contour.nodes, nats, bits
        )
    return Proposal(seconds, TwoSided(contour, left, nats, bits))


def _saddle(composition: Composition, need: Need) -> float:
    t, found = heights(composition, need)
    return float(-1 - t[found.argmin()] if need.add else t[found.argmin()])


def _strips(composition: Composition, need: Need, sides: list[bool]) -> list[tuple[float, float]]:
    """Between the poles, which suits an ordinary delta, and below the saddle point, for a tiny one."""
    room = _WIDTH_NATS / max(float(need.high), 1e-30)
    saddle = min(_saddle(composition, replace(need, add=add)) for add in sides)
    width = min(room, 0.9)
    strips = [(-width, -width / 10)]
    return strips + [(max(own / 4, own - room), own) for own in (saddle, saddle / 2) if 1 < own < 1e9 * room]


def _shifted(composition: Composition, need: Need, nats: float) -> tuple[Need, list[bool]]:
    """The need of the glued steps alone: they are asked at epsilon's distance from each atom.

    With it come the directions that are asked. An atom above epsilon asks the other one.
    """
    with precision(
        int(BITS_PER_NAT * min(nats, _HOPELESS_NATS)) + guard_bits(composition, 1, need) + ROUGH_BITS
    ):
        losses = [Fraction(float(loss)) for loss, _ in atoms_of(composition.discrete, need.add, nats).points]
    low = min((max(need.low - loss, loss - need.high, Fraction(0)) for loss in losses), default=need.low)
    high = max((max(need.high - loss, loss - need.low) for loss in losses), default=need.high)
    both = not composition.symmetric and any(loss > need.low for loss in losses)
    return replace(need, low=low, high=high), [need.add, not need.add] if both else [need.add]


def propose(composition: Composition, need: Need) -> Proposal[TwoSided] | None:
    """The cheapest hyperbola that meets the need, if every law is glued or discrete."""
    steps, sides = glued_steps(composition, need.add), [need.add]
    if not steps or need.high > _MOST_EPSILON:
        return None
    if composition.discrete or need.low < 0:
        nats = max(-need.goal, 0) + MARGIN
        if atom_counts(composition.discrete, nats)[0] > _MOST_ATOMS:
            return None
        need, sides = _shifted(composition, need, nats)
    omegas = min((omegas_for(half) for law, _ in steps for half in (law.remove, law.add)), key=len)
    proposals: list[Proposal[TwoSided]] = []
    with precision(guard_bits(composition, 1, need) + ROUGH_BITS), np.errstate(all="ignore"):
        for strip in _strips(composition, need, sides):
            own: list[Proposal[TwoSided]] = []
            for proposal in filter(None, map(partial(_on_strip, composition, need, sides, *strip), omegas)):
                if own and proposal.seconds > own[-1].seconds:
                    break
                own.append(proposal)
            proposals += own
    return cheapest(proposals)
