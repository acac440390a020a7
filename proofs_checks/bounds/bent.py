"""The bounds of the bent contour: the outer rule on the hyperbola, and the inner rule on a ray."""

from typing import Any

import sympy
from sympy import I, Rational, atan, cos, cosh, exp, factorial, oo, pi, sin, sinh, sqrt

from proofs_checks.bounds.steps import HALVED, aliases, halved, part, squared, trigonometric
from proofs_checks.bounds.tracing import Fake, paths, traced
from proofs_checks.theorems import (
    CALCULUS,
    CAUCHY,
    HOLDER,
    INTEGRAL_TEST,
    POISSON,
    TAYLOR,
    THREE_LINES,
    TRIANGLE,
)
from symdp.accounting.engine.methods import hyperbola
from symdp.accounting.engine.methods.hyperbola import Growth
from symdp.accounting.laws import rays
from symdp.accounting.laws.rays import Hyperbola, RayRule, SectorBound
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim

a, b, d, h, mass, omega, rho, s, y = sympy.symbols("a b d h W omega rho s y", positive=True)
near, far, theta, phi = sympy.symbols("tau_1 tau_2 theta phi", positive=True)
c, t, x = sympy.symbols("c t x", real=True)
k = sympy.Symbol("K", positive=True, integer=True)
Parts = dict[str, Any]

_OMEGAS = {omega: (0, pi / 12)}
_CONTOUR = Fake(Hyperbola, vertex=c, scale=b, omega=omega, step=h, nodes=k + 1)


def _offset(angle: sympy.Expr, height: sympy.Expr) -> sympy.Expr:
    """z less the vertex, on the curve of this angle."""
    return traced(lambda own, *place: own.offset(*place), _CONTOUR, angle, height)


def _exponential_is_bounded(most_curve: Any, least_ray: Any) -> Check:
    """Re(zeta v) <= 0 on the upper half of every curve up to one angle, for rays from another up to 3 omega.

    Both angles are given as multiples of omega.
    """
    turned = sympy.re(sympy.expand_complex(_offset(theta, y)) * (cos(phi) + I * sin(phi))) / b
    terms = [
        sin(theta) * cos(phi) * (1 + sinh(y) - cosh(y)),
        (sin(2 * omega) - sin(theta)) * cos(phi),
        sinh(y) * sin(phi - theta),
    ]
    angles = _OMEGAS | {theta: [0, most_curve * omega], phi: [least_ray * omega, rays.STEEPEST_RAY * omega]}
    return AllOf(trigonometric(-turned, sum(terms)), Inequality(0, terms, over=angles))


def _node_errors(ray: Any) -> list[sympy.Expr]:
    """The two errors of the rule on the ray at this multiple of omega, if the span from x to x + d is kept.

    A cell's bound is the increase of F, which also depends on the tilt, the angle and the step.
    """

    def ray_bound(tilt: Any, angle: Any, step: Any) -> Any:
        return lambda start, end: _summed(end, tilt, angle, step) - _summed(start, tilt, angle, step)

    piece = {"ray_bound": ray_bound, "density": lambda points, tilt: []}
    sketch = {"piece": piece, "tilt": c, "log_size": lambda: 0, "spans": lambda *_: [(x, x + d)]}
    rule = Fake(RayRule, _sketch=sketch, _omega=omega, _steepest=mass)
    entries = traced(
        lambda own, *rest: own.nodes(*rest)[2],
        *(rule, Rational(ray), h, s),
        grid_ranges=lambda *_: [],
        cover=lambda cell_bound, spans, enough: sum(_plain_cell(cell_bound, span) for span in spans),
    )
    return [entry.bound for entry in entries]


def _summed(end: Any, tilt: Any, angle: Any, step: Any) -> sympy.Expr:
    """Any function would do that rises from 0 and is bounded: the claims only ask where it is evaluated."""
    return _MASS_BELOW(tilt, angle, step, atan(end))


_MASS_BELOW = sympy.Function("F", real=True)


def _plain_cell(cell_bound: Any, span: Any) -> sympy.Expr:
    return cell_bound(*span).expression


_RAYS = (rays.NODE_RAY, rays.SECTOR_RAY)


@claim(
    "accounting.bound.ray-strip",
    says="The density's mass on the steepest ray bounds the error of the trapezoid rule on a flatter one.",
    formula=r"\Big|\int g - h \sum g(jh + i\varphi)\Big| \le \frac{2 \int |g(r + 3i\omega)|\, dr}"
    r"{e^{2\pi (3\omega - \varphi)/h} - 1}",
    source="ours",
    assumes=[POISSON, CAUCHY, THREE_LINES],
    subject=Lazy(lambda: {ray: _node_errors(ray)[0] for ray in _RAYS}),
    mutations={
        "five times the width": part(rays.NODE_RAY, lambda bound: bound.subs(omega, 5 * omega)),
        "one edge only": halved(rays.SECTOR_RAY),
    },
)
def ray_strip(bounds: dict[Any, sympy.Expr]) -> Check:
    # The mass is even in the angle, so its logarithm's chord from -3 omega to 3 omega is level. Each strip
    # reaches up to the steepest ray, and as far down.
    widths = {ray: rays.STEEPEST_RAY - Rational(ray) for ray in bounds}
    return AllOf(
        *(aliases(bounds[ray], 2 * mass, width * omega, h) for ray, width in widths.items()),
        Inequality([1, 2], [Rational(ray) - width for ray, width in widths.items()]),
    )


@claim(
    "accounting.bound.ray-rule",
    says="However coarse it is, the rule on a ray encloses the piece at each node of the hyperbola.",
    formula=r"|R(z_k) - \text{rule}| \le \text{strip} + \text{dropped} + \text{Taylor} + \text{dead}",
    source="ours",
    assumes=[CAUCHY, TRIANGLE],
    subject=Lazy(
        lambda: {
            "dropped": _node_errors(rays.NODE_RAY)[1],
            "terms": traced(lambda own: own.terms(), _CONTOUR),
        }
    ),
    mutations={
        "as on the real axis": part("dropped", lambda bound: bound.subs(omega, 0)),
        "rising for falling": part("terms", lambda terms: (terms[0], terms[2], terms[1])),
    },
)
def ray_rule(rule: Parts) -> Check:
    # The other three errors have claims of their own. All four need an exponential of modulus at most 1.
    def below(end: Any) -> sympy.Expr:
        return _summed(end, c, rays.NODE_RAY * omega, h)

    constant, rising, falling = rule["terms"]
    return AllOf(
        Identity(rule["dropped"], below(x) - below(-oo) + below(oo) - below(x + d)),
        trigonometric(constant + rising * exp(y) + falling * exp(-y), _offset(omega, y)),
        _exponential_is_bounded(1, 2 * rays.NODE_RAY - rays.STEEPEST_RAY),
    )


@claim(
    "accounting.bound.taylor-remainder",
    says="In the left half-plane, the exponential is within the first omitted term of its Taylor polynomial.",
    formula=r"\Big|e^u - e^v \sum_{k < K} (u - v)^k/k!\Big| \le |u - v|^K/K!, \quad "
    r"\operatorname{Re} u, \operatorname{Re} v \le 0",
    source="ours",
    assumes=[TAYLOR, TRIANGLE, CALCULUS],
    subject=Lazy(lambda: traced(rays.taylor_remainder, mass, rho, k)),
    mutations={
        "one term later": Altered(lambda bound: bound.subs(k, k + 1)),
        "no mass": Altered(lambda bound: bound / mass),
    },
)
def taylor_remainder(bound: sympy.Expr) -> Check:
    primitive = -((1 - s) ** k) / k
    return AllOf(
        # The exponent is a point between u and v.
        Inequality(abs(exp((s * (-a + I * x) + (-b + I * y)) / (1 + s))), 1),
        Identity(primitive.diff(s), (1 - s) ** (k - 1), over={s: (0, 1)}),
        Identity(bound, mass * rho**k / factorial(k - 1) * (primitive.subs(s, 1) - primitive.subs(s, 0))),
        Inequality(0, (rho**k).diff(rho)),
    )


@claim(
    "accounting.bound.dead-nodes",
    says="The bound from the first dead node holds at every node beyond it.",
    formula=r"W |e^{\lambda u}| \le W e^{\operatorname{Re} u}, \quad \lambda > 1,\ \Re u < 0",
    source="ours",
    subject=Lazy(lambda: traced(rays.dead_nodes, mass, -a + I * x)),
    mutations={"twice the decay": Altered(lambda bound: bound * exp(-a))},
)
def dead_nodes(bound: sympy.Expr) -> Check:
    return Inequality(mass * abs(exp((-a + I * x) * (1 + d))), bound)


_WEIGHTS, _PLACES = (c + I * t, x + I * sympy.Symbol("u", real=True)), (-1, 2)


def _sector() -> Parts:
    """The sector bound of a rule with two nodes, an atom a and the errors b and d."""

    def fields(own: Any, nats: Any) -> Any:
        return vars(own.sector_bound(nats))

    errors = [(None, b), (None, d)]
    sketch = {"piece": {"atom": lambda: a}, "omega": omega, "log_size": lambda: 0}
    rule = Fake(RayRule, _sketch=sketch, _steepest=mass, nodes=lambda *_: (_PLACES, _WEIGHTS, errors))
    return dict(traced(fields, rule, s, rough_log=lambda _: 0, min=lambda *_: pi * omega / h))


@claim(
    "accounting.bound.sector",
    says="A piece is within its sector bound in the whole strip of a hyperbola, and left of its vertex.",
    formula=r"|R| \le |a| + \eta + \min\big(\sum |w_j|,\ |\sum w_j| + |\zeta| \sum |w_j v_j|\big)",
    source="ours",
    assumes=[TRIANGLE, CAUCHY],
    subject=Lazy(_sector),
    mutations={"no growth": part("slope", lambda slope: 0), "halved at the vertex": halved("at_vertex")},
)
def sector(bound: Parts) -> Check:
    # Term by term, w e^u is at most |w|, and differs from w by at most |w u|.
    sizes, u = [abs(weight) for weight in _WEIGHTS], -a + I * x
    slope = sum(size * exp(j * h) for j, size in zip(_PLACES, sizes, strict=True))
    return AllOf(
        Identity(
            [bound["at_vertex"], bound["slope"], bound["most"]],
            [a + b + d + abs(sum(_WEIGHTS)), slope, a + b + d + sum(sizes)],
        ),
        trigonometric(squared(exp(u) - 1), (1 - exp(-a)) ** 2 + 2 * exp(-a) * (1 - cos(x))),
        Inequality([abs(exp(u)), (1 - exp(-a)) ** 2, 2 * (1 - cos(x))], [1, a**2, x**2]),
        _exponential_is_bounded(2, 2 * Rational(rays.SECTOR_RAY) - rays.STEEPEST_RAY),
    )


def _speed_is_at_most_cosh(angle: sympy.Expr) -> Check:
    """|dz/dy| <= b cosh y."""
    return trigonometric(squared(_offset(angle, y).diff(y)), b**2 * (cosh(y) ** 2 - sin(angle) ** 2))


@claim(
    "accounting.bound.kernel-mass",
    says="The kernel's mass along a hyperbola is at most the bound from its angle and its crossing.",
    formula=r"\frac{1}{2\pi} \int \frac{|dz|}{|z (1 + z)|} \le "
    r"\frac{1}{2 \cos\theta\, (1 - \sin\theta) \sqrt{|t (1 + t)|}}",
    source="ours",
    assumes=[HOLDER, CALCULUS],
    subject=Lazy(lambda: traced(hyperbola.kernel_mass, t, theta)),
    mutations={"as for a vertical line": Altered(lambda bound: bound.subs(theta, 0)), **HALVED},
)
def kernel_mass(bound: sympy.Expr) -> Check:
    # At the height S the curve lies X right of its crossing, and the crossing lies x right of a pole.
    across, height = (_offset(theta, y) - _offset(theta, 0 * y)).as_real_imag()
    sine, cosine = 2 * s / (1 + s**2), (1 - s**2) / (1 + s**2)
    distance = ((across + x) ** 2 + height**2 - (1 - sin(theta)) * (height**2 + x**2)).subs(
        {sin(theta): sine, cos(theta): cosine}
    )
    # So each pole brings the integral of 1/(S^2 + x^2), which is pi/|x|.
    integrals = pi**2 / abs(t * (1 + t))
    return AllOf(
        Identity(bound, sqrt(integrals) / (2 * pi * cos(theta) * (1 - sin(theta)))),
        Identity((atan(s / a) / a).diff(s), 1 / (s**2 + a**2)),
        _speed_is_at_most_cosh(theta),
        Identity(height.diff(y), b * cosh(y) * cos(theta)),
        Inequality(0, distance, over={s: [0, 1]}),
    )


_WITHIN = sympy.Function("G", positive=True)


def _peaks() -> Parts:
    """``peak`` from the height y, for each way in which two segments can go, and the growth that it uses."""
    growth = Fake(Growth, within=lambda distance: mass if distance is None else _WITHIN(distance))
    found = paths(
        lambda own, *rest: own.peak(*rest), growth, _CONTOUR, theta, y, (near, far), _MOST_SEGMENTS=2
    )
    sector_bound = Fake(SectorBound, at_vertex=a, slope=d, most=rho)
    product = traced(
        lambda own, at: own.within(at), Fake(Growth, atoms=mass, laws=[([(b, sector_bound)], k)]), s
    )
    segments = [len(path.result.atoms(_WITHIN)) for path in found]
    return {"peaks": [path.result for path in found], "segments": segments, "product": product}


def _each_peak(change: Any) -> Altered:
    return part("peaks", lambda peaks: [change(peak) for peak in peaks])


def _largest_of(bound: sympy.Expr) -> list[sympy.Expr]:
    """Expressions whose maximum is the bound."""
    for factor in sympy.Mul.make_args(bound):
        inner = factor.exp if isinstance(factor, exp) else factor
        if isinstance(inner, sympy.Max):
            return [own for case in inner.args for own in _largest_of(bound.xreplace({inner: case}))]
    return [bound]


@claim(
    "accounting.bound.growth-peak",
    says="The peak bounds the growth of the pieces times the decay of the exponential, along a whole curve.",
    formula=r"\min(m, a + b |\zeta|)^n e^{-\tau \operatorname{Re} \zeta} \le \mathrm{peak}(Y), \quad y \ge Y",
    source="ours",
    assumes=[TRIANGLE, CALCULUS],
    subject=Lazy(_peaks),
    mutations={
        "no growth": part("product", lambda product: product.subs(d, 0)),
        "the nearest gap only": _each_peak(lambda peak: peak.xreplace({far: near})),
        "the farthest gap only": _each_peak(lambda peak: peak.xreplace({near: far})),
    },
)
def growth_peak(bound: Parts) -> Check:
    # On a segment, Re zeta is least at its start and the bound on |zeta| greatest at its end. The exponent is
    # linear in the gap, so it is greatest at an end of the gaps' range. The peak is the largest such product.
    step, turn = Rational(hyperbola._SEGMENT), _offset(theta, y) - _offset(theta, 0 * y)
    checks: list[Check] = [Identity(bound["product"], mass * (b * sympy.Min(rho, a + d * s)) ** k)]
    for peak, count in zip(bound["peaks"], bound["segments"], strict=True):
        sizes = [_WITHIN(b * (sinh(y + (j + 1) * step) + sin(2 * omega) - sin(theta))) for j in range(count)]
        listed = _largest_of(peak)
        for j, size in enumerate([*sizes, mass]):
            for gap in (near, far):
                needed = size * exp(-gap * sympy.re(_offset(theta, y + min(j, 1) * step)))
                checks.append(Identity(needed if needed in listed else listed[-1], needed))
    return AllOf(
        *checks,
        Inequality(0, sympy.re(turn).diff(y), over={theta: [0, pi / 2]}),
        trigonometric(squared(turn), b**2 * (sinh(y) ** 2 - 2 * sin(theta) ** 2 * (cosh(y) - 1))),
        Identity(_offset(theta, 0 * y), -b * (sin(2 * omega) - sin(theta))),
    )


_PEAK = sympy.Function("P", positive=True)
_GROWTH = {"at_vertex": mass, "peak": lambda contour, angle, start, gaps: _PEAK(angle, start, *gaps)}


@claim(
    "accounting.bound.hyperbola-edges",
    says="The trapezoid rule on the hyperbola is within the bound from the masses of its strip's two edges.",
    formula=r"\Big|\int F - h \sum_k F(kh)\Big| \le \frac{A_0 + A_{2\omega}}{e^{2\pi\omega/h} - 1}",
    source="ours",
    assumes=[POISSON, CAUCHY],
    subject=Lazy(lambda: traced(hyperbola.edge_error, _CONTOUR, _GROWTH, (near, far))),
    mutations={
        "half the step": Altered(lambda bound: bound.subs(h, h / 2)),
        "no growth towards the left": Altered(lambda bound: bound.xreplace({far: near})),
        "no right edge": Altered(lambda bound: bound.replace(_PEAK, lambda *_: sympy.S.Zero)),
    },
)
def hyperbola_edges(bound: sympy.Expr) -> Check:
    # The edges are the curves of the angles 0 and 2 omega. The first is a vertical line left of the vertex.
    left, zero = sympy.re(_offset(0 * y, y)), sympy.S.Zero
    kernels = [traced(hyperbola.kernel_mass, c + _offset(own, zero), own) for own in (zero, 2 * omega)]
    masses = mass * exp(-far * left) * kernels[0] + _PEAK(2 * omega, 0, near, far) * kernels[1]
    return AllOf(
        aliases(bound, masses, omega, h),
        Inequality([left, -s * left], [0, -far * left], over=_OMEGAS | {s: [0, far]}),
    )


@claim(
    "accounting.bound.hyperbola-cutoff",
    says="The nodes after the last one add up to at most the cut-off bound.",
    formula=r"2h \sum_{kh > Y} |F(kh)| \le \mathrm{peak}(Y)/(\pi b \cos^2\omega \sinh Y)",
    source="ours",
    assumes=[INTEGRAL_TEST, CALCULUS],
    subject=Lazy(lambda: traced(hyperbola.cutoff_bound, _CONTOUR, _GROWTH, (near, far))),
    mutations={
        "one half of the curve": HALVED["halved"],
        "two nodes later": Altered(lambda bound: bound.subs(k, k + 2)),
    },
)
def hyperbola_cutoff(bound: sympy.Expr) -> Check:
    # Both |z| and |1 + z| are at least Im z, and a node counts for its mirror image too.
    start = k * h * Rational(hyperbola._BELOW_ROUNDING)
    node = 2 * b * cosh(y) / (2 * pi * sympy.im(_offset(omega, y)) ** 2)
    rest = 1 / (pi * b * cos(omega) ** 2 * sinh(y))
    return AllOf(
        Identity(bound, _PEAK(omega, start, near, far) * rest.subs(y, start)),
        _speed_is_at_most_cosh(omega),
        Identity(-rest.diff(y), node),
        Inequality([node.diff(y), 0, start], [0, rest, k * h], over=_OMEGAS),
    )
