"""Choose the line of the steps that are not discrete, for the thresholds to which the atoms shift it."""

import math
from dataclasses import replace
from fractions import Fraction
from weakref import WeakKeyDictionary

import numpy as np

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.atoms import atoms_of
from symdp.accounting.engine.methods.recipe import Recipe
from symdp.accounting.engine.methods.shifted import Shifted
from symdp.accounting.engine.search import bent, comb, taper, tilts, vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.sums import MARGIN, atom_counts
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import log_sum_exp, rough_log

_MOST_NEAR = 3  # atoms: more leave a taper no clear window, and take a hyperbola too long
_FARTHEST = 1e12  # floats then still tell the atoms apart
_LINES_TRIED = 2
_LISTING_SHARE = 0.1  # of the time that there is to save, for listing atoms only to plan with them
_RESTS: WeakKeyDictionary[Composition, Composition] = WeakKeyDictionary()


def _inner(rest: Composition, need: Need, near: int, within: float) -> Proposal[Recipe] | None:
    """The cheapest curve of the other steps, with the price of its values at the atoms that are ``near``."""

    def with_values(proposal: Proposal[Recipe], each: float) -> Proposal[Recipe]:
        return replace(proposal, seconds=proposal.seconds + costs.EVALUATIONS * near * each)

    best = None
    if line := vertical.propose(rest, need, _LINES_TRIED):
        best = with_values(line, costs.line_value(line.recipe.nodes))
    if near > _MOST_NEAR or not comb.with_atoms(rest):
        return best
    if not (best and best.seconds < costs.GOOD_METHOD_EACH) and (curve := bent.propose(rest, need)):
        best = cheapest([best, with_values(curve, costs.bent_value(curve.recipe.contour.nodes))])
    if not (best and best.seconds < costs.GOOD_BESIDE_TAPER_EACH):
        best = cheapest([best, taper.propose(rest, need, min(within, best.seconds) if best else within)])
    return best


def propose(composition: Composition, need: Need, within: float = math.inf) -> Proposal[Shifted] | None:
    """A curve for the other steps, if the discrete ones have few atoms.

    One slower than ``within`` seconds may be missed.
    """
    if not (composition.discrete and composition.continuous) or need.high > _FARTHEST:
        return None
    nats, goal = max(-need.goal, 0) + MARGIN, min(need.goal, 0) - MARGIN
    products = atom_counts(composition.discrete, nats, [-need.add])[1]
    if products > min(costs.PLANNED_PRODUCTS, _LISTING_SHARE * within / costs.PRODUCT):
        return None
    rest, directions = _rest(composition), (not need.add, need.add)
    below, above = (tilts.chernoff_window(rest, add, goal, rare=True)[1] for add in directions)
    left, right = (
        tilts.best_chernoff(rest, Need(add, end, end, goal, goal))[0]
        for add, end in zip(directions, (below, above), strict=True)
    )
    bits = int(tilts.BITS_PER_NAT * nats) + 2 * tilts.guard_bits(composition, 1, need)
    with precision(bits):
        points = atoms_of(composition.discrete, need.add, nats).points
        losses = np.array([float(loss) for loss, _ in points])
        near = np.flatnonzero((float(need.high) - losses > -below) & (float(need.low) - losses < above))
        logs = np.array([rough_log(points[place][1]) for place in near])
    inner: Proposal[Recipe] | None = Proposal(0.0, right)
    if len(near):
        low = max(need.low - Fraction(losses[near[-1]]), -below)
        high = min(need.high - Fraction(losses[near[0]]), above)
        own = min(need.goal - 1 - float(log_sum_exp(logs)), -1)
        # A wide window has more atoms near it than any one of its points has.
        share = min(float((below + above) / (below + above + need.high - need.low)), 1)
        inner = _inner(rest, Need(need.add, low, high, 0.0, own), math.ceil(share * len(near)), within)
    if inner is None or not math.isfinite(inner.seconds):
        return None
    seconds = inner.seconds + costs.exact_sum(products, len(points), bits)
    return Proposal(seconds, Shifted(inner.recipe, (-below, above), (left.t, right.t), nats, bits))


def _rest(composition: Composition) -> Composition:
    """The steps that are not discrete. They are kept, since their table of tilts is."""
    if composition not in _RESTS:
        _RESTS[composition] = Composition(composition.continuous)
    return _RESTS[composition]
