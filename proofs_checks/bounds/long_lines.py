"""The bounds of the comb and of the taper, proved for the formulas that the code evaluates."""

import sympy
from sympy import I, Rational, Symbol, cos, exp, log, pi, sin, sqrt

from proofs_checks.bounds.tracing import Fake, traced
from proofs_checks.theorems import CALCULUS, CAUCHY, FUBINI, INTEGRAL_TEST, POISSON, TRIANGLE
from symdp.accounting.engine.methods import comb, far, taper, vertical, weights
from symdp.accounting.laws import discrete, discrete_normal, half_split, lattice, listed, ratio_split
from symdp.accounting.laws.laplace import LaplaceLoss
from symdp.claims import AllOf, Altered, Check, Identity, Inequality, Lazy, claim
from symdp.numeric import discs, limbs

a, b, d, h, mass, period, s, u, y = sympy.symbols("a b d h M T S u y", positive=True)
t, x = sympy.symbols("t x", real=True)
length, phi = Symbol("l", positive=True), Symbol("phi", positive=True)

_HALVED = {"halved": Altered(lambda bound: bound / 2)}


def _cutoff() -> sympy.Expr:
    """The cut-off bound from the height S, for a transform of modulus at most M."""
    return traced(vertical.cutoff_bound, mass, {"t": t, "height": s}, x)


def _log(value: sympy.Expr) -> sympy.Expr:
    return sympy.expand_log(log(value), force=True)


@claim(
    "accounting.bound.comb-teeth",
    says="A tooth's terms are within its bound, and each further tooth lowers the bound on all later ones by "
    "at least its own.",
    formula=r"\frac{2M}{T |z (1 + z)|} \le \frac{2M}{T S^2}, \quad "
    r"\frac{2M}{T h S} - \frac{2M}{T h (S + h)} \ge \frac{2M}{T (S + h)^2}",
    source="ours",
    assumes=[TRIANGLE, INTEGRAL_TEST],
    subject=Lazy(
        lambda: [
            traced(comb.teeth_bound, mass, period, s),
            traced(comb.far_teeth_bound, mass, period, s, h),
            traced(vertical.nodes_at, mass, {"t": t}, x),
        ]
    ),
    mutations={
        "one half of the line": Altered(lambda bounds: [bounds[0] / 2, *bounds[1:]]),
        "the later teeth halved": Altered(lambda bounds: [bounds[0], bounds[1] / 2, bounds[2]]),
    },
)
def comb_teeth(bounds: list[sympy.Expr]) -> Check:
    one, later, moved = bounds
    # At the height S + d, the node's term and its mirror image's have the modulus 2 M/(T |z| |1 + z|).
    kernel = (t**2 + (s + d) ** 2) * (x**2 + (s + d) ** 2)
    return AllOf(
        Inequality((2 * mass / (period * one)) ** 2, kernel, simplify=sympy.expand),
        Identity(moved, abs(mass * exp(-x * (t + I * s)))),
        Inequality([0, one.subs(s, s + h)], [later, later - later.subs(s, s + h)], simplify=sympy.factor),
    )


@claim(
    "accounting.bound.lattice-dip",
    says="Two vectors an angle apart lower the squared modulus of a sum by what the dip takes off for them.",
    formula=r"\big|\sum w_j e^{i\theta_j}\big|^2 = \big(\sum w_j\big)^2 - 2 \sum_{j<k} w_j w_k "
    r"(1 - \cos(\theta_j - \theta_k))",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(lambda: traced(lattice.dip, a + b + d, a * b, phi) ** 2),
    mutations={"twice the angle": Altered(lambda square: square.subs(phi, 2 * phi))},
)
def lattice_dip(square: sympy.Expr) -> Check:
    # A third vector, at any angle x, stands for the pairs that are not counted: each only lowers the sum.
    true = (a + b * cos(phi) + d * cos(x)) ** 2 + (b * sin(phi) + d * sin(x)) ** 2
    uncounted = 2 * d * (a * (1 - cos(x)) + b * (1 - cos(x - phi)))
    inner = square.replace(sympy.Max, lambda *values: sum(values))
    return Identity(sympy.expand_trig(inner - uncounted), true)


@claim(
    "accounting.bound.pair-factors",
    says="What pairs of vectors take off the squared modulus of a sum is at least what their factors do.",
    formula=r"1 - 2 \sum_j a_j (1 - \cos\theta_j) \le \prod_j e^{-2 a_j (1 - \cos\theta_j)}",
    source="ours",
    subject=Lazy(lambda: traced(discrete.pair_factor, a, phi)),
    mutations={"squared": Altered(lambda factor: factor**2)},
)
def pair_factors(factor: sympy.Expr) -> Check:
    # The exponents add up, so one sum of losses stands for any number of pairs.
    return AllOf(Identity(_log(factor**2), -2 * a * (1 - cos(phi))), Inequality(1 - x, exp(-x)))


@claim(
    "accounting.bound.lattice-lags",
    says="The loss of the first lags is their sum up to the end of its first rise, and below that sum after.",
    formula=r"\sum_{j=1}^{K} (1 - \cos j\theta) = "
    r"\frac12 \Big(m - \frac{\sin(m\theta/2)}{\sin(\theta/2)}\Big), "
    r"\quad m = 2K + 1",
    source="ours",
    assumes=[CALCULUS],
    subject=Lazy(lambda: traced(lattice.lag_loss, a, phi)),
    mutations={
        "one lag more": Altered(lambda loss: loss.subs(a, a + 1)),
        "no side lobes": Altered(lambda loss: loss.subs(pi, 2 * pi)),
    },
)
def lattice_lags(loss: sympy.Expr) -> Check:
    rising, later = (
        loss.replace(sympy.Min, lambda *values, own=own: next(v for v in values if v.has(phi) == own))
        for own in (True, False)
    )
    # By induction over the lags, the first form is the sum. Each of its terms rises while j theta <= pi.
    return AllOf(
        Identity(
            [rising.subs(a, 0), rising - rising.subs(a, a - 1)],
            [0, 1 - cos(a * phi)],
            simplify=lambda value: sympy.simplify(value.rewrite(exp).expand()),
        ),
        # The second form rises with theta, and the sum exceeds it by a square over a positive sine.
        Identity((rising - later) * 2 * sin(phi / 2), 1 - sin((2 * a + 1) * phi / 2)),
        Inequality(0, later.diff(phi), over={phi: (0, pi)}),
    )


def _rays() -> list[sympy.Expr]:
    law = Fake(LaplaceLoss, s=s, rate=u, _finer_bits=lambda: 0)
    return [
        traced(listed.ray_mass, law, x, h),
        traced(listed.mass_up_to, s, u, d),
        traced(lambda own, at: own.density(at), law, x),
    ]


@claim(
    "accounting.bound.laplace-rays",
    says="A Laplace step's density is largest at the foot of a ray, and a stretch has its true mass.",
    formula=r"\int_0^\infty |f(\ell + iy)|\, e^{-Sy}\, dy \le f(\ell)/S",
    source="ours",
    assumes=[CALCULUS, CAUCHY],
    subject=Lazy(_rays),
    mutations={
        "half a ray": Altered(lambda found: [found[0] / 2, *found[1:]]),
        "a stretch under Q": Altered(lambda found: [found[0], found[1].subs(u, 0), found[2]]),
    },
)
def laplace_rays(found: list[sympy.Expr]) -> Check:
    ray, stretch, density = found
    ratio, rates = 1 - u + u * exp(d - s), {u: (0, 1)}
    # The density is a factor of constant modulus along the ray, over a power of 1 - b exp(-iy) with b >= 0.
    return AllOf(
        Identity(density**2, u * exp(x - s) / (16 * (1 - (1 - u) * exp(-x)) ** 3), over=rates),
        Inequality((1 - b) ** 2, (1 - b * cos(y)) ** 2 + (b * sin(y)) ** 2, simplify=sympy.simplify),
        Identity(ray, density * sympy.integrate(exp(-h * y), (y, 0, sympy.oo))),
        # Under Q the least loss has the mass 1/2, and those above it the density exp(-d/2)/4.
        Identity([stretch.subs(d, 0), stretch.diff(d)], [ratio.subs(d, 0) / 2, ratio * exp(-d / 2) / 4]),
    )


@claim(
    "accounting.bound.wrapped-normal",
    says="The bound on a wrapped normal curve holds its first term and both geometric series of the others.",
    formula=r"\sum_j e^{-\sigma^2 (\theta + 2\pi j)^2/2} \le "
    r"e^{-\sigma^2\theta^2/2} + 3 e^{-\sigma^2\pi^2/2}",
    source="ours",
    assumes=[POISSON, TRIANGLE],
    subject=Lazy(lambda: traced(discrete_normal.wrapped_normal, 1 + a, phi)),
    mutations={"the first term alone": Altered(lambda bound: exp(-((1 + a) ** 2) * phi**2 / 2))},
)
def wrapped_normal(bound: sympy.Expr) -> Check:
    def exponent(angle: sympy.Expr) -> sympy.Expr:
        return -((1 + a) ** 2) * angle**2 / 2

    # From the distance pi + d to the next, a term falls by more than exp(2) > 3.
    series = exp(exponent(pi)) / (1 - Rational(1, 3))
    return AllOf(
        Inequality([2, 4 * pi**2], [4 * pi**2, sympy.expand(exponent(pi + d) - exponent(3 * pi + d))]),
        Inequality(exp(exponent(phi)) + 2 * series, bound),
    )


@claim(
    "accounting.bound.lattice-rest",
    says="The terms that a sum over the noise leaves out add at most M(t) less those kept, at any height.",
    formula=r"|a\, e^{is\ell}| \le M(t) - \text{kept}",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(lambda: traced(discrete_normal.rest_bound, a + b, b)),
    mutations=_HALVED,
)
def lattice_rest(bound: sympy.Expr) -> Check:
    return Inequality(sympy.Abs(a * exp(I * x)), bound)


@claim(
    "accounting.bound.taper-damping",
    says="Averaging over l partial sums leaves at most the damping of a geometric tail with ratio q.",
    formula=r"\Big|\frac{1 - q^l}{l (1 - q)}\Big| \le \frac{2}{l \sin\varphi}, \quad q = \rho e^{i\varphi}",
    source="ours",
    assumes=[TRIANGLE, CALCULUS, FUBINI],
    subject=Lazy(
        lambda: [traced(taper.damping, length, phi).replace(sympy.Min, lambda *values: phi), _cutoff()]
    ),
    mutations={"halved": Altered(lambda bounds: [bounds[0] / 2, bounds[1]])},
)
def taper_damping(bounds: list[sympy.Expr]) -> Check:
    bound, cutoff = bounds
    # |1 - q^l| <= 2, and |1 - q| is at least the sine by a square. Past pi/2 it is at least 1.
    distance = (1 - u * cos(phi)) ** 2 + (u * sin(phi)) ** 2
    # 1/(z (1 + z)) mixes such sequences with weights of at most r exp(-S r). A tail from the height S + h
    # then has 1 + 1/(h r) terms' worth, which integrates to no more than the cut-off bound from S.
    r = Symbol("r", positive=True)
    tail = sympy.integrate(sympy.expand(h * r * (1 + 1 / (h * r))) * exp(-(s + h) * r), (r, 0, sympy.oo))
    return AllOf(
        Identity(distance - (u - cos(phi)) ** 2, (2 / (length * bound)) ** 2),
        Inequality(mass * exp(-t * x) * tail / pi, cutoff),
    )


@claim(
    "accounting.bound.taper-strays",
    says="The strays hold the losses beyond either end of the crowd, and every outcome with a far step.",
    formula=r"e^{tL} \le e^{uL} e^{(t - u) e} \text{ for } (u - t)(L - e) \ge 0, \quad "
    r"(1 + b/a)^n - 1 \le e^{nb/a} - 1",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(
        lambda: [
            *(traced(taper.stray_mass, exp((t + k * u) * (x + k * d)), t + k * u, t, x) for k in (1, -1)),
            traced(taper.far_share, length * b),
            _cutoff(),
        ]
    ),
    mutations={
        "sides swapped": Altered(lambda bounds: [bounds[1], bounds[0], *bounds[2:]]),
        "one far step at most": Altered(lambda bounds: [*bounds[:2], length * b, bounds[3]]),
    },
)
def taper_strays(bounds: list[sympy.Expr]) -> Check:
    return AllOf(
        Inequality([t * (x + d), t * (x - d)], [*map(_log, bounds[:2])], simplify=sympy.expand),
        Inequality(log(1 + b), sympy.simplify(_log(1 + bounds[2]) / length)),
        # The averaged tail of their nodes is at most the plain one, which telescopes.
        Inequality(h * mass * exp(-t * x) / (pi * (s + h) ** 2), bounds[3] - bounds[3].subs(s, s + h)),
    )


@claim(
    "accounting.bound.mixture-split",
    says="The rise and the far part of a split are at most their bounds, point by point.",
    formula=r"|\phi(x + iy')| \le \phi(x) e^{y^2/2}, \quad |e^{isL}| \le e^{-S \min \operatorname{Im} L}",
    source="ours",
    assumes=[TRIANGLE, CAUCHY],
    subject=Lazy(
        lambda: [traced(ratio_split.rise_mass, t, x, y + d), traced(ratio_split.far_mass, mass, y, a, b, s)]
    ),
    mutations={
        "no growth on the rise": Altered(lambda bounds: [bounds[0] * exp(-((y + d) ** 2) / 2), bounds[1]]),
        "twice the decay": Altered(lambda bounds: [bounds[0], bounds[1] * exp(-b * s)]),
    },
)
def mixture_split(bounds: list[sympy.Expr]) -> Check:
    normal = sympy.re(sympy.expand(-((x + I * y) ** 2) / 2))
    rise = _log((y + d) / sqrt(2 * pi)) + t + normal
    far = log(mass) + log(a) + normal + x**2 / 2 - (s + h) * (b + d)
    return Inequality([rise, far], [*map(_log, bounds)], simplify=sympy.expand)


@claim(
    "accounting.bound.glued-split",
    says="On a ray above the real axis, every loss past a radius is damped at least as much as the first.",
    formula=r"|e^{isv}| \le e^{-S r \sin\varphi} \text{ for } v = r' e^{i\varphi},\ r' \ge r,\ s \ge S",
    source="ours",
    assumes=[TRIANGLE, CAUCHY],
    subject=Lazy(lambda: traced(half_split.ray_decay, mass, x, phi, s)),
    mutations={"twice the height": Altered(lambda bound: bound.subs(s, 2 * s))},
)
def glued_split(bound: sympy.Expr) -> Check:
    exponent = sympy.re(sympy.expand(I * (s + h) * (exp(x) + d) * (cos(phi) + I * sin(phi))))
    spare = sympy.expand((_log(bound / mass) - exponent) / sin(phi))
    return Inequality(0, spare)


@claim(
    "accounting.bound.limbs",
    says="The error of a term in limbs starts from that of its weight, and each further factor raises the "
    "bound by the error of that factor and of one product. A product drops less than its bound.",
    formula=r"|w r^k - \tilde w \tilde r^k| \le g\, \big(e_w + k\, (|w|\, e_r + e_\times)\big)",
    source="ours",
    assumes=[TRIANGLE],
    subject=Lazy(
        lambda: [
            traced(limbs.sums_error, 1 + y, u, 1, a, mass * d, length, product_error=lambda _: b),
            traced(limbs.product_error, 1 + length),
        ]
    ),
    mutations={
        "exact products": Altered(lambda bounds: [bounds[0].subs(b, 0), bounds[1]]),
        "one last place": Altered(lambda bounds: [bounds[0], bounds[1] / (1 + length)]),
    },
)
def limb_sums(bounds: list[sympy.Expr]) -> Check:
    term, dropped = bounds
    # Replace one factor or one product at a time. The other factors magnify that change by at most 1 + y.
    base = 2**limbs.WIDTH
    pair = 2 * (Rational(limbs._LOWER_PART) + Rational(1, base)) ** 2
    # Each further level has fewer pairs of limbs than the first that is dropped, and is 2^20 times smaller.
    last_places = sqrt(2) / 2 + length * pair * base / (base - 1)
    return AllOf(
        Identity([term.subs(u, 0), term - term.subs(u, u - 1)], [(1 + y) * a, (1 + y) * (mass * d + b)]),
        Inequality(last_places, sympy.simplify(dropped * 2 ** (limbs.WIDTH * (1 + length)))),
    )


@claim(
    "accounting.bound.far-nodes",
    says="On the circle around a slab, a node's smooth factor is below its bound. Each further term lowers "
    "the bound on the rest of its series by Cauchy's estimate for that term. A product of two discs is "
    "within its radius.",
    formula=r"\Big|\frac{e^{-v s^2/2}}{z (1 + z)}\Big| \le \frac{16\, e^{v S^2/32}}{S^2} "
    r"\text{ for } |s - S| \le \frac{3S}{4}, \quad |ab - a'b'| \le |a| |b - b'| + |b'| |a - a'|",
    source="ours",
    assumes=[TRIANGLE, CAUCHY],
    subject=Lazy(
        lambda: [
            traced(weights.weight_peak, h, a, b),
            traced(weights.cauchy_tail, mass, 1 / (1 + y), length),
            traced(discs.product_radius, a, d, b + h, h),
            traced(vertical.nodes_at, mass, {"t": t}, x),
        ]
    ),
    mutations={
        "no growth off the axis": Altered(lambda bounds: [bounds[0].subs(a, 0), *bounds[1:]]),
        "the first term alone": Altered(lambda bounds: [bounds[0], bounds[1] * y / (1 + y), *bounds[2:]]),
        "no product of the radii": Altered(lambda bounds: [*bounds[:2], bounds[2] - d * h, bounds[3]]),
    },
)
def far_nodes(bounds: list[sympy.Expr]) -> Check:
    peak, tail, radius, moved = bounds
    # Inside the circle s = h b (x + iw), with w^2 = 9/16 - (x - 1)^2 - d. Then x >= 1/4, and |z| >= Re s.
    growth = a * (h * b) ** 2 * (Rational(9, 16) - (x - 1) ** 2 - d - x**2) / 2
    spare = a * (h * b) ** 2 * ((x - Rational(1, 2)) ** 2 + d / 2)
    return AllOf(
        Identity(_log(peak * (h * b / 4) ** 2) - growth, spare),
        Identity(tail - tail.subs(length, length + 1), mass * (1 / (1 + y)) ** length),
        # With e and f the two errors, (a + e)(b + f) - ab = a f + (b + f) e, and each modulus is bounded.
        Identity(radius, (a + d) * (b + h) - a * b),
        Identity(moved, abs(mass * exp(-x * (t + I * s)))),
    )


@claim(
    "accounting.bound.polynomials",
    says="A term that is raised moves by at most its bound. Each further term lowers the bound on the rest "
    "of a series by Cauchy's estimate. Newton's series sums a polynomial times a power of q.",
    formula=r"|w e^{r} - w| \le |w| (e^{R} - 1) \text{ for } 0 \le r \le R, \quad "
    r"Q = \frac1{q - 1} \sum_j \Big(\frac{q}{1 - q}\Big)^j \Delta^j P \implies q\, Q(k + 1) - Q(k) = P(k)",
    source="ours",
    assumes=[TRIANGLE, CAUCHY],
    subject=Lazy(
        lambda: [
            traced(far.rise_error, mass, a + d),
            traced(weights.cauchy_tail, mass, 1 / (1 + y), length),
            traced(vertical.nodes_at, mass, {"t": t}, x),
        ]
    ),
    mutations={
        "a rise to first order": Altered(lambda bounds: [mass * (a + d), *bounds[1:]]),
        "the first term alone": Altered(lambda bounds: [bounds[0], bounds[1] * y / (1 + y), bounds[2]]),
    },
)
def polynomials(bounds: list[sympy.Expr]) -> Check:
    rise, tail, moved = bounds
    # The series is linear, so the powers of x stand for all polynomials up to their degree.
    differences = [a * x**3 + b * x**2 + d * x + h]
    while differences[-1]:
        differences.append(sympy.expand(differences[-1].subs(x, x + 1) - differences[-1]))
    series = sum((u / (1 - u)) ** j * own for j, own in enumerate(differences)) / (u - 1)
    return AllOf(
        Inequality(mass * (exp(a) - 1), rise),
        Identity(tail - tail.subs(length, length + 1), mass * (1 / (1 + y)) ** length),
        Identity(u * series.subs(x, x + 1) - series, differences[0], over={u: (0, 1)}),
        Identity(moved, abs(mass * exp(-x * (t + I * s)))),
    )
