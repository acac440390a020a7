"""The bounds of a long schedule, proved for the formulas that the code evaluates."""

import sympy
from sympy import I, Symbol, cos, exp, log, pi, sin

from proofs_checks.bounds.tracing import traced
from proofs_checks.theorems import (
    ASSOCIATION,
    BERNSTEIN,
    CALCULUS,
    JENSEN,
    LEBESGUE,
    POISSON,
    TAYLOR,
    THREE_CIRCLES,
    TRIANGLE,
)
from symdp.accounting.laws.schedule import formulas, product, rule
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim

a, b, c, d, h, n, s, y, size, noise, rise = sympy.symbols("a b c d h n s y B sigma beta", positive=True)
x, mean, share = Symbol("x", real=True), Symbol("m", real=True), Symbol("alpha", positive=True)


def _changed(key: str, change: sympy.Lambda) -> Altered:
    return Altered(lambda own: own | {key: change(own[key])})


_HALF = sympy.Lambda(x, x / 2)


@claim(
    "accounting.bound.schedule-interpolation",
    says="Summing log M over a cell from its values at Chebyshev nodes errs by at most the remainder.",
    formula=r"\Big|\sum_i (f - I_x I_y f)(\theta_i)\Big| \le n (r_x + \Lambda_x r_y), \quad "
    r"r = \frac{4 B \rho^{-d}}{1 - 1/\rho}, \quad B = -\log(1 - s^{1 - \alpha} S^\alpha)",
    source="ours",
    assumes=[BERNSTEIN, LEBESGUE, THREE_CIRCLES, TAYLOR],
    subject=Lazy(
        lambda: {
            "remainder": traced(formulas.remainder, size, 1 + a, d),
            "gain": traced(formulas.lebesgue, 1 + d),
            "size": traced(formulas.log_size, a, b, share),
            "grid": traced(product.REMAINDER.bound, n, a, b, c),
        }
    ),
    mutations={
        "no aliased coefficients": _changed("remainder", _HALF),
        "half the Lebesgue constant": _changed("gain", _HALF),
        "the gap for its logarithm": _changed("size", sympy.Lambda(x, 1 - exp(-x))),
        "one step only": Altered(lambda own: own | {"grid": own["grid"] / n}),
    },
)
def interpolation(own: dict[str, sympy.Expr]) -> Check:
    # A geometric series is its first term plus the ratio times itself. -log(1 - g) is the sum of g^k/k.
    first, gap = 2 * 2 * size * (1 + a) ** -d, exp((1 - share) * log(a) + share * log(b))
    return AllOf(
        Identity(own["remainder"], first + own["remainder"] / (1 + a)),
        Inequality(1 + 2 / pi * log(1 + d), own["gain"], simplify=sympy.factor),
        Identity(exp(-own["size"]), 1 - gap),
        Identity(own["grid"], n * a + n * c * b),
    )


def _off_axis() -> dict[str, sympy.Expr]:
    """The three bounds, for moduli of the noise on both sides of the true one."""
    found = traced(formulas.off_axis, noise / (1 + a), noise * (1 + b), y, rise)
    return {
        name: value.subs({sin(2 * y): s, cos(2 * y): c})
        for name, value in zip(("factor", "odds", "variance"), found, strict=True)
    }


@claim(
    "accounting.bound.schedule-off-axis",
    says="At a complex noise and complex log odds, the density of w has the modulus of a real normal density "
    "times a factor, and the factor, the log odds and the variance are at most their bounds.",
    formula=r"|N(x; m + ib, e^{-2i\varphi}/\sigma^2)| = c^{-1/2} e^{\sigma^2 b^2/2c} "
    r"N(x; m - bs/c, 1/(c\sigma^2)), \quad c + is = e^{2i\varphi}",
    source="ours",
    subject=Lazy(_off_axis),
    mutations={name: _changed(name, _HALF) for name in ("factor", "odds", "variance")},
)
def off_axis(own: dict[str, sympy.Expr]) -> Check:
    drift, on_circle = Symbol("v", real=True), {s: 2 * h / (1 + h * h), c: (1 - h * h) / (1 + h * h)}
    square = sympy.re(sympy.expand((c + I * s) * (x - mean - I * drift) ** 2))
    # The mean is the log odds less half the variance (c - i s)/noise^2, which bounds its imaginary part.
    most, variance = rise + s / (2 * noise**2), 1 / (c * noise**2)
    gained = variance / 2 - c / (2 * noise**2)
    true = [(noise**2 * most**2 / c - log(c)) / 2, s * s * variance / 2 + most * s / c, variance]
    return AllOf(
        Identity(
            square.subs(on_circle), (c * (x - mean + drift * s / c) ** 2 - drift**2 / c).subs(on_circle)
        ),
        Identity(gained.subs(on_circle), (s * s * variance / 2).subs(on_circle)),
        Inequality(true, [*own.values()], simplify=sympy.expand),
        # So the greatest argument, with the greatest sine and the least cosine, is the worst.
        Inequality(0, [value.diff(s) for value in own.values()], simplify=sympy.expand),
        Inequality([value.diff(c) for value in own.values()], 0, simplify=sympy.expand),
    )


@claim(
    "accounting.bound.schedule-added-power",
    says="Within a quarter turn of the axis, the imaginary part of the power enlarges the integrand "
    "by no more than the stated real power does.",
    formula=r"|\arg(1 + e^{x + iy})| \le \tfrac54 \sin|y| \log(1 + e^x)",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(lambda: traced(formulas.added_power, h, y)),
    mutations={"no excess over the sine": Altered(lambda power: power * 4 / 5)},
)
def added_power(power: sympy.Expr) -> Check:
    # With e^x = a, both sides are 0 at a = 0, and their slopes in a are compared. c is the cosine of y.
    argument, slope = sympy.atan(a * s / (1 + a * c)), s / (1 + 2 * a * c + a * a)
    on_circle = {s: 2 * b / (1 + b * b), c: (1 - b * b) / (1 + b * b)}
    return AllOf(
        Identity(argument.diff(a).subs(on_circle), slope.subs(on_circle)),
        Inequality(slope, s / (1 + a * a), simplify=sympy.factor),
        Identity(power / (h * sin(y)) * (1 + a * a) - (1 + a), (2 * a - 1) ** 2 / 4 + a * a / 4),
    )


@claim(
    "accounting.bound.schedule-small-rate",
    says="At a small rate, M - 1 is bounded by a remainder of Taylor's theorem, whose mean is a multiple of "
    "the mass of another step.",
    formula=r"e^{kw} N(w; \ell - v/2, v) = e^{k\ell + k(k - 1)v/2} N(w; \ell + kv - v/2, v), \quad "
    r"\frac{1}{k!} \frac{d^k}{du^k} (1 + u)^p = \binom{p}{k} (1 + u)^{p - k}",
    source="ours",
    assumes=[TAYLOR, JENSEN],
    subject=Lazy(
        lambda: (
            dict(zip(("factor", "odds"), traced(formulas.weighted, n, mean, d), strict=True))
            | {"first": formulas.binomial(1 + a, 1), "second": formulas.binomial(1 + a, 2)}
        )
    ),
    mutations={name: _changed(name, _HALF) for name in ("factor", "odds", "first", "second")},
)
def small_rate(own: dict[str, sympy.Expr]) -> Check:
    # d is the variance. The derivatives are polynomials in the power, so real powers tell the complex ones.
    def log_density(odds: sympy.Expr) -> sympy.Expr:
        return -((x - odds + d / 2) ** 2) / (2 * d)

    power = (1 + b) ** (1 + a)
    return AllOf(
        Identity(n * x + log_density(mean), own["factor"] + log_density(own["odds"])),
        Identity(own["first"] * power / (1 + b), power.diff(b)),
        Identity(own["second"] * power / (1 + b) ** 2, power.diff(b, 2) / 2),
    )


def _log_density(w: sympy.Expr, spread: sympy.Expr) -> sympy.Expr:
    return -log(spread) - (w - mean) ** 2 / (2 * spread**2)


@claim(
    "accounting.bound.schedule-rule",
    says="One trapezoid rule serves every step of a cell, with the errors of its least favourable corner.",
    formula=r"\frac{G\, e^{\sigma^2 y^2/2}}{e^{2\pi d/h} - 1}, \quad "
    r"\frac{\sigma_+}{\sigma_-} e^{\sigma_+^2 y^2/2}\, T",
    source="ours",
    assumes=[POISSON, JENSEN],
    subject=Lazy(
        lambda: {
            "strip": traced(rule.STRIP.bound, size, noise, y, d, h),
            "tails": traced(rule.TAILS.bound, size, a, noise, y),
        }
    ),
    mutations={
        "half an edge": _changed("strip", _HALF),
        "one spread for all": Altered(lambda own: own | {"tails": own["tails"] * a / noise}),
    },
)
def shared_rule(own: dict[str, sympy.Expr]) -> Check:
    lift = sympy.re(sympy.expand(-((x + I * y - mean) ** 2 - (x - mean) ** 2) * noise**2 / 2))
    # Beyond the outermost mean, a narrower and more distant density is at most the widest times their ratio.
    narrow, wide = _log_density(mean + d + b, c), _log_density(mean + d, c + h)
    return AllOf(
        Identity(own["strip"], size * exp(lift) / (exp(2 * pi * d / h) - 1)),
        Identity(own["tails"], size * noise / a * exp(lift)),
        Inequality(narrow + log(c), wide + log(c + h), simplify=lambda e: sympy.factor(sympy.expand(e))),
    )


@claim(
    "accounting.bound.schedule-edge",
    says="Within half a turn of the axis, the integrand grows by at most its phase below the axis, and by a "
    "power of the sine where that power is negative.",
    formula=r"|(1 + e^{x + iy})^{-a + is}| \le e^{s \max(-y, 0)} \sin^{-a} \max(|y|, \pi/2)",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(lambda: traced(formulas.log_edge, h, b, d, y)),
    mutations={
        "no phase": Altered(lambda bound: bound.subs(h, 0)),
        "no loss for a negative power": Altered(lambda bound: bound.subs(d, 0)),
    },
)
def edge(bound: sympy.Expr) -> Check:
    # With e^x = a, the argument of 1 + e^w has a slope in a of the sign of y, and runs from 0 to y.
    real, imaginary = 1 + a * cos(y), a * sin(y)
    square = real**2 + imaginary**2
    return AllOf(
        Identity(real * imaginary.diff(a) - imaginary * real.diff(a), sin(y)),
        Identity([square, square], [(a + cos(y)) ** 2 + sin(y) ** 2, 1 + a * a + 2 * a * cos(y)]),
        Identity(bound, h * b - d * log(sin(y))),
    )


@claim(
    "accounting.bound.schedule-damping",
    says="Above the axis, the integrand of a sampled Gaussian step is damped at least at the stated rate.",
    formula=r"|(1 + e^{x + iy})^{a + is}| \le (1 + e^x)^a \exp\Big(-\frac{s \sin y + \max(-a, 0) \log\cos y}"
    r"{1 + e^{-x}}\Big)",
    source="ours",
    assumes=[JENSEN, CALCULUS, ASSOCIATION],
    subject=Lazy(lambda: traced(formulas.damping, h, y, d)),
    mutations={
        "no loss for a negative power": Altered(lambda rate: rate.subs(d, 0)),
        "the angle for its sine": Altered(lambda rate: rate.subs(sin(y), y)),
    },
)
def damping(rate: sympy.Expr) -> Check:
    # With e^x = a, the modulus lies between the real part and 1 + a.
    real, imaginary, weight = 1 + a * cos(y), a * sin(y), a / (1 + a)
    return AllOf(
        Identity((1 + a) ** 2 - real**2 - imaginary**2, 4 * a * sin(y / 2) ** 2),
        Identity(real / (1 + a), (1 - weight) + weight * cos(y)),
        Identity(rate * weight, h * imaginary / (1 + a) + d * weight * log(cos(y))),
    )


@claim(
    "accounting.bound.schedule-modulus",
    says="A product of n values c (1 + g) with |g| <= s has a modulus of at most (|c| (1 + s))^n. With s = 0 "
    "and n = 1 the bound is c, which serves for |M(t + is)| <= M(t).",
    formula=r"\Big|\prod_i c\,(1 + g_i)\Big| \le (|c|\,(1 + s))^n",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(lambda: traced(product.MODULUS.bound, c, s, n)),
    mutations={
        "no gap": Altered(lambda bound: bound.subs(s, 0)),
        "one step only": Altered(lambda bound: bound.subs(n, 1)),
    },
)
def modulus(bound: sympy.Expr) -> Check:
    # g has the modulus a, and x is the cosine of its argument. Each further factor multiplies the bound.
    one = bound.subs(n, 1)
    return AllOf(
        Inequality(c**2 * (1 + 2 * a * x + a**2), one**2, over={a: (0, s), x: [-1, 1]}),
        Identity([bound.subs(n, n + 1), one.subs(s, 0)], [bound * one, c]),
    )
