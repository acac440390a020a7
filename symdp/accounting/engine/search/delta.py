"""The rounds for delta at an epsilon. How accurate a curve must be depends on how small delta is."""

import math
from dataclasses import replace

from symdp.accounting import costs
from symdp.accounting.engine.bracket import (
    DeltaBracket,
    real_ends,
)
from symdp.accounting.engine.search import planner, tilts
from symdp.accounting.engine.search.proposal import Proposal
from symdp.accounting.engine.search.rounds import (
    LOG,
    MOST_ROUNDS,
    ROUGH_NATS,
    Search,
    log_of,
)
from symdp.accounting.laws.offers import Need
from symdp.numeric.exact import MAX_EXPONENT, Extended

_CHERNOFF_EXCESS = 4  # nats by which the Chernoff bound usually exceeds delta
_COMPARISON_NATS = 6.0  # a look that need only show delta to be below a given value
_MOST_BLIND_NATS = 90.0  # while the level is a guess, more accuracy is likely to be wasted
_DEAR_NATS = 1.2  # of the digits' margin, given up where each nat is dear and the level is known
_KNOWN_RATIO = 100  # ends within this ratio tell the level
_NEAR_NATS = 5  # a level this near the last one would get the same curve
_CHEAP_SHARE = 1 / 20  # of the limit on work, for each step down to a delta far below its guess
_ONE_STEP_REACH = 4  # one step's delta is taken for the level, unless it has this many times the nats


def narrow_delta(search: Search, bracket: DeltaBracket, enough: Extended, likely: bool) -> None:
    """Narrow until ``settled``. If ``enough`` is ``likely`` to settle it, the first look is rough."""
    if enough and search.prover.proof:
        bracket.look()
        if search.settled(bracket.bounds, enough):
            return
    search.with_fewer_digits(
        lambda own: _rounds(own, bracket, enough, likely),
        lambda: (
            None if search.settled(bracket.bounds, enough) else (bracket.bounds.lower, bracket.bounds.upper)
        ),
    )
    if not search.settled(bracket.bounds, enough):
        need = Need(search.add, bracket.epsilon, bracket.epsilon, 0.0, log_of(bracket.bounds.upper))
        tilt, excess = tilts.best_chernoff(search.composition, need)
        if excess < 0:
            search.adopt(Proposal(0.0, tilt), need)
            bracket.look()


def _rounds(search: Search, bracket: DeltaBracket, enough: Extended, likely: bool) -> None:
    epsilon = bracket.epsilon
    floor = max(log_of(real_ends(search.prover.escape)[0]), -MAX_EXPONENT * math.log(10) - search.nats)
    guess = min(tilts.log_chernoff(search.composition, search.add, epsilon), 0) - _CHERNOFF_EXCESS
    level = max(guess, floor, log_of(enough))
    nats = _COMPARISON_NATS if enough and likely else min(search.nats + _CHERNOFF_EXCESS, _MOST_BLIND_NATS)
    need = search.for_both(Need(search.add, epsilon, epsilon, level, level - nats))
    # The first look has nats to spare for a poor guess. Where each is dear, a rough look is cheaper.
    blind = nats > ROUGH_NATS + _CHERNOFF_EXCESS
    dear = blind and level == guess and not search.slack and _dear(search, need)
    if dear or (blind and search.slack):
        whole, need = need, replace(need, goal=level - ROUGH_NATS - _CHERNOFF_EXCESS)
        search.look_at_once(whole)
        final = search.meet(need, whole)
    else:
        final = search.meet(need)
    for _ in range(MOST_ROUNDS):
        finite = bracket.look().is_finite()
        best, level, nats = bracket.bounds, need.level, need.level - need.goal
        LOG.debug("log delta is between %.10g and %.10g", log_of(best.lower), log_of(best.upper))
        if search.settled(best, enough) or not finite:
            return
        search.lose_patience(best.lower, best.upper)
        if best.lower > best.upper / _KNOWN_RATIO:
            known = log_of(best.lower)
            if final and level - known < _NEAR_NATS and nats > _COMPARISON_NATS:
                return
            # At the level that was expected, the curve fell short of its goal, and must aim lower.
            wanted = search.nats - search.spared_nats(best.lower, best.upper) - dear * _DEAR_NATS
            nats = max(wanted, nats + ROUGH_NATS if abs(level - known) < 1 else 0)
            need = replace(need, level=known, goal=known - nats)
            final = search.meet(need)
            continue
        if final and log_of(best.upper) > level - _NEAR_NATS:
            bracket.look_at_single_steps()
            return
        level = max(min(log_of(best.upper), level - nats / 2), floor)
        nats = max(min(search.nats, _MOST_BLIND_NATS), nats, -level / 2)
        deeper = _deeper(search, bracket, replace(need, level=level, goal=level - nats), floor)
        if deeper is None:
            return
        need, final = deeper, False


def _dear(search: Search, need: Need) -> bool:
    proposal = planner.propose(search.composition, need, search.limit)
    return proposal is None or proposal.seconds > costs.WORTH_PLANNING


def _deeper(search: Search, bracket: DeltaBracket, need: Need, floor: float) -> Need | None:
    """Look for a delta that is far below its guess: step by step while that is cheap, then at the
    level of a single step, which one rare and large loss sets. Return the need that was met."""
    limit = min(search.limit, search.patience)
    proposal = planner.propose(search.composition, need)
    if proposal is None or proposal.seconds > _CHEAP_SHARE * limit:
        level = max(log_of(bracket.look_at_single_steps()), floor)
        if _ONE_STEP_REACH * need.level < level < need.level:
            need = replace(need, level=level, goal=level - search.nats)
            proposal = planner.propose(search.composition, need)
    if proposal is None or proposal.seconds > limit:
        return None
    search.adopt(proposal, need)
    return need
