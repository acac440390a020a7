"""The bounds on the transform of one step, against quadratures of what they bound.

A proof joins lemmas by theorems. These samples test each bound from end to end, in real balls.
"""

import math
from collections.abc import Callable
from dataclasses import replace
from fractions import Fraction
from typing import Any

import numpy as np
import pytest
from flint import arb
from hypothesis import strategies as st

from proofs_checks.bounds import truth
from proofs_checks.bounds.draws import CELLS, MEANS, RATES, TILTS, grid, halfway, sampled
from proofs_checks.bounds.truth import Parts, under
from symdp.accounting.laws import laplace, ratio
from symdp.accounting.laws.laplace import Arc, LaplaceLoss
from symdp.accounting.laws.mixture_sketch import Shift
from symdp.accounting.laws.ratio import NormalRatio, ShiftedNormals
from symdp.accounting.laws.tilted import ExpSum, TiltedDensity
from symdp.accounting.laws.truncation import binomial_tails
from symdp.claims import Check, Claim, claim, verify
from symdp.numeric.balls import ends, precision

_Function = Callable[..., Any]

_PARTS = st.builds(
    lambda q, mu, group: (
        (((1 - q) ** 2, 0 * mu), (2 * q * (1 - q), mu / 2), (q * q, mu))
        if group
        else ((1 - q, 0 * mu), (q, mu))
    ),
    RATES,
    MEANS,
    st.booleans(),
)
_LAWS = st.builds(ShiftedNormals, _PARTS, st.booleans())
_HEIGHTS = grid(0.25, 12)
_SHARES = grid(0, 1)


def _mixtures(law: ShiftedNormals) -> tuple[Parts, Parts]:
    return law.parts, truth.mirrored(law.parts) if law.mirrored else truth.STANDARD


def _size(law: ShiftedNormals, z: complex, height: float = 0.0) -> Callable[[truth.Values], truth.Values]:
    return lambda x: np.abs(truth.ratio_integrand(*_mixtures(law), z, x + 1j * height))


def _shift(law: ShiftedNormals, turn: float, step: float, reach: float = 12.0) -> Shift:
    """A line on which the terms of a mixture are turned against each other by the angle ``turn``."""
    mean = float(law.parts[-1][1])
    return Shift(turn / mean, [mean / 2, -mean / 2 * law.mirrored], [(-reach, reach)], -12.0, 3.0, step)


@claim(
    "sampled.mixture-off-axis",
    says="Up to a height, the damped sum stays below the modulus of a mixture's density ratio.",
    formula=r"\tilde U(x) \le |U(x + iy')|, \quad 0 \le y' \le y",
    source="ours",
    subject=ExpSum.damped,
    mutations={
        "not damped": lambda own, height, centre: own,
        "half the angle": lambda own, height, centre: own.damped(height / 2, centre),
    },
)
def mixture_off_axis(damped: _Function) -> Check:
    def holds(law: ShiftedNormals, turn: float, x: float, share: float) -> bool:
        shift = _shift(law, turn, 1.0)
        least = damped(ExpSum.of_normals(law.mixtures()[0]), arb(shift.height), shift.centres[0]).log(x)
        return bool(least < truth.log_mixture(law.parts, np.array(x + 1j * share * shift.height)).real + 1e-9)

    return sampled(holds, law=_LAWS, turn=grid(0.25, 3), x=grid(-6, 6), share=_SHARES)


@claim(
    "sampled.mixture-argument",
    says="The argument of a mixture's density ratio at the ends of a cell brackets it inside the cell.",
    formula=r"\arg U(a + iy) \le \arg U(x + iy) \le \arg U(b + iy), \quad a \le x \le b",
    source="ours",
    subject=ExpSum.argument,
    mutations={"ends swapped": lambda own, x, height: own.argument(-x, height)},
)
def mixture_argument(argument: _Function) -> Check:
    def holds(law: ShiftedNormals, turn: float, cell: tuple[float, float]) -> bool:
        height, x = _shift(law, turn, 1.0).height, np.linspace(max(cell[0], -30), min(cell[1], 30), 9)
        return all(
            argument(own, cell[0], arb(height)) < angles.min() + 1e-9
            and argument(own, cell[1], arb(height)) > angles.max() - 1e-9
            for own, parts in zip(map(ExpSum.of_normals, law.mixtures()), _mixtures(law), strict=True)
            for angles in [truth.log_mixture(parts, x + 1j * height).imag]
        )

    return sampled(holds, law=_LAWS, turn=grid(0.25, 3), cell=CELLS)


@claim(
    "sampled.cell-crude-mass",
    says="The crude mass of a cell bounds the tilted density's integral and its grid sums there.",
    formula=r"\max\Big(\int_a^b f,\ h \sum f(x_0 + jh)\Big) \le (\sqrt{2\pi} + h) \sup \bar f",
    source="ours",
    subject=TiltedDensity.crude_mass,
    mutations={
        "no term for the grid": lambda own, start, end, step: own.crude_mass(start, end, 0.0),
        "the peak alone": lambda own, start, end, step: own.crude_mass(start, end, step) / (2.5 + step),
    },
)
def cell_crude_mass(crude_mass: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float, cell: tuple[float, float], step: float) -> bool:
        bound = crude_mass(ratio._Integrand(law.mixtures(), t).density, *cell, step)
        return under(truth.cell_mass(_size(law, t), *cell, step), bound)

    return sampled(holds, law=_LAWS, t=TILTS, cell=CELLS, step=grid(0.125, 5))


@claim(
    "sampled.cell-mass",
    says="The two masses of a finite cell bracket the tilted density's integral over it.",
    formula=r"w \underline f(m) e^{-w^2/24} \le \int f \le w \bar f(m) e^{(kw)^2/24}",
    source="ours",
    subject=TiltedDensity.mass,
    mutations={
        "upper for both": lambda own, start, end, above: own.mass(start, end, True),
        "lower for both": lambda own, start, end, above: own.mass(start, end, False),
    },
)
def cell_mass(mass: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float, start: float, width: float) -> bool:
        density, end = ratio._Integrand(law.mixtures(), t).density, start + width
        value = truth.integral(_size(law, t), start, end, 4).real
        return under(value, mass(density, start, end, True)) and mass(density, start, end, False) < value

    return sampled(holds, law=_LAWS, t=TILTS, start=grid(-6, 6), width=grid(0.125, 2))


@claim(
    "sampled.shifted-cell",
    says="Above the real axis, a cell's bound holds at every greater height of z.",
    formula=r"|\phi U^{1+z} V^{-z}|(x + iy) \le e^{y^2/2} \phi \tilde U^{1+t} \tilde V^{-t} "
    r"e^{-S \operatorname{Im} \log(U/V)}",
    source="ours",
    subject=ratio._Integrand.cell_bound,
    mutations={
        "as on the real axis": lambda own, shift, height: own.cell_bound(replace(shift, height=0.01), 0.0),
        "twice the decay": lambda own, shift, height: own.cell_bound(shift, 2 * height),
    },
)
def shifted_cell(cell_bound: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float, turn: float, height: float, cell: tuple[float, float]) -> bool:
        shift = _shift(law, turn, 0.5)
        bound = cell_bound(ratio._Integrand(law.mixtures(), t), shift, height)(*cell)
        return under(truth.cell_mass(_size(law, complex(t, height), shift.height), *cell, 0.5), bound)

    return sampled(holds, law=_LAWS, t=TILTS, turn=grid(0.25, 3), height=grid(-6, 12), cell=CELLS)


@claim(
    "sampled.cell-factor",
    says="On a cell, the modulus above the axis is at most the cell's factor times the plain integrand.",
    formula=r"|\phi U^{1+z} V^{-z}|(x + iy) \le F_c\, (\phi U^{1+t} V^{-t})(x)",
    source="ours",
    subject=ratio._Integrand.cell_factor,
    mutations={
        "the middle for the cell": lambda own, shift, height: (
            lambda start, end: own.cell_factor(shift, height)((start + end) / 2, (start + end) / 2)
        ),
        "twice the decay": lambda own, shift, height: own.cell_factor(shift, 2 * height),
    },
)
def cell_factor(factor: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float, turn: float, height: float, start: float, width: float) -> bool:
        shift, x = _shift(law, turn, 0.5), np.linspace(start, start + width, 9)
        bound = factor(ratio._Integrand(law.mixtures(), t), shift, height)(start, start + width)
        return under((_size(law, complex(t, height), shift.height)(x) / _size(law, t)(x)).max(), bound)

    return sampled(
        holds,
        law=_LAWS,
        t=TILTS,
        turn=grid(0.25, 3),
        height=_HEIGHTS,
        start=grid(-5, 5),
        width=grid(0.125, 1),
    )


@claim(
    "sampled.mixture-rule",
    says="However long its steps and few its nodes, the rule for a mixture of normals encloses M(z).",
    formula=r"|M(z) - h \sum_{\text{kept}} f(jh + iy)| \le \text{strip error} + \text{dropped nodes}",
    source="ours",
    subject=NormalRatio.trapezoid,
    mutations={
        "no error terms": lambda *arguments: [value.mid() for value in NormalRatio.trapezoid(*arguments)]
    },
)
def mixture_rule(trapezoid: _Function) -> Check:
    def holds(
        law: ShiftedNormals, t: float, height: float, turn: float, step: float, reach: float, dip: float
    ) -> bool:
        top = _shift(law, turn, step, reach)
        bottom, rise = replace(top, height=dip * top.height), (1 - dip) * top.height / 2
        strip = replace(halfway(top), height=rise, bottom=bottom, reach=height)
        value = trapezoid(law, t, arb(height), 2, strip)[1]
        return truth.inside(truth.ratio_mgf(*_mixtures(law), complex(t, height)), value)

    rule = {"turn": grid(0.5, 3), "step": grid(0.25, 1.5), "reach": grid(1, 12), "dip": _SHARES}
    return sampled(holds, 30, law=_LAWS, t=TILTS, height=_HEIGHTS, **rule)


@claim(
    "sampled.mixture-envelope",
    says="The envelope of a mixture of normals bounds the modulus of its transform from its height on.",
    formula=r"|M(t + is)| \le O + M(t) + \sum_c (F_c - 1) m_c, \quad s \ge S",
    source="ours",
    subject=NormalRatio.mgf_envelope,
    mutations={"twice the height": lambda law, t, height, nats: law.mgf_envelope(t, 2 * height, nats)},
)
def mixture_envelope(envelope: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float, height: float) -> bool:
        sizes = (abs(truth.ratio_mgf(*_mixtures(law), complex(t, height * k))) for k in (1, 1.3, 2))
        return under(max(sizes) - 1e-12, envelope(law, t, height, 6.0))

    return sampled(holds, 20, law=_LAWS, t=TILTS, height=grid(0.25, 6))


@claim(
    "sampled.mixture-convexity",
    says="M(t) of two mixtures is at most its average over pairs of normals, or 1 between the poles.",
    formula=r"M(t) \le \sum_{i,j} p_i q_j e^{\max(t(t+1), 0) (m_i - n_j)^2/2}",
    source="ours",
    subject=NormalRatio.convexity_bound,
    mutations={
        "the average between the poles too": lambda law, t: sum(
            p * q * (t * (t + 1) * (m - n) ** 2 / 2).exp()
            for upper, lower in [law.mixtures()]
            for p, m in upper
            for q, n in lower
        ),
        "half the tilt": lambda law, t: law.convexity_bound(t / 2),
    },
)
def mixture_convexity(bound: _Function) -> Check:
    def holds(law: ShiftedNormals, t: float) -> bool:
        return under(truth.ratio_mgf(*_mixtures(law), t).real, bound(law, t))

    return sampled(holds, law=_LAWS, t=st.one_of(TILTS, grid(-1, 0)))


@claim(
    "sampled.one-step-threshold",
    says="The curve of one step of a mixture holds delta at each epsilon of a ball, of either sign.",
    formula=r"\delta(\varepsilon) = \int (P - e^\varepsilon Q)_+",
    source="ours",
    subject=NormalRatio.curve,
    mutations={
        "directions swapped": lambda law, epsilon, add: law.curve(epsilon, not add),
        "the radius of epsilon dropped": lambda law, epsilon, add: law.curve(epsilon.mid(), add),
    },
)
def one_step_threshold(curve: _Function) -> Check:
    def holds(law: ShiftedNormals, epsilon: float, side: int, add: bool) -> bool:
        def excess(x: truth.Values) -> truth.Values:
            first, second = _size(law, -add)(x), _size(law, add - 1)(x)
            return np.maximum(first - math.exp(epsilon) * second, 0)

        value = curve(law, arb(epsilon + side / 1024, abs(side) / 1024), add)
        # The kink costs the quadrature most of its digits.
        return value.is_finite() and bool(value.overlaps(arb(truth.integral(excess, -12, 12).real, 1e-5)))

    return sampled(holds, 40, law=_LAWS, epsilon=grid(-2, 2), side=st.integers(-1, 1), add=st.booleans())


@claim(
    "sampled.sinc",
    says="The envelope of sinc at u bounds its modulus from u on.",
    formula=r"|\sin v|/v \le \sigma(u), \quad v \ge u",
    source="ours",
    subject=laplace.sinc_envelope,
    mutations={"sinc itself": lambda u: abs(u.sinc()), "the square of 1/u": lambda u: 1 / (u * u)},
)
def sinc(envelope: _Function) -> Check:
    def holds(u: float) -> bool:
        return under(np.abs(np.sinc(np.linspace(u, u + 7, 200) / np.pi)).max(), envelope(arb(u)))

    return sampled(holds, u=grid(0.125, 8))


_LAPLACE = st.builds(LaplaceLoss, MEANS, st.one_of(RATES, st.just(Fraction(1))))


def _atoms_alone(law: LaplaceLoss, t: float, height: float, nats: float) -> arb:
    return sum((end.atom() * (t * end.shift()).exp() for end in law.pieces()), arb(0))


@claim(
    "sampled.laplace-envelope",
    says="The envelope of a Laplace step bounds the modulus of its transform from its height on.",
    formula=r"|M(t + is)| \le \min\big(\text{atoms} + 2(d_1 + d_2)/S,\ M(t) - HW(1 - \sigma(SW/2))\big)",
    source="ours",
    subject=LaplaceLoss.mgf_envelope,
    mutations={
        "the atoms alone": _atoms_alone,
        "ten times the height": lambda law, t, height, nats: law.mgf_envelope(t, 10 * height, nats),
    },
)
def laplace_envelope(envelope: _Function) -> Check:
    def holds(law: LaplaceLoss, t: float, height: float) -> bool:
        sizes = (abs(truth.laplace_mgf(law.s, law.rate, complex(t, height * k))) for k in (1, 1.2, 1.5, 2, 3))
        return under(max(sizes), envelope(law, t, height, 8.0))

    return sampled(holds, 40, law=_LAPLACE, t=TILTS, height=st.one_of(grid(0.125, 2), grid(2, 60)))


@claim(
    "sampled.laplace-arc",
    says="However coarse it is, the rule for a subsampled Laplace step errs by at most its bound.",
    formula=r"|M(z) - \text{rule}| \le 8sC/(e^{\pi\theta/h} - 1) + 8C e^{-R} \sinh s",
    source="ours",
    subject=LaplaceLoss.arc_error,
    mutations={
        "no dropped nodes": lambda law, t, arc: law.arc_error(t, replace(arc, nodes=10**6)),
        "no aliases": lambda law, t, arc: law.arc_error(t, Arc(arc.angle, arc.step / 100, 100 * arc.nodes)),
    },
)
def laplace_arc(arc_error: _Function) -> Check:
    def holds(s: Fraction, rate: Fraction, t: float, height: float, arc: Arc) -> bool:
        law, true = LaplaceLoss(s, rate), truth.laplace_mgf(s, rate, complex(t, height))
        miss = abs(complex(law.trapezoid(t, arb(height), 2, arc)[1].mid()) - true)
        return under(miss - 1e-12, arc_error(law, t, arc))

    arcs = st.builds(Arc, grid(0.25, 1.25), grid(0.125, 2), st.integers(1, 30))
    return sampled(holds, 60, s=MEANS, rate=RATES, t=TILTS, height=_HEIGHTS, arc=arcs)


@claim(
    "sampled.binomial-tail",
    says="The two tails of a binomial law are enclosed, also where the sum stops early.",
    formula=r"\sum_{j > k} b_j \le b_{k+1}/(1 - b_{k+1}/b_k), \quad k \ge (n + 1) p",
    source="ours",
    subject=binomial_tails,
    mutations={
        "radius dropped": lambda *arguments: [tail.mid() for tail in binomial_tails(*arguments)],
        "cut off by one": lambda trials, rate, cut: binomial_tails(trials, rate, max(cut - 1, 1)),
    },
)
def binomial_tail(tails: _Function) -> Check:
    def holds(trials: int, rate: Fraction, share: float) -> bool:
        cut = max(1, round(share * trials))
        below = sum(math.comb(trials, k) * rate**k * (1 - rate) ** (trials - k) for k in range(cut))
        with precision(10):
            found = [ends(tail) for tail in tails(trials, rate, cut)]
        return all(low <= true <= high for (low, high), true in zip(found, (below, 1 - below), strict=True))

    return sampled(holds, 60, trials=st.integers(1, 300), rate=RATES, share=_SHARES)


@pytest.mark.parametrize(
    "stated", [own for own in list(globals().values()) if isinstance(own, Claim)], ids=lambda own: own.name
)
def test_samples(stated):
    report = verify(stated)
    assert report.passed, str(report)
