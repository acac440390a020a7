"""The two sides of an answer: the guarantee that is proved, and the leak that some mechanism reaches.

For a tight plan they are one number. For any other, the truth lies between them.

A guarantee can be proved along two routes. Pairs compose as pairs, and Renyi bounds by adding up. Each step
can be put in either form at some loss, so the routes differ in which steps are added up before their sum is
converted to a pair: those that have no other form, all that have a closed one, or every step.

Only the best route gets all the digits. The search for any other stops once it is proved to lose, and that
for a lower end once it is narrow beside the gap that remains.
"""

import math
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass, replace
from fractions import Fraction
from functools import cache, partial
from typing import Literal, Protocol, TypeAlias, runtime_checkable

from symdp.accounting.engine.bracket import DeltaBracket
from symdp.accounting.engine.composition import Composition
from symdp.accounting.engine.search.floors import log_floor
from symdp.accounting.engine.search.rounds import Slack, log_of
from symdp.accounting.engine.search.tilts import chernoff_window
from symdp.accounting.engine.solve import Bounds, Solver, floored, larger
from symdp.accounting.laws.base import Law
from symdp.accounting.laws.conversion import Conversion, converted_pair, likely_tilt, working_bits
from symdp.accounting.laws.moments import Moments, OfLaw, summed
from symdp.accounting.laws.offers import FARTHEST
from symdp.mechanisms.base import Aim, Attained, Composable, Mechanism, Plan, as_plan
from symdp.mechanisms.group import Group, ungrouped
from symdp.numeric.balls import ends, precision
from symdp.numeric.exact import Extended
from symdp.numeric.results import Enclosure

Quantity = Literal["epsilon", "delta"]
_Steps: TypeAlias = Sequence[tuple[Mechanism, int]]

_RANKING_DEPTHS = (30, 300, 3000)  # powers of ten below the guarantee; the cost of a look grows with them
_APART_DIGITS = 12  # of a lower end that stays apart from the guarantee, however many digits it has
_GAP_SHARE = Fraction(1, 100)  # of its distance from the guarantee, that a lower end may fall short by
_ROUGH = Fraction(1, 10**4)  # of a value that is far from the guarantee; a first look usually gives this
_CLOSE = Fraction(1, 10**7)  # a lower end this near the guarantee leaves another direction nothing to gain
_PATIENCE = 0.5  # modelled seconds for the last digits of a lower end, which the user did not ask for
_NEARLY = Fraction(9, 10)  # of its guarantee: a group that attains this much need not try one record
_DOUBT = Fraction(1, 1000)  # of a guess at the Renyi route, which is usually right to seven digits
_SPARE_DIGITS = 2  # so that two ends which meet in theory have the digits together
_NOTHING = Bounds(Fraction(0), Fraction(0), "")


@dataclass(frozen=True)
class Query:
    """``quantity`` at the ``given`` value of the other one.

    Any interval whose upper end is at most ``enough`` will do, and so will one within the ``slack``.
    Once a few digits are known, a curve for more may take ``patience`` modelled seconds.
    An epsilon is first sought below the ``ceiling``, which is a hint and proves nothing.
    """

    quantity: Quantity
    given: Extended
    direction: str
    digits: int
    enough: Extended = Fraction(0)
    slack: Slack | None = None
    patience: float = math.inf
    ceiling: Extended = math.inf

    def put_to(self, composition: Composition) -> Bounds:
        """The answer for one composition of pairs."""
        return self.asked_of(self.solver(composition))

    def solver(self, composition: Composition) -> Solver:
        """A solver for this query, which keeps the curves that it builds."""
        return Solver(composition, self.direction, self.digits, self.slack, self.patience)

    def asked_of(self, solver: Solver) -> Bounds:
        """The answer of such a solver."""
        if self.quantity == "delta":
            return solver.delta(self.given, self.enough)
        return solver.epsilon(Fraction(self.given), Fraction(min(self.enough, FARTHEST)), self.ceiling)

    def point(self, value: Extended) -> tuple[Extended, Extended]:
        """Epsilon and delta, if the answer has this value."""
        return (self.given, value) if self.quantity == "delta" else (value, self.given)

    def sated_by(self, lower: Extended) -> bool:
        """Whether this lower end will do, whatever the upper one is."""
        return lower == math.inf or (self.slack is not None and self.slack(lower, math.inf) == math.inf)

    def if_above(self, least: Extended) -> "Query":
        """The same, for an answer that is of use only if it exceeds ``least``."""
        return replace(self._unless(lambda _, upper: upper <= least), enough=max(self.enough, least))

    def if_below(self, most: Extended) -> "Query":
        """The same, for an answer that is of use only if it is less than ``most``."""
        return self._unless(lambda lower, _: most <= lower)

    def _unless(self, useless: Callable[[Extended, Extended], bool]) -> "Query":
        def slack(lower: Extended, upper: Extended) -> Extended:
            return math.inf if useless(lower, upper) else self.slack(lower, upper) if self.slack else 0

        return replace(self, slack=slack)

    def directions(self, symmetric: bool) -> list[bool]:
        """For each direction that counts, whether it is add."""
        return (
            [False]
            if symmetric
            else {"remove": [False], "add": [True], "both": [False, True]}[self.direction]
        )


@runtime_checkable
class _Wrapper(Protocol):
    """A step around a plan, whose guarantee, if it runs alone, follows from one query to that plan."""

    def guarantee(self, quantity: str, given: Extended, add: bool, digits: int) -> Extended:
        """A value that is not below the true one."""


def _pairs(steps: _Steps, added: Iterable[Mechanism]) -> Composition:
    """The dominating pairs, with one for all the steps whose Renyi bounds are ``added`` up."""
    pool = set(added)
    laws = [(step.law(), count) for step, count in steps if step not in pool]
    if bounds := [(own, count) for step, count in steps if step in pool and (own := step.moments())]:
        laws.append((converted_pair(summed(bounds)), 1))
    return Composition((law, count) for law, count in laws if law is not None)


def composition_of(plan: Composable) -> Composition:
    """A composition of dominating pairs. Unless the plan is tight, it only bounds the leak."""
    steps = as_plan(plan).condensed()
    return _pairs(steps, (step for step, _ in steps if step.converted))


def moments_of(plan: Plan) -> Moments:
    """The best bound on the plan's Renyi divergences."""
    steps = [(step.moments(), step, count) for step, count in plan.condensed()]
    pairs = _pairs([(step, count) for own, step, count in steps if own is None], ())
    bounds = [(own, count) for own, _, count in steps if own is not None]
    return summed([*bounds, *((OfLaw(law), count) for law, count in pairs.laws)])


def _renyi_route(moments: Moments, query: Query) -> Callable[[bool], Bounds]:
    """A function that gives the answer by Renyi bounds or, for True, what floats expect of it."""
    conversion = cache(lambda add: Conversion(moments, add, query.digits))

    def route(guess: bool) -> Bounds:
        best = _NOTHING
        if query.quantity == "epsilon" and query.given == 1:
            return replace(best, method="exact")
        with precision(working_bits(query.digits)):
            for own in map(conversion, query.directions(moments.symmetric)):
                if query.quantity == "delta":
                    found = [min(end, Fraction(1)) for end in ends(own.delta(query.given, guess))]
                else:
                    value = own.epsilon(Fraction(query.given), guess)
                    found = list(ends(value)) if value.is_finite() else [math.inf, math.inf]
                best = larger(best, Bounds(max(found[0], Fraction(0)), max(found[1], Fraction(0)), ""))
        best = replace(best, method="Renyi divergences")
        return floored(best) if query.quantity == "delta" else best

    return route


def _by_wrapper(step: _Wrapper, query: Query) -> Bounds:
    digits = query.digits + _SPARE_DIGITS
    value = max(step.guarantee(query.quantity, query.given, add, digits) for add in query.directions(False))
    found = Bounds(value, value, "curve of the inner plan")
    return floored(found) if query.quantity == "delta" else found


def proved(plan: Plan, query: Query, pair: Bounds | None = None, renyi: Bounds | None = None) -> Bounds:
    """Bounds on the least guarantee that symdp can prove. Only the upper end bounds the truth.

    A caller may have the answers already: ``pair`` for the dominating pairs, and ``renyi`` by Renyi bounds.
    """
    if plan.tight:
        return pair or query.put_to(composition_of(plan))
    steps = plan.condensed()
    bounds = {step: own for step, _ in steps if (own := step.moments())}
    found = [pair] if pair else []
    converted = {step for step in bounds if step.converted}
    pools = [] if pair else [converted]
    quick = {step for step, own in bounds.items() if own.quick}
    # One step whose pair is attained at every point can only lose by a conversion.
    lone = [(step.tight_alone, count) for step, count in steps if step in quick] == [(True, 1)]
    if quick != converted and (converted or not lone):
        pools.append(quick)
    if isinstance(only := plan.alone, _Wrapper):
        found.append(_by_wrapper(only, query))
        # The step's pair is drawn above this curve, but for Poisson sampling in the add direction.
        pools = pools if query.direction == "add" else []
    # With every step in it, a pool's pair is drawn above the Renyi route.
    routes = [cache(partial(_pairs, steps, pool)) for pool in pools if len(pool) < len(steps)]
    if not bounds or renyi:
        return _least(_with_pairs([*found, renyi] if bounds and renyi else found, routes, query))
    by_renyi = _renyi_route(moments := moments_of(plan), query)
    if moments.quick or (guess := by_renyi(True).upper) <= query.enough:
        return _least(_with_pairs([*found, by_renyi(False)], routes, query))
    # Proving M costs more than guessing it, so the other routes first race against the guess.
    raced = _with_pairs(found, routes, query, guess)
    if raced and _least(raced).upper < guess * (1 - _DOUBT):
        return _least(raced)
    renyi = by_renyi(False)
    if renyi.upper > guess * (1 + _DOUBT) or any(guess <= own.lower < renyi.upper for own in raced):
        return _least(_with_pairs([*found, renyi], routes, query))  # a route was dropped too soon
    return _least([renyi, *raced])


def _with_pairs(
    found: list[Bounds], routes: Sequence[Callable[[], Composition]], query: Query, rival: Extended = math.inf
) -> list[Bounds]:
    """The answers so far, and that of each route for as long as it could be below them and the ``rival``."""
    if len(routes) > 1 and query.quantity == "epsilon" and 0 < query.given < 1 and not query.enough:
        routes = sorted(routes, key=lambda route: _likely_epsilon(route(), query))
    for route in routes:
        if not found and rival == math.inf:
            found = [query.put_to(route())]
        elif (least := min([rival, *(own.upper for own in found)])) <= query.enough:
            return [replace(own, lower=Fraction(0)) for own in found]
        elif not _far_above(route(), query, least):
            found = [*found, query.if_below(least).put_to(route())]
    return found


def _likely_epsilon(composition: Composition, query: Query) -> Fraction:
    """A Chernoff bound in floats. The route that it favours goes first, so that a loser needs few digits."""
    sides = query.directions(composition.symmetric) if composition.laws else []
    return max(
        (chernoff_window(composition, add, log_of(query.given))[1] for add in sides), default=Fraction(0)
    )


def _far_above(composition: Composition, query: Query, rival: Extended) -> bool:
    """Whether floats alone show that the answer exceeds the ``rival``."""
    epsilon, delta = query.point(rival)
    return epsilon < FARTHEST and any(
        log_floor(composition, add, float(epsilon)) > log_of(delta)
        for add in query.directions(composition.symmetric)
    )


def _least(found: Sequence[Bounds]) -> Bounds:
    """Bounds on the least of several numbers."""
    return replace(min(found, key=lambda own: own.upper), lower=min(own.lower for own in found))


def _laws(choice: Attained, count: int) -> list[tuple[Law, int]]:
    if choice is None:
        return []
    return [(law, own * count) for law, own in choice] if isinstance(choice, tuple) else [(choice, count)]


def attained_compositions(plan: Plan, aim: Aim) -> Iterator[Composition]:
    """Compositions that mechanisms within the model attain: each step's first choice, then its second..."""
    steps = plan.condensed()
    if any(step.moments() for step, _ in steps):
        log_delta = log_of(aim.delta) if aim.quantity == "epsilon" and aim.delta else None
        aim = replace(aim, tilt=likely_tilt(moments_of(plan), float(min(aim.epsilon, FARTHEST)), log_delta))
    known: dict[tuple[Mechanism, bool], Sequence[Attained]] = {}
    # Neither way to aim a test is always the better one.
    both = any(_wraps(step) for step, _ in steps) and not aim.plan.alone
    for jointly in (True, False) if both else (False,):
        choices = []
        for step, count in steps:
            if (key := (step, jointly and _wraps(step))) not in known:
                known[key] = step.attained(replace(aim, jointly=key[1]), count) or (None,)
            choices.append((known[key], count))
        for rank in range(max((len(laws) for laws, _ in choices), default=1)):
            yield Composition(
                own for laws, count in choices for own in _laws(laws[min(rank, len(laws) - 1)], count)
            )


def _wraps(step: Mechanism) -> bool:
    """Whether the step samples or selects a plan, perhaps for a group."""
    inside = step.mechanisms.steps if isinstance(step, Group) else ()
    return isinstance(step, _Wrapper) or any(_wraps(own) for own, _ in inside)


def _greatest(compositions: Iterable[Composition], query: Query, guarantee: Bounds, best: Bounds) -> Bounds:
    """The greatest leak of the compositions, or ``best``. Each is followed only while it could exceed that.

    One delta may be so far below the others that its digits take minutes. So all are followed down together,
    in stages, and only until one of them is found.
    """
    if query.sated_by(best.lower):
        return best
    distinct = {tuple(own.laws): own for own in compositions}.values()
    depths = _RANKING_DEPTHS if query.quantity == "delta" and len(distinct) > 1 else ()
    for floor in (*(guarantee.upper / 10**depth for depth in depths), Fraction(0)):
        found = best
        for composition in distinct:
            if query.sated_by(found.lower):
                return found
            least = max(floor, found.lower)
            found = larger(found, (query.if_above(least) if least else query).put_to(composition))
        if found.lower >= floor:
            break
    return found


def _beside(guarantee: Extended, meet: bool) -> Slack:
    """The slack of a lower end. It shrinks with the gap, so ends that can ``meet`` still do."""

    def slack(lower: Extended, upper: Extended) -> Extended:
        if upper == math.inf and not meet and guarantee <= lower * (1 + _CLOSE):
            return math.inf
        return min((guarantee - upper) * _GAP_SHARE, lower * _ROUGH) if upper < guarantee else 0

    return slack


def reached(plan: Plan, query: Query, guarantee: Bounds, best: Bounds = _NOTHING) -> Bounds:
    """Bounds on the greatest leak known to be attained. Only the lower end bounds the truth.

    A caller may know one already, and give it as ``best``.
    """
    query = query if plan.tight_alone else replace(query, digits=min(query.digits, _APART_DIGITS))
    aim = Aim(*query.point(guarantee.upper), query.direction, query.digits, plan, query.quantity)
    best = _greatest(attained_compositions(plan, aim), query, guarantee, best)
    # One record is a group too, and its own guarantee is the best aim for what it attains.
    if best.lower < _NEARLY * guarantee.upper and (single := ungrouped(plan)) != plan:
        # An aim need not be the least guarantee, whose pairs may take long to draw.
        by_moments = not (single.tight or single.alone) and any(
            step.moments() for step, _ in single.condensed()
        )
        own = (
            _renyi_route(moments_of(single), query)(True)
            if by_moments
            else proved(single, query.if_above(best.lower))
        )
        if own.upper > best.lower:
            best = larger(best, own) if single.tight else reached(single, query, own, best)
    return best


def _nearly_tight(solver: Solver, query: Query, guarantee: Bounds, excess: Extended) -> Extended | None:
    """A lower end from the curves of the guarantee itself, if the plan's ``excess`` is too small to show."""
    hair = Fraction(1, 10 ** (query.digits + _SPARE_DIGITS))
    if query.quantity == "delta":
        return guarantee.lower - excess if excess <= hair * guarantee.lower else None
    if not 0 < guarantee.lower < math.inf:
        return None
    epsilon = Fraction(guarantee.lower) * (1 - hair)
    for side in solver.directions:
        if side.prover.proof:
            bracket = DeltaBracket(side.prover, epsilon)
            bracket.look()
            if bracket.bounds.lower - excess > query.given:
                return epsilon
    return None


def _both_sides(plan: Plan, query: Query) -> tuple[Extended, Bounds]:
    """An attained leak and the guarantee, for a plan that is not tight."""
    if (excess := plan.excess()) < 1:
        solver = query.solver(composition_of(plan))
        guarantee = query.asked_of(solver)
        if (leak := _nearly_tight(solver, query, guarantee, excess)) is not None:
            return leak, guarantee
    else:
        guarantee = proved(plan, query)
    patience = math.inf if plan.tight_alone else _PATIENCE
    query = replace(
        query, slack=_beside(guarantee.upper, plan.tight_alone), patience=patience, ceiling=guarantee.upper
    )
    return reached(plan, query, guarantee).lower, guarantee


def answer(plan: Plan, query: Query) -> Enclosure:
    """An enclosure of the truth, and with it that of the guarantee if the two may differ."""
    meet = not plan.tight and plan.tight_alone
    working = replace(query, digits=query.digits + _SPARE_DIGITS) if meet else query
    leak, guarantee = (None, proved(plan, working)) if plan.tight else _both_sides(plan, working)
    bound = Enclosure.between(guarantee.lower, guarantee.upper, query.digits, guarantee.method)
    bound = replace(bound, errors=guarantee.errors)
    if leak is None:
        return bound
    both = Enclosure.between(leak, bound.upper, query.digits, bound.method)
    # Ends that meet in theory but not here are reported as what they are: a leak and a guarantee.
    if meet and both.digits >= query.digits:
        return replace(both, errors=bound.errors)
    return replace(both, tight=False, bound=bound, errors=bound.errors)
