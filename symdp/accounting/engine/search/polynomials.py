"""Choose the octaves of a line: where they begin, and the number and degree of their polynomials."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import replace
from itertools import islice

import numpy as np

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods.far import plain_variance
from symdp.accounting.engine.methods.polynomials import RADIUS, Factor, Octave, Polynomials, factors_of
from symdp.accounting.engine.methods.vertical import Line
from symdp.accounting.engine.search import vertical
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.laws.normal import Normal
from symdp.accounting.laws.offers import Need
from symdp.accounting.laws.spectrum import TAYLOR_REACH

_MOST_NATS = 150  # past these the polynomials are so long that a taper is quicker
_MOST_NODES = 2**300  # their square still fits a float
_MOST_OUTPUTS = 10_000  # their polynomials take seconds
_SPARE_HEIGHT = 1.5  # a proved envelope is seldom off by more, and this line cannot be lengthened later
# Of the likeliest lines, one is chosen by its nats, which cost their cube, and this power of its period.
_LINES, _PERIOD_POWER = 2, 0.15
_LEAST_HEAD = 64  # nodes: fewer are summed sooner than one polynomial is formed
_MOST_PARTS = 256  # of one octave, which take a second
_MOST_GROWTH = 25  # nats on the circle: a polynomial with more cancels
_MARGIN = 3  # nats: a polynomial has three kinds of error, and Cauchy's estimate a factor of about 2


def _applies(composition: Composition) -> bool:
    """Whether no law has two ends, whose terms would turn against each other all along the line."""
    return not any(
        None not in law.support()
        or not (isinstance(law, Normal) or law.output_count(0.0, 1.0, 1.0) < math.inf)
        for law, _ in composition.laws
    )


def _octave(
    factors: Sequence[tuple[Factor, int]], variance: float, start: int, depth: float
) -> tuple[float, Octave] | None:
    """The quickest way to cut it for an error of exp(-depth), with its seconds. The variance is per node."""
    log_steps, rows = math.log(sum(count for _, count in factors) or 1), []
    nats = depth + log_steps
    for own, count in factors:
        alive = own.log_shares + own.slopes.real * float(start) > -nats - math.log(len(own.shares))
        rows.append((own.shares[alive], own.slopes[alive], np.abs(own.slopes[alive]), count))
    outputs = sum(int((speeds * float(2 * start) > TAYLOR_REACH).sum()) for *_, speeds, _ in rows)
    best, octave = None, Octave(start, 1, 0, nats)
    while octave.parts <= min(_MOST_PARTS, start // _LEAST_HEAD):
        # The first part is the hardest. This is about the logarithm of its product on the circle.
        centre, reach = float(start + octave.half), RADIUS * octave.half
        peak = variance * max(centre**2 / 32, centre * reach + (reach**2 - centre**2) / 2)
        peak -= 2 * math.log1p(-reach / centre)
        with np.errstate(all="ignore"):
            for shares, slopes, speeds, count in rows:
                terms = shares * np.exp(slopes * centre)
                peak += count * float(np.log(abs(terms.sum()) + np.abs(terms) @ np.expm1(speeds * reach)))
        # However small a power is, its base must be right to one part in the steps.
        wanted = max(peak + nats, log_steps) + _MARGIN
        if wanted < max(nats, log_steps) + _MOST_GROWTH:
            terms = wanted / math.log(RADIUS)
            seconds = octave.parts * costs.polynomial(terms, outputs, [count for _, count in factors])
            if best and seconds > best[0]:
                break
            best = seconds, octave._replace(terms=math.ceil(terms))
        octave = octave._replace(parts=2 * octave.parts)
    return best


def _heads(composition: Composition, line: Line, points: int) -> Iterator[Proposal[Polynomials]]:
    """The line with ever more octaves, from the top down."""
    if (factors := factors_of(composition, line)) is None:
        return
    step, count = 2 * math.pi / line.period, math.log2(line.nodes / _LEAST_HEAD)
    depth = float(composition.log_mgf(np.array([line.t]))[0]) - line.log_cutoff + math.log(count)
    variance, start = float(plain_variance(composition)) * step**2, line.nodes
    seconds, octaves = 0.0, list[Octave]()
    while (start := start // 2) >= _LEAST_HEAD:
        if not (found := _octave(factors, variance, start, depth - math.log(2 * math.pi * start * step))):
            return
        seconds, octaves = seconds + found[0], [found[1], *octaves]
        if start <= vertical.MOST_BALLS:
            head = vertical.line_seconds(composition, replace(line, nodes=start))
            head += points * (costs.line_value(start) + costs.POLYNOMIAL_VALUE)
            yield Proposal(seconds + head, Polynomials(line, tuple(octaves)))


def propose(composition: Composition, need: Need, within: float = math.inf) -> Proposal[Polynomials] | None:
    """Polynomials on the likeliest line. Ones slower than ``within`` seconds may be missed."""
    if not _applies(composition):
        return None
    lines = islice(vertical.candidates(composition, need), _LINES)
    line = min(lines, key=lambda own: own.nats * own.period**_PERIOD_POWER, default=None)
    if not (
        line and line.nats < _MOST_NATS and (line := vertical.with_nodes(composition, line, _MOST_NODES))
    ):
        return None
    line = replace(line, nodes=2 ** math.ceil(math.log2(max(_SPARE_HEIGHT * line.nodes, 4 * _LEAST_HEAD))))
    laws = (law for law, _ in composition.laws if not isinstance(law, Normal))
    outputs = sum(law.output_count(line.t, line.height, line.nats) for law in laws)
    # Planning computes them, which is a third of the work.
    if outputs > _MOST_OUTPUTS or outputs * costs.POLYNOMIALS_EACH > within:
        return None
    return cheapest(_heads(composition, line, need.points))
