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
from symdp.accounting.engine.search.sums import MARGIN, MOVES, atom_counts, spread
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import ball, precision
from symdp.numeric.cells import log_sum_exp, rough_log

_MOST_NEAR = 3  # atoms: more leave a taper no clear window
_SLACK = Fraction(1, 2**20)  # of the range of the other steps' losses
_FARTHEST = 1e12  # floats then still tell the atoms apart
_LINES_TRIED = 2
_FEW_NEAR = 30  # the atoms are listed only to plan with them if about this few are near a threshold
_RESTS: WeakKeyDictionary[Composition, Composition] = WeakKeyDictionary()


def _inner(rest: Composition, need: Need, near: int, within: float) -> Proposal[Recipe] | None:
    """The cheapest curve of the other steps, with the price of its values at the atoms that are ``near``."""

    def with_values(proposal: Proposal[Recipe], each: float) -> Proposal[Recipe]:
        return replace(proposal, seconds=proposal.seconds + costs.SHIFTED_EVALUATIONS * near * each)

    best = None
    if line := vertical.propose(rest, need, _LINES_TRIED):
        best = with_values(line, costs.line_value(line.recipe.nodes))
    if not comb.with_atoms(rest):
        return best
    if not (best and best.seconds < costs.GOOD_METHOD_EACH) and (curve := bent.propose(rest, need)):
        best = cheapest([best, with_values(curve, costs.bent_value(curve.recipe.contour.nodes))])
    if near <= _MOST_NEAR and not (best and best.seconds < costs.GOOD_BESIDE_TAPER_EACH):
        best = cheapest([best, taper.propose(rest, need, min(within, best.seconds) if best else within)])
    return best


def propose(composition: Composition, need: Need, within: float = math.inf) -> Proposal[Shifted] | None:
    """A curve for the other steps, if the discrete ones have few atoms.

    One slower than ``within`` seconds may be missed.
    """
    if not (composition.discrete and composition.continuous) or need.high > _FARTHEST:
        return None
    nats, goal = max(-need.goal, 0) + MARGIN, min(need.goal, 0) - MARGIN
    count, products = atom_counts(composition.discrete, nats, [-need.add])
    if products > costs.PLANNED_PRODUCTS or products * costs.PRODUCT > within:
        return None
    rest, directions = _rest(composition), (not need.add, need.add)
    below, above = (tilts.chernoff_window(rest, add, goal, rare=True)[1] for add in directions)
    # At the very end of a bounded loss the tilt would be huge, and magnify the rounding of that end.
    below, above = (end + _SLACK * (below + above) for end in (below, above))
    left, right = (
        tilts.best_chernoff(rest, Need(add, end, end, goal, goal), mild=True)[0]
        for add, end in zip(directions, (below, above), strict=True)
    )
    bits = int(tilts.BITS_PER_NAT * nats) + 2 * tilts.guard_bits(composition, 1, need)
    discrete, reach = Composition(composition.discrete), float(below + above)
    near = count * reach / max(reach * spread(discrete, 1, -need.add, reach, nats), reach)
    if near > _FEW_NEAR:
        # So many atoms fill the range, and listing them would tell nothing new.
        low, high, log_mass = -below, above, _log_tail(discrete, need.add, float(need.low - above), reach)
    else:
        with precision(bits):
            points = atoms_of(composition.discrete, need.add, nats).points
            start, end = ball(need.low - above), ball(need.high + below)
        points = [(loss, mass) for loss, mass in points if start < loss < end]
        if not points:
            return Proposal(
                costs.exact_sum(products, count, bits),
                Shifted(right, (-below, above), (left.t, right.t), nats, bits),
            )
        low = max(need.low - Fraction(float(points[-1][0])), -below)
        high = min(need.high - Fraction(float(points[0][0])), above)
        log_mass = float(log_sum_exp(np.array([rough_log(mass) for _, mass in points])))
        # A wide window has more atoms near it than any one of its points has.
        near = len(points) * reach / (reach + float(need.high - need.low))
    if costs.SHIFTED_EVALUATIONS * near * costs.line_value(0) > within:
        return None
    own = Need(need.add, low, high, 0.0, min(need.goal - 1 - log_mass, -1))
    if (inner := _inner(rest, own, math.ceil(near), within)) is None:
        return None
    seconds = inner.seconds + costs.exact_sum(products, count, bits)
    return Proposal(seconds, Shifted(inner.recipe, (-below, above), (left.t, right.t), nats, bits))


def _log_tail(discrete: Composition, add: bool, loss: float, unit: float) -> float:
    """About the logarithm of the mass above a loss, by Chernoff's bound."""
    moves = MOVES / unit
    return min(float((discrete.log_mgf(-1 - moves if add else moves) - moves * loss).min()), 0)


def _rest(composition: Composition) -> Composition:
    """The steps that are not discrete. They are kept, since their table of tilts is."""
    if composition not in _RESTS:
        _RESTS[composition] = Composition(composition.continuous)
    return _RESTS[composition]
