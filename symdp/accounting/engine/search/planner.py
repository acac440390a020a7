"""Choose the cheapest method that meets a need, or the best enclosure that fits the limit on work."""

import math
from collections.abc import Callable, Iterator
from dataclasses import replace
from weakref import WeakKeyDictionary

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.comb import Comb
from symdp.accounting.engine.methods.polynomials import Polynomials
from symdp.accounting.engine.methods.recipe import FamilyRecipe, Recipe
from symdp.accounting.engine.methods.sums import Sum
from symdp.accounting.engine.methods.taper import Taper
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import (
    bent,
    comb,
    crowds,
    polynomials,
    sandwich,
    shifted,
    smoothing,
    sums,
    taper,
    two_sided,
    vertical,
)
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.tilts import best_chernoff
from symdp.accounting.laws.offers import FARTHEST, Need
from symdp.numeric.balls import precision

_NATS_TOLERANCE = 0.01  # past a hundred nats, the most that can be afforded is found to this share
_OFFSET, _COARSE_NATS = 20, 4  # the bisection is geometric only well above this; its step under a tight limit
_ROUGH_NATS = 12  # up to here, smoothing is so quick that it is asked before the others
_SHORT_HYPERBOLA = 200  # nodes
_FIRST_LINES = 3  # for few steps, the third likeliest line is often much the cheapest
_STONE_NATS = 5.0  # what a stepping stone gains,
_STONE_SHARE = 1 / 5  # for at most this share of the price
_CLEAR_WINDOW = 1 / 30  # of the distance between atoms: a narrower window seldom comes near one
_UPGRADED: dict[type, Callable[[Composition, Need, float], Proposal[Recipe] | None]] = {
    Comb: comb.propose,
    Polynomials: polynomials.propose,
    Taper: taper.propose,
}
_MOST_KNOWN = 8  # proposals that are kept for a composition, since a round often plans what the last one did
_KNOWN: WeakKeyDictionary[Composition, dict[Need, tuple[float, Proposal[Recipe] | None]]] = (
    WeakKeyDictionary()
)


def _of_families(composition: Composition, need: Need) -> Proposal[Recipe] | None:
    families = dict.fromkeys(type(law) for law, _ in composition.laws)
    offers = ((family, family.offer(composition.laws, need)) for family in families)
    return cheapest(Proposal(offer.seconds, FamilyRecipe(family, need)) for family, offer in offers if offer)


def propose(composition: Composition, need: Need, limit: float = math.inf) -> Proposal[Recipe] | None:
    """The cheapest recipe that meets the need. One slower than ``limit`` seconds may be missed."""
    known = _KNOWN.setdefault(composition, {})
    tried, found = known.get(need, (-math.inf, None))
    if tried < limit and not (found and found.seconds <= tried):
        if len(known) >= _MOST_KNOWN:
            known.clear()
        known[need] = limit, _cheapest(composition, need, limit)
    return known[need][1]


def _smoothed(composition: Composition, need: Need, within: float) -> Proposal[Recipe] | None:
    """A sandwich or a smoothing, priced with the chance that it falls short."""
    found: Proposal[Recipe] | None = sandwich.propose(composition, need)
    if not (found and (found.short or found.seconds < costs.GOOD_METHOD_EACH * composition.effort)):
        within = min(within / costs.SMOOTHING_DOUBT, found.seconds if found else math.inf)
        found = cheapest([found, smoothing.propose(composition, need, within)])
    return found and replace(found, seconds=costs.SMOOTHING_DOUBT * found.seconds)


def _least_bent(composition: Composition, need: Need) -> float:
    """The seconds of a short hyperbola with a term for each atom. Planning one visits them all."""
    atoms = sums.atom_counts(composition.discrete, max(-need.goal, 0), [-need.add])[0]
    return costs.bent_sum(_SHORT_HYPERBOLA, math.ceil(atoms), 0)


def _cheapest(composition: Composition, need: Need, limit: float) -> Proposal[Recipe] | None:
    """The methods that are quickest to plan are asked first."""
    best: Proposal[Recipe] | None = None

    def within() -> float:
        return min(limit, best.seconds) if best else limit

    def lacking(each: float = costs.GOOD_METHOD_EACH) -> bool:
        return not (best and best.seconds < each * composition.effort)

    def repays(each: float) -> bool:
        """Whether a method that takes ``each`` for every law to plan could save more than that."""
        found = best and best.seconds <= limit
        ample = (
            max(costs.WORTH_PLANNING, costs.QUICK_EACH * composition.effort)
            if found
            else costs.WORTH_PLANNING
        )
        return within() >= min(each * composition.effort, ample)

    for method in (_of_families, sums.propose, vertical.propose):
        if lacking():
            best = cheapest([best, method(composition, need)])
    if best and isinstance(best.recipe, Sum) and best.seconds < costs.GOOD_SUM:
        return best
    rough, teeth = need.level - need.goal < _ROUGH_NATS, None
    short = best and best.short
    if sparse := not short and lacking() and shifted.sparse(composition, need):
        best = cheapest([best, shifted.propose(composition, need, within(), propose)])
    if rough and not short and (lacking() or repays(costs.QUICK_EACH)):
        best = cheapest([best, _smoothed(composition, need, within())])
    if lacking() and not short:
        best = cheapest([best, teeth := comb.propose(composition, need, within(), costs.QUICK_SCAN)])
    if not sparse and repays(costs.GOOD_METHOD_EACH):
        best = cheapest([best, shifted.propose(composition, need, within(), propose)])
    for method in (bent.propose, two_sided.propose):
        if repays(costs.GOOD_METHOD_EACH) and _least_bent(composition, need) < within():
            best = cheapest([best, method(composition, need)])
    if (best and best.short) or not lacking():
        return best
    if within() > (costs.ROUGH_LOOK if rough else costs.GOOD_METHOD_EACH):
        best = cheapest([best, polynomials.propose(composition, need, within())])
    if not rough and lacking():
        best = cheapest([best, _smoothed(composition, need, within())])
    if repays(costs.GOOD_BESIDE_TAPER_EACH):
        best = cheapest([best, taper.propose(composition, need, within())])
    if not teeth and within() > costs.QUICK_SCAN / costs.SCAN_SHARE:
        best = cheapest([best, comb.propose(composition, need, within())])
    return best


def first_look(composition: Composition, need: Need) -> Proposal[Recipe] | None:
    """The likeliest vertical line, if that is quick and no exact sum or family's own method applies."""
    if sums.propose(composition, need) or _of_families(composition, need):
        return None
    line = vertical.propose(composition, need, most_tried=_FIRST_LINES)
    return (
        line if line and (line.short or line.seconds <= costs.FIRST_LOOK_EACH * composition.effort) else None
    )


def upgraded(composition: Composition, rough: Proposal[Recipe], whole: Need) -> Proposal[Recipe] | None:
    """The same method for all the digits, if that costs little more than this rough look."""
    better: Proposal[Recipe] | None = None
    if isinstance(rough.recipe, Sum):
        better = sums.propose(composition, whole)
    elif rough.short or rough.seconds > costs.ROUGH_LOOK:
        if isinstance(rough.recipe, Line):
            better = vertical.propose(composition, whole)
        elif search := _UPGRADED.get(type(rough.recipe)):
            better = search(composition, whole, costs.UPGRADE * rough.seconds)
    return better if better and better.seconds <= costs.UPGRADE * rough.seconds else None


def next_goal(
    composition: Composition, need: Need, reached: float, limit: float, impatient: bool = False
) -> float:
    """The need's goal, or a stepping stone on the way to it from the goal that was ``reached``.

    A taper or a smoothing is quick for a window that keeps clear of every atom. A cheap look that narrows
    the window can therefore save more than it costs. But an ``impatient`` search might stop after that look.
    """
    stone = reached - _STONE_NATS
    if stone - _STONE_NATS / 2 < need.goal or not comb.with_atoms(composition):
        return need.goal
    if (line := next(vertical.shallow_candidates(composition, need, 1), None)) is None:
        return need.goal
    with precision(line.bits):
        room = crowds.wide_laplace(composition, line, line.nats)[1]
    rooms = float(min(need.high - need.low, FARTHEST)) / room if room else math.inf
    # Among the atoms of several laws that are this dense, nothing but smoothing is quick, in any window.
    dense = len(composition.laws) > 1 and room * crowds.MOST_SUMS < line.period
    if (unlikely := rooms < _CLEAR_WINDOW or dense) and impatient:
        return need.goal
    whole = propose(composition, need, limit if unlikely else min(limit, costs.WORTH_A_STONE))
    if whole and whole.seconds < (costs.WORTH_ANY_STONE if unlikely else costs.WORTH_A_STONE):
        return need.goal
    allowed = _STONE_SHARE * min(whole.seconds if whole else limit, limit)
    look = propose(composition, replace(need, goal=stone), allowed)
    return stone if look and look.seconds < allowed else need.goal


def _deepest(composition: Composition, need: Need, limit: float) -> Proposal[Recipe] | None:
    """The most nats that can be afforded of a need that cannot.

    Each count of nats is allowed the time that it would get if it were asked for. So asking for more digits
    never gives fewer.
    """
    # Under a tight limit, planning finely would take longer than the curve.
    unit = 1 if limit > costs.WORTH_PLANNING else _COARSE_NATS
    few, many, best = 0, math.ceil((need.level - need.goal) / unit), None
    while many - few > max(1, few * _NATS_TOLERANCE):
        middle = max(math.isqrt((few + _OFFSET) * (many + _OFFSET)) - _OFFSET, few + 1)
        nats = unit * middle
        allowed = min(limit, costs.curve_limit(composition.effort, nats / math.log(10)))
        found = propose(composition, replace(need, goal=need.level - nats), allowed)
        if found and found.seconds <= allowed:
            few, best = middle, found
        else:
            many = middle
    return best


def choices(composition: Composition, need: Need, limit: float) -> Iterator[tuple[Proposal[Recipe], bool]]:
    """Proposals in order of preference, each with whether it is the best that the limit allows."""
    exact = sums.propose(composition, need)
    if exact and exact.seconds < costs.TRIVIAL:
        yield exact, False
    tilt, excess = best_chernoff(composition, need, mild=True)
    if excess < -1:
        yield Proposal(0.0, tilt), False
    best = propose(composition, need, limit)
    if best and best.seconds <= limit:
        yield best, False
        # That curve was not finite, perhaps because its whole numbers overflowed.
        other = propose(composition, need := replace(need, in_balls=True), limit)
        if other and other.seconds <= limit and other.seconds != best.seconds:
            yield other, False
    if lesser := _deepest(composition, need, limit):
        yield lesser, True
    yield Proposal(0.0, best_chernoff(composition, need)[0]), True
