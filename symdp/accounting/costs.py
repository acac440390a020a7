"""The cost model: the CPU seconds that each method is expected to take, and how many it may.

The prices are fixed, so that every machine plans alike. They were measured with python-flint 0.9 at 200
bits, and need only be right to a factor of two: they choose a method, and never touch a bound. The laws and
the engine both quote them, which is why this module sits beside the two.
"""

import math

# Seconds for one operation on balls, with Python's overhead.
PRODUCT = 0.7e-6
_MATRIX_TERM, _LARGE_MATRIX_TERM = 0.16e-6, 0.07e-6  # one term of a product of matrices
_LARGE_MATRIX = 100  # from this size on, Arb multiplies matrices in blocks of integers
_POWER_ROW = 3e-6  # one term's powers, for each square root of their count
_ROW_ENTRY = 1e-6  # one sum, taken out of its matrix
_CHIRP_PLACE, _CHIRP_NODE = 25e-6, 15e-6  # one place of a lattice and one node, in a convolution
NORMAL_NODE = 6e-6  # M at one point: one complex exponential
LAPLACE_NODE = 5e-6  # a power and a quotient
GEOMETRIC_NODE = 15e-6  # three hyperbolic functions
THETA_NODE = 30e-6  # a theta function
_KERNEL_NODE = 8e-6  # 1/(z (1 + z)), and that node's share of all the evaluations
_OUTPUT_NODE = 20e-6  # one output of a mixture: two logarithms and two exponentials
_OUTPUT_TERM = 2e-6  # and more for each normal in it
_SORTED_OUTPUT = 25e-6  # finding when it is dead or crowded, and its moments
_CROWD_NODE = 5e-6  # the Taylor polynomial of the crowded outputs at one point
_ARC_ALIVE = 0.2  # the share of an arc's outputs that is neither dead nor crowded
_ARC_NODE = 25e-6  # one output of a sampled Laplace step
_RAY_NODE = 13e-6  # a piece's density at one point
_RAY_MOMENT = 1e-7  # that point's share of the moments, for each nat of accuracy
_RAY_PAIR = 0.8e-6  # one node of a ray against one of the hyperbola
_TAYLOR_NAT = 0.5e-6  # a Taylor polynomial at one node, for each nat of accuracy
_BENT_NODE = 40e-6  # the kernel and the exponentials at one node, over all the evaluations
_BENT_TERM = 6e-6  # and more for each term of M
_MIXTURE_BOUNDS = 0.005  # the error bounds of one mixture, whatever its nodes
_ENVELOPE = 0.01  # the proof of one envelope, or of one split
_LINE_VALUE, _VALUE_NODE = 0.8e-4, 0.12e-6  # the errors and poles of a line at one threshold, and each node
_SHIFTED_VALUE = 0.5e-4  # handing one threshold to another curve, and keeping its errors
_DIP_TABLES = 0.005  # of one law in a comb
_SCANNED_TOOTH = 3e-8  # one law's dip at one tooth, in numpy
_BLOCK_NODES = 12  # what the start of a block costs
FADED_NODE = 1.5e-6  # its weight in a taper
_VISITED_ATOM = 15e-6  # its distance from the threshold, and its damping
_PIECE_BOUNDS = 0.015  # the same for one piece
_CYCLE, _CYCLE_NODE = 0.008, 3e-6  # the masses of a long lattice, and one node of their Fourier transform

# Seconds for sums of exponentials in limbs.
_LIMB_BITS, _MOST_LIMBS = 32, 14  # they take one for so many bits of the line, and one more; see ``limbs``
_LIMBS = 2.5e-3  # NumPy's overhead
_LIMB_TERM, _LIMB_SUM = 5e-6, 0.7e-6  # one limb of a term, and of a sum
_LIMB_PAIR, _LIMB_ROW = 0.33e-9, 12e-9  # times the square of the limbs: like _MATRIX_TERM and _POWER_ROW

# Seconds for the far nodes of a line, in arrays of whole numbers.
_FAR_START = 0.025  # the first use of the tables and of the products of matrices, and a dozen evaluations
_FAR_SLAB = 0.7e-3  # NumPy's overhead on one slab, for each law
_FAR_NODE = 70e-9  # a node's smooth factor, and its share of all the evaluations
_FAR_PRODUCT = 6e-9  # a product of two discs
_FAR_OUTPUT = 80e-6  # one output of a law, and the tables of its powers
_FAR_ENTRY, _FAR_TERM = 30e-9, 0.25e-9  # its entry in a factor of a product of matrices, and its term in that
_FAR_TABLE, _FAR_ENTRY_BYTES = 256, 250  # the entries of those tables, and what forming one takes
FAR_CYCLE = 2  # times the price of as many other nodes: those of a cycle are all long, and none is skipped
_FAR_BLOCK = 3e-6  # placing a block, and its phase at each evaluation
_FAR_VALUE, _FAR_VALUE_NODE = 1e-3, 2e-9  # one evaluation

# Seconds for one polynomial of a line.
_POLYNOMIAL, _POLYNOMIAL_TERM = 0.3e-3, 15e-6  # and for each term: its smooth factor, its bounds and its ends
POLYNOMIAL_VALUE = 0.1e-3  # their sum at one threshold
POLYNOMIALS_EACH = 0.1e-3  # for each output of its laws, no line of polynomials is quicker
_POLYNOMIAL_OUTPUT, _POLYNOMIAL_PAIR = 12e-6, 0.08e-6  # an output that is alive; two terms in a product
_POWER_PRODUCTS = 1.5  # for each bit of a count: a square, and for every second bit one more product

# At the usual precision a fifth of a product is arithmetic, which grows like this power of the bits.
_USUAL_BITS, _ARITHMETIC, _BITS_POWER = 200, 0.2, 1.45

# How the time of a function grows with the precision, as a power of that of a product.
_EXPONENTIAL, _LOGARITHM, _MIXED = 1.5, 1.6, 1.3

# The work of the exact sums, counted in products.
EVALUATIONS = 12  # of a curve, while epsilon is searched
SHIFTED_EVALUATIONS = 7  # a shifted curve is mostly built for a narrow window
TABLE_LOOKUP, POWER_LOOKUP = 12, 45
NORMAL_CURVE = 80  # two error functions
THRESHOLD_CURVE = 800  # Newton's method for a threshold
POLYNOMIAL_ATOM = 6  # one coefficient of a product of polynomials
SQUARED_NAT = 0.04  # one coefficient of a power that is squared, for each nat of accuracy
STEP_ATOM = 12  # one mass of a single step
BINOMIAL_ATOM = 3  # one binomial term from its neighbour
SORTED_ATOM = 8
PLANNED_PRODUCTS = 600_000  # the most that the search spends on listing atoms, only to plan with them

SMOOTHING_FACTOR = 1.2  # the second curve of a smoothing shares its transform with the first

# What the search may spend, in modelled seconds. "Each" is for each distinct law.
TRIVIAL = 0.005  # an exact sum this quick is taken before any planning
GOOD_LINE_EACH = 0.04  # times the square of the lines tried: a quicker one is not worth planning another
GOOD_METHOD_EACH = (
    0.12  # a method this quick is not compared with others, whose planning takes a part of that
)
QUICK_LIST = 0.05  # listing atoms this quickly is not worth avoiding
GOOD_SUM = 0.3  # an exact sum this quick is compared with no method but a plain line
GOOD_BESIDE_TAPER_EACH = 0.3  # planning a taper takes longer
FIRST_LOOK_EACH = 0.13  # all the digits at this price make a rough look first a waste
SHORT_LINE = 2.0  # times the seconds of a line with no nodes: no other line can be much quicker
UPGRADE = 2.0  # all the digits at this many times the price of a rough look make that look a waste
WORTH_A_STONE = 0.7  # a dearer curve may be preceded by a cheap one that narrows its window
WORTH_ANY_STONE = 3.0  # and one this dear, even if a narrower window is unlikely to help
ROUGH_LOOK = 0.5  # a rough look that costs more is worth the planning of one for all the digits
QUICK_EACH, WORTH_PLANNING = 0.04, 1.0  # a method that takes longer than both is compared with every other
QUICK_SCAN, SCAN_SHARE = 0.04, 0.15  # planning a comb takes its scan: at first this long, then this share
SMOOTHING_DOUBT = 1.2  # its error is only guessed, so another method is preferred up to this times its price
ANNOUNCED = 120.0  # a longer wait gets a warning
SHARED_LINE_EACH, SHARED_LINE = 0.15, 5.0  # a line for many lengths of a run: for each length, and in all
_CURVE, _CURVE_EACH = 20.0, 0.5  # one curve at up to _ORDINARY_DIGITS
_ORDINARY_DIGITS, _MOST_DIGITS = 50, 1000

_MOST_BYTES = 600_000_000
_CHIRP_BYTES = 3000  # the copies of one entry of a convolution, twice over since the line keeps rows too
_ATOM_BYTES = 500  # the objects of one atom, without their mantissas


def slowdown(bits: float, power: float = 1.0) -> float:
    """The time of a product of balls, relative to 200 bits. Exponentials have a ``power`` near 1.5."""
    return math.pow(1 - _ARITHMETIC + _ARITHMETIC * math.pow(bits / _USUAL_BITS, _BITS_POWER), power)


def power_sums(terms: float, count: float, bits: float) -> float:
    """``expsums.exponential_sums`` of this many terms, at this many points: in balls, or in limbs."""
    each = _MATRIX_TERM if min(terms, math.sqrt(count)) < _LARGE_MATRIX else _LARGE_MATRIX_TERM
    in_balls = (terms * (count * each + math.sqrt(count) * _POWER_ROW) + count * _ROW_ENTRY) * slowdown(bits)
    if (limbs := 1 + bits / _LIMB_BITS) > _MOST_LIMBS:
        return in_balls
    each = limbs * (_LIMB_TERM + limbs * (count * _LIMB_PAIR + math.sqrt(count) * _LIMB_ROW))
    return min(in_balls, _LIMBS + terms * each + count * limbs * _LIMB_SUM)


def chirp_sums(places: int, count: int, bits: float) -> float:
    """``convolution.chirp_sums`` of a lattice this long, at this many nodes. Infinite if they do not fit."""
    fits = (2 * places + count) * _CHIRP_BYTES * (1 + bits / _USUAL_BITS) <= _MOST_BYTES
    return (places * _CHIRP_PLACE + count * _CHIRP_NODE) * slowdown(bits, _MIXED) if fits else math.inf


def curve_limit(laws: int, digits: float) -> float:
    """The seconds that one curve may take. They grow with the digits and the distinct laws."""
    growth = max(1.0, min(digits, _MOST_DIGITS) / _ORDINARY_DIGITS) ** 2
    return max(_CURVE, _CURVE_EACH * laws) * growth


def formula_line(price: float, count: float, bits: float) -> float:
    """M at ``count`` points from a formula with this price."""
    return count * price * slowdown(bits, _EXPONENTIAL)


def in_bands(outputs: float, alive: float, count: float, bits: float) -> float:
    """The sums of a rule at ``count`` points, at which ``alive`` of its outputs are summed one by one."""
    fixed = (outputs * _SORTED_OUTPUT + count * _CROWD_NODE) * slowdown(bits, _MIXED)
    return fixed + power_sums(min(alive + 1, outputs), count, bits)


def _spectrum(outputs: float, alive: float, count: float, bits: float) -> float:
    """The same, or with all the outputs if that is quicker."""
    plain = power_sums(outputs, count, bits)
    return plain if alive == math.inf else min(plain, in_bands(outputs, alive, count, bits))


def mixture_line(outputs: float, alive: float, normals: int, count: float, bits: float) -> float:
    """M of mixtures of ``normals`` normals in all at ``count`` points, by a rule with ``outputs`` nodes."""
    each = (_OUTPUT_NODE + normals * _OUTPUT_TERM) * slowdown(bits, _LOGARITHM)
    return _MIXTURE_BOUNDS + outputs * each + _spectrum(outputs, alive, count, bits)


def arc_line(outputs: float, count: float, bits: float) -> float:
    """The same for a sampled Laplace step."""
    sums = _spectrum(outputs, _ARC_ALIVE * outputs, count, bits)
    return outputs * _ARC_NODE * slowdown(bits, _LOGARITHM) + sums


def vertical_sum(nodes: float, counts: list[int], bits: float) -> float:
    """Raising each law's values on a line to its count, and summing the line."""
    products = sum(1 + math.log2(count) for count in counts)
    return nodes * (products * PRODUCT + _KERNEL_NODE) * slowdown(bits)


def far_nodes(nodes: float, slabs: float, length: int, laws: list[tuple[float, int]]) -> float:
    """These nodes in whole numbers, in rows of this ``length``. Each law has its outputs and its count."""
    seconds = (
        bool(slabs) * _FAR_START
        + slabs * _FAR_SLAB * (2 + len(laws))
        + nodes * (_FAR_NODE + _FAR_BLOCK / length)
    )
    for outputs, count in laws:
        if outputs * max(length, _FAR_TABLE) * _FAR_ENTRY_BYTES > _MOST_BYTES:
            return math.inf
        seconds += outputs * (_FAR_OUTPUT + (nodes / length + 3 * length) * _FAR_ENTRY + nodes * _FAR_TERM)
        seconds += nodes * _FAR_PRODUCT * (3 + math.log2(count))
    return seconds


def polynomial(terms: float, outputs: int, counts: list[int]) -> float:
    """One polynomial of a line, from the laws with these counts."""
    products = sum(1 + _POWER_PRODUCTS * math.log2(count) for count in counts)
    each = _POLYNOMIAL_TERM + outputs * _MATRIX_TERM + products * terms * _POLYNOMIAL_PAIR
    return _POLYNOMIAL + outputs * _POLYNOMIAL_OUTPUT + terms * each


def cycle(count: int, nodes: float) -> float:
    """A long lattice at these nodes, from a cycle of that count."""
    return _CYCLE + count * _CYCLE_NODE + nodes * _ROW_ENTRY / 4


def line_value(nodes: float, head: int = 0) -> float:
    """One evaluation of a line with this many nodes, of which those past a ``head`` are far ones."""
    if head:
        return _FAR_VALUE + nodes * _FAR_VALUE_NODE + line_value(head)
    return _LINE_VALUE + nodes * _VALUE_NODE


def bent_value(nodes: float) -> float:
    """One evaluation of a hyperbola."""
    return _LINE_VALUE + nodes * NORMAL_NODE


def shifted_values(near: float) -> float:
    """What a shifted curve spends on this many atoms near epsilon, besides the values of the other curve."""
    return SHIFTED_EVALUATIONS * near * _SHIFTED_VALUE


def scan(teeth: float, recurring: int) -> float:
    """Bounding the teeth of a comb."""
    return teeth * (recurring + 1) * _SCANNED_TOOTH


def comb(recurring: int, envelopes: int) -> float:
    """The tables and the envelopes of that scan."""
    return recurring * _DIP_TABLES + envelopes * _ENVELOPE


def in_blocks(nodes: float, length: int) -> float:
    """How many more nodes in a row a law could evaluate, in the time that it takes to start these blocks."""
    return nodes * _BLOCK_NODES / length


def crowds(products: float, visited: int, splits: int) -> float:
    """Listing a taper's atoms, visiting some at each evaluation, and proving its splits."""
    return products * PRODUCT + EVALUATIONS * visited * _VISITED_ATOM + splits * _ENVELOPE


def bent_sum(nodes: float, terms: int, bits: float) -> float:
    """Multiplying out the terms of M on a hyperbola, and summing it."""
    return nodes * (terms * _BENT_TERM + _BENT_NODE) * slowdown(bits, _MIXED)


def ray(ray_nodes: float, active: float, nodes: float, nats: float, bits: float) -> float:
    """One piece at the ``nodes`` of a hyperbola, each of which meets ``active`` of the ray's one by one."""
    own = ray_nodes * (_RAY_NODE * slowdown(bits, _EXPONENTIAL) + nats * _RAY_MOMENT * slowdown(bits))
    return _PIECE_BOUNDS + own + nodes * (active * _RAY_PAIR + nats * _TAYLOR_NAT) * slowdown(bits)


def laplace_kernel(terms: float, products: float, degree: int) -> tuple[float, float, float]:
    """A sum of Laplace steps: its size in atoms, and the products to build it and to evaluate it once.

    Each figure is a fixed part for a polynomial and a part for each of its coefficients.
    """
    build = terms * (20 + degree) + products * (10 + 8 * degree)
    return terms * degree / 4, build, terms * (4 + degree / 20)


def exact_sum(products: float, atoms: float, bits: float) -> float:
    """An exact sum that takes these products and keeps these atoms. Infinite if they do not fit."""
    fits = atoms * (_ATOM_BYTES + bits / 2) <= _MOST_BYTES
    return products * PRODUCT * slowdown(bits) if fits else math.inf


# Balls and bins.
BINS_TERM = 0.3e-6  # a term of a polynomial, or a sample of the ray, at one node
BINS_SLOT = 5e-6  # a slot of the Fourier transform
_BINS_SAMPLE = 12e-6  # a point of the ray: its share of the convolution, and a power
_BINS_DENSITY = 10e-6  # two points of the normal density, and their share of the convolution
_BINS_NODE = 30e-6  # a node of the line: mostly its Gamma function
_BINS_MOMENTS = 0.5e-6  # one pair of whole moments
_BINS_POINT_BYTES = 600  # the copies of one point of the ray, without their mantissas


def bins_ray(samples: int, reach: int, slots: int, count: int, terms: int, bits: int) -> float:
    """One epoch of balls and bins at ``count`` nodes, along a ray. Infinite if that does not fit."""
    if (samples + 2 * reach + slots) * (_BINS_POINT_BYTES + 1.5 * bits) > _MOST_BYTES:
        return math.inf
    sums = slots * BINS_SLOT or samples * count * BINS_TERM
    nodes = count * (_BINS_NODE + 2 * terms * BINS_TERM) + terms**2 * _BINS_MOMENTS
    return (samples * _BINS_SAMPLE + reach * _BINS_DENSITY + sums + nodes) * slowdown(bits, _EXPONENTIAL)


def bins_near_end(terms: int, count: int, samples: float) -> float:
    """The part of that which depends on how many terms the Taylor series of the ray's near end has."""
    return terms * (2 * count * BINS_TERM + (30 + terms) * _BINS_MOMENTS) + samples * _BINS_SAMPLE


def bins_series(terms: int, count: int, batches: int, bits: int) -> float:
    """The same epoch by its binomial series."""
    moments = terms**2 * batches.bit_length() * _BINS_MOMENTS / 4
    return (count * (terms * BINS_TERM + NORMAL_NODE) + moments) * slowdown(bits)
