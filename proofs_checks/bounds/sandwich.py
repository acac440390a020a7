"""That the payoff lies between the two bounds of a sandwiched line.

x is a height over that of the line's end. What a bound leaves out of the kernel is a polynomial p(x) below
x = 1, and about 1/x^2 above. So the bound less the payoff is the cosine transform of that, at y.
"""

from typing import Any

import sympy
from sympy import I, Min, Rational, Si, cos, pi, sin

from proofs_checks.bounds.steps import part
from proofs_checks.bounds.tracing import traced
from proofs_checks.theorems import CALCULUS, POISSON, TAYLOR, TRIANGLE
from symdp.accounting.engine.methods import sandwich, vertical
from symdp.claims import AllOf, BoxInequality, Check, Identity, Inequality, Lazy, claim

height, mass, t, x, y = sympy.symbols("H M t x y", positive=True)
Parts = dict[str, Any]

_TILTS = {t: 2 * t + 1, -1 / (1 + t): 1, -1 - t: 2 * t + 1}  # on each side of the poles, with |t| + |1 + t|
_SMALL, _LARGE = Rational(1, 2), 20  # the three ranges of y
_TAIL = cos(y) - y * (pi / 2 - Si(y))  # the transform of 1/x^2 from 1 on
_TILT_PEAK, _TILT_DECAY = Rational(3, 2), 7  # the tilt adds at most these, the second over y^2, for each tau


def _parts() -> Parts:
    """Both polynomials for no tilt, the growth of the second for each tau, and the kernels at each tilt."""
    tilted = [
        sum(own * (7 * x) ** k for k, own in enumerate(added)) * height**2
        for tilt in _TILTS
        for added in traced(lambda *own: [own.added for own in sandwich.kernels(*own)], tilt, height / 7, 7)
    ]
    plain = [sum(Rational(own) * x**k for k, own in enumerate(p)) for p in (sandwich.MIDDLE, sandwich.GAP)]
    return {
        "middle": plain[0],
        "gap": plain[1],
        "share": Rational(sandwich.TILT_SHARE),
        "tilted": tilted,
        "moved": traced(vertical.nodes_at, mass, {"t": t}, x),
    }


def _transform(p: sympy.Expr) -> sympy.Expr:
    """That of a quadratic from 0 to 1, by parts."""
    whole = (p / y - p.diff(x, 2) / y**3) * sin(x * y) + p.diff(x) * cos(x * y) / y**2
    return whole.subs(x, 1) - whole.subs(x, 0)


def _above(p: sympy.Expr, tail: int, near: Any, far: Any) -> list[Check]:
    """That the transform of p, plus ``tail`` times that of 1/x^2, is at least min(near, far/y^2)."""
    # For a small y, cos(x y) is within (x y)^4/24 of its Taylor polynomial.
    slip = sum(abs(own) for own in sympy.Poly(p, x).coeffs()) * y**4 / 120
    small = sympy.integrate(p * (1 - (x * y) ** 2 / 2), (x, 0, 1)) - slip + tail * _TAIL
    # For a large one, y^2 times the transform is a constant, a cosine and a sine, and at most 48/y^2 more.
    constant, cosine = -p.diff(x).subs(x, 0), p.diff(x).subs(x, 1) + 2 * tail
    swing = sympy.sqrt(cosine**2 + ((6 * tail - p.diff(x, 2)) / _LARGE) ** 2)
    return [
        Identity(p.subs(x, 1), tail),
        Inequality(far + swing + Rational(48 * abs(tail), _LARGE**2), constant),
        BoxInequality(near, small, over={y: [0, _SMALL]}),
        BoxInequality(Min(near, far / y**2), _transform(p) + tail * _TAIL, over={y: [_SMALL, _LARGE]}),
    ]


@claim(
    "accounting.bound.sandwich",
    says="What the upper bound leaves out of the kernel has a positive transform, and what the lower one "
    "does a negative one. The gap grows by more than a tilt can change either.",
    formula=r"\pm\Big(\int_0^1 (C \pm G)(x) \cos xy\, dx + \int_1^\infty \frac{\cos xy}{x^2}\, dx\Big) "
    r"\ge 0, \quad \frac52 \int_0^1 G(x) \cos xy\, dx \ge \min\Big(\frac32, \frac7{y^2}\Big)",
    source="ours, after Beurling and Selberg",
    assumes=[TRIANGLE, CALCULUS, TAYLOR, POISSON],
    subject=Lazy(_parts),
    mutations={
        "a tenth less gap": part("gap", lambda gap: 9 * gap / 10),
        "no polynomial in the middle": part("middle", lambda _: sympy.S.One),
        "less for the tilt": part("share", lambda share: share / 2),
    },
)
def between_two_bounds(found: Parts) -> Check:
    middle, gap, share = found["middle"], found["gap"], found["share"]
    tilted, (alpha, beta, along) = [], sympy.symbols("alpha beta lambda", real=True)
    for tilt, size in _TILTS.items():
        real, imaginary = (1 / ((1 - I * tilt / height) * (1 - I * (tilt + 1) / height)) - 1).as_real_imag()
        tilted += [middle + real + I * x * imaginary, (1 + share * size / height) * gap]
    first, second = x - I * along * alpha, x - I * along * beta
    parts = sympy.Add(
        *(sympy.factorial(k + 1) * sin(x * y - k * pi / 2) / (x * y) ** (k + 1) / x for k in range(4))
    )
    return AllOf(
        *_above(middle + gap, 1, 0, 0),
        *_above(gap - middle, -1, 0, 0),
        *_above(share * gap, 0, _TILT_PEAK, _TILT_DECAY),
        Identity(found["tilted"], tilted),
        # The tail in closed form, and by parts. The last term and the rest are at most 24/y^4 each.
        Identity((-cos(x * y) / x - y * Si(x * y)).diff(x), cos(x * y) / x**2),
        Identity(parts.diff(x), cos(x * y) * (1 / x**2 - 120 / (x**6 * y**4))),
        # The tilt's part of the kernel is the integral of this over lambda from 0 to 1. Each factor is at
        # least x in modulus, so that part and its derivatives are below those of tau/x^3.
        Identity((1 / (first * second)).diff(along), I * (alpha / first + beta / second) / (first * second)),
        Inequality(x**2, sympy.expand(first * first.conjugate())),
        Identity(1 + sympy.integrate(x**-3, (x, 1, sympy.oo)), _TILT_PEAK),
        Identity(1 + 3 + sympy.integrate((x**-3).diff(x, 2), (x, 1, sympy.oo)), _TILT_DECAY),
        Identity(found["moved"], mass * sympy.exp(-t * x)),
    )
