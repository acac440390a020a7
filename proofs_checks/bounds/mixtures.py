"""The bounds on the transform of a step between two mixtures of normals.

Sums are traced with three terms: a first, a last and one between. The code treats each term alike, and each
proof goes term by term or pair by pair.
"""

from itertools import combinations, pairwise
from typing import Any

import sympy
from sympy import I, Min, atan, cos, erfc, exp, log, oo, pi, sin, sinh, sqrt

from proofs_checks.bounds.steps import aliases, halved, logarithm, part, rooms, tested, trigonometric
from proofs_checks.bounds.tracing import Fake, Traced, paths, traced
from proofs_checks.theorems import (
    CALCULUS,
    CAUCHY,
    GAUSSIAN_INTEGRAL,
    HOLDER,
    INTEGRAL_TEST,
    JENSEN,
    NEYMAN_PEARSON,
    POISSON,
    TRIANGLE,
)
from symdp.accounting.laws import ratio
from symdp.accounting.laws.ratio import NormalRatio
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim

a, b, d, h, s, w, y, height = sympy.symbols("a b d h s w y S", positive=True)
c, k, m, t, value, x = sympy.symbols("c k m t v x", real=True)
Parts = dict[str, Any]

_WEIGHTS, _SLOPES = list(sympy.symbols("p_0:3", positive=True)), [m, m + a, m + a + b]
_TILTS = {"right": d, "between": -1 / (1 + d), "left": -1 - d}


def _terms(point: sympy.Expr) -> list[sympy.Expr]:
    return [weight * exp(slope * point) for weight, slope in zip(_WEIGHTS, _SLOPES, strict=True)]


def _damped(weights: Any, slopes: Any, reach: Any, centre: Any) -> Any:
    return ExpSum(weights, slopes).damped(reach, centre).weights


def _off_axis() -> Parts:
    (path,) = (own for own in paths(_damped, _WEIGHTS, _SLOPES, y, c) if len(own.facts) == len(_SLOPES))
    return {"weights": path.result, "rooms": rooms(path)}


@claim(
    "accounting.bound.mixture-off-axis",
    says="Up to a height, the damped sum stays below the modulus of a mixture's density ratio.",
    formula=r"\tilde U(x) \le |U(x + iy')|, \quad 0 \le y' \le y",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(_off_axis),
    mutations={
        "not damped": part("weights", lambda weights: _WEIGHTS),
        "half the angle": part("weights", lambda weights: [own.subs(y, y / 2) for own in weights]),
    },
)
def mixture_off_axis(damped: Parts) -> Check:
    # The modulus is at least the real part of U(x + iy') exp(-i c y'), where y' = s y. k is a term's turn.
    turns = [(slope - c) * y for slope in _SLOPES]
    return AllOf(
        Identity(
            damped["weights"], [weight * cos(turn) for weight, turn in zip(_WEIGHTS, turns, strict=True)]
        ),
        tested(damped["rooms"], *(pi / 2 - abs(turn) for turn in turns)),
        trigonometric(sympy.re(exp(m * (x + I * s * y) - I * c * s * y)), exp(m * x) * cos(s * (m - c) * y)),
        Inequality([0, cos(k)], [cos(k), cos(s * k)], over={k: (-pi / 2, pi / 2), s: [0, 1]}),
    )


def _argument(weights: Any, slopes: Any, point: Any, reach: Any) -> Any:
    return ExpSum(weights, slopes).argument(point, reach)


def _arguments() -> Parts:
    (path,) = paths(_argument, _WEIGHTS, _SLOPES, x, y)
    ends = [traced(_argument, _WEIGHTS, _SLOPES, end, y) for end in (-oo, oo)]
    return {"inside": path.result, "rooms": rooms(path), "ends": ends}


@claim(
    "accounting.bound.mixture-argument",
    says="The argument of a mixture's density ratio at the ends of a cell brackets it inside the cell.",
    formula=r"\arg U(a + iy) \le \arg U(x + iy) \le \arg U(b + iy), \quad a \le x \le b",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(_arguments),
    mutations={"ends swapped": part("ends", lambda ends: ends[::-1])},
)
def mixture_argument(found: Parts) -> Check:
    # Seen from the first term, each has turned by an angle between 0 and the last one's, which is below pi.
    # So has their sum. The slope of its argument is a sum over pairs of terms, divided by |U|^2.
    (angle,) = found["inside"].atoms(sympy.atan2)
    terms = list(zip(_terms(x), _SLOPES, strict=True))
    up, across = (sympy.Add(*(term * f((slope - m) * y) for term, slope in terms)) for f in (sin, cos))
    pairs = [
        one * other * (far - near) * sin((far - near) * y)
        for (one, near), (other, far) in combinations(terms, 2)
    ]
    return AllOf(
        Identity(found["ends"], [m * y, (m + a + b) * y]),
        Identity(
            [found["inside"] - angle, *angle.args], [m * y, up / sum(_terms(x)), across / sum(_terms(x))]
        ),
        tested(found["rooms"], pi - y * (a + b)),
        trigonometric(up.diff(x) * across - across.diff(x) * up, sum(pairs)),
        Inequality(0, a * sin(k), over={k: [0, pi]}),
    )


def _line(weights: Any, slopes: Any, *cell: Any) -> Any:
    return ExpSum(weights, slopes).line(*cell)


def _lines() -> Parts:
    """``line`` on each kind of cell, and ``_line`` for a positive and a negative power on each side."""
    cells = {"finite": (x, x + w), "left": (-oo, x), "right": (x, oo)}
    found: Parts = {
        (name, above): traced(_line, _WEIGHTS, _SLOPES, *cell, above)  # type: ignore[misc]
        for name, cell in cells.items()
        for above in (True, False)
    }
    curved = {"slopes": [0, 1], "line": lambda start, end, above: (value + (d if above else -d), k)}
    factors = [(curved, a), (curved, -b), ({"slopes": [m], "weights": [s]}, c)]
    for above in (True, False):
        found[f"sum {above}"] = traced(lambda own, side: TiltedDensity(own)._line(0, 1, side), factors, above)
    return found


def _lines_hold(lines: Parts, above: bool) -> Check:
    """log U is convex, as its curvature is a variance. The lines are chords, tangents and asymptotes."""
    terms, total = _terms(x), sympy.Add(*_terms(x))
    pairs = combinations(zip(terms, _SLOPES, strict=True), 2)
    curve, mean = log(total), total.diff(x) / total
    variance = sum(one * other * (far - near) ** 2 for (one, near), (other, far) in pairs) / total**2

    def meets(line: Any, *points: Any) -> Check:
        return Identity([line[0] + line[1] * own for own in points], [curve.subs(x, own) for own in points])

    finite, left, right = (lines[name, above] for name in ("finite", "left", "right"))  # type: ignore[index]
    slack = (a + b) * d * (1 if above else -1)
    return AllOf(
        Identity(mean.diff(x), variance),
        meets(finite, *([x, x + w] if above else [x + w / 2])),
        meets(left, x),
        meets(right, x),
        Inequality([left[1], mean], [mean, right[1]])
        if above
        else Identity([finite[1], left[1], right[1]], [mean.subs(x, x + w / 2), mean, mean]),
        Identity(
            lines[f"sum {above}"],
            [(a - b) * value + c * log(s) - log(2 * pi) / 2 + slack, (a - b) * k + c * m],
        ),
    )


_UNDER_A_LINE = Fake(TiltedDensity, _line=lambda start, end, above: (value, k))


def _crude() -> Parts:
    """The crude mass wherever its guess c of the peak falls: at the start, at the end or elsewhere."""

    def crude(own: Any, *rest: Any) -> Any:
        return own.crude_mass(*rest)

    found = {
        name: paths(crude, _UNDER_A_LINE, *cell, h, float=lambda _: c, min=lambda *_: c, max=lambda *_: c)
        for name, cell in {"start": (c, oo), "end": (-oo, c), "inside": (c - a, c + b)}.items()
    }
    return {
        "cases": [(name, own.result, own.facts) for name in found for own in found[name]],
        "lines": _lines(),
    }


def _each_case(change: Any) -> Altered:
    return part("cases", lambda cases: [(name, change(bound), facts) for name, bound, facts in cases])


@claim(
    "accounting.bound.cell-crude-mass",
    says="The crude mass of a cell bounds the tilted density's integral and its grid sums there.",
    formula=r"\max\Big(\int_a^b f,\ h \sum f(x_0 + jh)\Big) \le (\sqrt{2\pi} + h) \sup \bar f",
    source="ours",
    assumes=[JENSEN, GAUSSIAN_INTEGRAL, INTEGRAL_TEST],
    subject=Lazy(_crude),
    mutations={
        "no term for the grid": _each_case(lambda bound: bound.subs(h, 0)),
        "the peak alone": _each_case(lambda bound: bound / (sqrt(2 * pi) + h)),
    },
)
def cell_crude_mass(found: Parts) -> Check:
    # On the cell, f is under a standard normal curve around some mode, scaled to the peak that is claimed.
    checks = []
    for name, bound, facts in found["cases"]:
        mode, point = (c, c + (d if name == "start" else -d)) if facts else (k, x)
        curve = logarithm(bound / (sqrt(2 * pi) + h)) - (point - mode) ** 2 / 2
        checks.append(Inequality(value + k * point - point**2 / 2, curve, where=facts))
    return AllOf(*checks, _lines_hold(found["lines"], True))


@claim(
    "accounting.bound.cell-mass",
    says="The two masses of a finite cell bracket the tilted density's integral over it.",
    formula=r"w \underline f(m) e^{-w^2/24} \le \int f \le w \bar f(m) e^{(kw)^2/24}",
    source="ours",
    assumes=[JENSEN, CALCULUS],
    subject=Lazy(
        lambda: (
            {
                name: traced(lambda own, *rest: own.mass(*rest), _UNDER_A_LINE, c - w, c + w, name == "upper")
                for name in ("upper", "lower")
            }
            | {"lines": _lines()}
        )
    ),
    mutations={
        "upper for both": Altered(lambda own: own | {"lower": own["upper"]}),
        "lower for both": Altered(lambda own: own | {"upper": own["lower"]}),
    },
)
def cell_mass(masses: Parts) -> Check:
    # The cell reaches w to each side of c. Above, the exponent is under its tangent there, whose exponential
    # has the mean sinh(s)/s with s = |k - c| w. Below, the mean of the exponent serves.
    exponent = value + k * x - x**2 / 2
    primitive, middle = value * x + k * x**2 / 2 - x**3 / 6, exponent.subs(x, c)
    mean = (primitive.subs(x, c + w) - primitive.subs(x, c - w)) / (2 * w)
    return AllOf(
        Identity(
            [logarithm(masses[name] / (2 * w)) for name in ("upper", "lower")],
            [middle + ((k - c) * w) ** 2 / 6, mean],
        ),
        Identity(primitive.diff(x), exponent),
        Inequality([exponent, sinh(s) / s], [middle + (k - c) * (x - c), exp(s**2 / 6)]),
        _lines_hold(masses["lines"], False),
    )


_MODULI, _ANGLES = sympy.symbols("l_U l_V", real=True), (value + s, value)
_SHIFT = {"height": y, "centres": [c, c], "step": h}


def _integrand(tilt: sympy.Expr, **more: Any) -> Fake:
    """Two sums that are known only through the earlier claims, at one point x + iy of a cell from 0 to 1.

    There they have the log moduli l_U and l_V, and the arguments v + s and v. Each bound is off by a or b.
    """
    sums = [
        {
            "spread": w,
            "size": modulus + a,
            "damped": lambda reach, centre, own=modulus: {"size": own - b},
            "argument": lambda end, reach, own=angle: own + (b if end == 1 else -a),
            **more,
        }
        for modulus, angle in zip(_MODULI, _ANGLES, strict=True)
    ]
    return Fake(ratio._Integrand, sums=sums, powers=[tilt + 1, -tilt])


def _log_modulus(tilt: sympy.Expr, up: sympy.Expr) -> sympy.Expr:
    """log |phi U^(1 + z) V^(-z)| at x + iy, less log phi(x), for z = tilt + i up."""
    z, (upper, lower) = (
        tilt + I * up,
        (size + I * angle for size, angle in zip(_MODULI, _ANGLES, strict=True)),
    )
    return sympy.re(sympy.expand((x**2 - (x + I * y) ** 2) / 2 + (1 + z) * upper - z * lower))


def _shifted(tilt: sympy.Expr, least: Any = height) -> sympy.Expr:
    def density(factors: Any) -> Parts:
        size = sum(side.size.expression * power for side, power in factors)
        return {"crude_mass": lambda start, end, step: exp(size) * step / h}

    def bound(own: Any, *rest: Any) -> Any:
        return own.cell_bound(*rest)(0, 1)

    (path,) = paths(bound, _integrand(tilt), _SHIFT, least, TiltedDensity=density)
    return logarithm(path.result)


@claim(
    "accounting.bound.shifted-cell",
    says="Above the real axis, a cell's bound holds at every greater height of z.",
    formula=r"|\phi U^{1+z} V^{-z}|(x + iy) \le e^{y^2/2} \phi \tilde U^{1+t} \tilde V^{-t} "
    r"e^{-S \operatorname{Im} \log(U/V)}",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(lambda: {name: _shifted(_TILTS[name]) for name in _TILTS}),
    mutations={
        "as on the real axis": part("right", lambda bound: bound.subs(y, 0)),
        "twice the decay": part("left", lambda bound: bound.subs(height, 2 * height)),
    },
)
def shifted_cell(bounds: Parts) -> Check:
    return Inequality([_log_modulus(_TILTS[name], height + h) for name in bounds], list(bounds.values()))


_COSINES = list(sympy.symbols("c_0:3", positive=True))


def _factor(tilt: sympy.Expr) -> sympy.Expr:
    def factor(own: Any, *rest: Any) -> Any:
        return own.cell_factor(*rest)(Traced(0), Traced(1))

    def average(point: Any, values: Any) -> sympy.Expr:
        return sum(weight * own for weight, own in zip(_WEIGHTS, values, strict=True)) * 2 * point

    own = _integrand(tilt, slopes=_SLOPES, cosines=lambda reach, centre: _COSINES, average=average)
    return logarithm(traced(factor, own, _SHIFT, height))


@claim(
    "accounting.bound.cell-factor",
    says="On a cell, the modulus above the axis is at most the cell's factor times the plain integrand.",
    formula=r"|\phi U^{1+z} V^{-z}|(x + iy) \le F_c\, (\phi U^{1+t} V^{-t})(x)",
    source="ours",
    assumes=[TRIANGLE, CALCULUS],
    subject=Lazy(lambda: {name: _factor(_TILTS[name]) for name in _TILTS}),
    mutations={
        "the middle for the cell": part("right", lambda bound: bound.subs(w, 0)),
        "twice the decay": part("between", lambda bound: bound.subs(height, 2 * height)),
    },
)
def cell_factor(factors: Parts) -> Check:
    # A damped sum over the plain one is 1 less the mean loss 1 - cos, weighted by the terms' shares p_i. From
    # the middle to an end a share's logarithm moves at a slope within the spread w. And no loss is above both
    # that of the first term and that of the last.
    losses = [1 - own for own in _COSINES]
    mean = sum(weight * loss for weight, loss in zip(_WEIGHTS, losses, strict=True))
    kept = log(1 - Min(mean * exp(w / 2), sympy.Max(losses[0], losses[-1], evaluate=False), evaluate=False))
    plain = y**2 / 2 - height * (s - a - b)
    slopes = [(log(term) - log(sum(_terms(x)))).diff(x) for term in _terms(x)]
    small = dict.fromkeys(_COSINES, (0, 1))
    return AllOf(
        Identity(list(factors.values()), [plain - d * kept, plain, plain - d * kept], over=small),
        Inequality([*slopes, *(-own for own in slopes)], a + b),
        Inequality(cos(k).diff(k, 2), 0, over={k: (-pi / 2, pi / 2)}),
    )


_MASS_BELOW = sympy.Function("F", real=True)


def _increase(start: sympy.Expr, end: sympy.Expr) -> sympy.Expr:
    """A cell's mass, if F is the mass below a point."""
    return _MASS_BELOW(atan(end)) - _MASS_BELOW(atan(start))


_COVERED = {"rough_log": lambda bound: 9, "_MOST_CELLS": 6}


def _rule() -> Parts:
    strip = {"spans": [(-2.0, -1.0), (1.0, 3.0)], "log_mass": 0.0, "log_floor": 0.0}
    found = {
        "strip": traced(ratio.STRIP.bound, _increase, strip, y, h, **_COVERED),
        "dropped": traced(ratio.DROPPED.bound, _increase, strip, **_COVERED),
    }
    found |= {f"below {name}": _shifted(tilt, -height) for name, tilt in _TILTS.items()}
    return found | {name: _shifted(tilt, 0) for name, tilt in _TILTS.items()}


@claim(
    "accounting.bound.mixture-rule",
    says="However long its steps and few its nodes, the rule for a mixture of normals encloses M(z).",
    formula=r"|M(z) - h \sum_{\text{kept}} f(jh + iy)| \le \text{strip error} + \text{dropped nodes}",
    source="ours",
    assumes=[POISSON, CAUCHY, TRIANGLE],
    subject=Lazy(_rule),
    mutations={
        "a tenth of the strip's error": part("strip", lambda bound: bound / 10),
        "no dropped nodes": part("dropped", lambda bound: 0),
        "no growth below the axis": part("below right", lambda bound: bound.subs(height, 0)),
    },
)
def mixture_rule(errors: Parts) -> Check:
    # The cells' bound for the height 0 holds on each line from the axis up, for every Im z >= 0. At x - iy
    # the modulus is that at x + iy for the conjugate z, whose height is between -S and 0.
    cuts = map(sympy.S, [-oo, -2, -1, 1, 3, oo])
    outside = [_increase(*cell) for cell in pairwise(cuts)][::2]
    lower_lines = [_log_modulus(tilt, height).subs(y, y / (1 + h)) for tilt in _TILTS.values()]
    return AllOf(
        aliases(errors["strip"], _increase(-oo, oo), y, h),
        Identity(errors["dropped"], sum(outside)),
        Inequality(lower_lines, [errors[name] for name in _TILTS]),
        Inequality(
            [_log_modulus(tilt, h - height) for tilt in _TILTS.values()],
            [errors[f"below {name}"] for name in _TILTS],
        ),
    )


def _envelopes() -> list[tuple[sympy.Expr, list[Any]]]:
    """The envelope for one cell of factor s and mass w, a mass d outside, and M(t) = w + S."""

    def envelope(law: Any, *rest: Any) -> Any:
        return law.mgf_envelope(*rest)

    shift = {"spans": [(0.0, 1.0)], "cuts": [2.0], "log_floor": 0.0}
    integrand = {
        "cell_bound": lambda own, least: least,
        "cell_factor": lambda own, least: lambda start, end: s * least / y,
        "density": {"mass": lambda start, end, above: w + a if above else w / (1 + b)},
    }
    sketch = {"envelopes": lambda tilt: {"best": lambda *_: _Plain(shift)}}
    law = Fake(
        NormalRatio,
        _sketch=sketch,
        _stair_envelopes=lambda tilt: [],
        mixtures=lambda: None,
        mgf_bound=lambda *_: w + height,
    )
    found = paths(
        envelope, law, t, y, h, _Integrand=lambda *_: integrand, cover=lambda least, *_: d * least / y
    )
    return [(path.result, path.facts) for path in found]


class _Plain:
    def __init__(self, attributes: Parts) -> None:
        vars(self).update(attributes)


@claim(
    "accounting.bound.mixture-envelope",
    says="The envelope of a mixture of normals bounds the modulus of its transform from its height on.",
    formula=r"|M(t + is)| \le O + M(t) + \sum_c (F_c - 1) m_c, \quad s \ge S",
    source="ours",
    assumes=[CAUCHY, TRIANGLE],
    subject=Lazy(_envelopes),
    mutations={
        "no mass outside": Altered(lambda found: [(bound.subs(d, 0), facts) for bound, facts in found]),
        "the upper mass taken off": Altered(
            lambda found: [(bound.subs(b, -a / (w + a)), facts) for bound, facts in found]
        ),
    },
)
def mixture_envelope(found: list[tuple[sympy.Expr, list[Any]]]) -> Check:
    # The modulus is at most the integral of the integrand's on the real axis, and at most that on the line
    # above it. Where the comparison s < 1 failed, s is an exact number and so at least 1.
    true = Min(w + height, d + s * w, evaluate=False)
    return AllOf(*(Inequality(true, bound, over={s: (0, 1) if facts else [1, oo]}) for bound, facts in found))


_UPPER, _LOWER = [(a, m), (1 - a, m + s)], [(b, c), (1 - b, c + w)]
_LAW = Fake(NormalRatio, mixtures=lambda: (_UPPER, _LOWER))


@claim(
    "accounting.bound.mixture-convexity",
    says="M(t) of two mixtures is at most its average over pairs of normals, or 1 between the poles.",
    formula=r"M(t) \le \sum_{i,j} p_i q_j e^{\max(t(t+1), 0) (m_i - n_j)^2/2}",
    source="ours",
    assumes=[JENSEN, HOLDER, GAUSSIAN_INTEGRAL],
    subject=Lazy(
        lambda: {
            name: traced(
                lambda law, tilt: law.convexity_bound(tilt), _LAW, -0.5 if name == "between" else tilt
            )
            for name, tilt in _TILTS.items()
        }
    ),
    mutations={
        "halved between the poles": halved("between"),
        "half the tilt": part("right", lambda bound: bound.subs(d, d / 2)),
    },
)
def mixture_convexity(bounds: Parts) -> Check:
    def pair(tilt: Any, upper: Any, lower: Any) -> sympy.Expr:
        return tilt * (tilt + 1) * (upper - lower) ** 2 / 2

    # M is the integral of P^(1 + t) Q^(-t), which is Q times a convex function of P/Q outside [-1, 0].
    outside = [_TILTS["right"], _TILTS["left"]]
    means = [sum(p * q * exp(pair(own, u, v)) for p, u in _UPPER for q, v in _LOWER) for own in outside]
    return AllOf(
        Identity([bounds["right"], bounds["left"], bounds["between"]], [*means, 1]),
        Identity(
            (t * (x - c) ** 2 - (1 + t) * (x - m) ** 2) / 2, pair(t, m, c) - (x - m - t * (m - c)) ** 2 / 2
        ),
        Inequality(0, [(s ** (1 + own)).diff(s, 2) for own in outside], simplify=sympy.factor),
    )


_LOSS = sympy.Function("L", real=True)


def _one_step() -> Parts:
    """The curve in each direction, given a bracket around each level, and the paths of a Newton step."""
    curves = {}
    for add in (False, True):
        (path,) = paths(
            lambda law, *rest: law.curve(*rest),
            _LAW,
            t,
            add,
            normal_tail=lambda point: erfc(point / sqrt(2)) / 2,
            _threshold=lambda sums, level: (_LOSS(level) - d, _LOSS(level) + h),
        )
        curves[add] = path.result, path.choices
    sums = [{"log_and_slope": lambda point: (_LOSS(point), s)}, {"log_and_slope": lambda point: (0, 0)}]
    steps = paths(ratio._threshold, sums, t, _MOST_NEWTON_STEPS=1)
    return {
        "curves": curves,
        "steps": list(dict.fromkeys((own.result, tuple(rooms(own)[:3])) for own in steps)),
    }


@claim(
    "accounting.bound.one-step-threshold",
    says="The curve of one step of a mixture holds delta at each epsilon of a ball, of either sign.",
    formula=r"\delta(\varepsilon) = \int (P - e^\varepsilon Q)_+",
    source="ours",
    assumes=[NEYMAN_PEARSON, CALCULUS],
    subject=Lazy(_one_step),
    mutations={
        "directions swapped": part("curves", lambda curves: {add: curves[not add] for add in curves}),
        "ends swapped": part("steps", lambda steps: [(ends[::-1], known) for ends, known in steps]),
    },
)
def one_step_threshold(found: Parts) -> Check:
    # The loss rises with the output, since the slope of log U is a mean of the m_i. So the best test is a
    # threshold, and each tail is monotone in it. An end of its bracket moves only on a proved comparison.
    checks: list[Check] = []
    for add, (curve, choices) in found["curves"].items():
        sign, point = (-1, _LOSS(-t)) if add else (1, _LOSS(t))
        tails = [
            sum(p * erfc(sign * (end - mean) / sqrt(2)) / 2 for p, mean in mixture)
            for mixture in (_UPPER, _LOWER)[::sign]
            for end in (point - d, point + h)
        ]
        first, second = choices
        checks.append(Identity([curve, *choices[first], *choices[second]], [first - exp(t) * second, *tails]))
    for (low, high), known in found["steps"]:
        needed = [side * (_LOSS(end) - t) for side, end in ((-1, low), (1, high)) if end.is_finite]
        checks += [Identity([low == oo, high == -oo].count(True), 0), *(tested(known, own) for own in needed)]
    slope = log(sum(_terms(x))).diff(x)
    return AllOf(*checks, Inequality([m, slope, erfc(x).diff(x)], [slope, m + a + b, 0]))
