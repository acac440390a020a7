"""Size an exact sum: count its atoms and the terms of its kernel."""

import math
from collections.abc import Sequence
from dataclasses import replace
from fractions import Fraction
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from symdp.accounting import costs
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.methods import laplace_sum, separated
from symdp.accounting.engine.methods.atoms import TRIM_NATS, Discretes
from symdp.accounting.engine.methods.powers import lone_lattice
from symdp.accounting.engine.methods.sums import Sum, one_step
from symdp.accounting.engine.search.proposal import Proposal, cheapest
from symdp.accounting.engine.search.tilts import BITS_PER_NAT, guard_bits
from symdp.accounting.laws.base import Law, Real
from symdp.accounting.laws.discrete import Discrete, Finite
from symdp.accounting.laws.lattice import Lattice
from symdp.accounting.laws.offers import Need
from symdp.numeric.balls import precision
from symdp.numeric.cells import log_sum_exp, rough_log

MARGIN = 3  # nats below the goal, for a sum of several errors

_COUNTLESS = 1e30  # counts stop here, so that their products fit a float
MOVES = 2.0 ** np.arange(-24.0, 8.5, 0.75)  # of the tilt, over the spacing, for a Chernoff bound on a sum
_FEW, _FINEST = 4, 1e-100  # so few atoms are not worth that bound, and floats cannot take a finer spacing
_TAIL_BITS = 250  # a closed form keeps its relative accuracy, but for a difference of near tails
_PLANNING_BITS = 200
_KEPT_COUNTS = 64  # every method that lists atoms asks for the same few, and a long law takes milliseconds
_DEGREE_STRIDE = 50  # the degree of a Laplace sum is searched to one part in this many
_CANCELLATION_MARGIN = 5  # nats


class Counts(NamedTuple):
    """About how many atoms the sum of one law's steps has, the products to list them, and their range."""

    atoms: float
    products: float
    width: float


@lru_cache(maxsize=_KEPT_COUNTS)
def law_counts(law: Discrete, count: int, nats: float, t: float) -> Counts:
    """Those with each mass times exp(t loss)."""
    if isinstance(law, Lattice):
        return _lattice_counts(law, count, nats, t)
    assert isinstance(law, Finite)
    return _finite_counts(law, count, nats, t)


def atom_counts(discretes: Discretes, nats: float, tilts: Sequence[float] = (0, -1)) -> tuple[float, float]:
    """About how many atoms ``atoms_of`` gives, and how many products it takes.

    The masses are times exp(t loss), for the worst of the ``tilts``: 0 for remove, and -1 for add.
    """
    size, work, span, unit = 1.0, 0.0, Fraction(0), Fraction(0)
    on_one_lattice = True
    for law, count in discretes:
        own, own_work, width = max(law_counts(law, count, nats, t) for t in tilts)
        spacing = _spacing(law) if isinstance(law, Lattice) else None
        products, size = size * own, min(size * own, _COUNTLESS)
        on_one_lattice &= (isinstance(spacing, Fraction) and _FINEST < spacing < 1 / _FINEST) or own == 1
        if on_one_lattice and isinstance(spacing, Fraction) and own > 1:
            span += Fraction(width) + spacing
            common = math.gcd(unit.numerator * spacing.denominator, spacing.numerator * unit.denominator)
            unit = Fraction(common, unit.denominator * spacing.denominator)
            size = float(min(Fraction(size), span / unit))
            products = min(products, costs.POLYNOMIAL_ATOM * float(min(span / unit, Fraction(_COUNTLESS))))
        work += products + own_work
    return size, work + costs.SORTED_ATOM * size


def _spacing(law: Lattice) -> Real:
    with precision(_PLANNING_BITS):
        return law.spacing()


def spread(law: Law | Composition, count: int, t: float, unit: float, nats: float) -> float:
    """How many units wide the range is, outside of which the sum of some steps has exp(-nats) of M(t)."""
    return _spreads(law, [count], t, unit, nats)[0]


def _spreads(
    law: Law | Composition, counts: Sequence[int], t: float, unit: float, nats: float
) -> list[float]:
    logs = law.log_mgf(t + np.concatenate(([0], MOVES, -MOVES)) / unit)
    with np.errstate(all="ignore"):
        reaches = (np.outer(np.array(counts, float), logs[1:] - logs[0]) + nats).reshape(-1, 2, len(MOVES))
        widths = np.nan_to_num(reaches / MOVES, nan=_COUNTLESS).min(axis=2).sum(axis=1)
    return list(widths.clip(0).tolist())


def _lattice_counts(law: Lattice, count: int, nats: float, t: float) -> Counts:
    indices, spacing = law.indices(nats), float(_spacing(law))
    values = indices.stop - indices.start
    # The power, and those that are squared on the way to it. With a heavy tail they are nearly as wide.
    counts = [count >> halvings for halvings in range(count.bit_length())]
    widths = [float(min(own * (values - 1), _COUNTLESS)) for own in counts]
    if widths[0] > _FEW and _FINEST < spacing < 1 / _FINEST:
        likely = _spreads(law, counts, t, spacing, nats + math.log(widths[0]) + MARGIN)
        widths = np.minimum(widths, np.floor(likely)).tolist()
    gaps, squared = widths[0], sum(widths[1:]) * (values > 2) * (nats + math.log(count * max(values, 1)))
    # A law may leave most places of its lattice empty.
    filled = math.exp(_log_ways(len(law.table[0]), count)) if isinstance(law, Finite) else math.inf
    products = (gaps + 1) * (costs.BINOMIAL_ATOM if values == 2 or count == 1 else 1)
    products += squared * costs.SQUARED_NAT + min(values, _COUNTLESS) * costs.STEP_ATOM
    return Counts(min(gaps + 1, math.ceil(min(filled, _COUNTLESS) - 0.5)), products, gaps * spacing)


def _log_ways(values: int, count: int) -> float:
    """In how many ways the steps can be shared among the values, up to the countless."""
    logs = math.log(_COUNTLESS)
    few, many = sorted((values - 1, count))
    return min(sum(math.log(many + k) - math.log(k) for k in range(1, min(few, 2 * int(logs)) + 1)), logs)


def _width(mean: float, variance: float, depth: float) -> float:
    """How many values of a sum of rare events have a probability above exp(-depth)."""
    if mean < 1:
        return 1 + depth / max(math.log(depth / max(mean, 1 / _COUNTLESS)) - 1, 1)
    return 2 * math.sqrt(2 * variance * depth) + depth / 2


def _finite_counts(law: Finite, count: int, nats: float, t: float) -> Counts:
    """Each likely way to share the steps among the values is an atom."""
    values, depth = len(law.table[1]), nats + 2 * math.log(count) + TRIM_NATS
    log_ways = _log_ways(values, count)
    if count > values:
        # The likely ways fill an ellipsoid.
        logs = law.table[1] + t * law.table[0]
        shares = np.exp(np.sort(logs - log_sum_exp(logs))[:-1])
        widths = [_width(count * p, count * p * (1 - p), depth) for p in shares]
        wide = sum(count * p > 1 for p in shares)
        ellipsoid = wide * math.log(math.pi / 4) / 2 - math.lgamma(wide / 2 + 1)
        log_ways = min(log_ways, sum(map(math.log, widths)) + ellipsoid)
    own, width = math.exp(log_ways), float(np.ptp(law.table[0]))
    if _FINEST < width < 1 / _FINEST:
        width *= min(spread(law, count, t, width, nats + MARGIN), count)
    return Counts(own, own * (2 * costs.BINOMIAL_ATOM if count > values else count), width)


def larger_half(discretes: Discretes, nats: float, tilts: Sequence[float]) -> frozenset[int]:
    """The places of the larger of two groups whose atoms add up in number, where one group's multiply."""
    groups: tuple[list[int], list[int]] = [], []
    sizes, own = [0.0, 0.0], [math.log(atom_counts([step], nats, tilts)[0]) for step in discretes]
    for place in sorted(range(len(own)), key=lambda place: -own[place]):
        smaller = sizes[1] <= sizes[0]
        groups[smaller].append(place)
        sizes[smaller] += own[place]
    return frozenset(groups[sizes[0] <= sizes[1]])


def laplace_degree(steps: laplace_sum.Steps, nats: float) -> int:
    """How many steps can fall between their atoms with a probability above exp(-nats)."""
    mean = sum(count * -math.expm1(-float(s)) / 2 for s, count in steps)
    total, degree = sum(count for _, count in steps), math.ceil(mean)
    while degree < total and degree * (math.log(degree / mean) - 1) + mean < nats + MARGIN:
        degree += 1 + degree // _DEGREE_STRIDE
    return min(degree, total)


def _cancellation_nats(steps: laplace_sum.Steps, degree: int) -> float:
    """About the logarithm of ``coefficient_bound``: what the alternating sums lose."""
    total = sum(count for _, count in steps)
    return min(math.log(2) * total, degree * math.log(math.e * total / degree)) + _CANCELLATION_MARGIN


def _laplace_terms(steps: laplace_sum.Steps, nats: float) -> tuple[float, float]:
    """About how many terms weigh more than exp(-nats), and how many products of polynomials build them."""
    size, work, span, denominator = 1, 0, Fraction(0), 1
    for s, count in steps:
        own = min(count, int(math.sqrt(2 * count * nats)))
        work += (size > 1) * size * (own + 1)
        span, denominator = span + s * own, math.lcm(denominator, s.denominator)
        size = min(size * (own + 1), int(span * denominator) + 1, int(_COUNTLESS))
    return float(size), float(work)


def _separated_terms(steps: separated.Steps, need: Need, nats: float) -> float | None:
    """About how many terms a separated sum has, or None if its outputs overlap too much."""
    with precision(_PLANNING_BITS):
        if not rough_log(separated.total_overlap(steps)) < need.goal:
            return None
    sizes = (min(count + 1, 2 * math.sqrt(2 * count * rate * nats) + nats / 2) for rate, _, count in steps)
    return math.exp(min(sum(map(math.log, sizes)), math.log(_COUNTLESS)))


def _priced(
    recipe: Sum, listed: tuple[float, float], size: float, work: float, each: float
) -> Proposal[Sum] | None:
    """A sum over some ``listed`` atoms, of a kernel with this size and these products."""
    atoms, atom_work = listed
    seconds = costs.exact_sum(work + atom_work + costs.EVALUATIONS * atoms * each, size + atoms, recipe.bits)
    return Proposal(seconds, recipe) if seconds < math.inf else None


def _from_a_table(
    discretes: Discretes, recipe: Sum, tilts: Sequence[float], uses: float
) -> Proposal[Sum] | None:
    tabled, rest = (
        [step for k, step in enumerate(discretes) if (k in recipe.tabled) == own] for own in (True, False)
    )
    listed = atom_counts(rest, recipe.nats, tilts)
    if lone := lone_lattice(tabled):
        own = max(law_counts(*lone, recipe.nats, t) for t in tilts)
        return _priced(recipe, listed, own.atoms, own.products, uses * costs.POWER_LOOKUP)
    return _priced(recipe, listed, *atom_counts(tabled, recipe.nats, tilts), uses * costs.TABLE_LOOKUP)


def propose(composition: Composition, need: Need, uses: float = 1) -> Proposal[Sum] | None:
    """An exact sum, if the steps that are not discrete have a closed form together.

    It is priced for ``uses`` values at each epsilon that a search tries, or that the need has ``points`` for.
    """
    summed, rest = composition.discrete, composition.continuous
    nats, guard = max(-need.goal, 0) + MARGIN, guard_bits(composition, 1, need)
    recipe = Sum(nats, int(BITS_PER_NAT * nats) + 2 * guard)
    tilts, uses = [-need.add], uses * max(need.points / costs.EVALUATIONS, 1)
    # The kernel's size in atoms, and the products to build it and to evaluate it once.
    size = work = each = 0.0
    if not rest:
        options = {larger_half(summed, nats, tilts), frozenset(range(len(summed)))}
        return cheapest(_from_a_table(summed, replace(recipe, tabled=own), tilts, uses) for own in options)
    if steps := laplace_sum.laplace_steps(rest):
        degree = laplace_degree(steps, nats)
        lost = _cancellation_nats(steps, degree)
        recipe = replace(recipe, bits=recipe.bits + int(BITS_PER_NAT * lost), degree=degree, lost=lost)
        size, work, each = costs.laplace_kernel(*_laplace_terms(steps, nats + lost), degree)
    elif law := one_step(rest):
        each = costs.NORMAL_CURVE if law.elementary else costs.THRESHOLD_CURVE
        if not summed:
            recipe = replace(recipe, bits=int(BITS_PER_NAT * (need.level - need.goal)) + guard + _TAIL_BITS)
    elif (parts := separated.separated_steps(rest)) and (terms := _separated_terms(parts[0], need, nats)):
        size, work, each = terms, terms, costs.NORMAL_CURVE * terms
    else:
        return None
    return _priced(recipe, atom_counts(summed, nats, tilts), size, work, uses * each)
