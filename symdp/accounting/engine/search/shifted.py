"""Choose which discrete steps to list, and a curve of the others for the thresholds that they leave it."""

import math
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterator
from dataclasses import replace
from fractions import Fraction
from operator import itemgetter
from typing import NamedTuple

import numpy as np

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.recipe import FamilyRecipe, Recipe
from symdp.accounting.engine.methods.shifted import Parts, Shifted
from symdp.accounting.engine.search import bent, comb, polynomials, sums, tilts, vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.sums import MARGIN, MOVES, atom_counts, law_counts
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import ball, ends, precision
from symdp.numeric.cells import log_sum_exp, rough_log

Planner = Callable[[Composition, Need, float], Proposal[Recipe] | None]
"""The cheapest recipe for a need, within some seconds."""

_SPARSE = 4  # with so few atoms near, the price of the rest's values is nothing beside that of its curve
_FEW_NEAR = 30  # the atoms are listed only to plan with them if about this few are near a threshold
_MOST_NEAR = 200  # with more, a rest that has atoms of its own is hardly narrower than the whole
_SLACK = Fraction(1, 2**20)  # of the range of the other steps' losses
_FARTHEST = 1e12  # floats then still tell the atoms apart
_LINES_TRIED = 2
_CHERNOFF_EXCESS = 2  # nats by which the Chernoff bound of the rest is taken to exceed its delta


class _Choice(NamedTuple):
    """The places of the discrete steps that are not listed, about how many atoms the others have, the
    products to list them, and how many lie in each unit of loss and within reach of a threshold."""

    unlisted: frozenset[int]
    atoms: float
    products: float
    density: float
    near: float

    def seconds(self, uses: float) -> float:
        """The least that it takes, whatever the curve of the rest."""
        return self.products * costs.PRODUCT + costs.shifted_values(uses * self.near)


def _nats(need: Need) -> float:
    return max(-need.goal, 0) + MARGIN


def _choices(composition: Composition, need: Need, uses: float) -> list[_Choice]:
    """All the discrete steps, and the widest few. The quicker to list comes first."""
    steps, nats, found = composition.discrete, _nats(need), []
    if not steps or len(composition.laws) < 2 or need.high > _FARTHEST:
        return []
    counts = [law_counts(law, count, nats, -need.add) for law, count in steps]
    order = sorted(range(len(steps)), key=lambda place: -counts[place].width)
    for size in range(1, len(steps) + bool(composition.continuous)):
        atoms, products = atom_counts([steps[place] for place in sorted(order[:size])], nats, [-need.add])
        if products > costs.PLANNED_PRODUCTS:
            break
        wide, reach = (math.hypot(*(counts[k].width for k in own)) for own in (order[:size], order[size:]))
        if order[size:] and not atoms * reach < _MOST_NEAR * wide:
            continue
        if composition.continuous:
            reach += tilts.rough_width(Parts.of(composition, frozenset()).rest, nats)
        density = atoms / (wide or math.inf)
        near = atoms if reach >= wide else density * reach
        if not order[size:] or near < min(_MOST_NEAR, atoms):
            found.append(_Choice(frozenset(order[size:]), atoms, products, density, near))
    # The more are listed, the narrower is the rest.
    some = [choice for choice in reversed(found) if choice.unlisted]
    best = min(some, key=lambda choice: max(choice.seconds(uses), costs.QUICK_LIST), default=None)
    chosen = (choice for choice in found if choice is best or not choice.unlisted)
    return sorted(chosen, key=lambda choice: choice.seconds(uses))


def sparse(composition: Composition, need: Need) -> bool:
    """Whether only a few atoms of some steps are near the need's whole range. No method is then likelier."""
    width = float(min(need.high - need.low, Fraction(_FARTHEST)))
    choices = _choices(composition, need, 1)
    return any(own.near < own.atoms and own.near + own.density * width < _SPARSE for own in choices)


def propose(
    composition: Composition, need: Need, within: float, plan: Planner, uses: float = 1
) -> Proposal[Shifted] | None:
    """A curve for the other steps, if some discrete ones have few atoms.

    It is priced for ``uses`` values at each epsilon. One slower than ``within`` seconds may be missed.
    """
    best, uses = None, uses * max(need.points / costs.SHIFTED_EVALUATIONS, 1)
    for choice in _choices(composition, need, uses):
        if choice.seconds(uses) < within:
            best = cheapest([best, _listing(composition, need, choice, within, plan, uses)])
        if best and (within := min(within, best.seconds)) < costs.GOOD_METHOD_EACH * composition.effort:
            break
    return best


def _listing(
    composition: Composition, need: Need, choice: _Choice, within: float, plan: Planner, uses: float
) -> Proposal[Shifted] | None:
    parts, nats, directions = Parts.of(composition, choice.unlisted), _nats(need), (not need.add, need.add)
    below, above = (tilts.chernoff_window(parts.rest, add, -nats, rare=True)[1] for add in directions)
    # At the very end of a bounded loss the tilt would be huge, and magnify the rounding of that end.
    below, above = (end + _SLACK * (below + above) for end in (below, above))
    left, right = (
        tilts.best_chernoff(parts.rest, Need(add, end, end, -nats, -nats), mild=True)[0]
        for add, end in zip(directions, (below, above), strict=True)
    )
    bits = int(tilts.BITS_PER_NAT * nats) + 2 * tilts.guard_bits(composition, 1, need)
    recipe = Shifted(right, (-below, above), (left.t, right.t), nats, bits, choice.unlisted)
    seconds, reach = costs.exact_sum(choice.products, choice.atoms, bits), float(below + above)
    if seconds > within or seconds == math.inf:
        return None
    if (near := min(choice.near, choice.density * reach or math.inf)) > _FEW_NEAR:
        # So many atoms fill the range, and listing them would tell nothing new.
        low, high, log_mass = -below, above, _log_tail(parts.listed, need.add, float(need.low - above), reach)
    else:
        points = parts.atoms(need.add, nats, bits).points
        with precision(bits):
            start = bisect_right(points, ball(need.low - above).mid(), key=itemgetter(0))
            points = points[start : bisect_left(points, ball(need.high + below).mid(), key=itemgetter(0))]
        if not points:
            return Proposal(seconds, recipe)
        low = max(need.low - Fraction(ends(points[-1][0])[0]), -below)
        high = min(need.high - Fraction(ends(points[0][0])[0]), above)
        log_mass = float(log_sum_exp(np.array([rough_log(mass) for _, mass in points])))
        # A wide window has more atoms near it than any one of its points has.
        near = math.ceil(len(points) * reach / (reach + float(need.high - need.low)))
    if (seconds := seconds + costs.shifted_values(uses * near)) > within:
        return None
    own = Need(need.add, low, high, 0.0, min(need.goal - 1 - log_mass, -1), in_balls=need.in_balls)
    inner = cheapest(_inner(parts.rest, own, within - seconds, plan, uses * near))
    return Proposal(seconds + inner.seconds, replace(recipe, inner=inner.recipe)) if inner else None


def _inner(
    rest: Composition, need: Need, within: float, plan: Planner, uses: float
) -> Iterator[Proposal[Recipe] | None]:
    """Curves of the other steps, each with the price of its values."""
    tilt, excess = tilts.best_chernoff(rest, need, mild=True)
    if excess < -1:
        yield Proposal(0.0, tilt)
    elif uses <= _SPARSE:
        level = min(tilts.log_chernoff(rest, need.add, need.low), 0) - _CHERNOFF_EXCESS
        found = plan(rest, replace(need, level=max(level, need.goal + 1)), within)
        yield None if found and isinstance(found.recipe, FamilyRecipe) else found
    else:
        for proposal in filter(None, _often_used(rest, need, within, plan, uses)):
            yield proposal
            if proposal.seconds < costs.GOOD_METHOD_EACH:
                return


def _often_used(
    rest: Composition, need: Need, within: float, plan: Planner, uses: float
) -> Iterator[Proposal[Recipe] | None]:
    def with_values(proposal: Proposal[Recipe], each: float) -> Proposal[Recipe]:
        return replace(proposal, seconds=proposal.seconds + costs.SHIFTED_EVALUATIONS * uses * each)

    yield sums.propose(rest, need, uses)
    if rest.continuous and (line := vertical.propose(rest, need, _LINES_TRIED)):
        yield with_values(line, costs.line_value(line.recipe.nodes, line.recipe.head))
    yield propose(rest, need, within, plan, uses)
    yield polynomials.propose(rest, replace(need, points=math.ceil(costs.SHIFTED_EVALUATIONS * uses)), within)
    if comb.with_atoms(rest) and not rest.discrete and (curve := bent.propose(rest, need)):
        yield with_values(curve, costs.bent_value(curve.recipe.contour.nodes))


def _log_tail(discrete: Composition, add: bool, loss: float, unit: float) -> float:
    """About the logarithm of the mass above a loss, by Chernoff's bound."""
    moves = MOVES / unit
    return min(float((discrete.log_mgf(-1 - moves if add else moves) - moves * loss).min()), 0)
