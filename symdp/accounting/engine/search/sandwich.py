"""Choose where a sandwiched line ends."""

import math
from dataclasses import replace
from functools import partial

import numpy as np

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.sandwich import GAP, TILT_SHARE, Sandwich
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.smoothing import bend_length
from symdp.accounting.laws.offers import Need
from symdp.numeric.cells import Floats

_GAP_SHARE = 0.75  # of the goal; the aliases and the far nodes have the rest
_FAR_NATS = 1.8  # below the goal, for each of the two sums of far nodes
_DISTANT_GAP = 4  # the gap at a distance d is about this over height^3 d^2
_LINES_TRIED = 2
_LEAST_NODES = 16


def _height(need: Need, length: float, t: Floats, excess: Floats) -> Floats:
    """Where the line at t may end, if M(t) is ``excess`` nats above its goal.

    The gap near the threshold falls like the square of the height, and that from all other losses, which
    may weigh far more, like its cube.
    """
    near = (need.level - need.goal + math.log(GAP[0] / _GAP_SHARE)) / 2 - math.log(length)
    distant = (excess + math.log(_DISTANT_GAP / (1 - _GAP_SHARE)) - 2 * math.log(length)) / 3
    growth = float(TILT_SHARE) * (np.abs(t) + np.abs(t + 1)) / 2
    with np.errstate(over="ignore"):
        return np.asarray(np.exp(np.maximum(near, distant)) + growth)


def _on_line(composition: Composition, need: Need, line: Line, length: float) -> Proposal[Sandwich] | None:
    t = np.array([line.t])
    height = float(_height(need, length, t, composition.log_mgf(t) - line.log_cutoff)[0])
    if not height * line.period / (2 * math.pi) < vertical.MOST_NODES:
        return None
    nodes = max(math.ceil(height * line.period / (2 * math.pi)), _LEAST_NODES)
    line = replace(line, nodes=nodes, log_cutoff=line.log_cutoff - _FAR_NATS)
    found = vertical.priced(composition, replace(need, points=2 * need.points), Sandwich(line), line, nodes)
    return replace(found, seconds=costs.SMOOTHING_FACTOR * found.seconds)


def propose(composition: Composition, need: Need) -> Proposal[Sandwich] | None:
    """The sandwich that should meet the need."""
    length = bend_length(composition, need)
    lines = vertical.shallow_candidates(composition, need, _LINES_TRIED, partial(_height, need, length))
    return cheapest(_on_line(composition, need, line, length) for line in lines)
