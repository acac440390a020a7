"""The classical theorems that an error-bound claim may take on trust, and nothing else.

A claim lists them in ``assumes``. docs/theorems.md publishes this list, and tests hold both to it.
"""

THEOREMS: dict[str, str] = {}
"""The statement of each theorem, by name."""


def _theorem(name: str, statement: str) -> str:
    THEOREMS[name] = statement
    return name


TRIANGLE = _theorem(
    "The triangle inequality",
    "The modulus of a sum or an integral is at most the sum or the integral of the modulus.",
)
CALCULUS = _theorem(
    "The fundamental theorem of calculus",
    "The integral of f' from a to b is f(b) - f(a). So f rises where f' ≥ 0, and integrals may be taken by "
    "parts and by substitution.",
)
TAYLOR = _theorem(
    "Taylor's theorem",
    "f(u) less its first K Taylor terms at 0 is u^K/(K - 1)! times the integral over s from 0 to 1 of "
    "(1 - s)^(K - 1) times the K-th derivative of f at su.",
)
INTEGRAL_TEST = _theorem(
    "The integral test",
    "Where f falls, h f(x + h) is at most the integral of f from x to x + h. Where f rises, h f(x) is.",
)
BINOMIAL = _theorem(
    "The binomial theorem",
    "The coefficient of u^j in (1 + u)^n is the binomial coefficient C(n, j).",
)
FUBINI = _theorem(
    "Fubini's theorem",
    "Sums and integrals that converge absolutely may be taken in any order.",
)
GAUSSIAN_INTEGRAL = _theorem(
    "The Gaussian integral",
    "exp(-(x - m)²/2) has the integral √(2π) over the real line, for every m.",
)
JENSEN = _theorem(
    "Jensen's inequality",
    "A convex function of a mean is at most the mean of the function. So it lies below its chords and above "
    "its tangents, and a geometric mean is at most the arithmetic mean.",
)
HOLDER = _theorem(
    "Hölder's inequality",
    "For f, g ≥ 0 and 0 ≤ a ≤ 1, the integral of f^a g^(1 - a) is at most (∫f)^a (∫g)^(1 - a). The case "
    "a = 1/2 is the inequality of Cauchy and Schwarz.",
)
CAUCHY = _theorem(
    "Cauchy's theorem",
    "Moving a path of integration changes the integral of an analytic function only by the residues of the "
    "poles that it passes.",
)
THREE_LINES = _theorem(
    "The three-lines lemma",
    "If f is analytic in a strip and decays at its ends, the logarithm of the integral of its modulus along "
    "a line of the strip is a convex function of the line's position.",
)
POISSON = _theorem(
    "Poisson summation",
    "h times the sum of f(kh) over all integers k is the sum of the Fourier transform of f over all "
    "multiples of 2π/h.",
)
INVERSION = _theorem(
    "Fourier inversion",
    "A continuous, integrable function with an integrable Fourier transform is the inverse transform of it.",
)
GAMMA_PRODUCT = _theorem(
    "Weierstrass's product",
    "1/Γ(z) is z e^(γz) times the product of (1 + z/n) e^(-z/n) over n ≥ 1. Its logarithmic derivative gives "
    "the partial fractions of the digamma function.",
)
COCHRAN = _theorem(
    "Cochran's theorem",
    "The mean of independent normal variables of one variance is independent of their deviations from it.",
)
NEYMAN_PEARSON = _theorem(
    "The Neyman-Pearson lemma",
    "Among the events of one probability under Q, a set on which dP/dQ exceeds a threshold has the most "
    "probability under P.",
)
DATA_PROCESSING = _theorem(
    "The data-processing inequality",
    "Passing P and Q through the same random map raises no f-divergence between them, such as δ(ε). So each "
    "is jointly convex in P and Q.",
)
BERNSTEIN = _theorem(
    "Bernstein's theorem on ellipses",
    "If f is analytic and at most B in modulus inside the ellipse with foci -1 and 1 whose half axes add "
    "up to r, its k-th Chebyshev coefficient is at most 2B/r^k. Interpolation at Chebyshev nodes errs by "
    "at most twice the sum of the coefficients left out.",
)
GAUSS_LEGENDRE = _theorem(
    "The Gauss-Legendre rule",
    "The rule with n nodes on [-1, 1] has positive weights, and is exact for every polynomial of a degree "
    "below 2n.",
)
LEBESGUE = _theorem(
    "The Lebesgue constant of Chebyshev nodes",
    "The polynomial through values of modulus at most 1 at the d zeros of a Chebyshev polynomial is at "
    "most 1 + (2/π) log d on [-1, 1].",
)
THREE_CIRCLES = _theorem(
    "Hadamard's three-circles theorem",
    "If f is analytic in an annulus, the logarithm of its greatest modulus on a circle is a convex "
    "function of the logarithm of the radius.",
)
ASSOCIATION = _theorem(
    "Chebyshev's association inequality",
    "Two rising functions of one random variable have a covariance of at least 0.",
)
