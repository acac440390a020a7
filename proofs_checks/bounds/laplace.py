"""The bounds on the transform of a Laplace step, whose loss has two atoms and a density between them."""

from typing import Any

import sympy
from sympy import I, Rational, cos, cosh, exp, log, oo, pi, sin, sinh

from proofs_checks.bounds.steps import aliases, halved, logarithm, part, rooms, tested, trigonometric
from proofs_checks.bounds.tracing import Fake, paths, traced
from proofs_checks.theorems import CALCULUS, CAUCHY, INTEGRAL_TEST, NEYMAN_PEARSON, POISSON, TRIANGLE
from symdp.accounting.laws import laplace, laplace_series
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim

a, b, d, h, mgf, n, q, s, theta, u, v, w, height = sympy.symbols(
    "a b d h M n q s theta u v w S", positive=True
)
loss, t, x = sympy.symbols("l t x", real=True)
Parts = dict[str, Any]


@claim(
    "accounting.bound.sinc",
    says="The envelope of sinc at u bounds its modulus from u on.",
    formula=r"|\sin v|/v \le \sigma(u), \quad v \ge u",
    source="ours",
    subject=Lazy(lambda: [(path.result, path.facts) for path in paths(laplace.sinc_envelope, u)]),
    mutations={
        "sinc itself": Altered(lambda cases: [(abs(sin(u)) / u, facts) for _, facts in cases]),
        "the square of 1/u": Altered(
            lambda cases: [(bound.subs(1 / u, u**-2), facts) for bound, facts in cases]
        ),
    },
)
def sinc(cases: list[tuple[sympy.Expr, list[Any]]]) -> Check:
    # Below the switch, sinc falls and is positive up to pi, and from there on its modulus is at most 1/pi.
    (near, switch), (far, _) = cases
    return AllOf(
        Inequality(abs(sin(u + d)) / (u + d), far),
        Identity(near, sin(u) / u, where=switch),
        Inequality([(sin(v) / v).diff(v), 0], [0, sin(v)], over={v: (0, pi)}),
        Inequality([u, 1 / pi], [pi, near], where=switch),
    )


_DENSITY, _SINC = sympy.Function("f", positive=True), sympy.Function("sigma", positive=True)


def _envelopes() -> Parts:
    """Each bound that the envelope takes the least of, for boxes of the share 1/2^n of the range."""
    ends = [
        {"shift": lambda at=at: at, "atom": lambda own=own: own} for at, own in ((loss, a), (loss + w, b))
    ]
    law = Fake(LaplaceLoss, pieces=lambda: ends, density=_DENSITY)
    plain, by_parts, *boxes = traced(
        lambda own, tilt, least, most: own._envelope(tilt, most)(least),
        *(law, t, height, mgf),
        range=lambda *_: [n],
        least_bound=lambda bounds: bounds,
        sinc_envelope=_SINC,
    )
    density = traced(
        lambda own, at: own.density(at), Fake(LaplaceLoss, s=s, rate=q, _finer_bits=lambda: 0), loss
    )
    return {"plain": plain, "by parts": by_parts, "boxes": boxes, "density": density}


@claim(
    "accounting.bound.laplace-envelope",
    says="The envelope of a Laplace step bounds the modulus of its transform from its height on.",
    formula=r"|M(t + is)| \le \min\big(\text{atoms} + 2(d_1 + d_2)/S,\ M(t) - HW(1 - \sigma(SW/2))\big)",
    source="ours",
    assumes=[TRIANGLE, CALCULUS],
    subject=Lazy(_envelopes),
    mutations={
        "the atoms alone": part("by parts", lambda bound: bound.subs(height, oo)),
        "ten times the height": part("boxes", lambda boxes: [own.subs(height, 10 * height) for own in boxes]),
    },
)
def laplace_envelope(bounds: Parts) -> Check:
    def tilted(weights: Any) -> sympy.Expr:
        return weights[0] * exp(t * loss) + weights[1] * exp(t * (loss + w))

    # A log-convex function varies by at most the sum of its end values. A box lies under the tilted density,
    # which is a falling factor times a monotone exponential.
    width, power, boxes = w / 2**n, t + Rational(1, 2), []
    for left in (loss, loss + w - width):
        right = left + width
        floor = _DENSITY(right) * exp(sympy.Min(power * left, power * right, evaluate=False) - right / 2)
        boxes.append(mgf - floor * width * (1 - _SINC(height * width / 2)))
    edges = tilted([_DENSITY(loss), _DENSITY(loss + w)])
    # Before sampling the loss is x, with the density exp(-(x + s)/2)/4 under Q.
    ratio, slope, rates = 1 - q + q * exp(x), logarithm(bounds["density"]).diff(loss), {q: (0, 1)}
    inside = rates | {loss: (log(1 - q), oo)}
    return AllOf(
        Identity(
            [bounds["plain"], bounds["by parts"], *bounds["boxes"]],
            [mgf, tilted([a, b]) + 2 * edges / height, *boxes],
        ),
        Identity(
            (bounds["density"].subs(loss, log(ratio)) * log(ratio).diff(x)) ** 2,
            ratio**2 * exp(-x - s) / 16,
            over=rates,
        ),
        Inequality([slope, 0], [Rational(1, 2), slope.diff(loss)], over=inside),
        trigonometric((exp(I * v * w / 2) - exp(-I * v * w / 2)) / (I * v), w * sin(v * w / 2) / (v * w / 2)),
    )


def _arc() -> Parts:
    """The rule's error if the integrand is at most M, that bound, and the point of the arc at a real r."""
    law = Fake(LaplaceLoss, s=s, _lens_peak=lambda tilt: mgf * exp(tilt - t))
    (path,) = paths(laplace.ARC.bound, law, t, {"angle": theta, "step": h, "nodes": n})
    ends = [
        {"shift": lambda at=at: at, "atom": lambda own=own: own}
        for at, own in ((loss, exp(loss) / 2), (loss + w, exp(loss + w - s) / 2))
    ]
    return {
        "error": path.result,
        "rooms": rooms(path),
        "peak": traced(lambda own, tilt: own._lens_peak(tilt), Fake(LaplaceLoss, pieces=lambda: ends), t),
        "point": traced(laplace.arc_point, exp(-s), x),
    }


@claim(
    "accounting.bound.laplace-arc",
    says="However coarse it is, the rule for a subsampled Laplace step errs by at most its bound.",
    formula=r"|M(z) - \text{rule}| \le 8sC/(e^{\pi\theta/h} - 1) + 8C e^{-R} \sinh s",
    source="ours",
    assumes=[POISSON, CAUCHY, TRIANGLE, INTEGRAL_TEST, CALCULUS],
    subject=Lazy(_arc),
    mutations={
        "no dropped nodes": part("error", lambda bound: bound.subs(n, oo)),
        "one edge only": halved("error"),
        "the lower atom alone": part("peak", lambda peak: exp((1 + t) * loss) / 4),
    },
)
def laplace_arc(bounds: Parts) -> Check:
    # The integrand is exp(-(u + s)/2)/4 times (1 - q + q e^u)^(1 + z). With e^(r - s) = a + ib in the first
    # quadrant, e^u is e^-s plus 2 sinh(s) times a share that is in that quadrant and in the unit disc. So
    # the loss has Im >= 0, and for 1 + t < 0 each factor is largest at the lower atom. For 1 + t > 0 the
    # integrand is at most its value at |e^u|, which is log-convex in Re u and so largest at an atom.
    ratio, slope = bounds["point"]
    share, size = exp(x - s) / (1 + exp(x - s)), (1 + a) ** 2 + b**2
    ends = [exp(loss) * exp(t * loss) / 2, exp(loss + w - s) * exp(t * (loss + w)) / 2]
    dropped = 2 * 2 * 2 * sinh(s) * mgf * exp(-n * h)
    return AllOf(
        trigonometric(
            [ratio, slope, slope],
            [exp(-s) + 2 * sinh(s) * share, ratio.diff(x) / ratio, sinh(s) / (cosh(s) + cosh(x))],
        ),
        Identity((a + I * b) * size, (1 + a + I * b) * (a + a**2 + b**2 + I * b), simplify=sympy.expand),
        Inequality(a**2 + b**2, size, simplify=sympy.expand),
        Inequality(0, log(a + b * exp(x)).diff(x, 2), simplify=sympy.factor),
        Identity(bounds["peak"], sympy.Max(*ends, evaluate=False) / 2),
        # Each of the two factors under du/dr keeps 1/sqrt(2) of its modulus, and u rises by 2s in all.
        Identity(2 * (a**2 + b**2 + 2 * a * b * cos(v)) - (a + b) ** 2, (a - b) ** 2 + 4 * a * b * cos(v)),
        Inequality(0, cos(v), over={v: (0, pi / 2)}),
        Inequality(1 / (cosh(s) + cosh(u)), 1 / cosh(u)),
        Inequality(1 / cosh(u), 2 * exp(-u)),
        aliases(bounds["error"] - dropped, 2 * 2 * 2 * s * mgf, theta / 2, h),
        tested(bounds["rooms"], pi / 2 - theta),
    )


def _by_parts() -> Parts:
    """Two terms of the series at a real b, and the remainder's bound at the complex a - ib."""
    ratios = [-(k + Rational(3, 2)) * (1 - q) / q for k in range(2)]
    (path,) = paths(
        laplace_series.by_parts,
        b,
        q ** -Rational(3, 2),
        ratios,
        widened=lambda value, entry: [value, entry.bound],
    )[:1]
    (rest,) = paths(laplace_series.PARTS.bound, u, x - I * b)
    return {"sum": path.result[0], "rest": path.result[1], "complex": rest.result}


@claim(
    "accounting.bound.by-parts",
    says="The series for a piece of a Laplace step errs by at most its bound, after any number of terms.",
    formula=r"|J(b) - \sum_{k<K} T_k| \le |T_K|\, |b + K|/\max(\Re b + K, -\Im b)",
    source="ours",
    assumes=[CALCULUS, CAUCHY, TRIANGLE],
    subject=Lazy(_by_parts),
    mutations={
        "half the rest": halved("rest"),
        "as on the real axis": part("complex", lambda bound: u),
        "the first term alone": part("sum", lambda total: q ** -Rational(3, 2) / b),
    },
)
def by_parts(found: Parts) -> Check:
    # With f_k = exp(-(b + k) v) (1 - (1 - q) e^-v)^-(k + 3/2), the integral of f_k is f_k(0)/(b + k) less a
    # multiple of that of the next. Where Re v >= 0 the second factor is largest at v = 0. The exponential
    # has the integral 1/Re(b + k) along the real axis, and in modulus 1/-Im b along the imaginary one.
    base, power = 1 - (1 - q) * exp(-v), sympy.Symbol("nu", positive=True)
    own, later = exp(-b * v) * base**-power, exp(-(b + 1) * v) * base ** -(power + 1)
    terms = [q ** -Rational(3, 2) / b]
    for k in range(2):
        terms.append(-terms[-1] * (k + Rational(3, 2)) * (1 - q) / (q * (b + k + 1)))
    rates = {q: (0, 1)}
    return AllOf(
        Identity((own.diff(v) + b * own) / later, -power * (1 - q), over=rates),
        Identity([found["sum"], found["rest"] ** 2], [terms[0] + terms[1], terms[2] ** 2], over=rates),
        Identity(found["complex"], u * sympy.sqrt(x**2 + b**2) / sympy.Max(x, b)),
        Inequality(q, base, over=rates),
    )


def _curves() -> list[sympy.Expr]:
    law = Fake(LaplaceLoss, s=s, rate=q)
    return [traced(lambda own, *rest: own.curve(*rest), law, x, add) for add in (False, True)]


@claim(
    "accounting.bound.laplace-step",
    says="The curve of one sampled Laplace step is its delta, at an epsilon of either sign.",
    formula=r"E_Q (Y - \gamma)_+ = \max(0,\ 1 - \gamma,\ 1 - \sqrt{\gamma e^{-s}})",
    source="ours",
    assumes=[NEYMAN_PEARSON, CALCULUS],
    subject=Lazy(_curves),
    mutations={"directions swapped": Altered(lambda curves: curves[::-1])},
)
def laplace_step(curves: list[sympy.Expr]) -> Check:
    # The loss before sampling is above u with the chance exp(-(u + s)/2)/2 under Q, and 1 - exp((u - s)/2)/2
    # under P. The best test accepts there for e^u = gain, or always, or never. The root is the least of the
    # three costs between e^-s and e^s, the gain is below, and 1 above.
    def cost(gain: sympy.Expr) -> sympy.Expr:
        return sympy.sqrt(sympy.Max(gain, exp(-s), evaluate=False) * exp(-s))

    up, down = ((exp(sign * x) - 1) / q + 1 for sign in (1, -1))
    remove = q * sympy.Max(1 - sympy.Min(cost(up), up, evaluate=False), 0, evaluate=False)
    add = exp(x) * q * sympy.Max(down - sympy.Min(cost(down), 1, evaluate=False), 0, evaluate=False)
    return AllOf(
        Identity(curves, [remove, add]),
        Identity(1 - exp((t - s) / 2) / 2 - exp(t) * exp(-(t + s) / 2) / 2, 1 - sympy.sqrt(exp(t) * exp(-s))),
        Identity([1 - q + q * up, 1 - q + q * down], [exp(x), exp(-x)]),
    )
