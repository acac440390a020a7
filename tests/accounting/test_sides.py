"""Which number goes to which end of an answer. The accountant's own answers are replaced by made-up ones."""

import math
from dataclasses import replace
from fractions import Fraction as F
from types import SimpleNamespace

import pytest
from flint import arb

from symdp import GDP, ZCDP, ApproxDP, Gaussian, compose
from symdp.accounting import sides
from symdp.accounting.engine.bracket import SMALLEST_DELTA, Bounds
from symdp.accounting.laws.normal import Normal
from symdp.accounting.sides import Query
from symdp.mechanisms.base import Aim

EPSILON, DELTA = Query("epsilon", F(1, 1000), "both", 6), Query("delta", F(1), "both", 6)
LOOSE = SimpleNamespace(tight=False, tight_alone=False, excess=lambda: math.inf)


def both(bounds):
    return bounds.lower, bounds.upper


def between(lower, upper, method=""):
    return Bounds(F(lower), F(upper), method)


def leaking(leak):
    return SimpleNamespace(laws=[leak])


@pytest.mark.parametrize(
    ("direction", "adds"), [("remove", [False]), ("add", [True]), ("both", [False, True])]
)
def test_the_directions_that_count(direction, adds):
    query = Query("delta", F(1), direction, 6)
    assert (query.directions(False), query.directions(True)) == (adds, [False])


def test_a_query_asks_the_solver_for_its_own_quantity():
    pure = sides.composition_of(ApproxDP(2, "0.001").repeat(1))
    assert both(EPSILON.put_to(pure)) == (2, 2)
    assert both(Query("delta", F(3), "both", 6).put_to(pure)) == (F(1, 1000), F(1, 1000))


def test_each_step_is_counted_once(monkeypatch):
    monkeypatch.setattr(sides, "converted_pair", lambda moments: Normal(F(5)))
    plan = compose(Gaussian(1).repeat(3), ZCDP(1).repeat(2))
    assert sides.composition_of(plan).laws == [(Normal(F(8)), 1)]
    monkeypatch.setattr(sides, "summed", lambda bounds: sorted(count for _, count in bounds))
    assert sides.moments_of(compose(ZCDP(1).repeat(2), ApproxDP(1, "0.1").repeat(7))) == [2, 7]
    assert sides._laws(None, 3) == [] and sides._laws("law", 3) == [("law", 3)]
    assert sides._laws((("law", 2),), 3) == [("law", 6)]


@pytest.mark.parametrize(
    ("query", "remove", "add", "expected"),
    [
        (DELTA, arb(0.25, 0.125), arb(0.125), (0.125, 0.375)),
        (DELTA, arb(0), arb(1, 0.5), (0.5, 1)),
        (DELTA, arb(0, 0.25), arb(0), (0, 0.25)),
        (EPSILON, arb(3, 1), arb(-1), (2, 4)),
        (EPSILON, arb(-2), arb(-1), (0, 0)),
        (EPSILON, arb(1), arb.nan(), (math.inf, math.inf)),
        (Query("epsilon", F(1), "both", 6), arb(1), arb(1), (0, 0)),
    ],
)
def test_renyi_bounds_give_the_worse_direction(monkeypatch, query, remove, add, expected):
    def conversion(moments, is_add, digits):
        return SimpleNamespace(**{query.quantity: lambda *_: add if is_add else remove})

    monkeypatch.setattr(sides, "Conversion", conversion)
    assert both(sides._renyi_route(SimpleNamespace(symmetric=False), query)(False)) == pytest.approx(expected)


def test_a_tiny_delta_is_floored_on_every_route(monkeypatch):
    tiny = SimpleNamespace(delta=lambda *_: arb(10) ** -200_000, guarantee=lambda *_: SMALLEST_DELTA / 2)
    monkeypatch.setattr(sides, "Conversion", lambda *_: tiny)
    assert sides._renyi_route(SimpleNamespace(symmetric=True), DELTA)(False).upper == SMALLEST_DELTA
    assert sides._by_wrapper(tiny, DELTA).upper == SMALLEST_DELTA


def test_a_wrapper_gives_the_worse_direction():
    step = SimpleNamespace(guarantee=lambda quantity, given, add, digits: F(digits + add))
    assert both(sides._by_wrapper(step, EPSILON)) == (9, 9)


def test_the_least_guarantee_of_all_routes_is_taken(monkeypatch):
    monkeypatch.setattr(Query, "put_to", lambda query, composition: between(3, 4, "pairs"))
    assert sides.proved(compose(Gaussian(1)), EPSILON) == between(3, 4, "pairs")
    assert sides.proved(compose(Gaussian(1)), EPSILON, between(1, 2)) == between(1, 2)
    plan = compose(ZCDP(1))
    assert sides.proved(plan, EPSILON, between(1, 9, "a"), between(5, 6, "b")) == between(1, 6, "b")
    monkeypatch.setattr(sides, "converted_pair", lambda moments: Normal(F(5)))
    plan = compose(ZCDP(1), ApproxDP(1, "1e-9"))
    assert sides.proved(plan, EPSILON, renyi=between(2, "3.5", "b")) == between(2, "3.5", "b")
    assert sides.proved(plan, EPSILON, renyi=between(5, 6, "b")) == between(3, 4, "pairs")


def test_attained_choices_are_composed_rank_by_rank():
    def step(*variances):
        return type("Step", (), {"moments": lambda: None, "attained": lambda *_: [*map(Normal, variances)]})

    plan = SimpleNamespace(
        condensed=lambda: [(step(F(1), F(2), F(3)), 1), (step(F(10), F(20)), 2), (step(), 1)]
    )
    found = [
        own.laws for own in sides.attained_compositions(plan, Aim(F(1), F(0), "remove", 5, plan, "delta"))
    ]
    assert found == [[(Normal(F(variance)), 1)] for variance in (21, 42, 43)]


@pytest.mark.parametrize(("query", "point"), [(EPSILON, (9, F(1, 1000))), (DELTA, (1, 9))])
def test_the_greatest_attained_leak_is_taken(monkeypatch, query, point):
    def attained(plan, aim):
        assert (aim.epsilon, aim.delta) == point
        return leaks

    monkeypatch.setattr(sides, "attained_compositions", attained)
    monkeypatch.setattr(Query, "put_to", lambda query, composition: composition.laws[0])
    plan, leaks = compose(GDP(1)), [leaking(own) for own in (between(1, 5), between(3, 4), between(0, 2))]
    assert both(sides.reached(plan, query, between(8, 9))) == (3, 5)
    leaks = []
    assert both(sides.reached(plan, query, between(8, 9))) == (0, 0)


@pytest.mark.parametrize(("tight", "lower"), [(True, 6), (False, 2)])
def test_a_group_attains_what_one_record_does_and_not_its_guarantee(monkeypatch, tight, lower):
    single = SimpleNamespace(tight=tight, tight_alone=False, alone=True)
    monkeypatch.setattr(sides, "ungrouped", lambda plan: single)
    monkeypatch.setattr(
        sides, "attained_compositions", lambda plan, aim: [leaking(2 if plan is single else 1)]
    )
    monkeypatch.setattr(Query, "put_to", lambda query, leak: between(*leak.laws * 2))
    monkeypatch.setattr(sides, "proved", lambda plan, query: between(6, 7))
    assert sides.reached(LOOSE, EPSILON, between(8, 9)).lower == lower


@pytest.mark.parametrize(
    ("tight", "alone", "leak", "expected"),
    [
        (True, True, 1, (3, 4, True, None)),
        (False, False, 1, (1, 4, False, (3, 4))),
        (False, True, 1, (1, 4, False, (3, 4))),
        (False, True, 4, (4, 4, True, None)),
        (False, False, 4, (4, 4, False, (3, 4))),
    ],
)
def test_an_answer_runs_from_the_leak_to_the_guarantee(monkeypatch, tight, alone, leak, expected):
    monkeypatch.setattr(sides, "proved", lambda plan, query: between(3, 4))
    monkeypatch.setattr(sides, "reached", lambda plan, query, guarantee: between(leak, 5))
    found = sides.answer(SimpleNamespace(tight=tight, tight_alone=alone, excess=LOOSE.excess), EPSILON)
    assert (*both(found), found.tight, found.bound and both(found.bound)) == expected


@pytest.mark.parametrize("depth", [5, 100, 1000, 5000])
def test_a_delta_far_below_another_is_not_followed_down(monkeypatch, depth):
    deltas, asked = {"tiny": F(1, 10**90_000), "best": F(1, 10**depth)}, []

    def put_to(query, composition):
        [name] = composition.laws
        asked.append((name, query.enough))
        return between(0, query.enough) if deltas[name] <= query.enough else between(*[deltas[name]] * 2)

    monkeypatch.setattr(Query, "put_to", put_to)
    found = sides._greatest(map(leaking, deltas), DELTA, between(1, 1), between(0, 0))
    assert found.lower == deltas["best"]
    assert (("tiny", 0) in asked) == (depth > max(sides._RANKING_DEPTHS))


def test_a_route_is_followed_only_until_it_is_proved_to_lose(monkeypatch):
    asked = []
    monkeypatch.setattr(Query, "put_to", lambda query, composition: asked.append(query) or between(7, 9))
    monkeypatch.setattr(sides, "converted_pair", lambda moments: Normal(F(5)))
    plan = compose(ZCDP(1), ApproxDP(1, "1e-9"))
    assert sides.proved(plan, EPSILON, renyi=between(5, 6, "b")) == between(5, 6, "b")
    [query] = asked
    assert (query.digits, query.slack(F(6), F(9)), query.slack(F("5.9"), F(9))) == (6, math.inf, 0)


@pytest.mark.parametrize(("enough", "expected"), [(6, (0, 6)), (5, (3, 4))])
def test_a_guarantee_that_is_enough_spares_the_other_routes(monkeypatch, enough, expected):
    monkeypatch.setattr(Query, "put_to", lambda query, composition: between(3, 4))
    monkeypatch.setattr(sides, "converted_pair", lambda moments: Normal(F(5)))
    plan, query = compose(ZCDP(1), ApproxDP(1, "1e-9")), replace(EPSILON, enough=F(enough))
    assert both(sides.proved(plan, query, renyi=between(5, 6))) == expected


def test_a_lower_end_is_narrowed_in_proportion_to_its_gap(monkeypatch):
    asked = []
    monkeypatch.setattr(sides, "proved", lambda plan, query: between(10, 10))
    monkeypatch.setattr(sides, "attained_compositions", lambda plan, aim: map(leaking, "aba"))
    monkeypatch.setattr(sides, "ungrouped", lambda plan: plan)
    monkeypatch.setattr(Query, "put_to", lambda query, composition: asked.append(query) or between(3, 4))
    assert both(sides.answer(LOOSE, EPSILON)) == (3, 10)
    first, second = (query.slack for query in asked)
    assert first(F(2), F(3)) == F("2e-4") and second(F(2), F(3)) == math.inf
    near = F("9.9999999")
    assert (first(near, math.inf), first(F(9), math.inf)) == (math.inf, 0)
    assert sides._beside(F(10), True)(near, math.inf) == 0
    for slack in (first, second):
        assert (slack(F(9), F("9.999")), slack(F(9), F(11))) == (F("1e-5"), 0)


def test_a_lower_end_at_the_guarantee_spares_the_other_choices(monkeypatch):
    monkeypatch.setattr(Query, "put_to", lambda query, composition: between(*composition.laws * 2))
    query = replace(EPSILON, slack=sides._beside(F(10), False))
    for first, found in (("9.9999999", "9.9999999"), ("9.9", 10)):
        leaks = map(leaking, (first, 10))
        assert sides._greatest(leaks, query, between(10, 10), between(0, 0)).lower == F(found)


@pytest.mark.parametrize(
    ("guess", "renyi", "expected", "proofs"),
    [(9, 9, (5, 5), 0), (4, 4, (4, 4), 1), (4, 9, (5, 5), 1), (5, "5.001", (5, 5), 1), (5, 3, (3, 3), 1)],
)
def test_a_guess_at_the_renyi_route_saves_its_proof_and_is_never_the_answer(
    monkeypatch, guess, renyi, expected, proofs
):
    def route(guessing):
        asked.append(guessing)
        return between(*[guess if guessing else renyi] * 2)

    def put_to(query, composition):
        return between(5, 20 if query.slack(F(5), F(20)) else 5)

    asked = []
    monkeypatch.setattr(sides, "_renyi_route", lambda *_: route)
    monkeypatch.setattr(Query, "put_to", put_to)
    monkeypatch.setattr(sides, "converted_pair", lambda moments: Normal(F(1)))
    assert both(sides.proved(compose(ZCDP(1), ApproxDP(1, "1e-9")), EPSILON)) == expected
    assert asked.count(False) == proofs


def test_a_renyi_route_in_closed_form_is_proved_at_once(monkeypatch):
    monkeypatch.setattr(sides, "_renyi_route", lambda *_: lambda guess: between(1, 1 if guess else 30))
    assert sides.proved(ZCDP(1).repeat(2), EPSILON).upper == 30
