"""The parts of a sensitivity's bounds, against dense matrices and every pattern."""

from collections import Counter
from fractions import Fraction
from itertools import combinations, pairwise, product

import numpy as np
import pytest
from scipy import sparse
from scipy.linalg import toeplitz

from symdp import InputError
from symdp.mechanisms.correlated import matrices, sensitivity, trees
from symdp.mechanisms.correlated.matrices import Matrix, Numbers, Scaled
from symdp.mechanisms.correlated.patterns import Schedule, _best_at_price, _spliced

SEEDS = pytest.mark.parametrize("seed", range(3))


def every_pattern(steps, most, gap):
    chosen = (own for size in range(1, most + 1) for own in combinations(range(steps), size))
    return [own for own in chosen if all(b - a >= gap for a, b in pairwise(own))]


def sums(matrix, patterns):
    """The greatest squared norm that signs reach, and the greatest sum of |X_ij|."""
    blocks = [(matrix.T @ matrix)[np.ix_(own, own)] for own in patterns]
    signed = max(s @ own @ s for own in blocks for s in map(np.array, product((1, -1), repeat=len(own))))
    return signed, max(abs(own).sum() for own in blocks)


def cases(seed, count=12):
    draw = np.random.default_rng(seed)
    for _ in range(count):
        steps, most, gap = (int(draw.integers(1, top)) for top in (8, 5, 4))
        column = draw.integers(draw.choice([-9, 0]), 10, steps) * (np.arange(steps) < draw.integers(1, 8))
        column[0] = column[0] or 3
        yield column, Schedule.of(steps, most, gap), every_pattern(steps, most, gap)


def entries(matrix, schedule):
    columns, rows = np.nonzero(matrix.T)
    return sensitivity._Entries(rows, columns, matrix[rows, columns].astype(object), schedule)


def test_a_sum_of_roots_is_rounded_outwards():
    for first, second in product(range(9), repeat=2):
        above, below = (max(first**0.5 + sign * second**0.5, 0) ** 2 for sign in (1, -1))
        assert above - 1e-9 < sensitivity.root_sum(first, second, 1) < above + 2.01 * bool(second) + 1e-9
        assert below - 2.01 * bool(second) - 1e-9 < sensitivity.root_sum(first, second, -1) < below + 1e-9
        assert sensitivity.root_sum(first, second, -1) >= 0


def test_rounding_may_move_every_entry_of_every_column():
    """Three columns of four entries, each 10 units give or take one, add up to 27 to 33 in each row."""
    scaled, schedule = Scaled(np.array([10] * 4), Fraction(1, 3), True), Schedule(9, 3, 1)
    lower, upper = sensitivity._unscaled(4 * 30**2, 4 * 30**2, scaled, schedule)
    assert 4 * 9**2 - 1 < lower <= 4 * 9**2 and 4 * 11**2 <= upper < 4 * 11**2 + 1


@SEEDS
def test_the_patterns_of_a_schedule(seed):
    for column, schedule, patterns in cases(seed):
        assert schedule.most == max(map(len, patterns)) and tuple(schedule.earliest) in patterns
        full = [own for own in patterns if not any(other[:-1] == own for other in patterns)]
        assert sorted(schedule.patterns()) == sorted(full) and len(schedule.earliest) == schedule.most
        weights = abs(column).tolist()
        totals = {own: sum(weights[step] for step in own) for own in patterns}
        assert totals[tuple(schedule.heaviest(weights))] == max(totals.values())


def test_the_heaviest_pattern_among_many_ties():
    draw = np.random.default_rng(0)
    for _ in range(120):
        steps, most, gap = (int(draw.integers(2, top)) for top in (10, 5, 4))
        weights = draw.integers(draw.integers(3), 4, steps).tolist()
        totals = {own: sum(weights[i] for i in own) for own in [(), *every_pattern(steps, most, gap)]}
        assert totals[tuple(Schedule.of(steps, most, gap).heaviest(weights))] == max(totals.values())


def test_patterns_that_tie_are_spliced_where_their_steps_stay_apart():
    for few, many in (
        ([0, 3], [0, 2, 4, 6]),
        ([1, 4, 7], [0, 2, 4, 6, 8]),
        ([2, 4], [0, 2, 4, 6]),
        ([5, 7], [0, 2, 4, 6]),
    ):
        found = _spliced(few, many, len(few) + 1)
        assert len(found) == len(few) + 1 and min(np.diff(found)) >= 2
        assert min(np.diff(sorted((Counter(few + many) - Counter(found)).elements()))) >= 2


def test_the_best_pattern_at_a_price():
    patterns = [(), *every_pattern(5, 5, 2)]
    for weights in product(range(3), repeat=5):
        gains = {own: sum(2 * weights[step] - 1 for step in own) for own in patterns}
        assert gains[tuple(_best_at_price(weights, 2, Fraction(1, 2)))] == max(gains.values())
        gains = {own: sum(weights[step] - 1 for step in own) for own in patterns}
        assert gains[tuple(_best_at_price(weights, 2, Fraction(1)))] == max(gains.values())


def test_when_every_pattern_can_grow():
    for steps, count, gap in product(range(1, 12), (2, 3), (1, 2, 3)):
        patterns = [set(own) for own in every_pattern(steps, count, gap)]
        full = [own for own in patterns if len(own) == count]
        grow = all(any(own <= other for other in full) for own in patterns)
        assert Schedule(steps, count, gap).all_grow_to(count) == grow


@SEEDS
def test_the_bounds_of_each_row_of_the_gram_matrix(seed, monkeypatch):
    for column, schedule, patterns in cases(seed):
        matrix = np.tril(toeplitz(column)) * np.arange(1, len(column) + 1)
        gram, own, width = matrix.T @ matrix, entries(matrix, schedule), len(column)
        band = own._exact_band(width)
        assert all(band[i, width - 1 + j - i] == gram[i, j] for i, j in np.ndindex(gram.shape))
        assert np.array_equal(own._machine_band(width, 0), band)
        truths = [max(abs(gram[i, list(p)]).sum() for p in patterns if i in p) for i in range(width)]
        assert np.greater_equal(sensitivity._row_bounds(band, schedule), truths).all()
        assert sensitivity._searched(band, schedule)[:2] == sums(matrix, patterns)
        with monkeypatch.context() as patch:
            patch.setattr(sensitivity, "_MOST_EXACT_PRODUCTS", 0)
            assert np.greater_equal(sensitivity._row_bounds(band, schedule), truths).all()
        assert own._reached(patterns[-1]) in range(
            (matrix[:, patterns[-1]] ** 2).sum(), sums(matrix, patterns[-1:])[0] + 1
        )


@SEEDS
@pytest.mark.parametrize("limit", [None, "_MOST_SEARCHED", "_MOST_EXACT_PRODUCTS", "_MOST_CELLS"])
def test_each_route_encloses_the_sums_of_every_pattern(seed, limit, monkeypatch):
    if limit:
        monkeypatch.setattr(sensitivity, limit, 0)
    for column, schedule, patterns in cases(seed, 8):
        # Shifting drops the low bits, which are all set.
        matrix = np.tril(toeplitz(column)).astype(object) * (2**70 + 2**46 - 1)
        (signed, absolute), (lower, upper) = sums(matrix, patterns), entries(matrix, schedule).bounds()
        assert lower <= signed <= absolute <= upper and (limit or (lower, upper) == (signed, absolute))
        assert upper <= schedule.most * lower and (
            limit != "_MOST_EXACT_PRODUCTS" or upper < 1.001 * absolute
        )


@SEEDS
@pytest.mark.parametrize("expanded", [0, 99])
def test_a_toeplitz_matrix_from_its_first_column(seed, expanded, monkeypatch):
    monkeypatch.setattr(sensitivity, "_MOST_EXPANDED", expanded)
    for column, schedule, patterns in cases(seed, 20):
        matrix, short = np.tril(toeplitz(column)), np.trim_zeros(column, "b").tolist()
        for sign in (1, -1):
            total = matrix[:, schedule.earliest] @ sign ** np.arange(schedule.most)
            assert sensitivity._earliest_sum(short, schedule, sign) == total @ total
        truths, found = sums(matrix, patterns), sensitivity._toeplitz_bounds(short, schedule)
        assert found == truths if expanded else found[0] <= truths[0] <= truths[1] <= found[1]
        assert found[1] <= schedule.most**2 * (column @ column)
        read = Matrix.read(matrix / 10)
        assert read.first_column() == Numbers.read(column / 10, "")
        both = sensitivity.matrix_sensitivity.__wrapped__(read, schedule)
        assert both == tuple(Fraction(int(own), 100) for own in truths)


@pytest.mark.parametrize(
    "rows",
    [
        [[1, 0], [2, 3]],
        [[1, 1], [0, 1]],
        [[1, 0], [2, 0]],
        [[1, 0], [2, 1], [0, 0]],
        [[1, 1], [1, 0]],
        [[0, 1], [0, 0], [0, 0], [1, 0], [0, 2]],
        [[0, 2], [0, 1]],
        [[1, 0, 0], [0, 0, 0], [0, 1, 1]],
    ],
)
def test_other_matrices_have_no_such_column(rows):
    assert Matrix.read(rows).first_column() is None
    assert (
        sensitivity.matrix_sensitivity(Matrix.read(rows), Schedule(len(rows[0]), 1, 1))
        == ((np.array(rows) ** 2).sum(0).max(),) * 2
    )


def test_small_entries_whose_sensitivity_has_two_ends():
    matrix = Matrix.read(np.array([[1, -1, 0], [0, 1, -1], [-1, 0, 1]], np.float32) / 10)
    assert sensitivity.matrix_sensitivity(matrix, Schedule(3, 3, 1)) == (Fraction("0.08"), Fraction("0.12"))


def test_a_narrow_band_with_columns_of_very_different_sizes(monkeypatch):
    for limit in ("_MOST_SEARCHED", "_MOST_EXACT_PRODUCTS"):
        monkeypatch.setattr(sensitivity, limit, 0)
    matrix = np.tril(toeplitz([1, 1, 0, 0, 0])).astype(object) * [2**60, 2**60, 2**60, 0, 1]
    own, truth = entries(matrix, Schedule(5, 5, 1)), sums(matrix, every_pattern(5, 5, 1))[1]
    assert truth <= own.bounds()[1] < 1.001 * truth
    assert sensitivity._row_bounds(own._exact_band(2), own.schedule) == abs(matrix.T @ matrix).sum(0).tolist()


def test_a_matrix_of_zeros_leaks_nothing():
    once = Schedule(1, 1, 1)
    assert sensitivity.matrix_sensitivity(Matrix.read([[0]]), once) == (0, 0)
    assert sensitivity.toeplitz_sensitivity(Numbers.read([0], ""), once) == (0, 0)


@pytest.mark.parametrize(
    ("values", "exact"),
    [
        ([0.1, -2.5e-7, 123456.78901234567, 0.0], ["0.1", "-2.5e-7", "123456.78901234567", 0]),
        ([1.2345678901234567e-5, 3.0], ["1.2345678901234568e-05", 3]),
        (["1/3", 2, "-0.7"], ["1/3", 2, "-0.7"]),
        (["1e400", "0.5"], ["1e400", "0.5"]),
        ([0.5, 2**53 + 1], ["0.5", 2**53 + 1]),
        (np.array([2**53 + 1]), [2**53 + 1]),
        (np.array([2**53 + 1, 3]), [2**53 + 1, 3]),
        (np.array([0.1], np.float32), ["0.1"]),
        ([0, 0], [0, 0]),
    ],
)
def test_numbers_are_held_exactly(values, exact):
    scaled = Numbers.read(values, "").scaled()
    assert not scaled.rounded and list(scaled.integers * scaled.unit) == list(map(Fraction, exact))


def test_numbers_with_a_long_denominator_are_off_by_less_than_a_unit(monkeypatch):
    monkeypatch.setattr(matrices, "_MOST_BITS", 0)
    values = [Fraction(-5, 3**200), Fraction(1, 7**100), Fraction(2, 7**100)]
    scaled = Numbers.read(values, "").scaled()
    assert (
        scaled.rounded
        and max(abs(scaled.integers * scaled.unit - values)) < scaled.unit < values[1] / 10**100
    )


def test_matrices_are_equal_only_if_all_their_entries_are():
    forms = [
        [[1, 2], [0, 0]],
        [[1, 3], [0, 0]],
        [[1, 0], [0, 2]],
        [[1, 0], [2, 0]],
        [[1, 2]],
        [["1/3", 2], [0, 0]],
        [["1/7", 2], [0, 0]],
    ]
    for first, second in product(forms, repeat=2):
        assert (Matrix.read(first) == Matrix.read(second)) == (first is second)
    listed = {"shape": [2, 3], "rows": [1, 0, 1, 0], "columns": [2, 1, 0, 0], "values": [7, 5, 3, 0]}
    read = Matrix.read(listed)
    assert read == Matrix.read([[0, 5, 0], [3, 0, 7]]) != 1 and read.values != 1
    assert read == Matrix.read(sparse.csr_array([[0, 5, 0], [3, 0, 7]]))
    with pytest.raises(InputError, match="list of numbers"):
        Numbers.read("12", "")
    assert [own.tolist() for own in (read.rows, read.columns, read.values.array)] == [
        [1, 0, 1],
        [0, 1, 2],
        [3, 5, 7],
    ]


@pytest.mark.parametrize(("steps", "parts"), [(7, 3), (6, 3), (3, 3), (4, 1)])
def test_the_norms_of_each_round(steps, parts):
    column = [2, 1, 3][:parts]
    banded = np.tril(toeplitz(column + [0] * (steps - parts)))
    uneven = banded * [1, 5, 2, 3, 1, 4, 2][:steps]
    for given, matrix in ((Numbers.read(column, ""), banded), (Matrix.read(uneven), uneven)):
        norms = (matrix**2).sum(0).tolist()
        rounds = [norms[start : start + parts] for start in range(0, steps, parts)]
        groups = [own for own in (rounds[:-1], rounds[-1:]) if own]
        truths = [((min(r[0] for r in own), max(map(max, own))), len(own)) for own in groups]
        assert sensitivity.round_norms.__wrapped__(given, steps, parts) == truths


def tree_sum(steps, pattern):
    nodes = [(height, step >> height) for step in pattern for height in range(steps.bit_length())]
    return sum(nodes.count(node) for node in nodes if (node[1] + 1) << node[0] <= steps)


@pytest.mark.parametrize("gap", [1, 2, 3, 5])
def test_the_search_of_a_tree_finds_the_best_sum_for_each_overhang(gap):
    for steps, count in product((1, 4, 7, 8, 11), range(1, 5)):
        patterns = [own for own in every_pattern(steps, count, gap) if len(own) == count]
        totals = {own: tree_sum(steps, own) for own in patterns}
        for start in range(gap):
            truth, record = {}, -1
            for overhang in range(gap):
                fits = [
                    total
                    for own, total in totals.items()
                    if start <= own[0] and own[-1] + gap <= steps + overhang
                ]
                if max(fits, default=-1) > record:
                    truth[overhang] = record = max(fits)
            assert trees._Search(gap).front(steps, count, start) == truth
        if patterns:
            schedule, best = Schedule.of(steps, count, gap), max(totals.values())
            assert trees._earliest_sum(schedule) == totals[tuple(schedule.earliest)]
            assert best <= trees.packed_sum(steps, count, gap) <= (best if gap < 3 else 1.5 * best)


@pytest.mark.parametrize(("steps", "most", "gap", "truth"), [(9, 3, 4, 11), (25, 9, 3, 88), (43, 7, 7, 66)])
def test_a_search_that_is_cut_short_encloses_the_best_sum(steps, most, gap, truth, monkeypatch):
    """The truths are those of test_correlated.py's search."""
    schedule = Schedule.of(steps, most, gap)
    assert trees.tree_sensitivity.__wrapped__(schedule) == (truth, truth)
    monkeypatch.setattr(trees, "MOST_WORK", 0)
    lower, upper = trees.tree_sensitivity.__wrapped__(schedule)
    assert lower <= truth <= upper
