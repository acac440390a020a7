"""The bounds for a mixture of normals on a path that keeps under its zeros: boxes, panels and stairs.

Sums are traced with three terms, and the code treats each term alike.
"""

from typing import Any

import sympy
from sympy import I, Max, Min, cos, exp, log, pi, sin

from proofs_checks.bounds.steps import halved, logarithm, part, rooms, tested
from proofs_checks.bounds.tracing import Fake, paths, traced
from proofs_checks.theorems import BERNSTEIN, CALCULUS, CAUCHY, GAUSS_LEGENDRE, TRIANGLE
from symdp.accounting.laws import boxes, panels, ratio_split
from symdp.accounting.laws.tilted import ExpSum
from symdp.claims import AllOf, Altered, BoxInequality, Check, Identity, Inequality, Lazy, claim

a, b, d, e, h, n, peak, s, u, v, w, y = sympy.symbols("a b d e h n B s u v w Y", positive=True)
k, m, x = sympy.symbols("k m x", real=True)
Parts = dict[str, Any]

_WEIGHTS, _SLOPES = list(sympy.symbols("p_0:3", positive=True)), [m, m + a, m + a + b]


def _average(values: list[Any], point: sympy.Expr) -> sympy.Expr:
    terms = [weight * exp(slope * point) for weight, slope in zip(_WEIGHTS, _SLOPES, strict=True)]
    return sum(term * value for term, value in zip(terms, values, strict=True)) / sum(terms)


def _averages() -> Parts:
    def greatest(weights: Any, slopes: Any, *rest: Any) -> Any:
        return boxes.greatest_average(ExpSum(weights, slopes), *rest)

    return {
        "middle": traced(greatest, _WEIGHTS, _SLOPES, x, x + w, 1, [u, sympy.S.Zero, v]),
        "first": traced(greatest, _WEIGHTS, _SLOPES, x, x + w, 0, [sympy.S.Zero, u, u + v]),
        "last": traced(greatest, _WEIGHTS, _SLOPES, x, x + w, 2, [u + v, u, sympy.S.Zero]),
        "whole": traced(greatest, _WEIGHTS, _SLOPES, -sympy.oo, sympy.oo, 1, [u, sympy.S.Zero, v]),
    }


@claim(
    "accounting.bound.box-average",
    says="On a cell, the average of values that fall to 0 and then rise is at most its bound.",
    formula=r"E_x[v] \le E_a[v;\ \text{before}] + E_b[v;\ \text{after}], \quad a \le x \le b",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(_averages),
    mutations={"both at the start": part("middle", lambda bound: bound.subs(w, 0))},
)
def box_average(found: Parts) -> Check:
    # Rising values are a sum of steps, and the share of the terms from a step on rises with x.
    return AllOf(
        Identity(
            [found["middle"], found["first"], found["last"], found["whole"]],
            [
                _average([u, 0, 0], x) + _average([0, 0, v], x + w),
                _average([0, u, u + v], x + w),
                _average([u + v, u, 0], x),
                u + v,
            ],
        ),
        Inequality(0, [_average(own, x).diff(x) for own in ([0, 0, 1], [0, 1, 1])], simplify=sympy.factor),
    )


def _sector() -> Parts:
    """Both bounds for a window of the first two terms, where the three shares are u, v and e."""
    side = {"slopes": _SLOPES}
    shares: Parts = {"greatest_average": lambda own, start, end, place, values: _dot(values)}
    (path,) = paths(boxes.sector, side, x, x + w, (0, 1), y, **shares)[:1]
    low = traced(boxes.low_modulus, side, x, x + w, 0, y, **shares)
    return {"kept": path.result[0], "turn": path.result[1], "rooms": rooms(path), "low": low}


def _dot(values: list[Any]) -> sympy.Expr:
    return sum(share * sympy.S(value) for share, value in zip((u, v, e), values, strict=True))


@claim(
    "accounting.bound.box-sector",
    says="In a box, a mixture keeps a share of its modulus, and stays near its window's sector.",
    formula=r"|U(x + iy)| \ge \kappa U(x), \quad \operatorname{dist}(\arg U, [my, m'y]) \le e/\kappa",
    source="ours",
    assumes=[TRIANGLE, CALCULUS],
    subject=Lazy(_sector),
    mutations={
        "nothing outside": part("kept", lambda kept: kept + e),
        "half the turn": halved("turn"),
        "half the reach": part("low", lambda low: low.subs(y, y / 2)),
    },
)
def box_sector(found: Parts) -> Check:
    # With the middle angle taken out, each term of the window has a real part of at least cos(angle) of its
    # size. The others move the sum by at most e, on a segment that stays ``kept`` away from 0. So they move
    # its logarithm by at most e/kept. A smaller share outside only helps.
    angle, kept = y * a / 2, found["kept"]
    turns = [y * (slope - m) for slope in _SLOPES]
    return AllOf(
        Identity([kept, found["turn"] * kept], [(1 - e) * cos(angle) - e, e]),
        tested(found["rooms"], pi / 2 - angle, (1 - e) * cos(angle) - e),
        Inequality([0, cos(k)], [cos(k), cos(s * k)], over={k: (-pi / 2, pi / 2), s: [0, 1]}),
        Identity(found["low"], 1 - _dot([turn**2 / 2 for turn in turns])),
        Inequality(1 - k**2 / 2, cos(k)),
    )


_TILTS = {"right": d, "between": -1 / (1 + d), "left": -1 - d}


@claim(
    "accounting.bound.box-sine",
    says="Up to the top of a box, the sine of a term's angle over the height is at least its bound.",
    formula=r"\frac{\sin my}{y} \ge m \operatorname{sinc}(mY) \text{ for } y \le Y < \pi/m, \quad "
    r"\frac{\sin my}{y} \ge -\frac m4",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(lambda: [path.result for path in paths(boxes.least_sine, a, y)]),
    mutations={
        "no fall": Altered(lambda bounds: [a, bounds[1]]),
        "a fifth": Altered(lambda bounds: [bounds[0], -a / 5]),
    },
)
def box_sine(bounds: list[sympy.Expr]) -> Check:
    # The sine over its angle falls up to pi, since the numerator of its derivative falls from 0.
    return AllOf(
        Identity(bounds[0].rewrite(sin), sin(a * y) / y),
        Inequality((u * cos(u) - sin(u)).diff(u), 0, over={u: (0, pi)}),
        BoxInequality(bounds[1] / a * u, sin(u), over={u: [3, 6]}),
        Inequality(bounds[1] / a * (6 + u), -1),
    )


def _box() -> Parts:
    """The bounds for each range of t, from what ``sector`` gives. The means of U's window run from a to
    a + b, and those of V's from -w - h to -w."""
    sums = [{"slopes": [a, a + b]}, {"slopes": [-w - h, -w]}]
    box = {"start": x, "end": x + 1, "low": k, "high": k + y, "windows": ((0, 1), (0, 1))}
    found = {}
    for name, tilt in _TILTS.items():
        own = Fake(boxes.Boxes, sums=sums, powers=[tilt + 1, -tilt], sectors=lambda _: [(u, e), (v, s)])
        found[name] = traced(lambda own, box: own.bounds(_numbered(box)), own, box)
    return found


def _numbered(box: Any) -> Any:
    box.windows = (0, 1), (0, 1)
    return box


@claim(
    "accounting.bound.box",
    says="The two bounds of a box hold for the integrand's growth off the axis, and for Im L.",
    formula=r"|\phi U^{1+t} V^{-t}|(x + iy) \le e^{y^2/2} \kappa_U^{\min(1+t, 0)} \kappa_V^{\min(-t, 0)} "
    r"(\phi U^{1+t} V^{-t})(x)",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(_box),
    mutations={
        "V does not shrink": part("right", lambda own: (own[0].subs(v, 1), own[1])),
        "no turn": part("left", lambda own: (own[0], own[1].subs(e, 0))),
    },
)
def box(found: Parts) -> Check:
    # A positive power is largest on the axis. Im L is y times a slope of at least 0, less the two turns.
    # It is least at the lowest y, and there at one end of the slopes.
    normal = Max(k**2, (k + y) ** 2, evaluate=False) / 2
    least = Min(k * (a + w), k * (a + b + w + h), evaluate=False) - e - s
    return AllOf(
        Identity(
            [logarithm(growth) for growth, _ in found.values()],
            [normal - d * log(v), normal, normal - d * log(u)],
        ),
        Identity([own for _, own in found.values()], least),
        Identity(sympy.re(sympy.expand(x**2 - (x + I * k) ** 2)), k**2),
    )


def _panel() -> Parts:
    integrand = {
        "bounds": lambda own: (u, k),
        "damped": lambda own: False,
        "density": {"crude_mass": lambda start, end, step: v * step},
    }
    rule = Fake(panels.PathRule, _boxes=integrand, _height=h)
    return {
        "error": traced(panels.PANELS.bound, w, peak, 1 + d, n),
        "no nodes": traced(panels.PANELS.bound, w, peak, 1, 0),
        "widths": traced(panels.half_widths, a, b, 1 + d),
        "peak": traced(lambda own, box: own.peak(box), rule, {"start": x, "end": x + w}),
    }


@claim(
    "accounting.bound.panel",
    says="However few its nodes, the Gauss rule on a panel errs by at most its bound.",
    formula=r"\Big|\int f - \sum w_j f(x_j)\Big| \le 8 w B \rho^{-2n}/(1 - 1/\rho)",
    source="ours",
    assumes=[GAUSS_LEGENDRE, BERNSTEIN, CAUCHY, TRIANGLE],
    subject=Lazy(_panel),
    mutations={
        "the integral alone": halved("error"),
        "one more node": part("error", lambda bound: bound.subs(n, n + 1)),
        "half the segment": halved("no nodes"),
        "a box around the segment": part("widths", lambda widths: [own.subs(d, 0) for own in widths]),
        "as at z = t": part("peak", lambda bound: bound.subs(h, 0)),
    },
)
def panel(found: Parts) -> Check:
    # Each Chebyshev polynomial from the degree 2n on has an integral and a sum of at most 2 each. A geometric
    # series is the one number that equals its first term plus the ratio times itself.
    rho = 1 + d
    long, short = (rho + 1 / rho) / 2, (rho - 1 / rho) / 2
    # A point of the ellipse has the coordinates p cos + q sin, whose square is at most p^2 + q^2.
    point = sympy.expand((a + I * b) * (long * cos(k) + I * short * sin(k)))
    reaches = [own**2 + own.diff(k) ** 2 for own in point.as_real_imag()]
    return AllOf(
        Identity(found["error"], w * 4 * 2 * peak * (1 / rho) ** (2 * n) + found["error"] / rho),
        Identity(found["no nodes"], 2 * w * peak),
        Identity([own**2 for own in found["widths"]], reaches),
        # One term of a grid sum with the step 1 is at most the crude mass.
        Identity(found["peak"], v * u * exp(-h * Min(k, 0))),
    )


def _stairs() -> Parts:
    """Two treads at the heights 1 and 3, and the riser between them. Each box has its own unknown bounds."""

    def bounds(box: Any) -> tuple[sympy.Expr, sympy.Expr]:
        ys = int(box.low), int(box.high)
        return _GROWTH(*ys), _DECAY(*ys)

    def far(*given: Any) -> Any:
        return ratio_split.Staircase(*given[:-1]).far(given[-1])(h)

    integrand = {"bounds": bounds, "density": {"crude_mass": lambda start, end, step: _MASS(start, step)}}
    boxer = lambda *corners: boxes.Box(0, 0, 0, 0, ((0, 0), (0, 0)))  # noqa: E731
    (path,) = paths(far, integrand, boxer, peak, ([0.0, 5.0, 9.0], [1.0, 3.0]))
    return {"bound": path.result, "rooms": rooms(path)}


_GROWTH, _MASS = (sympy.Function(name, positive=True) for name in "GF")
_DECAY = sympy.Function("D", real=True)


@claim(
    "accounting.bound.stairs",
    says="The bound for a flight of stairs holds at its height of z and at every greater one.",
    formula=r"\int |\phi U^{1+z} V^{-z}|\,|dx| \le \sum_c m_c G_c e^{-S D_c}, \quad s \ge S",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(_stairs),
    mutations={
        "twice the decay": part("bound", lambda bound: bound.subs(h, 2 * h)),
        "no riser": part("bound", lambda bound: bound.subs(_GROWTH(1, 3), 0)),
        "the loss may turn back": Altered(lambda found: found | {"rooms": [h]}),
    },
)
def stairs(found: Parts) -> Check:
    # A tread has at most its crude mass, and at most that of the whole axis.
    parts = [(Min(_MASS(0, 0), peak), 1, 1), (Min(_MASS(5, 0), peak), 3, 3), (2 * _MASS(5, 1), 1, 3)]
    return AllOf(
        Identity(found["bound"], sum(own * _GROWTH(*ys) * exp(-h * _DECAY(*ys)) for own, *ys in parts)),
        tested(found["rooms"], *(_DECAY(*ys) for _, *ys in parts)),
        Inequality(-(h + s) * (d + e), -h * d, simplify=sympy.expand),
    )
