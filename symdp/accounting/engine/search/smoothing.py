"""Choose how much Gaussian noise to add to a composition whose transform does not decay."""

import math
from dataclasses import replace
from fractions import Fraction

from flint import arb

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.smoothing import RATIO, Smoothing, with_noise
from symdp.accounting.engine.search import comb, tilts, vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.laws.base import as_ball
from symdp.accounting.laws.lattice import Lattice
from symdp.accounting.laws.offers import FARTHEST, Need
from symdp.numeric.balls import ball, precision

_LINE_NATS = 3  # the line's own errors are magnified about fivefold, and stay this far below the noise's
_BENDS = 8  # a curve bends at least this often between 0 and epsilon, and across the range of a need
_SADDLE_NATS = 1  # the tilts whose Chernoff bounds are this near the least one may be the curve's slope
_WEAKEST, _STRONGEST = 1e-30, 1.5  # no line is that long, and past this the bound grows like exp(mu^2/5)
_STRENGTH_BITS = 10  # the strength is rounded to a short fraction
_LINES_TRIED = 2
_GAP_NATS = 2  # beyond what the nearest atom should need


def bend_length(composition: Composition, need: Need) -> float:
    """Noise of this strength would about double delta.

    If delta falls like exp(-r epsilon), the loss has the density r (1 + r) delta. The rate r is the tilt of
    the saddle point, or follows from epsilon if a heavy tail holds that tilt back. Or it was measured.
    """
    if need.fall:
        return 1 / math.sqrt(need.fall * (1 + need.fall))
    t, heights = tilts.heights(composition, need)
    rate = float(tilts.to_pole(t[heights <= heights.min() + _SADDLE_NATS]).max(initial=0))
    if size := float(min(need.high, FARTHEST)):
        rate = max(rate, _BENDS / size, size**-0.5 if size > 1 else 0)
    return max(1 / math.sqrt(rate * (1 + rate) or 1), float(min(need.high - need.low, FARTHEST)) / _BENDS)


def _clear_strength(composition: Composition, need: Need, length: float) -> float:
    """For a single lattice law, a noise that hardly carries the nearest atom to a threshold. Otherwise 0."""
    if len(composition.laws) != 1 or not isinstance(law := composition.laws[0][0], Lattice):
        return 0.0
    with precision(tilts.guard_bits(composition, 1, need) + 2 * tilts.ROUGH_BITS):
        spacing, origin = as_ball(law.spacing()), composition.steps * as_ball(law.origin())
        low, high = ((ball(x) - origin) / spacing for x in need.thresholds)
        below = low.mid().floor()
        gap = ((low - below).min(below + 1 - high) * spacing).lower()
        if not gap > 0:
            return 0.0
        nats = need.level - need.goal + float((spacing * gap / arb(length) ** 2).log())
    return float(gap / RATIO.numerator * RATIO.denominator) / math.sqrt(2 * (max(nats, 0) + _GAP_NATS))


def propose(composition: Composition, need: Need, within: float = math.inf) -> Proposal[Smoothing] | None:
    """The smoothing that should meet the need. One slower than ``within`` seconds need not be found."""
    length = bend_length(composition, need)
    mu = max(
        length * math.exp(min(need.goal - need.level, 0) / 2), _clear_strength(composition, need, length)
    )
    if not (mu := min(mu, _STRONGEST)) > _WEAKEST:
        return None
    strength = Fraction(mu).limit_denominator(2 ** (_STRENGTH_BITS - math.floor(math.log2(mu))))
    own, best = replace(need, goal=need.goal - _LINE_NATS, other_goal=None, points=2 * need.points), None
    # The stronger noise sets the strip. The weaker one decays later, and so needs a longer line.
    if line := vertical.propose(with_noise(composition, RATIO * strength), own, _LINES_TRIED):
        longer = replace(line.recipe, nodes=math.ceil(RATIO * line.recipe.nodes))
        best = Proposal(costs.SMOOTHING_FACTOR * float(RATIO) * line.seconds, Smoothing(strength, longer))
    if best and ((line and line.short) or best.seconds < costs.GOOD_METHOD_EACH * composition.effort):
        return best
    # Noise that is worth a comb is too weak to move the strip.
    teeth = comb.propose(
        with_noise(composition, strength), own, min(within, best.seconds) if best else within
    )
    if teeth is None:
        return best
    return cheapest(
        [best, Proposal(costs.SMOOTHING_FACTOR * teeth.seconds, Smoothing(strength, teeth.recipe))]
    )
