"""The bounds of balls-and-bins batches, proved for the formulas that the code evaluates.

The names are those of docs/method-bins.md: v = mu^2, T batches, R their likelihood ratio, N(b) = E R^-b.
"""

import sympy
from sympy import I, Symbol, atan, exp, log, pi

from proofs_checks.bounds.tracing import traced
from proofs_checks.theorems import (
    CALCULUS,
    CAUCHY,
    COCHRAN,
    DATA_PROCESSING,
    GAMMA_PRODUCT,
    HOLDER,
    INTEGRAL_TEST,
    JENSEN,
    POISSON,
    TAYLOR,
)
from symdp.accounting.laws.allocation import batch, moments, ray, replaced, series
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim

d, h, k, m, n, u, v, y, size = sympy.symbols("d h k m n u v y A", positive=True)
c, x, theta = sympy.symbols("c x theta", real=True)
T, share = 1 + n, 1 / (1 + Symbol("p", positive=True))

_HALVED = {"halved": Altered(lambda bound: bound / 2)}


def _log(product: sympy.Expr) -> sympy.Expr:
    """The logarithm of a product of positive factors, as a sum."""
    return sympy.expand_log(log(product), force=True)


def _log_density(point: sympy.Expr) -> sympy.Expr:
    """log of the modulus of the normal density of variance v, at a complex point."""
    return sympy.re(sympy.expand(-(point**2) / (2 * v))) - log(2 * pi * v) / 2


def _log_mean_power(power: sympy.Expr) -> sympy.Expr:
    """log E exp(power Z), for the mean Z of the T variables mu X, which is normal with variance v/T."""
    return power**2 * v / (2 * T)


def _square_is_completed() -> Check:
    """The proof of ``_log_mean_power``: tilting a normal density shifts it."""
    return Identity(c * x - x**2 * T / (2 * v), _log_mean_power(c) - (x - c * v / T) ** 2 * T / (2 * v))


def _tilt_multiplies_one_term() -> Check:
    """Weighting by Y shifts its logarithm by v. So E R f(R) is the mean over the batches of
    E f(R (1 + (e^v - 1) w)), where w is that batch's share of R, and the shares have the mean 1/T."""
    return Identity(x - v / 2 + _log_density(x), _log_density(x - v))


@claim(
    "accounting.bound.bins-envelope",
    says="One epoch's transform falls along every vertical line at least as fast as a lognormal's does.",
    formula=r"|E R^{a + iy}| \le e^{-v S^2/(2T)}\, E R^a, \quad |y| \ge S",
    source="ours",
    assumes=[COCHRAN],
    subject=Lazy(lambda: traced(moments.decay, v, T, y)),
    mutations={"twice the decay": Altered(lambda b: b**2), "one batch": Altered(lambda b: b.subs(n, 0))},
)
def envelope(decay: sympy.Expr) -> Check:
    # log R = Z + W with W independent of Z, and |E exp((c + iy) W)| <= E exp(c W).
    fall = sympy.re(sympy.expand(_log_mean_power(c + I * (y + u)))) - _log_mean_power(c)
    return AllOf(_square_is_completed(), Inequality(fall, _log(decay), simplify=sympy.factor))


@claim(
    "accounting.bound.bins-geometric-mean",
    says="A negative moment of R is at most that of the geometric mean of its terms.",
    formula=r"\log E R^{-b} \le bv/2 + b^2 v/(2T), \quad b \ge 0",
    source="ours",
    assumes=[JENSEN],
    subject=Lazy(lambda: traced(moments.log_geometric_bound, v, T, m)),
    mutations={**_HALVED, "no drift": Altered(lambda bound: bound - m * v / 2)},
)
def geometric_mean(bound: sympy.Expr) -> Check:
    return AllOf(_square_is_completed(), Identity(bound, m * v / 2 + _log_mean_power(-m)))


@claim(
    "accounting.bound.bins-negative-moments",
    says="A whole negative moment of R is at most that of the lognormal with the same mean and variance.",
    formula=r"E R^{-m} \le \big(1 + (e^v - 1)/T\big)^{m (m + 1)/2}",
    source="ours",
    assumes=[JENSEN],
    subject=Lazy(lambda: traced(moments.log_falling_bound, v, T, m)),
    mutations={**_HALVED, "the exponent of a positive moment": Altered(lambda bound: bound.subs(m, -m))},
)
def negative_moments(bound: sympy.Expr) -> Check:
    # N(m) = E R R^(-m - 1) is N(m + 1) times a mean of this convex function of the shares.
    factor = (1 + d * u) ** (-m - 1)
    at_mean = -(m + 1) * log(1 + (exp(v) - 1) / T)
    return AllOf(
        _tilt_multiplies_one_term(),
        Inequality(0, sympy.simplify(factor.diff(u, 2) / factor)),
        Identity([bound.subs(m, 0), bound.subs(m, m + 1) - bound], [0, -at_mean]),
    )


@claim(
    "accounting.bound.bins-positive-moments",
    says="A whole moment of R is at most its value if every draw met all the earlier ones in a single batch.",
    formula=r"\log E R^m \le \sum_{j < m} g(j) \le \frac{m}{2}\, g(m - 1), \quad "
    r"g(j) = \log\big(1 + (e^{vj} - 1)/T\big)",
    source="ours",
    assumes=[JENSEN],
    subject=Lazy(lambda: traced(moments.log_rising_bound, v, T, m + 1)),
    mutations={**_HALVED, "twice the batches": Altered(lambda bound: bound.subs(n, 2 * n + 1))},
)
def positive_moments(bound: sympy.Expr) -> Check:
    # E R^(j + 1) = E R R^j is E R^j times a mean of this function of the shares, which is convex for j >= 1.
    factor = (1 + d * u) ** (1 + k)
    chord = 1 - 1 / T + exp(v * m) / T
    return AllOf(
        _tilt_multiplies_one_term(),
        Inequality(0, sympy.simplify(factor.diff(u, 2) / factor)),
        # So is g = log(chord), from g(0) = 0. Its values at 0, ..., m are on average at most g(m)/2.
        Inequality(0, log(chord).diff(m, 2), simplify=sympy.factor),
        Identity([chord.subs(m, 0), exp(sympy.expand(sympy.cancel(2 * bound / (m + 1))))], [1, chord]),
    )


@claim(
    "accounting.bound.bins-lone-batch",
    says="A moment of R between the first and the second is at most 1 plus what each batch gives alone.",
    formula=r"E R^{1 + s} \le 1 + T^{-s} e^{v s (1 + s)/2}, \quad 0 \le s \le 1",
    source="ours",
    assumes=[JENSEN, CALCULUS],
    subject=Lazy(lambda: traced(moments.log_lone_bound, v, T, share)),
    mutations={**_HALVED, "twice the batches": Altered(lambda bound: bound.subs(n, 2 * n + 1))},
)
def lone_batch(bound: sympy.Expr) -> Check:
    # E R^(1 + s) = E Y R^s, and R is Y/T plus an independent rest with a mean below 1. The power is concave
    # and 0 at 0. So that of a sum is at most the sum of the powers, and the rest's has a mean below 1.
    power = u**share
    alone = -share * log(T) - (1 + share) * v / 2 + _log_mean_power(1 + share).subs(n, 0)
    return AllOf(
        _square_is_completed(),
        Inequality(sympy.simplify(power.diff(u, 2) / power), 0, simplify=sympy.factor),
        Identity(_log(exp(bound) - 1), alone),
    )


@claim(
    "accounting.bound.bins-between-moments",
    says="Between two whole moments, the logarithm of a moment lies below their chord.",
    formula=r"\log E R^{m + s} \le (1 - s) \log E R^m + s \log E R^{m + 1}, \quad 0 \le s \le 1",
    source="ours",
    assumes=[HOLDER],
    subject=Lazy(lambda: traced(moments.log_chord, c, x, share)),
    mutations={"ends swapped": Altered(lambda bound: bound.subs({c: x, x: c}, simultaneous=True))},
)
def between_moments(bound: sympy.Expr) -> Check:
    # Hölder's inequality holds for weights that are positive, add up to 1, and give the power m + share.
    low, high = bound.diff(c), bound.diff(x)
    return AllOf(
        Inequality(0, [low, high], simplify=sympy.factor),
        Identity([bound, low + high, low * m + high * (m + 1)], [low * c + high * x, 1, m + share]),
    )


@claim(
    "accounting.bound.bins-batch-rule",
    says="Each edge of the strip adds to the error of one batch's rule by the mass of the turned density.",
    formula=r"\frac{e^{(\gamma - \theta)^2/(2v)}}{e^{2\pi |\gamma - \alpha|/H} - 1}, \quad |\gamma| < \pi/2",
    source="ours",
    assumes=[POISSON, CAUCHY],
    subject=Lazy(lambda: {side: traced(batch.edge_error, v, theta, c + side * d, c, h) for side in (1, -1)}),
    mutations={
        "the density not turned": Altered(lambda b: {side: b[side].subs(theta, c + side * d) for side in b}),
        "edges swapped": Altered(lambda b: {side: b[-side] for side in b}),
    },
)
def batch_rule(bounds: dict[int, sympy.Expr]) -> Check:
    # On the edge, the other factor has the modulus exp(-e^x cos(edge)) <= 1.
    masses = [
        exp(sympy.expand(_log_density(x + I * (theta - c - side * d)) - _log_density(x))) for side in bounds
    ]
    return AllOf(
        Inequality(0, sympy.cos(atan(x))),
        Identity(
            [*bounds.values()], [mass / (exp(2 * pi * d / h) - 1) for mass in masses], simplify=sympy.expand
        ),
    )


@claim(
    "accounting.bound.bins-batch-window",
    says="On each side of the window, the terms of one batch's rule are under a geometric series.",
    formula=r"\frac{2H e^{(\beta^2 - W^2)/(2v)}}{\sqrt{2\pi v}\, (1 - e^{-WH/v})}",
    source="ours",
    subject=Lazy(lambda: traced(batch.window_error, v, theta, d, h)),
    mutations={"one side only": _HALVED["halved"], "not turned": Altered(lambda bound: bound.subs(theta, 0))},
)
def batch_window(bound: sympy.Expr) -> Check:
    def term(distance: sympy.Expr) -> sympy.Expr:
        return _log_density(distance + I * theta)

    return AllOf(
        Inequality(
            [term(d + u), term(d + u + h) - term(d + u)], [term(d), -d * h / v], simplify=sympy.expand
        ),
        Identity(bound * (1 - exp(-d * h / v)), 2 * h * exp(term(d))),
    )


def _alias_bounds() -> dict[sympy.Expr, sympy.Expr]:
    """For c above 1 and below, by max(c, 1). The angle is written so that the rate of decay is k > 0."""
    ratio = {"variance": v, "batches": T}
    return {
        sympy.Max(real, 1): traced(ray.alias_error, size, m, ratio, real, _angle(sympy.Max(real, 1)), y, h)
        for real in (1 + d, 1 - d)
    }


def _angle(real: sympy.Expr) -> sympy.Expr:
    return atan(y / real) + v * y / T - k


@claim(
    "accounting.bound.bins-aliases",
    says="The aliases on one side of the sum along the ray are under a geometric series.",
    formula=r"\frac{|\Gamma(c + iy)|\, N(c)\, e^{\theta y - v y^2/(2T)}}{1 - e^{-k\Omega}}, \quad "
    r"k = \arctan\frac{y}{\max(c, 1)} + \frac{vy}{T} - \theta > 0",
    source="ours",
    assumes=[POISSON, CAUCHY, GAMMA_PRODUCT, INTEGRAL_TEST],
    subject=Lazy(_alias_bounds),
    mutations={
        "first alias only": Altered(lambda b: {real: b[real] * (1 - exp(-k * h)) for real in b}),
        "the ray not turned": Altered(lambda b: {real: b[real] * exp(-_angle(real) * y) for real in b}),
    },
)
def aliases(bounds: dict[sympy.Expr, sympy.Expr]) -> Check:
    # log |Gamma(c + iy)| falls at the rate of the sum of this over u = c, c + 1, ... The terms with u > 0
    # start at max(c, 1) or before, and fall, so their sum is at least the integral from there.
    fraction = y / (u**2 + y**2)
    checks: list[Check] = [
        Identity([sympy.im(-1 / (u + I * y)), -atan(y / u).diff(u)], fraction),
        Inequality([fraction.diff(u), 0], [0, atan(y / u).diff(y)]),
    ]
    for real, bound in bounds.items():
        others = _angle(real) * u + _log(traced(moments.decay, v, T, u))
        checks += [
            Identity(others.diff(u).subs(u, y) - atan(y / real), -k),
            Inequality(others.diff(u, 2), 0),
            Identity(bound * (1 - exp(-k * h)), size * m * exp(others.subs(u, y))),
        ]
    return AllOf(*checks)


def _remainder_has_mass_one() -> Check:
    """Taylor's remainder of order k is a mean of the kth derivative, with the weight k (1 - u)^(k - 1)."""
    primitive = 1 - (1 - u) ** k
    return Identity(
        [primitive.diff(u), primitive.subs(u, 0), primitive.subs(u, 1)], [k * (1 - u) ** (k - 1), 0, 1]
    )


@claim(
    "accounting.bound.bins-near-end",
    says="Left of the ray's start, the remainders of the Taylor series of G are a geometric series.",
    formula=r"\sum_{j \ge 1} h\, e^{(c + K)(r_0 - jh)}\, \frac{E R^K}{K!} = "
    r"\frac{E R^K}{K!} \frac{h\, e^{(c + K) r_0}}{e^{(c + K) h} - 1}",
    source="ours",
    assumes=[TAYLOR],
    subject=Lazy(lambda: traced(ray.near_error, size, d, x, h)),
    mutations={**_HALVED, "one point later": Altered(lambda bound: bound.subs(x, x - h))},
)
def near_end(bound: sympy.Expr) -> Check:
    # Every derivative of exp(-w) has a modulus of at most 1 where Re w >= 0. Here d = c + K.
    return AllOf(
        _remainder_has_mass_one(),
        Inequality(sympy.Abs(exp(-u - I * x)), 1),
        Identity(bound, h * size * exp(d * (x - h)) + exp(-d * h) * bound),
    )


@claim(
    "accounting.bound.bins-far-end",
    says="Past the ray's end, a negative moment puts the terms under a geometric series.",
    formula=r"|G(s)| \le \Big(\frac{m}{e \operatorname{Re} s}\Big)^m E R^{-m}, \quad m > \max(c, 0)",
    source="ours",
    subject=Lazy(lambda: traced(ray.far_error, size, m, m - d, k, x, h)),
    mutations={
        "|s| for its real part": Altered(lambda bound: bound.subs(k, 1)),
        "first term only": Altered(lambda bound: bound * (1 - exp(-d * h))),
    },
)
def far_end(bound: sympy.Expr) -> Check:
    # k is the cosine, and c = m - d. With R = u m/Re s, this is the logarithm of R^m exp(-R Re s).
    log_real_part = x + log(k)
    product = m * (log(u) + log(m) - log_real_part) - m * u
    peak = product.subs(u, 1)
    return AllOf(
        Inequality(0, sympy.expand((peak - product) / m)),
        Identity(bound * (1 - exp(-d * h)), h * size * exp((m - d) * x + peak)),
    )


@claim(
    "accounting.bound.bins-series",
    says="The binomial series of E V^a errs by at most its next term over the least power of V.",
    formula=r"\frac{(|c| + K + y)^K}{K!}\, E (V - 1)^K\, e^{(K - c)(1 - 1/T) v/2}\, |E U^{c + iy}|, \quad "
    r"K \ge c \text{ even}",
    source="ours",
    assumes=[TAYLOR, COCHRAN, JENSEN],
    subject=Lazy(lambda: traced(series.remainder_at, size, v, T, c, k, y)),
    mutations={
        "V at least 1": Altered(lambda bound: bound * exp(-(k - c) * v * n / (2 * T))),
        "twice the decay": Altered(lambda bound: bound * exp(-v * y**2 / (2 * T))),
    },
)
def binomial_series(bound: sympy.Expr) -> Check:
    # U = exp(Z - v/(2 T)) and R >= exp(Z - v/2), where x stands for Z.
    a, log_least = c + I * y, (x - v / 2) - (x - v / (2 * T))
    log_lognormal = sympy.re(sympy.expand(_log_mean_power(a) - a * v / (2 * T)))
    return AllOf(
        _square_is_completed(),
        _remainder_has_mass_one(),
        # Each of the k factors a - j of the binomial coefficient, for j = share k and c = u or -u.
        Inequality(
            [(side * u - share * k) ** 2 + y**2 for side in (1, -1)], (u + k + y) ** 2, simplify=sympy.factor
        ),
        Inequality(log_least, 0, simplify=sympy.factor),
        Identity(_log(bound / size / (abs(c) + k + y) ** k), (c - k) * log_least + log_lognormal),
    )


@claim(
    "accounting.bound.bins-series-height",
    says="The bound on the binomial series rises up to the worst height, and falls from there.",
    formula=r"\frac{K}{|c| + K + y} = \frac{vy}{T}",
    source="ours",
    subject=Lazy(lambda: traced(series.worst_height, v, T, d, k)),
    mutations=_HALVED,
)
def series_height(height: sympy.Expr) -> Check:
    slope = _log(traced(series.remainder_at, size, v, T, d, k, y)).diff(y)
    return AllOf(
        Inequality([slope.diff(y), 0], [0, height]),
        Identity(sympy.numer(sympy.together(slope)).subs(y, height), 0),
    )


@claim(
    "accounting.bound.bins-replaced",
    says="The moments of a replaced record are at most a mean of those of a removed and an added one.",
    formula=r"\log E_Q R^{1+t} R'^{-t} \le "
    r"\frac{(1 + t) \log E_Q R^{1+t+s} + s \log E_Q R'^{-t (1+t+s)/s}}{1 + t + s}",
    source="ours",
    assumes=[HOLDER, DATA_PROCESSING],
    subject=Lazy(lambda: [traced(replaced.log_replaced_bound, c, x, u, d), *replaced.inner_tilts(u, d)]),
    mutations={
        "weights swapped": Altered(lambda own: [own[0].subs({c: x, x: c}, simultaneous=True), *own[1:]]),
        "the added record at its own tilt": Altered(lambda own: [*own[:2], -1 - u]),
    },
)
def replaced_record(subject: list[sympy.Expr]) -> Check:
    # The weights must be positive, add up to 1, and turn the two powers into 1 + t and -t, where t = u.
    bound, removed, added = subject
    first, second = bound.diff(c), bound.diff(x)
    return AllOf(
        Inequality(0, [first, second]),
        Identity(
            [bound, first + second, first * (1 + removed), second * (1 + added)],
            [first * c + second * x, 1, 1 + u, -u],
        ),
    )
